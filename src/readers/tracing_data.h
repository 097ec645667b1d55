/**
 * @file
 * The kernel's description of its tracepoints, as perf.data and trace.dat both embed it.
 *
 * A file may describe thousands of tracepoints and use five, so formats are only located here, and
 * parsed when a reader asks for one.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "event/event.h"

struct wkl_tracepoint_format {
	char *system, *text;
};

/** All zeros is empty. */
struct wkl_tracing_data {
	/** From the preamble. */
	char *version;
	bool swap;
	uint8_t long_size;
	uint32_t page_size;
	/** The text that describes a ring-buffer page. */
	char *header_page;
	WKL_ARRAY(struct wkl_tracepoint_format) formats;
	/** From a format's `ID:` to 1 + its place in `formats`. */
	struct wkl_map by_id;
};

/** Whether @p bytes start with the preamble's magic. */
bool wkl_tracing_data_recognise(const uint8_t *bytes, size_t size);

/*
 * Each of these reads one part. They leave an overrun for the caller to find in the cursor.
 * The preamble sets the cursor's byte order.
 */
void wkl_tracing_data_read_preamble(struct wkl_tracing_data *data, struct wkl_cursor *cursor);
void wkl_tracing_data_read_headers(struct wkl_tracing_data *data, struct wkl_cursor *cursor);
struct wkl_error *wkl_tracing_data_read_ftrace_formats(struct wkl_tracing_data *data,
						       struct wkl_cursor *cursor);
struct wkl_error *wkl_tracing_data_read_event_formats(struct wkl_tracing_data *data,
						      struct wkl_cursor *cursor);

/** All four parts, in that order. */
struct wkl_error *wkl_tracing_data_read(struct wkl_tracing_data *data, struct wkl_cursor *cursor);
void wkl_tracing_data_clear(struct wkl_tracing_data *data);

/** NULL if no format has that `ID:`. */
const struct wkl_tracepoint_format *wkl_tracing_data_find(const struct wkl_tracing_data *data,
							  uint64_t id);

/** Gives @p type, which has no fields yet, the format's fields, tracepoint name, id and print
 * format. */
struct wkl_error *wkl_tracing_data_parse(const struct wkl_tracing_data *data,
					 const struct wkl_tracepoint_format *format,
					 struct wkl_event_type *type);
