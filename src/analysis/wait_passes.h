/**
 * @file
 * The passes that wkl_waits_find() makes over all waits, in this order. Lack of memory sets
 * `failed`.
 */
#pragma once

#include "analysis/heuristics.h"
#include "analysis/waits.h"

/** Tells throttling from other long waits for a CPU. */
void wkl_find_throttling(struct wkl_waits *waits);
void wkl_find_locks(struct wkl_waits *waits);
/** Part of the former. */
void wkl_find_retried_locks(struct wkl_waits *waits);
/** Tells retries and unanswered requests from the sleeps that are a thread's pace. */
void wkl_find_timeouts(struct wkl_waits *waits);
/** Joins timeouts to the wait that they interrupt, and finds who is held up and who queues. */
void wkl_find_requests(struct wkl_waits *waits);

#define WKL_FOR_EACH_WAIT(wait, waits, thread)                                                  \
	for (struct wkl_wait *wait = (waits)->threads.items[thread].items,                      \
			     *end_ = wait ? wait + (waits)->threads.items[thread].count : NULL; \
	     wait != end_; wait++)

static inline int64_t wkl_wait_length(const struct wkl_wait *wait)
{
	return wait->end - wait->start;
}

static inline int64_t wkl_wait_overlap(const struct wkl_wait *wait, int64_t from, int64_t to)
{
	return MAX(MIN(wait->end, to) - MAX(wait->start, from), 0);
}

/** Whether a function that the thread waits in is named for this. */
static inline bool wkl_wait_names(const struct wkl_waits *waits, const struct wkl_wait *wait,
				  enum wkl_named_wait what)
{
	return wkl_stack_named_waits(waits->resolver, wait->resolved) & what;
}

/** The same thread's wait before or after this one, or NULL. */
static inline struct wkl_wait *wkl_wait_beside(const struct wkl_waits *waits, uint32_t thread,
					       const struct wkl_wait *wait, int offset)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	size_t place = wait - own->items + offset;

	return place < own->count ? &own->items[place] : NULL;
}
