/**
 * @file
 * Adds up time by key, such as a stack or a thread, and knows which key has the most: in all, or
 * in each of some numbered rows.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"

struct wkl_weight {
	uint64_t key;
	int64_t total;
	/** What came with the key's longest addition; in a row, with its first. */
	const void *example;
	int64_t longest;
};

/** All zeros is empty. */
struct wkl_heaviest {
	/** From a row and a key, and by row for its heaviest: 1 + a place in `weights`. */
	struct wkl_map places;
	WKL_ARRAY(uint32_t) leaders;
	WKL_ARRAY(struct wkl_weight) weights;
	/** Of wkl_heaviest_add(): all its time, and whether memory ran out. */
	int64_t total;
	bool failed;
};

/** It adds to row 0, which is then the only one. */
void wkl_heaviest_add(struct wkl_heaviest *heaviest, uint64_t key, int64_t time,
		      const void *example);
/** Of several rows, the keys have 32 bits. NULL if memory ran out. */
struct wkl_weight *wkl_heaviest_add_in(struct wkl_heaviest *heaviest, uint32_t row, uint64_t key,
				       int64_t time, const void *example);
/** Of equal ones, the first to get there. All zeros if the row has none. */
struct wkl_weight wkl_heaviest_in(const struct wkl_heaviest *heaviest, uint32_t row);
void wkl_heaviest_clear(struct wkl_heaviest *heaviest);

static inline struct wkl_weight wkl_heaviest_of(const struct wkl_heaviest *heaviest)
{
	return wkl_heaviest_in(heaviest, 0);
}
