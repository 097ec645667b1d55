/**
 * @file
 * What a sleep is for, as far as its recorded system call tells.
 */
#pragma once

#include "base/map.h"
#include "graph/graph.h"

enum wkl_call_kind {
	/** Also where the call is not known. */
	WKL_CALL_OTHER = 1,
	/** It waits for a client to connect. */
	WKL_CALL_ACCEPT,
	/** It waits for any of several files, as an event loop does. */
	WKL_CALL_POLL,
};

/** @p known remembers the graph's calls from one use to the next; it starts empty. */
enum wkl_call_kind wkl_interval_call_kind(struct wkl_graph *graph, struct wkl_map *known,
					  uint32_t thread,
					  const struct wkl_thread_interval *interval);
