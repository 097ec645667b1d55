/**
 * @file
 * Finds out whether `perf record` records what a list of its options asks for.
 *
 * Its status does not tell: from about version 6.19 it leaves out an event that will not open and
 * succeeds, and every version takes a timer in place of missing cycles.
 */
#pragma once

#include "event/source.h"

/** Runs @p command and keeps its output. Fails with the start of perf's own explanation. */
struct wkl_error *wkl_perf_ask(char **command, char **output);

/** The whole command, from "perf" on. Free it with g_strfreev(). */
char **wkl_perf_record_command(const GPtrArray *options, const char *output,
			       const char *const *workload);

/** Records `true` to a temporary file. Fails unless that has every event of @p options. */
struct wkl_error *wkl_trial_run(const GPtrArray *options);

/** Opens no event, and fails only for a counter that sysfs does not list. */
struct wkl_error *wkl_trial_predict(const GPtrArray *options);

/** The events of @p options that @p recording lacks, as a new string; NULL if it has them all. */
char *wkl_events_left_out(const GPtrArray *options, const struct wkl_source *recording);
