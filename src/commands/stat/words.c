#include "commands/stat/view.h"

#include "base/number.h"

#define PREFIX_STEP 1000

struct wkl_shown_metric wkl_stat_show_metric(const struct wkl_metric *metric, double value)
{
	static const char *const rates[] = { "K/sec", "M/sec", "G/sec" };
	struct wkl_shown_metric shown = { value, metric->label };

	for (size_t i = 0;
	     metric == wkl_rate_metric && i < G_N_ELEMENTS(rates) && shown.value > PREFIX_STEP; i++)
		shown = (struct wkl_shown_metric){ shown.value / PREFIX_STEP, rates[i] };
	return shown;
}

struct wkl_stat_number wkl_stat_number(double value, int decimals)
{
	char format[] = { '%', '.', (char)('0' + decimals), 'f', '\0' };
	struct wkl_stat_number number;

	if (!isfinite(value))
		number.text[0] = '\0';
	else if (!decimals && value >= 0 && value < (double)INT64_MAX)
		*wkl_put_unsigned(number.text, llrint(value), 0) = '\0';
	else
		g_ascii_formatd(number.text, sizeof(number.text), format, value);
	return number;
}

struct wkl_stat_number wkl_stat_count_words(const struct wkl_stat_line *line, int decimals)
{
	double scale = line->counter->scale, value = line->count->value * scale;

	if (line->count->state == WKL_COUNT_NOT_SUPPORTED)
		return (struct wkl_stat_number){ "<not supported>" };
	if (line->count->state == WKL_COUNT_NOT_COUNTED)
		return (struct wkl_stat_number){ "<not counted>" };
	if (line->count->state == WKL_COUNT_METRICS_ONLY)
		return (struct wkl_stat_number){ "" };
	if (decimals < 0)
		decimals = floor(scale) != scale || (*line->counter->unit && floor(value) != value)
				   ? 2
				   : 0;
	return wkl_stat_number(value, decimals);
}

bool wkl_stat_shows_cpus(const struct wkl_stat_view *view)
{
	return view->series->aggregation >= WKL_AGGREGATE_CORE;
}

void wkl_stat_append(struct wkl_stat_view *view, const char *text, enum wkl_escape language)
{
	GString *page = view->page;
	size_t start = page->len, size = strlen(text);

	g_string_set_size(page, start + size * WKL_ESCAPE_GROWTH);
	g_string_truncate(page, wkl_escape(page->str + start, text, size, language) - page->str);
}

static guint count_use(GHashTable *uses, const char *name)
{
	guint count = GPOINTER_TO_UINT(g_hash_table_lookup(uses, name)) + 1;

	g_hash_table_insert(uses, g_strdup(name), GUINT_TO_POINTER(count));
	return count;
}

void wkl_stat_name_columns(struct wkl_stat_view *view)
{
	g_autoptr(GHashTable) labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	view->headings = g_ptr_array_new_with_free_func(g_free);
	WKL_FOR_EACH (bound, &view->metrics.bound)
		count_use(labels, bound->metric->label);
	WKL_FOR_EACH (bound, &view->metrics.bound) {
		const struct wkl_counter *counter = &view->series->counters[bound->inputs[0]];
		const char *label = bound->metric->label;
		GString *heading = g_string_new(NULL);

		if (counter->cgroup)
			g_string_append_printf(heading, "%s ", counter->cgroup);
		if (bound->metric->kind != WKL_METRIC_PLAIN ||
		    GPOINTER_TO_UINT(g_hash_table_lookup(labels, label)) > 1)
			g_string_append_printf(heading, "%s ", counter->name);
		g_string_append(heading, label);

		guint use = count_use(taken, heading->str);

		if (use > 1)
			g_string_append_printf(heading, " #%u", use);
		g_ptr_array_add(view->headings, g_string_free(heading, FALSE));
	}
}
