/**
 * @file
 * The tracepoints that each preset of `wakeline record` wants.
 */
#pragma once

#include <glib.h>

/** Each includes the one before it. */
enum wkl_preset {
	WKL_PRESET_TASKS,
	WKL_PRESET_WHY,
	WKL_PRESET_COUNTERS,
};

/** In the order above. */
#define WKL_PRESET_NAMES "tasks|why|counters"

#define WKL_SWITCH_TRACEPOINT "sched:sched_switch"

/**
 * Adds the preset's tracepoints, other than WKL_SWITCH_TRACEPOINT, to @p present if they are in
 * @p available and otherwise to @p absent. The strings are static.
 */
void wkl_preset_select(enum wkl_preset preset, const char *const *available, GPtrArray *present,
		       GPtrArray *absent);

/** Whether @p tracepoint fires in a thread that wakes another. */
gboolean wkl_tracepoint_wakes(const char *tracepoint);

/** @p available is NULL if the kernel's tracepoints are not known; each is then taken to exist. */
gboolean wkl_tracepoint_is_in(const char *const *available, const char *tracepoint);
