/**
 * @file
 * How one thread's intervals open and close.
 *
 * An interval is emitted when the event that ends it arrives. If events may be missing where they
 * would concern the thread, wkl_interval_cut_at_loss() first cuts the interval where the hole
 * begins, and the rest becomes unknown.
 */
#pragma once

#include "kernel/machine.h"

#define WKL_NO_THREAD ((uint32_t)WKL_NOBODY)

WKL_HOT bool wkl_is_asleep(const struct wkl_thread *thread)
{
	return thread->state == WKL_STATE_SLEEPING || thread->state == WKL_STATE_UNINTERRUPTIBLE;
}

/** A sleeper whose waking came early is runnable too, unless another waking follows. */
static inline bool wkl_is_queued(const struct wkl_thread *thread)
{
	return thread->state == WKL_STATE_RUNNABLE ||
	       (thread->woken_early && wkl_is_asleep(thread));
}

/** Brings the idle time up to now. It must be called whenever that moves, if it is measured. */
WKL_HOT void wkl_advance_idleness(struct wkl_machine *machine)
{
	int64_t now =
		CLAMP(machine->now, machine->options.idleness_from, machine->options.idleness_to);
	int64_t passed = now - machine->idleness_time;

	machine->idleness.any += passed & -(int64_t)(machine->idle_cpus > 0);
	machine->idleness.sum += (uint64_t)passed * machine->idle_cpus;
	machine->idleness_time = now;
}

WKL_HOT void wkl_set_current(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index,
			     int32_t tid)
{
	if (G_UNLIKELY(cpu->number == WKL_NO_ID))
		return;
	machine->idle_cpus += (index == WKL_IDLE) - cpu->idle;
	cpu->idle = index == WKL_IDLE;
	cpu->thread = index;
	cpu->tid = tid;
}

/** Emits the thread's open interval, up to @p end. NULL if it is not wanted. */
WKL_HOT struct wkl_interval *wkl_interval_emit(struct wkl_machine *machine,
					       const struct wkl_thread *thread, uint32_t index,
					       int64_t end, enum wkl_transition finish)
{
	unsigned state = G_LIKELY(thread->followed) ? thread->state : WKL_STATE_UNKNOWN;

	if (!(machine->options.states >> state & 1))
		return NULL;

	struct wkl_interval *interval = wkl_array_push(&machine->model->ended.intervals);

	if (G_UNLIKELY(!interval)) {
		machine->failed = true;
		return NULL;
	}
	// It is longer than a cache line.
	WKL_PREPARE_TO_WRITE(interval);
	WKL_PREPARE_TO_WRITE(&interval->waker);
	*interval = (struct wkl_interval){
		.start = thread->since,
		.end = end,
		.name = thread->name,
		.tid = thread->tid,
		.pid = thread->pid,
		.thread = index,
		.cpu = thread->cpu,
		.priority = thread->priority,
		.state = state,
		.begin = thread->begin,
		.finish = finish,
	};
	if (finish <= WKL_TRANSITION_LOSS && state == WKL_STATE_RUNNABLE)
		wkl_queues_infer_last(machine, index, end);
	if (state == WKL_STATE_RUNNABLE && end == machine->now) {
		interval->idleness.any = machine->idleness.any - thread->idleness_at_start.any;
		interval->idleness.sum = machine->idleness.sum - thread->idleness_at_start.sum;
	}
	return interval;
}

WKL_HOT void wkl_begin(struct wkl_machine *machine, struct wkl_thread *thread, enum wkl_state state,
		       enum wkl_transition transition)
{
	thread->state = state;
	thread->begin = transition;
	thread->since = machine->now;
	thread->placed = transition == WKL_TRANSITION_PREEMPTION;
	thread->idleness_at_start = machine->idleness;
}

/** As wkl_interval_emit(), also for a thread that is seen for the first time. */
struct wkl_interval *wkl_interval_emit_rest(struct wkl_machine *machine, uint32_t index,
					    int64_t end, enum wkl_transition finish);
/** From @p from on, the thread's state is not known. */
void wkl_thread_mark_unknown_from(struct wkl_machine *machine, uint32_t index, int64_t from,
				  enum wkl_transition transition);
/** Nothing of the thread's open interval is known after all. */
void wkl_thread_mark_unknown(struct wkl_machine *machine, uint32_t index);
void wkl_interval_cut_at_loss_slow(struct wkl_machine *machine, uint32_t index, int cpu,
				   int other_cpu);

/** Whether events can be missing, on any CPU, since the thread's open interval began. */
WKL_HOT bool wkl_is_near_loss(const struct wkl_machine *machine, const struct wkl_thread *thread)
{
	return G_UNLIKELY(thread->since < machine->losses_until);
}

/** Cuts at the holes of two CPUs that the thread may have used; either may be WKL_ANY_CPU. */
WKL_HOT void wkl_interval_cut_at_loss(struct wkl_machine *machine, uint32_t index, int cpu,
				      int other_cpu)
{
	if (wkl_is_near_loss(machine, wkl_thread_at(machine, index)))
		wkl_interval_cut_at_loss_slow(machine, index, cpu, other_cpu);
}

/** NULL if the CPU has no events. */
const struct wkl_cpu_extent *wkl_extent_of(const struct wkl_machine *machine, int cpu);
/** Whether the CPU has no events although others do, so that it may not have been recorded. */
bool wkl_is_silent(const struct wkl_machine *machine, int cpu);
/** Whether the CPU's events begin after @p time or never, so that it may not have been recorded. */
bool wkl_starts_after(const struct wkl_machine *machine, int cpu, int64_t time);

/** Ends the thread's interval now and begins one in @p state. */
void wkl_thread_change(struct wkl_machine *machine, uint32_t index, enum wkl_state state,
		       enum wkl_transition transition);
/** The thread is gone, and how it spent its last time is not known. */
void wkl_thread_retire(struct wkl_machine *machine, uint32_t index);
/** Emits the run of a CPU's idle task. */
void wkl_interval_emit_idle_run(struct wkl_machine *machine, const struct wkl_cpu *cpu,
				enum wkl_transition finish);
