/* A result, cell by cell. */

#include "api/api.h"

void wkl_result_free(struct wkl_result *result)
{
	if (result)
		wkl_arrow_table_free((struct wkl_arrow_table *)result);
}

size_t wkl_result_rows(const struct wkl_result *result)
{
	return wkl_result_table(result)->rows;
}

size_t wkl_result_columns(const struct wkl_result *result)
{
	return wkl_result_table(result)->column_count;
}

const char *wkl_result_column_name(const struct wkl_result *result, size_t column)
{
	const struct wkl_arrow_table *table = wkl_result_table(result);

	return column < table->column_count ? table->columns[column].name : NULL;
}

enum wkl_type wkl_result_column_type(const struct wkl_result *result, size_t column)
{
	static const enum wkl_type types[] = {
		[WKL_COLUMN_INTEGER] = WKL_TYPE_INTEGER,   [WKL_COLUMN_TIME] = WKL_TYPE_TIME,
		[WKL_COLUMN_DURATION] = WKL_TYPE_DURATION, [WKL_COLUMN_BOOLEAN] = WKL_TYPE_BOOLEAN,
		[WKL_COLUMN_RATIO] = WKL_TYPE_REAL,	   [WKL_COLUMN_PERCENT] = WKL_TYPE_REAL,
		[WKL_COLUMN_TEXT] = WKL_TYPE_TEXT,	   [WKL_COLUMN_VALUES] = WKL_TYPE_JSON,
		[WKL_COLUMN_STYLE] = WKL_TYPE_INTEGER,
	};
	const struct wkl_arrow_table *table = wkl_result_table(result);

	return column < table->column_count ? types[table->columns[column].type] : WKL_TYPE_NONE;
}

size_t wkl_result_find_column(const struct wkl_result *result, const char *name)
{
	const struct wkl_arrow_table *table = wkl_result_table(result);

	for (size_t i = 0; i < table->column_count; i++)
		if (!strcmp(table->columns[i].name, name))
			return i;
	return WKL_NO_COLUMN;
}

/* The array that holds the cell, if that exists, has this layout and is known. */
static const struct wkl_arrow_array *find_array(const struct wkl_result *result, size_t row,
						size_t column, enum wkl_arrow_layout layout)
{
	const struct wkl_arrow_table *table = wkl_result_table(result);

	if (row >= table->rows || column >= table->column_count ||
	    table->columns[column].layout != layout)
		return NULL;

	const struct wkl_arrow_array *array =
		&table->chunks.items[row / WKL_ARROW_CHUNK_ROWS]->arrays[column];

	return wkl_arrow_bit(array->known, row % WKL_ARROW_CHUNK_ROWS) ? array : NULL;
}

bool wkl_result_integer(const struct wkl_result *result, size_t row, size_t column, int64_t *value)
{
	const struct wkl_arrow_array *array = find_array(result, row, column, WKL_ARROW_INT64);

	if (array)
		*value = ((const int64_t *)array->values)[row % WKL_ARROW_CHUNK_ROWS];
	else if ((array = find_array(result, row, column, WKL_ARROW_BITS)))
		*value = wkl_arrow_bit(array->values, row % WKL_ARROW_CHUNK_ROWS);
	return array;
}

bool wkl_result_real(const struct wkl_result *result, size_t row, size_t column, double *value)
{
	const struct wkl_arrow_array *array = find_array(result, row, column, WKL_ARROW_FLOAT64);

	if (array)
		*value = ((const double *)array->values)[row % WKL_ARROW_CHUNK_ROWS];
	return array;
}

bool wkl_result_text(const struct wkl_result *result, size_t row, size_t column, const char **text,
		     size_t *length)
{
	const struct wkl_arrow_array *array = find_array(result, row, column, WKL_ARROW_LARGE_UTF8);

	if (!array)
		return false;

	const int64_t *offsets = (const int64_t *)array->values + row % WKL_ARROW_CHUNK_ROWS;

	*text = array->text.items + offsets[0];
	*length = offsets[1] - offsets[0];
	return true;
}
