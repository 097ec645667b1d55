/**
 * @file
 * Orders the rows of a picture so that its arrows are short: the least sum of the distances that
 * they span. That is NP-hard, so this is a search. It starts from Trace Compass's order, which
 * takes pairs by falling count, and is never worse.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/** Time grows with the square of the rows. */
#define WKL_MAX_ROWS 400

/**
 * @p arrows has @p count times @p count entries: how many join each two rows, in either direction.
 * Fills @p order with the rows, first to last. The result is the same on every run.
 */
void wkl_order_rows(const uint32_t *arrows, size_t count, uint32_t *order);
