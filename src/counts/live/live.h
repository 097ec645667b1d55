/**
 * @file
 * Counts events as they happen, through perf_event_open, and feeds the readings to a tally.
 */
#pragma once

#include "counts/tally.h"

/** All zeros is the defaults. */
struct wkl_live_request {
	/** Ends with NULL. With no other target it is counted; with one, it sets the length. */
	char *const *command;
	/** Comma lists, or NULL. */
	char *events, *pids, *tids, *cpus;
	bool all_cpus, no_inherit;
	/** How many times -d was given. */
	uint8_t detail;
	/** In milliseconds; 0 for none. */
	int64_t interval, delay, timeout;
	/** 0 for no limit. */
	int64_t most_intervals;
	/** How many runs follow the first; -1 for as many as fit before a signal. */
	int64_t more_runs;
	enum wkl_aggregation aggregation;
	bool unscaled;
	/** Optional. They get sentences on what limits the counts, and on each event's encoding. */
	void (*note)(const char *sentence), (*explain)(const char *sentence);
};

/** What became of the command: of the last run that failed, if any did. */
struct wkl_live_outcome {
	/** As wait() gives it; 0 if there was no command, or if a limit of the request ended it. */
	int wait_status;
	/** The errno for which it could not be started, or 0. */
	int start_failure;
	/** The runs that were made, but for an interrupted one after the first. */
	int64_t runs;
	/** Those of them that failed. They are left out of the counts, unless all did. */
	int64_t failed_runs;
};

/**
 * Counts until the command or the tasks end, or a limit is reached.
 *
 * SIGINT, SIGTERM and SIGHUP go on to the command or, without one, end the counting. They stay
 * blocked afterwards, so that the results can be written. The process must have one thread.
 */
struct wkl_error *wkl_live_count(const struct wkl_live_request *request, struct wkl_tally *tally,
				 struct wkl_live_outcome *outcome);
