/* Which of a graph's spans the user means. */

#include "report/with_graph.h"

#define MAX_NAMES_LISTED 8

struct wkl_error *wkl_run_find_spans(const struct wkl_run *run, struct wkl_graph *graph,
				     const char *name, struct wkl_spans *spans)
{
	g_autoptr(GString) names = g_string_new(NULL);
	struct wkl_nearest nearest = { .wrong = name };

	WKL_TRY(wkl_spans_find(spans, graph, name, run->window, &run->selection));
	if (spans->has_name)
		return NULL;
	if (!spans->names.count)
		return wkl_error_new(
			"%s: it has no TCP requests that can be paired and no B| or S| "
			"markers, and no rule defines a span; "
			"give one, as in --rule 'span request: "
			"begin(id=(.*)).match(end(id=\\1))'. Requests on Unix sockets need "
			"'wakeline record --syscalls'",
			wkl_run_trace_name(run));
	for (size_t i = 0; i < spans->names.count; i++) {
		const char *other = wkl_graph_text(graph, spans->names.items[i])->bytes;

		wkl_nearest_offer(&nearest, other);
		if (i <= MAX_NAMES_LISTED)
			g_string_append_printf(names, "%s%.80s", i ? ", " : "",
					       i < MAX_NAMES_LISTED ? other : "...");
	}

	g_autofree char *advice = wkl_nearest_words(&nearest);

	return wkl_error_new("%s: it has no span named '%s' (it has %s)%s", wkl_run_trace_name(run),
			     name, names->str, advice);
}
