/*
 * Four workers take jobs from a queue, and each job takes three mutexes. With "hot", cache_lock is
 * held over a sleep of 3 ms; with "fixed", the sleep comes before it.
 */

#define _GNU_SOURCE
#include "clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	WORKERS = 4,
	JOBS = 800,
	QUEUE_LENGTH = 8,
};

/* Each lock is a symbol of its own, so that its address has a name. */
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t stats_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_jobs = PTHREAD_COND_INITIALIZER;
static pthread_cond_t has_room = PTHREAD_COND_INITIALIZER;

static _Atomic int64_t stats_waited, cache_waited, log_waited;
static int queued;
static bool is_closed, is_hot;

static void compute(int64_t duration)
{
	for (int64_t end = now() + duration; now() < end;)
		continue;
}

static void take(pthread_mutex_t *lock, _Atomic int64_t *waited)
{
	int64_t start = now();

	pthread_mutex_lock(lock);
	*waited += now() - start;
}

static void update_stats(void)
{
	take(&stats_lock, &stats_waited);
	compute(50 * MICROSECOND);
	pthread_mutex_unlock(&stats_lock);
}

static void fetch_remote(void)
{
	usleep(3000);
}

static void refresh_cache(void)
{
	if (!is_hot)
		fetch_remote();
	take(&cache_lock, &cache_waited);
	if (is_hot)
		fetch_remote();
	compute(50 * MICROSECOND);
	pthread_mutex_unlock(&cache_lock);
}

static void write_log(void)
{
	take(&log_lock, &log_waited);
	compute(100 * MICROSECOND);
	pthread_mutex_unlock(&log_lock);
}

/** False once the queue is closed and empty. */
static bool take_job(void)
{
	pthread_mutex_lock(&queue_lock);
	while (!queued && !is_closed)
		pthread_cond_wait(&has_jobs, &queue_lock);

	bool has_job = queued > 0;

	queued -= has_job;
	pthread_cond_signal(&has_room);
	pthread_mutex_unlock(&queue_lock);
	return has_job;
}

static void *work(void *name)
{
	pthread_setname_np(pthread_self(), name);
	while (take_job()) {
		compute(300 * MICROSECOND);
		update_stats();
		refresh_cache();
		write_log();
	}
	return NULL;
}

static void submit_job(void)
{
	pthread_mutex_lock(&queue_lock);
	while (queued == QUEUE_LENGTH)
		pthread_cond_wait(&has_room, &queue_lock);
	queued++;
	pthread_cond_signal(&has_jobs);
	pthread_mutex_unlock(&queue_lock);
}

static void close_queue(void)
{
	pthread_mutex_lock(&queue_lock);
	is_closed = true;
	pthread_cond_broadcast(&has_jobs);
	pthread_mutex_unlock(&queue_lock);
}

int main(int argc, char **argv)
{
	pthread_t workers[WORKERS];
	char names[WORKERS][16];
	int64_t start = now();

	if (argc != 2 || (strcmp(argv[1], "hot") != 0 && strcmp(argv[1], "fixed") != 0)) {
		fputs("usage: pool hot|fixed\n", stderr);
		return 2;
	}
	is_hot = strcmp(argv[1], "hot") == 0;
	for (int i = 0; i < WORKERS; i++) {
		snprintf(names[i], sizeof(names[i]), "worker-%d", i);
		pthread_create(&workers[i], NULL, work, names[i]);
	}
	for (int i = 0; i < JOBS; i++)
		submit_job();
	close_queue();
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);

	printf("wall_s %.3f\n", seconds(now() - start));
	printf("stats_lock %p waited_s %.3f\n", (void *)&stats_lock, seconds(stats_waited));
	printf("cache_lock %p waited_s %.3f\n", (void *)&cache_lock, seconds(cache_waited));
	printf("log_lock %p waited_s %.3f\n", (void *)&log_lock, seconds(log_waited));
	return 0;
}
