#include "kernel/audit.h"

#include "event/merge.h"
#include "kernel/cluster.h"
#include "kernel/gaps.h"
#include "kernel/timeline.h"

/* The start of a trace, in switches. It is longer where no loss is ever marked. */
#define START_SWITCHES 4096
#define UNMARKED_START_SWITCHES 16384

#define PLACING_KINDS (WKL_KIND(WAKEUP) | WKL_KIND(WAKEUP_NEW) | WKL_KIND(MIGRATION))

/** The two threads of a switch or a waking. A filter keeps the event if it follows either. */
struct pair {
	uint32_t one, other;
};

struct party {
	uint32_t switches;
	/** It has an event with a thread that no filter can have followed. */
	bool proven;
	/** It was switched or woken between the margins. */
	bool active;
	/** Since when it is queued on a CPU that has no events, if it is. */
	bool stranded;
	int64_t stranded_at;
	/** Its last event is that of a migration thread taking its CPU, at this time. */
	bool displaced;
	int64_t displaced_at;
};

/** A tid that has taken part in every event so far. A filter goes on with a tid that is reused. */
struct regular {
	/** 0 once an event has lacked it. */
	int32_t tid;
	uint64_t entries, exits;
};

/** The stretches between one CPU's events. */
struct silences {
	/** Each is longer than all that came after it. */
	WKL_ARRAY(struct wkl_hole) longest;
	int64_t last_event;
	bool has_events, has_switches;
	/** A thread, not idle, has woken another here. */
	bool has_waker;
	/** The current one is taken for a gap. */
	bool suspected;
	/** The thread on the CPU at the end of its last event. */
	int32_t tid;
	/** When its run queue was last known to be empty. */
	int64_t empty_at;
};

struct audit {
	struct wkl_source *source;
	struct wkl_model *model;
	int64_t from, to;
	uint64_t switches;
	/** By thread index. */
	WKL_ARRAY(struct party) parties;
	WKL_ARRAY(struct pair) pairs;
	struct wkl_map known_pairs;
	/** The two of the first event. */
	struct regular regulars[2];
	bool has_regulars;
	/** By CPU + 1. */
	WKL_ARRAY(struct silences) silences;
	/** 1 + the highest CPU that an event names. */
	uint32_t named_cpus;
	/** A thread was on a CPU that has no events. */
	bool uses_silent_cpu;
	/** A thread was moved to a CPU that the trace does not show. */
	bool moves_out_of_sight;
	/** A CPU's events show another thread on it, with no switch in between. */
	bool changes_unseen;
};

static void audit_clear(struct audit *audit)
{
	g_clear_pointer(&audit->model, wkl_model_free);
	wkl_array_clear(&audit->parties);
	wkl_array_clear(&audit->pairs);
	WKL_FOR_EACH (silences, &audit->silences)
		wkl_array_clear(&silences->longest);
	wkl_array_clear(&audit->silences);
	wkl_map_clear(&audit->known_pairs);
}

static struct wkl_machine *machine_of(const struct audit *audit)
{
	return &wkl_cluster_of(audit->model)->members.items->machine;
}

static struct wkl_error *add_pair(struct audit *audit, uint32_t one, uint32_t other)
{
	uint64_t key = (uint64_t)MIN(one, other) << 32 | MAX(one, other);

	if (!wkl_map_get(&audit->known_pairs, key))
		WKL_TRY_ALLOC(wkl_map_put(&audit->known_pairs, key, true) &&
			      wkl_array_append(&audit->pairs,
					       (struct pair){ .one = one, .other = other }));
	return NULL;
}

static void note_cpu(struct audit *audit, int64_t cpu, bool thread_was_there)
{
	if (cpu < 0 || cpu >= WKL_MAX_CPUS)
		return;
	audit->named_cpus = MAX(audit->named_cpus, cpu + 1);
	audit->uses_silent_cpu |= thread_was_there && wkl_is_silent(machine_of(audit), (int)cpu);
}

/* Had that CPU been recorded, the thread would have been seen to run there by now. */
static void note_stranded(struct audit *audit, const struct party *party)
{
	audit->uses_silent_cpu |=
		party->stranded && machine_of(audit)->now - party->stranded_at >= WKL_END_MARGIN;
}

static void follow_queue(struct audit *audit, struct party *party, bool is_switch, int64_t cpu)
{
	if (is_switch)
		note_stranded(audit, party);
	party->stranded = cpu < WKL_MAX_CPUS && wkl_is_silent(machine_of(audit), (int)cpu);
	party->stranded_at = machine_of(audit)->now;
}

static int64_t length_after(struct wkl_hole silence, int64_t since)
{
	return silence.end - MAX(silence.start, since);
}

/* A gap can end with the thread that it began with. It is then put in the CPU's longest silence. */
static void place_gap(struct audit *audit, struct wkl_suspect suspect)
{
	struct wkl_machine *machine = machine_of(audit);
	struct wkl_cpu *cpu = &machine->cpus.items[suspect.cpu + 1];
	struct silences *silences = &audit->silences.items[suspect.cpu + 1];
	struct wkl_hole current = { .start = silences->last_event, .end = machine->now };
	const struct wkl_hole *gap = &current;

	for (size_t i = silences->longest.count;
	     i-- && silences->longest.items[i].end > suspect.since;)
		if (length_after(silences->longest.items[i], suspect.since) >
		    length_after(*gap, suspect.since))
			gap = &silences->longest.items[i];
	if (gap != &current) {
		wkl_gaps_add(machine, cpu, *gap);
	} else if (silences->has_events) {
		wkl_gaps_open_at(machine, cpu, current.start);
		silences->suspected = true;
	}
}

static struct wkl_error *end_silence(struct audit *audit, const struct wkl_event *event)
{
	struct wkl_machine *machine = machine_of(audit);
	struct wkl_cpu *cpu = wkl_cpu_of(machine, event);

	if (machine->suspect.cpu != WKL_NO_ID)
		place_gap(audit, machine->suspect);
	machine->suspect.cpu = WKL_NO_ID;

	struct silences *silences = &audit->silences.items[cpu->number + 1];
	struct wkl_hole silence = { .start = silences->last_event, .end = machine->now };

	if (silences->suspected)
		wkl_gaps_close(machine, cpu);
	while (silences->longest.count &&
	       length_after(silences->longest.items[silences->longest.count - 1], WKL_NO_TIME) <=
		       length_after(silence, WKL_NO_TIME))
		silences->longest.count--;
	if (silences->has_events)
		WKL_TRY_ALLOC(wkl_array_append(&silences->longest, silence));
	silences->last_event = machine->now;
	silences->has_events = true;
	silences->suspected = false;
	return NULL;
}

/* Call it before end_silence(). */
static void follow_occupant(struct audit *audit, struct silences *silences,
			    const struct wkl_meaning *meaning, const struct wkl_event *event)
{
	struct wkl_machine *machine = machine_of(audit);
	bool is_switch = meaning->kind == WKL_MEANS_SWITCH;
	int64_t tid = is_switch ? wkl_part(meaning, WKL_PART_OTHER_TID, event) : event->tid;

	audit->changes_unseen |= silences->has_events && tid != silences->tid &&
				 MIN(tid, silences->tid) >= 0 && !machine->foreign_ids &&
				 machine->now - silences->last_event > WKL_MAX_REPETITION_TIME &&
				 wkl_holes_first(&machine->holes, event->cpu, silences->last_event,
						 machine->now) == WKL_NEVER;
	silences->tid = (int32_t)(is_switch ? wkl_part(meaning, WKL_PART_TID, event) : tid);
}

/* Whether each CPU with events has had an empty queue since then, so that none held the thread. */
static bool all_emptied_since(const struct audit *audit, int64_t since)
{
	const struct wkl_machine *machine = machine_of(audit);

	if (machine->now - since < WKL_LONGEST_MOVE)
		return false;
	for (size_t i = 1; i < audit->silences.count; i++) {
		const struct silences *silences = &audit->silences.items[i];
		const struct wkl_cpu_extent *extent = wkl_extent_of(machine, (int)i - 1);
		bool idle = silences->has_events ? !silences->tid : !extent || !extent->tid;

		if (!idle && silences->empty_at < since)
			return false;
	}
	return true;
}

/* A migration thread takes a thread off its CPU in order to move it to another. */
static void follow_move(struct audit *audit, struct silences *silences, uint32_t leaving,
			uint32_t entering)
{
	const struct wkl_thread *threads = audit->model->threads.items;
	struct party *parties = audit->parties.items;
	int64_t now = machine_of(audit)->now;

	if (entering == WKL_IDLE)
		silences->empty_at = now;
	else if (leaving == WKL_IDLE)
		silences->empty_at = MAX(silences->empty_at, now - WKL_LONGEST_MOVE);
	audit->moves_out_of_sight |= parties[entering].displaced &&
				     all_emptied_since(audit, parties[entering].displaced_at);
	parties[leaving].displaced = leaving != WKL_IDLE &&
				     threads[leaving].state == WKL_STATE_RUNNABLE &&
				     wkl_is_migration_thread(threads[entering].name);
	parties[leaving].displaced_at = now;
}

/* The tid that was on the CPU as the event fired, or WKL_NO_ID. */
static int32_t actor_of(const struct audit *audit, const struct wkl_meaning *meaning,
			const struct wkl_observation *seen)
{
	if (meaning->kind == WKL_MEANS_SWITCH)
		return (int32_t)wkl_part(meaning, WKL_PART_OTHER_TID, seen->event);
	if (seen->event->tid >= 0 && !machine_of(audit)->foreign_ids)
		return seen->event->tid;
	return seen->thread == WKL_NO_ID ? WKL_NO_ID
					 : audit->model->threads.items[seen->thread].tid;
}

static void follow_regulars(struct audit *audit, int32_t actor, int32_t subject, bool is_switch)
{
	if (!audit->has_regulars) {
		audit->regulars[0].tid = actor;
		audit->regulars[1].tid = subject;
		audit->has_regulars = true;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(audit->regulars); i++) {
		struct regular *regular = &audit->regulars[i];

		if (regular->tid != actor && regular->tid != subject)
			regular->tid = 0;
		regular->entries += is_switch && regular->tid == subject;
		regular->exits += is_switch && regular->tid == actor;
	}
}

static struct wkl_error *see(void *context, struct wkl_model *model,
			     const struct wkl_observation *seen)
{
	struct audit *audit = context;
	const struct wkl_event *event = seen->event;
	const struct wkl_meaning *meaning = &machine_of(audit)->meanings[event->type];
	uint64_t kind = UINT64_C(1) << meaning->kind;

	if (!(kind & (WKL_KIND(SWITCH) | WKL_KIND(WAKING) | PLACING_KINDS)))
		return NULL;

	uint32_t subject = wkl_map_get(&machine_of(audit)->by_tid,
				       (uint32_t)wkl_part(meaning, WKL_PART_TID, event));
	bool inside = event->time >= audit->from && event->time <= audit->to;
	bool is_switch = meaning->kind == WKL_MEANS_SWITCH;

	WKL_TRY_ALLOC(wkl_array_extend(&audit->silences, machine_of(audit)->cpus.count));

	struct silences *silences =
		&audit->silences.items[wkl_cpu_of(machine_of(audit), event)->number + 1];

	follow_occupant(audit, silences, meaning, event);
	WKL_TRY(end_silence(audit, event));
	WKL_TRY_ALLOC(wkl_array_extend(&audit->parties, model->threads.count));

	struct party *parties = audit->parties.items;

	// sched_waking and a migration name the CPU that the thread was last on, however long ago.
	note_cpu(audit, wkl_part_or(meaning, WKL_PART_CPU, event, WKL_NO_ID),
		 kind & PLACING_KINDS ? inside : parties[subject].active);
	note_cpu(audit, wkl_part_or(meaning, WKL_PART_OTHER_CPU, event, WKL_NO_ID), false);
	follow_queue(audit, &parties[subject], is_switch,
		     wkl_part_or(meaning, WKL_PART_CPU, event, WKL_NO_ID));
	parties[subject].active |= inside;
	audit->switches += is_switch;
	if (is_switch && seen->thread != WKL_NO_ID)
		follow_move(audit, silences, seen->thread, subject);
	parties[subject].displaced = false;

	int32_t actor = actor_of(audit, meaning, seen);

	silences->has_switches |= is_switch;
	silences->has_waker |= !is_switch && actor > 0;
	if (actor >= 0)
		follow_regulars(audit, actor, (int32_t)wkl_part(meaning, WKL_PART_TID, event),
				is_switch);
	if (seen->thread == WKL_NO_ID)
		return NULL;
	if (is_switch) {
		parties[subject].switches++;
		parties[seen->thread].switches++;
		parties[seen->thread].active |= inside;
	}
	return add_pair(audit, seen->thread, subject);
}

static bool is_outsider(const struct audit *audit, uint32_t index)
{
	return index == WKL_IDLE || audit->model->threads.items[index].ran_unseen;
}

static uint64_t count_filter_signs(const struct audit *audit)
{
	return machine_of(audit)->broken_chains + machine_of(audit)->unseen_runs;
}

static bool ever_leaves_idle(const struct audit *audit)
{
	WKL_FOR_EACH (cpu, &machine_of(audit)->cpus)
		if (cpu->shows_idle_exits)
			return true;
	return false;
}

static bool hides_all_idle_exits(const struct audit *audit)
{
	WKL_FOR_EACH (cpu, &machine_of(audit)->cpus)
		if (cpu->hides_idle_exits)
			return !ever_leaves_idle(audit);
	return false;
}

/* ftrace's filter keeps every switch and waking of some threads, and none between two others. */
static bool may_be_filtered(const struct audit *audit)
{
	WKL_FOR_EACH (pair, &audit->pairs)
		if (is_outsider(audit, pair->one) && is_outsider(audit, pair->other))
			return false;
	return count_filter_signs(audit) && !hides_all_idle_exits(audit);
}

/* A recorder that goes with some threads sees them leave their CPUs, but never idle or others. */
static bool has_only_own_events(const struct audit *audit)
{
	const struct wkl_machine *machine = machine_of(audit);
	uint64_t chains = audit->switches;

	if (audit->source->facts.states_scope || ever_leaves_idle(audit))
		return false;
	// A CPU's first switch has none to follow from.
	WKL_FOR_EACH (cpu, &machine->cpus)
		chains -= chains && cpu->started;
	return hides_all_idle_exits(audit) || (machine->broken_chains >= WKL_MIN_FILTER_SIGNS &&
					       2 * machine->broken_chains > chains);
}

/* Whether threads are on CPUs that no switch puts them on. */
static bool has_unswitched_wakers(const struct audit *audit)
{
	WKL_FOR_EACH (silences, &audit->silences)
		if (silences->has_waker && !silences->has_switches)
			return true;
	return audit->changes_unseen;
}

/* A filter on one tid leaves few contradictions, but that tid in every event. Or 0. */
static int32_t find_lone_tid(const struct audit *audit)
{
	bool has_clear_sign = has_unswitched_wakers(audit), has_sign = count_filter_signs(audit);

	if (audit->source->facts.states_scope)
		return 0;
	// It is woken for a CPU that has events, and none of them switches to it.
	WKL_FOR_EACH (party, &audit->parties)
		has_sign |= party->active && !party->switches && !party->stranded;
	for (size_t i = 0; i < G_N_ELEMENTS(audit->regulars); i++) {
		const struct regular *regular = &audit->regulars[i];
		uint32_t index = wkl_map_get(&machine_of(audit)->by_tid, (uint32_t)regular->tid);

		// A recorder that goes with one thread never sees it get a CPU.
		if (regular->tid <= 0 || !regular->entries || !regular->exits)
			continue;
		// Under a filter too, a thread can take the tid in an exec, and so appear unseen.
		if (index != WKL_IDLE && is_outsider(audit, index) &&
		    (!has_clear_sign || has_only_own_events(audit)))
			continue;
		if (has_clear_sign ||
		    (has_sign && regular->entries + regular->exits >= WKL_MIN_LONE_SWITCHES))
			return regular->tid;
	}
	return 0;
}

static bool start_is_enough(const struct audit *audit)
{
	// Two threads may have the machine to themselves for a while.
	if (find_lone_tid(audit))
		return false;
	return has_only_own_events(audit) ||
	       (!machine_of(audit)->gaps.count && !may_be_filtered(audit));
}

static struct wkl_error *read_trace(struct audit *audit, struct wkl_pool *pool, bool to_the_end,
				    bool *ended)
{
	uint64_t start =
		audit->source->facts.hides_losses ? UNMARKED_START_SWITCHES : START_SWITCHES;
	WKL_AUTO(wkl_merge) struct wkl_merge *merge = NULL;
	struct wkl_event_batch batch;

	WKL_TRY(wkl_merge_new(audit->source, pool, &merge));
	do {
		WKL_TRY(wkl_merge_next(merge, &batch));
		for (size_t i = 0; i < batch.count; i++) {
			if (!to_the_end && audit->switches == start && start_is_enough(audit))
				return NULL;
			to_the_end |= audit->switches == start;
			WKL_TRY(wkl_model_step(audit->model, batch.events + i, 1));
			wkl_model_next_batch(audit->model);
		}
	} while (batch.count);
	*ended = true;
	return wkl_model_finish(audit->model);
}

static struct wkl_error *list_followed(struct audit *audit, struct wkl_map *followed)
{
	struct party *parties = audit->parties.items;

	WKL_FOR_EACH (pair, &audit->pairs) {
		parties[pair->one].proven |=
			pair->one == pair->other || is_outsider(audit, pair->other);
		parties[pair->other].proven |= is_outsider(audit, pair->one);
	}
	for (uint32_t index = WKL_IDLE + 1; index < audit->parties.count; index++) {
		const struct wkl_thread *thread = &audit->model->threads.items[index];
		bool trusted =
			parties[index].switches >= WKL_SWITCHES_TO_TRUST && !thread->contradicted;

		if (!is_outsider(audit, index) && (parties[index].proven || trusted))
			WKL_TRY_ALLOC(wkl_map_put(followed, (uint32_t)thread->tid, true));
	}
	return NULL;
}

/* Once one CPU with no events is known to have been busy, the silence of the rest says nothing. */
static struct wkl_error *add_absent_cpus(const struct audit *audit)
{
	struct wkl_source *source = audit->source;
	g_autofree bool *explained = g_new0(bool, WKL_MAX_CPUS);

	WKL_FOR_EACH (loss, &source->losses)
		if (loss->cpu >= 0 && loss->cpu < WKL_MAX_CPUS && !loss->user_space)
			explained[loss->cpu] = true;
	for (int cpu = 0; cpu < (int)source->facts.cpu_count; cpu++) {
		struct wkl_loss loss = { .start = source->start,
					 .end = source->end,
					 .count = WKL_UNKNOWN_COUNT,
					 .cpu = cpu,
					 .kind = WKL_LOSS_NOT_RECORDED };

		if (wkl_is_silent(machine_of(audit), cpu) && !explained[cpu])
			WKL_TRY_ALLOC(wkl_array_append(&source->losses, loss));
	}
	return NULL;
}

/* It is one with no events. perf's text does not count the CPUs, so there it may be one more. */
static void find_unseen_cpu(struct audit *audit)
{
	struct wkl_trace_facts *facts = &audit->source->facts;

	for (int cpu = 0; cpu < (int)facts->cpu_count; cpu++)
		audit->uses_silent_cpu |= wkl_is_silent(machine_of(audit), cpu);
	if (!audit->uses_silent_cpu && facts->hides_losses && facts->cpu_count < WKL_MAX_CPUS) {
		facts->cpu_count++;
		audit->uses_silent_cpu = true;
	}
}

static struct wkl_error *conclude(struct audit *audit, struct wkl_survey *survey)
{
	struct wkl_source *source = audit->source;

	if (source->cpus.count)
		source->facts.cpu_count = MAX(source->facts.cpu_count, audit->named_cpus);

	int32_t lone = find_lone_tid(audit);

	if (lone) {
		source->facts.per_task = survey->filtered = true;
		WKL_TRY_ALLOC(wkl_map_put(&survey->followed, (uint32_t)lone, true));
		return NULL;
	}
	if (has_only_own_events(audit)) {
		source->facts.per_task = true;
		return NULL;
	}

	bool one_sign_will_do = !source->facts.hides_losses && !source->facts.states_scope &&
				audit->switches >= WKL_SWITCHES_TO_TRUST;

	if ((one_sign_will_do || count_filter_signs(audit) >= WKL_MIN_FILTER_SIGNS) &&
	    may_be_filtered(audit)) {
		source->facts.per_task = survey->filtered = true;
		return list_followed(audit, &survey->followed);
	}
	WKL_FOR_EACH (party, &audit->parties) {
		if (party->stranded_at >= audit->from)
			note_stranded(audit, party);
		audit->moves_out_of_sight |=
			party->displaced && all_emptied_since(audit, party->displaced_at);
	}
	if (audit->moves_out_of_sight && !source->facts.states_scope &&
	    !machine_of(audit)->gaps.count)
		find_unseen_cpu(audit);
	if (audit->uses_silent_cpu)
		WKL_TRY(add_absent_cpus(audit));
	WKL_FOR_EACH (gap, &machine_of(audit)->gaps)
		WKL_TRY_ALLOC(wkl_array_append(&source->losses, *gap));
	wkl_source_finish_index(source);
	return NULL;
}

struct wkl_error *wkl_audit(struct wkl_source *source, struct wkl_pool *pool, bool to_the_end,
			    struct wkl_survey *survey)
{
	if (source->facts.per_task || !(survey->kinds & WKL_KIND(SWITCH)) || survey->all_audited ||
	    source->start == WKL_NO_TIME)
		return NULL;

	int64_t tenth = source->end / 10 - source->start / 10;
	WKL_AUTO_CLEAR(audit)
	struct audit audit = { .source = source,
			       .from = source->start + MIN(WKL_START_MARGIN, tenth),
			       .to = source->end - MIN(WKL_END_MARGIN, tenth) };
	struct wkl_model_options options = { .states = 1U << WKL_STATE_RUNNABLE };
	const struct wkl_observer observer = { .context = &audit, .after = see };

	WKL_TRY(wkl_model_new(source, survey, &options, &audit.model));
	wkl_model_observe(audit.model, &observer, 1);
	WKL_TRY(read_trace(&audit, pool, to_the_end, &survey->all_audited));
	return conclude(&audit, survey);
}
