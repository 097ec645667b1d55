#include "table/memory.h"

#define ROWS_PER_BATCH 512

static enum wkl_column_type type_of(const struct wkl_memory_table *table, size_t column)
{
	return table->sources[column] < 0 ? WKL_COLUMN_STYLE
					  : table->sink.columns[table->sources[column]].type;
}

static struct wkl_error *begin(struct wkl_sink *sink)
{
	struct wkl_memory_table *table = (struct wkl_memory_table *)sink;

	g_assert(!table->batch.cells);
	for (size_t kept = 0; kept < table->width; kept++)
		for (int i = 0; i < (int)sink->table.column_count; i++)
			if (!g_strcmp0(sink->columns[i].name, table->names[kept]))
				table->sources[kept] = i;
	wkl_rows_init(&table->batch, ROWS_PER_BATCH, &sink->table);
	sink->rows = &table->batch;
	return NULL;
}

/* @p before is the row before it in its batch, or NULL. Most texts repeat those. */
static bool keep_row(struct wkl_memory_table *table, const union wkl_cell *row,
		     const union wkl_cell *before)
{
	for (size_t i = 0; i < table->width; i++) {
		union wkl_cell cell =
			table->sources[i] < 0 ? (union wkl_cell){ 0 } : row[table->sources[i]];
		bool has_text = type_of(table, i) == WKL_COLUMN_TEXT && cell.text;

		if (has_text && before && before[table->sources[i]].text == cell.text)
			cell = table->cells.items[table->cells.count - table->width];
		else if (has_text)
			cell.text = wkl_texts_intern(&table->texts, cell.text->bytes, SIZE_MAX);
		if ((has_text && !cell.text) || !wkl_array_append(&table->cells, cell))
			return false;
	}
	table->row_count++;
	return true;
}

static struct wkl_error *take_rows(struct wkl_sink *sink)
{
	struct wkl_memory_table *table = (struct wkl_memory_table *)sink;
	bool kept = !sink->error;

	for (size_t i = 0; i < table->batch.count && kept; i++) {
		const union wkl_cell *row = table->batch.cells + i * sink->table.column_count;

		kept = keep_row(table, row, i ? row - sink->table.column_count : NULL);
	}
	wkl_rows_reset(&table->batch);
	WKL_TRY_ALLOC(kept);
	if (!table->take)
		return NULL;
	for (size_t i = 0; i < table->row_count; i++)
		WKL_TRY(table->take(table->context, table, i));
	table->row_count = table->cells.count = 0;
	return NULL;
}

static void abandon(struct wkl_sink *sink)
{
	wkl_rows_reset(&((struct wkl_memory_table *)sink)->batch);
}

static void free_table(struct wkl_sink *sink)
{
	struct wkl_memory_table *table = (struct wkl_memory_table *)sink;

	wkl_array_clear(&table->cells);
	wkl_texts_clear(&table->texts);
	wkl_rows_clear(&table->batch);
	g_free(table);
}

struct wkl_memory_table *wkl_memory_table_new(const char *const *names)
{
	static const struct wkl_sink_ops ops = { .begin = begin,
						 .take_rows = take_rows,
						 .end = take_rows,
						 .abandon = abandon,
						 .free = free_table };
	struct wkl_memory_table *table = g_new0(struct wkl_memory_table, 1);

	table->sink.ops = &ops;
	table->names = names;
	table->width = g_strv_length((char **)names);
	g_assert(table->width <= WKL_MAX_COLUMNS);
	memset(table->sources, -1, sizeof(table->sources));
	return table;
}

void wkl_memory_table_free(struct wkl_memory_table *table)
{
	wkl_sink_free(&table->sink);
}

static union wkl_cell cell_at(const struct wkl_memory_table *table, size_t row, size_t column)
{
	return wkl_memory_cell(table, row, column);
}

int64_t wkl_memory_integer(const struct wkl_memory_table *table, size_t row, size_t column)
{
	return type_of(table, column) < WKL_COLUMN_RATIO ? cell_at(table, row, column).integer
							 : WKL_ABSENT;
}

double wkl_memory_number(const struct wkl_memory_table *table, size_t row, size_t column)
{
	enum wkl_column_type type = type_of(table, column);
	int64_t integer = wkl_memory_integer(table, row, column);

	if (type >= WKL_COLUMN_RATIO && type < WKL_COLUMN_TEXT)
		return cell_at(table, row, column).real;
	return integer == WKL_ABSENT ? NAN : (double)integer;
}

const char *wkl_memory_text(const struct wkl_memory_table *table, size_t row, size_t column)
{
	const struct wkl_text *text =
		type_of(table, column) == WKL_COLUMN_TEXT ? cell_at(table, row, column).text : NULL;

	return text ? text->bytes : "";
}
