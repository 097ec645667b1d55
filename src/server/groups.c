/* The bars of a folded process or host: how busy its threads or CPUs are together. */

#include "analysis/thread_groups.h"
#include "server/answers.h"

/* With more intervals than this in view, a group is worked out from about so many summaries. */
#define MOST_EXACT_ITEMS 1000000
#define ROUGH_CELLS 16384

struct pixel {
	/** Running time in this pixel alone, and the change in that of each pixel from here on. */
	double own, step;
};

struct group {
	struct wkl_series_walk walk;
	enum wkl_series_kind kind;
	int64_t pixel;
	WKL_ARRAY(struct pixel) pixels;
	WKL_ARRAY(uint32_t) members;
};

static void group_clear(struct group *group)
{
	wkl_array_clear(&group->pixels);
	wkl_array_clear(&group->members);
}

static void spread(struct group *group, int64_t start, int64_t end, double share)
{
	int64_t from = MAX(start, group->walk.from) - group->walk.from;
	int64_t to = MIN(end, group->walk.to) - group->walk.from;

	if (from >= to)
		return;

	struct pixel *first = &group->pixels.items[from / group->pixel];
	struct pixel *last = &group->pixels.items[to / group->pixel];

	first->step += share * (double)group->pixel;
	first->own -= share * (double)(from % group->pixel);
	last->step -= share * (double)group->pixel;
	last->own += share * (double)(to % group->pixel);
}

static void take_items(struct wkl_series_walk *walk, const struct wkl_item *items, size_t count)
{
	struct group *group = (struct group *)walk;

	for (const struct wkl_item *item = items; item < items + count; item++)
		if (wkl_item_state(group->kind, item) == WKL_STATE_RUNNING)
			spread(group, item->start, item->end, 1);
}

static void take_digest(struct wkl_series_walk *walk, const struct wkl_digest *digest)
{
	spread((struct group *)walk, digest->start, digest->end,
	       (double)digest->time[WKL_STATE_RUNNING] / (double)(digest->end - digest->start));
}

static unsigned host_of(const struct wkl_graph *graph, uint32_t row)
{
	return row < graph->thread_count
		       ? graph->threads[row].host
		       : wkl_host_of_cpu(&graph->hosts, (int)(row - graph->thread_count));
}

static bool share_process(const struct wkl_graph *graph, uint32_t a, uint32_t b)
{
	return graph->threads[a].pid == graph->threads[b].pid &&
	       wkl_graph_group_key(graph, WKL_BY_PROCESS, a) ==
		       wkl_graph_group_key(graph, WKL_BY_PROCESS, b);
}

/* Returns how many can run at once, or 0 if memory ran out. */
static size_t find_members(struct group *group, const struct wkl_viewer *viewer, uint32_t given)
{
	const struct wkl_graph *graph = viewer->graph;
	bool is_process = given < graph->thread_count;
	size_t cpus = 0;

	for (uint32_t row = WKL_IDLE + 1; row < wkl_rows_with_bars(viewer); row++) {
		if (viewer->rows.items[row] != WKL_ROW_SHOWN ||
		    host_of(graph, row) != host_of(graph, given))
			continue;

		bool is_cpu = row >= graph->thread_count;
		bool belongs =
			is_cpu ? !is_process : is_process && share_process(graph, row, given);

		cpus += is_cpu;
		if (belongs && !wkl_array_append(&group->members, row))
			return 0;
	}
	return MAX(MIN(group->members.count, cpus), 1);
}

static void add_members(struct group *group, const struct wkl_series *series)
{
	struct wkl_series_walk *walk = &group->walk;
	uint64_t count = 0;

	WKL_FOR_EACH (row, &group->members)
		count += wkl_series_sum(&series[*row], walk->from, walk->to).count;
	if (count > MOST_EXACT_ITEMS)
		walk->grain = MAX(walk->grain,
				  (walk->to - walk->from) /
					  MAX(ROUGH_CELLS / (int64_t)group->members.count, 1));
	WKL_FOR_EACH (row, &group->members) {
		group->kind = series[*row].kind;
		wkl_series_walk(&series[*row], walk);
	}
}

static void write_bars(struct wkl_json *json, const struct group *group, size_t capacity)
{
	int64_t start = group->walk.from, held_start = 0, held = 0;
	double level = 0;

	// The last pixel lies past the view, and so ends the last bar.
	WKL_FOR_EACH (pixel, &group->pixels) {
		level += pixel->step;

		double running = round(level + pixel->own);
		int64_t busy =
			start >= group->walk.to
				? 0
				: wkl_busy_percentage(CLAMP(
					  running / (double)group->pixel / (double)capacity, 0, 1));

		if (busy != held) {
			if (held)
				WKL_JSON_INTEGERS(json, held_start, start, WKL_STATE_RUNNING, held);
			held_start = start;
			held = busy;
		}
		start += group->pixel;
	}
}

static struct wkl_error *write_group(struct wkl_json *json, const struct wkl_viewer *viewer,
				     uint32_t row, struct wkl_view view)
{
	int64_t pixel = wkl_view_pixel(view);
	WKL_AUTO_CLEAR(group)
	struct group group = { .walk = { .from = view.from,
					 .to = view.to,
					 .grain = pixel,
					 .take_items = take_items,
					 .take_digest = take_digest },
			       .pixel = pixel };
	size_t capacity = find_members(&group, viewer, row);

	WKL_TRY_ALLOC(capacity && wkl_array_extend(&group.pixels, view.width + 1));
	add_members(&group, viewer->summary.series.items);
	wkl_json_open(json, NULL, '{');
	wkl_json_integer(json, "id", row);
	wkl_json_open(json, "bars", '[');
	write_bars(json, &group, capacity);
	wkl_json_close(json, ']');
	wkl_json_verbatim(json, "delays", "[]", strlen("[]"));
	wkl_json_close(json, '}');
	return NULL;
}

struct wkl_error *wkl_answer_groups(struct wkl_answer *answer)
{
	struct wkl_view view = wkl_query_view(&answer->query);
	struct wkl_ids rows;

	wkl_query_ids(&answer->query, "rows", wkl_rows_with_bars(answer->viewer), &rows);
	WKL_TRY(wkl_query_check(&answer->query));
	wkl_json_open(&answer->json, NULL, '{');
	wkl_json_open(&answer->json, "rows", '[');
	for (const uint32_t *row = rows.items; row < rows.items + rows.count; row++)
		WKL_TRY(write_group(&answer->json, answer->viewer, *row, view));
	wkl_json_close(&answer->json, ']');
	wkl_json_close(&answer->json, '}');
	return NULL;
}
