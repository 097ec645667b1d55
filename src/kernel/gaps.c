#include "kernel/gaps.h"

#include "kernel/timeline.h"

/* The checks of this file lie off the model's usual path, which no thread takes from now on. */
static void check_all(struct wkl_machine *machine)
{
	machine->losses_until = WKL_NEVER;
}

static void add_hole(struct wkl_machine *machine, int cpu, struct wkl_hole hole)
{
	machine->failed |= !wkl_holes_add(&machine->holes, cpu, hole);
	machine->has_gaps = true;
	check_all(machine);
}

void wkl_gaps_start(struct wkl_machine *machine)
{
	machine->suspect.cpu = WKL_NO_ID;
	WKL_FOR_EACH (loss, &machine->source->losses) {
		const struct wkl_cpu_extent *extent = wkl_extent_of(machine, loss->cpu);

		machine->lacks_cpus |=
			loss->kind == WKL_LOSS_NOT_RECORDED && loss->cpu != WKL_NO_ID;
		// That CPU may have lost its last events too, which nothing can contradict.
		if (loss->kind == WKL_LOSS_INFERRED && extent && !loss->user_space)
			add_hole(machine, loss->cpu,
				 (struct wkl_hole){ .start = extent->last,
						    .end = machine->source->end });
	}
	WKL_FOR_EACH (cpu, &machine->cpus) {
		if (!wkl_is_silent(machine, cpu->number))
			continue;
		machine->hides_visits =
			!machine->per_task && !(machine->kinds & WKL_KIND(MIGRATION));
		check_all(machine);
	}
}

void wkl_gaps_open_at(struct wkl_machine *machine, struct wkl_cpu *cpu, int64_t start)
{
	if (cpu->gap_start == WKL_NO_TIME || start < cpu->gap_start)
		cpu->gap_start = start;
	add_hole(machine, cpu->number, (struct wkl_hole){ .start = start, .end = machine->now });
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
	wkl_gaps_open_at(machine, cpu, since);
}

void wkl_gaps_add(struct wkl_machine *machine, const struct wkl_cpu *cpu, struct wkl_hole gap)
{
	struct wkl_loss loss = { .start = gap.start,
				 .end = gap.end,
				 .count = WKL_UNKNOWN_COUNT,
				 .cpu = cpu->number,
				 .kind = WKL_LOSS_INFERRED };

	add_hole(machine, cpu->number, gap);
	machine->failed |= !wkl_array_append(&machine->gaps, loss);
	machine->model->contradictions++;
}

void wkl_gaps_close(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	if (cpu->gap_start != WKL_NO_TIME)
		wkl_gaps_add(machine, cpu,
			     (struct wkl_hole){ .start = cpu->gap_start, .end = machine->now });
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
	machine->model->contradictions += thread->followed;
	wkl_thread_mark_unknown_from(machine, index, WKL_NO_TIME, WKL_TRANSITION_LOSS);
}

/*
 * perf misses the odd waking, and its migration, even in a whole trace. So the lack of one counts
 * only in a trace that has gaps.
 */
static bool moved_unseen(const struct wkl_machine *machine, const struct wkl_thread *thread, int to)
{
	return machine->has_gaps && machine->met_migration && thread->cpu != to &&
	       thread->cpu != WKL_NO_ID && to != WKL_NO_ID && thread->begin != WKL_TRANSITION_FORK;
}

/* By a CPU that has no events, which may be idle or may not have been recorded. */
static bool may_have_been_pulled(const struct wkl_machine *machine, const struct wkl_thread *thread)
{
	return machine->hides_visits && thread->begin == WKL_TRANSITION_PREEMPTION;
}

/* A wait may hide a run on a CPU whose events are missing, to which no event need point. */
static void check_wait(struct wkl_machine *machine, const struct wkl_cpu *cpu, uint32_t index)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);
	int64_t idle_at = cpu->previous == WKL_IDLE ? machine->now : cpu->idle_since;
	// The CPU was idle when it could have run the thread.
	bool passed_over =
		thread->cpu == cpu->number &&
		idle_at - thread->since >=
			(thread->begin == WKL_TRANSITION_PREEMPTION ? 0 : WKL_USUAL_WAIT);
	bool is_long = machine->now - thread->since >= WKL_USUAL_WAIT;

	if ((passed_over && (machine->lacks_cpus || may_have_been_pulled(machine, thread))) ||
	    (is_long && wkl_is_silent(machine, thread->cpu)))
		wkl_thread_mark_unknown(machine, index);
	else if (is_long && !machine->met_migration &&
		 (machine->lacks_cpus ? thread->roams
				      : machine->has_gaps && thread->cpu != cpu->number))
		wkl_interval_cut_at_loss(machine, index, WKL_ANY_CPU, WKL_ANY_CPU);
}

void wkl_gaps_check_entry(struct wkl_machine *machine, const struct wkl_cpu *cpu, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	bool asleep = wkl_is_asleep(thread) && !thread->woken_early;

	thread->roams |= thread->cpu != cpu->number && thread->cpu != WKL_NO_ID;
	// A migration thread takes a thread off its CPU in order to move it to another.
	if (machine->lacks_cpus && cpu->previous != WKL_NO_THREAD &&
	    wkl_is_migration_thread(thread->name)) {
		struct wkl_thread *displaced = wkl_thread_at(machine, cpu->previous);

		displaced->roams |= displaced->state == WKL_STATE_RUNNABLE;
	}
	if ((asleep && machine->has_gaps && machine->has_wakings) ||
	    moved_unseen(machine, thread, cpu->number))
		contradict(machine, index);
	else if (asleep && machine->lacks_cpus)
		wkl_thread_mark_unknown(machine, index);
	else if (thread->state == WKL_STATE_RUNNABLE)
		check_wait(machine, cpu, index);
}

bool wkl_gaps_may_have_left_idle(const struct wkl_cpu *cpu)
{
	return cpu->hides_idle_exits || (!cpu->tid && !cpu->shows_idle_exits);
}

/* The thread has been on CPU @p number since its open interval began, and no switch shows it. */
static void ran_unseen(struct wkl_machine *machine, uint32_t index, int number)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	const struct wkl_cpu *cpu = &machine->cpus.items[number + 1];
	const struct wkl_cpu_extent *extent = wkl_extent_of(machine, number);
	bool may_be_there = cpu->started ? cpu->tid < 0 : extent && extent->tid == thread->tid;
	bool watched = extent && !may_be_there && !wkl_gaps_may_have_left_idle(cpu);

	thread->ran_unseen |= watched;
	machine->unseen_runs += watched;
	// Recorders start and stop one CPU after another.
	if (!watched || !cpu->started || extent->last < machine->now) {
		wkl_thread_mark_unknown(machine, index);
		return;
	}
	machine->suspect = (struct wkl_suspect){ .cpu = (int16_t)number, .since = thread->since };
	contradict(machine, index);
}

void wkl_gaps_check_waking(struct wkl_machine *machine, uint32_t index, int target, bool is_waking)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	bool moved = is_waking && target != thread->cpu && thread->cpu != WKL_NO_ID;
	// Only a thread that has run since can be woken again.
	bool again = thread->state == WKL_STATE_RUNNABLE &&
		     (thread->begin != WKL_TRANSITION_PREEMPTION ||
		      (thread->woken_early && machine->has_gaps)) &&
		     machine->now - thread->since > WKL_MAX_REPETITION_TIME;

	thread->roams |= moved;
	if (again && !is_waking && target != thread->cpu)
		contradict(machine, index);
	else if (again || (moved && machine->has_gaps && wkl_is_asleep(thread)))
		ran_unseen(machine, index, target);
}

void wkl_gaps_check_migration(struct wkl_machine *machine, uint32_t index, int from)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	// A sleeper moves only when it is woken.
	bool unwoken = machine->has_gaps && machine->has_wakings && wkl_is_asleep(thread) &&
		       !thread->woken_early && machine->kinds & WKL_KIND(WAKING);

	if (unwoken || moved_unseen(machine, thread, from))
		contradict(machine, index);
}

void wkl_gaps_check_last_wait(struct wkl_machine *machine, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	const struct wkl_cpu *cpu = &machine->cpus.items[thread->cpu + 1];
	int64_t idle_at = cpu->tid ? cpu->idle_since : machine->now;
	bool passed_over = idle_at - thread->since >= WKL_USUAL_WAIT;
	// A filter on tasks looks like this. A quota seldom holds back a thread that never runs.
	bool outsider = idle_at - thread->since >= WKL_LONGEST_IDLE_EXIT && !thread->has_run &&
			thread->begin == WKL_TRANSITION_WAKEUP && cpu->shows_idle_exits;

	thread->ran_unseen |= outsider;
	machine->unseen_runs += outsider;
	// Where events are missing, that is a likelier reason for the wait than an idle CPU is.
	if (outsider || (machine->has_gaps && cpu->tid <= 0) ||
	    (passed_over && may_have_been_pulled(machine, thread)))
		wkl_thread_mark_unknown_from(machine, index, WKL_NO_TIME, WKL_TRANSITION_TRACE);
}

void wkl_gaps_leave_trace(struct wkl_machine *machine, uint32_t index)
{
	if (machine->own_cpus && wkl_thread_at(machine, index)->state != WKL_STATE_RUNNING)
		contradict(machine, index);
}
