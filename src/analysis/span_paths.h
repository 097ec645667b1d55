/**
 * @file
 * Sets the paths of the slowest spans beside those of typical ones. The typical spans are the
 * middle half, by duration, of those that are not among the slowest.
 */
#pragma once

#include "analysis/path_summary.h"
#include "analysis/spans.h"

struct wkl_span_sample {
	size_t count;
	int64_t total;
};

struct wkl_span_comparison {
	struct wkl_span_sample slow, typical;
};

/**
 * Adds the paths of the @p slow slowest spans to an open @p summary, and typical ones as its
 * baseline. It drops some of @p spans, and leaves the slowest first.
 */
struct wkl_error *wkl_spans_compare(struct wkl_graph *graph, struct wkl_spans *spans, size_t slow,
				    enum wkl_walk walk, struct wkl_path_summary *summary,
				    struct wkl_span_comparison *comparison);
