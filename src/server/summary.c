#include "server/summary.h"

#include "base/map.h"
#include "report/with_graph.h"

#include <sys/mman.h>

/* Only the longest are kept. The CPUs' own rows show them all. */
#define MAX_LOST 1000
#define LINKS_PER_REPORT 65536
/* About how the time of a build is shared. */
#define THREADS_SHARE 0.4
#define CPUS_SHARE 0.15

struct builder {
	struct wkl_graph *graph;
	struct wkl_summary *summary;
	/** One row's items, from the last to the first, as the graph reads fastest. */
	WKL_ARRAY(struct wkl_item) backwards;
	/** Each gives a place plus one. */
	struct wkl_map others, pairs[WKL_MAX_LAYERS];
	double slices_per_nanosecond;
	struct wkl_progress progress;
};

static void builder_clear(struct builder *builder)
{
	wkl_array_clear(&builder->backwards);
	wkl_map_clear(&builder->others);
	for (size_t i = 0; i < WKL_MAX_LAYERS; i++)
		wkl_map_clear(&builder->pairs[i]);
}

static bool gather(struct builder *builder, int64_t start, int64_t end, uint32_t value)
{
	int64_t origin = builder->graph->start;

	return start >= end ||
	       wkl_array_append(&builder->backwards, (struct wkl_item){ .start = start - origin,
									.end = end - origin,
									.value = value });
}

static bool add_row(struct builder *builder, enum wkl_series_kind kind)
{
	struct wkl_series *series = wkl_array_push(&builder->summary->series);

	if (!series)
		return false;
	*series = (struct wkl_series){ .kind = kind };
	while (builder->backwards.count)
		if (!wkl_series_add(series, builder->backwards.items[--builder->backwards.count]))
			return false;
	return true;
}

static void add_to_overview(struct builder *builder, uint32_t thread,
			    const struct wkl_thread_interval *interval)
{
	struct wkl_slice *slices = builder->summary->slices.items;
	double from =
		(double)(interval->start - builder->graph->start) * builder->slices_per_nanosecond;
	double to =
		(double)(interval->end - builder->graph->start) * builder->slices_per_nanosecond;
	int first = MIN((int)from, WKL_OVERVIEW_SLICES - 1);

	if (interval->state == WKL_STATE_RUNNABLE &&
	    interval->end - interval->start > wkl_item_length(&slices[first].longest_delay))
		slices[first].longest_delay =
			(struct wkl_item){ .start = interval->start - builder->graph->start,
					   .end = interval->end - builder->graph->start,
					   .value = thread };
	for (int i = first; i < WKL_OVERVIEW_SLICES && i < to; i++)
		*(interval->state == WKL_STATE_RUNNING ? &slices[i].running
						       : &slices[i].runnable) +=
			MIN(to, i + 1) - MAX(from, i);
}

static bool add_thread(struct builder *builder, uint32_t thread)
{
	struct wkl_graph *graph = builder->graph;

	for (const struct wkl_thread_interval *interval =
		     thread == WKL_IDLE ? NULL
					: wkl_graph_interval_before(graph, thread, INT64_MAX);
	     interval; interval = wkl_graph_interval_before(graph, thread, interval->start)) {
		if (!gather(builder, interval->start, interval->end, interval->state))
			return false;
		if (interval->state == WKL_STATE_RUNNING || interval->state == WKL_STATE_RUNNABLE)
			add_to_overview(builder, thread, interval);
	}
	wkl_graph_release_intervals(graph, thread);
	return add_row(builder, WKL_SERIES_THREAD);
}

static bool add_cpu(struct builder *builder, int cpu)
{
	struct wkl_graph *graph = builder->graph;
	int64_t next = graph->end;

	for (const struct wkl_cpu_slice *slice = wkl_graph_slice_before(graph, cpu, INT64_MAX);
	     slice; slice = wkl_graph_slice_before(graph, cpu, next)) {
		if (!gather(builder, slice->end, next, 0) ||
		    !gather(builder, slice->start, MIN(slice->end, next), slice->thread + 1))
			return false;
		next = slice->start;
	}
	return gather(builder, graph->start, next, 0) && add_row(builder, WKL_SERIES_CPU);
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

WKL_HOT bool find_row(struct builder *builder, uint32_t object, uint32_t *row)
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

static bool add_pair(struct builder *builder, const struct wkl_link *link, uint64_t key)
{
	struct wkl_summary *summary = builder->summary;
	struct wkl_row_pair pair = { .layer = link->layer, .series = summary->series.count };

	return find_row(builder, link->from, &pair.from) && find_row(builder, link->to, &pair.to) &&
	       wkl_array_append(&summary->pairs, pair) &&
	       wkl_array_append(&summary->series,
				(struct wkl_series){ .kind = WKL_SERIES_PLAIN }) &&
	       wkl_map_put(&builder->pairs[link->layer], key, summary->series.count);
}

/* They take the progress from @p done to @p done plus @p share. */
static bool add_links(struct builder *builder, unsigned layers, double done, double share)
{
	size_t count = 0;
	struct wkl_graph *graph = builder->graph;
	WKL_AUTO(wkl_link_reader)
	struct wkl_link_reader *reader = wkl_link_reader_new(graph, layers, WKL_NO_TIME);

	for (const struct wkl_link *link; (link = wkl_link_reader_next(reader));) {
		uint64_t key = (uint64_t)link->from << 32 | link->to;
		uint32_t place = wkl_map_get(&builder->pairs[link->layer], key);

		if (G_UNLIKELY(!(++count % LINKS_PER_REPORT)))
			wkl_progress_report(
				&builder->progress,
				done + share * (double)(link->from_time - graph->start) /
						(double)wkl_graph_duration(graph));
		if (G_UNLIKELY(!place)) {
			if (!add_pair(builder, link, key))
				return false;
			place = builder->summary->series.count;
		}
		if (!wkl_series_add(&builder->summary->series.items[place - 1],
				    (struct wkl_item){ .start = link->from_time - graph->start,
						       .end = link->to_time - graph->start }))
			return false;
	}
	return true;
}

WKL_DEFINE_ORDER(compare_pairs, struct wkl_row_pair,
		 WKL_RISING(layer) ?: WKL_RISING(from) ?: WKL_RISING(to))

static bool add_all(struct builder *builder)
{
	const struct wkl_graph *graph = builder->graph;
	const double layer_share = (1 - THREADS_SHARE - CPUS_SHARE) / (WKL_FIRST_RULE_LAYER + 1);
	double all_runs = 1, runs = 0;

	for (uint32_t thread = 0; thread < graph->thread_count; thread++)
		all_runs += (double)graph->threads[thread].runs;
	for (uint32_t thread = 0; thread < graph->thread_count; thread++) {
		wkl_progress_report(&builder->progress, THREADS_SHARE * runs / all_runs);
		runs += (double)graph->threads[thread].runs;
		if (!add_thread(builder, thread))
			return false;
	}
	for (uint32_t cpu = 0; cpu < graph->cpu_count; cpu++) {
		wkl_progress_report(&builder->progress,
				    THREADS_SHARE + CPUS_SHARE * cpu / graph->cpu_count);
		if (!add_cpu(builder, (int)cpu))
			return false;
	}
	for (unsigned layer = 0; layer <= WKL_FIRST_RULE_LAYER; layer++)
		if (!add_links(builder, graph->layers & 1U << layer,
			       THREADS_SHARE + CPUS_SHARE + layer * layer_share, layer_share))
			return false;
	return true;
}

struct wkl_error *wkl_summary_build(struct wkl_graph *graph, struct wkl_progress progress,
				    struct wkl_summary *summary)
{
	WKL_AUTO_CLEAR(builder)
	struct builder builder = { .graph = graph,
				   .summary = summary,
				   .slices_per_nanosecond =
					   WKL_OVERVIEW_SLICES / (double)wkl_graph_duration(graph),
				   .progress = progress };
	bool built = wkl_array_extend(&summary->slices, WKL_OVERVIEW_SLICES) && add_all(&builder);

	wkl_progress_report(&progress, 1);
	WKL_TRY_ALLOC(built);
	WKL_FOR_EACH (series, &summary->series)
		WKL_TRY_ALLOC(wkl_series_finish(series));
	WKL_FOR_EACH (pair, &summary->pairs) {
		struct wkl_digest whole = wkl_series_whole(&summary->series.items[pair->series]);

		pair->start = whole.start;
		pair->end = whole.end;
	}
	wkl_array_sort(&summary->pairs, compare_pairs);
	return NULL;
}

void wkl_summary_clear(struct wkl_summary *summary)
{
	if (summary->block) {
		munmap(summary->block, summary->block_size);
	} else {
		WKL_FOR_EACH (series, &summary->series)
			wkl_series_clear(series);
		wkl_array_clear(&summary->pairs);
		wkl_array_clear(&summary->others);
		wkl_array_clear(&summary->names);
		wkl_array_clear(&summary->slices);
		wkl_array_clear(&summary->lost);
	}
	wkl_array_clear(&summary->series);
	*summary = (struct wkl_summary){ 0 };
}
