#include "counts/frequency.h"

#include "counts/metric.h"

#include <math.h>

/* No CPU's base speed lies outside these, so a number that does has the wrong unit. */
#define LOWEST_BASE_HZ 1e7
#define HIGHEST_BASE_HZ 1e11

/* A count of 0 may be one that was not read. */
static double evaluate(const struct wkl_metric *metric, double first, double second,
		       double reference_hz)
{
	const double inputs[WKL_METRIC_INPUTS] = { first, second };
	const struct wkl_metric_basis basis = { NAN, reference_hz > 0 ? reference_hz : NAN };

	return first > 0 && second > 0 ? metric->formula(inputs, &basis) : NAN;
}

double wkl_frequency_mhz(const struct wkl_frequency *frequency, double reference_hz)
{
	const double *counts = frequency->counts;
	double mhz = evaluate(wkl_freq_metric, counts[WKL_FREQUENCY_REF_CYCLES],
			      counts[WKL_FREQUENCY_CYCLES], reference_hz);

	return isnan(mhz) ? evaluate(wkl_busy_mhz_metric, counts[WKL_FREQUENCY_APERF],
				     counts[WKL_FREQUENCY_MPERF], reference_hz)
			  : mhz;
}

double wkl_frequency_cpu_percent(const struct wkl_frequency *frequency)
{
	const double *counts = frequency->counts;
	bool has_ref_cycles = counts[WKL_FREQUENCY_REF_CYCLES] > 0;

	return evaluate(wkl_busy_metric,
			counts[has_ref_cycles ? WKL_FREQUENCY_REF_CYCLES : WKL_FREQUENCY_MPERF],
			counts[WKL_FREQUENCY_TSC], 0);
}

double wkl_frequency_core_busy_percent(const struct wkl_frequency *frequency)
{
	return evaluate(wkl_core_busy_metric, frequency->counts[WKL_FREQUENCY_APERF],
			frequency->counts[WKL_FREQUENCY_MPERF], 0);
}

struct wkl_error *wkl_parse_base_frequency(const char *text, double *hz)
{
	static const struct {
		const char *name;
		double hz;
	} units[] = { { "", 1e6 }, { "hz", 1 }, { "khz", 1e3 }, { "mhz", 1e6 }, { "ghz", 1e9 } };
	char *unit;
	double number = g_ascii_strtod(text, &unit);

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		*hz = number * units[i].hz;
		if (!g_ascii_strcasecmp(unit + (*unit == ' '), units[i].name) &&
		    *hz >= LOWEST_BASE_HZ && *hz <= HIGHEST_BASE_HZ)
			return NULL;
	}
	return wkl_error_usage("--base-freq: '%s' is no CPU's base speed; write it as 2600, "
			       "2600MHz or 2.6GHz",
			       text);
}
