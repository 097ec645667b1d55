/*
 * Lines that programs write to trace_marker: `name: key=value ...`, `B|pid|name` and `E|pid`,
 * `S|pid|name|cookie` and `F|pid|name|cookie`.
 */

#include "rules/engine.h"

#include <xxhash.h>

#define MAX_MARKER_NAMES 256

static void skip(struct wkl_bytes *bytes, size_t size)
{
	bytes->start += size;
	bytes->size -= size;
}

static size_t span_until(struct wkl_bytes bytes, uint8_t one, uint8_t other)
{
	size_t size = 0;

	while (size < bytes.size && bytes.start[size] != one && bytes.start[size] != other)
		size++;
	return size;
}

bool wkl_marker_next_field(struct wkl_bytes *rest, struct wkl_bytes *key, struct wkl_bytes *value)
{
	while (rest->size) {
		*key = (struct wkl_bytes){ rest->start, span_until(*rest, '=', ' ') };
		skip(rest, key->size);
		if (!rest->size)
			break;
		skip(rest, 1);
		if (rest->start[-1] == ' ')
			continue;

		bool quoted = rest->size && *rest->start == '"';
		uint8_t end = quoted ? '"' : ' ';

		skip(rest, quoted);
		*value = (struct wkl_bytes){ rest->start, span_until(*rest, end, end) };
		skip(rest, MIN(value->size + 1, rest->size));
		// As in "a=1, b=2".
		value->size -= !quoted && value->size && value->start[value->size - 1] == ',';
		return true;
	}
	return false;
}

char *wkl_marker_copy_fields(const struct wkl_engine *engine)
{
	return g_strndup((const char *)engine->marker_fields.start, engine->marker_fields.size);
}

/* @p text starts with the pid. */
static uint32_t span_name(struct wkl_engine *engine, struct wkl_bytes text)
{
	skip(&text, MIN(span_until(text, '|', '|') + 1, text.size));
	return wkl_engine_text(engine, (const char *)text.start, span_until(text, '|', '|'));
}

static void begin_span(struct wkl_engine *engine, struct wkl_bytes text)
{
	struct wkl_open_span span = {
		wkl_engine_own_end(engine),
		span_name(engine, text),
		wkl_map_get(&engine->innermost, engine->thread),
	};
	uint32_t place = engine->free_span;

	if (place) {
		engine->free_span = engine->open_spans.items[place - 1].outer;
		engine->open_spans.items[place - 1] = span;
	} else {
		wkl_engine_check(engine, wkl_array_append(&engine->open_spans, span));
		place = engine->open_spans.count;
	}
	wkl_engine_check(engine, wkl_map_put(&engine->innermost, engine->thread, place));
	engine->unpaired_markers++;
}

static void end_span(struct wkl_engine *engine)
{
	uint32_t place = wkl_map_get(&engine->innermost, engine->thread);

	engine->unpaired_markers++;
	if (!place)
		return;

	struct wkl_open_span *span = &engine->open_spans.items[place - 1];
	struct wkl_match match = { span->begin, wkl_engine_own_end(engine), span->name,
				   engine->rule_count };

	wkl_engine_check(engine, wkl_map_put(&engine->innermost, engine->thread, span->outer));
	span->outer = engine->free_span;
	engine->free_span = place;
	// After a loss, this may be the end of another span.
	if (wkl_engine_lost_since(engine, match.from))
		return;
	engine->unpaired_markers -= 2;
	wkl_engine_check(engine, wkl_array_append(&engine->matcher.matches, match));
}

/* An S| and its F| agree in all but their first letter, and may be in any two threads. */
static void take_asynchronous(struct wkl_engine *engine, bool starts, struct wkl_bytes text)
{
	struct wkl_pending *started = &engine->started;
	struct wkl_started_span span = {
		.hash = XXH3_64bits_withSeed(text.start, text.size,
					     engine->types.items[engine->event->type].host),
	};
	struct wkl_pending_key key = { (const uint8_t *)&span, sizeof(span.hash),
				       (uint32_t)span.hash };
	struct wkl_match_end end = wkl_engine_own_end(engine);

	engine->unpaired_markers++;
	if (started->count == started->buckets.count && !wkl_pending_grow(started)) {
		wkl_engine_check(engine, false);
		return;
	}

	uint32_t *queue = wkl_pending_find(started, key);

	if (starts) {
		span.name = span_name(engine, text);
		wkl_engine_check(engine, wkl_pending_push(started, queue, key, sizeof(span), end));
		return;
	}
	for (bool more = *queue; more;) {
		struct wkl_match_end begin = started->entries.items[*queue].end;
		uint32_t name = wkl_started_span_name(&started->entries.items[*queue]);

		more = wkl_pending_pop(started, queue);
		// Its own F| may have been lost, and the cookie used again.
		if (wkl_engine_lost_since(engine, begin))
			continue;

		struct wkl_match match = { begin, end, name, engine->rule_count,
					   .asynchronous = true };

		engine->unpaired_markers -= 2;
		wkl_engine_check(engine, wkl_array_append(&engine->matcher.matches, match));
		break;
	}
}

static void take_span_marker(struct wkl_engine *engine, struct wkl_bytes text)
{
	uint8_t letter = *text.start;

	if (letter == 'E')
		end_span(engine);
	if (text.size == 1)
		return;
	skip(&text, 2);
	if (letter == 'B')
		begin_span(engine, text);
	else if (letter == 'S' || letter == 'F')
		take_asynchronous(engine, letter == 'S', text);
}

static void remember_name(struct wkl_engine *engine, struct wkl_bytes name)
{
	uint64_t hash = XXH3_64bits(name.start, name.size);

	if (engine->known_markers.count < MAX_MARKER_NAMES &&
	    !wkl_map_get(&engine->known_markers, hash))
		wkl_engine_check(engine,
				 wkl_map_put(&engine->known_markers, hash, 1) &&
					 wkl_texts_intern(&engine->marker_names,
							  (const char *)name.start, name.size));
}

struct wkl_bytes wkl_marker_take(struct wkl_engine *engine, const struct wkl_field *field)
{
	struct wkl_bytes text = wkl_field_bytes(field, engine->event), name = { text.start };

	text.size = strnlen((const char *)text.start, text.size);
	while (text.size && g_ascii_isspace(text.start[text.size - 1]))
		text.size--;
	if (text.size && (text.size == 1 || text.start[1] == '|')) {
		if (engine->flags & WKL_MATCH_BUILT_IN && wkl_engine_has_thread(engine))
			take_span_marker(engine, text);
		return name;
	}
	name.size = span_until(text, ':', ' ');
	skip(&text, MIN(name.size + 1, text.size));
	engine->marker_fields = text;
	if (name.size && engine->rule_count)
		remember_name(engine, name);
	return name;
}
