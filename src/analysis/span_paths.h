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
	/** All the slowest; those of them that were walked; and the typical ones that were. */
	struct wkl_span_sample slowest, slow, typical;
};

struct wkl_span_choice {
	/** How many are the slowest. */
	size_t slow;
	enum wkl_walk walk;
	enum wkl_grouping by;
};

/**
 * Finds the waits of an empty @p causes, adds the paths of the slowest spans to it and typical ones
 * as its baseline, and sums them up. It drops some of @p spans, and leaves the slowest first.
 */
struct wkl_error *wkl_spans_compare(struct wkl_graph *graph, struct wkl_stack_resolver *resolver,
				    struct wkl_spans *spans, const struct wkl_span_choice *choice,
				    struct wkl_path_causes *causes,
				    struct wkl_path_summary *summary,
				    struct wkl_span_comparison *comparison);
