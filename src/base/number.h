/**
 * @file
 * Numbers to and from text, exactly: times never pass through floating point.
 *
 * The writers store whole words, so the buffer needs WKL_NUMBER_ROOM bytes beyond any padding.
 * Each returns the end of what it wrote, and adds no NUL.
 */
#pragma once

#include "base/cleanup.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define WKL_NUMBER_ROOM 64
#define WKL_MICROSECOND INT64_C(1000)
#define WKL_MILLISECOND INT64_C(1000000)
#define WKL_SECOND INT64_C(1000000000)
#define WKL_MINUTE (60 * WKL_SECOND)
#define WKL_HOUR (60 * WKL_MINUTE)
/** For messages. A bare `m` is no unit, since it could be short for either ms or min. */
#define WKL_DURATION_UNITS "ns, us, ms, s, min or h"

/** The four digits of each number, the first in the lowest byte. */
extern const uint32_t wkl_four_digits[10000];

/** The same for the eight digits of a number below 10^8. */
WKL_HOT uint64_t wkl_spread_digits(uint32_t number)
{
	return wkl_four_digits[number / 10000] | (uint64_t)wkl_four_digits[number % 10000] << 32;
}

/** Writes the last @p count of the eight. */
WKL_HOT char *wkl_put_spread(char *out, uint64_t digits, int count)
{
	uint64_t text = GUINT64_TO_LE(digits >> (64 - 8 * count));

	memcpy(out, &text, sizeof(text));
	return out + count;
}

/** Writes @p count spaces, if that is more than none. */
WKL_HOT char *wkl_put_spaces(char *out, int count)
{
	memset(out, ' ', 16);
	if (G_UNLIKELY(count > 16))
		memset(out, ' ', count);
	return out + MAX(count, 0);
}

char *wkl_put_long_number(char *out, uint64_t number, int width);

/** Right-aligned in @p width, and never cut. */
WKL_HOT char *wkl_put_unsigned(char *out, uint64_t number, int width)
{
	if (G_UNLIKELY(number >= 100000000))
		return wkl_put_long_number(out, number, width);

	uint64_t digits = wkl_spread_digits(number);
	int count = 8 - __builtin_ctzll((digits ^ 0x3030303030303030) | 1ULL << 56) / 8;

	return wkl_put_spread(wkl_put_spaces(out, width - count), digits, count);
}

char *wkl_put_negative(char *out, uint64_t magnitude, int width);

WKL_HOT char *wkl_put_signed(char *out, int64_t number, int width)
{
	return G_UNLIKELY(number < 0) ? wkl_put_negative(out, -(uint64_t)number, width)
				      : wkl_put_unsigned(out, number, width);
}

/** @p number / @p divisor, with a half rounded to the even side. */
WKL_HOT int64_t wkl_divide_rounding(int64_t number, uint64_t divisor)
{
	uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
	uint64_t quotient = magnitude / divisor, twice_rest = magnitude % divisor * 2;

	quotient += twice_rest + (quotient & 1) > divisor;
	return (int64_t)(number < 0 ? -quotient : quotient);
}

/** Writes @p number / @p scale, where scale is 10 to the power of @p decimals, 1 to 9. */
WKL_HOT char *wkl_put_decimal(char *out, int64_t number, uint32_t scale, int decimals, int width)
{
	uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
	uint32_t fraction = magnitude % scale;

	width -= decimals + 1;
	out = G_UNLIKELY(number < 0) ? wkl_put_negative(out, magnitude / scale, width)
				     : wkl_put_unsigned(out, magnitude / scale, width);
	*out++ = '.';
	if (decimals <= 4)
		return wkl_put_spread(out, (uint64_t)wkl_four_digits[fraction] << 32, decimals);
	if (decimals == 9)
		*out++ = (char)('0' + fraction / 100000000);
	return wkl_put_spread(out,
			      wkl_spread_digits(decimals == 9 ? fraction % 100000000 : fraction),
			      MIN(decimals, 8));
}

/** With "0x". */
char *wkl_put_hex(char *out, uint64_t number);
/** In the unit that suits it, to three digits or so: "50.2 ms". */
char *wkl_put_duration(char *out, int64_t nanoseconds, int width);

/** For sentences: `wkl_duration_words(d).text` lives until the end of the statement. */
struct wkl_words {
	char text[WKL_NUMBER_ROOM];
};

struct wkl_words wkl_duration_words(int64_t nanoseconds);

/** The ending of a regular noun after @p count. */
static inline const char *wkl_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/** Seconds, to nine decimals. */
struct wkl_words wkl_time_words(int64_t nanoseconds);

/**
 * Reads digits with an optional fraction, in units of @p unit nanoseconds, and advances @p text.
 * Rounds to the nearest nanosecond. False if there are no digits, or the result is too large.
 */
bool wkl_parse_decimal(const char **text, int64_t unit, int64_t *nanoseconds);
/** The decimal number after the first @p label in @p text, or else @p otherwise. */
uint64_t wkl_number_after(const char *text, const char *label, uint64_t otherwise);
/** Reads a whole text such as "1.5ms". The unit may be left out only for 0. */
bool wkl_parse_duration(const char *text, int64_t *nanoseconds);
