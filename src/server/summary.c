#include "server/summary.h"

#include "base/map.h"
#include "base/spares.h"
#include "report/with_graph.h"
#include "server/summary_rows.h"

#include <sys/mman.h>

/* Only the longest are kept. The CPUs' own rows show them all. */
#define MAX_LOST 1000
/* Rows are dealt to these in turn, which spreads the CPUs and the busy threads. */
#define ROW_TASKS 64
#define LAYER_TASKS (WKL_FIRST_RULE_LAYER + 1)
/* About how much of a build's time goes on the layers. */
#define LAYERS_SHARE 0.4

/** Two objects that a layer joins. */
struct found_pair {
	struct wkl_series arrows;
	uint32_t from, to, layer;
};

/** One layer, or all those of the rules; or some rows. */
struct task {
	struct wkl_job job;
	struct builder *builder;
	uint32_t number;
	bool succeeded;
	/* Of a layer: its twin of the graph, and its pairs in the order of their first arrows. */
	struct wkl_graph *graph;
	WKL_ARRAY(struct found_pair) pairs;
};

struct builder {
	struct wkl_graph *graph;
	struct wkl_summary *summary;
	/** Layers come first, since one may take longer than any rows. */
	struct task tasks[LAYER_TASKS + ROW_TASKS];
	struct wkl_spares makers;
	/** From an object to its place plus one. */
	struct wkl_map others;
};

static void builder_clear(struct builder *builder)
{
	for (struct task *task = builder->tasks; task < builder->tasks + LAYER_TASKS; task++) {
		WKL_FOR_EACH (pair, &task->pairs)
			wkl_series_clear(&pair->arrows);
		wkl_array_clear(&task->pairs);
	}
	wkl_spares_clear(&builder->makers);
	wkl_map_clear(&builder->others);
}

static void join_losses(struct wkl_summary *summary)
{
	struct wkl_item *lost = summary->lost.items;
	size_t count = 0;

	wkl_array_sort(&summary->lost, wkl_compare_item_starts);
	WKL_FOR_EACH (gap, &summary->lost) {
		if (count && gap->start <= lost[count - 1].end)
			lost[count - 1].end = MAX(lost[count - 1].end, gap->end);
		else
			lost[count++] = *gap;
	}
	summary->lost.count = wkl_keep_longest(lost, count, MAX_LOST);
}

bool wkl_summary_take_losses(struct wkl_summary *summary, const struct wkl_graph *graph,
			     const struct wkl_source *source)
{
	WKL_FOR_EACH (loss, &source->losses) {
		struct wkl_item item = {
			.start = CLAMP(loss->start, graph->start, graph->end) - graph->start,
			.end = CLAMP(loss->end, graph->start, graph->end) - graph->start
		};

		// A CPU that is missing throughout would hide every other loss. Its row shows it.
		if (wkl_item_length(&item) < wkl_graph_duration(graph) &&
		    !wkl_array_append(&summary->lost, item))
			return false;
	}
	join_losses(summary);
	return true;
}

/* The name is copied, since a graph numbers its texts anew when it is read from the cache. */
static bool add_other(struct builder *builder, uint32_t object)
{
	struct wkl_summary *summary = builder->summary;
	enum wkl_object_kind kind = wkl_object_kind(object);
	uint32_t number = wkl_object_number(object);
	g_autofree char *name = kind == WKL_OBJECT_CPU
					? g_strdup(wkl_cpu_words(builder->graph, (int)number).text)
					: g_strdup(wkl_graph_text(builder->graph, number)->bytes);
	size_t place = summary->names.count, size = strlen(name) + 1;

	if (place + size > UINT32_MAX || !wkl_array_extend(&summary->names, place + size))
		return false;
	memcpy(summary->names.items + place, name, size);
	return wkl_array_append(&summary->others,
				(struct wkl_other_row){ .kind = kind, .name = place }) &&
	       wkl_map_put(&builder->others, object, summary->others.count);
}

static bool find_row(struct builder *builder, uint32_t object, uint32_t *row)
{
	const struct wkl_graph *graph = builder->graph;

	if (wkl_object_kind(object) == WKL_OBJECT_THREAD) {
		*row = object;
	} else if (wkl_object_kind(object) == WKL_OBJECT_CPU &&
		   wkl_object_number(object) < graph->cpu_count) {
		*row = graph->thread_count + wkl_object_number(object);
	} else {
		if (!wkl_map_get(&builder->others, object) && !add_other(builder, object))
			return false;
		*row = graph->thread_count + graph->cpu_count +
		       wkl_map_get(&builder->others, object) - 1;
	}
	return true;
}

static bool find_pairs(struct task *task, struct wkl_map *places)
{
	const int64_t origin = task->graph->start;
	WKL_AUTO(wkl_link_reader)
	struct wkl_link_reader *reader = wkl_link_reader_new(
		task->graph, task->graph->layers & 1U << task->number, WKL_NO_TIME);

	for (const struct wkl_link *link; (link = wkl_link_reader_next(reader));) {
		struct found_pair *pair = wkl_find_or_append(
			&task->pairs, &places[link->layer], (uint64_t)link->from << 32 | link->to,
			(struct found_pair){ .arrows.kind = WKL_SERIES_PLAIN,
					     .from = link->from,
					     .to = link->to,
					     .layer = link->layer });

		if (!pair || !wkl_series_add(&pair->arrows,
					     (struct wkl_item){ .start = link->from_time - origin,
								.end = link->to_time - origin }))
			return false;
	}
	WKL_FOR_EACH (pair, &task->pairs)
		if (!wkl_series_finish(&pair->arrows))
			return false;
	return true;
}

static void run_layer(struct wkl_job *job)
{
	struct task *task = (struct task *)job;
	struct wkl_map places[WKL_MAX_LAYERS] = { 0 };

	task->succeeded = find_pairs(task, places);
	for (size_t i = 0; i < WKL_MAX_LAYERS; i++)
		wkl_map_clear(&places[i]);
}

static void run_rows(struct wkl_job *job)
{
	struct task *task = (struct task *)job;
	struct builder *builder = task->builder;
	struct wkl_summary *summary = builder->summary;
	struct wkl_row_maker *maker =
		wkl_spares_take(&builder->makers) ?: wkl_row_maker_new(builder->graph);

	if (!maker)
		return;
	task->succeeded = true;
	for (size_t row = task->number - LAYER_TASKS;
	     row < summary->series.count && task->succeeded; row += ROW_TASKS)
		task->succeeded = wkl_row_maker_make(maker, row, &summary->series.items[row]);
	wkl_spares_give(&builder->makers, maker);
}

static bool run_tasks(struct builder *builder, struct wkl_pool *pool, struct wkl_progress progress)
{
	bool succeeded = true;

	for (uint32_t i = 0; i < G_N_ELEMENTS(builder->tasks); i++) {
		builder->tasks[i] =
			(struct task){ .builder = builder,
				       .number = i,
				       .graph = i < LAYER_TASKS ? wkl_graph_twin(builder->graph)
								: NULL };
		wkl_pool_submit(pool, &builder->tasks[i].job,
				i < LAYER_TASKS ? run_layer : run_rows);
	}
	for (uint32_t i = 0; i < G_N_ELEMENTS(builder->tasks); i++) {
		wkl_pool_wait(pool, &builder->tasks[i].job);
		succeeded &= builder->tasks[i].succeeded;
		wkl_progress_report(&progress, i < LAYER_TASKS
						       ? LAYERS_SHARE * i / LAYER_TASKS
						       : LAYERS_SHARE + (1 - LAYERS_SHARE) *
										(i - LAYER_TASKS) /
										ROW_TASKS);
	}
	for (uint32_t i = 0; i < LAYER_TASKS; i++)
		wkl_graph_free_twin(builder->graph, builder->tasks[i].graph);
	return wkl_row_makers_finish(builder->makers.idle, builder->graph, builder->summary) &&
	       succeeded;
}

static bool take_pairs(struct builder *builder, struct task *task)
{
	struct wkl_summary *summary = builder->summary;

	WKL_FOR_EACH (found, &task->pairs) {
		struct wkl_digest whole = wkl_series_whole(&found->arrows);
		struct wkl_row_pair pair = { .layer = found->layer,
					     .series = summary->series.count,
					     .start = whole.start,
					     .end = whole.end };

		if (!find_row(builder, found->from, &pair.from) ||
		    !find_row(builder, found->to, &pair.to) ||
		    !wkl_array_append(&summary->pairs, pair) ||
		    !wkl_array_append(&summary->series, found->arrows))
			return false;
		found->arrows = (struct wkl_series){ 0 };
	}
	wkl_array_clear(&task->pairs);
	return true;
}

WKL_DEFINE_ORDER(compare_pairs, struct wkl_row_pair,
		 WKL_RISING(layer) ?: WKL_RISING(from) ?: WKL_RISING(to))

struct wkl_error *wkl_summary_build(struct wkl_graph *graph, struct wkl_pool *pool,
				    struct wkl_progress progress, struct wkl_summary *summary)
{
	WKL_AUTO_CLEAR(builder)
	struct builder builder = { .graph = graph, .summary = summary, .makers = wkl_no_spares() };
	bool built = wkl_array_extend(&summary->series,
				      (size_t)graph->thread_count + graph->cpu_count) &&
		     run_tasks(&builder, pool, progress);

	for (size_t i = 0; i < LAYER_TASKS && built; i++)
		built = take_pairs(&builder, &builder.tasks[i]);
	wkl_progress_report(&progress, 1);
	WKL_TRY_ALLOC(built);
	wkl_array_sort(&summary->pairs, compare_pairs);
	return NULL;
}

void wkl_summary_clear(struct wkl_summary *summary)
{
	if (summary->block) {
		munmap(summary->block, summary->block_size);
	} else {
		WKL_FOR_EACH (series, &summary->series)
			if (series->kind == WKL_SERIES_PLAIN)
				wkl_series_clear(series);
		WKL_FOR_EACH (slabs, &summary->slabs)
			wkl_slabs_clear(slabs);
		wkl_array_clear(&summary->slabs);
		wkl_array_clear(&summary->pairs);
		wkl_array_clear(&summary->others);
		wkl_array_clear(&summary->names);
		wkl_array_clear(&summary->slices);
		wkl_array_clear(&summary->lost);
	}
	wkl_array_clear(&summary->series);
	*summary = (struct wkl_summary){ 0 };
}
