/**
 * @file
 * Gives bounds to losses that a trace only marks. ftrace says "events are missing here" in a CPU's
 * sequence; the loss then lasts from that CPU's previous event to its next.
 */
#pragma once

#include "event/source.h"

/** Follows one CPU's sequence. Start from WKL_COVERAGE_OF(). */
struct wkl_coverage {
	int64_t last;
	/** 1 + the place in wkl_source.losses of the loss that the next event will end, or 0. */
	size_t open_loss;
	/** Likewise for the loss before the CPU's first event. */
	size_t leading_loss;
	int32_t cpu;
};

#define WKL_COVERAGE_OF(number) ((struct wkl_coverage){ .last = WKL_NO_TIME, .cpu = (number) })

/** The sequence goes on with events. */
struct wkl_error *wkl_coverage_add_events(struct wkl_coverage *coverage, struct wkl_source *source,
					  struct wkl_cpu_extent extent);
/** It goes on with a gap. Gaps with no event between them make one loss. */
struct wkl_error *wkl_coverage_add_gap(struct wkl_coverage *coverage, struct wkl_source *source,
				       enum wkl_loss_kind kind, int64_t count);
/** The kind of a gap that a ring buffer marks here: before its first event, it has wrapped. */
static inline enum wkl_loss_kind wkl_coverage_marked_kind(const struct wkl_coverage *coverage)
{
	return coverage->last == WKL_NO_TIME ? WKL_LOSS_OVERWRITTEN : WKL_LOSS_DROPPED;
}

/** Larger counts of lost events are taken as unknown, so that sums cannot overflow. */
#define WKL_MAX_LOST_COUNT ((int64_t)1 << 40)
