/**
 * @file
 * The languages that `wakeline graph` draws in, and what they share.
 */
#pragma once

#include "analysis/row_order.h"
#include "base/number.h"
#include "report/picture.h"

/** For --format, in the order of wkl_painters. */
#define WKL_PAINTER_NAMES "dot|mermaid|svg"

extern const struct wkl_painter wkl_dot_painter, wkl_mermaid_painter, wkl_svg_painter;
extern const struct wkl_painter *const wkl_painters[];

/** "#rrggbb" */
const char *wkl_layer_colour(unsigned layer);

/** The text as a terminal would show it: valid UTF-8 with no controls. A new string. */
char *wkl_visible_text(const struct wkl_text *text);

/** The time from the picture's first arrow to this one, in milliseconds: "+1.250 ms". */
struct wkl_words wkl_arrow_offset(const struct wkl_picture *picture, const struct wkl_arrow *arrow);
/** The title, and the time that the offsets count from. A new string, as wkl_visible_text(). */
char *wkl_picture_heading(const struct wkl_picture *picture);

/** A stretch of one row's own time, which is drawn as a bar and not as an arrow. */
static inline bool wkl_arrow_is_slice(const struct wkl_arrow *arrow)
{
	return arrow->layer == WKL_LAYER_COUNT && arrow->from == arrow->to;
}

/** A sequence diagram in points, with a column for each row and a line for each arrow. */
struct wkl_sheet {
	/** The middle of each column. */
	int columns[WKL_MAX_ROWS];
	int width;
	/** Every other heading is a tier lower, which lets many columns stand closer. */
	bool staggered;
};

static inline bool wkl_sheet_is_lowered(const struct wkl_sheet *sheet, size_t row)
{
	return sheet->staggered && row % 2;
}

#define WKL_SHEET_FONT_SIZE 12
/** Offsets end here, and the columns begin. */
#define WKL_SHEET_MARGIN 110

/** An estimate that suits common sans-serif fonts. */
int wkl_text_width(const struct wkl_text *text);
struct wkl_sheet wkl_sheet_lay_out(const struct wkl_picture *picture);
