/* Threads becoming runnable, and moving between run queues. */

#include "kernel/gaps.h"
#include "kernel/timeline.h"

WKL_HOT int cpu_part(const struct wkl_machine *machine, const struct wkl_meaning *meaning,
		     enum wkl_part part, const struct wkl_event *event)
{
	uint32_t cpu = meaning->direct || meaning->parts[part]
			       ? wkl_part_id(meaning, part, event, meaning->direct)
			       : WKL_NO_ID;

	return cpu < machine->own_cpus ? (int)(cpu + machine->first_cpu) : WKL_NO_ID;
}

WKL_HOT uint32_t find_subject(struct wkl_machine *machine, const struct wkl_meaning *meaning,
			      const struct wkl_event *event)
{
	return wkl_thread_find(machine, wkl_part_id(meaning, WKL_PART_TID, event, meaning->direct),
			       meaning, WKL_PART_COMM, event);
}

/* Returns the new thread, or WKL_IDLE if this repeats an earlier event. */
static uint32_t wake_new(struct wkl_machine *machine, uint32_t index,
			 const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (thread->state != WKL_STATE_UNSEEN && thread->begin != WKL_TRANSITION_FORK) {
		// A recording of single tasks gets it from both the parent and the child.
		if (machine->per_task)
			return WKL_IDLE;
		// Its fork was lost, or is not recorded, and the tid's last thread was not seen to
		// die.
		wkl_thread_retire(machine, index);
		index = wkl_thread_start(machine, thread->tid);
		find_subject(machine, meaning, event);
	}
	if (wkl_thread_at(machine, index)->state == WKL_STATE_UNSEEN)
		wkl_thread_change(machine, index, WKL_STATE_RUNNABLE, WKL_TRANSITION_FORK);
	return index;
}

static bool may_have_entered_unseen(const struct wkl_machine *machine,
				    const struct wkl_thread *thread, int number)
{
	const struct wkl_cpu *cpu = &machine->cpus.items[number + 1];

	return wkl_starts_after(machine, number, thread->since) ||
	       (machine->options.doubts_idle ? wkl_gaps_may_have_left_idle(cpu)
					     : cpu->hides_idle_exits);
}

/* Marks the open interval unknown if the waking suggests that the thread ran unseen. */
static void check_history(struct wkl_machine *machine, uint32_t index, int target, bool is_waking)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);
	// sched_waking names the CPU that it last ran on. And it must have run to be woken twice.
	bool moved = is_waking && target != thread->cpu,
	     rewoken = thread->state == WKL_STATE_RUNNABLE &&
		       thread->begin != WKL_TRANSITION_PREEMPTION;
	bool lacks_entries = machine->per_task && !machine->filtered;

	wkl_interval_cut_at_loss(machine, index, thread->cpu,
				 moved || rewoken ? WKL_ANY_CPU : target);
	if (thread->state != WKL_STATE_RUNNING && (moved || rewoken) &&
	    wkl_starts_after(machine, target, thread->since) &&
	    (moved || !wkl_starts_after(machine, target, machine->now - 1)))
		wkl_thread_mark_unknown(machine, index);
	// Where switches in are missing, the waking before this one may have ended a sleep.
	if ((rewoken && (lacks_entries || wkl_is_silent(machine, thread->cpu))) ||
	    (thread->woken_early && wkl_is_asleep(thread) &&
	     (lacks_entries || may_have_entered_unseen(machine, thread, target))))
		wkl_thread_mark_unknown(machine, index);
	wkl_gaps_check_waking(machine, index, target, is_waking);
}

/* At the start or after a loss, it can be the thread on a CPU whose next switch has yet to come. */
static bool may_be_running(const struct wkl_machine *machine, const struct wkl_thread *thread,
			   int target)
{
	const struct wkl_cpu *cpu = &machine->cpus.items[target + 1];

	if (cpu->started)
		return thread->state == WKL_STATE_UNKNOWN && cpu->thread == WKL_NO_THREAD;

	const struct wkl_cpu_extent *extent = wkl_extent_of(machine, target);

	return thread->state == WKL_STATE_UNSEEN && extent && extent->tid == thread->tid &&
	       extent->first <= machine->now && !machine->foreign_ids && !machine->per_task;
}

static void add_migration_link(struct wkl_machine *machine, uint32_t index, int from, int to,
			       int16_t cpu)
{
	wkl_add_link(machine, (struct wkl_link){ .from_time = machine->now,
						 .to_time = machine->now,
						 .from = wkl_object(WKL_OBJECT_CPU, from),
						 .to = wkl_object(WKL_OBJECT_CPU, to),
						 .label = index,
						 .cpu = cpu,
						 .layer = WKL_LAYER_MIGRATION });
}

/* Where migrations are not recorded, sched_wakeup adds to sched_waking which CPU was chosen. */
static void take_placement(struct wkl_machine *machine, const struct wkl_cpu *cpu, uint32_t index,
			   int target)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (index == WKL_IDLE || thread->placed || !wkl_is_queued(thread))
		return;
	if (target == WKL_NO_ID) {
		wkl_gaps_leave_trace(machine, index);
		return;
	}
	if (thread->cpu != target && thread->cpu != WKL_NO_ID)
		add_migration_link(machine, index, thread->cpu, target, cpu->number);
	wkl_queues_move(machine, index, WKL_NO_ID, target);
}

/* WKL_IDLE if the event names none, or one that has not been seen. */
static uint32_t thread_part(const struct wkl_machine *machine, const struct wkl_meaning *meaning,
			    enum wkl_part part, const struct wkl_event *event)
{
	return wkl_map_get(&machine->by_tid, (uint32_t)wkl_part_or(meaning, part, event, 0));
}

/* An export has none of the events that show a waking's cause, and so states it. */
static struct wkl_waker stated_waker(struct wkl_machine *machine, const struct wkl_meaning *meaning,
				     const struct wkl_event *event, enum wkl_waker_kind kind)
{
	uint64_t transit = wkl_part_or(meaning, WKL_PART_TRANSIT, event, 0);
	struct wkl_waker waker = {
		.time = machine->now,
		.detail = wkl_label_bytes(machine, wkl_part_bytes(meaning, WKL_PART_NAME, event)),
		.kind = kind,
	};

	if (kind == WKL_WAKER_NETWORK &&
	    transit <= (uint64_t)(machine->now - machine->source->start)) {
		waker.time -= (int64_t)transit;
		waker.thread = thread_part(machine, meaning, WKL_PART_SENDER, event);
		waker.answers = wkl_part_or(meaning, WKL_PART_ANSWERS, event, 0);
	}
	if (kind != WKL_WAKER_UNKNOWN) {
		waker.relay = thread_part(machine, meaning, WKL_PART_RELAY, event);
		waker.relay_us = wkl_part_or(meaning, WKL_PART_RELAY_US, event, 0);
	}
	return waker;
}

WKL_HOT void find_waker(struct wkl_machine *machine, struct wkl_cpu *cpu,
			const struct wkl_meaning *meaning, const struct wkl_event *event,
			uint32_t woken, int target, struct wkl_waker *waker)
{
	uint64_t kind = wkl_part_or(meaning, WKL_PART_CAUSE_KIND, event, WKL_WAKER_THREAD);

	if (G_UNLIKELY(kind != WKL_WAKER_THREAD && kind <= WKL_WAKER_INTERRUPT)) {
		*waker = stated_waker(machine, meaning, event, (enum wkl_waker_kind)kind);
		return;
	}
	wkl_interrupt_blame_waking(machine, cpu, meaning, event, woken, target, waker);
	if (waker->kind == WKL_WAKER_NETWORK) {
		waker->answers = wkl_thread_at(machine, woken)->has_sent;
		wkl_thread_at(machine, woken)->has_sent = false;
	}
}

void wkl_wakeups_take_wakeup(struct wkl_machine *machine, struct wkl_cpu *cpu,
			     const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	uint32_t index = find_subject(machine, meaning, event);
	int target = cpu_part(machine, meaning, WKL_PART_CPU, event);
	bool is_waking = meaning->kind == WKL_MEANS_WAKING,
	     is_new = meaning->kind == WKL_MEANS_WAKEUP_NEW;
	struct wkl_waker waker = { 0 };

	if (!is_waking && !is_new && machine->kinds & WKL_KIND(WAKING)) {
		if (meaning->parts[WKL_PART_CPU])
			take_placement(machine, cpu, index, target);
		return;
	}
	if (G_UNLIKELY(is_new) && index != WKL_IDLE)
		index = wake_new(machine, index, meaning, event);
	if (G_UNLIKELY(index == WKL_IDLE))
		return;
	if (machine->options.wakers) {
		find_waker(machine, cpu, meaning, event, index, target, &waker);
		waker.cpu = cpu->number;
		waker.target_cpu = (int16_t)target;
		if (cpu->delivery.link_pending)
			wkl_delivery_link(machine, cpu, index);
		if (wkl_wants_layer(machine, WKL_LAYER_WAKEUP))
			wkl_add_link(machine,
				     (struct wkl_link){ .from_time = machine->now,
							.to_time = machine->now,
							.from = wkl_waker_object(machine, &waker),
							.to = index,
							.label = waker.detail,
							.cpu = cpu->number,
							.layer = WKL_LAYER_WAKEUP });
	}

	struct wkl_thread *thread = wkl_thread_at(machine, index);
	struct wkl_interval *sleep;

	if (G_UNLIKELY(wkl_is_near_loss(machine, thread) || thread->woken_early ||
		       thread->state == WKL_STATE_RUNNABLE || machine->per_task) &&
	    !is_new)
		check_history(machine, index, target, is_waking);
	if (G_LIKELY(wkl_is_asleep(thread))) {
		thread->woken_early = false;
		sleep = wkl_interval_emit(machine, thread, index, machine->now,
					  WKL_TRANSITION_WAKEUP);
	} else {
		// It is, or may be, on a CPU. If it next sleeps and gets no other waking, this was
		// it.
		thread->woken_early = is_waking;
		thread->early_waker = waker;
		if (!is_new &&
		    (thread->state == WKL_STATE_RUNNING || thread->state == WKL_STATE_RUNNABLE ||
		     may_be_running(machine, thread, target)))
			return;
		sleep = wkl_interval_emit_rest(machine, index, machine->now, WKL_TRANSITION_WAKEUP);
	}
	if (sleep && sleep->state != WKL_STATE_RUNNABLE)
		sleep->waker = waker;

	// After a loss it may have been runnable already, so this need not be where its delay
	// began.
	bool after_loss =
		thread->state == WKL_STATE_UNKNOWN && thread->begin != WKL_TRANSITION_TRACE;

	wkl_begin(machine, thread, WKL_STATE_RUNNABLE,
		  after_loss ? WKL_TRANSITION_LOSS : WKL_TRANSITION_WAKEUP);
	thread->placed = !is_waking && target != WKL_NO_ID;
	if (target != WKL_NO_ID)
		thread->cpu = (int16_t)target;
	else if (meaning->parts[WKL_PART_CPU] && !is_waking)
		wkl_gaps_leave_trace(machine, index);
}

void wkl_wakeups_take_migration(struct wkl_machine *machine, const struct wkl_meaning *meaning,
				const struct wkl_event *event)
{
	uint32_t index = find_subject(machine, meaning, event);
	int from = cpu_part(machine, meaning, WKL_PART_OTHER_CPU, event),
	    to = cpu_part(machine, meaning, WKL_PART_CPU, event);
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (index == WKL_IDLE)
		return;
	if (from == WKL_NO_ID || to == WKL_NO_ID) {
		wkl_gaps_leave_trace(machine, index);
		return;
	}
	machine->met_migration = true;
	add_migration_link(machine, index, from, to, event->cpu);
	if (thread->state == WKL_STATE_RUNNING || thread->state >= WKL_STATE_COUNT)
		return;
	wkl_interval_cut_at_loss(machine, index, from, from == thread->cpu ? from : WKL_ANY_CPU);
	if (machine->now - thread->since > WKL_MAX_PLACEMENT_TIME) {
		// It may have run where it queued. And a sleeper moves only when it is woken.
		if (wkl_starts_after(machine, from, thread->since) ||
		    (wkl_is_asleep(thread) && !thread->woken_early && machine->sees_wakeups &&
		     thread->since < machine->all_started))
			wkl_thread_mark_unknown(machine, index);
	}
	wkl_gaps_check_migration(machine, index, from);
	wkl_queues_move(machine, index, from, to);
}
