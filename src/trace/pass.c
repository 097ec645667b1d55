/* The one loop that reads a trace's events, and the one that drives the model with them. */

#include "base/number.h"
#include "trace/shared_pass.h"

#define BATCHES_PER_PROGRESS 256
#define YEAR (365 * 24 * 3600 * WKL_SECOND)
/* Longer than any buffer keeps an event, and short enough that durations can be added up. */
#define MAX_YEARS 2

void wkl_trace_end_merge(struct wkl_trace *trace, struct wkl_merge *merge)
{
	const struct wkl_merge_tally *tally = wkl_merge_tally(merge);

	wkl_progress_report(&trace->progress, 1);
	trace->tally.late = MAX(trace->tally.late, tally->late);
	trace->tally.skipped = MAX(trace->tally.skipped, tally->skipped);
	if (!trace->tally.first_skipped)
		trace->tally.first_skipped = g_strdup(tally->first_skipped);
	wkl_merge_free(merge);
}

struct wkl_error *wkl_trace_read(struct wkl_trace *trace,
				 struct wkl_error *(*take)(void *context,
							   struct wkl_event_batch batch),
				 void *context)
{
	struct wkl_merge *merge;
	struct wkl_event_batch batch;
	struct wkl_error *error;

	WKL_TRY(wkl_merge_new(trace->source, trace->pool, &merge));
	for (unsigned count = 1; !(error = wkl_merge_next(merge, &batch)) && batch.count; count++) {
		if ((error = wkl_error_if_cancelled(trace->progress.cancelled)
				     ?: take(context, batch)))
			break;
		if (count % BATCHES_PER_PROGRESS == 0)
			wkl_progress_report(&trace->progress, wkl_merge_tally(merge)->progress);
	}
	wkl_trace_end_merge(trace, merge);
	return error;
}

struct pass {
	struct wkl_model *model;
	struct wkl_handover *handover;
};

static struct wkl_error *step_model(void *context, struct wkl_event_batch events)
{
	const struct pass *pass = context;
	const struct wkl_batch_store *ended = &pass->model->ended;

	if (!pass->model->options.unbatched)
		return wkl_model_step(pass->model, events.events, events.count)
			       ?: wkl_handover_batch(pass->handover, pass->model);
	for (size_t i = 0; i < events.count; i++) {
		WKL_TRY(wkl_model_step(pass->model, events.events + i, 1));
		if (ended->intervals.count || ended->links.count || ended->queues_left.count)
			WKL_TRY(wkl_handover_batch(pass->handover, pass->model));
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

struct wkl_error *wkl_trace_new_model(struct wkl_trace *trace,
				      const struct wkl_model_options *options,
				      struct wkl_model **model)
{
	if (!options->names_only)
		WKL_TRY(check_lengths(trace));
	return wkl_model_new(trace->source, &trace->survey, options, model);
}

struct wkl_error *wkl_trace_run(struct wkl_trace *trace, struct wkl_model *model,
				const struct wkl_observer *observers, size_t count)
{
	WKL_AUTO_CLEAR(wkl_handover)
	struct wkl_handover handover = wkl_handover_to(observers, count, trace->pool);
	struct pass pass = { .model = model, .handover = &handover };

	wkl_model_observe(model, observers, count);
	WKL_TRY(wkl_pass_can_be_shared(trace, model, &handover)
			? wkl_pass_share(trace, model, &handover)
			: wkl_trace_read(trace, step_model, &pass));
	if (model->options.names_only)
		return NULL;
	WKL_TRY(wkl_model_finish(model));
	trace->broken_runs = MAX(trace->broken_runs, model->broken_runs);
	trace->contradictions = MAX(trace->contradictions, model->contradictions);
	trace->suspended = model->suspended;
	return wkl_handover_finish(&handover, model);
}
