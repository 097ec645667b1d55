/**
 * @file
 * Feeds a watch from perf or from a pipe, until it is over, the stream ends or a signal comes.
 */
#pragma once

#include "record/plan.h"
#include "watch/watch.h"

/** Reads standard input. */
struct wkl_error *wkl_follow_input(struct wkl_watch *watch);
/** Runs perf by @p plan and, once that records, @p command, which may be NULL. */
struct wkl_error *wkl_follow_system(struct wkl_watch *watch, struct wkl_record_plan *plan,
				    char **command);
