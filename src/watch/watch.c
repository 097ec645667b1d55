#include "watch/watch.h"

#include "base/number.h"
#include "watch/findings.h"

#include <inttypes.h>
#include <time.h>

#define LONGEST_STEP WKL_SECOND
#define SHORTEST_STEP (20 * WKL_MILLISECOND)
/* A step sees this much of the one before: a waking may come before its thread has gone to sleep.
 */
#define OVERLAP (10 * WKL_MILLISECOND)
/* What a saved stretch has on each side of a stall, at most. */
#define LONGEST_MOMENT (500 * WKL_MILLISECOND)
/* A CPU with no events is taken to be quiet, and not late, once perf has been so far ahead. */
#define PATIENCE (10 * WKL_SECOND)
/* When the events leave doubt, /proc is searched for blocked threads again, after this long. */
#define LOOK_PAUSE (10 * WKL_SECOND)

/* Findings get a tenth of the time that passes, can save up this much, and read so many bytes. */
#define FINDINGS_FRACTION 10
#define MOST_CREDIT (200 * WKL_MILLISECOND)
#define MOST_FINDINGS_BYTES ((uint64_t)32 << 20)

/* Fractions of the memory: for events that wait to be checked, and between two looks at it. */
#define UNCHECKED_FRACTION 4
#define WEIGHING_FRACTION 16

enum step_kind {
	STEP_PLAIN,
	/** Some CPU's events may have yet to come, so nothing that it shows can be believed. */
	STEP_BLIND,
	STEP_LAST,
};

struct wkl_error *wkl_watch_new(const struct wkl_watch_options *options,
				const struct wkl_watch_observer *observer, struct wkl_pool *pool,
				struct wkl_watch **result)
{
	WKL_AUTO(wkl_watch) struct wkl_watch *watch = g_new0(struct wkl_watch, 1);
	const struct wkl_common_options *common = &options->common;

	watch->options = options;
	watch->observer = observer;
	watch->feed = (struct wkl_feed){ .pool = pool, .most_bytes = options->memory };
	watch->stretch = (struct wkl_feed_stretch){ .feed = &watch->feed,
						    .selection_options = &common->selection };
	watch->saver = (struct wkl_saver){ .options = options,
					   .observer = observer,
					   .feed = &watch->feed,
					   .waits = &watch->waits };
	watch->credit = MOST_CREDIT;
	watch->look_at = 1;
	watch->kernel_cache = wkl_kernel_cache_new();
	WKL_TRY(wkl_watch_conditions_parse(&watch->conditions, options->until));
	if (common->rule_files || common->rule_text)
		WKL_TRY(wkl_rules_load(common->rule_files, common->rule_text, &watch->rules));
	watch->waits.conditions = watch->spans.conditions = &watch->conditions;
	watch->spans.rules = watch->rules;
	WKL_TRY(wkl_saver_check(&watch->saver));
	*result = g_steal_pointer(&watch);
	return NULL;
}

void wkl_watch_free(struct wkl_watch *watch)
{
	for (int i = 0; i < WKL_MOST_EXCERPTS; i++)
		wkl_file_clear(&watch->excerpts[i].file);
	g_clear_pointer(&watch->blocked, wkl_snapshot_free);
	wkl_long_waits_clear(&watch->waits);
	wkl_long_spans_clear(&watch->spans);
	wkl_feed_stretch_clear(&watch->stretch);
	wkl_feed_clear(&watch->feed);
	g_clear_pointer(&watch->rules, wkl_rules_free);
	wkl_watch_conditions_clear(&watch->conditions);
	g_hash_table_unref(watch->kernel_cache);
	g_free(watch);
}

bool wkl_watch_is_over(const struct wkl_watch *watch)
{
	return watch->options->repeat && watch->catches >= MAX(watch->options->repeat, 1);
}

static int64_t moment(const struct wkl_watch *watch)
{
	return MIN(watch->options->last / 4, LONGEST_MOMENT);
}

static bool watches_spans(const struct wkl_watch *watch)
{
	WKL_FOR_EACH (condition, &watch->conditions.list)
		if (condition->span)
			return true;
	return false;
}

/* It is open, and will meet its condition if it lasts. */
static bool may_be_caught(const struct wkl_stall *stall)
{
	return stall->condition && (stall->is_selected || stall->kind == WKL_STALL_SPAN) &&
	       !wkl_stall_meets_condition(stall);
}

/* The first start, from @p from on, among the stalls that are caught or may be; or INT64_MAX. */
static int64_t first_start(const struct wkl_watch *watch, int64_t from, bool of_spans_only)
{
	const struct wkl_stall *caught = &watch->caught;
	int64_t first = INT64_MAX;

	if (watch->save_at && caught->start >= from &&
	    (!of_spans_only || caught->kind == WKL_STALL_SPAN))
		first = caught->start;
	WKL_FOR_EACH (span, &watch->spans.open.list)
		if (span->start >= from && may_be_caught(span))
			first = MIN(first, span->start);
	WKL_FOR_EACH (wait, &watch->waits.open.list)
		if (wait->start >= from && !of_spans_only && may_be_caught(wait))
			first = MIN(first, wait->start);
	return first;
}

static struct wkl_excerpt *excerpt_with(struct wkl_watch *watch, int64_t time)
{
	for (int i = 0; i < WKL_MOST_EXCERPTS; i++)
		if (watch->excerpts[i].file.open &&
		    wkl_window_holds(watch->excerpts[i].window, time, time))
			return &watch->excerpts[i];
	return NULL;
}

static struct wkl_error *save(struct wkl_watch *watch)
{
	const struct wkl_stall *stall = watch->save_at ? &watch->caught : NULL;
	struct wkl_window window = { .from = watch->checked - watch->options->last,
				     .to = watch->checked };

	if (stall)
		window.from = MIN(window.from, stall->start - moment(watch));
	window.from = MAX(window.from, MAX(watch->feed.tail, watch->feed.start));
	watch->saved = watch->checked;
	watch->save_at = 0;
	watch->catches += stall != NULL;
	return wkl_saver_save(
		&watch->saver, window, stall,
		stall && stall->start < window.from ? excerpt_with(watch, stall->start) : NULL);
}

static double severity(const struct wkl_stall *stall)
{
	return (double)wkl_stall_length(stall) / (double)stall->condition->threshold;
}

static void hold_against_condition(struct wkl_watch *watch, const struct wkl_stall *stall)
{
	// One that met it before the last saved stretch ended is in that.
	if (!wkl_stall_meets_condition(stall) ||
	    stall->start + stall->own_time + stall->condition->threshold < watch->saved)
		return;
	if (!watch->save_at || severity(stall) >= severity(&watch->caught))
		watch->caught = *stall;
	watch->save_at = watch->save_at ?: stall->end + moment(watch);
}

static void rank(struct wkl_watch_interval *interval, const struct wkl_stall *wait)
{
	__auto_type worst = &interval->worst[wait->kind];
	size_t place = 0;

	while (place < worst->count && worst->items[place].tid != wait->tid)
		place++;
	place = MIN(place, WKL_WORST_SHOWN - 1);
	if (place == worst->count)
		worst->count++;
	else if (wkl_stall_length(wait) < wkl_stall_length(&worst->items[place]))
		return;
	for (; place && wkl_stall_length(&worst->items[place - 1]) < wkl_stall_length(wait);
	     place--)
		worst->items[place] = worst->items[place - 1];
	worst->items[place] = *wait;
}

static struct wkl_error *ask_for_findings(struct wkl_watch *watch, char **findings)
{
	struct wkl_watch_interval *interval = &watch->interval;
	struct wkl_window window = interval->window;
	struct wkl_snapshot *snapshot;

	// A wait is explained by how it began.
	for (size_t kind = 0; kind < G_N_ELEMENTS(interval->worst); kind++)
		for (size_t i = 0; i < interval->worst[kind].count; i++)
			if (interval->worst[kind].items[i].start >= watch->feed.tail)
				window.from =
					MIN(window.from, interval->worst[kind].items[i].start);
	window.from = MAX(window.from - OVERLAP, watch->feed.tail);
	window.from = wkl_ring_reach(&watch->feed.ring, window, MOST_FINDINGS_BYTES);
	interval->findings_from = MAX(window.from, interval->window.from);
	WKL_TRY(wkl_saver_snapshot(&watch->saver, window, false, &snapshot));
	WKL_TRY(wkl_feed_stretch_open(&watch->stretch,
				      (struct wkl_feed_cut){ .window = window,
							     .detail = WKL_LEDGER_EVERYTHING,
							     .snapshot = snapshot }));
	if (!watch->stretch.trace || !(watch->stretch.trace->survey.kinds & WKL_WAKE_KINDS)) {
		*findings = g_strdup("");
		return NULL;
	}

	g_autofree char *path = wkl_memory_file_path(&watch->stretch.file);
	struct wkl_common_options common = watch->options->common;
	const struct wkl_question question = {
		.path = path,
		.trace = watch->stretch.trace,
		.pool = watch->feed.pool,
		.common = &common,
		.window = &(struct wkl_window){ .from = interval->findings_from, .to = window.to },
	};

	common.symbols.kernel_cache = watch->kernel_cache;
	return wkl_question_ask_briefly(
		&question, watch->options->for_programs ? WKL_FORMAT_JSON : WKL_FORMAT_TEXT,
		findings);
}

static int64_t cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return time.tv_sec * WKL_SECOND + time.tv_nsec;
}

static struct wkl_error *end_interval(struct wkl_watch *watch)
{
	struct wkl_watch_interval *interval = &watch->interval;
	int64_t now = g_get_monotonic_time() * WKL_MICROSECOND, started = cpu_time();
	g_autofree char *findings = NULL;

	interval->window.to = watch->checked;
	watch->credit =
		MIN(watch->credit + (now - watch->credit_time) / FINDINGS_FRACTION, MOST_CREDIT);
	watch->credit_time = now;
	if (watch->credit > 0 && !watch->is_blind) {
		struct wkl_error *error = ask_for_findings(watch, &findings);

		// The conditions do not depend on them.
		if (error && !watch->told_of_findings)
			wkl_watch_remark(watch->observer, WKL_REMARK_WARNING, "no findings: %s",
					 error->message);
		watch->told_of_findings |= error != NULL;
		wkl_error_free(error);
		watch->credit -= cpu_time() - started;
	}
	interval->findings = findings;
	WKL_TRY(watch->observer->show_interval(watch->observer->context, interval));
	if (interval->lost)
		wkl_watch_remark(watch->observer, WKL_REMARK_WARNING,
				 "falling behind: perf lost %" PRIu64 " events by %s, and no wait "
				 "that they touch can meet a condition; give perf a larger buffer, "
				 "or watch more --jobs",
				 interval->lost, wkl_time_words(watch->checked).text);
	*interval = (struct wkl_watch_interval){ .window.from = watch->checked };
	return NULL;
}

/* No event may ever show a thread that was blocked before the start, or before a loss. */
static struct wkl_error *look_for_blocked(struct wkl_watch *watch, int64_t to,
					  struct wkl_snapshot **snapshot)
{
	WKL_FOR_EACH (wait, &watch->waits.open.list)
		if (wait->is_ambiguous && wait->kind == WKL_STALL_BLOCKED && wkl_stall_length(wait))
			watch->look_at = watch->look_at ?: to + LOOK_PAUSE;
	if (!watch->blocked && watch->look_at && to >= watch->look_at) {
		watch->look_at = 0;
		WKL_TRY(wkl_lookout_list_blocked(watch->saver.lookout, &watch->blocked));
	}
	if (watch->blocked && watch->blocked->start < watch->checked) {
		g_clear_pointer(&watch->blocked, wkl_snapshot_free);
		watch->look_at = to;
	}
	if (watch->blocked && watch->blocked->end <= to)
		*snapshot = g_steal_pointer(&watch->blocked);
	return NULL;
}

static struct wkl_error *find_stalls(struct wkl_watch *watch, int64_t to, bool is_last,
				     struct wkl_stalls *found)
{
	struct wkl_feed_stretch *stretch = &watch->stretch;
	struct wkl_feed_cut cut = { .window = { .from = watch->checked - OVERLAP, .to = to },
				    .detail = wkl_feed_stretch_detail(stretch) };

	WKL_TRY(look_for_blocked(watch, to, &cut.snapshot));
	WKL_TRY(wkl_feed_stretch_open(stretch, cut));
	WKL_TRY(wkl_long_waits_find(&watch->waits, stretch, watch->checked, is_last, found));
	if (!watches_spans(watch))
		return NULL;

	int64_t from = MIN(first_start(watch, watch->feed.tail, true), watch->checked) -
		       wkl_long_spans_lead(&watch->spans);
	g_autoptr(GByteArray) beginnings = wkl_long_spans_beginnings(&watch->spans);

	if (from < cut.window.from || beginnings->len) {
		cut.window.from = MAX(MIN(from, cut.window.from), watch->feed.tail);
		cut.snapshot = NULL;
		cut.earlier = beginnings;
		WKL_TRY(wkl_feed_stretch_open(stretch, cut));
	}
	return wkl_long_spans_find(&watch->spans, stretch, found);
}

static void count_events(struct wkl_watch *watch, int64_t to)
{
	const struct wkl_window window = { .from = watch->checked + 1, .to = to };

	watch->interval.events += wkl_ring_measure(&watch->feed.ring, window).count;
	WKL_FOR_EACH (loss, &watch->feed.losses) {
		if (!wkl_window_holds(window, loss->end, loss->end))
			continue;
		watch->interval.events--;
		watch->interval.lost += loss->count;
		watch->look_at = watch->look_at ?: to + LOOK_PAUSE;
	}
}

/* Drops the open waits, since their ends may be among events that no step has seen. */
static void lose_track(struct wkl_watch *watch)
{
	watch->waits.open.list.count = watch->spans.open.list.count = 0;
	watch->look_at = watch->look_at ?: watch->checked + LOOK_PAUSE;
}

static struct wkl_error *step(struct wkl_watch *watch, int64_t to, enum step_kind kind)
{
	WKL_AUTO_CLEAR(wkl_stalls) struct wkl_stalls found = { 0 };
	bool has_late = watch->feed.late > watch->late_told;

	if ((kind == STEP_BLIND || has_late) && !watch->is_blind)
		wkl_watch_remark(watch->observer, WKL_REMARK_WARNING,
				 "falling behind: at %s, some CPUs' events come too long after the "
				 "others' to be checked; give watch more --memory",
				 wkl_time_words(watch->checked).text);
	watch->is_blind = kind == STEP_BLIND || has_late;
	watch->late_told = watch->feed.late;
	if (watch->is_blind)
		lose_track(watch);
	if (kind != STEP_BLIND)
		WKL_TRY(find_stalls(watch, to, kind == STEP_LAST, &found));
	count_events(watch, to);
	watch->checked = to;
	watch->feed.awaited = to - OVERLAP;
	WKL_FOR_EACH (stall, &found.list) {
		hold_against_condition(watch, stall);
		if (stall->kind != WKL_STALL_SPAN)
			rank(&watch->interval, stall);
	}
	if (to - watch->interval.window.from >= watch->options->interval)
		WKL_TRY(end_interval(watch));
	return watch->save_at && to >= watch->save_at ? save(watch) : NULL;
}

static bool is_needed(const struct wkl_watch *watch, const struct wkl_excerpt *excerpt)
{
	return excerpt->file.open &&
	       first_start(watch, excerpt->window.from, false) <= excerpt->window.to;
}

/* Sets aside the starts of the stalls that may yet be caught, before the feed forgets them. */
static struct wkl_error *take_excerpts(struct wkl_watch *watch, int64_t tail)
{
	const struct wkl_feed *feed = &watch->feed;
	uint64_t most = watch->options->memory / WEIGHING_FRACTION;
	struct wkl_excerpt *excerpt = watch->excerpts, *end = excerpt + WKL_MOST_EXCERPTS;

	for (int64_t start = feed->tail; (start = first_start(watch, start, false)) < tail;
	     start++) {
		while (excerpt < end && is_needed(watch, excerpt))
			excerpt++;
		if (excerpt == end || excerpt_with(watch, start))
			continue;

		int64_t reach = watch->options->last;

		do {
			excerpt->window =
				(struct wkl_window){ .from = MAX(start - reach / 4, feed->tail),
						     .to = MIN(start + reach, watch->checked) };
		} while ((reach /= 2) && wkl_ring_size_of(&feed->ring, excerpt->window) > most);
		WKL_TRY(wkl_memory_file_open(&excerpt->file));
		WKL_TRY(wkl_feed_write(feed,
				       &(struct wkl_feed_cut){ .window = excerpt->window,
							       .detail = WKL_LEDGER_EVERYTHING },
				       &excerpt->file));
	}
	return NULL;
}

static void tell_of_memory(struct wkl_watch *watch, int64_t tail)
{
	if (watch->told_of_memory || watch->checked - tail >= watch->options->last)
		return;
	watch->told_of_memory = true;
	wkl_watch_remark(watch->observer, WKL_REMARK_NOTE,
			 "at this rate of events, --memory holds only the last %s",
			 wkl_duration_words(watch->checked - tail).text);
}

static struct wkl_error *forget(struct wkl_watch *watch)
{
	struct wkl_feed *feed = &watch->feed;
	int64_t lead = MAX(moment(watch), wkl_long_spans_lead(&watch->spans));
	int64_t wanted = MIN(watch->checked - MAX(watch->options->last, lead + OVERLAP),
			     first_start(watch, feed->tail, false) - lead);
	size_t room = watch->options->memory - watch->options->memory / WEIGHING_FRACTION;

	wkl_feed_forget(feed, wanted);
	if (wkl_feed_size(feed) <= room)
		return NULL;

	// The names and maps go with the events of their time.
	double share = (double)feed->ring.size / (double)wkl_feed_size(feed);
	int64_t tail = wkl_ring_reach(&feed->ring,
				      (struct wkl_window){ .from = feed->tail, .to = feed->newest },
				      (uint64_t)(share * (double)room));

	tail = MIN(tail, watch->checked - OVERLAP);
	WKL_TRY(take_excerpts(watch, tail));
	for (int64_t start = feed->tail; (start = first_start(watch, start, true)) < tail; start++)
		WKL_TRY(wkl_long_spans_keep_beginning(&watch->spans, feed, start, tail));
	tell_of_memory(watch, tail);
	wkl_feed_forget(feed, tail);
	if (wkl_feed_size(feed) / 2 > watch->options->memory)
		return wkl_error_new("%s of its events take twice the --memory; give it more",
				     wkl_duration_words(feed->newest - feed->tail).text);
	return NULL;
}

static struct wkl_error *check_events(struct wkl_watch *watch)
{
	struct wkl_source *source = watch->feed.description;
	uint64_t kinds = wkl_recorded_kinds(source);

	if (!(kinds & WKL_KIND(SWITCH)))
		return wkl_error_new(
			"the stream has no sched_switch events, which 'watch' needs; 'wakeline "
			"record --dry-run' prints perf's options");
	if (watch->options->common.selection.cgroup && !(kinds & WKL_KIND(CGROUP_RECORD)))
		return wkl_error_new(
			"the stream does not show cgroups; add perf's option --all-cgroups");
	return wkl_long_spans_check(&watch->spans, source);
}

/* Until the first step, an earlier event may still come from another CPU. */
static struct wkl_error *place_start(struct wkl_watch *watch)
{
	if (watch->feed.awaited)
		return NULL;
	WKL_TRY(watch->checked ? NULL : check_events(watch));
	watch->checked = MAX(watch->feed.start - 1, 1);
	watch->interval.window.from = watch->feed.start;
	return NULL;
}

static int64_t next_step(const struct wkl_watch *watch)
{
	int64_t length = CLAMP(watch->options->last / 4, SHORTEST_STEP, LONGEST_STEP);
	int64_t to = MIN(MAX(watch->checked, watch->interval.window.from) + length,
			 watch->interval.window.from + watch->options->interval);

	// Only a step that has all of a look at /proc can tell which threads woke meanwhile.
	if (watch->blocked && to > watch->blocked->start)
		return MAX(to, watch->blocked->end);
	return MIN(to, watch->save_at ?: INT64_MAX);
}

/* With @p goes_all_the_way, the last step may be a short one. */
static struct wkl_error *step_to(struct wkl_watch *watch, int64_t limit, bool goes_all_the_way,
				 enum step_kind kind)
{
	while (!wkl_watch_is_over(watch) && watch->checked < limit &&
	       (goes_all_the_way || next_step(watch) <= limit)) {
		// A time with no events takes one step, however long it is.
		int64_t to =
			MAX(next_step(watch), wkl_ring_next(&watch->feed.ring, watch->checked) - 1);

		WKL_TRY(step(watch, MIN(to, limit),
			     kind == STEP_LAST && to < limit ? STEP_PLAIN : kind));
		WKL_TRY(forget(watch));
	}
	return NULL;
}

/* Events that wait for a late CPU's, or for their step, must leave room for the stretch. */
static struct wkl_error *make_room(struct wkl_watch *watch, int64_t certain)
{
	const struct wkl_feed *feed = &watch->feed;
	uint64_t most = watch->options->memory / UNCHECKED_FRACTION;
	struct wkl_window unchecked = { .from = watch->checked + 1, .to = feed->newest };
	int64_t needed = wkl_ring_reach(&feed->ring, unchecked, most);

	if (needed > unchecked.from) {
		int64_t polled = wkl_feed_polled(feed) ?: feed->newest;

		WKL_TRY(step_to(watch, MAX(certain, MIN(needed, polled)), true, STEP_PLAIN));
		unchecked.from = watch->checked + 1;
		needed = wkl_ring_reach(&feed->ring, unchecked, (UNCHECKED_FRACTION - 1) * most);
		if (needed > unchecked.from)
			WKL_TRY(step_to(watch, needed, true, STEP_BLIND));
	}
	return forget(watch);
}

struct wkl_error *wkl_watch_advance(struct wkl_watch *watch)
{
	const struct wkl_feed *feed = &watch->feed;

	if (!feed->newest)
		return NULL;

	int64_t certain = MAX(wkl_feed_delivered(feed), wkl_feed_polled(feed) - PATIENCE);

	WKL_TRY(place_start(watch));
	WKL_TRY(step_to(watch, certain, false, STEP_PLAIN));
	if (feed->offset - watch->weighed_at < watch->options->memory / WEIGHING_FRACTION)
		return NULL;
	watch->weighed_at = feed->offset;
	return make_room(watch, certain);
}

struct wkl_error *wkl_watch_finish(struct wkl_watch *watch, bool is_whole, bool saves)
{
	const struct wkl_feed *feed = &watch->feed;

	WKL_TRY(wkl_watch_advance(watch));
	// A buffer that stayed full to the end never got its LOST record.
	if (!is_whole || feed->drops_in_all > feed->drops_told) {
		WKL_TRY(step_to(watch, wkl_feed_delivered(feed), true, STEP_PLAIN));
		// The rest goes unchecked, but is saved.
		watch->is_blind = true;
		WKL_TRY(step_to(watch, feed->newest, true, STEP_BLIND));
	} else if (watch->checked < feed->newest) {
		WKL_TRY(step_to(watch, feed->newest, true, STEP_LAST));
	} else if (!wkl_watch_is_over(watch)) {
		WKL_TRY(step(watch, feed->newest, STEP_LAST));
	}
	if (wkl_watch_is_over(watch))
		return NULL;
	if (watch->interval.events)
		WKL_TRY(end_interval(watch));
	if (watches_spans(watch) && !watch->spans.has_seen_any)
		wkl_watch_remark(watch->observer, WKL_REMARK_WARNING,
				 "no span had a name that --until gives; 'wakeline spans' lists "
				 "those of a recording");
	return watch->save_at || (saves && watch->saved < watch->checked) ? save(watch) : NULL;
}
