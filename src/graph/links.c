/* Reads layers of links, and merges them by time. */

#include "graph/store.h"

struct layer_reader {
	/** The decoded chunk, and how much of it has been read. */
	WKL_ARRAY(struct wkl_link) links;
	size_t place, next_chunk;
	unsigned layer;
};

struct wkl_link_reader {
	struct wkl_graph_store *store;
	struct layer_reader layers[WKL_GRAPH_PART_COUNT];
	size_t count;
};

WKL_HOT uint32_t take_object(struct wkl_decoder *decoder, const struct wkl_graph_store *store,
			     const struct wkl_graph_part *part)
{
	uint64_t stored = wkl_take_varint(&decoder->at), number = stored >> WKL_OBJECT_KIND_BITS;
	enum wkl_object_kind kind = wkl_decoder_check(
		decoder, stored % (1U << WKL_OBJECT_KIND_BITS), WKL_OBJECT_NAMED + 1);

	if (kind == WKL_OBJECT_THREAD)
		return wkl_decoder_check(decoder, number, store->threads.count);
	return wkl_object(kind, kind == WKL_OBJECT_CPU
					? wkl_decoder_check(decoder, number, WKL_MAX_CPUS)
					: wkl_decoder_text(decoder, store, part, number));
}

static bool decode_links(struct wkl_graph_store *store, const struct wkl_chunk *chunk,
			 unsigned layer, struct wkl_link *links)
{
	const struct wkl_graph_part *part = &store->parts[layer];
	struct wkl_decoder decoder = wkl_decoder_over(store, part, chunk);

	for (struct wkl_link *link = links;
	     link < links + chunk->count && wkl_decoder_has_more(&decoder); link++) {
		int64_t time = link->from_time = wkl_decoder_advance(&decoder);

		link->to_time = time + (int64_t)wkl_decoder_take(
					       &decoder, (uint64_t)(store->graph.end - time) + 1);
		link->from = take_object(&decoder, store, part);
		link->to = take_object(&decoder, store, part);
		link->label = layer == WKL_LAYER_MIGRATION
				      ? wkl_decoder_take(&decoder, store->threads.count)
				      : wkl_decoder_text(&decoder, store, part,
							 wkl_take_varint(&decoder.at));
		link->layer = layer;
		if (layer == WKL_RULE_PART)
			link->layer += wkl_decoder_take(&decoder, store->graph.rule_count);

		uint64_t place = wkl_decoder_take(&decoder, (uint64_t)(WKL_MAX_CPUS + 1) * 2);

		link->cpu = (int16_t)(place / 2 - 1);
		link->nested = place % 2;
	}
	return !decoder.bad && decoder.at == decoder.end;
}

static bool refill(struct wkl_graph_store *store, struct layer_reader *reader)
{
	const struct wkl_graph_part *part = &store->parts[reader->layer];

	if (reader->next_chunk >= part->chunks.count)
		return false;

	const struct wkl_chunk *chunk = &part->chunks.items[reader->next_chunk];

	reader->next_chunk = part->chunks.count;
	if (!wkl_array_reserve(&reader->links, chunk->count)) {
		store->graph.out_of_memory = true;
		return false;
	}
	if (!decode_links(store, chunk, reader->layer, reader->links.items)) {
		store->graph.damaged = true;
		return false;
	}
	reader->next_chunk = chunk - part->chunks.items + 1;
	reader->links.count = chunk->count;
	reader->place = 0;
	return true;
}

WKL_HOT const struct wkl_link *peek(struct wkl_graph_store *store, struct layer_reader *reader)
{
	if (G_UNLIKELY(reader->place == reader->links.count) && !refill(store, reader))
		return NULL;
	return &reader->links.items[reader->place];
}

/* The first chunk that can hold a link which starts at @p time or later. */
static size_t first_chunk(const struct wkl_graph_part *part, int64_t time)
{
	size_t before = wkl_chunks_before(part, 0, time);

	return before - !!before;
}

void wkl_graph_check_links(struct wkl_graph *graph, unsigned layers, int64_t from, int64_t to)
{
	struct wkl_graph_store *store = wkl_store_of(graph);

	for (unsigned layer = 0; layer < WKL_GRAPH_PART_COUNT; layer++) {
		const struct wkl_graph_part *part = &store->parts[layer];

		if (!wkl_has_link_part(layers, layer) || !part->chunks.count)
			continue;

		// A reader looks one link beyond the end.
		size_t end = MIN(wkl_chunks_before(part, 0, to + 1) + 1, part->chunks.count);

		for (size_t i = first_chunk(part, from); i < end; i++)
			wkl_store_fetch(store, part, &part->chunks.items[i]);
	}
}

struct wkl_link_reader *wkl_link_reader_new(struct wkl_graph *graph, unsigned layers, int64_t from)
{
	struct wkl_link_reader *reader = g_new0(struct wkl_link_reader, 1);

	reader->store = wkl_store_of(graph);
	for (unsigned layer = 0; layer < WKL_GRAPH_PART_COUNT; layer++) {
		const struct wkl_graph_part *part = &reader->store->parts[layer];

		if (!wkl_has_link_part(layers, layer) || !part->chunks.count)
			continue;

		struct layer_reader *own = &reader->layers[reader->count++];

		own->layer = layer;
		own->next_chunk = first_chunk(part, from);
		for (const struct wkl_link *link;
		     (link = peek(reader->store, own)) && link->from_time < from;)
			own->place++;
	}
	return reader;
}

const struct wkl_link *wkl_link_reader_next(struct wkl_link_reader *reader)
{
	const struct wkl_link *earliest = NULL;
	struct layer_reader *chosen = NULL;

	for (struct layer_reader *own = reader->layers; own < reader->layers + reader->count;
	     own++) {
		const struct wkl_link *link = peek(reader->store, own);

		if (link && (!earliest || link->from_time < earliest->from_time)) {
			earliest = link;
			chosen = own;
		}
	}
	if (chosen)
		chosen->place++;
	return earliest;
}

void wkl_link_reader_free(struct wkl_link_reader *reader)
{
	for (size_t i = 0; i < reader->count; i++)
		wkl_array_clear(&reader->layers[i].links);
	g_free(reader);
}
