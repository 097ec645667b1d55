#include "commands/diff/diff.h"
#include "readers/spool.h"
#include "report/call.h"

#include "graph/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct wkl_error *wkl_diff_open_input(struct wkl_diff *diff, enum wkl_diff_side side)
{
	struct wkl_diff_input *input = &diff->inputs[side];
	const char *path = diff->run->request->paths[side];
	bool is_standard = g_str_equal(path, "-");
	struct stat status;

	input->name = is_standard ? "standard input" : path;
	if (!is_standard && (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode))) {
		input->path = g_strdup(path);
		return NULL;
	}

	int fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return wkl_error_errno(errno, "%s", input->name);

	struct wkl_error *error = wkl_spool_stream(fd, &input->spool);

	close(fd);
	input->path = g_strdup_printf("/proc/self/fd/%d", input->spool.fd);
	return wkl_error_prefix(error, "%s", input->name);
}

/** A report's sentence, with the input under the name that the user knows. A new string. */
static char *name_input(const struct wkl_diff_input *input, const char *sentence)
{
	GString *text = g_string_new(sentence);

	if (!g_string_replace(text, input->path, input->name, 0))
		g_string_prepend(g_string_prepend(text, ": "), input->name);
	return g_string_free(text, FALSE);
}

struct asking {
	struct wkl_diff *diff;
	struct wkl_diff_input *input;
};

static void pass_remark(void *context, enum wkl_remark kind, const char *sentence)
{
	const struct asking *asking = context;
	const struct wkl_request *request = asking->diff->run->request;
	char *named = name_input(asking->input, sentence);

	if (g_hash_table_add(asking->diff->remarks, named) && request->remark)
		request->remark(request->progress.context, kind, named);
}

/* Remarks and progress share a context, so both must come through here. */
static void pass_progress(void *context, double share)
{
	const struct asking *asking = context;

	wkl_progress_report(&asking->diff->run->request->progress, share);
}

static struct wkl_error *see_model(void *context, const struct wkl_run *run,
				   const struct wkl_model *model)
{
	const struct asking *asking = context;

	return wkl_diff_read_roles(asking->diff, asking->input, run, model);
}

static struct wkl_common_options options_for(const struct wkl_diff *diff, enum wkl_diff_side side,
					     const struct wkl_report *report)
{
	struct wkl_common_options common = diff->run->request->common;

	if (side == WKL_NEW && diff->options->new_time_limit)
		common.time_limit = diff->options->new_time_limit;
	// The number of a spool's descriptor is no name to keep a graph under.
	if (diff->inputs[side].spool.open)
		common.cache = WKL_CACHE_NEVER;
	// A path goes through whichever tasks it must.
	if (report->takes_rules)
		common.selection = (struct wkl_selection_options){ 0 };
	else
		common.rule_files = common.rule_text = NULL;
	return common;
}

struct wkl_error *wkl_diff_ask(struct wkl_diff *diff, enum wkl_diff_side side,
			       const struct wkl_report *report, const char *const *settings,
			       struct wkl_memory_table *table)
{
	struct wkl_diff_input *input = &diff->inputs[side];
	WKL_AUTO(wkl_call) struct wkl_call *call = wkl_call_new(report);
	struct asking asking = { .diff = diff, .input = input };

	for (; *settings; settings += 2)
		WKL_TRY(wkl_call_set(call, settings[0], settings[1]));
	wkl_call_add_trace(call, input->path);

	// A copy, since the call would free the common options, which are the diff's.
	struct wkl_request request = call->request;

	request.common = options_for(diff, side, report);
	request.pool = diff->run->request->pool;
	request.sink = &table->sink;
	request.remark = pass_remark;
	request.progress = diff->run->request->progress;
	request.progress.report = pass_progress;
	request.progress.context = input->extent.context = &asking;
	request.counts_cut_waits = request.omits_holders = true;
	request.extent = &input->extent;
	input->extent.see_model = see_model;

	struct wkl_error *error = wkl_report_run(report, &request);

	if (error && input->spool.open && strstr(error->message, input->path)) {
		g_autofree char *message = error->message;

		error->message = name_input(input, message);
	}
	return error;
}
