#include "export/export.h"

#include "export/exporter.h"
#include "graph/cache.h"
#include "report/layer_choice.h"

/* Several passes are one run to the user: one progress bar, and each remark once. */
struct session {
	struct wkl_exporter exporter;
	const struct wkl_request *request;
	GHashTable *remarks;
	unsigned steps_done;
};

static void remark_once(void *context, enum wkl_remark kind, const char *sentence)
{
	struct session *session = context;

	// The export's own run gives the warning at the end, for all passes.
	if (kind != WKL_REMARK_WARNING && g_hash_table_add(session->remarks, g_strdup(sentence)))
		session->request->remark(session->request->progress.context, kind, sentence);
}

static void report_progress(void *context, double share)
{
	struct session *session = context;
	double done = session->steps_done + share;

	session->steps_done += share >= 1;
	wkl_progress_report(&session->request->progress,
			    MIN(done / MAX(session->exporter.steps, 1), 1));
}

void wkl_exporter_step(struct wkl_exporter *exporter)
{
	report_progress(exporter, 1);
}

struct wkl_error *wkl_export_find_threads(struct wkl_trace *trace, struct wkl_model **model)
{
	WKL_TRY(wkl_trace_new_model(trace, &(struct wkl_model_options){ 0 }, model));
	return wkl_trace_run(trace, *model, NULL, 0);
}

static struct wkl_error *run_export(struct wkl_run *run)
{
	static struct wkl_error *(*const formats[])(struct wkl_exporter *) = {
		wkl_export_sqlite,
		wkl_export_perfetto,
	};
	const struct wkl_export_options *options = run->request->options;
	g_autoptr(GHashTable) remarks =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct session session = {
		.exporter = { .options = options, .run = run, .output = run->request->output },
		.request = run->request,
		.remarks = remarks
	};
	struct wkl_request request = *run->request;

	request.remark = remark_once;
	request.progress.report = report_progress;
	request.progress.context = &session;
	request.output = NULL;
	request.output_path = NULL;
	// A cached graph would spare one pass of several.
	request.common.cache = WKL_CACHE_NEVER;
	run->request = &request;

	struct wkl_error *error = wkl_run_open(run);

	if (!error) {
		request.trace = run->trace;
		run->trace->survey.reads_alike = true;
		error = formats[options->to](&session.exporter);
	}
	report_progress(&session, session.exporter.steps + 1);
	run->request = session.request;
	return error;
}

static struct wkl_error *check_export(const struct wkl_request *request)
{
	const struct wkl_export_options *options = request->options;
	unsigned layers;

	if (options->to == WKL_NOT_GIVEN)
		return wkl_error_usage("choose a format: --to sqlite or --to perfetto");
	if (!request->output_path)
		return wkl_error_usage("name the file to write with -o FILE");
	if (options->span && !options->what_if)
		return wkl_error_usage("all spans are exported; --span is for --what-if");
	if (options->skip_findings && options->what_if)
		return wkl_error_usage("--what-if needs what --skip-findings leaves out; give one");
	if (wkl_output_is_terminal(request->output))
		return wkl_error_usage("an export is binary data; name a file, not a terminal");
	WKL_TRY(wkl_layers_parse(request, options->layers, WKL_LINK_LAYERS, &layers));
	if (layers & WKL_TIMELINES && !options->thread)
		return wkl_error_usage("the path layer is one thread's; name it with --thread");
	return NULL;
}

#define OPTION(member) offsetof(struct wkl_export_options, member)

static const struct wkl_option export_options[] = {
	{ "to", WKL_OPTION_CHOICE, OPTION(to), "sqlite|perfetto", "the format" },
	{ "layer", WKL_OPTION_LIST, OPTION(layers), "LAYERS",
	  "the edges or flows, as in 'graph' (default: the rules' layers, or without rules "
	  "wakeup,fork for sqlite and fork,block,net for perfetto)",
	  'l' },
	{ "thread", WKL_OPTION_TEXT, OPTION(thread), "TASK", "add this thread's critical path",
	  't' },
	{ "what-if", WKL_OPTION_LINES, OPTION(what_if), "TASKS=P%|cause:CAUSE=P%",
	  "add the estimate of 'why --what-if' for the thread, the spans or the recorded command; "
	  "may be repeated" },
	{ "span", WKL_OPTION_TEXT, OPTION(span), "NAME", "the spans that --what-if times" },
	{ "skip-findings", WKL_OPTION_FLAG, OPTION(skip_findings), NULL,
	  "leave out the findings, waits and spans, which take most of the time and memory" },
	{ 0 },
};

const struct wkl_report wkl_export_report = {
	.name = "export",
	.summary = WKL_EXPORT_SUMMARY,
	.description = "Writes the threads, their states, the edges between them, the counters, "
		       "the findings, the waits and the spans "
		       "to the file that -o names: as tables for SQL, or as a trace for Perfetto.",
	WKL_REPORT_OPTIONS(export_options, wkl_export_options, .to = WKL_NOT_GIVEN),
	.can_be_narrowed = true,
	.takes_rules = true,
	.names_addresses = true,
	.shows_frequency = true,
	.writes_file = true,
	.needs = WKL_SWITCH_KINDS,
	.check = check_export,
	.run = run_export,
};
