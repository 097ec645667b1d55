/**
 * @file
 * Times by key that rise and fall, and the key that has the most. heaviest.h is for sums that only
 * rise, and quicker.
 */
#pragma once

#include "base/map.h"

struct wkl_standing {
	uint64_t key;
	int64_t time;
	uint32_t place_in_heap;
};

/** All zeros is empty. */
struct wkl_standings {
	WKL_ARRAY(struct wkl_standing) list;
	struct wkl_map places;
	/** Places in `list`. */
	WKL_ARRAY(uint32_t) heap;
	/** How many keys have time. */
	uint32_t count;
};

/** A key's time must not fall below 0. False if memory ran out. */
bool wkl_standings_add(struct wkl_standings *standings, uint64_t key, int64_t time);
void wkl_standings_clear(struct wkl_standings *standings);

/** Of equal ones, that with the lowest key. All zeros if none has time. */
static inline struct wkl_standing wkl_standings_leader(const struct wkl_standings *standings)
{
	return standings->count ? standings->list.items[*standings->heap.items]
				: (struct wkl_standing){ 0 };
}
