#include "graph/evidence.h"

#include "kernel/heuristics.h"

#include <inttypes.h>
#include <sched.h>

/* The futexes of a mutex, a condition variable or a read-write lock lie this near its start. */
#define LOCK_SIZE 48

struct evidence_type {
	bool is_sample;
	/** Of a packet that is sent. */
	struct wkl_field *size;
	/** Of sched_blocked_reason. */
	struct wkl_field *sleeper, *io_wait, *caller;
	/** Of hrtimer_expire_entry, in traces that spell it out. */
	struct wkl_field *timer;
};

struct thread_evidence {
	/** Of its last sleep, to which a blocked reason may yet add. */
	struct wkl_sleep_facts latest;
	/** For its next sleep. */
	uint32_t flags;
};

struct wkl_evidence {
	const struct wkl_source *source;
	struct wkl_graph_builder *builder;
	struct wkl_spaces *spaces;
	struct wkl_stacks *stacks;
	struct wkl_annotations *annotations;
	WKL_ARRAY(struct evidence_type) types;
	WKL_ARRAY(struct thread_evidence) threads;
	/** From a hash of a variable's name and an offset to the stack that names that place. */
	struct wkl_map variables;
};

static struct evidence_type read_type(const struct wkl_event_type *type)
{
	struct evidence_type own = { .is_sample = wkl_is_cpu_sample(type) };

	if (!type->recorded)
		return own;
	if (wkl_meaning_of(type).kind == WKL_MEANS_PACKET_SENT)
		own.size = wkl_event_type_field_as(type, "len", WKL_FIELD_INTEGER);
	if (wkl_meaning_of(type).kind == WKL_MEANS_TIMER_ENTRY)
		own.timer = wkl_event_type_field_as(type, "function", WKL_FIELD_TEXT);
	if (!strcmp(wkl_event_type_short_name(type), "sched_blocked_reason")) {
		own.sleeper = wkl_event_type_field_as(type, "pid", WKL_FIELD_INTEGER);
		own.io_wait = wkl_event_type_field_as(type, "io_wait", WKL_FIELD_INTEGER);
		own.caller = wkl_event_type_field(type, "caller");
	}
	return own;
}

bool wkl_source_has_evidence(const struct wkl_source *source)
{
	WKL_FOR_EACH (type, &source->types) {
		struct evidence_type own = read_type(*type);

		if (own.is_sample || own.sleeper || own.timer || (*type)->source->snapshot)
			return true;
	}
	return false;
}

struct wkl_error *wkl_evidence_new(struct wkl_source *source, struct wkl_graph_builder *builder,
				   struct wkl_spaces *spaces, struct wkl_stacks *stacks,
				   struct wkl_annotations *annotations,
				   struct wkl_evidence **result)
{
	WKL_AUTO(wkl_evidence) struct wkl_evidence *evidence = g_new(struct wkl_evidence, 1);

	*evidence = (struct wkl_evidence){ .source = source,
					   .builder = builder,
					   .spaces = spaces,
					   .stacks = stacks,
					   .annotations = annotations };
	WKL_FOR_EACH (type, &source->types) {
		struct evidence_type own = read_type(*type);
		struct wkl_field *fields[] = { own.sleeper, own.io_wait, own.caller, own.timer,
					       own.size };

		WKL_TRY_ALLOC(wkl_array_append(&evidence->types, own));
		for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
			if (fields[i])
				fields[i]->subscribed = true;
		if (own.sleeper)
			wkl_event_type_subscribe(*type, WKL_SUBSCRIBE_EVENTS);
	}
	*result = g_steal_pointer(&evidence);
	return NULL;
}

void wkl_evidence_free(struct wkl_evidence *evidence)
{
	wkl_array_clear(&evidence->types);
	wkl_array_clear(&evidence->threads);
	wkl_map_clear(&evidence->variables);
	g_free(evidence);
}

static struct wkl_error *name_variable(struct wkl_evidence *evidence, const char *name,
				       uint64_t offset, uint32_t *stack)
{
	uint64_t key = (uintptr_t)name ^ offset << 48;

	if ((*stack = wkl_map_get(&evidence->variables, key)))
		return NULL;

	g_autofree char *place =
		offset < LOCK_SIZE ? NULL : g_strdup_printf("%s+0x%" PRIx64, name, offset);

	WKL_TRY(wkl_stacks_take_names(evidence->stacks, "", place ?: name, stack));
	WKL_TRY_ALLOC(wkl_map_put(&evidence->variables, key, *stack));
	return NULL;
}

static void flush(struct wkl_evidence *evidence, uint32_t thread)
{
	struct wkl_sleep_facts *latest = &evidence->threads.items[thread].latest;

	if (latest->flags)
		wkl_graph_builder_add_sleep_facts(evidence->builder, thread, latest);
	latest->flags = 0;
}

struct wkl_error *wkl_evidence_take_sleep(struct wkl_evidence *evidence,
					  const struct wkl_event *event, uint32_t thread,
					  int64_t start, const uint64_t *arguments,
					  bool outside_call)
{
	WKL_TRY_ALLOC(wkl_array_extend(&evidence->threads, thread + 1));

	struct thread_evidence *own = &evidence->threads.items[thread];
	uint64_t offset;

	// The same switch may come twice.
	if (own->latest.start != start) {
		flush(evidence, thread);
		own->latest = (struct wkl_sleep_facts){ .start = start, .flags = own->flags };
		own->flags = 0;
	}
	own->latest.flags |= outside_call ? WKL_SLEEP_OUTSIDE_CALL : 0;
	if (!arguments)
		return NULL;
	own->latest.flags |= WKL_SLEEP_HAS_ARGUMENTS;
	memcpy(own->latest.arguments, arguments, sizeof(own->latest.arguments));

	const char *variable =
		wkl_spaces_name_variable(evidence->spaces, event, *arguments, &offset);

	return variable ? name_variable(evidence, variable, offset, &own->latest.variable) : NULL;
}

static bool take_timer(struct wkl_evidence *evidence, const struct wkl_event *event,
		       struct wkl_bytes function)
{
	static const char *const names[] = { "sched_cfs_period_timer", "sched_rt_period_timer" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (function.size >= strlen(names[i]) &&
		    !memcmp(function.start, names[i], strlen(names[i])))
			return wkl_array_append(
				&evidence->annotations->period_ends,
				(struct wkl_period_end){
					.time = event->time,
					.host = wkl_event_host(evidence->source, event),
					.is_real_time = i,
				});
	return true;
}

/* Android's kernels give it as the thread is woken, or from 5.15 on as it goes to sleep. */
static struct wkl_error *take_reason(struct wkl_evidence *evidence, struct wkl_model *model,
				     const struct wkl_event *event, uint32_t *sleeper,
				     uint32_t *stack)
{
	const struct evidence_type *type = &evidence->types.items[event->type];

	*sleeper = wkl_model_find_thread(model, event,
					 (int32_t)wkl_field_integer(type->sleeper, event));
	WKL_TRY_ALLOC(wkl_array_extend(&evidence->threads, *sleeper + 1));

	struct thread_evidence *own = &evidence->threads.items[*sleeper];

	if (type->io_wait && wkl_field_integer(type->io_wait, event))
		*(wkl_model_open_interval(model, *sleeper).state == WKL_STATE_RUNNING
			  ? &own->flags
			  : &own->latest.flags) |= WKL_SLEEP_IN_IOWAIT;
	return type->caller ? wkl_stacks_take_caller(evidence->stacks, event, type->caller, stack)
			    : NULL;
}

struct wkl_error *wkl_evidence_see(struct wkl_evidence *evidence, struct wkl_model *model,
				   const struct wkl_observation *seen, uint32_t *sleeper,
				   uint32_t *stack)
{
	const struct wkl_event *event = seen->event;
	const struct evidence_type *type = &evidence->types.items[event->type];

	*sleeper = WKL_IDLE;
	*stack = 0;
	if (event->time == WKL_NO_TIME)
		return NULL;
	if (type->sleeper && wkl_field_is_present(type->sleeper, event))
		return take_reason(evidence, model, event, sleeper, stack);
	if (type->timer && wkl_field_is_present(type->timer, event))
		WKL_TRY_ALLOC(take_timer(evidence, event, wkl_field_bytes(type->timer, event)));
	// A thread that only reads sends acknowledgements.
	if (type->size && seen->thread > WKL_IDLE && event->context == WKL_CONTEXT_THREAD &&
	    wkl_field_is_present(type->size, event) &&
	    !wkl_is_bare_ack(wkl_field_integer(type->size, event))) {
		WKL_TRY_ALLOC(wkl_array_extend(&evidence->threads, seen->thread + 1));
		evidence->threads.items[seen->thread].flags |= WKL_SLEEP_AFTER_SENDING;
	}
	if (!type->is_sample || seen->thread <= WKL_IDLE)
		return NULL;

	struct wkl_cpu_sample sample = { .time = event->time };

	WKL_TRY(wkl_stacks_take(evidence->stacks, event, &sample.stack));
	if (sample.stack)
		wkl_graph_builder_add_sample(evidence->builder, seen->thread, sample);
	evidence->annotations->has_samples |= sample.stack;
	return NULL;
}

static bool take_io_limits(struct wkl_annotations *annotations, const struct wkl_snapshot *snapshot,
			   uint8_t host)
{
	WKL_FOR_EACH (limit, &snapshot->io_limits) {
		for (unsigned kind = 0; kind < WKL_IO_LIMIT_KINDS; kind++) {
			if (!g_str_equal(limit->key, wkl_io_limit_keys[kind]) ||
			    limit->amount < 0 || limit->time < 0)
				continue;

			struct wkl_limit_reached reached = {
				.path = wkl_texts_intern(&annotations->paths, limit->path,
							 SIZE_MAX),
				.host = host,
				.limit = WKL_LIMIT_BYTES_READ + kind,
				.amount = limit->amount,
				.throttled = limit->time,
			};

			if (!reached.path || !wkl_array_append(&annotations->limits, reached))
				return false;
		}
	}
	return true;
}

static bool take_limits(struct wkl_annotations *annotations, const struct wkl_snapshot *snapshot,
			uint8_t host)
{
	WKL_FOR_EACH (cgroup, &snapshot->cgroups) {
		const int64_t amounts[] = { cgroup->quota, cgroup->memory_high,
					    cgroup->memory_max },
			      times[] = {
				      cgroup->counters[WKL_CGROUP_THROTTLES],
				      cgroup->counters[WKL_CGROUP_MEMORY_HIGH_EVENTS],
				      cgroup->counters[WKL_CGROUP_MEMORY_MAX_EVENTS],
			      };

		for (enum wkl_cgroup_limit limit = 0; limit < G_N_ELEMENTS(amounts); limit++) {
			if (amounts[limit] < 0 || !times[limit])
				continue;

			struct wkl_limit_reached reached = {
				.path = wkl_texts_intern(&annotations->paths, cgroup->path,
							 SIZE_MAX),
				.host = host,
				.limit = limit,
				.amount = amounts[limit],
				.period = CLAMP(cgroup->period, 0, WKL_MAX_QUOTA_PERIOD),
				.throttled = MAX(cgroup->counters[WKL_CGROUP_THROTTLED_TIME], 0),
			};

			if (!reached.path || !wkl_array_append(&annotations->limits, reached))
				return false;
		}
	}
	return take_io_limits(annotations, snapshot, host);
}

/* The model has given such a thread one interval, which is as long as the trace. */
static struct wkl_error *take_stuck(struct wkl_evidence *evidence, uint32_t thread,
				    const struct wkl_stuck_thread *stuck)
{
	struct wkl_interval_stacks stacks = { .start = evidence->source->start };
	struct wkl_sleep_facts facts = { .start = stacks.start };

	WKL_TRY(wkl_stacks_take_names(evidence->stacks, stuck->kernel_stack, stuck->function,
				      &stacks.own.stack));
	if (*stuck->variable)
		WKL_TRY(name_variable(evidence, stuck->variable, stuck->variable_offset,
				      &facts.variable));
	facts.flags = stuck->call == WKL_SNAPSHOT_NONE ? 0 : WKL_SLEEP_HAS_ARGUMENTS;
	memcpy(facts.arguments, stuck->arguments, sizeof(facts.arguments));
	wkl_graph_builder_add_stacks(evidence->builder, thread, &stacks);
	wkl_graph_builder_add_sleep_facts(evidence->builder, thread, &facts);
	return NULL;
}

struct wkl_error *wkl_evidence_finish(struct wkl_evidence *evidence, const struct wkl_model *model)
{
	const struct wkl_snapshot *snapshots[WKL_MAX_HOSTS] = { 0 };
	struct wkl_annotations *annotations = evidence->annotations;

	for (uint32_t thread = 0; thread < evidence->threads.count; thread++)
		flush(evidence, thread);
	WKL_FOR_EACH (type, &evidence->source->types)
		snapshots[(*type)->host] = snapshots[(*type)->host] ?: (*type)->source->snapshot;
	annotations->has_snapshots = true;
	for (size_t host = 0; host < MAX(evidence->source->hosts.list.count, 1); host++) {
		annotations->has_snapshots &= snapshots[host] != NULL;
		WKL_TRY_ALLOC(!snapshots[host] || take_limits(annotations, snapshots[host], host));
	}
	for (uint32_t i = WKL_IDLE + 1; i < model->threads.count; i++) {
		const struct wkl_thread *thread = &model->threads.items[i];
		const struct wkl_snapshot_thread *listed =
			wkl_snapshot_thread(snapshots[thread->host], thread->tid);

		if (listed && (listed->policy == SCHED_FIFO || listed->policy == SCHED_RR))
			WKL_TRY_ALLOC(wkl_array_append(
				&annotations->policies,
				(struct wkl_thread_policy){ .thread = i,
							    .is_round_robin =
								    listed->policy == SCHED_RR }));
		if (thread->stuck)
			WKL_TRY(take_stuck(evidence, i, thread->stuck));
	}
	return NULL;
}
