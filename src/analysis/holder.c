#include "analysis/holder.h"

#include "analysis/heuristics.h"
#include "base/runs.h"

#include <math.h>

/** The start or the end of a queueing. */
struct wkl_queue_change {
	int64_t time;
	const struct wkl_queueing *queueing;
	/** Its CPU, and whether that is inferred. */
	int32_t queue;
	bool is_end;
};

/** A thread's time in a shared stretch and in the rest of one wait, if their rounds are current. */
struct wkl_holder_tally {
	int64_t shared, own;
	uint64_t shared_round, own_round;
	/** 1 + the place of its last hold in the shared stretch. */
	size_t last;
};

/** Goes back in time along one CPU. */
struct sweep {
	struct wkl_holder_finder *finder;
	struct wkl_holds *holds;
	int16_t cpu;
	bool inferred;
	int64_t time, waiters;
	/** So far, while anybody waited. */
	int64_t idle;
};

static const struct wkl_cpu_slice *slice_in_graph(void *graph, int cpu, int64_t time)
{
	return wkl_graph_slice_before(graph, cpu, time);
}

static struct wkl_dated_name name_in_graph(void *graph, uint32_t thread, int64_t time)
{
	return wkl_graph_name_before(graph, thread, time);
}

struct wkl_holder_finder wkl_graph_holder_finder(struct wkl_graph *graph)
{
	return (struct wkl_holder_finder){ .slice_before = slice_in_graph,
					   .name_before = name_in_graph,
					   .context = graph };
}

void wkl_holder_finder_clear(struct wkl_holder_finder *finder)
{
	wkl_array_clear(&finder->changes);
	wkl_array_clear(&finder->idle);
	wkl_array_clear(&finder->places);
	wkl_array_clear(&finder->tallies);
}

static struct wkl_hold nobodys_hold(const struct sweep *sweep, enum wkl_hold_kind kind)
{
	return (struct wkl_hold){ .thread = WKL_IDLE,
				  .name = WKL_NO_TEXT,
				  .priority = WKL_NO_PRIORITY,
				  .cpu = sweep->cpu,
				  .kind = kind,
				  .inferred = sweep->inferred };
}

static bool add_hold(struct sweep *sweep, const struct wkl_hold *hold)
{
	struct wkl_holder_finder *finder = sweep->finder;

	return wkl_array_extend(&finder->places, (size_t)hold->thread + 1) &&
	       wkl_holds_add_at(sweep->holds, &finder->places.items[hold->thread], hold);
}

/* Charges the time back to @p start. */
static bool charge(struct sweep *sweep, struct wkl_hold *hold, int64_t start)
{
	if (__builtin_mul_overflow(sweep->time - start, sweep->waiters, &hold->time))
		hold->time = INT64_MAX;
	sweep->time = start;
	return add_hold(sweep, hold);
}

static bool sweep_back_to(struct sweep *sweep, int64_t start)
{
	struct wkl_holder_finder *finder = sweep->finder;

	while (sweep->waiters && sweep->time > start) {
		const struct wkl_cpu_slice *slice =
			finder->slice_before(finder->context, sweep->cpu, sweep->time);
		struct wkl_hold hold = nobodys_hold(sweep, WKL_HOLD_UNKNOWN);

		if (!slice || slice->end < sweep->time) {
			if (!charge(sweep, &hold, slice ? MAX(slice->end, start) : start))
				return false;
			continue;
		}

		int64_t since = MAX(slice->start, start);

		if (slice->thread == WKL_IDLE) {
			sweep->idle += sweep->time - since;
			sweep->time = since;
			continue;
		}

		struct wkl_dated_name name =
			finder->name_before(finder->context, slice->thread, sweep->time);

		hold.kind = WKL_HOLD_THREAD;
		hold.thread = slice->thread;
		hold.name = name.text;
		hold.priority = slice->priority;
		if (!charge(sweep, &hold, MAX(since, name.since)))
			return false;
	}
	sweep->time = start;
	return true;
}

static bool charge_idle(struct sweep *sweep, int64_t idle)
{
	struct wkl_hold hold = nobodys_hold(sweep, idle < WKL_MAX_IDLE_EXIT ? WKL_HOLD_IDLE_WAKE_UP
									    : WKL_HOLD_IDLE);

	hold.time = idle;
	return add_hold(sweep, &hold);
}

static int compare_queues(const struct wkl_queueing *a, const struct wkl_queueing *b)
{
	return WKL_COMPARE(a->cpu, b->cpu) ?: WKL_COMPARE(a->inferred, b->inferred);
}

/* By sweep, and in each the latest first. */
static bool comes_first(const struct wkl_queue_change *a, const struct wkl_queue_change *b)
{
	return (a->queue < b->queue) | ((a->queue == b->queue) & (a->time > b->time));
}

WKL_DEFINE_RUN_SORT(sort_changes, struct wkl_queue_change, comes_first)

static struct sweep start_sweep(struct wkl_holder_finder *finder, struct wkl_holds *holds,
				const struct wkl_queueing *queue)
{
	return (struct sweep){
		.finder = finder, .holds = holds, .cpu = queue->cpu, .inferred = queue->inferred
	};
}

static bool list_changes(struct wkl_holder_finder *finder, const struct wkl_queueing *queueings,
			 size_t count)
{
	struct wkl_queue_change *change;

	if (!wkl_array_reserve(&finder->changes, 2 * count))
		return false;
	finder->changes.count = 0;
	for (const struct wkl_queueing *each = queueings; count--; each++) {
		if (each->start >= each->end)
			continue;
		change = &finder->changes.items[finder->changes.count];
		change[0] = change[1] =
			(struct wkl_queue_change){ .time = each->start,
						   .queueing = each,
						   .queue = 2 * each->cpu + each->inferred };
		change[0].time = each->end;
		change[0].is_end = true;
		finder->changes.count += 2;
	}
	return sort_changes(finder->changes.items, finder->changes.count);
}

bool wkl_find_holds(struct wkl_holder_finder *finder, const struct wkl_queueing *queueings,
		    size_t count, struct wkl_holds *holds)
{
	struct sweep sweep = { 0 };

	if (!list_changes(finder, queueings, count) || !wkl_array_extend(&finder->idle, count))
		return false;
	WKL_FOR_EACH (change, &finder->changes) {
		int64_t *idle_at_end = &finder->idle.items[change->queueing - queueings];

		if (!sweep.waiters)
			sweep = start_sweep(finder, holds, change->queueing);
		if (!sweep_back_to(&sweep, change->time))
			return false;
		sweep.waiters += change->is_end ? 1 : -1;
		if (change->is_end)
			*idle_at_end = sweep.idle;
		else if (!charge_idle(&sweep, sweep.idle - *idle_at_end))
			return false;
	}
	return true;
}

struct wkl_error *wkl_find_interval_holder(struct wkl_graph *graph, uint32_t thread,
					   const struct wkl_thread_interval *wait,
					   struct wkl_hold *longest)
{
	WKL_AUTO_CLEAR(wkl_holder_finder)
	struct wkl_holder_finder finder = wkl_graph_holder_finder(graph);
	WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds holds = { 0 };

	for (int64_t time = wait->end; time > wait->start;) {
		struct wkl_queueing part = wkl_graph_queueing_before(graph, thread, wait, time);

		WKL_TRY_ALLOC(wkl_find_holds(&finder, &part, 1, &holds));
		time = part.start;
	}
	*longest = wkl_holds_longest(&holds);
	return NULL;
}

/** A wait, with the part of it that is read together with those of others. */
struct member {
	struct wkl_cpu_wait *wait;
	const struct wkl_queueing *main;
};

struct linked_hold {
	struct wkl_hold hold;
	/** 1 + the place of the same thread's hold before it. */
	size_t earlier;
};

/*
 * Waits that joined one queue at about the same time all span the stretch from the last joining
 * on. They are taken as they end, so that stretch only grows, and each reads only its own rest.
 */
struct group {
	struct wkl_holder_finder *finder;
	uint64_t round;
	int64_t start, end, idle;
	WKL_ARRAY(struct linked_hold) holds;
	/** Who has held the stretch longest, or WKL_IDLE. */
	uint32_t leader;
	/** Of all threads in it, and of nobody. */
	int64_t held;
	struct wkl_hold unknown;
	struct wkl_holds scratch;
};

static void group_clear(struct group *group)
{
	wkl_array_clear(&group->holds);
	wkl_holds_clear(&group->scratch);
}

/* Its time in the wait of the latest round. */
static int64_t time_held(const struct group *group, uint32_t thread)
{
	const struct wkl_holder_tally *tally = &group->finder->tallies.items[thread];

	return (tally->shared_round == group->round ? tally->shared : 0) +
	       (tally->own_round == group->finder->round ? tally->own : 0);
}

/* A tie goes to the first thread, as in wkl_holds_longest(). */
static uint32_t longer_holder(const struct group *group, uint32_t a, uint32_t b)
{
	return (WKL_COMPARE(time_held(group, a), time_held(group, b)) ?: WKL_COMPARE(b, a)) > 0 ? a
												: b;
}

/* Adds a stretch of a part to the scratch holds, but only counts its idle time. */
static bool read_stretch(struct group *group, const struct wkl_queueing *part, int64_t start,
			 int64_t end, struct sweep *sweep)
{
	struct wkl_holder_finder *finder = group->finder;

	*sweep = start_sweep(finder, &group->scratch, part);
	sweep->time = end;
	sweep->waiters = 1;
	return sweep_back_to(sweep, start) &&
	       wkl_array_extend(&finder->tallies, MAX(finder->places.count, 1));
}

static bool extend_stretch(struct group *group, const struct wkl_queueing *part)
{
	struct sweep sweep;

	group->finder->round++;
	wkl_holds_empty(&group->scratch);
	if (!read_stretch(group, part, group->end, part->end, &sweep))
		return false;
	group->end = part->end;
	group->idle += sweep.idle;
	WKL_FOR_EACH (hold, &group->scratch.list) {
		struct wkl_holder_tally *tally = &group->finder->tallies.items[hold->thread];

		if (hold->kind == WKL_HOLD_UNKNOWN) {
			hold->time += group->unknown.time;
			group->unknown = *hold;
			continue;
		}
		if (tally->shared_round != group->round)
			*tally = (struct wkl_holder_tally){ .shared_round = group->round };
		if (!wkl_array_append(
			    &group->holds,
			    (struct linked_hold){ .hold = *hold, .earlier = tally->last }))
			return false;
		tally->last = group->holds.count;
		tally->shared += hold->time;
		group->held += hold->time;
		group->leader = longer_holder(group, hold->thread, group->leader);
	}
	return true;
}

/* Leaves in the scratch holds those of the longest thread, and those of no thread. */
static bool keep_longest_thread(struct group *group, struct wkl_cpu_wait *wait, int64_t *known)
{
	struct wkl_holds *holds = &group->scratch;
	uint64_t round = ++group->finder->round;
	uint32_t leader = group->leader;
	size_t kept = 0;

	WKL_FOR_EACH (hold, &holds->list) {
		struct wkl_holder_tally *tally = &group->finder->tallies.items[hold->thread];

		if (hold->kind != WKL_HOLD_THREAD)
			continue;
		tally->own = hold->time + (tally->own_round == round ? tally->own : 0);
		tally->own_round = round;
		*known += hold->time;
		leader = longer_holder(group, hold->thread, leader);
	}
	WKL_FOR_EACH (hold, &holds->list)
		if (hold->kind != WKL_HOLD_THREAD || hold->thread == leader)
			holds->list.items[kept++] = *hold;
	holds->list.count = kept;
	*known += group->held + wait->idle;

	const struct wkl_holder_tally *tally = &group->finder->tallies.items[leader];

	for (size_t place = tally->shared_round == group->round ? tally->last : 0;
	     place && group->holds.items; place = group->holds.items[place - 1].earlier)
		if (!wkl_holds_add(holds, group->holds.items[place - 1].hold))
			return false;
	return wkl_holds_add(holds, group->unknown);
}

static bool explain_member(struct group *group, struct member member)
{
	struct wkl_cpu_wait *wait = member.wait;
	int64_t known = 0;

	// One that ends before the stretch comes while that is still empty.
	if (member.main->end > group->end && !extend_stretch(group, member.main))
		return false;
	wkl_holds_empty(&group->scratch);
	wait->idle = 0;
	for (const struct wkl_queueing *part = wait->parts; part < wait->parts + wait->part_count;
	     part++) {
		bool is_main = part == member.main;
		struct sweep sweep;

		if (!read_stretch(group, part, part->start,
				  is_main ? MIN(part->end, group->start) : part->end, &sweep))
			return false;
		sweep.idle += is_main ? group->idle : 0;
		wait->idle += sweep.idle;
		if (!charge_idle(&sweep, sweep.idle))
			return false;
	}
	if (!keep_longest_thread(group, wait, &known))
		return false;
	wait->longest = wkl_holds_longest_of(&group->scratch, known);
	return true;
}

static int compare_starts(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return compare_queues(a->main, b->main) ?: WKL_COMPARE(a->main->start, b->main->start);
}

WKL_DEFINE_ORDER(compare_ends, struct member, WKL_RISING(main->end))

static const struct wkl_queueing *longest_part(const struct wkl_cpu_wait *wait)
{
	const struct wkl_queueing *longest = wait->parts;

	for (const struct wkl_queueing *part = longest; part < wait->parts + wait->part_count;
	     part++)
		if (part->end - part->start > longest->end - longest->start)
			longest = part;
	return longest;
}

bool wkl_find_longest_holds(struct wkl_holder_finder *finder, struct wkl_cpu_wait *waits,
			    size_t count)
{
	if (!count)
		return true;

	g_autofree struct member *members = wkl_try_new(struct member, count);
	WKL_AUTO_CLEAR(group) struct group group = { .finder = finder };
	size_t most = (size_t)sqrt((double)count);

	if (!members)
		return false;
	for (size_t i = 0; i < count; i++)
		members[i] = (struct member){ .wait = &waits[i], .main = longest_part(&waits[i]) };
	qsort(members, count, sizeof(*members), compare_starts);
	for (struct member *first = members, *after; first < members + count; first = after) {
		int64_t reach = first->main->end;

		for (after = first + 1;
		     after < members + count && (size_t)(after - first) < most &&
		     !compare_queues(first->main, after->main) && after->main->start < reach;
		     after++)
			reach = MAX(reach, after->main->end);
		group.round = ++finder->round;
		group.start = group.end = after[-1].main->start;
		group.holds.count = 0;
		group.idle = group.held = group.unknown.time = 0;
		group.leader = WKL_IDLE;
		qsort(first, after - first, sizeof(*first), compare_ends);
		for (const struct member *member = first; member < after; member++)
			if (!explain_member(&group, *member))
				return false;
	}
	return true;
}
