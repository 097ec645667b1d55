/**
 * @file
 * The longest delays of a pass, and who held the CPUs during each.
 */
#pragma once

#include "analysis/cpu_history.h"
#include "analysis/holder.h"
#include "analysis/queue_log.h"
#include "trace/window.h"

struct wkl_long_delay {
	/** All of it, with the CPU that it got. */
	struct wkl_queueing wait;
	/** Its parts; none if `wait` is the only one. */
	WKL_ARRAY(struct wkl_queueing) parts;
	int32_t tid;
	int16_t priority;
	bool explained;
	/** Summed over all CPUs; once it is explained, over those that it did not queue on. */
	uint64_t idle_meanwhile;
	struct wkl_hold hold;
};

/** Set `limit`, and zero the rest. Explaining also needs the first two. */
struct wkl_worst {
	struct wkl_cpu_history *history;
	const struct wkl_model *model;
	/** How many to keep. */
	size_t limit;
	/** Once there are `limit`, a heap with the shortest first. */
	WKL_ARRAY(struct wkl_long_delay) delays;
	size_t offered;
	/** Shorter ones cannot get in. */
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

static inline int64_t wkl_delay_length(const struct wkl_long_delay *delay)
{
	return delay->wait.end - delay->wait.start;
}

/** @p queues has the delay's parts. False if memory ran out. */
bool wkl_worst_offer(struct wkl_worst *worst, const struct wkl_interval *delay,
		     const struct wkl_queue_log *queues);
void wkl_worst_offer_cut(struct wkl_worst *worst, struct wkl_window window,
			 const struct wkl_interval *wait);
/**
 * Explains the delays that the history covers. @p earliest is when the first other one began.
 * @p at_end explains all, and puts the longest first.
 */
struct wkl_error *wkl_worst_explain(struct wkl_worst *worst, bool at_end, int64_t *earliest);
void wkl_worst_clear(struct wkl_worst *worst);
