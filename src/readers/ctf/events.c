#include "readers/ctf/events.h"

#include "readers/ctf/fields.h"
#include "readers/ctf/packets.h"
#include "readers/heuristics.h"

/* Bounds the table of steps by the number of events, whatever their ids. */
#define MAX_STEPS_PER_EVENT 16
#define MIN_STEPS 64

static bool is_plain_integer(const struct wkl_ctf_node *node, enum wkl_ctf_role role)
{
	return node->kind == WKL_CTF_INTEGER && node->roles == 1 << role && node->alignment <= 8 &&
	       !node->class->is_signed && !node->class->reversed;
}

/* The header's time after an id of 0, and the greatest id that goes with that time; or NULL. */
static const struct wkl_ctf_node *find_short_time(const struct wkl_ctf_node *header,
						  uint64_t *max_id)
{
	const struct wkl_ctf_node *time = &header->children[1];

	*max_id = UINT64_MAX;
	if (time->kind == WKL_CTF_VARIANT) {
		if (time->source != header->children || !time->choice_count || time->choices->low)
			return NULL;
		*max_id = time->choices->high;
		time = time->choices->option;
	}
	if (time->kind == WKL_CTF_STRUCT && time->child_count == 1 &&
	    time->alignment == time->children->alignment)
		time = time->children;
	return is_plain_integer(time, WKL_CTF_TIME) ? time : NULL;
}

/* A trace with over 30 kinds of event and compact headers has this form for most events. */
static struct wkl_ctf_long_header find_long_header(const struct wkl_ctf_node *header)
{
	const struct wkl_ctf_node *short_id = header->children, *variant = short_id + 1;

	if (variant->kind != WKL_CTF_VARIANT || variant->choice_count != 2 ||
	    variant->choices[1].low <= variant->choices[0].high)
		return (struct wkl_ctf_long_header){ 0 };

	const struct wkl_ctf_node *option = variant->choices[1].option, *id = option->children;

	if (option->kind != WKL_CTF_STRUCT || option->child_count != 2 || option->alignment != 8 ||
	    !is_plain_integer(id, WKL_CTF_EVENT_CLASS) || id->bits != 32 ||
	    !is_plain_integer(id + 1, WKL_CTF_TIME) || id[1].bits != 64 ||
	    id->big_endian != short_id->big_endian || id[1].big_endian != short_id->big_endian)
		return (struct wkl_ctf_long_header){ 0 };

	uint8_t start = (short_id->bits + 7) / 8;

	return (struct wkl_ctf_long_header){ variant->choices[1].low, start, start + 4,
					     start + 12 };
}

static struct wkl_error *find_short_header(struct wkl_ctf_stream *stream)
{
	const struct wkl_ctf_node *header = stream->event_header;
	uint64_t max_id;

	if (!header || header->child_count != 2 || header->alignment != 8 ||
	    stream->needs_header_slots)
		return NULL;

	const struct wkl_ctf_node *id = header->children, *time = find_short_time(header, &max_id);

	if (!time || !is_plain_integer(id, WKL_CTF_EVENT_CLASS) ||
	    id->big_endian != time->big_endian)
		return NULL;

	uint64_t time_offset = wkl_ctf_align(id->bits, time->alignment);
	uint64_t bits = time_offset + time->bits;
	size_t count = MIN(max_id, MIN_STEPS + stream->events.count * MAX_STEPS_PER_EVENT) + 1;

	if (bits > 64 || bits % 8)
		return NULL;
	stream->short_header = (struct wkl_ctf_short_header){
		.steps = wkl_try_calloc(count, sizeof(struct wkl_ctf_step)),
		.strides = wkl_try_calloc(count, sizeof(uint16_t)),
		.step_count = count,
		.bits = bits,
		.id_shift = id->big_endian ? 64 - id->bits : 0,
		.time_shift = id->big_endian ? 64 - bits : time_offset,
		.swap = id->big_endian != WKL_HOST_IS_BIG_ENDIAN,
		.id_mask = wkl_ctf_mask(id->bits),
		.time_mask = wkl_ctf_mask(time->bits),
	};
	WKL_TRY_ALLOC(stream->short_header.steps && stream->short_header.strides);
	stream->long_header = find_long_header(header);
	return NULL;
}

struct wkl_error *wkl_ctf_find_short_headers(struct wkl_ctf_layout *layout)
{
	WKL_FOR_EACH (stream, &layout->streams)
		WKL_TRY(find_short_header(stream));
	WKL_FOR_EACH (event, &layout->events) {
		const struct wkl_ctf_short_header *header =
			&wkl_ctf_layout_stream(layout, event->class->stream_id)->short_header;
		bool is_static = event->direct && event->body.alignment <= 8;
		uint64_t id = event->class->id,
			 bits = is_static ? header->bits + event->body.bits : 0;

		if (id >= header->step_count)
			continue;
		header->steps[id] = (struct wkl_ctf_step){ .event = event, .bits = bits };
		header->strides[id] = bits % 8 || bits / 8 > UINT16_MAX ? 0 : bits / 8;
	}
	return NULL;
}

static void bound_clock(struct wkl_ctf_cursor *cursor)
{
	const struct wkl_ctf_packet *packet = cursor->packet;
	const uint64_t *values = packet->roles.values;
	const struct wkl_ctf_layout *layout = packet->file->trace->layout;
	uint64_t slack = MIN(packet->stream->frequency / 1000 + 1, UINT32_MAX) *
			 wkl_guess_packet_slack_ms(layout->is_old_lttng);

	cursor->min_cycles = 0;
	cursor->max_cycles = packet->stream->max_cycles;
	// Other tracers' packet times may mean anything. After a crash, the end is zero.
	if (!layout->is_lttng || !wkl_ctf_sets_clock(packet))
		return;
	cursor->min_cycles = values[WKL_CTF_TIME] - MIN(values[WKL_CTF_TIME], slack);
	if (values[WKL_CTF_END_TIME] && values[WKL_CTF_END_TIME] < cursor->max_cycles)
		cursor->max_cycles = values[WKL_CTF_END_TIME] +
				     MIN(cursor->max_cycles - values[WKL_CTF_END_TIME], slack);
}

struct wkl_error *wkl_ctf_cursor_enter(struct wkl_ctf_cursor *cursor,
				       const struct wkl_ctf_packet *packet)
{
	const struct wkl_ctf_layout *layout = packet->file->trace->layout;
	struct wkl_ctf_walk *walk = &cursor->walk;

	if (!cursor->packet || cursor->packet->file->trace->layout != layout) {
		g_free(walk->slots);
		WKL_TRY_ALLOC(walk->slots = wkl_try_new0(uint64_t, layout->slot_count + 1));
	}
	if (packet->slots)
		memcpy(walk->slots, packet->slots, packet->stream->packet_slots * sizeof(uint64_t));
	cursor->packet = packet;
	bound_clock(cursor);
	return NULL;
}

void wkl_ctf_cursor_clear(struct wkl_ctf_cursor *cursor)
{
	g_free(cursor->walk.slots);
	wkl_array_clear(&cursor->walk.record);
}

struct wkl_error *wkl_ctf_cursor_load(struct wkl_ctf_cursor *cursor, uint64_t start, uint64_t end,
				      struct wkl_event_buffer *buffer)
{
	size_t size = (end + 7) / 8 - start / 8;

	WKL_TRY_ALLOC(wkl_array_reserve(&buffer->bytes, size + WKL_CTF_PADDING));
	cursor->walk.origin = (uintptr_t)buffer->bytes.items - (uintptr_t)(start / 8);
	cursor->walk.end = end;
	cursor->walk.fault = WKL_CTF_NO_FAULT;
	return wkl_ctf_read(cursor->packet->file, cursor->packet->offset + start / 8,
			    buffer->bytes.items, size);
}

/* NULL, with nothing changed, unless the header is whole, in the long form and of a known event. */
static const struct wkl_ctf_event *read_long_header(struct wkl_ctf_walk *walk,
						    const struct wkl_ctf_layout *layout,
						    const struct wkl_ctf_stream *stream,
						    uint64_t *cycles)
{
	const struct wkl_ctf_short_header *header = &stream->short_header;
	const struct wkl_ctf_long_header *form = &stream->long_header;
	const uint8_t *bytes = wkl_ctf_bytes_at(walk, walk->position);
	uint64_t end = walk->position + UINT64_C(8) * form->size;

	if (!form->size || walk->position % 8 || end > walk->end ||
	    (wkl_load_u64(bytes, header->swap) >> header->id_shift & header->id_mask) != form->mark)
		return NULL;

	uint32_t place =
		wkl_map_get(&stream->events, wkl_load_u32(bytes + form->id_offset, header->swap));

	if (!place)
		return NULL;
	*cycles = wkl_load_u64(bytes + form->time_offset, header->swap);
	walk->position = end;
	return &layout->events.items[place - 1];
}

const struct wkl_ctf_event *wkl_ctf_walk_header(struct wkl_ctf_cursor *cursor, uint64_t *cycles)
{
	const struct wkl_ctf_layout *layout = cursor->packet->file->trace->layout;
	const struct wkl_ctf_stream *stream = cursor->packet->stream;
	struct wkl_ctf_walk *walk = &cursor->walk;
	struct wkl_ctf_roles *roles = &walk->roles;
	const struct wkl_ctf_event *event = read_long_header(walk, layout, stream, cycles);

	if (event)
		return event;
	roles->seen = 0;
	roles->values[WKL_CTF_EVENT_CLASS] = stream->last_event_id;
	walk->interest = WKL_CTF_NEEDED;
	if (stream->event_header && !wkl_ctf_walk_members(walk, stream->event_header))
		return NULL;
	if (wkl_ctf_has(roles, WKL_CTF_TIME))
		*cycles = wkl_ctf_advance_clock(*cycles, roles->values[WKL_CTF_TIME],
						wkl_ctf_mask(roles->bits[WKL_CTF_TIME]));

	uint32_t place = wkl_map_get(&stream->events, roles->values[WKL_CTF_EVENT_CLASS]);

	if (place)
		return &layout->events.items[place - 1];
	walk->fault = WKL_CTF_UNKNOWN_EVENT;
	return NULL;
}

static bool start_record(struct wkl_ctf_walk *walk, const struct wkl_ctf_event *event)
{
	walk->record.count = 0;
	if (!wkl_array_extend(&walk->record, event->type->fixed_size) || !walk->record.items)
		return wkl_ctf_fail(walk, WKL_CTF_NO_MEMORY);
	if (event->type->subscription & WKL_SUBSCRIBE_EVERYTHING) {
		struct wkl_ctf_origin *origin =
			(void *)(walk->record.items + WKL_CTF_ORIGIN_OFFSET);

		*origin = (struct wkl_ctf_origin){ walk->origin, walk->position, walk->end };
		memcpy(origin->slots, walk->slots, event->outer_slots * sizeof(uint64_t));
	}
	walk->interest |= WKL_CTF_STORED;
	return true;
}

bool wkl_ctf_walk_body(struct wkl_ctf_cursor *cursor, const struct wkl_ctf_event *event)
{
	struct wkl_ctf_walk *walk = &cursor->walk;
	uint64_t end = wkl_ctf_align(walk->position, event->body.alignment) + event->body.bits;

	if (event->direct && end <= walk->end) {
		walk->position = end;
		return true;
	}
	walk->interest = WKL_CTF_NEEDED;
	if (!event->direct && (cursor->record_all || event->type->subscription) &&
	    !start_record(walk, event))
		return false;
	return wkl_ctf_walk_members(walk, &event->body);
}

static int64_t read_identity(const struct wkl_ctf_event *class, const struct wkl_event *event,
			     enum wkl_ctf_identity which, int64_t otherwise)
{
	const struct wkl_field *field = class->identity[which];

	return field && wkl_field_is_present(field, event) ? wkl_field_integer(field, event)
							   : otherwise;
}

bool wkl_ctf_identify(const struct wkl_ctf_event *class, struct wkl_event *event)
{
	int32_t cpu = (int32_t)read_identity(class, event, WKL_CTF_EVENT_CPU, event->cpu);
	int32_t pid = (int32_t)read_identity(class, event, WKL_CTF_EVENT_PID, WKL_NO_ID);
	int32_t tid = (int32_t)read_identity(class, event, WKL_CTF_EVENT_TID, WKL_NO_ID);

	event->cpu = (int16_t)cpu;
	event->pid = MAX(pid, WKL_NO_ID);
	event->tid = MAX(tid, WKL_NO_ID);
	if (class->identity[WKL_CTF_EVENT_FLAGS])
		event->context =
			wkl_context_from_flags(read_identity(class, event, WKL_CTF_EVENT_FLAGS, 0));
	return cpu >= WKL_NO_ID && cpu < WKL_MAX_CPUS;
}

/* Keeps the flat record and reads the identity, for the events that have either. */
static bool finish_event(struct wkl_ctf_walk *walk, const struct wkl_ctf_event *class,
			 struct wkl_event *event, struct wkl_arena *arena)
{
	if (!class->direct) {
		void *record = wkl_arena_alloc(arena, event->payload_size);

		if (!record || !event->payload)
			return wkl_ctf_fail(walk, WKL_CTF_NO_MEMORY);
		event->payload = memcpy(record, event->payload, event->payload_size);
	}
	return !class->has_identity || wkl_ctf_identify(class, event) ||
	       wkl_ctf_fail(walk, WKL_CTF_BAD_CPU);
}

/* Decodes up to @p most events of a run, and returns how many it has passed. */
static G_GNUC_NO_INLINE size_t decode_run(struct wkl_ctf_cursor *cursor,
					  struct wkl_ctf_place *place, size_t most,
					  struct wkl_event_buffer *buffer)
{
	const struct wkl_ctf_stream *stream = cursor->packet->stream;
	const struct wkl_ctf_short_header header = stream->short_header;
	struct wkl_ctf_run run = wkl_ctf_run_from(cursor, place);
	struct wkl_event *event = buffer->events.items + buffer->events.count;
	int16_t cpu = (int16_t)cursor->packet->cpu;
	size_t left = most, header_size = header.bits / 8;

	for (uint64_t size, id; left && (size = wkl_ctf_run_next(&run, &header, &id)); left--) {
		const struct wkl_ctf_event *class = header.steps[id].event;
		bool is_subscribed = class->type->subscription;

		WKL_PREPARE_TO_WRITE(event);
		event->time = wkl_ctf_time(stream, run.cycles);
		event->payload = run.next - size + header_size;
		event->payload_size = size - header_size;
		event->sample = NULL;
		event->pid = event->tid = WKL_NO_ID;
		event->cpu = cpu;
		event->type = class->type_index;
		event->context = WKL_CONTEXT_UNKNOWN;
		if (G_UNLIKELY(class->has_identity) && is_subscribed &&
		    !wkl_ctf_identify(class, event)) {
			cursor->walk.fault = WKL_CTF_BAD_CPU;
			break;
		}
		event += is_subscribed;
	}
	buffer->events.count = event - buffer->events.items;
	wkl_ctf_run_finish(&run, cursor, place);
	return most - left;
}

struct wkl_error *wkl_ctf_decode(const struct wkl_ctf_block *block, struct wkl_event_buffer *buffer)
{
	WKL_AUTO_CLEAR(wkl_ctf_cursor) struct wkl_ctf_cursor cursor = { 0 };
	const struct wkl_ctf_short_header header = block->packet->stream->short_header;
	struct wkl_ctf_place place = { block->start, block->cycles };
	uint64_t end = block->end;

	WKL_TRY(wkl_ctf_cursor_enter(&cursor, block->packet));
	WKL_TRY(wkl_ctf_cursor_load(&cursor, block->start, end, buffer));
	WKL_TRY_ALLOC(wkl_array_reserve(&buffer->events, block->event_count));
	for (size_t left = block->event_count; left; left--) {
		if (header.step_count)
			left -= decode_run(&cursor, &place, left, buffer);
		if (!left || cursor.walk.fault || !wkl_ctf_next(&cursor, &header, &place))
			break;

		const struct wkl_ctf_event *class = place.event;
		struct wkl_event *event = &buffer->events.items[buffer->events.count];

		if (!class->type->subscription)
			continue;
		wkl_ctf_fill_event(&cursor, &place, event);
		if ((!class->direct || class->has_identity) &&
		    !finish_event(&cursor.walk, class, event, &buffer->arena))
			break;
		buffer->events.count++;
	}
	WKL_TRY_ALLOC(cursor.walk.fault != WKL_CTF_NO_MEMORY);
	// The scan has read these events, so the file has changed since.
	if (cursor.walk.fault)
		wkl_event_buffer_skip(buffer, "%s: %s", block->packet->file->path,
				      wkl_ctf_fault_text(cursor.walk.fault));
	return NULL;
}
