/* Opens the viewer's inputs again, for what needs their events, unless they have changed. */

#include "readers/spool.h"
#include "server/answers.h"
#include "trace/stamp.h"

#include <errno.h>
#include <unistd.h>

/* Reports read the trace again, so standard input becomes a file if it is none. */
static struct wkl_error *keep_standard_input(struct wkl_viewer *viewer)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file spool = { 0 };

	if (isatty(STDIN_FILENO) || (viewer->input_offset = lseek(STDIN_FILENO, 0, SEEK_CUR)) >= 0)
		return NULL;
	WKL_TRY(wkl_error_prefix(wkl_spool_stream(STDIN_FILENO, &spool), "standard input"));
	if (dup2(spool.fd, STDIN_FILENO) < 0 ||
	    (viewer->input_offset = lseek(STDIN_FILENO, 0, SEEK_SET)))
		return wkl_error_errno(errno, "cannot keep standard input");
	return NULL;
}

struct wkl_error *wkl_viewer_stamp_inputs(struct wkl_viewer *viewer)
{
	bool has_pipe = false;

	viewer->stamps = g_ptr_array_new_with_free_func(g_free);
	for (const char *const *path = viewer->run->request->paths; *path; path++) {
		bool standard = !strcmp(*path, "-");
		char *stamp = standard ? NULL : wkl_stamp_take(*path, 0);

		g_ptr_array_add(viewer->stamps, stamp);
		has_pipe |= !standard && !stamp;
		if (standard)
			WKL_TRY(keep_standard_input(viewer));
	}
	if (has_pipe)
		g_clear_pointer(&viewer->stamps, g_ptr_array_unref);
	return NULL;
}

struct wkl_error *wkl_viewer_rewind(const struct wkl_viewer *viewer)
{
	const char *const *paths = viewer->run->request->paths;

	if (!viewer->stamps)
		return wkl_error_new("%s: this needs the events, which a saved graph lacks and a "
				     "pipe gives only once; view the trace's own file",
				     wkl_run_trace_name(viewer->run));
	for (guint i = 0; i < viewer->stamps->len; i++) {
		const char *before = viewer->stamps->pdata[i];
		g_autofree char *now = before ? wkl_stamp_take(paths[i], 0) : NULL;

		if (g_strcmp0(before, now) != 0)
			return wkl_error_new("%s has changed; start 'wakeline view' again",
					     paths[i]);
		if (!before && lseek(STDIN_FILENO, viewer->input_offset, SEEK_SET) < 0)
			return wkl_error_errno(errno, "cannot read standard input again");
	}
	return NULL;
}

struct wkl_error *
wkl_viewer_reopen(const struct wkl_viewer *viewer,
		  struct wkl_error *(*use)(void *context, struct wkl_trace *trace), void *context)
{
	const struct wkl_trace_set_options inputs = wkl_run_inputs(viewer->run);
	WKL_AUTO(wkl_pool)
	struct wkl_pool *pool = wkl_pool_new(wkl_pool_threads(viewer->run->request->pool));
	WKL_AUTO(wkl_trace) struct wkl_trace *trace = NULL;

	WKL_TRY(wkl_viewer_rewind(viewer));
	WKL_TRY(wkl_trace_open_set(&inputs, pool, &trace));
	return use(context, trace);
}
