/**
 * @file
 * Where in the trace a finding is at its worst: a thread, and a stretch whose path shows it.
 */
#pragma once

#include "analysis/explanation.h"

struct wkl_instance {
	/** WKL_IDLE if there is none. */
	uint32_t thread;
	struct wkl_window window;
	/** The part of the window in which to look. */
	struct wkl_window focus;
};

/** The findings' shares must be sorted. */
struct wkl_error *wkl_find_worst_instance(const struct wkl_findings *findings,
					  struct wkl_waits *waits, struct wkl_window limit,
					  const struct wkl_explained_finding *row,
					  struct wkl_instance *instance);
