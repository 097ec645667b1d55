/**
 * @file
 * Adds up time by key, and knows which key has the most.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"

struct wkl_tally_row {
	uint64_t key;
	int64_t time;
	/** Of the longest single addition. */
	const void *example;
	int64_t longest;
};

/** All zeros is empty. */
struct wkl_tally {
	struct wkl_map places;
	WKL_ARRAY(struct wkl_tally_row) rows;
	size_t leader;
	int64_t total;
	/** Memory ran out. */
	bool failed;
};

void wkl_tally_add(struct wkl_tally *tally, uint64_t key, int64_t time, const void *example);
void wkl_tally_clear(struct wkl_tally *tally);

/** All zeros if nothing was added. */
static inline struct wkl_tally_row wkl_tally_leader(const struct wkl_tally *tally)
{
	return tally->rows.count ? tally->rows.items[tally->leader] : (struct wkl_tally_row){ 0 };
}
