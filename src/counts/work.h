/**
 * @file
 * The work done in some time on a CPU, from which IPC and MHz follow. Add it up, then divide.
 */
#pragma once

#include "counts/frequency.h"

/** Graph files hold the counts in this order. */
enum wkl_work_count {
	/* The inputs of struct wkl_frequency come first. */
	/** Instructions, and the cycles that were counted in the same modes. */
	WKL_WORK_INSTRUCTIONS = WKL_FREQUENCY_INPUTS,
	WKL_WORK_CYCLES,
	/** Cycles in all modes, and the nanoseconds that they took. */
	WKL_WORK_ALL_CYCLES,
	WKL_WORK_TIME,
	WKL_WORK_COUNTS,
};

/** All zeros is none, or not known. */
struct wkl_work {
	union {
		struct wkl_frequency frequency;
		double counts[WKL_WORK_COUNTS];
	};
};

static inline void wkl_work_add(struct wkl_work *sum, const struct wkl_work *more, double share)
{
	for (int i = 0; i < WKL_WORK_COUNTS; i++)
		sum->counts[i] += share * more->counts[i];
}

/* Both are NAN if they are not known. */
double wkl_work_ipc(const struct wkl_work *work);
/** By the reference counters if they give it, and otherwise cycles over time. */
double wkl_work_mhz(const struct wkl_work *work, double reference_hz);
