/**
 * @file
 * The passes that wkl_plan_make() makes. Each returns false if memory ran out.
 */
#pragma once

#include "analysis/replay_heuristics.h"
#include "analysis/replay_plan.h"
#include "analysis/wait_passes.h"

/** A moment at which a thread's steps must be divided, because another thread has a part in it. */
struct wkl_point {
	int64_t time;
	/** Of a join: the moment of the thread `other` that it needs. */
	int64_t other_time;
	uint32_t thread;
	/** That thread, or WKL_IDLE; or a lock's target. */
	uint32_t other;
	/** Points of one time keep the order in which they were found. */
	uint32_t order;
	/** The enum wkl_step_kind to put there; WKL_STEP_RUN for none. */
	uint8_t kind;
};

/** By thread and time. All zeros is empty. */
struct wkl_points {
	struct wkl_point *items;
	size_t count, capacity;
};

bool wkl_find_points(const struct wkl_plan *plan, struct wkl_points *points);

/** Whether a thread ended the wait by what it did for the waiter. */
static inline bool wkl_is_ended_by_thread(const struct wkl_wait *wait)
{
	return wait->waker != WKL_IDLE && !wait->retried && wait->state != WKL_PATH_TIMER &&
	       (wait->cause == WKL_CAUSE_WORK || wait->cause == WKL_CAUSE_LOCK);
}

/** Whether it is a timeout that the wait after it goes on from. A plain sleep is never cut short.
 */
static inline bool wkl_is_timeout(const struct wkl_wait *wait)
{
	enum wkl_call_kind call = wait->resolved->call_kind;

	return wait->retried && wait->waker != WKL_IDLE && call != WKL_CALL_SLEEP &&
	       (call != WKL_CALL_UNKNOWN || wait->cause == WKL_CAUSE_LOCK ||
		wait->side == WKL_SIDE_CLIENT);
}

/**
 * The steps come with a thread as their strict need, and in `share` the time at which it acted.
 * This finds those steps, and then what the readings need instead or besides.
 */
bool wkl_link_steps(struct wkl_plan *plan);
/* Parts of the former. */
bool wkl_link_children(struct wkl_plan *plan);
void wkl_link_timers(struct wkl_plan *plan);

/** Sets the runs' `share`, `latency` and `unused`. */
bool wkl_share_cpus(struct wkl_plan *plan);

struct wkl_own_steps {
	struct wkl_step *items;
	size_t count;
};

/** A thread's steps, for WKL_FOR_EACH. */
#define WKL_STEPS_OF(plan, thread)                                              \
	(&(struct wkl_own_steps){ .items = (plan)->steps.items +                \
					   (plan)->threads.items[thread].first, \
				  .count = (plan)->threads.items[thread].count })

static inline void wkl_step_needs(struct wkl_step *step, uint32_t strict, uint32_t likely,
				  uint32_t loose)
{
	step->needs[WKL_READING_STRICT] = strict;
	step->needs[WKL_READING_LIKELY] = likely;
	step->needs[WKL_READING_LOOSE] = loose;
}
