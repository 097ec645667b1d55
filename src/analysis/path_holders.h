/**
 * @file
 * Who held the CPUs that a path queued for.
 */
#pragma once

#include "analysis/holder.h"
#include "analysis/path_causes.h"

/** All zeros is empty. */
struct wkl_path_holders {
	/** Set this to get `longest`, which is by segment, in place of all sums. */
	bool by_segment;
	WKL_ARRAY(struct wkl_hold) longest;
	/** In those waits of the path's own thread that moved between CPUs. */
	struct wkl_holds moved;
	/** A thread of lower priority than the path's own was kept from running by a third. */
	struct {
		int64_t total, longest;
		size_t longest_segment;
		struct wkl_hold hold;
	} inversion;
};

/** A throttled thread would not have run on a free CPU either, so nobody is in its way. */
static inline bool wkl_segment_has_holders(const struct wkl_path_causes *causes,
					   const struct wkl_segment *segment)
{
	return segment->state == WKL_PATH_RUNNABLE &&
	       causes->reasons.items[segment->reason].explainer.cause != WKL_CAUSE_QUOTA;
}

/** Starts afresh, and adds to the `holds` of the path's reasons. */
struct wkl_error *wkl_path_holders_find(struct wkl_path_holders *holders,
					struct wkl_path_causes *causes,
					const struct wkl_path *path);
/** In place of that, for paths that overlap: only notes the waits, for path_summary.h to sweep. */
struct wkl_error *wkl_path_holders_put_off(struct wkl_path_causes *causes,
					   const struct wkl_path *path);
void wkl_path_holders_clear(struct wkl_path_holders *holders);
