/* Encodes intervals, links and annotations into chunks, as they come. */

#include "graph/builder.h"
#include "graph/stated_length.h"

#include <sys/mman.h>

/* A walk decodes a whole chunk to read one interval; links are read in long runs. */
#define TIMELINE_CHUNK_SIZE 2048
#define LINK_CHUNK_SIZE 16384
#define FIRST_CAPACITY 128

struct wkl_graph_builder *wkl_graph_builder_new(const struct wkl_source *source,
						const struct wkl_survey *survey, unsigned layers)
{
	struct wkl_graph_builder *builder = g_new0(struct wkl_graph_builder, 1);
	struct wkl_graph *graph = &(builder->store = wkl_store_new())->graph;

	pthread_mutex_init(&builder->lock, NULL);
	graph->layers = layers;
	graph->host = g_strdup(source->facts.host);
	if (wkl_hosts_are_several(&source->hosts))
		builder->failed = !wkl_hosts_copy(&graph->hosts, &source->hosts);
	graph->start = source->start;
	graph->end = source->end;
	graph->cpu_count = source->facts.cpu_count;
	graph->workload_pid = source->facts.workload_pid;
	if (graph->workload_pid && source->facts.command)
		graph->stated_length =
			wkl_stated_length(source->facts.command, graph->end - graph->start);
	graph->per_task = source->facts.per_task;
	graph->kinds = survey->kinds;
	graph->has_context_flags = survey->has_context_flags;
	for (unsigned layer = 0; layer < WKL_GRAPH_PART_COUNT; layer++)
		builder->layers[layer].time = graph->start;
	return builder;
}

static void clear_lines(wkl_open_lines *lines)
{
	WKL_FOR_EACH (line, lines)
		free(line->bytes);
	wkl_array_clear(lines);
}

void wkl_graph_builder_free(struct wkl_graph_builder *builder)
{
	if (builder->store)
		wkl_graph_free(&builder->store->graph);
	clear_lines(&builder->timelines);
	clear_lines(&builder->annotations);
	clear_lines(&builder->pauses);
	clear_lines(&builder->queues);
	for (unsigned layer = 0; layer < WKL_GRAPH_PART_COUNT; layer++) {
		free(builder->layers[layer].bytes);
		wkl_array_clear(&builder->overtaken[layer]);
	}
	pthread_mutex_destroy(&builder->lock);
	g_free(builder);
}

/* Makes room at `used` for a chunk, and for what reading its last record may touch. */
static bool reserve(struct wkl_graph_part *part, size_t size)
{
	size_t count = part->slabs.count;

	if (part->used + size + WKL_RECORD_ROOM <= count * WKL_SLAB_SIZE)
		return true;

	uint8_t *slab =
		wkl_array_reserve(&part->slabs, count + 1) && wkl_has_room(2 * WKL_SLAB_SIZE)
			? aligned_alloc(WKL_SLAB_SIZE, WKL_SLAB_SIZE)
			: NULL;

	if (!slab)
		return false;
	// Faults of small pages cost half as much as all the encoding. A small graph has few.
	if (count)
		madvise(slab, WKL_SLAB_SIZE, MADV_HUGEPAGE);
	part->slabs.items[part->slabs.count++] = slab;
	part->used = count * WKL_SLAB_SIZE;
	return true;
}

static void close_chunk(struct wkl_graph_builder *builder, unsigned part_number,
			struct wkl_open_line *line)
{
	struct wkl_graph_part *part = &builder->store->parts[part_number];
	uint8_t *room = NULL;

	if (!line->count)
		return;
	pthread_mutex_lock(&builder->lock);
	if (part->chunks.count < UINT32_MAX && reserve(part, line->size) &&
	    wkl_array_append(&part->chunks, (struct wkl_chunk){ .time = line->first,
								.offset = part->used,
								.line = line->number,
								.size = line->size,
								.count = line->count })) {
		room = wkl_slab_bytes(part, part->used);
		part->used += line->size;
	}
	pthread_mutex_unlock(&builder->lock);
	if (room)
		memcpy(room, line->bytes, line->size);
	else
		builder->failed = true;
	line->size = line->count = 0;
}

void wkl_builder_close_line(struct wkl_graph_builder *builder, unsigned part,
			    struct wkl_open_line *line)
{
	close_chunk(builder, part, line);
	g_clear_pointer(&line->bytes, free);
	line->capacity = 0;
}

static bool make_room(struct wkl_graph_builder *builder, unsigned part, struct wkl_open_line *line,
		      int64_t time)
{
	if (line->capacity < (part == WKL_TIMELINE_PART ? TIMELINE_CHUNK_SIZE : LINK_CHUNK_SIZE)) {
		uint16_t capacity = MAX(line->capacity * 2, FIRST_CAPACITY);
		uint8_t *bytes = wkl_try_realloc(line->bytes, 1, capacity);

		if (!bytes) {
			builder->failed = true;
			return false;
		}
		line->bytes = bytes;
		line->capacity = capacity;
	} else {
		close_chunk(builder, part, line);
	}
	if (!line->count) {
		line->first = line->time = time;
		line->cpu = WKL_NO_ID;
		line->priority = WKL_NO_PRIORITY;
		line->transition = WKL_TRANSITION_TRACE;
	}
	return true;
}

/* Where to write a record that starts at @p time. NULL if memory ran out. */
WKL_HOT uint8_t *begin_record(struct wkl_graph_builder *builder, unsigned part,
			      struct wkl_open_line *line, int64_t time)
{
	if (G_UNLIKELY(line->size + WKL_RECORD_ROOM > line->capacity) &&
	    !make_room(builder, part, line, time))
		return NULL;
	return line->bytes + line->size;
}

WKL_HOT void end_record(struct wkl_open_line *line, const uint8_t *end, int64_t time)
{
	line->size = end - line->bytes;
	line->count++;
	line->time = time;
}

WKL_HOT uint8_t *put_waker(uint8_t *out, const struct wkl_interval *sleep, int64_t trace_start)
{
	const struct wkl_waker *waker = &sleep->waker;
	uint64_t head = (uint64_t)waker->thread << WKL_WAKER_THREAD_SHIFT |
			(waker->answers ? WKL_WAKER_ANSWER : waker->kind);

	if (G_UNLIKELY(waker->relay)) {
		out = wkl_put_varint(out, (uint64_t)waker->relay << WKL_WAKER_THREAD_SHIFT |
						  WKL_WAKER_RELAYED);
		out = wkl_put_varint(out, waker->relay_us);
	}
	if (!waker->kind || (!waker->detail && waker->time == sleep->end))
		return wkl_put_varint(out, head);
	out = wkl_put_varint(out, head | WKL_WAKER_HAS_MORE);
	out = wkl_put_varint(out, waker->detail);
	return wkl_put_varint(out, sleep->end - CLAMP(waker->time, trace_start, sleep->end));
}

static void close_thread(struct wkl_graph_builder *builder, struct wkl_open_line *line,
			 size_t thread)
{
	wkl_builder_close_line(builder, WKL_TIMELINE_PART, line);
	if (thread < builder->queues.count)
		wkl_builder_close_line(builder, WKL_TIMELINE_PART, &builder->queues.items[thread]);
}

/* Losses can make an interval overlap the one before it. It keeps the time that is not taken. */
WKL_HOT void add_thread_interval(struct wkl_graph_builder *builder, struct wkl_open_line *line,
				 const struct wkl_interval *interval)
{
	int64_t start = MAX(interval->start, line->time), end = interval->end;
	uint8_t *head = start > end ? NULL : begin_record(builder, WKL_TIMELINE_PART, line, start);

	if (G_UNLIKELY(!head))
		return;

	uint8_t *out = head + 1;
	unsigned flags = 0;

	if (G_UNLIKELY(start != line->time || interval->begin != line->transition)) {
		flags |= WKL_INTERVAL_DETACHED;
		out = wkl_put_varint(wkl_put_varint(out, interval->begin), start - line->time);
	}
	if (interval->cpu != line->cpu || interval->priority != line->priority) {
		flags |= WKL_INTERVAL_MOVED;
		out = wkl_put_varint(out, (line->cpu = interval->cpu) + 1);
		out = wkl_put_varint(out, wkl_zigzag(line->priority = interval->priority));
	}
	out = wkl_put_varint(out, end - start);
	if (wkl_interval_has_waker(interval->state, interval->finish, true)) {
		out = put_waker(out, interval, builder->store->graph.start);
		line->has_soft_wakings |=
			interval->waker.kind >= WKL_WAKER_NETWORK && interval->waker.detail;
		if (G_UNLIKELY(interval->waker.relay) && !interval->waker.relay_us)
			builder->has_bystanders = true;
	}
	*head = flags | interval->finish << WKL_INTERVAL_FIELD_BITS | interval->state;
	line->transition = interval->finish;
	end_record(line, out, end);
	if (G_UNLIKELY(interval->finish == WKL_TRANSITION_EXIT))
		close_thread(builder, line, interval->thread);
}

WKL_HOT void add_slice(struct wkl_graph_builder *builder, struct wkl_open_line *line,
		       const struct wkl_interval *run)
{
	int64_t start = MAX(run->start, line->time), end = run->end;
	uint8_t *out = start > end ? NULL : begin_record(builder, WKL_TIMELINE_PART, line, start);

	if (G_UNLIKELY(!out))
		return;

	bool detached = start != line->time;
	bool new_priority = (run->priority != line->priority) & (run->thread != WKL_IDLE);

	out = wkl_put_varint(out, (uint64_t)run->thread << WKL_SLICE_THREAD_SHIFT |
					  (detached ? WKL_SLICE_DETACHED : 0) |
					  (new_priority ? WKL_SLICE_NEW_PRIORITY : 0));
	if (G_UNLIKELY(detached))
		out = wkl_put_varint(out, start - line->time);
	if (G_UNLIKELY(new_priority))
		out = wkl_put_varint(out, wkl_zigzag(line->priority = run->priority));
	end_record(line, wkl_put_varint(out, end - start), end);
}

/* A line that begins at its first record, whose numbers have @p mark. NULL: no memory. */
static struct wkl_open_line *extra_line(struct wkl_graph_builder *builder, wkl_open_lines *lines,
					uint32_t mark, size_t place)
{
	if (!wkl_array_extend(lines, place + 1)) {
		builder->failed = true;
		return NULL;
	}

	struct wkl_open_line *line = &lines->items[place];

	if (!line->number)
		*line = (struct wkl_open_line){ .time = builder->store->graph.start,
						.number = mark | place };
	return line;
}

static void add_pause(struct wkl_graph_builder *builder, const struct wkl_link *link)
{
	struct wkl_graph_store *store = builder->store;
	size_t place = link->cpu >= 0 ? (size_t)link->cpu : store->graph.cpu_count + link->to;
	struct wkl_open_line *line = extra_line(builder, &builder->pauses, WKL_PAUSING, place);

	if (!line)
		return;

	int64_t start = MAX(link->from_time, line->time);
	uint8_t *out = start < link->to_time ? begin_record(builder, WKL_TIMELINE_PART, line, start)
					     : NULL;

	if (!out)
		return;
	store->parts[WKL_TIMELINE_PART].has_pauses = true;
	out = wkl_put_varint(wkl_put_varint(out, start - line->time), link->to_time - start);
	end_record(line, wkl_put_varint(out, wkl_object_number(link->from)), link->to_time);
}

static void add_queueing(struct wkl_graph_builder *builder, const struct wkl_queueing *part)
{
	struct wkl_open_line *line =
		extra_line(builder, &builder->queues, WKL_QUEUEING, part->thread);
	uint8_t *out = !line || part->start < line->time
			       ? NULL
			       : begin_record(builder, WKL_TIMELINE_PART, line, part->start);

	if (!out)
		return;
	out = wkl_put_varint(wkl_put_varint(out, part->start - line->time),
			     part->end - part->start);
	end_record(line, wkl_put_varint(out, part->cpu * 2 + part->inferred), part->end);
}

WKL_HOT uint8_t *put_object(uint8_t *out, uint32_t object)
{
	return wkl_put_varint(out, wkl_object_number(object) << WKL_OBJECT_KIND_BITS |
					   wkl_object_kind(object));
}

WKL_HOT void add_link(struct wkl_graph_builder *builder, const struct wkl_link *link)
{
	unsigned part = MIN(link->layer, WKL_RULE_PART);
	struct wkl_open_line *line = &builder->layers[part];

	if (G_UNLIKELY(link->from_time < line->time)) {
		if (!wkl_array_append(&builder->overtaken[part], *link))
			builder->failed = true;
		return;
	}

	uint8_t *out = begin_record(builder, part, line, link->from_time);

	if (G_UNLIKELY(!out))
		return;
	out = wkl_put_varint(out, link->from_time - line->time);
	out = wkl_put_varint(out, link->to_time - link->from_time);
	out = put_object(put_object(out, link->from), link->to);
	out = wkl_put_varint(out, link->label);
	if (part == WKL_RULE_PART)
		out = wkl_put_varint(out, link->layer - WKL_FIRST_RULE_LAYER);
	end_record(line, wkl_put_varint(out, (link->cpu + 1) * 2 + link->nested), link->from_time);
}

bool wkl_graph_builder_add_links(struct wkl_graph_builder *builder, const struct wkl_link *links,
				 size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_link(builder, &links[i]);
	return !builder->failed;
}

struct wkl_annotations *wkl_graph_builder_annotate(struct wkl_graph_builder *builder)
{
	return builder->store->parts[WKL_TIMELINE_PART].annotations = wkl_annotations_new();
}

/* Adds a record of a time and some numbers, of which it stores those that are not zero. */
static void add_annotation(struct wkl_graph_builder *builder, uint32_t thread,
			   enum wkl_annotation_line kind, int64_t time, const uint64_t *numbers,
			   size_t count)
{
	size_t place = (size_t)thread * WKL_ANNOTATION_LINES + kind;
	unsigned present = 0;
	struct wkl_open_line *line =
		extra_line(builder, &builder->annotations, WKL_ANNOTATING, place);
	uint8_t *out = !line || time < line->time
			       ? NULL
			       : begin_record(builder, WKL_TIMELINE_PART, line, time);

	if (!out)
		return;
	for (size_t i = 0; i < count; i++)
		present |= !!numbers[i] << i;
	out = wkl_put_varint(wkl_put_varint(out, time - line->time), present);
	for (size_t i = 0; i < count; i++)
		if (numbers[i])
			out = wkl_put_varint(out, numbers[i]);
	end_record(line, out, time);
}

void wkl_graph_builder_add_stacks(struct wkl_graph_builder *builder, uint32_t thread,
				  const struct wkl_interval_stacks *stack_ids)
{
	const uint64_t numbers[] = { stack_ids->own.call, stack_ids->own.stack,
				     stack_ids->waker.call, stack_ids->waker.stack };

	add_annotation(builder, thread, WKL_STACKS_LINE, stack_ids->start, numbers,
		       G_N_ELEMENTS(numbers));
}

void wkl_graph_builder_add_sleep_facts(struct wkl_graph_builder *builder, uint32_t thread,
				       const struct wkl_sleep_facts *facts)
{
	uint64_t numbers[2 + WKL_CALL_ARGUMENTS] = { facts->flags, facts->variable };

	memcpy(numbers + 2, facts->arguments, sizeof(facts->arguments));
	add_annotation(builder, thread, WKL_SLEEP_LINE, facts->start, numbers,
		       G_N_ELEMENTS(numbers));
}

void wkl_graph_builder_add_sample(struct wkl_graph_builder *builder, uint32_t thread,
				  struct wkl_cpu_sample sample)
{
	add_annotation(builder, thread, WKL_SAMPLE_LINE, sample.time, &(uint64_t){ sample.stack },
		       1);
}

void wkl_graph_builder_add_work(struct wkl_graph_builder *builder, uint32_t thread,
				const struct wkl_interval_work *work)
{
	uint64_t numbers[WKL_WORK_COUNTS];

	for (size_t i = 0; i < WKL_WORK_COUNTS; i++) {
		if (work->work.counts[i] >= WKL_MAX_WORK_COUNT)
			return;
		numbers[i] = (uint64_t)work->work.counts[i];
	}
	add_annotation(builder, thread, WKL_WORK_LINE, work->start, numbers, WKL_WORK_COUNTS);
}

void wkl_graph_builder_end_annotations(struct wkl_graph_builder *builder, uint32_t thread)
{
	size_t first = (size_t)thread * WKL_ANNOTATION_LINES;

	for (size_t i = first; i < MIN(first + WKL_ANNOTATION_LINES, builder->annotations.count);
	     i++)
		wkl_builder_close_line(builder, WKL_TIMELINE_PART, &builder->annotations.items[i]);
}

struct wkl_graph *wkl_graph_builder_graph(struct wkl_graph_builder *builder)
{
	return &builder->store->graph;
}

bool wkl_builder_add_timelines(struct wkl_graph_builder *builder, size_t thread_count)
{
	size_t known = builder->timelines.count;

	if (!wkl_array_extend(&builder->timelines, builder->store->graph.cpu_count + thread_count))
		return false;
	for (; known < builder->timelines.count; known++)
		builder->timelines.items[known] =
			(struct wkl_open_line){ .time = builder->store->graph.start,
						.number = known };
	return true;
}

struct wkl_error *wkl_graph_builder_take(void *context, G_GNUC_UNUSED const struct wkl_model *model,
					 const struct wkl_batch *batch)
{
	struct wkl_graph_builder *builder = context;
	bool keeps_timelines = builder->store->graph.layers & WKL_TIMELINES;
	uint32_t cpu_count = builder->store->graph.cpu_count;

	WKL_TRY_ALLOC(wkl_builder_add_timelines(builder, batch->thread_count));
	// Events with no times have no place on a timeline.
	if (builder->store->graph.start == WKL_NO_TIME)
		return NULL;

	struct wkl_open_line *cpus = builder->timelines.items, *threads = cpus + cpu_count;
	const struct wkl_interval *intervals = batch->intervals.items;

	WKL_FOR_EACH (part, &batch->queues_left)
		add_queueing(builder, part);
	for (size_t i = 0, count = batch->intervals.count; i < count; i++) {
		const struct wkl_interval *interval = &intervals[i];
		struct wkl_open_line *line = &threads[interval->thread];

		line->forked |= interval->begin == WKL_TRANSITION_FORK;
		if (interval->state == WKL_STATE_RUNNING) {
			line->runs++;
			// The idle task's sum over many CPUs could overflow.
			if (interval->thread != WKL_IDLE)
				line->running += interval->end - interval->start;
			if (keeps_timelines && (unsigned)interval->cpu < cpu_count)
				add_slice(builder, &cpus[interval->cpu], interval);
		}
		if (keeps_timelines && interval->thread != WKL_IDLE)
			add_thread_interval(builder, line, interval);
	}
	WKL_FOR_EACH (link, &batch->links) {
		if (link->layer == WKL_PAUSE_LAYER)
			add_pause(builder, link);
		else
			add_link(builder, link);
	}
	WKL_TRY_ALLOC(!builder->failed);
	return NULL;
}
