/**
 * @file
 * Writes a clip as a recording, with its snapshot and names, and explains it.
 */
#pragma once

#include "watch/long_waits.h"
#include "watch/lookout.h"
#include "watch/options.h"

/** The events around the start of some stalls, set aside as the feed had to forget them. */
struct wkl_excerpt {
	struct wkl_window window;
	struct wkl_file file;
};

/** Set all but `number`. `lookout` is NULL unless the events are this machine's, as they happen. */
struct wkl_saver {
	const struct wkl_watch_options *options;
	const struct wkl_watch_observer *observer;
	const struct wkl_feed *feed;
	const struct wkl_long_waits *waits;
	struct wkl_lookout *lookout;
	bool compresses;
	/** Of the last numbered file. */
	unsigned number;
};

/** Fails now if saving would fail later for its file's name or folder. */
struct wkl_error *wkl_saver_check(const struct wkl_saver *saver);
/** With the threads that are blocked throughout @p window, which ends with the last clip. */
struct wkl_error *wkl_saver_snapshot(const struct wkl_saver *saver, struct wkl_window window,
				     bool with_threads, struct wkl_snapshot **snapshot);
/** @p stall and @p excerpt, which has its start, may be NULL. Shows the result. */
struct wkl_error *wkl_saver_save(struct wkl_saver *saver, struct wkl_window window,
				 const struct wkl_stall *stall, const struct wkl_excerpt *excerpt);
