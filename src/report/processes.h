/**
 * @file
 * Whether a trace can be grouped by process.
 */
#pragma once

#include "report/report.h"

/** Fails if no thread has a PID, and notes if some have none. */
struct wkl_error *wkl_run_check_processes(struct wkl_run *run, size_t threads, size_t without_pid);
