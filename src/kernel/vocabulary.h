/**
 * @file
 * What kernel events mean, under every tracer's spelling of their names and fields.
 */
#pragma once

#include "event/source.h"

enum wkl_meaning_kind {
	WKL_MEANS_NOTHING,
	WKL_MEANS_SWITCH,
	WKL_MEANS_WAKING,
	WKL_MEANS_WAKEUP,
	WKL_MEANS_WAKEUP_NEW,
	WKL_MEANS_MIGRATION,
	WKL_MEANS_FORK,
	WKL_MEANS_EXEC,
	WKL_MEANS_EXIT,
	/** A thread's name and relations, from a state dump or the recorder. */
	WKL_MEANS_IDENTITY,
	WKL_MEANS_CONTAINER_IDENTITY,

	WKL_MEANS_IRQ_ENTRY,
	WKL_MEANS_IRQ_EXIT,
	WKL_MEANS_SOFTIRQ_ENTRY,
	WKL_MEANS_SOFTIRQ_EXIT,
	WKL_MEANS_TIMER_ENTRY,
	WKL_MEANS_TIMER_EXIT,
	WKL_MEANS_VECTOR_ENTRY,
	WKL_MEANS_VECTOR_EXIT,
	WKL_MEANS_BLOCK_ISSUE,
	WKL_MEANS_BLOCK_COMPLETE,
	WKL_MEANS_BLOCK_DEVICE,
	WKL_MEANS_PACKET_SENT,
	WKL_MEANS_PACKET_RECEIVED,
	WKL_MEANS_PACKET_PEER,
	/** A stage of a suspend begins or ends. */
	WKL_MEANS_SUSPEND,

	/* The recorder's own records. */
	WKL_MEANS_SWITCH_IN_RECORD,
	WKL_MEANS_SWITCH_OUT_RECORD,
	WKL_MEANS_PREEMPT_RECORD,
	WKL_MEANS_FORK_RECORD,
	WKL_MEANS_EXEC_RECORD,
	WKL_MEANS_EXIT_RECORD,
	WKL_MEANS_CGROUP_RECORD,
	WKL_MEANS_LOSS,
};

/** A set of kinds. */
#define WKL_KIND(name) (UINT64_C(1) << WKL_MEANS_##name)

/** The parts that an event may have. OTHER is the thread that leaves, the parent, or the old id. */
enum wkl_part {
	WKL_PART_TID,
	WKL_PART_PID,
	WKL_PART_COMM,
	WKL_PART_PRIORITY,
	WKL_PART_CPU,
	WKL_PART_OTHER_TID,
	WKL_PART_OTHER_PID,
	WKL_PART_OTHER_COMM,
	WKL_PART_OTHER_PRIORITY,
	WKL_PART_OTHER_CPU,
	WKL_PART_STATE,
	WKL_PART_CONTAINER_PID,
	WKL_PART_NAMESPACE_LEVEL,
	/** The interrupt, device, packet or cgroup. */
	WKL_PART_NUMBER,
	WKL_PART_NAME,
	WKL_PART_SIZE,
	WKL_PART_SECTOR,
	WKL_PART_ADDRESS,
	WKL_PART_PORT,
	WKL_PART_ADDRESS_6,
	WKL_PART_PORT_6,
	/** What an export says was behind a waking, after struct wkl_waker. */
	WKL_PART_CAUSE_KIND,
	WKL_PART_SENDER,
	WKL_PART_TRANSIT,
	WKL_PART_ANSWERS,
	WKL_PART_RELAY,
	WKL_PART_RELAY_US,
	/** The thread on the CPU, by its global id even if the recorder was in a container. */
	WKL_PART_CURRENT_TID,
	WKL_PART_COUNT,
};

struct wkl_meaning {
	enum wkl_meaning_kind kind;
	/** NULL where the event lacks a part that its kind can do without. */
	struct wkl_field *parts[WKL_PART_COUNT];
	/** A scheduler event with all numbers as 32 bits in our byte order, at these offsets. */
	bool direct;
	uint32_t offsets[WKL_PART_COUNT];
};

/** A type that lacks a field which its name promises means nothing. */
struct wkl_meaning wkl_meaning_of(const struct wkl_event_type *type);
/** Subscribes to the type and to the fields that are its parts. */
void wkl_meaning_subscribe(const struct wkl_meaning *meaning, struct wkl_event_type *type);
/** Sets `direct` and `offsets`. A reader may move its fields until a merge has begun. */
void wkl_meaning_note_offsets(struct wkl_meaning *meaning);
/** The text of an event that a program wrote to trace_marker; NULL for any other type. */
struct wkl_field *wkl_marker_field(const struct wkl_event_type *type);
/** The kinds that the source has recorded. */
uint64_t wkl_recorded_kinds(const struct wkl_source *source);

WKL_HOT int64_t wkl_part_or(const struct wkl_meaning *meaning, enum wkl_part part,
			    const struct wkl_event *event, int64_t otherwise)
{
	const struct wkl_field *field = meaning->parts[part];

	return field && wkl_field_is_present(field, event) ? wkl_field_integer(field, event)
							   : otherwise;
}

/** For a part that the kind cannot do without. */
WKL_HOT int64_t wkl_part(const struct wkl_meaning *meaning, enum wkl_part part,
			 const struct wkl_event *event)
{
	return wkl_field_integer(meaning->parts[part], event);
}

/** For an id or a priority that the event has. @p direct must be false unless the meaning is. */
WKL_HOT int32_t wkl_part_id(const struct wkl_meaning *meaning, enum wkl_part part,
			    const struct wkl_event *event, bool direct)
{
	return (int32_t)(direct ? wkl_load_u32(event->payload + meaning->offsets[part], false)
				: wkl_part(meaning, part, event));
}

/** `start` is NULL if the event lacks it. */
WKL_HOT struct wkl_bytes wkl_part_bytes(const struct wkl_meaning *meaning, enum wkl_part part,
					const struct wkl_event *event)
{
	const struct wkl_field *field = meaning->parts[part];

	return field && wkl_field_is_present(field, event) ? wkl_field_bytes(field, event)
							   : (struct wkl_bytes){ 0 };
}
