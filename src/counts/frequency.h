/**
 * @file
 * How fast a CPU ran, from a group that reads cycles, ref-cycles, tsc, aperf and mperf at each
 * sample. docs/counters.md gives the formulas and their reasons.
 */
#pragma once

#include "event/source.h"

enum wkl_frequency_input {
	WKL_FREQUENCY_CYCLES,
	WKL_FREQUENCY_REF_CYCLES,
	WKL_FREQUENCY_TSC,
	WKL_FREQUENCY_APERF,
	WKL_FREQUENCY_MPERF,
	WKL_FREQUENCY_INPUTS,
};

/** What was counted over one sample or many. Doubles, so no sum or product overflows. */
struct wkl_frequency {
	double counts[WKL_FREQUENCY_INPUTS];
};

/* Each value is NAN if it is not known. @p reference_hz may be 0. */

/** FREQ MHz: the speed while not halted. */
double wkl_frequency_mhz(const struct wkl_frequency *frequency, double reference_hz);
/** CPU%: the share of the time that the CPU was not halted. */
double wkl_frequency_cpu_percent(const struct wkl_frequency *frequency);
/** CORE_BUSY%: the speed over the base speed. */
double wkl_frequency_core_busy_percent(const struct wkl_frequency *frequency);

/** Reads "2600", "2600MHz" or "2.6GHz". */
struct wkl_error *wkl_parse_base_frequency(const char *text, double *hz);

enum wkl_rate_origin {
	WKL_RATE_UNKNOWN,
	WKL_RATE_GIVEN,
	/** The tsc counter, against a clock. */
	WKL_RATE_MEASURED,
	/** The kernel's own conversion from TSC to time, which the recorder saved. */
	WKL_RATE_STATED,
};

/** The rate at which ref-cycles and mperf count. */
struct wkl_reference_rate {
	double hz;
	enum wkl_rate_origin origin;
};

/** Picks the five counters out of samples, and finds the reference rate as it goes. */
struct wkl_frequency_meter;

/** @p given_hz may be 0. @p meter is NULL if the source's counters give none of the values. */
struct wkl_error *wkl_frequency_meter_new(const struct wkl_source *source, double given_hz,
					  struct wkl_frequency_meter **meter);
void wkl_frequency_meter_free(struct wkl_frequency_meter *meter);
WKL_DEFINE_AUTO(wkl_frequency_meter)

/** Takes every sample in time order, with its wkl_deltas_take(). False if memory ran out. */
bool wkl_frequency_meter_take(struct wkl_frequency_meter *meter, const struct wkl_event *event,
			      const uint64_t *counts, struct wkl_frequency *frequency);

/** For the trace with this wkl_event_type.input. Once asked for, it no longer changes. */
struct wkl_reference_rate wkl_frequency_meter_rate(struct wkl_frequency_meter *meter,
						   unsigned input);
