/**
 * @file
 * Reads untrusted bytes. Failure sticks: a read past the end gives zero and sets `overrun`, so a
 * parser reads a whole structure and checks once, before it uses any of the values.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define WKL_HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/** For a loop that learns from each record where the next starts, and so cannot run ahead. */
static inline void wkl_prefetch_ahead(const uint8_t *record)
{
	__builtin_prefetch((const void *)((uintptr_t)record + 512));
	__builtin_prefetch((const void *)((uintptr_t)record + 576));
}

struct wkl_cursor {
	const uint8_t *base;
	/** offset <= size, always; after an overrun it stays at the fault. */
	size_t size, offset;
	bool swap, overrun;
};

static inline struct wkl_cursor wkl_cursor_over(const void *bytes, size_t size, bool swap)
{
	return (struct wkl_cursor){ .base = bytes, .size = size, .swap = swap };
}

static inline size_t wkl_cursor_left(const struct wkl_cursor *cursor)
{
	return cursor->size - cursor->offset;
}

/** Steps over @p size bytes and returns them, or NULL. */
static inline const uint8_t *wkl_cursor_take(struct wkl_cursor *cursor, uint64_t size)
{
	if (cursor->overrun || wkl_cursor_left(cursor) < size) {
		cursor->overrun = true;
		return NULL;
	}
	cursor->offset += size;
	return cursor->base + cursor->offset - size;
}

/** Steps over @p size bytes and returns a cursor over them alone. */
static inline struct wkl_cursor wkl_cursor_split(struct wkl_cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = wkl_cursor_take(cursor, size);
	struct wkl_cursor part = wkl_cursor_over(bytes, bytes ? size : 0, cursor->swap);

	part.overrun = !bytes;
	return part;
}

/** Steps over a NUL-terminated string and returns it, or "". */
static inline const char *wkl_cursor_string(struct wkl_cursor *cursor)
{
	size_t left = cursor->overrun ? 0 : wkl_cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->base + cursor->offset, left) : 0;
	const uint8_t *bytes = wkl_cursor_take(cursor, length + 1);

	return bytes ? (const char *)bytes : "";
}

static inline uint8_t wkl_cursor_u8(struct wkl_cursor *cursor)
{
	const uint8_t *bytes = wkl_cursor_take(cursor, 1);

	return bytes ? *bytes : 0;
}

/* wkl_load_uN() reads unaligned bytes whose bounds the caller checked; wkl_cursor_uN() checks. */
#define WKL_DEFINE_READERS(bits)                                                        \
	static inline uint##bits##_t wkl_load_u##bits(const void *bytes, bool swap)     \
	{                                                                               \
		uint##bits##_t value;                                                   \
		memcpy(&value, bytes, sizeof(value));                                   \
		return swap ? __builtin_bswap##bits(value) : value;                     \
	}                                                                               \
	static inline uint##bits##_t wkl_cursor_u##bits(struct wkl_cursor *cursor)      \
	{                                                                               \
		const uint8_t *bytes = wkl_cursor_take(cursor, sizeof(uint##bits##_t)); \
		return bytes ? wkl_load_u##bits(bytes, cursor->swap) : 0;               \
	}
WKL_DEFINE_READERS(16)
WKL_DEFINE_READERS(32)
WKL_DEFINE_READERS(64)
