#include "analysis/activity.h"

#include "analysis/wait_passes.h"
#include "graph/annotations.h"

/* The run's last sample before @p time, or else its first. NULL if it has none. */
static G_GNUC_NO_INLINE const struct wkl_cpu_sample *
sample_in(struct wkl_graph *graph, uint32_t thread, const struct wkl_thread_interval *run,
	  int64_t time)
{
	const struct wkl_cpu_sample *sample = wkl_graph_sample_before(graph, thread, time);
	int64_t first = WKL_NO_TIME;

	if (sample && sample->time >= run->start)
		return sample;
	for (time = run->end;
	     (sample = wkl_graph_sample_before(graph, thread, time)) && sample->time >= run->start;)
		time = first = sample->time;
	return first == WKL_NO_TIME ? NULL : wkl_graph_sample_before(graph, thread, first + 1);
}

static void take_run(struct wkl_waits *waits, uint32_t thread,
		     const struct wkl_thread_interval *run, int64_t time,
		     struct wkl_activity *activity)
{
	struct wkl_graph *graph = waits->graph;
	const struct wkl_pause *pause =
		waits->has_interruptions ? wkl_graph_interruption_before(graph, run->cpu, time)
					 : NULL;

	while (pause && pause->end > run->start &&
	       wkl_is_housekeeping(wkl_graph_text(graph, pause->name), pause->end - pause->start))
		pause = wkl_graph_interruption_before(graph, run->cpu, pause->start);
	if (pause && pause->end >= time) {
		activity->start = MAX(run->start, pause->start);
		activity->cause = WKL_CAUSE_INTERRUPT;
		activity->state = WKL_PATH_INTERRUPTED;
		activity->target = wkl_device_target(waits, thread, pause->name);
		return;
	}
	activity->start = MAX(run->start, pause ? pause->end : WKL_NO_TIME);
	activity->cause = WKL_CAUSE_WORK;
	activity->target = waits->threads.items[thread].pool_target;

	const struct wkl_cpu_sample *sample =
		waits->has_annotations ? sample_in(graph, thread, run, time) : NULL;

	if (!sample)
		return;

	uint32_t memory, lock;

	activity->start = MAX(activity->start, sample->time < time ? sample->time : WKL_NO_TIME);
	activity->resolved =
		wkl_resolve_stack(waits->resolver, (struct wkl_stack_id){ .stack = sample->stack });
	if ((memory = wkl_memory_target(waits, activity->resolved, thread))) {
		activity->cause = WKL_CAUSE_MEMORY;
		activity->target = memory;
		activity->holds_up = true;
	} else if (!activity->is_real_time &&
		   (lock = wkl_kernel_lock_target(waits, activity->resolved, thread))) {
		// Its waiters spin while its holder runs. One sample would pass for a real-time
		// stall.
		activity->cause = WKL_CAUSE_LOCK;
		activity->target = lock;
		activity->holds_up = true;
	}
}

/* When the thread began to wait for the same thing, before any timeouts. */
static int64_t first_try(const struct wkl_waits *waits, uint32_t thread,
			 const struct wkl_wait *wait)
{
	const struct wkl_wait *first = waits->threads.items[thread].items;

	while (wait > first && wait[-1].retried && wait[-1].cause == wait->cause &&
	       wait[-1].waker == wait->waker)
		wait--;
	return wait->start;
}

static void take_delay(struct wkl_waits *waits, uint32_t thread,
		       const struct wkl_thread_interval *interval, int64_t time,
		       struct wkl_activity *activity)
{
	const struct wkl_wait *wait = waits->threads.items[thread].is_throttled
					      ? wkl_throttling_in(waits, thread, interval, time)
					      : NULL;

	if (wait && time <= wait->queued_until) {
		activity->cause = wait->cause;
		activity->resolved = wait->resolved;
		activity->target = wait->target;
		activity->seen = wait->seen;
		activity->holds_up = true;
		activity->ends_wait = time == wait->queued_until;
		return;
	}

	struct wkl_queueing queueing =
		wkl_graph_queueing_before(waits->graph, thread, interval, time);
	const struct wkl_cpu_slice *slice =
		queueing.cpu >= 0 ? wkl_graph_slice_before(waits->graph, queueing.cpu, time) : NULL;
	bool is_idle = slice && slice->end >= time && slice->thread == WKL_IDLE;

	activity->start = MAX(queueing.start, wait ? wait->queued_until : WKL_NO_TIME);
	activity->start = MAX(activity->start, is_idle ? slice->start : WKL_NO_TIME);
	if (activity->ends_wait && !is_idle)
		activity->began = wait ? wait->queued_until : interval->start;
	activity->cause = WKL_CAUSE_CPU;
	activity->target = is_idle ? wkl_pool_target(waits, WKL_TARGET_IDLE_CPU, thread)
				   : waits->threads.items[thread].pool_target;
	// A thread that was made nice is meant to wait.
	activity->holds_up =
		activity->is_real_time || (!is_idle && interval->priority <= WKL_DEFAULT_PRIORITY);
}

static G_GNUC_NO_INLINE void take_queueing(struct wkl_waits *waits, uint32_t thread,
					   const struct wkl_wait *wait, int64_t time,
					   struct wkl_activity *activity)
{
	const struct wkl_thread_waits *server = &waits->threads.items[wait->waker];

	if (time > wait->queued_until) {
		activity->start = wait->queued_until;
		return;
	}

	// Each stretch up to a reply is the work for that reply.
	const struct wkl_reply *served = wkl_reply_after(waits, thread, wait, time),
			       *before = wkl_reply_ahead(waits, thread, wait, wait->start, time);

	// One among very many would only repeat the others' replies.
	if (before && !wait->behind &&
	    wkl_replies_before(waits, wait->waker, time) -
			    wkl_replies_before(waits, wait->waker, wait->start) <=
		    WKL_LOOK_BACK)
		activity->start = before->time;
	activity->cause = WKL_CAUSE_QUEUE;
	activity->target = server->pool_target;
	activity->serving = wait->behind ?: served ? served->waiter : WKL_IDLE;
	activity->seen = activity->follows = false;
	activity->ends_wait = time == wait->queued_until && !wait->retried;
	if (activity->ends_wait)
		activity->began = first_try(waits, thread, wait);
}

static G_GNUC_NO_INLINE void take_sleep(struct wkl_waits *waits, uint32_t thread,
					const struct wkl_thread_interval *interval, int64_t time,
					struct wkl_activity *activity)
{
	const struct wkl_wait *wait = wkl_wait_before(waits, thread, time);
	const struct wkl_thread_interval sleep = *interval;

	if (!wait || wait->end < time)
		return;
	activity->resolved = wait->resolved;
	activity->waker = wait->waker;
	activity->cause = wait->cause;
	activity->seen = wait->seen;
	activity->holds_up = wait->holds_up;
	activity->listens = wkl_is_listening(wait);
	activity->ends_wait &= !wait->retried;
	activity->follows = wait->cause == WKL_CAUSE_WORK;
	if (wait->cause == WKL_CAUSE_SLEEP ||
	    (wait->cause == WKL_CAUSE_UNKNOWN && !wait->uninterruptible))
		activity->target = waits->threads.items[thread].pool_target;
	else if (!activity->follows)
		activity->target = wait->target;

	int64_t starved = sleep.waker.relay == WKL_IDLE || sleep.waker.relay == thread
				  ? sleep.end
				  : wkl_interval_starved_since(waits->graph, &sleep);

	if (starved < time) {
		activity->start = starved;
		activity->cause = WKL_CAUSE_WORK;
		activity->waker = sleep.waker.relay;
		activity->follows = true;
	} else if (activity->follows && !wait->retried && sleep.waker.time < time) {
		// A packet is under way from its sending on.
		activity->start = MAX(sleep.start, sleep.waker.time);
		activity->cause = WKL_CAUSE_NETWORK;
		activity->target = wkl_device_target(waits, thread, sleep.waker.detail);
		activity->follows = false;
	} else if (activity->follows && wait->queued_until > wait->start &&
		   !(wait->at_busy_thread && waits->joins_queue_to_work)) {
		take_queueing(waits, thread, wait, time, activity);
	} else if (activity->ends_wait) {
		activity->began = first_try(waits, thread, wait);
	}
}

static void take_wait(struct wkl_waits *waits, uint32_t thread,
		      const struct wkl_thread_interval *interval, int64_t time,
		      struct wkl_activity *activity)
{
	activity->whole = interval->end - interval->start;
	activity->open = interval->finish == WKL_TRANSITION_TRACE;
	activity->ends_wait = interval->end == time;
	if (interval->state == WKL_STATE_RUNNABLE) {
		activity->state = WKL_PATH_RUNNABLE;
		take_delay(waits, thread, interval, time, activity);
		return;
	}
	activity->state = wkl_interval_path_state(interval);
	activity->seen = activity->state != WKL_PATH_UNKNOWN;
	take_sleep(waits, thread, interval, time, activity);
}

void wkl_read_activity(struct wkl_waits *waits, uint32_t thread, int64_t time,
		       struct wkl_activity *activity)
{
	struct wkl_graph *graph = waits->graph;
	const struct wkl_pause *suspend =
		G_UNLIKELY(graph->kinds & WKL_KIND(SUSPEND))
			? wkl_graph_suspend_before(graph, graph->threads[thread].host, time)
			: NULL;
	const struct wkl_thread_interval *interval = wkl_graph_interval_before(graph, thread, time);

	*activity = (struct wkl_activity){ .start = WKL_NO_TIME,
					   .began = INT64_MAX,
					   .resolved = &wkl_no_stack };
	if (!interval)
		return;
	if (interval->end < time) {
		activity->start = interval->end;
		return;
	}
	if (suspend && suspend->end >= time) {
		activity->start = suspend->start;
		activity->state = WKL_PATH_SUSPENDED;
		return;
	}
	activity->start = interval->start;
	activity->seen = true;
	activity->is_real_time = wkl_is_real_time(interval->priority);
	activity->in_kernel = waits->threads.items[thread].in_kernel;
	if (interval->state == WKL_STATE_RUNNING) {
		activity->state = WKL_PATH_RUNNING;
		take_run(waits, thread, interval, time, activity);
	} else {
		take_wait(waits, thread, interval, time, activity);
	}
	activity->target_kind = waits->targets.items[activity->target].kind;
	activity->began = MIN(activity->began, activity->start);
	if (suspend && suspend->end > activity->began)
		activity->began = MAX(suspend->end, activity->start);
	if (suspend && suspend->end > activity->start) {
		activity->start = suspend->end;
		activity->whole = MIN(activity->whole, time - activity->start);
	}
}
