/* A sequence diagram in SVG: a column for each row, and a line for each arrow, in time order. */

#include "export/painters.h"

#define TITLE_HEIGHT 36
#define HEADING_HEIGHT 24
#define HEADING_GAP 8
#define TIER_HEIGHT 28
#define LINE_HEIGHT 24
/* The headings come again after this many lines, so that they are on every screen. */
#define LINES_PER_HEADING 32
#define HEAD_LENGTH 8
#define CAPTION_INDENT 12
#define LOOP_WIDTH 16
#define MIN_WIDTH 640

struct canvas {
	GString *out;
	const struct wkl_picture *picture;
	struct wkl_sheet sheet;
};

/* Ends the opening tag of an element, and adds its text and its closing tag. */
static void put_content(GString *out, const char *text, const char *element)
{
	g_autofree char *escaped = g_markup_escape_text(text, -1);

	g_string_append_printf(out, ">%s</%s>\n", escaped, element);
}

static void put_text(GString *out, const struct wkl_text *text)
{
	g_autofree char *visible = wkl_visible_text(text);

	put_content(out, visible, "text");
}

static int heading_room(const struct canvas *canvas)
{
	return HEADING_HEIGHT + 2 * HEADING_GAP + (canvas->sheet.staggered ? TIER_HEIGHT : 0);
}

/* The top of an arrow's line. */
static int top_of(const struct canvas *canvas, size_t place)
{
	return (int)(TITLE_HEIGHT + (place / LINES_PER_HEADING + 1) * heading_room(canvas) +
		     place * LINE_HEIGHT);
}

static int tier_of(const struct canvas *canvas, size_t row)
{
	return wkl_sheet_is_lowered(&canvas->sheet, row) ? TIER_HEIGHT : 0;
}

static void put_headings(const struct canvas *canvas, int first_top)
{
	for (size_t i = 0; i < canvas->picture->rows.count; i++) {
		const struct wkl_picture_row *row = &canvas->picture->rows.items[i];
		int x = canvas->sheet.columns[i], width = wkl_text_width(row->title) + 16;
		int top = first_top + tier_of(canvas, i);

		g_string_append_printf(
			canvas->out,
			"<rect x='%d' y='%d' width='%d' height='%d' %s stroke='#8a97a3'/>"
			"<text x='%d' y='%d' text-anchor='middle'",
			x - width / 2, top, width, HEADING_HEIGHT,
			row->is_thread ? "fill='#e3eefa'" : "rx='10' fill='#eeeeee'", x, top + 16);
		put_text(canvas->out, row->title);
	}
}

/* Returns where its caption starts. */
static int put_shape(const struct canvas *canvas, const struct wkl_arrow *arrow, int top)
{
	int from = canvas->sheet.columns[arrow->from], to = canvas->sheet.columns[arrow->to];
	int y = top + LINE_HEIGHT - 6, back = to > from ? -HEAD_LENGTH : HEAD_LENGTH;
	GString *out = canvas->out;

	if (wkl_arrow_is_slice(arrow)) {
		g_string_append_printf(
			out, "<rect x='%d' y='%d' width='8' height='%d' stroke='%s'%s/>", from - 4,
			top - 3, LINE_HEIGHT - 3, wkl_layer_colour(arrow->layer),
			arrow->waits ? " fill='white'" : "");
		return from + CAPTION_INDENT;
	}
	if (from == to)
		g_string_append_printf(out, "<path d='M%d %dh%dV%dH%d'", from, top + 4, LOOP_WIDTH,
				       y, to);
	else
		g_string_append_printf(out, "<circle cx='%d' cy='%d' r='2.5'/><path d='M%d %dH%d'",
				       from, y, from, y, to + back);
	g_string_append_printf(
		out, " fill='none' stroke='%s'%s/><path d='M%d %dl%d -4v8z'/>",
		wkl_layer_colour(arrow->layer),
		canvas->picture->rows.items[arrow->from].is_thread ? "" : " stroke-dasharray='4 3'",
		to, y, back);
	if (from == to)
		return from + LOOP_WIDTH + CAPTION_INDENT / 2;
	// On a long arrow to the left, it goes by the tail, where the eye starts.
	return MAX(MIN(from, to) + CAPTION_INDENT,
		   from - CAPTION_INDENT - wkl_text_width(arrow->caption));
}

static void put_arrow(const struct canvas *canvas, const struct wkl_arrow *arrow, int top)
{
	const struct wkl_picture *picture = canvas->picture;
	g_autofree char *from = wkl_visible_text(picture->rows.items[arrow->from].title),
			*to = wkl_visible_text(picture->rows.items[arrow->to].title);
	g_autofree char *tip =
		g_strdup_printf("%s s: %s to %s", wkl_time_words(arrow->time).text, from, to);

	g_string_append_printf(canvas->out, "<g class='%s' fill='%s'><title",
			       wkl_layer_name(arrow->layer), wkl_layer_colour(arrow->layer));
	put_content(canvas->out, tip, "title");
	g_string_append_printf(
		canvas->out, "<text x='%d' y='%d' text-anchor='end' fill='#666666'>%s</text>",
		WKL_SHEET_MARGIN - 8, top + 16, wkl_arrow_offset(picture, arrow).text);

	int x = put_shape(canvas, arrow, top);

	g_string_append_printf(canvas->out, "<text x='%d' y='%d'", x, top + 13);
	put_text(canvas->out, arrow->caption);
	g_string_append(canvas->out, "</g>\n");
}

static void paint_svg(const struct wkl_picture *picture, GString *out)
{
	struct canvas canvas = { .out = out,
				 .picture = picture,
				 .sheet = wkl_sheet_lay_out(picture) };
	g_autofree char *heading = wkl_picture_heading(picture);
	size_t count = picture->arrows.count;
	int width = MAX(canvas.sheet.width, MIN_WIDTH);
	int height = top_of(&canvas, count - !!count) + 2 * LINE_HEIGHT;

	g_string_append_printf(
		out,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
		"viewBox='0 0 %d %d' font-family='Helvetica, Arial, sans-serif' "
		"font-size='%d'>\n<rect width='100%%' height='100%%' fill='white'/>\n"
		"<text x='8' y='22' font-size='14' font-weight='bold'",
		width, height, width, height, WKL_SHEET_FONT_SIZE);
	put_content(out, heading, "text");
	for (size_t place = 1; place < count; place += 2)
		g_string_append_printf(out,
				       "<rect y='%d' width='%d' height='%d' fill='#f6f8fa'/>\n",
				       top_of(&canvas, place), width, LINE_HEIGHT);
	for (size_t i = 0; i < picture->rows.count; i++)
		g_string_append_printf(
			out, "<path d='M%d %dV%d' stroke='#cfd6dc'/>\n", canvas.sheet.columns[i],
			TITLE_HEIGHT + HEADING_GAP + tier_of(&canvas, i), height - LINE_HEIGHT / 2);
	for (size_t place = 0; place < count; place++) {
		if (place % LINES_PER_HEADING == 0)
			put_headings(&canvas,
				     top_of(&canvas, place) - heading_room(&canvas) + HEADING_GAP);
		put_arrow(&canvas, &picture->arrows.items[place], top_of(&canvas, place));
	}
	g_string_append(out, "</svg>\n");
}

const struct wkl_painter wkl_svg_painter = { .name = "svg",
					     .draws_by_thread = false,
					     .paint = paint_svg };
