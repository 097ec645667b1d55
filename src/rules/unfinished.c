/* The spans that are still under way when the trace ends. */

#include "rules/engine.h"

static bool add(struct wkl_engine *engine, struct wkl_match match, int64_t end)
{
	match.to = match.from;
	match.to.time = end;
	// Its end may be among the lost events.
	return wkl_engine_lost_since(engine, match.from) ||
	       wkl_array_append(&engine->matcher.matches, match);
}

static bool add_waiting(struct wkl_engine *engine, struct wkl_pending *pending, size_t rule,
			int64_t end)
{
	bool of_markers = rule == engine->rule_count;

	WKL_FOR_EACH (bucket, &pending->buckets) {
		for (; *bucket; wkl_pending_pop(pending, bucket)) {
			const struct wkl_waiting *first = &pending->entries.items[*bucket];
			struct wkl_match match = { .from = first->end, .rule = rule };

			if (of_markers)
				match.label = wkl_started_span_name(first);
			else if (first->matched ||
				 end - first->end.time > engine->rules[rule].within)
				continue;
			if (!add(engine, match, end))
				return false;
		}
	}
	return true;
}

struct wkl_error *wkl_matcher_end_spans(struct wkl_matcher *matcher, int64_t end)
{
	struct wkl_engine *engine = (struct wkl_engine *)matcher;
	const struct wkl_model *model = engine->model;

	for (size_t i = 0; i < engine->rule_count; i++)
		if (engine->rules[i].kind == WKL_RULE_SPAN)
			WKL_TRY_ALLOC(
				add_waiting(engine, &engine->states.items[i].pending, i, end));
	WKL_TRY_ALLOC(add_waiting(engine, &engine->started, engine->rule_count, end));
	for (uint32_t thread = 0; thread < model->threads.count; thread++) {
		// Only its own thread can end a B| span.
		if (wkl_model_open_interval(model, thread).state == WKL_STATE_DEAD)
			continue;
		for (uint32_t place = wkl_map_get(&engine->innermost, thread); place;) {
			const struct wkl_open_span *span = &engine->open_spans.items[place - 1];
			struct wkl_match match = { .from = span->begin,
						   .label = span->name,
						   .rule = engine->rule_count };

			WKL_TRY_ALLOC(add(engine, match, end));
			place = span->outer;
		}
	}
	wkl_requests_end(engine, end);
	return g_steal_pointer(&engine->error);
}
