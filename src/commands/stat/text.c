/* `stat` for people, laid out as perf does it. */

#include "base/number.h"
#include "commands/stat/view.h"

#define TIME_WIDTH 16
#define CPUS_WIDTH 4
#define COUNT_WIDTH 18
#define METRIC_WIDTH 8
#define LABEL_WIDTH 26
#define COLUMN_WIDTH 10
#define RATE_WIDTH 19
#define GROUP_SIZE 3
#define FOLD_INDENT 8
#define METRIC_ROOM (METRIC_WIDTH + (int)strlen("# % "))

/* A negative @p width aligns to the left. */
static void put_padded(struct wkl_stat_view *view, const char *text, int width)
{
	GString *page = view->page;
	size_t start = page->len;

	wkl_stat_append(view, text, WKL_ESCAPE_TERMINAL);

	size_t size = page->len - start;
	int padding = ABS(width) - wkl_display_width(page->str + start, size);

	if (padding > 0) {
		g_string_set_size(page, page->len + padding);
		if (width > 0)
			memmove(page->str + start + padding, page->str + start, size);
		memset(page->str + start + (width > 0 ? 0 : size), ' ', padding);
	}
}

static void put_cell(struct wkl_stat_view *view, const char *text, int width)
{
	put_padded(view, text, width);
	g_string_append_c(view->page, ' ');
}

static void end_line(struct wkl_stat_view *view)
{
	GString *page = view->page;

	while (page->len && page->str[page->len - 1] == ' ')
		g_string_truncate(page, page->len - 1);
	g_string_append_c(page, '\n');
}

/* Goes on in a further line unless the terminal has room for @p needed after @p column. */
static int make_room(struct wkl_stat_view *view, int column, int needed)
{
	int width = view->run->sink->width;

	if (!width || column <= FOLD_INDENT || column + needed <= width)
		return column + needed;
	end_line(view);
	put_padded(view, "", FOLD_INDENT);
	return FOLD_INDENT + needed;
}

/* The line must have no colours yet. */
static int current_column(const struct wkl_stat_view *view)
{
	const GString *page = view->page;
	const char *newline = memrchr(page->str, '\n', page->len);
	const char *line = newline ? newline + 1 : page->str;

	return wkl_display_width(line, page->str + page->len - line);
}

static struct wkl_stat_number grouped(const struct wkl_stat_view *view,
				      struct wkl_stat_number number)
{
	char *digits = number.text + (number.text[0] == '-');
	size_t left = strspn(digits, G_CSET_DIGITS);

	if (!view->groups_digits || left > sizeof(number.text) / 2)
		return number;
	while (left > GROUP_SIZE) {
		left -= GROUP_SIZE;
		memmove(digits + left + 1, digits + left, strlen(digits + left) + 1);
		digits[left] = ',';
	}
	return number;
}

/* A percent sign hangs out after the @p width. */
static void put_metric(struct wkl_stat_view *view, const struct wkl_metric *metric, double value,
		       int width)
{
	static const char *const colours[] = { NULL, "\033[33m", "\033[35m", "\033[31m" };
	const char *colour =
		view->run->sink->shows_colour ? colours[wkl_metric_severity(metric, value)] : NULL;

	g_string_append(view->page, colour ?: "");
	put_padded(view,
		   isnan(value) ? "-"
				: grouped(view, wkl_stat_number(value, metric->decimals)).text,
		   width);
	g_string_append_c(view->page, metric->percent && !isnan(value) ? '%' : ' ');
	g_string_append(view->page, colour ? "\033[0m " : " ");
}

static void put_lead(struct wkl_stat_view *view, const struct wkl_count *count)
{
	if (view->frame->time != WKL_UNTIMED)
		put_cell(view, wkl_time_words(view->frame->time).text, TIME_WIDTH);
	if (view->series->aggregation)
		put_cell(view, view->series->scopes[count->scope], -view->widths.scope);
	if (wkl_stat_shows_cpus(view))
		put_cell(view, wkl_stat_number(count->cpus, 0).text, CPUS_WIDTH);
}

static void put_names(struct wkl_stat_view *view, const char *count, const char *unit,
		      const char *event, const char *cgroup)
{
	put_cell(view, count, COUNT_WIDTH);
	put_cell(view, unit, -view->widths.unit);
	put_cell(view, event, -view->widths.event);
	if (view->has_cgroups)
		put_cell(view, cgroup ?: "", -view->widths.cgroup);
}

static void put_variance(struct wkl_stat_view *view, double variance)
{
	if (variance > 0)
		g_string_append_printf(view->page, " ( +-%6s%% ) ",
				       wkl_stat_number(variance, 2).text);
}

static int trailer_width(const struct wkl_count *count)
{
	return (int)((count->variance > 0 ? strlen(" ( +-100.00% ) ") : 0) +
		     (count->running_percent < 100 ? strlen(" (99.99%)") : 0));
}

static void put_line(struct wkl_stat_view *view, const struct wkl_stat_line *line)
{
	const struct wkl_count *count = line->count;
	const struct wkl_counter *counter = line->counter;
	bool is_group = count->state == WKL_COUNT_METRICS_ONLY;

	for (size_t i = 0; i < line->metric_count; i++) {
		const struct wkl_metric *metric = line->metrics[i].metric;
		struct wkl_shown_metric shown = wkl_stat_show_metric(metric, line->values[i]);

		if (i && count->state != WKL_COUNT_COUNTED && !is_group && isnan(shown.value))
			continue;
		put_lead(view, count);
		if (i)
			put_names(view, "", "", "", "");
		else
			put_names(view, grouped(view, wkl_stat_count_words(line, -1)).text,
				  counter->unit, counter->name, counter->cgroup);

		bool has_metric = i || is_group || !isnan(shown.value);
		int trailer = i ? 0 : trailer_width(count), label_width = LABEL_WIDTH;
		int column = current_column(view), width = view->run->sink->width;

		if (width && column + METRIC_ROOM + LABEL_WIDTH + trailer > width)
			label_width = has_metric
					      ? wkl_display_width(shown.label, strlen(shown.label))
					      : -METRIC_ROOM;
		if (has_metric || trailer)
			make_room(view, column, METRIC_ROOM + label_width + trailer);
		if (has_metric) {
			g_string_append(view->page, "# ");
			put_metric(view, metric, shown.value, METRIC_WIDTH);
			put_padded(view, shown.label, -label_width);
		} else {
			put_padded(view, "", METRIC_ROOM + label_width);
		}
		if (!i)
			put_variance(view, count->variance);
		if (!i && count->running_percent < 100)
			g_string_append_printf(view->page, " (%s%%)",
					       wkl_stat_number(count->running_percent, 2).text);
		end_line(view);
	}
}

static int column_width(const struct wkl_stat_view *view, size_t column)
{
	bool is_rate = view->metrics.bound.items[column].metric == wkl_rate_metric;

	return (int)MAX(strlen(view->headings->pdata[column]), is_rate ? RATE_WIDTH : COLUMN_WIDTH);
}

static void put_metric_row(struct wkl_stat_view *view, const struct wkl_count *count,
			   const double *values)
{
	put_lead(view, count);

	int column = current_column(view);

	for (size_t i = 0; i < view->metrics.bound.count; i++) {
		column = make_room(view, column, column_width(view, i) + 2);
		put_metric(view, view->metrics.bound.items[i].metric, values[i],
			   column_width(view, i));
	}
	end_line(view);
}

static void put_headings(struct wkl_stat_view *view)
{
	if (view->frame->time != WKL_UNTIMED) {
		g_string_append_c(view->page, '#');
		put_cell(view, "time", TIME_WIDTH - 1);
	}
	if (view->series->aggregation)
		put_cell(view, wkl_aggregation_names[view->series->aggregation],
			 -view->widths.scope);
	if (wkl_stat_shows_cpus(view))
		put_cell(view, "cpus", CPUS_WIDTH);
	if (!view->options->metric_only)
		put_names(view, "counts", "unit", "events", "cgroup");
	for (guint i = 0; view->options->metric_only && i < view->headings->len; i++) {
		make_room(view, current_column(view), column_width(view, i) + 2);
		put_padded(view, view->headings->pdata[i], column_width(view, i));
		g_string_append(view->page, "  ");
	}
	end_line(view);
}

static void widen(int *width, const char *text)
{
	const size_t widest = 60;

	*width = MAX(*width, (int)MIN(strlen(text ?: ""), widest));
}

static void measure(struct wkl_stat_view *view)
{
	const struct wkl_count_series *series = view->series;

	view->widths = (struct wkl_stat_widths){ .scope = 6, .unit = 4, .event = 24, .cgroup = 6 };
	for (size_t i = 0; i < series->scope_count; i++)
		widen(&view->widths.scope, series->scopes[i]);
	for (size_t i = 0; i < series->counter_count; i++) {
		widen(&view->widths.unit, series->counters[i].unit);
		widen(&view->widths.event, series->counters[i].name);
		widen(&view->widths.cgroup, series->counters[i].cgroup);
	}
}

/* As in perf, the locale of a country does, and C does not. Its name is enough to tell. */
static bool locale_groups_digits(void)
{
	const char *name = g_getenv("LC_ALL");

	if (!name || !*name)
		name = g_getenv("LC_NUMERIC");
	if (!name || !*name)
		name = g_getenv("LANG");
	return name && strchr(name, '_');
}

static void start(struct wkl_stat_view *view)
{
	if (!view->frames_before) {
		measure(view);
		view->groups_digits = !view->options->no_big_numbers && locale_groups_digits();
	}
	if (view->frame->time != WKL_UNTIMED) {
		if (!view->frames_before)
			put_headings(view);
		return;
	}
	g_string_append(view->page, "\n Performance counter stats");
	if (view->series->title) {
		g_string_append(view->page, " for ");
		put_padded(view, view->series->title, 0);
	}
	if (view->frame->runs > 1)
		g_string_append_printf(view->page, " (%u runs)", view->frame->runs);
	g_string_append(view->page, ":\n\n");
	if (view->options->metric_only)
		put_headings(view);
}

static void put_seconds(struct wkl_stat_view *view, int64_t time, const char *what)
{
	if (time != WKL_UNTIMED)
		g_string_append_printf(view->page, "%*s seconds %s\n", COUNT_WIDTH,
				       wkl_time_words(time).text, what);
}

static void finish(struct wkl_stat_view *view)
{
	const struct wkl_count_frame *frame = view->frame;
	const struct wkl_run_times *times = &frame->times;

	if (frame->time != WKL_UNTIMED)
		return;
	end_line(view);
	if (times->elapsed == WKL_UNTIMED)
		return;
	put_cell(view, wkl_time_words(times->elapsed).text, COUNT_WIDTH);
	if (isfinite(frame->elapsed_variance))
		g_string_append_printf(view->page, "+- %s ",
				       wkl_stat_number((double)times->elapsed / WKL_SECOND *
							       frame->elapsed_variance / 100,
						       9)
					       .text);
	g_string_append(view->page, "seconds time elapsed ");
	if (frame->elapsed_is_inferred)
		g_string_append(view->page, "(about: from perf's CPUs utilized)");
	put_variance(view, frame->elapsed_variance);
	end_line(view);
	end_line(view);
	put_seconds(view, times->user, "user");
	put_seconds(view, times->system, "sys");
	if (times->user != WKL_UNTIMED)
		end_line(view);
}

const struct wkl_stat_layout wkl_stat_text = { start, put_line, put_metric_row, finish };
