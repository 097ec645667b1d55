#include "report/ranking.h"

#include "base/number.h"

#include <string.h>

#define LEAST_SHOWN_PERCENT 0.05

static union wkl_cell absent_cell(enum wkl_column_type type)
{
	if (type == WKL_COLUMN_RATIO || type == WKL_COLUMN_PERCENT)
		return (union wkl_cell){ .real = NAN };
	return (union wkl_cell){ .integer = type < WKL_COLUMN_RATIO ? WKL_ABSENT : 0 };
}

union wkl_cell *wkl_ranking_add(struct wkl_ranking *ranking)
{
	size_t width = ranking->table.column_count;

	if (!wkl_array_reserve(&ranking->cells, (ranking->count + 1) * width))
		return NULL;

	union wkl_cell *row = ranking->cells.items + ranking->count++ * width;

	for (size_t i = 0; i < width; i++)
		row[i] = absent_cell(ranking->table.columns[i].type);
	return row;
}

struct wkl_error *wkl_ranking_find_column(const struct wkl_table *table, const char *name,
					  size_t *column)
{
	g_autofree char *with_unit = g_strconcat(name, "_ns", NULL);
	g_autoptr(GString) known = g_string_new(NULL);

	for (size_t i = 0; i < table->column_count; i++) {
		const struct wkl_column *candidate = &table->columns[i];

		if (!candidate->name || candidate->is_key)
			continue;
		if (!strcmp(candidate->name, name) || !strcmp(candidate->name, with_unit) ||
		    !g_ascii_strcasecmp(candidate->title ?: "\n", name)) {
			*column = i;
			return NULL;
		}
		if (!candidate->names_host)
			g_string_append_printf(known, " %s", candidate->name);
		if (g_str_has_suffix(known->str, "_ns"))
			g_string_truncate(known, known->len - strlen("_ns"));
	}
	return wkl_error_usage("--sort '%s': choose one of%s", name, known->str);
}

struct order {
	const struct wkl_ranking *ranking;
	size_t column, id_columns;
};

static int compare_cells(const struct order *order, size_t column, const union wkl_cell *left,
			 const union wkl_cell *right)
{
	union wkl_cell a = left[column], b = right[column];
	enum wkl_column_type type = order->ranking->table.columns[column].type;

	if (type == WKL_COLUMN_TEXT)
		return g_strcmp0(a.text ? a.text->bytes : NULL, b.text ? b.text->bytes : NULL);
	if (type == WKL_COLUMN_RATIO || type == WKL_COLUMN_PERCENT)
		return WKL_COMPARE(!!isnan(a.real), !!isnan(b.real)) ?: WKL_COMPARE(b.real, a.real);
	return column < order->id_columns ? WKL_COMPARE(a.integer, b.integer)
					  : WKL_COMPARE(b.integer, a.integer);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const union wkl_cell *a = *(const union wkl_cell *const *)left,
			     *b = *(const union wkl_cell *const *)right;
	const struct order *order = context;
	int result = compare_cells(order, order->column, a, b);

	for (size_t i = 0; !result && i < order->id_columns; i++)
		result = compare_cells(order, i, a, b);
	return result ?: WKL_COMPARE(a, b);
}

struct wkl_error *wkl_ranking_write(const struct wkl_ranking *ranking, size_t column,
				    size_t id_columns, size_t top, struct wkl_sink *sink)
{
	g_autofree const union wkl_cell **rows =
		wkl_try_new(const union wkl_cell *, ranking->count + 1);
	struct order order = { ranking, column, id_columns };
	struct wkl_table table = ranking->table;
	struct wkl_column columns[WKL_MAX_COLUMNS];
	size_t width = table.column_count;

	WKL_TRY_ALLOC(rows);
	for (size_t i = 0; i < ranking->count; i++)
		rows[i] = ranking->cells.items + i * width;
	qsort_r((void *)rows, ranking->count, sizeof(const union wkl_cell *), compare_rows, &order);
	memcpy(columns, table.columns, width * sizeof(*columns));
	columns[column].expendable = 0;
	table.columns = columns;
	WKL_TRY(wkl_sink_begin(sink, &table));
	for (size_t i = 0; i < MIN(top, ranking->count); i++)
		memcpy(wkl_sink_row(sink), rows[i], width * sizeof(union wkl_cell));
	return wkl_sink_end(sink);
}

size_t wkl_top_rows(int64_t top, size_t screenful, const struct wkl_sink *sink)
{
	if (top > 0)
		return top;
	return top && sink->for_people ? screenful : SIZE_MAX;
}

bool wkl_is_negligible(double percent, size_t rows, int64_t top, const struct wkl_sink *sink)
{
	// Where thousands of rows share the whole, each is small and yet they are the answer.
	return sink->for_people && top < 0 && fabs(percent) < LEAST_SHOWN_PERCENT &&
	       fabs(percent) * (double)rows < 50;
}

void wkl_say_left_out(struct wkl_sink *sink, size_t count, const char *noun)
{
	if (count)
		wkl_sink_say(sink, "Not shown: %zu %s%s%s.", count, noun, wkl_plural(count),
			     wkl_advice(sink, " (--top 0 shows all)", ""));
}

void wkl_ranking_clear(struct wkl_ranking *ranking)
{
	wkl_array_clear(&ranking->cells);
}
