/**
 * @file
 * Gathers what the readers, the model and the fitting of clocks found wrong with a trace.
 */
#pragma once

#include "trace/trace.h"

/** Totals over the source's losses of one kind. */
struct wkl_loss_summary {
	uint64_t places, cpus, events;
	/** So many of the places lie between joined recordings. */
	uint64_t seams;
	/** Some of them do not say how many events they took. */
	bool events_uncounted;
};

struct wkl_loss_summary wkl_summarise_losses(const struct wkl_source *source,
					     enum wkl_loss_kind kind);

/** A new array of diagnostics: what opening the trace found, and the passes over it so far. */
GArray *wkl_trace_diagnose(const struct wkl_trace *trace);
