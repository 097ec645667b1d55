#include "readers/perf/record.h"

#include <xxhash.h>

/* @p chains leads from a hash of some frames to their place. */
static struct wkl_error *add_chain(struct wkl_perf_deferred *deferred, struct wkl_map *chains,
				   struct wkl_cursor body)
{
	uint64_t cookie = wkl_cursor_u64(&body), depth = wkl_cursor_u64(&body);

	if (!depth || depth > wkl_cursor_left(&body) / sizeof(uint64_t))
		return NULL;

	struct wkl_cursor frames = wkl_cursor_split(&body, depth * sizeof(uint64_t));
	uint64_t hash = XXH3_64bits(frames.base, frames.size);
	size_t place = wkl_map_get(chains, hash);

	if (!place) {
		place = deferred->words.count + 1;
		WKL_TRY_ALLOC(place <= UINT32_MAX &&
			      wkl_array_extend(&deferred->words, place + depth) &&
			      wkl_map_put(chains, hash, place));
		deferred->words.items[place - 1] = depth;
		memcpy(&deferred->words.items[place], frames.base, frames.size);
	}
	WKL_TRY_ALLOC(wkl_map_put(&deferred->cookies, cookie, place));
	return NULL;
}

static struct wkl_error *add_block(struct wkl_perf *perf, struct wkl_map *chains,
				   const struct wkl_perf_block *block)
{
	g_autofree uint8_t *bytes = NULL;

	WKL_TRY(wkl_perf_stream_load(
		&perf->streams.items[block->stream],
		(struct wkl_perf_span){ .offset = block->offset, .size = block->size }, &bytes));

	struct wkl_cursor records = wkl_cursor_over(bytes, block->size, perf->swap);

	for (const uint8_t *start; (start = wkl_cursor_take(&records, WKL_PERF_HEADER_SIZE));) {
		struct wkl_perf_header header = wkl_perf_header(start, perf->swap);
		struct wkl_cursor body =
			wkl_cursor_split(&records, (uint64_t)header.size - WKL_PERF_HEADER_SIZE);

		if (records.overrun)
			return wkl_perf_changed_error();
		if (header.type == WKL_PERF_CALLCHAIN_DEFERRED)
			WKL_TRY(add_chain(&perf->deferred, chains, body));
	}
	return NULL;
}

struct wkl_error *wkl_perf_deferred_load(struct wkl_perf *perf)
{
	const struct wkl_perf_header header = { .type = WKL_PERF_CALLCHAIN_DEFERRED };
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map chains = { 0 };

	if (perf->deferred.is_loaded || !perf->variant_seen[wkl_perf_variant(header)])
		return NULL;
	WKL_FOR_EACH (block, &perf->blocks)
		WKL_TRY(add_block(perf, &chains, block));
	perf->deferred.is_loaded = true;
	return NULL;
}

struct wkl_cursor wkl_perf_deferred_frames(const struct wkl_perf *perf, uint64_t cookie)
{
	const uint64_t *words = perf->deferred.words.items;
	uint32_t place = wkl_map_get(&perf->deferred.cookies, cookie);

	return place ? wkl_cursor_over(words + place, words[place - 1] * sizeof(*words), perf->swap)
		     : (struct wkl_cursor){ 0 };
}

void wkl_perf_deferred_clear(struct wkl_perf_deferred *deferred)
{
	wkl_array_clear(&deferred->words);
	wkl_map_clear(&deferred->cookies);
}
