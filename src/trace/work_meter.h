/**
 * @file
 * Turns the counters that samples read into work, and finds which run it belongs to.
 */
#pragma once

#include "counts/work.h"
#include "trace/trace.h"

/** What one sample counted since the one before it on its stream. */
struct wkl_counted {
	/** When that was; WKL_NO_TIME for the first. */
	int64_t start;
	/** One for each reading. NULL if the event has none, or samples may be missing between. */
	const uint64_t *counts;
	struct wkl_work work;
};

struct wkl_work_meter;

/** Whether the trace reads counters at its switches that give IPC or MHz. */
bool wkl_trace_counts_work(const struct wkl_trace *trace);

/** Borrows both. @p frequency may be NULL. */
struct wkl_error *wkl_work_meter_new(const struct wkl_trace *trace,
				     struct wkl_frequency_meter *frequency,
				     struct wkl_work_meter **meter);
void wkl_work_meter_free(struct wkl_work_meter *meter);
WKL_DEFINE_AUTO(wkl_work_meter)

/** Subscribes to the samples that read counters: all, or only switches. */
void wkl_work_meter_subscribe(struct wkl_work_meter *meter, bool only_switches);
/** Takes every event that has a sample, in time order. @p counted lasts until the next call. */
struct wkl_error *wkl_work_meter_take(struct wkl_work_meter *meter,
				      const struct wkl_observation *seen,
				      const struct wkl_counted **counted);
/** For an interval that has just ended. NULL unless it is a whole run that was counted. */
const struct wkl_work *wkl_work_meter_run(struct wkl_work_meter *meter,
					  const struct wkl_interval *run);

/** Finds the reference rates in a pass of its own. It drops all subscriptions. */
struct wkl_error *wkl_trace_settle_rates(struct wkl_trace *trace,
					 struct wkl_frequency_meter *meter);
