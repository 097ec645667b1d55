/**
 * @file
 * Where to count: the CPUs with their topology, or the threads of some processes.
 */
#pragma once

#include "counts/tally.h"

/** All zeros is empty. */
struct wkl_target {
	/** Of struct wkl_counter_place, whose names it owns. */
	GArray *places;
	/** The processes or threads that were named and were alive when last seen, as ints. */
	GArray *watched;
	bool whole_processes;
	/** As in struct wkl_count_series. */
	char *title;
};

/** @p list NULL is all that are online. */
struct wkl_error *wkl_target_cpus(struct wkl_target *target, const char *list, bool with_topology);
/** @p ids is a comma list. */
struct wkl_error *wkl_target_tasks(struct wkl_target *target, const char *ids,
				   bool whole_processes);
void wkl_target_all_threads(struct wkl_target *target);
/** One place, whose `tid` is for the caller to set. */
void wkl_target_command(struct wkl_target *target, char *const *command);
void wkl_target_clear(struct wkl_target *target);

/** Whether all the tasks that were named have ended. False if none were. */
bool wkl_target_has_ended(struct wkl_target *target);
