#include "table/table.h"

#include <string.h>

void wkl_rows_init(struct wkl_rows *rows, size_t capacity, const struct wkl_table *table)
{
	rows->capacity = capacity;
	rows->cells = g_new(union wkl_cell, capacity * table->column_count);
}

void wkl_rows_reset(struct wkl_rows *rows)
{
	rows->count = 0;
	wkl_arena_reset(&rows->arena);
}

void wkl_rows_clear(struct wkl_rows *rows)
{
	g_free(rows->cells);
	wkl_arena_clear(&rows->arena);
	*rows = (struct wkl_rows){ 0 };
}

struct wkl_error *wkl_sink_begin(struct wkl_sink *sink, const struct wkl_table *table)
{
	g_assert(table->column_count <= WKL_MAX_COLUMNS);
	WKL_TRY(wkl_sink_check(sink));
	memcpy(sink->columns, table->columns, table->column_count * sizeof(*table->columns));
	for (size_t i = 0; i < table->column_count; i++)
		if ((sink->columns[i].names_host && !sink->shows_hosts) ||
		    (sink->columns[i].is_key && !sink->joins_tables))
			sink->columns[i].name = sink->columns[i].title = NULL;
	sink->table = *table;
	sink->table.columns = sink->columns;
	return sink->ops->begin(sink);
}

void wkl_sink_flush(struct wkl_sink *sink)
{
	wkl_error_keep_first(&sink->error, sink->ops->take_rows(sink));
}

const struct wkl_text *wkl_sink_text(struct wkl_sink *sink, const char *text)
{
	const struct wkl_text *copy =
		text ? wkl_text_new(&sink->rows->arena, text, SIZE_MAX) : NULL;

	if (text && !copy)
		wkl_error_keep_first(&sink->error, wkl_error_no_memory());
	return copy;
}

const struct wkl_text *wkl_sink_printf(struct wkl_sink *sink, const char *format, ...)
{
	g_autofree char *text = WKL_FORMAT_ARGUMENTS(format);

	return wkl_sink_text(sink, text);
}

struct wkl_error *wkl_sink_end(struct wkl_sink *sink)
{
	if (!sink->error)
		sink->error = sink->ops->end(sink);
	wkl_sink_abandon(sink);
	return wkl_sink_check(sink);
}

void wkl_sink_say(struct wkl_sink *sink, const char *format, ...)
{
	if (!sink->for_people)
		return;

	g_autofree char *line = WKL_FORMAT_ARGUMENTS(format);

	wkl_error_keep_first(&sink->error, sink->ops->say(sink, line));
}

void wkl_sink_say_of(struct wkl_sink *sink, const struct wkl_subject *subject, const char *line)
{
	sink->subject = subject;
	wkl_sink_say(sink, "%s", line);
	sink->subject = NULL;
}

void wkl_sink_blank_line(struct wkl_sink *sink)
{
	wkl_sink_say(sink, "%s", "");
}

void wkl_sink_abandon(struct wkl_sink *sink)
{
	sink->ops->abandon(sink);
}

void wkl_sink_free(struct wkl_sink *sink)
{
	wkl_sink_abandon(sink);
	wkl_error_free(sink->error);
	if (sink->ops->free)
		sink->ops->free(sink);
	else
		g_free(sink);
}
