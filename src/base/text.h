/**
 * @file
 * Text from a trace: any bytes but NUL. A text knows whether it is plain, so that writers copy the
 * usual case without looking at it again. Interned texts are equal if their addresses are.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"

/** At least this many bytes of a text can be read; those after its end are zero. */
#define WKL_TEXT_PADDED 16

struct wkl_text {
	uint32_t length;
	/** For an interned text, its place in wkl_texts.all. */
	uint32_t index;
	/** Printable ASCII that no output format needs to quote or escape. */
	bool plain;
	/** Ends with a NUL. */
	char bytes[] __attribute__((aligned(8)));
};

/** Copies up to @p limit bytes, stopping at a NUL. NULL if memory ran out. */
struct wkl_text *wkl_text_new(struct wkl_arena *arena, const char *bytes, size_t limit);

/** A set of interned texts. All zeros is an empty set. */
struct wkl_texts {
	WKL_ARRAY(const struct wkl_text *) all;
	struct wkl_arena arena;
	GHashTable *by_bytes;
	GString *key;
};

/** As wkl_text_new(), but returns the set's one copy. It hashes: keep it off per-event paths. */
const struct wkl_text *wkl_texts_intern(struct wkl_texts *texts, const char *bytes, size_t limit);
/** Forgets all but the first @p count. */
void wkl_texts_truncate(struct wkl_texts *texts, size_t count);
void wkl_texts_clear(struct wkl_texts *texts);
