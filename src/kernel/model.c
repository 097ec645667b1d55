#include "kernel/cluster.h"
#include "kernel/timeline.h"

#define IDENTITY_KINDS                                                                  \
	(WKL_KIND(FORK) | WKL_KIND(EXEC) | WKL_KIND(EXIT) | WKL_KIND(IDENTITY) |        \
	 WKL_KIND(CONTAINER_IDENTITY) | WKL_KIND(FORK_RECORD) | WKL_KIND(EXEC_RECORD) | \
	 WKL_KIND(EXIT_RECORD))
/* Each kind of exit follows its entry. */
#define INTERRUPT_KINDS (WKL_INTERRUPT_KINDS | WKL_INTERRUPT_KINDS << 1)
#define DEVICE_KINDS                                                                 \
	(WKL_KIND(BLOCK_ISSUE) | WKL_KIND(BLOCK_COMPLETE) | WKL_KIND(BLOCK_DEVICE) | \
	 WKL_KIND(PACKET_SENT) | WKL_KIND(PACKET_RECEIVED) | WKL_KIND(PACKET_PEER))
#define WAKER_LAYERS (1U << WKL_LAYER_WAKEUP | 1U << WKL_LAYER_BLOCK | 1U << WKL_LAYER_NET)

const char *wkl_state_name(enum wkl_state state)
{
	static const char *const names[WKL_STATE_COUNT] = { "unknown", "running", "runnable",
							    "sleeping", "uninterruptible" };

	return names[state];
}

static uint64_t needed_kinds(const struct wkl_machine *machine, uint64_t available)
{
	const struct wkl_model_options *options = &machine->options;
	uint64_t kinds = WKL_SWITCH_KINDS | IDENTITY_KINDS | WKL_KIND(LOSS) | WKL_KIND(SUSPEND);

	if (options->wakers || options->states & 1U << WKL_STATE_RUNNABLE)
		kinds |= WKL_WAKE_KINDS | WKL_KIND(WAKEUP_NEW) | WKL_KIND(MIGRATION);
	if (options->wakers)
		kinds |= INTERRUPT_KINDS | DEVICE_KINDS;
	if (options->interrupts || wkl_wants_layer(machine, WKL_LAYER_IRQ))
		kinds |= INTERRUPT_KINDS;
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
		wkl_event_type_subscribe(type, WKL_SUBSCRIBE_SAMPLES);
}

static bool add_idle_thread(struct wkl_machine *machine)
{
	struct wkl_model *model = &machine->model;
	bool has_empty_text = wkl_texts_intern(&model->texts, "", 0);
	struct wkl_thread idle = {
		.name = wkl_texts_intern(&model->texts, "swapper", SIZE_MAX),
		.priority = WKL_NO_PRIORITY,
		.state = WKL_STATE_RUNNING,
		.named_by_kernel = true,
		.followed = true,
		.born = WKL_NO_TIME,
		.container_pid = WKL_NO_ID,
	};

	return has_empty_text && idle.name && wkl_array_append(&model->threads, idle);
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

struct wkl_error *wkl_model_new(struct wkl_source *source, const struct wkl_survey *survey,
				const struct wkl_model_options *options, struct wkl_model **result)
{
	struct wkl_machine *machine = g_new0(struct wkl_machine, 1);
	WKL_AUTO(wkl_model) struct wkl_model *model = &machine->model;

	machine->options = *options;
	machine->options.wakers |= options->layers & WAKER_LAYERS || survey->reads_alike;
	machine->options.cgroups |= survey->reads_alike;
	wkl_machine_configure(machine, source, survey);
	WKL_TRY_ALLOC(machine->meanings = g_try_new(struct wkl_meaning, source->types.count));
	WKL_TRY_ALLOC(add_idle_thread(machine));
	WKL_TRY(wkl_machine_start(machine, source));
	wkl_source_unsubscribe_all(source);
	if (survey->parts)
		WKL_TRY(wkl_cluster_start(machine, survey));
	else
		for (size_t i = 0; i < source->types.count; i++)
			wkl_machine_subscribe(machine, i, survey->kinds);
	if (options->watcher)
		WKL_TRY(options->watcher->start(options->watcher, source));
	*result = g_steal_pointer(&model);
	return NULL;
}

void wkl_model_free(struct wkl_model *model)
{
	struct wkl_machine *machine = (struct wkl_machine *)model;

	if (machine->cluster)
		wkl_cluster_free(machine->cluster);
	wkl_array_clear(&model->threads);
	wkl_array_clear(&model->intervals);
	wkl_array_clear(&model->links);
	wkl_array_clear(&model->queues_left);
	wkl_name_history_clear(&model->names);
	wkl_texts_clear(&model->texts);
	wkl_array_clear(&machine->cpus);
	wkl_array_clear(&machine->transits);
	wkl_array_clear(&machine->gaps);
	wkl_holes_clear(&machine->holes);
	wkl_map_clear(&machine->by_tid);
	wkl_map_clear(&machine->by_foreign_tid);
	wkl_map_clear(&machine->labels);
	wkl_map_clear(&machine->by_transit_key);
	g_free(machine->meanings);
	g_free(machine);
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
	} else if (kind & INTERRUPT_KINDS) {
		wkl_interrupt_exit(machine, cpu, meaning, event);
	} else if (kind & WKL_KIND(MIGRATION)) {
		wkl_wakeups_take_migration(machine, meaning, event);
	} else if (kind & WKL_SWITCH_RECORDS) {
		wkl_switches_take_record(machine, cpu, meaning, event);
	} else if (kind & DEVICE_KINDS) {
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

static G_GNUC_NO_INLINE struct wkl_error *
take_events(struct wkl_machine *machine, const struct wkl_event *const *events, size_t count)
{
	int64_t end = machine->source->end;

	for (size_t i = 0; i < count && !machine->failed; i++) {
		const struct wkl_event *event = events[i];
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
	WKL_TRY_ALLOC(!machine->failed);
	return NULL;
}

static struct wkl_error *take_watched(struct wkl_machine *machine, const struct wkl_event *event)
{
	struct wkl_observation seen = { event, .first_interval = machine->model.intervals.count };

	wkl_thread_peek(machine, &seen);
	WKL_TRY(take_events(machine, &event, 1));
	// A switch may be the first that is seen of the thread that leaves.
	if (seen.thread == WKL_NO_ID && seen.tid > 0)
		seen.thread = (int32_t)wkl_map_get(&machine->by_tid, seen.tid) ?: WKL_NO_ID;
	return machine->options.watcher->see(machine->options.watcher, &machine->model, &seen);
}

struct wkl_error *wkl_model_step(struct wkl_model *model, const struct wkl_event *const *events,
				 size_t count)
{
	struct wkl_machine *machine = (struct wkl_machine *)model;

	if (machine->cluster)
		return wkl_cluster_step(machine, events, count);
	for (size_t i = 0; !machine->knows_offsets && i < machine->source->types.count; i++)
		wkl_meaning_note_offsets(&machine->meanings[i]);
	machine->knows_offsets = true;
	if (!machine->options.watcher)
		return take_events(machine, events, count);
	for (size_t i = 0; i < count; i++)
		WKL_TRY(take_watched(machine, events[i]));
	return NULL;
}

struct wkl_error *wkl_model_finish(struct wkl_model *model)
{
	struct wkl_machine *machine = (struct wkl_machine *)model;

	if (machine->cluster)
		return wkl_cluster_finish(machine);
	wkl_boundary_finish(machine);
	WKL_TRY_ALLOC(!machine->failed);
	return NULL;
}

int64_t wkl_model_earliest_wait(const struct wkl_model *model)
{
	int64_t earliest = ((const struct wkl_machine *)model)->now;

	WKL_FOR_EACH (thread, &model->threads)
		if (thread->state == WKL_STATE_RUNNABLE ||
		    (thread->woken_early && thread->state < WKL_STATE_COUNT))
			earliest = MIN(earliest, thread->since);
	return earliest;
}

bool wkl_model_find_subject(struct wkl_model *model, const struct wkl_event *event,
			    uint32_t *thread)
{
	struct wkl_machine *machine = wkl_machine_for(model, event);

	*thread = wkl_thread_on_cpu(machine, wkl_cpu_of(machine, event),
				    &machine->meanings[event->type], event);
	// A program's trace may outlast its host's, whose last switches then say nothing.
	if (G_UNLIKELY(&machine->model != model) && event->time > machine->source->end &&
	    machine->source->types.items[event->type]->user_space)
		*thread = (uint32_t)WKL_NOBODY;
	wkl_machine_return(model, machine);
	return *thread != (uint32_t)WKL_NOBODY;
}

bool wkl_model_is_interrupt(struct wkl_model *model, const struct wkl_event *event)
{
	if (event->context != WKL_CONTEXT_UNKNOWN)
		return event->context != WKL_CONTEXT_THREAD;

	struct wkl_machine *machine = wkl_machine_for(model, event);
	bool inside = wkl_cpu_of(machine, event)->depth &&
		      !machine->source->types.items[event->type]->user_space;

	wkl_machine_return(model, machine);
	return inside;
}
