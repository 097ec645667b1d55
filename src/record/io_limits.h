/**
 * @file
 * Follows cgroups' io.max. The kernel does not count that throttling, so this notes when a cgroup
 * used about all that a limit allows.
 */
#pragma once

#include "event/snapshot.h"

struct wkl_io_log;

/** @p root is where version 2 of cgroups is mounted. */
struct wkl_io_log *wkl_io_log_new(const char *root);
void wkl_io_log_free(struct wkl_io_log *log);

/** Follows this cgroup from now on, if it has a limit. */
void wkl_io_log_consider(struct wkl_io_log *log, const char *path);
void wkl_io_log_read(struct wkl_io_log *log, int64_t now);
/** Adds the limits that were reached between @p start and @p end. False if memory ran out. */
bool wkl_io_log_report(const struct wkl_io_log *log, int64_t start, int64_t end,
		       struct wkl_snapshot *snapshot);
