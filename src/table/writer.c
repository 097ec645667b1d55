#include "table/writer.h"

#include "base/number.h"
#include "table/narrow.h"
#include "table/wrap.h"

#define ROWS_PER_BATCH 512
#define BATCHES_AHEAD_PER_THREAD 3
/* On a terminal, a streamed table is fitted to its first batches. */
#define BATCHES_TO_FIT 8

struct batch {
	struct wkl_job job;
	const struct wkl_layout *layout;
	struct wkl_rows rows;
	struct wkl_page page;
	bool formatted;
	GList link;
};

struct writer {
	struct wkl_sink sink;
	struct wkl_output *output;
	struct wkl_pool *pool;
	enum wkl_format format;
	bool wrote_titles;
	size_t columns_left_out;
	struct wkl_layout layout;
	struct batch *filling;
	/** Full batches in order: held until the columns are fitted, then being formatted. */
	GQueue held, formatting, spare;
};

static struct batch *pop_batch(GQueue *queue)
{
	GList *link = g_queue_pop_head_link(queue);

	return link ? link->data : NULL;
}

static void free_batch(struct batch *batch)
{
	wkl_rows_clear(&batch->rows);
	wkl_page_clear(&batch->page);
	g_free(batch);
}

static void start_batch(struct writer *writer)
{
	struct batch *batch = pop_batch(&writer->spare);

	if (!batch) {
		batch = g_new0(struct batch, 1);
		batch->link.data = batch;
		batch->layout = &writer->layout;
		wkl_rows_init(&batch->rows, ROWS_PER_BATCH, &writer->sink.table);
	}
	wkl_rows_reset(&batch->rows);
	writer->filling = batch;
	writer->sink.rows = &batch->rows;
}

static void format_batch(struct wkl_job *job)
{
	struct batch *batch = (struct batch *)job;

	batch->formatted = wkl_layout_put_rows(batch->layout, &batch->rows, &batch->page) &&
			   wkl_layout_wrap(batch->layout, &batch->page);
}

static bool must_narrow(const struct writer *writer)
{
	return writer->format == WKL_FORMAT_TEXT && writer->sink.width &&
	       !writer->sink.table.like_task_analyzer;
}

static struct wkl_error *write_titles(struct writer *writer)
{
	WKL_AUTO_CLEAR(wkl_page) struct wkl_page page = { 0 };

	writer->wrote_titles = true;
	if (must_narrow(writer))
		writer->columns_left_out = wkl_layout_narrow(&writer->layout, writer->sink.width);
	WKL_TRY_ALLOC(wkl_layout_put_titles(&writer->layout, &page) &&
		      wkl_layout_wrap(&writer->layout, &page));
	return wkl_output_write(writer->output, page.bytes.items, page.bytes.count);
}

/* Starts on the held batches, and writes the oldest until at most @p keep are under way. */
static struct wkl_error *advance(struct writer *writer, size_t keep)
{
	size_t ahead = (size_t)wkl_pool_threads(writer->pool) * BATCHES_AHEAD_PER_THREAD;

	if (!writer->wrote_titles)
		WKL_TRY(write_titles(writer));
	while (writer->held.length || writer->formatting.length > MIN(keep, ahead)) {
		bool can_start = writer->held.length && writer->formatting.length <= ahead;
		struct batch *batch = pop_batch(can_start ? &writer->held : &writer->formatting);

		if (can_start) {
			g_queue_push_tail_link(&writer->formatting, &batch->link);
			wkl_pool_submit(writer->pool, &batch->job, format_batch);
			continue;
		}
		wkl_pool_wait(writer->pool, &batch->job);
		g_queue_push_head_link(&writer->spare, &batch->link);
		WKL_TRY_ALLOC(batch->formatted);
		WKL_TRY(wkl_output_write(writer->output, batch->page.bytes.items,
					 batch->page.bytes.count));
	}
	return NULL;
}

static bool fits_columns(const struct writer *writer)
{
	if (!writer->sink.table.streamed)
		return writer->format == WKL_FORMAT_TEXT;
	return must_narrow(writer) && !writer->wrote_titles && !writer->sink.table.prompt &&
	       writer->held.length <= BATCHES_TO_FIT;
}

static struct wkl_error *hold_rows(struct writer *writer)
{
	struct batch *batch = writer->filling;

	g_queue_push_tail_link(&writer->held, &batch->link);
	start_batch(writer);
	WKL_TRY_ALLOC(!fits_columns(writer) ||
		      wkl_layout_fit(&writer->layout, &batch->rows, &writer->filling->page));
	return NULL;
}

static struct wkl_error *begin(struct wkl_sink *sink)
{
	struct writer *writer = (struct writer *)sink;

	wkl_layout_init(&writer->layout, &sink->table, writer->format, sink->shows_colour,
			wkl_output_is_terminal(writer->output));
	writer->wrote_titles = false;
	writer->columns_left_out = 0;
	if (must_narrow(writer) && fits_columns(writer))
		wkl_layout_shrink(&writer->layout);
	start_batch(writer);
	return NULL;
}

static struct wkl_error *take_rows(struct wkl_sink *sink)
{
	struct writer *writer = (struct writer *)sink;

	if (sink->error) {
		wkl_rows_reset(sink->rows);
		return NULL;
	}
	WKL_TRY(hold_rows(writer));
	return fits_columns(writer) ? NULL : advance(writer, sink->table.prompt ? 0 : SIZE_MAX);
}

static struct wkl_error *end(struct wkl_sink *sink)
{
	struct writer *writer = (struct writer *)sink;

	// Fitting leaves out empty columns, so with no rows hardly a title would remain.
	if (must_narrow(writer) && !writer->wrote_titles && !writer->held.length &&
	    !writer->filling->rows.count) {
		wkl_sink_say(sink, "There is nothing to list.");
		return NULL;
	}
	WKL_TRY(hold_rows(writer));
	WKL_TRY(advance(writer, 0));
	if (writer->columns_left_out)
		wkl_sink_say(sink, "(%zu more column%s with --width 0)", writer->columns_left_out,
			     wkl_plural(writer->columns_left_out));
	return NULL;
}

static struct wkl_error *say(struct wkl_sink *sink, const char *line)
{
	g_autofree char *escaped = wkl_escape_string(line, WKL_ESCAPE_TERMINAL);
	g_autoptr(GString) lines = g_string_new(NULL);

	wkl_wrap(lines, escaped, sink->width, WKL_HANG_UNDER_TEXT);
	return wkl_output_write(((struct writer *)sink)->output, lines->str, lines->len);
}

static void abandon(struct wkl_sink *sink)
{
	struct writer *writer = (struct writer *)sink;
	GQueue *queues[] = { &writer->formatting, &writer->held, &writer->spare };

	for (size_t i = 0; i < G_N_ELEMENTS(queues); i++) {
		for (struct batch *batch; (batch = pop_batch(queues[i]));) {
			wkl_pool_wait(writer->pool, &batch->job);
			free_batch(batch);
		}
	}
	g_clear_pointer(&writer->filling, free_batch);
	sink->rows = NULL;
}

struct wkl_sink *wkl_writer_new(struct wkl_output *output, struct wkl_pool *pool,
				enum wkl_format format, bool colour)
{
	static const struct wkl_sink_ops ops = {
		.begin = begin, .take_rows = take_rows, .end = end, .say = say, .abandon = abandon
	};
	struct writer *writer = g_new0(struct writer, 1);

	writer->sink.ops = &ops;
	writer->sink.for_people = format == WKL_FORMAT_TEXT;
	writer->output = output;
	writer->pool = pool;
	writer->format = format;
	writer->sink.shows_colour = colour;
	writer->sink.width = wkl_output_width(output);
	return &writer->sink;
}
