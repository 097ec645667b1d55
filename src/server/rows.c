/* What the page first learns of a trace: its hosts, rows, layers and notes. */

#include "analysis/thread_groups.h"
#include "base/map.h"
#include "graph/rule_layers.h"
#include "report/suggestion.h"
#include "server/answers.h"

#include <inttypes.h>

#define MAX_FORMER_NAMES 64

static uint64_t id_key(const struct wkl_graph_thread *thread, int32_t id)
{
	return (uint64_t)thread->host << 32 | (uint32_t)id;
}

/* The latest first. The one that it only inherited is left out, or a search would find all
 * children. */
static void write_former_names(struct wkl_json *json, struct wkl_graph *graph, uint32_t row)
{
	const struct wkl_graph_thread *thread = &graph->threads[row];
	struct wkl_dated_name name = wkl_graph_name_before(graph, row, INT64_MAX);
	uint32_t names[MAX_FORMER_NAMES + 1] = { thread->name };
	size_t count = 1;

	while (name.since != INT64_MIN && count < G_N_ELEMENTS(names)) {
		size_t place = 0;

		name = wkl_graph_name_before(graph, row, name.since);
		while (place < count && names[place] != name.text)
			place++;

		bool is_inherited =
			thread->forked && name.since <= thread->born &&
			name.text ==
				wkl_graph_name_before(graph, thread->parent, thread->born).text;

		if (place == count && !is_inherited && wkl_graph_text(graph, name.text))
			names[count++] = name.text;
	}
	if (count == 1)
		return;
	wkl_json_open(json, "formerNames", '[');
	for (size_t i = 1; i < count; i++)
		wkl_json_text(json, NULL, wkl_graph_text(graph, names[i])->bytes);
	wkl_json_close(json, ']');
}

static void write_thread(struct wkl_json *json, const struct wkl_viewer *viewer, uint32_t row,
			 const struct wkl_map *reused)
{
	struct wkl_graph *graph = viewer->graph;
	const struct wkl_graph_thread *thread = &graph->threads[row];
	const struct wkl_text *name = wkl_graph_text(graph, thread->name);
	struct wkl_digest whole = wkl_series_whole(&viewer->summary.series.items[row]);

	wkl_json_text(json, "kind", row == WKL_IDLE ? "idle" : "thread");
	wkl_json_text(json, "name", row == WKL_IDLE ? "idle" : name ? name->bytes : "");
	wkl_json_integer(json, "host", thread->host);
	if (row == WKL_IDLE)
		return;
	write_former_names(json, graph, row);
	wkl_json_integer(json, "tid", thread->tid);
	if (thread->pid != WKL_NO_ID)
		wkl_json_integer(json, "pid", thread->pid);
	if (wkl_map_get(reused, id_key(thread, thread->pid)))
		wkl_json_integer(json, "process",
				 (int64_t)wkl_graph_group_key(graph, WKL_BY_PROCESS, row));
	wkl_json_text(json, "selector", wkl_thread_id_words(thread).text);
	if (thread->born != WKL_NO_TIME) {
		wkl_json_integer(json, "born", thread->born - graph->start);
		wkl_json_integer(json, "died", thread->died - graph->start);
	}
	if (thread->forked)
		wkl_json_integer(json, "parent", thread->parent);
	wkl_json_integer(json, "running", thread->running);
	wkl_json_integer(json, "runs", (int64_t)thread->runs);
	wkl_json_integer(json, "longestDelay", MAX(wkl_item_length(&whole.longest), 0));
}

static void write_cpu(struct wkl_json *json, const struct wkl_hosts *hosts, int cpu)
{
	g_autofree char *name = g_strdup_printf("CPU %d", wkl_host_cpu(hosts, cpu));

	wkl_json_text(json, "kind", "cpu");
	wkl_json_text(json, "name", name);
	wkl_json_integer(json, "host", wkl_host_of_cpu(hosts, cpu));
	wkl_json_integer(json, "cpu", wkl_host_cpu(hosts, cpu));
}

static void write_other(struct wkl_json *json, const struct wkl_summary *summary, size_t place)
{
	const struct wkl_other_row *other = &summary->others.items[place];
	const char *name = summary->names.items + other->name;

	wkl_json_text(json, "kind",
		      other->kind == WKL_OBJECT_INTERRUPT ? "interrupt"
		      : other->kind == WKL_OBJECT_DEVICE  ? "device"
							  : "object");
	wkl_json_text(json, "name", *name ? name : "unknown");
	wkl_json_integer(json, "host", 0);
}

static struct wkl_error *write_rows(struct wkl_json *json, const struct wkl_viewer *viewer,
				    enum wkl_presence least)
{
	const struct wkl_graph *graph = viewer->graph;
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map reused = { 0 };

	for (const struct wkl_graph_thread *thread = graph->threads;
	     thread < graph->threads + graph->thread_count; thread++)
		if (thread->incarnation)
			WKL_TRY_ALLOC(wkl_map_put(&reused, id_key(thread, thread->tid), true));
	wkl_json_open(json, "rows", '[');
	for (uint32_t row = 0; row < viewer->rows.count; row++) {
		if (viewer->rows.items[row] < least)
			continue;
		wkl_json_open(json, NULL, '{');
		wkl_json_integer(json, "id", row);
		if (row < graph->thread_count)
			write_thread(json, viewer, row, &reused);
		else if (row < wkl_rows_with_bars(viewer))
			write_cpu(json, &graph->hosts, (int)(row - graph->thread_count));
		else
			write_other(json, &viewer->summary, row - wkl_rows_with_bars(viewer));
		if (viewer->rows.items[row] == WKL_ROW_HIDDEN)
			wkl_json_boolean(json, "hidden", true);
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	return NULL;
}

static void write_layers(struct wkl_json *json, const struct wkl_viewer *viewer,
			 struct wkl_view first, struct wkl_view reachable)
{
	static const char *const kinds[] = {
		[WKL_RULE_LAYER] = "edge",    [WKL_RULE_CAUSE] = "cause",
		[WKL_RULE_SPAN] = "span",     [WKL_RULE_MARKERS] = "span",
		[WKL_RULE_REQUESTS] = "span", [WKL_RULE_MESSAGES] = "edge"
	};
	struct wkl_graph *graph = viewer->graph;
	struct wkl_layer_set layers = wkl_viewer_layers(viewer);

	wkl_json_open(json, "layers", '[');
	for (unsigned layer = 0; layer < WKL_MAX_LAYERS; layer++) {
		if (!layers.has[layer])
			continue;
		wkl_json_open(json, NULL, '{');
		wkl_json_text(json, "name", wkl_graph_layer_name(graph, layer));
		wkl_json_text(json, "kind",
			      layer < WKL_FIRST_RULE_LAYER
				      ? "kernel"
				      : kinds[graph->rules[layer - WKL_FIRST_RULE_LAYER].kind]);
		wkl_json_integer(json, "count", (int64_t)wkl_count_arrows(viewer, layer, first));
		wkl_json_integer(json, "total",
				 (int64_t)wkl_count_arrows(viewer, layer, reachable));
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
}

static void write_hosts(struct wkl_json *json, const struct wkl_graph *graph)
{
	wkl_json_open(json, "hosts", '[');
	if (!wkl_hosts_are_several(&graph->hosts))
		wkl_json_text(json, NULL, graph->host ?: "");
	else
		WKL_FOR_EACH (host, &graph->hosts.list)
			wkl_json_text(json, NULL, host->name->bytes);
	wkl_json_close(json, ']');
}

static void write_notes(struct wkl_json *json, const struct wkl_viewer *viewer)
{
	g_auto(GStrv) notes = wkl_diagnostics_notes(viewer->graph->diagnostics,
						    wkl_run_trace_name(viewer->run), true);

	wkl_json_open(json, "notes", '[');
	if (viewer->run->missing)
		wkl_json_text(json, NULL, viewer->run->missing);
	for (char **note = notes; *note; note++)
		wkl_json_text(json, NULL, *note);
	wkl_json_close(json, ']');
}

static uint32_t find_workload(const struct wkl_viewer *viewer)
{
	const struct wkl_graph *graph = viewer->graph;

	for (uint32_t row = WKL_IDLE + 1; row < graph->thread_count; row++)
		if (graph->threads[row].tid == graph->workload_pid &&
		    viewer->rows.items[row] == WKL_ROW_SHOWN)
			return row;
	return WKL_IDLE;
}

struct wkl_error *wkl_write_trace(struct wkl_json *json, const char *key,
				  const struct wkl_viewer *viewer, bool shown_only)
{
	g_autofree char *name = wkl_run_base_names(viewer->run);
	g_autofree char *origin = g_strdup_printf("%" PRId64, viewer->graph->start);
	g_autofree char *filters = wkl_narrowing_words(viewer->run, shown_only);
	struct wkl_view view = wkl_viewer_first_view(viewer);
	uint32_t workload = find_workload(viewer);

	wkl_json_open(json, key, '{');
	wkl_json_text(json, "name", name);
	wkl_json_text(json, "origin", origin);
	wkl_json_integer(json, "duration", wkl_graph_duration(viewer->graph));
	wkl_json_integer(json, "from", view.from);
	wkl_json_integer(json, "to", view.to);
	wkl_json_text(json, "filters", filters);
	write_hosts(json, viewer->graph);
	WKL_TRY(write_rows(json, viewer, shown_only ? WKL_ROW_SHOWN : WKL_ROW_HIDDEN));
	write_layers(json, viewer, view,
		     shown_only ? view
				: (struct wkl_view){ .from = 0,
						     .to = wkl_graph_duration(viewer->graph) });
	wkl_json_open(json, "lost", '[');
	WKL_FOR_EACH (lost, &viewer->summary.lost) {
		wkl_json_open(json, NULL, '[');
		WKL_JSON_INTEGERS(json, lost->start, lost->end);
		wkl_json_close(json, ']');
	}
	wkl_json_close(json, ']');
	wkl_json_optional(json, "thread", viewer->thread != WKL_IDLE, viewer->thread);
	wkl_json_optional(json, "workload", workload != WKL_IDLE, workload);
	wkl_json_open(json, "reports", '[');
	if (!shown_only)
		wkl_write_report_names(json, viewer);
	wkl_json_close(json, ']');
	write_notes(json, viewer);
	wkl_json_close(json, '}');
	return NULL;
}

struct wkl_error *wkl_answer_trace(struct wkl_answer *answer)
{
	return wkl_query_check(&answer->query)
		       ?: wkl_write_trace(&answer->json, NULL, answer->viewer, false);
}
