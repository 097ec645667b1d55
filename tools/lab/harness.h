/* What the workloads are made of: the truth log, threads, and ways to pass time. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define MAX_THREADS 32
#define COUNT(a) ((int)(sizeof(a) / sizeof((a)[0])))
#define NOINLINE __attribute__((noipa))
#define CHECK(ok)                    \
	do {                         \
		if (!(ok)) {         \
			perror(#ok); \
			exit(1);     \
		}                    \
	} while (0)

void create_truth(const char *workload, char **parameters);
void map_truth(void); /* again, after an exec */
void print_truth(void);

int param(const char *key, int value);
void begin(const char *name);
void begin_as(const char *name, int tid, int pid);
void mark(const char *label, long a, long b);
void end(void);

void start(const char *name, void (*body)(int), int index);
void join_all(void);
void pin(int cpu);

void spin(int ms);
void nap(int ms);
void settle(void);
void put(int fd, int value);
int get(int fd);
