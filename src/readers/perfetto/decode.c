/* Turns a bundle into events. */

#include "readers/perfetto/trace.h"

struct decoder {
	const struct wkl_pft *pft;
	const struct wkl_pft_block *block;
	const struct wkl_pft_stream *stream;
	struct wkl_event_buffer *buffer;
	/** The bundle's names, padded, and an empty one after them. */
	const char (*names)[WKL_PFT_COMM_SIZE];
	size_t name_count;
};

WKL_HOT bool wants(const struct wkl_pft *pft, uint16_t type)
{
	return type && pft->source.types.items[type]->subscription;
}

WKL_HOT const char *name_at(const struct decoder *decoder, uint64_t place)
{
	return decoder->names[MIN(place, decoder->name_count)];
}

static bool load_names(struct decoder *decoder, const struct wkl_pft_compact *compact)
{
	char(*name)[WKL_PFT_COMM_SIZE] =
		wkl_arena_alloc(&decoder->buffer->arena, (compact->name_count + 1) * sizeof(*name));
	struct wkl_cursor message = compact->message;

	if (!name)
		return false;
	decoder->names = (const char(*)[WKL_PFT_COMM_SIZE])name;
	decoder->name_count = compact->name_count;
	WKL_FOR_EACH_FIELD (field, message)
		if (field.number == WKL_PFT_COMPACT_NAME)
			wkl_wire_pad_text(*name++, WKL_PFT_COMM_SIZE, field.bytes);
	memset(*name, 0, WKL_PFT_COMM_SIZE);
	return true;
}

/* The columns of switches or of wakings, and the time of the row that they are at. */
struct rows {
	struct wkl_cursor times, tids, priorities, names;
	/** States, or target CPUs. */
	struct wkl_cursor others;
	struct wkl_cursor flags;
	size_t left;
	/** INT64_MAX after the last. */
	int64_t time;
};

WKL_HOT void advance(struct rows *rows)
{
	rows->time = rows->left ? (int64_t)(((uint64_t)rows->time + wkl_wire_varint(&rows->times)) &
					    WKL_MAX_TIME)
				: INT64_MAX;
	rows->left -= !!rows->left;
}

/* A compact switch shows a thread as it came in, but it may since have changed its name or tid. */
static const struct wkl_pft_task *catch_up(const struct wkl_pft *pft,
					   const struct wkl_pft_task *task, int64_t time,
					   struct wkl_pft_occupant *occupant)
{
	for (; task < pft->tasks.items + pft->tasks.count && task->time <= time; task++) {
		if (task->change == WKL_PFT_TOOK_OVER && task->ptid == occupant->tid)
			occupant->tid = task->tid;
		if (task->change == WKL_PFT_RENAMED && task->tid == occupant->tid) {
			memcpy(occupant->comm, task->comm, WKL_PFT_COMM_SIZE);
			occupant->has_comm = task->has_comm;
		}
	}
	return task < pft->tasks.items + pft->tasks.count ? task : NULL;
}

WKL_HOT void take_switch(const struct decoder *decoder, struct rows *rows,
			 struct wkl_pft_occupant *occupant, struct wkl_pft_switch *payload)
{
	const char *name = name_at(decoder, wkl_wire_small_varint(&rows->names));

	memcpy(payload->prev_comm, occupant->comm, WKL_PFT_COMM_SIZE);
	payload->prev_pid = occupant->tid;
	payload->prev_prio = occupant->priority;
	payload->has_prev_comm = occupant->has_comm;
	payload->prev_state = (int32_t)wkl_wire_small_varint(&rows->others);
	memcpy(payload->next_comm, name, WKL_PFT_COMM_SIZE);
	memcpy(occupant->comm, name, WKL_PFT_COMM_SIZE);
	occupant->tid = payload->next_pid = (int32_t)wkl_wire_varint(&rows->tids);
	occupant->priority = payload->next_prio = (int32_t)wkl_wire_small_varint(&rows->priorities);
	occupant->has_comm = true;
}

WKL_HOT void take_waking(const struct decoder *decoder, struct rows *rows,
			 struct wkl_pft_waking *payload)
{
	memcpy(payload->comm, name_at(decoder, wkl_wire_small_varint(&rows->names)),
	       WKL_PFT_COMM_SIZE);
	payload->pid = (int32_t)wkl_wire_varint(&rows->tids);
	payload->prio = (int32_t)wkl_wire_small_varint(&rows->priorities);
	payload->target_cpu = (int32_t)wkl_wire_small_varint(&rows->others);
}

/*
 * Merges the two sets of columns with the plain events, which spares sorting them. A waking is the
 * work of whom the switches have put on the CPU. At one time the compact event comes first, as it
 * does in Perfetto.
 */
static struct wkl_error *merge_rows(const struct decoder *decoder, struct rows switches,
				    struct rows wakings)
{
	const struct wkl_pft *pft = decoder->pft;
	__auto_type events = &decoder->buffer->events;
	struct wkl_arena *arena = &decoder->buffer->arena;
	struct wkl_event *event = events->items;
	const struct wkl_event *plain = memmove(event + switches.left + wakings.left, event,
						events->count * sizeof(*event));
	const struct wkl_event *plain_end = plain + events->count;
	struct wkl_pft_occupant occupant = decoder->block->occupant;
	size_t passed = wkl_count_before(pft->tasks.items, pft->tasks.count, time, occupant.since);
	const struct wkl_pft_task *task =
		passed < pft->tasks.count ? &pft->tasks.items[passed] : NULL;
	const int16_t cpu = (int16_t)decoder->stream->cpu;
	const bool keeps_switches = wants(pft, pft->switch_type);

	advance(&switches);
	advance(&wakings);
	for (int64_t time; (time = MIN(switches.time, wakings.time)) != INT64_MAX;) {
		while (plain < plain_end && plain->time < time)
			*event++ = *plain++;
		if (G_UNLIKELY(task && task->time <= time))
			task = catch_up(pft, task, time, &occupant);
		*event = (struct wkl_event){
			.time = time, .pid = WKL_NO_ID, .tid = occupant.tid, .cpu = cpu
		};
		if (time == switches.time) {
			struct wkl_pft_switch *payload = wkl_arena_alloc(arena, sizeof(*payload));

			WKL_TRY_ALLOC(payload);
			event->type = pft->switch_type;
			event->payload = (const uint8_t *)payload;
			event->payload_size = sizeof(*payload);
			take_switch(decoder, &switches, &occupant, payload);
			advance(&switches);
			event += keeps_switches;
		} else {
			struct wkl_pft_waking *payload = wkl_arena_alloc(arena, sizeof(*payload));

			WKL_TRY_ALLOC(payload);
			event->type = pft->waking_type;
			event->payload = (const uint8_t *)payload;
			event->payload_size = sizeof(*payload);
			if (wakings.flags.size)
				event->context = wkl_context_from_flags(
					wkl_wire_small_varint(&wakings.flags));
			take_waking(decoder, &wakings, payload);
			advance(&wakings);
			event++;
		}
	}
	while (plain < plain_end)
		*event++ = *plain++;
	events->count = event - events->items;
	return NULL;
}

static struct wkl_error *decode_compact(struct decoder *decoder, struct wkl_cursor message)
{
	const struct wkl_pft *pft = decoder->pft;
	struct wkl_event_buffer *buffer = decoder->buffer;
	struct wkl_pft_compact compact;

	if ((!wants(pft, pft->switch_type) && !wants(pft, pft->waking_type)) ||
	    !wkl_pft_compact_read(message, &compact))
		return NULL;

	const struct wkl_cursor *columns = compact.columns;
	struct rows switches = { .times = columns[WKL_PFT_SWITCH_TIMES],
				 .tids = columns[WKL_PFT_SWITCH_TIDS],
				 .priorities = columns[WKL_PFT_SWITCH_PRIORITIES],
				 .names = columns[WKL_PFT_SWITCH_NAMES],
				 .others = columns[WKL_PFT_SWITCH_STATES] };
	struct rows wakings = { .times = columns[WKL_PFT_WAKING_TIMES],
				.tids = columns[WKL_PFT_WAKING_TIDS],
				.priorities = columns[WKL_PFT_WAKING_PRIORITIES],
				.names = columns[WKL_PFT_WAKING_NAMES],
				.others = columns[WKL_PFT_WAKING_TARGETS],
				.flags = columns[WKL_PFT_WAKING_FLAGS] };

	switches.left = wkl_wire_count(switches.priorities);
	wakings.left = wants(pft, pft->waking_type) ? wkl_wire_count(wakings.priorities) : 0;
	WKL_TRY_ALLOC(load_names(decoder, &compact) &&
		      wkl_array_reserve(&buffer->events,
					buffer->events.count + switches.left + wakings.left + 1));
	return merge_rows(decoder, switches, wakings);
}

static struct wkl_pft_waking read_waking(struct wkl_cursor message)
{
	struct wkl_pft_waking waking = { .prio = WKL_NO_PRIORITY, .target_cpu = WKL_NO_ID };

	WKL_FOR_EACH_FIELD (field, message) {
		if (field.number == WKL_PFT_WOKEN_COMM)
			wkl_wire_pad_text(waking.comm, WKL_PFT_COMM_SIZE, field.bytes);
		else if (field.number == WKL_PFT_WOKEN_TID)
			waking.pid = (int32_t)field.value;
		else if (field.number == WKL_PFT_WOKEN_PRIORITY)
			waking.prio = (int32_t)field.value;
		else if (field.number == WKL_PFT_WOKEN_TARGET)
			waking.target_cpu = (int32_t)field.value;
	}
	return waking;
}

static bool keep_payload(struct wkl_arena *arena, const void *payload, uint32_t size,
			 struct wkl_event *event)
{
	void *kept = wkl_arena_alloc(arena, size);

	event->payload = kept ? memcpy(kept, payload, size) : NULL;
	event->payload_size = size;
	return kept;
}

WKL_HOT struct wkl_error *decode_plain(const struct decoder *decoder, struct wkl_cursor bytes)
{
	const struct wkl_pft *pft = decoder->pft;
	struct wkl_arena *arena = &decoder->buffer->arena;
	struct wkl_pft_event plain;

	if (!wkl_pft_event_read(bytes, &plain) || !plain.id)
		return NULL;

	struct wkl_event event = {
		.time = plain.time,
		.pid = WKL_NO_ID,
		.tid = plain.tid,
		.cpu = (int16_t)decoder->stream->cpu,
		.type = wkl_pft_type_of(pft, pft->writers.items[decoder->stream->writer].recording,
					&plain),
		.context = plain.context,
	};

	if (!wants(pft, event.type))
		return NULL;
	if (event.type == pft->switch_type) {
		struct wkl_pft_switch payload = wkl_pft_switch_read(plain.message);

		// Not every recorder gives the event the leaving thread's id.
		event.tid = payload.prev_pid;
		WKL_TRY_ALLOC(keep_payload(arena, &payload, sizeof(payload), &event));
	} else if (event.type == pft->waking_type) {
		struct wkl_pft_waking payload = read_waking(plain.message);

		WKL_TRY_ALLOC(keep_payload(arena, &payload, sizeof(payload), &event));
	} else {
		WKL_TRY_ALLOC(wkl_pft_make_payload(pft, decoder->block, &plain, arena, &event));
	}
	WKL_TRY_ALLOC(wkl_array_append(&decoder->buffer->events, event));
	return NULL;
}

static bool is_repeated(const struct decoder *decoder, const struct wkl_event *event)
{
	const struct wkl_pft_stream *stream = decoder->stream;

	return event->time >= stream->repeats_from && event->time <= stream->repeats_until &&
	       wkl_map_get(&decoder->pft->written, wkl_pft_pair(stream->original, event->type));
}

static void drop_repeated(const struct decoder *decoder)
{
	__auto_type events = &decoder->buffer->events;
	size_t kept = 0;

	WKL_FOR_EACH (event, events)
		if (!is_repeated(decoder, event))
			events->items[kept++] = *event;
	events->count = kept;
}

struct wkl_error *wkl_pft_decode_bundle(const struct wkl_pft *pft,
					const struct wkl_pft_block *block,
					struct wkl_event_buffer *buffer)
{
	struct decoder decoder = { .pft = pft,
				   .block = block,
				   .stream = &pft->streams.items[block->stream],
				   .buffer = buffer };
	bool is_spooled = block->offset >= pft->file.size;

	WKL_TRY_ALLOC(wkl_array_reserve(&buffer->bytes, block->size));
	WKL_TRY(wkl_file_read(is_spooled ? &pft->spool : &pft->file,
			      block->offset - (is_spooled ? pft->file.size : 0),
			      buffer->bytes.items, block->size));

	struct wkl_cursor bundle = wkl_cursor_over(buffer->bytes.items, block->size, false);
	struct wkl_cursor compact = { 0 };

	WKL_FOR_EACH_FIELD (field, bundle) {
		if (field.number == WKL_PFT_BUNDLE_EVENT)
			WKL_TRY(decode_plain(&decoder, field.bytes));
		else if (field.number == WKL_PFT_BUNDLE_COMPACT)
			compact = field.bytes;
	}
	WKL_TRY(decode_compact(&decoder, compact));
	if (decoder.stream->repeats_until >= block->first)
		drop_repeated(&decoder);
	bundle.offset = 0;
	return pft->is_export ? wkl_pft_restore_exported(pft, bundle, buffer) : NULL;
}
