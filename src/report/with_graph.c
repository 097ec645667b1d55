#include "report/with_graph.h"

#include "graph/file.h"
#include "graph/obtain.h"

struct session {
	struct wkl_run *run;
	struct wkl_graph_order order;
	bool keeps_trace;
	/** What has been held back for the user. */
	GPtrArray *notes;
	/** The run has tried to open its trace before it was asked to; and how that failed. */
	bool opened_early;
	struct wkl_error *early_error;
};

static void session_clear(struct session *session)
{
	wkl_graph_order_clear(&session->order);
	wkl_error_free(session->early_error);
	session->run->cache = NULL;
	g_ptr_array_unref(session->notes);
}

static struct wkl_error *open_trace(void *context, struct wkl_trace **trace)
{
	struct session *session = context;

	if (!session->opened_early)
		g_ptr_array_set_size(session->notes, 0);

	struct wkl_error *error = session->opened_early ? g_steal_pointer(&session->early_error)
							: wkl_run_open_trace(session->run);

	session->opened_early = false;
	*trace = session->run->trace;
	return error;
}

static struct wkl_graph_order order_for(struct session *session, unsigned layers)
{
	const struct wkl_run *run = session->run;
	const struct wkl_request *request = run->request;

	return (struct wkl_graph_order){
		.inputs = wkl_run_inputs(run),
		.layers =
			(layers & (WKL_ANY_SAVED_LAYERS - 1)) | (run->rules ? WKL_RULE_LAYERS : 0),
		.any_layers_do = layers & WKL_ANY_SAVED_LAYERS,
		.needs_cgroups = run->selection.cgroups.list.count,
		.cache_use = layers & WKL_FOR_SAVING ? WKL_CACHE_NEVER : request->common.cache,
		.leaves_storing = layers & WKL_CACHED_BY_CALLER,
		.pool = request->pool,
		.given = request->graph,
		.open_trace = open_trace,
		.context = session,
		.rule_notes = session->notes,
		.failed_allocations = wkl_failed_allocations(),
	};
}

static bool is_cached(const struct wkl_graph_order *order, unsigned layers, uint64_t *kinds)
{
	WKL_AUTO(wkl_cache) struct wkl_cache *cache = NULL;

	wkl_error_free(wkl_cache_open(&order->inputs, layers, order->cache_use, &cache));

	WKL_AUTO(wkl_graph) struct wkl_graph *graph = cache ? wkl_cache_load(cache, layers) : NULL;

	*kinds = graph ? graph->kinds : 0;
	return graph;
}

/* The layers decide which cached graph is used, so this comes first. Errors show later. */
static bool can_show_requests(struct session *session)
{
	const struct wkl_graph_order *order = &session->order;
	uint64_t kinds;

	if (order->given)
		return false;
	if (is_cached(order, order->layers, &kinds) ||
	    is_cached(order, order->layers | WKL_RULE_LAYERS, &kinds))
		return kinds & WKL_KIND(PACKET_PEER);
	session->early_error = wkl_run_open_trace(session->run);
	session->opened_early = true;
	return !session->early_error && session->run->trace->survey.kinds & WKL_KIND(PACKET_PEER);
}

static struct wkl_error *attempt(struct session *session,
				 struct wkl_error *(*compute)(void *, struct wkl_graph *),
				 void *context)
{
	struct wkl_run *run = session->run;
	struct wkl_graph *graph = session->order.graph;

	g_assert(graph);
	session->opened_early = false;
	if (!session->keeps_trace)
		wkl_run_close_trace(run);
	run->cache = session->order.cache;
	run->reads_saved_graph = session->order.saved;
	run->sink->shows_hosts = wkl_hosts_are_several(&graph->hosts);
	g_ptr_array_set_size(session->notes, 0);
	wkl_run_note_diagnostics(run, graph->diagnostics);
	g_free(run->missing);
	run->missing = wkl_diagnostics_warning(graph->diagnostics);
	WKL_TRY(wkl_run_set_window(run, &graph->hosts, graph->start, graph->end));
	return compute(context, graph);
}

struct wkl_error *wkl_run_check_graph(const struct wkl_run *run, const struct wkl_graph *graph,
				      struct wkl_error *error)
{
	if (!graph || !(graph->damaged || graph->out_of_memory))
		return error;
	wkl_error_free(error);
	if (graph->out_of_memory)
		return wkl_error_no_memory();
	return wkl_error_prefix(run->reads_saved_graph
					? wkl_graph_damage_error()
					: wkl_error_new("its cached graph changed while it was "
							"read; run the command again"),
				"%s", wkl_run_trace_name(run));
}

struct wkl_error *
wkl_run_with_graph(struct wkl_run *run, unsigned layers,
		   struct wkl_error *(*compute)(void *context, struct wkl_graph *graph),
		   struct wkl_error *(*show)(void *context, struct wkl_graph *graph), void *context)
{
	WKL_AUTO_CLEAR(session)
	struct session session = { .run = run,
				   .keeps_trace = layers & WKL_KEEP_TRACE,
				   .notes = g_ptr_array_new_with_free_func(g_free) };
	struct wkl_graph_order *order = &session.order;

	*order = order_for(&session, layers);
	run->held_notes = session.notes;
	run->needs_nothing = order->layers == WKL_RULE_LAYERS;
	if (layers & WKL_WITH_REQUESTS && !run->rules && can_show_requests(&session))
		order->layers |= WKL_RULE_LAYERS;

	struct wkl_error *error = wkl_graph_obtain(order) ?: attempt(&session, compute, context);

	if (order->graph && order->graph->damaged && !order->saved) {
		wkl_error_free(error);
		error = wkl_graph_rebuild(order) ?: attempt(&session, compute, context);
	}
	run->held_notes = NULL;
	for (guint i = 0; i < session.notes->len && !(order->graph && order->graph->damaged); i++)
		wkl_run_note(run, "%s", (const char *)session.notes->pdata[i]);
	WKL_TRY(wkl_run_check_graph(run, order->graph, error));
	error = wkl_run_check_graph(run, order->graph, show(context, order->graph));
	// Rows may point to the graph's texts.
	wkl_sink_abandon(run->sink);
	WKL_TRY(error);
	for (uint32_t i = WKL_IDLE + 1; run->selection.active && i < order->graph->thread_count;
	     i++)
		wkl_selection_try(&run->selection, wkl_graph_identity(order->graph, i));
	if (wkl_graph_await_cache(order) && run->request->common.cache == WKL_CACHE_ALWAYS)
		wkl_run_note(run, "the graph is not cached: %s", order->store_error->message);
	return NULL;
}
