#include "trace/trace.h"

#include "base/number.h"
#include "readers/open.h"
#include "trace/trace_set.h"

#include <inttypes.h>

#define BATCHES_PER_PROGRESS 256
#define YEAR (365 * 24 * 3600 * WKL_SECOND)
/* Longer than any buffer keeps an event, and short enough that durations can be added up. */
#define MAX_YEARS 2

struct wkl_error *wkl_trace_open(const char *path, const char *formats_from, struct wkl_pool *pool,
				 struct wkl_trace **result)
{
	WKL_AUTO(wkl_trace) struct wkl_trace *trace = g_new0(struct wkl_trace, 1);
	WKL_AUTO(wkl_source) struct wkl_source *lender = NULL;

	trace->pool = pool;
	if (formats_from)
		WKL_TRY(wkl_source_open(formats_from, pool, NULL, &lender));
	WKL_TRY(wkl_source_open(path, pool, lender, &trace->source));
	WKL_TRY(wkl_survey_take(trace->source, pool, &trace->survey));
	// The recorder's own number for it means another process to the tracepoints.
	if (trace->survey.foreign_ids)
		trace->source->facts.workload_pid = 0;
	*result = g_steal_pointer(&trace);
	return NULL;
}

void wkl_trace_free(struct wkl_trace *trace)
{
	if (trace->source)
		wkl_source_free(trace->source);
	if (trace->set)
		wkl_trace_set_free(trace->set);
	wkl_survey_clear(&trace->survey);
	g_free(trace->tally.first_skipped);
	g_free(trace);
}

struct wkl_host_facts wkl_trace_host_facts(const struct wkl_trace *trace, unsigned host)
{
	const struct wkl_source *source =
		trace->set ? &trace->set->views.items[host] : trace->source;
	struct wkl_host_facts facts = { source->start, source->end,
					trace->set ? 0 : trace->survey.kinds,
					source->facts.per_task };

	for (size_t i = 0; i < trace->survey.part_count; i++) {
		const struct wkl_survey_part *part = &trace->survey.parts[i];

		if (part->host != host)
			continue;
		facts.kinds |= part->survey->kinds;
		facts.per_task |= part->leads && part->source->facts.per_task;
	}
	return facts;
}

static void report_progress(const struct wkl_trace *trace, double share)
{
	if (trace->progress.report)
		trace->progress.report(trace->progress.context, share);
}

static void keep_tally(struct wkl_trace *trace, const struct wkl_merge_tally *tally)
{
	trace->tally.late = MAX(trace->tally.late, tally->late);
	trace->tally.skipped = MAX(trace->tally.skipped, tally->skipped);
	if (!trace->tally.first_skipped)
		trace->tally.first_skipped = g_strdup(tally->first_skipped);
}

struct wkl_error *wkl_trace_read(struct wkl_trace *trace,
				 struct wkl_error *(*take)(void *context,
							   struct wkl_event_batch batch),
				 void *context)
{
	WKL_AUTO(wkl_merge) struct wkl_merge *merge = NULL;
	struct wkl_event_batch batch;
	struct wkl_error *error;

	WKL_TRY(wkl_merge_new(trace->source, trace->pool, &merge));
	for (unsigned count = 1; !(error = wkl_merge_next(merge, &batch)) && batch.count; count++) {
		if ((error = wkl_error_if_cancelled(trace->progress.cancelled)
				     ?: take(context, batch)))
			break;
		if (count % BATCHES_PER_PROGRESS == 0)
			report_progress(trace, wkl_merge_tally(merge)->progress);
	}
	report_progress(trace, 1);
	keep_tally(trace, wkl_merge_tally(merge));
	return error;
}

struct replay {
	struct wkl_model *model;
	struct wkl_error *(*take)(void *context, const struct wkl_model *model);
	void *context;
};

static struct wkl_error *hand_over(struct replay *replay)
{
	WKL_TRY(replay->take(replay->context, replay->model));
	wkl_model_empty(replay->model);
	return NULL;
}

static struct wkl_error *step_model(void *context, struct wkl_event_batch batch)
{
	struct replay *replay = context;

	WKL_TRY(wkl_model_step(replay->model, batch.events, batch.count));
	return hand_over(replay);
}

static struct wkl_error *step_model_unbatched(void *context, struct wkl_event_batch batch)
{
	struct replay *replay = context;

	for (size_t i = 0; i < batch.count; i++) {
		WKL_TRY(wkl_model_step(replay->model, batch.events + i, 1));
		if (replay->model->intervals.count)
			WKL_TRY(hand_over(replay));
	}
	return NULL;
}

static struct wkl_error *check_length(const struct wkl_source *source)
{
	if (source->start == WKL_NO_TIME || source->end - source->start <= MAX_YEARS * YEAR)
		return NULL;
	return wkl_error_new("%s: its events span more than %d years, the limit: its times "
			     "are damaged, or its clock was set; 'wakeline dump' still lists them",
			     source->path, MAX_YEARS);
}

/* Hosts whose clocks are not fitted may lie decades apart, so each trace is judged alone. */
static struct wkl_error *check_lengths(const struct wkl_trace *trace)
{
	for (size_t i = 0; i < trace->survey.part_count; i++)
		WKL_TRY(check_length(trace->survey.parts[i].source));
	return trace->set ? NULL : check_length(trace->source);
}

struct wkl_error *wkl_trace_replay(struct wkl_trace *trace, const struct wkl_model_options *options,
				   struct wkl_error *(*take)(void *context,
							     const struct wkl_model *model),
				   void *context, struct wkl_model **model)
{
	WKL_TRY(check_lengths(trace));
	WKL_TRY(wkl_model_new(trace->source, &trace->survey, options, model));

	struct replay replay = { *model, take, context };

	WKL_TRY(wkl_trace_read(trace, options->unbatched ? step_model_unbatched : step_model,
			       &replay));
	WKL_TRY(wkl_model_finish(*model));
	trace->broken_runs = MAX(trace->broken_runs, (*model)->broken_runs);
	trace->contradictions = MAX(trace->contradictions, (*model)->contradictions);
	trace->suspended = (*model)->suspended;
	return hand_over(&replay);
}

struct wkl_loss_summary wkl_summarise_losses(const struct wkl_source *source,
					     enum wkl_loss_kind kind)
{
	struct wkl_loss_summary summary = { 0 };
	g_autofree bool *seen = g_new0(bool, WKL_MAX_CPUS);

	WKL_FOR_EACH (loss, &source->losses) {
		if (loss->kind != kind)
			continue;
		summary.places++;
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

static void G_GNUC_PRINTF(2, 3) add_clause(GString *sentence, const char *format, ...)
{
	va_list arguments;

	if (sentence->len)
		g_string_append(sentence, "; ");
	va_start(arguments, format);
	g_string_append_vprintf(sentence, format, arguments);
	va_end(arguments);
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void describe_losses(const struct wkl_source *source, GString *sentence)
{
	struct wkl_loss_summary dropped = wkl_summarise_losses(source, WKL_LOSS_DROPPED);
	struct wkl_loss_summary overwritten = wkl_summarise_losses(source, WKL_LOSS_OVERWRITTEN);
	struct wkl_loss_summary unwatched = wkl_summarise_losses(source, WKL_LOSS_NOT_RECORDED);
	struct wkl_loss_summary inferred = wkl_summarise_losses(source, WKL_LOSS_INFERRED);

	if (dropped.events)
		add_clause(sentence, "the recorder lost %s%" PRIu64 " event%s",
			   dropped.events_uncounted ? "at least " : "", dropped.events,
			   plural(dropped.events));
	else if (dropped.places)
		add_clause(sentence, "the recorder lost events");
	if (dropped.places)
		g_string_append_printf(sentence,
				       " in %" PRIu64 " place%s (a larger buffer avoids that)",
				       dropped.places, plural(dropped.places));
	if (inferred.places)
		add_clause(sentence,
			   "events seem to be lost in %" PRIu64
			   " place%s, where switches are missing%s",
			   inferred.places, plural(inferred.places),
			   source->facts.hides_losses
				   ? " (perf script --show-lost-events marks losses)"
				   : "");
	if (overwritten.places)
		add_clause(sentence,
			   "the buffers overwrite their oldest events, so %" PRIu64
			   " CPU%s may lack the start",
			   overwritten.cpus, plural(overwritten.cpus));
	if (unwatched.places)
		add_clause(sentence, "%" PRIu64 " of the CPUs %s not recorded", unwatched.cpus,
			   unwatched.cpus == 1 ? "was" : "were");
	if (source->dropped_samples)
		add_clause(sentence, "the hardware lost %" PRIu64 " sample%s",
			   source->dropped_samples, plural(source->dropped_samples));
}

char *wkl_trace_describe_missing(const struct wkl_trace *trace)
{
	const struct wkl_source *source = trace->source;
	const struct wkl_merge_tally *tally = &trace->tally;
	GString *sentence = g_string_new(source->damage);

	if (source->missing_formats)
		add_clause(sentence, "%s", source->missing_formats);
	if (trace->set)
		wkl_trace_set_describe_missing(trace->set, sentence);
	else
		describe_losses(source, sentence);
	if (trace->survey.filtered)
		add_clause(sentence,
			   "it seems to be filtered to %zu thread%s, so the others are unknown",
			   trace->survey.followed.count, plural(trace->survey.followed.count));
	if (trace->contradictions)
		add_clause(sentence,
			   "events contradict each other %" PRIu64
			   " time%s, so some are missing and what they concern is unknown",
			   trace->contradictions, plural(trace->contradictions));
	if (tally->skipped)
		add_clause(sentence, "%" PRIu64 " record%s could not be decoded (the first: %s)",
			   tally->skipped, plural(tally->skipped), tally->first_skipped);
	if (tally->late)
		add_clause(sentence,
			   "%" PRIu64 " event%s came later than the trace's own index allows",
			   tally->late, plural(tally->late));
	if (trace->broken_runs)
		add_clause(sentence, "%" PRIu64 " %s left out because a switch is missing",
			   trace->broken_runs, trace->broken_runs == 1 ? "run is" : "runs are");
	if (trace->broken_runs && source->facts.per_task && !trace->survey.filtered &&
	    !(trace->survey.kinds & WKL_SWITCH_RECORDS))
		g_string_append(sentence, " (a recording of single tasks has only their switches "
					  "out: record with -a, or with --switch-events)");
	if (trace->suspended)
		add_clause(sentence,
			   "the machine was suspended for %s, in which threads count as sleeping",
			   wkl_duration_words(trace->suspended).text);
	return g_string_free(sentence, !sentence->len);
}
