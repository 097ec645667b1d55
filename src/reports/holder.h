/**
 * @file
 * Who held the CPUs while threads queued for them.
 */
#pragma once

#include "graph/graph.h"

enum wkl_hold_kind {
	/** The trace does not show what ran there. */
	WKL_HOLD_UNKNOWN,
	WKL_HOLD_THREAD,
	/* The CPU was idle, for one of these likely reasons. */
	WKL_HOLD_IDLE_WAKE_UP,
	WKL_HOLD_IDLE_QUOTA,
	WKL_HOLD_IDLE_EITHER,
};

struct wkl_hold {
	/** A moment counts once for each thread that queued in it. */
	int64_t time;
	/** For WKL_HOLD_THREAD: who, the index of the name that it had then, and its priority. */
	uint32_t thread, name;
	int16_t priority;
	int16_t cpu;
	/** enum wkl_hold_kind */
	uint8_t kind;
	/** As in struct wkl_queueing. */
	bool inferred;
};

/** A sum of holds, whose times add up to the time queued. All zeros is empty. */
struct wkl_holds {
	/** Once merged: by kind and thread, and no two differ in their times alone. */
	WKL_ARRAY(struct wkl_hold) list;
	size_t merged;
};

/** Set the first three members, and zero the rest. */
struct wkl_holder_finder {
	/** As wkl_graph_stay_before() and wkl_graph_name_before(). */
	const struct wkl_stay *(*stay_before)(void *context, int cpu, int64_t time);
	struct wkl_dated_name (*name_before)(void *context, uint32_t thread, int64_t time);
	void *context;
	WKL_ARRAY(struct wkl_queue_edge) edges;
	/** By queueing, the idle time that the sweep had met by its end. */
	WKL_ARRAY(int64_t) idle;
	/** By thread, where its last hold was put. */
	WKL_ARRAY(size_t) places;
};

struct wkl_holder_finder wkl_graph_holder_finder(struct wkl_graph *graph);
void wkl_holder_finder_clear(struct wkl_holder_finder *finder);

/**
 * Adds who held the CPUs during any queueings, in any order. It reads each stay once, however many
 * of them overlap it. False if memory ran out.
 */
bool wkl_find_holds(struct wkl_holder_finder *finder, const struct wkl_queueing *queueings,
		    size_t count, struct wkl_holds *holds);
/** False if memory ran out. */
bool wkl_holds_add(struct wkl_holds *holds, struct wkl_hold hold);
void wkl_holds_merge(struct wkl_holds *holds);
/**
 * The thread that held the CPUs longest, with all its time, and with the name, CPU and priority of
 * its longest hold. Likewise the idle task, if it had longer; or nobody, if most is unknown.
 */
struct wkl_hold wkl_holds_longest(struct wkl_holds *holds);
int64_t wkl_holds_idle_time(const struct wkl_holds *holds);
void wkl_holds_clear(struct wkl_holds *holds);

static inline void wkl_holds_empty(struct wkl_holds *holds)
{
	holds->list.count = holds->merged = 0;
}
