/**
 * @file
 * Reads text eight bytes at a time. Numbers and names vary in length from line to line, so a loop
 * over their bytes would mispredict its end each time.
 *
 * These read past what they look for: the text must have WKL_LINE_MARGIN newlines on each side.
 */
#pragma once

#include "base/cleanup.h"
#include "base/cursor.h"

#include <glib.h>

#define WKL_LINE_MARGIN 64
#define WKL_EACH_BYTE(byte) (0x0101010101010101ULL * (uint8_t)(byte))

/** The first byte is the lowest. */
WKL_HOT uint64_t wkl_word_at(const char *text)
{
	return wkl_load_u64(text, WKL_HOST_IS_BIG_ENDIAN);
}

/** The top bit of each byte that is @p limit (1 to 128) or more. */
WKL_HOT uint64_t wkl_bytes_at_least(uint64_t word, uint8_t limit)
{
	return (((word & WKL_EACH_BYTE(0x7f)) + WKL_EACH_BYTE(0x80 - limit)) | word) &
	       WKL_EACH_BYTE(0x80);
}

WKL_HOT uint64_t wkl_bytes_below(uint64_t word, uint8_t limit)
{
	return wkl_bytes_at_least(word, limit) ^ WKL_EACH_BYTE(0x80);
}

/** Cheaper, and right up to the first such byte only. */
WKL_HOT uint64_t wkl_first_below(uint64_t word, uint8_t limit)
{
	return (word - WKL_EACH_BYTE(limit)) & ~word & WKL_EACH_BYTE(0x80);
}

WKL_HOT uint64_t wkl_bytes_equal(uint64_t word, char byte)
{
	return wkl_bytes_below(word ^ WKL_EACH_BYTE(byte), 1);
}

/** How many bytes come before the first, or after the last, that has a bit in @p marks. */
WKL_HOT unsigned wkl_bytes_before(uint64_t marks)
{
	return (unsigned)__builtin_ctzll(marks) / 8;
}

WKL_HOT unsigned wkl_bytes_after(uint64_t marks)
{
	// Baseline x86-64 counts leading zeros with BSR, which AMD's processors run slowly.
	return wkl_bytes_before(__builtin_bswap64(marks));
}

/** The number that eight bytes of 0 to 9 spell. */
WKL_HOT uint64_t wkl_word_value(uint64_t digits)
{
	digits = (digits * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
	digits = (digits * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
	return (digits * (10000ULL << 32 | 1)) >> 32;
}

/** Reads the digits that end at @p end and returns their start. Past 19, the value wraps. */
WKL_HOT const char *wkl_number_before(const char *end, uint64_t *value)
{
	*value = 0;
	for (uint64_t scale = 1;; scale *= 100000000, end -= 8) {
		uint64_t digits = wkl_word_at(end - 8) ^ WKL_EACH_BYTE('0');
		uint64_t others = wkl_bytes_at_least(digits, 10);

		if (others) {
			unsigned count = wkl_bytes_after(others);

			*value += scale * wkl_word_value(digits & ~(UINT64_MAX >> 8 * count));
			return end - count;
		}
		*value += scale * wkl_word_value(digits);
	}
}

/** Reads the digits at @p text and returns their end; NULL if there are none or they overflow. */
WKL_HOT const char *wkl_number_at(const char *text, uint64_t *value)
{
	uint64_t digits = wkl_word_at(text) ^ WKL_EACH_BYTE('0');
	uint64_t others = wkl_bytes_at_least(digits, 10);

	if (G_LIKELY(others)) {
		unsigned count = wkl_bytes_before(others);

		if (!count)
			return NULL;
		*value = wkl_word_value(digits << (64 - 8 * count));
		return text + count;
	}
	*value = wkl_word_value(digits);
	for (text += 8; *text >= '0' && *text <= '9'; text++)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, *text - '0', value))
			return NULL;
	return text;
}

/** As wkl_number_at(), with an optional minus sign. */
WKL_HOT const char *wkl_signed_at(const char *text, uint64_t *value)
{
	if (G_LIKELY(*text != '-'))
		return wkl_number_at(text, value);
	text = wkl_number_at(text + 1, value);
	if (text)
		*value = -*value;
	return text;
}

/** As wkl_number_at(), for hexadecimal digits with or without "0x". */
static inline const char *wkl_hex_at(const char *text, uint64_t *value)
{
	const char *start = text += text[0] == '0' && text[1] == 'x' ? 2 : 0;
	uint64_t sum = 0;

	for (; g_ascii_isxdigit(*text); text++)
		sum = sum << 4 | ((*text & 0xf) + 9 * (*text >> 6));
	*value = sum;
	return text > start && text - start <= 16 ? text : NULL;
}

/**
 * Reads a number as ftrace's option `fields` prints it: "0x12 (18)", "function+0x0/0x40 (-1963)",
 * "'A'(65)" or "(1)". Returns its end, or NULL.
 */
static inline const char *wkl_field_number_at(const char *text, uint64_t *value)
{
	// The decimal is signed whatever the type, so only the smallest are taken to be negative.
	const int64_t least_negative = -4095;
	const char *open = text + (text[0] == '\'' && text[2] == '\'' ? 3 : 0), *end;
	uint64_t bits, decimal;

	if (*open != '(') {
		while ((uint8_t)*open > ' ')
			open++;
		if (*open != ' ' || !memmem(text, open - text, "0x", 2))
			return NULL;
		open++;
	}
	if (*open != '(' || !(end = wkl_signed_at(open + 1, &decimal)) || *end != ')')
		return NULL;
	*value = (int64_t)decimal < least_negative && wkl_hex_at(text, &bits) == open - 1 ? bits
											  : decimal;
	return end + 1;
}

WKL_HOT const char *wkl_skip_spaces(const char *text)
{
	uint64_t others;

	while (!(others = wkl_word_at(text) ^ WKL_EACH_BYTE(' ')))
		text += 8;
	return text + wkl_bytes_before(others);
}

WKL_HOT const char *wkl_skip_spaces_before(const char *end)
{
	uint64_t others;

	while (!(others = wkl_word_at(end - 8) ^ WKL_EACH_BYTE(' ')))
		end -= 8;
	return end - wkl_bytes_after(others);
}

/** The first @p byte from @p text on, or a place at or past @p end. */
WKL_HOT const char *wkl_find_byte(const char *text, const char *end, char byte)
{
	for (; text < end; text += 8) {
		uint64_t found = wkl_first_below(wkl_word_at(text) ^ WKL_EACH_BYTE(byte), 1);

		if (found)
			return text + wkl_bytes_before(found);
	}
	return text;
}

/** What follows @p prefix, which is shorter than WKL_LINE_MARGIN; NULL if it is not there. */
WKL_HOT const char *wkl_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return memcmp(text, prefix, length) == 0 ? text + length : NULL;
}
