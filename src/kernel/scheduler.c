/*
 * Moves threads between states.
 *
 * An interval is given when the event that ends it arrives. If events may be missing where they
 * would concern the thread, doubt() first cuts the interval where the hole begins, and the rest
 * becomes unknown.
 */

#include "base/number.h"
#include "kernel/machine.h"

/* A migration this soon after a waking is the choice of a CPU, not a move between queues. */
#define MAX_PLACEMENT_TIME (100 * WKL_MICROSECOND)
#define NO_THREAD ((uint32_t)WKL_NOBODY)

static void advance_idleness(struct wkl_machine *machine)
{
	int64_t now =
		CLAMP(machine->now, machine->options.idleness_from, machine->options.idleness_to);
	int64_t passed = now - machine->idleness_time;

	machine->idleness.any += machine->idle_cpus ? passed : 0;
	machine->idleness.sum += (uint64_t)passed * machine->idle_cpus;
	machine->idleness_time = now;
}

WKL_HOT void set_current(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index,
			 int32_t tid)
{
	if (G_UNLIKELY(cpu->number == WKL_NO_ID))
		return;
	if (machine->options.idleness) {
		advance_idleness(machine);
		machine->idle_cpus += (index == WKL_IDLE) - cpu->idle;
		cpu->idle = index == WKL_IDLE;
	}
	cpu->thread = index;
	cpu->tid = tid;
}

/* Gives the thread's open interval, up to @p end. NULL if it is not wanted. */
WKL_HOT struct wkl_interval *give(struct wkl_machine *machine, const struct wkl_thread *thread,
				  uint32_t index, int64_t end, enum wkl_edge finish)
{
	unsigned state = G_UNLIKELY(machine->per_task && !thread->followed) ? WKL_STATE_UNKNOWN
									    : thread->state;

	if (!(machine->options.states >> state & 1))
		return NULL;

	struct wkl_interval *interval = wkl_array_push(&machine->model.intervals);

	if (G_UNLIKELY(!interval)) {
		machine->failed = true;
		return NULL;
	}
	*interval = (struct wkl_interval){
		thread->since, end,	      thread->name, thread->tid,
		thread->pid,   index,	      thread->cpu,  thread->priority,
		state,	       thread->begin, finish,	    thread->former_cpu,
	};
	if (state == WKL_STATE_RUNNABLE && machine->options.idleness && finish != WKL_EDGE_LOSS) {
		advance_idleness(machine);
		interval->idleness.any = machine->idleness.any - thread->idleness_at_start.any;
		interval->idleness.sum = machine->idleness.sum - thread->idleness_at_start.sum;
	}
	return interval;
}

WKL_HOT void begin(struct wkl_machine *machine, struct wkl_thread *thread, enum wkl_state state,
		   enum wkl_edge edge)
{
	thread->state = state;
	thread->begin = edge;
	thread->since = machine->now;
	thread->former_cpu = edge == WKL_EDGE_PREEMPTION ? thread->cpu : WKL_NO_ID;
	if (machine->options.idleness && state != WKL_STATE_RUNNING) {
		advance_idleness(machine);
		thread->idleness_at_start = machine->idleness;
	}
}

/* From @p from on, the thread's state is not known. */
static void forget_from(struct wkl_machine *machine, uint32_t index, int64_t from,
			enum wkl_edge edge)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (thread->state == WKL_STATE_UNKNOWN || thread->state >= WKL_STATE_COUNT)
		return;
	if (thread->state == WKL_STATE_RUNNING) {
		struct wkl_cpu *cpu = &machine->cpus.items[thread->cpu + 1];

		machine->model.broken_runs +=
			edge == WKL_EDGE_LOSS && (!machine->per_task || thread->followed);
		if (cpu->thread == index)
			set_current(machine, cpu, NO_THREAD, WKL_NOBODY);
	}
	// With an early waking in hand, it may have been runnable all along.
	if (from > thread->since && !(thread->woken_early && thread->state != WKL_STATE_RUNNING)) {
		give(machine, thread, index, from, edge);
		thread->since = from;
		thread->begin = edge;
	}
	thread->state = WKL_STATE_UNKNOWN;
	thread->woken_early = false;
}

static void doubt_lossy(struct wkl_machine *machine, uint32_t index, int cpu)
{
	int64_t hole = wkl_holes_first(&machine->holes, cpu, wkl_thread_at(machine, index)->since,
				       machine->now);

	if (hole != WKL_NEVER)
		forget_from(machine, index, hole, WKL_EDGE_LOSS);
}

/* Takes account of the holes on two CPUs that the thread may have used; either may be WKL_ANY_CPU.
 */
WKL_HOT void doubt(struct wkl_machine *machine, uint32_t index, int cpu, int other_cpu)
{
	if (G_LIKELY(!machine->lossy))
		return;

	int64_t since = wkl_thread_at(machine, index)->since;
	bool other_first = wkl_holes_first(&machine->holes, other_cpu, since, machine->now) <
			   wkl_holes_first(&machine->holes, cpu, since, machine->now);

	doubt_lossy(machine, index, other_first ? other_cpu : cpu);
}

/* Its life starts with the trace, unless it may have been born since without our knowing. */
static void first_sight(struct wkl_machine *machine, struct wkl_thread *thread)
{
	bool was_there = machine->sees_births && !machine->per_task && !thread->incarnation &&
			 wkl_holes_first(&machine->holes, WKL_ANY_CPU, machine->source->start,
					 machine->now) == WKL_NEVER;

	thread->born = thread->since = was_there ? machine->source->start : machine->now;
	thread->state = WKL_STATE_UNKNOWN;
	thread->begin = WKL_EDGE_TRACE;
}

/* Gives the open interval, unless it is unknown and takes no time. */
static struct wkl_interval *give_rest(struct wkl_machine *machine, uint32_t index, int64_t end,
				      enum wkl_edge finish)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (thread->state == WKL_STATE_UNSEEN)
		first_sight(machine, thread);
	if (thread->state == WKL_STATE_UNKNOWN && end == thread->since &&
	    thread->begin == WKL_EDGE_TRACE)
		return NULL;
	return give(machine, thread, index, end, finish);
}

void wkl_thread_change(struct wkl_machine *machine, uint32_t index, enum wkl_state state,
		       enum wkl_edge edge)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (edge == WKL_EDGE_FORK)
		thread->born = machine->now;
	else
		give_rest(machine, index, machine->now, edge);
	begin(machine, thread, state, edge);
}

void wkl_thread_retire(struct wkl_machine *machine, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (thread->state == WKL_STATE_DEAD)
		return;
	doubt(machine, index, WKL_ANY_CPU, WKL_ANY_CPU);
	forget_from(machine, index, thread->since, WKL_EDGE_LOSS);
	wkl_thread_change(machine, index, WKL_STATE_DEAD, WKL_EDGE_EXIT);
	thread->died = machine->now;
}

static const struct wkl_cpu_extent *extent_of(const struct wkl_machine *machine, int cpu)
{
	const struct wkl_source *source = machine->source;

	return cpu >= 0 && (size_t)cpu < source->cpus.count && source->cpus.items[cpu].has_events
		       ? &source->cpus.items[cpu]
		       : NULL;
}

static void give_idle_run(struct wkl_machine *machine, const struct wkl_cpu *cpu,
			  enum wkl_edge finish)
{
	int64_t hole = machine->lossy ? wkl_holes_first(&machine->holes, cpu->number,
							cpu->idle_since, machine->now)
				      : WKL_NEVER;
	struct wkl_thread *idle = wkl_thread_at(machine, WKL_IDLE);

	idle->since = cpu->idle_since;
	idle->begin = cpu->idle_begin;
	idle->cpu = cpu->number;
	give(machine, idle, WKL_IDLE, MIN(hole, machine->now),
	     hole == WKL_NEVER ? finish : WKL_EDGE_LOSS);
}

/* A thread that should be on a CPU turns out not to be. */
static void lose_run(struct wkl_machine *machine, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	const struct wkl_cpu_extent *extent = extent_of(machine, thread->cpu);

	doubt(machine, index, thread->cpu, thread->cpu);
	if (thread->state != WKL_STATE_RUNNING)
		return;
	// Recorders stop one CPU after another, so a run may simply outlast its CPU's events.
	if (extent && extent->last < machine->now && !machine->per_task) {
		forget_from(machine, index, extent->last, WKL_EDGE_TRACE);
		return;
	}
	machine->cpus.items[thread->cpu + 1].unreliable = true;
	forget_from(machine, index, thread->since, WKL_EDGE_LOSS);
}

/* A thread is on a CPU whose switches have not begun: since when? WKL_NEVER if that is unknown. */
static int64_t running_since(const struct wkl_machine *machine, const struct wkl_cpu *cpu,
			     const struct wkl_thread *thread)
{
	const struct wkl_cpu_extent *extent = extent_of(machine, cpu->number);

	if (cpu->started || !extent || machine->per_task)
		return WKL_NEVER;
	// One that was seen elsewhere came here before the recorder got round to this CPU.
	return thread->state == WKL_STATE_UNSEEN ? machine->source->start
						 : MAX(extent->first, thread->since);
}

void wkl_scheduler_adopt(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (index == WKL_IDLE) {
		cpu->idle_since =
			cpu->started || machine->per_task ? machine->now : machine->source->start;
		cpu->idle_begin = cpu->started ? WKL_EDGE_LOSS : WKL_EDGE_TRACE;
		set_current(machine, cpu, index, 0);
		return;
	}

	int64_t since = running_since(machine, cpu, thread);
	bool at_start =
		since != WKL_NEVER || (thread->state == WKL_STATE_UNSEEN && machine->per_task);

	if (thread->state == WKL_STATE_RUNNING)
		lose_run(machine, index);
	else if (!at_start && !(thread->state == WKL_STATE_UNKNOWN && thread->cpu == cpu->number &&
				thread->begin != WKL_EDGE_TRACE))
		machine->model.broken_runs++; // unless it was counted when its CPU lost sight of it
	since = CLAMP(since,
		      thread->state == WKL_STATE_UNSEEN ? machine->source->start : thread->since,
		      machine->now);
	thread->followed = true;
	if (thread->state == WKL_STATE_UNSEEN && at_start) {
		thread->born = since;
	} else {
		doubt(machine, index, WKL_ANY_CPU, WKL_ANY_CPU);
		forget_from(machine, index, thread->since, WKL_EDGE_LOSS);
		since = MAX(since, thread->since);
		give_rest(machine, index, since, at_start ? WKL_EDGE_TRACE : WKL_EDGE_LOSS);
	}
	begin(machine, thread, WKL_STATE_RUNNING, at_start ? WKL_EDGE_TRACE : WKL_EDGE_LOSS);
	thread->since = since;
	thread->cpu = cpu->number;
	set_current(machine, cpu, index, thread->tid);
}

/* Empties a CPU whose thread must have left unseen. */
static void vacate(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	if (cpu->tid > 0)
		lose_run(machine, cpu->thread);
	set_current(machine, cpu, NO_THREAD, WKL_NOBODY);
}

/* Makes the thread that is leaving the CPU its current one, although another was expected. */
static uint32_t expect_instead(struct wkl_machine *machine, struct wkl_cpu *cpu, int32_t tid,
			       enum wkl_departure departure, const struct wkl_meaning *meaning,
			       const struct wkl_event *event)
{
	if (wkl_thread_follow_exec(machine, cpu, tid, departure == WKL_LEAVES_DEAD))
		return cpu->thread;

	uint32_t index = wkl_thread_find(machine, tid, meaning, WKL_PART_OTHER_COMM, event);
	const struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (cpu->number == WKL_NO_ID && thread->state == WKL_STATE_RUNNING)
		return index;
	vacate(machine, cpu);
	wkl_scheduler_adopt(machine, cpu, index);
	return index;
}

static enum wkl_departure runnable_or_idle(const struct wkl_thread *thread)
{
	const char *name = thread->name ? thread->name->bytes : "";

	return g_str_has_prefix(name, "kworker/") || g_str_has_prefix(name, "rcu")
		       ? WKL_LEAVES_SLEEPING
		       : WKL_LEAVES_RUNNABLE;
}

WKL_HOT void leave(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index,
		   enum wkl_departure departure)
{
	static const struct {
		uint8_t state, edge;
	} results[] = {
		[WKL_LEAVES_RUNNABLE] = { WKL_STATE_RUNNABLE, WKL_EDGE_PREEMPTION },
		[WKL_LEAVES_SLEEPING] = { WKL_STATE_SLEEPING, WKL_EDGE_BLOCK },
		[WKL_LEAVES_UNINTERRUPTIBLE] = { WKL_STATE_UNINTERRUPTIBLE, WKL_EDGE_BLOCK },
		[WKL_LEAVES_DEAD] = { WKL_STATE_DEAD, WKL_EDGE_EXIT },
	};
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	cpu->previous = index;
	cpu->started = true;
	if (index == WKL_IDLE) {
		if (machine->options.idle_runs)
			give_idle_run(machine, cpu, WKL_EDGE_PREEMPTION);
		return;
	}
	if (G_UNLIKELY(departure == WKL_LEAVES_RUNNABLE_OR_IDLE))
		departure = runnable_or_idle(thread);
	thread->followed = true;
	doubt(machine, index, cpu->number, cpu->number);
	give(machine, thread, index, machine->now, results[departure].edge);
	begin(machine, thread, results[departure].state, results[departure].edge);
	// A waking that came while it ran ends this sleep, unless it does not sleep after all.
	thread->woken_early &= results[departure].edge == WKL_EDGE_BLOCK;
	if (G_UNLIKELY(departure == WKL_LEAVES_DEAD))
		thread->died = machine->now;
}

void wkl_scheduler_leave(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index,
			 enum wkl_departure departure)
{
	leave(machine, cpu, index, departure);
	set_current(machine, cpu, NO_THREAD, WKL_NOBODY);
}

/* Settles the interval of a thread that gets a CPU, for all but the plain cases. */
static void prepare_entry(struct wkl_machine *machine, const struct wkl_cpu *cpu, uint32_t index)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	bool asleep =
		thread->state == WKL_STATE_SLEEPING || thread->state == WKL_STATE_UNINTERRUPTIBLE;

	if (thread->state == WKL_STATE_RUNNING)
		lose_run(machine, index);
	// Its waking is missing, and any CPU may have lost that.
	doubt(machine, index, asleep && machine->sees_wakeups ? WKL_ANY_CPU : thread->cpu,
	      cpu->number);
	if (thread->woken_early && asleep) {
		struct wkl_interval *sleep =
			give(machine, thread, index, thread->since, WKL_EDGE_WAKEUP);

		if (sleep)
			sleep->waker = thread->early_waker;
		thread->state = WKL_STATE_RUNNABLE;
		thread->begin = WKL_EDGE_WAKEUP;
	}
	thread->woken_early = false;
}

WKL_HOT void enter(struct wkl_machine *machine, struct wkl_cpu *cpu, uint32_t index, int priority)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (wkl_wants_layer(machine, WKL_LAYER_SWITCH) && cpu->previous != NO_THREAD)
		wkl_add_link(machine, (struct wkl_link){ machine->now, machine->now, cpu->previous,
							 index, 0, cpu->number, WKL_LAYER_SWITCH });
	if (index == WKL_IDLE) {
		cpu->idle_since = machine->now;
		cpu->idle_begin = WKL_EDGE_SWITCH_IN;
		set_current(machine, cpu, index, 0);
		return;
	}

	bool plain = thread->state >= WKL_STATE_RUNNABLE && thread->state < WKL_STATE_COUNT;

	if (G_UNLIKELY(!plain || thread->woken_early || machine->lossy))
		prepare_entry(machine, cpu, index);
	if (wkl_wants_layer(machine, WKL_LAYER_MIGRATION) &&
	    !(machine->kinds & WKL_KIND(MIGRATION)) && thread->cpu != cpu->number &&
	    thread->cpu != WKL_NO_ID && thread->begin != WKL_EDGE_FORK)
		wkl_add_link(machine, (struct wkl_link){ machine->now, machine->now,
							 wkl_object(WKL_OBJECT_CPU, thread->cpu),
							 wkl_object(WKL_OBJECT_CPU, cpu->number),
							 index, cpu->number, WKL_LAYER_MIGRATION });
	thread->cpu = cpu->number;
	thread->priority = (int16_t)priority;
	if (G_LIKELY(plain))
		give(machine, thread, index, machine->now, WKL_EDGE_SWITCH_IN);
	else
		give_rest(machine, index, machine->now, WKL_EDGE_SWITCH_IN);
	begin(machine, thread, WKL_STATE_RUNNING, WKL_EDGE_SWITCH_IN);
	set_current(machine, cpu, index, thread->tid);
}

WKL_HOT int priority_of(const struct wkl_machine *machine, const struct wkl_meaning *meaning,
			enum wkl_part part, const struct wkl_event *event)
{
	return meaning->parts[part]
		       ? (int)((unsigned)wkl_part(meaning, part, event) + machine->priority_bias)
		       : WKL_NO_PRIORITY;
}

/* A switch shows the leaving thread as it is now, whatever it did to its name or priority. */
WKL_HOT void describe_leaver(struct wkl_machine *machine, uint32_t index,
			     const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);
	struct wkl_bytes name = wkl_part_bytes(meaning, WKL_PART_OTHER_COMM, event);

	if (G_UNLIKELY(name.size != WKL_TEXT_PADDED || !thread->name ||
		       memcmp(thread->name->bytes, name.start, WKL_TEXT_PADDED) != 0))
		wkl_thread_rename(machine, index, name);
	thread->priority = (int16_t)priority_of(machine, meaning, WKL_PART_OTHER_PRIORITY, event);
	if (G_UNLIKELY(machine->survey->foreign_ids))
		wkl_thread_learn_foreign_pid(machine, index, event);
	else if (event->pid > 0)
		thread->pid = event->pid;
	if (G_UNLIKELY(event->sample) && event->sample->cgroup) {
		uint32_t path = wkl_map_get(&machine->labels,
					    wkl_label_key(WKL_LABEL_CGROUP, event->sample->cgroup));

		// An exiting thread is moved to the root.
		if (path && !(thread->exiting && thread->cgroup))
			thread->cgroup = machine->model.texts.all.items[path];
	}
}

/* The same tracepoint may be recorded twice, as two events or in two buffers. */
static bool repeats_last_switch(struct wkl_machine *machine, const struct wkl_cpu *cpu, int32_t tid,
				int32_t next_tid, const struct wkl_event *event)
{
	return event->type != cpu->switch_type && next_tid == cpu->tid &&
	       cpu->previous != NO_THREAD && wkl_thread_at(machine, cpu->previous)->tid == tid;
}

void wkl_scheduler_switch(struct wkl_machine *machine, struct wkl_cpu *cpu,
			  const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	int32_t tid = (int32_t)wkl_part(meaning, WKL_PART_OTHER_TID, event),
		next_tid = (int32_t)wkl_part(meaning, WKL_PART_TID, event);
	enum wkl_departure departure = wkl_state_decode(
		&machine->survey->states, wkl_state_value(meaning->parts[WKL_PART_STATE], event));
	uint32_t index = cpu->thread;

	if (G_UNLIKELY(machine->uses_records)) {
		machine->announced = departure;
		machine->announced_tid = tid;
		return;
	}
	if (G_UNLIKELY(tid != cpu->tid || tid < 0)) {
		if (tid < 0 || repeats_last_switch(machine, cpu, tid, next_tid, event))
			return;
		index = expect_instead(machine, cpu, tid, departure, meaning, event);
	}
	if (index != WKL_IDLE)
		describe_leaver(machine, index, meaning, event);
	if (G_UNLIKELY(cpu->depth || cpu->delivery.waker.kind)) {
		wkl_delivery_end(machine, cpu);
		cpu->depth = 0;
	}
	cpu->switch_type = event->type;
	leave(machine, cpu, index, departure);
	enter(machine, cpu, wkl_thread_find(machine, next_tid, meaning, WKL_PART_COMM, event),
	      priority_of(machine, meaning, WKL_PART_PRIORITY, event));
}

void wkl_scheduler_switch_record(struct wkl_machine *machine, struct wkl_cpu *cpu,
				 const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	// A thread that has been reaped has no tid any more.
	int32_t tid = event->tid == WKL_NO_ID && meaning->kind != WKL_MEANS_SWITCH_IN_RECORD
			      ? cpu->tid
			      : event->tid;
	enum wkl_departure departure = meaning->kind == WKL_MEANS_PREEMPT_RECORD
					       ? WKL_LEAVES_RUNNABLE
					       : WKL_LEAVES_SLEEPING;
	uint32_t index = cpu->thread;

	if (tid < 0)
		return;
	if (meaning->kind == WKL_MEANS_SWITCH_IN_RECORD) {
		vacate(machine, cpu);
		index = wkl_thread_find(machine, tid, meaning, WKL_PART_COMM, event);
		wkl_thread_at(machine, index)->followed = true;
		enter(machine, cpu, index, WKL_NO_PRIORITY);
		cpu->started = true;
		cpu->previous = NO_THREAD;
	} else {
		if (tid != cpu->tid)
			index = expect_instead(machine, cpu, tid, departure, meaning, event);
		if (tid == machine->announced_tid)
			departure = machine->announced;
		else if (departure == WKL_LEAVES_SLEEPING && wkl_thread_at(machine, index)->exiting)
			departure = WKL_LEAVES_DEAD;
		machine->announced_tid = WKL_NOBODY;
		wkl_scheduler_leave(machine, cpu, index, departure);
		if (machine->per_task)
			cpu->previous = NO_THREAD;
	}
	if (event->pid > 0 && index != WKL_IDLE)
		wkl_thread_at(machine, index)->pid = event->pid;
}

static int cpu_part(const struct wkl_machine *machine, const struct wkl_meaning *meaning,
		    enum wkl_part part, const struct wkl_event *event)
{
	uint64_t cpu = wkl_part_or(meaning, part, event, WKL_NO_ID);

	return cpu < machine->cpus.count - 1 ? (int)cpu : WKL_NO_ID;
}

/* A second waking is nothing new, unless the thread may have run where we could not see. */
static void wake_runnable(struct wkl_machine *machine, uint32_t index, int target)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);
	const struct wkl_cpu_extent *extent = extent_of(machine, target);

	doubt(machine, index, WKL_ANY_CPU, WKL_ANY_CPU);
	if (thread->begin == WKL_EDGE_WAKEUP &&
	    (machine->per_task ||
	     (extent && thread->since < extent->first && extent->first < machine->now)))
		forget_from(machine, index, thread->since, WKL_EDGE_LOSS);
}

void wkl_scheduler_wake(struct wkl_machine *machine, struct wkl_cpu *cpu,
			const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	uint32_t index = wkl_thread_find(machine, (int32_t)wkl_part(meaning, WKL_PART_TID, event),
					 meaning, WKL_PART_COMM, event);
	int target = cpu_part(machine, meaning, WKL_PART_CPU, event);
	struct wkl_waker waker = { 0 };

	if (index == WKL_IDLE)
		return;
	if (machine->options.wakers) {
		waker = wkl_interrupt_blame(machine, cpu, meaning, event);
		wkl_delivery_link(machine, cpu, index);
		if (wkl_wants_layer(machine, WKL_LAYER_WAKEUP))
			wkl_add_link(machine, (struct wkl_link){ machine->now, machine->now,
								 wkl_waker_object(machine, &waker),
								 index, waker.detail, cpu->number,
								 WKL_LAYER_WAKEUP });
	}

	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (meaning->kind == WKL_MEANS_WAKEUP_NEW) {
		if (thread->state != WKL_STATE_UNSEEN && thread->begin != WKL_EDGE_FORK &&
		    !machine->per_task) {
			// Its fork was lost, or is not recorded, and the tid's last thread was not
			// seen to die.
			wkl_thread_retire(machine, index);
			index = wkl_thread_find(machine, thread->tid, meaning, WKL_PART_COMM,
						event);
			thread = wkl_thread_at(machine, index);
		}
		if (thread->state == WKL_STATE_UNSEEN)
			wkl_thread_change(machine, index, WKL_STATE_RUNNABLE, WKL_EDGE_FORK);
		if (thread->begin != WKL_EDGE_FORK)
			return;
	} else {
		// sched_waking names the CPU that it last ran on, which gives away runs that were
		// lost.
		doubt(machine, index, thread->cpu,
		      meaning->kind == WKL_MEANS_WAKING && target != thread->cpu ? WKL_ANY_CPU
										 : thread->cpu);
		if (G_UNLIKELY(thread->state == WKL_STATE_RUNNING)) {
			thread->woken_early = meaning->kind == WKL_MEANS_WAKING;
			thread->early_waker = waker;
			return;
		}
		if (G_UNLIKELY(thread->state == WKL_STATE_RUNNABLE))
			wake_runnable(machine, index, target);
		if (G_UNLIKELY(thread->state == WKL_STATE_RUNNABLE))
			return;
	}

	struct wkl_interval *sleep = give_rest(machine, index, machine->now, WKL_EDGE_WAKEUP);

	if (sleep && sleep->state != WKL_STATE_RUNNABLE)
		sleep->waker = waker;
	begin(machine, thread, WKL_STATE_RUNNABLE, WKL_EDGE_WAKEUP);
	thread->woken_early = false;
	if (target != WKL_NO_ID)
		thread->cpu = (int16_t)target;
}

void wkl_scheduler_migrate(struct wkl_machine *machine, const struct wkl_meaning *meaning,
			   const struct wkl_event *event)
{
	uint32_t index = wkl_thread_find(machine, (int32_t)wkl_part(meaning, WKL_PART_TID, event),
					 meaning, WKL_PART_COMM, event);
	int from = cpu_part(machine, meaning, WKL_PART_OTHER_CPU, event),
	    to = cpu_part(machine, meaning, WKL_PART_CPU, event);
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (index == WKL_IDLE || from == WKL_NO_ID || to == WKL_NO_ID)
		return;
	wkl_add_link(machine, (struct wkl_link){ machine->now, machine->now,
						 wkl_object(WKL_OBJECT_CPU, from),
						 wkl_object(WKL_OBJECT_CPU, to), index, event->cpu,
						 WKL_LAYER_MIGRATION });
	if (thread->state == WKL_STATE_RUNNING || thread->state >= WKL_STATE_COUNT)
		return;
	doubt(machine, index, from, from == thread->cpu ? from : WKL_ANY_CPU);
	if (thread->state == WKL_STATE_RUNNABLE &&
	    machine->now - thread->since > MAX_PLACEMENT_TIME)
		thread->former_cpu = (int16_t)from;
	thread->cpu = (int16_t)to;
}

void wkl_scheduler_lose(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	if (cpu->tid > 0)
		forget_from(machine, cpu->thread, machine->now, WKL_EDGE_LOSS);
	else if (cpu->tid == 0 && machine->options.idle_runs)
		give_idle_run(machine, cpu, WKL_EDGE_LOSS);
	set_current(machine, cpu, NO_THREAD, WKL_NOBODY);
	wkl_delivery_end(machine, cpu);
	cpu->previous = NO_THREAD;
	cpu->started = true;
	cpu->depth = 0;
}

void wkl_scheduler_start(struct wkl_machine *machine)
{
	machine->idleness_time =
		CLAMP(machine->now, machine->options.idleness_from, machine->options.idleness_to);
	machine->announced_tid = WKL_NOBODY;
	WKL_FOR_EACH (cpu, &machine->cpus) {
		int16_t number = (int16_t)(cpu - machine->cpus.items - 1);
		const struct wkl_cpu_extent *extent = extent_of(machine, number);

		*cpu = (struct wkl_cpu){ .tid = WKL_NOBODY,
					 .thread = NO_THREAD,
					 .previous = NO_THREAD,
					 .number = number };
		cpu->idle = extent && !extent->tid && !machine->per_task &&
			    !machine->survey->foreign_ids;
		machine->idle_cpus += cpu->idle;
	}
}

static void finish_cpu(struct wkl_machine *machine, struct wkl_cpu *cpu)
{
	const struct wkl_cpu_extent *extent = extent_of(machine, cpu->number);

	// A CPU with no switch at all had the same thread throughout, if any other event names it.
	if (!cpu->started && extent && extent->tid >= 0 && !machine->per_task &&
	    !machine->survey->foreign_ids) {
		uint32_t index = wkl_thread_revive(machine, extent->tid, (struct wkl_bytes){ 0 });
		struct wkl_thread *thread = wkl_thread_at(machine, index);

		if (index == WKL_IDLE || thread->state == WKL_STATE_UNSEEN) {
			thread->pid = extent->pid >= 0 ? extent->pid : thread->pid;
			wkl_scheduler_adopt(machine, cpu, index);
		}
	}
	wkl_delivery_end(machine, cpu);
	if (cpu->tid > 0 && (cpu->unreliable || (machine->per_task && !machine->uses_records)))
		forget_from(machine, cpu->thread,
			    extent && !machine->per_task ? extent->last : WKL_NO_TIME,
			    WKL_EDGE_TRACE);
	if (cpu->tid == 0 && machine->options.idle_runs && !machine->per_task)
		give_idle_run(machine, cpu, WKL_EDGE_TRACE);
}

void wkl_scheduler_finish(struct wkl_machine *machine)
{
	machine->now = MAX(machine->now, machine->source->end);
	WKL_FOR_EACH (cpu, &machine->cpus)
		finish_cpu(machine, cpu);
	for (uint32_t index = WKL_IDLE + 1; index < machine->model.threads.count; index++) {
		struct wkl_thread *thread = wkl_thread_at(machine, index);

		if (thread->state >= WKL_STATE_COUNT)
			continue;
		doubt(machine, index, thread->cpu, thread->cpu);
		if (thread->woken_early && thread->state != WKL_STATE_RUNNING)
			forget_from(machine, index, thread->since, WKL_EDGE_TRACE);
		give_rest(machine, index, machine->now, WKL_EDGE_TRACE);
		thread->died = machine->now;
	}
}
