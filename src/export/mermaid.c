/* A sequence diagram in Mermaid. */

#include "export/painters.h"

/* Mermaid's default maxTextSize. */
#define VIEWER_LIMIT 50000

/* All that might mean something to Mermaid, Markdown or HTML goes as a numbered entity. */
static void put_escaped(GString *out, const char *text)
{
	for (const char *at = text; *at; at++) {
		bool inner = at != text && at[1];

		if (g_ascii_isalnum(*at) || *at & 0x80 || strchr("(),./+-", *at) ||
		    (*at == ' ' && inner))
			g_string_append_c(out, *at);
		else
			g_string_append_printf(out, "#%d;", *at);
	}
}

static void put_line_end(GString *out, const struct wkl_text *text)
{
	g_autofree char *visible = wkl_visible_text(text);

	put_escaped(out, visible);
	g_string_append_c(out, '\n');
}

static void paint_mermaid(const struct wkl_picture *picture, GString *out)
{
	g_autofree char *heading = wkl_picture_heading(picture);

	put_escaped(g_string_append(out, "sequenceDiagram\n  title "), heading);
	g_string_append_c(out, '\n');
	for (size_t i = 0; i < picture->rows.count; i++) {
		g_string_append_printf(out, "  participant r%zu as ", i);
		put_line_end(out, picture->rows.items[i].title);
	}
	WKL_FOR_EACH (arrow, &picture->arrows) {
		if (wkl_arrow_is_slice(arrow))
			g_string_append_printf(out, "  Note over r%u", arrow->from);
		else
			g_string_append_printf(
				out, "  r%u%s>>r%u", arrow->from,
				picture->rows.items[arrow->from].is_thread ? "-" : "--", arrow->to);
		g_string_append_printf(out, ": %s ", wkl_arrow_offset(picture, arrow).text);
		put_line_end(out, arrow->caption);
	}
}

const struct wkl_painter wkl_mermaid_painter = {
	.name = "mermaid",
	.draws_by_thread = false,
	.paint = paint_mermaid,
	.viewer_limit = VIEWER_LIMIT,
	.beyond_limit = "Mermaid draws at most 50,000 characters unless its maxTextSize is raised; "
			"narrow the "
			"picture with --time-limit or --thread, or use --format svg",
};
