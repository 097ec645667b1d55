#include "report/outputs.h"

#include "readers/recordings.h"

static GStrv list_inputs(const struct wkl_request *request)
{
	g_autoptr(GStrvBuilder) inputs = g_strv_builder_new();
	g_auto(GStrv) rule_files = g_strsplit(request->common.rule_files ?: "", "\n", 0);

	g_strv_builder_addv(inputs, (const char **)rule_files);
	if (request->paths)
		g_strv_builder_addv(inputs, (const char **)request->paths);
	if (request->common.symbols.kallsyms)
		g_strv_builder_add(inputs, request->common.symbols.kallsyms);
	if (request->common.formats_from)
		g_strv_builder_add(inputs, request->common.formats_from);
	return g_strv_builder_end(inputs);
}

struct wkl_error *wkl_request_open_output(const struct wkl_request *request, const char *path,
					  struct wkl_output **output)
{
	struct wkl_access access = WKL_ACCESS_OPEN;

	if (!path || g_str_equal(path, "-"))
		return wkl_output_open(path, access, output);

	g_auto(GStrv) inputs = list_inputs(request);

	for (char **input = inputs; *input; input++) {
		g_autofree char *root = wkl_recording_root(*input);

		if (wkl_output_would_replace(path, *input))
			return wkl_error_usage(
				"%s: writing it would replace an input; choose another name", path);
		wkl_access_narrow(&access, root);
	}
	return wkl_check_not_recording(path) ?: wkl_output_open(path, access, output);
}

struct wkl_error *wkl_request_commit_output(const struct wkl_request *request,
					    struct wkl_error *outcome)
{
	if (outcome && outcome->kind != WKL_ERROR_THRESHOLD)
		return outcome;

	struct wkl_error *failure = wkl_error_if_cancelled(request->progress.cancelled)
					    ?: wkl_output_commit(request->output);

	if (failure)
		wkl_error_free(outcome);
	return failure ?: outcome;
}
