/* Who a tid is: births, names, processes, reused tids and the tid that changes hands in an exec. */

#include "kernel/cluster.h"
#include "kernel/timeline.h"

/* It stands until a sample gives the thread's cgroup. */
static const struct wkl_text *listed_cgroup(struct wkl_machine *machine, int32_t tid)
{
	const struct wkl_snapshot_thread *listed =
		machine->options.cgroups ? wkl_snapshot_thread(machine->snapshot, tid) : NULL;

	if (!listed || !*listed->cgroup)
		return NULL;

	const struct wkl_text *path =
		wkl_texts_intern(&machine->model->texts, listed->cgroup, SIZE_MAX);

	machine->failed |= !path;
	return path;
}

/* False if memory ran out. */
static bool give_tid(struct wkl_machine *machine, int32_t tid, uint32_t index)
{
	machine->tid_history = wkl_mix(machine->tid_history, (uint64_t)(uint32_t)tid << 32 | index);
	return wkl_map_put(&machine->by_tid, (uint32_t)tid, index);
}

uint32_t wkl_thread_start(struct wkl_machine *machine, int32_t tid)
{
	struct wkl_model *model = machine->model;
	uint32_t index = model->threads.count,
		 before = wkl_map_get(&machine->by_tid, (uint32_t)tid);
	struct wkl_thread thread = {
		.tid = tid,
		.pid = WKL_NO_ID,
		.cpu = WKL_NO_ID,
		.moved_at = WKL_NO_TIME,
		.priority = WKL_NO_PRIORITY,
		.state = WKL_STATE_UNSEEN,
		.since = WKL_NO_TIME,
		.followed = !machine->per_task,
		.born = WKL_NO_TIME,
		.died = WKL_NO_TIME,
		.container_pid = WKL_NO_ID,
		.cgroup = listed_cgroup(machine, tid),
		.host = machine->host,
		.host_name = machine->host_name,
	};

	if (machine->filtered) {
		thread.followed = wkl_map_get(machine->followed, (uint32_t)tid);
		thread.filtered_out = !thread.followed;
	}
	if (before)
		thread.incarnation = wkl_thread_at(machine, before)->incarnation +
				     (wkl_thread_at(machine, before)->born != WKL_NO_TIME);

	bool added = index < 1U << WKL_OBJECT_BITS && wkl_array_append(&model->threads, thread);

	if (wkl_cluster_note_threads(wkl_cluster_of(model)) && added &&
	    give_tid(machine, tid, index))
		return index;
	machine->failed = true;
	return WKL_IDLE;
}

static bool has_name(const struct wkl_thread *thread, struct wkl_bytes name)
{
	return thread->name && thread->name->length <= name.size &&
	       !strncmp(thread->name->bytes, (const char *)name.start, name.size);
}

/* Notes that the thread had its present name up to @p time, unless a later one is noted. */
static void date_name(struct wkl_machine *machine, uint32_t index, int64_t time)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (machine->options.holders && index != WKL_IDLE && thread->name &&
	    thread->state < WKL_STATE_COUNT && machine->source->start != WKL_NO_TIME)
		machine->failed |= !wkl_name_history_add(
			&machine->model->names, index,
			(struct wkl_former_name){ .until = time, .text = thread->name->index });
}

void wkl_thread_rename(struct wkl_machine *machine, uint32_t index, struct wkl_bytes name)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (index == WKL_IDLE || !name.start || has_name(thread, name))
		return;
	date_name(machine, index, thread->since);
	thread->name =
		wkl_texts_intern(&machine->model->texts, (const char *)name.start, name.size);
	machine->failed |= !thread->name;
}

/* An exiting thread can still sleep after it reports itself dead. With no fork, it is back. */
static bool only_seemed_dead(const struct wkl_machine *machine, const struct wkl_thread *thread,
			     struct wkl_bytes name)
{
	return machine->sees_births && !machine->per_task &&
	       (!name.start || has_name(thread, name)) &&
	       wkl_holes_first(&machine->holes, WKL_ANY_CPU, thread->died, machine->now) ==
		       WKL_NEVER;
}

uint32_t wkl_thread_revive(struct wkl_machine *machine, int32_t tid, struct wkl_bytes name)
{
	uint32_t index = wkl_map_get(&machine->by_tid, (uint32_t)tid);
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (tid <= 0)
		return WKL_IDLE;
	if (index && thread->state == WKL_STATE_DEAD && only_seemed_dead(machine, thread, name)) {
		thread->state = WKL_STATE_UNINTERRUPTIBLE;
		thread->begin = WKL_TRANSITION_BLOCK;
		thread->died = WKL_NO_TIME;
	} else if (!index || thread->state == WKL_STATE_DEAD) {
		index = wkl_thread_start(machine, tid);
	}
	wkl_thread_rename(machine, index, name);
	wkl_thread_at(machine, index)->named_by_kernel |= !!name.start;
	return index;
}

uint32_t wkl_thread_latest(struct wkl_machine *machine, int32_t tid)
{
	if (tid <= 0)
		return WKL_IDLE;
	return wkl_map_get(&machine->by_tid, tid) ?: wkl_thread_start(machine, tid);
}

static void learn_pid(struct wkl_machine *machine, uint32_t index, int64_t pid)
{
	if (index != WKL_IDLE && pid > 0)
		wkl_thread_at(machine, index)->pid = (int32_t)pid;
}

void wkl_thread_learn_foreign_pid(struct wkl_machine *machine, uint32_t index,
				  const struct wkl_event *event)
{
	if (index == WKL_IDLE || event->tid <= 0 || event->pid <= 0)
		return;
	machine->failed |= !wkl_map_put(&machine->by_foreign_tid, event->tid, index);
	wkl_thread_at(machine, index)->container_pid = event->pid;
	learn_pid(machine, index,
		  wkl_thread_at(machine, wkl_map_get(&machine->by_foreign_tid, event->pid))->tid);
}

WKL_HOT bool has_own_ids(const struct wkl_machine *machine, const struct wkl_event *event)
{
	return !machine->foreign_ids && !machine->source->types.items[event->type]->user_space;
}

/* Negative if the event does not give the global tid of the thread on its CPU. */
WKL_HOT int32_t stated_tid(const struct wkl_meaning *meaning, const struct wkl_event *event,
			   bool own_ids)
{
	if (meaning->kind == WKL_MEANS_SWITCH)
		return (int32_t)wkl_part(meaning, WKL_PART_OTHER_TID, event);
	return (int32_t)wkl_part_or(meaning, WKL_PART_CURRENT_TID, event,
				    own_ids ? event->tid : WKL_NO_ID);
}

void wkl_thread_peek(struct wkl_machine *machine, struct wkl_observation *seen)
{
	const struct wkl_event *event = seen->event;
	const struct wkl_cpu *cpu = wkl_cpu_of(machine, event);
	int32_t tid =
		stated_tid(&machine->meanings[event->type], event, has_own_ids(machine, event));

	if (tid < 0 || tid == cpu->tid) {
		seen->thread = MAX((int32_t)cpu->thread, WKL_NO_ID);
		seen->tid = MAX(cpu->tid, WKL_NO_ID);
		return;
	}

	uint32_t index = wkl_map_get(&machine->by_tid, tid);
	bool lives = (index || !tid) && wkl_thread_at(machine, index)->state != WKL_STATE_DEAD;

	seen->thread = lives ? (int32_t)index : WKL_NO_ID;
	seen->tid = tid;
}

uint32_t wkl_thread_on_cpu(struct wkl_machine *machine, const struct wkl_cpu *cpu,
			   const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	bool own_ids = has_own_ids(machine, event);
	int32_t tid = stated_tid(meaning, event, own_ids);

	if (tid < 0 || tid == cpu->tid)
		return cpu->thread;

	uint32_t index = wkl_thread_latest(machine, tid);

	// In the middle of an exec, a thread already goes by its dead leader's tid.
	if (wkl_thread_at(machine, index)->state == WKL_STATE_DEAD && cpu->tid > 0)
		return cpu->thread;
	if (own_ids && event->tid == tid)
		learn_pid(machine, index, event->pid);
	return index;
}

static void relabel_cpu(struct wkl_machine *machine, uint32_t index, int32_t tid)
{
	const struct wkl_thread *thread = wkl_thread_at(machine, index);
	struct wkl_cpu *cpu = &machine->cpus.items[thread->cpu + 1];

	if (cpu->thread == index)
		cpu->tid = tid;
}

/* The kernel swaps the two tids. The leader, if yet to switch out, keeps its own in results. */
static void take_leaders_tid(struct wkl_machine *machine, uint32_t index, int32_t tid)
{
	uint32_t leader = wkl_map_get(&machine->by_tid, tid);
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (index == WKL_IDLE || tid <= 0 || leader == index)
		return;

	const struct wkl_thread *old = wkl_thread_at(machine, leader);
	bool has_switches_left =
		leader && (old->state == WKL_STATE_RUNNING || old->state == WKL_STATE_RUNNABLE);

	// The exec proves that a leader whose end we missed is gone.
	if (leader && !has_switches_left && old->state != WKL_STATE_UNSEEN)
		wkl_thread_retire(machine, leader);
	machine->failed |= !give_tid(machine, tid, index) ||
			   !give_tid(machine, thread->tid, has_switches_left ? leader : WKL_IDLE);
	if (has_switches_left)
		relabel_cpu(machine, leader, thread->tid);
	thread->incarnation = leader ? wkl_thread_at(machine, leader)->incarnation + 1 : 0;
	thread->tid = thread->pid = tid;
	relabel_cpu(machine, index, tid);
}

bool wkl_thread_follow_exec(struct wkl_machine *machine, struct wkl_cpu *cpu, int32_t tid,
			    bool dies)
{
	uint32_t named = wkl_map_get(&machine->by_tid, (uint32_t)tid);

	if (cpu->tid <= 0 || !named)
		return false;

	const struct wkl_thread *current = wkl_thread_at(machine, cpu->thread),
				*other = wkl_thread_at(machine, named);

	if (current->pid == tid ? other->state == WKL_STATE_DEAD || other->exiting
				: current->pid == WKL_NO_ID &&
					  wkl_may_be_exec_takeover(other, current, machine->now) &&
					  !wkl_is_near_loss(machine, current)) {
		take_leaders_tid(machine, cpu->thread, tid);
		return true;
	}
	// The leader's last switch can come after the swap, and before any other sign of it.
	if (dies && other->pid == cpu->tid && other->state != WKL_STATE_DEAD && current->exiting) {
		take_leaders_tid(machine, named, cpu->tid);
		return true;
	}
	return false;
}

/* LTTng lists a new thread's ids from the outermost PID namespace in. */
static void learn_container_pid(struct wkl_thread *child, const struct wkl_thread *parent,
				const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	const struct wkl_field *field = meaning->parts[WKL_PART_ADDRESS];
	struct wkl_bytes ids = wkl_part_bytes(meaning, WKL_PART_ADDRESS, event);

	if (child->pid != WKL_NO_ID && child->pid == parent->pid)
		child->container_pid = parent->container_pid;
	else if (ids.start && ids.size >= 2U * field->element_size)
		child->container_pid =
			(int32_t)wkl_load_integer(ids.start + ids.size - field->element_size,
						  field->element_size, true, field->swap);
}

static void take_fork(struct wkl_machine *machine, struct wkl_cpu *cpu,
		      const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	int32_t tid = (int32_t)wkl_part(meaning, WKL_PART_TID, event);
	uint32_t index = wkl_thread_latest(machine, tid);
	uint32_t parent_index =
		wkl_thread_latest(machine, (int32_t)wkl_part(meaning, WKL_PART_OTHER_TID, event));
	// The recorder also writes forks for threads that were there before it.
	bool happened =
		event->time >= machine->source->start && event->time <= machine->source->end;

	if (index == WKL_IDLE || index == parent_index)
		return;

	const struct wkl_thread *known = wkl_thread_at(machine, index);

	// The record comes just before the tracepoint, and leaves the thread unseen for it.
	if ((known->state != WKL_STATE_UNSEEN || known->tid != tid) && event->time != WKL_NO_TIME) {
		if (known->state != WKL_STATE_UNSEEN)
			wkl_thread_retire(machine, index);
		if ((index = wkl_thread_start(machine, tid)) == WKL_IDLE)
			return;
	}
	learn_pid(machine, index, wkl_part_or(meaning, WKL_PART_PID, event, WKL_NO_ID));
	learn_pid(machine, parent_index,
		  wkl_part_or(meaning, WKL_PART_OTHER_PID, event, WKL_NO_ID));
	wkl_thread_rename(machine, parent_index,
			  wkl_part_bytes(meaning, WKL_PART_OTHER_COMM, event));

	struct wkl_thread *child = wkl_thread_at(machine, index),
			  *parent = wkl_thread_at(machine, parent_index);

	child->parent = parent_index;
	if (event->time != WKL_NO_TIME && parent_index != WKL_IDLE) {
		child->name = parent->name;
		child->cgroup = child->cgroup ?: parent->cgroup;
		child->followed = !child->filtered_out;
		learn_container_pid(child, parent, meaning, event);
	}
	wkl_thread_rename(machine, index, wkl_part_bytes(meaning, WKL_PART_COMM, event));
	if (!happened ||
	    (meaning->kind == WKL_MEANS_FORK_RECORD && machine->kinds & WKL_KIND(FORK)))
		return;
	child->cpu = cpu->number;
	wkl_thread_change(machine, index, WKL_STATE_RUNNABLE, WKL_TRANSITION_FORK);
	wkl_add_link(machine, (struct wkl_link){ .from_time = machine->now,
						 .to_time = machine->now,
						 .from = parent_index,
						 .to = index,
						 .cpu = cpu->number,
						 .layer = WKL_LAYER_FORK });
}

static void take_identity(struct wkl_machine *machine, const struct wkl_meaning *meaning,
			  const struct wkl_event *event)
{
	uint32_t index =
		wkl_thread_latest(machine, (int32_t)wkl_part(meaning, WKL_PART_TID, event));
	uint32_t parent = wkl_thread_latest(
		machine, (int32_t)wkl_part_or(meaning, WKL_PART_OTHER_TID, event, 0));
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (index == WKL_IDLE)
		return;

	struct wkl_bytes name = wkl_part_bytes(meaning, WKL_PART_COMM, event);

	if (event->time != WKL_NO_TIME && name.start && !has_name(thread, name))
		date_name(machine, index, machine->now);
	if (event->time != WKL_NO_TIME || !thread->named_by_kernel)
		wkl_thread_rename(machine, index, name);
	learn_pid(machine, index, wkl_part_or(meaning, WKL_PART_PID, event, WKL_NO_ID));
	if (!thread->parent && parent != index)
		thread->parent = parent;
	if (!thread->name && parent != WKL_IDLE)
		thread->name = wkl_thread_at(machine, parent)->name;
	// A state dump goes from the innermost namespace out.
	if (wkl_part_or(meaning, WKL_PART_NAMESPACE_LEVEL, event, 0) > 0 &&
	    thread->container_pid == WKL_NO_ID)
		thread->container_pid =
			(int32_t)wkl_part_or(meaning, WKL_PART_CONTAINER_PID, event, WKL_NO_ID);
}

static void take_exec(struct wkl_machine *machine, struct wkl_cpu *cpu,
		      const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	int32_t tid = (int32_t)wkl_part(meaning, WKL_PART_TID, event);
	int32_t old_tid = (int32_t)wkl_part_or(meaning, WKL_PART_OTHER_TID, event, tid);
	uint32_t old = wkl_map_get(&machine->by_tid, (uint32_t)old_tid);

	// A switch in the middle of the exec may have shown the swap already.
	if (old_tid != tid && wkl_thread_at(machine, old)->tid == old_tid &&
	    wkl_thread_at(machine, old)->state != WKL_STATE_DEAD)
		take_leaders_tid(machine, old, tid);
	else if (cpu->tid != tid)
		wkl_thread_follow_exec(machine, cpu, tid, false);
	learn_pid(machine, wkl_thread_latest(machine, tid), tid);
	if (meaning->kind != WKL_MEANS_EXEC_RECORD) {
		// The next switch shows the name that it takes now.
		date_name(machine, wkl_thread_latest(machine, tid), machine->now);
		return;
	}
	take_identity(machine, meaning, event);

	uint32_t index = wkl_thread_latest(machine, tid);

	// Recording a command starts at its exec, so no switch shows the start of that run.
	if (machine->uses_records && machine->per_task &&
	    wkl_thread_at(machine, index)->state == WKL_STATE_UNSEEN && event->time != WKL_NO_TIME)
		wkl_boundary_adopt(machine, cpu, index);
}

static void take_exit(struct wkl_machine *machine, struct wkl_cpu *cpu,
		      const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	uint32_t index =
		wkl_thread_latest(machine, (int32_t)wkl_part(meaning, WKL_PART_TID, event));
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (index == WKL_IDLE)
		return;
	thread->exiting = true;
	learn_pid(machine, index,
		  wkl_part_or(meaning, WKL_PART_PID, event,
			      event->tid == thread->tid && !machine->foreign_ids ? event->pid
										 : WKL_NO_ID));
	// A task's own events are removed as it exits, so this record is the last that we get of
	// it.
	if (meaning->kind == WKL_MEANS_EXIT_RECORD && machine->per_task &&
	    thread->state != WKL_STATE_DEAD) {
		if (thread->state == WKL_STATE_RUNNING)
			wkl_switches_leave(machine, cpu, index, WKL_LEAVES_DEAD);
		else
			wkl_thread_retire(machine, index);
	}
}

void wkl_threads_take_event(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	switch (meaning->kind) {
	case WKL_MEANS_FORK:
	case WKL_MEANS_FORK_RECORD:
		take_fork(machine, cpu, meaning, event);
		break;
	case WKL_MEANS_EXEC:
	case WKL_MEANS_EXEC_RECORD:
		take_exec(machine, cpu, meaning, event);
		break;
	case WKL_MEANS_EXIT:
	case WKL_MEANS_EXIT_RECORD:
		take_exit(machine, cpu, meaning, event);
		break;
	default:
		take_identity(machine, meaning, event);
		break;
	}
}
