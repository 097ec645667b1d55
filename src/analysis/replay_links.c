/* Finds the step that each wait needs; and, between threads that keep dealing, what else holds. */

#include "analysis/replay_passes.h"

/* The thread's step that another thread's, which ends at @p end, follows from; or 0. */
static uint32_t find_source(const struct wkl_plan *plan, uint32_t thread, int64_t acted,
			    int64_t end)
{
	uint32_t source = wkl_plan_step_at(plan, thread, acted);
	const struct wkl_step *step = &plan->steps.items[source];

	// Two waits that end at one time must not need each other.
	if (step->end > MIN(acted, end) || (step->end == end && step->kind != WKL_STEP_RUN))
		return source > plan->threads.items[thread].first && step[-1].end < end ? source - 1
											: 0;
	return source;
}

static void link_wakers(struct wkl_plan *plan)
{
	WKL_FOR_EACH (step, &plan->steps) {
		uint32_t waker = step->needs[WKL_READING_STRICT],
			 source = waker ? find_source(plan, waker, step->share, step->end) : 0;

		if (!source && (step->kind == WKL_STEP_START || step->scheduled))
			source = WKL_ORIGIN;
		// Its waker acted before the plan's start, or is missing from the trace.
		if (waker && !source && step->kind == WKL_STEP_WAIT)
			step->cause = WKL_CAUSE_UNKNOWN;
		wkl_step_needs(step, source, source, source);
	}
}

/* A timeout that another thread sits out, at a lock or for its reply, is part of the work. */
static void find_busy_sleeps(struct wkl_plan *plan)
{
	WKL_FOR_EACH (step, &plan->steps) {
		struct wkl_step *source = &plan->steps.items[step->needs[WKL_READING_STRICT]];

		if ((step->kind != WKL_STEP_WAIT && step->kind != WKL_STEP_LOCK) ||
		    step->may_be_idle || !source->thread)
			continue;
		for (struct wkl_step *past = source;
		     source - past < WKL_LOOK_BACK && past->kind != WKL_STEP_START &&
		     past->end > step[-1].end;
		     past--)
			past->may_be_idle &= past->cause != WKL_CAUSE_SLEEP;
	}
}

static uint32_t waker_of(const struct wkl_plan *plan, const struct wkl_step *step)
{
	uint32_t waker = plan->steps.items[step->needs[WKL_READING_STRICT]].thread;

	return step->kind == WKL_STEP_WAIT && !step->by_kernel && waker != step->thread ? waker
											: WKL_IDLE;
}

static bool find_crews(struct wkl_plan *plan)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map places = { 0 };

	if (!wkl_array_extend(&plan->crews, 1))
		return false;
	for (uint32_t i = WKL_IDLE + 1; i < plan->threads.count; i++) {
		const struct wkl_graph_thread *facts = &plan->waits->graph->threads[i];
		uint64_t key = (uint64_t)wkl_pool_of(plan->waits, i) << 32 | (uint32_t)facts->pid;

		if (!plan->threads.items[i].count || facts->pid == WKL_NO_ID ||
		    facts->pid == facts->tid || i == plan->options.thread)
			continue;

		struct wkl_crew *crew =
			wkl_find_or_append(&plan->crews, &places, key, (struct wkl_crew){ 0 });

		if (!crew)
			return false;
		crew->size++;
		plan->threads.items[i].crew = crew - plan->crews.items;
	}
	return true;
}

struct feeding {
	/** 1 + the pool that ended the earliest of the crew's idle waits, and when. */
	uint32_t feeder;
	int64_t since;
	/** Its waits for jobs; and the waits of others that it ended. */
	uint32_t jobs, answers;
};

/* 1 + the pool of the thread outside the waiter's crew that may have brought it a job; or 0. */
static uint32_t feeder_of(const struct wkl_plan *plan, const struct wkl_step *step)
{
	const struct wkl_plan_thread *threads = plan->threads.items;
	uint32_t waker = waker_of(plan, step);

	return waker && step->may_be_idle && threads[waker].crew != threads[step->thread].crew
		       ? 1 + wkl_pool_of(plan->waits, waker)
		       : 0;
}

static bool link_jobs(struct wkl_plan *plan)
{
	const struct wkl_plan_thread *threads = plan->threads.items;
	g_autofree struct feeding *feedings = wkl_try_new0(struct feeding, plan->crews.count);

	if (!feedings)
		return false;
	WKL_FOR_EACH (step, &plan->steps) {
		struct feeding *own = &feedings[threads[step->thread].crew];
		uint32_t feeder = feeder_of(plan, step), waker = waker_of(plan, step);

		own->jobs += feeder > 0;
		feedings[threads[waker].crew].answers +=
			threads[waker].crew != threads[step->thread].crew;
		if (feeder && (!own->feeder || step->end < own->since)) {
			own->feeder = feeder;
			own->since = step->end;
		}
	}
	for (uint32_t i = 0; i < plan->threads.count; i++) {
		struct wkl_crew *crew = &plan->crews.items[threads[i].crew];
		const struct feeding *own = &feedings[threads[i].crew];

		crew->shares_work = crew->size > 1 && own->jobs + own->answers >= WKL_MIN_REPEATS;
		if (!crew->shares_work || own->jobs < WKL_MIN_REPEATS)
			continue;
		WKL_FOR_EACH (step, WKL_STEPS_OF(plan, i))
			if (feeder_of(plan, step) == own->feeder ||
			    (step->kind == WKL_STEP_WAIT && step->cut && step->may_be_idle)) {
				step->kind = WKL_STEP_JOB;
				step->resource = threads[i].crew;
			}
	}
	return true;
}

/* Whether the wait is one for whatever comes next: a request, or else its timeout. */
static bool awaits_anything(const struct wkl_plan *plan, const struct wkl_step *step)
{
	const struct wkl_wait *wait =
		step->kind == WKL_STEP_WAIT && step->may_be_idle && !step->by_kernel
			? wkl_wait_before(plan->waits, step->thread, step->end)
			: NULL;

	if (!wait)
		return false;
	if (wait->resolved->call_kind == WKL_CALL_UNKNOWN)
		return !plan->threads.items[step->thread].is_own && !wait->holds_up;
	return wait->resolved->call_kind == WKL_CALL_POLL ||
	       wait->resolved->call_kind == WKL_CALL_ACCEPT;
}

/* Whether its timeouts are sleeps in the midst of requests, not ticks between them. */
static bool sleeps_while_it_serves(const struct wkl_plan *plan, uint32_t thread)
{
	int64_t balance = 0;

	WKL_FOR_EACH (step, WKL_STEPS_OF(plan, thread))
		if (step->kind == WKL_STEP_WAIT && step->cause == WKL_CAUSE_SLEEP && !step->cut)
			balance += step->may_be_idle ? -1 : 1;
	return balance > 0;
}

/* A server that others' requests and its own timeouts wake in turn takes them in any order. */
static bool link_server(struct wkl_plan *plan, uint32_t thread)
{
	struct wkl_plan_thread *own = &plan->threads.items[thread];
	uint32_t first_waker = WKL_IDLE, requests = 0, others = 0;

	// Out of order, the stages of one request would come apart, and its span mean nothing.
	if (plan->options.spans || !own->matters || thread == plan->options.thread ||
	    plan->crews.items[own->crew].shares_work ||
	    plan->waits->threads.items[thread].in_kernel || sleeps_while_it_serves(plan, thread))
		return true;
	WKL_FOR_EACH (step, WKL_STEPS_OF(plan, thread)) {
		if (!awaits_anything(plan, step) || step->cut)
			continue;
		first_waker = first_waker ?: waker_of(plan, step);
		requests += waker_of(plan, step) != WKL_IDLE;
		others += !first_waker || waker_of(plan, step) != first_waker;
	}
	// One that ends with the command is part of its order.
	if (!requests || !others || (own->is_own && !wkl_last_step(plan, thread)->cut))
		return true;
	if (!wkl_array_append(&plan->crews, (struct wkl_crew){ .size = 1, .serves = true }))
		return false;
	own->crew = plan->crews.count - 1;
	WKL_FOR_EACH (step, WKL_STEPS_OF(plan, thread)) {
		bool finds_request = step->kind == WKL_STEP_JOIN &&
				     plan->steps.items[step->needs[WKL_READING_STRICT]].thread;

		if (!finds_request && !awaits_anything(plan, step))
			continue;
		if (!finds_request && !waker_of(plan, step) && !step->cut) {
			wkl_step_needs(step, WKL_ORIGIN, WKL_ORIGIN, WKL_ORIGIN);
			step->scheduled = true;
		}
		step->kind = WKL_STEP_JOB;
		step->resource = own->crew;
	}
	return true;
}

/* A writer fills its buffer before it first waits, and its reader empties it after its end. */
static size_t guess_buffer(const struct wkl_plan *plan, uint32_t thread)
{
	const struct wkl_step *first = NULL, *last = NULL;
	double running = 0, running_first = 0, running_last = 0, gaps = -1;

	WKL_FOR_EACH (step, WKL_STEPS_OF(plan, thread))
		if (waker_of(plan, step))
			last = step;
	WKL_FOR_EACH (step, WKL_STEPS_OF(plan, thread)) {
		running += step->kind == WKL_STEP_RUN ? (double)step->share : 0;
		if (!last || waker_of(plan, step) != waker_of(plan, last))
			continue;
		running_first = first ? running_first : running;
		running_last = running;
		first = first ?: step;
		gaps++;
	}
	if (!first || gaps < WKL_MIN_REPEATS || running_last <= running_first)
		return WKL_MIN_BUFFERED;

	const struct wkl_step *own_end = wkl_last_step(plan, thread),
			      *other_end = wkl_last_step(plan, waker_of(plan, last));
	double filled = gaps * running_first / (running_last - running_first),
	       emptied = other_end->cut ? filled
					: gaps * (double)(other_end->end - own_end->end) /
						  (double)MAX(last->end - first->end, 1);

	return (size_t)CLAMP(MIN(filled, emptied), WKL_MIN_BUFFERED, WKL_MAX_BUFFERED);
}

/* Whether it mostly lives by its own timer, as a daemon does that others only nudge now and then.
 */
static bool keeps_own_pace(const struct wkl_plan *plan, uint32_t thread)
{
	int64_t balance = 0;
	size_t timers = 0;

	WKL_FOR_EACH (step, WKL_STEPS_OF(plan, thread)) {
		bool is_timer = step->kind == WKL_STEP_WAIT && step->cause == WKL_CAUSE_SLEEP;

		timers += is_timer;
		balance += is_timer		  ? wkl_step_length(step)
			   : waker_of(plan, step) ? -wkl_step_length(step)
						  : 0;
	}
	return timers >= WKL_MIN_REPEATS && balance > 0;
}

/*
 * A thread that keeps waiting for another is at one end of a buffer. Its waker never waited for it,
 * but would if it got far enough ahead.
 */
static void link_peers(struct wkl_plan *plan, uint32_t thread)
{
	uint32_t arrivals[WKL_MAX_BUFFERED];
	size_t streak = 0;

	if (plan->waits->threads.items[thread].in_kernel ||
	    plan->waits->threads.items[thread].records)
		return;

	size_t buffered = guess_buffer(plan, thread);
	bool may_fill = plan->threads.items[thread].matters || !keeps_own_pace(plan, thread);

	WKL_FOR_EACH (step, WKL_STEPS_OF(plan, thread)) {
		struct wkl_step *source = &plan->steps.items[step->needs[WKL_READING_STRICT]];
		uint32_t arrival = step - 1 - plan->steps.items;

		if (step->kind == WKL_STEP_JOB ||
		    (step->kind == WKL_STEP_WAIT &&
		     (step->scheduled || step->cause == WKL_CAUSE_SLEEP))) {
			streak = 0;
			continue;
		}
		if (!waker_of(plan, step) || source->kind != WKL_STEP_RUN ||
		    source->end <= step[-1].end)
			continue;

		uint32_t *oldest = &arrivals[streak % buffered];

		if (streak)
			wkl_step_needs(source, arrival,
				       may_fill && streak >= buffered ? *oldest : 0, 0);
		*oldest = arrival;
		streak++;
	}
}

bool wkl_link_steps(struct wkl_plan *plan)
{
	link_wakers(plan);
	find_busy_sleeps(plan);
	if (!wkl_link_children(plan) || !find_crews(plan) || !link_jobs(plan))
		return false;
	wkl_link_timers(plan);
	for (uint32_t i = WKL_IDLE + 1; i < plan->threads.count; i++) {
		if (!link_server(plan, i))
			return false;
		link_peers(plan, i);
	}
	return true;
}
