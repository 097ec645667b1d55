/* Which run queues a thread waits in. */

#include "kernel/timeline.h"

static void leave_queue(struct wkl_machine *machine, uint32_t index, int cpu, int64_t end,
			bool inferred)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	struct wkl_queueing part = { .start = MAX(thread->since, thread->moved_at),
				     .end = end,
				     .thread = index,
				     .cpu = (int16_t)cpu,
				     .inferred = inferred };

	if (!machine->options.holders || cpu == WKL_NO_ID || part.start >= part.end)
		return;
	part.after_preemption =
		thread->begin == WKL_TRANSITION_PREEMPTION && part.start == thread->since;
	thread->moved_at = end;
	machine->failed |= !wkl_array_append(&machine->model->ended.queues_left, part);
}

void wkl_queues_move(struct wkl_machine *machine, uint32_t index, int from, int to)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (wkl_is_queued(thread) && from != to &&
	    (thread->placed || machine->now - thread->since > WKL_MAX_PLACEMENT_TIME))
		leave_queue(machine, index, from, machine->now, false);
	thread->placed = true;
	thread->cpu = (int16_t)to;
}

/* With migration events, a thread that has none stays where its waking says that it last ran. */
static bool knows_queue(const struct wkl_machine *machine, const struct wkl_thread *thread)
{
	return thread->placed || machine->kinds & WKL_KIND(MIGRATION);
}

/*
 * A CPU mostly pulls a thread just as it can run it. But no CPU idles with a thread in its queue,
 * unless that is throttled: if the old one did while the new one was busy, the thread had gone.
 */
void wkl_queues_infer_move(struct wkl_machine *machine, uint32_t index, const struct wkl_cpu *cpu)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);
	const struct wkl_cpu *old = &machine->cpus.items[thread->cpu + 1];
	bool left_early =
		cpu->previous != WKL_IDLE && (old->idle || old->idle_since > thread->since);

	if (thread->state == WKL_STATE_RUNNABLE && thread->begin != WKL_TRANSITION_FORK &&
	    thread->cpu != WKL_NO_ID && knows_queue(machine, thread))
		leave_queue(machine, index, left_early ? cpu->number : thread->cpu, machine->now,
			    true);
}

void wkl_queues_infer_last(struct wkl_machine *machine, uint32_t index, int64_t end)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (thread->begin != WKL_TRANSITION_FORK && !knows_queue(machine, thread) &&
	    machine->own_cpus > 1)
		leave_queue(machine, index, thread->cpu, end, true);
}
