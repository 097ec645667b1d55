/* A real-time thread shares a plain mutex with one of nice 19. It prints its waits each second. */

#define _GNU_SOURCE
#include "clock.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static pthread_mutex_t playlist_lock = PTHREAD_MUTEX_INITIALIZER;

static void become(const char *name, int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	pthread_setname_np(pthread_self(), name);
}

static void scan_playlist(void)
{
	pthread_mutex_lock(&playlist_lock);
	for (int64_t end = now() + 5 * MILLISECOND; now() < end;)
		continue;
	pthread_mutex_unlock(&playlist_lock);
}

static void *run_scanner(void *unused)
{
	become("scanner", 1);
	setpriority(PRIO_PROCESS, gettid(), 19);
	for (;;) {
		scan_playlist();
		usleep(20000);
	}
	return unused;
}

static int64_t next_track(void)
{
	int64_t start = now();

	pthread_mutex_lock(&playlist_lock);
	pthread_mutex_unlock(&playlist_lock);
	return now() - start;
}

int main(void)
{
	pthread_t scanner;

	pthread_create(&scanner, NULL, run_scanner, NULL);
	become("mixer", 2);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 10 });
	for (;;) {
		int64_t start = now(), waited = 0;

		while (seconds(now() - start) < 1) {
			waited += next_track();
			usleep(10000);
		}
		printf("wall_s %.3f lock_wait_s %.3f\n", seconds(now() - start), seconds(waited));
		fflush(stdout);
	}
}
