/* wakeline spans: how long each request, frame or call took. */

#include "analysis/holds.h"
#include "base/durations.h"
#include "base/map.h"
#include "report/ranking.h"
#include "report/suggestion.h"
#include "report/thread_ids.h"
#include "report/with_graph.h"

#define SCREENFUL 20
#define SLOWEST_SHOWN 5

struct spans_options {
	const char *span;
	int64_t top;
	bool list, summary;
};

struct tally {
	struct wkl_durations durations;
	const struct wkl_span *longest;
	int64_t total;
};

struct analysis {
	struct wkl_run *run;
	const struct spans_options *options;
	struct wkl_graph *graph;
	struct wkl_spans spans;
	WKL_ARRAY(struct tally) tallies;
	/** From a name to 1 + the place of its tally. */
	struct wkl_map places;
};

static void analysis_clear(struct analysis *analysis)
{
	wkl_spans_clear(&analysis->spans);
	WKL_FOR_EACH (tally, &analysis->tallies)
		wkl_durations_clear(&tally->durations);
	wkl_array_clear(&analysis->tallies);
	wkl_map_clear(&analysis->places);
}

static struct wkl_error *find_spans(void *context, struct wkl_graph *graph)
{
	struct analysis *analysis = context;

	analysis->graph = graph;
	// An export has the table even if nothing can be a span.
	if (analysis->run->sink->joins_tables)
		return wkl_spans_find(&analysis->spans, graph, NULL, analysis->run->window,
				      &analysis->run->selection);
	WKL_TRY(wkl_run_find_spans(analysis->run, graph, analysis->options->span,
				   &analysis->spans));
	if (!analysis->spans.list.count)
		wkl_run_note(analysis->run, "there is no span here");
	return NULL;
}

static void put_thread(struct wkl_graph *graph, uint32_t object, union wkl_cell *cells)
{
	bool is_thread = wkl_object_kind(object) == WKL_OBJECT_THREAD;

	(cells++)->text = is_thread ? graph->threads[object].host_name : NULL;
	cells[0].integer = is_thread ? graph->threads[object].tid : WKL_ABSENT;
	cells[1].text = is_thread ? wkl_graph_text(graph, graph->threads[object].name) : NULL;
}

static struct wkl_error *write_list(const struct analysis *analysis, const struct wkl_span *spans,
				    size_t count, bool streamed)
{
	static const struct wkl_column columns[] = {
		{ "span", "Span", WKL_COLUMN_TEXT, 16, true },
		{ "key", "Key", WKL_COLUMN_TEXT, 16, true },
		WKL_HOST_COLUMN,
		{ "tid", "TID", WKL_COLUMN_INTEGER, 7 },
		{ "comm", "Began in", WKL_COLUMN_TEXT, 16, true },
		{ "start_ns", "Start", WKL_COLUMN_TIME, 17 },
		{ "end_ns", "End", WKL_COLUMN_TIME, 17, .expendable = 1 },
		{ "duration_ns", "Took", WKL_COLUMN_DURATION, 9 },
		{ "end_host", "Host", WKL_COLUMN_TEXT, 12, true, .names_host = true },
		{ "end_tid", "TID", WKL_COLUMN_INTEGER, 7 },
		{ "end_comm", "Ended in", WKL_COLUMN_TEXT, 0, true },
		WKL_THREAD_ID_COLUMN("thread_id"),
		WKL_THREAD_ID_COLUMN("end_thread_id"),
	};
	struct wkl_sink *sink = analysis->run->sink;
	struct wkl_graph *graph = analysis->graph;

	WKL_TRY(WKL_SINK_BEGIN(sink, "spans", columns, .streamed = streamed, .exact_times = true));
	for (size_t i = 0; i < count && !sink->error; i++) {
		union wkl_cell *row = wkl_sink_row(sink);

		row[0].text = wkl_graph_text(graph, spans[i].name);
		row[1].text = spans[i].key ? wkl_graph_text(graph, spans[i].key) : NULL;
		put_thread(graph, spans[i].first, row + 2);
		row[5].integer = spans[i].start;
		row[6].integer = spans[i].end;
		row[7].integer = wkl_span_duration(&spans[i]);
		put_thread(graph, spans[i].last, row + 8);
		row[11].integer = wkl_exported_thread_id(analysis->run, graph, spans[i].first);
		row[12].integer = wkl_exported_thread_id(analysis->run, graph, spans[i].last);
	}
	return wkl_sink_end(sink);
}

static struct wkl_error *count_spans(struct analysis *analysis)
{
	WKL_FOR_EACH (span, &analysis->spans.list) {
		struct tally *tally =
			wkl_find_or_append(&analysis->tallies, &analysis->places, span->name,
					   (struct tally){ .longest = span });

		WKL_TRY_ALLOC(tally &&
			      wkl_durations_add(&tally->durations, wkl_span_duration(span)));
		wkl_add_time(&tally->total, wkl_span_duration(span));
		if (wkl_span_duration(span) > wkl_span_duration(tally->longest))
			tally->longest = span;
	}
	return NULL;
}

static struct wkl_error *write_summary(struct analysis *analysis, size_t top)
{
	enum {
		TOTAL = 2
	};
	static const struct wkl_column columns[] = {
		{ "span", "Span", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "count", "Count", WKL_COLUMN_INTEGER },
		{ "total_ns", "Total", WKL_COLUMN_DURATION },
		{ "mean_ns", "Mean", WKL_COLUMN_DURATION, .expendable = 2 },
		{ "min_ns", "Min", WKL_COLUMN_DURATION, .expendable = 3 },
		{ "p50_ns", "p50", WKL_COLUMN_DURATION },
		{ "p90_ns", "p90", WKL_COLUMN_DURATION },
		{ "p99_ns", "p99", WKL_COLUMN_DURATION },
		{ "max_ns", "Max", WKL_COLUMN_DURATION },
		{ "max_at_ns", "Max at", WKL_COLUMN_TIME, .expendable = 1 },
	};
	WKL_AUTO_CLEAR(wkl_ranking)
	struct wkl_ranking ranking = { .table = { .name = "summary",
						  .columns = columns,
						  .column_count = G_N_ELEMENTS(columns) } };

	WKL_TRY(count_spans(analysis));
	WKL_FOR_EACH (tally, &analysis->tallies) {
		union wkl_cell *row = wkl_ranking_add(&ranking);
		size_t count = wkl_durations_count(&tally->durations);

		WKL_TRY_ALLOC(row);
		row[0].text = wkl_graph_text(analysis->graph, tally->longest->name);
		row[1].integer = (int64_t)count;
		row[TOTAL].integer = tally->total;
		row[3].integer = wkl_divide_rounding(tally->total, count);
		row[4].integer = wkl_durations_select(&tally->durations, 0);
		row[5].integer = wkl_durations_percentile(&tally->durations, 50);
		row[6].integer = wkl_durations_percentile(&tally->durations, 90);
		row[7].integer = wkl_durations_percentile(&tally->durations, 99);
		row[8].integer = wkl_span_duration(tally->longest);
		row[9].integer = tally->longest->start;
	}
	WKL_TRY(wkl_ranking_write(&ranking, TOTAL, 0, top, analysis->run->sink));
	wkl_say_left_out(analysis->run->sink, ranking.count - MIN(top, ranking.count), "more name");
	return NULL;
}

static struct wkl_error *write_slowest(const struct analysis *analysis)
{
	struct wkl_sink *sink = analysis->run->sink;
	struct wkl_span slowest[SLOWEST_SHOWN + 1] = { 0 };
	size_t count = 0;

	WKL_FOR_EACH (span, &analysis->spans.list) {
		size_t place = count;

		for (; place && wkl_span_duration(&slowest[place - 1]) < wkl_span_duration(span);
		     place--)
			slowest[place] = slowest[place - 1];
		slowest[place] = *span;
		count += count < SLOWEST_SHOWN;
	}
	wkl_sink_blank_line(sink);
	wkl_sink_say(sink, "The slowest:");
	WKL_TRY(write_list(analysis, slowest, count, false));
	if (sink->omits_options)
		return NULL;
	wkl_sink_blank_line(sink);

	const struct wkl_text *name = wkl_graph_text(analysis->graph, slowest->name);
	g_autofree char *command = wkl_suggest_why_span(analysis->run, name ? name->bytes : "NAME");

	wkl_sink_say(sink, "More: --list gives every span. To explain the slowest: %s", command);
	return NULL;
}

static struct wkl_error *show_spans(void *context, struct wkl_graph *graph)
{
	struct analysis *analysis = context;
	const struct spans_options *options = analysis->options;
	struct wkl_sink *sink = analysis->run->sink;
	size_t count = analysis->spans.list.count;

	(void)graph;
	if (options->list || (!sink->for_people && !options->summary))
		return write_list(analysis, analysis->spans.list.items,
				  MIN(count, wkl_top_rows(options->top, SIZE_MAX, sink)), true);
	WKL_TRY(write_summary(analysis, wkl_top_rows(options->top, SCREENFUL, sink)));
	return options->summary || !count ? NULL : write_slowest(analysis);
}

static struct wkl_error *run_spans(struct wkl_run *run)
{
	WKL_AUTO_CLEAR(analysis)
	struct analysis analysis = { .run = run, .options = run->request->options };

	return wkl_run_with_graph(run, WKL_RULE_LAYERS, find_spans, show_spans, &analysis);
}

static struct wkl_error *check_spans(const struct wkl_request *request)
{
	const struct spans_options *options = request->options;

	return options->list && options->summary
		       ? wkl_error_usage("give only one of --list and --summary")
		       : NULL;
}

#define OPTION(member) offsetof(struct spans_options, member)

static const struct wkl_option spans_options[] = {
	{ "span", WKL_OPTION_TEXT, OPTION(span), "NAME", "only the spans of this name" },
	{ "list", WKL_OPTION_FLAG, OPTION(list), NULL,
	  "every span, by its start (the default for CSV and JSON)" },
	{ "summary", WKL_OPTION_FLAG, OPTION(summary), NULL,
	  "only the count and percentiles of each name" },
	{ "top", WKL_OPTION_COUNT, OPTION(top), "N",
	  "only the first N rows; 0 for all (default: a screenful of names in text)" },
	{ 0 },
};

const struct wkl_report wkl_spans_report = {
	.name = "spans",
	.summary = "how long each request, frame or call took",
	.description =
		"Gives the durations and percentiles of spans. A request on a TCP "
		"connection is a span named tcp:PORT. Others lie between the two events of a "
		"rule that starts with 'span NAME:', or between a B| and an E| line in "
		"trace_marker, or an S| and an F| line.",
	WKL_REPORT_OPTIONS(spans_options, spans_options, .top = WKL_NOT_GIVEN),
	.can_be_narrowed = true,
	.takes_rules = true,
	.check = check_spans,
	.run = run_spans,
};
