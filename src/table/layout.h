/**
 * @file
 * Turns rows into bytes. A layout is worked out once for a table and a format, and only read after
 * that, so that several threads can use it.
 */
#pragma once

#include "table/escape.h"
#include "table/writer.h"

/** How a cell is written: its column's type, with the format and the unit decided. */
enum wkl_cell_form {
	WKL_FORM_INTEGER,
	WKL_FORM_SECONDS_6,
	WKL_FORM_SECONDS_9,
	WKL_FORM_MICROSECONDS,
	WKL_FORM_MILLISECONDS,
	WKL_FORM_DURATION,
	WKL_FORM_BOOLEAN,
	WKL_FORM_REAL,
	WKL_FORM_TEXT,
	WKL_FORM_VALUES,
};

/** Separators and JSON keys up to this long are copied in one move. */
#define WKL_LEAD_SIZE 32

struct wkl_slot {
	enum wkl_cell_form form;
	/** The column's place in a row. */
	uint8_t cell;
	bool left_aligned, percent_sign, all_digits;
	/** In text; 0 elsewhere. */
	int width;
	/** Of the cells that it was fitted to, some are not absent; some could wrap. */
	bool has_values, has_spaces;
	const char *heading;
	/** What comes before the cell. */
	char lead[WKL_LEAD_SIZE];
	int lead_size;
	/** A name can come from the trace. In JSON, one too long for the lead follows it. */
	const char *long_key;
	size_t name_size;
	const char *absent;
	const char *real_format;
};

struct wkl_layout {
	const struct wkl_table *table;
	enum wkl_format format;
	enum wkl_escape escape;
	/** The cell with the row's style, or -1 for no colour. */
	int style_cell;
	struct wkl_slot slots[WKL_MAX_COLUMNS];
	size_t slot_count;
	/** Once it is narrowed: the terminal's width, and where a row's wrapped text goes on. */
	int width, hang;
};

/** Formatted bytes. All zeros is empty. */
struct wkl_page {
	WKL_ARRAY(char) bytes;
	/** For a cell that is formatted in two steps. */
	WKL_ARRAY(char) scratch;
};

void wkl_layout_init(struct wkl_layout *layout, const struct wkl_table *table,
		     enum wkl_format format, bool colour, bool terminal);
/** Makes the columns of a text layout as narrow as their titles, to be fitted from there. */
void wkl_layout_shrink(struct wkl_layout *layout);

/* These return false if memory ran out. */

/** Widens the columns of a text layout to hold @p rows. */
bool wkl_layout_fit(struct wkl_layout *layout, const struct wkl_rows *rows, struct wkl_page *page);
/** Each of these two replaces the page's content. */
bool wkl_layout_put_titles(const struct wkl_layout *layout, struct wkl_page *page);
bool wkl_layout_put_rows(const struct wkl_layout *layout, const struct wkl_rows *rows,
			 struct wkl_page *page);

void wkl_page_clear(struct wkl_page *page);
