#include "graph/store.h"

#include <xxhash.h>

const char *wkl_layer_name(unsigned layer)
{
	static const char *const names[WKL_GRAPH_PART_COUNT] = {
		[WKL_LAYER_SWITCH] = "switch", [WKL_LAYER_WAKEUP] = "wakeup",
		[WKL_LAYER_FORK] = "fork",     [WKL_LAYER_MIGRATION] = "migration",
		[WKL_LAYER_IRQ] = "irq",       [WKL_LAYER_BLOCK] = "block",
		[WKL_LAYER_NET] = "net",       [WKL_TIMELINE_PART] = "path",
		[WKL_RULE_PART] = "rules",
	};

	return names[MIN(layer, WKL_RULE_PART)];
}

char *wkl_layer_list(unsigned layers)
{
	GString *list = g_string_new(NULL);

	for (unsigned layer = 0; layer < WKL_GRAPH_PART_COUNT; layer++)
		if (layers >> layer & 1)
			g_string_append_printf(list, "%s%s", list->len ? "," : "",
					       wkl_layer_name(layer));
	return g_string_free(list, FALSE);
}

struct wkl_graph_store *wkl_store_new(void)
{
	struct wkl_graph_store *store = g_new0(struct wkl_graph_store, 1);

	store->graph.diagnostics = wkl_diagnostics_new();
	return store;
}

void wkl_graph_part_clear(struct wkl_graph_part *part)
{
	wkl_array_clear(&part->chunks);
	wkl_array_clear(&part->firsts);
	WKL_FOR_EACH (slab, &part->slabs)
		free(*slab);
	wkl_array_clear(&part->slabs);
	wkl_array_clear(&part->texts);
	wkl_array_clear(&part->transactions);
	wkl_name_history_clear(&part->names);
	wkl_file_clear(&part->file);
	g_clear_pointer(&part->annotations, wkl_annotations_free);
}

struct wkl_graph *wkl_graph_twin(const struct wkl_graph *graph)
{
	struct wkl_graph_store *twin = g_memdup2(wkl_store_of(graph), sizeof(*twin));

	memset(&twin->cursors, 0, sizeof(twin->cursors));
	memset(&twin->causes, 0, sizeof(twin->causes));
	twin->has_causes = false;
	twin->buffer = NULL;
	twin->is_twin = true;
	return &twin->graph;
}

void wkl_graph_free(struct wkl_graph *graph)
{
	struct wkl_graph_store *store = wkl_store_of(graph);

	wkl_graph_release_timelines(graph);
	wkl_array_clear(&store->causes);
	g_free(store->buffer);
	if (store->is_twin) {
		g_free(store);
		return;
	}
	for (unsigned part = 0; part < WKL_GRAPH_PART_COUNT; part++)
		wkl_graph_part_clear(&store->parts[part]);
	wkl_array_clear(&store->threads);
	wkl_texts_clear(&store->texts);
	g_array_unref(graph->diagnostics);
	g_free(graph->origin);
	g_free(graph->stamp);
	g_free((char *)graph->host);
	wkl_hosts_clear(&graph->hosts);
	g_free(store);
}

const struct wkl_text *wkl_graph_text(struct wkl_graph *graph, uint32_t index)
{
	const struct wkl_texts *texts = &wkl_store_of(graph)->texts;

	return index < texts->all.count ? texts->all.items[index] : NULL;
}

uint64_t wkl_chunk_checksum(const uint8_t *bytes, size_t size, uint64_t seed, uint64_t offset)
{
	return XXH3_64bits(bytes, size) ^ (seed + offset);
}

const uint8_t *wkl_store_fetch(struct wkl_graph_store *store, const struct wkl_graph_part *part,
			       const struct wkl_chunk *chunk)
{
	if (!part->file.open)
		return wkl_slab_bytes(part, chunk->offset);
	if (!store->buffer)
		store->buffer = g_malloc0(UINT16_MAX + WKL_RECORD_ROOM);

	struct wkl_error *error = wkl_file_read(&part->file, chunk->offset, store->buffer,
						chunk->size + WKL_CHECKSUM_SIZE);

	if (!error &&
	    wkl_load_le64(store->buffer + chunk->size) ==
		    wkl_chunk_checksum(store->buffer, chunk->size, part->seed, chunk->offset))
		return store->buffer;
	wkl_error_free(error);
	store->graph.damaged = true;
	return NULL;
}

size_t wkl_chunks_before(const struct wkl_graph_part *part, size_t line, int64_t time)
{
	size_t first = part->firsts.items[line], count = part->firsts.items[line + 1] - first;

	return count ? wkl_count_before(part->chunks.items + first, count, time, time) : 0;
}

struct wkl_decoder wkl_decoder_over(struct wkl_graph_store *store,
				    const struct wkl_graph_part *part,
				    const struct wkl_chunk *chunk)
{
	const uint8_t *bytes = wkl_store_fetch(store, part, chunk);
	bool is_last = chunk + 1 == part->chunks.items + part->firsts.items[chunk->line + 1];

	return (struct wkl_decoder){ .at = bytes,
				     .end = bytes ? bytes + chunk->size : NULL,
				     .time = chunk->time,
				     .limit = is_last ? store->graph.end : chunk[1].time,
				     .bad = !bytes };
}

struct wkl_identity wkl_graph_identity(struct wkl_graph *graph, uint32_t index)
{
	const struct wkl_graph_thread *thread = &graph->threads[index];
	const struct wkl_text *name = wkl_graph_text(graph, thread->name),
			      *cgroup = wkl_graph_text(graph, thread->cgroup);

	return (struct wkl_identity){ .name = name ? name->bytes : NULL,
				      .cgroup = cgroup ? cgroup->bytes : NULL,
				      .tid = thread->tid,
				      .pid = thread->pid,
				      .container_pid = thread->container_pid,
				      .host = thread->host_name };
}

static uint32_t graph_parent(const void *threads, uint32_t thread, struct wkl_identity *identity)
{
	struct wkl_graph *graph = (struct wkl_graph *)threads;
	uint32_t parent = graph->threads[thread].parent;

	*identity = wkl_graph_identity(graph, parent);
	return parent;
}

struct wkl_lineage wkl_graph_lineage(struct wkl_graph *graph)
{
	return (struct wkl_lineage){ .parent_of = graph_parent, .threads = graph };
}
