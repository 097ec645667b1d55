#include "graph/obtain.h"

#include "graph/annotator.h"
#include "graph/binder.h"
#include "graph/file.h"
#include "graph/rule_layers.h"
#include "readers/reader.h"
#include "readers/recordings.h"
#include "trace/diagnose.h"

/*
 * The model reads the same events for any layers, so that layers which were built at different
 * times agree on the threads and on what the trace lacks.
 */
static struct wkl_model_options model_options(const struct wkl_graph_order *order,
					      const struct wkl_survey *survey)
{
	unsigned layers = order->layers;

	// Rules alone need only to know whose each event is, and are never joined with other
	// layers.
	if (layers == WKL_RULE_LAYERS)
		return (struct wkl_model_options){ .states = 1U << WKL_STATE_RUNNING,
						   .interrupts = order->inputs.rules ||
								 !survey->has_context_flags,
						   .cgroups = true };
	return (struct wkl_model_options){ .states = WKL_ALL_STATES,
					   .layers = layers & (WKL_LINK_LAYERS | WKL_TIMELINES),
					   .idle_runs = true,
					   .holders = layers & WKL_TIMELINES,
					   .wakers = true,
					   .cgroups = true };
}

static struct wkl_error *run_pass(struct wkl_graph_order *order, struct wkl_trace *trace)
{
	unsigned layers = order->layers;
	const struct wkl_model_options options = model_options(order, &trace->survey);
	WKL_AUTO(wkl_model) struct wkl_model *model = NULL;
	WKL_AUTO(wkl_graph_builder)
	struct wkl_graph_builder *builder =
		wkl_graph_builder_new(trace->source, &trace->survey, layers);
	WKL_AUTO(wkl_annotator) struct wkl_annotator *annotator = NULL;
	WKL_AUTO_CLEAR(wkl_rule_links) struct wkl_rule_links links = { .builder = builder };
	WKL_AUTO(wkl_binder) struct wkl_binder *binder = NULL;
	struct wkl_observer observers[WKL_MAX_OBSERVERS] = {
		{ .context = builder, .take = wkl_graph_builder_take, .runs_beside = true },
	};
	size_t count = 1;

	WKL_TRY(wkl_trace_new_model(trace, &options, &model));
	WKL_TRY(wkl_annotator_new(trace, builder, &observers[count++], &annotator));
	if (layers & WKL_RULE_LAYERS) {
		WKL_TRY(wkl_rule_links_begin(&links, order->inputs.rules, trace->source, model));
		observers[count++] = wkl_matcher_observer(links.matcher);
		observers[count++] =
			(struct wkl_observer){ .context = &links, .take = wkl_rule_links_take };
	}
	WKL_TRY(wkl_binder_new(trace->source, model, &links, &binder));
	if (binder)
		observers[count++] = wkl_binder_observer(binder);
	WKL_TRY(wkl_trace_run(trace, model, observers, count));
	if (links.matcher)
		WKL_TRY(wkl_rule_links_finish(&links, order->rule_notes));
	if (annotator)
		WKL_TRY(wkl_annotator_finish(annotator, model));
	return wkl_graph_builder_finish(builder, model, &order->graph);
}

static bool shows_cgroups_if_needed(const struct wkl_graph_order *order)
{
	return !order->needs_cgroups || order->graph->kinds & WKL_KIND(CGROUP_RECORD);
}

static struct wkl_error *check_saved(const struct wkl_graph_order *order)
{
	g_autofree char *held = wkl_layer_list(order->graph->layers);
	g_autofree char *absent = wkl_layer_list(order->layers & ~order->graph->layers);

	if (order->inputs.rules && !order->given)
		return wkl_error_new("a saved graph has no events for rules to match; give the "
				     "rules to 'wakeline graph --save', which keeps their layers");
	if (order->layers & ~order->graph->layers & WKL_RULE_LAYERS && !order->any_layers_do)
		return wkl_error_new(
			"this saved graph has no layers of rules or markers; save it "
			"again from its trace, with --rules, or with --layer all,markers");
	if (*absent && !order->any_layers_do)
		return wkl_error_new("this saved graph lacks %s, and holds only %s; save it again "
				     "from its trace, without --layer",
				     absent, held);
	if (!shows_cgroups_if_needed(order))
		return wkl_error_new("its trace did not show cgroups; record them with 'wakeline "
				     "record' or 'perf record --all-cgroups'");
	return NULL;
}

/* Leaves the order without a graph if the input is something else. */
static struct wkl_error *open_saved(struct wkl_graph_order *order, bool unpack)
{
	const char *path = order->inputs.paths[0];
	WKL_AUTO_CLEAR(wkl_reader_input) struct wkl_reader_input input = { .path = path };
	g_autofree char *damage = NULL, *root = wkl_recording_root(path);

	if (order->inputs.paths[1])
		return NULL;
	// Opening a named pipe, only to close it again, would break it for its writer.
	if (!strcmp(path, "-") || !g_file_test(root, G_FILE_TEST_IS_REGULAR))
		return NULL;

	struct wkl_error *error =
		unpack ? wkl_reader_input_open(&input, &damage) : wkl_file_open(&input.file, path);

	order->saved = !error && input.file.open && wkl_graph_file_recognised(&input.file);
	wkl_error_free(error);
	return order->saved
		       ? wkl_error_prefix(wkl_graph_read(&input.file, &order->graph), "%s", path)
		       : NULL;
}

static void store(struct wkl_job *job)
{
	struct wkl_graph_order *order =
		(struct wkl_graph_order *)((char *)job - offsetof(struct wkl_graph_order, storing));

	order->store_error = wkl_cache_store(order->cache, order->graph);
}

const struct wkl_error *wkl_graph_await_cache(struct wkl_graph_order *order)
{
	wkl_pool_wait(order->pool, &order->storing);
	return order->store_error;
}

struct wkl_error *wkl_graph_rebuild(struct wkl_graph_order *order)
{
	struct wkl_trace *trace = NULL;

	wkl_graph_await_cache(order);
	g_clear_pointer(&order->graph, wkl_graph_free);

	struct wkl_error *error = order->open_trace(order->context, &trace);

	// Only now is it worth unpacking a compressed file to see whether it is a graph.
	if (!trace) {
		struct wkl_error *graph_error = open_saved(order, true);

		wkl_error_free(order->saved ? error : graph_error);
		return order->saved ? graph_error : error;
	}

	guint first_note = order->rule_notes->len;

	WKL_TRY(error ?: run_pass(order, trace));
	// The cache must not get a graph that lacks something for want of memory.
	WKL_TRY_ALLOC(wkl_failed_allocations() == order->failed_allocations);
	g_array_unref(order->graph->diagnostics);
	order->graph->diagnostics = wkl_trace_diagnose(trace);
	for (guint i = first_note; i < order->rule_notes->len; i++)
		WKL_DIAGNOSE(order->graph->diagnostics, RULE_OUTCOME, 1,
			     .details = { order->rule_notes->pdata[i] });
	if (order->cache)
		wkl_cache_label(order->cache, order->graph);
	if (order->cache && !order->leaves_storing)
		wkl_pool_submit(order->pool, &order->storing, store);
	return NULL;
}

struct wkl_error *wkl_graph_obtain(struct wkl_graph_order *order)
{
	order->graph = order->given;
	order->saved = order->given;
	if (!order->saved)
		WKL_TRY(open_saved(order, false));
	if (!order->saved)
		WKL_TRY(wkl_cache_open(&order->inputs, order->layers, order->cache_use,
				       &order->cache));
	if (order->cache)
		order->graph = wkl_cache_load(order->cache, order->layers);
	// Opening the trace gives the error for what it lacks.
	if (!order->graph || (!order->saved && !shows_cgroups_if_needed(order)))
		WKL_TRY(wkl_graph_rebuild(order));
	return order->saved && order->graph
		       ? wkl_error_prefix(check_saved(order), "%s", order->inputs.paths[0])
		       : NULL;
}

void wkl_graph_order_clear(struct wkl_graph_order *order)
{
	wkl_graph_await_cache(order);
	wkl_error_free(order->store_error);
	g_clear_pointer(&order->cache, wkl_cache_free);
	if (!order->given)
		g_clear_pointer(&order->graph, wkl_graph_free);
}
