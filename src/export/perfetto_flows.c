/* The graph in Perfetto: each edge as a flow between two instants, and the path as slices. */

#include "analysis/path_waits.h"
#include "export/perfetto.h"
#include "report/edge_words.h"
#include "report/layer_choice.h"

/* Switches, wakeups and migrations show in the scheduling already. */
#define DEFAULT_LAYERS (1U << WKL_LAYER_FORK | 1U << WKL_LAYER_BLOCK | 1U << WKL_LAYER_NET)

struct flows {
	struct wkl_perfetto *perfetto;
	const struct wkl_export_options *options;
	unsigned layers;
	struct wkl_named_edges edges;
	uint32_t thread;
	/** By object. */
	struct wkl_map tracks;
	/** The parent of those that are no thread's; and the two of the path. */
	uint32_t others, path_threads, path_states;
	uint64_t count;
};

static void flows_clear(struct flows *flows)
{
	wkl_named_edges_clear(&flows->edges);
	wkl_map_clear(&flows->tracks);
}

static struct wkl_error *find_edges(void *context, struct wkl_graph *graph)
{
	struct flows *flows = context;
	struct wkl_run *run = flows->edges.run;
	uint64_t rules;

	WKL_TRY(wkl_layers_find_rules(graph, flows->options->layers, &rules));
	WKL_TRY(wkl_named_edges_choose(&flows->edges, graph,
				       flows->layers | (rules ? WKL_RULE_LAYERS : 0)));
	flows->edges.chosen.hidden_rules = ~rules;
	if (!flows->options->thread)
		return NULL;
	WKL_TRY(wkl_run_find_thread(run, graph, flows->options->thread, &flows->thread));
	return wkl_path_find(graph, &run->request->common.symbols, flows->thread, run->window,
			     WKL_WALK_DEFAULT, &flows->edges.chosen.path);
}

static char *title_of(struct flows *flows, uint32_t object)
{
	return wkl_perfetto_string(flows->perfetto, wkl_edges_name(&flows->edges, object)->title);
}

static uint32_t start_track(struct flows *flows, uint32_t object)
{
	struct wkl_graph *graph = flows->edges.chosen.graph;

	if (wkl_object_kind(object) == WKL_OBJECT_THREAD && object != WKL_IDLE) {
		const struct wkl_graph_thread *thread = &graph->threads[object];

		return wkl_perfetto_thread_track(
			flows->perfetto, (struct wkl_perfetto_thread){
						 .tid = thread->tid,
						 .pid = thread->pid,
						 .incarnation = thread->incarnation,
						 .host = thread->host,
						 .forked_at = thread->forked ? thread->born : 0,
						 .name = wkl_graph_text(graph, thread->name) });
	}
	if (!flows->others)
		flows->others = wkl_perfetto_track(flows->perfetto, 0, false, "Ends of flows");
	return wkl_perfetto_track(flows->perfetto, flows->others, false, "%s",
				  title_of(flows, object));
}

static uint32_t track_of(struct flows *flows, uint32_t object)
{
	uint32_t track = wkl_map_get(&flows->tracks, object);

	if (!track)
		flows->edges.failed |=
			!wkl_map_put(&flows->tracks, object, track = start_track(flows, object));
	return track;
}

static void put_flow(struct flows *flows, const struct wkl_link *edge, const char *layer,
		     const char *label)
{
	Wkl__Pb__TrackEvent from = wkl_perfetto_event(WKL__PB__TRACK_EVENT__TYPE__INSTANT,
						      track_of(flows, edge->from));

	from.category = (char *)layer;
	from.name = (char *)(*label ? label : layer);

	Wkl__Pb__TrackEvent to = from;

	to.track_uuid = track_of(flows, edge->to);
	from.has_flow = to.has_ending_flow = true;
	from.flow = to.ending_flow = ++flows->count;
	wkl_perfetto_put_event(flows->perfetto, edge->from_time, &from);
	wkl_perfetto_put_event(flows->perfetto, edge->to_time, &to);
}

static void put_segment(struct flows *flows, const struct wkl_link *segment, const char *state)
{
	struct wkl_perfetto *perfetto = flows->perfetto;

	if (!flows->path_threads) {
		uint32_t path = wkl_perfetto_track(perfetto, 0, false, "Critical path of %s",
						   title_of(flows, flows->thread));

		flows->path_threads = wkl_perfetto_track(perfetto, path, false, "Thread");
		flows->path_states = wkl_perfetto_track(perfetto, path, false, "State");
	}
	wkl_perfetto_put_slice(perfetto, flows->path_threads, segment->from_time, segment->to_time,
			       title_of(flows, segment->from));
	wkl_perfetto_put_slice(perfetto, flows->path_states, segment->from_time, segment->to_time,
			       state);
}

static struct wkl_error *put_edges(void *context, struct wkl_graph *graph)
{
	struct flows *flows = context;
	struct wkl_perfetto *perfetto = flows->perfetto;
	WKL_AUTO_CLEAR(wkl_edge_reader)
	struct wkl_edge_reader reader = wkl_edges_read(&flows->edges.chosen);
	uint64_t markers = wkl_graph_rules_of_kind(graph, WKL_RULE_MARKERS);

	for (const struct wkl_link *edge;
	     !perfetto->error && (edge = wkl_edge_reader_next(&reader));) {
		const char *label =
			wkl_perfetto_string(perfetto, wkl_edges_label(&flows->edges, edge, true));

		if (edge->layer == WKL_LAYER_PATH) {
			if (edge->from == edge->to)
				put_segment(flows, edge, label);
		} else if (edge->layer >= WKL_FIRST_RULE_LAYER && !edge->nested &&
			   markers >> (edge->layer - WKL_FIRST_RULE_LAYER) & 1) {
			// Unlike other spans, these nest, as the slices of a track must.
			wkl_perfetto_put_slice(perfetto, track_of(flows, edge->from),
					       edge->from_time, edge->to_time, label);
		} else {
			put_flow(flows, edge, wkl_graph_layer_name(graph, edge->layer), label);
		}
	}
	WKL_TRY_ALLOC(!flows->edges.failed);
	return NULL;
}

struct wkl_error *wkl_perfetto_write_graph(struct wkl_perfetto *perfetto,
					   const struct wkl_export_options *options)
{
	// A run with a graph gives up its trace.
	struct wkl_run run = *perfetto->run;
	WKL_AUTO_CLEAR(flows)
	struct flows flows = { .perfetto = perfetto, .options = options, .edges.run = &run };

	WKL_TRY(wkl_layers_parse(run.request, options->layers, WKL_LINK_LAYERS, &flows.layers));
	if (!options->layers && !run.rules)
		flows.layers = DEFAULT_LAYERS;

	struct wkl_error *error =
		wkl_run_with_graph(&run, flows.layers | (options->thread ? WKL_TIMELINES : 0),
				   find_edges, put_edges, &flows);

	g_free(run.missing);
	return error;
}
