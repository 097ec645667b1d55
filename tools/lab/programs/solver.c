/* Threads compute in steps, with a barrier after each. An argument is one's CPU ms for a step. */

#define _GNU_SOURCE
#include "clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	STEPS = 12
};

static pthread_barrier_t step_done;
static char **cost_ms;

static void relax_cells(int ms)
{
	int64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + ms * MILLISECOND;

	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 200000; i++)
			continue;
}

static void *run_part(void *argument)
{
	long part = (long)argument;
	int64_t start = now(), waited = 0;
	char name[16];

	snprintf(name, sizeof(name), "part-%d", (char)part);
	pthread_setname_np(pthread_self(), name);
	for (int step = 0; step < STEPS; step++) {
		relax_cells(atoi(cost_ms[part]));
		waited -= now();
		pthread_barrier_wait(&step_done);
		waited += now();
	}
	printf("%s wall_s %.3f cpu_s %.3f barrier_s %.3f\n", name, seconds(now() - start),
	       seconds(read_clock(CLOCK_THREAD_CPUTIME_ID)), seconds(waited));
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[argc];

	cost_ms = argv + 1;
	pthread_barrier_init(&step_done, NULL, argc - 1);
	for (long part = 0; part < argc - 1; part++)
		pthread_create(&threads[part], NULL, run_part, (void *)part);
	for (int part = 0; part < argc - 1; part++)
		pthread_join(threads[part], NULL);
	return 0;
}
