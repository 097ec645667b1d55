/**
 * @file
 * What a change would gain: replays of a thread's time or of spans, read as an estimate and a
 * range. what_if.c estimates, what_if_path.c reads a replay's critical path, and what_if_gains.c
 * tries every change that might be worth making.
 */
#pragma once

#include "analysis/replay.h"
#include "base/durations.h"

/** A thread has one figure, its length. Spans have these percentiles. */
#define WKL_MAX_FIGURES 2
#define WKL_FIGURE_PERCENTILES \
	{                      \
		50, 99         \
	}

struct wkl_figures {
	int64_t of[WKL_MAX_FIGURES];
};

/** A pool's running, if the cause is WKL_CAUSE_WORK; otherwise all waits with the cause. */
struct wkl_time_part {
	enum wkl_wait_cause cause;
	uint32_t pool;
};

/** Counts the causes, and then the pools. */
static inline struct wkl_time_part wkl_time_part_number(uint32_t number)
{
	if (number < WKL_CAUSE_COUNT)
		return (struct wkl_time_part){ .cause = number };
	return (struct wkl_time_part){ .cause = WKL_CAUSE_WORK, .pool = number - WKL_CAUSE_COUNT };
}

/** Where a replay's critical path went; of spans, the paths of a sample. All zeros is empty. */
struct wkl_replay_path {
	double length, lost, doubtful, spinning;
	/** By pool, and by enum wkl_wait_cause. */
	WKL_ARRAY(double) pools;
	double causes[WKL_CAUSE_COUNT];
	/** Of waits for a periodic tick or an arrival from outside. */
	double scheduled;
	/** The threads with the longest doubtful wait, and with the longest spinning. */
	uint32_t doubter, spinner;
	/** Its runs that take much of it. */
	WKL_ARRAY(uint32_t) long_runs;
};

enum wkl_refusal {
	WKL_REFUSAL_NONE,
	/** Events are missing on the path. */
	WKL_REFUSAL_LOSSES,
	/** The path is mostly in polling, or in waits whose waker is not known. */
	WKL_REFUSAL_UNEXPLAINED,
	/** Queueing is scaled, but the spans overlap with hardly a wait that shows any. */
	WKL_REFUSAL_HIDDEN_QUEUE,
	/** The run lasts as long as one thread's sleep. */
	WKL_REFUSAL_FIXED_LENGTH,
	/** It lasts as long as the command's arguments say. */
	WKL_REFUSAL_STATED_LENGTH,
	WKL_REFUSAL_SPINNING,
	/** The result is beyond what a replay can count. */
	WKL_REFUSAL_TOO_LONG,
};

struct wkl_estimate {
	/** Unless there is a refusal. */
	struct wkl_figures likely, low, high;
	enum wkl_refusal refusal;
	/** The thread that it is about, and its share of the path. */
	uint32_t culprit;
	double culprit_share;
	/** What has most of the new path, and its share of that. */
	struct wkl_time_part next;
	double next_share;
	/** A pool's threads were changed unevenly, and are taken to even out their work. */
	bool evens_out;
};

/** All zeros is empty. */
struct wkl_what_if {
	struct wkl_plan plan;
	size_t figure_count;
	/** In the recording, and in the likely reading with no change. */
	struct wkl_figures recorded, unchanged;
	struct wkl_replay_path unchanged_path;
	/** Locks and jobs can be reordered. */
	bool reorders;

	/** The change to try. */
	struct wkl_factors factors;
	/* Of the last replay. */
	struct wkl_factors played_factors;
	struct wkl_replay replay;
	struct wkl_replay_path path;
	struct wkl_durations durations;
};

/** Borrows as wkl_plan_make() does. It must not move afterwards. The factors are then all 1. */
struct wkl_error *wkl_what_if_open(struct wkl_what_if *what_if, struct wkl_waits *waits,
				   const struct wkl_plan_options *options);
void wkl_what_if_clear(struct wkl_what_if *what_if);

void wkl_what_if_reset(struct wkl_what_if *what_if);
void wkl_what_if_scale(struct wkl_what_if *what_if, struct wkl_time_part part, double factor);

/** Leaves `low` and `high` at the likely figures, and `path` as that replay's. */
struct wkl_error *wkl_what_if_estimate(struct wkl_what_if *what_if, struct wkl_estimate *estimate);
/** Then finds the range, which takes two more replays. */
struct wkl_error *wkl_what_if_bound(struct wkl_what_if *what_if, struct wkl_estimate *estimate);

/** Of the last replay. */
struct wkl_error *wkl_replay_path_find(struct wkl_replay_path *path,
				       const struct wkl_replay *replay);
void wkl_replay_path_clear(struct wkl_replay_path *path);
/** A relative of the measured thread whose one sleep lasts about as long as that; or WKL_IDLE. */
uint32_t wkl_find_timekeeper(const struct wkl_plan *plan);
/** The recorded command's first thread, or WKL_IDLE. */
uint32_t wkl_find_command_thread(const struct wkl_graph *graph);
/** Sets the estimate's refusal, if the path cannot bear the change. */
void wkl_what_if_check(struct wkl_what_if *what_if, const struct wkl_replay_path *path,
		       struct wkl_estimate *estimate);

static inline double wkl_time_on_path(const struct wkl_replay_path *path, struct wkl_time_part part)
{
	return part.cause == WKL_CAUSE_WORK ? path->pools.items[part.pool]
					    : path->causes[part.cause];
}

struct wkl_gain {
	struct wkl_time_part part;
	/** Summed over the threads that matter; and the most that one of them has. */
	int64_t time, longest;
	double on_path;
	/** From halving it. */
	struct wkl_figures gain;
	/** By how much `time` could grow at no cost. */
	int64_t slack;
	/** Which of those two are known. */
	bool has_gain, has_slack;
};

/** All zeros is empty. */
struct wkl_gains {
	/** The largest gain first. */
	WKL_ARRAY(struct wkl_gain) list;
	/** How many were not tried, since each takes replays of the whole trace. */
	size_t untried;
	/** The first that was refused. */
	struct wkl_estimate refused;
};

/** With @p tries_all it spares no replays. */
struct wkl_error *wkl_gains_find(struct wkl_gains *gains, struct wkl_what_if *what_if,
				 bool tries_all);
void wkl_gains_clear(struct wkl_gains *gains);
