#include "base/pool.h"

#include "base/headroom.h"

#include <glib.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#define MAX_THREADS 64
/* Jobs take tens of microseconds, about as long as waking a thread: poll a little first. */
#define POLLS_BEFORE_SLEEP 200
/* More would only fight for the lock. A worker that takes a job wakes the next. */
#define MAX_POLLING 2
/* With so many, the owner leaves the jobs to them: its own work is what all then wait for. */
#define ENOUGH_WORKERS 3
/* The usual 8 MiB for each would use up a limit on the address space. */
#define STACK_SIZE ((size_t)1024 * 1024)
/*
 * glibc reserves 64 MiB of address space for a thread's arena, and twice that for a moment. A
 * worker that lacks it takes a page for each allocation, and its tries make those of others fail.
 */
#define ROOM_FOR_WORKER ((size_t)136 << 20)

struct wkl_pool {
	pthread_mutex_t lock;
	pthread_cond_t job_queued, job_done;
	struct wkl_job *first, *last;
	const struct wkl_job *awaited;
	atomic_size_t queued;
	unsigned threads, started, polling;
	bool closing, is_full;
	pthread_t workers[MAX_THREADS];
};

struct wkl_pool *wkl_pool_new(unsigned threads)
{
	struct wkl_pool *pool = g_new0(struct wkl_pool, 1);
	cpu_set_t allowed;

	// GLib's count ignores the affinity mask; a mask too wide for cpu_set_t means many CPUs.
	if (!threads)
		threads = sched_getaffinity(0, sizeof(allowed), &allowed) ? MAX_THREADS
									  : CPU_COUNT(&allowed);
	pool->threads = MIN(MIN(threads, MAX_THREADS), 1 + wkl_spare_memory() / ROOM_FOR_WORKER);
	pool->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	pthread_cond_init(&pool->job_queued, NULL);
	pthread_cond_init(&pool->job_done, NULL);
	return pool;
}

void wkl_pool_free(struct wkl_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->job_queued);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned i = 0; i < pool->started; i++)
		pthread_join(pool->workers[i], NULL);
	pthread_cond_destroy(&pool->job_queued);
	pthread_cond_destroy(&pool->job_done);
	pthread_mutex_destroy(&pool->lock);
	g_free(pool);
}

unsigned wkl_pool_threads(const struct wkl_pool *pool)
{
	return pool->threads;
}

/* Called with the lock held and a job queued; drops the lock while the job runs. */
static void run_first(struct wkl_pool *pool)
{
	struct wkl_job *job = pool->first;

	pool->first = job->next;
	if (--pool->queued > pool->polling)
		pthread_cond_signal(&pool->job_queued);
	pthread_mutex_unlock(&pool->lock);
	job->run(job);
	pthread_mutex_lock(&pool->lock);
	job->pending = false;
	if (job == pool->awaited)
		pthread_cond_signal(&pool->job_done);
}

/* Drops the lock until @p awaited is done or, if it is NULL, a job is queued; or for a while. */
static void poll_briefly(struct wkl_pool *pool, const struct wkl_job *awaited)
{
	pthread_mutex_unlock(&pool->lock);
	for (int i = 0; i < POLLS_BEFORE_SLEEP && (awaited ? awaited->pending : !pool->queued); i++)
		sched_yield();
	pthread_mutex_lock(&pool->lock);
}

static void *work(void *argument)
{
	struct wkl_pool *pool = argument;

	pthread_mutex_lock(&pool->lock);
	while (!pool->closing) {
		if (!pool->first && pool->polling < MAX_POLLING) {
			pool->polling++;
			poll_briefly(pool, NULL);
			pool->polling--;
		}
		if (pool->first)
			run_first(pool);
		else if (!pool->closing)
			pthread_cond_wait(&pool->job_queued, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static bool start_worker(struct wkl_pool *pool)
{
	pthread_attr_t attributes;

	if (wkl_spare_memory() < ROOM_FOR_WORKER)
		return false;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	bool started = !pthread_create(&pool->workers[pool->started], &attributes, work, pool);

	pthread_attr_destroy(&attributes);
	return started;
}

/* @p busy threads, the owner among them, are known to have other work than the queued jobs. */
static void submit(struct wkl_pool *pool, struct wkl_job *job, void (*run)(struct wkl_job *),
		   size_t busy)
{
	job->run = run;
	job->next = NULL;
	job->pending = true;

	pthread_mutex_lock(&pool->lock);
	*(pool->first ? &pool->last->next : &pool->first) = job;
	pool->last = job;
	pool->queued++;
	// If no thread can be started, the owner does the work as it waits.
	if (!pool->is_full && pool->started + 1 < MIN(pool->threads, pool->queued + busy)) {
		pool->is_full = !start_worker(pool);
		pool->started += !pool->is_full;
	}
	if (!pool->polling)
		pthread_cond_signal(&pool->job_queued);
	pthread_mutex_unlock(&pool->lock);
}

void wkl_pool_submit(struct wkl_pool *pool, struct wkl_job *job, void (*run)(struct wkl_job *))
{
	submit(pool, job, run, 0);
}

void wkl_pool_submit_beside(struct wkl_pool *pool, struct wkl_job *job,
			    void (*run)(struct wkl_job *))
{
	submit(pool, job, run, 1);
}

void wkl_pool_wait(struct wkl_pool *pool, struct wkl_job *job)
{
	if (!job->pending)
		return;
	pthread_mutex_lock(&pool->lock);
	while (job->pending) {
		if (pool->first && pool->started < ENOUGH_WORKERS) {
			run_first(pool);
			continue;
		}
		poll_briefly(pool, job);
		pool->awaited = job;
		if (job->pending)
			pthread_cond_wait(&pool->job_done, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
}

struct loop {
	void (*run)(void *context, size_t index);
	void *context;
	size_t count;
	atomic_size_t next;
};

struct loop_job {
	struct wkl_job job;
	struct loop *loop;
};

static void run_loop(struct wkl_job *job)
{
	struct loop *loop = ((struct loop_job *)job)->loop;

	for (size_t index; (index = loop->next++) < loop->count;)
		loop->run(loop->context, index);
}

void wkl_pool_for_each(struct wkl_pool *pool, size_t count,
		       void (*run)(void *context, size_t index), void *context)
{
	struct loop loop = { .run = run, .context = context, .count = count };
	struct loop_job jobs[MAX_THREADS];
	size_t job_count = MIN(count, pool->threads);

	// The first job is the owner's, which has nothing else to do.
	jobs[0].loop = &loop;
	for (size_t i = 1; i < job_count; i++) {
		jobs[i].loop = &loop;
		submit(pool, &jobs[i].job, run_loop, i);
	}
	run_loop(&jobs[0].job);
	for (size_t i = 1; i < job_count; i++)
		wkl_pool_wait(pool, &jobs[i].job);
}
