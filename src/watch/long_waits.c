#include "watch/long_waits.h"

#include "base/number.h"

#define WAIT_KINDS 2
/* perf stops recording one CPU after another, within about this time. */
#define STOPPING_TIME (250 * WKL_MILLISECOND)

/* Of a thread in this stretch. A wait with no end is none. */
struct history {
	bool is_seen;
	/** When its first event shows it to be woken, or to get a CPU; or 0. */
	int64_t woken, scheduled;
	struct wait {
		int64_t start, end;
		int16_t cpu;
	} longest[WAIT_KINDS], open;
	enum wkl_stall_kind open_kind;
	int16_t first_cpu;
};

struct search {
	struct wkl_long_waits *waits;
	struct wkl_feed_stretch *stretch;
	int64_t since;
	bool is_last;
	struct wkl_model *model;
	/** By thread. */
	WKL_ARRAY(struct history) histories;
	/** From a tid to the first thread that has it; and the tids in `open`. */
	struct wkl_map threads, open_tids;
	struct wkl_stalls open, *found;
	/** When the last loss ended, or 0. */
	int64_t lost_until;
};

static void search_clear(struct search *search)
{
	g_clear_pointer(&search->model, wkl_model_free);
	wkl_array_clear(&search->histories);
	wkl_map_clear(&search->threads);
	wkl_map_clear(&search->open_tids);
	wkl_stalls_clear(&search->open);
}

static void take_first(struct history *history, const struct wkl_interval *interval)
{
	bool is_unknown =
		interval->state == WKL_STATE_UNKNOWN && interval->begin == WKL_TRANSITION_TRACE;

	history->is_seen = true;
	history->first_cpu = interval->cpu;
	if (is_unknown && interval->finish == WKL_TRANSITION_WAKEUP)
		history->woken = interval->end;
	else if (is_unknown && interval->finish == WKL_TRANSITION_SWITCH_IN)
		history->scheduled = interval->end;
	else if (interval->begin == WKL_TRANSITION_SWITCH_IN)
		history->scheduled = interval->start;
}

static struct wkl_error *take_intervals(void *context, const struct wkl_model *model,
					const struct wkl_batch *batch)
{
	struct search *search = context;

	WKL_TRY_ALLOC(wkl_array_extend(&search->histories, model->threads.count));
	WKL_FOR_EACH (interval, &batch->intervals) {
		struct history *history = &search->histories.items[interval->thread];
		bool is_blocked = interval->state == WKL_STATE_UNINTERRUPTIBLE;

		if (G_UNLIKELY(!history->is_seen))
			take_first(history, interval);
		if (!is_blocked && (interval->state != WKL_STATE_RUNNABLE ||
				    (interval->begin != WKL_TRANSITION_WAKEUP &&
				     interval->begin != WKL_TRANSITION_PREEMPTION)))
			continue;

		enum wkl_stall_kind kind = is_blocked ? WKL_STALL_BLOCKED : WKL_STALL_DELAY;
		struct wait wait = { .start = interval->start,
				     .end = interval->end,
				     .cpu = interval->cpu },
			    *longest = &history->longest[kind];

		if (interval->finish == WKL_TRANSITION_TRACE) {
			history->open = wait;
			history->open_kind = kind;
		} else if (interval->finish != WKL_TRANSITION_LOSS && wait.end > search->since &&
			   wait.end - wait.start > longest->end - longest->start) {
			*longest = wait;
		}
	}
	return NULL;
}

/* Up to when no event that would end the wait can be missing. */
static int64_t certain_until(const struct search *search, const struct wkl_stall *wait)
{
	const struct wkl_feed_stretch *stretch = search->stretch;
	int64_t end = stretch->window.to;

	if (search->is_last)
		end = MIN(end, MAX(wkl_feed_delivered(stretch->feed),
				   stretch->feed->newest - STOPPING_TIME));
	if (wait->kind == WKL_STALL_BLOCKED || search->is_last)
		return end;
	// A thread that is woken while it runs seems to wait, until its CPU shows who is on it.
	return wait->cpu >= 0 && (size_t)wait->cpu < stretch->last_events.count &&
			       stretch->last_events.items[wait->cpu]
		       ? MIN(end, stretch->feed->ring.lanes.items[wait->cpu + 1].latest)
		       : wait->end;
}

static bool report(struct search *search, struct wkl_stall wait)
{
	return !wait.is_selected || wait.end <= wait.start ||
	       wkl_array_append(&search->found->list, wait);
}

/* With @p is_confirmed, a stretch has gone by in which the thread did nothing. */
static bool keep_open(struct search *search, struct wkl_stall wait, bool is_confirmed)
{
	// Any CPU may have lost the events that ended it.
	if (search->lost_until >= wait.start || wkl_map_get(&search->open_tids, wait.tid))
		return true;
	wait.is_open = true;
	if (is_confirmed || search->is_last)
		wait.end = MAX(wait.end, certain_until(search, &wait));
	return wkl_array_append(&search->open.list, wait) &&
	       wkl_map_put(&search->open_tids, wait.tid, true) && report(search, wait);
}

static bool carry_over(struct search *search, struct wkl_stall wait)
{
	uint32_t thread = wkl_map_get(&search->threads, wait.tid);
	const struct history *history = thread ? &search->histories.items[thread] : NULL;

	if (!history || !history->is_seen || search->model->threads.items[thread].stuck)
		return keep_open(search, wait, true);
	wait.is_open = false;
	wait.end = history->scheduled ?: wait.kind == WKL_STALL_BLOCKED ? history->woken : 0;
	if (wait.kind == WKL_STALL_DELAY)
		wait.cpu = history->first_cpu;
	return search->lost_until >= wait.start || report(search, wait);
}

static struct wkl_stall stall_of(const struct search *search, uint32_t thread,
				 enum wkl_stall_kind kind, struct wait wait)
{
	struct wkl_stall stall = {
		.kind = kind,
		.condition = wkl_watch_condition_for(search->waits->conditions, kind, NULL),
		.start = wait.start,
		.end = wait.end,
		.cpu = wait.cpu,
		.began_earlier = search->model->threads.items[thread].stuck,
	};

	wkl_feed_stretch_identify(search->stretch, search->model, thread, &stall);
	return stall;
}

static bool conclude(struct search *search, uint32_t thread)
{
	const struct history *history = &search->histories.items[thread];
	const struct wkl_trace *trace = search->stretch->trace;
	struct wait open = history->open;

	for (int kind = 0; kind < WAIT_KINDS; kind++)
		if (history->longest[kind].end &&
		    !report(search, stall_of(search, thread, kind, history->longest[kind])))
			return false;
	// Where only some threads are recorded, another may have ended it.
	if (!open.end || trace->source->facts.per_task || trace->survey.filtered)
		return true;
	open.end = open.start;
	return keep_open(search, stall_of(search, thread, history->open_kind, open), false);
}

static struct wkl_error *run_model(struct search *search)
{
	struct wkl_feed_stretch *stretch = search->stretch;
	const struct wkl_model_options options = { .states = WKL_ALL_STATES,
						   .cgroups = stretch->selection_options->cgroup };
	const struct wkl_observer observer = { .context = search, .take = take_intervals };

	WKL_TRY(wkl_trace_new_model(stretch->trace, &options, &search->model));
	WKL_TRY(wkl_trace_run(stretch->trace, search->model, &observer, 1));
	WKL_TRY(wkl_feed_stretch_note_selection(stretch, search->model));
	WKL_FOR_EACH (loss, &stretch->trace->source->losses)
		search->lost_until = MAX(search->lost_until, loss->end);
	// Events are missing that no loss accounts for.
	if (search->model->contradictions || stretch->trace->tally.skipped)
		search->lost_until = stretch->window.to;
	// A tid's last thread may be only a name, from before the stretch.
	for (uint32_t i = search->model->threads.count; --i > WKL_IDLE;) {
		int32_t tid = search->model->threads.items[i].tid;

		if (search->histories.items[i].is_seen || !wkl_map_get(&search->threads, tid))
			WKL_TRY_ALLOC(wkl_map_put(&search->threads, tid, i));
	}
	return NULL;
}

struct wkl_error *wkl_long_waits_find(struct wkl_long_waits *waits,
				      struct wkl_feed_stretch *stretch, int64_t since, bool is_last,
				      struct wkl_stalls *found)
{
	WKL_AUTO_CLEAR(search)
	struct search search = { .waits = waits,
				 .stretch = stretch,
				 .since = since,
				 .is_last = is_last,
				 .found = found };

	WKL_FOR_EACH (loss, &stretch->feed->losses)
		if (loss->start < stretch->window.to)
			search.lost_until = MAX(search.lost_until, loss->end);
	WKL_TRY(stretch->trace ? run_model(&search) : NULL);
	WKL_FOR_EACH (wait, &waits->open.list)
		WKL_TRY_ALLOC(carry_over(&search, *wait));
	for (uint32_t thread = WKL_IDLE + 1; thread < search.histories.count; thread++)
		WKL_TRY_ALLOC(conclude(&search, thread));
	wkl_stalls_clear(&waits->open);
	waits->open = search.open;
	search.open = (struct wkl_stalls){ 0 };
	return NULL;
}

static bool is_listed(const struct wkl_snapshot *snapshot, size_t count, int32_t tid)
{
	size_t place = wkl_count_before(snapshot->stuck.items, count, tid, tid);

	return place < count && snapshot->stuck.items[place].tid == tid;
}

struct wkl_error *wkl_long_waits_list_stuck(const struct wkl_long_waits *waits, int64_t from,
					    struct wkl_snapshot *snapshot)
{
	size_t listed = snapshot->stuck.count;

	WKL_FOR_EACH (wait, &waits->open.list) {
		if (wait->kind != WKL_STALL_BLOCKED ||
		    (wait->start >= from && !wait->began_earlier) ||
		    is_listed(snapshot, listed, wait->tid))
			continue;

		const struct wkl_snapshot_thread thread = { .tid = wait->tid,
							    .pid = wait->pid > 0 ? wait->pid
										 : wait->tid,
							    .name = wait->name };

		WKL_TRY_ALLOC(wkl_array_append(&snapshot->stuck,
					       wkl_snapshot_new_stuck(snapshot, &thread, 'D')));
	}
	wkl_snapshot_sort(snapshot);
	return NULL;
}
