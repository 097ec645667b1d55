/**
 * @file
 * Follows the limits and counters of the cgroups that have a limit, in version 2 or 1.
 */
#pragma once

#include "event/snapshot.h"

struct wkl_cgroup_log;

struct wkl_cgroup_log *wkl_cgroup_log_new(void);
void wkl_cgroup_log_free(struct wkl_cgroup_log *log);

/** Goes through all cgroups for those with a limit. */
void wkl_cgroup_log_search(struct wkl_cgroup_log *log, int64_t now);
/** Reads those that have been found. */
void wkl_cgroup_log_read(struct wkl_cgroup_log *log, int64_t now);
/** Adds each, by the readings nearest around @p start and @p end. False if memory ran out. */
bool wkl_cgroup_log_report(const struct wkl_cgroup_log *log, int64_t start, int64_t end,
			   struct wkl_snapshot *snapshot);
