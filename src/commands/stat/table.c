/* `stat` for programs: one table, with a row for each metric of each count. */

#include "commands/stat/view.h"

enum {
	TIME,
	SCOPE,
	EVENT,
	VALUE,
	UNIT,
	RUNNING_PERCENT,
	METRIC,
	METRIC_VALUE,
	STATUS,
	RUNNING,
	VARIANCE,
	ELAPSED,
	CPUS,
	CGROUP,
	RUN,
	METRIC_KIND,
	COLUMNS
};

#define OF_THE_COUNT \
	(1 << VALUE | 1 << UNIT | 1 << RUNNING_PERCENT | 1 << STATUS | 1 << RUNNING | 1 << VARIANCE)

struct wkl_error *wkl_stat_begin_table(const struct wkl_stat_view *view)
{
	struct wkl_column columns[COLUMNS] = {
		[TIME] = { "time_ns", NULL, WKL_COLUMN_TIME },
		[SCOPE] = { "scope", NULL, WKL_COLUMN_TEXT },
		[EVENT] = { "event", NULL, WKL_COLUMN_TEXT },
		[VALUE] = { "value", NULL, WKL_COLUMN_RATIO, .all_digits = true },
		[UNIT] = { "unit", NULL, WKL_COLUMN_TEXT },
		[RUNNING_PERCENT] = { "running_pct", NULL, WKL_COLUMN_PERCENT },
		[METRIC] = { "metric", NULL, WKL_COLUMN_TEXT },
		[METRIC_VALUE] = { "metric_value", NULL, WKL_COLUMN_RATIO, .all_digits = true },
		[STATUS] = { "status", NULL, WKL_COLUMN_TEXT },
		[RUNNING] = { "running_ns", NULL, WKL_COLUMN_DURATION },
		[VARIANCE] = { "variance_pct", NULL, WKL_COLUMN_PERCENT },
		[ELAPSED] = { "elapsed_ns", NULL, WKL_COLUMN_DURATION },
		[CPUS] = { "cpus", NULL, WKL_COLUMN_INTEGER },
		[CGROUP] = { "cgroup", NULL, WKL_COLUMN_TEXT },
		[RUN] = { "run", NULL, WKL_COLUMN_INTEGER },
		[METRIC_KIND] = { "metric_kind", NULL, WKL_COLUMN_INTEGER, .is_key = true },
	};

	for (int i = 0; i < COLUMNS && view->options->metric_only; i++)
		if (OF_THE_COUNT >> i & 1)
			columns[i].name = NULL;
	return WKL_SINK_BEGIN(view->run->sink, "stat", columns, .streamed = true,
			      .prompt = view->options->count != NULL);
}

static int64_t time_cell(int64_t time)
{
	return time == WKL_UNTIMED ? WKL_ABSENT : time;
}

static void add_rows(struct wkl_stat_view *view, const struct wkl_stat_line *line)
{
	static const char *const statuses[] = { [WKL_COUNT_COUNTED] = "counted",
						[WKL_COUNT_NOT_COUNTED] = "not counted",
						[WKL_COUNT_NOT_SUPPORTED] = "not supported",
						[WKL_COUNT_METRICS_ONLY] = "metrics only" };
	const struct wkl_count *count = line->count;
	const struct wkl_counter *counter = line->counter;
	struct wkl_sink *sink = view->run->sink;
	// perf writes 100% for a counter that was never enabled.
	bool was_enabled = count->state == WKL_COUNT_COUNTED || count->running_percent < 100;

	for (size_t i = 0; i < line->metric_count; i++) {
		union wkl_cell *row = wkl_sink_row(sink);

		row[TIME].integer = time_cell(view->frame->time);
		row[SCOPE].text = wkl_sink_text(sink, view->series->aggregation
							      ? view->series->scopes[count->scope]
							      : "all");
		row[EVENT].text = wkl_sink_text(sink, counter->name);
		row[VALUE].real = count->value * counter->scale;
		row[UNIT].text = wkl_sink_text(sink, counter->unit);
		row[RUNNING_PERCENT].real = was_enabled ? count->running_percent : NAN;
		row[METRIC].text = wkl_sink_text(sink, line->metrics[i].metric->label);
		row[METRIC_VALUE].real = line->values[i];
		row[STATUS].text = wkl_sink_text(sink, statuses[count->state]);
		row[RUNNING].integer = count->running_ns < (double)INT64_MAX
					       ? llround(count->running_ns)
					       : WKL_ABSENT;
		row[VARIANCE].real = count->variance;
		row[ELAPSED].integer = time_cell(view->frame->times.elapsed);
		row[CPUS].integer = wkl_stat_shows_cpus(view) ? count->cpus : WKL_ABSENT;
		row[CGROUP].text = wkl_sink_text(sink, counter->cgroup);
		row[RUN].integer = view->series_number;
		row[METRIC_KIND].integer = line->metrics[i].metric->kind;
	}
}

static void finish(struct wkl_stat_view *view)
{
	if (view->options->count)
		wkl_sink_flush(view->run->sink);
}

const struct wkl_stat_layout wkl_stat_table = { .line = add_rows, .finish = finish };
