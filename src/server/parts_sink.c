/* The sink that gives the page a report's prose and tables, with numbers that it can sort. */

#include "server/answers.h"

#define BATCH_ROWS 256
#define MAX_TABLE_ROWS 5000

/** It owns its texts. */
struct held_row {
	size_t width;
	const struct wkl_column *columns;
	union wkl_cell cells[];
};

struct parts_sink {
	struct wkl_sink sink;
	struct wkl_json *json;
	int64_t origin;
	/** As in struct wkl_answer. */
	GArray *instances;
	/** Of the current table, with those that are cut. */
	size_t row_count;
	struct wkl_table_order order;
	size_t table_count;
	/** If the current table is the one to sort: its first rows so far, and the column. */
	GSequence *held;
	size_t key;
	struct wkl_rows rows;
	union wkl_cell cells[BATCH_ROWS * WKL_MAX_COLUMNS];
};

/* NULL if it is left out. */
static const char *type_name(const struct wkl_column *column)
{
	static const char *const names[] = {
		[WKL_COLUMN_INTEGER] = "integer",   [WKL_COLUMN_TIME] = "time",
		[WKL_COLUMN_DURATION] = "duration", [WKL_COLUMN_BOOLEAN] = "text",
		[WKL_COLUMN_RATIO] = "real",	    [WKL_COLUMN_PERCENT] = "percent",
		[WKL_COLUMN_TEXT] = "text",
	};

	return (column->name || column->title) && column->type < G_N_ELEMENTS(names)
		       ? names[column->type]
		       : NULL;
}

static void free_row(void *held)
{
	struct held_row *row = held;

	for (size_t i = 0; i < row->width; i++)
		if (row->columns[i].type == WKL_COLUMN_TEXT)
			g_free((void *)row->cells[i].text);
	g_free(row);
}

static struct wkl_error *begin(struct wkl_sink *sink)
{
	struct parts_sink *parts = (struct parts_sink *)sink;
	struct wkl_json *json = parts->json;
	const char *group = NULL;
	bool sorts = parts->table_count++ == parts->order.table && parts->order.given;
	size_t shown = 0;

	parts->row_count = 0;
	sink->rows = &parts->rows;
	wkl_json_open(json, NULL, '{');
	wkl_json_open(json, "table", '{');
	wkl_json_text(json, "name", sink->table.name);
	wkl_json_open(json, "columns", '[');
	for (size_t i = 0; i < sink->table.column_count; i++) {
		const struct wkl_column *column = &sink->columns[i];

		group = column->heading ?: group;
		if (!type_name(column))
			continue;
		if (shown++ == parts->order.column && sorts) {
			parts->held = g_sequence_new(free_row);
			parts->key = i;
		}
		wkl_json_open(json, NULL, '{');
		wkl_json_text(json, "name", column->name);
		wkl_json_text(json, "heading", column->title);
		if (group && *group)
			wkl_json_text(json, "group", group);
		wkl_json_text(json, "type", type_name(column));
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	wkl_json_open(json, "rows", '[');
	return NULL;
}

static void write_cell(const struct parts_sink *parts, enum wkl_column_type type,
		       union wkl_cell cell)
{
	if (type == WKL_COLUMN_TEXT)
		wkl_json_text(parts->json, NULL, cell.text ? cell.text->bytes : NULL);
	else if (type == WKL_COLUMN_RATIO || type == WKL_COLUMN_PERCENT)
		wkl_json_real(parts->json, NULL, cell.real);
	else if (cell.integer == WKL_ABSENT)
		wkl_json_text(parts->json, NULL, NULL);
	else if (type == WKL_COLUMN_BOOLEAN)
		wkl_json_text(parts->json, NULL, cell.integer ? "yes" : "no");
	else
		wkl_json_integer(parts->json, NULL,
				 cell.integer - (type == WKL_COLUMN_TIME ? parts->origin : 0));
}

static void abandon(struct wkl_sink *sink)
{
	wkl_rows_reset(&((struct parts_sink *)sink)->rows);
}

static void write_row(const struct parts_sink *parts, const union wkl_cell *cells)
{
	const struct wkl_column *columns = parts->sink.columns;

	wkl_json_open(parts->json, NULL, '[');
	for (size_t i = 0; i < parts->sink.table.column_count; i++)
		if (type_name(&columns[i]))
			write_cell(parts, columns[i].type, cells[i]);
	wkl_json_close(parts->json, ']');
}

/* Empty cells go last in either direction. */
static int compare_cells(const struct parts_sink *parts, union wkl_cell x, union wkl_cell y)
{
	enum wkl_column_type type = parts->sink.columns[parts->key].type;
	int direction = parts->order.falling ? -1 : 1;

	if (type == WKL_COLUMN_TEXT)
		return x.text && y.text
			       ? direction * g_ascii_strcasecmp(x.text->bytes, y.text->bytes)
			       : !x.text - !y.text;
	if (type == WKL_COLUMN_RATIO || type == WKL_COLUMN_PERCENT)
		return !isfinite(x.real) - !isfinite(y.real)
			       ?: direction * WKL_COMPARE(x.real, y.real);
	return (x.integer == WKL_ABSENT) - (y.integer == WKL_ABSENT)
		       ?: direction * WKL_COMPARE(x.integer, y.integer);
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct parts_sink *parts = context;

	return compare_cells(parts, ((const struct held_row *)a)->cells[parts->key],
			     ((const struct held_row *)b)->cells[parts->key]);
}

static void hold_row(struct parts_sink *parts, const union wkl_cell *cells, bool is_full)
{
	size_t width = parts->sink.table.column_count;

	if (is_full) {
		GSequenceIter *last = g_sequence_iter_prev(g_sequence_get_end_iter(parts->held));
		const struct held_row *worst = g_sequence_get(last);

		if (compare_cells(parts, cells[parts->key], worst->cells[parts->key]) >= 0)
			return;
		g_sequence_remove(last);
	}

	struct held_row *row = g_malloc(sizeof(*row) + width * sizeof(*cells));

	*row = (struct held_row){ .width = width, .columns = parts->sink.columns };
	for (size_t i = 0; i < width; i++) {
		row->cells[i] = cells[i];
		if (row->columns[i].type == WKL_COLUMN_TEXT && cells[i].text)
			row->cells[i].text = g_memdup2(
				cells[i].text, sizeof(struct wkl_text) + cells[i].text->length + 1);
	}
	g_sequence_insert_sorted(parts->held, row, compare_rows, parts);
}

static void write_held_row(void *row, void *parts)
{
	write_row(parts, ((const struct held_row *)row)->cells);
}

static struct wkl_error *take_rows(struct wkl_sink *sink)
{
	struct parts_sink *parts = (struct parts_sink *)sink;

	for (size_t row = 0; row < parts->rows.count; row++) {
		const union wkl_cell *cells = parts->cells + row * sink->table.column_count;
		bool is_full = parts->row_count + row >= MAX_TABLE_ROWS;

		if (parts->held)
			hold_row(parts, cells, is_full);
		else if (!is_full)
			write_row(parts, cells);
	}
	parts->row_count += parts->rows.count;
	abandon(sink);
	return NULL;
}

static struct wkl_error *end(struct wkl_sink *sink)
{
	struct parts_sink *parts = (struct parts_sink *)sink;

	WKL_TRY(take_rows(sink));
	if (parts->held)
		g_sequence_foreach(parts->held, write_held_row, parts);
	g_clear_pointer(&parts->held, g_sequence_free);
	wkl_json_close(parts->json, ']');
	wkl_json_boolean(parts->json, "cut", parts->row_count > MAX_TABLE_ROWS);
	wkl_json_close(parts->json, '}');
	wkl_json_close(parts->json, '}');
	return NULL;
}

static void write_subject(const struct parts_sink *parts, const struct wkl_subject *subject)
{
	struct wkl_json *json = parts->json;

	wkl_json_open(json, "subject", '{');
	wkl_json_text(json, "cause", subject->cause);
	wkl_json_text(json, "on", subject->on);
	wkl_json_text(json, "span", subject->span);
	wkl_json_boolean(json, "isSeen", subject->is_seen);
	if (subject->thread && parts->instances)
		g_array_append_vals(parts->instances,
				    &(struct wkl_explained){ .thread = subject->thread,
							     .window = { .from = subject->start,
									 .to = subject->end } },
				    1);
	if (subject->thread) {
		wkl_json_open(json, "worst", '{');
		wkl_json_integer(json, "thread", subject->thread);
		wkl_json_integer(json, "start", subject->start - parts->origin);
		wkl_json_integer(json, "end", subject->end - parts->origin);
		wkl_json_open(json, "focus", '[');
		WKL_JSON_INTEGERS(json, subject->focus_start - parts->origin,
				  subject->focus_end - parts->origin);
		wkl_json_close(json, ']');
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, '}');
}

static struct wkl_error *say(struct wkl_sink *sink, const char *line)
{
	const struct parts_sink *parts = (struct parts_sink *)sink;
	struct wkl_json *json = parts->json;

	if (*line) {
		wkl_json_open(json, NULL, '{');
		wkl_json_text(json, "text", line);
		if (sink->subject)
			write_subject(parts, sink->subject);
		wkl_json_close(json, '}');
	}
	return NULL;
}

static void free_sink(struct wkl_sink *sink)
{
	struct parts_sink *parts = (struct parts_sink *)sink;

	g_clear_pointer(&parts->held, g_sequence_free);
	wkl_arena_clear(&parts->rows.arena);
	g_free(sink);
}

struct wkl_sink *wkl_parts_sink_new(struct wkl_answer *answer, struct wkl_table_order order)
{
	static const struct wkl_sink_ops ops = { .begin = begin,
						 .take_rows = take_rows,
						 .end = end,
						 .say = say,
						 .abandon = abandon,
						 .free = free_sink };
	struct parts_sink *parts = g_new0(struct parts_sink, 1);

	parts->sink = (struct wkl_sink){
		.ops = &ops, .for_people = true, .is_interactive = true, .omits_options = true
	};
	parts->json = &answer->json;
	parts->origin = answer->viewer->graph->start;
	parts->instances = answer->instances;
	parts->order = order;
	parts->rows = (struct wkl_rows){ .cells = parts->cells, .capacity = BATCH_ROWS };
	return &parts->sink;
}
