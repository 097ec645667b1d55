/* Decides when a step can be taken, and holds what each finds against the conditions. */

#include "watch/parts.h"

#define LONGEST_STEP WKL_SECOND
#define SHORTEST_STEP (20 * WKL_MILLISECOND)
/* A CPU with no events is taken to be quiet, and not late, once perf has been so far ahead. */
#define PATIENCE (10 * WKL_SECOND)
/* When the events leave doubt, /proc is searched for blocked threads again, after this long. */
#define LOOK_PAUSE (10 * WKL_SECOND)

/* Of the memory, for events that wait to be checked. */
#define UNCHECKED_FRACTION 4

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
	watch->clip = (struct wkl_feed_clip){ .feed = &watch->feed,
					      .selection_options = &common->selection };
	watch->saver = (struct wkl_saver){ .options = options,
					   .observer = observer,
					   .feed = &watch->feed,
					   .waits = &watch->waits };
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
	wkl_error_free(watch->output_error);
	wkl_map_clear(&watch->hung);
	wkl_long_waits_clear(&watch->waits);
	wkl_long_spans_clear(&watch->spans);
	wkl_feed_clip_clear(&watch->clip);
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

static bool watches_spans(const struct wkl_watch *watch)
{
	WKL_FOR_EACH (condition, &watch->conditions.list)
		if (condition->span)
			return true;
	return false;
}

static struct wkl_error *save(struct wkl_watch *watch)
{
	const struct wkl_stall *stall = watch->save_at ? &watch->caught : NULL;
	struct wkl_window window = { .from = watch->checked - watch->options->last,
				     .to = watch->checked };

	if (stall)
		window.from = MIN(window.from, stall->start - wkl_watch_moment(watch));
	window.from = MAX(window.from, MAX(watch->feed.tail, watch->feed.start));
	watch->saved = watch->checked;
	watch->save_at = 0;
	watch->catches += stall != NULL;
	if (stall && stall->kind == WKL_STALL_BLOCKED && stall->is_open)
		WKL_TRY_ALLOC(wkl_map_put(&watch->hung, stall->tid, true));
	return wkl_saver_save(&watch->saver, window, stall,
			      stall && stall->start < window.from
				      ? wkl_watch_excerpt_with(watch, stall->start)
				      : NULL);
}

static double severity(const struct wkl_stall *stall)
{
	return (double)wkl_stall_length(stall) / (double)stall->condition->threshold;
}

static void hold_against_condition(struct wkl_watch *watch, const struct wkl_stall *stall)
{
	// One that met it before the last saved clip ended is in that.
	if (!wkl_stall_meets_condition(stall) ||
	    stall->start + stall->own_time + stall->condition->threshold < watch->saved ||
	    (stall->began_earlier && wkl_map_get(&watch->hung, stall->tid)))
		return;
	if (!watch->save_at || severity(stall) >= severity(&watch->caught))
		watch->caught = *stall;
	watch->save_at = watch->save_at ?: stall->end + wkl_watch_moment(watch);
}

/* No event may ever show a thread that was blocked before the start, or before a loss. */
static struct wkl_error *look_for_blocked(struct wkl_watch *watch, int64_t to,
					  struct wkl_snapshot **snapshot)
{
	if (watch->waits.doubts_blocked)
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

/* A selector that is mistyped would have the watch wait for ever. */
static void tell_of_selection(struct wkl_watch *watch)
{
	if (watch->told_of_selection || !watch->clip.trace)
		return;

	g_autoptr(GPtrArray) missed = wkl_selection_missed(&watch->clip.selection);

	watch->told_of_selection = true;
	for (guint i = 0; i < missed->len; i++)
		wkl_watch_remark(watch->observer, WKL_REMARK_NOTE,
				 "so far, no task matches the selection '%s'",
				 (const char *)missed->pdata[i]);
}

static struct wkl_error *find_stalls(struct wkl_watch *watch, int64_t to, bool is_last,
				     struct wkl_stalls *found)
{
	struct wkl_feed_clip *clip = &watch->clip;
	struct wkl_feed_cut cut = { .window = { .from = watch->checked - WKL_WATCH_OVERLAP,
						.to = to },
				    .detail = wkl_feed_clip_detail(clip) };

	WKL_TRY(look_for_blocked(watch, to, &cut.snapshot));
	WKL_TRY(wkl_feed_clip_open(clip, cut));
	WKL_TRY(wkl_long_waits_find(&watch->waits, clip, watch->checked, is_last, found));
	tell_of_selection(watch);
	if (!watches_spans(watch))
		return NULL;

	int64_t from = MIN(wkl_watch_first_start(watch, watch->feed.tail, true), watch->checked) -
		       wkl_long_spans_lead(&watch->spans);
	g_autoptr(GByteArray) beginnings = wkl_long_spans_beginnings(&watch->spans);

	if (from < cut.window.from || beginnings->len) {
		cut.window.from = MAX(MIN(from, cut.window.from), watch->feed.tail);
		cut.snapshot = NULL;
		cut.earlier = beginnings;
		WKL_TRY(wkl_feed_clip_open(clip, cut));
	}
	return wkl_long_spans_find(&watch->spans, clip, found);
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
	watch->feed.awaited = to - WKL_WATCH_OVERLAP;
	WKL_FOR_EACH (stall, &found.list) {
		hold_against_condition(watch, stall);
		if (stall->kind != WKL_STALL_SPAN)
			wkl_watch_rank(&watch->interval, stall);
	}
	if (to - watch->interval.window.from >= watch->options->interval)
		wkl_watch_end_interval(watch, false);
	return watch->save_at && to >= watch->save_at ? save(watch) : NULL;
}

static bool is_of_whole_system(const struct wkl_source *source)
{
	WKL_FOR_EACH (loss, &source->losses)
		if (loss->kind == WKL_LOSS_NOT_RECORDED)
			return false;
	return !source->facts.per_task;
}

/* Or silence would pass for health. */
static void tell_of_blind_spots(const struct wkl_watch *watch, uint64_t kinds)
{
	if (!wkl_watch_condition_for(&watch->conditions, WKL_STALL_DELAY, NULL) &&
	    !wkl_watch_condition_for(&watch->conditions, WKL_STALL_BLOCKED, NULL))
		return;
	if (!is_of_whole_system(watch->feed.description))
		wkl_watch_remark(watch->observer, WKL_REMARK_WARNING,
				 "the stream is of some tasks or CPUs only, so many waits cannot "
				 "meet a condition; give perf -a, and watch --limit-to-tasks");
	if (!(kinds & WKL_WAKE_KINDS))
		wkl_watch_remark(
			watch->observer, WKL_REMARK_WARNING,
			"the stream has no wakings, so a wait for a CPU counts as part of the "
			"sleep before it; add -e sched:sched_waking to perf's options");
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
		return wkl_error_new("the stream does not show cgroups; perf needs --all-cgroups, "
				     "and a mounted cgroup file system");
	WKL_TRY(wkl_long_spans_check(&watch->spans, source));
	tell_of_blind_spots(watch, kinds);
	return NULL;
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
		WKL_TRY(wkl_watch_forget(watch));
	}
	return NULL;
}

/* Events that wait for a late CPU's, or for their step, must leave room for the clip. */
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
	return wkl_watch_forget(watch);
}

struct wkl_error *wkl_watch_advance(struct wkl_watch *watch)
{
	const struct wkl_feed *feed = &watch->feed;

	if (!feed->newest)
		return NULL;

	int64_t certain = MAX(wkl_feed_delivered(feed), wkl_feed_polled(feed) - PATIENCE);

	WKL_TRY(place_start(watch));
	WKL_TRY(step_to(watch, certain, false, STEP_PLAIN));
	if (feed->offset - watch->weighed_at < watch->options->memory / WKL_WATCH_WEIGHING_FRACTION)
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
		wkl_watch_end_interval(watch, true);
	if (watches_spans(watch) && !watch->spans.has_seen_any)
		wkl_watch_remark(watch->observer, WKL_REMARK_WARNING,
				 "no span had a name that --until gives; 'wakeline spans' lists "
				 "those of a recording");
	return watch->save_at || (saves && watch->saved < watch->checked) ? save(watch) : NULL;
}
