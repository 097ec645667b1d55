/**
 * @file
 * A thread's timeline in terms of causes: what it is doing, or waiting for, at each moment.
 */
#pragma once

#include "analysis/waits.h"

/** A stretch of one thread's time with one cause. */
struct wkl_activity {
	int64_t start;
	/** If it `ends_wait`: when that began, before any timeouts or moves. Otherwise `start`. */
	int64_t began;
	/** The length of the whole wait that it is part of, or 0. */
	int64_t whole;
	/** Never NULL. For a run, that of a sample. */
	const struct wkl_resolved_stack *resolved;
	/** The thread that ends it, or WKL_IDLE; and, in a queue, whose work that is doing. */
	uint32_t waker, serving;
	uint32_t target;
	/** enum wkl_wait_cause, wkl_path_state and wkl_target_kind. */
	uint8_t cause, state, target_kind;
	/** As in struct wkl_wait. */
	bool seen, open, holds_up;
	/** It is the last stretch of its wait. */
	bool ends_wait;
	bool is_real_time, in_kernel;
	/** Its cause is whatever its waker is doing. */
	bool follows;
	/** As wkl_is_listening() says of its wait. */
	bool listens;
};

/** The stretch that ends at @p time. Before the thread's birth, `start` is WKL_NO_TIME. */
void wkl_read_activity(struct wkl_waits *waits, uint32_t thread, int64_t time,
		       struct wkl_activity *activity);

static inline struct wkl_activity wkl_activity_before(struct wkl_waits *waits, uint32_t thread,
						      int64_t time)
{
	struct wkl_activity activity;

	wkl_read_activity(waits, thread, time, &activity);
	return activity;
}

/** Whether the cause is a lack of something that the machine provides. */
static inline bool wkl_is_resource_kind(enum wkl_wait_cause cause, enum wkl_target_kind kind)
{
	return kind == WKL_TARGET_UNINTERRUPTIBLE ||
	       (cause >= WKL_CAUSE_CPU && cause <= WKL_CAUSE_DISK && kind != WKL_TARGET_IDLE_CPU);
}

static inline bool wkl_is_resource(const struct wkl_waits *waits, enum wkl_wait_cause cause,
				   uint32_t target)
{
	return wkl_is_resource_kind(cause, waits->targets.items[target].kind);
}

static inline bool wkl_lacks_resource(const struct wkl_activity *activity)
{
	return wkl_is_resource_kind(activity->cause, activity->target_kind);
}
