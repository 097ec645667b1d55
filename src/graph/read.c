/* Reads a graph file's index. A checksum catches accidents; every number is still checked. */

#include "graph/format.h"
#include "graph/rule_layers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <xxhash.h>

#define MIN_THREAD_SIZE 10
#define MIN_MODULE_SIZE 13
#define MIN_FRAME_SIZE 4
#define MIN_LIMIT_SIZE 6
#define MIN_TRANSACTION_SIZE 5
#define MIN_NAME_SIZE 2
#define MIN_CHUNK_ENTRY_SIZE 3
#define MIN_DIAGNOSTIC_SIZE 8
/* At the start of a saved sentence, it stands for the trace's name. */
#define TRACE_NAME_MARK '\x01'

struct reader {
	struct wkl_graph_store *store;
	struct wkl_decoder index;
	/** Where the next chunk starts in the file. */
	uint64_t offset;
	uint64_t version;
};

struct wkl_error *wkl_graph_damage_error(void)
{
	return wkl_error_new("the saved graph is damaged; copy it again, or make it anew from its "
			     "trace with 'wakeline graph --save'");
}

static uint64_t take_any(struct wkl_decoder *index)
{
	return wkl_decoder_has_more(index) ? wkl_take_varint(&index->at) : 0;
}

static uint64_t take(struct wkl_decoder *index, uint64_t most)
{
	return wkl_decoder_check(index, take_any(index), most + 1);
}

static int32_t take_id(struct wkl_decoder *index)
{
	return (int32_t)wkl_unzigzag(take(index, UINT32_MAX));
}

static size_t bytes_left(const struct wkl_decoder *index)
{
	return index->at < index->end ? index->end - index->at : 0;
}

/* Of items that take at least @p item_size bytes each, so the file's size bounds allocations. */
static size_t take_count(struct wkl_decoder *index, size_t item_size)
{
	return take(index, bytes_left(index) / item_size);
}

/* NULL for no string. It has no NUL. */
static const char *take_bytes(struct wkl_decoder *index, size_t *length)
{
	uint64_t stored = take_any(index);

	if (!wkl_decoder_check(index, stored, bytes_left(index) + 2))
		return NULL;
	*length = stored - 1;
	index->at += *length;
	return (const char *)index->at - *length;
}

static char *take_string(struct wkl_decoder *index)
{
	size_t length = 0;
	const char *bytes = take_bytes(index, &length);

	return g_strndup(bytes, length);
}

static void take_hosts(struct wkl_decoder *index, struct wkl_graph *graph)
{
	size_t count = take(index, WKL_MAX_HOSTS);
	uint32_t earlier = 0;

	index->bad |= count < 2;
	for (size_t i = 0; i < count && !index->bad; i++) {
		g_autofree char *name = take_string(index);
		uint32_t first_cpu = take(index, i ? graph->cpu_count : 0);

		index->bad |= !name || first_cpu < earlier ||
			      !wkl_hosts_add(&graph->hosts, name, first_cpu);
		earlier = first_cpu;
	}
	graph->hosts.fitted_after = (int64_t)take(index, (uint64_t)graph->end - graph->start);
}

static void take_facts(struct wkl_decoder *index, struct wkl_graph *graph)
{
	graph->origin = take_string(index);
	graph->stamp = take_string(index);
	graph->host = take_string(index);
	graph->start = wkl_unzigzag(take_any(index));

	bool has_times = graph->start >= -WKL_MAX_TIME && graph->start <= WKL_MAX_TIME;

	index->bad |= !has_times && graph->start != WKL_NO_TIME;
	graph->end =
		graph->start + (int64_t)take(index, has_times ? WKL_MAX_TIME - graph->start : 0);
	graph->cpu_count = take(index, WKL_MAX_CPUS);
	graph->workload_pid = take_id(index);

	uint64_t kinds = take_any(index), flags = take_any(index);

	for (size_t bit = 0; bit < G_N_ELEMENTS(wkl_stored_kinds); bit++)
		graph->kinds |= (kinds >> bit & 1) << wkl_stored_kinds[bit];
	graph->has_context_flags = flags & WKL_TRACE_HAS_CONTEXT_FLAGS;
	graph->per_task = flags & WKL_TRACE_PER_TASK;
	if (flags & WKL_TRACE_HAS_STATED_LENGTH)
		graph->stated_length = (int64_t)take(index, WKL_MAX_TIME);
	if (flags & WKL_TRACE_HAS_HOSTS)
		take_hosts(index, graph);
}

static void take_diagnostic(struct wkl_decoder *index, GArray *diagnostics)
{
	struct wkl_diagnostic diagnostic = { .code = take(index, WKL_DIAGNOSTIC_CODE_COUNT - 1) };

	diagnostic.count = take(index, INT64_MAX);
	diagnostic.amount = take(index, INT64_MAX);
	diagnostic.trace = take_string(index);
	diagnostic.subject = take_string(index);
	for (size_t i = 0; i < WKL_DIAGNOSTIC_DETAILS; i++)
		diagnostic.details[i] = take_string(index);
	g_array_append_val(diagnostics, diagnostic);
}

/* Versions 1 and 2 hold the warning and the notes as sentences. */
static void take_sentences(struct wkl_decoder *index, GArray *diagnostics)
{
	g_autofree char *warning = take_string(index);

	if (warning)
		WKL_DIAGNOSE(diagnostics, SAVED_WARNING, 1, .details = { warning });
	for (size_t left = take_count(index, 1); left && !index->bad; left--) {
		g_autofree char *note = take_string(index);

		index->bad |= !note;
		if (note && *note == TRACE_NAME_MARK)
			WKL_DIAGNOSE(diagnostics, SAVED_NOTE_ON_TRACE, 1, .details = { note + 1 });
		else
			WKL_DIAGNOSE(diagnostics, SAVED_NOTE, 1, .details = { note });
	}
}

static void take_diagnostics(struct reader *reader, GArray *diagnostics)
{
	struct wkl_decoder *index = &reader->index;

	if (reader->version < 3) {
		take_sentences(index, diagnostics);
		return;
	}
	for (size_t left = take_count(index, MIN_DIAGNOSTIC_SIZE); left && !index->bad; left--)
		take_diagnostic(index, diagnostics);
}

static bool take_texts(struct wkl_decoder *index, struct wkl_texts *texts)
{
	size_t count = take_count(index, 1);

	index->bad |= !count || count > 1U << WKL_OBJECT_BITS;
	for (size_t i = 0; i < count && !index->bad; i++) {
		size_t length = 0;
		const char *bytes = take_bytes(index, &length);
		const struct wkl_text *text = wkl_texts_intern(texts, bytes ?: "", length);

		if (!text)
			return false;
		index->bad |= text->index != i;
	}
	return true;
}

static bool take_threads(struct wkl_decoder *index, struct wkl_graph_store *store)
{
	struct wkl_graph *graph = &store->graph;
	size_t count = take_count(index, MIN_THREAD_SIZE);

	index->bad |= !count || count > 1U << WKL_OBJECT_BITS;
	if (!wkl_array_extend(&store->threads, count))
		return false;
	WKL_FOR_EACH (thread, &store->threads) {
		uint64_t flags = take_any(index);

		thread->forked = flags & WKL_THREAD_FORKED;
		thread->shares_tid = flags & WKL_THREAD_SHARES_TID;
		thread->on_loopback = flags & WKL_THREAD_ON_LOOPBACK;
		thread->tid = take_id(index);
		thread->pid = take_id(index);
		thread->container_pid = take_id(index);
		thread->incarnation = take(index, UINT32_MAX);
		thread->parent = take(index, count - 1);
		thread->name = take(index, store->texts.all.count) - 1;
		thread->cgroup = take(index, store->texts.all.count) - 1;
		thread->runs = take(index, INT64_MAX);
		thread->running = (int64_t)take(index, graph->end - graph->start);
		thread->born = thread->died = WKL_NO_TIME;
		if (flags & WKL_THREAD_SEEN) {
			thread->born =
				graph->start + (int64_t)take(index, graph->end - graph->start);
			thread->died =
				thread->born + (int64_t)take(index, graph->end - thread->born);
		}
		if (graph->hosts.list.count)
			thread->host = take(index, graph->hosts.list.count - 1);
		if (thread != store->threads.items)
			thread->host_name = wkl_host_name(&graph->hosts, thread->host);
	}
	graph->threads = store->threads.items;
	graph->thread_count = count;
	return true;
}

static void take_rules(struct wkl_decoder *index, struct wkl_graph_store *store)
{
	struct wkl_graph *graph = &store->graph;

	graph->rule_count = take(index, WKL_MAX_RULE_LAYERS);
	index->bad |= !graph->rule_count;
	for (size_t i = 0; i < graph->rule_count; i++) {
		graph->rules[i].name = take(index, store->texts.all.count - 1);
		graph->rules[i].kind = take(index, WKL_RULE_MESSAGES);
	}
}

/* NULL for no string. */
static const char *take_kept_string(struct wkl_decoder *index, struct wkl_annotations *annotations)
{
	size_t length = 0;
	const char *bytes = take_bytes(index, &length);

	return bytes ? g_string_chunk_insert_len(annotations->strings, bytes, (gssize)length)
		     : NULL;
}

static bool take_module(struct wkl_decoder *index, struct wkl_annotations *annotations)
{
	struct wkl_module module = { take(index, WKL_MODULE_KERNEL_CODE) };
	const char **strings[] = WKL_MODULE_STRINGS(&module);
	uint64_t *numbers[] = WKL_MODULE_NUMBERS(&module);

	for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
		*strings[i] = take_kept_string(index, annotations);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		*numbers[i] = take_any(index);
	return wkl_annotations_add_module(annotations, module);
}

static bool take_stacks(struct wkl_decoder *index, struct wkl_annotations *annotations)
{
	if (!wkl_array_extend(&annotations->frames, take_count(index, MIN_FRAME_SIZE)))
		return false;
	WKL_FOR_EACH (frame, &annotations->frames) {
		uint64_t flags = take_any(index);

		frame->place.in_kernel = flags & WKL_FRAME_IN_KERNEL;
		frame->place.is_return = flags & WKL_FRAME_IS_RETURN;
		frame->is_nameless = flags & WKL_FRAME_IS_NAMELESS;
		frame->place.module = take(index, annotations->modules.count - 1);
		frame->place.offset = take_any(index);
		frame->name = take_kept_string(index, annotations);
	}
	for (size_t left = take_count(index, 1); left && !index->bad; left--) {
		for (size_t depth = take_count(index, 1); depth; depth--)
			if (!wkl_array_append(&annotations->stack_frames,
					      wkl_decoder_check(index, take_any(index),
								annotations->frames.count)))
				return false;
		if (!wkl_annotations_end_stack(annotations))
			return false;
	}
	return true;
}

static bool take_evidence(struct wkl_decoder *index, const struct wkl_graph *graph,
			  struct wkl_annotations *annotations)
{
	int64_t time = graph->start;

	annotations->has_snapshots = take(index, 1);
	if (!wkl_array_extend(&annotations->limits, take_count(index, MIN_LIMIT_SIZE)))
		return false;
	WKL_FOR_EACH (reached, &annotations->limits) {
		size_t length = 0;
		const char *path = take_bytes(index, &length);

		if (!(reached->path = wkl_texts_intern(&annotations->paths, path ?: "", length)))
			return false;
		reached->host = take(index, WKL_MAX_HOSTS - 1);
		reached->limit = take(index, WKL_LIMIT_COUNT - 1);
		reached->amount = (int64_t)take(index, INT64_MAX);
		reached->period = (int64_t)take(index, WKL_MAX_QUOTA_PERIOD);
		reached->throttled = (int64_t)take(index, INT64_MAX);
	}
	if (!wkl_array_extend(&annotations->policies, take_count(index, 1)))
		return false;
	WKL_FOR_EACH (policy, &annotations->policies) {
		uint64_t number = take(index, 2 * graph->thread_count);

		*policy = (struct wkl_thread_policy){ .thread = number / 2,
						      .is_round_robin = number % 2 };
	}
	if (!wkl_array_extend(&annotations->period_ends, take_count(index, 2)))
		return false;
	WKL_FOR_EACH (end, &annotations->period_ends) {
		end->time = time += (int64_t)take(index, graph->end - time);

		uint64_t number = take(index, 2 * WKL_MAX_HOSTS - 1);

		end->host = number / 2;
		end->is_real_time = number % 2;
	}
	return true;
}

static bool take_annotations(struct wkl_decoder *index, struct wkl_graph_store *store)
{
	struct wkl_annotations *annotations = store->parts[WKL_TIMELINE_PART].annotations =
		wkl_annotations_new();
	uint64_t flags = take_any(index);

	index->bad |= !(store->graph.layers & WKL_TIMELINES);
	if (!annotations || !wkl_array_extend(&annotations->rates, take(index, WKL_MAX_HOSTS)))
		return false;
	annotations->has_stacks = flags & WKL_ANNOTATIONS_HAVE_STACKS;
	annotations->has_calls = flags & WKL_ANNOTATIONS_HAVE_CALLS;
	annotations->has_work = flags & WKL_ANNOTATIONS_HAVE_WORK;
	annotations->has_evidence = flags & WKL_ANNOTATIONS_HAVE_EVIDENCE;
	annotations->has_samples = flags & WKL_ANNOTATIONS_HAVE_SAMPLES;
	WKL_FOR_EACH (rate, &annotations->rates) {
		rate->origin = take(index, WKL_RATE_STATED);
		rate->hz = (double)take_any(index);
	}
	for (size_t left = take_count(index, MIN_MODULE_SIZE); left && !index->bad; left--)
		if (!take_module(index, annotations))
			return false;
	return take_stacks(index, annotations) &&
	       (!annotations->has_evidence || take_evidence(index, &store->graph, annotations));
}

static bool take_names(struct wkl_decoder *index, struct wkl_graph_store *store)
{
	struct wkl_graph_part *part = &store->parts[WKL_TIMELINE_PART];
	size_t threads = take(index, store->threads.count);

	part->has_queues = true;
	for (uint32_t thread = 0; thread < threads; thread++) {
		struct wkl_former_name name = { .until = store->graph.start };

		for (size_t left = take_count(index, MIN_NAME_SIZE); left && !index->bad; left--) {
			name.until += (int64_t)take(index, store->graph.end - name.until);
			name.text = take(index, store->texts.all.count - 1);
			if (!wkl_name_history_add(&part->names, thread, name))
				return false;
		}
	}
	return true;
}

static bool take_transactions(struct wkl_decoder *index, struct wkl_graph_store *store)
{
	const struct wkl_graph *graph = &store->graph;

	for (size_t left = take_count(index, MIN_TRANSACTION_SIZE); left && !index->bad; left--) {
		struct wkl_cause cause = { .sent = graph->start };

		cause.sent += (int64_t)take(index, graph->end - cause.sent);
		cause.received = cause.sent + (int64_t)take(index, graph->end - cause.sent);
		cause.sender = take(index, store->threads.count - 1);
		cause.receiver = take(index, store->threads.count - 1);
		cause.name = take(index, store->texts.all.count - 1);
		if (!wkl_array_append(&store->parts[WKL_TIMELINE_PART].transactions, cause))
			return false;
	}
	return true;
}

static bool take_line(struct reader *reader, struct wkl_graph_part *part, uint32_t line)
{
	struct wkl_decoder *index = &reader->index;
	const struct wkl_graph *graph = &reader->store->graph;
	struct wkl_chunk chunk = { .time = graph->start, .line = line };

	for (size_t left = take_count(index, MIN_CHUNK_ENTRY_SIZE); left && !index->bad; left--) {
		chunk.time += (int64_t)take(index, graph->end - chunk.time);
		chunk.size = take(index, UINT16_MAX);
		chunk.count = take(index, chunk.size);
		chunk.offset = reader->offset;
		reader->offset += chunk.size + WKL_CHECKSUM_SIZE;
		index->bad |= !chunk.count || chunk.time == WKL_NO_TIME ||
			      part->chunks.count == UINT32_MAX;
		if (!wkl_array_append(&part->chunks, chunk))
			return false;
	}
	part->firsts.items[line + 1] = part->chunks.count;
	return true;
}

static struct wkl_error *take_part(struct reader *reader, unsigned number,
				   const struct wkl_file *file)
{
	struct wkl_graph_part *part = &reader->store->parts[number];
	size_t line_count = wkl_store_line_count(reader->store, number);

	WKL_TRY(wkl_file_duplicate(file, &part->file));
	WKL_TRY_ALLOC(wkl_array_extend(&part->firsts, line_count + 1));
	for (size_t line = 0; line < line_count; line++)
		WKL_TRY_ALLOC(take_line(reader, part, line));
	return NULL;
}

static struct wkl_error *cut_short_error(void)
{
	return wkl_error_new(
		"the saved graph is cut short; copy it again, or make it anew from its "
		"trace with 'wakeline graph --save'");
}

static struct wkl_error *take_index(struct reader *reader, const struct wkl_file *file,
				    uint64_t checksum)
{
	struct wkl_graph_store *store = reader->store;

	take_facts(&reader->index, &store->graph);
	take_diagnostics(reader, store->graph.diagnostics);
	WKL_TRY_ALLOC(take_texts(&reader->index, &store->texts) &&
		      take_threads(&reader->index, store));
	store->graph.layers =
		take(&reader->index, WKL_LINK_LAYERS | WKL_TIMELINES | WKL_RULE_LAYERS);
	if (store->graph.layers & WKL_RULE_LAYERS)
		take_rules(&reader->index, store);

	uint64_t extras = reader->version >= 3	 ? take(&reader->index, WKL_ALL_EXTRAS)
			  : reader->version == 2 ? WKL_EXTRA_ANNOTATIONS
						 : 0;

	store->parts[WKL_TIMELINE_PART].has_pauses = extras & WKL_EXTRA_PAUSES;
	if (extras & WKL_EXTRA_ANNOTATIONS)
		WKL_TRY_ALLOC(take_annotations(&reader->index, store));
	if (extras & WKL_EXTRA_QUEUES)
		WKL_TRY_ALLOC(take_names(&reader->index, store));
	if (extras & WKL_EXTRA_TRANSACTIONS)
		WKL_TRY_ALLOC(take_transactions(&reader->index, store));
	for (unsigned part = 0; part < WKL_GRAPH_PART_COUNT; part++) {
		store->parts[part].seed = checksum;
		if (store->graph.layers >> part & 1)
			WKL_TRY(take_part(reader, part, file));
	}
	if (reader->index.bad || reader->index.at != reader->index.end || !store->graph.layers ||
	    reader->offset < file->size)
		return wkl_graph_damage_error();
	return reader->offset > file->size ? cut_short_error() : NULL;
}

bool wkl_graph_file_recognised(const struct wkl_file *file)
{
	uint8_t magic[WKL_GRAPH_MAGIC_SIZE] = { 0 };

	wkl_error_free(wkl_file_read(file, 0, magic, sizeof(magic)));
	return wkl_has_graph_magic(magic, sizeof(magic));
}

struct wkl_error *wkl_graph_read(const struct wkl_file *file, struct wkl_graph **result)
{
	uint8_t header[WKL_HEADER_SIZE];

	if (file->size < sizeof(header))
		return cut_short_error();
	WKL_TRY(wkl_file_read(file, 0, header, sizeof(header)));

	uint64_t version = wkl_load_le64(header + WKL_HEADER_VERSION),
		 size = wkl_load_le64(header + WKL_HEADER_INDEX_SIZE),
		 checksum = wkl_load_le64(header + WKL_HEADER_CHECKSUM);

	if (!wkl_has_graph_magic(header, sizeof(header)))
		return wkl_graph_damage_error();
	if (!version || version > WKL_GRAPH_VERSION)
		return wkl_error_new(
			"it is a saved graph of format version %" PRIu64
			", and this wakeline reads up to version %d; use the wakeline that "
			"saved it, or save it again from its trace",
			version, WKL_GRAPH_VERSION);
	if (!wkl_file_holds(file, sizeof(header), size))
		return cut_short_error();

	g_autofree uint8_t *index = wkl_try_malloc0(size + WKL_VARINT_ROOM);

	WKL_TRY_ALLOC(index);
	WKL_TRY(wkl_file_read(file, sizeof(header), index, size));
	if (XXH3_64bits(index, size) != checksum)
		return wkl_graph_damage_error();

	struct reader reader = { .store = wkl_store_new(),
				 .index = { index, index + size },
				 .offset = sizeof(header) + size,
				 .version = version };
	WKL_AUTO(wkl_graph) struct wkl_graph *graph = &reader.store->graph;

	struct wkl_error *error = take_index(&reader, file, checksum);

	// No checksum covers the version.
	WKL_TRY(version == WKL_GRAPH_VERSION
			? error
			: wkl_error_prefix(error, "read as format version %" PRIu64, version));
	*result = g_steal_pointer(&graph);
	return NULL;
}

static bool have_same_threads(const struct wkl_graph *a, const struct wkl_graph *b)
{
	bool same = a->thread_count == b->thread_count && a->cpu_count == b->cpu_count &&
		    a->start == b->start && a->end == b->end;

	for (size_t i = 0; same && i < a->thread_count; i++)
		same = a->threads[i].tid == b->threads[i].tid &&
		       a->threads[i].born == b->threads[i].born;
	return same;
}

bool wkl_graph_absorb(struct wkl_graph *graph, struct wkl_graph *other)
{
	struct wkl_graph_store *store = wkl_store_of(graph), *giver = wkl_store_of(other);

	if (graph->layers & other->layers || !have_same_threads(graph, other))
		return false;
	for (unsigned number = 0; number < WKL_GRAPH_PART_COUNT; number++) {
		struct wkl_graph_part *part = &store->parts[number];

		if (!(other->layers >> number & 1))
			continue;
		*part = giver->parts[number];
		giver->parts[number] = (struct wkl_graph_part){ 0 };
		WKL_FOR_EACH (theirs, &giver->texts.all) {
			const struct wkl_text *ours =
				wkl_texts_intern(&store->texts, (*theirs)->bytes, SIZE_MAX);

			if (!ours || !wkl_array_append(&part->texts, ours->index))
				return false;
		}
		WKL_FOR_EACH (transaction, &part->transactions)
			transaction->name = part->texts.items[transaction->name];
	}
	for (size_t i = 0; i < store->threads.count; i++)
		store->threads.items[i].on_loopback |= other->threads[i].on_loopback;
	for (size_t i = 0; i < other->rule_count; i++)
		graph->rules[graph->rule_count++] = (struct wkl_graph_rule){
			store->parts[WKL_RULE_PART].texts.items[other->rules[i].name],
			other->rules[i].kind,
		};
	graph->layers |= other->layers;
	return true;
}
