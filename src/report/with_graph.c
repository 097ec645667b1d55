#include "report/with_graph.h"

#include "graph/cache.h"
#include "graph/file.h"
#include "graph/obtain.h"
#include "readers/spool.h"

#include <sys/stat.h>

struct session {
	/** Writes the cache while the report does its work. */
	struct wkl_job storing;
	struct wkl_error *store_error;
	struct wkl_run *run;
	unsigned layers;
	struct wkl_cache *cache;
	struct wkl_graph *graph;
	/** The graph is the user's own file, or the request's: it cannot be built again. */
	bool saved;
	bool keeps_trace;
	/** What has been held back for the user. */
	GPtrArray *notes;
};

static void session_clear(struct session *session)
{
	wkl_pool_wait(session->run->request->pool, &session->storing);
	wkl_error_free(session->store_error);
	g_clear_pointer(&session->cache, wkl_cache_free);
	session->run->cache = NULL;
	if (!session->run->request->graph)
		g_clear_pointer(&session->graph, wkl_graph_free);
	g_ptr_array_unref(session->notes);
}

static bool shows_cgroups_if_needed(const struct session *session)
{
	return !session->run->selection.cgroups.list.count ||
	       session->graph->kinds & WKL_KIND(CGROUP_RECORD);
}

static struct wkl_error *check_saved(const struct session *session, bool any_layers_do)
{
	g_autofree char *held = wkl_layer_list(session->graph->layers);
	g_autofree char *absent = wkl_layer_list(session->layers & ~session->graph->layers);

	if (session->run->rules && !session->run->request->graph)
		return wkl_error_new("a saved graph has no events for rules to match; give the "
				     "rules to 'wakeline graph --save', which keeps their layers");
	if (session->layers & ~session->graph->layers & WKL_RULE_LAYERS && !any_layers_do)
		return wkl_error_new("this saved graph has no layers of rules or markers; save it "
				     "again from its trace, "
				     "with --rules, or with --layer all,markers");
	if (*absent && !any_layers_do)
		return wkl_error_new("this saved graph lacks %s, and holds only %s; save it again "
				     "from its trace, without --layer",
				     absent, held);
	if (!shows_cgroups_if_needed(session))
		return wkl_error_new("its trace did not show cgroups; record them with 'wakeline "
				     "record' or 'perf record --all-cgroups'");
	return NULL;
}

/* Leaves the session without a graph if the input is something else. */
static struct wkl_error *open_saved(struct session *session, bool unpack)
{
	const char *path = session->run->request->path;
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
	g_autofree char *damage = NULL;
	struct stat status;

	if (wkl_request_has_several(session->run->request))
		return NULL;
	// Opening a named pipe, only to close it again, would break it for its writer.
	if (!strcmp(path, "-") || stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;

	struct wkl_error *error = wkl_file_open(&file, path)
					  ?: unpack ? wkl_spool_decompress(&file, &damage)
						    : NULL;

	session->saved = !error && wkl_graph_file_recognised(&file);
	wkl_error_free(error);
	return session->saved ? wkl_error_prefix(wkl_graph_read(&file, &session->graph), "%s", path)
			      : NULL;
}

static void store(struct wkl_job *job)
{
	struct session *session = (struct session *)job;

	session->store_error = wkl_cache_store(session->cache, session->graph);
}

static struct wkl_error *build(struct session *session)
{
	struct wkl_run *run = session->run;

	g_clear_pointer(&session->graph, wkl_graph_free);
	g_ptr_array_set_size(session->notes, 0);

	struct wkl_error *error = wkl_run_open_trace(run);

	// Only now is it worth unpacking a compressed file to see whether it is a graph.
	if (error && !run->trace) {
		struct wkl_error *graph_error = open_saved(session, true);

		wkl_error_free(session->saved ? error : graph_error);
		return session->saved ? graph_error : error;
	}
	WKL_TRY(error);

	guint first_rule_note = session->notes->len;

	WKL_TRY(wkl_graph_build(run->trace, session->layers, run->rules, session->notes,
				&session->graph));
	g_array_unref(session->graph->diagnostics);
	session->graph->diagnostics = wkl_trace_diagnose(run->trace);
	for (guint i = first_rule_note; i < session->notes->len; i++)
		WKL_DIAGNOSE(session->graph->diagnostics, RULE_OUTCOME, 1,
			     .details = { session->notes->pdata[i] });
	if (!session->keeps_trace)
		wkl_run_close_trace(run);
	if (session->cache) {
		wkl_cache_label(session->cache, session->graph);
		wkl_pool_submit(run->request->pool, &session->storing, store);
	}
	return NULL;
}

static struct wkl_error *open_cache(struct session *session)
{
	const struct wkl_run *run = session->run;
	const struct wkl_common_options *options = &run->request->common;
	// Rules move the clocks of several traces, and so change every layer.
	g_autofree char *rules = run->names && run->rules ? wkl_rules_digest(run->rules) : NULL;
	g_autofree char *joining = g_strconcat(options->same_host ? "same host" : "", rules, NULL);

	return wkl_cache_open(run->request->paths, options->formats_from, joining, options->cache,
			      &session->cache);
}

static struct wkl_error *obtain(struct session *session, unsigned wishes)
{
	const struct wkl_request *request = session->run->request;

	session->graph = request->graph;
	session->saved = !!request->graph;
	if (!session->saved)
		WKL_TRY(open_saved(session, false));
	if (!session->saved && !(wishes & WKL_FOR_SAVING))
		WKL_TRY(open_cache(session));
	if (session->cache && session->layers & WKL_RULE_LAYERS)
		wkl_cache_add_rules(session->cache, session->run->rules, session->layers);
	if (session->cache)
		session->graph = wkl_cache_load(session->cache, session->layers);
	// Opening the trace gives the error for what it lacks.
	if (!session->graph || (!session->saved && !shows_cgroups_if_needed(session)))
		WKL_TRY(build(session));
	if (!session->saved)
		return NULL;
	return wkl_error_prefix(check_saved(session, wishes & WKL_ANY_SAVED_LAYERS), "%s",
				request->path);
}

static struct wkl_error *attempt(struct session *session,
				 struct wkl_error *(*compute)(void *, struct wkl_graph *),
				 void *context)
{
	struct wkl_run *run = session->run;
	struct wkl_graph *graph = session->graph;

	g_assert(graph);
	run->cache = session->cache;
	run->reads_saved_graph = session->saved;
	run->sink->shows_hosts = wkl_hosts_are_several(&graph->hosts);
	g_ptr_array_set_size(session->notes, 0);
	wkl_run_note_diagnostics(run, graph->diagnostics);
	g_free(run->missing);
	run->missing = wkl_diagnostics_warning(graph->diagnostics);
	graph->missing = run->missing;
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
				   .layers = (layers & (WKL_ANY_SAVED_LAYERS - 1)) |
					     (run->rules ? WKL_RULE_LAYERS : 0),
				   .keeps_trace = layers & WKL_KEEP_TRACE,
				   .notes = g_ptr_array_new_with_free_func(g_free) };

	run->held_notes = session.notes;
	run->needs_nothing = session.layers == WKL_RULE_LAYERS;

	struct wkl_error *error = obtain(&session, layers) ?: attempt(&session, compute, context);

	if (session.graph && session.graph->damaged && !session.saved) {
		wkl_error_free(error);
		wkl_pool_wait(run->request->pool, &session.storing);
		error = build(&session) ?: attempt(&session, compute, context);
	}
	run->held_notes = NULL;
	for (guint i = 0; i < session.notes->len && !(session.graph && session.graph->damaged); i++)
		wkl_run_note(run, "%s", (const char *)session.notes->pdata[i]);
	WKL_TRY(wkl_run_check_graph(run, session.graph, error));
	if (layers & WKL_CACHED_BEFORE_SHOWING)
		wkl_pool_wait(run->request->pool, &session.storing);
	error = wkl_run_check_graph(run, session.graph, show(context, session.graph));
	// Rows may point to the graph's texts.
	wkl_sink_abandon(run->sink);
	WKL_TRY(error);
	for (uint32_t i = WKL_IDLE + 1; run->selection.active && i < session.graph->thread_count;
	     i++)
		wkl_selection_try(&run->selection, wkl_graph_identity(session.graph, i));
	wkl_pool_wait(run->request->pool, &session.storing);
	if (session.store_error && run->request->common.cache == WKL_CACHE_ALWAYS)
		wkl_run_note(run, "the graph is not cached: %s", session.store_error->message);
	return NULL;
}
