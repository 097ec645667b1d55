/* Turns each thread's intervals and waits into steps. */

#include "analysis/replay_passes.h"

#include <float.h>

/* Shares are whole numbers, so that a replay is exact. These leave room for a slower one. */
#define MAX_UNIT 4096
#define MAX_SHARES (INT64_C(1) << 52)

struct stretch {
	int64_t start, end;
	/** When its waker acted. */
	int64_t acted;
	int16_t cpu, priority;
	uint8_t state;
	bool after_loss;
};

/* Of the threads that matter on the measured host. */
struct cpu_use {
	/** Above 0 if any thread ran. */
	double running;
	double waiting;
	bool is_open;
};

struct planner {
	struct wkl_plan *plan;
	struct wkl_points points;
	const struct wkl_point *point;
	/** Of the thread in hand, the last first. */
	WKL_ARRAY(struct stretch) stretches;
	uint32_t thread;
	bool has_exited;
	/** The last step is a run that nothing divides from the next. */
	bool run_goes_on;
	/** The wait that ends the timeouts in hand. */
	const struct wkl_wait *last_try;
	WKL_ARRAY(struct cpu_use) cpu_use;
	double running, runnable;
	uint8_t host;
	bool failed;
};

static void planner_clear(struct planner *planner)
{
	wkl_array_clear(&planner->points);
	wkl_array_clear(&planner->stretches);
	wkl_array_clear(&planner->cpu_use);
}

void wkl_plan_clear(struct wkl_plan *plan)
{
	wkl_array_clear(&plan->steps);
	wkl_array_clear(&plan->threads);
	wkl_array_clear(&plan->crews);
	wkl_array_clear(&plan->exits);
}

bool wkl_has_exited(struct wkl_graph *graph, uint32_t thread)
{
	const struct wkl_thread_interval *last =
		wkl_graph_interval_before(graph, thread, INT64_MAX);

	return last &&
	       (last->finish == WKL_TRANSITION_EXIT || graph->threads[thread].died < graph->end);
}

uint32_t wkl_plan_step_at(const struct wkl_plan *plan, uint32_t thread, int64_t time)
{
	struct wkl_plan_thread *own = &plan->threads.items[thread];
	const struct wkl_step *steps = plan->steps.items + own->first;
	size_t low = own->hint && steps[own->hint - 1].end < time ? own->hint : 0, reach = 4;

	if (!own->count)
		return 0;
	// Most searches go a little further than the last.
	for (; low + reach < own->count && steps[low + reach].end < time; reach *= 2)
		low += reach;
	own->hint =
		low + wkl_count_before(steps + low, MIN(reach, own->count - 1 - low), end, time);
	return own->first + own->hint;
}

/* Those that are measured, whoever they wait for or fork, and so on. */
static bool mark_who_matters(struct wkl_plan *plan)
{
	const struct wkl_graph *graph = plan->waits->graph;
	struct wkl_plan_thread *threads = plan->threads.items;
	struct wkl_window window = plan->options.window;
	g_autofree uint32_t *pending = wkl_try_new(uint32_t, graph->thread_count);
	size_t count = 0;

	if (!pending)
		return false;
	threads[plan->options.thread].matters = true;
	for (size_t i = 0; plan->options.spans && i < plan->options.spans->list.count; i++)
		threads[wkl_span_thread(&plan->options.spans->list.items[i])].matters = true;
	threads[WKL_IDLE].matters = false;
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		const struct wkl_graph_thread *facts = &graph->threads[i],
					      *measured = &graph->threads[plan->options.thread];

		threads[i].matters |= threads[facts->parent].matters;
		threads[i].is_own =
			threads[i].matters || (facts->pid == measured->pid && facts->pid > 0 &&
					       facts->host == measured->host);
		if (threads[i].matters)
			pending[count++] = i;
	}
	while (count) {
		uint32_t thread = pending[--count];
		bool has_timed_out = false;

		WKL_FOR_EACH_WAIT (wait, plan->waits, thread) {
			if (wait->state == WKL_PATH_RUNNABLE)
				continue;

			bool overlaps =
				has_timed_out || wkl_wait_overlap(wait, window.from, window.to);

			has_timed_out = overlaps && wkl_is_timeout(wait);
			if (overlaps && wkl_is_ended_by_thread(wait) &&
			    !threads[wait->waker].matters &&
			    !plan->waits->threads.items[wait->waker].records)
				threads[pending[count++] = wait->waker].matters = true;
		}
	}
	return true;
}

static struct wkl_step *last_step(const struct planner *planner)
{
	return &planner->plan->steps.items[planner->plan->steps.count - 1];
}

static inline void add_step(struct planner *planner, struct wkl_step step)
{
	step.thread = planner->thread;
	planner->run_goes_on = step.kind == WKL_STEP_RUN;
	planner->failed |= !wkl_array_append(&planner->plan->steps, step);
}

static inline bool has_point_until(const struct planner *planner, int64_t time)
{
	return planner->point->thread == planner->thread && planner->point->time <= time;
}

/* Puts all points up to @p time after the last step. */
static void take_points(struct planner *planner, int64_t time)
{
	for (; has_point_until(planner, time); planner->point++) {
		const struct wkl_point *point = planner->point;
		struct wkl_step step = { .end = last_step(planner)->end, .kind = point->kind };

		planner->run_goes_on = false;
		if (point->kind == WKL_STEP_JOIN) {
			step.needs[WKL_READING_STRICT] = point->other;
			step.share = point->other_time;
		} else {
			step.resource = point->other;
		}
		if (point->kind != WKL_STEP_RUN)
			add_step(planner, step);
	}
}

static void count_cpu_use(struct planner *planner, const struct stretch *stretch, int64_t running,
			  int64_t waiting, bool is_on_host)
{
	struct wkl_plan_thread *own = &planner->plan->threads.items[planner->thread];

	own->running += running;
	if (!is_on_host || stretch->cpu < 0)
		return;
	if (!wkl_array_extend(&planner->cpu_use, stretch->cpu + 1)) {
		planner->failed = true;
		return;
	}
	planner->cpu_use.items[stretch->cpu].running += own->matters ? (double)running : DBL_MIN;
	planner->cpu_use.items[stretch->cpu].waiting += own->matters ? (double)waiting : 0;
}

static void add_run(struct planner *planner, const struct stretch *stretch)
{
	struct wkl_plan *plan = planner->plan;
	bool matters = plan->threads.items[planner->thread].matters,
	     is_on_host = plan->waits->graph->threads[planner->thread].host == planner->host;

	while (last_step(planner)->end < stretch->end && !planner->failed) {
		int64_t start = last_step(planner)->end,
			end = has_point_until(planner, stretch->end) ? planner->point->time
								     : stretch->end,
			running = stretch->state == WKL_STATE_RUNNING ? end - start : 0;

		if (!planner->run_goes_on)
			add_step(planner, (struct wkl_step){ .kind = WKL_STEP_RUN,
							     .cause = WKL_CAUSE_WORK });

		struct wkl_step *run = last_step(planner);

		run->end = end;
		// Summed here, as a float would lose many short runs.
		run->share += running;
		run->cpu = stretch->cpu;
		run->competes =
			is_on_host && (matters || stretch->priority < WKL_YIELDING_PRIORITY);
		count_cpu_use(planner, stretch, running, end - start - running, is_on_host);
		planner->running += matters ? (double)running : 0;
		planner->runnable += matters ? (double)(end - start - running) : 0;
		take_points(planner, end);
	}
}

/* A wait whose length does not depend on another thread. */
static void add_delay(struct planner *planner, struct wkl_step step)
{
	step.kind = WKL_STEP_WAIT;
	step.scalable = (float)(step.end - last_step(planner)->end);
	if (step.end <= last_step(planner)->end)
		return;
	// A lock that is first seen held during such a wait was taken before it.
	take_points(planner, step.end - 1);
	add_step(planner, step);
	take_points(planner, step.end);
}

/* Skips the timeouts that are part of a longer wait. NULL if @p wait is none of those. */
static const struct wkl_wait *find_last_try(struct planner *planner, const struct wkl_wait *wait)
{
	const struct wkl_waits *waits = planner->plan->waits;

	if (!wkl_is_timeout(wait))
		return NULL;
	if (planner->last_try <= wait)
		for (const struct wkl_wait *next = wait;
		     next && (wkl_is_timeout(next) || next->state == WKL_PATH_RUNNABLE);)
			if ((next = wkl_wait_beside(waits, planner->thread, next, 1)))
				planner->last_try = next;
	return planner->last_try > wait && wkl_is_ended_by_thread(planner->last_try)
		       ? planner->last_try
		       : NULL;
}

static void add_wait(struct planner *planner, const struct stretch *stretch,
		     const struct wkl_wait *wait)
{
	int64_t start = last_step(planner)->end;
	bool is_lock = wait->cause == WKL_CAUSE_LOCK;
	struct wkl_step step = {
		.end = stretch->end,
		.cause = wait->cause,
		.cut = wait->open || wait->end > stretch->end,
		.may_be_idle = !is_lock && !wait->uninterruptible && wait->side != WKL_SIDE_CLIENT,
	};
	bool queued = !is_lock && wait->queued_until > MAX(start, wait->start);
	bool awaits_reply = !is_lock && (wait->holds_up || wait->side == WKL_SIDE_CLIENT ||
					 planner->thread == planner->plan->options.thread);

	// A reply that comes after the plan's end needs the server to come to that end.
	if (wkl_is_ended_by_thread(wait) &&
	    (!step.cut || ((queued || awaits_reply) && !wait->open))) {
		step.kind = is_lock ? WKL_STEP_LOCK : WKL_STEP_WAIT;
		step.cause = queued ? WKL_CAUSE_QUEUE : wait->cause;
		step.scalable =
			(float)((queued ? MIN(wait->queued_until, step.end) : step.end) - start);
		if (queued)
			planner->plan->threads.items[planner->thread].queues_at =
				1 + wkl_pool_of(planner->plan->waits, wait->waker);
		step.resource = wait->target;
		step.by_kernel = planner->plan->waits->threads.items[wait->waker].in_kernel;
		planner->plan->has_locks |=
			is_lock && planner->plan->threads.items[planner->thread].matters;
		step.share = step.cut ? step.end : stretch->acted;
		step.needs[WKL_READING_STRICT] = wait->waker;
		add_step(planner, step);
		take_points(planner, step.end);
		return;
	}
	if (wait->cause == WKL_CAUSE_WORK)
		step.cause = wait->state == WKL_PATH_TIMER ? WKL_CAUSE_SLEEP : WKL_CAUSE_UNKNOWN;
	step.doubtful = step.cause == WKL_CAUSE_UNKNOWN || is_lock;
	step.scheduled = step.may_be_idle && wait->cause == WKL_CAUSE_NETWORK &&
			 wait->side == WKL_SIDE_SERVER;
	add_delay(planner, step);
}

static bool read_stretches(struct planner *planner)
{
	struct wkl_graph *graph = planner->plan->waits->graph;
	struct wkl_window window = planner->plan->options.window;
	const struct wkl_thread_interval *interval;

	planner->stretches.count = 0;
	planner->has_exited = wkl_has_exited(graph, planner->thread);
	for (int64_t time = window.to;
	     time > window.from &&
	     (interval = wkl_graph_interval_before(graph, planner->thread, time)) &&
	     interval->end > window.from;
	     time = interval->start)
		if (!wkl_array_append(
			    &planner->stretches,
			    (struct stretch){ .start = interval->start,
					      .end = MIN(interval->end, window.to),
					      .acted = interval->waker.kind == WKL_WAKER_NETWORK
							       ? interval->waker.time
							       : interval->end,
					      .cpu = interval->cpu,
					      .priority = interval->priority,
					      .state = interval->state,
					      .after_loss =
						      interval->begin == WKL_TRANSITION_LOSS }))
			return false;
	wkl_graph_release_intervals(graph, planner->thread);
	return true;
}

static void add_stretches(struct planner *planner)
{
	const struct wkl_thread_waits *own = &planner->plan->waits->threads.items[planner->thread];
	int64_t skipped_until = WKL_NO_TIME;
	size_t next = 0;

	for (size_t i = planner->stretches.count; i-- && !planner->failed;) {
		const struct stretch *stretch = &planner->stretches.items[i];

		while (next < own->count && own->items[next].start < stretch->start)
			next++;

		const struct wkl_wait *last_try,
			*wait = next < own->count && own->items[next].start == stretch->start
					? &own->items[next]
					: NULL;

		if (stretch->start < skipped_until || stretch->end <= last_step(planner)->end)
			continue;
		if (stretch->state == WKL_STATE_RUNNING || stretch->state == WKL_STATE_RUNNABLE) {
			if (wait && wait->cause == WKL_CAUSE_QUOTA)
				add_delay(planner, (struct wkl_step){ .end = MIN(wait->queued_until,
										 stretch->end),
								      .cause = WKL_CAUSE_QUOTA });
			add_run(planner, stretch);
		} else if (!wait || (stretch->after_loss && wait->presumed &&
				     wait->cause != WKL_CAUSE_LOCK)) {
			add_delay(planner, (struct wkl_step){ .end = stretch->end,
							      .lost = true,
							      .doubtful = true });
		} else if (!(last_try = find_last_try(planner, wait))) {
			add_wait(planner, stretch, wait);
		} else if (last_try->end <= planner->stretches.items->end) {
			skipped_until = last_try->start;
		} else {
			add_wait(planner, planner->stretches.items, last_try);
		}
	}
}

static bool add_thread(struct planner *planner)
{
	struct wkl_plan *plan = planner->plan;
	const struct wkl_graph_thread *facts = &plan->waits->graph->threads[planner->thread];
	struct wkl_plan_thread *own = &plan->threads.items[planner->thread];

	while (planner->point->thread < planner->thread)
		planner->point++;
	if (!read_stretches(planner))
		return false;
	if (!planner->stretches.count)
		return true;

	int64_t start = MAX(planner->stretches.items[planner->stretches.count - 1].start,
			    plan->options.window.from);

	own->first = plan->steps.count;
	planner->last_try = plan->waits->threads.items[planner->thread].items;
	add_step(planner, (struct wkl_step){ .end = start,
					     .share = start,
					     .needs = { facts->forked ? facts->parent : WKL_IDLE },
					     .kind = WKL_STEP_START });
	take_points(planner, start);
	add_stretches(planner);
	take_points(planner, INT64_MAX);
	add_step(planner, (struct wkl_step){ .end = last_step(planner)->end,
					     .kind = WKL_STEP_END,
					     .cut = facts->died > plan->options.window.to ||
						    !planner->has_exited });
	own->count = plan->steps.count - own->first;
	// Each thread may add two milestones.
	return !planner->failed && plan->steps.count + 2 * plan->threads.count < UINT32_MAX;
}

/* Threads that wait for a CPU, yet keep off some, are taken to be confined to the others. */
static void count_cpus(struct planner *planner)
{
	struct wkl_plan *plan = planner->plan;
	const struct wkl_graph *graph = plan->waits->graph;
	struct cpu_use most = { 0 };

	plan->crowding = planner->runnable / MAX(planner->running + planner->runnable, 1);
	if (plan->crowding > WKL_CROWDED_SHARE)
		WKL_FOR_EACH (use, &planner->cpu_use) {
			most.running = MAX(most.running, use->running);
			most.waiting = MAX(most.waiting, use->waiting);
		}
	WKL_FOR_EACH (use, &planner->cpu_use) {
		use->is_open = use->running > most.running / WKL_SHUNNED_CPU_DIVISOR ||
			       (use->running > most.running / WKL_UNUSED_CPU_DIVISOR &&
				use->waiting > most.waiting / WKL_UNUSED_CPU_DIVISOR);
		plan->cpus += use->is_open;
	}
	plan->cpus =
		MAX(most.running > 0 || graph->threads[WKL_IDLE + 1].host_name ? plan->cpus
									       : graph->cpu_count,
		    1);
	if (most.running > 0)
		WKL_FOR_EACH (step, &plan->steps)
			step->competes &= (size_t)step->cpu < planner->cpu_use.count &&
					  planner->cpu_use.items[step->cpu].is_open;
}

struct wkl_error *wkl_plan_make(struct wkl_plan *plan, struct wkl_waits *waits,
				const struct wkl_plan_options *options)
{
	WKL_AUTO_CLEAR(planner) struct planner planner = { .plan = plan };
	const struct wkl_graph *graph = waits->graph;
	uint64_t length = (uint64_t)options->window.to - options->window.from;

	if (length > MAX_SHARES)
		return wkl_error_new("the trace is too long to replay; give a --time-limit");
	*plan = (struct wkl_plan){ .waits = waits, .options = *options, .unit = MAX_UNIT };
	while (length > (uint64_t)(MAX_SHARES / plan->unit))
		plan->unit /= 2;
	planner.host = graph->threads[options->spans ? wkl_span_thread(options->spans->list.items)
						     : options->thread]
			       .host;
	WKL_TRY_ALLOC(
		wkl_array_extend(&plan->threads, graph->thread_count) && mark_who_matters(plan) &&
		wkl_find_points(plan, &planner.points) &&
		wkl_array_append(&planner.points, (struct wkl_point){ .thread = UINT32_MAX }) &&
		wkl_array_reserve(&plan->steps, 2 * waits->count + planner.points.count) &&
		wkl_array_extend(&plan->steps, WKL_ORIGIN + 1));
	// A replay goes along all threads' steps at once, each in a page of its own.
	wkl_use_huge_pages(plan->steps.items, plan->steps.capacity * sizeof(*plan->steps.items));
	WKL_FOR_EACH (step, &plan->steps)
		*step = (struct wkl_step){ .end = options->window.from,
					   .kind = WKL_STEP_MILESTONE };
	planner.point = planner.points.items;
	for (planner.thread = WKL_IDLE + 1; planner.thread < graph->thread_count; planner.thread++)
		WKL_TRY_ALLOC(add_thread(&planner));
	if (!options->spans && !plan->threads.items[options->thread].count)
		return wkl_error_new("the thread has no time here to replay");
	count_cpus(&planner);
	planner_clear(&planner);
	WKL_TRY_ALLOC(wkl_link_steps(plan) && wkl_share_cpus(plan));
	return NULL;
}
