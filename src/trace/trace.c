#include "trace/trace.h"

#include "base/number.h"
#include "counts/saved/stat.h"
#include "readers/open.h"
#include "trace/trace_set.h"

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
		WKL_TRY(wkl_source_open(formats_from, pool, NULL, wkl_stat_is_text, &lender));
	WKL_TRY(wkl_source_open(path, pool, lender, wkl_stat_is_text, &trace->source));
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
