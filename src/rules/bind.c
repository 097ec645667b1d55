/* Finds the events and fields that rules name among those of a trace, under any tracer. */

#include "rules/engine.h"

static const char *const own_fields[] = { "$tid", "$pid", "$comm", "$cpu" };

/* The kernel's name for what LTTng calls @p name. A new string. */
static char *kernel_spelling(const char *name)
{
	static const char *const prefixes[][2] = {
		{ "syscall_entry_", "sys_enter_" },
		{ "syscall_exit_", "sys_exit_" },
		{ "irq_softirq_", "softirq_" },
		{ "timer_hrtimer_", "hrtimer_" },
		{ "net_if_", "netif_" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(name, prefixes[i][0]))
			return g_strconcat(prefixes[i][1], name + strlen(prefixes[i][0]), NULL);
	return g_strdup(name);
}

static const char *without_provider(const char *name)
{
	const char *colon = strchr(name, ':');

	return colon ? colon + 1 : name;
}

/* A provider counts only if both the rule and the trace give one. */
static bool has_name(const struct wkl_event_type *type, const char *name)
{
	g_autofree char *wanted = kernel_spelling(without_provider(name));
	g_autofree char *own = kernel_spelling(wkl_event_type_short_name(type));

	if (!strcmp(type->name, name))
		return true;
	return !strcmp(wanted, own) && (!strchr(type->name, ':') ||
					!strncmp(type->name, name, without_provider(name) - name));
}

/* LTTng writes `tid` where the kernel writes `pid`, and keeps its contexts apart. */
static struct wkl_field *find_field(const struct wkl_event_type *type, const char *name)
{
	g_autofree char *other = g_strdup(name);
	g_autofree char *context = g_strconcat("context.", name, NULL);

	if (!type->user_space && (g_str_has_suffix(name, "tid") || g_str_has_suffix(name, "pid")))
		other[strlen(name) - 3] ^= 't' ^ 'p';
	return wkl_event_type_field(type, name)
		       ?: wkl_event_type_field(type, other) ?: wkl_event_type_field(type, context);
}

static struct wkl_error *unknown_field(const struct wkl_event_type *type,
				       const struct wkl_rule_word *word)
{
	g_autoptr(GString) names = g_string_new(NULL);
	struct wkl_nearest nearest = { word->name };

	WKL_FOR_EACH (field, &type->fields) {
		if (field->common)
			continue;
		wkl_nearest_offer(&nearest, field->name);
		g_string_append_printf(names, "%s, ", field->name);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(own_fields); i++) {
		wkl_nearest_offer(&nearest, own_fields[i]);
		g_string_append_printf(names, "%s%s", i ? ", " : "", own_fields[i]);
	}

	g_autofree char *advice = wkl_nearest_words(&nearest);

	return wkl_rule_error(word->place, "%s has no field '%s' (it has %s)%s", type->name,
			      word->name, names->str, advice);
}

static struct wkl_error *bind_operand(struct wkl_event_type *type, bool as_marker,
				      const struct wkl_rule_word *word, struct wkl_operand *operand)
{
	if (!word->name)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(own_fields); i++) {
		if (!strcmp(word->name, own_fields[i])) {
			operand->kind = WKL_OPERAND_TID + i;
			return NULL;
		}
	}
	if (as_marker) {
		*operand = (struct wkl_operand){ WKL_OPERAND_MARKER, NULL, word->name,
						 strlen(word->name) };
		return NULL;
	}

	struct wkl_field *field = find_field(type, word->name);

	if (!field)
		return unknown_field(type, word);
	field->subscribed = true;
	*operand = (struct wkl_operand){ WKL_OPERAND_FIELD, field };
	return NULL;
}

static struct wkl_error *bind_side(const struct wkl_rule *rule, struct wkl_event_type *type,
				   struct wkl_bound_type *bound, struct wkl_binding new)
{
	const struct wkl_rule_side *side = &rule->sides[new.side];

	WKL_TRY_ALLOC(wkl_array_append(&bound->bindings, new));

	struct wkl_binding *binding = &bound->bindings.items[bound->bindings.count - 1];

	bound->minds_interrupts |= rule->kind != WKL_RULE_LAYER;
	binding->operands = g_new0(struct wkl_operand, side->conditions.count + 1);
	for (size_t i = 0; i < side->conditions.count; i++) {
		WKL_TRY(bind_operand(type, new.marker, &side->conditions.items[i].field,
				     &binding->operands[i]));
		bound->after_step |= binding->operands[i].kind == WKL_OPERAND_COMM;
	}
	for (unsigned end = WKL_FROM; end <= WKL_TO; end++) {
		if (rule->is_pair && end != new.side)
			continue;
		WKL_TRY(bind_operand(type, new.marker, &rule->sides[end].object_field,
				     &binding->objects[end]));
		bound->after_step |= binding->objects[end].kind != WKL_OPERAND_NONE;
	}
	return NULL;
}

static struct wkl_error *bind_type(struct wkl_engine *engine, struct wkl_event_type *type,
				   struct wkl_bound_type *bound)
{
	struct wkl_field *marker = wkl_marker_field(type);

	engine->hosts[type->host].has_switches |=
		!!(WKL_SWITCH_KINDS >> wkl_meaning_of(type).kind & 1);
	if (!marker && (!type->recorded || type->role == WKL_ROLE_LOSS))
		return NULL;
	for (uint32_t i = 0; i < engine->rule_count; i++) {
		const struct wkl_rule *rule = &engine->rules[i];

		for (unsigned side = rule->is_pair + 1; side--;) {
			const char *name = rule->sides[side].event.name;
			bool named = has_name(type, name);

			engine->states.items[i].sides[side].has_type |= named;
			if (named || marker)
				WKL_TRY(bind_side(
					rule, type, bound,
					(struct wkl_binding){
						i, side, named ? NULL : without_provider(name) }));
		}
	}
	bound->host = type->host;
	bound->user_space = type->user_space;
	bound->minds_interrupts |= bound->of_sockets;
	bound->wanted = bound->bindings.count || bound->of_sockets ||
			(marker && engine->flags & WKL_MATCH_BUILT_IN);
	if (bound->wanted)
		wkl_event_type_subscribe(type, WKL_SUBSCRIBE_EVENTS);
	if (bound->wanted && marker) {
		marker->subscribed = engine->has_markers = true;
		bound->marker = marker;
	}
	// The model reads this to learn whose event it is.
	if (bound->wanted && wkl_event_type_field(type, "common_pid"))
		wkl_event_type_field(type, "common_pid")->subscribed = true;
	return NULL;
}

struct wkl_error *wkl_engine_bind(struct wkl_engine *engine, struct wkl_source *source)
{
	WKL_TRY_ALLOC(wkl_array_extend(&engine->types, source->types.count));
	WKL_TRY_ALLOC(!(engine->flags & WKL_MATCH_BUILT_IN) ||
		      wkl_connections_bind(engine, source));
	for (size_t i = 0; i < engine->connections.types.count; i++)
		engine->types.items[i].of_sockets = engine->connections.types.items[i].kind;
	for (size_t i = 0; i < source->types.count; i++)
		WKL_TRY(bind_type(engine, source->types.items[i], &engine->types.items[i]));
	engine->types.items[WKL_LOSS_TYPE].wanted = true;
	return engine->has_markers || engine->flags & WKL_MATCH_KEYS_ONLY
		       ? NULL
		       : wkl_engine_check_events(engine);
}
