#include "kernel/timeline.h"

/* Its life starts with the trace, unless it may have been born since without our knowing. */
static void first_sight(struct wkl_machine *machine, struct wkl_thread *thread, bool woken)
{
	bool after_loss = wkl_holes_first(&machine->holes, WKL_ANY_CPU, machine->source->start,
					  machine->now) != WKL_NEVER;
	// To be asleep it must have run, which a whole trace would show.
	bool was_there = (machine->sees_births || woken) && !machine->per_task &&
			 !thread->incarnation && !after_loss;

	thread->born = thread->since = was_there ? machine->source->start : machine->now;
	thread->state = WKL_STATE_UNKNOWN;
	thread->begin = after_loss ? WKL_TRANSITION_LOSS : WKL_TRANSITION_TRACE;
}

struct wkl_interval *wkl_interval_emit_rest(struct wkl_machine *machine, uint32_t index,
					    int64_t end, enum wkl_transition finish)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (thread->state == WKL_STATE_UNSEEN)
		first_sight(machine, thread, finish == WKL_TRANSITION_WAKEUP);
	if (thread->state == WKL_STATE_UNKNOWN && end <= thread->since)
		return NULL;
	return wkl_interval_emit(machine, thread, index, end, finish);
}

void wkl_thread_mark_unknown_from(struct wkl_machine *machine, uint32_t index, int64_t from,
				  enum wkl_transition transition)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (thread->state == WKL_STATE_UNKNOWN || thread->state >= WKL_STATE_COUNT)
		return;
	if (thread->state == WKL_STATE_RUNNING) {
		struct wkl_cpu *cpu = &machine->cpus.items[thread->cpu + 1];

		machine->model->broken_runs +=
			transition == WKL_TRANSITION_LOSS && thread->followed;
		if (cpu->thread == index)
			wkl_set_current(machine, cpu, WKL_NO_THREAD, WKL_NOBODY);
	}
	// With an early waking in hand, a sleeper may have been runnable all along.
	if (from > thread->since && !(thread->woken_early && wkl_is_asleep(thread))) {
		wkl_interval_emit(machine, thread, index, from, transition);
		thread->since = from;
		thread->begin = transition;
	}
	thread->state = WKL_STATE_UNKNOWN;
	thread->woken_early = false;
}

void wkl_thread_mark_unknown(struct wkl_machine *machine, uint32_t index)
{
	wkl_interval_cut_at_loss(machine, index, WKL_ANY_CPU, WKL_ANY_CPU);
	wkl_thread_mark_unknown_from(machine, index, WKL_NO_TIME, WKL_TRANSITION_LOSS);
}

void wkl_interval_cut_at_loss_slow(struct wkl_machine *machine, uint32_t index, int cpu,
				   int other_cpu)
{
	int64_t since = wkl_thread_at(machine, index)->since;
	int64_t hole = wkl_holes_first(&machine->holes, cpu, since, machine->now);
	int64_t other = other_cpu == cpu
				? hole
				: wkl_holes_first(&machine->holes, other_cpu, since, machine->now);

	hole = MIN(hole, other);
	if (hole == WKL_NEVER)
		return;
	// If it ran there, its waking or migration may have been lost earlier, on any CPU.
	if (machine->has_gaps && wkl_thread_at(machine, index)->state != WKL_STATE_RUNNING)
		hole = wkl_holes_first(&machine->holes, WKL_ANY_CPU, since, machine->now);
	wkl_thread_mark_unknown_from(machine, index, hole, WKL_TRANSITION_LOSS);
}

const struct wkl_cpu_extent *wkl_extent_of(const struct wkl_machine *machine, int cpu)
{
	const struct wkl_source *source = machine->source;

	return cpu >= 0 && (size_t)cpu < source->cpus.count && source->cpus.items[cpu].has_events
		       ? &source->cpus.items[cpu]
		       : NULL;
}

bool wkl_is_silent(const struct wkl_machine *machine, int cpu)
{
	return cpu >= 0 && machine->source->cpus.count && !wkl_extent_of(machine, cpu);
}

bool wkl_starts_after(const struct wkl_machine *machine, int cpu, int64_t time)
{
	const struct wkl_cpu_extent *extent = wkl_extent_of(machine, cpu);

	// Under a filter on tasks, a CPU has no events until one of them comes.
	return extent ? extent->first > time && !machine->filtered : wkl_is_silent(machine, cpu);
}

void wkl_thread_change(struct wkl_machine *machine, uint32_t index, enum wkl_state state,
		       enum wkl_transition transition)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (transition == WKL_TRANSITION_FORK)
		thread->born = machine->now;
	else
		wkl_interval_emit_rest(machine, index, machine->now, transition);
	wkl_begin(machine, thread, state, transition);
}

void wkl_thread_retire(struct wkl_machine *machine, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (thread->state == WKL_STATE_DEAD)
		return;
	wkl_thread_mark_unknown(machine, index);
	wkl_thread_change(machine, index, WKL_STATE_DEAD, WKL_TRANSITION_EXIT);
	thread->died = machine->now;
}

void wkl_interval_emit_idle_run(struct wkl_machine *machine, const struct wkl_cpu *cpu,
				enum wkl_transition finish)
{
	struct wkl_thread *idle = wkl_thread_at(machine, WKL_IDLE);

	idle->since = cpu->idle_since;
	idle->begin = cpu->idle_begin;
	idle->cpu = cpu->number;

	int64_t hole =
		wkl_is_near_loss(machine, idle)
			? wkl_holes_first(&machine->holes, cpu->number, idle->since, machine->now)
			: WKL_NEVER;

	wkl_interval_emit(machine, idle, WKL_IDLE, MIN(hole, machine->now),
			  hole == WKL_NEVER ? finish : WKL_TRANSITION_LOSS);
}
