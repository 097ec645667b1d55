/* `stat -x`: perf's fields, in perf's order. Unlike perf's, every line has all of them. */

#include "base/number.h"
#include "commands/stat/view.h"

static const char *separator_of(const struct wkl_stat_view *view)
{
	return strcmp(view->options->separator, "\\t") != 0 ? view->options->separator : "\t";
}

/* A field and the separator after it. */
static void put_field(struct wkl_stat_view *view, const char *text, bool from_outside)
{
	const char *separator = separator_of(view);
	bool quoted = strstr(text, separator) || strpbrk(text, "\"\r\n");
	GString *page = view->page;

	if (quoted)
		g_string_append_c(page, '"');
	// A spreadsheet would run these as formulas.
	if (from_outside && *text && strchr("=+-@\t\r", *text))
		g_string_append_c(page, '\'');

	size_t start = page->len;

	wkl_stat_append(view, text,
			from_outside && wkl_output_is_terminal(view->run->request->output)
				? WKL_ESCAPE_TERMINAL
				: WKL_ESCAPE_NOTHING);
	for (size_t i = start; quoted && i < page->len; i++)
		if (page->str[i] == '"')
			g_string_insert_c(page, (gssize)i++, '"');
	if (quoted)
		g_string_append_c(page, '"');
	g_string_append(page, separator);
}

static void put_text(struct wkl_stat_view *view, const char *text)
{
	put_field(view, text ?: "", true);
}

static void put_number(struct wkl_stat_view *view, double value, int decimals)
{
	put_field(view, wkl_stat_number(value, decimals).text, false);
}

static void put_lead(struct wkl_stat_view *view, const struct wkl_count *count)
{
	if (view->frame->time != WKL_UNTIMED)
		put_field(view, wkl_time_words(view->frame->time).text, false);
	else if (view->series->has_intervals && !view->options->no_csv_summary)
		put_field(view, "summary", false);
	if (view->series->aggregation)
		put_text(view, view->series->scopes[count->scope]);
	if (wkl_stat_shows_cpus(view))
		put_number(view, count->cpus, 0);
}

/* A further metric of the count leaves these fields empty: @p line is NULL. */
static void put_count(struct wkl_stat_view *view, const struct wkl_stat_line *line)
{
	put_field(view, line ? wkl_stat_count_words(line, -1).text : "", false);
	put_text(view, line ? line->counter->unit : "");
	put_text(view, line ? line->counter->name : "");
	if (view->has_cgroups)
		put_text(view, line ? line->counter->cgroup : "");
	if (view->series->has_variance) {
		// perf has 0.00% here even for a count that it does not have.
		struct wkl_stat_number variance =
			wkl_stat_number(line ? fmax(line->count->variance, 0) : NAN, 2);

		if (*variance.text)
			g_strlcat(variance.text, "%", sizeof(variance.text));
		put_field(view, variance.text, false);
	}
	put_number(view, line ? line->count->running_ns : NAN, 0);
	put_number(view, line ? line->count->running_percent : NAN, 2);
}

static void end_line(struct wkl_stat_view *view)
{
	g_string_truncate(view->page, view->page->len - strlen(separator_of(view)));
	g_string_append_c(view->page, '\n');
}

/* As in perf, a group's name stands in the place of a label, on a line before its metrics. */
static void put_group(struct wkl_stat_view *view, const struct wkl_stat_line *line)
{
	struct wkl_counter nameless = { .scale = 1 };

	put_lead(view, line->count);
	put_count(view, &(struct wkl_stat_line){ .count = line->count, .counter = &nameless });
	put_text(view, "");
	put_text(view, line->counter->name);
	end_line(view);
}

static void put_line(struct wkl_stat_view *view, const struct wkl_stat_line *line)
{
	bool is_group = line->count->state == WKL_COUNT_METRICS_ONLY;

	if (is_group)
		put_group(view, line);
	for (size_t i = 0; i < line->metric_count; i++) {
		const struct wkl_metric *metric = line->metrics[i].metric;
		struct wkl_shown_metric shown = wkl_stat_show_metric(metric, line->values[i]);
		bool is_further = i || is_group;

		put_lead(view, line->count);
		put_count(view, is_further ? NULL : line);
		put_number(view, shown.value, metric->decimals);
		put_text(view, is_further || !isnan(shown.value) ? shown.label : "");
		end_line(view);
	}
}

static void start(struct wkl_stat_view *view)
{
	if (!view->options->metric_only || view->frames_before)
		return;
	if (view->series->has_intervals)
		put_text(view, "time");
	if (view->series->aggregation)
		put_text(view, wkl_aggregation_names[view->series->aggregation]);
	if (wkl_stat_shows_cpus(view))
		put_text(view, "cpus");
	for (guint i = 0; i < view->headings->len; i++)
		put_text(view, view->headings->pdata[i]);
	g_string_append_c(view->page, '\n');
}

static void put_metric_row(struct wkl_stat_view *view, const struct wkl_count *count,
			   const double *values)
{
	put_lead(view, count);
	WKL_FOR_EACH (bound, &view->metrics.bound)
		put_number(view, *values++, bound->metric->decimals);
	g_string_append_c(view->page, '\n');
}

const struct wkl_stat_layout wkl_stat_separated = { start, put_line, put_metric_row };
