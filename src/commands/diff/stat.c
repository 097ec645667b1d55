/* The figures of a file that perf stat saved, from the table of stat. */

#include "base/spread.h"
#include "commands/diff/diff.h"
#include "counts/metric.h"

enum column {
	TIME,
	RUN,
	SCOPE,
	CGROUP,
	EVENT,
	VALUE,
	METRIC,
	METRIC_VALUE,
	METRIC_KIND,
	VARIANCE
};

static const char *const names[] = { "time_ns",	    "run",	    "scope",  "cgroup",
				     "event",	    "value",	    "metric", "metric_value",
				     "metric_kind", "variance_pct", NULL };

/** All the rows about one count or metric. */
struct series {
	enum wkl_figure_kind kind;
	char *name, *measure;
	/** Of whole runs, and of their intervals. */
	struct wkl_spread runs, intervals;
	/** The relative error that perf stat -r gave, or NAN. */
	double stated_error;
	/** Of the last row, since an event has a row for each of its metrics. */
	int64_t time, run;
};

static void free_series(void *data)
{
	struct series *series = data;

	g_free(series->name);
	g_free(series->measure);
	g_free(series);
}

static void take_value(GHashTable *all, const struct wkl_memory_table *table, size_t row,
		       enum wkl_figure_kind kind, const char *measure, double value)
{
	const char *cgroup = wkl_memory_text(table, row, CGROUP);
	g_autofree char *name =
		g_strjoin(" ", wkl_memory_text(table, row, SCOPE), *cgroup ? cgroup : NULL, NULL);
	g_autofree char *key = g_strdup_printf("%d\n%s\n%s", kind, name, measure);
	struct series *series = g_hash_table_lookup(all, key);
	int64_t time = wkl_memory_integer(table, row, TIME);
	int64_t run = wkl_memory_integer(table, row, RUN);

	if (!isfinite(value) || (series && series->time == time && series->run == run))
		return;
	if (!series) {
		series = g_new(struct series, 1);
		*series = (struct series){ kind, g_steal_pointer(&name), g_strdup(measure) };
		g_hash_table_insert(all, g_steal_pointer(&key), series);
	}
	series->time = time;
	series->run = run;
	series->stated_error = wkl_memory_number(table, row, VARIANCE) / 100;
	wkl_spread_add(time == WKL_ABSENT ? &series->runs : &series->intervals, value);
}

static void take_metric(GHashTable *all, const struct wkl_memory_table *table, size_t row)
{
	const char *event = wkl_memory_text(table, row, EVENT);
	const char *label = wkl_memory_text(table, row, METRIC);
	enum wkl_metric_kind kind = wkl_memory_integer(table, row, METRIC_KIND);
	double value = wkl_memory_number(table, row, METRIC_VALUE);
	g_autofree char *measure = NULL;

	// A label alone may fit several events.
	if (kind == WKL_METRIC_RATE)
		measure = g_strconcat(event, label, NULL);
	else if (kind == WKL_METRIC_MISS_RATIO)
		measure = g_strconcat(event, " % ", label, NULL);
	else if (strpbrk(event, ":/"))
		measure = g_strdup_printf("%s (%s)", label, event);
	take_value(all, table, row, WKL_FIGURE_METRIC, measure ?: label, value);
}

static struct wkl_figure sum_up(const struct series *series)
{
	const struct wkl_spread *runs = &series->runs, *intervals = &series->intervals;
	double value = runs->sum / runs->count, error = wkl_spread_mean_error(runs);

	if (isnan(error))
		error = value * series->stated_error;
	if (isnan(error))
		error = value * wkl_spread_mean_error(intervals) * intervals->count /
			intervals->sum;
	return (struct wkl_figure){ series->kind, series->name, series->measure, value,
				    fabs(error) };
}

struct wkl_error *wkl_diff_read_stat(struct wkl_diff *diff, enum wkl_diff_side side)
{
	WKL_AUTO(wkl_memory_table) struct wkl_memory_table *table = wkl_memory_table_new(names);
	g_autoptr(GHashTable) all =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_series);

	table->sink.joins_tables = true; // for the column metric_kind
	WKL_TRY(wkl_diff_ask(diff, side, &wkl_stat_report,
			     (const char *const[]){ "summary", "true", NULL }, table));
	for (size_t row = 0; row < table->row_count; row++) {
		take_value(all, table, row, WKL_FIGURE_COUNT, wkl_memory_text(table, row, EVENT),
			   wkl_memory_number(table, row, VALUE));
		take_metric(all, table, row);
	}

	g_autoptr(GList) list = g_hash_table_get_values(all);

	for (const GList *link = list; link; link = link->next) {
		struct wkl_figure figure = sum_up(link->data);

		WKL_TRY(wkl_diff_add(diff, side, &figure));
	}
	return NULL;
}
