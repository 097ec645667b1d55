/**
 * @file
 * Sums of the time that threads, and the idle task, held CPUs that others queued for.
 */
#pragma once

#include "graph/graph.h"

enum wkl_hold_kind {
	/** The trace does not show what ran there. */
	WKL_HOLD_UNKNOWN,
	WKL_HOLD_THREAD,
	/** The CPU was idle, for no longer than waking it up takes. */
	WKL_HOLD_IDLE_WAKE_UP,
	/** It was idle for longer. Only the thread's waits can tell whether that was throttling. */
	WKL_HOLD_IDLE,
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

typedef WKL_ARRAY(struct wkl_queueing) wkl_queueing_list;

/** A sum of holds, whose times add up to the time queued. All zeros is empty. */
struct wkl_holds {
	/** Once merged: by kind and thread, and no two differ in their times alone. */
	WKL_ARRAY(struct wkl_hold) list;
	size_t merged;
};

/** Many threads that wait for centuries, in a damaged trace, would overflow. */
static inline void wkl_add_time(int64_t *sum, int64_t time)
{
	if (__builtin_add_overflow(*sum, time, sum))
		*sum = INT64_MAX;
}

/** False if memory ran out. */
bool wkl_holds_add(struct wkl_holds *holds, struct wkl_hold hold);
/** The same without ever merging. It joins the hold at @p place if it can, and sets that. */
bool wkl_holds_add_at(struct wkl_holds *holds, size_t *place, const struct wkl_hold *hold);
void wkl_holds_merge(struct wkl_holds *holds);
/**
 * The thread that held the CPUs longest, with all its time, and with the name, CPU and priority of
 * its longest hold. Likewise the idle task, if it had longer; or nobody, if most is unknown.
 */
struct wkl_hold wkl_holds_longest(struct wkl_holds *holds);
/** The same where lesser threads are left out. With them, @p known is the time of known holders. */
struct wkl_hold wkl_holds_longest_of(struct wkl_holds *holds, int64_t known);
void wkl_holds_clear(struct wkl_holds *holds);

static inline void wkl_holds_empty(struct wkl_holds *holds)
{
	holds->list.count = holds->merged = 0;
}
