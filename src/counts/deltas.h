/**
 * @file
 * A sample has each counter's running total; people want what was counted since the last one.
 *
 * Totals are subtracted only within their stream, which starts from zero. So every reading must be
 * taken, in time order, even those of samples that are not shown.
 */
#pragma once

#include "base/map.h"
#include "counts/counter.h"
#include "event/event.h"

/** All zeros has seen nothing. */
struct wkl_deltas {
	/** From a stream to 1 + the place of its last total. */
	struct wkl_map streams;
	WKL_ARRAY(uint64_t) totals;
	WKL_ARRAY(uint64_t) latest;
};

/**
 * Returns a count for each of the sample's readings, which lasts until the next call. NULL if
 * memory ran out.
 */
const uint64_t *wkl_deltas_take(struct wkl_deltas *deltas, const struct wkl_sample *sample);
void wkl_deltas_clear(struct wkl_deltas *deltas);

/** What the readings of this type count. It borrows from @p type. */
struct wkl_counter wkl_counter_of_type(const struct wkl_event_type *type);

/** Tells a reading's stream from all others, of any counter. */
static inline uint64_t wkl_reading_key(const struct wkl_reading *reading)
{
	return reading->stream ^ (uint64_t)reading->type << 48;
}
