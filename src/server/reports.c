/* Runs the library's reports for the page, on the open graph where they read one. */

#include "export/painters.h"
#include "graph/rule_layers.h"
#include "report/call.h"
#include "server/answers.h"
#include "table/writer.h"

struct offer {
	const struct wkl_report *report;
	/** The layers of which it needs one; with none, it reads the trace. */
	unsigned layers;
	/** All that a query may set. None names a file, and a new option stays out until listed. */
	const char *options;
};

#define SELECTION " limit-to-tasks filter-tasks children cgroup container-pid"

static const struct offer offers[] = {
	{ &wkl_why_report, WKL_TIMELINES,
	  "thread span slowest walk segments tree serial folded what-if gains all by "
	  "top" SELECTION },
	{ &wkl_tasks_report, 0,
	  "summary summary-only summary-extended extended-times ns ms" SELECTION },
	{ &wkl_latency_report, 0, "by sort top worst over histogram intervals" SELECTION },
	{ &wkl_spans_report, WKL_RULE_LAYERS, "span list summary top" SELECTION },
	{ &wkl_graph_report, WKL_LINK_LAYERS | WKL_TIMELINES | WKL_RULE_LAYERS,
	  "layer thread hops walk by top" SELECTION },
};

#define REPORT_NAMES "why|tasks|latency|spans|graph"
#define FORMAT_NAMES "text|csv|json|" WKL_PAINTER_NAMES "|tables"
#define FIRST_PICTURE (WKL_FORMAT_JSON + 1)
#define TABLES (G_N_ELEMENTS(formats) - 1)
#define PLAIN_TEXT "text/plain; charset=utf-8"

/* In the order of FORMAT_NAMES. */
static const struct {
	const char *type, *ending;
} formats[] = {
	{ PLAIN_TEXT, "txt" },	 { "text/csv; charset=utf-8", "csv" },
	{ PLAIN_TEXT, "jsonl" }, { PLAIN_TEXT, "dot" },
	{ PLAIN_TEXT, "mmd" },	 { "image/svg+xml", "svg" },
	{ NULL, "json" },
};

static bool has_spans(const struct wkl_viewer *viewer)
{
	uint64_t rules = wkl_graph_rules_of_kind(viewer->graph, WKL_RULE_SPAN) |
			 wkl_graph_rules_of_kind(viewer->graph, WKL_RULE_MARKERS) |
			 wkl_graph_rules_of_kind(viewer->graph, WKL_RULE_REQUESTS);
	struct wkl_layer_set layers = wkl_viewer_layers(viewer);

	for (size_t rule = 0; rule < viewer->graph->rule_count; rule++)
		if (rules >> rule & 1 && layers.has[WKL_FIRST_RULE_LAYER + rule])
			return true;
	return false;
}

/* With no events to read again, the timelines still give the tables of `latency --by`. */
static bool sums_timelines(const struct wkl_viewer *viewer, const struct offer *offer)
{
	return offer->report == &wkl_latency_report && !viewer->stamps &&
	       viewer->graph->layers & WKL_TIMELINES;
}

static bool can_run(const struct wkl_viewer *viewer, const struct offer *offer)
{
	if (offer->report == &wkl_spans_report)
		return has_spans(viewer);
	return offer->layers ? offer->layers & viewer->graph->layers
			     : viewer->stamps || sums_timelines(viewer, offer);
}

void wkl_write_report_names(struct wkl_json *json, const struct wkl_viewer *viewer)
{
	for (const struct offer *offer = offers; offer < offers + G_N_ELEMENTS(offers); offer++)
		if (can_run(viewer, offer))
			wkl_json_text(json, NULL, offer->report->name);
}

static struct wkl_error *take_options(struct wkl_query *query, const struct offer *offer,
				      struct wkl_call *call)
{
	g_auto(GStrv) names = g_strsplit(offer->options, " ", 0);

	for (char **name = names; *name; name++) {
		const struct wkl_option *option =
			wkl_call_find_option(call, *name, &(void *){ NULL });

		if (!wkl_query_has(query, *name))
			continue;
		if (option && option->type == WKL_OPTION_FLAG)
			WKL_TRY(wkl_call_set(call, *name,
					     wkl_query_flag(query, *name) ? "true" : "false"));
		else
			WKL_TRY(wkl_call_set(call, *name, wkl_query_text(query, *name)));
	}
	return NULL;
}

static struct wkl_error *set_window(struct wkl_call *call, struct wkl_window window)
{
	g_autofree char *limit = g_strconcat(
		window.from == -WKL_MAX_TIME ? "" : wkl_time_words(window.from).text, ":",
		window.to == WKL_MAX_TIME ? "" : wkl_time_words(window.to).text, NULL);

	return strcmp(limit, ":") ? wkl_call_set(call, "time-limit", limit) : NULL;
}

/* The viewer's inputs, rules and selection are only lent to the call, which would free them. */
static struct wkl_error *run_call(const struct wkl_answer *answer, const struct offer *offer,
				  const struct wkl_call *call, bool follows_path)
{
	const struct wkl_viewer *viewer = answer->viewer;
	const struct wkl_request *own = viewer->run->request;
	struct wkl_request request = call->request;
	WKL_AUTO(wkl_lane) struct wkl_lane *lane = NULL;

	// Without a thread, `why` reads every wait, and the verdict on a path must not queue for
	// that.
	bool is_pass = !offer->layers || (offer->report == &wkl_why_report && !follows_path);

	WKL_TRY(wkl_lane_enter(answer, is_pass ? WKL_LANE_PASSES : WKL_LANE_REPORTS, &lane));
	request.path = own->path;
	request.paths = own->paths;
	request.common = own->common;
	request.common.time_limit = call->request.common.time_limit;
	if (follows_path || wkl_selection_is_given(&call->request.common.selection))
		request.common.selection = call->request.common.selection;
	// The files may have changed since the graph was built.
	request.common.rule_files = request.common.rule_text = NULL;
	request.rules = viewer->run->rules;
	if (!offer->layers && !sums_timelines(viewer, offer))
		return wkl_viewer_rewind(viewer) ?: wkl_report_run(offer->report, &request);
	request.graph = lane->graph;
	return wkl_lane_check(viewer, lane, wkl_report_run(offer->report, &request));
}

static void keep_note(void *notes, G_GNUC_UNUSED enum wkl_remark kind, const char *sentence)
{
	g_ptr_array_add(notes, g_strdup(sentence));
}

static struct wkl_error *write_parts(struct wkl_answer *answer, const char *key,
				     const struct offer *offer, struct wkl_call *call,
				     bool follows_path, struct wkl_table_order order)
{
	const struct wkl_viewer *viewer = answer->viewer;
	struct wkl_json *json = &answer->json;
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	WKL_AUTO(wkl_pool)
	struct wkl_pool *pool = wkl_pool_new(wkl_pool_threads(viewer->run->request->pool));
	WKL_AUTO(wkl_sink)
	struct wkl_sink *sink = wkl_parts_sink_new(answer, order);

	call->request.pool = pool;
	call->request.sink = sink;
	call->request.remark = keep_note;
	call->request.progress = (struct wkl_progress){ .context = notes };
	wkl_json_open(json, key, '{');
	wkl_json_open(json, "parts", '[');
	WKL_TRY(run_call(answer, offer, call, follows_path));
	wkl_json_close(json, ']');
	wkl_json_open(json, "notes", '[');
	for (guint i = 0; i < notes->len; i++)
		wkl_json_text(json, NULL, notes->pdata[i]);
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
	return NULL;
}

static struct wkl_error *add_to_reply(void *reply, const void *bytes, size_t size)
{
	struct wkl_json *json = reply;
	char *out = wkl_json_room(json, size);

	WKL_TRY_ALLOC(out || !size);
	if (size)
		memcpy(out, bytes, size);
	json->text.count += size;
	return NULL;
}

static struct wkl_error *write_format(struct wkl_answer *answer, const struct offer *offer,
				      struct wkl_call *call, bool follows_path, size_t format)
{
	WKL_AUTO(wkl_pool)
	struct wkl_pool *pool = wkl_pool_new(wkl_pool_threads(answer->viewer->run->request->pool));
	WKL_AUTO(wkl_output) struct wkl_output *output = wkl_output_to(add_to_reply, &answer->json);
	WKL_AUTO(wkl_sink)
	struct wkl_sink *sink = wkl_writer_new(
		output, pool, format < FIRST_PICTURE ? format : WKL_FORMAT_TEXT, false);

	if (format >= FIRST_PICTURE && !offer->report->draws)
		return wkl_error_usage("'%s' draws no picture", offer->report->name);
	// The page shows a picture's refusal.
	sink->omits_options = format >= FIRST_PICTURE;
	call->request.pool = pool;
	call->request.sink = sink;
	call->request.output = output;
	call->request.painter =
		format < FIRST_PICTURE ? NULL : wkl_painters[format - FIRST_PICTURE];
	return run_call(answer, offer, call, follows_path);
}

struct wkl_error *wkl_answer_report(struct wkl_answer *answer)
{
	struct wkl_query *query = &answer->query;
	int name = wkl_query_choice(query, "name", REPORT_NAMES);
	int chosen_format = wkl_query_choice(query, "format", FORMAT_NAMES);
	size_t format = chosen_format < 0 ? TABLES : (size_t)chosen_format;

	if (name < 0)
		return wkl_error_usage("'name' is one of " REPORT_NAMES);

	const struct offer *offer = &offers[name];
	bool follows_path = offer->report == &wkl_why_report && wkl_query_has(query, "thread");
	WKL_AUTO(wkl_call) struct wkl_call *call = wkl_call_new(offer->report);
	struct wkl_table_order order = { .given = format == TABLES &&
						  wkl_query_has(query, "column") };

	if (order.given) {
		order.table = wkl_query_integer(query, "table", 0, INT_MAX);
		order.column = wkl_query_integer(query, "column", 0, WKL_MAX_COLUMNS);
		order.falling = wkl_query_flag(query, "falling");
	}
	answer->type = formats[format].type;
	answer->download = wkl_query_flag(query, "download") ? formats[format].ending : NULL;
	WKL_TRY(set_window(call, wkl_take_window(answer, "from", "to")));
	WKL_TRY(take_options(query, offer, call) ?: wkl_query_check(query));
	if (format == TABLES)
		return write_parts(answer, NULL, offer, call, follows_path, order);
	return write_format(answer, offer, call, follows_path, format);
}

struct wkl_error *wkl_write_verdict(struct wkl_answer *answer, const char *key,
				    struct wkl_explained explained)
{
	const struct wkl_graph *graph = answer->viewer->graph;
	bool follows_path = explained.thread != WKL_IDLE;
	WKL_AUTO(wkl_call) struct wkl_call *call = wkl_call_new(&wkl_why_report);

	WKL_TRY(set_window(call, explained.window));
	if (follows_path)
		WKL_TRY(wkl_call_set(call, "thread",
				     wkl_thread_id_words(&graph->threads[explained.thread]).text));
	return write_parts(answer, key, &offers[0], call, follows_path,
			   (struct wkl_table_order){ 0 });
}
