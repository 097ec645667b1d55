/**
 * @file
 * Rows that are gathered, sorted by one of their columns and cut to the first few, as `--sort` and
 * `--top` ask.
 */
#pragma once

#include "table/table.h"

/** Set the table, and zero the rest. Texts in the rows must outlive it. */
struct wkl_ranking {
	struct wkl_table table;
	WKL_ARRAY(union wkl_cell) cells;
	size_t count;
};

/** Returns a row whose cells are all absent, or NULL if memory ran out. */
union wkl_cell *wkl_ranking_add(struct wkl_ranking *ranking);

/** Finds a column by its name, with or without "_ns", or by its title. */
struct wkl_error *wkl_ranking_find_column(const struct wkl_table *table, const char *name,
					  size_t *column);

/**
 * Writes the first @p top rows: in rising order of a text or of one of the first @p id_columns,
 * otherwise in falling order. Ties go by the ids, and then keep their order. However narrow
 * the terminal, @p column is shown.
 */
struct wkl_error *wkl_ranking_write(const struct wkl_ranking *ranking, size_t column,
				    size_t id_columns, size_t top, struct wkl_sink *sink);

/** The rows to show for `--top`: all for programs and @p screenful for people, unless given. */
size_t wkl_top_rows(int64_t top, size_t screenful, const struct wkl_sink *sink);
/** Whether people would read the share of one of @p rows as 0.0%, and gave no `--top` to see it. */
bool wkl_is_negligible(double percent, size_t rows, int64_t top, const struct wkl_sink *sink);
/** Unless @p count is 0. @p noun is in the singular, as in "smaller row". */
void wkl_say_left_out(struct wkl_sink *sink, size_t count, const char *noun);

void wkl_ranking_clear(struct wkl_ranking *ranking);
