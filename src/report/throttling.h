/**
 * @file
 * Whether single waits for a CPU were throttling, for those who do not follow a path.
 */
#pragma once

#include "graph/graph.h"
#include "trace/window.h"

/** Set the first two members, and zero the rest. */
struct wkl_throttling {
	uint32_t thread;
	struct wkl_window wait;
	/** "throttled by /web's cpu.max"; NULL unless that is so for most of the wait. */
	const struct wkl_text *words;
	/** The cgroup, if it is known. */
	const struct wkl_text *on;
	bool seen;
};

/** The texts are put in @p arena. */
struct wkl_error *wkl_check_for_throttling(struct wkl_graph *graph, struct wkl_throttling *checks,
					   size_t count, struct wkl_arena *arena);
