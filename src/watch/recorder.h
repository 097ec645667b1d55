/**
 * @file
 * perf, recording the whole system into a pipe; and the command that is watched.
 */
#pragma once

#include "record/plan.h"

/** All zeros is one that has not been started. */
struct wkl_child {
	GPid pid;
	/** While it runs, the main context's source that waits for it. */
	unsigned waiter;
	int wait_status;
};

/** All zeros is one that has not been started. */
struct wkl_recorder {
	struct wkl_child perf, command;
	/** perf's stream, and the pipe on which it takes orders. */
	int output, control;
};

/** perf dies with the calling thread. The default main context notes its end, and the command's. */
struct wkl_error *wkl_recorder_start(struct wkl_recorder *recorder, struct wkl_record_plan *plan);
struct wkl_error *wkl_recorder_start_command(struct wkl_recorder *recorder, char **words);
/** Has perf empty its buffers. Left alone, it waits until one is half full. */
void wkl_recorder_flush(const struct wkl_recorder *recorder);
/** Has perf write the rest and exit. */
void wkl_recorder_stop(const struct wkl_recorder *recorder);
/** Kills perf, and sends SIGTERM to the command, if they still run. */
void wkl_recorder_clear(struct wkl_recorder *recorder);
