/* `stat -j`: perf's keys, in perf's order. What is not known is left out. */

#include "base/number.h"
#include "commands/stat/view.h"

#define DECIMALS 6

static void put_string(struct wkl_stat_view *view, const char *text)
{
	g_string_append_c(view->page, '"');
	wkl_stat_append(view, text, WKL_ESCAPE_JSON);
	g_string_append_c(view->page, '"');
}

static void put_key(struct wkl_stat_view *view, const char *key)
{
	if (view->page->str[view->page->len - 1] != '{')
		g_string_append(view->page, ", ");
	put_string(view, key);
	g_string_append(view->page, " : ");
}

static void put_text(struct wkl_stat_view *view, const char *key, const char *text)
{
	put_key(view, key);
	put_string(view, text);
}

static void put_number(struct wkl_stat_view *view, const char *key, double value, int decimals)
{
	if (!isfinite(value))
		return;
	put_key(view, key);
	g_string_append(view->page, wkl_stat_number(value, decimals).text);
}

static void open_object(struct wkl_stat_view *view, const struct wkl_count *count)
{
	enum wkl_aggregation aggregation = view->series->aggregation;
	const char *scope = view->series->scopes[count->scope];

	g_string_append_c(view->page, '{');
	if (view->frame->time != WKL_UNTIMED) {
		put_key(view, "interval");
		g_string_append(view->page, wkl_time_words(view->frame->time).text);
	}
	if (aggregation == WKL_AGGREGATE_CPU && g_str_has_prefix(scope, "CPU"))
		scope += strlen("CPU");
	if (aggregation)
		put_text(view, wkl_aggregation_names[aggregation], scope);
	if (wkl_stat_shows_cpus(view))
		put_number(view, "aggregate-number", count->cpus, 0);
}

static void put_count(struct wkl_stat_view *view, const struct wkl_stat_line *line)
{
	if (line->count->state == WKL_COUNT_METRICS_ONLY) {
		put_text(view, "metricgroup", line->counter->name);
	} else {
		put_text(view, "counter-value", wkl_stat_count_words(line, DECIMALS).text);
		put_text(view, "unit", line->counter->unit);
		put_text(view, "event", line->counter->name);
	}
	if (view->has_cgroups)
		put_text(view, "cgroup", line->counter->cgroup ?: "");
	put_number(view, "variance", line->count->variance, 2);
	put_number(view, "event-runtime", line->count->running_ns, 0);
	put_number(view, "pcnt-running", line->count->running_percent, 2);
}

static void put_line(struct wkl_stat_view *view, const struct wkl_stat_line *line)
{
	static const char *const verdicts[] = { "good", "less good", "nearly bad", "bad" };

	for (size_t i = 0; i < line->metric_count; i++) {
		const struct wkl_metric *metric = line->metrics[i].metric;
		struct wkl_shown_metric shown = wkl_stat_show_metric(metric, line->values[i]);

		open_object(view, line->count);
		if (!i)
			put_count(view, line);
		put_number(view, "metric-value", shown.value, DECIMALS);
		if (i || line->count->state == WKL_COUNT_METRICS_ONLY || !isnan(shown.value))
			put_text(view, "metric-unit", shown.label);
		if (metric->thresholds[0] && !isnan(shown.value))
			put_text(view, "metric-threshold",
				 verdicts[wkl_metric_severity(metric, shown.value)]);
		g_string_append(view->page, "}\n");
	}
}

static void put_metric_row(struct wkl_stat_view *view, const struct wkl_count *count,
			   const double *values)
{
	open_object(view, count);
	for (guint i = 0; i < view->headings->len; i++)
		put_text(view, view->headings->pdata[i],
			 isnan(values[i]) ? "none" : wkl_stat_number(values[i], DECIMALS).text);
	g_string_append(view->page, "}\n");
}

const struct wkl_stat_layout wkl_stat_json = { .line = put_line, .metric_row = put_metric_row };
