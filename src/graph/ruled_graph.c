#include "graph/ruled_graph.h"

#include "graph/rule_layers.h"

struct pass {
	struct wkl_model *model;
	struct wkl_matcher *matcher;
	struct wkl_rule_links links;
};

static void pass_clear(struct pass *pass)
{
	g_clear_pointer(&pass->matcher, wkl_matcher_free);
	wkl_rule_links_clear(&pass->links);
}

static struct wkl_error *hand_over(struct pass *pass, bool last)
{
	WKL_TRY(wkl_graph_builder_take(pass->links.builder, pass->model));
	wkl_model_empty(pass->model);
	return wkl_rule_links_take(&pass->links, pass->matcher, last);
}

static struct wkl_error *step(void *context, struct wkl_event_batch batch)
{
	struct pass *pass = context;

	return wkl_matcher_step(pass->matcher, batch.events, batch.count) ?: hand_over(pass, false);
}

struct wkl_error *wkl_trace_replay_rules(struct wkl_trace *trace,
					 const struct wkl_model_options *options,
					 const struct wkl_rules *rules,
					 struct wkl_graph_builder *builder, GPtrArray *notes,
					 struct wkl_model **model)
{
	WKL_TRY(wkl_model_new(trace->source, &trace->survey, options, model));

	WKL_AUTO_CLEAR(pass) struct pass pass = { *model, .links.builder = builder };

	WKL_TRY(wkl_rule_links_begin(&pass.links, rules, *model));
	WKL_TRY(wkl_matcher_new(rules, trace->source, *model, WKL_MATCH_MARKER_SPANS,
				&pass.matcher));
	WKL_TRY(wkl_trace_read(trace, step, &pass));
	WKL_TRY(wkl_matcher_finish(pass.matcher, notes));
	WKL_TRY(wkl_model_finish(*model));
	trace->broken_runs = MAX(trace->broken_runs, (*model)->broken_runs);
	trace->suspended = (*model)->suspended;
	trace->contradictions = MAX(trace->contradictions, (*model)->contradictions);
	return hand_over(&pass, true);
}
