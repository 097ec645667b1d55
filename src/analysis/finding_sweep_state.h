/**
 * @file
 * What the two halves of a sweep share: that of the waiters, and that of the command's path.
 */
#pragma once

#include "analysis/finding_sweep.h"
#include "analysis/forest.h"
#include "analysis/heuristics.h"

struct node {
	struct wkl_activity activity;
	/** Whom it would hang under, if that closed no circle; or WKL_IDLE. */
	uint32_t refused;
	/** Its own wait counts. */
	bool counts;
	bool is_chosen, in_command, records;
	/** It records. Whoever started it waits for it, which is not what was to be traced. */
	bool is_left_out;
	/** The place of its activity's finding, or 0 until that is needed. */
	uint32_t finding;
	/** What it has added to that finding, at each moment since `charged_to`. */
	uint32_t blocked, held, a_waiter;
	int64_t charged_to;
	/** The lock or queue at which threads wait for it, and how many do. */
	uint32_t holds, contenders;
	/** Its wait is among its waker's `contenders`. */
	bool contends;
	/** The path's charge depends on it, so must be brought up to now before it changes. */
	bool is_watched;
	/** Of a root: how many count in the rest of its tree, and whom they stand for. */
	uint32_t below, client;
	/** Its last finding: off its CPU, and on it. */
	uint32_t last_findings[2];
};

/** When a thread's next activity ends. */
struct turn {
	int64_t time;
	uint32_t thread;
};

struct sweep {
	struct wkl_waits *waits;
	const struct wkl_finding_options *options;
	struct wkl_ledger *ledger;
	struct wkl_findings *findings;
	struct wkl_window stretch;
	struct node *nodes;
	struct wkl_forest forest;
	int64_t time;
	/** The latest first. */
	WKL_ARRAY(struct turn) heap;
	const struct wkl_command *command;
	/** The path's segments that are yet to be charged in full. */
	size_t segments_left;
	/** The path is charged up to here; and its present segment lasts back to there. */
	int64_t path_time, path_due;
	/** Who explains the present segment, or WKL_IDLE until that is needed; who was asked. */
	uint32_t explainer, watched[WKL_LOOK_BACK + 1], watched_count;
	bool failed;
};

void wkl_sweep_look_finding_up(struct sweep *sweep, uint32_t thread);
/** Adds @p length for each of @p blocked waiters to the finding of the thread's activity. */
void wkl_sweep_charge(struct sweep *sweep, uint32_t thread, int64_t length, uint32_t blocked,
		      uint32_t a_waiter);
/** Charges the path's present segment up to now. Who explains it is then asked afresh. */
void wkl_sweep_charge_path(struct sweep *sweep);
/** Call it before the time moves back past `path_due`. */
void wkl_sweep_follow_path(struct sweep *sweep, int64_t time);

WKL_HOT struct wkl_finding *finding_of(struct sweep *sweep, uint32_t thread)
{
	if (!sweep->nodes[thread].finding)
		wkl_sweep_look_finding_up(sweep, thread);
	return &sweep->findings->list.items[sweep->nodes[thread].finding];
}

static inline bool is_asleep(const struct wkl_activity *activity)
{
	return activity->whole && activity->state != WKL_PATH_RUNNABLE &&
	       activity->state != WKL_PATH_UNKNOWN;
}
