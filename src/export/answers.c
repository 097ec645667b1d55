/* What both formats take from `why` and `spans`, all on one graph. */

#include "export/exporter.h"
#include "report/call.h"
#include "report/with_graph.h"

static struct wkl_error *prepare_call(const struct wkl_filling *filling, struct wkl_call *call,
				      struct wkl_request *request)
{
	for (size_t i = 0; i < G_N_ELEMENTS(filling->settings); i++)
		if (filling->settings[i].value)
			WKL_TRY(wkl_call_set(call, filling->settings[i].name,
					     filling->settings[i].value));
	request->options = call->request.options;
	// A graph has the rules' layers already.
	if (!call->report->takes_rules || request->graph)
		request->common.rule_files = request->common.rule_text = NULL;
	// A replay takes in all tasks.
	if (filling->is_of_all_tasks)
		request->common.selection = (struct wkl_selection_options){ 0 };
	return NULL;
}

struct wkl_error *wkl_export_fill(const struct wkl_request *shared,
				  const struct wkl_filling *filling)
{
	WKL_AUTO(wkl_call) struct wkl_call *call = wkl_call_new(wkl_report_named(filling->report));
	struct wkl_request request = *shared;

	WKL_TRY(prepare_call(filling, call, &request));
	return wkl_report_run(call->report, &request);
}

struct asking {
	const struct wkl_exporter *exporter;
	const struct wkl_request *request;
	wkl_answer_taker *take;
	void *context;
};

static struct wkl_error *ask(void *context, struct wkl_graph *graph)
{
	const struct asking *asking = context;
	const struct wkl_export_options *options = asking->exporter->options;
	const char *why = graph->kinds & WKL_WAKE_KINDS ? "why" : NULL;
	const struct wkl_filling fillings[] = {
		[WKL_ANSWER_WHAT_IF] = { .table = "what_if",
					 .report = options->what_if ? "why" : NULL,
					 .settings = { { "what-if", options->what_if },
						       { options->span ? "span" : "thread",
							 options->span ?: options->thread } },
					 .is_of_all_tasks = !options->span },
		[WKL_ANSWER_FINDINGS] = { .table = "findings", .report = why },
		[WKL_ANSWER_WAITS] = { .table = "waits",
				       .report = why,
				       .settings = { { "waits", "true" } } },
		[WKL_ANSWER_SPANS] = { .table = "spans", .report = "spans" },
	};
	struct wkl_request request = *asking->request;
	WKL_AUTO_CLEAR(wkl_kept_work) struct wkl_kept_work findings = { 0 };

	request.kept = &findings;
	request.graph = graph;
	request.rules = asking->exporter->run->rules;
	if (!why)
		wkl_run_note(asking->exporter->run,
			     "the trace has no wakeup events, so findings and waits are left out");
	for (size_t i = 0; i < G_N_ELEMENTS(fillings); i++)
		if (fillings[i].report)
			WKL_TRY(asking->take(asking->context, i, &request, &fillings[i]));
	return NULL;
}

static struct wkl_error *keep_graph(G_GNUC_UNUSED void *context,
				    G_GNUC_UNUSED struct wkl_graph *graph)
{
	return NULL;
}

struct wkl_error *wkl_export_answers(const struct wkl_exporter *exporter,
				     const struct wkl_request *request, wkl_answer_taker *take,
				     void *context)
{
	if (exporter->options->skip_findings)
		return NULL;

	// A run with a graph gives up its trace.
	struct wkl_run run = *exporter->run;
	struct asking asking = {
		.exporter = exporter, .request = request, .take = take, .context = context
	};
	struct wkl_error *error =
		wkl_run_with_graph(&run, WKL_TIMELINES | WKL_RULE_LAYERS, keep_graph, ask, &asking);

	g_free(run.missing);
	return error;
}
