/* Reads the intervals of threads and the slices of CPUs, a chunk at a time. */

#include "graph/store.h"

struct wkl_timeline_cursor {
	/** It answers for times after `from` and up to `to`. */
	int64_t from, to;
	uint32_t place, count;
	size_t capacity;
	/** Intervals, slices, pauses, queueings or annotations, which all begin with their start.
	 */
	int64_t records[];
};

WKL_HOT int16_t take_priority(struct wkl_decoder *decoder)
{
	return (int16_t)wkl_unzigzag(wkl_decoder_take(decoder, UINT16_MAX + 1));
}

WKL_HOT int16_t take_cpu(struct wkl_decoder *decoder, const struct wkl_graph_store *store)
{
	return (int16_t)(wkl_decoder_take(decoder, store->graph.cpu_count + 1) - 1);
}

/* A length is as often one byte more as not, so a branch on that would be mispredicted. */
WKL_HOT int64_t take_length(struct wkl_decoder *decoder)
{
	uint64_t word = wkl_load_le64(decoder->at);

	if (G_UNLIKELY(!(uint8_t)word))
		return wkl_decoder_advance(decoder);

	unsigned size = __builtin_ctzll(word) + 1;
	int64_t length = (int64_t)(word << (64 - 8 * size) >> (64 - 7 * size));

	decoder->at += size;
	if (G_LIKELY(length <= decoder->limit - decoder->time))
		return decoder->time += length;
	decoder->bad = true;
	return decoder->time;
}

/* What a waker has beyond a kind and a thread. By value, so the decoder can stay in registers. */
static G_GNUC_NO_INLINE struct wkl_decoder take_rest_of_waker(struct wkl_decoder decoder,
							      const struct wkl_graph_store *store,
							      uint64_t head, size_t thread,
							      struct wkl_waker *waker)
{
	uint64_t bound = (uint64_t)store->threads.count << WKL_WAKER_THREAD_SHIFT;

	if (head % (1U << WKL_WAKER_THREAD_SHIFT) == WKL_WAKER_RELAYED) {
		waker->relay = head >> WKL_WAKER_THREAD_SHIFT;
		waker->relay_us = wkl_decoder_take(&decoder, (uint64_t)UINT32_MAX + 1);
		head = wkl_decoder_take(&decoder, bound);
	}
	waker->thread = head >> WKL_WAKER_THREAD_SHIFT;
	waker->kind = wkl_decoder_check(&decoder, head % WKL_WAKER_HAS_MORE, WKL_WAKER_ANSWER + 1);
	waker->answers = waker->kind == WKL_WAKER_ANSWER;
	waker->kind = waker->answers ? WKL_WAKER_NETWORK : waker->kind;
	if (head & WKL_WAKER_HAS_MORE) {
		waker->detail = wkl_decoder_text(&decoder, store, &store->parts[WKL_TIMELINE_PART],
						 wkl_take_varint(&decoder.at));
		waker->time -= (int64_t)wkl_decoder_take(
			&decoder, (uint64_t)(waker->time - store->graph.start) + 1);
	}
	if (waker->relay && !waker->relay_us) {
		if (store->threads.items[thread].on_loopback) {
			waker->thread = waker->relay;
			waker->kind = WKL_WAKER_NETWORK;
		}
		waker->relay = WKL_IDLE;
	}
	return decoder;
}

static G_GNUC_NO_INLINE bool decode_intervals(const struct wkl_graph_store *store, size_t thread,
					      struct wkl_decoder decoder,
					      struct wkl_thread_interval *intervals, size_t count)
{
	int16_t cpu = WKL_NO_ID, priority = WKL_NO_PRIORITY;
	uint8_t transition = WKL_TRANSITION_TRACE;
	bool has_former_cpus = !store->parts[WKL_TIMELINE_PART].has_queues;
	uint64_t bound = (uint64_t)store->threads.count << WKL_WAKER_THREAD_SHIFT;
	struct wkl_thread_interval *interval = intervals;

	// Most have no waker.
	memset(intervals, 0, count * sizeof(*intervals));
	for (; interval < intervals + count && decoder.at < decoder.end; interval++) {
		unsigned head = *decoder.at++, state = head & WKL_INTERVAL_FIELD_MASK;

		if (G_UNLIKELY(head & WKL_INTERVAL_DETACHED)) {
			transition = wkl_decoder_take(&decoder, WKL_TRANSITION_EXIT + 1);
			wkl_decoder_advance(&decoder);
		}
		if (G_UNLIKELY(has_former_cpus))
			interval->former_cpu =
				(int16_t)(transition == WKL_TRANSITION_PREEMPTION ? cpu
										  : WKL_NO_ID);
		if (G_UNLIKELY(head & WKL_INTERVAL_MOVED)) {
			cpu = take_cpu(&decoder, store);
			priority = take_priority(&decoder);
			if (has_former_cpus && state == WKL_STATE_RUNNABLE)
				interval->former_cpu = take_cpu(&decoder, store);
		}
		interval->start = decoder.time;
		interval->end = take_length(&decoder);
		interval->cpu = cpu;
		interval->priority = priority;
		interval->state = state;
		interval->begin = transition;
		interval->finish = transition =
			head >> WKL_INTERVAL_FIELD_BITS & WKL_INTERVAL_FIELD_MASK;
		if (state == WKL_STATE_RUNNING || state == WKL_STATE_RUNNABLE)
			continue;
		if (G_UNLIKELY(state >= WKL_STATE_COUNT))
			return false;
		if (!wkl_interval_has_waker(state, transition, !has_former_cpus))
			continue;

		uint64_t first = wkl_decoder_take(&decoder, bound);

		interval->waker.time = decoder.time;
		interval->waker.thread = first >> WKL_WAKER_THREAD_SHIFT;
		interval->waker.kind = first % (1U << WKL_WAKER_THREAD_SHIFT);
		if (interval->waker.kind >= WKL_WAKER_ANSWER)
			decoder =
				take_rest_of_waker(decoder, store, first, thread, &interval->waker);
	}
	return !decoder.bad && decoder.at == decoder.end && interval == intervals + count;
}

static G_GNUC_NO_INLINE bool decode_slices(const struct wkl_graph_store *store,
					   struct wkl_decoder decoder, struct wkl_cpu_slice *slices,
					   size_t count)
{
	uint64_t bound = (uint64_t)store->threads.count << WKL_SLICE_THREAD_SHIFT;
	int16_t priority = WKL_NO_PRIORITY;
	struct wkl_cpu_slice *slice = slices;

	for (; slice < slices + count && decoder.at < decoder.end; slice++) {
		uint64_t head = wkl_decoder_take(&decoder, bound);

		if (G_UNLIKELY(head & WKL_SLICE_DETACHED))
			wkl_decoder_advance(&decoder);
		if (G_UNLIKELY(head & WKL_SLICE_NEW_PRIORITY))
			priority = take_priority(&decoder);
		slice->start = decoder.time;
		slice->end = take_length(&decoder);
		slice->thread = head >> WKL_SLICE_THREAD_SHIFT;
		slice->priority = (int16_t)(slice->thread == WKL_IDLE ? WKL_NO_PRIORITY : priority);
	}
	return !decoder.bad && decoder.at == decoder.end && slice == slices + count;
}

static bool decode_pauses(const struct wkl_graph_store *store, struct wkl_decoder decoder,
			  struct wkl_pause *pauses, size_t count)
{
	for (size_t i = 0; i < count && wkl_decoder_has_more(&decoder); i++) {
		pauses[i].start = wkl_decoder_advance(&decoder);
		pauses[i].end = wkl_decoder_advance(&decoder);
		pauses[i].name = wkl_decoder_text(&decoder, store, &store->parts[WKL_TIMELINE_PART],
						  wkl_take_varint(&decoder.at));
	}
	return !decoder.bad && decoder.at == decoder.end;
}

static bool decode_queueings(const struct wkl_graph_store *store, struct wkl_decoder decoder,
			     struct wkl_queueing *parts, size_t count)
{
	for (size_t i = 0; i < count && wkl_decoder_has_more(&decoder); i++) {
		parts[i].start = wkl_decoder_advance(&decoder);
		parts[i].end = wkl_decoder_advance(&decoder);

		uint64_t place = wkl_decoder_take(&decoder, 2 * (uint64_t)store->graph.cpu_count);

		parts[i].cpu = (int16_t)(place / 2);
		parts[i].inferred = place % 2;
	}
	return !decoder.bad && decoder.at == decoder.end;
}

/* Returns the annotation's time. */
static int64_t take_annotation(struct wkl_decoder *decoder, uint64_t *numbers, size_t count)
{
	int64_t time = wkl_decoder_advance(decoder);
	uint64_t present = wkl_decoder_take(decoder, 1U << count);

	for (size_t i = 0; i < count; i++)
		numbers[i] = present >> i & 1 && wkl_decoder_has_more(decoder)
				     ? wkl_take_varint(&decoder->at)
				     : 0;
	return time;
}

static struct wkl_stack_id check_stack_id(struct wkl_decoder *decoder,
					  const struct wkl_graph_store *store,
					  const uint64_t *numbers)
{
	const struct wkl_graph_part *part = &store->parts[WKL_TIMELINE_PART];

	return (struct wkl_stack_id){
		wkl_decoder_text(decoder, store, part, numbers[0]),
		wkl_decoder_check(decoder, numbers[1], part->annotations->stack_ends.count),
	};
}

static bool decode_stack_ids(const struct wkl_graph_store *store, struct wkl_decoder decoder,
			     struct wkl_interval_stacks *stack_ids, size_t count)
{
	uint64_t numbers[4];

	for (size_t i = 0; i < count && wkl_decoder_has_more(&decoder); i++) {
		stack_ids[i].start = take_annotation(&decoder, numbers, G_N_ELEMENTS(numbers));
		stack_ids[i].own = check_stack_id(&decoder, store, numbers);
		stack_ids[i].waker = check_stack_id(&decoder, store, numbers + 2);
	}
	return !decoder.bad && decoder.at == decoder.end;
}

static bool decode_work(struct wkl_decoder decoder, struct wkl_interval_work *work, size_t count)
{
	uint64_t numbers[WKL_WORK_COUNTS];

	for (size_t i = 0; i < count && wkl_decoder_has_more(&decoder); i++) {
		work[i].start = take_annotation(&decoder, numbers, WKL_WORK_COUNTS);
		for (size_t k = 0; k < WKL_WORK_COUNTS; k++)
			work[i].work.counts[k] = (double)numbers[k];
	}
	return !decoder.bad && decoder.at == decoder.end;
}

static uint32_t check_stack(struct wkl_decoder *decoder, const struct wkl_graph_store *store,
			    uint64_t number)
{
	return wkl_decoder_check(decoder, number,
				 store->parts[WKL_TIMELINE_PART].annotations->stack_ends.count);
}

static bool decode_sleep_facts(const struct wkl_graph_store *store, struct wkl_decoder decoder,
			       struct wkl_sleep_facts *facts, size_t count)
{
	uint64_t numbers[2 + WKL_CALL_ARGUMENTS];

	for (size_t i = 0; i < count && wkl_decoder_has_more(&decoder); i++) {
		facts[i].start = take_annotation(&decoder, numbers, G_N_ELEMENTS(numbers));
		facts[i].flags = numbers[0];
		facts[i].variable = check_stack(&decoder, store, numbers[1]);
		memcpy(facts[i].arguments, numbers + 2, sizeof(facts[i].arguments));
	}
	return !decoder.bad && decoder.at == decoder.end;
}

static bool decode_samples(const struct wkl_graph_store *store, struct wkl_decoder decoder,
			   struct wkl_cpu_sample *samples, size_t count)
{
	uint64_t stack;

	for (size_t i = 0; i < count && wkl_decoder_has_more(&decoder); i++) {
		samples[i].time = take_annotation(&decoder, &stack, 1);
		samples[i].stack = check_stack(&decoder, store, stack);
	}
	return !decoder.bad && decoder.at == decoder.end;
}

static bool decode(const struct wkl_graph_store *store, size_t line, struct wkl_decoder decoder,
		   void *records, size_t count)
{
	size_t first_annotation = wkl_annotation_line(store, 0, 0);

	if (line < store->threads.count)
		return decode_intervals(store, line, decoder, records, count);
	if (line < wkl_pause_line(store, 0))
		return decode_slices(store, decoder, records, count);
	if (line < first_annotation)
		return decode_pauses(store, decoder, records, count);
	if (line >= wkl_queue_line(store, 0))
		return decode_queueings(store, decoder, records, count);
	switch ((line - first_annotation) % wkl_annotation_line_count(store)) {
	case WKL_STACKS_LINE:
		return decode_stack_ids(store, decoder, records, count);
	case WKL_WORK_LINE:
		return decode_work(decoder, records, count);
	case WKL_SLEEP_LINE:
		return decode_sleep_facts(store, decoder, records, count);
	default:
		return decode_samples(store, decoder, records, count);
	}
}

static struct wkl_timeline_cursor *make_room(struct wkl_graph_store *store, size_t line,
					     size_t size)
{
	if (!wkl_array_extend(&store->cursors, line + 1))
		return NULL;

	struct wkl_timeline_cursor **cursor = &store->cursors.items[line];

	if (!*cursor || (*cursor)->capacity < size) {
		free(*cursor);
		if ((*cursor = wkl_try_malloc(sizeof(**cursor) + size)))
			(*cursor)->capacity = size;
	}
	return *cursor;
}

/* Many lines are empty, and are asked again and again. Returns NULL. */
static struct wkl_timeline_cursor *note_emptiness(struct wkl_graph_store *store, size_t line)
{
	const struct wkl_graph_part *part = &store->parts[WKL_TIMELINE_PART];
	struct wkl_timeline_cursor *cursor = part->firsts.count ? make_room(store, line, 0) : NULL;

	if (!cursor)
		return NULL;

	uint32_t first = part->firsts.items[line];

	cursor->from = INT64_MIN;
	cursor->to =
		first < part->firsts.items[line + 1] ? part->chunks.items[first].time : INT64_MAX;
	cursor->count = 0;
	return NULL;
}

/* Decodes the line's last chunk that starts before @p time, if there is one. */
static G_GNUC_NO_INLINE struct wkl_timeline_cursor *load(struct wkl_graph_store *store, size_t line,
							 int64_t time, size_t record_size)
{
	const struct wkl_graph_part *part = &store->parts[WKL_TIMELINE_PART];
	size_t before = part->firsts.count ? wkl_chunks_before(part, line, time) : 0;

	if (store->graph.damaged)
		return NULL;
	if (!before)
		return note_emptiness(store, line);

	size_t next = part->firsts.items[line] + before;
	const struct wkl_chunk *chunk = &part->chunks.items[next - 1];
	struct wkl_timeline_cursor *cursor = make_room(store, line, chunk->count * record_size);

	if (!cursor) {
		store->graph.out_of_memory = true;
		return NULL;
	}

	struct wkl_decoder decoder = wkl_decoder_over(store, part, chunk);

	cursor->from = cursor->to = chunk->time;
	if (!decode(store, line, decoder, cursor->records, chunk->count) ||
	    cursor->records[0] != chunk->time) {
		store->graph.damaged = true;
		return NULL;
	}
	cursor->to = next < part->firsts.items[line + 1] ? chunk[1].time : INT64_MAX;
	cursor->count = chunk->count;
	cursor->place = chunk->count - 1;
	return cursor;
}

WKL_HOT const void *record_before(struct wkl_graph_store *store, size_t line, int64_t time,
				  size_t record_size)
{
	struct wkl_timeline_cursor *cursor =
		line < store->cursors.count ? store->cursors.items[line] : NULL;

	if (G_UNLIKELY(!cursor || time <= cursor->from || time > cursor->to) &&
	    !(cursor = load(store, line, time, record_size)))
		return NULL;
	if (!cursor->count)
		return NULL;

	const int64_t *starts = cursor->records;
	size_t stride = record_size / sizeof(*starts), place = cursor->place;

	// The first record starts before the time, which ends the first loop.
	if (starts[place * stride] >= time)
		while (starts[--place * stride] >= time)
			;
	else
		while (place + 1 < cursor->count && starts[(place + 1) * stride] < time)
			place++;
	cursor->place = place;
	// A sweep goes backwards, and comes here again only after hundreds of other threads.
	__builtin_prefetch(starts + (place - MIN(place, 2)) * stride);
	return starts + place * stride;
}

const struct wkl_thread_interval *wkl_graph_interval_before(struct wkl_graph *graph,
							    uint32_t thread, int64_t time)
{
	if (thread >= graph->thread_count)
		return NULL;
	return record_before(wkl_store_of(graph), thread, time, sizeof(struct wkl_thread_interval));
}

struct wkl_interval_range wkl_graph_intervals_before(struct wkl_graph *graph, uint32_t thread,
						     int64_t time)
{
	const struct wkl_thread_interval *last = wkl_graph_interval_before(graph, thread, time);
	size_t earlier = last ? wkl_store_of(graph)->cursors.items[thread]->place : 0;

	return (struct wkl_interval_range){ .items = last ? last - earlier : NULL,
					    .count = last ? earlier + 1 : 0 };
}

const struct wkl_cpu_slice *wkl_graph_slice_before(struct wkl_graph *graph, int cpu, int64_t time)
{
	if ((unsigned)cpu >= graph->cpu_count)
		return NULL;
	return record_before(wkl_store_of(graph), graph->thread_count + cpu, time,
			     sizeof(struct wkl_cpu_slice));
}

WKL_HOT const struct wkl_pause *pause_before(struct wkl_graph *graph, size_t place, int64_t time)
{
	struct wkl_graph_store *store = wkl_store_of(graph);

	if (place >= wkl_pause_line_count(store))
		return NULL;
	return record_before(store, wkl_pause_line(store, place), time, sizeof(struct wkl_pause));
}

const struct wkl_pause *wkl_graph_interruption_before(struct wkl_graph *graph, int cpu,
						      int64_t time)
{
	return (unsigned)cpu < graph->cpu_count ? pause_before(graph, cpu, time) : NULL;
}

const struct wkl_pause *wkl_graph_suspend_before(struct wkl_graph *graph, unsigned host,
						 int64_t time)
{
	return graph->kinds & WKL_KIND(SUSPEND) ? pause_before(graph, graph->cpu_count + host, time)
						: NULL;
}

/* An old file names one queue that the thread left, and not when. An idle CPU did not keep it. */
static G_GNUC_NO_INLINE void apply_former_cpu(struct wkl_graph *graph,
					      const struct wkl_thread_interval *wait,
					      struct wkl_queueing *part)
{
	if (wait->former_cpu == wait->cpu)
		return;

	const struct wkl_cpu_slice *slice = wkl_graph_slice_before(
		graph, wait->former_cpu, wait->end - (wait->end - wait->start) / 2);

	part->after_preemption = false;
	part->inferred = wait->former_cpu != WKL_NO_ID;
	if (part->inferred && (!slice || slice->thread != WKL_IDLE))
		part->cpu = wait->former_cpu;
}

struct wkl_queueing wkl_graph_queueing_before(struct wkl_graph *graph, uint32_t thread,
					      const struct wkl_thread_interval *wait, int64_t time)
{
	struct wkl_graph_store *store = wkl_store_of(graph);
	struct wkl_queueing part = { .start = wait->start,
				     .end = time,
				     .thread = thread,
				     .cpu = wait->cpu,
				     .after_preemption = wait->begin == WKL_TRANSITION_PREEMPTION };

	if (!store->parts[WKL_TIMELINE_PART].has_queues) {
		apply_former_cpu(graph, wait, &part);
		return part;
	}

	const struct wkl_queueing *left =
		record_before(store, wkl_queue_line(store, thread), time, sizeof(*left));

	if (!left || left->start < wait->start)
		return part;
	if (left->end < time) {
		part.start = left->end;
	} else {
		part.start = left->start;
		part.cpu = left->cpu;
		part.inferred = left->inferred;
	}
	part.after_preemption &= part.start == wait->start;
	return part;
}

struct wkl_dated_name wkl_graph_name_before(const struct wkl_graph *graph, uint32_t thread,
					    int64_t time)
{
	const struct wkl_graph_part *part = &wkl_store_of(graph)->parts[WKL_TIMELINE_PART];
	struct wkl_dated_name name = wkl_name_before(&part->names, thread, time, WKL_NO_TEXT);

	if (name.text == WKL_NO_TEXT)
		name.text = graph->threads[thread].name;
	else if (part->texts.count)
		name.text = part->texts.items[name.text];
	return name;
}

WKL_HOT const void *annotation_before(struct wkl_graph *graph, uint32_t thread,
				      enum wkl_annotation_line kind, int64_t time, size_t size)
{
	struct wkl_graph_store *store = wkl_store_of(graph);

	if (thread >= graph->thread_count || kind >= wkl_annotation_line_count(store))
		return NULL;
	return record_before(store, wkl_annotation_line(store, thread, kind), time, size);
}

WKL_HOT const void *annotation_at(struct wkl_graph *graph, uint32_t thread,
				  enum wkl_annotation_line kind, int64_t start, size_t size)
{
	const int64_t *record = annotation_before(graph, thread, kind, start + 1, size);

	return record && *record == start ? record : NULL;
}

const struct wkl_interval_stacks *wkl_graph_stacks(struct wkl_graph *graph, uint32_t thread,
						   int64_t start)
{
	return annotation_at(graph, thread, WKL_STACKS_LINE, start,
			     sizeof(struct wkl_interval_stacks));
}

const struct wkl_interval_work *wkl_graph_work(struct wkl_graph *graph, uint32_t thread,
					       int64_t start)
{
	return annotation_at(graph, thread, WKL_WORK_LINE, start, sizeof(struct wkl_interval_work));
}

const struct wkl_sleep_facts *wkl_graph_sleep_facts(struct wkl_graph *graph, uint32_t thread,
						    int64_t start)
{
	return annotation_at(graph, thread, WKL_SLEEP_LINE, start, sizeof(struct wkl_sleep_facts));
}

const struct wkl_cpu_sample *wkl_graph_sample_before(struct wkl_graph *graph, uint32_t thread,
						     int64_t time)
{
	return annotation_before(graph, thread, WKL_SAMPLE_LINE, time,
				 sizeof(struct wkl_cpu_sample));
}

void wkl_graph_release_intervals(struct wkl_graph *graph, uint32_t thread)
{
	struct wkl_graph_store *store = wkl_store_of(graph);

	if (thread < store->cursors.count)
		g_clear_pointer(&store->cursors.items[thread], free);
	if (wkl_queue_line(store, thread) < store->cursors.count)
		g_clear_pointer(&store->cursors.items[wkl_queue_line(store, thread)], free);
	for (size_t line = wkl_annotation_line(store, thread, 0);
	     wkl_graph_annotations(graph) &&
	     line < MIN(wkl_annotation_line(store, thread + 1, 0), store->cursors.count);
	     line++)
		g_clear_pointer(&store->cursors.items[line], free);
}

void wkl_graph_release_timelines(struct wkl_graph *graph)
{
	struct wkl_graph_store *store = wkl_store_of(graph);

	WKL_FOR_EACH (cursor, &store->cursors)
		free(*cursor);
	wkl_array_clear(&store->cursors);
}
