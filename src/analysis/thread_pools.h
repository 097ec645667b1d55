/**
 * @file
 * Thread pools: the threads of one host whose names differ at most in their last number.
 */
#pragma once

#include "graph/graph.h"

struct wkl_thread_pool {
	/** One of its threads, and how many there are. */
	uint32_t first, size;
	bool names_differ;
	/** The names with `*` for the number; NULL for a thread that has no name. */
	const struct wkl_text *pattern;
};

/** All zeros is empty. */
struct wkl_thread_pools {
	WKL_ARRAY(struct wkl_thread_pool) list;
	/** By thread. */
	WKL_ARRAY(uint32_t) of;
	struct wkl_texts patterns;
};

struct wkl_error *wkl_thread_pools_find(struct wkl_graph *graph, struct wkl_thread_pools *pools);
void wkl_thread_pools_clear(struct wkl_thread_pools *pools);
