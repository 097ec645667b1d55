#include "graph/annotator.h"

#include "base/number.h"
#include "graph/evidence.h"
#include "kernel/calls.h"
#include "trace/work_meter.h"

/* ftrace writes an event's stack at once. One that comes later is some other event's. */
#define MAX_STACK_DELAY WKL_MILLISECOND

/** An interval's stack ids are known piece by piece, so each thread's latest wait here. */
struct thread_stacks {
	struct wkl_interval_stacks latest;
	/** What its last switch out showed. A switch record may end its run a little later. */
	struct wkl_stack_id leaving;
	int64_t left_at;
	/** The function that a blocked reason gave for its next sleep. */
	uint32_t reason;
};

/** A switch or a waking whose stack may be the next event of its CPU. */
struct expectation {
	int64_t time, interval_start;
	uint32_t thread;
	int32_t tid;
	bool of_waker;
};

struct wkl_annotator {
	const struct wkl_trace *trace;
	struct wkl_graph_builder *builder;
	/** The builder's. */
	struct wkl_annotations *annotations;
	/* Each is NULL if the trace lacks its events. */
	struct wkl_spaces *spaces;
	struct wkl_stacks *stacks;
	struct wkl_evidence *evidence;
	struct wkl_calls *calls;
	struct wkl_frequency_meter *frequency;
	struct wkl_work_meter *work;
	/** By event type, by thread, and by CPU + 1. */
	WKL_ARRAY(uint8_t) kinds;
	WKL_ARRAY(struct thread_stacks) threads;
	WKL_ARRAY(struct expectation) expectations;
};

static struct wkl_error *start(struct wkl_annotator *annotator, struct wkl_source *source)
{
	const struct wkl_annotations *annotations = annotator->annotations;

	WKL_FOR_EACH (type, &source->types)
		WKL_TRY_ALLOC(wkl_array_append(&annotator->kinds, wkl_meaning_of(*type).kind));
	WKL_TRY_ALLOC(wkl_array_extend(&annotator->expectations, source->facts.cpu_count + 1));
	if (annotations->has_stacks || annotations->has_calls || wkl_source_has_evidence(source)) {
		WKL_TRY(wkl_spaces_new(source, &annotator->spaces));
		WKL_TRY(wkl_stacks_new(annotator->trace, annotator->annotations, annotator->spaces,
				       &annotator->stacks));
		WKL_TRY(wkl_evidence_new(source, annotator->builder, annotator->spaces,
					 annotator->stacks, annotator->annotations,
					 &annotator->evidence));
	}
	if (annotations->has_calls)
		WKL_TRY(wkl_calls_new(source, &annotator->calls));
	if (!annotations->has_work)
		return NULL;
	WKL_TRY(wkl_frequency_meter_new(source, 0, &annotator->frequency));
	WKL_TRY(wkl_work_meter_new(annotator->trace, annotator->frequency, &annotator->work));
	wkl_work_meter_subscribe(annotator->work, true);
	return NULL;
}

/* The stack ids of the thread's interval that starts at @p start. Earlier ones are done. */
static struct wkl_interval_stacks *stack_ids_at(struct wkl_annotator *annotator, uint32_t thread,
						int64_t start)
{
	struct wkl_interval_stacks *latest = &annotator->threads.items[thread].latest;

	if (latest->start != start) {
		if (latest->own.call | latest->own.stack | latest->waker.call | latest->waker.stack)
			wkl_graph_builder_add_stacks(annotator->builder, thread, latest);
		*latest = (struct wkl_interval_stacks){ start };
	}
	return latest;
}

static struct wkl_error *locate(struct wkl_annotator *annotator, const struct wkl_observation *seen,
				bool has_call, bool needs_call, struct wkl_stack_id *stack_id)
{
	*stack_id = (struct wkl_stack_id){
		annotator->calls && has_call ? wkl_calls_current(annotator->calls, seen, needs_call)
					     : 0
	};
	return annotator->stacks ? wkl_stacks_take(annotator->stacks, seen->event, &stack_id->stack)
				 : NULL;
}

static struct wkl_error *take_switch(struct wkl_annotator *annotator, const struct wkl_model *model,
				     const struct wkl_observation *seen, struct expectation *next)
{
	const struct wkl_interval open = wkl_model_open_interval(model, seen->thread);
	struct thread_stacks *stack_ids = &annotator->threads.items[seen->thread];

	WKL_TRY(locate(annotator, seen, true, open.state == WKL_STATE_SLEEPING,
		       &stack_ids->leaving));
	stack_ids->left_at = seen->event->time;
	if (open.state == WKL_STATE_RUNNING || open.state >= WKL_STATE_COUNT ||
	    open.begin < WKL_TRANSITION_PREEMPTION)
		return NULL;

	// The same switch may come twice, once without its stack.
	struct wkl_stack_id *own = &stack_ids_at(annotator, seen->thread, open.start)->own;

	*own = (struct wkl_stack_id){ stack_ids->leaving.call,
				      stack_ids->leaving.stack ?: own->stack ?: stack_ids->reason };
	stack_ids->reason = 0;
	*next = (struct expectation){ stack_ids->left_at, open.start, seen->thread,
				      seen->event->tid };
	if (!annotator->evidence || open.state == WKL_STATE_RUNNABLE)
		return NULL;

	const uint64_t *arguments = seen->event->sample ? seen->event->sample->arguments : NULL;

	if (!arguments && own->call)
		arguments = wkl_calls_arguments(annotator->calls, seen);
	return wkl_evidence_take_sleep(
		annotator->evidence, seen->event, seen->thread, open.start, arguments,
		annotator->calls && wkl_calls_has_returned(annotator->calls, seen));
}

static struct wkl_error *take_evidence(struct wkl_annotator *annotator, struct wkl_model *model,
				       const struct wkl_observation *seen)
{
	uint32_t sleeper, stack;

	WKL_TRY(wkl_evidence_see(annotator->evidence, model, seen, &sleeper, &stack));
	WKL_TRY_ALLOC(wkl_array_extend(&annotator->threads, model->threads.count));

	struct thread_stacks *own = &annotator->threads.items[sleeper];

	if (stack && wkl_model_open_interval(model, sleeper).state == WKL_STATE_RUNNING)
		own->reason = stack;
	else if (stack && own->latest.start == own->left_at && own->left_at)
		own->latest.own.stack = own->latest.own.stack ?: stack;
	return NULL;
}

static void take_run(struct wkl_annotator *annotator, const struct wkl_interval *run,
		     bool by_record)
{
	const struct thread_stacks *stack_ids = &annotator->threads.items[run->thread];
	const struct wkl_work *work =
		annotator->work ? wkl_work_meter_run(annotator->work, run) : NULL;

	if (work && run->end > run->start)
		wkl_graph_builder_add_work(annotator->builder, run->thread,
					   &(struct wkl_interval_work){ run->start, *work });
	if (run->finish == WKL_TRANSITION_EXIT) {
		stack_ids_at(annotator, run->thread, WKL_NO_TIME);
		wkl_graph_builder_end_annotations(annotator->builder, run->thread);
	} else if (by_record && run->finish >= WKL_TRANSITION_PREEMPTION &&
		   stack_ids->left_at >= run->start) {
		stack_ids_at(annotator, run->thread, run->end)->own = stack_ids->leaving;
	}
}

static struct wkl_error *take_follower(struct wkl_annotator *annotator,
				       const struct wkl_event *event, struct expectation expected)
{
	if (!expected.thread || event->tid != expected.tid ||
	    event->time - expected.time > MAX_STACK_DELAY)
		return NULL;

	struct wkl_interval_stacks *stack_ids = &annotator->threads.items[expected.thread].latest;

	return stack_ids->start != expected.interval_start
		       ? NULL
		       : wkl_stacks_take(annotator->stacks, event,
					 expected.of_waker ? &stack_ids->waker.stack
							   : &stack_ids->own.stack);
}

static struct wkl_error *see(void *context, struct wkl_model *model,
			     const struct wkl_observation *seen)
{
	struct wkl_annotator *annotator = context;
	const struct wkl_event *event = seen->event;
	enum wkl_meaning_kind kind = annotator->kinds.items[event->type];
	size_t cpu = event->cpu + 1;
	struct expectation *next =
		&annotator->expectations.items[cpu < annotator->expectations.count ? cpu : 0];
	const struct expectation expected = *next;
	const struct wkl_counted *counted;

	next->thread = WKL_IDLE;
	WKL_TRY_ALLOC(wkl_array_extend(&annotator->threads, model->threads.count));
	WKL_TRY_ALLOC(!annotator->calls ||
		      wkl_calls_see(annotator->calls, model, seen,
				    wkl_calls_need_bits(annotator->calls, event)
					    ? wkl_spaces_address_bits(annotator->spaces, event)
					    : 0));
	if (annotator->stacks && wkl_stacks_is_follower(annotator->stacks, event))
		return take_follower(annotator, event, expected);
	if (annotator->spaces)
		WKL_TRY(wkl_spaces_step(annotator->spaces, event));
	if (annotator->stacks)
		wkl_stacks_step(annotator->stacks, event);
	if (annotator->evidence)
		WKL_TRY(take_evidence(annotator, model, seen));
	if (annotator->work && kind == WKL_MEANS_SWITCH)
		WKL_TRY(wkl_work_meter_take(annotator->work, seen, &counted));
	if (kind == WKL_MEANS_SWITCH && seen->thread > WKL_IDLE)
		WKL_TRY(take_switch(annotator, model, seen, next));
	WKL_FOR_EACH (ended, &seen->ended) {
		if (ended->thread == WKL_IDLE || ended->state == WKL_STATE_RUNNABLE)
			continue;
		if (ended->state == WKL_STATE_RUNNING) {
			take_run(annotator, ended, kind != WKL_MEANS_SWITCH);
		} else if (WKL_WAKE_KINDS >> kind & 1 && ended->finish == WKL_TRANSITION_WAKEUP) {
			WKL_TRY(locate(
				annotator, seen, ended->waker.kind == WKL_WAKER_THREAD, true,
				&stack_ids_at(annotator, ended->thread, ended->start)->waker));
			*next = (struct expectation){ event->time, ended->start, ended->thread,
						      event->tid, true };
		}
	}
	return NULL;
}

struct wkl_error *wkl_annotator_new(const struct wkl_trace *trace,
				    struct wkl_graph_builder *builder,
				    struct wkl_observer *observer, struct wkl_annotator **result)
{
	if (!(wkl_graph_builder_graph(builder)->layers & WKL_TIMELINES))
		return NULL;

	bool has_stacks = wkl_trace_has_stacks(trace), has_work = wkl_trace_counts_work(trace),
	     has_calls = wkl_source_has_calls(trace->source);

	if (!has_stacks && !has_work && !has_calls && !wkl_source_has_evidence(trace->source))
		return NULL;

	struct wkl_annotations *annotations = wkl_graph_builder_annotate(builder);

	WKL_TRY_ALLOC(annotations);
	annotations->has_stacks = has_stacks;
	annotations->has_calls = has_calls;
	annotations->has_work = has_work;
	annotations->has_evidence = true;
	*result = g_new(struct wkl_annotator, 1);
	**result = (struct wkl_annotator){ .trace = trace,
					   .builder = builder,
					   .annotations = annotations };
	*observer = (struct wkl_observer){ .context = *result, .after = see, .runs_beside = true };
	return start(*result, trace->source);
}

void wkl_annotator_free(struct wkl_annotator *annotator)
{
	g_clear_pointer(&annotator->evidence, wkl_evidence_free);
	g_clear_pointer(&annotator->stacks, wkl_stacks_free);
	g_clear_pointer(&annotator->spaces, wkl_spaces_free);
	g_clear_pointer(&annotator->calls, wkl_calls_free);
	g_clear_pointer(&annotator->work, wkl_work_meter_free);
	g_clear_pointer(&annotator->frequency, wkl_frequency_meter_free);
	wkl_array_clear(&annotator->kinds);
	wkl_array_clear(&annotator->threads);
	wkl_array_clear(&annotator->expectations);
	g_free(annotator);
}

struct wkl_error *wkl_annotator_finish(struct wkl_annotator *annotator,
				       const struct wkl_model *model)
{
	struct wkl_annotations *annotations = annotator->annotations;

	for (uint32_t thread = 0; thread < annotator->threads.count; thread++)
		stack_ids_at(annotator, thread, WKL_NO_TIME);
	WKL_FOR_EACH (type, &annotator->trace->source->types) {
		if (!annotator->frequency || !(*type)->counter.reads_counters)
			continue;
		WKL_TRY_ALLOC(wkl_array_extend(&annotations->rates, (*type)->host + 1));
		annotations->rates.items[(*type)->host] =
			wkl_frequency_meter_rate(annotator->frequency, (*type)->input);
	}
	if (annotator->evidence)
		WKL_TRY(wkl_evidence_finish(annotator->evidence, model));
	return annotator->stacks ? wkl_stacks_finish(annotator->stacks) : NULL;
}
