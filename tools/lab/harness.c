#define _GNU_SOURCE
#include "harness.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L

/* ---- The truth log: shared memory that survives fork and exec ---- */

enum kind {
	BEGIN,
	MARK,
	END
};
enum {
	LOG_FD = 100
};

static struct {
	atomic_int used;
	struct entry {
		enum kind kind;
		int tid;
		long time, a, b, c;
		char text[24];
	} entries[8192];
} * truth;

static _Thread_local int self;
static char **args;

static long clock_ns(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return t.tv_sec * 1000 * MS + t.tv_nsec;
}

static void note(enum kind kind, const char *text, long a, long b, long c)
{
	struct entry e = { kind, self, clock_ns(CLOCK_MONOTONIC), a, b, c, "" };
	int slot = truth->used++;

	CHECK(slot < COUNT(truth->entries));
	strncpy(e.text, text, sizeof e.text - 1);
	truth->entries[slot] = e;
}

void mark(const char *label, long a, long b)
{
	note(MARK, label, a, b, 0);
}

void begin_as(const char *name, int tid, int pid)
{
	char comm[16];

	self = tid;
	prctl(PR_SET_NAME, name);
	prctl(PR_GET_NAME, comm);
	note(BEGIN, comm, pid, 0, 0);
}

void begin(const char *name)
{
	begin_as(name, gettid(), getpid());
}

void end(void)
{
	struct rusage u;

	getrusage(RUSAGE_THREAD, &u);
	note(END, "", clock_ns(CLOCK_THREAD_CPUTIME_ID), u.ru_nvcsw, u.ru_nivcsw);
}

void map_truth(void)
{
	truth = mmap(NULL, sizeof *truth, PROT_READ | PROT_WRITE, MAP_SHARED, LOG_FD, 0);
	CHECK(truth != MAP_FAILED);
}

void create_truth(const char *workload, char **parameters)
{
	args = parameters;
	CHECK(dup2(memfd_create("truth", 0), LOG_FD) == LOG_FD);
	CHECK(!ftruncate(LOG_FD, sizeof *truth));
	map_truth();
	setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
	printf("workload\t%s\n", workload);
}

void print_truth(void)
{
	for (struct entry *e = truth->entries; e < truth->entries + truth->used; e++) {
		if (e->kind == MARK) {
			printf("mark\t%ld\t%d\t%s\t%ld\t%ld\n", e->time, e->tid, e->text, e->a,
			       e->b);
		} else if (e->kind == END) {
			printf("end\t%ld\t%d\t%ld\t%ld\t%ld\n", e->time, e->tid, e->a, e->b, e->c);
		} else {
			printf("begin\t%ld\t%d\t%ld\t", e->time, e->tid, e->a);
			for (unsigned char *c = (unsigned char *)e->text; *c; c++)
				printf(*c < ' ' || *c > '~' || *c == '\\' ? "\\x%02x" : "%c", *c);
			putchar('\n');
		}
	}
}

/* ---- Building blocks ---- */

int param(const char *key, int value)
{
	size_t n = strlen(key);

	for (char **a = args; *a; a++)
		if (!strncmp(*a, key, n) && (*a)[n] == '=')
			value = atoi(*a + n + 1);
	printf("param\t%s\t%d\n", key, value);
	return value;
}

/* Spins for wall time, not CPU time: reading the latter is a system call. */
NOINLINE void spin(int ms)
{
	long until = clock_ns(CLOCK_MONOTONIC) + ms * MS;

	while (clock_ns(CLOCK_MONOTONIC) < until)
		for (volatile int i = 0; i < 2000; i++)
			;
}

void nap(int ms)
{
	struct timespec t = { ms / 1000, ms % 1000 * MS };

	while (nanosleep(&t, &t) && errno == EINTR)
		;
}

void put(int fd, int value)
{
	CHECK(write(fd, &value, sizeof value) == sizeof value);
}

int get(int fd)
{
	int value;

	CHECK(read(fd, &value, sizeof value) == sizeof value);
	return value;
}

void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	CHECK(!sched_setaffinity(0, sizeof set, &set));
}

static struct thread {
	pthread_t id;
	void (*body)(int);
	int index;
	char name[64];
} threads[MAX_THREADS];
static int thread_count;

static void *thread_main(void *arg)
{
	struct thread *t = arg;

	begin(t->name);
	t->body(t->index);
	end();
	return NULL;
}

/* A '#' that ends the name stands for the index. */
void start(const char *name, void (*body)(int), int index)
{
	struct thread *t = &threads[thread_count];
	char *hash;

	CHECK(thread_count++ < MAX_THREADS);
	t->body = body;
	t->index = index;
	strncpy(t->name, name, 48);
	if ((hash = strrchr(t->name, '#')) && !hash[1])
		sprintf(hash, "%d", index);
	CHECK(!(errno = pthread_create(&t->id, NULL, thread_main, t)));
}

void join_all(void)
{
	while (thread_count)
		pthread_join(threads[--thread_count].id, NULL);
}

/* Lets the other threads reach their first blocking call. */
void settle(void)
{
	nap(40);
}
