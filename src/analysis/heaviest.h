/**
 * @file
 * For each of some numbered rows, the key that has most of its time: a stack, or a device.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"

struct wkl_weight {
	uint32_t key;
	/** What came with the key's first addition. */
	const void *example;
	int64_t total;
};

/** All zeros is empty. */
struct wkl_heaviest {
	/** From a row and a key, and by row for its heaviest: 1 + a place in `weights`. */
	struct wkl_map places;
	WKL_ARRAY(uint32_t) leaders;
	WKL_ARRAY(struct wkl_weight) weights;
};

/** False if memory ran out. */
bool wkl_heaviest_add(struct wkl_heaviest *heaviest, uint32_t row, uint32_t key,
		      const void *example, int64_t time);
/** Of equal ones, the first to get there. All zeros if the row has none. */
struct wkl_weight wkl_heaviest_in(const struct wkl_heaviest *heaviest, uint32_t row);
void wkl_heaviest_clear(struct wkl_heaviest *heaviest);
