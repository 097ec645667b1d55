/**
 * @file
 * What sysfs says of this machine: sets of CPUs, and the PMUs with their terms and named events.
 * As in perf, SYSFS_PATH names another root than /sys.
 */
#pragma once

#include "base/file.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/** The path of a file under the root. A new string. */
char *wkl_sysfs_path(const char *format, ...) G_GNUC_PRINTF(1, 2);
/** A small file without its last line end, or NULL. A new string. */
char *wkl_read_line(const char *folder, const char *name);

/** Reads "0-3,8" as a sorted array of distinct ints. NULL if it is not such a list. */
GArray *wkl_parse_ranges(const char *text);
bool wkl_ranges_hold(const GArray *ranges, int number);
/** Decimal, or hexadecimal after "0x". */
bool wkl_parse_setting(const char *text, uint64_t *number);

struct wkl_pmu {
	char *name, *folder;
	uint32_t type;
	/** The CPUs that it counts on, or NULL for all. */
	GArray *cpus;
	/** It belongs to one kind of core. Any other PMU with `cpus` cannot follow a thread. */
	bool is_core;
};

/** An array of struct wkl_pmu *, which owns them. */
GPtrArray *wkl_pmus_load(void);
/** Also matches without "uncore_" and without the number of the unit, as perf does. */
bool wkl_pmu_is_called(const struct wkl_pmu *pmu, const char *glob);
/** The file of a named event, whatever its case, or NULL. A new string. */
char *wkl_pmu_find_alias(const struct wkl_pmu *pmu, const char *name);
/** Puts @p value into the bits that the PMU's format gives to @p term. */
struct wkl_error *wkl_pmu_set_term(const struct wkl_pmu *pmu, const char *term, uint64_t value,
				   struct perf_event_attr *attr);
bool wkl_pmu_has_term(const struct wkl_pmu *pmu, const char *term);
