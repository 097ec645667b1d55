/**
 * @file
 * Checks a feed step by step, shows each interval, and saves the clip when a condition is met.
 *
 * Each step writes the events since the last as a perf.data in memory, and runs the ordinary reader
 * and model over that. All times are the stream's own.
 */
#pragma once

#include "watch/long_spans.h"
#include "watch/saving.h"

#define WKL_MOST_EXCERPTS 4

struct wkl_watch {
	/** The caller puts the stream in here. */
	struct wkl_feed feed;
	/** For a live watch, the caller sets `lookout` and `compresses`, and `own_pids`. */
	struct wkl_saver saver;
	struct wkl_feed_clip clip;
	/** How often a condition has been met. */
	int64_t catches;
	/** Why intervals can no longer be shown, or NULL. The caller then ends the watch. */
	struct wkl_error *output_error;

	const struct wkl_watch_options *options;
	const struct wkl_watch_observer *observer;
	struct wkl_watch_conditions conditions;
	struct wkl_rules *rules;
	/** Reading the kernel's symbols takes longer than most findings do. */
	GHashTable *kernel_cache;
	struct wkl_long_waits waits;
	struct wkl_long_spans spans;
	/** The ends of the last step and of the last saved clip, or 0. */
	int64_t checked, saved;
	/** Where the stream was when its memory was last looked at. */
	uint64_t weighed_at;
	struct wkl_watch_interval interval;
	/** The worst that has met a condition, and when to save it; or 0. */
	struct wkl_stall caught;
	int64_t save_at;
	/** The tids that were saved as still blocked. After a loss, /proc shows them anew. */
	struct wkl_map hung;
	struct wkl_excerpt excerpts[WKL_MOST_EXCERPTS];
	/** The threads that /proc showed blocked, until a step covers that; and the next look. */
	struct wkl_snapshot *blocked;
	int64_t look_at;
	/** The CPU time that findings may still take, as of a time and of our own CPU time. */
	int64_t credit, credit_time, credit_work;
	/** The feed's count of late events at the last step. */
	uint64_t late_told;
	bool is_blind, told_of_memory, told_of_findings, told_of_selection;
};

/** Borrows all three. */
struct wkl_error *wkl_watch_new(const struct wkl_watch_options *options,
				const struct wkl_watch_observer *observer, struct wkl_pool *pool,
				struct wkl_watch **watch);
void wkl_watch_free(struct wkl_watch *watch);
WKL_DEFINE_AUTO(wkl_watch)

/** Takes all the steps that the feed now allows. */
struct wkl_error *wkl_watch_advance(struct wkl_watch *watch);
/** Conditions have been met as often as the user asked. */
bool wkl_watch_is_over(const struct wkl_watch *watch);
/**
 * Checks the rest of a stream that has events. Unless it @p is_whole, some CPUs' last events may be
 * missing. With @p saves, the last clip is saved even if no condition is met.
 */
struct wkl_error *wkl_watch_finish(struct wkl_watch *watch, bool is_whole, bool saves);
