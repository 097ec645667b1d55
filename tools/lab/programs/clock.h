/* Time, for the programs that report their own figures. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline int64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

static inline double seconds(int64_t nanoseconds)
{
	return (double)nanoseconds / SECOND;
}

/* Computes until the thread has had this much more time on a CPU. */
static inline void use_cpu(int64_t duration)
{
	int64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + duration;

	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 10000; i++)
			continue;
}
