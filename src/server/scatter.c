/* Spans as dots of duration over time. Those that would cover each other become one dot. */

#include "server/answers.h"

#include <math.h>

/* The logarithmic axis of durations is cut into so many cells. */
#define LEVELS 48
#define MAX_COLUMNS 512

/** The spans that were last asked for. */
struct wkl_scatter {
	char *name;
	struct wkl_spans spans;
	/** By span: its cell on the axis, which runs from `shortest` to `longest`. */
	WKL_ARRAY(uint8_t) levels;
	int64_t shortest, longest;
};

struct dot {
	const struct wkl_span *longest;
	int64_t count;
};

void wkl_scatter_free(struct wkl_scatter *scatter)
{
	g_free(scatter->name);
	wkl_spans_clear(&scatter->spans);
	wkl_array_clear(&scatter->levels);
	g_free(scatter);
}
WKL_DEFINE_AUTO(wkl_scatter)

static int64_t plotted_duration(const struct wkl_span *span)
{
	return MAX(wkl_span_duration(span), 1);
}

static struct wkl_error *fill_scatter(const struct wkl_viewer *viewer, struct wkl_graph *graph,
				      struct wkl_scatter *scatter)
{
	WKL_AUTO_CLEAR(wkl_selection) struct wkl_selection selection = { 0 };

	wkl_selection_init(&selection, &viewer->run->request->common.selection);
	WKL_TRY(wkl_spans_find(&scatter->spans, graph, scatter->name,
			       (struct wkl_window){ .from = -WKL_MAX_TIME, .to = WKL_MAX_TIME },
			       &selection));
	scatter->longest = 1;
	WKL_FOR_EACH (span, &scatter->spans.list)
		scatter->longest = MAX(scatter->longest, plotted_duration(span));
	scatter->shortest = scatter->longest;
	WKL_FOR_EACH (span, &scatter->spans.list)
		scatter->shortest = MIN(scatter->shortest, plotted_duration(span));

	double shortest = (double)scatter->shortest;
	double scale = (LEVELS - 1) / MAX(log((double)scatter->longest / shortest), 1e-9);

	WKL_FOR_EACH (span, &scatter->spans.list)
		WKL_TRY_ALLOC(wkl_array_append(
			&scatter->levels,
			(uint8_t)(scale * log((double)plotted_duration(span) / shortest))));
	return NULL;
}

static struct wkl_error *obtain_scatter(struct wkl_viewer *viewer, const struct wkl_lane *lane,
					const char *name)
{
	if (viewer->scatter && !strcmp(viewer->scatter->name, name))
		return NULL;
	g_clear_pointer(&viewer->scatter, wkl_scatter_free);

	WKL_AUTO(wkl_scatter) struct wkl_scatter *scatter = g_new0(struct wkl_scatter, 1);

	scatter->name = g_strdup(name);
	WKL_TRY(wkl_lane_check(viewer, lane, fill_scatter(viewer, lane->graph, scatter)));
	viewer->scatter = g_steal_pointer(&scatter);
	return NULL;
}

/* Writes one column's dots, and empties them. */
static void write_column(struct wkl_json *json, struct dot *dots, int64_t origin)
{
	for (struct dot *dot = dots; dot < dots + LEVELS; dot++) {
		if (dot->count)
			WKL_JSON_INTEGERS(json, dot->longest->start - origin,
					  wkl_span_duration(dot->longest),
					  wkl_span_thread(dot->longest), dot->count);
		dot->count = 0;
	}
}

static void write_scatter(struct wkl_json *json, const struct wkl_scatter *scatter, int64_t origin,
			  struct wkl_window window, int64_t column, int64_t least)
{
	const struct wkl_span *spans = scatter->spans.list.items;
	size_t count = scatter->spans.list.count;
	struct dot dots[LEVELS] = { 0 };
	int64_t column_end = WKL_NO_TIME, slow = 0;

	wkl_json_open(json, NULL, '{');
	wkl_json_integer(json, "shortest", scatter->shortest);
	wkl_json_integer(json, "longest", scatter->longest);
	wkl_json_open(json, "dots", '[');
	for (size_t i = wkl_count_before(spans, count, start, window.from);
	     i < count && spans[i].start <= window.to; i++) {
		struct dot *dot = &dots[scatter->levels.items[i]];

		if (!wkl_window_holds(window, spans[i].start, spans[i].end))
			continue;
		if (spans[i].start >= column_end) {
			write_column(json, dots, origin);
			column_end = origin + wkl_cell_end(spans[i].start - origin, column);
		}
		if (!dot->count++ || wkl_span_duration(&spans[i]) > wkl_span_duration(dot->longest))
			dot->longest = &spans[i];
		slow += wkl_span_duration(&spans[i]) >= least;
	}
	write_column(json, dots, origin);
	wkl_json_close(json, ']');
	wkl_json_integer(json, "slow", slow);
	wkl_json_close(json, '}');
}

struct wkl_error *wkl_answer_scatter(struct wkl_answer *answer)
{
	struct wkl_viewer *viewer = answer->viewer;
	struct wkl_query *query = &answer->query;
	const struct wkl_graph *graph = viewer->graph;
	const char *name = wkl_query_text(query, "span");
	struct wkl_window window = wkl_take_window(answer, "from", "to");
	int64_t columns = wkl_query_integer(query, "columns", 1, MAX_COLUMNS);
	int64_t least = wkl_query_has(query, "least") ? wkl_query_time(query, "least") : 0;
	int64_t length = MIN(window.to, graph->end) - MAX(window.from, graph->start);
	WKL_AUTO(wkl_lane) struct wkl_lane *lane = NULL;

	WKL_TRY(wkl_query_check(query));
	if (!name)
		return wkl_error_usage("'span' is missing");
	WKL_TRY(wkl_lane_enter(answer, WKL_LANE_SCATTER, &lane));
	WKL_TRY(obtain_scatter(viewer, lane, name));
	write_scatter(&answer->json, viewer->scatter, graph->start, window,
		      MAX(length, 0) / columns + 1, least);
	return NULL;
}
