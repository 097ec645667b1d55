/**
 * @file
 * A tree of named values, such as an event's decoded fields, kept as a flat list in which OPEN_*
 * and CLOSE bracket the members. Readers build one; sinks write it as `name=value` or as JSON.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"

enum wkl_value_kind {
	WKL_VALUE_SIGNED,
	WKL_VALUE_UNSIGNED,
	/** Unsigned, and an address or a mask: text shows it in hexadecimal. */
	WKL_VALUE_HEX,
	WKL_VALUE_REAL,
	WKL_VALUE_BOOLEAN,
	WKL_VALUE_TEXT,
	/** Shown as hexadecimal digits. */
	WKL_VALUE_BYTES,
	WKL_VALUE_OPEN_LIST,
	WKL_VALUE_OPEN_RECORD,
	WKL_VALUE_CLOSE,
};

struct wkl_value {
	/** NULL for a list's items. It must live as long as the arena's objects do. */
	const char *name;
	enum wkl_value_kind kind;
	/** Of a text or of bytes. */
	uint32_t size;
	union {
		uint64_t number;
		double real;
		const char *bytes;
	};
};

static inline bool wkl_value_opens(const struct wkl_value *value)
{
	return value->kind == WKL_VALUE_OPEN_LIST || value->kind == WKL_VALUE_OPEN_RECORD;
}

/** Running out of memory sticks in `failed`, so a caller adds everything and checks once. */
struct wkl_values {
	WKL_ARRAY(struct wkl_value) list;
	/** Holds copies of texts and bytes, and any names that the caller makes up. */
	struct wkl_arena *arena;
	bool failed;
};

/** Adds a number (a signed one cast), a boolean, an opening or a closing. */
static inline void wkl_values_add(struct wkl_values *values, const char *name,
				  enum wkl_value_kind kind, uint64_t number)
{
	values->failed |= !wkl_array_append(
		&values->list, (struct wkl_value){ .name = name, .kind = kind, .number = number });
}

static inline void wkl_values_close(struct wkl_values *values)
{
	wkl_values_add(values, NULL, WKL_VALUE_CLOSE, 0);
}

void wkl_values_add_real(struct wkl_values *values, const char *name, double real);
/** Copies up to @p limit bytes, stopping at a NUL. */
void wkl_values_add_text(struct wkl_values *values, const char *name, const void *bytes,
			 size_t limit);
void wkl_values_add_bytes(struct wkl_values *values, const char *name, const void *bytes,
			  size_t size);

/** Moves the list to the arena, ends it with a CLOSE and starts a new one. NULL on failure. */
const struct wkl_value *wkl_values_finish(struct wkl_values *values);
