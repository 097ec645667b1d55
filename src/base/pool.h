/**
 * @file
 * Worker threads for coarse, independent jobs.
 *
 * One thread owns the pool: it alone submits and waits. Unless there are many workers, it runs
 * queued jobs itself while it waits, so a pool of one starts no thread and runs the same code.
 * Workers start when there is work for them, which keeps small traces quick.
 */
#pragma once

#include "base/cleanup.h"

#include <stdatomic.h>
#include <stddef.h>

/** Embed one in the job's own structure. All zeros is a job that need not be waited for. */
struct wkl_job {
	void (*run)(struct wkl_job *job);
	struct wkl_job *next;
	atomic_bool pending;
};

struct wkl_pool;

/**
 * @p threads counts the owner; 0 means one for each CPU that the process may use. Near a limit on
 * memory there are fewer.
 */
struct wkl_pool *wkl_pool_new(unsigned threads);
/** Every job must have been waited for. */
void wkl_pool_free(struct wkl_pool *pool);
WKL_DEFINE_AUTO(wkl_pool)

unsigned wkl_pool_threads(const struct wkl_pool *pool);
void wkl_pool_submit(struct wkl_pool *pool, struct wkl_job *job, void (*run)(struct wkl_job *));
/** For a job that is to run beside the owner's own work: even a lone one starts a worker. */
void wkl_pool_submit_beside(struct wkl_pool *pool, struct wkl_job *job,
			    void (*run)(struct wkl_job *));
void wkl_pool_wait(struct wkl_pool *pool, struct wkl_job *job);

/** Calls @p run for each index below @p count, in any order, and returns when all are done. */
void wkl_pool_for_each(struct wkl_pool *pool, size_t count,
		       void (*run)(void *context, size_t index), void *context);
