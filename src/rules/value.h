/**
 * @file
 * What a rule sees of a field: a number or a text. A text that spells a number is that number, so
 * 16, 0x10 and "16" are equal whichever tracer wrote them.
 */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"

#include <stdint.h>
#include <string.h>

struct wkl_rule_value {
	/** As the event spelled it; NULL for an integer field. */
	const char *bytes;
	uint64_t number;
	uint32_t size;
	bool is_number, negative, hex;
};

struct wkl_rule_value wkl_rule_value_of_text(const char *bytes, size_t size);

WKL_HOT struct wkl_rule_value wkl_rule_value_of_integer(int64_t number, bool is_signed, bool hex)
{
	return (struct wkl_rule_value){
		.number = number, .is_number = true, .negative = is_signed && number < 0, .hex = hex
	};
}

WKL_HOT bool wkl_rule_values_equal(const struct wkl_rule_value *a, const struct wkl_rule_value *b)
{
	if (a->is_number || b->is_number)
		return a->is_number == b->is_number && a->number == b->number;
	return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

/** Of two numbers: -1, 0 or 1. */
WKL_HOT int wkl_rule_values_compare(const struct wkl_rule_value *a, const struct wkl_rule_value *b)
{
	return WKL_COMPARE(b->negative, a->negative) ?: WKL_COMPARE(a->number, b->number);
}

/** Writes a number into WKL_NUMBER_ROOM bytes, and returns its end. */
char *wkl_rule_value_put(char *out, const struct wkl_rule_value *value, bool hex);
void wkl_rule_value_append(GString *text, const struct wkl_rule_value *value);

/** Values in a row of bytes. Running out of memory sticks. */
struct wkl_packed_values {
	WKL_ARRAY(uint8_t) bytes;
	bool failed;
};

#define WKL_PACKED_HEAD (2 * sizeof(uint64_t))

WKL_HOT size_t wkl_packed_text_size(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

enum wkl_packed_tag {
	WKL_PACKED_TEXT,
	WKL_PACKED_NUMBER,
	WKL_PACKED_NEGATIVE,
	WKL_PACKED_HEX,
};

/**
 * A value is a word for its tag and one for its number, or for the size of the text that follows.
 * Whole words keep hashing and comparing them fast. With @p as_key, equal values give equal bytes;
 * otherwise a number keeps its looks.
 */
WKL_HOT void wkl_rule_value_pack(struct wkl_packed_values *packed,
				 const struct wkl_rule_value *value, bool as_key)
{
	uint64_t tag = !value->is_number ? WKL_PACKED_TEXT
		       : as_key		 ? WKL_PACKED_NUMBER
		       : value->hex	 ? WKL_PACKED_HEX
					 : WKL_PACKED_NUMBER + value->negative;
	uint64_t word = value->is_number ? value->number : value->size;
	size_t at = packed->bytes.count,
	       end = at + WKL_PACKED_HEAD + (value->is_number ? 0 : wkl_packed_text_size(word));

	if (!wkl_array_reserve(&packed->bytes, end)) {
		packed->failed = true;
		return;
	}

	uint8_t *bytes = packed->bytes.items;

	memset(bytes + end - sizeof(word), 0, sizeof(word));
	memcpy(bytes + at, &tag, sizeof(tag));
	memcpy(bytes + at + sizeof(tag), &word, sizeof(word));
	if (!value->is_number)
		memcpy(bytes + at + WKL_PACKED_HEAD, value->bytes, word);
	packed->bytes.count = end;
}

WKL_HOT bool wkl_packed_values_equal(const uint8_t *a, const uint8_t *b, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t))
		if (memcmp(a + at, b + at, sizeof(uint64_t)) != 0)
			return false;
	return true;
}

/** Advances @p at. The result points into the bytes. */
struct wkl_rule_value wkl_rule_value_unpack(const uint8_t **at);
