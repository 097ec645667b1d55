/**
 * @file
 * The long delays and uninterruptible sleeps of one clip after another.
 *
 * The model starts afresh on each clip, and does not know a thread until its first event. A wait
 * that was open at the end of the clip before is what fills that time.
 */
#pragma once

#include "watch/clip.h"

struct wkl_watched_cpu {
	/** The tid that was last seen to stay on it, or 0. */
	int32_t holder;
	/** When it was last seen idle, and last had a thread that no switch brought; or 0. */
	int64_t idle_at, entered_unseen;
	bool shows_idle_exits;
};

/** Set `conditions`, and zero the rest. */
struct wkl_long_waits {
	const struct wkl_watch_conditions *conditions;
	/** Those under way at the end of the last clip, of all threads. */
	struct wkl_stalls open;
	WKL_ARRAY(struct wkl_watched_cpu) cpus;
	/** The last clip left in doubt whether some thread is still blocked. */
	bool doubts_blocked;
};

void wkl_long_waits_clear(struct wkl_long_waits *waits);

/**
 * Adds to @p found, for the selected threads, each one's longest wait of each kind that ended after
 * @p since, and those that are still open. The clip must begin a little before @p since, where
 * the last one ended. With @p is_last, no other follows.
 */
struct wkl_error *wkl_long_waits_find(struct wkl_long_waits *waits, struct wkl_feed_clip *clip,
				      int64_t since, bool is_last, struct wkl_stalls *found);
/** Adds to the snapshot's stuck threads those blocked throughout a clip that starts at @p from
 * and ends with the last. */
struct wkl_error *wkl_long_waits_list_stuck(const struct wkl_long_waits *waits, int64_t from,
					    struct wkl_snapshot *snapshot);
