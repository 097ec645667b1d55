#include "api/api.h"
#include "export/formats.h"
#include "report/call.h"
#include "report/outputs.h"
#include "table/escape.h"
#include "table/writer.h"

#include <signal.h>

struct wkl_query {
	struct wkl_call *call;
	struct wkl_delivery delivery;
	void (*progress)(void *context, double share);
	void *progress_context;
	atomic_bool cancelled;
	GPtrArray *notes, *warnings;
};

static void keep_remark(void *context, enum wkl_remark kind, const char *sentence)
{
	struct wkl_query *query = context;

	g_ptr_array_add(kind == WKL_REMARK_WARNING ? query->warnings : query->notes,
			wkl_escape_string(sentence, WKL_ESCAPE_TERMINAL));
}

static void pass_progress(void *context, double share)
{
	const struct wkl_query *query = context;

	if (query->progress)
		query->progress(query->progress_context, share);
}

static struct wkl_error *find_report(const char *name, const struct wkl_report **report)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; (*report = wkl_report_at(i)); i++) {
		if (!strcmp((*report)->name, name))
			return NULL;
		g_string_append_printf(names, "%s%s", i ? ", " : "", (*report)->name);
	}
	return wkl_error_usage("there is no report '%s'; choose one of %s", name, names->str);
}

struct wkl_error *wkl_query_new(const char *name, struct wkl_query **result)
{
	const struct wkl_report *report;

	*result = NULL;
	WKL_TRY_ALLOC(wkl_has_room(0));
	WKL_TRY(wkl_error_publish(find_report(name, &report)));

	struct wkl_query *query = *result = g_new0(struct wkl_query, 1);

	query->call = wkl_call_new(report);
	query->call->extra_options = wkl_delivery_options(report);
	query->call->extra_values = &query->delivery;
	query->call->request.remark = keep_remark;
	query->call->request.progress = (struct wkl_progress){ .report = pass_progress,
							       .context = query,
							       .cancelled = &query->cancelled };
	query->delivery.format = WKL_NOT_GIVEN;
	query->notes = g_ptr_array_new_with_free_func(g_free);
	query->warnings = g_ptr_array_new_with_free_func(g_free);
	return NULL;
}

void wkl_query_free(struct wkl_query *query)
{
	if (!query)
		return;
	wkl_call_free(query->call);
	g_ptr_array_unref(query->notes);
	g_ptr_array_unref(query->warnings);
	g_free(query);
}

void wkl_query_add_trace(struct wkl_query *query, const char *path)
{
	wkl_call_add_trace(query->call, path);
}

struct wkl_error *wkl_query_set(struct wkl_query *query, const char *name, const char *value)
{
	WKL_TRY_ALLOC(wkl_has_room(0));

	const struct wkl_option *option =
		wkl_call_find_option(query->call, name, &(void *){ NULL });

	// To the reports "-" means standard output, which belongs to the caller.
	if (option && !g_strcmp0(option->value, "FILE") && !g_strcmp0(value, "-"))
		return wkl_error_publish(wkl_error_usage("--%s '-': name a file", option->name));
	return wkl_error_publish(wkl_call_set(query->call, name, value));
}

void wkl_query_on_progress(struct wkl_query *query, void (*progress)(void *context, double share),
			   void *context)
{
	query->progress = progress;
	query->progress_context = context;
}

void wkl_query_cancel(struct wkl_query *query)
{
	query->cancelled = true;
}

static struct wkl_error *run_into_table(struct wkl_query *query, struct wkl_arrow_table *table)
{
	if (query->delivery.format != WKL_NOT_GIVEN)
		return wkl_error_usage("--format is for a file; name one with --output");

	WKL_AUTO(wkl_sink) struct wkl_sink *sink = wkl_arrow_sink_new(table, &query->cancelled);

	query->call->request.sink = sink;
	return wkl_call_run(query->call);
}

static struct wkl_error *run_into_file(struct wkl_query *query)
{
	struct wkl_request *request = &query->call->request;
	enum wkl_format format;
	WKL_AUTO(wkl_output) struct wkl_output *output = NULL;

	request->output_path = query->delivery.output;
	WKL_TRY(wkl_choose_format(query->call->report, request, query->delivery.format, &format));
	WKL_TRY(wkl_request_open_output(request, query->delivery.output, &output));

	WKL_AUTO(wkl_sink)
	struct wkl_sink *sink = wkl_writer_new(output, request->pool, format, false);

	request->sink = sink;
	request->output = output;
	return wkl_request_commit_output(request, wkl_call_run(query->call));
}

static struct wkl_error *run_query(struct wkl_query *query, struct wkl_arrow_table *table)
{
	const struct wkl_report *report = query->call->report;

	WKL_TRY(wkl_error_if_cancelled(&query->cancelled));
	if (report->takes_no_trace && query->call->paths->len)
		return wkl_error_usage("'%s' reads no trace", report->name);

	WKL_AUTO(wkl_pool)
	struct wkl_pool *pool = wkl_pool_new(MIN(query->delivery.jobs, UINT16_MAX));

	query->call->request.pool = pool;
	return query->delivery.output ? run_into_file(query) : run_into_table(query, table);
}

/*
 * A write to a closed pipe or past the limit on file size, the cache's included, raises a signal
 * that would end the caller's process. Held back in this thread and its workers, and then
 * discarded, it leaves only the write's error.
 */
static struct wkl_error *run_without_signals(struct wkl_query *query, struct wkl_arrow_table *table)
{
	static const int from_writes[] = { SIGPIPE, SIGXFSZ };
	sigset_t before, held;

	pthread_sigmask(SIG_BLOCK, NULL, &before);
	sigemptyset(&held);
	for (size_t i = 0; i < G_N_ELEMENTS(from_writes); i++)
		if (!sigismember(&before, from_writes[i]))
			sigaddset(&held, from_writes[i]);
	pthread_sigmask(SIG_BLOCK, &held, NULL);

	struct wkl_error *error = run_query(query, table);

	while (sigtimedwait(&held, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	pthread_sigmask(SIG_UNBLOCK, &held, NULL);
	return error;
}

struct wkl_error *wkl_query_run(struct wkl_query *query, struct wkl_result **result)
{
	*result = NULL;
	g_ptr_array_set_size(query->notes, 0);
	g_ptr_array_set_size(query->warnings, 0);
	WKL_TRY_ALLOC(wkl_has_room(0));

	WKL_AUTO(wkl_arrow_table) struct wkl_arrow_table *table = wkl_arrow_table_new();
	struct wkl_error *error = run_without_signals(query, table);

	*result = !error || error->kind == WKL_ERROR_THRESHOLD
			  ? (struct wkl_result *)g_steal_pointer(&table)
			  : NULL;
	return wkl_error_publish(error);
}

const char *wkl_query_note(const struct wkl_query *query, size_t index)
{
	return index < query->notes->len ? query->notes->pdata[index] : NULL;
}

const char *wkl_query_warning(const struct wkl_query *query, size_t index)
{
	return index < query->warnings->len ? query->warnings->pdata[index] : NULL;
}
