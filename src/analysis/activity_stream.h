/**
 * @file
 * All threads' activities in one series, from the latest end backwards. A worker reads the next
 * batch while the caller goes through the last.
 */
#pragma once

#include "analysis/activity.h"
#include "base/pool.h"

/** Going backwards, a thread takes up another activity at this time. */
struct wkl_activity_change {
	int64_t time;
	uint32_t thread;
	struct wkl_activity activity;
};

struct wkl_activity_stream;

/**
 * Until the stream is freed, it alone may read the graph's timelines, search the waits, or use
 * their targets and their resolver. NULL if memory ran out.
 */
struct wkl_activity_stream *wkl_activity_stream_new(struct wkl_waits *waits, struct wkl_pool *pool,
						    struct wkl_window window);
void wkl_activity_stream_free(struct wkl_activity_stream *stream);
WKL_DEFINE_AUTO(wkl_activity_stream)

/** Returns how many @p changes there are, or 0 at the end. They last until the next call. */
size_t wkl_activity_stream_next(struct wkl_activity_stream *stream,
				const struct wkl_activity_change **changes);
