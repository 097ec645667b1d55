/**
 * @file
 * The recent slices on each CPU, kept only as far back as some thread has been waiting, and the
 * longest queue that each CPU has had.
 */
#pragma once

#include "graph/graph.h"

struct wkl_counted_slice {
	struct wkl_cpu_slice slice;
	/** How many more threads were waiting at its end than at the end of the one before. */
	int32_t queue_change;
};

struct wkl_cpu_slices {
	WKL_ARRAY(struct wkl_counted_slice) slices;
	/** Where the last look-up ended. */
	size_t hint;
	/** The queue after the slices that were dropped, and what the next slice inherits. */
	int32_t queue, next_change;
	int32_t longest_queue;
};

/** All zeros is empty. */
struct wkl_cpu_history {
	WKL_ARRAY(struct wkl_cpu_slices) cpus;
	size_t slices, slices_kept;
};

/** Takes a running interval. False if memory ran out. */
bool wkl_cpu_history_add(struct wkl_cpu_history *history, const struct wkl_interval *run);
/** Counts a thread that has waited for @p cpu from @p since to the end of its last slice. */
void wkl_cpu_history_count_waiter(struct wkl_cpu_history *history, int cpu, int64_t since);
/** The same for one that was moved to another CPU. False if memory ran out. */
bool wkl_cpu_history_count_former_waiter(struct wkl_cpu_history *history, int cpu, int64_t since,
					 int64_t until);
/** The same for one that is still waiting when the trace ends. False if memory ran out. */
bool wkl_cpu_history_count_last_waiter(struct wkl_cpu_history *history, int cpu, int64_t since);
/** As wkl_graph_slice_before(). */
const struct wkl_cpu_slice *wkl_cpu_history_slice_before(struct wkl_cpu_history *history, int cpu,
							 int64_t time);
/** Whether the slices of @p cpu are all known up to @p time. */
bool wkl_cpu_history_reaches(const struct wkl_cpu_history *history, int cpu, int64_t time);

/** Whether it has grown enough that pruning pays for a look at every thread. */
bool wkl_cpu_history_is_due(const struct wkl_cpu_history *history, const struct wkl_model *model);
/** Drops the slices that end by @p time, and takes their queues into `longest_queue`. */
void wkl_cpu_history_prune(struct wkl_cpu_history *history, int64_t time);
void wkl_cpu_history_clear(struct wkl_cpu_history *history);
