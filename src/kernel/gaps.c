#include "kernel/gaps.h"

#include "base/number.h"
#include "kernel/timeline.h"

/* Two buffers that record one waking do so within this time. */
#define MAX_REPETITION_TIME (100 * WKL_MICROSECOND)
/* From a waking until an idle CPU runs the thread. */
#define USUAL_IDLE_EXIT_TIME WKL_MILLISECOND

/* The checks of this file lie off the model's usual path, which no thread takes from now on. */
static void check_all(struct wkl_machine *machine)
{
	machine->doubtful_until = WKL_NEVER;
}

void wkl_gaps_start(struct wkl_machine *machine)
{
	bool switches_alone =
		!machine->per_task && !(machine->kinds & (WKL_WAKE_KINDS | WKL_KIND(MIGRATION)));

	WKL_FOR_EACH (loss, &machine->source->losses) {
		machine->lacks_cpus |=
			loss->kind == WKL_LOSS_NOT_RECORDED && loss->cpu != WKL_NO_ID;
		machine->has_gaps |= loss->kind == WKL_LOSS_INFERRED;
	}
	WKL_FOR_EACH (cpu, &machine->cpus)
		machine->hides_visits |= switches_alone && wkl_is_silent(machine, cpu->number);
	if (machine->has_gaps || machine->hides_visits)
		check_all(machine);
}

static void add_hole(struct wkl_machine *machine, const struct wkl_cpu *cpu)
{
	machine->failed |= !wkl_holes_add(&machine->holes, cpu->number,
					  (struct wkl_hole){ cpu->gap_start, machine->now });
	machine->has_gaps = true;
	check_all(machine);
}

void wkl_gaps_open(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	if (cpu->tid < 0 || machine->per_task)
		return;

	struct wkl_thread *thread = wkl_thread_at(machine, cpu->thread);
	int64_t since = cpu->tid ? thread->since : cpu->idle_since;

	if (wkl_holes_first(&machine->holes, cpu->number, since, machine->now) != WKL_NEVER)
		return;
	machine->broken_chains++;
	// Some kernels give perf no switch out of idle. Nothing else is missing then.
	if (!cpu->tid && !cpu->shows_idle_exits)
		return;
	thread->ran_unseen = true;
	cpu->gap_start = since;
	add_hole(machine, cpu);
}

void wkl_gaps_close(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	if (cpu->gap_start == WKL_NO_TIME)
		return;

	struct wkl_loss gap = { .start = cpu->gap_start,
				.end = machine->now,
				.count = WKL_UNKNOWN_COUNT,
				.cpu = cpu->number,
				.kind = WKL_LOSS_INFERRED };

	add_hole(machine, cpu);
	machine->failed |= !wkl_array_append(&machine->gaps, gap);
	machine->model.contradictions++;
	cpu->gap_start = WKL_NO_TIME;
}

static void contradict(struct wkl_machine *machine, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (thread->state == WKL_STATE_UNKNOWN || thread->state >= WKL_STATE_COUNT)
		return;
	thread->contradicted = true;
	machine->has_gaps = !machine->per_task;
	check_all(machine);
	machine->model.contradictions += thread->followed;
	wkl_forget_from(machine, index, WKL_NO_TIME, WKL_EDGE_LOSS);
}

/*
 * perf misses the odd waking, and its migration, even in a whole trace. So the lack of one counts
 * only in a trace that has gaps.
 */
static bool moved_unseen(const struct wkl_machine *machine, const struct wkl_thread *thread, int to)
{
	return machine->has_gaps && machine->met_migration && thread->cpu != to &&
	       thread->cpu != WKL_NO_ID && to != WKL_NO_ID && thread->begin != WKL_EDGE_FORK;
}

/* Whether the CPU was idle when it could have run the thread, which may have been elsewhere. */
static bool passed_over(const struct wkl_machine *machine, const struct wkl_cpu *cpu,
			const struct wkl_thread *thread)
{
	int64_t idle_at = cpu->previous == WKL_IDLE ? machine->now : cpu->idle_since;

	return thread->state == WKL_STATE_RUNNABLE && thread->cpu == cpu->number &&
	       idle_at - thread->since >=
		       (thread->begin == WKL_EDGE_PREEMPTION ? 0 : USUAL_IDLE_EXIT_TIME);
}

void wkl_gaps_check_entry(struct wkl_machine *machine, const struct wkl_cpu *cpu, uint32_t index)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);
	bool asleep = wkl_is_asleep(thread) && !thread->woken_early;

	if ((asleep && machine->has_gaps && machine->has_wakings) ||
	    moved_unseen(machine, thread, cpu->number))
		contradict(machine, index);
	// No event need show a stay on a CPU that was not recorded.
	else if (asleep ? machine->lacks_cpus
			: (machine->lacks_cpus || machine->hides_visits) &&
				  passed_over(machine, cpu, thread))
		wkl_forget(machine, index);
}

void wkl_gaps_check_second_waking(struct wkl_machine *machine, uint32_t index, int target)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	const struct wkl_cpu *cpu = &machine->cpus.items[thread->cpu + 1];
	const struct wkl_cpu_extent *extent = wkl_extent_of(machine, thread->cpu);

	if (thread->state != WKL_STATE_RUNNABLE ||
	    machine->now - thread->since <= MAX_REPETITION_TIME)
		return;

	// It may have been running all the while.
	bool unwatched = !extent || cpu->hides_idle_exits ||
			 (cpu->started ? cpu->tid < 0 : extent->tid == thread->tid);

	if (!unwatched && target == thread->cpu) {
		thread->ran_unseen = true;
		machine->second_wakings++;
	}
	// Recorders start and stop one CPU after another.
	if (unwatched || !cpu->started || extent->last < machine->now)
		wkl_forget(machine, index);
	else
		contradict(machine, index);
}

void wkl_gaps_check_migration(struct wkl_machine *machine, uint32_t index, int from)
{
	if (moved_unseen(machine, wkl_thread_at(machine, index), from))
		contradict(machine, index);
}

void wkl_gaps_leave_trace(struct wkl_machine *machine, uint32_t index)
{
	if (machine->own_cpus && wkl_thread_at(machine, index)->state != WKL_STATE_RUNNING)
		contradict(machine, index);
}
