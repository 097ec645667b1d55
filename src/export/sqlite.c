/* export --to sqlite: runs the reports over one open trace, each into a table of a database. */

#include "export/exporter.h"
#include "table/database.h"

/* An index costs nearly as much as its table. A thread's rows are in time order already. */
static const struct {
	const char *table, *column;
} indexes[] = {
	{ "threads", "thread_id" },  { "runs", "thread_id" },	  { "runs", "in_ns" },
	{ "states", "thread_id" },   { "edges", "from_ns" },	  { "edges", "from_thread_id" },
	{ "edges", "to_thread_id" }, { "counters", "thread_id" }, { "counters", "counter" },
};

static struct wkl_error *fill(const struct wkl_request *request, const struct wkl_filling *filling)
{
	wkl_database_name_tables(request->sink, filling->table);
	return wkl_export_fill(request, filling);
}

static struct wkl_error *fill_answer(G_GNUC_UNUSED void *context, enum wkl_answer answer,
				     const struct wkl_request *request,
				     const struct wkl_filling *filling)
{
	WKL_TRY(fill(request, filling));
	if (answer != WKL_ANSWER_WAITS && answer != WKL_ANSWER_SPANS)
		return NULL;
	return wkl_database_index(request->sink, filling->table, "thread_id");
}

static struct wkl_error *number_threads(const struct wkl_run *run, struct wkl_map *ids)
{
	WKL_AUTO(wkl_model) struct wkl_model *model = NULL;

	WKL_TRY(wkl_export_find_threads(run->request->trace, &model));
	for (uint32_t i = WKL_IDLE + 1; run->selection.active && i < model->threads.count; i++)
		wkl_selection_try(&run->selection, wkl_model_identity(model, i));
	WKL_FOR_EACH (thread, &model->threads)
		WKL_TRY_ALLOC(wkl_map_put(
			ids, wkl_thread_key(thread->host, thread->tid, thread->incarnation),
			thread - model->threads.items));
	return NULL;
}

/* The layers for `graph`, or NULL for its own default. The path has a run of its own. */
static char *choose_layers(const struct wkl_exporter *exporter)
{
	const uint64_t kinds = exporter->run->trace->survey.kinds;
	bool has_wakeups = kinds & (WKL_WAKE_KINDS | WKL_KIND(WAKEUP_NEW));
	g_auto(GStrv) names = wkl_split_list(exporter->options->layers);
	GString *layers = g_string_new(NULL);

	for (char **name = names; *name; name++)
		if (g_ascii_strcasecmp(g_strstrip(*name), "path") != 0)
			g_string_append_printf(layers, "%s%s", layers->len ? "," : "", *name);
	if (!*names && !exporter->run->rules && !has_wakeups &&
	    !(kinds & (WKL_KIND(FORK) | WKL_KIND(FORK_RECORD))))
		g_string_assign(layers, "switch");
	return g_string_free(layers, !layers->len);
}

struct wkl_error *wkl_export_sqlite(struct wkl_exporter *exporter)
{
	const struct wkl_export_options *options = exporter->options;
	g_autofree char *layers = choose_layers(exporter);
	// The edges come first, since a mistake in their options shows only with the graph.
	const struct wkl_filling fillings[] = {
		{ "edges",
		  options->thread ? "graph" : NULL,
		  { { "layer", "path" }, { "thread", options->thread } } },
		{ "edges",
		  layers || !options->layers || !options->thread ? "graph" : NULL,
		  { { "layer", layers } } },
		{ "threads", "latency" },
		{ "runs", "tasks" },
		{ "states", "latency", { { "intervals", "true" } } },
		{ "counters", "counters" },
		{ "losses", "info", { { "losses", "true" } } },
	};
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map thread_ids = { 0 };
	WKL_AUTO(wkl_sink) struct wkl_sink *sink = NULL;
	struct wkl_request request = *exporter->run->request;

	exporter->steps = G_N_ELEMENTS(fillings) + 1 + G_N_ELEMENTS(indexes);
	WKL_TRY(wkl_database_new(exporter->output, request.pool, &sink));
	WKL_TRY(number_threads(exporter->run, &thread_ids));
	request.sink = sink;
	request.thread_ids = &thread_ids;
	for (size_t i = 0; i < G_N_ELEMENTS(fillings); i++)
		if (fillings[i].report)
			WKL_TRY(fill(&request, &fillings[i]));
	WKL_TRY(wkl_export_answers(exporter, &request, fill_answer, NULL));
	for (size_t i = 0; i < G_N_ELEMENTS(indexes); i++) {
		WKL_TRY(wkl_database_index(sink, indexes[i].table, indexes[i].column));
		wkl_exporter_step(exporter);
	}
	return wkl_database_finish(sink);
}
