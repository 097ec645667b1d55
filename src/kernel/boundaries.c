/* Runs that lack a switch: at a trace's start and end, at a loss, or for no stated reason. */

#include "kernel/gaps.h"
#include "kernel/heuristics.h"
#include "kernel/timeline.h"

void wkl_boundary_lose_run(struct wkl_machine *machine, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	const struct wkl_cpu_extent *extent = wkl_extent_of(machine, thread->cpu);

	wkl_interval_cut_at_loss(machine, index, thread->cpu, thread->cpu);
	if (thread->state != WKL_STATE_RUNNING)
		return;
	// Recorders stop one CPU after another, so a run may simply outlast its CPU's events.
	if (extent && extent->last < machine->now && !machine->per_task) {
		wkl_thread_mark_unknown_from(machine, index, extent->last, WKL_TRANSITION_TRACE);
		return;
	}

	struct wkl_cpu *cpu = &machine->cpus.items[thread->cpu + 1];

	cpu->unreliable |= !machine->filtered;
	if (cpu->thread == index)
		wkl_gaps_open(machine, cpu);
	wkl_thread_mark_unknown_from(machine, index, WKL_NO_TIME, WKL_TRANSITION_LOSS);
}

void wkl_boundary_vacate(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	if (cpu->tid > 0)
		wkl_boundary_lose_run(machine, cpu->thread);
	else
		wkl_gaps_open(machine, cpu);
	wkl_gaps_close(machine, cpu);
	cpu->hides_idle_exits |= cpu->tid == 0 && !cpu->shows_idle_exits && !machine->filtered;
	wkl_set_current(machine, cpu, WKL_NO_THREAD, WKL_NOBODY);
}

/* Whether the CPU's first event shows that a thread other than @p tid was on it. */
static bool began_with_another(const struct wkl_machine *machine,
			       const struct wkl_cpu_extent *extent, int32_t tid)
{
	return extent->tid != WKL_NO_ID && extent->tid != tid && !machine->foreign_ids;
}

/* A thread is on a CPU whose switches have not begun: since when? WKL_NEVER if that is unknown. */
static int64_t running_since(const struct wkl_machine *machine, const struct wkl_cpu *cpu,
			     const struct wkl_thread *thread)
{
	const struct wkl_cpu_extent *extent = wkl_extent_of(machine, cpu->number);

	if (cpu->started || !extent || machine->per_task ||
	    began_with_another(machine, extent, thread->tid))
		return WKL_NEVER;
	// One that was seen elsewhere came here before the recorder got round to this CPU.
	return thread->state == WKL_STATE_UNSEEN ? machine->source->start
						 : MAX(extent->first, thread->since);
}

static void adopt_idle(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	const struct wkl_cpu_extent *extent = wkl_extent_of(machine, cpu->number);
	bool at_start = !cpu->started && extent && !machine->per_task &&
			!began_with_another(machine, extent, 0);

	cpu->idle_since = at_start ? machine->source->start : machine->now;
	cpu->began_idle |= at_start;
	cpu->idle_begin = at_start ? WKL_TRANSITION_TRACE : WKL_TRANSITION_LOSS;
	wkl_set_current(machine, cpu, WKL_IDLE, 0);
}

void wkl_boundary_adopt(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (index == WKL_IDLE) {
		adopt_idle(machine, cpu);
		return;
	}

	int64_t since = running_since(machine, cpu, thread);
	bool unseen = thread->state == WKL_STATE_UNSEEN,
	     at_start = since != WKL_NEVER || (unseen && machine->per_task);
	bool counted = thread->state == WKL_STATE_UNKNOWN && thread->cpu == cpu->number &&
		       thread->begin != WKL_TRANSITION_TRACE;
	// Its last waking may have come while it was already running.
	bool woken_early = thread->woken_early && (unseen || thread->state == WKL_STATE_RUNNABLE ||
						   thread->state == WKL_STATE_UNKNOWN);

	if (thread->state == WKL_STATE_RUNNING)
		wkl_boundary_lose_run(machine, index);
	else
		machine->model->broken_runs += !at_start && !counted && !thread->filtered_out;
	since = MIN(since, machine->now);
	thread->followed = !thread->filtered_out;
	if (unseen && at_start) {
		thread->born = since;
	} else {
		wkl_thread_mark_unknown(machine, index);
		since = MAX(since, thread->since);
		wkl_interval_emit_rest(machine, index, since,
				       at_start ? WKL_TRANSITION_TRACE : WKL_TRANSITION_LOSS);
	}
	wkl_begin(machine, thread, WKL_STATE_RUNNING,
		  at_start ? WKL_TRANSITION_TRACE : WKL_TRANSITION_LOSS);
	thread->since = since;
	thread->cpu = cpu->number;
	thread->woken_early = woken_early;
	wkl_set_current(machine, cpu, index, thread->tid);
}

void wkl_boundary_take_loss(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_loss *loss)
{
	machine->losses_until = MAX(machine->losses_until, loss->end + 1);
	wkl_gaps_close(machine, cpu);
	if (cpu->tid > 0)
		wkl_thread_mark_unknown_from(machine, cpu->thread, machine->now,
					     WKL_TRANSITION_LOSS);
	else if (cpu->tid == 0 && machine->options.idle_runs && !machine->filtered)
		wkl_interval_emit_idle_run(machine, cpu, WKL_TRANSITION_LOSS);
	wkl_set_current(machine, cpu, WKL_NO_THREAD, WKL_NOBODY);
	wkl_delivery_end(machine, cpu);
	cpu->previous = WKL_NO_THREAD;
	cpu->started = true;
	cpu->depth = 0;
}

void wkl_boundary_start(struct wkl_machine *machine)
{
	machine->idleness_time =
		CLAMP(machine->now, machine->options.idleness_from, machine->options.idleness_to);
	machine->announced_tid = WKL_NOBODY;
	machine->all_started = WKL_NO_TIME;
	WKL_FOR_EACH (cpu, &machine->cpus) {
		int16_t number = (int16_t)(cpu - machine->cpus.items - 1);
		const struct wkl_cpu_extent *extent = wkl_extent_of(machine, number);

		*cpu = (struct wkl_cpu){ .tid = WKL_NOBODY,
					 .thread = WKL_NO_THREAD,
					 .previous = WKL_NO_THREAD,
					 .idle_since = machine->now,
					 .gap_start = WKL_NO_TIME,
					 .number = number };
		cpu->idle = extent && !extent->tid && !machine->per_task && !machine->foreign_ids;
		machine->idle_cpus += cpu->idle;
		if (extent && !machine->filtered)
			machine->all_started = MAX(machine->all_started, extent->first);
	}
	machine->losses_until = machine->all_started;
	wkl_gaps_start(machine);
}

static void finish_cpu(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	const struct wkl_cpu_extent *extent = wkl_extent_of(machine, cpu->number);
	bool lacks_entries = machine->per_task && !machine->filtered;

	// A CPU with no switch at all had the same thread throughout, if any other event names it.
	if (!cpu->started && extent && extent->tid >= 0 && !machine->per_task &&
	    !machine->foreign_ids) {
		uint32_t index = wkl_thread_revive(machine, extent->tid, (struct wkl_bytes){ 0 });
		struct wkl_thread *thread = wkl_thread_at(machine, index);

		if (index == WKL_IDLE || thread->state == WKL_STATE_UNSEEN) {
			thread->pid = extent->pid >= 0 ? extent->pid : thread->pid;
			wkl_boundary_adopt(machine, cpu, index);
		}
	}
	wkl_delivery_end(machine, cpu);
	wkl_gaps_close(machine, cpu);
	if (cpu->tid > 0 && (cpu->unreliable || (lacks_entries && !machine->uses_records)))
		wkl_thread_mark_unknown_from(machine, cpu->thread, WKL_NO_TIME,
					     WKL_TRANSITION_TRACE);
	if (cpu->tid == 0 && machine->options.idle_runs && !machine->per_task &&
	    !cpu->hides_idle_exits)
		wkl_interval_emit_idle_run(machine, cpu, WKL_TRANSITION_TRACE);
}

/* No later event can confirm the thread's last state, so this asks more of it. */
static void finish_thread(struct wkl_machine *machine, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	const struct wkl_cpu *cpu = &machine->cpus.items[thread->cpu + 1];
	bool runnable = thread->state == WKL_STATE_RUNNABLE;

	if (runnable && !machine->per_task)
		wkl_gaps_check_last_wait(machine, index);
	if ((thread->woken_early && wkl_is_asleep(thread)) ||
	    (runnable && !machine->filtered &&
	     (machine->per_task || cpu->hides_idle_exits ||
	      wkl_starts_after(machine, thread->cpu, thread->since))))
		wkl_thread_mark_unknown_from(machine, index, WKL_NO_TIME, WKL_TRANSITION_TRACE);
	wkl_interval_cut_at_loss(machine, index, thread->cpu,
				 runnable || (machine->lacks_cpus && wkl_is_asleep(thread))
					 ? WKL_ANY_CPU
					 : thread->cpu);

	struct wkl_interval *last =
		wkl_interval_emit_rest(machine, index, machine->now, WKL_TRANSITION_TRACE);

	if (last && last->state == WKL_STATE_UNINTERRUPTIBLE && thread->owed_by)
		last->waker = (struct wkl_waker){ .time = last->end,
						  .detail = thread->owed_by,
						  .kind = WKL_WAKER_DISK };
	thread->died = machine->now;
}

/* No event shows a thread that was blocked before the trace began, and still is. */
static void add_stuck_threads(struct wkl_machine *machine)
{
	if (!machine->snapshot || machine->per_task || machine->source->start == WKL_NO_TIME)
		return;
	WKL_FOR_EACH (stuck, &machine->snapshot->stuck) {
		uint32_t index = wkl_map_get(&machine->by_tid, (uint32_t)stuck->tid);
		struct wkl_thread *thread = wkl_thread_at(machine, index);

		if (index == WKL_IDLE || thread->state != WKL_STATE_UNSEEN ||
		    !wkl_is_blocked(stuck))
			continue;
		thread->state =
			stuck->state == 'D' ? WKL_STATE_UNINTERRUPTIBLE : WKL_STATE_SLEEPING;
		thread->begin = WKL_TRANSITION_TRACE;
		thread->born = thread->since = machine->source->start;
		thread->followed = true;
		thread->stuck = stuck;
	}
}

void wkl_boundary_finish(struct wkl_machine *machine)
{
	machine->now = MAX(machine->now, machine->source->end);
	wkl_advance_idleness(machine);
	WKL_FOR_EACH (cpu, &machine->cpus)
		finish_cpu(machine, cpu);
	add_stuck_threads(machine);
	wkl_devices_finish(machine);
	for (uint32_t index = WKL_IDLE + 1; index < machine->model->threads.count; index++)
		if (wkl_thread_at(machine, index)->state < WKL_STATE_COUNT &&
		    wkl_thread_at(machine, index)->host == machine->host)
			finish_thread(machine, index);
}
