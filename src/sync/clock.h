/**
 * @file
 * A straight line from one clock to another, in integers. A double resolves the nanoseconds since
 * 1970 only to 256.
 */
#pragma once

#include "event/event.h"

#define WKL_DRIFT_BITS 60
#define WKL_DRIFT_ONE (INT64_C(1) << WKL_DRIFT_BITS)

/** All zeros changes no time. */
struct wkl_clock_map {
	/** One moment, on each clock. */
	int64_t from, to;
	/** The slope less 1, in units of 1 / WKL_DRIFT_ONE. */
	int64_t drift;
};

WKL_HOT __int128 wkl_clock_map_wide(const struct wkl_clock_map *map, int64_t time)
{
	__int128 passed = (__int128)time - map->from;

	return map->to + passed + ((passed * map->drift + WKL_DRIFT_ONE / 2) >> WKL_DRIFT_BITS);
}

WKL_HOT int64_t wkl_clamp_time(__int128 time)
{
	return (int64_t)CLAMP(time, -WKL_MAX_TIME, WKL_MAX_TIME);
}

/** To the nearest nanosecond. WKL_NO_TIME stays. */
WKL_HOT int64_t wkl_clock_map_time(const struct wkl_clock_map *map, int64_t time)
{
	return time == WKL_NO_TIME ? time : wkl_clamp_time(wkl_clock_map_wide(map, time));
}

/* These two take, and give, slopes from 1/2 to 2. */
struct wkl_clock_map wkl_clock_map_invert(struct wkl_clock_map map);
struct wkl_clock_map wkl_clock_map_chain(struct wkl_clock_map first, struct wkl_clock_map second);
