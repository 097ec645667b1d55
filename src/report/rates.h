/**
 * @file
 * What the reports that show frequency share: finding the reference rate, and saying which it is.
 */
#pragma once

#include "counts/frequency.h"
#include "report/report.h"

/** For the open trace and `--base-freq`. @p meter is NULL if no frequency was recorded. */
struct wkl_error *wkl_run_new_meter(const struct wkl_run *run, struct wkl_frequency_meter **meter);

/** Finds the rates in a pass of its own, for a report that streams. It drops all subscriptions. */
struct wkl_error *wkl_run_settle_rates(struct wkl_run *run, struct wkl_frequency_meter *meter);

/** What a report shows where the rate is not known. */
enum wkl_without_rate {
	WKL_NO_MHZ,
	WKL_MHZ_BY_TIME
};

/** Says where each trace's rate came from, or how to give one. Call it after the pass. */
void wkl_run_note_rates(const struct wkl_run *run, struct wkl_frequency_meter *meter,
			enum wkl_without_rate without);
/** The same for one rate, of the trace that is so named. */
void wkl_run_note_rate(const struct wkl_run *run, const char *trace, struct wkl_reference_rate rate,
		       enum wkl_without_rate without);
