/**
 * @file
 * Who held the CPU while a thread waited for it.
 */
#pragma once

#include "graph/graph.h"

/** A thread's wait for a CPU. */
struct wkl_queueing {
	int64_t start, end;
	/** As in struct wkl_interval. */
	int16_t cpu, former_cpu;
	bool after_preemption;
};

enum wkl_hold_kind {
	WKL_HOLD_UNKNOWN,
	WKL_HOLD_THREAD,
	/* The CPU was idle for longer than any thread held it. */
	WKL_HOLD_IDLE_WAKE_UP,
	WKL_HOLD_IDLE_QUOTA,
	WKL_HOLD_IDLE_EITHER,
};

struct wkl_hold {
	enum wkl_hold_kind kind;
	/** The CPU that this is about: the one it got, unless it mostly queued on another. */
	int16_t cpu;
	/** For WKL_HOLD_THREAD: who held it longest, with what priority, and for how long. */
	int16_t priority;
	uint32_t thread;
	int64_t held;
	/** How long the CPU that it got was idle meanwhile. */
	int64_t idle;
};

struct wkl_holder_tally {
	int64_t held;
	uint64_t round;
};

/** Set the first two members, and zero the rest. */
struct wkl_holder_finder {
	/** As wkl_graph_stay_before(). */
	const struct wkl_stay *(*stay_before)(void *context, int cpu, int64_t time);
	void *context;
	/** By thread. */
	WKL_ARRAY(struct wkl_holder_tally) tallies;
	uint64_t round;
	bool failed;
};

struct wkl_hold wkl_find_holder(struct wkl_holder_finder *finder, struct wkl_queueing wait);
void wkl_holder_finder_clear(struct wkl_holder_finder *finder);

/** The likely reason why a thread waited for an idle CPU; NULL for the other kinds. */
const char *wkl_idle_hold_reason(enum wkl_hold_kind kind);
