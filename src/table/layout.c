#include "table/layout.h"

#include "base/number.h"
#include "table/value_text.h"

/* Room for a cell's lead, its colour and any number; padding and text come on top. */
#define CELL_ROOM (WKL_LEAD_SIZE + 16 + 2 * WKL_NUMBER_ROOM)
/* A column is fitted up to this; a longer cell only shifts its own row. */
#define MAX_FITTED_WIDTH 100

static bool is_for_people(enum wkl_format format)
{
	return format == WKL_FORMAT_TEXT || format == WKL_FORMAT_SEMICOLONS;
}

static enum wkl_cell_form choose_form(const struct wkl_table *table, enum wkl_column_type type,
				      bool for_people)
{
	static const enum wkl_cell_form duration_forms[] = {
		[WKL_UNIT_SUITABLE] = WKL_FORM_DURATION,
		[WKL_UNIT_NANOSECONDS] = WKL_FORM_INTEGER,
		[WKL_UNIT_MICROSECONDS] = WKL_FORM_MICROSECONDS,
		[WKL_UNIT_MILLISECONDS] = WKL_FORM_MILLISECONDS,
	};

	switch (type) {
	case WKL_COLUMN_TIME:
		if (!for_people)
			return WKL_FORM_INTEGER;
		return table->exact_times ? WKL_FORM_SECONDS_9 : WKL_FORM_SECONDS_6;
	case WKL_COLUMN_DURATION:
		return for_people ? duration_forms[table->unit] : WKL_FORM_INTEGER;
	case WKL_COLUMN_BOOLEAN:
		return WKL_FORM_BOOLEAN;
	case WKL_COLUMN_RATIO:
	case WKL_COLUMN_PERCENT:
		return WKL_FORM_REAL;
	case WKL_COLUMN_TEXT:
		return WKL_FORM_TEXT;
	case WKL_COLUMN_VALUES:
		return WKL_FORM_VALUES;
	default:
		return WKL_FORM_INTEGER;
	}
}

static const char *absent_text(const struct wkl_layout *layout, const struct wkl_slot *slot)
{
	static const char *const minus_one[WKL_FORM_VALUES + 1] = {
		[WKL_FORM_INTEGER] = "-1",
		[WKL_FORM_SECONDS_6] = "-1.000000",
		[WKL_FORM_SECONDS_9] = "-1.000000000",
		[WKL_FORM_MICROSECONDS] = "-1.000",
		[WKL_FORM_MILLISECONDS] = "-1.000",
	};

	if (!is_for_people(layout->format))
		return layout->format == WKL_FORMAT_JSON ? "null" : "";
	if (layout->table->like_task_analyzer && minus_one[slot->form])
		return minus_one[slot->form];
	return slot->left_aligned ? "" : "-";
}

static void set_lead(const struct wkl_layout *layout, const struct wkl_column *column,
		     struct wkl_slot *slot)
{
	bool first = slot == layout->slots;
	const char *gap = layout->table->like_task_analyzer ? " " : "  ";

	slot->name_size = is_for_people(layout->format) ? 0 : strlen(column->name);
	if (layout->format == WKL_FORMAT_JSON) {
		slot->lead_size = g_snprintf(slot->lead, sizeof(slot->lead),
					     "%c\"%s\":", first ? '{' : ',', column->name);
		if (slot->lead_size >= WKL_LEAD_SIZE) {
			slot->lead_size = strlen("{\"");
			slot->long_key = column->name;
		}
	} else if (!first) {
		slot->lead_size = (int)g_strlcpy(slot->lead,
						 layout->format == WKL_FORMAT_TEXT  ? gap
						 : layout->format == WKL_FORMAT_CSV ? ","
										    : ";",
						 sizeof(slot->lead));
	}
}

void wkl_layout_init(struct wkl_layout *layout, const struct wkl_table *table,
		     enum wkl_format format, bool colour, bool terminal)
{
	bool for_people = is_for_people(format), is_text = format == WKL_FORMAT_TEXT;
	const char *heading = NULL;

	*layout = (struct wkl_layout){ .table = table, .format = format, .style_cell = -1 };
	if (format == WKL_FORMAT_JSON)
		layout->escape = WKL_ESCAPE_JSON;
	else
		layout->escape = is_text || terminal ? WKL_ESCAPE_TERMINAL : WKL_ESCAPE_NOTHING;
	for (size_t i = 0; i < table->column_count; i++) {
		const struct wkl_column *column = &table->columns[i];

		if (column->type == WKL_COLUMN_STYLE && colour && is_text)
			layout->style_cell = (int)i;
		heading = column->heading ?: heading;
		if (!(for_people ? column->title : column->name))
			continue;

		struct wkl_slot *slot = &layout->slots[layout->slot_count++];

		slot->form = choose_form(table, column->type, for_people);
		slot->cell = i;
		slot->heading = g_steal_pointer(&heading);
		slot->left_aligned = column->left_aligned;
		slot->width = is_text ? MAX(column->width, (int)strlen(column->title)) : 0;
		slot->absent = absent_text(layout, slot);
		slot->percent_sign = for_people && column->type == WKL_COLUMN_PERCENT;
		slot->real_format = !for_people ? "%.10g" : slot->percent_sign ? "%.1f" : "%.2f";
		if (for_people && column->text_format)
			slot->real_format = column->text_format;
		slot->all_digits = column->all_digits && !for_people;
		set_lead(layout, column, slot);
	}
}

void wkl_layout_shrink(struct wkl_layout *layout)
{
	for (size_t i = 0; i < layout->slot_count; i++)
		layout->slots[i].width =
			(int)strlen(layout->table->columns[layout->slots[i].cell].title);
}

static char *put_padded(char *out, const struct wkl_slot *slot, const char *bytes, size_t size,
			int width)
{
	if (slot->left_aligned)
		return wkl_put_spaces(mempcpy(out, bytes, size), slot->width - width);
	return mempcpy(wkl_put_spaces(out, slot->width - width), bytes, size);
}

static char *put_word(char *out, const struct wkl_slot *slot, const char *word)
{
	return put_padded(out, slot, word, strlen(word), (int)strlen(word));
}

static char *put_csv_text(char *out, const char *bytes, size_t size, char separator)
{
	bool quoted = memchr(bytes, separator, size) || memchr(bytes, '"', size) ||
		      memchr(bytes, '\n', size) || memchr(bytes, '\r', size);

	if (quoted)
		*out++ = '"';
	// A spreadsheet would run these as formulas.
	if (size && strchr("=+-@\t\r", *bytes))
		*out++ = '\'';
	if (!quoted)
		return mempcpy(out, bytes, size);
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] == '"')
			*out++ = '"';
		*out++ = bytes[i];
	}
	*out++ = '"';
	return out;
}

static size_t escape_cell(const struct wkl_layout *layout, union wkl_cell cell, bool is_text,
			  char *out)
{
	if (is_text)
		return wkl_escape(out, cell.text->bytes, cell.text->length, layout->escape) - out;
	return wkl_put_values(out, cell.values, layout->escape) - out;
}

/* Writes a text or a list of values that may need escaping. NULL if memory ran out. */
static char *put_escaped(const struct wkl_layout *layout, const struct wkl_slot *slot,
			 union wkl_cell cell, char *out, struct wkl_page *page, size_t row_room)
{
	bool is_text = slot->form == WKL_FORM_TEXT;
	size_t bound = is_text ? (size_t)cell.text->length * WKL_ESCAPE_GROWTH + 1
			       : wkl_values_text_bound(cell.values);
	size_t used = out - page->bytes.items;

	if (!wkl_array_reserve(&page->scratch, bound) ||
	    !wkl_array_reserve(&page->bytes, used + 2 * bound + row_room))
		return NULL;
	out = page->bytes.items + used;

	bool plain = is_text && cell.text->plain;
	const char *start = plain ? cell.text->bytes : page->scratch.items;
	size_t size =
		plain ? cell.text->length : escape_cell(layout, cell, is_text, page->scratch.items);

	if (layout->format == WKL_FORMAT_TEXT)
		return put_padded(out, slot, start, size,
				  is_text && !plain ? wkl_display_width(start, size) : (int)size);
	if (layout->format != WKL_FORMAT_JSON)
		return put_csv_text(out, start, size, layout->format == WKL_FORMAT_CSV ? ',' : ';');
	*out++ = is_text ? '"' : '{';
	out = mempcpy(out, start, size);
	*out++ = is_text ? '"' : '}';
	return out;
}

WKL_HOT char *put_short_text(const struct wkl_layout *layout, const struct wkl_slot *slot,
			     const struct wkl_text *text, char *out)
{
	int padding = slot->width - (int)text->length;
	bool quoted = layout->format == WKL_FORMAT_JSON;

	*out = '"';
	out += quoted;
	if (!slot->left_aligned)
		out = wkl_put_spaces(out, padding);
	memcpy(out, text->bytes, WKL_TEXT_PADDED);
	out += text->length;
	if (slot->left_aligned)
		out = wkl_put_spaces(out, padding);
	*out = '"';
	return out + quoted;
}

static char *put_real(char *out, const struct wkl_slot *slot, double real)
{
	char text[WKL_NUMBER_ROOM];

	if (!isfinite(real))
		return put_word(out, slot, slot->absent);
	if (slot->all_digits && fabs(real) < (double)INT64_MAX && real == trunc(real))
		return wkl_put_signed(out, (int64_t)real, slot->width);
	g_ascii_formatd(text, sizeof(text), slot->all_digits ? "%.15g" : slot->real_format, real);
	if (slot->percent_sign)
		g_strlcat(text, "%", sizeof(text));
	return put_word(out, slot, text);
}

static const char *boolean_word(enum wkl_format format, bool value)
{
	if (is_for_people(format))
		return value ? "yes" : "no";
	return value ? "true" : "false";
}

/* NULL if memory ran out. There are @p row_room bytes free for the rest of the row afterwards. */
WKL_HOT char *put_cell(const struct wkl_layout *layout, const struct wkl_slot *slot,
		       union wkl_cell cell, char *out, struct wkl_page *page, size_t row_room)
{
	if (G_UNLIKELY(slot->form < WKL_FORM_REAL ? cell.integer == WKL_ABSENT
						  : slot->form > WKL_FORM_REAL && !cell.text))
		return put_word(out, slot, slot->absent);

	switch (slot->form) {
	case WKL_FORM_INTEGER:
		return wkl_put_signed(out, cell.integer, slot->width);
	case WKL_FORM_SECONDS_6:
		return wkl_put_decimal(out, wkl_divide_rounding(cell.integer, WKL_MICROSECOND),
				       1000000, 6, slot->width);
	case WKL_FORM_SECONDS_9:
		return wkl_put_decimal(out, cell.integer, WKL_SECOND, 9, slot->width);
	case WKL_FORM_MICROSECONDS:
		return wkl_put_decimal(out, cell.integer, 1000, 3, slot->width);
	case WKL_FORM_MILLISECONDS:
		return wkl_put_decimal(out, wkl_divide_rounding(cell.integer, WKL_MICROSECOND),
				       1000, 3, slot->width);
	case WKL_FORM_DURATION:
		return wkl_put_duration(out, cell.integer, slot->width);
	case WKL_FORM_BOOLEAN:
		return put_word(out, slot, boolean_word(layout->format, cell.integer));
	case WKL_FORM_REAL:
		return put_real(out, slot, cell.real);
	case WKL_FORM_TEXT:
		if (G_LIKELY(cell.text->plain && cell.text->length <= WKL_TEXT_PADDED))
			return put_short_text(layout, slot, cell.text, out);
		break;
	case WKL_FORM_VALUES:
		break;
	}
	return put_escaped(layout, slot, cell, out, page, row_room);
}

static size_t row_room(const struct wkl_layout *layout)
{
	size_t room = CELL_ROOM;

	for (size_t i = 0; i < layout->slot_count; i++)
		room += CELL_ROOM + layout->slots[i].width + layout->slots[i].name_size;
	return room;
}

static char *put_colour(char *out, unsigned colour)
{
	out = wkl_put_unsigned(stpcpy(out, "\033["), colour, 0);
	*out++ = 'm';
	return out;
}

WKL_HOT char *end_line(const struct wkl_layout *layout, const char *line, char *out)
{
	if (layout->format == WKL_FORMAT_JSON)
		*out++ = '}';
	if (layout->format == WKL_FORMAT_TEXT && layout->slots[layout->slot_count - 1].left_aligned)
		while (out > line && out[-1] == ' ')
			out--;
	*out++ = '\n';
	return out;
}

WKL_HOT char *put_row(const struct wkl_layout *layout, const union wkl_cell *row, uint64_t style,
		      char *out, struct wkl_page *page, size_t room)
{
	unsigned row_colour = style >> WKL_ROW_COLOUR_SHIFT,
		 colour = (uint8_t)(style >> WKL_MAX_COLUMNS);
	bool resumes_row = true;

	for (const struct wkl_slot *slot = layout->slots, *end = slot + layout->slot_count;
	     slot < end; slot++) {
		bool apart = style >> slot->cell & 1, coloured = apart && colour;

		memcpy(out, slot->lead, WKL_LEAD_SIZE);
		out += slot->lead_size;
		if (G_UNLIKELY(slot->long_key))
			out = mempcpy(mempcpy(out, slot->long_key, slot->name_size), "\":", 2);
		if (coloured || (row_colour && resumes_row))
			out = put_colour(out, coloured ? colour : row_colour);
		resumes_row = apart;
		if (G_UNLIKELY(!(out = put_cell(layout, slot, row[slot->cell], out, page, room))))
			return NULL;
		if (coloured)
			out = put_colour(out, WKL_COLOUR_NONE);
	}
	if (row_colour)
		out = put_colour(out, WKL_COLOUR_NONE);
	return end_line(layout, page->bytes.items, out);
}

bool wkl_layout_put_rows(const struct wkl_layout *layout, const struct wkl_rows *rows,
			 struct wkl_page *page)
{
	size_t room = row_room(layout), stride = layout->table->column_count;

	page->bytes.count = 0;
	for (size_t i = 0; i < rows->count; i++) {
		const union wkl_cell *row = rows->cells + i * stride;

		if (!wkl_array_reserve(&page->bytes, page->bytes.count + room))
			return false;

		char *out = page->bytes.items + page->bytes.count;

		__builtin_prefetch((const void *)((uintptr_t)row + 1024));
		__builtin_prefetch((const void *)((uintptr_t)row + 1088));
		WKL_PREPARE_TO_WRITE(out);
		WKL_PREPARE_TO_WRITE(out + 64);
		out = layout->style_cell < 0 ? put_row(layout, row, 0, out, page, room)
					     : put_row(layout, row, row[layout->style_cell].integer,
						       out, page, room);
		if (!out)
			return false;
		page->bytes.count = out - page->bytes.items;
	}
	return true;
}

bool wkl_layout_fit(struct wkl_layout *layout, const struct wkl_rows *rows, struct wkl_page *page)
{
	if (!wkl_array_reserve(&page->bytes, CELL_ROOM))
		return false;
	for (size_t i = 0; i < layout->slot_count; i++) {
		struct wkl_slot *slot = &layout->slots[i], bare = *slot;

		bare.width = 0;
		for (size_t row = 0; row < rows->count; row++) {
			union wkl_cell cell =
				rows->cells[row * layout->table->column_count + slot->cell];
			const char *end =
				put_cell(layout, &bare, cell, page->bytes.items, page, CELL_ROOM);

			if (!end)
				return false;

			int width = wkl_display_width(page->bytes.items, end - page->bytes.items);

			slot->has_values |=
				width && (width > 1 || *page->bytes.items != *slot->absent);
			slot->width = MAX(slot->width, MIN(width, MAX_FITTED_WIDTH));
			slot->has_spaces |=
				!!memchr(page->bytes.items, ' ', end - page->bytes.items);
		}
	}
	return true;
}

/* For the slots from @p slot up to @p end, which share a line. */
static char *put_headings(const struct wkl_layout *layout, const struct wkl_slot *slot,
			  const struct wkl_slot *end, char *out)
{
	const char *line = out;
	int edge = -(*slot->lead == '\n');

	while (slot < end) {
		const char *heading = slot->heading ?: "";
		int start = edge + slot->lead_size;

		do
			edge += slot->lead_size + slot->width;
		while (++slot < end && !slot->heading);

		int centred = (start + edge - (int)strlen(heading)) / 2;

		if (layout->width)
			centred = MIN(centred, layout->width - (int)strlen(heading));
		// Never touching the heading before it.
		out = stpcpy(wkl_put_spaces(out, MAX(centred - (int)(out - line), out > line)),
			     heading);
	}
	while (out > line && out[-1] == ' ')
		out--;
	return out > line ? end_line(layout, line, out) : out;
}

static char *put_title_line(const struct wkl_layout *layout, const struct wkl_slot *slot,
			    const struct wkl_slot *end, char *out)
{
	const char *line = out;

	for (; slot < end; slot++) {
		const struct wkl_column *column = &layout->table->columns[slot->cell];

		out = put_word(mempcpy(out, slot->lead, slot->lead_size), slot,
			       is_for_people(layout->format) ? column->title : column->name);
	}
	return end_line(layout, line, out);
}

bool wkl_layout_put_titles(const struct wkl_layout *layout, struct wkl_page *page)
{
	const struct wkl_slot *slot = layout->slots, *last = slot + layout->slot_count;

	page->bytes.count = 0;
	if (layout->format == WKL_FORMAT_JSON)
		return true;
	if (!wkl_array_reserve(&page->bytes, 2 * row_room(layout)))
		return false;

	char *out = page->bytes.items;

	for (const struct wkl_slot *end = slot; slot < last; slot = end) {
		while (++end < last && *end->lead != '\n')
			;
		if (layout->format == WKL_FORMAT_TEXT)
			out = put_headings(layout, slot, end, out);
		out = put_title_line(layout, slot, end, out);
	}
	page->bytes.count = out - page->bytes.items;
	return true;
}

void wkl_page_clear(struct wkl_page *page)
{
	wkl_array_clear(&page->bytes);
	wkl_array_clear(&page->scratch);
}
