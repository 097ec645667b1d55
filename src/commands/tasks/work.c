/* IPC and MHz for the runs of `wakeline tasks`. */

#include "commands/tasks/tasks.h"
#include "report/rates.h"
#include "trace/work_meter.h"

const struct wkl_column wkl_work_columns[WKL_WORK_COLUMNS] = {
	{ NULL, "IPC", WKL_COLUMN_RATIO, 7 },	{ NULL, "MHz", WKL_COLUMN_INTEGER, 6 },
	{ "ipc", NULL, WKL_COLUMN_RATIO },	{ "freq_mhz", NULL, WKL_COLUMN_RATIO },
	{ "cycles", NULL, WKL_COLUMN_INTEGER }, { "instructions", NULL, WKL_COLUMN_INTEGER },
};

struct wkl_run_counter {
	struct wkl_frequency_meter *frequency;
	struct wkl_work_meter *meter;
	/** By place among the batch's intervals, of which there are so many so far. */
	WKL_ARRAY(struct wkl_work) work;
	size_t intervals;
};

static int64_t whole_cell(double value, bool known)
{
	return known && value < 0x1p63 ? llround(value) : WKL_ABSENT;
}

void wkl_tasks_fill_work(union wkl_cell *cells, const struct wkl_work *work, double reference_hz)
{
	const double *counts = work->counts;
	double mhz = wkl_work_mhz(work, reference_hz),
	       cycles = counts[WKL_WORK_CYCLES] > 0 ? counts[WKL_WORK_CYCLES]
						    : counts[WKL_WORK_ALL_CYCLES];

	cells[0].real = cells[2].real = wkl_work_ipc(work);
	cells[1].integer = whole_cell(mhz, true);
	cells[3].real = mhz;
	cells[4].integer = whole_cell(cycles, cycles > 0);
	cells[5].integer = whole_cell(counts[WKL_WORK_INSTRUCTIONS], counts[WKL_WORK_CYCLES] > 0);
}

static struct wkl_error *see(void *context, G_GNUC_UNUSED struct wkl_model *model,
			     const struct wkl_observation *seen)
{
	struct wkl_run_counter *counter = context;
	const struct wkl_counted *counted;

	if (seen->event->sample)
		WKL_TRY(wkl_work_meter_take(counter->meter, seen, &counted));
	WKL_FOR_EACH (ended, &seen->ended) {
		const struct wkl_work *work = wkl_work_meter_run(counter->meter, ended);

		counter->intervals++;
		if (!work)
			continue;
		WKL_TRY_ALLOC(wkl_array_extend(&counter->work, counter->intervals));
		counter->work.items[counter->intervals - 1] = *work;
	}
	return NULL;
}

struct wkl_error *wkl_run_counter_new(struct wkl_run *run, struct wkl_tasks *tasks,
				      struct wkl_run_counter **result)
{
	WKL_AUTO(wkl_run_counter)
	struct wkl_run_counter *counter = g_new0(struct wkl_run_counter, 1);

	WKL_TRY(wkl_run_settled_meter(run, run->trace, &counter->frequency));
	wkl_run_note_rates(run, counter->frequency, WKL_MHZ_BY_TIME);
	WKL_FOR_EACH (type, &run->trace->source->types)
		if (counter->frequency && (*type)->counter.reads_counters)
			tasks->reference_hz[(*type)->host] =
				wkl_frequency_meter_rate(counter->frequency, (*type)->input).hz;
	WKL_TRY(wkl_work_meter_new(run->trace, counter->frequency, &counter->meter));
	*result = g_steal_pointer(&counter);
	return NULL;
}

struct wkl_observer wkl_run_counter_subscribe(struct wkl_run_counter *counter)
{
	wkl_work_meter_subscribe(counter->meter, true);
	return (struct wkl_observer){ .context = counter, .after = see };
}

void wkl_run_counter_free(struct wkl_run_counter *counter)
{
	g_clear_pointer(&counter->meter, wkl_work_meter_free);
	g_clear_pointer(&counter->frequency, wkl_frequency_meter_free);
	wkl_array_clear(&counter->work);
	g_free(counter);
}

const struct wkl_work *wkl_run_counter_work(const struct wkl_run_counter *counter, size_t interval)
{
	static const struct wkl_work none;

	return interval < counter->work.count ? &counter->work.items[interval] : &none;
}

void wkl_run_counter_forget(struct wkl_run_counter *counter)
{
	counter->work.count = counter->intervals = 0;
}
