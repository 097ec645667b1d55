#include "readers/ctf/clocks.h"

const char *wkl_ctf_clock_uuid(const struct wkl_ctf_layout *layout)
{
	const struct wkl_ctf_clock *clock = layout->streams.items[0].clock;

	return clock ? clock->uuid : NULL;
}

static bool leaves_room(__int128 offset)
{
	return ABS(offset) < WKL_MAX_TIME - WKL_MAX_TIME / 16;
}

/* False if a part of it is left out, as it would leave times no room. */
static bool find_offset(const struct wkl_ctf_clock *clock, int64_t *offset)
{
	__int128 part = clock->offset_cycles * WKL_CTF_NANOSECONDS / clock->frequency;
	__int128 whole = clock->offset_seconds * WKL_CTF_NANOSECONDS + part;

	*offset = (int64_t)(leaves_room(whole) ? whole : leaves_room(part) ? part : 0);
	return leaves_room(whole);
}

/* @p shared maps each clock's UUID to the first clock that had it. */
static bool align_stream(struct wkl_ctf_stream *stream, GHashTable *shared)
{
	const struct wkl_ctf_clock *clock = stream->clock;
	bool fits = true;

	stream->frequency = clock ? clock->frequency : WKL_CTF_NANOSECONDS;
	if (clock && clock->uuid) {
		clock = g_hash_table_lookup(shared, clock->uuid) ?: clock;
		g_hash_table_insert(shared, (void *)clock->uuid, (void *)clock);
	}
	if (clock)
		fits = find_offset(clock, &stream->offset);
	// Its clock stays at zero.
	if (!stream->has_time)
		stream->offset = WKL_NO_TIME;

	unsigned __int128 room = WKL_MAX_TIME - MAX(stream->offset, 0);

	stream->max_cycles = MIN(room * stream->frequency / WKL_CTF_NANOSECONDS, UINT64_MAX);
	return fits;
}

static bool align_layout(struct wkl_ctf_layout *layout, GHashTable *shared)
{
	bool fits = true;

	WKL_FOR_EACH (stream, &layout->streams)
		fits &= align_stream(stream, shared);
	return fits;
}

void wkl_ctf_align_clocks(struct wkl_ctf_recording *recording)
{
	g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
	const struct wkl_ctf_stream *first = recording->main->layout->streams.items;
	struct wkl_trace_facts *facts = &recording->source.facts;
	bool fits = align_layout(recording->main->layout, shared);

	WKL_FOR_EACH (layout, &recording->layouts)
		fits &= align_layout(*layout, shared);
	if (!fits)
		WKL_DIAGNOSE(recording->source.diagnostics, CLOCK_OFFSET_IGNORED, 1);
	facts->clock = g_strdup(first->clock ? first->clock->name : NULL);
	facts->clock_offset = first->has_time && fits ? first->offset : 0;
	facts->has_clock_offset = facts->times_include_offset = facts->clock_offset != 0;
}
