#include "report/rates.h"

#include "trace/work_meter.h"

struct wkl_error *wkl_run_new_meter(const struct wkl_run *run, const struct wkl_trace *trace,
				    struct wkl_frequency_meter **meter)
{
	const char *given = run->request->common.base_frequency;
	double hz = 0;

	if (given)
		WKL_TRY(wkl_parse_base_frequency(given, &hz));
	return wkl_frequency_meter_new(trace->source, hz, meter);
}

struct wkl_error *wkl_run_settled_meter(const struct wkl_run *run, struct wkl_trace *trace,
					struct wkl_frequency_meter **meter)
{
	WKL_TRY(wkl_run_new_meter(run, trace, meter));
	return !*meter || run->request->common.base_frequency
		       ? NULL
		       : wkl_trace_settle_rates(trace, *meter);
}

void wkl_run_note_rate(const struct wkl_run *run, const char *trace, struct wkl_reference_rate rate,
		       enum wkl_without_rate without)
{
	static const char *const origins[] = {
		[WKL_RATE_GIVEN] = "from --base-freq",
		[WKL_RATE_MEASURED] = "the TSC rate, measured from its tsc counter",
		[WKL_RATE_STATED] = "the TSC rate that the recorder saved",
	};

	if (rate.origin == WKL_RATE_UNKNOWN)
		wkl_run_note(run,
			     "%s does not show its TSC rate, so %s; give the CPU's base speed "
			     "with --base-freq",
			     trace,
			     without == WKL_NO_MHZ
				     ? "FREQ MHz is not known"
				     : "MHz is cycles over time, or absent without cycles");
	else
		wkl_run_note(run, "%s: the reference rate for FREQ MHz is %.0f MHz, %s", trace,
			     rate.hz / 1e6, origins[rate.origin]);
}

void wkl_run_note_rates(const struct wkl_run *run, struct wkl_frequency_meter *meter,
			enum wkl_without_rate without)
{
	const struct wkl_source *told = NULL;

	WKL_FOR_EACH (type, &run->trace->source->types) {
		if (!meter || !(*type)->counter.reads_counters || (*type)->source == told)
			continue;
		told = (*type)->source;
		wkl_run_note_rate(run, told->path, wkl_frequency_meter_rate(meter, (*type)->input),
				  without);
	}
}
