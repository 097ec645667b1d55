/* Says how each rule fared: what stayed unmatched, and why a rule matched nothing. */

#include "rules/engine.h"

#include <inttypes.h>

/* A name this near to a known one is taken for a slip. */
#define SLIP 2

static bool lacks_event(const struct wkl_engine *engine, size_t rule, unsigned side)
{
	const struct wkl_side_tally *tally = &engine->states.items[rule].sides[side];

	return (side == WKL_FROM || engine->rules[rule].is_pair) && !tally->has_type &&
	       !tally->seen;
}

static struct wkl_nearest nearest_event(const struct wkl_engine *engine, const char *name)
{
	struct wkl_nearest nearest = { name };

	WKL_FOR_EACH (type, &engine->source->types) {
		if (!(*type)->recorded || (*type)->role != WKL_ROLE_EVENT)
			continue;
		wkl_nearest_offer(&nearest, wkl_event_type_short_name(*type));
		wkl_nearest_offer(&nearest, (*type)->name);
	}
	WKL_FOR_EACH (marker, &engine->marker_names.all)
		wkl_nearest_offer(&nearest, (*marker)->bytes);
	return nearest;
}

/* One file may serve several traces, so an absent event is no mistake while other rules apply. */
struct wkl_error *wkl_engine_check_events(const struct wkl_engine *engine)
{
	bool any_applies = false;

	for (size_t i = 0; i < engine->rule_count; i++)
		any_applies |= !lacks_event(engine, i, WKL_FROM) && !lacks_event(engine, i, WKL_TO);
	for (size_t i = 0; i < 2 * engine->rule_count; i++) {
		if (!lacks_event(engine, i / 2, i % 2))
			continue;

		const struct wkl_rule_word *event = &engine->rules[i / 2].sides[i % 2].event;
		struct wkl_nearest nearest = nearest_event(engine, event->name);
		g_autofree char *advice = wkl_nearest_words(&nearest);

		if (!any_applies || (nearest.name && nearest.distance <= SLIP))
			return wkl_rule_error(event->place, "%s has no event '%s'%s",
					      engine->source->path, event->name,
					      *advice ? advice
						      : "; record it too, or see what there is "
							"with 'wakeline info --events'");
	}
	return NULL;
}

static struct wkl_error *unknown_marker_field(const char *marker, const struct wkl_rule_word *field,
					      const char *fields)
{
	struct wkl_bytes rest = { (const uint8_t *)fields, strlen(fields) };
	g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
	struct wkl_nearest nearest = { field->name };

	for (struct wkl_bytes key, value; wkl_marker_next_field(&rest, &key, &value);) {
		g_ptr_array_add(keys, g_strndup((const char *)key.start, key.size));
		wkl_nearest_offer(&nearest, keys->pdata[keys->len - 1]);
	}

	g_autofree char *advice = wkl_nearest_words(&nearest);

	return wkl_rule_error(field->place, "the marker %s has no field '%s' (one reads '%s')%s",
			      marker, field->name, fields, advice);
}

/* Markers have no format, so a field is unknown only once no marker has had it. */
static struct wkl_error *check_marker_fields(const struct wkl_rule *rule, unsigned end,
					     const struct wkl_side_tally *tally)
{
	const struct wkl_rule_side *side = &rule->sides[end];
	const char *marker = rule->sides[rule->is_pair ? end : WKL_FROM].event.name;

	if (tally->nameless_marker && !tally->names_object)
		return unknown_marker_field(marker, &side->object_field, tally->nameless_marker);
	if (tally->accepted || !tally->failed_marker)
		return NULL;

	const struct wkl_rule_word *field = &side->conditions.items[tally->failed_at].field;

	return *field->name == '$' ? NULL
				   : unknown_marker_field(marker, field, tally->failed_marker);
}

static void explain_side(GString *note, const struct wkl_rule_side *side,
			 const struct wkl_side_tally *tally)
{
	if (!tally->seen) {
		g_string_append_printf(note, "the trace has no %s event", side->event.name);
		return;
	}

	const struct wkl_condition *condition = &side->conditions.items[tally->failed_at];

	g_string_append_printf(note, "no %s event (of %" PRIu64 ") has %s%s", side->event.name,
			       tally->seen, condition->spelling,
			       tally->failed_at ? " as well as the conditions before it" : "");
	if (tally->failed_value)
		g_string_append_printf(note, "; one has %s=%.80s", condition->field.name,
				       tally->failed_value);
	else
		g_string_append_printf(note, "; their %s is not known", condition->field.name);
}

static void explain_nothing(GString *note, const struct wkl_rule *rule,
			    const struct wkl_side_tally *tallies)
{
	g_string_append(note, " matches nothing: ");
	for (unsigned side = WKL_FROM; side <= rule->is_pair; side++) {
		if (!tallies[side].accepted) {
			explain_side(note, &rule->sides[side], &tallies[side]);
			return;
		}
	}
	g_string_append_printf(note,
			       "no %s event (of %" PRIu64 ") follows a %s event (of %" PRIu64 ")",
			       rule->sides[WKL_TO].event.name, tallies[WKL_TO].accepted,
			       rule->sides[WKL_FROM].event.name, tallies[WKL_FROM].accepted);
	if (rule->within != INT64_MAX)
		g_string_append_printf(note, " within %s", wkl_duration_words(rule->within).text);
	if (rule->key_slots)
		g_string_append_printf(note,
				       " with the same captures; the first %s has %.80s, and "
				       "the first %s has %.80s",
				       rule->sides[WKL_FROM].event.name,
				       tallies[WKL_FROM].first_key, rule->sides[WKL_TO].event.name,
				       tallies[WKL_TO].first_key);
}

static bool is_kept_apart(const struct wkl_engine *engine, const struct wkl_rule *rule)
{
	WKL_FOR_EACH (host, &engine->source->hosts.list)
		if (host->unfitted)
			return rule->is_pair && !rule->local && rule->kind != WKL_RULE_LAYER;
	return false;
}

static void count_unmatched(GString *note, const struct wkl_rule *rule,
			    const struct wkl_rule_state *state)
{
	bool alike = !strcmp(rule->sides[WKL_FROM].event.name, rule->sides[WKL_TO].event.name);

	g_string_append_printf(note, ": %" PRIu64 " pair%s", state->matches,
			       state->matches == 1 ? "" : "s");
	for (unsigned side = WKL_FROM; side <= WKL_TO; side++) {
		uint64_t left = state->sides[side].accepted - state->sides[side].matched;

		if (left)
			g_string_append_printf(note, ", %" PRIu64 " unmatched %s%s", left,
					       rule->sides[side].event.name,
					       !alike		  ? ""
					       : side == WKL_FROM ? " (first)"
								  : " (second)");
	}
	if (state->across_losses)
		g_string_append_printf(
			note, "; %" PRIu64 " more left out, since events were lost meanwhile",
			state->across_losses);
}

struct wkl_error *wkl_matcher_finish(struct wkl_matcher *matcher, GPtrArray *notes)
{
	const struct wkl_engine *engine = (struct wkl_engine *)matcher;

	WKL_TRY(wkl_engine_check_events(engine));
	for (size_t i = 0; i < engine->rule_count; i++) {
		const struct wkl_rule *rule = &engine->rules[i];
		const struct wkl_rule_state *state = &engine->states.items[i];
		const struct wkl_side_tally *tallies = state->sides;
		g_autoptr(GString) note = g_string_new(NULL);
		bool whole = true;

		for (unsigned side = WKL_FROM; side <= WKL_TO; side++) {
			WKL_TRY(check_marker_fields(rule, side, &tallies[side]));
			whole &= !rule->is_pair || tallies[side].accepted == tallies[side].matched;
		}
		if (state->matches && whole && !state->across_losses)
			continue;
		// Nothing was paired, so only a side that no event suits is worth a note.
		if (engine->flags & WKL_MATCH_KEYS_ONLY && tallies[WKL_FROM].accepted &&
		    tallies[rule->is_pair].accepted)
			continue;
		g_string_printf(note, "rule %s", rule->title.name);
		if (state->matches || state->across_losses)
			count_unmatched(note, rule, state);
		else
			explain_nothing(note, rule, tallies);
		if (is_kept_apart(engine, rule))
			g_string_append(note, "; it joins hosts only if their clocks are fitted");
		g_ptr_array_add(notes, g_strdup(note->str));
	}
	if (engine->unpaired_markers)
		g_ptr_array_add(notes, g_strdup_printf("%" PRIu64 " of the span markers cannot be "
						       "paired, so their spans are left out",
						       engine->unpaired_markers));
	return wkl_requests_explain(engine, notes);
}
