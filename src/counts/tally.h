/**
 * @file
 * From the kernel's readings to counts: differences between intervals, scaling for multiplexing,
 * sums over scopes, and the mean and variance of runs.
 *
 *     wkl_tally_begin();  wkl_tally_interval() or wkl_tally_run(), many times;  wkl_tally_end();
 */
#pragma once

#include "base/cleanup.h"
#include "counts/counts.h"

/** Where a counter is read: a CPU, a thread, or a thread on a CPU. What is not known is -1. */
struct wkl_counter_place {
	int32_t cpu, tid;
	/** May be NULL. */
	const char *comm;
	int32_t socket, die, cluster, core, node, cache_level, cache;
};

/** Running totals as the kernel gives them. All zeros is a counter that is absent there. */
struct wkl_counter_reading {
	uint64_t value, enabled, running;
	/** COUNTED for whatever was read, even if it never ran. */
	enum wkl_count_state state;
};

/** Borrowed, with all that it points to, until wkl_tally_end(). */
struct wkl_tally_plan {
	/** As in struct wkl_count_series. */
	const char *title;
	const struct wkl_counter *counters;
	size_t counter_count;
	const struct wkl_counter_place *places;
	size_t place_count;
	enum wkl_aggregation aggregation;
	bool has_intervals;
	/** Several runs will follow. */
	bool repeats;
	/** Leaves multiplexed counts as they were read. */
	bool unscaled;
};

/** Whether each of the places tells which scope it is in. */
bool wkl_places_split_by(const struct wkl_counter_place *places, size_t count,
			 enum wkl_aggregation aggregation);

struct wkl_tally;

struct wkl_tally *wkl_tally_new(struct wkl_count_consumer *consumer);
void wkl_tally_free(struct wkl_tally *tally);
WKL_DEFINE_AUTO(wkl_tally)

/** Call it before counting starts: it refuses a metric or an aggregation that cannot be had. */
struct wkl_error *wkl_tally_begin(struct wkl_tally *tally, const struct wkl_tally_plan *plan);
/**
 * Passes on the interval that ends @p time nanoseconds after counting began.
 * A reading is at `readings[counter * place_count + place]`.
 */
struct wkl_error *wkl_tally_interval(struct wkl_tally *tally,
				     const struct wkl_counter_reading *readings, int64_t time);
/**
 * Ends a run, whose readings began at zero. With intervals it passes nothing on, so give the
 * last, shorter interval to wkl_tally_interval() first.
 */
struct wkl_error *wkl_tally_run(struct wkl_tally *tally, const struct wkl_counter_reading *readings,
				const struct wkl_run_times *times);
/** The means start afresh. */
void wkl_tally_forget_runs(struct wkl_tally *tally);
/** Passes on the run, or the mean of the runs. */
struct wkl_error *wkl_tally_end(struct wkl_tally *tally);
