/**
 * @file
 * Plays a plan forwards with some times scaled. Runs share the plan's CPUs evenly, and each wait
 * ends when its waker gets there.
 */
#pragma once

#include "analysis/replay_plan.h"

/** No clock of a replay passes this, and nothing longer is added to one. */
#define WKL_MAX_REPLAY_TIME (INT64_C(1) << 61)

/** What times are multiplied by. */
struct wkl_factors {
	/** By thread, of its running. */
	WKL_ARRAY(double) threads;
	/** By enum wkl_wait_cause, of its waits. That of WKL_CAUSE_WORK is not used. */
	double causes[WKL_CAUSE_COUNT];
	/** Of waits that may be for any thread. */
	double doubtful;
	/** Of the timers and arrivals of those whom the measured threads wait for, but did not
	 * start. */
	double outsiders;
};

struct wkl_played_step {
	/** Since the plan's start, plus 1; so 0 until it has ended. */
	int64_t end;
	/** The step whose end it went on from. */
	uint32_t after;
	/** The first step that waits for it; and the next that waits for what it waits for. */
	uint32_t first_waiter, next_waiter;
};

/** All zeros is empty. It keeps its memory from one replay to the next. */
struct wkl_replay {
	const struct wkl_plan *plan;
	const struct wkl_factors *factors;
	enum wkl_plan_reading reading;
	/** Locks go to whoever asks first, and jobs to whichever worker is free. */
	bool reorders;
	WKL_ARRAY(struct wkl_played_step) steps;
};

/** Set the first four members. Where it reorders, steps may be left waiting for each other. */
struct wkl_error *wkl_replay_run(struct wkl_replay *replay);
void wkl_replay_clear(struct wkl_replay *replay);

/** When, on the clock of struct wkl_played_step, a thread came to a recorded time; 0 if never. */
int64_t wkl_replay_time(const struct wkl_replay *replay, uint32_t thread, int64_t time);
