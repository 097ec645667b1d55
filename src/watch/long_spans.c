#include "watch/long_spans.h"

#include "base/number.h"
#include "kernel/sockets.h"
#include "rules/matcher.h"

/* A reply to another host shows only once it is acknowledged, which may take so long. */
#define ACKNOWLEDGEMENT_TIME WKL_SECOND
/* So much of a connection's past is there to tell whether it takes turns. */
#define CONNECTION_LEAD (500 * WKL_MILLISECOND)

/* A request that is sent has arrived within this time, if its server is on the same host. */
#define ARRIVAL_TIME (2 * WKL_MILLISECOND)

/* A span that is long or open, and the objects at its ends. */
struct candidate {
	struct wkl_stall span;
	uint32_t first, last;
};

struct search {
	struct wkl_long_spans *spans;
	struct wkl_feed_clip *clip;
	struct wkl_model *model;
	struct wkl_matcher *matcher;
	/** From a rule and a label to 1 + the place of their condition; or past them, for none. */
	struct wkl_map conditions;
	/** The starts of those that were open before this clip. */
	struct wkl_map open_starts;
	WKL_ARRAY(struct candidate) candidates;
};

static void search_clear(struct search *search)
{
	g_clear_pointer(&search->matcher, wkl_matcher_free);
	g_clear_pointer(&search->model, wkl_model_free);
	wkl_map_clear(&search->conditions);
	wkl_map_clear(&search->open_starts);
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

struct keeper {
	const struct wkl_perf *perf;
	/** By event type. */
	bool *is_wanted;
	GByteArray *records;
};

static struct wkl_error *keep_records(void *context, const uint8_t *records, size_t size,
				      G_GNUC_UNUSED size_t count)
{
	const struct keeper *keeper = context;

	for (const uint8_t *end = records + size; records < end;) {
		struct wkl_perf_header header = wkl_perf_header(records, keeper->perf->swap);
		struct wkl_perf_origin origin;

		if (header.type == PERF_RECORD_SAMPLE &&
		    wkl_perf_record_origin(keeper->perf, records, header, &origin) &&
		    keeper->is_wanted[origin.attr->event_type])
			g_byte_array_append(keeper->records, records, header.size);
		records += header.size;
	}
	return NULL;
}

struct wkl_error *wkl_long_spans_keep_beginning(struct wkl_long_spans *spans,
						const struct wkl_feed *feed, int64_t start,
						int64_t tail)
{
	const struct wkl_source *source = feed->description;
	g_autofree bool *is_wanted = g_new(bool, source->types.count);
	struct keeper keeper = { .perf = feed->ring.perf, .is_wanted = is_wanted };
	struct wkl_window window = {
		.from = start,
		.to = MIN(start + (wkl_long_spans_lead(spans) ? ARRIVAL_TIME : 0), tail - 1)
	};

	WKL_TRY_ALLOC(wkl_array_reserve(&spans->beginnings, spans->beginnings.count + 1));
	// No record is kept twice. Nor is any switch or waking, which the gap would contradict.
	if (spans->beginnings.count)
		window.from =
			MAX(start, spans->beginnings.items[spans->beginnings.count - 1].end + 1);
	for (size_t i = 0; i < source->types.count; i++)
		is_wanted[i] = !(UINT64_C(1) << wkl_meaning_of(source->types.items[i]).kind &
				 (WKL_SWITCH_KINDS | WKL_WAKE_KINDS | WKL_KIND(WAKEUP_NEW) |
				  WKL_KIND(MIGRATION) | WKL_KIND(FORK)));
	keeper.records = g_byte_array_new();
	spans->beginnings.items[spans->beginnings.count++] = (struct wkl_span_beginning){
		.start = start, .end = window.to, .records = keeper.records
	};
	WKL_FOR_EACH (lane, &feed->ring.lanes)
		WKL_TRY(wkl_ring_visit(&feed->ring, lane, window, keep_records, &keeper));
	return NULL;
}

GByteArray *wkl_long_spans_beginnings(const struct wkl_long_spans *spans)
{
	GByteArray *records = g_byte_array_new();

	WKL_FOR_EACH (beginning, &spans->beginnings)
		g_byte_array_append(records, beginning->records->data, beginning->records->len);
	return records;
}

/* Keeps those of the open spans that have yet to meet their condition. */
static void sweep_beginnings(struct wkl_long_spans *spans)
{
	size_t left = 0;

	WKL_FOR_EACH (beginning, &spans->beginnings) {
		bool is_needed = false;

		WKL_FOR_EACH (span, &spans->open.list)
			is_needed |= span->start >= beginning->start &&
				     span->start <= beginning->end &&
				     !wkl_stall_meets_condition(span);
		if (is_needed)
			spans->beginnings.items[left++] = *beginning;
		else
			g_byte_array_unref(beginning->records);
	}
	spans->beginnings.count = left;
}

void wkl_long_spans_clear(struct wkl_long_spans *spans)
{
	wkl_stalls_clear(&spans->open);
	sweep_beginnings(spans);
	wkl_array_clear(&spans->beginnings);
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

/* Other spans began among the records that are kept, and ended in the time that is not. */
static bool is_stale(const struct search *search, int64_t start)
{
	return start < search->clip->window.from && !wkl_map_get(&search->open_starts, start);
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
		if (!span->condition || is_stale(search, span->start))
			continue;
		search->spans->has_seen_any = true;
		// It may have ended on a CPU that was not being recorded yet.
		if (are_open && span->start < wkl_feed_all_started(search->clip->feed))
			continue;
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
	bool is_selected = !search->clip->selection.active;

	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		if (wkl_object_kind(ends[i]) != WKL_OBJECT_THREAD || ends[i] == WKL_IDLE)
			continue;
		wkl_feed_clip_identify(search->clip, search->model, ends[i], &span);
		is_selected |= span.is_selected;
	}
	span.is_selected = is_selected;
	return span;
}

struct wkl_error *wkl_long_spans_find(struct wkl_long_spans *spans, struct wkl_feed_clip *clip,
				      struct wkl_stalls *found)
{
	WKL_AUTO_CLEAR(search) struct search search = { .spans = spans, .clip = clip };
	struct wkl_trace *trace = clip->trace;
	const struct wkl_model_options options = { .names_only = true,
						   .cgroups = clip->selection_options->cgroup };

	if (!trace)
		return NULL;
	WKL_FOR_EACH (span, &spans->open.list)
		WKL_TRY_ALLOC(wkl_map_put(&search.open_starts, span->start, true));
	spans->open.list.count = 0;
	WKL_TRY(wkl_trace_new_model(trace, &options, &search.model));
	WKL_TRY(wkl_matcher_new(spans->rules, trace->source, search.model, WKL_MATCH_BUILT_IN,
				&search.matcher));

	const struct wkl_observer observers[] = { wkl_matcher_observer(search.matcher),
						  { .context = &search, .take = take_matches } };

	WKL_TRY(wkl_trace_run(trace, search.model, observers, G_N_ELEMENTS(observers)));
	for (bool more = true; more;)
		WKL_TRY(wkl_matcher_next_requests(search.matcher, &more) ?: sift(&search, false));
	WKL_TRY(wkl_matcher_end_spans(search.matcher, clip->window.to) ?: sift(&search, true));
	WKL_FOR_EACH (candidate, &search.candidates) {
		struct wkl_stall span = identify(&search, candidate);

		// The thread that will end an open one may be selected.
		WKL_TRY_ALLOC(!span.is_open || wkl_array_append(&spans->open.list, span));
		WKL_TRY_ALLOC(!span.is_selected || wkl_array_append(&found->list, span));
	}
	sweep_beginnings(spans);
	return NULL;
}
