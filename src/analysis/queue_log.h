/**
 * @file
 * Keeps the run queues that each thread has left, until the model emits the wait that they are
 * part of.
 */
#pragma once

#include "kernel/model.h"

struct wkl_queues_left {
	WKL_ARRAY(struct wkl_queueing) list;
	/** So many are of intervals that have been emitted. */
	size_t taken;
};

/** All zeros is empty. */
struct wkl_queue_log {
	WKL_ARRAY(struct wkl_queues_left) threads;
	/** The parts of the interval that was split last, in time order. */
	WKL_ARRAY(struct wkl_queueing) parts;
	/** Otherwise the one part says no more than the interval. */
	bool has_moved;
};

/** Call it before taking the batch's intervals. False if memory ran out. */
bool wkl_queue_log_add(struct wkl_queue_log *log, const struct wkl_model *model,
		       const struct wkl_batch *batch);
/** Sets `parts` for a runnable interval. False if memory ran out. */
bool wkl_queue_log_split(struct wkl_queue_log *log, const struct wkl_interval *wait);
void wkl_queue_log_clear(struct wkl_queue_log *log);
