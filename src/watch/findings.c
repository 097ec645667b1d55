#include "watch/findings.h"

#include "base/number.h"
#include "graph/cache.h"
#include "report/call.h"
#include "report/suggestion.h"

#define BRIEF_FINDINGS "4"

static struct wkl_error *collect(void *text, const void *bytes, size_t size)
{
	g_string_append_len(text, bytes, (gssize)size);
	return NULL;
}

/* A new string, or NULL. */
static char *time_limit(const struct wkl_question *question)
{
	const struct wkl_window *window = question->window;

	return window ? g_strconcat(wkl_time_words(window->from).text, ":",
				    wkl_time_words(window->to).text, NULL)
		      : NULL;
}

struct wkl_error *wkl_question_ask(const struct wkl_question *question, enum wkl_format format,
				   char **answer)
{
	WKL_AUTO(wkl_call) struct wkl_call *call = wkl_call_new(&wkl_why_report);
	g_autoptr(GString) text = g_string_new(NULL);
	WKL_AUTO(wkl_output) struct wkl_output *output = wkl_output_to(collect, text);
	WKL_AUTO(wkl_sink)
	struct wkl_sink *sink = wkl_writer_new(output, question->pool, format, false);
	g_autofree char *limit = time_limit(question), *tid = g_strdup_printf("%d", question->tid);

	sink->omits_options = true;
	wkl_call_add_trace(call, question->path);
	WKL_TRY(question->tid ? wkl_call_set(call, "thread", tid) : NULL);
	WKL_TRY(question->is_brief ? wkl_call_set(call, "top", BRIEF_FINDINGS) : NULL);

	// The call would free the options that it holds, and these are only lent.
	struct wkl_request request = call->request;

	request.common = *question->common;
	request.common.time_limit = limit;
	request.common.cache = WKL_CACHE_NEVER;
	if (question->tid)
		request.common.selection = (struct wkl_selection_options){ 0 };
	else
		request.common.rule_files = request.common.rule_text = NULL;
	request.is_brief = question->is_brief;
	request.trace = question->trace;
	request.pool = question->pool;
	request.sink = sink;
	request.output = output;
	if (question->observer) {
		request.remark = question->observer->remark;
		request.progress.context = question->observer->context;
	}
	WKL_TRY(wkl_report_run(&wkl_why_report, &request) ?: wkl_output_commit(output));
	*answer = g_strdup(text->str);
	return NULL;
}

char *wkl_question_view_command(const struct wkl_question *question)
{
	g_autofree char *limit = time_limit(question), *tid = g_strdup_printf("%d", question->tid);
	struct wkl_request request = { .paths = (const char *[]){ question->path, NULL },
				       .common = *question->common };

	request.common.time_limit = limit;
	return wkl_suggest_command(&(struct wkl_run){ .request = &request }, "view",
				   question->tid ? tid : NULL);
}
