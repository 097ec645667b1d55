/* wakeline graph: the edges of the dependency graph, as a table, a picture or a saved file. */

#include "analysis/path_waits.h"
#include "graph/file.h"
#include "report/edge_words.h"
#include "report/layer_choice.h"
#include "report/outputs.h"
#include "report/picture.h"
#include "report/thread_ids.h"

#define ALL_LAYERS (WKL_LINK_LAYERS | WKL_TIMELINES)
#define DEFAULT_LAYERS (1U << WKL_LAYER_WAKEUP | 1U << WKL_LAYER_FORK)

enum listing {
	BY_TIME,
	BY_THREAD,
};

struct graph_options {
	char *layers;
	const char *thread, *save;
	int64_t hops, top;
	/** enum listing, and enum wkl_walk. */
	int by, walk;
};

struct analysis {
	struct wkl_run *run;
	const struct graph_options *options;
	/** Those that the user named, or 0. */
	unsigned named_layers;
	struct wkl_named_edges edges;
	struct wkl_bundles bundles;
	struct wkl_picture picture;
	struct wkl_output *saved;
};

static void analysis_clear(struct analysis *analysis)
{
	wkl_named_edges_clear(&analysis->edges);
	wkl_array_clear(&analysis->bundles.list);
	wkl_picture_clear(&analysis->picture);
	g_clear_pointer(&analysis->saved, wkl_output_free);
}

static struct wkl_error *parse_layers(const struct wkl_request *request, unsigned *layers)
{
	const struct graph_options *options = request->options;

	return wkl_layers_parse(request, options->layers,
				options->save ? ALL_LAYERS : WKL_LINK_LAYERS, layers);
}

/* A layer needs one kind of event from each set. */
static const struct {
	uint64_t kinds[2];
	const char *events;
} layer_needs[WKL_LAYER_COUNT] = {
	[WKL_LAYER_WAKEUP] = { { WKL_WAKE_KINDS | WKL_KIND(WAKEUP_NEW), WKL_SWITCH_KINDS },
			       "sched:sched_waking" },
	[WKL_LAYER_FORK] = { { WKL_KIND(FORK) | WKL_KIND(FORK_RECORD), WKL_SWITCH_KINDS },
			     "sched:sched_process_fork" },
	// Each kind of exit follows its entry.
	[WKL_LAYER_IRQ] = { { WKL_INTERRUPT_KINDS, WKL_INTERRUPT_KINDS << 1 }, "irq:*" },
	[WKL_LAYER_BLOCK] = { { WKL_KIND(BLOCK_ISSUE), WKL_KIND(BLOCK_COMPLETE) },
			      "block:block_rq_issue,block:block_rq_complete" },
	[WKL_LAYER_NET] = { { WKL_KIND(PACKET_SENT), WKL_KIND(PACKET_RECEIVED) },
			    "net:net_dev_queue,net:netif_receive_skb" },
};

/* An error if the trace has the events for none of the layers, and a note if only for some. */
static struct wkl_error *check_events(const struct wkl_run *run, const struct wkl_graph *graph,
				      unsigned layers)
{
	g_autoptr(GString) events = g_string_new(NULL);
	unsigned lacking = 0;

	for (unsigned layer = 0; layer < WKL_LAYER_COUNT; layer++) {
		const uint64_t *kinds = layer_needs[layer].kinds;

		if (!(layers >> layer & 1) || !kinds[0] ||
		    (graph->kinds & kinds[0] && graph->kinds & kinds[1]))
			continue;
		lacking |= 1U << layer;
		g_string_append_printf(events, ",%s", layer_needs[layer].events);
	}
	if (!lacking)
		return NULL;

	g_autofree char *names = wkl_layer_list(lacking);
	g_autofree char *sentence = g_strdup_printf(
		"%s: it lacks the events for --layer %s; record them with 'wakeline record' or "
		"\"perf record -a -e 'sched:sched_switch%s'\", or try --layer switch",
		wkl_run_trace_name(run), names, events->str);

	if (lacking == layers)
		return wkl_error_new("%s", sentence);
	wkl_run_note(run, "%s", sentence);
	return NULL;
}

static unsigned choose_layers(const struct analysis *analysis, const struct wkl_graph *graph)
{
	// Which of the rules' layers are shown is settled apart; a file gets them all.
	if (analysis->named_layers)
		return analysis->named_layers | (graph->layers & WKL_RULE_LAYERS);
	if (analysis->options->save)
		return graph->layers;
	if (analysis->run->rules)
		return WKL_RULE_LAYERS;
	// A saved graph may hold others than the default ones.
	return graph->layers & DEFAULT_LAYERS ?: graph->layers & ~WKL_TIMELINES ?: WKL_TIMELINES;
}

/* Reads what the table will, so that damage shows before a row is written. */
static bool has_edges(const struct analysis *analysis)
{
	WKL_AUTO_CLEAR(wkl_edge_reader)
	struct wkl_edge_reader reader = wkl_edges_read(&analysis->edges.chosen);

	wkl_graph_check_links(analysis->edges.chosen.graph, analysis->edges.chosen.layers,
			      analysis->run->window.from, analysis->run->window.to);
	return wkl_edge_reader_next(&reader);
}

static struct wkl_error *find_edges(void *context, struct wkl_graph *graph)
{
	struct analysis *analysis = context;
	const struct graph_options *options = analysis->options;
	struct wkl_run *run = analysis->run;
	unsigned layers = choose_layers(analysis, graph);
	uint64_t rules;
	uint32_t thread;

	WKL_TRY(wkl_layers_find_rules(graph, options->layers, &rules));
	if (!rules && options->layers)
		layers &= ~WKL_RULE_LAYERS;
	if (layers & WKL_TIMELINES && !options->thread)
		return wkl_error_usage(
			"%s holds only the path layer; name its thread with --thread",
			wkl_run_trace_name(run));
	WKL_TRY(check_events(run, graph, layers));
	WKL_TRY(wkl_named_edges_choose(&analysis->edges, graph, layers));
	analysis->edges.chosen.hidden_rules = ~rules;
	if (options->thread) {
		WKL_TRY(wkl_run_find_thread(run, graph, options->thread, &thread));
		if (layers & WKL_TIMELINES)
			WKL_TRY(wkl_path_find(graph, &run->request->common.symbols, thread,
					      run->window, options->walk,
					      &analysis->edges.chosen.path));
		WKL_TRY(wkl_edges_cut_to_hops(&analysis->edges.chosen, thread,
					      MAX(options->hops, 1)));
	}
	if (!has_edges(analysis)) {
		g_autofree char *names = wkl_layer_list(layers);

		wkl_run_note(run, "--layer %s has no edges here%s", names,
			     run->selection.active ? "; an edge needs the tasks at both its ends "
						     "selected, and --thread gives one task's edges"
						   : "");
	}
	if (run->request->painter)
		return wkl_picture_compose(&analysis->picture, &analysis->edges,
					   options->by == BY_THREAD);
	return options->by == BY_THREAD
		       ? wkl_edges_bundle(&analysis->edges.chosen, &analysis->bundles)
		       : NULL;
}

enum column {
	TIME,
	TOOK,
	LAYER,
	FROM_NS,
	FROM,
	TO_NS,
	TO,
	LABEL,
	FROM_COMM,
	TO_COMM,
	HOST,
	CPU,
	FROM_ID,
	TO_ID,
	COLUMN_COUNT,
};

static void name_layers(struct wkl_named_edges *edges, const struct wkl_text **names)
{
	for (unsigned layer = 0; layer < WKL_FIRST_RULE_LAYER + edges->chosen.graph->rule_count;
	     layer++)
		names[layer] = wkl_edges_printf(edges, "%s",
						wkl_graph_layer_name(edges->chosen.graph, layer));
}

WKL_HOT void put_end(struct wkl_named_edges *edges, uint32_t object, union wkl_cell *name,
		     union wkl_cell *comm)
{
	const struct wkl_object_words *words = wkl_edges_name(edges, object);

	name->text = edges->run->sink->for_people ? words->title : words->id;
	comm->text = words->comm;
}

static struct wkl_error *write_edges(struct wkl_named_edges *edges, uint64_t most)
{
	struct wkl_column columns[COLUMN_COUNT] = {
		[TIME] = { NULL, "Time", WKL_COLUMN_TIME, 17 },
		[TOOK] = { NULL, "Took", WKL_COLUMN_DURATION, 9 },
		[LAYER] = { "layer", "Layer", WKL_COLUMN_TEXT, 9, true },
		[FROM_NS] = { "from_ns", NULL, WKL_COLUMN_TIME },
		[FROM] = { "from", "From", WKL_COLUMN_TEXT, 24, true },
		[TO_NS] = { "to_ns", NULL, WKL_COLUMN_TIME },
		[TO] = { "to", "To", WKL_COLUMN_TEXT, 24, true },
		[LABEL] = { "label", "Label", WKL_COLUMN_TEXT, 0, true },
		[FROM_COMM] = { "from_comm", NULL, WKL_COLUMN_TEXT },
		[TO_COMM] = { "to_comm", NULL, WKL_COLUMN_TEXT },
		[HOST] = WKL_UNTITLED_HOST_COLUMN("host"),
		[CPU] = { "cpu", NULL, WKL_COLUMN_INTEGER },
		[FROM_ID] = WKL_THREAD_ID_COLUMN("from_thread_id"),
		[TO_ID] = WKL_THREAD_ID_COLUMN("to_thread_id"),
	};
	WKL_AUTO_CLEAR(wkl_edge_reader)
	struct wkl_edge_reader reader = wkl_edges_read(&edges->chosen);
	const struct wkl_hosts *hosts = &edges->chosen.graph->hosts;
	const struct wkl_text *layers[WKL_MAX_LAYERS];
	struct wkl_sink *sink = edges->run->sink;

	name_layers(edges, layers);
	for (size_t rule = 0; rule < edges->chosen.graph->rule_count; rule++) {
		if (edges->chosen.hidden_rules >> rule & 1)
			continue;

		size_t length = strlen(
			wkl_graph_layer_name(edges->chosen.graph, WKL_FIRST_RULE_LAYER + rule));

		columns[LAYER].width = CLAMP(length, columns[LAYER].width, 32);
	}
	WKL_TRY(WKL_SINK_BEGIN(sink, "edges", columns, .streamed = true, .exact_times = true));
	for (const struct wkl_link *edge;
	     most-- && !sink->error && (edge = wkl_edge_reader_next(&reader));) {
		union wkl_cell *row = wkl_sink_row(sink);

		row[TIME].integer = row[FROM_NS].integer = edge->from_time;
		row[TO_NS].integer = edge->to_time;
		row[TOOK].integer = edge->to_time - edge->from_time ?: WKL_ABSENT;
		row[LAYER].text = layers[edge->layer];
		put_end(edges, edge->from, &row[FROM], &row[FROM_COMM]);
		put_end(edges, edge->to, &row[TO], &row[TO_COMM]);
		row[LABEL].text = wkl_edges_label(edges, edge, sink->for_people);
		row[HOST].text = edge->cpu < 0
					 ? NULL
					 : wkl_host_name(hosts, wkl_host_of_cpu(hosts, edge->cpu));
		row[CPU].integer = wkl_id_cell(wkl_host_cpu(hosts, edge->cpu));
		row[FROM_ID].integer =
			wkl_exported_thread_id(edges->run, edges->chosen.graph, edge->from);
		row[TO_ID].integer =
			wkl_exported_thread_id(edges->run, edges->chosen.graph, edge->to);
	}
	WKL_TRY_ALLOC(!edges->failed);
	return wkl_sink_end(sink);
}

static struct wkl_error *write_bundles(struct wkl_named_edges *edges,
				       const struct wkl_bundles *bundles, uint64_t most)
{
	static const struct wkl_column columns[] = {
		{ "layer", "Layer", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "from", "From", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "to", "To", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "count", "Edges", WKL_COLUMN_INTEGER },
		{ "total_ns", NULL, WKL_COLUMN_DURATION },
		{ NULL, "Took", WKL_COLUMN_DURATION },
		{ "from_comm", NULL, WKL_COLUMN_TEXT },
		{ "to_comm", NULL, WKL_COLUMN_TEXT },
	};
	const struct wkl_text *layers[WKL_MAX_LAYERS];
	struct wkl_sink *sink = edges->run->sink;

	name_layers(edges, layers);
	WKL_TRY(WKL_SINK_BEGIN(sink, "pairs", columns));
	for (size_t i = 0; i < MIN(bundles->list.count, most); i++) {
		const struct wkl_bundle *bundle = &bundles->list.items[i];
		union wkl_cell *row = wkl_sink_row(sink);

		row[0].text = layers[bundle->layer];
		put_end(edges, bundle->from, &row[1], &row[6]);
		put_end(edges, bundle->to, &row[2], &row[7]);
		row[3].integer = bundle->count;
		row[4].integer = bundle->total;
		row[5].integer = bundle->total ?: WKL_ABSENT;
	}
	WKL_TRY_ALLOC(!edges->failed);
	return wkl_sink_end(sink);
}

static struct wkl_error *paint(const struct analysis *analysis)
{
	const struct wkl_request *request = analysis->run->request;
	const struct wkl_painter *painter = request->painter;
	g_autoptr(GString) out = g_string_new(NULL);

	painter->paint(&analysis->picture, out);
	if (painter->viewer_limit && out->len > painter->viewer_limit)
		wkl_run_note(analysis->run, "%s", painter->beyond_limit);
	return wkl_output_write(request->output, out->str, out->len);
}

static struct wkl_error *show_edges(void *context, G_GNUC_UNUSED struct wkl_graph *graph)
{
	struct analysis *analysis = context;
	uint64_t most = (uint64_t)analysis->options->top ?: UINT64_MAX;

	if (analysis->run->request->painter)
		return paint(analysis);
	if (analysis->options->by == BY_THREAD)
		return write_bundles(&analysis->edges, &analysis->bundles, most);
	return write_edges(&analysis->edges, most);
}

static struct wkl_error *write_saved(void *context, struct wkl_graph *graph)
{
	struct analysis *analysis = context;
	uint64_t rules;

	WKL_TRY(wkl_layers_find_rules(graph, analysis->options->layers, &rules));
	if (analysis->named_layers)
		WKL_TRY(check_events(analysis->run, graph, analysis->named_layers));
	// The file may go to other people, who need not learn where the trace was kept.
	if (!graph->origin)
		graph->origin = wkl_run_base_names(analysis->run);
	return wkl_graph_write(graph, choose_layers(analysis, graph), analysis->saved);
}

static struct wkl_error *commit_saved(void *context, struct wkl_graph *graph)
{
	struct analysis *analysis = context;
	g_autofree char *layers = wkl_layer_list(choose_layers(analysis, graph));

	WKL_TRY(wkl_output_commit(analysis->saved));
	if (strcmp(analysis->options->save, "-") != 0)
		wkl_sink_say(analysis->run->sink, "Saved %s in %s.", layers,
			     analysis->options->save);
	return NULL;
}

static struct wkl_error *run_graph(struct wkl_run *run)
{
	const struct graph_options *options = run->request->options;
	WKL_AUTO_CLEAR(analysis)
	struct analysis analysis = { .run = run, .options = options, .edges.run = run };

	WKL_TRY(parse_layers(run->request, &analysis.named_layers));

	unsigned layers = analysis.named_layers
				  ?: (options->save ? ALL_LAYERS
				      : run->rules  ? WKL_RULE_LAYERS
						    : DEFAULT_LAYERS) |
					     WKL_ANY_SAVED_LAYERS;

	if (!options->save)
		return wkl_run_with_graph(run, layers, find_edges, show_edges, &analysis);
	WKL_TRY(wkl_request_open_output(run->request, options->save, &analysis.saved));
	if (wkl_output_is_terminal(analysis.saved))
		return wkl_error_usage("--save writes binary data; name a file, not a terminal");
	return wkl_run_with_graph(
		run, layers | WKL_FOR_SAVING | (analysis.named_layers ? 0 : WKL_WITH_REQUESTS),
		write_saved, commit_saved, &analysis);
}

static struct wkl_error *check_saving(const struct wkl_request *request)
{
	const struct graph_options *options = request->options;

	if (request->common.time_limit || wkl_selection_is_given(&request->common.selection) ||
	    options->hops != WKL_NOT_GIVEN || options->by != BY_TIME || options->top)
		return wkl_error_usage("--save keeps whole layers; give the options that cut or "
				       "group them when you open the saved graph");
	if (request->painter || request->output_path)
		return wkl_error_usage("--save writes the graph and nothing else; draw or list it "
				       "from the saved file");
	return NULL;
}

static struct wkl_error *check_graph(const struct wkl_request *request)
{
	const struct graph_options *options = request->options;
	unsigned layers;

	WKL_TRY(parse_layers(request, &layers));
	if (options->save)
		return check_saving(request);
	if (!options->thread && layers & WKL_TIMELINES)
		return wkl_error_usage("the path layer is one thread's; name it with --thread");
	if (!options->thread && options->hops != WKL_NOT_GIVEN)
		return wkl_error_usage("--hops counts from a thread; name it with --thread");
	if (!options->hops)
		return wkl_error_usage("--hops 0 leaves no edge; 1 gives the thread's own");
	if (options->walk != WKL_NOT_GIVEN && !(layers & WKL_TIMELINES))
		return wkl_error_usage("--walk is for --layer path");
	if (request->painter && options->top)
		return wkl_error_usage("--top is for tables; narrow a picture with --time-limit");
	if (request->painter && options->by == BY_THREAD && !request->painter->draws_by_thread)
		return wkl_error_usage("--format %s is a sequence diagram; draw --by thread with "
				       "--format dot",
				       request->painter->name);
	return NULL;
}

#define OPTION(member) offsetof(struct graph_options, member)

static const struct wkl_option graph_options[] = {
	{ "layer", WKL_OPTION_LIST, OPTION(layers), "LAYERS",
	  "any of switch, wakeup, fork, migration, irq, block, net, path, markers and a rule's "
	  "name, separated by commas, "
	  "or all (default: the rules' layers, or without rules wakeup,fork)",
	  'l' },
	{ "thread", WKL_OPTION_TEXT, OPTION(thread), "TASK",
	  "only the edges around this thread, which is also the one for the path layer", 't' },
	{ "hops", WKL_OPTION_COUNT, OPTION(hops), "N",
	  "how far around it (default: 1, its own edges)" },
	{ "walk", WKL_OPTION_CHOICE, OPTION(walk), "wait|last", "for the path layer, as in 'why'" },
	{ "by", WKL_OPTION_CHOICE, OPTION(by), "time|thread",
	  "each edge in time (default), or one for each pair of threads, with a count" },
	{ "top", WKL_OPTION_COUNT, OPTION(top), "N", "only the first N rows of a table" },
	{ "save", WKL_OPTION_TEXT, OPTION(save), "FILE",
	  "write the layers (default: all) to a file that 'graph', 'why', 'spans' and 'view' open "
	  "like a trace" },
	{ 0 },
};

const struct wkl_report wkl_graph_report = {
	.name = "graph",
	.summary = "who woke, started or displaced whom, as a table or a picture",
	.description =
		"Lists or draws the edges of the dependency graph. Each leads from a thread, "
		"CPU, interrupt or device at one time to another at the same or a later "
		"time.",
	WKL_REPORT_OPTIONS(graph_options, graph_options, .hops = WKL_NOT_GIVEN,
			   .walk = WKL_NOT_GIVEN),
	.can_be_narrowed = true,
	.takes_rules = true,
	.draws = true,
	.needs = WKL_SWITCH_KINDS,
	.check = check_graph,
	.run = run_graph,
};
