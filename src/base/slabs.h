/**
 * @file
 * Memory for tables that are large together, are written once and die together. Faults of small
 * pages would cost as much as filling them, so all but the first lie in huge pages.
 */
#pragma once

#include "base/array.h"

#include <stdint.h>

/** All zeros is empty. */
struct wkl_slabs {
	WKL_ARRAY(void *) list;
	uint8_t *next;
	size_t left, total;
};

/** Returns @p size bytes aligned to 8, or NULL if memory ran out. */
void *wkl_slabs_take(struct wkl_slabs *slabs, size_t size);
void wkl_slabs_clear(struct wkl_slabs *slabs);

/** Asks for huge pages in any memory that is about to be filled, if it is larger than one. */
void wkl_use_huge_pages(void *bytes, size_t size);
