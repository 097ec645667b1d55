#include "server/summary_rows.h"

/* Places in the overview are whole numbers, so that their sums do not depend on their order. */
#define FRACTION_BITS 32
#define WHOLE_SLICE (INT64_C(1) << FRACTION_BITS)

/** How many threads are in one state during a slice. */
struct load {
	/** The change at its start, and what is to be taken off for later starts and ends. */
	int64_t step, shortfall;
};

struct slice_sums {
	struct load running, runnable;
	struct wkl_item longest_delay;
};

struct wkl_row_maker {
	struct wkl_graph *graph;
	double places_per_nanosecond;
	/** A row is made from its end, as the graph reads fastest. The leaf fills from `first`. */
	struct wkl_item leaf[WKL_LEAF_ITEMS];
	size_t first;
	struct wkl_series series;
	struct wkl_slabs slabs;
	/** The last is for the trace's very end. */
	struct slice_sums slices[WKL_OVERVIEW_SLICES + 1];
};

struct wkl_row_maker *wkl_row_maker_new(const struct wkl_graph *graph)
{
	struct wkl_row_maker *maker = wkl_try_new0(struct wkl_row_maker, 1);

	if (!maker)
		return NULL;
	maker->graph = wkl_graph_twin(graph);
	maker->places_per_nanosecond =
		(double)(WKL_OVERVIEW_SLICES * WHOLE_SLICE) / (double)wkl_graph_duration(graph);
	return maker;
}

static bool close_leaf(struct wkl_row_maker *maker)
{
	size_t first = maker->first;

	maker->first = WKL_LEAF_ITEMS;
	return first == WKL_LEAF_ITEMS ||
	       wkl_series_add_leaf(&maker->series, maker->leaf + first, WKL_LEAF_ITEMS - first);
}

WKL_HOT bool prepend(struct wkl_row_maker *maker, struct wkl_item item)
{
	if (item.start >= item.end)
		return true;
	maker->leaf[--maker->first] = item;
	return maker->first || close_leaf(maker);
}

/* Of equal ones, the earliest and then that of the first thread. */
WKL_HOT void keep_longer(struct wkl_item *longest, const struct wkl_item *delay)
{
	if (G_UNLIKELY(wkl_item_length(delay) >= wkl_item_length(longest)) &&
	    (WKL_COMPARE(wkl_item_length(delay), wkl_item_length(longest))
		     ?: WKL_COMPARE(longest->start, delay->start)
		     ?: WKL_COMPARE(longest->value, delay->value)) > 0)
		*longest = *delay;
}

WKL_HOT void change_load(struct load *load, int64_t place, int64_t change)
{
	load->step += change;
	load->shortfall += change * (place & (WHOLE_SLICE - 1));
}

WKL_HOT void add_to_overview(struct wkl_row_maker *maker, uint32_t thread, struct wkl_item item)
{
	int64_t from = (int64_t)((double)item.start * maker->places_per_nanosecond);
	int64_t to = (int64_t)((double)item.end * maker->places_per_nanosecond);
	struct slice_sums *first = &maker->slices[from >> FRACTION_BITS];
	struct slice_sums *last = &maker->slices[to >> FRACTION_BITS];

	if (item.value == WKL_STATE_RUNNING) {
		change_load(&first->running, from, 1);
		change_load(&last->running, to, -1);
		return;
	}
	change_load(&first->runnable, from, 1);
	change_load(&last->runnable, to, -1);
	item.value = thread;
	keep_longer(&first->longest_delay, &item);
}

static bool add_intervals(struct wkl_row_maker *maker, uint32_t thread)
{
	struct wkl_graph *graph = maker->graph;
	const int64_t origin = graph->start;

	for (struct wkl_interval_range range = wkl_graph_intervals_before(graph, thread, INT64_MAX);
	     range.count; range = wkl_graph_intervals_before(graph, thread, range.items->start)) {
		for (size_t i = range.count; i--;) {
			const struct wkl_item item = { .start = range.items[i].start - origin,
						       .end = range.items[i].end - origin,
						       .value = range.items[i].state };

			if (!prepend(maker, item))
				return false;
			if (item.value == WKL_STATE_RUNNING || item.value == WKL_STATE_RUNNABLE)
				add_to_overview(maker, thread, item);
		}
	}
	wkl_graph_release_intervals(graph, thread);
	return true;
}

static bool add_slices(struct wkl_row_maker *maker, int cpu)
{
	struct wkl_graph *graph = maker->graph;
	const int64_t origin = graph->start;
	int64_t next = graph->end - origin;

	for (const struct wkl_cpu_slice *slice = wkl_graph_slice_before(graph, cpu, INT64_MAX);
	     slice; slice = wkl_graph_slice_before(graph, cpu, slice->start)) {
		const struct wkl_item run = { .start = slice->start - origin,
					      .end = MIN(slice->end - origin, next),
					      .value = slice->thread + 1 };

		if (!prepend(maker, (struct wkl_item){ .start = run.end, .end = next }) ||
		    !prepend(maker, run))
			return false;
		next = run.start;
	}
	return prepend(maker, (struct wkl_item){ .start = 0, .end = next });
}

bool wkl_row_maker_make(struct wkl_row_maker *maker, uint32_t row, struct wkl_series *series)
{
	struct wkl_series *made = &maker->series;
	uint32_t threads = maker->graph->thread_count;

	made->kind = row < threads ? WKL_SERIES_THREAD : WKL_SERIES_CPU;
	maker->first = WKL_LEAF_ITEMS;
	if (row != WKL_IDLE &&
	    !(row < threads ? add_intervals(maker, row) : add_slices(maker, (int)(row - threads))))
		return false;
	if (!close_leaf(maker))
		return false;
	wkl_series_reverse_leaves(made);
	return wkl_series_finish(made) && wkl_series_move(made, &maker->slabs, series);
}

/* @p count has the threads that were in the state as the slice began, and then as it ends. */
static double mean_load(struct load load, int64_t *count)
{
	*count += load.step;
	return (double)*count - (double)load.shortfall / WHOLE_SLICE;
}

static void add_load(struct load *sum, struct load load)
{
	sum->step += load.step;
	sum->shortfall += load.shortfall;
}

static void sum_overviews(const GPtrArray *makers, struct wkl_slice *slices)
{
	int64_t running = 0, runnable = 0;

	for (size_t i = 0; i < WKL_OVERVIEW_SLICES; i++) {
		struct slice_sums sums = { 0 };

		for (guint k = 0; k < makers->len; k++) {
			const struct wkl_row_maker *maker = makers->pdata[k];

			add_load(&sums.running, maker->slices[i].running);
			add_load(&sums.runnable, maker->slices[i].runnable);
			keep_longer(&sums.longest_delay, &maker->slices[i].longest_delay);
		}
		slices[i].running = mean_load(sums.running, &running);
		slices[i].runnable = mean_load(sums.runnable, &runnable);
		slices[i].longest_delay = sums.longest_delay;
	}
}

bool wkl_row_makers_finish(GPtrArray *makers, struct wkl_graph *graph, struct wkl_summary *summary)
{
	bool has_room = wkl_array_extend(&summary->slices, WKL_OVERVIEW_SLICES) &&
			wkl_array_extend(&summary->slabs, makers->len);

	if (has_room)
		sum_overviews(makers, summary->slices.items);
	for (guint k = 0; k < makers->len; k++) {
		struct wkl_row_maker *maker = makers->pdata[k];

		if (has_room)
			summary->slabs.items[k] = maker->slabs;
		else
			wkl_slabs_clear(&maker->slabs);
		wkl_graph_free_twin(graph, maker->graph);
		wkl_series_clear(&maker->series);
		g_free(maker);
	}
	return has_room;
}
