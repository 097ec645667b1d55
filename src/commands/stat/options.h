/**
 * @file
 * `stat`: counts and their metrics, from a saved file or from whatever feeds a tally.
 */
#pragma once

#include "counts/tally.h"
#include "report/report.h"

struct wkl_stat_options {
	/** -A and --per-*, by enum wkl_aggregation. */
	bool per[WKL_AGGREGATIONS];
	/** perf's own layouts: -x and -j. */
	const char *separator;
	bool json;
	bool metric_only, unscaled, summary, no_csv_summary, no_big_numbers;
	char *metrics;
	/** If set, this gives the counts, from wkl_tally_begin() to _end(), and no file is read. */
	struct wkl_error *(*count)(void *context, struct wkl_tally *tally);
	void *context;
};

/** The one that the options ask for, or WKL_AGGREGATE_ALL. */
enum wkl_aggregation wkl_stat_aggregation(const struct wkl_stat_options *options);
