/**
 * @file
 * Who held the CPUs that a path queued for.
 */
#pragma once

#include "analysis/holder.h"
#include "analysis/path_summary.h"

/** All zeros is empty. */
struct wkl_path_holders {
	/** By segment. */
	WKL_ARRAY(struct wkl_hold) longest;
	/** In those waits of the path's own thread that moved between CPUs. */
	struct wkl_holds moved;
	/** A thread of lower priority than the path's own was kept from running by a third. */
	struct {
		int64_t total, longest;
		size_t longest_segment;
	} inversion;
};

/** Starts afresh. If there is a @p summary of the path, its runnable rows get their details. */
struct wkl_error *wkl_path_holders_find(struct wkl_path_holders *holders, struct wkl_graph *graph,
					const struct wkl_path *path,
					struct wkl_path_summary *summary);
void wkl_path_holders_clear(struct wkl_path_holders *holders);

/** Gives each runnable row the longest of its `holds` as its detail. */
void wkl_path_summary_name_holders(struct wkl_path_summary *summary);
