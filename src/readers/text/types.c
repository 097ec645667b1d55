#include "readers/text/types.h"

#include "readers/perf/perf.h"

#define SLOT_SIZE sizeof(uint64_t)

/* Takes @p name, even on failure. */
static struct wkl_error *add_type(struct wkl_text_types *types, uint64_t key, char *name,
				  const struct wkl_grammar *grammar, struct wkl_text_type **added)
{
	struct wkl_text_type type = { .key = key,
				      .name = name,
				      .grammar = grammar,
				      .has_arguments = strstr(name, "sys_enter_") };
	bool full = types->list.count == WKL_MAX_EVENT_TYPES;

	if (full || !(*added = wkl_array_push(&types->list))) {
		g_free(name);
		return full ? wkl_error_new("it has more than %d event types, the limit",
					    WKL_MAX_EVENT_TYPES)
			    : wkl_error_no_memory();
	}
	**added = type;
	WKL_TRY_ALLOC(wkl_map_put(&types->by_key, key, types->list.count));
	return NULL;
}

/* @p seen has a name that is borrowed, and need not end with a NUL. */
static struct wkl_error *learn_key(struct wkl_text_type *type, struct wkl_text_key seen)
{
	WKL_FOR_EACH (key, &type->keys) {
		if (key->size == seen.size && !memcmp(key->name, seen.name, seen.size)) {
			key->has_text |= seen.has_text;
			key->has_negative |= seen.has_negative;
			key->has_hex |= seen.has_hex;
			return NULL;
		}
	}
	if (type->keys.count >= WKL_MAX_KEYS)
		return NULL;
	WKL_TRY_ALLOC(wkl_array_reserve(&type->keys, type->keys.count + 1));
	seen.name = g_strndup(seen.name, seen.size);
	type->keys.items[type->keys.count++] = seen;
	return NULL;
}

struct wkl_error *wkl_text_types_learn(struct wkl_text_types *types, GHashTable *grammars,
				       const struct wkl_line *event)
{
	struct wkl_text_type *type = wkl_text_types_find(types, event->key);

	if (!type) {
		char *name = wkl_line_type_name(event);

		WKL_TRY(add_type(types, event->key, name, wkl_grammars_find(grammars, name),
				 &type));
	}

	uint64_t slots[WKL_MAX_SLOTS];
	struct wkl_match match = {
		.start = event->payload, .end = event->end, .slots = slots, .pattern = type->pattern
	};
	struct wkl_pairs pairs = { .next = event->payload,
				   .end = event->end,
				   .are_arguments = type->has_arguments };

	if (type->grammar && wkl_grammar_match(type->grammar, &match)) {
		type->pattern = match.pattern;
		type->filled |= wkl_grammar_slots_of(type->grammar, match.pattern);
		type->words |= match.words;
		type->settled = match.rest == event->end;
		pairs.next = match.rest;
	}
	for (struct wkl_pair pair; wkl_pairs_next(&pairs, &pair);)
		WKL_TRY(learn_key(type, (struct wkl_text_key){ .name = (char *)pair.key,
							       .size = pair.key_size,
							       .has_text = !pair.is_integer,
							       .has_negative = pair.is_negative,
							       .has_hex = pair.is_hex }));
	return NULL;
}

struct wkl_error *wkl_text_types_merge(struct wkl_text_types *types,
				       const struct wkl_text_types *other)
{
	WKL_FOR_EACH (seen, &other->list) {
		struct wkl_text_type *type = wkl_text_types_find(types, seen->key);

		if (!type)
			WKL_TRY(add_type(types, seen->key, g_strdup(seen->name), seen->grammar,
					 &type));
		if (!type->filled)
			type->pattern = seen->pattern;
		type->filled |= seen->filled;
		type->words |= seen->words;
		WKL_FOR_EACH (key, &seen->keys)
			WKL_TRY(learn_key(type, *key));
	}
	return NULL;
}

static bool add_field(const struct wkl_text_type *learnt, struct wkl_event_type *type,
		      unsigned slot, struct wkl_field field)
{
	field.offset = slot * SLOT_SIZE;
	field.size = SLOT_SIZE;
	field.guard = 1 + learnt->guards_offset + slot;
	field.place = field.kind == WKL_FIELD_INTEGER ? WKL_PLACE_FIXED : WKL_PLACE_SPAN;
	return wkl_event_type_field(type, field.name) ||
	       wkl_event_type_add_field(type, field.name, field);
}

static struct wkl_error *add_fields(struct wkl_text_type *learnt, struct wkl_event_type *type)
{
	unsigned pattern_slots = learnt->grammar ? learnt->grammar->slot_count : 0;
	unsigned slot = 0, slots = pattern_slots + learnt->keys.count;

	learnt->guards_offset = slots * SLOT_SIZE;
	learnt->text_offset = learnt->guards_offset + MAX(slots, WKL_MAX_SLOTS);
	for (; slot < pattern_slots; slot++) {
		struct wkl_field field = learnt->grammar->slots[slot];

		if (learnt->words >> slot & 1)
			field.kind = WKL_FIELD_TEXT;
		if (learnt->filled >> slot & 1)
			WKL_TRY_ALLOC(add_field(learnt, type, slot, field));
	}
	WKL_FOR_EACH (key, &learnt->keys) {
		struct wkl_field field = {
			.name = key->name,
			.kind = key->has_text ? WKL_FIELD_TEXT : WKL_FIELD_INTEGER,
			.is_signed = key->has_negative,
			.hex = key->has_hex && !key->has_negative,
		};

		WKL_TRY_ALLOC(add_field(learnt, type, slot++, field));
	}
	return NULL;
}

struct wkl_error *wkl_text_types_finish(struct wkl_text_types *types, struct wkl_source *source)
{
	WKL_FOR_EACH (learnt, &types->list) {
		struct wkl_event_type *type =
			wkl_event_type_new(learnt->name, wkl_perf_record_role(learnt->name));

		learnt->type = type;
		learnt->index = source->types.count;
		WKL_TRY(wkl_source_add_type(source, type));
		if (!learnt->filled)
			learnt->grammar = NULL;
		// perf may put modifiers after the name.
		if (learnt->grammar && strchr(type->name, ':') != strrchr(type->name, ':'))
			type->tracepoint = g_strdup(learnt->grammar->event);
		// For lines that fit no pattern, or fit one with text left over.
		if (learnt->grammar)
			WKL_TRY(learn_key(learnt,
					  (struct wkl_text_key){ .name = WKL_TEXT_KEY,
								 .size = strlen(WKL_TEXT_KEY),
								 .has_text = true }));
		WKL_TRY(add_fields(learnt, type));
	}
	return NULL;
}

void wkl_text_types_clear(struct wkl_text_types *types)
{
	WKL_FOR_EACH (type, &types->list) {
		WKL_FOR_EACH (key, &type->keys)
			g_free(key->name);
		wkl_array_clear(&type->keys);
		g_free(type->name);
	}
	wkl_array_clear(&types->list);
	wkl_map_clear(&types->by_key);
}
