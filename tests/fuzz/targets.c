#include "targets.h"

#include "base/number.h"
#include "report/call.h"
#include "server/viewer.h"
#include "table/writer.h"
#include "watch/watch.h"

#include <glib/gstdio.h>
#include <stdio.h>
#include <unistd.h>

#define SMALL_TRACE "examples/chain.data"
#define MAX_WORDS 4

/* A report's name, and its options as NAME or NAME=VALUE. */
struct command {
	const char *words[MAX_WORDS];
};

static const struct command trace_commands[] = {
	{ { "dump", "all" } },
	{ { "info" } },
	{ { "tasks", "summary-extended" } },
	{ { "dump" } },
	{ { "latency", "worst=3" } },
	{ { "why" } },
	{ { "why", "thread=*" } },
	{ { "graph", "layer=all" } },
	{ { "spans" } },
	{ { "counters" } },
	{ { "report", "sort=comm,dso,symbol,cpu", "perf-freq" } },
	{ { "why", "thread=*", "folded" } },
	{ { "stat" } },
};

static const struct command graph_commands[] = {
	{ { "why" } },
	{ { "why", "thread=*" } },
	{ { "why", "thread=*", "walk=last", "tree" } },
	{ { "graph" } },
	{ { "graph", "layer=path", "thread=*" } },
};

static const struct command stat_commands[] = {
	{ { "stat" } },
	{ { "stat", "summary", "base-freq=2000" } },
	{ { "stat", "metric-only" } },
	{ { "stat", "field-separator=,", "metric=m=-max(task-clock,elapsed)/2" } },
	{ { "stat", "json-output", "per-core" } },
};

static char *folder, *input_path, *metadata_path;

static void write_file(const char *path, const void *bytes, size_t size)
{
	if (!g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600,
				      NULL))
		g_error("cannot write %s", path);
}

/* Any error is a right answer; only a crash, a leak or a hang is a finding. */
static void run_command(const struct command *command, const char *path, size_t variety)
{
	WKL_AUTO(wkl_pool) struct wkl_pool *pool = wkl_pool_new(1);
	WKL_AUTO(wkl_output) struct wkl_output *output = NULL;
	WKL_AUTO(wkl_call)
	struct wkl_call *call = wkl_call_new(wkl_report_named(command->words[0]));

	if (wkl_output_open("/dev/null", WKL_ACCESS_OPEN, &output) ||
	    wkl_call_set(call, "cache", "never"))
		g_error("cannot prepare %s", command->words[0]);
	// A mutated trace may name any file.
	if (call->report->names_addresses && wkl_call_set(call, "symfs", folder))
		g_error("cannot confine %s", command->words[0]);
	for (size_t i = 1; i < MAX_WORDS && command->words[i]; i++) {
		g_auto(GStrv) option = g_strsplit(command->words[i], "=", 2);

		if (wkl_call_set(call, option[0], option[1]))
			g_error("%s does not take %s", command->words[0], command->words[i]);
	}

	WKL_AUTO(wkl_sink)
	struct wkl_sink *sink =
		wkl_writer_new(output, pool, variety % (WKL_FORMAT_JSON + 1), false);

	wkl_call_add_trace(call, path);
	call->request.pool = pool;
	call->request.sink = sink;
	call->request.output = output;

	struct wkl_error *error = wkl_call_run(call);

	if (error)
		wkl_error_free(error);
}

/* The size picks the command and the format, so that an input always does the same. */
#define RUN_ONE_OF(commands, path, size)                                \
	run_command(&(commands)[(size) % G_N_ELEMENTS(commands)], path, \
		    (size) / G_N_ELEMENTS(commands))

static void run_trace(const uint8_t *bytes, size_t size)
{
	write_file(input_path, bytes, size);
	RUN_ONE_OF(trace_commands, input_path, size);
}

static void run_stat(const uint8_t *bytes, size_t size)
{
	write_file(input_path, bytes, size);
	RUN_ONE_OF(stat_commands, input_path, size);
}

static void run_ctf(const uint8_t *bytes, size_t size)
{
	const uint8_t *separator = memmem(bytes, size, FUZZ_SEPARATOR, strlen(FUZZ_SEPARATOR));
	const uint8_t *end = bytes + size;
	const uint8_t *stream = separator ? separator + strlen(FUZZ_SEPARATOR) : end;

	write_file(metadata_path, bytes, (separator ?: end) - bytes);
	write_file(input_path, stream, end - stream);
	RUN_ONE_OF(trace_commands, folder, size);
}

static void run_graph(const uint8_t *bytes, size_t size)
{
	write_file(input_path, bytes, size);
	// A graph states its size, which mutations must therefore keep.
	for (size_t i = 0; i < G_N_ELEMENTS(graph_commands); i++)
		run_command(&graph_commands[i], input_path, size + i);
}

static void run_rules(const uint8_t *bytes, size_t size)
{
	g_autofree char *rules = g_strconcat("rules=", input_path, NULL);
	const struct command commands[] = {
		{ { "graph", rules } },
		{ { "spans", rules } },
		{ { "why", rules, "thread=chain-A" } },
	};

	write_file(input_path, bytes, size);
	RUN_ONE_OF(commands, SMALL_TRACE, size);
}

static void run_metric(const uint8_t *bytes, size_t size)
{
	static const char counts[] = "2.50,msec,task-clock,2500000,100.00,,\n"
				     "5000000,,cycles,2500000,100.00,,\n"
				     "0,,cache-misses,2500000,100.00,,\n"
				     "<not counted>,,branches,0,0.00,,\n"
				     "7,,msr/tsc/,1250000,50.00,,\n";
	g_autofree char *metric = g_strdup_printf("metric=%.*s", (int)size, (const char *)bytes);
	const struct command commands[] = { { { "stat", metric } },
					    { { "stat", metric, "metric-only" } } };

	write_file(input_path, counts, strlen(counts));
	RUN_ONE_OF(commands, input_path, size);
}

static GAsyncQueue *viewers;

static struct wkl_error *keep_viewer(const struct wkl_view_options *options,
				     struct wkl_viewer *viewer)
{
	(void)options;
	g_async_queue_push(viewers, viewer);
	for (;;)
		pause();
	return NULL;
}

static void *open_viewer(void *unused)
{
	struct wkl_view_options options = { .use = keep_viewer };
	struct wkl_call *call = wkl_call_new(&wkl_view_report);

	(void)unused;
	g_free(call->request.options);
	call->request.options = &options;
	call->request.pool = wkl_pool_new(1);
	if (!wkl_output_open("/dev/null", WKL_ACCESS_OPEN, &call->request.output))
		call->request.sink = wkl_writer_new(call->request.output, call->request.pool,
						    WKL_FORMAT_TEXT, false);
	wkl_call_add_trace(call, SMALL_TRACE);
	g_error("no viewer: %s", wkl_call_run(call)->message);
	return NULL;
}

/* One viewer answers every input, as it does every request. No socket is opened. */
static void run_query(const uint8_t *bytes, size_t size)
{
	static struct wkl_viewer *viewer;
	g_autofree char *query = g_strndup((const char *)bytes, size);

	if (!viewer) {
		viewers = g_async_queue_new();
		g_thread_unref(g_thread_new("viewer", open_viewer, NULL));
		viewer = g_async_queue_pop(viewers);
	}
	free(wkl_viewer_answer(viewer, query, NULL).body);
}

static struct wkl_error *ignore_interval(G_GNUC_UNUSED void *context,
					 G_GNUC_UNUSED const struct wkl_watch_interval *interval)
{
	return NULL;
}

static struct wkl_error *remove_catch(G_GNUC_UNUSED void *context,
				      const struct wkl_watch_catch *caught)
{
	g_unlink(caught->path);
	if (caught->start_path)
		g_unlink(caught->start_path);
	return NULL;
}

static void ignore_remark(G_GNUC_UNUSED void *context, G_GNUC_UNUSED enum wkl_remark kind,
			  G_GNUC_UNUSED const char *sentence)
{
}

/* The size picks the conditions, and the pieces in which the stream comes. */
static void run_stream(const uint8_t *bytes, size_t size)
{
	static char *const conditions[] = { "delay>1s\nblocked>30ms", "delay>5ms",
					    "span:tcp:80>1ms" };
	const struct wkl_watch_options options = {
		.until = conditions[size / 8 % G_N_ELEMENTS(conditions)],
		.interval = 200 * WKL_MILLISECOND,
		.last = 100 * WKL_MILLISECOND,
		.repeat = 2,
		.memory = 1 << 20,
		.output = input_path,
		.common.symbols.symfs = folder
	};
	const struct wkl_watch_observer observer = { .show_interval = ignore_interval,
						     .show_catch = remove_catch,
						     .remark = ignore_remark };
	WKL_AUTO(wkl_pool) struct wkl_pool *pool = wkl_pool_new(1);
	WKL_AUTO(wkl_watch) struct wkl_watch *watch = NULL;
	struct wkl_error *error = wkl_watch_new(&options, &observer, pool, &watch);

	if (error)
		g_error("no watch: %s", error->message);
	for (size_t at = 0, piece = 7 + size % 4093; !error && at < size; at += piece) {
		piece = MIN(piece, size - at);
		memcpy(wkl_feed_room(&watch->feed, piece), bytes + at, piece);
		error = wkl_feed_take(&watch->feed, piece) ?: wkl_watch_advance(watch);
	}
	if (watch->feed.newest)
		wkl_error_free(wkl_watch_finish(watch, !error, true));
	wkl_error_free(error);
}

static void run_condition(const uint8_t *bytes, size_t size)
{
	g_autofree char *text = g_strndup((const char *)bytes, size);
	WKL_AUTO_CLEAR(wkl_watch_conditions) struct wkl_watch_conditions conditions = { 0 };

	wkl_error_free(wkl_watch_conditions_parse(&conditions, text));
}

static const struct fuzz_target targets[] = {
	{ "perf", run_trace },
	{ "trace-dat", run_trace },
	{ "perfetto", run_trace },
	{ "text", run_trace },
	{ "archive", run_trace },
	{ "ctf-tsdl", run_ctf, FUZZ_BEFORE_SEPARATOR },
	{ "ctf-json", run_ctf, FUZZ_BEFORE_SEPARATOR },
	{ "ctf-stream", run_ctf, FUZZ_AFTER_SEPARATOR },
	{ "graph", run_graph },
	{ "rules", run_rules },
	{ "stat", run_stat },
	{ "metric", run_metric },
	{ "http", run_query },
	{ "stream", run_stream },
	{ "condition", run_condition },
};

static void remove_folder(void)
{
	g_unlink(input_path);
	g_unlink(metadata_path);
	g_rmdir(folder);
}

static void make_folder(void)
{
	folder = g_dir_make_tmp("wakeline-fuzz-XXXXXX", NULL);
	if (!folder || !g_file_test(SMALL_TRACE, G_FILE_TEST_EXISTS))
		g_error("it needs a temporary folder, and " SMALL_TRACE);
	input_path = g_build_filename(folder, "input", NULL);
	metadata_path = g_build_filename(folder, "metadata", NULL);
	atexit(remove_folder);
}

const struct fuzz_target *fuzz_target_start(const char *name)
{
	if (!folder)
		make_folder();
	for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
		if (!g_strcmp0(name, targets[i].name))
			return &targets[i];
	for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
		puts(targets[i].name);
	exit(2);
}
