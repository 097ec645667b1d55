/**
 * @file
 * The columns that start an event's line.
 *
 * The first is a thread's name, which may hold anything. So a line is read from the colon after
 * its time: backwards for the flags, the CPU and the ids, and forwards for the event's name.
 */
#pragma once

#include "event/event.h"
#include "readers/text/words.h"

enum wkl_dialect {
	/** `name-12 (12) [003] d..2. 5.000001: event: ...`, or `name-12 3d..2. 5us: event: ...` */
	WKL_DIALECT_FTRACE,
	/** `name 12/12 [003] 5.000001: period system:event: ...` */
	WKL_DIALECT_PERF,
};

struct wkl_line {
	/** Without the white space at its end. */
	const char *start, *end;
	bool is_event;

	/* The rest is set for events. */
	/** The time has no unit. */
	bool in_ticks;
	bool has_period;
	/** enum wkl_context */
	uint8_t context;
	int32_t cpu, pid, tid;
	int64_t time;
	uint64_t period;
	/** With any padding before it. */
	const char *comm, *comm_end;
	/** The type's name is the prefix, and then the text from `name` to `name_end`. */
	const char *name_prefix, *name, *name_end;
	/** A 64-bit hash of that name, which stands for it. */
	uint64_t key;
	/** Runs to `end`. Spaces before it are skipped. */
	const char *payload;
	/** For `perf script`: the lines of its call chain. */
	const char *frames, *frames_end;
};

/** Longer lines are not understood. */
#define WKL_MAX_LINE_SIZE 65536

typedef uint8_t wkl_byte_vector __attribute__((vector_size(16)));

/**
 * The shape of the last line's CPU, flags and time. The next line mostly has the same, and then
 * these need no search. All zeros fits no line.
 */
struct wkl_columns {
	/** The least value of each byte up to the space after the colon, and its range. */
	wkl_byte_vector least[2], range[2];
	/** For the eight bytes that end with each number. */
	uint64_t cpu_mask, seconds_mask, fraction_mask;
	uint32_t fraction_scale, ninth_digit_scale;
	/** From the line's start. */
	uint16_t colon;
	/** Distances back from the colon. */
	uint8_t cpu_start, cpu_end, flags, point;
	uint8_t flag_count;
};

/** Given `start` and `end`, sets the rest. */
void wkl_line_parse(struct wkl_line *line, enum wkl_dialect dialect, struct wkl_columns *columns);
/** The caller frees it. */
char *wkl_line_type_name(const struct wkl_line *line);
/** How many of the spaces before the payload are more than its printer pads with. */
size_t wkl_line_payload_indent(const struct wkl_line *line, enum wkl_dialect dialect);
/** The thread's name without padding, or an empty text if the printer did not know it. */
struct wkl_bytes wkl_line_comm(const struct wkl_line *line);
