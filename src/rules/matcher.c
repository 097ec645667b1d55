/* Tests each event against the rules that name it, and pairs those that pass. */

#include "rules/conditions.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define UNKNOWN "unknown"

/* Notes the scratch text under @p hash. */
static uint32_t intern(struct wkl_engine *engine, uint64_t hash)
{
	const struct wkl_text *text =
		wkl_texts_intern(&engine->model->texts, engine->scratch->str, engine->scratch->len);
	bool fits = text && text->index < 1U << WKL_OBJECT_BITS &&
		    wkl_map_put(&engine->texts, hash, text->index);

	wkl_engine_check(engine, fits);
	return fits ? text->index : 0;
}

uint32_t wkl_engine_text(struct wkl_engine *engine, const char *bytes, size_t size)
{
	uint64_t hash = XXH3_64bits(bytes, size);
	uint32_t index = wkl_map_get(&engine->texts, hash);

	if (index)
		return index;
	g_string_append_len(g_string_truncate(engine->scratch, 0), bytes, (gssize)size);
	return intern(engine, hash);
}

/* "WORD:VALUE", or the word alone. */
static uint32_t name_object(struct wkl_engine *engine, const char *word,
			    const struct wkl_rule_value *value)
{
	GString *name = g_string_assign(engine->scratch, word);

	if (value)
		wkl_rule_value_append(g_string_append_c(name, ':'), value);

	uint64_t hash = XXH3_64bits(name->str, name->len);

	return wkl_object(WKL_OBJECT_NAMED,
			  wkl_map_get(&engine->texts, hash) ?: intern(engine, hash));
}

static uint32_t unknown_object(struct wkl_engine *engine, const char *word)
{
	return name_object(engine, word,
			   &(struct wkl_rule_value){ UNKNOWN, .size = sizeof(UNKNOWN) - 1 });
}

void wkl_engine_ask_model(struct wkl_engine *engine)
{
	const struct wkl_event *event = engine->event;

	engine->asked_model = true;
	engine->has_thread = wkl_model_find_subject(engine->model, event, &engine->thread);
	engine->in_interrupt = engine->types.items[event->type].minds_interrupts &&
			       wkl_model_is_interrupt(engine->model, event);
	// A program's own tids are all there is, and cannot clash with the scheduler's.
	if (G_UNLIKELY(!engine->has_thread) &&
	    !engine->hosts[wkl_event_host(engine->source, event)].has_switches && event->tid > 0) {
		engine->thread = wkl_model_find_thread(engine->model, event, event->tid);
		engine->has_thread = true;
	}
}

WKL_HOT struct wkl_match_end own_end(struct wkl_engine *engine)
{
	const struct wkl_event *event = engine->event;

	return (struct wkl_match_end){
		CLAMP(event->time, engine->source->start, engine->source->end),
		wkl_engine_has_thread(engine) ? engine->thread : unknown_object(engine, "task"),
		event->type,
		event->cpu,
	};
}

struct wkl_match_end wkl_engine_own_end(struct wkl_engine *engine)
{
	return own_end(engine);
}

static uint32_t find_object(struct wkl_engine *engine, const struct wkl_rule_side *side,
			    const struct wkl_operand *operand, struct wkl_side_tally *tally)
{
	const struct wkl_hosts *hosts = &engine->source->hosts;
	struct wkl_rule_value value =
		wkl_rule_value_of_integer(wkl_host_cpu(hosts, engine->event->cpu), true, false);

	if (operand->kind && !wkl_read_operand(engine, operand, &value)) {
		if (operand->kind == WKL_OPERAND_MARKER && !tally->nameless_marker)
			tally->nameless_marker = wkl_marker_copy_fields(engine);
		return unknown_object(engine, side->object_word);
	}
	tally->names_object = true;
	if (side->object_kind == WKL_RULE_OBJECT_OTHER)
		return name_object(engine, side->object_word, operand->kind ? &value : NULL);
	if (side->object_kind == WKL_RULE_OBJECT_CPU && value.is_number &&
	    value.number < WKL_MAX_CPUS) {
		int cpu = wkl_cpu_among_hosts(hosts, wkl_event_host(engine->source, engine->event),
					      (int)value.number);

		if (cpu >= 0 && cpu < WKL_MAX_CPUS)
			return wkl_object(WKL_OBJECT_CPU, cpu);
	}
	if (side->object_kind == WKL_RULE_OBJECT_TASK && value.is_number &&
	    value.number <= INT32_MAX)
		return wkl_model_find_thread(engine->model, engine->event, (int32_t)value.number);
	return unknown_object(engine, side->object_word);
}

WKL_HOT struct wkl_match_end make_end(struct wkl_engine *engine, const struct wkl_rule *rule,
				      const struct wkl_binding *binding, unsigned end)
{
	struct wkl_match_end made = own_end(engine);

	if (binding->objects[end].kind || rule->sides[end].object_kind != WKL_RULE_OBJECT_TASK)
		made.object = find_object(engine, &rule->sides[end], &binding->objects[end],
					  &engine->states.items[binding->rule].sides[end]);
	// A path must not go on in the thread that was merely interrupted.
	else if (engine->in_interrupt && rule->kind != WKL_RULE_LAYER)
		made.object = name_object(engine, "interrupt", NULL);
	return made;
}

WKL_HOT void pack(struct wkl_engine *engine, unsigned slots, bool as_key)
{
	for (; slots; slots &= slots - 1)
		wkl_rule_value_pack(&engine->packed, &engine->captures[__builtin_ctz(slots)],
				    as_key);
}

WKL_HOT uint32_t make_label(struct wkl_engine *engine, uint32_t number)
{
	const struct wkl_rule *rule = &engine->rules[number];

	if (!rule->label)
		return 0;
	engine->packed.bytes.count = 0;
	pack(engine, rule->label_slots, false);

	uint64_t hash =
		XXH3_64bits(engine->packed.bytes.items, engine->packed.bytes.count) + number + 1;
	uint32_t index = wkl_map_get(&engine->texts, hash);

	if (G_LIKELY(index))
		return index;
	g_string_truncate(engine->scratch, 0);
	for (const char *at = rule->label; *at; at++) {
		if (*at == '\\' && g_ascii_isdigit(*++at))
			wkl_rule_value_append(engine->scratch, &engine->captures[*at - '0']);
		else
			g_string_append_c(engine->scratch, *at);
	}
	return intern(engine, hash);
}

WKL_HOT void add_match(struct wkl_engine *engine, uint32_t rule, struct wkl_match_end from,
		       struct wkl_match_end to)
{
	uint32_t label = make_label(engine, rule);
	struct wkl_match *match = wkl_array_push(&engine->matcher.matches);

	wkl_engine_check(engine, match);
	if (match)
		*match = (struct wkl_match){ from, to, label, rule };
	engine->states.items[rule].matches++;
}

/* What the label needs of the first event's captures, beyond the key that both events have. */
WKL_HOT unsigned kept_slots(const struct wkl_rule *rule)
{
	return rule->label_slots & rule->first_slots & ~rule->key_slots;
}

WKL_HOT void join(struct wkl_engine *engine, uint32_t number, uint32_t *queue,
		  struct wkl_match_end end)
{
	const struct wkl_rule *rule = &engine->rules[number];
	struct wkl_rule_state *state = &engine->states.items[number];
	struct wkl_waiting *waiting = &state->pending.entries.items[*queue];
	const uint8_t *values = wkl_waiting_values(waiting) + waiting->key_size;

	for (unsigned slots = kept_slots(rule); slots; slots &= slots - 1)
		engine->captures[__builtin_ctz(slots)] = wkl_rule_value_unpack(&values);
	state->sides[WKL_FROM].matched += !waiting->matched;
	state->sides[WKL_TO].matched++;
	waiting->matched = true;
	// Its own end and another's start may both be lost, which would make it seem the slowest.
	if (rule->kind == WKL_RULE_SPAN && wkl_engine_lost_since(engine, waiting->end))
		state->across_losses++;
	else
		add_match(engine, number, waiting->end, end);
	if (!rule->many)
		wkl_pending_pop(&state->pending, queue);
}

/* Events from before this time can no longer be matched. */
WKL_HOT int64_t earliest_match(const struct wkl_engine *engine, const struct wkl_rule *rule)
{
	return rule->within > WKL_MAX_TIME ? INT64_MIN : engine->event->time - rule->within;
}

static void make_room(struct wkl_engine *engine, struct wkl_pending *pending, int64_t earliest)
{
	if (earliest != INT64_MIN)
		wkl_pending_expire(pending, earliest);
	if (pending->count >= pending->buckets.count / 2)
		wkl_engine_check(engine, wkl_pending_grow(pending));
}

/* If what has expired frees only a little, each of the next events would be back here. */
static void expire_or_refuse(struct wkl_engine *engine)
{
	size_t fullest = 0;

	for (size_t i = 0; i < engine->rule_count; i++)
		wkl_pending_expire(&engine->states.items[i].pending,
				   earliest_match(engine, &engine->rules[i]));
	if (engine->pending_memory < WKL_PENDING_LIMIT - WKL_PENDING_LIMIT / 16)
		return;
	for (size_t i = 1; i < engine->rule_count; i++)
		if (engine->states.items[i].pending.count >
		    engine->states.items[fullest].pending.count)
			fullest = i;
	wkl_error_keep_first(
		&engine->error,
		wkl_rule_error(engine->rules[fullest].title.place,
			       "%u events of this rule wait for a match, and all that wait "
			       "may take only %zu MiB; add a limit such as 'within 1s', or "
			       "'latest', or a condition",
			       engine->states.items[fullest].pending.count,
			       WKL_PENDING_LIMIT >> 20));
}

static void note_first_key(struct wkl_engine *engine, const struct wkl_rule *rule,
			   struct wkl_side_tally *tally)
{
	GString *key = g_string_new(NULL);

	for (unsigned slots = rule->key_slots; slots; slots &= slots - 1) {
		g_string_append_printf(key, "%s\\%d=", key->len ? " " : "", __builtin_ctz(slots));
		wkl_rule_value_append(key, &engine->captures[__builtin_ctz(slots)]);
	}
	tally->first_key = g_string_free(key, FALSE);
}

/* A cause or a span between clocks that are not fitted would take their offset for its duration. */
static void pack_host(struct wkl_engine *engine, const struct wkl_rule *rule)
{
	unsigned host = wkl_event_host(engine->source, engine->event);
	struct wkl_rule_value value = wkl_rule_value_of_integer(host, false, false);

	if (rule->local ||
	    (rule->kind != WKL_RULE_LAYER && engine->source->hosts.list.items[host].unfitted))
		wkl_rule_value_pack(&engine->packed, &value, true);
}

WKL_HOT void pair(struct wkl_engine *engine, const struct wkl_binding *binding)
{
	const struct wkl_rule *rule = &engine->rules[binding->rule];
	struct wkl_rule_state *state = &engine->states.items[binding->rule];
	struct wkl_pending *pending = &state->pending;
	int64_t earliest = earliest_match(engine, rule);

	if (G_UNLIKELY(!state->sides[binding->side].first_key))
		note_first_key(engine, rule, &state->sides[binding->side]);
	if (G_UNLIKELY(pending->count == pending->buckets.count))
		make_room(engine, pending, earliest);
	engine->packed.bytes.count = 0;
	pack(engine, rule->key_slots, true);
	if (wkl_hosts_are_several(&engine->source->hosts))
		pack_host(engine, rule);

	uint32_t key_size = engine->packed.bytes.count;

	if (binding->side == WKL_FROM)
		pack(engine, kept_slots(rule), false);
	if (G_UNLIKELY(engine->error || engine->packed.failed))
		return;

	struct wkl_pending_key key = { engine->packed.bytes.items, key_size,
				       XXH3_64bits(engine->packed.bytes.items, key_size) };
	uint32_t *queue = wkl_pending_find(pending, key);

	while (*queue) {
		const struct wkl_waiting *first = &pending->entries.items[*queue];
		bool expired = first->end.time < earliest;

		if (!expired && binding->side == WKL_TO) {
			join(engine, binding->rule, queue, make_end(engine, rule, binding, WKL_TO));
			return;
		}
		// If an event's match was lost, keeping it would shift every later pair by one.
		if (!expired && !wkl_engine_lost_since(engine, first->end) && !rule->latest)
			break;
		if (!wkl_pending_pop(pending, queue))
			queue = wkl_pending_find(pending, key);
	}
	if (binding->side == WKL_TO)
		return;
	wkl_engine_check(engine, wkl_pending_push(pending, queue, key, engine->packed.bytes.count,
						  make_end(engine, rule, binding, WKL_FROM)));
	if (G_UNLIKELY(engine->pending_memory > WKL_PENDING_LIMIT))
		expire_or_refuse(engine);
}

static void add_sighting(struct wkl_engine *engine, const struct wkl_binding *binding)
{
	engine->packed.bytes.count = 0;
	pack(engine, engine->rules[binding->rule].key_slots, true);

	struct wkl_sighting sighting = {
		engine->event->time,
		XXH3_64bits(engine->packed.bytes.items, engine->packed.bytes.count),
		binding->rule,
		engine->event->type,
		binding->side,
	};

	wkl_engine_check(engine, !engine->rules[binding->rule].is_pair ||
					 engine->rules[binding->rule].local ||
					 wkl_array_append(&engine->matcher.sightings, sighting));
}

WKL_HOT void take_event(struct wkl_engine *engine, const struct wkl_bound_type *type)
{
	struct wkl_bytes marker = { 0 };

	if (type->marker)
		marker = wkl_marker_take(engine, type->marker);
	WKL_FOR_EACH (binding, &type->bindings) {
		const struct wkl_rule *rule = &engine->rules[binding->rule];

		if (binding->marker && (!marker.size || strlen(binding->marker) != marker.size ||
					memcmp(binding->marker, marker.start, marker.size) != 0))
			continue;
		if (!wkl_event_passes(engine, binding, &rule->sides[binding->side],
				      &engine->states.items[binding->rule].sides[binding->side]))
			continue;
		if (engine->flags & WKL_MATCH_KEYS_ONLY)
			add_sighting(engine, binding);
		else if (rule->is_pair)
			pair(engine, binding);
		else
			add_match(engine, binding->rule, make_end(engine, rule, binding, WKL_FROM),
				  make_end(engine, rule, binding, WKL_TO));
	}
}

static void take_loss(struct wkl_engine *engine, const struct wkl_loss *loss)
{
	int64_t *until = &engine->hosts[loss->host].lost_until[loss->user_space];

	if (loss->kind != WKL_LOSS_OVERWRITTEN && loss->kind != WKL_LOSS_NOT_RECORDED)
		*until = MAX(*until, loss->end);
}

static bool wants(const void *context, size_t type)
{
	return ((const struct wkl_engine *)context)->types.items[type].wanted;
}

static struct wkl_error *before_model(void *context, const struct wkl_event *event)
{
	struct wkl_engine *engine = context;
	const struct wkl_bound_type *type = &engine->types.items[event->type];

	if (event->time == WKL_NO_TIME)
		return NULL;
	engine->event = event;
	engine->asked_model = !engine->model;
	if (type->of_sockets) {
		wkl_connections_take_event(engine);
		if (!type->bindings.count)
			return g_steal_pointer(&engine->error);
	}
	if (G_UNLIKELY(event->type == WKL_LOSS_TYPE))
		take_loss(engine, (const struct wkl_loss *)event->payload);
	else if (type->after_step && engine->model)
		wkl_engine_ask_model(engine);
	else
		take_event(engine, type);
	return g_steal_pointer(&engine->error);
}

static struct wkl_error *after_model(void *context, G_GNUC_UNUSED struct wkl_model *model,
				     const struct wkl_observation *seen)
{
	struct wkl_engine *engine = context;
	const struct wkl_bound_type *type = &engine->types.items[seen->event->type];

	if (type->after_step && seen->event->time != WKL_NO_TIME &&
	    seen->event->type != WKL_LOSS_TYPE)
		take_event(engine, type);
	return g_steal_pointer(&engine->error);
}

static struct wkl_error *end_batch(void *context, G_GNUC_UNUSED const struct wkl_model *model,
				   G_GNUC_UNUSED const struct wkl_batch *batch)
{
	struct wkl_engine *engine = context;

	wkl_arena_reset(&engine->arena);
	WKL_TRY_ALLOC(!engine->packed.failed);
	return NULL;
}

struct wkl_observer wkl_matcher_observer(struct wkl_matcher *matcher)
{
	struct wkl_observer observer = {
		.context = matcher,
		.wants = wants,
		.before = before_model,
		.ignores_thread = true,
		.take = end_batch,
	};

	WKL_FOR_EACH (type, &((struct wkl_engine *)matcher)->types)
		if (type->after_step)
			observer.after = after_model;
	return observer;
}

struct wkl_error *wkl_matcher_step(struct wkl_matcher *matcher,
				   const struct wkl_event *const *events, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (wants(matcher, events[i]->type))
			WKL_TRY(before_model(matcher, events[i]));
	return end_batch(matcher, NULL, NULL);
}

struct wkl_error *wkl_matcher_new(const struct wkl_rules *rules, struct wkl_source *source,
				  struct wkl_model *model, unsigned flags,
				  struct wkl_matcher **result)
{
	struct wkl_engine *engine = g_new0(struct wkl_engine, 1);
	WKL_AUTO(wkl_matcher) struct wkl_matcher *matcher = &engine->matcher;

	engine->rules = rules ? rules->list.items : NULL;
	engine->rule_count = rules ? rules->list.count : 0;
	engine->source = source;
	engine->model = model;
	engine->flags = flags;
	for (size_t host = 0; host < WKL_MAX_HOSTS; host++)
		engine->hosts[host] = (struct wkl_host_state){ { INT64_MIN, INT64_MIN } };
	engine->scratch = g_string_new(NULL);
	WKL_TRY_ALLOC(wkl_engine_prepare_patterns(engine) &&
		      wkl_array_reserve(&engine->packed.bytes, WKL_INLINE_VALUES) &&
		      wkl_array_extend(&engine->states, engine->rule_count));
	WKL_FOR_EACH (state, &engine->states)
		state->pending.memory = &engine->pending_memory;
	engine->started.memory = &engine->started_memory;
	WKL_TRY(wkl_engine_bind(engine, source));
	*result = g_steal_pointer(&matcher);
	return NULL;
}

void wkl_matcher_free(struct wkl_matcher *matcher)
{
	struct wkl_engine *engine = (struct wkl_engine *)matcher;

	WKL_FOR_EACH (type, &engine->types) {
		WKL_FOR_EACH (binding, &type->bindings)
			g_free(binding->operands);
		wkl_array_clear(&type->bindings);
	}
	WKL_FOR_EACH (state, &engine->states) {
		wkl_pending_clear(&state->pending);
		for (unsigned side = WKL_FROM; side <= WKL_TO; side++) {
			g_free(state->sides[side].failed_value);
			g_free(state->sides[side].failed_marker);
			g_free(state->sides[side].nameless_marker);
			g_free(state->sides[side].first_key);
		}
	}
	wkl_array_clear(&engine->types);
	wkl_array_clear(&engine->states);
	wkl_array_clear(&engine->packed.bytes);
	wkl_array_clear(&engine->open_spans);
	wkl_pending_clear(&engine->started);
	wkl_connections_clear(&engine->connections);
	wkl_array_clear(&matcher->matches);
	wkl_array_clear(&matcher->sightings);
	wkl_arena_clear(&engine->arena);
	wkl_map_clear(&engine->texts);
	wkl_map_clear(&engine->known_markers);
	wkl_map_clear(&engine->innermost);
	wkl_texts_clear(&engine->marker_names);
	pcre2_match_data_free(engine->groups);
	pcre2_match_context_free(engine->limits);
	pcre2_jit_stack_free(engine->stack);
	g_string_free(engine->scratch, TRUE);
	wkl_error_free(engine->error);
	g_free(engine);
}
