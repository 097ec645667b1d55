/**
 * @file
 * Reads the fields of the event at hand, and tests them. The usual cases are inline, and give
 * the others copies of a value, so that it can stay in registers.
 */
#pragma once

#include "rules/engine.h"

/** False if memory ran out. */
bool wkl_engine_prepare_patterns(struct wkl_engine *engine);
bool wkl_read_rare_operand(struct wkl_engine *engine, const struct wkl_operand *operand,
			   struct wkl_rule_value *value);
bool wkl_test_pattern(struct wkl_engine *engine, const struct wkl_condition *condition,
		      const struct wkl_rule_value *value, unsigned *filled);
/** @p value is NULL if the event lacks the field. */
void wkl_note_failure(struct wkl_engine *engine, struct wkl_side_tally *tally, size_t condition,
		      const struct wkl_rule_value *value);

/** False if the event lacks it. */
WKL_HOT bool wkl_read_operand(struct wkl_engine *engine, const struct wkl_operand *operand,
			      struct wkl_rule_value *value)
{
	const struct wkl_field *field = operand->field;

	if (field && !wkl_field_is_present(field, engine->event))
		return false;
	if (!field || field->kind != WKL_FIELD_INTEGER) {
		struct wkl_rule_value rare = { 0 };
		bool present = wkl_read_rare_operand(engine, operand, &rare);

		*value = rare;
		return present;
	}
	*value = wkl_rule_value_of_integer(wkl_field_integer(field, engine->event),
					   field->is_signed, field->hex);
	return true;
}

/** A slot that this event has already filled must get the same value again. */
WKL_HOT bool wkl_capture(struct wkl_engine *engine, unsigned slot,
			 const struct wkl_rule_value *value, unsigned *filled)
{
	if (*filled >> slot & 1)
		return wkl_rule_values_equal(&engine->captures[slot], value);
	*filled |= 1U << slot;
	engine->captures[slot] = *value;
	return true;
}

WKL_HOT bool wkl_value_passes(struct wkl_engine *engine, const struct wkl_condition *condition,
			      const struct wkl_rule_value *value, unsigned *filled)
{
	if (condition->test == WKL_TEST_ANY)
		return condition->slots[0] ? wkl_capture(engine, condition->slots[0], value, filled)
					   : !condition->negated;
	if (condition->test == WKL_TEST_LITERAL)
		return wkl_rule_values_equal(value, &condition->literal) != condition->negated;
	if (condition->test == WKL_TEST_PATTERN) {
		struct wkl_rule_value copy = *value;

		return wkl_test_pattern(engine, condition, &copy, filled) != condition->negated;
	}
	return value->is_number &&
	       (wkl_rule_values_compare(value, &condition->literal) ==
		(condition->test == WKL_TEST_LESS ? -1 : 1)) != condition->negated;
}

WKL_HOT bool wkl_event_passes(struct wkl_engine *engine, const struct wkl_binding *binding,
			      const struct wkl_rule_side *side, struct wkl_side_tally *tally)
{
	unsigned filled = 0;

	tally->seen++;
	for (size_t i = 0; i < side->conditions.count; i++) {
		struct wkl_rule_value value = { 0 };
		bool present = wkl_read_operand(engine, &binding->operands[i], &value);

		if (present &&
		    wkl_value_passes(engine, &side->conditions.items[i], &value, &filled))
			continue;
		if (G_UNLIKELY(!tally->has_failed || i > tally->failed_at ||
			       (present && i == tally->failed_at && !tally->failed_value))) {
			struct wkl_rule_value copy = value;

			wkl_note_failure(engine, tally, i, present ? &copy : NULL);
		}
		return false;
	}
	tally->accepted++;
	return true;
}
