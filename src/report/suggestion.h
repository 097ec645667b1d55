/**
 * @file
 * The commands that results suggest running next.
 */
#pragma once

#include "report/report.h"

/**
 * `wakeline COMMAND` on the run's traces, with the options that say how to read them and the time
 * limit, quoted for a shell. The task selection is left out: a page that is shared must not name
 * what it hides. @p thread is the value for --thread, or NULL. A new string.
 */
char *wkl_suggest_command(const struct wkl_run *run, const char *command, const char *thread);
/** The same, for the `why` that explains the slowest spans of that name. */
char *wkl_suggest_why_span(const struct wkl_run *run, const char *span);
/**
 * The time limit and the task selection as they were given: a new string, empty if there are none.
 * With @p is_shared it does not name the tasks that are left out.
 */
char *wkl_narrowing_words(const struct wkl_run *run, bool is_shared);
