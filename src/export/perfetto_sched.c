/*
 * Turns the model's intervals back into kernel events, chosen so that Perfetto arrives at the
 * model's states. The trace's own events would lead it astray after a loss or an early waking.
 */

#include "export/perfetto_bundle.h"
#include "readers/perfetto/export_marks.h"

#include <sched.h>

/* The bits of prev_state that have meant the same in every kernel. */
#define LEAVES_RUNNABLE 0
#define LEAVES_SLEEPING 1
#define LEAVES_UNINTERRUPTIBLE 2
#define LEAVES_DEAD 16
/* R+ in Linux 4.4, which Perfetto assumes of a trace that names no kernel. */
#define LEAVES_PREEMPTED_IN_KERNEL 0x800
#define IDLE_PRIORITY 120

struct lane {
	struct wkl_bundle_queue queue;
	/** When its last run ended. */
	int64_t free_since;
};

struct thread_view {
	/** The tid that it began with; and when an exec had given it another, or 0. */
	int32_t first_tid;
	int64_t changed_tid_at;
	bool seen, runnable, forked;
	int16_t fork_cpu;
	/** Of its last run, plus one. */
	int16_t last_cpu;
};

struct gap {
	int64_t start, end;
	uint32_t thread;
};

struct scheduling {
	struct wkl_perfetto *perfetto;
	const struct wkl_source *source;
	struct wkl_window window;
	struct wkl_bundle_room *room;
	WKL_ARRAY(struct lane) lanes;
	/** What Perfetto has been told of each thread. */
	WKL_ARRAY(struct thread_view) threads;
	/** Where a thread's state is not known. */
	WKL_ARRAY(struct gap) gaps;
};

static void scheduling_clear(struct scheduling *scheduling)
{
	WKL_FOR_EACH (lane, &scheduling->lanes) {
		wkl_array_clear(&lane->queue.switches);
		wkl_array_clear(&lane->queue.wakings);
	}
	wkl_array_clear(&scheduling->lanes);
	wkl_array_clear(&scheduling->threads);
	wkl_array_clear(&scheduling->gaps);
	wkl_bundle_room_free(scheduling->room);
}

WKL_HOT const struct wkl_thread *thread_at(const struct scheduling *scheduling, uint32_t index)
{
	return &scheduling->perfetto->model->threads.items[index];
}

/* Every event needs a CPU, and that of a waking matters little. */
WKL_HOT int some_cpu(const struct scheduling *scheduling, int cpu, uint32_t thread)
{
	if (G_LIKELY(cpu >= 0))
		return cpu;
	cpu = wkl_cpu_among_hosts(&scheduling->source->hosts, thread_at(scheduling, thread)->host,
				  0);
	return CLAMP(cpu, 0, (int)scheduling->lanes.count - 1);
}

WKL_HOT uint16_t leaving_state(const struct wkl_interval *run)
{
	if (run->finish == WKL_TRANSITION_BLOCK)
		return run->next_state == WKL_STATE_SLEEPING ? LEAVES_SLEEPING
							     : LEAVES_UNINTERRUPTIBLE;
	if (run->finish == WKL_TRANSITION_PREEMPTION)
		return run->has_state_bits ? LEAVES_PREEMPTED_IN_KERNEL : LEAVES_RUNNABLE;
	return run->finish == WKL_TRANSITION_EXIT ? LEAVES_DEAD : WKL_EXPORT_UNKNOWN_STATE;
}

/* A run gives the CPU back to the idle task. If the next follows at once, it takes that switch. */
WKL_HOT struct wkl_error *add_run(struct scheduling *scheduling, const struct wkl_interval *run)
{
	struct lane *lane = &scheduling->lanes.items[run->cpu];
	__auto_type switches = &lane->queue.switches;
	int64_t start = MAX(MAX(run->start, scheduling->window.from), lane->free_since);
	uint16_t state = run->begin == WKL_TRANSITION_SWITCH_IN && start == run->start
				 ? LEAVES_RUNNABLE
				 : WKL_EXPORT_UNKNOWN_STATE;

	if (start > run->end || start > scheduling->window.to)
		return NULL;
	if (switches->count && start == lane->free_since && state == LEAVES_RUNNABLE &&
	    switches->items[switches->count - 1].state != WKL_EXPORT_UNKNOWN_STATE)
		state = switches->items[--switches->count].state;
	if (G_UNLIKELY(switches->count + 2 > WKL_BUNDLE_EVENTS))
		WKL_TRY(wkl_bundle_write(scheduling->perfetto, scheduling->room, &lane->queue));
	WKL_TRY_ALLOC(wkl_array_reserve(switches, switches->count + 2));
	switches->items[switches->count++] = (struct wkl_switch){ .time = start,
								  .name = run->name,
								  .tid = run->tid,
								  .priority = run->priority,
								  .state = state };
	lane->free_since = run->end;
	// One that outlasts the export stays open, as in Perfetto's own recordings.
	if (G_UNLIKELY(run->end > scheduling->window.to || (run->finish == WKL_TRANSITION_TRACE &&
							    run->end >= scheduling->source->end)))
		lane->free_since = INT64_MAX;
	else
		switches->items[switches->count++] =
			(struct wkl_switch){ .time = run->end,
					     .name = thread_at(scheduling, WKL_IDLE)->name,
					     .tid = 0,
					     .priority = IDLE_PRIORITY,
					     .state = leaving_state(run) };
	return NULL;
}

WKL_HOT struct wkl_error *add_waking(struct scheduling *scheduling, int cpu, uint32_t thread,
				     struct wkl_waking waking)
{
	struct wkl_bundle_queue *queue =
		&scheduling->lanes.items[some_cpu(scheduling, cpu, thread)].queue;

	if (!wkl_window_holds(scheduling->window, waking.time, waking.time))
		return NULL;
	if (G_UNLIKELY(queue->wakings.count == WKL_BUNDLE_EVENTS))
		WKL_TRY(wkl_bundle_write(scheduling->perfetto, scheduling->room, queue));
	WKL_TRY_ALLOC(wkl_array_append(&queue->wakings, waking));
	return NULL;
}

WKL_HOT struct wkl_error *end_sleep(struct scheduling *scheduling, const struct wkl_interval *sleep)
{
	const struct wkl_waker *waker = &sleep->waker;
	const struct wkl_thread *actor = thread_at(scheduling, waker->thread);
	bool is_local = actor->host == thread_at(scheduling, sleep->thread)->host;
	// Perfetto keeps the order of equal times only within a CPU, and the switch must come
	// first.
	bool at_switch = sleep->start == sleep->end;

	return add_waking(
		scheduling,
		at_switch ? scheduling->threads.items[sleep->thread].last_cpu - 1 : waker->cpu,
		sleep->thread,
		(struct wkl_waking){ .time = sleep->end,
				     .name = sleep->name,
				     .tid = sleep->tid,
				     .waker = waker->kind == WKL_WAKER_THREAD ? actor->tid : 0,
				     .cause = *waker,
				     .sender = is_local ? actor->tid : 0,
				     .relay = thread_at(scheduling, waker->relay)->tid,
				     .priority = sleep->priority,
				     .target_cpu = (int16_t)wkl_host_cpu(&scheduling->source->hosts,
									 waker->target_cpu),
				     .late = at_switch });
}

/* For a thread whose history does not say how it came to be runnable. */
static struct wkl_error *begin_wait(struct scheduling *scheduling, const struct wkl_interval *wait)
{
	struct thread_view *view = &scheduling->threads.items[wait->thread];

	if (wait->begin == WKL_TRANSITION_FORK) {
		view->forked = true;
		view->fork_cpu = wait->cpu;
		return NULL;
	}
	return add_waking(scheduling, wait->cpu, wait->thread,
			  (struct wkl_waking){ .time = wait->start,
					       .name = wait->name,
					       .tid = wait->tid,
					       .waker = 0,
					       .priority = wait->priority,
					       .target_cpu = WKL_NO_ID,
					       .late = true });
}

/*
 * To Perfetto a thread is its tid. So one ends with this run, and another takes over. Perfetto
 * passes over the exec itself, which gives the run its new tid when it is read back.
 */
static struct wkl_error *add_exec_run(struct scheduling *scheduling, struct wkl_interval run)
{
	struct thread_view *view = &scheduling->threads.items[run.thread];
	Wkl__Pb__KernelEvent event = WKL__PB__KERNEL_EVENT__INIT;
	Wkl__Pb__Exec exec = WKL__PB__EXEC__INIT;

	exec.pid = run.tid;
	event.pid = exec.old_pid = view->first_tid;
	event.timestamp = run.end - 1;
	event.sched_process_exec = &exec;
	if (run.start < run.end && wkl_window_holds(scheduling->window, run.end - 1, run.end - 1))
		wkl_bundle_put_event(scheduling->perfetto, run.cpu, &event);
	view->changed_tid_at = run.end;
	view->runnable = false;
	run.tid = view->first_tid;
	run.finish = run.finish > WKL_TRANSITION_LOSS ? WKL_TRANSITION_EXIT : run.finish;
	return add_run(scheduling, &run);
}

WKL_HOT struct wkl_error *take_interval(struct scheduling *scheduling,
					const struct wkl_interval *interval)
{
	struct thread_view *view = &scheduling->threads.items[interval->thread];
	bool was_seen = view->seen, was_runnable = view->runnable;

	view->seen = true;
	view->first_tid = was_seen ? view->first_tid : interval->tid;
	view->runnable = interval->state == WKL_STATE_RUNNABLE ||
			 interval->finish == WKL_TRANSITION_WAKEUP ||
			 interval->finish == WKL_TRANSITION_PREEMPTION;
	if (interval->state == WKL_STATE_RUNNING) {
		view->last_cpu = (int16_t)(interval->cpu + 1);
		if (G_UNLIKELY(interval->cpu < 0))
			return NULL;
		if (G_UNLIKELY(interval->tid != view->first_tid && !view->changed_tid_at))
			return add_exec_run(scheduling, *interval);
		return add_run(scheduling, interval);
	}
	if (interval->state == WKL_STATE_RUNNABLE)
		return was_runnable ? NULL : begin_wait(scheduling, interval);
	// Before its first event, Perfetto shows no state anyway.
	if (G_UNLIKELY(interval->state == WKL_STATE_UNKNOWN) && was_seen &&
	    wkl_window_overlap(scheduling->window, interval->start, interval->end))
		WKL_TRY_ALLOC(wkl_array_append(&scheduling->gaps,
					       (struct gap){ .start = interval->start,
							     .end = interval->end,
							     .thread = interval->thread }));
	return interval->finish == WKL_TRANSITION_WAKEUP ? end_sleep(scheduling, interval) : NULL;
}

static struct wkl_error *take_intervals(void *context, const struct wkl_model *model,
					const struct wkl_batch *batch)
{
	struct scheduling *scheduling = context;

	WKL_TRY_ALLOC(wkl_array_extend(&scheduling->threads, model->threads.count));
	WKL_FOR_EACH (interval, &batch->intervals)
		if (wkl_is_chosen(&scheduling->perfetto->chosen, interval->thread))
			WKL_TRY(take_interval(scheduling, interval));
	return NULL;
}

/* Perfetto takes a tid to mean the same thread until it is freed. */
static void put_free(struct scheduling *scheduling, uint32_t index, int32_t tid, int64_t before)
{
	Wkl__Pb__KernelEvent event = WKL__PB__KERNEL_EVENT__INIT;
	Wkl__Pb__Free freed = WKL__PB__FREE__INIT;

	if (before <= MAX(scheduling->window.from, scheduling->source->start) ||
	    before > scheduling->window.to)
		return;
	freed.pid = tid;
	event.timestamp = before - 1;
	event.sched_process_free = &freed;
	wkl_bundle_put_event(scheduling->perfetto, some_cpu(scheduling, WKL_NO_ID, index), &event);
}

static int32_t tid_at(const struct scheduling *scheduling, uint32_t index, int64_t time)
{
	const struct thread_view *view = &scheduling->threads.items[index];

	return time < view->changed_tid_at ? view->first_tid : thread_at(scheduling, index)->tid;
}

static struct wkl_error *put_fork(struct scheduling *scheduling, uint32_t index)
{
	const struct wkl_thread *child = thread_at(scheduling, index);
	int cpu = some_cpu(scheduling, scheduling->threads.items[index].fork_cpu, index);
	int32_t tid = scheduling->threads.items[index].first_tid,
		parent = tid_at(scheduling, child->parent, child->born);
	Wkl__Pb__KernelEvent event = WKL__PB__KERNEL_EVENT__INIT;
	Wkl__Pb__NewTask task = WKL__PB__NEW_TASK__INIT;

	// A new task must be either a process or a thread, and a waking need not say.
	if (child->pid == WKL_NO_ID || !parent)
		return add_waking(scheduling, cpu, index,
				  (struct wkl_waking){ .time = child->born,
						       .name = child->name,
						       .tid = tid,
						       .waker = parent,
						       .priority = WKL_NO_PRIORITY,
						       .target_cpu = WKL_NO_ID,
						       .late = true });
	task.pid = tid;
	task.comm = wkl_perfetto_string(scheduling->perfetto, child->name);
	task.clone_flags = child->pid == tid ? 0 : CLONE_THREAD;
	event.timestamp = child->born;
	event.pid = parent;
	event.task_newtask = &task;
	wkl_bundle_put_event(scheduling->perfetto, cpu, &event);
	return NULL;
}

static void put_identity(struct scheduling *scheduling, const struct wkl_thread *known, int32_t tid,
			 int64_t since)
{
	Wkl__Pb__Packet packet = WKL__PB__PACKET__INIT;
	Wkl__Pb__ProcessTree tree = WKL__PB__PROCESS_TREE__INIT;
	Wkl__Pb__Process process = WKL__PB__PROCESS__INIT;
	Wkl__Pb__Thread thread = WKL__PB__THREAD__INIT;

	thread.tid = tid;
	thread.tgid = process.pid = known->pid;
	thread.name = process.cmdline =
		known->name ? wkl_perfetto_string(scheduling->perfetto, known->name) : NULL;
	process.ppid = thread_at(scheduling, known->parent)->pid;
	process.has_ppid = process.ppid > 0;
	tree.thread = &thread;
	tree.process = tid == known->pid ? &process : NULL;
	// Just after it began, so that it is about this life of the tid.
	packet.has_timestamp = true;
	packet.timestamp = MAX(since + 1, scheduling->window.from);
	packet.process_tree = &tree;
	wkl_perfetto_put(scheduling->perfetto, known->host, &packet);
}

/* Only now is it known which process each thread is in. */
static struct wkl_error *put_threads(struct scheduling *scheduling)
{
	struct wkl_window window = scheduling->window;

	for (uint32_t index = WKL_IDLE + 1; index < scheduling->threads.count; index++) {
		const struct wkl_thread *thread = thread_at(scheduling, index);
		const struct thread_view *view = &scheduling->threads.items[index];

		if (!view->seen || thread->born > window.to || thread->died < window.from)
			continue;
		if (thread->incarnation || view->changed_tid_at)
			put_free(scheduling, index, view->first_tid, thread->born);
		if (view->forked && thread->born >= window.from)
			WKL_TRY(put_fork(scheduling, index));
		if (thread->pid > 0)
			put_identity(scheduling, thread, view->first_tid, thread->born);
		if (view->changed_tid_at && view->changed_tid_at < MIN(thread->died, window.to)) {
			put_free(scheduling, index, thread->tid, view->changed_tid_at);
			put_identity(scheduling, thread, thread->tid, view->changed_tid_at);
		}
	}
	return NULL;
}

/* Kernel events cannot take a thread's state away, so a track beside it marks those times. */
static struct wkl_error *put_gaps(struct scheduling *scheduling)
{
	struct wkl_perfetto *perfetto = scheduling->perfetto;
	g_autofree uint32_t *tracks = wkl_try_new0(uint32_t, scheduling->threads.count + 1);

	WKL_TRY_ALLOC(tracks);
	WKL_FOR_EACH (gap, &scheduling->gaps) {
		if (!tracks[gap->thread])
			tracks[gap->thread] = wkl_perfetto_track(
				perfetto, wkl_perfetto_model_track(perfetto, gap->thread), false,
				"State not known");
		wkl_perfetto_put_slice(perfetto, tracks[gap->thread], gap->start, gap->end,
				       "unknown");
	}
	return NULL;
}

struct wkl_error *wkl_perfetto_write_scheduling(struct wkl_perfetto *perfetto)
{
	struct wkl_trace *trace = perfetto->run->trace;
	const struct wkl_model_options options = { .states = WKL_ALL_STATES, .wakers = true };
	WKL_AUTO_CLEAR(scheduling)
	struct scheduling scheduling = { .perfetto = perfetto,
					 .source = trace->source,
					 .window = perfetto->run->window,
					 .room = wkl_bundle_room_new() };
	const struct wkl_observer observer = { .context = &scheduling, .take = take_intervals };

	WKL_TRY_ALLOC(wkl_array_extend(&scheduling.lanes, MAX(trace->source->facts.cpu_count, 1)));
	WKL_FOR_EACH (lane, &scheduling.lanes)
		lane->queue.cpu = (int)(lane - scheduling.lanes.items);
	WKL_TRY(wkl_trace_new_model(trace, &options, &perfetto->model));
	WKL_TRY(wkl_trace_run(trace, perfetto->model, &observer, 1));
	WKL_TRY(put_threads(&scheduling));
	WKL_FOR_EACH (lane, &scheduling.lanes)
		WKL_TRY(wkl_bundle_write(perfetto, scheduling.room, &lane->queue));
	return put_gaps(&scheduling);
}
