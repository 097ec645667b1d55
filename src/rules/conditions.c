#include "rules/conditions.h"

/* Ordinary patterns take tens of steps on a field. A few fields may take milliseconds each. */
#define USUAL_STEPS 20000
#define MOST_STEPS 1000000
#define MOST_SLOW_MATCHES 500
#define STACK_LIMIT_KIB 4096

bool wkl_engine_prepare_patterns(struct wkl_engine *engine)
{
	engine->groups = pcre2_match_data_create(2 * WKL_CAPTURE_SLOTS, NULL);
	engine->limits = pcre2_match_context_create(NULL);
	engine->stack = pcre2_jit_stack_create(1, (size_t)STACK_LIMIT_KIB << 10, NULL);
	if (!engine->groups || !engine->limits)
		return false;
	pcre2_set_match_limit(engine->limits, USUAL_STEPS);
	pcre2_set_heap_limit(engine->limits, STACK_LIMIT_KIB);
	pcre2_jit_stack_assign(engine->limits, NULL, engine->stack);
	return true;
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

/* An array reads like an address, "127.0.0.1". */
static struct wkl_rule_value spell_out(struct wkl_engine *engine, const struct wkl_field *field,
				       struct wkl_bytes bytes)
{
	char *start = wkl_arena_alloc(&engine->arena, (size_t)bytes.size * 5 + WKL_NUMBER_ROOM);
	char *out = start;

	wkl_engine_check(engine, start);
	if (!start)
		return wkl_rule_value_of_text("", 0);
	if (field->kind == WKL_FIELD_REAL) {
		struct wkl_value real = { .number = wkl_load_u64(bytes.start, field->swap) };

		g_ascii_formatd(start, WKL_NUMBER_ROOM, "%.15g", real.real);
		return wkl_rule_value_of_text(start, strlen(start));
	}
	for (uint32_t at = 0, step = field->element_size; step <= bytes.size - at; at += step) {
		struct wkl_rule_value element = wkl_rule_value_of_integer(
			wkl_load_integer(bytes.start + at, step, field->is_signed, field->swap),
			field->is_signed, false);

		if (at)
			*out++ = '.';
		out = wkl_rule_value_put(out, &element, false);
	}
	return wkl_rule_value_of_text(start, out - start);
}

bool wkl_read_rare_operand(struct wkl_engine *engine, const struct wkl_operand *operand,
			   struct wkl_rule_value *value)
{
	const struct wkl_event *event = engine->event;
	int32_t id = wkl_host_cpu(&engine->source->hosts, event->cpu);

	if (operand->kind == WKL_OPERAND_MARKER)
		return read_marker_field(engine, operand, value);
	if (operand->kind == WKL_OPERAND_FIELD) {
		struct wkl_bytes bytes = wkl_field_bytes(operand->field, event);
		const char *start = (const char *)bytes.start;

		*value = operand->field->kind == WKL_FIELD_TEXT
				 ? wkl_rule_value_of_text(start, strnlen(start, bytes.size))
				 : spell_out(engine, operand->field, bytes);
		return true;
	}

	const struct wkl_thread *thread = wkl_engine_has_thread(engine)
						  ? &engine->model->threads.items[engine->thread]
						  : NULL;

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

static bool run_pattern(struct wkl_engine *engine, const struct wkl_condition *condition,
			const char *text, size_t size)
{
	int result = pcre2_match(condition->code, (PCRE2_SPTR)text, size, 0, 0, engine->groups,
				 engine->limits);

	if (G_UNLIKELY(result == PCRE2_ERROR_MATCHLIMIT) &&
	    engine->slow_matches++ < MOST_SLOW_MATCHES) {
		pcre2_set_match_limit(engine->limits, MOST_STEPS);
		result = pcre2_match(condition->code, (PCRE2_SPTR)text, size, 0, 0, engine->groups,
				     engine->limits);
		pcre2_set_match_limit(engine->limits, USUAL_STEPS);
	}
	if (G_UNLIKELY(result < PCRE2_ERROR_NOMATCH))
		wkl_error_keep_first(
			&engine->error,
			wkl_rule_error(condition->field.place,
				       "this pattern was stopped, since it takes too many "
				       "steps on '%.*s'; avoid a repeat inside a repeat, "
				       "as in (a+)+",
				       (int)MIN(size, 60), text));
	return result >= 0;
}

/* An integer is matched in decimal, and then in hexadecimal if that is how `dump` shows it. */
bool wkl_test_pattern(struct wkl_engine *engine, const struct wkl_condition *condition,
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
		matches = wkl_capture(engine, slot, &part, filled);
	}
	return matches;
}

void wkl_note_failure(struct wkl_engine *engine, struct wkl_side_tally *tally, size_t condition,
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
		tally->failed_marker = wkl_marker_copy_fields(engine);
	}
}
