/**
 * @file
 * Makes snapshots of the machine that is being watched, for any clip and in bounded memory.
 *
 * A witness remembers all that it has seen, so each serves for a time and is then replaced. Two
 * overlap, and the older has seen all of the clip.
 */
#pragma once

#include "record/witness.h"
#include "trace/window.h"

struct wkl_lookout;

/** It works while the default main context runs. Clips are about @p length long. */
struct wkl_lookout *wkl_lookout_new(int64_t length);
void wkl_lookout_free(struct wkl_lookout *lookout);
WKL_DEFINE_AUTO(wkl_lookout)

/** An empty snapshot if @p lookout is NULL. Listing threads takes a look at each. */
struct wkl_error *wkl_lookout_report(struct wkl_lookout *lookout, struct wkl_window window,
				     bool with_threads, struct wkl_snapshot **snapshot);
/** Gives the uninterruptible among the stuck threads their stacks, where they lack them. */
void wkl_lookout_describe(const struct wkl_lookout *lookout, struct wkl_snapshot *snapshot);
/** NULL if @p lookout is. */
const struct wkl_processes *wkl_lookout_processes(const struct wkl_lookout *lookout);
/** The threads that are uninterruptible now; `start` and `end` bound the look. It may be NULL. */
struct wkl_error *wkl_lookout_list_blocked(const struct wkl_lookout *lookout,
					   struct wkl_snapshot **snapshot);
