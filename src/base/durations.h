/**
 * @file
 * A collection of durations with exact order statistics. It takes four bytes for each one below
 * 4.3 seconds. All zeros is an empty collection.
 */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"
#include "base/spread.h"

#include <stdint.h>

struct wkl_durations {
	WKL_ARRAY(uint32_t) small;
	WKL_ARRAY(int64_t) large;
};

/** False if memory ran out. */
WKL_HOT bool wkl_durations_add(struct wkl_durations *durations, int64_t duration)
{
	if (G_UNLIKELY(duration > UINT32_MAX))
		return wkl_array_append(&durations->large, duration);
	return wkl_array_append(&durations->small, (uint32_t)duration);
}

static inline size_t wkl_durations_count(const struct wkl_durations *durations)
{
	return durations->small.count + durations->large.count;
}

/** Moves all of @p from into @p to. False if memory ran out. */
bool wkl_durations_absorb(struct wkl_durations *to, struct wkl_durations *from);

/** The duration that @p rank others come before, which must be less than the count. Reorders. */
int64_t wkl_durations_select(struct wkl_durations *durations, size_t rank);
/** The same for @p count rising ranks, which it changes, at little more cost. */
void wkl_durations_select_each(struct wkl_durations *durations, size_t *ranks, int64_t *found,
			       size_t count);
/** That of a percentile. */
size_t wkl_durations_rank(const struct wkl_durations *durations, unsigned percent);

/** The least duration that @p percent of them do not exceed. There must be one. */
int64_t wkl_durations_percentile(struct wkl_durations *durations, unsigned percent);

/**
 * Its standard error: half the distance to the further of the two durations that bound it with
 * about 95% confidence. NAN with fewer than five.
 */
double wkl_durations_percentile_error(struct wkl_durations *durations, unsigned percent);
struct wkl_spread wkl_durations_spread(const struct wkl_durations *durations);

void wkl_durations_clear(struct wkl_durations *durations);
