/**
 * @file
 * Protocol buffers, read in place through a cursor. Malformed bytes set the cursor's `overrun`.
 */
#pragma once

#include "base/cleanup.h"
#include "base/cursor.h"

enum wkl_wire_type {
	WKL_WIRE_VARINT = 0,
	WKL_WIRE_FIXED_64 = 1,
	WKL_WIRE_BYTES = 2,
	WKL_WIRE_FIXED_32 = 5,
};

#define WKL_WIRE_TYPE_BITS 3
#define WKL_WIRE_TAG(number, type) ((number) << WKL_WIRE_TYPE_BITS | WKL_WIRE_##type)
#define WKL_WIRE_MORE 0x80

/** A field of the wrong type reads as zero, or as empty. */
struct wkl_wire_field {
	uint32_t number;
	enum wkl_wire_type type;
	uint64_t value;
	struct wkl_cursor bytes;
};

/** Without a branch on the number's length, which in a column of times cannot be predicted. */
WKL_HOT uint64_t wkl_wire_varint(struct wkl_cursor *cursor)
{
	if (G_LIKELY(wkl_cursor_left(cursor) >= sizeof(uint64_t))) {
		uint64_t word = wkl_load_u64(cursor->base + cursor->offset, WKL_HOST_IS_BIG_ENDIAN);
		uint64_t ends = ~word & 0x8080808080808080;

		if (G_LIKELY(ends)) {
			cursor->offset += __builtin_ctzll(ends) / 8 + 1;
			word &= ends ^ (ends - 1);
			word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
			word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
			return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
		}
	}

	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && wkl_cursor_left(cursor); shift += 7) {
		uint8_t byte = cursor->base[cursor->offset++];

		value |= (uint64_t)(byte & ~WKL_WIRE_MORE) << shift;
		if (!(byte & WKL_WIRE_MORE))
			return value;
	}
	cursor->overrun = true;
	return 0;
}

/** For tags and lengths, which mostly take one byte. */
WKL_HOT uint64_t wkl_wire_small_varint(struct wkl_cursor *cursor)
{
	if (G_LIKELY(wkl_cursor_left(cursor) && cursor->base[cursor->offset] < WKL_WIRE_MORE))
		return cursor->base[cursor->offset++];
	return wkl_wire_varint(cursor);
}

/** False at the end of the message, or at a fault. */
WKL_HOT bool wkl_wire_next(struct wkl_cursor *message, struct wkl_wire_field *field)
{
	if (!wkl_cursor_left(message) || message->overrun)
		return false;

	uint64_t tag = wkl_wire_small_varint(message);

	*field = (struct wkl_wire_field){ .number = tag >> WKL_WIRE_TYPE_BITS,
					  .type = tag & ((1 << WKL_WIRE_TYPE_BITS) - 1) };
	if (field->type == WKL_WIRE_VARINT)
		field->value = wkl_wire_varint(message);
	else if (field->type == WKL_WIRE_BYTES)
		field->bytes = wkl_cursor_split(message, wkl_wire_small_varint(message));
	else if (field->type == WKL_WIRE_FIXED_64 || field->type == WKL_WIRE_FIXED_32)
		wkl_cursor_take(message, field->type == WKL_WIRE_FIXED_64 ? 8 : 4);
	else
		message->overrun = true;
	message->overrun |= !field->number || tag > UINT32_MAX;
	return !message->overrun;
}

/** Loops over the fields of @p message, a cursor that it moves. */
#define WKL_FOR_EACH_FIELD(field, message) \
	for (struct wkl_wire_field field; wkl_wire_next(&(message), &field);)

/** The first field with that number. If there is none, its `number` is 0. */
static inline struct wkl_wire_field wkl_wire_find(struct wkl_cursor message, uint32_t number)
{
	WKL_FOR_EACH_FIELD (field, message)
		if (field.number == number)
			return field;
	return (struct wkl_wire_field){ 0 };
}

/** A new string; NULL if the field is missing or empty. */
static inline char *wkl_wire_copy_text(struct wkl_cursor message, uint32_t number)
{
	struct wkl_cursor text = wkl_wire_find(message, number).bytes;

	return text.size ? g_strndup((const char *)text.base, text.size) : NULL;
}

/** Fills all @p size bytes of @p room: with the text, cut if need be, and then with zeros. */
WKL_HOT void wkl_wire_pad_text(char *room, size_t size, struct wkl_cursor text)
{
	memset(room, 0, size);
	if (text.size)
		memcpy(room, text.base, MIN(text.size, size));
}

/** How many numbers a packed field holds. */
static inline size_t wkl_wire_count(struct wkl_cursor packed)
{
	const uint64_t ones = 0x0101010101010101;
	size_t count = 0, i = 0;

	// The product's top byte is the sum of the eight.
	for (; i + sizeof(ones) <= packed.size; i += sizeof(ones))
		count += (~wkl_load_u64(packed.base + i, false) >> 7 & ones) * ones >> 56;
	for (; i < packed.size; i++)
		count += packed.base[i] < WKL_WIRE_MORE;
	return count;
}

/** The last number of a packed field. */
static inline uint64_t wkl_wire_last(struct wkl_cursor packed)
{
	packed.offset = packed.size - !!packed.size;
	while (packed.offset && packed.base[packed.offset - 1] & WKL_WIRE_MORE)
		packed.offset--;
	return wkl_wire_varint(&packed);
}
