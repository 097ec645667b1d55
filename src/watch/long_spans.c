#include "watch/long_spans.h"

#include "base/number.h"
#include "kernel/sockets.h"
#include "rules/matcher.h"

/* A reply to another host shows only once it is acknowledged, which may take so long. */
#define ACKNOWLEDGEMENT_TIME WKL_SECOND
/* So much of a connection's past is there to tell whether it takes turns. */
#define CONNECTION_LEAD (500 * WKL_MILLISECOND)

/* A span that is long or open, and the objects at its ends. */
struct candidate {
	struct wkl_stall span;
	uint32_t first, last;
};

struct search {
	struct wkl_long_spans *spans;
	struct wkl_feed_stretch *stretch;
	struct wkl_model *model;
	struct wkl_matcher *matcher;
	/** From a rule and a label to 1 + the place of their condition; or past them, for none. */
	struct wkl_map conditions;
	WKL_ARRAY(struct candidate) candidates;
};

static void search_clear(struct search *search)
{
	g_clear_pointer(&search->matcher, wkl_matcher_free);
	g_clear_pointer(&search->model, wkl_model_free);
	wkl_map_clear(&search->conditions);
	wkl_array_clear(&search->candidates);
}

static bool is_request(const struct wkl_watch_condition *condition)
{
	return condition->span && (g_str_has_prefix(condition->span, "tcp:") ||
				   g_str_has_prefix(condition->span, "unix:"));
}

static bool can_be_found(const struct wkl_long_spans *spans,
			 const struct wkl_watch_condition *condition,
			 const struct wkl_source *source)
{
	if (spans->rules)
		WKL_FOR_EACH (rule, &spans->rules->list)
			if (rule->kind == WKL_RULE_SPAN &&
			    g_str_equal(rule->title.name, condition->span))
				return true;
	if (is_request(condition))
		return wkl_source_shows_segments(source);
	WKL_FOR_EACH (type, &source->types)
		if (wkl_marker_field(*type))
			return true;
	return false;
}

struct wkl_error *wkl_long_spans_check(const struct wkl_long_spans *spans,
				       struct wkl_source *source)
{
	WKL_FOR_EACH (condition, &spans->conditions->list) {
		if (!condition->span || can_be_found(spans, condition, source))
			continue;
		if (is_request(condition))
			return wkl_error_new(
				"'%s' needs tcp_probe and the other socket events that "
				"'wakeline record --dry-run' lists",
				condition->text);
		return wkl_error_new("nothing gives a span named '%s'; name a server's port, as in "
				     "span:tcp:6379, or give --rule 'span %s: "
				     "begin(id=(.*)).match(end(id=\\1))'",
				     condition->span, condition->span);
	}
	return NULL;
}

int64_t wkl_long_spans_lead(const struct wkl_long_spans *spans)
{
	WKL_FOR_EACH (condition, &spans->conditions->list)
		if (is_request(condition))
			return CONNECTION_LEAD;
	return 0;
}

static size_t rule_count(const struct search *search)
{
	return search->spans->rules ? search->spans->rules->list.count : 0;
}

/* NULL if the match is no span. */
static const char *span_name(const struct search *search, const struct wkl_match *match)
{
	if (match->rule >= rule_count(search))
		return match->rule - rule_count(search) == WKL_BUILT_IN_MESSAGES
			       ? NULL
			       : search->model->texts.all.items[match->label]->bytes;

	const struct wkl_rule *rule = &search->spans->rules->list.items[match->rule];

	return rule->kind == WKL_RULE_SPAN ? rule->title.name : NULL;
}

static struct wkl_error *find_condition(struct search *search, const struct wkl_match *match,
					const struct wkl_watch_condition **condition)
{
	const struct wkl_watch_conditions *all = search->spans->conditions;
	uint64_t key =
		(uint64_t)match->rule << 32 | (match->rule < rule_count(search) ? 0 : match->label);
	uint32_t place = wkl_map_get(&search->conditions, key);

	if (!place) {
		*condition = wkl_watch_condition_for(all, WKL_STALL_SPAN, span_name(search, match));
		place = 1 + (*condition ? (size_t)(*condition - all->list.items) : all->list.count);
		WKL_TRY_ALLOC(wkl_map_put(&search->conditions, key, place));
	}
	*condition = place <= all->list.count ? &all->list.items[place - 1] : NULL;
	return NULL;
}

static struct wkl_error *sift(struct search *search, bool are_open)
{
	WKL_FOR_EACH (match, &search->matcher->matches) {
		struct candidate candidate = {
			.span = { .kind = WKL_STALL_SPAN,
				  .start = match->from.time,
				  .end = match->to.time,
				  .pid = WKL_NO_ID,
				  .cpu = WKL_NO_ID,
				  .is_open = are_open },
			.first = match->from.object,
			.last = match->to.object,
		};
		struct wkl_stall *span = &candidate.span;

		WKL_TRY(find_condition(search, match, &span->condition));
		if (!span->condition)
			continue;
		search->spans->has_seen_any = true;
		if (are_open && match->rule == rule_count(search) + WKL_BUILT_IN_REQUESTS &&
		    wkl_stall_length(span) <= span->condition->threshold + ACKNOWLEDGEMENT_TIME)
			span->end = span->start;
		if (are_open || wkl_stall_length(span) > span->condition->threshold)
			WKL_TRY_ALLOC(wkl_array_append(&search->candidates, candidate));
	}
	search->matcher->matches.count = 0;
	return NULL;
}

static struct wkl_error *take_matches(void *context, G_GNUC_UNUSED const struct wkl_model *model,
				      G_GNUC_UNUSED const struct wkl_batch *batch)
{
	return sift(context, false);
}

/* It goes by the thread at its end, and either end's can select it. */
static struct wkl_stall identify(const struct search *search, const struct candidate *candidate)
{
	const uint32_t ends[] = { candidate->first, candidate->last };
	struct wkl_stall span = candidate->span;
	bool is_selected = !search->stretch->selection.active;

	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		if (wkl_object_kind(ends[i]) != WKL_OBJECT_THREAD || ends[i] == WKL_IDLE)
			continue;
		wkl_feed_stretch_identify(search->stretch, search->model, ends[i], &span);
		is_selected |= span.is_selected;
	}
	span.is_selected = is_selected;
	return span;
}

struct wkl_error *wkl_long_spans_find(struct wkl_long_spans *spans,
				      struct wkl_feed_stretch *stretch, struct wkl_stalls *found)
{
	WKL_AUTO_CLEAR(search) struct search search = { .spans = spans, .stretch = stretch };
	struct wkl_trace *trace = stretch->trace;
	const struct wkl_model_options options = { .names_only = true,
						   .cgroups = stretch->selection_options->cgroup };

	spans->open.list.count = 0;
	if (!trace)
		return NULL;
	WKL_TRY(wkl_trace_new_model(trace, &options, &search.model));
	WKL_TRY(wkl_matcher_new(spans->rules, trace->source, search.model, WKL_MATCH_BUILT_IN,
				&search.matcher));

	const struct wkl_observer observers[] = { wkl_matcher_observer(search.matcher),
						  { .context = &search, .take = take_matches } };

	WKL_TRY(wkl_trace_run(trace, search.model, observers, G_N_ELEMENTS(observers)));
	for (bool more = true; more;)
		WKL_TRY(wkl_matcher_next_requests(search.matcher, &more) ?: sift(&search, false));
	WKL_TRY(wkl_matcher_end_spans(search.matcher, stretch->window.to) ?: sift(&search, true));
	WKL_FOR_EACH (candidate, &search.candidates) {
		struct wkl_stall span = identify(&search, candidate);

		// The thread that will end an open one may be selected.
		WKL_TRY_ALLOC(!span.is_open || wkl_array_append(&spans->open.list, span));
		WKL_TRY_ALLOC(!span.is_selected || wkl_array_append(&found->list, span));
	}
	return NULL;
}
