/**
 * @file
 * What is guessed about counts where a file does not say, and on what evidence.
 * tests/unit/test_heuristics.c has, for each guess, a case where it must not fire.
 */
#pragma once

#include "base/number.h"

#include <math.h>

/**
 * Whether a clock with no unit is in milliseconds, as in old versions, and not in nanoseconds. A
 * clock counts about as long as it runs; without that time, only milliseconds have a fraction.
 */
static inline bool wkl_guess_milliseconds(double value, double running_ns, bool has_fraction)
{
	return running_ns > 0 ? value * 1000 < running_ns : has_fraction;
}

/**
 * perf prints no groups, but their members are multiplexed as one. So events are taken for a group
 * if they first fall short of 100% in the same frame and scope, and have the same key. 0 for none.
 */
static inline long wkl_guess_group_key(double running_percent)
{
	return running_percent > 0 && running_percent < 100 ? MAX(lround(running_percent * 100), 1)
							    : 0;
}

/** Whether perf's rounded "CPUs utilized" bound the elapsed time to within 1% either way. */
static inline bool wkl_guess_elapsed_is_known(double least, double most)
{
	return !(most - least > 0.02 * least);
}

/**
 * Whether a file starts in the middle of a log: its first time is far beyond the longest interval
 * that its "CPUs utilized" allow. A real first interval ends only a little late.
 */
static inline bool wkl_guess_log_is_cut(double first_time_ns, double longest_ns)
{
	return first_time_ns > 1.5 * longest_ns + 0.1 * WKL_SECOND;
}

/** From 6.19 on perf's defaults are metrics, and it adds a duration_time event for each of them. */
static inline bool wkl_guess_default_metrics(size_t duration_events)
{
	return duration_events > 1;
}

/** Whether a span shows the TSC's rate. Counters are not read at one instant, which skews short
 * ones. */
static inline bool wkl_guess_span_shows_rate(double nanoseconds)
{
	return nanoseconds >= WKL_MILLISECOND;
}

/** The TSC's rate is constant, so a span 2% off the median had a counter that was not counting. */
static inline bool wkl_guess_counter_paused(double hz, double median_hz)
{
	return fabs(hz - median_hz) > median_hz * 0.02;
}
