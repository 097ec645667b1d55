/* The self-contained page: the served one, with its style, its script and all answers inside. */

#include "report/suggestion.h"
#include "server/answers.h"
#include "server/files.h"

#define MAX_DATA_MB 20
/* Those of the names of a thread's members, in the rows and in the bars. */
#define LEAST_ROW_BYTES 128
#define OVERVIEW_WIDTH 2048
#define STYLE_TAG "<link rel=\"stylesheet\" href=\"app.css\">"
#define SCRIPT_TAG "<script src=\"app.js\"></script>"

static bool lives_outside(const struct wkl_graph *graph, size_t row, struct wkl_view view)
{
	const struct wkl_graph_thread *thread = &graph->threads[row];

	return thread->born != WKL_NO_TIME &&
	       (thread->born - graph->start > view.to || thread->died - graph->start < view.from);
}

static struct wkl_error *refuse_size(const struct wkl_viewer *viewer)
{
	return wkl_error_new("%s: the page would hold more than %d MB; narrow it with "
			     "--time-limit, --limit-to-tasks or --filter-tasks",
			     wkl_run_trace_name(viewer->run), MAX_DATA_MB);
}

struct wkl_error *wkl_check_page_rows(const struct wkl_viewer *viewer)
{
	struct wkl_graph *graph = viewer->graph;
	struct wkl_view view = wkl_viewer_first_view(viewer);
	size_t count = 0;

	for (uint32_t row = WKL_IDLE + 1; row < graph->thread_count; row++)
		count += graph->threads[row].born != WKL_NO_TIME &&
			 !lives_outside(graph, row, view) &&
			 wkl_is_selected(&viewer->run->selection, graph, row);
	return count * LEAST_ROW_BYTES > (size_t)MAX_DATA_MB * 1000000 ? refuse_size(viewer) : NULL;
}

/* A CPU's bars would name the threads that a selection leaves out, and take most of the room. */
static void hide_rows(struct wkl_viewer *viewer, struct wkl_view view)
{
	const struct wkl_graph *graph = viewer->graph;

	for (size_t row = graph->thread_count; row < wkl_rows_with_bars(viewer); row++)
		if (viewer->run->selection.active)
			viewer->rows.items[row] = WKL_ROW_HIDDEN;
	for (size_t row = WKL_IDLE + 1; row < graph->thread_count; row++)
		if (lives_outside(graph, row, view))
			viewer->rows.items[row] = WKL_ROW_HIDDEN;
}

static struct wkl_error *write_explained(struct wkl_answer *answer, struct wkl_explained explained)
{
	if (explained.thread != WKL_IDLE)
		return wkl_write_verdict(answer, "why", explained)
			       ?: wkl_write_whole_path(answer, "path", explained);
	wkl_json_text(&answer->json, "why", NULL);
	wkl_json_text(&answer->json, "path", NULL);
	return NULL;
}

static bool repeats_earlier(const struct wkl_explained *first, const struct wkl_explained *own)
{
	while (first->thread != own->thread || first->window.from != own->window.from ||
	       first->window.to != own->window.to)
		first++;
	return first != own;
}

/* Findings name whoever is waited for, so a page that is to leave tasks out has none. */
static bool has_findings(const struct wkl_viewer *viewer)
{
	return !viewer->run->selection.active && (viewer->graph->kinds & WKL_WAKE_KINDS) &&
	       (viewer->graph->layers & WKL_TIMELINES);
}

static struct wkl_error *write_findings(struct wkl_answer *answer)
{
	const struct wkl_viewer *viewer = answer->viewer;
	struct wkl_json *json = &answer->json;
	g_autoptr(GArray) instances = g_array_new(false, false, sizeof(struct wkl_explained));

	answer->instances = instances;
	if (!has_findings(viewer))
		wkl_json_text(json, "findings", NULL);
	else
		WKL_TRY(wkl_write_verdict(answer, "findings",
					  (struct wkl_explained){ .window = viewer->run->window }));
	answer->instances = NULL;
	wkl_json_open(json, "instances", '[');
	for (guint i = 0; i < instances->len; i++) {
		const struct wkl_explained *instance =
			&g_array_index(instances, struct wkl_explained, i);

		if (repeats_earlier(instance - i, instance))
			continue;
		wkl_json_open(json, NULL, '{');
		WKL_TRY(write_explained(answer, *instance));
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	return NULL;
}

/* A page is worth having without them, so they are taken back if they do not fit. */
static struct wkl_error *write_queues(struct wkl_answer *answer, struct wkl_view view)
{
	struct wkl_json *json = &answer->json;
	size_t size = json->text.count;

	if (json->too_large || !has_findings(answer->viewer))
		return NULL;
	WKL_TRY(wkl_write_all_queues(answer, "queues", view));
	if (json->too_large || json->text.count > json->limit) {
		json->text.count = size;
		json->too_large = false;
	}
	return NULL;
}

static struct wkl_error *write_data(struct wkl_answer *answer)
{
	struct wkl_viewer *viewer = answer->viewer;
	struct wkl_json *json = &answer->json;
	const struct wkl_layer_set ordered = {
		.has = { [WKL_LAYER_WAKEUP] = true, [WKL_LAYER_FORK] = true }
	};
	struct wkl_view view = wkl_viewer_first_view(viewer);
	const struct wkl_view_options *options = viewer->run->request->options;
	g_autofree char *command = wkl_suggest_command(viewer->run, "view", options->thread);

	hide_rows(viewer, view);
	wkl_json_open(json, NULL, '{');
	WKL_TRY(write_explained(answer, (struct wkl_explained){ .thread = viewer->thread,
								.window = viewer->run->window }));
	WKL_TRY(write_findings(answer));
	WKL_TRY(wkl_write_trace(json, "trace", viewer, true));
	wkl_write_overview(json, "overview", viewer, OVERVIEW_WIDTH);
	wkl_json_open(json, "bars", '{');
	wkl_json_open(json, "rows", '[');
	for (uint32_t row = WKL_IDLE + 1; row < wkl_rows_with_bars(viewer); row++)
		if (viewer->rows.items[row] == WKL_ROW_SHOWN)
			wkl_write_row_bars(json, row, &viewer->summary.series.items[row], view);
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
	wkl_write_all_arrows(json, "arrows", viewer, view);
	if (!json->too_large)
		WKL_TRY(wkl_write_linked(json, "order", viewer, &ordered, view, true));
	wkl_json_text(json, "command", command);
	WKL_TRY(write_queues(answer, view));
	wkl_json_close(json, '}');
	wkl_json_finish(json);
	WKL_TRY_ALLOC(!json->out_of_memory);
	return json->too_large ? refuse_size(viewer) : NULL;
}

/* How a content security policy names this text. */
static char *hash_words(const char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[32];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)text, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

struct wkl_error *wkl_viewer_write_page(struct wkl_viewer *viewer, struct wkl_output *output)
{
	WKL_AUTO_CLEAR(wkl_answer)
	struct wkl_answer answer = { .viewer = viewer,
				     .json.limit = (size_t)MAX_DATA_MB * 1000000 };
	const char *style = strstr(wkl_page_html, STYLE_TAG);
	const char *script = strstr(wkl_page_html, SCRIPT_TAG);
	g_autofree char *style_hash = hash_words(wkl_page_style);
	g_autofree char *script_hash = hash_words(wkl_page_script);

	g_assert(style && script > style);
	WKL_TRY(write_data(&answer));

	const char *middle = style + strlen(STYLE_TAG);
	g_autofree char *before = g_strdup_printf(
		"%.*s<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data: blob:; "
		"base-uri 'none'; form-action 'none'\">\n<style>%s</style>%.*s"
		"<script type=\"application/json\" id=\"wakeline-data\">",
		(int)(style - wkl_page_html), wkl_page_html, script_hash, style_hash,
		wkl_page_style, (int)(script - middle), middle);
	g_autofree char *after = g_strconcat("</script>\n<script>", wkl_page_script, "</script>",
					     script + strlen(SCRIPT_TAG), NULL);

	WKL_TRY(wkl_output_write(output, before, strlen(before)));
	WKL_TRY(wkl_output_write(output, answer.json.text.items, answer.json.text.count));
	return wkl_output_write(output, after, strlen(after));
}
