#include "trace/diagnose.h"

#include "trace/trace_set.h"

struct wkl_loss_summary wkl_summarise_losses(const struct wkl_source *source,
					     enum wkl_loss_kind kind)
{
	struct wkl_loss_summary summary = { 0 };
	g_autofree bool *seen = g_new0(bool, WKL_MAX_CPUS);

	WKL_FOR_EACH (loss, &source->losses) {
		if (loss->kind != kind)
			continue;
		summary.places++;
		summary.seams += loss->is_seam;
		if (loss->count == WKL_UNKNOWN_COUNT)
			summary.events_uncounted = true;
		else
			summary.events += loss->count;
		if (loss->cpu >= 0 && loss->cpu < WKL_MAX_CPUS && !seen[loss->cpu]) {
			seen[loss->cpu] = true;
			summary.cpus++;
		}
	}
	return summary;
}

static void diagnose_losses(const struct wkl_source *source, GArray *found)
{
	struct wkl_loss_summary dropped = wkl_summarise_losses(source, WKL_LOSS_DROPPED);
	uint64_t inferred = wkl_summarise_losses(source, WKL_LOSS_INFERRED).places;

	dropped.places -= dropped.seams;
	if (!dropped.events)
		WKL_DIAGNOSE(found, LOST_UNCOUNTED, dropped.places);
	else if (dropped.events_uncounted)
		WKL_DIAGNOSE(found, LOST_AT_LEAST, dropped.events, .amount = dropped.places);
	else
		WKL_DIAGNOSE(found, LOST, dropped.events, .amount = dropped.places);
	if (source->facts.hides_losses)
		WKL_DIAGNOSE(found, LOSSES_UNMARKED, inferred);
	else
		WKL_DIAGNOSE(found, LOSSES_INFERRED, inferred);
	WKL_DIAGNOSE(found, CPUS_OVERWRITTEN,
		     wkl_summarise_losses(source, WKL_LOSS_OVERWRITTEN).cpus);
	WKL_DIAGNOSE(found, CPUS_NOT_RECORDED,
		     wkl_summarise_losses(source, WKL_LOSS_NOT_RECORDED).cpus);
	WKL_DIAGNOSE(found, SAMPLES_LOST, source->dropped_samples);
}

static void diagnose_passes(const struct wkl_trace *trace, GArray *found)
{
	const struct wkl_survey *survey = &trace->survey;

	if (survey->filtered)
		WKL_DIAGNOSE(found, FILTERED, survey->followed.count);
	WKL_DIAGNOSE(found, CONTRADICTIONS, trace->contradictions);
	WKL_DIAGNOSE(found, RECORDS_SKIPPED, trace->tally.skipped,
		     .details = { trace->tally.first_skipped });
	WKL_DIAGNOSE(found, EVENTS_LATE, trace->tally.late);
	if (trace->source->facts.per_task && !survey->filtered &&
	    !(survey->kinds & WKL_SWITCH_RECORDS))
		WKL_DIAGNOSE(found, RUNS_WITHOUT_START, trace->broken_runs);
	else
		WKL_DIAGNOSE(found, RUNS_BROKEN, trace->broken_runs);
	if (trace->suspended)
		WKL_DIAGNOSE(found, SUSPENDED, 1, .amount = trace->suspended);
}

static void add_all(GArray *found, const GArray *more)
{
	for (guint i = 0; i < more->len; i++)
		wkl_diagnostics_add(found, *wkl_diagnostic_at(more, i));
}

static void diagnose_file(const struct wkl_trace *trace, GArray *found)
{
	if (trace->source->damage)
		WKL_DIAGNOSE(found, DAMAGED, 1, .details = { trace->source->damage });
	add_all(found, trace->source->diagnostics);
	diagnose_losses(trace->source, found);
	diagnose_passes(trace, found);
}

static bool shows_interrupts(const struct wkl_survey *survey)
{
	return survey->has_context_flags || survey->kinds & WKL_INTERRUPT_KINDS;
}

/* A command's own notes go by what any of the traces has, so they miss a host that has less. */
static void diagnose_poorer_hosts(const struct wkl_survey *all, GArray *found)
{
	for (size_t i = 0; i < all->part_count; i++) {
		const struct wkl_survey *own = all->parts[i].survey;
		const char *path = all->parts[i].source->path;

		if (!all->parts[i].leads)
			continue;
		if (!(own->kinds & WKL_SWITCH_KINDS))
			WKL_DIAGNOSE(found, HOST_LACKS_SWITCHES, 1, .trace = path);
		else if (all->kinds & WKL_WAKE_KINDS && !(own->kinds & WKL_WAKE_KINDS))
			WKL_DIAGNOSE(found, HOST_LACKS_WAKEUPS, 1, .trace = path);
		else if (shows_interrupts(all) && !shows_interrupts(own))
			WKL_DIAGNOSE(found, HOST_LACKS_INTERRUPTS, 1, .trace = path);
	}
}

static void diagnose_set(const struct wkl_trace *trace, GArray *found)
{
	diagnose_poorer_hosts(&trace->survey, found);
	add_all(found, trace->source->diagnostics);
	WKL_FOR_EACH (input, &trace->set->inputs) {
		guint first = found->len;

		diagnose_file(input->trace, found);
		for (guint i = first; i < found->len; i++)
			wkl_diagnostic_at(found, i)->trace = g_strdup(input->trace->source->path);
	}
	add_all(found, trace->set->clock_diagnostics);
	diagnose_passes(trace, found);
}

GArray *wkl_trace_diagnose(const struct wkl_trace *trace)
{
	GArray *found = wkl_diagnostics_new();

	if (trace->set)
		diagnose_set(trace, found);
	else
		diagnose_file(trace, found);
	if (trace->survey.states.shifted)
		WKL_DIAGNOSE(found, STATES_SHIFTED, 1);
	return found;
}
