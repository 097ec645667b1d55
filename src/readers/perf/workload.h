/**
 * @file
 * Finds the process that `perf record -- COMMAND` started.
 *
 * perf forks it before the recording begins and lets it call exec afterwards. So it is among the
 * processes that perf lists at the start under one of its own names, and is the first to exec.
 */
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "base/map.h"

/** A COMM record that bears on the question. */
struct wkl_perf_workload_clue {
	/** Of an exec, or WKL_NO_TIME for a process that was listed as perf's. */
	int64_t time;
	int32_t pid;
	bool is_sleep;
};

/** All zeros is a search that has seen nothing. */
struct wkl_perf_workload {
	struct wkl_map perf_pids;
	struct wkl_perf_workload_clue exec;
};

/** Reads a COMM record's body. False if it is no clue. */
bool wkl_perf_read_workload_clue(struct wkl_cursor body, bool is_exec, int64_t time,
				 struct wkl_perf_workload_clue *clue);
/** Takes clues in file order. False if memory ran out. */
bool wkl_perf_workload_add(struct wkl_perf_workload *workload, struct wkl_perf_workload_clue clue);
/** 0 if there is none. */
int32_t wkl_perf_workload_pid(const struct wkl_perf_workload *workload, bool per_task);
