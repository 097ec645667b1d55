/**
 * @file
 * CPUs that stand still while threads wait for them, as when a host takes a virtual CPU away.
 * Whoever was on such a CPU seems to hold it.
 */
#pragma once

#include "analysis/waits.h"

/** Percentages of the time queued. */
struct wkl_cpu_stalls {
	/** The CPU missed its ticks, or a brief kernel job kept it; 0 if that is rare. */
	double stalled;
	/** With no ticks to go by, an ordinary thread kept it for far more than a time slice. */
	double overlong;
	/** The CPU stayed idle for long, as it also does under a quota. */
	double idle;
	bool by_ticks;
};

/** It reads timelines through @p graph alone. */
struct wkl_cpu_stalls wkl_find_cpu_stalls(const struct wkl_waits *waits, struct wkl_graph *graph,
					  const struct wkl_queueing *queueings, size_t count);
