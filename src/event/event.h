/**
 * @file
 * What an event is, whichever tracer recorded it.
 *
 * An event's fields lie in its payload, at places that its type describes. A consumer looks a
 * field up once per type and reads it through that handle. Readers guarantee that a payload is at
 * least its type's `fixed_size`, so fixed fields are read without a check.
 */
#pragma once

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/values.h"

/** The time of a record that has none. Such records come before all others. */
#define WKL_NO_TIME INT64_MIN
/** Times lie within this distance of zero, so that a sum or a difference of two cannot overflow. */
#define WKL_MAX_TIME (INT64_MAX / 2)
/** A CPU, pid or tid that the trace does not give. */
#define WKL_NO_ID (-1)
#define WKL_NO_PRIORITY INT16_MIN
#define WKL_MAX_CPUS 16384
#define WKL_MAX_EVENT_TYPES 65535
/** So many of a system call's arguments are recorded. */
#define WKL_CALL_ARGUMENTS 3

enum wkl_context {
	WKL_CONTEXT_UNKNOWN,
	WKL_CONTEXT_THREAD,
	WKL_CONTEXT_SOFTIRQ,
	/** A hard interrupt or an NMI. */
	WKL_CONTEXT_HARDIRQ,
};

/** One counter's running total, read when a sample was taken. */
struct wkl_reading {
	uint64_t value;
	/** Totals of one stream belong together; there is one per counter and CPU or thread. */
	uint64_t stream;
	uint16_t type;
};

/** What the CPU was running when a sample was taken. */
enum wkl_cpu_mode {
	WKL_MODE_UNKNOWN,
	WKL_MODE_KERNEL,
	WKL_MODE_USER,
	/** A guest or a hypervisor, whose addresses are not this machine's. */
	WKL_MODE_FOREIGN,
};

/** What a sampling tracer adds to an event. */
struct wkl_sample {
	/** Innermost frame first. */
	const uint64_t *stack;
	const struct wkl_reading *readings;
	uint32_t stack_depth, reading_count;
	/** Zero where the sample has none. */
	uint64_t ip, period, cgroup;
	/**
	 * At a switch, the WKL_CALL_ARGUMENTS registers that pass a system call's first arguments;
	 * or NULL. They are arguments only if the thread sleeps inside a call.
	 */
	const uint64_t *arguments;
	/** The stack as a text trace has it, a frame a line; or NULL. */
	const char *printed_stack;
	/** The sample's other fields, or NULL. */
	const struct wkl_value *others;
	/** The nanoseconds that the readings have counted for, or zero. */
	uint64_t time_running;
	/** So many frames at the start of the stack are the kernel's. */
	uint32_t kernel_depth;
	enum wkl_cpu_mode mode;
};

/** With its stack and arguments, which follow it in its arena. */
#define WKL_USUAL_SAMPLE_BYTES 256

struct wkl_event {
	int64_t time;
	const uint8_t *payload;
	/** NULL unless the type's subscription asks for it and the tracer has it. */
	const struct wkl_sample *sample;
	uint32_t payload_size;
	/** The thread that was on the CPU, as the recorder numbers it; 0 is idle. */
	int32_t pid, tid;
	int16_t cpu;
	/** Indexes wkl_source.types. */
	uint16_t type;
	/** enum wkl_context */
	uint8_t context;
};

enum wkl_field_kind {
	/** Of 1, 2, 4 or 8 bytes. */
	WKL_FIELD_INTEGER,
	/** Ends at the first NUL, if there is one. */
	WKL_FIELD_TEXT,
	/** Integers of `element_size` bytes. */
	WKL_FIELD_ARRAY,
	/** A double. */
	WKL_FIELD_REAL,
};

enum wkl_field_place {
	/** The value is the `size` bytes at `offset`. */
	WKL_PLACE_FIXED,
	/** It runs from `offset` to the end of the payload. */
	WKL_PLACE_REST,
	/** A u32 at `offset` gives its offset (low half) and length (high half). */
	WKL_PLACE_DATA_LOC,
	/** The same, with the offset counted from the end of that u32. */
	WKL_PLACE_REL_LOC,
	/** Two u32 at `offset` give its offset and length. */
	WKL_PLACE_SPAN,
};

struct wkl_field {
	/** A member of a nested structure has a dotted name. */
	char *name;
	uint32_t offset, size;
	/** If only some events have the field: 1 + the offset of a byte that is then not zero. */
	uint32_t guard;
	enum wkl_field_kind kind;
	enum wkl_field_place place;
	uint8_t element_size;
	bool is_signed, swap, hex;
	/** The tracer's own header, such as `common_pid`: readable, but in no description. */
	bool common;
	/** A consumer reads it. Readers that build flat records may leave the others unset. */
	bool subscribed;
};

/** What a tracer's own records mean. Field names are those that a reader must give them. */
enum wkl_role {
	/** A tracepoint or a sample; `kernel/` knows its meaning by name. */
	WKL_ROLE_EVENT,
	/** The event's thread gets, gives up or is forced off its CPU. */
	WKL_ROLE_SWITCH_IN,
	WKL_ROLE_SWITCH_OUT,
	WKL_ROLE_SWITCH_PREEMPT,
	/** The payload is a struct wkl_loss, and the time is its start. */
	WKL_ROLE_LOSS,
	/** A thread's name: `tid`, `comm` and perhaps `pid`. The second kind was set by exec. */
	WKL_ROLE_NAME,
	WKL_ROLE_EXEC_NAME,
	/** `pid`, `tid`, `ppid`, `ptid`, and perhaps perf's `misc` bits. */
	WKL_ROLE_FORK,
	WKL_ROLE_EXIT,
	/** `id`, `path` */
	WKL_ROLE_CGROUP,
	/**
	 * `pid`, `addr`, `len`, `pgoff`, `filename`, and perf's `misc` bits. Perhaps `identity`,
	 * which holds a build id or an inode number as in PERF_RECORD_MMAP2.
	 */
	WKL_ROLE_MAP,
	/** Code that the kernel made or dropped: `addr`, `len`, `flags`, `name`. */
	WKL_ROLE_KERNEL_CODE,
	/** Any other bookkeeping. */
	WKL_ROLE_OTHER,
};

enum wkl_subscription {
	/** Deliver the events, with the fields that are marked as subscribed. */
	WKL_SUBSCRIBE_EVENTS = 1,
	/** Fill in wkl_event.sample, but for its `others`. */
	WKL_SUBSCRIBE_SAMPLES = 2,
	/** Keep everything, for wkl_event_describe(). Comes with both of the above. */
	WKL_SUBSCRIBE_EVERYTHING = 4,
	/** Fill in wkl_event.sample, if the tracer notes cgroups: at least its `cgroup`. */
	WKL_SUBSCRIBE_CGROUPS = 8,
};

/** How perf programmed an event. All zeros for another tracer's. */
struct wkl_counter_setup {
	bool is_known;
	/** Its samples have an `ip`; they have readings. */
	bool has_ip, reads_counters;
	/** perf_event_attr's bits, lowest first: user, kernel, hypervisor, host and idle. */
	uint8_t excludes;
	/** In a group, its leader's type comes so many before its own. */
	uint16_t after_leader;
	uint32_t type;
	uint64_t config;
	/** The name of the PMU that has this `type`, or NULL. The source owns it. */
	const char *pmu;
};

struct wkl_event_type {
	/** As the recorder names it, such as "sched:sched_switch". */
	char *name;
	enum wkl_role role;
	WKL_ARRAY(struct wkl_field) fields;
	uint32_t fixed_size;
	/** For a tracepoint with a format text: its name there, its `ID:` and its `print fmt:`. */
	char *tracepoint;
	uint64_t tracepoint_id;
	char *print_format;
	/** False for a type that the file describes although it was not enabled. */
	bool recorded;
	/** A program emitted it: its pid and tid, if any, are those of its own PID namespace. */
	bool user_space;
	/** Among several traces: the one that it belongs to, and that one's host. */
	uint8_t input, host;
	/** That trace. */
	const struct wkl_source *source;
	struct wkl_counter_setup counter;
	/** enum wkl_subscription bits; 0 lets the reader skip these events. */
	unsigned subscription;
	/** Replaces the plain list of fields in descriptions, for nested or self-describing
	 * payloads. */
	void (*describe)(const struct wkl_event_type *type, const struct wkl_event *event,
			 struct wkl_values *values);
	/** The reader's own. */
	void *reader_data;
};

struct wkl_event_type *wkl_event_type_new(const char *name, enum wkl_role role);
void wkl_event_type_free(struct wkl_event_type *type);
WKL_DEFINE_AUTO(wkl_event_type)
/** Removes the fields and all else that a format text gave it. */
void wkl_event_type_clear_format(struct wkl_event_type *type);

/** Copies @p field and @p name, and extends `fixed_size`. False if memory ran out. */
bool wkl_event_type_add_field(struct wkl_event_type *type, const char *name,
			      struct wkl_field field);
/** NULL if there is none of that name. */
struct wkl_field *wkl_event_type_field(const struct wkl_event_type *type, const char *name);
/** The same, but NULL unless it is of this kind. */
struct wkl_field *wkl_event_type_field_as(const struct wkl_event_type *type, const char *name,
					  enum wkl_field_kind kind);
/** The name without its system or provider: "sched_switch". */
const char *wkl_event_type_short_name(const struct wkl_event_type *type);

/** Whether its name, whole or short, is one of these names or globs. */
bool wkl_event_type_is_among(const struct wkl_event_type *type, GStrv patterns);

/** Adds the event's fields to @p values. */
void wkl_event_describe(const struct wkl_event_type *type, const struct wkl_event *event,
			struct wkl_values *values);
void wkl_field_describe(const struct wkl_field *field, const struct wkl_event *event,
			struct wkl_values *values);

/** The context that a tracepoint's `common_flags` shows. */
WKL_HOT enum wkl_context wkl_context_from_flags(uint8_t flags)
{
	enum {
		HARDIRQ = 0x08,
		SOFTIRQ = 0x10,
		NMI = 0x40
	};

	// By arithmetic: a branch on it would be mispredicted.
	return WKL_CONTEXT_THREAD + !!(flags & (SOFTIRQ | HARDIRQ | NMI)) +
	       !!(flags & (HARDIRQ | NMI));
}

WKL_HOT int64_t wkl_load_integer(const uint8_t *bytes, uint32_t size, bool is_signed, bool swap)
{
	if (size == 4)
		return is_signed ? (int64_t)(int32_t)wkl_load_u32(bytes, swap)
				 : (int64_t)wkl_load_u32(bytes, swap);
	if (size == 8)
		return (int64_t)wkl_load_u64(bytes, swap);
	if (size == 2)
		return is_signed ? (int16_t)wkl_load_u16(bytes, swap) : wkl_load_u16(bytes, swap);
	return is_signed ? (int8_t)*bytes : *bytes;
}

WKL_HOT bool wkl_field_is_present(const struct wkl_field *field, const struct wkl_event *event)
{
	return !field->guard || event->payload[field->guard - 1];
}

/** Reads a WKL_FIELD_INTEGER. */
WKL_HOT int64_t wkl_field_integer(const struct wkl_field *field, const struct wkl_event *event)
{
	return wkl_load_integer(event->payload + field->offset, field->size, field->is_signed,
				field->swap);
}

struct wkl_bytes {
	const uint8_t *start;
	uint32_t size;
};

/** Finds a text or an array. One that points outside its payload is empty. */
WKL_HOT struct wkl_bytes wkl_field_bytes(const struct wkl_field *field,
					 const struct wkl_event *event)
{
	const uint8_t *at = event->payload + field->offset;
	uint32_t offset, size;

	if (G_LIKELY(field->place == WKL_PLACE_FIXED))
		return (struct wkl_bytes){ at, field->size };
	if (field->place == WKL_PLACE_REST)
		return (struct wkl_bytes){ at, event->payload_size - field->offset };

	offset = wkl_load_u32(at, field->swap);
	if (field->place == WKL_PLACE_SPAN) {
		size = wkl_load_u32(at + 4, field->swap);
	} else {
		size = offset >> 16;
		offset = (offset & 0xffff) +
			 (field->place == WKL_PLACE_REL_LOC ? field->offset + 4 : 0);
	}
	if ((uint64_t)offset + size > event->payload_size)
		return (struct wkl_bytes){ at, 0 };
	return (struct wkl_bytes){ event->payload + offset, size };
}
