/**
 * @file
 * A clip: a window of a feed, open as an ordinary trace; and which of its threads are watched.
 */
#pragma once

#include "trace/selection.h"
#include "trace/trace.h"
#include "watch/conditions.h"
#include "watch/feed.h"

/** Set the first part, and zero the rest. It serves for one clip after another. */
struct wkl_feed_clip {
	const struct wkl_feed *feed;
	const struct wkl_selection_options *selection_options;
	/** The processes that do the watching, or 0. */
	int32_t own_pids[2];

	struct wkl_window window;
	/** NULL if the clip has no events. */
	struct wkl_trace *trace;
	struct wkl_selection selection;
	struct wkl_file file;
	/** The tids that were selected when their cgroup or container last showed; newer first. */
	struct wkl_map chosen[2];
};

/** Closes the one before. Takes the cut's snapshot. */
struct wkl_error *wkl_feed_clip_open(struct wkl_feed_clip *clip, struct wkl_feed_cut cut);
void wkl_feed_clip_clear(struct wkl_feed_clip *clip);

/** The least that the selection needs. */
enum wkl_ledger_detail wkl_feed_clip_detail(const struct wkl_feed_clip *clip);
/** Notes which threads a finished model shows to be selected, for clips that will not. */
struct wkl_error *wkl_feed_clip_note_selection(struct wkl_feed_clip *clip,
					       const struct wkl_model *model);
/** Whether it is a thread of this watch or of its perf: by PID if known, else by name. */
bool wkl_feed_clip_is_own(const struct wkl_feed_clip *clip, const struct wkl_thread *thread);
/** Sets the stall's ids, name and `is_selected`. None of the watch's own is selected. */
void wkl_feed_clip_identify(const struct wkl_feed_clip *clip, const struct wkl_model *model,
			    uint32_t thread, struct wkl_stall *stall);
