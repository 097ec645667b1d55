/* Ends the building of a graph: takes over the threads, and sorts and indexes the chunks. */

#include "base/map.h"
#include "base/runs.h"
#include "graph/builder.h"
#include "graph/loopback.h"

static uint32_t index_of(const struct wkl_text *text)
{
	return text ? text->index : WKL_NO_TEXT;
}

static uint64_t tid_key(const struct wkl_thread *thread)
{
	return (uint64_t)thread->host << 32 | (uint32_t)thread->tid;
}

static bool take_threads(struct wkl_graph_builder *builder, const struct wkl_model *model)
{
	struct wkl_graph_store *store = builder->store;
	const struct wkl_open_line *line = builder->timelines.items + store->graph.cpu_count;
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map reused = { 0 };

	if (!wkl_array_reserve(&store->threads, model->threads.count))
		return false;
	WKL_FOR_EACH (thread, &model->threads)
		if (thread->incarnation && !wkl_map_put(&reused, tid_key(thread), true))
			return false;
	WKL_FOR_EACH (thread, &model->threads) {
		bool seen = thread->born != WKL_NO_TIME;

		store->threads.items[store->threads.count++] = (struct wkl_graph_thread){
			.born = thread->born,
			.died = seen ? MAX(thread->died, thread->born) : WKL_NO_TIME,
			.running = line->running,
			.runs = line->runs,
			.tid = thread->tid,
			.pid = thread->pid,
			.container_pid = thread->container_pid,
			.name = index_of(thread->name),
			.cgroup = index_of(thread->cgroup),
			.parent = thread->parent,
			.incarnation = thread->incarnation,
			.forked = line->forked && thread->parent != WKL_IDLE,
			.shares_tid = wkl_map_get(&reused, tid_key(thread)),
			.on_loopback =
				builder->has_bystanders && line->has_soft_wakings && thread->name,
			.host = thread->host,
			.host_name = thread->host_name
					     ? wkl_host_name(&store->graph.hosts, thread->host)
					     : NULL,
		};
		line++;
	}
	store->graph.threads = store->threads.items;
	store->graph.thread_count = store->threads.count;
	return true;
}

WKL_DEFINE_ORDER(compare_chunks, struct wkl_chunk, WKL_RISING(line) ?: WKL_RISING(offset))

/* Puts the chunks in order, and notes where each line's begin. */
static bool index_part(struct wkl_graph_store *store, unsigned number)
{
	struct wkl_graph_part *part = &store->parts[number];
	size_t line_count = wkl_store_line_count(store, number);

	if (!wkl_array_extend(&part->firsts, line_count + 1))
		return false;
	wkl_array_sort(&part->chunks, compare_chunks);
	WKL_FOR_EACH (chunk, &part->chunks)
		part->firsts.items[chunk->line + 1]++;
	for (size_t line = 0; line < line_count; line++)
		part->firsts.items[line + 1] += part->firsts.items[line];
	return true;
}

static bool finish_timelines(struct wkl_graph_builder *builder, struct wkl_model *model)
{
	struct wkl_graph_store *store = builder->store;
	uint32_t cpu_count = store->graph.cpu_count;

	WKL_FOR_EACH (line, &builder->timelines)
		wkl_builder_close_line(builder, WKL_TIMELINE_PART, line);
	WKL_FOR_EACH (line, &builder->annotations)
		wkl_builder_close_line(builder, WKL_TIMELINE_PART, line);
	WKL_FOR_EACH (line, &builder->pauses)
		wkl_builder_close_line(builder, WKL_TIMELINE_PART, line);
	WKL_FOR_EACH (line, &builder->queues)
		wkl_builder_close_line(builder, WKL_TIMELINE_PART, line);
	store->parts[WKL_TIMELINE_PART].has_queues = true;
	store->parts[WKL_TIMELINE_PART].names = model->names;
	model->names = (struct wkl_name_history){ 0 };
	WKL_FOR_EACH (chunk, &store->parts[WKL_TIMELINE_PART].chunks) {
		if (chunk->line & WKL_ANNOTATING)
			chunk->line =
				wkl_annotation_line(store, 0, 0) + (chunk->line - WKL_ANNOTATING);
		else if (chunk->line & WKL_QUEUEING)
			chunk->line = wkl_queue_line(store, chunk->line - WKL_QUEUEING);
		else if (chunk->line & WKL_PAUSING)
			chunk->line = wkl_pause_line(store, chunk->line - WKL_PAUSING);
		else
			chunk->line = chunk->line < cpu_count ? store->threads.count + chunk->line
							      : chunk->line - cpu_count;
	}
	return index_part(store, WKL_TIMELINE_PART);
}

static bool starts_earlier(const struct wkl_link *a, const struct wkl_link *b)
{
	return a->from_time < b->from_time;
}

WKL_DEFINE_RUN_SORT(sort_links, struct wkl_link, starts_earlier)

/* Encodes the layer again with its overtaken links in their places. */
static bool merge_overtaken(struct wkl_graph_builder *builder, unsigned layer)
{
	struct wkl_link *late = builder->overtaken[layer].items;
	size_t count = builder->overtaken[layer].count;
	const struct wkl_link *end = late + count;
	struct wkl_graph_store old = *builder->store;

	if (!sort_links(late, count))
		return false;
	builder->store->parts[layer] = (struct wkl_graph_part){ 0 };
	builder->layers[layer].time = WKL_NO_TIME;

	WKL_AUTO(wkl_link_reader)
	struct wkl_link_reader *reader = wkl_link_reader_new(&old.graph, 1U << layer, WKL_NO_TIME);

	for (const struct wkl_link *link; (link = wkl_link_reader_next(reader));) {
		while (late < end && late->from_time < link->from_time)
			wkl_graph_builder_add_links(builder, late++, 1);
		wkl_graph_builder_add_links(builder, link, 1);
	}
	wkl_graph_part_clear(&old.parts[layer]);
	wkl_builder_close_line(builder, layer, &builder->layers[layer]);
	return !old.graph.out_of_memory && index_part(builder->store, layer);
}

static bool finish_layer(struct wkl_graph_builder *builder, unsigned layer)
{
	wkl_builder_close_line(builder, layer, &builder->layers[layer]);
	return index_part(builder->store, layer) &&
	       (!builder->overtaken[layer].count || merge_overtaken(builder, layer));
}

struct wkl_error *wkl_graph_builder_finish(struct wkl_graph_builder *builder,
					   struct wkl_model *model, struct wkl_graph **graph)
{
	struct wkl_graph_store *store = builder->store;

	WKL_TRY_ALLOC(!builder->failed &&
		      wkl_builder_add_timelines(builder, model->threads.count) &&
		      take_threads(builder, model));
	wkl_array_clear(&model->threads);
	store->texts = model->texts;
	model->texts = (struct wkl_texts){ 0 };
	if (store->graph.layers & WKL_TIMELINES)
		WKL_TRY_ALLOC(finish_timelines(builder, model) &&
			      (!builder->has_bystanders || wkl_find_loopback(&store->graph)));
	for (unsigned layer = 0; layer < WKL_GRAPH_PART_COUNT; layer++)
		if (wkl_has_link_part(store->graph.layers, layer))
			WKL_TRY_ALLOC(finish_layer(builder, layer));
	WKL_TRY_ALLOC(!builder->failed);
	*graph = &g_steal_pointer(&builder->store)->graph;
	return NULL;
}
