/**
 * @file
 * The spans of a graph: the links of its span rules, markers and requests.
 */
#pragma once

#include "base/map.h"
#include "graph/graph.h"
#include "trace/selection.h"
#include "trace/window.h"

struct wkl_span {
	int64_t start, end;
	/** Objects, as in struct wkl_link. */
	uint32_t first, last;
	/** `name` and `key` are indexes of the graph's texts; the key is 0 if there is none. */
	uint32_t name : 31, is_request : 1;
	uint32_t key;
};

/** All zeros is empty. */
struct wkl_spans {
	/** By start. */
	WKL_ARRAY(struct wkl_span) list;
	/** All that spans of the graph can have, and whether the one asked for is among them. */
	WKL_ARRAY(uint32_t) names;
	bool has_name;
	/** Some in the list are requests on TCP connections. */
	bool has_requests;
	/** From the name of such requests to the first thread that serves one. */
	struct wkl_map servers;
};

/** Starts afresh with those called @p name, or all for NULL, with a selected thread at an end. */
struct wkl_error *wkl_spans_find(struct wkl_spans *spans, struct wkl_graph *graph, const char *name,
				 struct wkl_window window, const struct wkl_selection *selection);
void wkl_spans_clear(struct wkl_spans *spans);

static inline int64_t wkl_span_duration(const struct wkl_span *span)
{
	return span->end - span->start;
}

/** A span's path goes back from where it ended; if that is no thread, from where it began. */
static inline uint32_t wkl_span_thread(const struct wkl_span *span)
{
	if (wkl_object_kind(span->last) == WKL_OBJECT_THREAD && span->last != WKL_IDLE)
		return span->last;
	return wkl_object_kind(span->first) == WKL_OBJECT_THREAD ? span->first : WKL_IDLE;
}

/**
 * Puts the longest first; equal ones go by their start. Only those at the rising @p ranks of that
 * order are sure to be kept, and each rank becomes that span's place in the list.
 */
struct wkl_error *wkl_spans_keep_ranks(struct wkl_spans *spans, size_t *ranks, size_t count);
