#include "counts/work.h"

#include "counts/metric.h"

#include <math.h>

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
	double mhz = wkl_frequency_mhz(&work->frequency, reference_hz);

	if (!isnan(mhz))
		return mhz;
	return MHZ_PER_GHZ * evaluate(WKL_COUNTER_CYCLES, work->counts[WKL_WORK_ALL_CYCLES],
				      work->counts[WKL_WORK_TIME]);
}
