/**
 * @file
 * What the reports that show frequency share: finding the reference rate, and saying which it is.
 */
#pragma once

#include "counts/frequency.h"
#include "report/report.h"

/** With the run's `--base-freq`. @p meter is NULL if no frequency was recorded. */
struct wkl_error *wkl_run_new_meter(const struct wkl_run *run, const struct wkl_trace *trace,
				    struct wkl_frequency_meter **meter);

/** The same after a pass that finds the rates, for streaming. That drops all subscriptions. */
struct wkl_error *wkl_run_settled_meter(const struct wkl_run *run, struct wkl_trace *trace,
					struct wkl_frequency_meter **meter);

/** What a report shows where the rate is not known. */
enum wkl_without_rate {
	WKL_NO_MHZ,
	WKL_MHZ_BY_TIME
};

/** After the pass: says where each rate came from, or how to give one. @p meter may be NULL. */
void wkl_run_note_rates(const struct wkl_run *run, struct wkl_frequency_meter *meter,
			enum wkl_without_rate without);
/** The same for one rate, of the trace that is so named. */
void wkl_run_note_rate(const struct wkl_run *run, const char *trace, struct wkl_reference_rate rate,
		       enum wkl_without_rate without);
