/*
 * Cuts the window into stretches that workers sweep, and adds those up from the latest back. The
 * cuts depend on the trace alone, so that the result is the same for any number of workers.
 */

#include "analysis/finding_sweep.h"

#define MAX_STRETCHES 256
/* A stretch begins by finding its place in every thread, which must be a small part of its work. */
#define MIN_RUNS 32768
#define MIN_RUNS_PER_THREAD 96
#define BINS 4096

struct sweeps {
	const struct wkl_finding_options *options;
	struct wkl_command command;
	size_t count;
	/** The latest first. Each stretch ends at its own, and begins at the next. */
	int64_t cuts[MAX_STRETCHES + 1];
	struct wkl_ledger *ledgers;
};

static void sweeps_clear(struct sweeps *sweeps)
{
	wkl_command_clear(&sweeps->command);
	for (size_t i = 0; sweeps->ledgers && i < sweeps->count; i++)
		wkl_ledger_clear(&sweeps->ledgers[i]);
	g_free(sweeps->ledgers);
}

/* Spreads each thread's runs evenly over its life. Returns how many are in the window. */
static double count_runs(const struct wkl_graph *graph, struct wkl_window window, double *bins)
{
	double width = (double)(window.to - window.from) / BINS, total = 0;

	for (size_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		const struct wkl_graph_thread *thread = &graph->threads[i];
		int64_t from = MAX(thread->born, window.from), to = MIN(thread->died, window.to);

		if (thread->born == WKL_NO_TIME || from >= to)
			continue;

		size_t first = MIN((size_t)((double)(from - window.from) / width), BINS - 1),
		       end = MIN((size_t)((double)(to - window.from) / width) + 1, BINS);
		double runs = (double)thread->runs * (double)(to - from) /
			      (double)(thread->died - thread->born);

		bins[first] += runs / (double)(end - first);
		bins[end] -= runs / (double)(end - first);
		total += runs;
	}
	for (size_t i = 1; i < BINS; i++)
		bins[i] += bins[i - 1];
	return total;
}

/* Returns about how many runs the stretches have together. */
static uint64_t cut_window(struct sweeps *sweeps, const struct wkl_graph *graph)
{
	struct wkl_window window = { .from = sweeps->options->from, .to = sweeps->options->to };

	if (window.from >= window.to)
		return 0;

	g_autofree double *bins = g_new0(double, BINS + 1);
	double total = count_runs(graph, window, bins), runs = 0,
	       enough = MAX(total / (MAX_STRETCHES - 1),
			    (double)MAX(MIN_RUNS, MIN_RUNS_PER_THREAD * graph->thread_count));
	int64_t width = (window.to - window.from) / BINS;

	sweeps->cuts[0] = window.to;
	for (size_t i = BINS; width && --i && sweeps->count + 1 < MAX_STRETCHES;) {
		if ((runs += bins[i]) < enough)
			continue;
		sweeps->cuts[++sweeps->count] = window.from + width * (int64_t)i;
		runs = 0;
	}
	sweeps->cuts[++sweeps->count] = window.from;
	return (uint64_t)MIN(total, UINT32_MAX);
}

static void sweep_stretch(struct wkl_waits *waits, void *context, size_t index)
{
	struct sweeps *sweeps = context;
	// Apart from its neighbours, which other workers write.
	struct wkl_ledger ledger = { 0 };

	wkl_sweep_stretch(
		waits, sweeps->options, &sweeps->command,
		(struct wkl_window){ .from = sweeps->cuts[index + 1], .to = sweeps->cuts[index] },
		&ledger);
	wkl_ledger_close(&ledger);
	sweeps->ledgers[index] = ledger;
}

struct wkl_error *wkl_findings_find(struct wkl_waits *waits,
				    const struct wkl_finding_options *options,
				    struct wkl_findings *findings)
{
	WKL_AUTO_CLEAR(sweeps) struct sweeps sweeps = { .options = options };
	WKL_AUTO_CLEAR(wkl_ledger) struct wkl_ledger ledger = { 0 };
	uint64_t runs = cut_window(&sweeps, waits->graph);

	wkl_findings_clear(findings);
	waits->joins_queue_to_work = true;
	if (!options->chosen && !options->by_thread)
		WKL_TRY(wkl_command_find(waits, options->from, options->to, &sweeps.command));
	wkl_graph_release_timelines(waits->graph);
	WKL_TRY_ALLOC(sweeps.ledgers = wkl_try_new0(struct wkl_ledger, sweeps.count + 1));
	wkl_waits_share(waits, sweeps.count, runs, sweep_stretch, &sweeps);
	WKL_TRY_ALLOC(!waits->failed && wkl_ledger_open(&ledger));
	for (size_t i = 0; i < sweeps.count; i++)
		WKL_TRY_ALLOC(wkl_ledger_add_stretch(&ledger, &sweeps.ledgers[i].findings,
						     sweeps.cuts[i]));
	*findings = ledger.findings;
	ledger.findings = (struct wkl_findings){ 0 };
	findings->lead = sweeps.command.lead;
	findings->leads_in_real_time = sweeps.command.is_real_time;
	return wkl_findings_rank(findings, waits, options);
}

void wkl_findings_clear(struct wkl_findings *findings)
{
	wkl_array_clear(&findings->list);
	wkl_array_clear(&findings->ranking);
	wkl_array_clear(&findings->shares);
	*findings = (struct wkl_findings){ 0 };
}
