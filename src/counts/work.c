#include "counts/work.h"

#include "counts/metric.h"

#define MHZ_PER_GHZ 1000

static double evaluate(enum wkl_counter_kind kind, double count, double divisor)
{
	const double inputs[WKL_METRIC_INPUTS] = { count, divisor };

	return wkl_metric_beside(kind)->formula(inputs, NULL);
}

double wkl_work_ipc(const struct wkl_work *work)
{
	return evaluate(WKL_COUNTER_INSTRUCTIONS, work->counts[WKL_WORK_INSTRUCTIONS],
			work->counts[WKL_WORK_CYCLES]);
}

double wkl_work_mhz(const struct wkl_work *work, double reference_hz)
{
	if (wkl_frequency_has_mhz(&work->frequency, reference_hz))
		return wkl_frequency_mhz(&work->frequency, reference_hz);
	return MHZ_PER_GHZ * evaluate(WKL_COUNTER_CYCLES, work->counts[WKL_WORK_ALL_CYCLES],
				      work->counts[WKL_WORK_TIME]);
}
