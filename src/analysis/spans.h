/**
 * @file
 * The spans of a graph, for `wakeline spans` and `wakeline why --span`: the links of its span
 * rules and markers that lie in the run's window, with a selected thread at either end.
 */
#pragma once

#include "report/with_graph.h"

struct wkl_span {
	int64_t start, end;
	/** Objects, as in struct wkl_link. */
	uint32_t first, last;
	/** Indexes of the graph's texts; the key is 0 if there is none. */
	uint32_t name, key;
};

/** All zeros is empty. */
struct wkl_spans {
	/** By start. */
	WKL_ARRAY(struct wkl_span) list;
};

/**
 * Starts afresh with the spans called @p name, or all for NULL. Fails if the graph has no such
 * name, or if nothing could have given it a span.
 */
struct wkl_error *wkl_spans_find(struct wkl_spans *spans, const struct wkl_run *run,
				 struct wkl_graph *graph, const char *name);
void wkl_spans_clear(struct wkl_spans *spans);

static inline int64_t wkl_span_duration(const struct wkl_span *span)
{
	return span->end - span->start;
}

/**
 * Puts the longest first; equal ones go by their start. Only those at the rising @p ranks of that
 * order are sure to be kept, and each rank becomes that span's place in the list.
 */
struct wkl_error *wkl_spans_keep_ranks(struct wkl_spans *spans, size_t *ranks, size_t count);
