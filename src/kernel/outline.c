#include "kernel/outline.h"

#include "event/stretch.h"
#include "kernel/cluster.h"
#include "kernel/timeline.h"

/* What an event concerns: the thread that it puts on a CPU or wakes, the one that leaves, a CPU. */
enum party {
	SUBJECT,
	LEAVER,
	CPU,
	PARTY_COUNT,
};

/* A party's place among the steps. Steps count from 1, so that 0 is none. */
static uint32_t mention(size_t step, enum party party)
{
	return step * 4 + party;
}

struct wkl_outline_step {
	/* The mention before this one, of each party. */
	uint32_t before[PARTY_COUNT];
	bool kept, is_switch;
};

struct wkl_outline_thread {
	uint32_t last;
	/* Its state is known to the model; and so are its name and ids, which these then are. */
	bool is_met, is_described;
	struct wkl_bytes name;
	int32_t pid;
	uint64_t cgroup;
};

struct wkl_outline_cpu {
	uint32_t last, last_to_idle;
	int32_t tid;
	bool is_met, has_left_idle;
};

struct wkl_outlined_event {
	struct wkl_event event;
	/* Bits by party: its event before this one is left out. */
	uint8_t stale;
};

struct drawing {
	struct wkl_outline *outline;
	const struct wkl_state_code *states;
	struct wkl_outline_step *steps;
	bool has_migration;
};

/* NULL for idle, or if memory ran out, which only spoils the forecast. */
WKL_HOT struct wkl_outline_thread *thread_of(struct wkl_outline *outline, int32_t tid)
{
	return tid <= 0 ? NULL
			: wkl_find_or_append(&outline->threads, &outline->by_tid, (uint32_t)tid,
					     (struct wkl_outline_thread){ 0 });
}

/* Keeps a party's events back to the last switch that put it on a CPU, which settles its state. */
static void keep_since_entry(struct wkl_outline_step *steps, uint32_t last)
{
	for (; last; last = steps[last / 4].before[last % 4]) {
		steps[last / 4].kept = true;
		if (steps[last / 4].is_switch && last % 4 != LEAVER)
			return;
	}
}

static void keep_with_causes(struct wkl_outline_step *steps, size_t step)
{
	steps[step].kept = true;
	for (enum party party = 0; party < PARTY_COUNT; party++)
		keep_since_entry(steps, steps[step].before[party]);
}

WKL_HOT void follow(struct wkl_outline_step *steps, size_t step, enum party party, uint32_t *last)
{
	steps[step].before[party] = *last;
	*last = mention(step, party);
}

/* Whether the switch tells the model nothing new about who the thread is. */
WKL_HOT bool describe(struct wkl_outline_thread *thread, const struct wkl_meaning *meaning,
		      const struct wkl_event *event)
{
	struct wkl_bytes name = wkl_part_bytes(meaning, WKL_PART_OTHER_COMM, event);
	uint64_t cgroup = event->sample ? event->sample->cgroup : 0;

	if (G_LIKELY(thread->is_described && thread->pid == event->pid &&
		     thread->cgroup == cgroup && thread->name.size == name.size) &&
	    (G_LIKELY(name.size == WKL_TEXT_PADDED)
		     ? !memcmp(thread->name.start, name.start, WKL_TEXT_PADDED)
		     : !name.size || !memcmp(thread->name.start, name.start, name.size)))
		return true;
	*thread = (struct wkl_outline_thread){ .last = thread->last,
					       .is_met = true,
					       .is_described = true,
					       .name = name,
					       .pid = event->pid,
					       .cgroup = cgroup };
	return false;
}

WKL_HOT void draw_switch(struct drawing *drawing, size_t step, struct wkl_outline_cpu *cpu,
			 const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	struct wkl_outline_step *steps = drawing->steps;
	int32_t tid = wkl_part_id(meaning, WKL_PART_OTHER_TID, event, meaning->direct),
		next_tid = wkl_part_id(meaning, WKL_PART_TID, event, meaning->direct);
	bool is_usual = cpu->is_met && cpu->tid == tid && (tid || cpu->has_left_idle);
	struct wkl_outline_thread *thread = thread_of(drawing->outline, tid);

	steps[step].is_switch = true;
	if (thread) {
		uint64_t state = wkl_state_value(meaning->parts[WKL_PART_STATE], event);

		follow(steps, step, LEAVER, &thread->last);
		is_usual &= describe(thread, meaning, event);
		if (G_UNLIKELY(wkl_state_decode(drawing->states, state) == WKL_LEAVES_DEAD))
			is_usual = thread->is_met = thread->is_described = false;
	}
	if ((thread = thread_of(drawing->outline, next_tid))) {
		follow(steps, step, SUBJECT, &thread->last);
		steps[step].kept = !thread->is_met;
		thread->is_met = true;
	}
	follow(steps, step, CPU, &cpu->last);
	cpu->last_to_idle = next_tid ? cpu->last_to_idle : cpu->last;
	cpu->has_left_idle |= !tid;
	cpu->is_met = true;
	cpu->tid = next_tid;
	if (G_UNLIKELY(!is_usual))
		keep_with_causes(steps, step);
}

WKL_HOT void draw_queueing(struct drawing *drawing, size_t step, const struct wkl_meaning *meaning,
			   const struct wkl_event *event)
{
	struct wkl_outline_thread *thread = thread_of(
		drawing->outline, wkl_part_id(meaning, WKL_PART_TID, event, meaning->direct));
	bool is_migration = meaning->kind == WKL_MEANS_MIGRATION;

	if (!thread)
		return;
	follow(drawing->steps, step, SUBJECT, &thread->last);
	if (G_UNLIKELY(is_migration && !drawing->has_migration))
		keep_with_causes(drawing->steps, step);
	drawing->has_migration |= is_migration;
	drawing->steps[step].kept |= !thread->is_met;
	thread->is_met |= !is_migration;
}

/* It may change anything about the threads that it names, and about its CPU. */
static void draw_unusual(struct drawing *drawing, size_t step, struct wkl_outline_cpu *cpu,
			 const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	static const enum wkl_part parts[] = {
		[SUBJECT] = WKL_PART_TID, [LEAVER] = WKL_PART_OTHER_TID
	};

	for (enum party party = SUBJECT; party <= LEAVER; party++) {
		struct wkl_outline_thread *thread = thread_of(
			drawing->outline, (int32_t)wkl_part_or(meaning, parts[party], event, 0));

		if (!thread)
			continue;
		keep_since_entry(drawing->steps, thread->last);
		thread->is_met = thread->is_described = false;
	}
	keep_since_entry(drawing->steps, cpu->last);
	cpu->is_met &= meaning->kind != WKL_MEANS_LOSS;
	drawing->steps[step].kept = true;
}

static bool copy_event(struct wkl_outline *outline, const struct wkl_event *event, uint8_t stale)
{
	struct wkl_outlined_event *copy = wkl_array_push(&outline->events);
	struct wkl_sample *sample = wkl_arena_alloc(
		&outline->arena, sizeof(*sample) * !!event->sample + event->payload_size);

	if (!copy || !sample)
		return false;
	*copy = (struct wkl_outlined_event){ .event = *event, .stale = stale };
	if (event->sample) {
		*sample = (struct wkl_sample){ .cgroup = event->sample->cgroup };
		copy->event.sample = sample++;
	}
	if (event->payload_size)
		copy->event.payload = memcpy(sample, event->payload, event->payload_size);
	return true;
}

static bool copy_kept(struct wkl_outline *outline, const struct wkl_event *const *events,
		      size_t count)
{
	struct wkl_outline_step *steps = outline->steps.items;

	WKL_FOR_EACH (thread, &outline->threads)
		keep_since_entry(steps, thread->last);
	WKL_FOR_EACH (cpu, &outline->cpus) {
		keep_since_entry(steps, cpu->last);
		keep_since_entry(steps, cpu->last_to_idle);
	}
	// The last event sets the model's time.
	steps[0].kept = steps[count].kept = true;
	for (size_t step = 1; step <= count; step++) {
		uint8_t stale = 0;

		if (G_LIKELY(!steps[step].kept))
			continue;
		for (enum party party = 0; party < PARTY_COUNT; party++)
			stale |= !steps[steps[step].before[party] / 4].kept << party;
		if (!copy_event(outline, events[step - 1], stale))
			return false;
	}
	return true;
}

bool wkl_outline_draw(struct wkl_outline *outline, const struct wkl_model *model,
		      const struct wkl_event *const *events, size_t count)
{
	const struct wkl_cluster *cluster = (const struct wkl_cluster *)model;
	size_t cpu_count = cluster->source->facts.cpu_count + 1;

	outline->events.count = outline->steps.count = 0;
	outline->threads.count = outline->cpus.count = 0;
	wkl_map_clear(&outline->by_tid);
	wkl_arena_reset(&outline->arena);
	if (count >= UINT32_MAX / 4 || !wkl_array_extend(&outline->steps, count + 1) ||
	    !wkl_array_extend(&outline->cpus, cpu_count))
		return false;

	struct drawing drawing = { .outline = outline,
				   .states = &cluster->survey->states,
				   .steps = outline->steps.items };

	for (size_t step = 1; step <= count; step++) {
		const struct wkl_event *event = wkl_fetch_event(&events[step - 1]);
		const struct wkl_meaning *meaning = &cluster->meanings[event->type];
		size_t place = event->cpu + 1;
		struct wkl_outline_cpu *cpu = &outline->cpus.items[place < cpu_count ? place : 0];

		if (meaning->kind == WKL_MEANS_SWITCH)
			draw_switch(&drawing, step, cpu, meaning, event);
		else if (WKL_KIND(MIGRATION) >> meaning->kind & 1 ||
			 WKL_WAKE_KINDS >> meaning->kind & 1)
			draw_queueing(&drawing, step, meaning, event);
		else if (meaning->kind != WKL_MEANS_NOTHING)
			draw_unusual(&drawing, step, cpu, meaning, event);
	}
	return copy_kept(outline, events, count);
}

/* Puts a living thread in the state that its next event expects. Returns it, or WKL_IDLE. */
static uint32_t assume(struct wkl_machine *machine, int32_t tid, enum wkl_state state, int cpu)
{
	uint32_t index = wkl_map_get(&machine->by_tid, (uint32_t)tid);
	struct wkl_thread *thread = wkl_thread_at(machine, index);

	if (index == WKL_IDLE || thread->state >= WKL_STATE_COUNT)
		return WKL_IDLE;
	wkl_begin(machine, thread, state, WKL_TRANSITION_PREEMPTION);
	thread->cpu = (int16_t)cpu;
	thread->woken_early = false;
	return index;
}

/* Stands in for the events that were left out, so that the model does not find them missing. */
static void make_up_for_omissions(struct wkl_machine *machine, const struct wkl_event *event,
				  unsigned stale)
{
	const struct wkl_meaning *meaning = &machine->meanings[event->type];
	struct wkl_cpu *cpu = wkl_cpu_of(machine, event);
	int32_t tid = (int32_t)wkl_part(meaning, WKL_PART_TID, event);

	machine->now = MAX(machine->now, MIN(event->time, machine->source->end));
	if (meaning->kind != WKL_MEANS_SWITCH) {
		assume(machine, tid, WKL_STATE_UNKNOWN, WKL_NO_ID);
		return;
	}
	if (stale & 1 << SUBJECT)
		assume(machine, tid, WKL_STATE_RUNNABLE, cpu->number);
	if (stale & ~(1 << SUBJECT)) {
		tid = (int32_t)wkl_part(meaning, WKL_PART_OTHER_TID, event);

		uint32_t index = assume(machine, tid, WKL_STATE_RUNNING, cpu->number);

		wkl_set_current(machine, cpu, index, wkl_thread_at(machine, index)->tid);
	}
}

bool wkl_outline_skim(const struct wkl_outline *outline, struct wkl_model *model)
{
	struct wkl_machine *machine = &wkl_cluster_of(model)->members.items->machine;
	const struct wkl_model before = *model;

	machine->options.idleness = false;
	WKL_FOR_EACH (each, &outline->events) {
		WKL_PREPARE_TO_READ(each);
		WKL_PREPARE_TO_READ(each->event.payload);
		if (each->stale)
			make_up_for_omissions(machine, &each->event, each->stale);
		wkl_machine_take(machine, &each->event);
		wkl_model_next_batch(model);
	}
	machine->options.idleness = model->options.idleness;
	model->broken_runs = before.broken_runs;
	model->contradictions = before.contradictions;
	model->suspended = before.suspended;
	return !machine->failed;
}

void wkl_outline_clear(struct wkl_outline *outline)
{
	wkl_array_clear(&outline->events);
	wkl_arena_clear(&outline->arena);
	wkl_array_clear(&outline->steps);
	wkl_array_clear(&outline->threads);
	wkl_array_clear(&outline->cpus);
	wkl_map_clear(&outline->by_tid);
}
