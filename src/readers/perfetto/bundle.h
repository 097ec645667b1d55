/**
 * @file
 * The parts of a bundle, which indexing and decoding both take apart.
 */
#pragma once

#include "event/event.h"
#include "readers/perfetto/schema.h"
#include "readers/perfetto/wire.h"

#define WKL_PFT_COMM_SIZE 16

/** An event in the plain form. Its `id` is the number of the field that holds its `message`. */
struct wkl_pft_event {
	int64_t time;
	int32_t tid;
	uint32_t id;
	enum wkl_context context;
	struct wkl_cursor message;
};

/** False if it is malformed, or has no usable time. */
WKL_HOT bool wkl_pft_event_read(struct wkl_cursor bytes, struct wkl_pft_event *event)
{
	*event = (struct wkl_pft_event){ .time = -1, .tid = WKL_NO_ID };
	WKL_FOR_EACH_FIELD (field, bytes) {
		if (field.type == WKL_WIRE_BYTES) {
			event->id = field.number;
			event->message = field.bytes;
		} else if (field.number == WKL_PFT_EVENT_TIME) {
			event->time = (int64_t)field.value;
		} else if (field.number == WKL_PFT_EVENT_TID) {
			event->tid = MAX((int32_t)field.value, WKL_NO_ID);
		} else if (field.number == WKL_PFT_EVENT_FLAGS) {
			event->context = wkl_context_from_flags(field.value);
		}
	}
	return !bytes.overrun && (uint64_t)event->time <= WKL_MAX_TIME;
}

/** The payload of a sched_switch, from either form. */
struct wkl_pft_switch {
	char prev_comm[WKL_PFT_COMM_SIZE], next_comm[WKL_PFT_COMM_SIZE];
	int32_t prev_pid, prev_prio, prev_state, next_pid, next_prio;
	bool has_prev_comm;
};

/** The payload of a sched_waking, from either form. */
struct wkl_pft_waking {
	char comm[WKL_PFT_COMM_SIZE];
	int32_t pid, prio, target_cpu;
};

static inline struct wkl_pft_switch wkl_pft_switch_read(struct wkl_cursor message)
{
	struct wkl_pft_switch result = { .prev_prio = WKL_NO_PRIORITY,
					 .next_prio = WKL_NO_PRIORITY };

	WKL_FOR_EACH_FIELD (field, message) {
		if (field.number == WKL_PFT_PREV_COMM)
			wkl_wire_pad_text(result.prev_comm, WKL_PFT_COMM_SIZE, field.bytes);
		else if (field.number == WKL_PFT_PREV_TID)
			result.prev_pid = (int32_t)field.value;
		else if (field.number == WKL_PFT_PREV_PRIORITY)
			result.prev_prio = (int32_t)field.value;
		else if (field.number == WKL_PFT_PREV_STATE)
			result.prev_state = (int32_t)field.value;
		else if (field.number == WKL_PFT_NEXT_COMM)
			wkl_wire_pad_text(result.next_comm, WKL_PFT_COMM_SIZE, field.bytes);
		else if (field.number == WKL_PFT_NEXT_TID)
			result.next_pid = (int32_t)field.value;
		else if (field.number == WKL_PFT_NEXT_PRIORITY)
			result.next_prio = (int32_t)field.value;
		result.has_prev_comm |= field.number == WKL_PFT_PREV_COMM;
	}
	return result;
}

/** Switches and wakings in the compact form. All zeros is none. */
struct wkl_pft_compact {
	/** By enum wkl_pft_column. */
	struct wkl_cursor columns[WKL_PFT_COLUMN_LIMIT];
	/** The whole message, for its names. */
	struct wkl_cursor message;
	size_t name_count;
};

static inline bool wkl_pft_compact_read(struct wkl_cursor message, struct wkl_pft_compact *compact)
{
	*compact = (struct wkl_pft_compact){ .message = message };
	WKL_FOR_EACH_FIELD (field, message) {
		if (field.number == WKL_PFT_COMPACT_NAME)
			compact->name_count++;
		else if (field.number >= WKL_PFT_COLUMN_LIMIT)
			continue;
		else if (field.type != WKL_WIRE_BYTES || compact->columns[field.number].size)
			return false;
		else
			compact->columns[field.number] = field.bytes;
	}
	return !message.overrun;
}
