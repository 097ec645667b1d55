#include "table/arrow.h"

#include "table/value_text.h"

#include <sys/mman.h>

/* Few enough to stay in the first-level cache while each column is taken from them. */
#define ROWS_PER_BATCH 256
#define BITMAP_SIZE (WKL_ARROW_CHUNK_ROWS / 8)
/* With room for a text's last offset, and a multiple of the 64 bytes that Arrow aligns to. */
#define ARRAY_SIZE (BITMAP_SIZE + (WKL_ARROW_CHUNK_ROWS + 8) * sizeof(int64_t))
#define HUGE_PAGE_SIZE ((size_t)2 << 20)

struct arrow_sink {
	struct wkl_sink sink;
	struct wkl_arrow_table *table;
	const atomic_bool *cancelled;
	struct wkl_rows rows;
	bool begun;
};

/* Cells of one column, on their way into an array from its row `first` on. */
struct slice {
	const union wkl_cell *cells;
	size_t stride, first, count;
};

struct wkl_arrow_table *wkl_arrow_table_new(void)
{
	return g_atomic_rc_box_new0(struct wkl_arrow_table);
}

struct wkl_arrow_table *wkl_arrow_table_hold(const struct wkl_arrow_table *table)
{
	return g_atomic_rc_box_acquire((struct wkl_arrow_table *)table);
}

static void clear_table(void *box)
{
	struct wkl_arrow_table *table = box;

	WKL_FOR_EACH (chunk, &table->chunks) {
		for (size_t i = 0; i < table->column_count; i++)
			wkl_array_clear(&(*chunk)->arrays[i].text);
		munmap((*chunk)->block, (*chunk)->block_size);
		g_free(*chunk);
	}
	wkl_array_clear(&table->chunks);
	for (size_t i = 0; i < table->column_count; i++)
		g_free(table->columns[i].name);
}

void wkl_arrow_table_free(struct wkl_arrow_table *table)
{
	g_atomic_rc_box_release_full(table, clear_table);
}

/*
 * A mapping starts as zeros, and takes memory only where it is written, which suits a short table.
 * A long one would spend most of its time on page faults, so its later chunks ask for huge pages.
 */
static bool add_chunk(struct wkl_arrow_table *table)
{
	size_t size = table->column_count * ARRAY_SIZE + HUGE_PAGE_SIZE;

	if (!wkl_array_reserve(&table->chunks, table->chunks.count + 1) || !wkl_has_room(size))
		return false;

	uint8_t *block =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (block == MAP_FAILED)
		return false;

	struct wkl_arrow_chunk *chunk =
		g_malloc0(sizeof(*chunk) + table->column_count * sizeof(*chunk->arrays));
	uint8_t *start = block + -(uintptr_t)block % HUGE_PAGE_SIZE;

	madvise(start, table->column_count * ARRAY_SIZE,
		table->chunks.count ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	chunk->block = block;
	chunk->block_size = size;
	for (size_t i = 0; i < table->column_count; i++) {
		chunk->arrays[i].known = start + i * ARRAY_SIZE;
		chunk->arrays[i].values = start + i * ARRAY_SIZE + BITMAP_SIZE;
	}
	table->chunks.items[table->chunks.count++] = chunk;
	return true;
}

/* Sets the slice's validity bits in bulk. mark_unknown() clears the few for nulls. */
static void presume_known(struct wkl_arrow_array *array, struct slice slice)
{
	size_t from = (slice.first + 7) / 8, to = (slice.first + slice.count + 7) / 8;

	memset(array->known + from, UINT8_MAX, to - from);
}

static void mark_unknown(struct wkl_arrow_array *array, size_t row)
{
	array->known[row / 8] &= ~(1u << row % 8);
	array->unknown_count++;
}

static void put_integers(struct wkl_arrow_array *array, struct slice slice)
{
	int64_t *values = array->values;

	for (size_t i = 0; i < slice.count; i++) {
		int64_t value = slice.cells[i * slice.stride].integer;

		if (G_UNLIKELY(value == WKL_ABSENT))
			mark_unknown(array, slice.first + i);
		else
			values[slice.first + i] = value;
	}
}

static void put_reals(struct wkl_arrow_array *array, struct slice slice)
{
	double *values = array->values;

	for (size_t i = 0; i < slice.count; i++) {
		double value = slice.cells[i * slice.stride].real;

		if (isfinite(value))
			values[slice.first + i] = value;
		else
			mark_unknown(array, slice.first + i);
	}
}

static void put_booleans(struct wkl_arrow_array *array, struct slice slice)
{
	uint8_t *bits = array->values;

	for (size_t i = 0, row = slice.first; i < slice.count; i++, row++) {
		int64_t value = slice.cells[i * slice.stride].integer;

		if (value == WKL_ABSENT)
			mark_unknown(array, row);
		else
			bits[row / 8] |= (value != 0) << row % 8;
	}
}

WKL_HOT bool put_text(struct wkl_arrow_array *array, const struct wkl_text *text)
{
	size_t bound = (size_t)text->length * WKL_ESCAPE_GROWTH + WKL_TEXT_PADDED;

	if (!wkl_array_reserve(&array->text, array->text.count + bound))
		return false;

	char *out = array->text.items + array->text.count;

	if (G_LIKELY(text->plain && text->length <= WKL_TEXT_PADDED)) {
		memcpy(out, text->bytes, WKL_TEXT_PADDED);
		array->text.count += text->length;
	} else {
		array->text.count +=
			wkl_escape(out, text->bytes, text->length, WKL_ESCAPE_NOTHING) - out;
	}
	return true;
}

static bool put_json(struct wkl_arrow_array *array, const struct wkl_value *values)
{
	if (!wkl_array_reserve(&array->text, array->text.count + wkl_values_text_bound(values) + 2))
		return false;

	char *out = array->text.items + array->text.count;

	*out++ = '{';
	out = wkl_put_values(out, values, WKL_ESCAPE_JSON);
	*out++ = '}';
	array->text.count = out - array->text.items;
	return true;
}

static bool put_texts(struct wkl_arrow_array *array, struct slice slice, bool are_values)
{
	int64_t *ends = (int64_t *)array->values + 1;

	for (size_t i = 0; i < slice.count; i++) {
		union wkl_cell cell = slice.cells[i * slice.stride];

		if (!cell.text)
			mark_unknown(array, slice.first + i);
		else if (!(are_values ? put_json(array, cell.values) : put_text(array, cell.text)))
			return false;
		ends[slice.first + i] = array->text.count;
	}
	return true;
}

static bool put_slice(const struct wkl_arrow_column *column, struct wkl_arrow_array *array,
		      struct slice slice)
{
	presume_known(array, slice);
	switch (column->layout) {
	case WKL_ARROW_INT64:
		put_integers(array, slice);
		break;
	case WKL_ARROW_FLOAT64:
		put_reals(array, slice);
		break;
	case WKL_ARROW_BITS:
		put_booleans(array, slice);
		break;
	case WKL_ARROW_LARGE_UTF8:
		return put_texts(array, slice, column->type == WKL_COLUMN_VALUES);
	}
	return true;
}

static struct wkl_error *put_rows(struct arrow_sink *arrow)
{
	struct wkl_arrow_table *table = arrow->table;
	size_t stride = arrow->sink.table.column_count;

	WKL_TRY(wkl_error_if_cancelled(arrow->cancelled));
	for (size_t done = 0; done < arrow->rows.count;) {
		size_t first = table->rows % WKL_ARROW_CHUNK_ROWS;
		size_t count = MIN(arrow->rows.count - done, WKL_ARROW_CHUNK_ROWS - first);

		WKL_TRY_ALLOC(first || add_chunk(table));

		struct wkl_arrow_chunk *chunk = table->chunks.items[table->chunks.count - 1];

		for (size_t i = 0; i < table->column_count; i++) {
			const struct wkl_arrow_column *column = &table->columns[i];
			struct slice slice = { .cells = arrow->rows.cells + done * stride +
							column->place,
					       .stride = stride,
					       .first = first,
					       .count = count };

			WKL_TRY_ALLOC(put_slice(column, &chunk->arrays[i], slice));
		}
		chunk->rows += count;
		table->rows += count;
		done += count;
	}
	return NULL;
}

static enum wkl_arrow_layout layout_of(enum wkl_column_type type)
{
	switch (type) {
	case WKL_COLUMN_BOOLEAN:
		return WKL_ARROW_BITS;
	case WKL_COLUMN_RATIO:
	case WKL_COLUMN_PERCENT:
		return WKL_ARROW_FLOAT64;
	case WKL_COLUMN_TEXT:
	case WKL_COLUMN_VALUES:
		return WKL_ARROW_LARGE_UTF8;
	default:
		return WKL_ARROW_INT64;
	}
}

static struct wkl_error *begin(struct wkl_sink *sink)
{
	struct arrow_sink *arrow = (struct arrow_sink *)sink;
	struct wkl_arrow_table *table = arrow->table;

	if (arrow->begun)
		return wkl_error_usage("these options give several tables; ask for one at a time");
	arrow->begun = true;
	for (size_t i = 0; i < sink->table.column_count; i++) {
		const struct wkl_column *column = &sink->columns[i];

		if (column->name && column->type != WKL_COLUMN_STYLE)
			table->columns[table->column_count++] =
				(struct wkl_arrow_column){ .name = g_strdup(column->name),
							   .type = column->type,
							   .layout = layout_of(column->type),
							   .place = i };
	}
	wkl_rows_init(&arrow->rows, ROWS_PER_BATCH, &sink->table);
	sink->rows = &arrow->rows;
	return NULL;
}

static struct wkl_error *take_rows(struct wkl_sink *sink)
{
	struct arrow_sink *arrow = (struct arrow_sink *)sink;
	struct wkl_error *error = sink->error ? NULL : put_rows(arrow);

	wkl_rows_reset(&arrow->rows);
	return error;
}

static void abandon(struct wkl_sink *sink)
{
	wkl_rows_clear(&((struct arrow_sink *)sink)->rows);
	sink->rows = NULL;
}

struct wkl_sink *wkl_arrow_sink_new(struct wkl_arrow_table *table, const atomic_bool *cancelled)
{
	static const struct wkl_sink_ops ops = {
		.begin = begin, .take_rows = take_rows, .end = take_rows, .abandon = abandon
	};
	struct arrow_sink *arrow = g_new0(struct arrow_sink, 1);

	arrow->sink.ops = &ops;
	arrow->table = table;
	arrow->cancelled = cancelled;
	return &arrow->sink;
}
