/**
 * @file
 * Which event a counter counts. Metrics go by this identity, never by the spelling of a name.
 */
#pragma once

#include "event/generic.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The events that some metric is about. */
enum wkl_counter_kind {
	WKL_COUNTER_OTHER,
	/** task-clock or cpu-clock. */
	WKL_COUNTER_CLOCK,
	WKL_COUNTER_CYCLES,
	WKL_COUNTER_INSTRUCTIONS,
	WKL_COUNTER_CACHE_REFERENCES,
	WKL_COUNTER_CACHE_MISSES,
	WKL_COUNTER_BRANCHES,
	WKL_COUNTER_BRANCH_MISSES,
	WKL_COUNTER_FRONTEND_STALLS,
	WKL_COUNTER_BACKEND_STALLS,
	WKL_COUNTER_REF_CYCLES,
	WKL_COUNTER_L1D_LOADS,
	WKL_COUNTER_L1D_MISSES,
	WKL_COUNTER_L1I_LOADS,
	WKL_COUNTER_L1I_MISSES,
	WKL_COUNTER_LLC_LOADS,
	WKL_COUNTER_LLC_MISSES,
	WKL_COUNTER_DTLB_LOADS,
	WKL_COUNTER_DTLB_MISSES,
	WKL_COUNTER_ITLB_LOADS,
	WKL_COUNTER_ITLB_MISSES,
	/** cycles-t, cycles-ct, tx-start and el-start. */
	WKL_COUNTER_TRANSACTION_CYCLES,
	WKL_COUNTER_COMMITTED_CYCLES,
	WKL_COUNTER_TRANSACTIONS,
	WKL_COUNTER_ELISIONS,
	WKL_COUNTER_TSC,
	WKL_COUNTER_APERF,
	WKL_COUNTER_MPERF,
	/** perf's duration_time, in nanoseconds. */
	WKL_COUNTER_DURATION,
	/** No event, but a heading in a saved file, such as TopdownL1. */
	WKL_COUNTER_METRIC_GROUP,
};

enum {
	WKL_EXCLUDES_USER = 1,
	WKL_EXCLUDES_KERNEL = 2,
	WKL_EXCLUDES_HYPERVISOR = 4,
	WKL_EXCLUDES_HOST = 8,
	WKL_EXCLUDES_IDLE = 16,
};

/** A metric as a saved file states it, which the counts alone do not give. */
struct wkl_stated_metric {
	/** Equal labels of a series are one string. */
	const char *label;
	double value;
	int decimals;
	bool percent;
};

struct wkl_stated_metrics {
	const struct wkl_stated_metric *items;
	size_t count;
};

/** It borrows its strings. */
struct wkl_counter {
	/** As it is shown. */
	const char *name;
	/** Of the count times `scale`; "" if there is none. */
	const char *unit;
	double scale;
	/** NULL if there is none. */
	const char *cgroup;
	enum wkl_counter_kind kind;
	/** The PMU that the name gives, such as cpu_atom; "" for the usual one. */
	char pmu[32];
	/** The PMU that a generic event's config gives on a hybrid CPU, or 0. */
	uint32_t pmu_type;
	unsigned excludes;
	/** The members of a group share a number above 0. */
	uint32_t group;
	/** Those that its counts come with; the values are of any one count. */
	struct wkl_stated_metrics stated;
};

/** By a name as perf writes it: `cycles:u`, `cpu_atom/branches/k`, `msr/tsc/`. */
struct wkl_counter wkl_counter_from_name(const char *name);
/**
 * The same, but a generic event's type and config decide, whatever it is called.
 * @p pmu is the name of the PMU that has this type, or NULL.
 */
struct wkl_counter wkl_counter_from_config(const char *name, uint32_t type, uint64_t config,
					   unsigned excludes, const char *pmu);
/** The same, with the type, config and exclusions of @p attr. */
struct wkl_counter wkl_counter_from_attr(const char *name, const struct perf_event_attr *attr,
					 const char *pmu);

/** Whether @p name is the counter's, or any name for its event without PMU and modifiers. */
bool wkl_counter_is_called(const struct wkl_counter *counter, const char *name);
/**
 * How well @p other goes with @p counter in one formula; higher is better, and 0 is not at all.
 * They must share cgroup, PMU and exclusions. A clock needs only the cgroup.
 */
int wkl_counter_affinity(const struct wkl_counter *counter, const struct wkl_counter *other);
/** The place of the best partner of this kind for @p counter, or -1. */
int wkl_counter_partner(const struct wkl_counter *counters, size_t count,
			const struct wkl_counter *counter, enum wkl_counter_kind kind);
