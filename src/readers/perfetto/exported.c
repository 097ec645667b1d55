/* Gives the events of our own export back what Perfetto's schema has no place for. */

#include "readers/perfetto/export_marks.h"
#include "readers/perfetto/trace.h"

/* Room for an IPv6 address and a port. */
#define DETAIL_SIZE 64

/* The payload of an export's sched_waking. */
struct caused_waking {
	struct wkl_pft_waking waking;
	int64_t cause_transit;
	int32_t cause_kind, cause_sender, cause_answers, cause_relay;
	int64_t cause_relay_us;
	char cause[DETAIL_SIZE];
	bool has_cause, has_answer, has_sender, has_relay;
};

#define ADD_FIELD(member, guard) \
	WKL_PFT_ADD_MEMBER(type, caused_waking, member, offsetof(struct caused_waking, guard) + 1)

bool wkl_pft_add_cause_fields(struct wkl_event_type *type)
{
	return ADD_FIELD(cause_kind, has_cause) && ADD_FIELD(cause, has_cause) &&
	       ADD_FIELD(cause_answers, has_answer) && ADD_FIELD(cause_sender, has_sender) &&
	       ADD_FIELD(cause_transit, has_sender) && ADD_FIELD(cause_relay, has_relay) &&
	       ADD_FIELD(cause_relay_us, has_relay);
}

static void read_cause(struct wkl_cursor cause, struct caused_waking *payload)
{
	struct wkl_cursor detail = wkl_wire_find(cause, WKL_PFT_CAUSE_DETAIL).bytes;

	wkl_wire_pad_text(payload->cause, DETAIL_SIZE, detail);
	payload->cause_kind = (int32_t)wkl_wire_find(cause, WKL_PFT_CAUSE_KIND).value;
	payload->cause_sender = (int32_t)wkl_wire_find(cause, WKL_PFT_CAUSE_SENDER).value;
	payload->cause_transit = (int64_t)wkl_wire_find(cause, WKL_PFT_CAUSE_TRANSIT).value;
	payload->cause_answers = payload->has_answer =
		wkl_wire_find(cause, WKL_PFT_CAUSE_ANSWERS).value;
	payload->cause_relay = (int32_t)wkl_wire_find(cause, WKL_PFT_CAUSE_RELAY).value;
	payload->cause_relay_us = (uint32_t)wkl_wire_find(cause, WKL_PFT_CAUSE_RELAY_US).value;
	payload->has_cause = true;
	payload->has_sender = payload->cause_sender;
	payload->has_relay = payload->cause_relay;
}

static uint64_t waking_key(uint64_t time, int32_t tid)
{
	return time ^ wkl_pft_pair(GUINT32_SWAP_LE_BE(tid), 0);
}

/* False for a switch that never happened. */
static bool restore_switch(struct wkl_pft_switch *payload)
{
	if (payload->prev_prio == WKL_EXPORT_UNKNOWN_PRIORITY)
		payload->prev_prio = WKL_NO_PRIORITY;
	if (payload->next_prio == WKL_EXPORT_UNKNOWN_PRIORITY)
		payload->next_prio = WKL_NO_PRIORITY;
	return payload->prev_state != WKL_EXPORT_UNKNOWN_STATE;
}

struct wkl_error *wkl_pft_restore_exported(const struct wkl_pft *pft, struct wkl_cursor bundle,
					   struct wkl_event_buffer *buffer)
{
	// From a waking to 1 + the offset of its cause.
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map causes = { 0 };
	struct wkl_wire_field field;
	size_t kept = 0;

	for (size_t start = 0; wkl_wire_next(&bundle, &field); start = bundle.offset)
		if (field.number == WKL_PFT_BUNDLE_EXPORTED_CAUSE)
			WKL_TRY_ALLOC(wkl_map_put(
				&causes,
				waking_key(wkl_wire_find(field.bytes, WKL_PFT_CAUSE_TIME).value,
					   (int32_t)wkl_wire_find(field.bytes, WKL_PFT_CAUSE_WOKEN)
						   .value),
				start + 1));
	WKL_FOR_EACH (event, &buffer->events) {
		// The payload lies in the buffer's own arena.
		if (event->type == pft->switch_type && !restore_switch((void *)event->payload))
			continue;
		if (event->type == pft->waking_type) {
			struct caused_waking *payload =
				wkl_arena_alloc(&buffer->arena, sizeof(*payload));

			WKL_TRY_ALLOC(payload);
			*payload = (struct caused_waking){
				.waking = *(const struct wkl_pft_waking *)event->payload
			};
			event->payload = (const uint8_t *)payload;
			event->payload_size = sizeof(*payload);

			uint32_t place =
				wkl_map_get(&causes, waking_key(event->time, payload->waking.pid));

			bundle.offset = place - !!place;
			if (place && wkl_wire_next(&bundle, &field))
				read_cause(field.bytes, payload);
		}
		buffer->events.items[kept++] = *event;
	}
	buffer->events.count = kept;
	return NULL;
}
