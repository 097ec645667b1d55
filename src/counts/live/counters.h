/**
 * @file
 * The open counters of one run: a file descriptor for each event at each place.
 */
#pragma once

#include "counts/live/events.h"
#include "counts/tally.h"

struct wkl_live_counters {
	/** Opening may change them: to user mode only, or out of a weak group. */
	struct wkl_live_events *events;
	const struct wkl_counter_place *places;
	size_t place_count;
	bool inherit, start_at_exec;

	/** These two are indexed by `event * place_count + place`. */
	int *descriptors;
	struct wkl_counter_reading *readings;
	/** For each event: the errno for which it is not supported, or 0. */
	int *refusals;
	/** Some event was cut down to user mode, for lack of privilege. */
	bool user_only;
};

/** Raises the limit on open files if it must. */
struct wkl_error *wkl_live_counters_open(struct wkl_live_counters *counters);
/** They can then be opened again. */
void wkl_live_counters_close(struct wkl_live_counters *counters);

void wkl_live_counters_enable(const struct wkl_live_counters *counters);
/** Brings `readings` up to date. */
void wkl_live_counters_read(struct wkl_live_counters *counters);
