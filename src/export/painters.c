#include "export/painters.h"

#include "table/escape.h"

/* In points. */
#define CELL_WIDTH 7
#define COLUMN_PADDING 24
#define CAPTION_PADDING 20
#define MAX_COLUMNS_IN_ONE_TIER 8

const struct wkl_painter *const wkl_painters[] = { &wkl_dot_painter, &wkl_mermaid_painter,
						   &wkl_svg_painter };

const char *wkl_layer_colour(unsigned layer)
{
	static const char *const colours[WKL_LAYER_COUNT + 1] = {
		[WKL_LAYER_SWITCH] = "#5f6b76", [WKL_LAYER_WAKEUP] = "#1565c0",
		[WKL_LAYER_FORK] = "#2e7d32",	[WKL_LAYER_MIGRATION] = "#8e24aa",
		[WKL_LAYER_IRQ] = "#b36b00",	[WKL_LAYER_BLOCK] = "#795548",
		[WKL_LAYER_NET] = "#00838f",	[WKL_LAYER_COUNT] = "#c62828",
	};
	static const char *const for_rules[] = { "#ad1457", "#827717", "#4527a0", "#00695c" };

	if (layer >= WKL_FIRST_RULE_LAYER)
		return for_rules[(layer - WKL_FIRST_RULE_LAYER) % G_N_ELEMENTS(for_rules)];
	return colours[layer];
}

char *wkl_visible_text(const struct wkl_text *text)
{
	char *visible = wkl_escape_string(text->bytes, WKL_ESCAPE_TERMINAL);

	// XML has no place for U+FFFE and U+FFFF; their neighbour is the replacement character.
	for (char *at = visible; (at = strstr(at, "\xef\xbf")); at += 2)
		if ((unsigned char)at[2] >= 0xbe)
			at[2] = '\xbd';
	return visible;
}

struct wkl_words wkl_arrow_offset(const struct wkl_picture *picture, const struct wkl_arrow *arrow)
{
	int64_t offset =
		wkl_divide_rounding(arrow->time - picture->arrows.items[0].time, WKL_MICROSECOND);
	struct wkl_words words = { .text = "+" };

	memcpy(wkl_put_decimal(words.text + 1, offset, 1000, 3, 0), " ms", sizeof(" ms"));
	return words;
}

char *wkl_picture_heading(const struct wkl_picture *picture)
{
	g_autofree char *title = wkl_visible_text(picture->title);

	if (picture->by_thread || !picture->arrows.count)
		return g_steal_pointer(&title);
	return g_strdup_printf("%s, from %s s", title,
			       wkl_time_words(picture->arrows.items[0].time).text);
}

int wkl_text_width(const struct wkl_text *text)
{
	g_autofree char *visible = wkl_visible_text(text);

	return wkl_display_width(visible, strlen(visible)) * CELL_WIDTH;
}

struct wkl_sheet wkl_sheet_lay_out(const struct wkl_picture *picture)
{
	struct wkl_sheet sheet = { .width = WKL_SHEET_MARGIN,
				   .staggered = picture->rows.count > MAX_COLUMNS_IN_ONE_TIER };
	int last_half = 0;

	for (size_t i = 0; i < picture->rows.count; i++) {
		int half = (wkl_text_width(picture->rows.items[i].title) + COLUMN_PADDING) / 2;

		sheet.columns[i] = sheet.staggered && i
					   ? sheet.columns[i - 1] + MAX(half, last_half)
					   : sheet.width + half;
		sheet.width = sheet.columns[i] + half;
		last_half = half;
	}
	// A caption starts at its arrow's left end, and may reach past the last column.
	WKL_FOR_EACH (arrow, &picture->arrows)
		sheet.width = MAX(sheet.width, sheet.columns[MIN(arrow->from, arrow->to)] +
						       wkl_text_width(arrow->caption) +
						       2 * CAPTION_PADDING);
	return sheet;
}
