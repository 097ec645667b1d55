/**
 * @file
 * A sink that writes tables into a new SQLite database. A cell that is not known is NULL.
 */
#pragma once

#include "base/output.h"
#include "base/pool.h"
#include "table/table.h"

/** Borrows the pool and the output, which is a database only after wkl_database_finish(). */
struct wkl_error *wkl_database_new(struct wkl_output *output, struct wkl_pool *pool,
				   struct wkl_sink **sink);
/** Names the tables that begin from now on, and borrows the name. Tables of one name are joined. */
void wkl_database_name_tables(struct wkl_sink *sink, const char *name);
/** Between tables. */
struct wkl_error *wkl_database_index(struct wkl_sink *sink, const char *table, const char *column);
struct wkl_error *wkl_database_finish(struct wkl_sink *sink);
