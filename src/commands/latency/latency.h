/**
 * @file
 * What the parts of `wakeline latency` share: latency.c runs the pass, tables.c writes the tables
 * by thread and by CPU, histogram.c the histogram, worst.c the longest delays, quotas.c tells
 * which of those were throttling, and from_graph.c does without the pass.
 */
#pragma once

#include "analysis/accounts.h"
#include "report/report.h"
#include "report/throttling.h"

struct wkl_latency_options {
	/** enum wkl_grouping, or WKL_NOT_GIVEN */
	int by;
	const char *sort;
	int64_t top, worst, over;
	bool histogram, intervals, errors;
};

struct wkl_latency {
	struct wkl_run *run;
	const struct wkl_latency_options *options;
	/** One of the two is NULL. */
	struct wkl_model *model;
	const struct wkl_graph *graph;
	/** The model's, or else `graph_threads`. */
	const struct wkl_thread *threads;
	struct wkl_thread *graph_threads;
	struct wkl_accounts accounts;
	const struct wkl_text *state_names[WKL_STATE_COUNT];
	struct wkl_arena arena;
};

/** @p kinds are those of the trace's events. */
void wkl_latency_note_limits(const struct wkl_run *run, uint64_t kinds);
void wkl_latency_note_missing_wakeups(const struct wkl_latency *latency, uint64_t kinds);
/** Writes the table of `--by` from the request's graph. */
struct wkl_error *wkl_latency_run_on_graph(struct wkl_latency *latency);

struct wkl_error *wkl_latency_write_histogram(const struct wkl_latency *latency);

struct wkl_error *wkl_latency_check_sort(const struct wkl_latency_options *options);
/** Merges accounts, so it comes after the histogram. */
struct wkl_error *wkl_latency_write_threads(struct wkl_latency *latency);
struct wkl_error *wkl_latency_write_cpus(struct wkl_latency *latency);

/** How many delays are to be kept. */
size_t wkl_latency_worst_limit(const struct wkl_latency *latency);
/** That of the thread's host, or NULL. */
const struct wkl_snapshot *wkl_latency_snapshot(const struct wkl_latency *latency, uint32_t thread);
/** Fills one of @p checks for each of the longest delays. */
struct wkl_error *wkl_latency_find_throttling(struct wkl_latency *latency,
					      struct wkl_throttling *checks);
struct wkl_error *wkl_latency_write_worst(struct wkl_latency *latency);
