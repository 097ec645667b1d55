/**
 * @file
 * The stretch of time that `--time-limit A:B` asks for. Both ends belong to it.
 */
#pragma once

#include "base/error.h"
#include "event/event.h"

struct wkl_window {
	int64_t from, to;
};

/** @p text may be NULL. `+A` counts from @p trace_start, and an open end is beyond any trace. */
struct wkl_error *wkl_window_parse(const char *text, int64_t trace_start,
				   struct wkl_window *window);

static inline bool wkl_window_holds(struct wkl_window window, int64_t start, int64_t end)
{
	return start >= window.from && end <= window.to;
}

/** How much of the time from @p start to @p end lies inside. */
static inline int64_t wkl_window_overlap(struct wkl_window window, int64_t start, int64_t end)
{
	int64_t overlap = MIN(end, window.to) - MAX(start, window.from);

	return MAX(overlap, 0);
}
