/**
 * @file
 * The one table of metrics. A metric gives a value or NAN, and knows nothing of layout.
 *
 * Which metrics a list of counters has follows from the list alone, so a metric that has no value
 * in some interval or scope keeps its place.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "counts/counter.h"

#define WKL_METRIC_INPUTS 4

/** What formulas need besides counts. NAN is unknown. */
struct wkl_metric_basis {
	double elapsed_ns;
	/** The rate of ref-cycles and mperf. */
	double reference_hz;
	/** How long the metric's own counter was enabled, summed over CPUs; it may be left 0. */
	double enabled_ns;
	/** Those of the metric's own count; they may be left 0. */
	struct wkl_stated_metrics stated;
	double stated_cpus;
};

/** The label of a rate or a miss ratio means little without its event's name. */
enum wkl_metric_kind {
	WKL_METRIC_PLAIN,
	WKL_METRIC_RATE,
	WKL_METRIC_MISS_RATIO,
};

struct wkl_metric {
	/** For programs, in snake_case; and perf's label, for people. */
	const char *name, *label;
	/** The first is the event that it is shown beside. */
	enum wkl_counter_kind inputs[WKL_METRIC_INPUTS];
	/** NULL for a metric of the user's, or one that a saved file states. */
	double (*formula)(const double *inputs, const struct wkl_metric_basis *basis);
	int decimals;
	/** People see a % after the value. */
	bool percent;
	/** Above these it is poor, bad and very bad; zeros if it has none. */
	double thresholds[3];
	enum wkl_metric_kind kind;
};

/** Any event for each second of CPU time. */
extern const struct wkl_metric *const wkl_rate_metric;
/** FREQ MHz, Bzy_MHz, Busy% and CORE_BUSY%, which samples have too. */
extern const struct wkl_metric *const wkl_freq_metric,
	*const wkl_busy_mhz_metric, *const wkl_busy_metric, *const wkl_core_busy_metric;

/** The first metric that is shown beside such an event. */
const struct wkl_metric *wkl_metric_beside(enum wkl_counter_kind kind);

/** A metric, and the counters that feed it. */
struct wkl_bound_metric {
	const struct wkl_metric *metric;
	/** Places in the list of counters, or -1. The first is the one that it is shown beside. */
	int inputs[WKL_METRIC_INPUTS];
	/** The list has the events that it needs. */
	bool complete;
	/** What the first input is multiplied by. */
	double scale;
	/** Set for a metric of the user's. */
	const struct wkl_expression *expression;
};

/** All zeros is an empty set. */
struct wkl_metrics {
	/** In the order of their counters; each counter has at least one. */
	WKL_ARRAY(struct wkl_bound_metric) bound;
	GPtrArray *owned;
};

/**
 * @p definitions is NULL, or lines of `name=expression`. @p has_reference says that the basis will
 * have a reference rate. Clear the set even on failure.
 */
struct wkl_error *wkl_metrics_bind(struct wkl_metrics *metrics, const struct wkl_counter *counters,
				   size_t count, const char *definitions, bool has_reference);
void wkl_metrics_clear(struct wkl_metrics *metrics);

/** @p counts has one for each counter, before its `scale` (so clocks are in ns), or NAN. */
double wkl_metric_value(const struct wkl_bound_metric *bound, const double *counts,
			const struct wkl_metric_basis *basis);
bool wkl_metric_needs_reference(const struct wkl_metric *metric);
/** How many of its thresholds @p value is above: 0 to 3. */
int wkl_metric_severity(const struct wkl_metric *metric, double value);
