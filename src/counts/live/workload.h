/**
 * @file
 * The command that is measured. It is forked first and held before exec, so that counters can be
 * attached to it and count nothing of ours.
 */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

/** What the command would have had without us. */
struct wkl_inheritance {
	sigset_t blocked;
	struct rlimit files;
};

/** All zeros is none. */
struct wkl_workload {
	/** 0 once it has been waited for. */
	pid_t pid;
	/** The socket that releases it and brings back a failure of exec. */
	int gate;
	bool held;
	int wait_status;
	struct rusage usage;
	/** The errno of exec, if that failed. */
	int failure;
};

struct wkl_error *wkl_workload_fork(struct wkl_workload *workload, char *const *command,
				    const struct wkl_inheritance *inheritance);
/** Returns once it has called exec. False, with `failure` set, if that failed. */
bool wkl_workload_release(struct wkl_workload *workload);
/** Whether it has ended by now. It does not wait. */
bool wkl_workload_reap(struct wkl_workload *workload);
/** Ends one that is still held, without running it. */
void wkl_workload_cancel(struct wkl_workload *workload);
