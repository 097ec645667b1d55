/**
 * @file
 * Who held the CPUs while threads queued for them.
 */
#pragma once

#include "analysis/holds.h"

/** Set the first three members, and zero the rest. */
struct wkl_holder_finder {
	/** As wkl_graph_slice_before() and wkl_graph_name_before(). */
	const struct wkl_cpu_slice *(*slice_before)(void *context, int cpu, int64_t time);
	struct wkl_dated_name (*name_before)(void *context, uint32_t thread, int64_t time);
	void *context;
	WKL_ARRAY(struct wkl_queue_change) changes;
	/** By queueing, the idle time that the sweep had met by its end. */
	WKL_ARRAY(int64_t) idle;
	/** By thread, where its last hold was put. */
	WKL_ARRAY(size_t) places;
	/** By thread, for wkl_find_longest_holds(). */
	WKL_ARRAY(struct wkl_holder_tally) tallies;
	uint64_t round;
};

struct wkl_holder_finder wkl_graph_holder_finder(struct wkl_graph *graph);
void wkl_holder_finder_clear(struct wkl_holder_finder *finder);

/**
 * Adds who held the CPUs during any queueings, in any order. It reads each CPU slice once, however
 * many of them overlap it. False if memory ran out.
 */
bool wkl_find_holds(struct wkl_holder_finder *finder, const struct wkl_queueing *queueings,
		    size_t count, struct wkl_holds *holds);

/** Who held the CPUs longest during one of a thread's runnable intervals. */
struct wkl_error *wkl_find_interval_holder(struct wkl_graph *graph, uint32_t thread,
					   const struct wkl_thread_interval *wait,
					   struct wkl_hold *longest);

/** One thread's wait for a CPU. */
struct wkl_cpu_wait {
	const struct wkl_queueing *parts;
	size_t part_count;
	/* The results: as wkl_holds_longest() gives it, and how long its CPUs were idle. */
	struct wkl_hold longest;
	int64_t idle;
};

/**
 * Finds the longest holder in each wait. Of n waits that overlap in one queue, about the square
 * root of n share one reading of its slices. False if memory ran out.
 */
bool wkl_find_longest_holds(struct wkl_holder_finder *finder, struct wkl_cpu_wait *waits,
			    size_t count);
