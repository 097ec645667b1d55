/**
 * @file
 * Several traces as one: trace_set.c assigns them to hosts and fits the clocks, and combined.c
 * makes the source that gives all their events on the first trace's clock.
 */
#pragma once

#include "sync/sync.h"
#include "trace/trace.h"

#define WKL_MAX_INPUTS WKL_MAX_HOSTS

struct wkl_input {
	/** It describes the file as it is: with its own times and CPU numbers. */
	struct wkl_trace *trace;
	uint8_t host;
	/** Its events tell what the host's threads did; other traces of it only add to that. */
	bool leads;
	/** From its own clock to its host's, and to the first host's. */
	struct wkl_clock_map to_host, to_first;
	/** Where its types and blocks begin among those of the combined source. */
	size_t first_type, first_block;
};

struct wkl_trace_set {
	WKL_ARRAY(struct wkl_input) inputs;
	/** By host. */
	WKL_ARRAY(struct wkl_host_clock) clocks;
	WKL_ARRAY(struct wkl_source) views;
	/** By input. */
	WKL_ARRAY(struct wkl_survey_part) parts;
	/** On clocks that may be wrong. */
	GArray *clock_diagnostics;
};

struct wkl_trace_set_options {
	/** Ending with NULL. One alone is opened as it is, with no set. */
	const char *const *paths;
	const char *formats_from;
	bool same_host;
	/** Their matches help to fit the clocks. It may be NULL. */
	const struct wkl_rules *rules;
};

struct wkl_error *wkl_trace_open_set(const struct wkl_trace_set_options *options,
				     struct wkl_pool *pool, struct wkl_trace **trace);
void wkl_trace_set_free(struct wkl_trace_set *set);

/* combined.c */
/** An empty source. It borrows the inputs' event types once it is filled. */
struct wkl_source *wkl_combined_new(const struct wkl_trace_set *set, const char *name);
/** Needs the source's hosts and the inputs' clocks. Also makes the views and the survey. */
struct wkl_error *wkl_combined_fill(struct wkl_trace *trace);
