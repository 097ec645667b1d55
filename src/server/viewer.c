/* Opens a trace for the viewer, and passes each query to its answer. */

#include "server/answers.h"
#include "trace/tracks.h"

#include <inttypes.h>
#include <malloc.h>

#define MAX_REPLY_MIB 64
/* About as many as fit in one reply. */
#define MAX_SERVED_THREADS 300000
/* The page's numbers hold no more nanoseconds exactly. */
#define MAX_DURATION (INT64_C(1) << 53)
#define DAY (INT64_C(86400) * 1000000000)

static const struct {
	const char *name;
	struct wkl_error *(*answer)(struct wkl_answer *answer);
} queries[] = {
	{ "trace", wkl_answer_trace },	   { "overview", wkl_answer_overview },
	{ "bars", wkl_answer_bars },	   { "arrows", wkl_answer_arrows },
	{ "linked", wkl_answer_linked },   { "interval", wkl_answer_interval },
	{ "stack", wkl_answer_stack },	   { "path", wkl_answer_path },
	{ "report", wkl_answer_report },   { "groups", wkl_answer_groups },
	{ "tracks", wkl_answer_tracks },   { "track", wkl_answer_track },
	{ "queues", wkl_answer_queues },   { "queue", wkl_answer_queue },
	{ "scatter", wkl_answer_scatter }, { "causes", wkl_answer_causes },
};

static struct wkl_response reply_with(enum wkl_status status, struct wkl_json *json)
{
	return (struct wkl_response){ .status = status,
				      .type = "application/json",
				      .body = g_steal_pointer(&json->text.items),
				      .size = json->text.count };
}

struct wkl_response wkl_reply_failure(enum wkl_status status, const char *message)
{
	struct wkl_json json = { .limit = SIZE_MAX };

	wkl_json_open(&json, NULL, '{');
	wkl_json_text(&json, "error", message);
	wkl_json_close(&json, '}');
	wkl_json_finish(&json);
	return reply_with(status, &json);
}

static struct wkl_response finish(struct wkl_answer *answer, struct wkl_error *error)
{
	struct wkl_response reply;

	if (answer->json.too_large) {
		wkl_error_free(error);
		error = wkl_error_new("the answer is larger than %d MiB; ask for a shorter time, "
				      "or use the command line",
				      MAX_REPLY_MIB);
	}
	if (!error && answer->json.out_of_memory)
		error = wkl_error_no_memory();
	if (error) {
		reply = wkl_reply_failure(error->kind == WKL_ERROR_USAGE ? WKL_STATUS_BAD_QUERY
									 : WKL_STATUS_FAILED,
					  error->message);
		wkl_error_free(error);
		return reply;
	}
	if (!answer->type)
		wkl_json_finish(&answer->json);
	reply = reply_with(WKL_STATUS_OK, &answer->json);
	reply.type = answer->type ?: reply.type;
	reply.download = answer->download;
	return reply;
}

void wkl_answer_clear(struct wkl_answer *answer)
{
	wkl_query_clear(&answer->query);
	wkl_array_clear(&answer->json.text);
}

/* The system can take back the memory of the stored summary, unlike that of the built one. */
static void try_stored_summary(struct wkl_viewer *viewer)
{
	if (!viewer->stored_summary || pthread_rwlock_trywrlock(&viewer->summary_lock))
		return;

	g_autofree struct wkl_summary *stored = atomic_exchange(&viewer->stored_summary, NULL);
	struct wkl_summary built = viewer->summary;

	if (stored)
		viewer->summary = *stored;
	pthread_rwlock_unlock(&viewer->summary_lock);
	if (stored) {
		wkl_summary_clear(&built);
		malloc_trim(0);
	}
}

struct wkl_response wkl_viewer_answer(struct wkl_viewer *viewer, const char *target,
				      const struct wkl_asker *asker)
{
	WKL_AUTO_CLEAR(wkl_answer)
	struct wkl_answer answer = { .viewer = viewer,
				     .asker = asker,
				     .json.limit = (size_t)MAX_REPLY_MIB << 20 };
	g_auto(GStrv) halves = g_strsplit(target, "?", 2);

	for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
		if (g_strcmp0(halves[0], queries[i].name) != 0)
			continue;
		wkl_query_parse(&answer.query, halves[1] ?: "");
		pthread_rwlock_rdlock(&viewer->summary_lock);

		struct wkl_error *error = queries[i].answer(&answer);

		pthread_rwlock_unlock(&viewer->summary_lock);
		try_stored_summary(viewer);
		return finish(&answer, error);
	}
	return wkl_reply_failure(WKL_STATUS_NOT_FOUND, "there is no such query");
}

struct wkl_error *wkl_lane_enter(const struct wkl_answer *answer, enum wkl_lane_kind kind,
				 struct wkl_lane **lane)
{
	*lane = &answer->viewer->lanes[kind];
	if (!pthread_mutex_trylock(&(*lane)->lock))
		return NULL;
	pthread_mutex_lock(&(*lane)->lock);
	if (answer->asker && answer->asker->has_left(answer->asker->context))
		return wkl_error_new("the query was dropped");
	return NULL;
}

struct wkl_error *wkl_lane_check(const struct wkl_viewer *viewer, const struct wkl_lane *lane,
				 struct wkl_error *error)
{
	// Making the summary again reads every part, and so has a damaged graph rebuilt.
	if (lane->graph->damaged && viewer->run->cache)
		wkl_cache_remove_summary(viewer->run->cache);
	return wkl_run_check_graph(viewer->run, lane->graph, error);
}

struct wkl_window wkl_take_window(struct wkl_answer *answer, const char *from, const char *to)
{
	struct wkl_window window = answer->viewer->run->window;

	if (wkl_query_has(&answer->query, from))
		window.from =
			wkl_viewer_clock(answer->viewer, wkl_query_time(&answer->query, from));
	if (wkl_query_has(&answer->query, to))
		window.to = wkl_viewer_clock(answer->viewer, wkl_query_time(&answer->query, to));
	return window;
}

static bool misses_trace(const struct wkl_viewer *viewer)
{
	struct wkl_window window = viewer->run->window;

	return window.to < viewer->graph->start || window.from > viewer->graph->end;
}

struct wkl_view wkl_viewer_first_view(const struct wkl_viewer *viewer)
{
	const struct wkl_graph *graph = viewer->graph;
	struct wkl_window window = viewer->run->window;

	if (misses_trace(viewer) || graph->start == graph->end)
		return (struct wkl_view){ .from = 0, .to = wkl_graph_duration(graph) };

	int64_t from = MIN(MAX(window.from, graph->start), graph->end - 1) - graph->start;

	return (struct wkl_view){ .from = from,
				  .to = MAX(MIN(window.to, graph->end) - graph->start, from + 1) };
}

static struct wkl_error *choose_rows(struct wkl_viewer *viewer)
{
	struct wkl_graph *graph = viewer->graph;
	size_t count = wkl_rows_with_bars(viewer) + viewer->summary.others.count;

	viewer->rows.count = 0;
	WKL_TRY_ALLOC(wkl_array_extend(&viewer->rows, count));

	uint8_t *rows = viewer->rows.items;

	WKL_FOR_EACH (pair, &viewer->summary.pairs)
		rows[pair->from] = rows[pair->to] = WKL_ROW_SHOWN;
	for (uint32_t row = 0; row < count; row++) {
		if (row >= graph->thread_count)
			rows[row] = WKL_ROW_SHOWN;
		else if (rows[row] || row == WKL_IDLE || graph->threads[row].born != WKL_NO_TIME)
			rows[row] = wkl_is_selected(&viewer->run->selection, graph, row)
					    ? WKL_ROW_SHOWN
					    : WKL_ROW_HIDDEN;
	}
	return NULL;
}

/* What the graph does not keep. */
static struct wkl_error *take_from_trace(void *context, struct wkl_trace *trace)
{
	struct wkl_viewer *viewer = context;

	viewer->summary.may_have_tracks = wkl_trace_may_have_tracks(trace);
	WKL_TRY_ALLOC(wkl_summary_take_losses(&viewer->summary, viewer->graph, trace->source));
	return NULL;
}

/* Frees @p error. */
static bool is_stored(const struct wkl_run *run, const char *what, struct wkl_error *error)
{
	bool succeeded = !error;

	if (error && run->request->common.cache == WKL_CACHE_ALWAYS)
		wkl_run_note(run, "the %s is not cached: %s", what, error->message);
	wkl_error_free(error);
	return succeeded;
}

void wkl_viewer_fill_cache(struct wkl_viewer *viewer)
{
	const struct wkl_run *run = viewer->run;
	const struct wkl_view_options *options = run->request->options;
	struct wkl_graph *graph = viewer->graph;
	struct wkl_summary stored = { 0 };

	if (!run->cache || graph->damaged || graph->out_of_memory)
		return;
	if (viewer->is_graph_new)
		is_stored(run, "graph", wkl_cache_store(run->cache, graph));
	if (viewer->is_summary_new &&
	    is_stored(run, "summary", wkl_summary_store(run->cache, graph, &viewer->summary)) &&
	    options->serves && wkl_summary_load(run->cache, run->request->pool, &stored)) {
		viewer->stored_summary = g_memdup2(&stored, sizeof(stored));
		try_stored_summary(viewer);
	}
	viewer->is_graph_new = viewer->is_summary_new = false;
}

static struct wkl_error *obtain_summary(struct wkl_viewer *viewer)
{
	struct wkl_run *run = viewer->run;

	wkl_summary_clear(&viewer->summary);
	if (run->cache && wkl_summary_load(run->cache, run->request->pool, &viewer->summary)) {
		wkl_run_close_trace(run);
		return NULL;
	}
	if (run->trace)
		WKL_TRY(take_from_trace(viewer, run->trace));
	else if (viewer->stamps)
		WKL_TRY(wkl_viewer_reopen(viewer, take_from_trace, viewer));
	wkl_run_close_trace(run);
	WKL_TRY(wkl_summary_build(viewer->graph, run->request->pool, run->request->progress,
				  &viewer->summary));
	viewer->is_summary_new = true;
	return NULL;
}

static struct wkl_error *refuse_duration(const struct wkl_viewer *viewer)
{
	const char *advice =
		wkl_hosts_are_several(&viewer->graph->hosts)
			? "its hosts' clocks are probably not fitted to each other, so view each "
			  "trace alone, or give --rules that link them"
			: "one of its times is probably damaged";

	return wkl_error_new("%s: it spans %" PRId64 " days, and a timeline holds %" PRId64 "; %s",
			     wkl_run_trace_name(viewer->run),
			     wkl_graph_duration(viewer->graph) / DAY, MAX_DURATION / DAY, advice);
}

static struct wkl_error *check_and_summarise(struct wkl_viewer *viewer)
{
	struct wkl_graph *graph = viewer->graph;
	const struct wkl_view_options *options = viewer->run->request->options;

	if (graph->start == WKL_NO_TIME)
		return wkl_error_new("%s: it has no events to show; record it again",
				     wkl_run_trace_name(viewer->run));
	if (wkl_graph_duration(graph) >= MAX_DURATION)
		return refuse_duration(viewer);
	if (!options->serves && misses_trace(viewer))
		return wkl_error_new(
			"%s: no part of it lies within --time-limit, so no page is written",
			wkl_run_trace_name(viewer->run));
	if (options->serves && graph->thread_count - 1 > MAX_SERVED_THREADS)
		return wkl_error_new("%s: it has more than %d threads, the limit of a served page; "
				     "write a part of it with --html FILE --time-limit A:B",
				     wkl_run_trace_name(viewer->run), MAX_SERVED_THREADS);
	if (!options->serves)
		WKL_TRY(wkl_check_page_rows(viewer));
	if (viewer->run->reads_saved_graph)
		g_clear_pointer(&viewer->stamps, g_ptr_array_unref);
	if (!(graph->layers & WKL_TIMELINES))
		wkl_run_note(viewer->run, "this saved graph lacks the layer path, so it shows only "
					  "arrows; save it again without --layer");
	if (options->thread)
		WKL_TRY(wkl_run_find_thread(viewer->run, graph, options->thread, &viewer->thread));
	return obtain_summary(viewer) ?: choose_rows(viewer);
}

static struct wkl_error *prepare(void *context, struct wkl_graph *graph)
{
	struct wkl_viewer *viewer = context;

	viewer->graph = graph;
	viewer->is_graph_new = viewer->run->trace;
	viewer->is_summary_new = false;

	struct wkl_error *error = check_and_summarise(viewer);

	// The user will try again with other options.
	if (error)
		wkl_viewer_fill_cache(viewer);
	return error;
}

static struct wkl_error *use(void *context, struct wkl_graph *graph)
{
	struct wkl_viewer *viewer = context;
	const struct wkl_view_options *options = viewer->run->request->options;

	wkl_run_warn_of_missing(viewer->run, viewer->run->missing);
	for (struct wkl_lane *lane = viewer->lanes; lane < viewer->lanes + WKL_LANE_COUNT; lane++) {
		pthread_mutex_init(&lane->lock, NULL);
		lane->graph = wkl_graph_twin(graph);
	}

	struct wkl_error *error = options->use(options, viewer);

	wkl_viewer_fill_cache(viewer);
	g_clear_pointer(&viewer->resolver, wkl_stack_resolver_free);
	for (struct wkl_lane *lane = viewer->lanes; lane < viewer->lanes + WKL_LANE_COUNT; lane++) {
		pthread_mutex_destroy(&lane->lock);
		wkl_graph_free(lane->graph);
	}
	// The run would give the warning again as it ends.
	g_clear_pointer(&viewer->run->missing, g_free);
	return error;
}

static void viewer_clear(struct wkl_viewer *viewer)
{
	for (size_t i = 0; i < WKL_KEPT_PATHS; i++)
		g_clear_pointer(&viewer->paths[i], wkl_kept_path_release);
	if (viewer->tracks)
		wkl_track_set_free(viewer->tracks);
	if (viewer->queues)
		wkl_queue_set_free(viewer->queues);
	g_clear_pointer(&viewer->scatter, wkl_scatter_free);
	try_stored_summary(viewer);
	wkl_summary_clear(&viewer->summary);
	wkl_array_clear(&viewer->rows);
	g_clear_pointer(&viewer->stamps, g_ptr_array_unref);
	pthread_mutex_destroy(&viewer->paths_lock);
	pthread_rwlock_destroy(&viewer->summary_lock);
}

static struct wkl_error *run_view(struct wkl_run *run)
{
	WKL_AUTO_CLEAR(viewer) struct wkl_viewer viewer = { .run = run };

	pthread_mutex_init(&viewer.paths_lock, NULL);
	pthread_rwlock_init(&viewer.summary_lock, NULL);
	WKL_TRY(wkl_viewer_stamp_inputs(&viewer));
	return wkl_run_with_graph(run,
				  WKL_LINK_LAYERS | WKL_TIMELINES | WKL_RULE_LAYERS |
					  WKL_ANY_SAVED_LAYERS | WKL_CACHED_BY_CALLER |
					  WKL_KEEP_TRACE,
				  prepare, use, &viewer);
}

static const struct wkl_option view_options[] = {
	{ "thread", WKL_OPTION_TEXT, offsetof(struct wkl_view_options, thread), "TASK",
	  "show this thread's critical path; it is named as in 'why'", 't' },
	{ 0 },
};

const struct wkl_report wkl_view_report = {
	.name = "view",
	.description = "Shows the threads' states, their dependencies and critical paths on a "
		       "timeline in the browser. It serves only this machine, until Ctrl-C.",
	WKL_REPORT_OPTIONS(view_options, wkl_view_options),
	.can_be_narrowed = true,
	.takes_rules = true,
	.needs = WKL_SWITCH_KINDS,
	.run = run_view,
};
