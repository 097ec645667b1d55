#include "watch/long_waits.h"

#include "base/number.h"

#define WAIT_KINDS 2
/* A quota can keep a runnable thread off an idle CPU for its period, which is this at most. */
#define LONGEST_THROTTLING WKL_SECOND

/* Of a thread in this clip. A wait with no end is none. */
struct history {
	bool is_seen;
	/** Its first event; and its tid, which an exec may change later. */
	enum wkl_transition first;
	int64_t first_time;
	int32_t first_tid;
	struct wait {
		int64_t start, end, own_time;
		int16_t cpu;
		uint8_t begin, finish;
	} longest[WAIT_KINDS], open, after_first;
	enum wkl_stall_kind open_kind;
	bool is_ambiguous;
	/** Whether it is one of the watch's own, as of when it had this name. */
	bool is_own;
	const struct wkl_text *name;
	/** In which its last run left it. */
	uint8_t next_state;
	int16_t first_cpu;
};

struct search {
	struct wkl_long_waits *waits;
	struct wkl_feed_clip *clip;
	int64_t since;
	bool is_last;
	struct wkl_model *model;
	/** By thread. */
	WKL_ARRAY(struct history) histories;
	/** From a tid to the first thread that has events under it; and the tids in `open`. */
	struct wkl_map threads, open_tids;
	struct wkl_stalls open, *found;
	/** The runs of the watch's own threads, as they ended. */
	WKL_ARRAY(struct wkl_queueing) own_runs;
	/** From the tid of a thread with no other event to 1 + the CPU it was last moved to. */
	struct wkl_map moves;
	/** When the last loss ended, or 0; and when the last CPU's recording began. */
	int64_t lost_until, all_started;
	/** Migrations are recorded. Some CPU is known to hide its switches out of idle. */
	bool shows_moves, hides_idle_exits;
};

static void search_clear(struct search *search)
{
	g_clear_pointer(&search->model, wkl_model_free);
	wkl_array_clear(&search->histories);
	wkl_array_clear(&search->own_runs);
	wkl_map_clear(&search->threads);
	wkl_map_clear(&search->moves);
	wkl_map_clear(&search->open_tids);
	wkl_stalls_clear(&search->open);
}

static void take_first(struct history *history, const struct wkl_interval *interval)
{
	bool is_unknown =
		interval->state == WKL_STATE_UNKNOWN && interval->begin == WKL_TRANSITION_TRACE;

	history->is_seen = true;
	history->first_cpu = interval->cpu;
	history->first_tid = interval->tid;
	history->first = is_unknown ? interval->finish : interval->begin;
	history->first_time = is_unknown ? interval->end : interval->start;
}

/* A sleep that ends with no waking, where those are recorded, ended at some earlier time. */
static bool has_seen_end(const struct search *search, enum wkl_stall_kind kind,
			 enum wkl_transition finish)
{
	bool needs_waking =
		kind == WKL_STALL_BLOCKED && search->clip->trace->survey.kinds & WKL_WAKE_KINDS;

	return finish == (needs_waking ? WKL_TRANSITION_WAKEUP : WKL_TRANSITION_SWITCH_IN);
}

static int64_t own_time_in(const struct search *search, int cpu, struct wkl_window window)
{
	int64_t time = 0;

	for (size_t i = search->own_runs.count;
	     i-- && search->own_runs.items[i].end > window.from;) {
		const struct wkl_queueing *run = &search->own_runs.items[i];

		time += run->cpu == cpu ? wkl_window_overlap(window, run->start, run->end) : 0;
	}
	return time;
}

static bool take_run(struct search *search, struct history *history, const struct wkl_interval *run)
{
	history->next_state = run->next_state;
	if (G_UNLIKELY(history->name != run->name)) {
		history->name = run->name;
		history->is_own = wkl_feed_clip_is_own(search->clip,
						       &search->model->threads.items[run->thread]);
	}
	return !history->is_own ||
	       wkl_array_append(&search->own_runs, (struct wkl_queueing){ .start = run->start,
									  .end = run->end,
									  .cpu = run->cpu });
}

static int64_t net_length(const struct wait *wait)
{
	return wait->end - wait->start - wait->own_time;
}

static void take_wait(struct search *search, struct history *history,
		      const struct wkl_interval *interval, enum wkl_stall_kind kind)
{
	struct wait wait = { .start = interval->start,
			     .end = interval->end,
			     .cpu = interval->cpu,
			     .begin = interval->begin,
			     .finish = interval->finish };
	struct wait *longest = &history->longest[kind];

	if (history->first == WKL_TRANSITION_WAKEUP && wait.start == history->first_time)
		history->after_first = wait;
	if (interval->finish == WKL_TRANSITION_TRACE) {
		history->open = wait;
		history->open_kind = kind;
	} else if (net_length(&wait) > net_length(longest) && wait.end > search->since &&
		   has_seen_end(search, kind, interval->finish)) {
		if (kind == WKL_STALL_DELAY)
			wait.own_time = own_time_in(
				search, wait.cpu,
				(struct wkl_window){ .from = wait.start, .to = wait.end });
		if (net_length(&wait) >= net_length(longest))
			*longest = wait;
	}
}

static void follow_cpu(struct wkl_watched_cpu *cpu, const struct wkl_interval *run)
{
	cpu->holder = run->finish == WKL_TRANSITION_TRACE ? run->tid : 0;
	if (run->thread == WKL_IDLE) {
		bool has_seen_exit = run->finish == WKL_TRANSITION_PREEMPTION;

		cpu->idle_at = has_seen_exit ? run->end : run->start;
		cpu->shows_idle_exits |= has_seen_exit;
	} else if (run->begin == WKL_TRANSITION_LOSS) {
		cpu->entered_unseen = run->start;
	}
}

static struct wkl_error *take_intervals(void *context, const struct wkl_model *model,
					const struct wkl_batch *batch)
{
	struct search *search = context;

	WKL_TRY_ALLOC(wkl_array_extend(&search->histories, model->threads.count));
	WKL_FOR_EACH (move, &batch->links)
		if (!search->histories.items[move->label].is_seen)
			WKL_TRY_ALLOC(wkl_map_put(&search->moves,
						  model->threads.items[move->label].tid,
						  1 + wkl_object_number(move->to)));
	WKL_FOR_EACH (interval, &batch->intervals) {
		struct history *history = &search->histories.items[interval->thread];

		if (interval->state == WKL_STATE_RUNNING && interval->cpu >= 0)
			follow_cpu(&search->waits->cpus.items[interval->cpu], interval);
		if (interval->thread == WKL_IDLE)
			continue;
		if (G_UNLIKELY(!history->is_seen))
			take_first(history, interval);
		if (interval->state == WKL_STATE_RUNNING) {
			WKL_TRY_ALLOC(take_run(search, history, interval));
		} else if (interval->state == WKL_STATE_UNINTERRUPTIBLE) {
			take_wait(search, history, interval, WKL_STALL_BLOCKED);
		} else if (interval->state == WKL_STATE_RUNNABLE) {
			if (interval->begin != WKL_TRANSITION_FORK)
				take_wait(search, history, interval, WKL_STALL_DELAY);
		} else if (interval->state == WKL_STATE_UNKNOWN &&
			   interval->begin == WKL_TRANSITION_BLOCK &&
			   interval->finish == WKL_TRANSITION_TRACE) {
			history->is_ambiguous = true;
			take_wait(search, history, interval,
				  history->next_state == WKL_STATE_UNINTERRUPTIBLE
					  ? WKL_STALL_BLOCKED
					  : WKL_STALL_DELAY);
		}
	}
	return NULL;
}

static struct wkl_watched_cpu cpu_of(const struct search *search, const struct wkl_stall *wait)
{
	return (size_t)wait->cpu < search->waits->cpus.count ? search->waits->cpus.items[wait->cpu]
							     : (struct wkl_watched_cpu){ 0 };
}

/* Up to when no event that would end the wait can be missing. */
static int64_t certain_until(const struct search *search, const struct wkl_stall *wait)
{
	const struct wkl_feed_clip *clip = search->clip;
	int64_t end = clip->window.to;

	if (search->is_last)
		end = MIN(end, MAX(wkl_feed_delivered(clip->feed),
				   wkl_feed_before_stopping(clip->feed)));
	if (wait->kind == WKL_STALL_BLOCKED)
		return end;

	struct wkl_watched_cpu cpu = cpu_of(search, wait);

	// Some kernels hide the switches out of idle. And a thread can be woken while it runs.
	if (!cpu.holder || cpu.holder == wait->tid || cpu.entered_unseen >= wait->start ||
	    (search->hides_idle_exits && !search->shows_moves))
		return wait->end;
	return search->is_last ? end : MIN(end, clip->feed->ring.lanes.items[wait->cpu + 1].latest);
}

/* Adds what this clip has to the own time of a delay that lasted until @p end. */
static void add_own_time(const struct search *search, struct wkl_stall *wait, int64_t end)
{
	const struct wkl_window window = { .from = MAX(wait->start, search->since), .to = end };

	if (wait->kind == WKL_STALL_DELAY)
		wait->own_time += own_time_in(search, wait->cpu, window);
}

static bool report(struct search *search, struct wkl_stall wait)
{
	return !wait.is_selected || wait.is_ambiguous || wait.end <= wait.start ||
	       wkl_array_append(&search->found->list, wait);
}

/* Any CPU may have lacked the events that ended it. What /proc showed needs none at the start. */
static bool may_have_ended_unseen(const struct search *search, const struct wkl_stall *wait)
{
	return wait->start <= search->lost_until ||
	       (wait->start < search->all_started && !wait->began_earlier);
}

/* With @p is_confirmed, a clip has gone by in which the thread did nothing. */
static bool keep_open(struct search *search, struct wkl_stall wait, bool is_confirmed)
{
	if (wkl_map_get(&search->open_tids, wait.tid))
		return true;

	bool is_dropped = may_have_ended_unseen(search, &wait);

	search->waits->doubts_blocked |= wait.kind == WKL_STALL_BLOCKED &&
					 (is_dropped || (wait.is_ambiguous && is_confirmed));
	if (is_dropped)
		return true;
	wait.is_open = true;
	add_own_time(search, &wait, search->clip->window.to);
	if (is_confirmed || search->is_last)
		wait.end = MAX(wait.end, certain_until(search, &wait));
	return wkl_array_append(&search->open.list, wait) &&
	       wkl_map_put(&search->open_tids, wait.tid, true) && report(search, wait);
}

static bool is_listed(const struct wkl_snapshot *snapshot, size_t count, int32_t tid)
{
	size_t place = wkl_count_before(snapshot->stuck.items, count, tid, tid);

	return place < count && snapshot->stuck.items[place].tid == tid;
}

/* Each CPU that the thread may be queued on was idle at this time, or later. */
static int64_t passed_over_at(const struct search *search, const struct wkl_stall *wait)
{
	int64_t time = cpu_of(search, wait).idle_at;

	if (!search->shows_moves)
		WKL_FOR_EACH (cpu, &search->waits->cpus)
			time = MIN(time, cpu->idle_at);
	return time;
}

/* Of one that has had no event: /proc tells, or a CPU would have run it by now. */
static bool is_surely_blocked(const struct search *search, const struct wkl_stall *wait)
{
	const struct wkl_trace *trace = search->clip->trace;

	if (!trace || wait->kind != WKL_STALL_BLOCKED)
		return false;

	const struct wkl_snapshot *snapshot = trace->source->snapshot;

	return (snapshot && is_listed(snapshot, snapshot->stuck.count, wait->tid)) ||
	       passed_over_at(search, wait) - wait->start > LONGEST_THROTTLING;
}

static void make_delay(const struct search *search, struct wkl_stall *wait)
{
	wait->kind = WKL_STALL_DELAY;
	wait->condition = wkl_watch_condition_for(search->waits->conditions, wait->kind, NULL);
	wait->is_ambiguous = false;
}

/* Of a thread that has neither run nor been woken in this clip. */
static bool prolong(struct search *search, struct wkl_stall wait)
{
	uint32_t move = wkl_map_get(&search->moves, wait.tid);

	// Only a thread that has been woken is moved.
	if (move && wait.is_ambiguous)
		make_delay(search, &wait);
	if (move && wait.kind == WKL_STALL_BLOCKED)
		return true;
	wait.cpu = move ? (int32_t)move - 1 : wait.cpu;
	wait.is_ambiguous &= !is_surely_blocked(search, &wait);
	return keep_open(search, wait, true);
}

static bool carry_over(struct search *search, struct wkl_stall wait)
{
	uint32_t thread = wkl_map_get(&search->threads, wait.tid);

	if (!thread)
		return prolong(search, wait);

	struct history *history = &search->histories.items[thread];
	struct wait rest = { .end = history->first_time,
			     .cpu = history->first_cpu,
			     .finish = history->first };

	// This clip has its start too, but perhaps not what came just before that.
	if (history->open.start == wait.start) {
		wait.cpu = history->open.cpu;
		return keep_open(search, wait, false);
	}
	if (wait.is_ambiguous && history->first == WKL_TRANSITION_SWITCH_IN)
		make_delay(search, &wait);
	// The early waking may have ended it, and a later one have found the thread on a CPU.
	if (wait.is_ambiguous && search->hides_idle_exits) {
		if (history->longest[wait.kind].start == wait.start)
			history->longest[wait.kind].end = 0;
		return true;
	}
	// A thread that is preempted as it goes to sleep can still be woken, and goes on waiting.
	if (wait.after_preemption && history->after_first.end) {
		rest = history->after_first;
		wait.cpu = rest.cpu;
		if (rest.finish == WKL_TRANSITION_TRACE)
			return keep_open(search, wait, false);
	}
	wait.is_open = wait.is_ambiguous = false;
	wait.cpu = wait.kind == WKL_STALL_DELAY ? rest.cpu : wait.cpu;
	wait.end = has_seen_end(search, wait.kind, rest.finish) ? rest.end : 0;
	add_own_time(search, &wait, wait.end);
	return may_have_ended_unseen(search, &wait) || report(search, wait);
}

static struct wkl_stall stall_of(const struct search *search, uint32_t thread,
				 enum wkl_stall_kind kind, struct wait wait)
{
	struct wkl_stall stall = {
		.kind = kind,
		.condition = wkl_watch_condition_for(search->waits->conditions, kind, NULL),
		.start = wait.start,
		.end = wait.end,
		.own_time = wait.own_time,
		.cpu = wait.cpu,
		.after_preemption = wait.begin == WKL_TRANSITION_PREEMPTION,
		.began_earlier = search->model->threads.items[thread].stuck,
	};

	wkl_feed_clip_identify(search->clip, search->model, thread, &stall);
	return stall;
}

static bool conclude(struct search *search, uint32_t thread)
{
	const struct history *history = &search->histories.items[thread];
	const struct wkl_trace *trace = search->clip->trace;
	struct wait open = history->open;

	for (int kind = 0; kind < WAIT_KINDS; kind++)
		if (history->longest[kind].end &&
		    !report(search, stall_of(search, thread, kind, history->longest[kind])))
			return false;
	// Where only some threads are recorded, another may have ended it.
	if (!open.end || trace->source->facts.per_task || trace->survey.filtered)
		return true;
	open.end = open.start;

	struct wkl_stall wait = stall_of(search, thread, history->open_kind, open);

	wait.is_ambiguous = history->is_ambiguous;
	return keep_open(search, wait, false);
}

static struct wkl_error *run_model(struct search *search)
{
	struct wkl_feed_clip *clip = search->clip;
	struct wkl_model_options options = { .states = WKL_ALL_STATES,
					     .layers = 1U << WKL_LAYER_MIGRATION,
					     .idle_runs = true,
					     .cgroups = clip->selection_options->cgroup };
	const struct wkl_observer observer = { .context = search, .take = take_intervals };
	size_t cpus = clip->trace->source->facts.cpu_count;

	WKL_TRY_ALLOC(wkl_array_extend(&search->waits->cpus, cpus));
	WKL_FOR_EACH (cpu, &search->waits->cpus)
		options.doubts_idle |= !cpu->shows_idle_exits;
	WKL_TRY(wkl_trace_new_model(clip->trace, &options, &search->model));
	WKL_TRY(wkl_trace_run(clip->trace, search->model, &observer, 1));
	WKL_TRY(wkl_feed_clip_note_selection(clip, search->model));
	WKL_FOR_EACH (loss, &clip->trace->source->losses)
		search->lost_until = MAX(search->lost_until, loss->end);
	// Events are missing that no loss accounts for.
	if (search->model->contradictions || clip->trace->tally.skipped)
		search->lost_until = clip->window.to;
	for (uint32_t i = search->model->threads.count; --i > WKL_IDLE;) {
		const struct history *history = &search->histories.items[i];
		const struct wkl_thread *thread = &search->model->threads.items[i];

		if (history->is_seen && !thread->stuck)
			WKL_TRY_ALLOC(wkl_map_put(&search->threads, history->first_tid, i) &&
				      (wkl_map_get(&search->threads, thread->tid) ||
				       wkl_map_put(&search->threads, thread->tid, i)));
	}
	return NULL;
}

struct wkl_error *wkl_long_waits_find(struct wkl_long_waits *waits, struct wkl_feed_clip *clip,
				      int64_t since, bool is_last, struct wkl_stalls *found)
{
	WKL_AUTO_CLEAR(search)
	struct search search = { .waits = waits,
				 .clip = clip,
				 .since = since,
				 .is_last = is_last,
				 .found = found,
				 .all_started = wkl_feed_all_started(clip->feed) };

	waits->doubts_blocked = false;
	WKL_FOR_EACH (loss, &clip->feed->losses)
		if (loss->start < clip->window.to)
			search.lost_until = MAX(search.lost_until, loss->end);
	WKL_TRY(clip->trace ? run_model(&search) : NULL);
	search.shows_moves = wkl_recorded_kinds(clip->feed->description) & WKL_KIND(MIGRATION);
	WKL_FOR_EACH (cpu, &waits->cpus)
		search.hides_idle_exits |= cpu->entered_unseen && !cpu->shows_idle_exits;
	WKL_FOR_EACH (wait, &waits->open.list)
		WKL_TRY_ALLOC(carry_over(&search, *wait));
	for (uint32_t thread = WKL_IDLE + 1; thread < search.histories.count; thread++)
		WKL_TRY_ALLOC(conclude(&search, thread));
	wkl_stalls_clear(&waits->open);
	waits->open = search.open;
	search.open = (struct wkl_stalls){ 0 };
	return NULL;
}

struct wkl_error *wkl_long_waits_list_stuck(const struct wkl_long_waits *waits, int64_t from,
					    struct wkl_snapshot *snapshot)
{
	size_t listed = snapshot->stuck.count;

	WKL_FOR_EACH (wait, &waits->open.list) {
		if (wait->kind != WKL_STALL_BLOCKED || wait->is_ambiguous ||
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

void wkl_long_waits_clear(struct wkl_long_waits *waits)
{
	wkl_stalls_clear(&waits->open);
	wkl_array_clear(&waits->cpus);
}
