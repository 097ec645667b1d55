/**
 * @file
 * What the parts of `wakeline latency` share: latency.c gathers, latency_tables.c writes the tables
 * by thread and by CPU, latency_histogram.c the histogram, and latency_worst.c the longest delays.
 */
#pragma once

#include "analysis/cpu_history.h"
#include "analysis/holder.h"
#include "analysis/queue_log.h"
#include "base/durations.h"
#include "report/report.h"

enum wkl_latency_by {
	WKL_BY_THREAD,
	WKL_BY_PROCESS,
	WKL_BY_NAME,
	WKL_BY_COMM,
	WKL_BY_CGROUP,
	WKL_BY_CPU
};

struct wkl_latency_options {
	/** enum wkl_latency_by, or WKL_NOT_GIVEN */
	int by;
	const char *sort;
	int64_t top, worst, over;
	bool histogram, intervals, errors;
};

/** All zeros is none. */
struct wkl_delays {
	struct wkl_durations all;
	int64_t total, max, max_at;
	/** Set just before the table is written. */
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
	/* Of a CPU. */
	int64_t idle, interrupts;
	/** With --errors: the lengths of the stays in each state. */
	struct wkl_spread slices[WKL_STATE_COUNT];
};

struct wkl_long_delay {
	/** All of it, with the CPU that it got. */
	struct wkl_queueing wait;
	/** Until it is explained, its parts; none if `wait` is the only one. */
	WKL_ARRAY(struct wkl_queueing) parts;
	int32_t tid;
	int16_t priority;
	bool explained;
	/** Summed over all CPUs; once it is explained, over those that it did not queue on. */
	uint64_t idle_meanwhile;
	struct wkl_hold hold;
	/** The words for its queues, or NULL if it had one. */
	char *queues;
};

struct wkl_worst {
	/** Once there are `limit`, a heap with the shortest first. */
	WKL_ARRAY(struct wkl_long_delay) delays;
	/** How many are to be shown, how many were asked for, and how many there were. */
	size_t limit, wanted, offered;
	/** Only longer ones can get in. */
	int64_t threshold;
	/** Those before this place are explained, unless it has become a heap. */
	size_t settled;
	struct wkl_holder_finder finder;
	/** Those that are being explained, and the places of their delays. */
	WKL_ARRAY(struct wkl_cpu_wait) waits;
	WKL_ARRAY(size_t) places;
	/** The longest part seen of a wait that is no delay, since one of its ends is not seen. */
	struct {
		int64_t start, length;
		uint32_t thread;
	} cut;
};

struct wkl_latency {
	struct wkl_run *run;
	const struct wkl_latency_options *options;
	struct wkl_model *model;
	WKL_ARRAY(struct wkl_account) threads, cpus;
	/** By thread, if a selection is needed before the threads' last names are known. */
	WKL_ARRAY(bool) chosen;
	struct wkl_cpu_history history;
	struct wkl_queue_log queues;
	struct wkl_worst worst;
	bool by_cpu, lists_worst;
	const struct wkl_text *state_names[WKL_STATE_COUNT];
	struct wkl_arena arena;
};

WKL_HOT bool wkl_delays_add(struct wkl_delays *delays, int64_t start, int64_t delay)
{
	if (delay > delays->max || !wkl_durations_count(&delays->all)) {
		delays->max = delay;
		delays->max_at = start;
	}
	delays->total += delay;
	return wkl_durations_add(&delays->all, delay);
}

/* latency_histogram.c */
struct wkl_error *wkl_latency_write_histogram(const struct wkl_latency *latency);

/* latency_tables.c */
struct wkl_error *wkl_latency_check_sort(const struct wkl_latency_options *options);
/** Merges accounts, so it comes after the histogram. */
struct wkl_error *wkl_latency_write_threads(struct wkl_latency *latency);
struct wkl_error *wkl_latency_write_cpus(struct wkl_latency *latency);

/* latency_worst.c */
void wkl_worst_init(struct wkl_latency *latency);
void wkl_worst_clear(struct wkl_worst *worst);
/** @p queues has the delay's parts. False if memory ran out. */
bool wkl_worst_offer(struct wkl_worst *worst, const struct wkl_interval *delay,
		     const struct wkl_queue_log *queues);
void wkl_worst_offer_cut(struct wkl_worst *worst, struct wkl_window window,
			 const struct wkl_interval *wait);
/** Explains the delays that the history covers. @p earliest is when the first other one began. */
struct wkl_error *wkl_worst_explain(struct wkl_latency *latency, bool at_end, int64_t *earliest);
struct wkl_error *wkl_latency_write_worst(struct wkl_latency *latency);
