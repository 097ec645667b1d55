/* Threads leaving and getting CPUs, from the tracepoint or from the recorder's switch records. */

#include "kernel/gaps.h"
#include "kernel/timeline.h"

/* Makes the thread that is leaving the CPU its current one, although another was expected. */
static uint32_t expect_instead(struct wkl_machine *machine, struct wkl_cpu *cpu, int32_t tid,
			       enum wkl_departure departure, const struct wkl_meaning *meaning,
			       const struct wkl_event *event)
{
	if (wkl_thread_follow_exec(machine, cpu, tid, departure == WKL_LEAVES_DEAD))
		return cpu->thread;

	uint32_t index = wkl_thread_find(machine, tid, meaning, WKL_PART_OTHER_COMM, event);

	// A leader that an exec displaced runs its last under the other thread's tid.
	if (index == cpu->thread ||
	    (cpu->number == WKL_NO_ID && wkl_thread_at(machine, index)->state == WKL_STATE_RUNNING))
		return index;
	uint64_t broken_chains = machine->broken_chains;

	wkl_boundary_vacate(machine, cpu);
	wkl_thread_at(machine, index)->ran_unseen |= machine->broken_chains > broken_chains;
	wkl_boundary_adopt(machine, cpu, index);
	return index;
}

WKL_HOT void leave(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index,
		   enum wkl_departure departure, bool has_state_bits)
{
	static const struct {
		uint8_t state, transition;
	} results[] = {
		[WKL_LEAVES_RUNNABLE] = { WKL_STATE_RUNNABLE, WKL_TRANSITION_PREEMPTION },
		[WKL_LEAVES_SLEEPING] = { WKL_STATE_SLEEPING, WKL_TRANSITION_BLOCK },
		[WKL_LEAVES_UNINTERRUPTIBLE] = { WKL_STATE_UNINTERRUPTIBLE, WKL_TRANSITION_BLOCK },
		[WKL_LEAVES_DEAD] = { WKL_STATE_DEAD, WKL_TRANSITION_EXIT },
	};
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	cpu->previous = index;
	if (index == WKL_IDLE) {
		cpu->shows_idle_exits = true;
		if (machine->options.idle_runs && !machine->filtered)
			wkl_interval_emit_idle_run(machine, cpu, WKL_TRANSITION_PREEMPTION);
		return;
	}
	if (G_UNLIKELY(departure >= WKL_LEAVES_DEAD)) {
		if (departure == WKL_LEAVES_DEAD)
			thread->died = machine->now;
		else
			departure = wkl_guess_departure(thread->name);
	}
	thread->followed = !thread->filtered_out;
	thread->has_run = true;
	wkl_interval_cut_at_loss(machine, index, cpu->number, cpu->number);

	struct wkl_interval *run = wkl_interval_emit(machine, thread, index, machine->now,
						     results[departure].transition);

	if (run) {
		run->next_state = results[departure].state;
		run->has_state_bits = has_state_bits;
	}
	wkl_begin(machine, thread, results[departure].state, results[departure].transition);
	// A waking that came while it ran ends this sleep, unless it does not sleep after all.
	thread->woken_early &= results[departure].transition == WKL_TRANSITION_BLOCK;
}

void wkl_switches_leave(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index,
			enum wkl_departure departure)
{
	leave(machine, cpu, index, departure, true);
	cpu->started = true;
	wkl_set_current(machine, cpu, WKL_NO_THREAD, WKL_NOBODY);
}

/* Whether the thread may have been woken, or have run, on a CPU that was not being recorded yet. */
static bool predates_a_cpu(const struct wkl_machine *machine, const struct wkl_cpu *cpu,
			   const struct wkl_thread *thread)
{
	if (!machine->sees_wakeups)
		return false;
	if (wkl_is_asleep(thread))
		return !thread->woken_early && thread->since < machine->all_started;
	// An idle CPU has no events either. Had the thread run there and been preempted, it would
	// not be idle.
	return (cpu->started && !cpu->began_idle &&
		wkl_starts_after(machine, cpu->number, thread->since)) ||
	       (thread->cpu != cpu->number && machine->kinds & WKL_KIND(MIGRATION) &&
		thread->since < machine->all_started);
}

/* Settles the interval of a thread that gets a CPU, for all but the plain cases. */
static void prepare_entry(struct wkl_machine *machine, const struct wkl_cpu *cpu, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	// Any CPU may have lost the waking or the migration that this switch implies.
	bool event_missing = (wkl_is_asleep(thread) && machine->sees_wakeups) ||
			     (thread->cpu != cpu->number && machine->kinds & WKL_KIND(MIGRATION) &&
			      thread->begin != WKL_TRANSITION_FORK);

	if (thread->state == WKL_STATE_RUNNING)
		wkl_boundary_lose_run(machine, index);
	wkl_interval_cut_at_loss(machine, index, event_missing ? WKL_ANY_CPU : thread->cpu,
				 cpu->number);
	if (predates_a_cpu(machine, cpu, thread))
		wkl_thread_mark_unknown(machine, index);
	wkl_gaps_check_entry(machine, cpu, index);
	if (thread->woken_early && wkl_is_asleep(thread)) {
		struct wkl_interval *sleep = wkl_interval_emit(
			machine, thread, index, thread->since, WKL_TRANSITION_WAKEUP);

		if (sleep)
			sleep->waker = thread->early_waker;
		thread->state = WKL_STATE_RUNNABLE;
		thread->begin = WKL_TRANSITION_WAKEUP;
	}
	thread->woken_early = false;
}

/* Without migration events, a change of CPU is all that shows one. */
static void add_links(struct wkl_machine *machine, const struct wkl_cpu *cpu, uint32_t index)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);
	struct wkl_link link = { .from_time = machine->now,
				 .to_time = machine->now,
				 .from = cpu->previous,
				 .to = index,
				 .cpu = cpu->number,
				 .layer = WKL_LAYER_SWITCH };

	if (cpu->previous != WKL_NO_THREAD)
		wkl_add_link(machine, link);
	if (index == WKL_IDLE || machine->kinds & WKL_KIND(MIGRATION) ||
	    thread->cpu == cpu->number || thread->cpu == WKL_NO_ID || cpu->number == WKL_NO_ID ||
	    thread->begin == WKL_TRANSITION_FORK)
		return;
	link.from = wkl_object(WKL_OBJECT_CPU, thread->cpu);
	link.to = wkl_object(WKL_OBJECT_CPU, cpu->number);
	link.label = index;
	link.layer = WKL_LAYER_MIGRATION;
	wkl_add_link(machine, link);
}

WKL_HOT void enter(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index,
		   int16_t priority)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (machine->options.layers & (1U << WKL_LAYER_SWITCH | 1U << WKL_LAYER_MIGRATION))
		add_links(machine, cpu, index);
	if (index == WKL_IDLE) {
		cpu->idle_since = machine->now;
		cpu->idle_begin = WKL_TRANSITION_SWITCH_IN;
	} else {
		bool plain = thread->state >= WKL_STATE_RUNNABLE &&
			     thread->state < WKL_STATE_COUNT && !thread->woken_early &&
			     !wkl_is_near_loss(machine, thread);

		if (G_UNLIKELY(!plain))
			prepare_entry(machine, cpu, index);
		if (G_UNLIKELY(thread->cpu != cpu->number))
			wkl_queues_infer_move(machine, index, cpu);
		thread->cpu = cpu->number;
		thread->priority = priority;
		if (G_LIKELY(plain))
			wkl_interval_emit(machine, thread, index, machine->now,
					  WKL_TRANSITION_SWITCH_IN);
		else
			wkl_interval_emit_rest(machine, index, machine->now,
					       WKL_TRANSITION_SWITCH_IN);
		thread->state = WKL_STATE_RUNNING;
		thread->begin = WKL_TRANSITION_SWITCH_IN;
		thread->since = machine->now;
	}
	cpu->started = true;
	wkl_set_current(machine, cpu, index, thread->tid);
}

WKL_HOT int16_t priority_of(const struct wkl_machine *machine, const struct wkl_meaning *meaning,
			    enum wkl_part part, const struct wkl_event *event, bool direct)
{
	if (!direct && !meaning->parts[part])
		return WKL_NO_PRIORITY;
	return (int16_t)((unsigned)wkl_part_id(meaning, part, event, direct) +
			 machine->priority_bias);
}

static void learn_cgroup(struct wkl_machine *machine, struct wkl_thread *thread,
			 const struct wkl_sample *sample)
{
	uint32_t path =
		wkl_map_get(&machine->labels, wkl_label_key(WKL_LABEL_CGROUP, sample->cgroup));

	// An exiting thread is moved to the root.
	if (path && !(thread->exiting && thread->cgroup))
		thread->cgroup = machine->model->texts.all.items[path];
}

/* A switch shows the leaving thread as it is now, whatever it did to its name or priority. */
WKL_HOT void describe_leaver(struct wkl_machine *machine, uint32_t index,
			     const struct wkl_meaning *meaning, const struct wkl_event *event,
			     bool direct)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	struct wkl_bytes name = wkl_part_bytes(meaning, WKL_PART_OTHER_COMM, event);

	if (G_UNLIKELY(name.size != WKL_TEXT_PADDED || !thread->name ||
		       memcmp(thread->name->bytes, name.start, WKL_TEXT_PADDED) != 0))
		wkl_thread_rename(machine, index, name);
	thread->priority = priority_of(machine, meaning, WKL_PART_OTHER_PRIORITY, event, direct);
	if (G_UNLIKELY(machine->foreign_ids))
		wkl_thread_learn_foreign_pid(machine, index, event);
	else if (G_UNLIKELY(event->pid != thread->pid) && event->pid > 0)
		thread->pid = event->pid;
	if (G_UNLIKELY(event->sample))
		learn_cgroup(machine, thread, event->sample);
}

/* Whether the thread that last left the CPU may have come back by a hidden switch out of idle. */
static bool may_have_returned(struct wkl_machine *machine, const struct wkl_cpu *cpu)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, cpu->previous);

	// To be known to hide them, the CPU has had an earlier switch, which would have come twice.
	return !cpu->tid && wkl_gaps_may_have_left_idle(cpu) &&
	       (cpu->hides_idle_exits || wkl_is_queued(thread));
}

/* The same tracepoint may be recorded twice, as two events or in two buffers. */
static bool repeats_last_switch(struct wkl_machine *machine, struct wkl_cpu *cpu, int32_t tid,
				int32_t next_tid, const struct wkl_event *event)
{
	if (next_tid != cpu->tid || cpu->previous == WKL_NO_THREAD ||
	    wkl_thread_at(machine, cpu->previous)->tid != tid)
		return false;
	if (event->type != cpu->switch_type)
		return true;

	int64_t since = cpu->tid ? wkl_thread_at(machine, cpu->thread)->since : cpu->idle_since;

	// Text gives the events of all buffers one type.
	if (machine->now - since > WKL_MAX_REPETITION_TIME)
		return false;
	cpu->repeats_switches |= machine->now == since || !may_have_returned(machine, cpu);
	return cpu->repeats_switches;
}

/* A compact switch names only the thread that comes in, so a CPU's first has none that leaves. */
static void enter_after_unknown(struct wkl_machine *machine, struct wkl_cpu *cpu,
				const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	int32_t tid = wkl_part_id(meaning, WKL_PART_TID, event, false);

	if (tid < 0)
		return;
	wkl_boundary_vacate(machine, cpu);
	cpu->previous = WKL_NO_THREAD;
	enter(machine, cpu, wkl_thread_find(machine, tid, meaning, WKL_PART_COMM, event),
	      priority_of(machine, meaning, WKL_PART_PRIORITY, event, false));
}

WKL_HOT void take_switch(struct wkl_machine *machine, struct wkl_cpu *cpu,
			 const struct wkl_meaning *meaning, const struct wkl_event *event,
			 bool direct)
{
	int32_t tid = wkl_part_id(meaning, WKL_PART_OTHER_TID, event, direct),
		next_tid = wkl_part_id(meaning, WKL_PART_TID, event, direct);
	uint64_t state = direct ? (uint32_t)wkl_part_id(meaning, WKL_PART_STATE, event, true)
				: wkl_state_value(meaning->parts[WKL_PART_STATE], event);
	enum wkl_departure departure = wkl_state_decode(&machine->states, state);
	uint32_t index = cpu->thread;

	if (G_UNLIKELY(tid != cpu->tid || tid < 0 || machine->uses_records)) {
		machine->announced = departure;
		machine->announced_tid = tid;
		if (machine->uses_records ||
		    repeats_last_switch(machine, cpu, tid, next_tid, event))
			return;
		if (tid < 0) {
			enter_after_unknown(machine, cpu, meaning, event);
			return;
		}
		index = expect_instead(machine, cpu, tid, departure, meaning, event);
	}
	if (index != WKL_IDLE)
		describe_leaver(machine, index, meaning, event, direct);
	if (G_UNLIKELY(cpu->depth | cpu->delivery.waker.kind))
		wkl_interrupt_switch_out(machine, cpu, index, departure, event);
	cpu->switch_type = event->type;
	leave(machine, cpu, index, departure, state);
	enter(machine, cpu, wkl_thread_find(machine, next_tid, meaning, WKL_PART_COMM, event),
	      priority_of(machine, meaning, WKL_PART_PRIORITY, event, direct));
	if (G_UNLIKELY(cpu->preempted_count))
		wkl_interrupt_switch_in(machine, cpu);
}

void wkl_switches_take_event(struct wkl_machine *machine, struct wkl_cpu *cpu,
			     const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	if (G_LIKELY(meaning->direct))
		take_switch(machine, cpu, meaning, event, true);
	else
		take_switch(machine, cpu, meaning, event, false);
}

static uint32_t take_record_in(struct wkl_machine *machine, struct wkl_cpu *cpu,
			       const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	wkl_boundary_vacate(machine, cpu);

	uint32_t index = wkl_thread_find(machine, event->tid, meaning, WKL_PART_COMM, event);

	wkl_thread_at(machine, index)->followed = true;
	enter(machine, cpu, index, WKL_NO_PRIORITY);
	cpu->previous = WKL_NO_THREAD;
	return index;
}

static uint32_t take_record_out(struct wkl_machine *machine, struct wkl_cpu *cpu, int32_t tid,
				const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	enum wkl_departure departure = meaning->kind == WKL_MEANS_PREEMPT_RECORD
					       ? WKL_LEAVES_RUNNABLE
					       : WKL_LEAVES_SLEEPING;
	uint32_t index = tid == cpu->tid
				 ? cpu->thread
				 : expect_instead(machine, cpu, tid, departure, meaning, event);

	if (tid == machine->announced_tid)
		departure = machine->announced;
	else if (departure == WKL_LEAVES_SLEEPING && wkl_thread_at(machine, index)->exiting)
		departure = WKL_LEAVES_DEAD;
	machine->announced_tid = WKL_NOBODY;
	wkl_switches_leave(machine, cpu, index, departure);
	// Tasks that are not followed may come in between.
	if (machine->per_task)
		cpu->previous = WKL_NO_THREAD;
	return index;
}

void wkl_switches_take_record(struct wkl_machine *machine, struct wkl_cpu *cpu,
			      const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	bool comes_in = meaning->kind == WKL_MEANS_SWITCH_IN_RECORD;
	// A thread that has been reaped has no tid any more.
	int32_t tid = event->tid == WKL_NO_ID && !comes_in ? cpu->tid : event->tid;

	if (tid < 0)
		return;

	uint32_t index = comes_in ? take_record_in(machine, cpu, meaning, event)
				  : take_record_out(machine, cpu, tid, meaning, event);

	if (event->pid > 0 && index != WKL_IDLE)
		wkl_thread_at(machine, index)->pid = event->pid;
}
