/**
 * @file
 * Steps from event to event in a packet: what the scan and the decoder have in common.
 *
 * Most events have a short header and a fixed size, and take one load and one table look-up.
 * All others are walked.
 */
#pragma once

#include "readers/ctf/clocks.h"

struct wkl_ctf_cursor {
	struct wkl_ctf_walk walk;
	const struct wkl_ctf_packet *packet;
	/** Events outside these values of the clock are damaged. */
	uint64_t min_cycles, max_cycles;
	/** Which events get a flat record, besides those whose type is subscribed. */
	bool record_all;
};

/** Small, so that a loop keeps it in registers. */
struct wkl_ctf_place {
	/** The end of the last event, and the clock at it. */
	uint64_t position, cycles;
	const struct wkl_ctf_event *event;
	/** Where its body starts. */
	uint64_t body;
};

/** Finds the short form of each stream's event header. The types must have been added. */
struct wkl_error *wkl_ctf_find_short_headers(struct wkl_ctf_layout *layout);

/** All zeros is a cursor that is on no packet. */
struct wkl_error *wkl_ctf_cursor_enter(struct wkl_ctf_cursor *cursor,
				       const struct wkl_ctf_packet *packet);
void wkl_ctf_cursor_clear(struct wkl_ctf_cursor *cursor);

/** Reads the packet's bits from @p start to @p end into @p buffer, for the cursor to walk. */
struct wkl_error *wkl_ctf_cursor_load(struct wkl_ctf_cursor *cursor, uint64_t start, uint64_t end,
				      struct wkl_event_buffer *buffer);

/** Parts of wkl_ctf_next(). They take and leave their place in the cursor's walk. */
const struct wkl_ctf_event *wkl_ctf_walk_header(struct wkl_ctf_cursor *cursor, uint64_t *cycles);
bool wkl_ctf_walk_body(struct wkl_ctf_cursor *cursor, const struct wkl_ctf_event *event);

/**
 * Steps over one event. On a fault, which is left in the walk, it returns false and stays where it
 * was. @p header is a local copy of the stream's.
 */
WKL_HOT bool wkl_ctf_next(struct wkl_ctf_cursor *cursor, const struct wkl_ctf_short_header *header,
			  struct wkl_ctf_place *place)
{
	struct wkl_ctf_walk *walk = &cursor->walk;
	uint64_t word = wkl_load_u64(wkl_ctf_bytes_at(walk, place->position), header->swap);
	uint64_t id = word >> header->id_shift & header->id_mask;
	struct wkl_ctf_place next = { .body = place->position + header->bits };
	uint64_t bits = 0;

	if (G_LIKELY(id < header->step_count && place->position % 8 == 0 &&
		     next.body <= walk->end)) {
		next.event = header->steps[id].event;
		bits = header->steps[id].bits;
		next.cycles = wkl_ctf_advance_clock(place->cycles, word >> header->time_shift,
						    header->time_mask);
	}
	next.position = place->position + bits;
	if (G_UNLIKELY(!bits || next.position > walk->end)) {
		walk->position = next.event ? next.body : place->position;
		if (!next.event) {
			uint64_t cycles = place->cycles;

			next.event = wkl_ctf_walk_header(cursor, &cycles);
			next.cycles = cycles;
			if (!next.event)
				return false;
		}
		next.body = wkl_ctf_align(walk->position, next.event->body.alignment);
		if (!wkl_ctf_walk_body(cursor, next.event))
			return false;
		next.position = walk->position;
		if (next.position == place->position)
			return wkl_ctf_fail(walk, WKL_CTF_EMPTY_EVENT);
	}
	if (G_UNLIKELY(!wkl_ctf_is_between(next.cycles, cursor->min_cycles, cursor->max_cycles)))
		return wkl_ctf_fail(walk, WKL_CTF_BAD_TIME);
	*place = next;
	return true;
}

/**
 * A run of events with a short header and a fixed size. Each one's start depends on the one
 * before, so the time goes into that chain of loads, which this keeps as short as it can be.
 */
struct wkl_ctf_run {
	const uint8_t *next, *end;
	uint64_t cycles, max_cycles;
};

/** It is empty unless @p place is at a whole byte. */
WKL_HOT struct wkl_ctf_run wkl_ctf_run_from(const struct wkl_ctf_cursor *cursor,
					    const struct wkl_ctf_place *place)
{
	uint64_t end = place->position % 8 ? place->position : cursor->walk.end;

	return (struct wkl_ctf_run){ .next = wkl_ctf_bytes_at(&cursor->walk, place->position),
				     .end = wkl_ctf_bytes_at(&cursor->walk, end),
				     .cycles = place->cycles,
				     .max_cycles = cursor->max_cycles };
}

/** Steps over an event and returns its size in bytes; or 0, to leave it to wkl_ctf_next(). */
WKL_HOT size_t wkl_ctf_run_next(struct wkl_ctf_run *run, const struct wkl_ctf_short_header *header,
				uint64_t *id)
{
	// A choice of byte order would lengthen the chain.
	if (WKL_HOST_IS_BIG_ENDIAN || header->swap)
		return 0;

	uint64_t word = wkl_load_u64(run->next, false);

	wkl_prefetch_ahead(run->next);
	*id = word & header->id_mask;
	if (G_UNLIKELY(*id >= header->step_count))
		return 0;

	size_t size = header->strides[*id];
	uint64_t cycles =
		wkl_ctf_advance_clock(run->cycles, word >> header->time_shift, header->time_mask);

	if (G_UNLIKELY(size - 1 >= (size_t)(run->end - run->next) ||
		       !wkl_ctf_is_between(cycles, run->cycles, run->max_cycles)))
		return 0;
	run->next += size;
	run->cycles = cycles;
	return size;
}

/** Moves @p place, from which @p run started, to where that has got. */
WKL_HOT void wkl_ctf_run_finish(const struct wkl_ctf_run *run, const struct wkl_ctf_cursor *cursor,
				struct wkl_ctf_place *place)
{
	place->position += 8 * (run->next - wkl_ctf_bytes_at(&cursor->walk, place->position));
	place->cycles = run->cycles;
}

/** Fills in the pid, tid, CPU and context from the payload. False if the CPU is out of range. */
bool wkl_ctf_identify(const struct wkl_ctf_event *class, struct wkl_event *event);

/** Fills in the event that the cursor has just passed. A flat record is still the cursor's own. */
WKL_HOT void wkl_ctf_fill_event(const struct wkl_ctf_cursor *cursor,
				const struct wkl_ctf_place *place, struct wkl_event *event)
{
	const struct wkl_ctf_event *class = place->event;

	// Member by member: copying a structure built on the stack causes a store-forwarding stall.
	event->time = wkl_ctf_time(cursor->packet->stream, place->cycles);
	if (G_LIKELY(class->direct)) {
		event->payload = wkl_ctf_bytes_at(&cursor->walk, place->body);
		event->payload_size = class->body.bits / 8;
	} else {
		event->payload = cursor->walk.record.items;
		event->payload_size = cursor->walk.record.count;
	}
	event->sample = NULL;
	event->pid = event->tid = WKL_NO_ID;
	event->cpu = (int16_t)cursor->packet->cpu;
	event->type = class->type_index;
	event->context = WKL_CONTEXT_UNKNOWN;
}

/** Adds the block's subscribed events to @p buffer. */
struct wkl_error *wkl_ctf_decode(const struct wkl_ctf_block *block,
				 struct wkl_event_buffer *buffer);
