/**
 * @file
 * Each thread's and each CPU's time in each state within a window, and their delays from runnable
 * to running, summed in one pass over the model's batches or a graph's timelines.
 */
#pragma once

#include "analysis/thread_groups.h"
#include "analysis/worst_delays.h"
#include "base/durations.h"
#include "base/pool.h"

/** All zeros is none. */
struct wkl_delays {
	struct wkl_durations all;
	int64_t total, max, max_at;
	/** Set by wkl_accounts_find_percentiles(). */
	int64_t p50, p99;
};

/** Of a thread, of a group of threads, or of a CPU. All zeros is nothing. */
struct wkl_account {
	int64_t times[WKL_STATE_COUNT];
	int64_t voluntary, forced, migrations;
	int64_t runnable_while_idle;
	/** Sleeps that ended in a switch in, with no wakeup before it. */
	int64_t unwoken;
	struct wkl_delays delays;
	/** 1 + the CPU of its last run. */
	int last_cpu;
	/** Some of its life lies in the window. */
	bool present;
	/** Set by wkl_accounts_group(): who lends its name and ids, and how many share it. */
	uint32_t representative, threads;
	/* Of a CPU. */
	int64_t idle, interrupts;
	/** With `spreads`: the lengths of the intervals in each state. */
	struct wkl_spread lengths[WKL_STATE_COUNT];
};

typedef WKL_ARRAY(struct wkl_account) wkl_account_list;

/** Set the members down to `worst.limit`, give `cpus` one for each CPU, and zero the rest. */
struct wkl_accounts {
	struct wkl_window window;
	/** What to work out. The last two add to the accounts by thread. */
	bool by_thread, by_cpu, lists_worst, counts_cut_waits, spreads;
	/** Only longer delays are listed. */
	int64_t over;
	/** It may also be set after the pass, unless that is by CPU or lists the worst. */
	struct wkl_chosen chosen;
	struct wkl_worst worst;

	wkl_account_list threads, cpus;
	struct wkl_cpu_history history;
	struct wkl_queue_log queues;
};

struct wkl_observer wkl_accounts_observer(struct wkl_accounts *accounts);
struct wkl_error *wkl_accounts_finish(struct wkl_accounts *accounts, const struct wkl_model *model);
/**
 * In place of a pass. A graph does not show idleness during a wait, nor a CPU's interrupts,
 * switches and queue as the model does, and no worst delays are listed.
 */
struct wkl_error *wkl_accounts_take_graph(struct wkl_accounts *accounts, struct wkl_graph *graph);
/** Moves each group's accounts into that of its first thread. */
struct wkl_error *wkl_accounts_group(struct wkl_accounts *accounts,
				     const struct wkl_thread *threads, enum wkl_grouping by);
void wkl_accounts_find_percentiles(wkl_account_list *list, struct wkl_pool *pool);
void wkl_accounts_clear(struct wkl_accounts *accounts);
