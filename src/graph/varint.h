/**
 * @file
 * Numbers of 1 to 9 bytes. The lowest set bit of the first byte gives the length, so neither
 * direction loops over the bytes. Both touch up to WKL_VARINT_ROOM bytes, whatever the number.
 */
#pragma once

#include "base/cleanup.h"
#include "base/cursor.h"

#include <glib.h>

#define WKL_VARINT_ROOM 9

WKL_HOT uint64_t wkl_load_le64(const uint8_t *bytes)
{
	return wkl_load_u64(bytes, WKL_HOST_IS_BIG_ENDIAN);
}

WKL_HOT void wkl_store_le64(uint8_t *out, uint64_t number)
{
	number = GUINT64_TO_LE(number);
	memcpy(out, &number, sizeof(number));
}

/** Returns the end of what it wrote. */
WKL_HOT uint8_t *wkl_put_varint(uint8_t *out, uint64_t number)
{
	// Counting leading zeros is slower than this on AMD's processors.
	unsigned extra = (number >= 1 << 7) + (number >= 1 << 14) + (number >= 1 << 21);

	if (G_UNLIKELY(number >= 1 << 28))
		extra = (63 - __builtin_clzll(number)) / 7;
	if (G_UNLIKELY(extra > 7)) {
		*out = 0;
		wkl_store_le64(out + 1, number);
		return out + WKL_VARINT_ROOM;
	}
	wkl_store_le64(out, (number << 1 | 1) << extra);
	return out + extra + 1;
}

/** Advances @p at. */
WKL_HOT uint64_t wkl_take_varint(const uint8_t **at)
{
	uint64_t word = wkl_load_le64(*at);

	// Most fields nearly always take one byte, and then the next need not wait for this one.
	if (word & 1) {
		++*at;
		return (uint8_t)word >> 1;
	}
	if (G_UNLIKELY(!(uint8_t)word)) {
		*at += WKL_VARINT_ROOM;
		return wkl_load_le64(*at - sizeof(word));
	}

	unsigned length = __builtin_ctzll(word) + 1;

	*at += length;
	return word << (64 - 8 * length) >> (64 - 7 * length);
}

/** Keeps small negative numbers short: 0, -1, 1, -2 become 0, 1, 2, 3. */
WKL_HOT uint64_t wkl_zigzag(int64_t number)
{
	return (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
}

WKL_HOT int64_t wkl_unzigzag(uint64_t number)
{
	return (int64_t)(number >> 1 ^ -(number & 1));
}
