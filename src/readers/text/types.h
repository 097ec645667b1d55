/**
 * @file
 * Text has no formats, so each event type's fields are learnt from its lines: the slots that its
 * patterns fill, then its other keys. A key is an integer if every one of its values is.
 */
#pragma once

#include "base/map.h"
#include "event/source.h"
#include "readers/text/line.h"
#include "readers/text/pairs.h"
#include "readers/text/pattern.h"

/** A type's further keys are dropped. */
#define WKL_MAX_KEYS 64

struct wkl_text_key {
	char *name;
	uint32_t size;
	bool has_text, has_negative, has_hex;
};

struct wkl_text_type {
	uint64_t key;
	char *name;
	/** Once the types are finished, NULL unless some line fits it. */
	const struct wkl_grammar *grammar;
	/** What the lines that fit gave in struct wkl_match. */
	unsigned pattern;
	uint32_t filled, words;
	/** A pattern took a whole line, so more lines would teach nothing. */
	bool settled;
	bool has_arguments;
	WKL_ARRAY(struct wkl_text_key) keys;

	/* Set by wkl_text_types_finish(). A record is its slots, their guards, then the text. */
	const struct wkl_event_type *type;
	uint16_t index;
	uint32_t guards_offset, text_offset;
};

/** All zeros is empty. */
struct wkl_text_types {
	WKL_ARRAY(struct wkl_text_type) list;
	/** To 1 + the place in the list. */
	struct wkl_map by_key;
};

WKL_HOT struct wkl_text_type *wkl_text_types_find(const struct wkl_text_types *types, uint64_t key)
{
	uint32_t place = wkl_map_get(&types->by_key, key);

	return place ? &types->list.items[place - 1] : NULL;
}

/** Learns from an event whose type is new or not settled. */
struct wkl_error *wkl_text_types_learn(struct wkl_text_types *types, GHashTable *grammars,
				       const struct wkl_line *event);
/** Adds what @p other has learnt. */
struct wkl_error *wkl_text_types_merge(struct wkl_text_types *types,
				       const struct wkl_text_types *other);
/** Lays out the records and gives @p source its types. */
struct wkl_error *wkl_text_types_finish(struct wkl_text_types *types, struct wkl_source *source);
void wkl_text_types_clear(struct wkl_text_types *types);
