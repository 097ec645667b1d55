/**
 * @file
 * The sum of a series' intervals.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "counts/counts.h"

/** All zeros is an empty one. */
struct wkl_interval_sum {
	WKL_ARRAY(struct wkl_count) counts;
	WKL_ARRAY(double) enabled_ns;
	/** From a scope and a counter to 1 + the place in both arrays. */
	struct wkl_map places;
	int64_t elapsed;
};

struct wkl_error *wkl_interval_sum_add(struct wkl_interval_sum *summary,
				       const struct wkl_count_frame *frame);
/** The frame borrows from @p summary, to which nothing more can be added. */
struct wkl_count_frame wkl_interval_sum_finish(struct wkl_interval_sum *summary);
void wkl_interval_sum_clear(struct wkl_interval_sum *summary);

/** For qsort(): the order of a frame's counts. */
int wkl_count_compare(const void *a, const void *b);
/** How long the counter was enabled, summed over CPUs, or NAN. */
double wkl_count_enabled_ns(const struct wkl_count *count);
