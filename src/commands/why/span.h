/**
 * @file
 * The slowest spans beside typical ones: for `why --span`, and for the heavy tails in plain `why`.
 */
#pragma once

#include "analysis/span_paths.h"
#include "analysis/tails.h"
#include "commands/why/why.h"

struct wkl_why_spans {
	struct wkl_why *why;
	/** Those that are compared, and some others, of `span_count` in all. */
	struct wkl_spans spans;
	size_t span_count;
	struct wkl_span_comparison samples;
};

/** Compares the spans that the options of its `why` name. It starts afresh. */
struct wkl_error *wkl_why_compare_spans(struct wkl_why_spans *comparison, struct wkl_graph *graph);
/** How much longer the slow spans take on average: in one row, or with NULL in all. */
int64_t wkl_why_excess(const struct wkl_why_spans *comparison, const struct wkl_path_row *row);
struct wkl_path_row *wkl_why_largest_row(const struct wkl_why_spans *comparison);
/** Sets @p sentence to a new string on what most sets the slowest apart, or to NULL if nothing. */
struct wkl_error *wkl_why_word_difference(const struct wkl_why_spans *comparison, char **sentence);

/** A port's heavy tail, as a finding. */
struct wkl_why_tail {
	struct wkl_tail tail;
	struct wkl_why_options options;
	struct wkl_why why;
	struct wkl_why_spans comparison;
	char *sentence;
};

/** Sets @p tails to a new array of struct wkl_why_tail, for the first @p most of those @p found. */
struct wkl_error *wkl_why_find_tails(struct wkl_run *run, struct wkl_graph *graph,
				     const struct wkl_tails *found, size_t most, GPtrArray **tails);
/** The time by which its slowest requests together exceed typical ones. */
int64_t wkl_why_tail_time(const struct wkl_why_tail *tail);
struct wkl_error *wkl_why_say_tail(struct wkl_why_tail *tail, size_t number);
