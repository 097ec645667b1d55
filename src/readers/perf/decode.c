#include "readers/perf/record.h"

#include <inttypes.h>

struct decoder {
	const struct wkl_perf *perf;
	struct wkl_event_buffer *buffer;
	struct wkl_values scratch;
	struct wkl_error *error;
	/** Events in a row from one cgroup share a sample that gives only that. */
	const struct wkl_sample *cgroup_sample;
};

struct wkl_error *wkl_perf_prepare(struct wkl_source *source)
{
	struct wkl_perf *perf = (struct wkl_perf *)source;
	unsigned wanted = 0;

	WKL_FOR_EACH (attr, &perf->attrs)
		wanted |= attr->subscription = source->types.items[attr->event_type]->subscription;
	WKL_TRY(wkl_perf_tabulate_ids(perf));
	return wanted & WKL_SUBSCRIBE_SAMPLES ? wkl_perf_deferred_load(perf) : NULL;
}

struct wkl_error *wkl_perf_changed_error(void)
{
	return wkl_error_new(
		"the file changed while it was read; try again once nothing writes to it");
}

/* Member by member: copying a structure built on the stack causes a store-forwarding stall. */
WKL_HOT void start_event(struct wkl_event *event, const struct wkl_perf_origin *origin,
			 uint16_t type, bool swap)
{
	event->time = origin->time;
	event->sample = NULL;
	event->pid = wkl_perf_origin_pid(origin, swap);
	event->tid = wkl_perf_origin_tid(origin, swap);
	event->cpu = (int16_t)origin->cpu;
	event->type = type;
	event->context = WKL_CONTEXT_UNKNOWN;
}

enum outcome {
	TAKEN,
	UNWANTED,
	MALFORMED
};

static enum outcome walk_sample(struct decoder *decoder, const struct wkl_perf_attr *attr,
				const uint8_t *record, size_t size, struct wkl_event *event)
{
	struct wkl_cursor cursor = wkl_cursor_over(record, size, decoder->perf->swap);

	if (!decoder->error)
		decoder->error = wkl_perf_read_sample(decoder->perf, attr, &cursor,
						      &decoder->scratch, event);
	return cursor.overrun || decoder->error ? MALFORMED : TAKEN;
}

static G_GNUC_NO_INLINE enum outcome decode_total(struct decoder *decoder, uint32_t id,
						  const uint8_t *record, size_t size,
						  struct wkl_event *event)
{
	const struct wkl_perf *perf = decoder->perf;
	const struct wkl_perf_attr *attr = wkl_perf_id_attr(perf, id);
	const struct wkl_perf_origin origin = { .attr = attr,
						.time = perf->totals_time,
						.cpu = WKL_NO_ID,
						.task = attr->tid_at ? record + attr->tid_at
								     : NULL };

	if (!wkl_perf_is_total(perf, id, record, size))
		return MALFORMED;
	start_event(event, &origin, attr->event_type, perf->swap);
	return walk_sample(decoder, attr, record, size, event);
}

/*
 * On a hybrid CPU a tracepoint leads a group for each kind of core, and every leader fires on every
 * CPU. Only the sample that reads its group's first counter is the event; the others repeat it.
 */
static bool is_from_other_cores(const struct wkl_perf *perf, const struct wkl_perf_attr *attr,
				const uint8_t *record, size_t size)
{
	struct wkl_cursor cursor = wkl_cursor_over(record, size, perf->swap);
	uint64_t format = attr->read_format;
	size_t times = __builtin_popcountll(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t leader = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));

	cursor.offset = attr->fixed_end;
	if (wkl_cursor_u64(&cursor) == 1)
		return true;
	// The second reading's id follows its value.
	wkl_cursor_take(&cursor, (times + leader + 1) * sizeof(uint64_t));

	const struct wkl_perf_attr *member = wkl_perf_find_attr(perf, wkl_cursor_u64(&cursor));

	return format & PERF_FORMAT_ID && member && member != attr + 1;
}

WKL_HOT enum outcome decode_sample(struct decoder *decoder, const uint8_t *record, size_t size,
				   bool swap, struct wkl_event *event)
{
	const struct wkl_perf *perf = decoder->perf;
	uint32_t id = wkl_perf_sample_id(perf, record, size, swap);
	struct wkl_perf_origin origin;

	if (G_UNLIKELY(!id))
		return MALFORMED;

	const struct wkl_perf_attr *attr = wkl_perf_id_attr(perf, id);

	if (!attr->subscription)
		return UNWANTED;
	if (G_UNLIKELY(!wkl_perf_sample_origin(perf, id, record, size, swap, &origin)))
		return decode_total(decoder, id, record, size, event);
	start_event(event, &origin, attr->event_type, swap);
	if (attr->raw_follows && attr->subscription == WKL_SUBSCRIBE_EVENTS) {
		size_t payload_at = attr->fixed_end + sizeof(uint32_t);

		if (G_UNLIKELY(size < payload_at))
			return MALFORMED;
		event->payload = record + payload_at;
		event->payload_size = wkl_load_u32(record + attr->fixed_end, swap);
		if (G_UNLIKELY(event->payload_size > size - payload_at))
			return MALFORMED;
	} else if (attr->leads_twin_group && is_from_other_cores(perf, attr, record, size)) {
		return UNWANTED;
	} else if (walk_sample(decoder, attr, record, size, event) == MALFORMED) {
		return MALFORMED;
	}
	if (G_UNLIKELY(event->payload_size < attr->payload_size))
		return MALFORMED;
	if (attr->flags_at)
		event->context = wkl_context_from_flags(event->payload[attr->flags_at - 1]);
	return TAKEN;
}

static enum outcome decode_other(const struct wkl_perf *perf, const uint8_t *record,
				 struct wkl_event *event)
{
	struct wkl_perf_header header = wkl_perf_header(record, perf->swap);
	uint16_t index = header.type < WKL_PERF_KERNEL_TYPES
				 ? perf->variant_types[wkl_perf_variant(header)]
				 : 0;
	const struct wkl_event_type *type = perf->source.types.items[index];
	struct wkl_perf_origin origin;

	if (!index || !type->subscription)
		return UNWANTED;
	if (!wkl_perf_trailer_origin(perf, record, header.size, perf->swap, &origin))
		return MALFORMED;
	start_event(event, &origin, index, perf->swap);
	event->payload = record;
	event->payload_size = header.size - origin.attr->trailer_size;
	return event->payload_size < type->fixed_size ? MALFORMED : TAKEN;
}

/* NULL unless the @p size bytes after the payload are as expected. */
WKL_HOT const struct wkl_sample *sample_of_cgroup(struct decoder *decoder, const uint8_t *tail,
						  size_t size, size_t full_size, bool swap)
{
	const size_t word = sizeof(uint64_t);

	if (G_UNLIKELY(size < word))
		return NULL;

	// Registers that could not be had leave only a word of zero.
	bool lacks_registers = full_size > word && !wkl_load_u64(tail, false);
	uint64_t cgroup = wkl_load_u64(tail + size - word, swap);

	if (G_UNLIKELY(size != (lacks_registers ? 2 * word : full_size)))
		return NULL;
	if (!decoder->cgroup_sample || decoder->cgroup_sample->cgroup != cgroup) {
		struct wkl_sample *sample =
			wkl_arena_alloc(&decoder->buffer->arena, sizeof(*sample));

		if (sample)
			*sample = (struct wkl_sample){ .cgroup = cgroup };
		decoder->cgroup_sample = sample;
	}
	return decoder->cgroup_sample;
}

/*
 * Decodes tracepoints of which only the payload and cgroup are wanted, as nearly all are, for as
 * long as they are sound and the buffer has room. Returns the first record that it leaves.
 */
WKL_HOT const uint8_t *decode_run(struct decoder *decoder, const uint8_t *record,
				  const uint8_t *end, bool swap, bool wants_cgroups)
{
	const struct wkl_perf_id_table table = decoder->perf->id_table;
	struct wkl_event_buffer *buffer = decoder->buffer;
	struct wkl_event *event = buffer->events.items + buffer->events.count;
	const struct wkl_event *full = buffer->events.items + buffer->events.capacity;

	while (end - record >= WKL_PERF_HEADER_SIZE && event != full) {
		struct wkl_perf_header header = wkl_perf_header(record, swap);
		size_t size = header.size;

		wkl_prefetch_ahead(record);
		if (G_UNLIKELY(header.type != PERF_RECORD_SAMPLE || size > (size_t)(end - record)))
			break;

		const struct wkl_perf_id_entry *entry =
			wkl_perf_id_table_find(&table, record, size, swap);

		if (G_UNLIKELY(!entry || !entry->flags_at ||
			       size < entry->fixed_end + sizeof(uint64_t)))
			break;

		// Without a branch, since the types come in no order that could be predicted.
		uint64_t frames = wkl_load_u64(record + entry->fixed_end, swap) &
				  -(uint64_t)entry->has_call_chain;
		size_t payload_at = entry->fixed_end + sizeof(uint32_t) +
				    (MIN(frames, size) + entry->has_call_chain) * sizeof(uint64_t);

		if (G_UNLIKELY(payload_at > size))
			break;

		uint32_t payload_size = wkl_load_u32(record + payload_at - sizeof(uint32_t), swap);
		uint64_t time = wkl_load_u64(record + table.time_at, swap);
		uint32_t cpu = wkl_load_u32(record + table.cpu_at, swap);

		if (G_UNLIKELY(payload_size > size - payload_at ||
			       payload_size < entry->payload_size || time - 1 >= WKL_MAX_TIME - 1 ||
			       cpu >= WKL_MAX_CPUS))
			break;
		WKL_PREPARE_TO_WRITE(event);
		event->time = (int64_t)time;
		event->payload = record + payload_at;
		event->sample = NULL;
		if (wants_cgroups && entry->tail_size &&
		    !(event->sample = sample_of_cgroup(decoder, record + payload_at + payload_size,
						       size - payload_at - payload_size,
						       entry->tail_size, swap)))
			break;
		event->payload_size = payload_size;
		event->pid = (int32_t)wkl_load_u32(record + table.tid_at, swap);
		event->tid = (int32_t)wkl_load_u32(record + table.tid_at + sizeof(uint32_t), swap);
		event->cpu = (int16_t)cpu;
		event->type = entry->event_type;
		event->context = wkl_context_from_flags(record[payload_at + entry->flags_at - 1]);
		event += entry->is_subscribed;
		record += size;
	}
	buffer->events.count = event - buffer->events.items;
	return record;
}

static G_GNUC_NO_INLINE void
decode_record(struct decoder *decoder, const struct wkl_perf_block *block, const uint8_t *record)
{
	const struct wkl_perf *perf = decoder->perf;
	struct wkl_event_buffer *buffer = decoder->buffer;
	struct wkl_event *event = &buffer->events.items[buffer->events.count];
	struct wkl_perf_header header = wkl_perf_header(record, perf->swap);
	enum outcome outcome =
		header.type == PERF_RECORD_SAMPLE
			? decode_sample(decoder, record, header.size, perf->swap, event)
			: decode_other(perf, record, event);

	WKL_PREPARE_TO_WRITE(event);
	buffer->events.count += outcome == TAKEN;
	if (G_UNLIKELY(outcome == MALFORMED))
		wkl_event_buffer_skip(buffer,
				      "the record at offset %#" PRIx64
				      " of %s does not fit any event's description",
				      block->offset + (record - buffer->bytes.items),
				      perf->streams.items[block->stream].label);
}

WKL_HOT struct wkl_error *decode_records(struct decoder *decoder,
					 const struct wkl_perf_block *block, bool swap,
					 bool wants_cgroups)
{
	struct wkl_event_buffer *buffer = decoder->buffer;
	const uint8_t *record = buffer->bytes.items, *end = record + block->size;

	while ((record = decode_run(decoder, record, end, swap, wants_cgroups)) != end) {
		size_t left = end - record;
		size_t size = left < WKL_PERF_HEADER_SIZE ? 0 : wkl_perf_header(record, swap).size;

		if (G_UNLIKELY(size < WKL_PERF_HEADER_SIZE || size > left))
			return wkl_perf_changed_error();
		WKL_TRY_ALLOC(wkl_array_reserve(&buffer->events, buffer->events.count + 1));
		decode_record(decoder, block, record);
		record += size;
	}
	return NULL;
}

/* Sorting keeps the order of equal times, which in a backward buffer is the wrong way round. */
static void reverse_ties(struct wkl_event *events, size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && events[end].time == events[first].time &&
		       events[end].cpu == events[first].cpu)
			end++;
		if (events[first].time != WKL_NO_TIME)
			wkl_reverse(events + first, end - first);
	}
}

struct wkl_error *wkl_perf_decode(const struct wkl_source *source, size_t number,
				  struct wkl_event_buffer *buffer)
{
	const struct wkl_perf *perf = (const struct wkl_perf *)source;
	const struct wkl_perf_block *block = &perf->blocks.items[number];
	struct decoder decoder = { .perf = perf,
				   .buffer = buffer,
				   .scratch = { .arena = &buffer->arena } };

	WKL_TRY_ALLOC(wkl_array_reserve(&buffer->bytes, block->size) &&
		      wkl_array_reserve(&buffer->events, 1));
	WKL_TRY(wkl_perf_stream_read(&perf->streams.items[block->stream], block->offset,
				     buffer->bytes.items, block->size));

	// The usual cases get a copy of the loop each.
	struct wkl_error *error = perf->swap ? decode_records(&decoder, block, true, true)
				  : perf->id_table.wants_cgroups
					  ? decode_records(&decoder, block, false, true)
					  : decode_records(&decoder, block, false, false);

	if (perf->overwrites)
		reverse_ties(buffer->events.items, buffer->events.count);
	wkl_array_clear(&decoder.scratch.list);
	return error ?: decoder.error; // the second is never one to free
}
