/**
 * @file
 * A sink that keeps some columns of one table, so that a report can read another.
 */
#pragma once

#include "table/table.h"

struct wkl_memory_table;

typedef struct wkl_error *wkl_row_taker(void *context, const struct wkl_memory_table *table,
					size_t row);

/** Its texts are interned, and last as long as it does. */
struct wkl_memory_table {
	struct wkl_sink sink;
	const char *const *names;
	size_t width, row_count;
	/** For each of `names`, its place in the report's table, or -1 if that lacks it. */
	int sources[WKL_MAX_COLUMNS];
	WKL_ARRAY(union wkl_cell) cells;
	struct wkl_texts texts;
	struct wkl_rows batch;
	/** Optional. It is given each row in turn, and none is kept. */
	wkl_row_taker *take;
	void *context;
};

/** @p names, of columns of numbers or texts, ends with NULL and is borrowed. */
struct wkl_memory_table *wkl_memory_table_new(const char *const *names);
void wkl_memory_table_free(struct wkl_memory_table *table);
WKL_DEFINE_AUTO(wkl_memory_table)

/* A column is a place in `names`. One that the table lacks is absent throughout. */

static inline union wkl_cell wkl_memory_cell(const struct wkl_memory_table *table, size_t row,
					     size_t column)
{
	return table->cells.items[row * table->width + column];
}

/** Any number, or NAN. */
double wkl_memory_number(const struct wkl_memory_table *table, size_t row, size_t column);
/** A whole number exactly, or WKL_ABSENT. */
int64_t wkl_memory_integer(const struct wkl_memory_table *table, size_t row, size_t column);
/** "" if it is absent. */
const char *wkl_memory_text(const struct wkl_memory_table *table, size_t row, size_t column);
