#include "base/graph_magic.h"
#include "counts/saved/parts.h"

static struct wkl_error *read_input(struct wkl_reader_input *input,
				    const struct wkl_stat_request *request, char **missing)
{
	WKL_TRY(wkl_reader_input_open(input, missing));

	const struct wkl_reader *reader = wkl_reader_for(input);

	// A log may have both a trace's lines and counts, so any text is tried as counts.
	if (reader && reader != &wkl_perf_reader && reader != &wkl_text_reader)
		return wkl_error_new("it is %s, which holds events, not counts, so 'wakeline "
				     "tasks' reads it; " WKL_STAT_SUPPORTED,
				     reader->what);
	if (input->is_folder)
		return wkl_error_new("it is a folder; " WKL_STAT_SUPPORTED);
	if (wkl_has_graph_magic(input->head, input->head_size))
		return wkl_error_new(
			"it is a saved graph, which 'wakeline why' reads; " WKL_STAT_SUPPORTED);
	if (reader != &wkl_perf_reader)
		return wkl_stat_read_text(&input->file, request, missing);

	WKL_AUTO(wkl_source) struct wkl_source *source = NULL;

	WKL_TRY(wkl_perf_reader.open(input, &source));
	WKL_TRY(wkl_stat_read_record((struct wkl_perf *)source, request));
	if (!*missing)
		*missing = g_strdup(source->damage);
	return NULL;
}

static struct wkl_error *holds_counts(struct wkl_reader_input *input, bool *holds)
{
	WKL_AUTO(wkl_source) struct wkl_source *source = NULL;
	g_autofree char *missing = NULL;

	WKL_TRY(wkl_reader_input_open(input, &missing));
	if (input->is_folder || !wkl_perf_reader.recognises(input)) {
		*holds = input->head && wkl_stat_is_text(input->head, input->head_size);
		return NULL;
	}
	WKL_TRY(wkl_perf_reader.open(input, &source));
	*holds = source->facts.holds_counts;
	return NULL;
}

bool wkl_stat_is_file(const char *path, struct wkl_pool *pool)
{
	WKL_AUTO_CLEAR(wkl_reader_input)
	struct wkl_reader_input input = { .path = path, .pool = pool };
	bool holds = false;

	wkl_error_free(holds_counts(&input, &holds));
	return holds;
}

struct wkl_error *wkl_stat_read(const struct wkl_stat_request *request, char **missing)
{
	WKL_AUTO_CLEAR(wkl_reader_input)
	struct wkl_reader_input input = { .path = request->path,
					  .pool = request->pool,
					  .prefers = wkl_stat_is_text };
	struct wkl_error *error = read_input(&input, request, missing);

	if (error && error->kind == WKL_ERROR_USAGE)
		return error;
	return wkl_error_prefix(error, "%s",
				strcmp(request->path, "-") ? request->path : "standard input");
}
