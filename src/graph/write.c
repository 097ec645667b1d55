#include "graph/format.h"
#include "graph/rule_layers.h"

#include <xxhash.h>

#define WRITE_SIZE ((size_t)256 * 1024)

/** Running out of memory sticks. */
struct buffer {
	WKL_ARRAY(uint8_t) bytes;
	bool failed;
};

static void buffer_clear(struct buffer *buffer)
{
	wkl_array_clear(&buffer->bytes);
}

static void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
	if (!wkl_array_reserve(&buffer->bytes, buffer->bytes.count + size + 1)) {
		buffer->failed = true;
		return;
	}
	memcpy(buffer->bytes.items + buffer->bytes.count, bytes, size);
	buffer->bytes.count += size;
}

static void put_number(struct buffer *buffer, uint64_t number)
{
	uint8_t bytes[WKL_VARINT_ROOM];

	put_bytes(buffer, bytes, wkl_put_varint(bytes, number) - bytes);
}

static void put_string(struct buffer *buffer, const char *string)
{
	put_number(buffer, string ? strlen(string) + 1 : 0);
	if (string)
		put_bytes(buffer, string, strlen(string));
}

static void put_diagnostic(struct buffer *index, const struct wkl_diagnostic *diagnostic)
{
	put_number(index, diagnostic->code);
	put_number(index, diagnostic->count);
	put_number(index, diagnostic->amount);
	put_string(index, diagnostic->trace);
	put_string(index, diagnostic->subject);
	for (size_t i = 0; i < WKL_DIAGNOSTIC_DETAILS; i++)
		put_string(index, diagnostic->details[i]);
}

static void put_facts(struct buffer *index, const struct wkl_graph *graph)
{
	uint64_t kinds = 0;

	for (size_t bit = 0; bit < G_N_ELEMENTS(wkl_stored_kinds); bit++)
		kinds |= (graph->kinds >> wkl_stored_kinds[bit] & 1) << bit;
	put_string(index, graph->origin);
	put_string(index, graph->stamp);
	put_string(index, graph->host);
	put_number(index, wkl_zigzag(graph->start));
	put_number(index, graph->end - graph->start);
	put_number(index, graph->cpu_count);
	put_number(index, wkl_zigzag(graph->workload_pid));
	put_number(index, kinds);
	put_number(index, (graph->has_context_flags ? WKL_TRACE_HAS_CONTEXT_FLAGS : 0) |
				  (graph->per_task ? WKL_TRACE_PER_TASK : 0) |
				  (graph->hosts.list.count ? WKL_TRACE_HAS_HOSTS : 0) |
				  (graph->stated_length ? WKL_TRACE_HAS_STATED_LENGTH : 0));
	if (graph->stated_length)
		put_number(index, graph->stated_length);
	if (graph->hosts.list.count)
		put_number(index, graph->hosts.list.count);
	WKL_FOR_EACH (host, &graph->hosts.list) {
		put_string(index, host->name->bytes);
		put_number(index, host->first_cpu);
	}
	if (graph->hosts.list.count)
		put_number(index, graph->hosts.fitted_after);
	put_number(index, graph->diagnostics->len);
	for (guint i = 0; i < graph->diagnostics->len; i++)
		put_diagnostic(index, wkl_diagnostic_at(graph->diagnostics, i));
}

static void put_thread(struct buffer *index, const struct wkl_graph_thread *thread,
		       int64_t trace_start)
{
	bool seen = thread->born != WKL_NO_TIME;

	put_number(index, (seen ? WKL_THREAD_SEEN : 0) | (thread->forked ? WKL_THREAD_FORKED : 0) |
				  (thread->shares_tid ? WKL_THREAD_SHARES_TID : 0) |
				  (thread->on_loopback ? WKL_THREAD_ON_LOOPBACK : 0));
	put_number(index, wkl_zigzag(thread->tid));
	put_number(index, wkl_zigzag(thread->pid));
	put_number(index, wkl_zigzag(thread->container_pid));
	put_number(index, thread->incarnation);
	put_number(index, thread->parent);
	put_number(index, (uint32_t)(thread->name + 1));
	put_number(index, (uint32_t)(thread->cgroup + 1));
	put_number(index, thread->runs);
	put_number(index, thread->running);
	if (seen) {
		put_number(index, thread->born - trace_start);
		put_number(index, thread->died - thread->born);
	}
}

static void put_directory(struct buffer *index, const struct wkl_graph_part *part,
			  int64_t trace_start)
{
	for (size_t line = 0; line + 1 < part->firsts.count; line++) {
		int64_t time = trace_start;

		put_number(index, part->firsts.items[line + 1] - part->firsts.items[line]);
		for (size_t i = part->firsts.items[line]; i < part->firsts.items[line + 1]; i++) {
			const struct wkl_chunk *chunk = &part->chunks.items[i];

			put_number(index, chunk->time - time);
			put_number(index, chunk->size);
			put_number(index, chunk->count);
			time = chunk->time;
		}
	}
}

static void put_module(struct buffer *index, struct wkl_module module)
{
	const char **strings[] = WKL_MODULE_STRINGS(&module);
	uint64_t *numbers[] = WKL_MODULE_NUMBERS(&module);

	put_number(index, module.kind);
	for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
		put_string(index, *strings[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		put_number(index, *numbers[i]);
}

static void put_evidence(struct buffer *index, const struct wkl_annotations *annotations,
			 int64_t time)
{
	put_number(index, annotations->has_snapshots);
	put_number(index, annotations->limits.count);
	WKL_FOR_EACH (reached, &annotations->limits) {
		put_string(index, reached->path->bytes);
		put_number(index, reached->host);
		put_number(index, reached->limit);
		put_number(index, reached->amount);
		put_number(index, reached->period);
		put_number(index, reached->throttled);
	}
	put_number(index, annotations->policies.count);
	WKL_FOR_EACH (policy, &annotations->policies)
		put_number(index, (uint64_t)policy->thread * 2 + policy->is_round_robin);
	put_number(index, annotations->period_ends.count);
	WKL_FOR_EACH (end, &annotations->period_ends) {
		put_number(index, end->time - time);
		put_number(index, end->host * 2 + end->is_real_time);
		time = end->time;
	}
}

static void put_annotations(struct buffer *index, const struct wkl_annotations *annotations,
			    int64_t trace_start)
{
	const uint32_t *ends = annotations->stack_ends.items;

	put_number(index, (annotations->has_stacks ? WKL_ANNOTATIONS_HAVE_STACKS : 0) |
				  (annotations->has_calls ? WKL_ANNOTATIONS_HAVE_CALLS : 0) |
				  (annotations->has_work ? WKL_ANNOTATIONS_HAVE_WORK : 0) |
				  (annotations->has_evidence ? WKL_ANNOTATIONS_HAVE_EVIDENCE : 0) |
				  (annotations->has_samples ? WKL_ANNOTATIONS_HAVE_SAMPLES : 0));
	put_number(index, annotations->rates.count);
	WKL_FOR_EACH (rate, &annotations->rates) {
		put_number(index, rate->origin);
		put_number(index, (uint64_t)CLAMP(rate->hz, 0, WKL_MAX_WORK_COUNT));
	}
	put_number(index, annotations->modules.count - 1);
	for (size_t i = 1; i < annotations->modules.count; i++)
		put_module(index, annotations->modules.items[i]);
	put_number(index, annotations->frames.count);
	WKL_FOR_EACH (frame, &annotations->frames) {
		put_number(index, (frame->place.in_kernel ? WKL_FRAME_IN_KERNEL : 0) |
					  (frame->place.is_return ? WKL_FRAME_IS_RETURN : 0) |
					  (frame->is_nameless ? WKL_FRAME_IS_NAMELESS : 0));
		put_number(index, frame->place.module);
		put_number(index, frame->place.offset);
		put_string(index, frame->name);
	}
	put_number(index, annotations->stack_ends.count - 1);
	for (size_t stack = 1; stack < annotations->stack_ends.count; stack++) {
		put_number(index, ends[stack] - ends[stack - 1]);
		for (size_t i = ends[stack - 1]; i < ends[stack]; i++)
			put_number(index, annotations->stack_frames.items[i]);
	}
	if (annotations->has_evidence)
		put_evidence(index, annotations, trace_start);
}

static void put_names(struct buffer *index, const struct wkl_name_history *history,
		      int64_t trace_start)
{
	put_number(index, history->threads.count);
	WKL_FOR_EACH (past, &history->threads) {
		int64_t time = trace_start;

		put_number(index, past->names.count);
		WKL_FOR_EACH (name, &past->names) {
			put_number(index, name->until - time);
			put_number(index, name->text);
			time = name->until;
		}
	}
}

static void put_transactions(struct buffer *index, const struct wkl_graph_store *store)
{
	const struct wkl_graph_part *part = &store->parts[WKL_TIMELINE_PART];

	put_number(index, part->transactions.count);
	WKL_FOR_EACH (transaction, &part->transactions) {
		put_number(index, transaction->sent - store->graph.start);
		put_number(index, transaction->received - transaction->sent);
		put_number(index, transaction->sender);
		put_number(index, transaction->receiver);
		put_number(index, transaction->name);
	}
}

static unsigned extras_of(const struct wkl_graph_store *store)
{
	return (wkl_graph_annotations(&store->graph) ? WKL_EXTRA_ANNOTATIONS : 0) |
	       (store->parts[WKL_TIMELINE_PART].has_queues ? WKL_EXTRA_QUEUES : 0) |
	       (store->parts[WKL_TIMELINE_PART].has_pauses ? WKL_EXTRA_PAUSES : 0) |
	       (store->parts[WKL_TIMELINE_PART].transactions.count ? WKL_EXTRA_TRANSACTIONS : 0);
}

static void put_index(struct buffer *index, const struct wkl_graph_store *store, unsigned layers)
{
	put_facts(index, &store->graph);
	put_number(index, store->texts.all.count);
	WKL_FOR_EACH (text, &store->texts.all)
		put_string(index, (*text)->bytes);
	put_number(index, store->threads.count);
	WKL_FOR_EACH (thread, &store->threads) {
		put_thread(index, thread, store->graph.start);
		if (store->graph.hosts.list.count)
			put_number(index, thread->host);
	}
	put_number(index, layers);
	if (layers & WKL_RULE_LAYERS) {
		put_number(index, store->graph.rule_count);
		for (size_t i = 0; i < store->graph.rule_count; i++) {
			put_number(index, store->graph.rules[i].name);
			put_number(index, store->graph.rules[i].kind);
		}
	}

	unsigned extras = layers & WKL_TIMELINES ? extras_of(store) : 0;

	put_number(index, extras);
	if (extras & WKL_EXTRA_ANNOTATIONS)
		put_annotations(index, wkl_graph_annotations(&store->graph), store->graph.start);
	if (extras & WKL_EXTRA_QUEUES)
		put_names(index, &store->parts[WKL_TIMELINE_PART].names, store->graph.start);
	if (extras & WKL_EXTRA_TRANSACTIONS)
		put_transactions(index, store);
	for (unsigned part = 0; part < WKL_GRAPH_PART_COUNT; part++)
		if (layers >> part & 1)
			put_directory(index, &store->parts[part], store->graph.start);
}

struct writer {
	struct buffer buffer;
	struct wkl_output *output;
	/** The file's offset of the buffer, and the index's checksum. */
	uint64_t offset, seed;
};

static void writer_clear(struct writer *writer)
{
	buffer_clear(&writer->buffer);
}

static struct wkl_error *flush(struct writer *writer)
{
	size_t size = writer->buffer.bytes.count;

	WKL_TRY_ALLOC(!writer->buffer.failed);
	writer->offset += size;
	writer->buffer.bytes.count = 0;
	return wkl_output_write(writer->output, writer->buffer.bytes.items, size);
}

static struct wkl_error *write_chunks(struct writer *writer, struct wkl_graph_store *store,
				      const struct wkl_graph_part *part)
{
	g_assert(!part->texts.count);
	WKL_FOR_EACH (chunk, &part->chunks) {
		const uint8_t *bytes = wkl_store_fetch(store, part, chunk);
		uint8_t checksum[WKL_CHECKSUM_SIZE];

		if (!bytes)
			return wkl_graph_damage_error();
		wkl_store_le64(checksum,
			       wkl_chunk_checksum(bytes, chunk->size, writer->seed,
						  writer->offset + writer->buffer.bytes.count));
		put_bytes(&writer->buffer, bytes, chunk->size);
		put_bytes(&writer->buffer, checksum, sizeof(checksum));
		if (writer->buffer.bytes.count >= WRITE_SIZE)
			WKL_TRY(flush(writer));
	}
	return NULL;
}

struct wkl_error *wkl_graph_write(struct wkl_graph *graph, unsigned layers,
				  struct wkl_output *output)
{
	static const uint8_t blank_header[WKL_HEADER_SIZE] = WKL_GRAPH_MAGIC;
	struct wkl_graph_store *store = wkl_store_of(graph);
	WKL_AUTO_CLEAR(writer) struct writer writer = { .output = output };

	put_bytes(&writer.buffer, blank_header, sizeof(blank_header));
	put_index(&writer.buffer, store, layers);
	WKL_TRY_ALLOC(!writer.buffer.failed);

	uint8_t *header = writer.buffer.bytes.items;
	size_t index_size = writer.buffer.bytes.count - WKL_HEADER_SIZE;

	writer.seed = XXH3_64bits(header + WKL_HEADER_SIZE, index_size);
	wkl_store_le64(header + WKL_HEADER_VERSION, WKL_GRAPH_VERSION);
	wkl_store_le64(header + WKL_HEADER_INDEX_SIZE, index_size);
	wkl_store_le64(header + WKL_HEADER_CHECKSUM, writer.seed);
	for (unsigned part = 0; part < WKL_GRAPH_PART_COUNT; part++)
		if (layers >> part & 1)
			WKL_TRY(write_chunks(&writer, store, &store->parts[part]));
	return flush(&writer);
}

uint64_t wkl_graph_stored_size(const struct wkl_graph *graph, unsigned layers)
{
	uint64_t size = 0;

	for (unsigned part = 0; part < WKL_GRAPH_PART_COUNT; part++)
		if (layers >> part & 1)
			WKL_FOR_EACH (chunk, &wkl_store_of(graph)->parts[part].chunks)
				size += chunk->size;
	return size;
}
