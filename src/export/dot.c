/* Graphviz: one node a thread, or the vertices in time. */

#include "export/painters.h"

#include <math.h>

#define LINE_HEIGHT 26
#define CAPTION_INDENT 12
#define CAPTION_RISE 9
#define HEAD_LENGTH 7
#define MAX_PEN_TENTHS 60
/* dot takes minutes to rank a dense graph with many more. */
#define MAX_RANKED_EDGES 200

/* Graphviz reads backslash escapes and HTML entities in a label. */
static void put_quoted(GString *out, const char *text)
{
	g_string_append_c(out, '"');
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			g_string_append_c(out, '\\');
		g_string_append_c(out, *text);
		if (*text == '&')
			g_string_append(out, "amp;");
	}
	g_string_append_c(out, '"');
}

static void put_text(GString *out, const char *before, const struct wkl_text *text)
{
	g_autofree char *visible = wkl_visible_text(text);

	put_quoted(g_string_append(out, before), visible);
}

static void begin_row_node(GString *out, size_t place, const struct wkl_picture_row *row)
{
	g_string_append_printf(out, "  r%zu [", place);
	put_text(out, "label=", row->title);
	put_text(out, ", tooltip=", row->id);
	if (!row->is_thread)
		g_string_append(out, ", style=\"filled,rounded\", fillcolor=\"#eeeeee\"");
}

static void begin_arrow_attributes(GString *out, const struct wkl_arrow *arrow)
{
	const char *colour = wkl_layer_colour(arrow->layer);

	put_text(out, " [label=", arrow->caption);
	g_string_append_printf(out, ", color=\"%s\", fontcolor=\"%s\"", colour, colour);
}

static void paint_by_thread(const struct wkl_picture *picture, GString *out)
{
	g_string_append(out, picture->arrows.count <= MAX_RANKED_EDGES
				     ? "  rankdir=LR;\n"
				     : "  layout=neato;\n  overlap=scale;\n  "
				       "outputorder=edgesfirst;\n  edge [len=6];\n");
	for (size_t i = 0; i < picture->rows.count; i++) {
		begin_row_node(out, i, &picture->rows.items[i]);
		g_string_append(out, "];\n");
		// On the far side, the edges of a timer do not have to cross those between threads.
		if (!picture->rows.items[i].is_thread)
			g_string_append_printf(out, "  { rank=max; r%zu; }\n", i);
	}
	WKL_FOR_EACH (arrow, &picture->arrows) {
		int pen = MIN(10 + (int)(15 * log10((double)arrow->count)), MAX_PEN_TENTHS);

		g_string_append_printf(out, "  r%u -> r%u", arrow->from, arrow->to);
		begin_arrow_attributes(out, arrow);
		// dot multiplies weights in 32 bits.
		g_string_append_printf(out, ", weight=%d, penwidth=%d.%d];\n",
				       (int)MIN(arrow->count, 1000), pen / 10, pen % 10);
	}
}

/** Draws each row's vertices down a column. */
struct timeline {
	GString *out;
	struct wkl_sheet sheet;
	/** By row: the line of its latest vertex, or 0 for its heading. */
	int last[WKL_MAX_ROWS];
};

/* @p joined draws the row's line down to it. */
static void put_vertex(struct timeline *timeline, uint32_t row, int line, int y, int64_t time,
		       bool joined)
{
	GString *out = timeline->out;
	int before = timeline->last[row];

	timeline->last[row] = line;
	g_string_append_printf(out, "  r%u_%d [pos=\"%d,%d\", tooltip=\"%s\"];\n", row, line,
			       timeline->sheet.columns[row], y, wkl_time_words(time).text);
	if (!joined)
		return;
	g_string_append_printf(out, "  r%u", row);
	if (before)
		g_string_append_printf(out, "_%d", before);
	g_string_append_printf(out, " -> r%u_%d [color=\"#cccccc\", dir=none];\n", row, line);
}

/* Graphviz heeds a label's place only if the edge's own course is given too. */
static void put_course(const struct timeline *timeline, const struct wkl_arrow *arrow, int y,
		       int reach)
{
	int from = timeline->sheet.columns[arrow->from], to = timeline->sheet.columns[arrow->to];
	int neck = to + (from < to ? -HEAD_LENGTH : HEAD_LENGTH);
	GString *out = timeline->out;

	if (reach)
		g_string_append_printf(
			out, ", dir=none, penwidth=%d, pos=\"%d,%d %d,%d %d,%d %d,%d\"",
			arrow->waits ? 2 : 7, from, y + reach, from, y, from, y, from, y - reach);
	else
		g_string_append_printf(out, ", pos=\"e,%d,%d %d,%d %d,%d %d,%d %d,%d\"", to, y,
				       from, y, from, y, neck, y, neck, y);
	g_string_append_printf(out, ", lp=\"%d,%d\"];\n",
			       MIN(from, to) + CAPTION_INDENT + wkl_text_width(arrow->caption) / 2,
			       reach ? y : y + CAPTION_RISE);
}

static void put_arrow(struct timeline *timeline, const struct wkl_picture *picture,
		      const struct wkl_arrow *arrow, int place)
{
	GString *out = timeline->out;
	bool returns = arrow->from == arrow->to;
	int start = 2 * place + 1, end = start + returns,
	    y = -LINE_HEIGHT * (place + 2 + timeline->sheet.staggered);
	int reach = returns ? LINE_HEIGHT / 3 : 0;

	g_string_append_printf(
		out,
		"  t%d [pos=\"%d,%d\", shape=plain, style=solid, fontcolor=\"#666666\", "
		"label=\"%s\"];\n",
		place, WKL_SHEET_MARGIN / 2, y, wkl_arrow_offset(picture, arrow).text);
	put_vertex(timeline, arrow->from, start, y + reach, arrow->time, true);
	put_vertex(timeline, arrow->to, end, y - reach, arrow->time + arrow->duration, !returns);
	g_string_append_printf(out, "  r%u_%d -> r%u_%d", arrow->from, start, arrow->to, end);
	begin_arrow_attributes(out, arrow);
	put_course(timeline, arrow, y, reach);
}

/* dot's own layout takes minutes for such a ladder, so every node has its place given. */
static void paint_in_time(const struct wkl_picture *picture, GString *out)
{
	struct timeline timeline = { .out = out, .sheet = wkl_sheet_lay_out(picture) };

	g_string_append(out, "  layout=nop2;\n  splines=line;\n  outputorder=edgesfirst;\n");
	for (size_t i = 0; i < picture->rows.count; i++) {
		begin_row_node(out, i, &picture->rows.items[i]);
		g_string_append_printf(out, ", pos=\"%d,%d\"];\n", timeline.sheet.columns[i],
				       wkl_sheet_is_lowered(&timeline.sheet, i) ? -LINE_HEIGHT : 0);
	}
	g_string_append(out, "  node [shape=point, width=0.06, height=0.06, fillcolor=black];\n");
	WKL_FOR_EACH (arrow, &picture->arrows)
		put_arrow(&timeline, picture, arrow, (int)(arrow - picture->arrows.items));
}

static void paint_dot(const struct wkl_picture *picture, GString *out)
{
	g_autofree char *heading = wkl_picture_heading(picture);

	put_quoted(g_string_append(out, "digraph wakeline {\n  label="), heading);
	g_string_append_printf(out,
			       ";\n  labelloc=t;\n  labeljust=l;\n  fontname=Helvetica;\n"
			       "  node [fontname=Helvetica, fontsize=%d, shape=box, height=0.3, "
			       "margin=\"0.08,0.04\", style=filled, fillcolor=\"#e3eefa\"];\n"
			       "  edge [fontname=Helvetica, fontsize=%d, arrowsize=0.7];\n",
			       WKL_SHEET_FONT_SIZE - 1, WKL_SHEET_FONT_SIZE - 1);
	if (picture->by_thread)
		paint_by_thread(picture, out);
	else
		paint_in_time(picture, out);
	g_string_append(out, "}\n");
}

const struct wkl_painter wkl_dot_painter = { .name = "dot",
					     .draws_by_thread = true,
					     .paint = paint_dot };
