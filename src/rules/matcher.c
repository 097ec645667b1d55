/* Tests each event against the rules that name it, and pairs those that pass. */

#include "rules/engine.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Ordinary patterns take tens of steps on a field; this is some milliseconds. */
#define MATCH_LIMIT 1000000
#define STACK_LIMIT_KIB 4096
#define UNKNOWN "unknown"

void wkl_engine_fail(struct wkl_engine *engine, struct wkl_error *error)
{
	if (engine->error)
		wkl_error_free(error);
	else
		engine->error = error;
}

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

static bool read_marker_field(const struct wkl_engine *engine, const struct wkl_operand *operand,
			      struct wkl_rule_value *value)
{
	for (struct wkl_bytes rest = engine->marker_fields, key, text;
	     wkl_marker_next_field(&rest, &key, &text);) {
		if (key.size == operand->key_size && !memcmp(key.start, operand->key, key.size)) {
			*value = wkl_rule_value_of_text((const char *)text.start, text.size);
			return true;
		}
	}
	return false;
}

static bool read_rare_operand(const struct wkl_engine *engine, const struct wkl_operand *operand,
			      struct wkl_rule_value *value)
{
	const struct wkl_thread *thread =
		engine->has_thread ? &engine->model->threads.items[engine->thread] : NULL;
	const struct wkl_event *event = engine->event;
	int32_t id = event->cpu;

	if (operand->kind == WKL_OPERAND_MARKER)
		return read_marker_field(engine, operand, value);
	if (operand->kind == WKL_OPERAND_FIELD) {
		struct wkl_bytes bytes = wkl_field_bytes(operand->field, event);
		const char *start = (const char *)bytes.start;

		*value = operand->field->kind == WKL_FIELD_TEXT
				 ? wkl_rule_value_of_text(start, strnlen(start, bytes.size))
				 : (struct wkl_rule_value){ start, .size = bytes.size };
		return true;
	}
	if (operand->kind == WKL_OPERAND_COMM) {
		if (thread && thread->name)
			*value = wkl_rule_value_of_text(thread->name->bytes, thread->name->length);
		return thread && thread->name;
	}
	if (operand->kind == WKL_OPERAND_TID)
		id = thread ? thread->tid : event->tid;
	if (operand->kind == WKL_OPERAND_PID)
		id = thread && thread->pid != WKL_NO_ID ? thread->pid : event->pid;
	*value = wkl_rule_value_of_integer(id, true, false);
	return id != WKL_NO_ID;
}

/* False if the event lacks it. */
WKL_HOT bool read_operand(const struct wkl_engine *engine, const struct wkl_operand *operand,
			  struct wkl_rule_value *value)
{
	const struct wkl_field *field = operand->field;

	if (field && !wkl_field_is_present(field, engine->event))
		return false;
	if (!field || field->kind != WKL_FIELD_INTEGER)
		return read_rare_operand(engine, operand, value);
	*value = wkl_rule_value_of_integer(wkl_field_integer(field, engine->event),
					   field->is_signed, field->hex);
	return true;
}

/* A slot that this event has already filled must get the same value again. */
WKL_HOT bool capture(struct wkl_engine *engine, unsigned slot, const struct wkl_rule_value *value,
		     unsigned *filled)
{
	if (*filled >> slot & 1)
		return wkl_rule_values_equal(&engine->captures[slot], value);
	*filled |= 1U << slot;
	engine->captures[slot] = *value;
	return true;
}

static bool run_pattern(struct wkl_engine *engine, const struct wkl_condition *condition,
			const char *text, size_t size)
{
	int result = pcre2_match(condition->code, (PCRE2_SPTR)text, size, 0, 0, engine->groups,
				 engine->limits);

	if (G_UNLIKELY(result < PCRE2_ERROR_NOMATCH))
		wkl_engine_fail(engine,
				wkl_rule_error(condition->field.place,
					       "this pattern was stopped, since it takes too many "
					       "steps on '%.*s'; avoid a repeat inside a repeat, "
					       "as in (a+)+",
					       (int)MIN(size, 60), text));
	return result >= 0;
}

/* An integer is matched in decimal, and then in hexadecimal if that is how `dump` shows it. */
static bool test_pattern(struct wkl_engine *engine, const struct wkl_condition *condition,
			 const struct wkl_rule_value *value, unsigned *filled)
{
	char digits[WKL_NUMBER_ROOM];
	const char *text = value->bytes ?: digits;
	bool matches = value->bytes && run_pattern(engine, condition, text, value->size);

	for (int hex = 0; !value->bytes && !matches && hex <= value->hex; hex++)
		matches = run_pattern(engine, condition, digits,
				      wkl_rule_value_put(digits, value, hex) - digits);

	const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(engine->groups);

	for (size_t group = 1; matches && group <= condition->group_count; group++) {
		PCRE2_SIZE start = bounds[2 * group], end = bounds[2 * group + 1];
		unsigned slot = condition->slots[group];
		struct wkl_rule_value part = wkl_rule_value_of_text(
			start == PCRE2_UNSET ? text : text + start, end > start ? end - start : 0);

		if (!value->bytes && !(*filled >> slot & 1))
			part.bytes = memcpy(engine->digits[slot], part.bytes, part.size);
		matches = capture(engine, slot, &part, filled);
	}
	return matches;
}

WKL_HOT bool test(struct wkl_engine *engine, const struct wkl_condition *condition,
		  const struct wkl_rule_value *value, unsigned *filled)
{
	if (condition->test == WKL_TEST_ANY)
		return condition->slots[0] ? capture(engine, condition->slots[0], value, filled)
					   : !condition->negated;
	if (condition->test == WKL_TEST_LITERAL)
		return wkl_rule_values_equal(value, &condition->literal) != condition->negated;
	if (condition->test == WKL_TEST_PATTERN)
		return test_pattern(engine, condition, value, filled) != condition->negated;
	return value->is_number &&
	       (wkl_rule_values_compare(value, &condition->literal) ==
		(condition->test == WKL_TEST_LESS ? -1 : 1)) != condition->negated;
}

static void note_failure(struct wkl_engine *engine, struct wkl_side_tally *tally, size_t condition,
			 const struct wkl_rule_value *value)
{
	g_clear_pointer(&tally->failed_value, g_free);
	g_clear_pointer(&tally->failed_marker, g_free);
	tally->has_failed = true;
	tally->failed_at = condition;
	if (value) {
		wkl_rule_value_append(g_string_truncate(engine->scratch, 0), value);
		tally->failed_value = g_strdup(engine->scratch->str);
	} else if (engine->types.items[engine->event->type].marker) {
		tally->failed_marker = g_strndup((const char *)engine->marker_fields.start,
						 engine->marker_fields.size);
	}
}

WKL_HOT bool passes(struct wkl_engine *engine, const struct wkl_binding *binding,
		    const struct wkl_rule_side *side, struct wkl_side_tally *tally)
{
	unsigned filled = 0;

	tally->seen++;
	for (size_t i = 0; i < side->conditions.count; i++) {
		struct wkl_rule_value value;
		bool present = read_operand(engine, &binding->operands[i], &value);

		if (present && test(engine, &side->conditions.items[i], &value, &filled))
			continue;
		if (G_UNLIKELY(!tally->has_failed || i > tally->failed_at ||
			       (present && i == tally->failed_at && !tally->failed_value)))
			note_failure(engine, tally, i, present ? &value : NULL);
		return false;
	}
	tally->accepted++;
	return true;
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

struct wkl_match_end wkl_engine_own_end(struct wkl_engine *engine)
{
	const struct wkl_event *event = engine->event;

	return (struct wkl_match_end){
		CLAMP(event->time, engine->source->start, engine->source->end),
		engine->has_thread ? engine->thread : unknown_object(engine, "task"),
		event->type,
		event->cpu,
	};
}

static uint32_t find_object(struct wkl_engine *engine, const struct wkl_rule_side *side,
			    const struct wkl_operand *operand)
{
	struct wkl_rule_value value = wkl_rule_value_of_integer(engine->event->cpu, true, false);

	if (operand->kind && !read_operand(engine, operand, &value))
		return unknown_object(engine, side->object_word);
	if (side->object_kind == WKL_RULE_OBJECT_OTHER)
		return name_object(engine, side->object_word, operand->kind ? &value : NULL);
	if (side->object_kind == WKL_RULE_OBJECT_CPU && value.is_number &&
	    value.number < WKL_MAX_CPUS)
		return wkl_object(WKL_OBJECT_CPU, value.number);
	if (side->object_kind == WKL_RULE_OBJECT_TASK && value.is_number &&
	    value.number <= INT32_MAX)
		return wkl_model_find_thread(engine->model, engine->event, (int32_t)value.number);
	return unknown_object(engine, side->object_word);
}

WKL_HOT struct wkl_match_end make_end(struct wkl_engine *engine, const struct wkl_rule *rule,
				      const struct wkl_binding *binding, unsigned end)
{
	struct wkl_match_end made = wkl_engine_own_end(engine);

	if (binding->objects[end].kind || rule->sides[end].object_kind != WKL_RULE_OBJECT_TASK)
		made.object = find_object(engine, &rule->sides[end], &binding->objects[end]);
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
	struct wkl_match match = { from, to, make_label(engine, rule), rule };

	engine->states.items[rule].matches++;
	wkl_engine_check(engine, wkl_array_append(&engine->matcher.matches, match));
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
	add_match(engine, number, waiting->end, end);
	if (!rule->many)
		wkl_pending_pop(&state->pending, queue);
}

static void make_room(struct wkl_engine *engine, struct wkl_pending *pending, int64_t earliest)
{
	if (earliest != INT64_MIN)
		wkl_pending_expire(pending, earliest);
	if (pending->count >= pending->buckets.count / 2)
		wkl_engine_check(engine, wkl_pending_grow(pending));
}

static void refuse_more(struct wkl_engine *engine)
{
	size_t fullest = 0;

	for (size_t i = 1; i < engine->rule_count; i++)
		if (engine->states.items[i].pending.count >
		    engine->states.items[fullest].pending.count)
			fullest = i;
	wkl_engine_fail(engine,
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

WKL_HOT void pair(struct wkl_engine *engine, const struct wkl_binding *binding)
{
	const struct wkl_rule *rule = &engine->rules[binding->rule];
	struct wkl_rule_state *state = &engine->states.items[binding->rule];
	struct wkl_pending *pending = &state->pending;
	struct wkl_match_end end = make_end(engine, rule, binding, binding->side);
	int64_t earliest = rule->within > WKL_MAX_TIME ? INT64_MIN : end.time - rule->within;

	if (G_UNLIKELY(!state->sides[binding->side].first_key))
		note_first_key(engine, rule, &state->sides[binding->side]);
	if (G_UNLIKELY(pending->count == pending->buckets.count))
		make_room(engine, pending, earliest);
	engine->packed.bytes.count = 0;
	pack(engine, rule->key_slots, true);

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
			join(engine, binding->rule, queue, end);
			return;
		}
		// If an event's match was lost, keeping it would shift every later pair by one.
		if (!expired && first->end.time > engine->lost_until && !rule->latest)
			break;
		if (!wkl_pending_pop(pending, queue))
			queue = wkl_pending_find(pending, key);
	}
	if (binding->side == WKL_TO)
		return;
	wkl_engine_check(engine,
			 wkl_pending_push(pending, queue, key, engine->packed.bytes.count, end));
	if (G_UNLIKELY(engine->pending_memory > WKL_PENDING_LIMIT))
		refuse_more(engine);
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
		if (!passes(engine, binding, &rule->sides[binding->side],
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

WKL_HOT void find_thread(struct wkl_engine *engine, const struct wkl_event *event)
{
	engine->has_thread = wkl_model_find_subject(engine->model, event, &engine->thread);
	// A program's own tids are all there is, and cannot clash with the scheduler's.
	if (G_UNLIKELY(!engine->has_thread) && !engine->has_switches && event->tid > 0) {
		engine->thread = wkl_model_find_thread(engine->model, event, event->tid);
		engine->has_thread = true;
	}
}

static void take_loss(struct wkl_engine *engine, const struct wkl_loss *loss)
{
	if (loss->kind == WKL_LOSS_DROPPED || loss->kind == WKL_LOSS_DAMAGED)
		engine->lost_until = MAX(engine->lost_until, loss->end);
}

struct wkl_error *wkl_matcher_step(struct wkl_matcher *matcher,
				   const struct wkl_event *const *events, size_t count)
{
	struct wkl_engine *engine = (struct wkl_engine *)matcher;
	size_t stepped = 0;

	for (size_t i = 0; i < count && !engine->error; i++) {
		const struct wkl_event *event = engine->event = events[i];
		const struct wkl_bound_type *type = &engine->types.items[event->type];

		if (!type->wanted || event->time == WKL_NO_TIME)
			continue;
		if (G_UNLIKELY(event->type == WKL_LOSS_TYPE)) {
			take_loss(engine, (const struct wkl_loss *)event->payload);
			continue;
		}
		if (!engine->model) {
			take_event(engine, type);
			continue;
		}
		if (stepped < i)
			WKL_TRY(wkl_model_step(engine->model, events + stepped, i - stepped));
		stepped = i;
		find_thread(engine, event);
		if (type->after_step)
			WKL_TRY(wkl_model_step(engine->model, events + stepped++, 1));
		take_event(engine, type);
	}
	wkl_engine_check(engine, !engine->packed.failed);
	WKL_TRY(g_steal_pointer(&engine->error));
	return engine->model ? wkl_model_step(engine->model, events + stepped, count - stepped)
			     : NULL;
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
	engine->has_switches = wkl_recorded_kinds(source) & WKL_SWITCH_KINDS;
	engine->lost_until = INT64_MIN;
	engine->scratch = g_string_new(NULL);
	engine->groups = pcre2_match_data_create(2 * WKL_CAPTURE_SLOTS, NULL);
	engine->limits = pcre2_match_context_create(NULL);
	engine->stack = pcre2_jit_stack_create(1, (size_t)STACK_LIMIT_KIB << 10, NULL);
	WKL_TRY_ALLOC(engine->groups && engine->limits &&
		      wkl_array_reserve(&engine->packed.bytes, WKL_INLINE_VALUES) &&
		      wkl_array_extend(&engine->states, engine->rule_count));
	pcre2_set_match_limit(engine->limits, MATCH_LIMIT);
	pcre2_set_heap_limit(engine->limits, STACK_LIMIT_KIB);
	pcre2_jit_stack_assign(engine->limits, NULL, engine->stack);
	WKL_FOR_EACH (state, &engine->states)
		state->pending.memory = &engine->pending_memory;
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
			g_free(state->sides[side].first_key);
		}
	}
	wkl_array_clear(&engine->types);
	wkl_array_clear(&engine->states);
	wkl_array_clear(&engine->packed.bytes);
	wkl_array_clear(&engine->open_spans);
	wkl_array_clear(&matcher->matches);
	wkl_array_clear(&matcher->sightings);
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
