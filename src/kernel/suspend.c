/* The time for which a machine is suspended, on a clock that goes on meanwhile. */

#include "base/arena.h"
#include "kernel/timeline.h"

/* A binary trace has the name's address, which only its reader can resolve. */
static char *action_of(struct wkl_machine *machine, const struct wkl_event *event)
{
	WKL_AUTO_CLEAR(wkl_arena) struct wkl_arena arena = { 0 };
	struct wkl_values values = { .arena = &arena };
	char *action = NULL;

	wkl_event_describe(machine->source->types.items[event->type], event, &values);
	WKL_FOR_EACH (value, &values.list)
		if (!action && value->kind == WKL_VALUE_TEXT && !g_strcmp0(value->name, "action"))
			action = g_strndup(value->bytes, value->size);
	machine->failed |= values.failed;
	wkl_array_clear(&values.list);
	return action;
}

static bool begins(const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	if (meaning->parts[WKL_PART_STATE]->kind == WKL_FIELD_INTEGER)
		return wkl_part(meaning, WKL_PART_STATE, event);

	struct wkl_bytes word = wkl_part_bytes(meaning, WKL_PART_STATE, event);

	return word.size && word.start[0] == 'b';
}

static bool is_alive_here(const struct wkl_machine *machine, const struct wkl_thread *thread)
{
	return thread != machine->model->threads.items && thread->host == machine->host &&
	       thread->state < WKL_STATE_COUNT;
}

/* Whatever it was doing, it sleeps from @p start until now, and then goes on. */
static void pause_thread(struct wkl_machine *machine, uint32_t index, int64_t start)
{
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	wkl_interval_cut_at_loss(machine, index, thread->cpu, thread->cpu);

	enum wkl_state state = thread->state;

	if (state == WKL_STATE_UNKNOWN || state == WKL_STATE_SLEEPING ||
	    (thread->woken_early && wkl_is_asleep(thread)))
		return;
	wkl_interval_emit(machine, thread, index, start, WKL_TRANSITION_TRACE);
	wkl_begin(machine, thread, WKL_STATE_SLEEPING, WKL_TRANSITION_TRACE);
	thread->since = start;
	wkl_interval_emit(machine, thread, index, machine->now, WKL_TRANSITION_TRACE);
	wkl_begin(machine, thread, state, WKL_TRANSITION_TRACE);
}

static void pause_machine(struct wkl_machine *machine, int64_t start)
{
	// Suspend to idle may never get as far as stopping the clocks, and threads then do run.
	WKL_FOR_EACH (thread, &machine->model->threads)
		if (is_alive_here(machine, thread) && thread->since > start)
			return;
	for (uint32_t index = 0; index < machine->model->threads.count; index++)
		if (is_alive_here(machine, wkl_thread_at(machine, index)))
			pause_thread(machine, index, start);
	machine->model->suspended += machine->now - start;
	wkl_add_link(machine, (struct wkl_link){ .from_time = start,
						 .to_time = machine->now,
						 .to = machine->host,
						 .cpu = WKL_NO_ID,
						 .layer = WKL_PAUSE_LAYER });
}

void wkl_suspend_take_event(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	g_autofree char *action = action_of(machine, event);
	int64_t start = machine->suspending_since;

	// Stages nest, so one that is known to be another must not hide the start.
	if (!wkl_is_machine_off(action, INT64_MAX))
		return;
	if (begins(meaning, event)) {
		uint32_t index = wkl_thread_on_cpu(machine, cpu, meaning, event);

		// The trace may have begun during the run of the thread that suspends.
		if (!cpu->started && cpu->thread == WKL_NO_THREAD && index != WKL_NO_THREAD &&
		    cpu->number != WKL_NO_ID)
			wkl_boundary_adopt(machine, cpu, index);
		machine->suspending_since = machine->now;
		return;
	}
	machine->suspending_since = WKL_NEVER;
	if (start < machine->now && wkl_is_machine_off(action, machine->now - start))
		pause_machine(machine, start);
}
