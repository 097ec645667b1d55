/* A feeder makes jobs for three workers. Each job computes, and then sleeps with a mutex held. */

#define _GNU_SOURCE
#include "clock.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	WORKERS = 3,
	JOBS = 30,
};

static pthread_mutex_t store_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t jobs;
static atomic_int taken;
static int64_t work_time, hold_time;

static void *work(void *name)
{
	pthread_setname_np(pthread_self(), name);
	while (!sem_wait(&jobs) && taken++ < JOBS) {
		use_cpu(work_time);
		if (!hold_time)
			continue;
		pthread_mutex_lock(&store_lock);
		usleep(hold_time / MICROSECOND);
		pthread_mutex_unlock(&store_lock);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static char *const names[WORKERS] = { "worker-0", "worker-1", "worker-2" };
	pthread_t workers[WORKERS];

	if (argc != 4) {
		fputs("usage: crew FEED WORK HOLD, each in milliseconds for a job\n", stderr);
		return 2;
	}
	work_time = atol(argv[2]) * MILLISECOND;
	hold_time = atol(argv[3]) * MILLISECOND;
	sem_init(&jobs, 0, 0);
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&workers[i], NULL, work, names[i]);
	for (int i = 0; i < JOBS + WORKERS; i++) {
		use_cpu(i < JOBS ? atol(argv[1]) * MILLISECOND : 0);
		sem_post(&jobs);
	}
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	return 0;
}
