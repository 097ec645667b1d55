/**
 * @file
 * Counts as they are shown: scaled, and summed over each scope. They come a frame at a time.
 */
#pragma once

#include "base/error.h"
#include "counts/counter.h"

/** For a time that is not known. */
#define WKL_UNTIMED (-1)

enum wkl_aggregation {
	WKL_AGGREGATE_ALL,
	WKL_AGGREGATE_CPU,
	WKL_AGGREGATE_THREAD,
	WKL_AGGREGATE_CORE,
	WKL_AGGREGATE_CLUSTER,
	WKL_AGGREGATE_CACHE,
	WKL_AGGREGATE_DIE,
	WKL_AGGREGATE_SOCKET,
	WKL_AGGREGATE_NODE,
	WKL_AGGREGATIONS
};

/** perf's word for each: "cpu", "thread", "core"; "" for the first. */
extern const char *const wkl_aggregation_names[WKL_AGGREGATIONS];

enum wkl_count_state {
	/** The counter does not exist there, as with an event of the other kind of core. */
	WKL_COUNT_ABSENT,
	WKL_COUNT_COUNTED,
	WKL_COUNT_NOT_COUNTED,
	WKL_COUNT_NOT_SUPPORTED,
	/** That of a WKL_COUNTER_METRIC_GROUP. */
	WKL_COUNT_METRICS_ONLY,
};

/** What is not known is NAN. */
struct wkl_count {
	/** Places in the counters and in the scopes. */
	uint32_t counter, scope;
	enum wkl_count_state state;
	/** How many CPUs it sums. */
	uint32_t cpus;
	/** Before the counter's `scale`. */
	double value;
	double running_ns, running_percent;
	/** The standard error of the mean of several runs, in percent of the mean. */
	double variance;
	struct wkl_stated_metrics stated;
	/** A clock's CPUs utilized as a saved file states it, if above 0. */
	double stated_cpus;
};

/** In nanoseconds, or WKL_UNTIMED. */
struct wkl_run_times {
	int64_t elapsed, user, system;
};

/** What a series of frames is about. A file can hold several series. */
struct wkl_count_series {
	/** Such as "'make -j4'" or "'system wide'"; NULL if not known. */
	const char *title;
	const struct wkl_counter *counters;
	size_t counter_count;
	enum wkl_aggregation aggregation;
	/** Such as "CPU3" or "S0-D0-C1"; one empty name if all is summed. */
	const char *const *scopes;
	size_t scope_count;
	bool has_intervals, has_variance;
};

/** One interval, one whole run, or the mean of several. */
struct wkl_count_frame {
	/** The end of the interval, from the start of counting; else WKL_UNTIMED. */
	int64_t time;
	/** For an interval, `elapsed` is its own length. */
	struct wkl_run_times times;
	/** As a count's `variance`. */
	double elapsed_variance;
	/** 0 if not known. */
	uint32_t runs;
	/** By scope, then by counter. None is absent. */
	const struct wkl_count *counts;
	size_t count;
	/** The file has no elapsed time, but a rounded figure that tells it. */
	bool elapsed_is_inferred;
};

/** An implementation embeds this as its first member. A series lasts until its end. */
struct wkl_count_consumer {
	struct wkl_error *(*begin)(struct wkl_count_consumer *consumer,
				   const struct wkl_count_series *series);
	struct wkl_error *(*frame)(struct wkl_count_consumer *consumer,
				   const struct wkl_count_frame *frame);
	struct wkl_error *(*end)(struct wkl_count_consumer *consumer);
};
