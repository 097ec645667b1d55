#include "analysis/activity_stream.h"

/* Enough to be worth a worker's wakeup, and few enough to stay in a CPU's cache. */
#define BATCH_SIZE 4096

/** When a thread's next activity ends. */
struct turn {
	int64_t time;
	uint32_t thread;
};

struct wkl_activity_stream {
	struct wkl_job job;
	struct wkl_pool *pool;
	struct wkl_waits *waits;
	int64_t from;
	struct wkl_activity_change batches[2][BATCH_SIZE];
	/** The batch that the job fills, and how far. */
	size_t filling, count;
	size_t heap_size;
	/** The latest first. */
	struct turn heap[];
};

/* Without branches, since which of two comes first cannot be predicted. */
static bool comes_first(const struct turn *a, const struct turn *b)
{
	return (a->time > b->time) | ((a->time == b->time) & (a->thread < b->thread));
}

static void fill_batch(struct wkl_job *job)
{
	struct wkl_activity_stream *stream = (struct wkl_activity_stream *)job;
	struct wkl_activity_change *batch = stream->batches[stream->filling];

	// Another CPU read it last. Taking it back at once is far quicker than line by line.
	memset(batch, 0, sizeof(*stream->batches));
	for (stream->count = 0; stream->count < BATCH_SIZE && stream->heap_size; stream->count++) {
		struct wkl_activity_change *change = &batch[stream->count];
		struct turn turn = stream->heap[0];

		change->time = turn.time;
		change->thread = turn.thread;
		change->activity = wkl_activity_before(stream->waits, turn.thread, turn.time);
		turn.time = change->activity.start;
		if (turn.time <= stream->from) {
			wkl_graph_release_intervals(stream->waits->graph, turn.thread);
			turn = stream->heap[--stream->heap_size];
		}
		wkl_heap_replace_root(stream->heap, stream->heap_size, turn, comes_first);
	}
}

struct wkl_activity_stream *wkl_activity_stream_new(struct wkl_waits *waits, struct wkl_pool *pool,
						    struct wkl_window window)
{
	struct wkl_activity_stream *stream =
		g_try_malloc0(sizeof(*stream) + waits->threads.count * sizeof(*stream->heap));

	if (!stream)
		return NULL;
	stream->pool = pool;
	stream->waits = waits;
	stream->from = window.from;
	// Equal times in the order of the threads are a heap already.
	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count && window.from < window.to; i++)
		stream->heap[stream->heap_size++] = (struct turn){ .time = window.to, .thread = i };
	fill_batch(&stream->job);
	return stream;
}

void wkl_activity_stream_free(struct wkl_activity_stream *stream)
{
	wkl_pool_wait(stream->pool, &stream->job);
	g_free(stream);
}

size_t wkl_activity_stream_next(struct wkl_activity_stream *stream,
				const struct wkl_activity_change **changes)
{
	wkl_pool_wait(stream->pool, &stream->job);

	size_t count = stream->count;

	*changes = stream->batches[stream->filling];
	stream->filling = !stream->filling;
	stream->count = 0;
	if (stream->heap_size)
		wkl_pool_submit_beside(stream->pool, &stream->job, fill_batch);
	return count;
}
