/**
 * @file
 * The passes that wkl_waits_find() makes over all waits, in this order. Lack of memory sets
 * `failed`.
 *
 * A pass takes the threads in any order and several at once. So it writes only to its own thread's
 * waits, and to no member that it reads of another's. What it sums over threads it first sums for
 * each, and then adds up in their order.
 */
#pragma once

#include "analysis/heuristics.h"
#include "analysis/waits.h"

/** What a thread's waits have had among them. Most passes need few threads. */
enum wkl_wait_trait {
	WKL_HAS_WAITS = 1 << 0,
	WKL_HAS_WAKERS = 1 << 1,
	WKL_HAS_REPLIES = 1 << 2,
	WKL_HAS_DELAYS = 1 << 3,
	WKL_HAS_TIMEOUTS = 1 << 4,
	WKL_HAS_UNINTERRUPTIBLES = 1 << 5,
	WKL_HAS_DISKS = 1 << 6,
	/** Futexes or semaphores. */
	WKL_HAS_OBJECTS = 1 << 7,
	/** Wakers in its own pool. */
	WKL_HAS_PEERS = 1 << 8,
	/** Calls or packets that may bring requests. */
	WKL_HAS_INPUT = 1 << 9,
	WKL_HAS_HAND_OVERS = 1 << 10,
	/** Waits for which `holds_up` depends on what the waker did meanwhile. */
	WKL_HAS_DOUBTS = 1 << 11,
};

/** One thread's waits for one waker. */
struct wkl_tie {
	uint32_t waker, waits;
	/** Where the waker's next reply to it goes. */
	struct wkl_reply *next_reply;
	/** As in struct wkl_pair. */
	int64_t waited, after_asking, first_end;
};

typedef void wkl_thread_pass(struct wkl_waits *twin, void *context, uint32_t thread);

/** Visits the threads that have any of @p traits, as wkl_waits_share() does. */
void wkl_for_threads_with(struct wkl_waits *waits, unsigned traits, wkl_thread_pass *visit,
			  void *context);
/** A new tie is zero but for its waker. Valid until the next call; NULL if memory ran out. */
struct wkl_tie *wkl_tie_to(struct wkl_waits *waits, uint32_t thread, uint32_t waker);

/** Call it for each thread, and then the next once. */
void wkl_count_replies(struct wkl_waits *waits, uint32_t thread);
void wkl_index_replies(struct wkl_waits *waits);
/** Takes the waker from each wait that ended because its thread was killed. */
void wkl_find_kills(struct wkl_waits *waits);
/** Tells what uninterruptible sleeps were for, and which disk a wait was for. */
void wkl_explain_uninterruptibles(struct wkl_waits *waits);
/** Tells throttling from other long waits for a CPU. */
void wkl_find_throttling(struct wkl_waits *waits);
void wkl_find_locks(struct wkl_waits *waits);
/** Parts of the former. */
void wkl_find_handed_locks(struct wkl_waits *waits);
/** Whether a wait that looks handed over was only for work, which its waker passed on. */
bool wkl_is_relayed(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait);
void wkl_find_retried_locks(struct wkl_waits *waits);
/** Takes back the locks that idle workers wait at for their turn to get a job. */
void wkl_find_turns(struct wkl_waits *waits);
/** Tells retries and unanswered requests from the sleeps that are a thread's pace. */
void wkl_find_timeouts(struct wkl_waits *waits);
/** Joins timeouts to the wait that they interrupt, and finds who is held up and who queues. */
void wkl_find_requests(struct wkl_waits *waits);
/** Part of the former: whether a client's wait is for work, and not for a result. */
bool wkl_is_long_poll(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait);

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

/** Whether it is for a futex or a semaphore, which may or may not be a lock. */
static inline bool wkl_wait_has_object(const struct wkl_wait *wait)
{
	return wait->target && wait->cause <= WKL_CAUSE_SLEEP && !wait->uninterruptible;
}

static inline void wkl_wait_set_cause(struct wkl_wait *wait, enum wkl_wait_cause cause,
				      uint32_t target, bool seen)
{
	wait->cause = cause;
	wait->target = target;
	wait->seen = seen;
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

/** As wkl_wait_before(), but never a wait for a CPU. */
static inline struct wkl_wait *wkl_sleep_before(const struct wkl_waits *waits, uint32_t thread,
						int64_t time)
{
	struct wkl_wait *wait = wkl_wait_before(waits, thread, time);

	for (unsigned looked = 0; wait && wait->state == WKL_PATH_RUNNABLE; looked++)
		wait = looked < WKL_LOOK_BACK ? wkl_wait_beside(waits, thread, wait, -1) : NULL;
	return wait;
}
