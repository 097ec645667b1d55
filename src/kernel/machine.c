/* One host's state machine: what it subscribes to, and which part takes each event. */

#include "event/stretch.h"
#include "kernel/timeline.h"

#define IDENTITY_KINDS                                                                  \
	(WKL_KIND(FORK) | WKL_KIND(EXEC) | WKL_KIND(EXIT) | WKL_KIND(IDENTITY) |        \
	 WKL_KIND(CONTAINER_IDENTITY) | WKL_KIND(FORK_RECORD) | WKL_KIND(EXEC_RECORD) | \
	 WKL_KIND(EXIT_RECORD))

static uint64_t needed_kinds(const struct wkl_machine *machine, uint64_t available)
{
	const struct wkl_model_options *options = &machine->options;
	uint64_t kinds = WKL_SWITCH_KINDS | IDENTITY_KINDS | WKL_KIND(LOSS) | WKL_KIND(SUSPEND);

	if (options->wakers || options->states & 1U << WKL_STATE_RUNNABLE)
		kinds |= WKL_WAKE_KINDS | WKL_KIND(WAKEUP_NEW) | WKL_KIND(MIGRATION);
	if (options->wakers)
		kinds |= WKL_HANDLER_KINDS | WKL_DEVICE_KINDS;
	if (options->interrupts || wkl_wants_layer(machine, WKL_LAYER_IRQ))
		kinds |= WKL_HANDLER_KINDS;
	if (wkl_wants_layer(machine, WKL_LAYER_MIGRATION))
		kinds |= WKL_KIND(MIGRATION);
	if (options->cgroups)
		kinds |= WKL_KIND(CGROUP_RECORD);
	return wkl_without_lone_entries(kinds & available);
}

void wkl_machine_subscribe(struct wkl_machine *machine, size_t index, uint64_t kinds)
{
	struct wkl_event_type *type = machine->source->types.items[index];
	struct wkl_meaning *meaning = &machine->meanings[index];

	kinds = needed_kinds(machine, kinds);
	// sched_waking names the CPU that the thread last ran on, and sched_wakeup the one chosen.
	if (kinds & WKL_KIND(WAKING) && !(kinds & WKL_KIND(MIGRATION)))
		kinds |= WKL_KIND(WAKEUP);
	*meaning = wkl_meaning_of(type);
	if (!(kinds >> meaning->kind & 1)) {
		meaning->kind = WKL_MEANS_NOTHING;
		return;
	}
	wkl_meaning_subscribe(meaning, type);
	if (meaning->kind == WKL_MEANS_SWITCH && kinds & WKL_KIND(CGROUP_RECORD))
		wkl_event_type_subscribe(type, WKL_SUBSCRIBE_CGROUPS);
}

void wkl_machine_configure(struct wkl_machine *machine, const struct wkl_source *trace,
			   const struct wkl_survey *survey)
{
	machine->foreign_ids = survey->foreign_ids;
	machine->states = survey->states;
	machine->kinds = needed_kinds(machine, survey->kinds);
	machine->uses_records = machine->kinds & WKL_SWITCH_RECORDS;
	machine->per_task = trace->facts.per_task;
	machine->sees_wakeups = machine->kinds & WKL_WAKE_KINDS;
	machine->has_wakings = machine->sees_wakeups && survey->has_wakings;
	machine->filtered = survey->filtered;
	machine->followed = &survey->followed;
	machine->sees_births = machine->kinds & (WKL_KIND(FORK) | WKL_KIND(FORK_RECORD));
	machine->priority_bias = trace->facts.priority_bias;
	machine->snapshot = trace->snapshot;
}

struct wkl_error *wkl_machine_start(struct wkl_machine *machine, const struct wkl_source *source)
{
	machine->source = source;
	machine->now = source->start == WKL_NO_TIME ? 0 : source->start;
	machine->suspending_since = WKL_NEVER;
	machine->own_cpus = source->facts.cpu_count;
	WKL_TRY_ALLOC(wkl_holes_init(&machine->holes, source) &&
		      wkl_array_extend(&machine->cpus, 1 + source->facts.cpu_count));
	wkl_boundary_start(machine);
	return NULL;
}

void wkl_machine_clear(struct wkl_machine *machine)
{
	wkl_array_clear(&machine->cpus);
	wkl_array_clear(&machine->gaps);
	wkl_holes_clear(&machine->holes);
	wkl_map_clear(&machine->by_tid);
	wkl_map_clear(&machine->by_foreign_tid);
	wkl_map_clear(&machine->labels);
	wkl_transits_clear(&machine->transits);
}

static void take_loss(struct wkl_machine *machine, struct wkl_cpu *cpu,
		      const struct wkl_event *event)
{
	const struct wkl_loss *loss = (const struct wkl_loss *)event->payload;

	if (loss->user_space)
		return;
	if (event->cpu != WKL_NO_ID)
		wkl_boundary_take_loss(machine, cpu, loss);
	else
		WKL_FOR_EACH (each, &machine->cpus)
			wkl_boundary_take_loss(machine, each, loss);
}

static void take_rare_event(struct wkl_machine *machine, struct wkl_cpu *cpu,
			    const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	uint64_t kind = UINT64_C(1) << meaning->kind;

	if (kind & WKL_INTERRUPT_KINDS) {
		wkl_interrupt_enter(machine, cpu, meaning, event);
	} else if (kind & WKL_HANDLER_KINDS) {
		wkl_interrupt_exit(machine, cpu, meaning, event);
	} else if (kind & WKL_KIND(MIGRATION)) {
		wkl_wakeups_take_migration(machine, meaning, event);
	} else if (kind & WKL_SWITCH_RECORDS) {
		wkl_switches_take_record(machine, cpu, meaning, event);
	} else if (kind & WKL_DEVICE_KINDS) {
		wkl_devices_take_event(machine, cpu, meaning, event);
	} else if (kind & IDENTITY_KINDS) {
		wkl_threads_take_event(machine, cpu, meaning, event);
	} else if (kind & WKL_KIND(CGROUP_RECORD)) {
		struct wkl_bytes path = wkl_part_bytes(meaning, WKL_PART_NAME, event);

		wkl_label_set(
			machine,
			wkl_label_key(WKL_LABEL_CGROUP, wkl_part(meaning, WKL_PART_NUMBER, event)),
			"%.*s", (int)path.size, (const char *)path.start);
	} else if (kind & WKL_KIND(SUSPEND)) {
		wkl_suspend_take_event(machine, cpu, meaning, event);
	} else if (kind & WKL_KIND(LOSS)) {
		take_loss(machine, cpu, event);
	}
}

WKL_HOT void take_event(struct wkl_machine *machine, const struct wkl_event *event, int64_t end)
{
	const struct wkl_meaning *meaning = &machine->meanings[event->type];
	struct wkl_cpu *cpu = wkl_cpu_of(machine, event);

	// An event that is late must not make a duration negative.
	machine->now = MAX(machine->now, MIN(event->time, end));
	if (machine->options.idleness)
		wkl_advance_idleness(machine);
	if (meaning->kind == WKL_MEANS_SWITCH)
		wkl_switches_take_event(machine, cpu, meaning, event);
	else if (meaning->kind >= WKL_MEANS_WAKING && meaning->kind <= WKL_MEANS_WAKEUP_NEW)
		wkl_wakeups_take_wakeup(machine, cpu, meaning, event);
	else if (meaning->kind != WKL_MEANS_NOTHING)
		take_rare_event(machine, cpu, meaning, event);
}

void wkl_machine_take(struct wkl_machine *machine, const struct wkl_event *event)
{
	take_event(machine, event, machine->source->end);
}

WKL_HOT struct wkl_error *take_observed(struct wkl_machine *machine, const struct wkl_event *event,
					const struct wkl_hooks *hooks, int64_t end)
{
	const struct wkl_shared *shared = machine->shared;
	const struct wkl_batch_store *ended = &machine->model->ended;

	for (unsigned left = hooks->before; left; left &= left - 1) {
		const struct wkl_observer *observer = &shared->observers[__builtin_ctz(left)];

		WKL_TRY(observer->before(observer->context, event));
	}
	if (!hooks->after) {
		take_event(machine, event, end);
		return NULL;
	}

	struct wkl_observation seen = { .event = event };
	size_t first = ended->intervals.count;

	if (hooks->needs_thread)
		wkl_thread_peek(machine, &seen);
	take_event(machine, event, end);
	WKL_TRY_ALLOC(!machine->failed);
	// A switch may be the first that is seen of the thread that leaves.
	if (seen.thread == WKL_NO_ID && seen.tid > 0)
		seen.thread = (int32_t)wkl_map_get(&machine->by_tid, seen.tid) ?: WKL_NO_ID;
	if ((seen.ended.count = ended->intervals.count - first))
		seen.ended.items = ended->intervals.items + first;
	for (unsigned left = hooks->after; left; left &= left - 1) {
		const struct wkl_observer *observer = &shared->observers[__builtin_ctz(left)];

		WKL_TRY(observer->after(observer->context, machine->model, &seen));
	}
	return NULL;
}

struct wkl_error *wkl_machine_step(struct wkl_machine *machine,
				   const struct wkl_event *const *events, size_t count)
{
	const struct wkl_hooks *hooks = machine->shared->hooks;
	const struct wkl_event *const *last = events + count;
	int64_t end = machine->source->end;

	if (hooks)
		for (; events < last; events++) {
			wkl_fetch_sample(events);
			WKL_TRY(take_observed(machine, wkl_fetch_event(events),
					      &hooks[(*events)->type], end));
		}
	else
		for (; events < last; events++)
			take_event(machine, wkl_fetch_event(events), end);
	WKL_TRY_ALLOC(!machine->failed);
	return NULL;
}
