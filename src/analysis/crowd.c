#include "analysis/crowd.h"

#include "analysis/holder.h"
#include "analysis/standings.h"

#include <math.h>

/* A slice costs the tally a few times as much as reading it through does. */
#define LENGTH_PER_DIFFERENCE 4
/* So many like rows pay for bringing the tally to the first. */
#define MIN_RUN 16
/* Of a row, so that no sum overflows. */
#define MAX_LENGTH 0x1p60

/** A row in the order of answering. */
struct stop {
	struct wkl_crowd_row *row;
	/** The CPU of its longest queueing, and from its first to its last. */
	int16_t cpu;
	int64_t start, end;
	double length;
};

/** A moment at which one row has more or fewer waiters in a queue than another. */
struct step {
	int64_t time;
	int16_t cpu;
	bool inferred;
	int8_t waiters;
};

struct difference {
	struct wkl_queueing stretch;
	int64_t waiters;
};

struct pool {
	/** By thread and name. */
	struct wkl_standings members;
	uint32_t names, processes;
	int64_t of_side_threads;
};

struct tally {
	struct wkl_waits *waits;
	struct wkl_holder_finder finder;
	/** The row that it is of, or NULL. */
	const struct wkl_crowd_row *row;
	int64_t held, unknown;
	struct wkl_standings threads, cgroups, pool_times;
	WKL_ARRAY(struct pool) pools;
	struct wkl_map pool_places;
	/** By a pool's place, and a name or a PID. */
	struct wkl_standings names, processes;
	WKL_ARRAY(struct wkl_holds) holds_by_thread;

	/* Scratch space. */
	WKL_ARRAY(struct stop) stops;
	WKL_ARRAY(struct step) steps;
	WKL_ARRAY(struct difference) differences;
	struct wkl_holds holds;
};

static void tally_clear(struct tally *tally)
{
	wkl_holder_finder_clear(&tally->finder);
	wkl_standings_clear(&tally->threads);
	wkl_standings_clear(&tally->cgroups);
	wkl_standings_clear(&tally->pool_times);
	wkl_standings_clear(&tally->names);
	wkl_standings_clear(&tally->processes);
	WKL_FOR_EACH (pool, &tally->pools)
		wkl_standings_clear(&pool->members);
	wkl_array_clear(&tally->pools);
	wkl_map_clear(&tally->pool_places);
	WKL_FOR_EACH (holds, &tally->holds_by_thread)
		wkl_holds_clear(holds);
	wkl_array_clear(&tally->holds_by_thread);
	wkl_array_clear(&tally->stops);
	wkl_array_clear(&tally->steps);
	wkl_array_clear(&tally->differences);
	wkl_holds_clear(&tally->holds);
}

WKL_DEFINE_ORDER(compare_starts, struct stop, WKL_RISING(cpu) ?: WKL_RISING(start) ?: WKL_RISING(row))
WKL_DEFINE_ORDER(compare_ends, struct stop, WKL_RISING(cpu) ?: WKL_RISING(end) ?: WKL_RISING(row))
WKL_DEFINE_ORDER(compare_steps, struct step, WKL_RISING(cpu) ?: WKL_RISING(inferred) ?: WKL_RISING(time))

static struct stop stop_for(struct wkl_crowd_row *row)
{
	struct stop stop = { .row = row, .start = INT64_MAX, .end = INT64_MIN };
	int64_t longest = 0;

	WKL_FOR_EACH (queueing, &row->queueings) {
		int64_t length = MAX(queueing->end - queueing->start, 0);

		if (length > longest) {
			longest = length;
			stop.cpu = queueing->cpu;
		}
		stop.start = MIN(stop.start, queueing->start);
		stop.end = MAX(stop.end, queueing->end);
		stop.length += (double)length;
	}
	return stop;
}

/* Of n rows, the square root that start together are taken as they end. */
static bool order_stops(struct tally *tally, const struct wkl_crowd *crowd)
{
	WKL_FOR_EACH (row, &crowd->rows) {
		struct stop stop = stop_for(row);

		if (stop.length > 0 && stop.length < MAX_LENGTH &&
		    !wkl_array_append(&tally->stops, stop))
			return false;
	}
	wkl_array_sort(&tally->stops, compare_starts);

	size_t count = tally->stops.count, together = (size_t)sqrt((double)count);

	for (size_t first = 0; first < count; first += together)
		qsort(tally->stops.items + first, MIN(together, count - first), sizeof(struct stop),
		      compare_ends);
	return true;
}

static bool add_steps(struct tally *tally, const struct wkl_crowd_row *row, int8_t waiters)
{
	WKL_FOR_EACH (queueing, &row->queueings) {
		struct step start = { .time = queueing->start,
				      .cpu = queueing->cpu,
				      .inferred = queueing->inferred,
				      .waiters = waiters },
			    end = start;

		end.time = queueing->end;
		end.waiters = (int8_t)-waiters;
		if (start.time < end.time && !(wkl_array_append(&tally->steps, start) &&
					       wkl_array_append(&tally->steps, end)))
			return false;
	}
	return true;
}

/* @p from may be NULL. */
static bool list_differences(struct tally *tally, const struct wkl_crowd_row *from,
			     const struct wkl_crowd_row *to)
{
	int64_t waiters = 0;

	tally->steps.count = tally->differences.count = 0;
	if ((from && !add_steps(tally, from, -1)) || !add_steps(tally, to, 1))
		return false;
	wkl_array_sort(&tally->steps, compare_steps);
	for (size_t i = 0; i + 1 < tally->steps.count; i++) {
		const struct step *step = &tally->steps.items[i];
		const struct difference difference = { .stretch = { .start = step->time,
								    .end = step[1].time,
								    .cpu = step->cpu,
								    .inferred = step->inferred },
						       .waiters = waiters += step->waiters };

		if (waiters && step->time < step[1].time &&
		    !wkl_array_append(&tally->differences, difference))
			return false;
	}
	return true;
}

static double length_of_differences(const struct tally *tally)
{
	double length = 0;

	WKL_FOR_EACH (difference, &tally->differences)
		length += (double)(difference->stretch.end - difference->stretch.start);
	return length;
}

static bool add_to_thread(struct tally *tally, const struct wkl_hold *hold)
{
	struct wkl_holds *holds = &tally->holds_by_thread.items[hold->thread];

	if (!wkl_holds_add(holds, *hold))
		return false;
	wkl_holds_merge(holds);
	return wkl_standings_add(&tally->threads, hold->thread, hold->time);
}

/* Keeps @p count, of some of the keys, in step with that of all. */
static bool add_counting(struct wkl_standings *standings, uint64_t key, int64_t time,
			 uint32_t *count)
{
	uint32_t before = standings->count;
	bool is_added = wkl_standings_add(standings, key, time);

	*count += standings->count - before;
	return is_added;
}

/* The hold's time is negative if it leaves the tally. */
static bool add_hold(struct tally *tally, const struct wkl_hold *hold)
{
	const struct wkl_graph_thread *thread = &tally->waits->graph->threads[hold->thread];
	uint64_t pool_key = wkl_pool_key(tally->waits, hold->thread, hold->name);
	struct pool *pool = wkl_find_or_append(&tally->pools, &tally->pool_places, pool_key,
					       (struct pool){ 0 });

	if (!pool)
		return false;

	uint64_t place = (uint64_t)(pool - tally->pools.items) << 32;

	tally->held += hold->time;
	pool->of_side_threads += thread->pid != thread->tid ? hold->time : 0;
	return add_to_thread(tally, hold) &&
	       wkl_standings_add(&tally->cgroups, thread->cgroup, hold->time) &&
	       wkl_standings_add(&tally->pool_times, pool_key, hold->time) &&
	       wkl_standings_add(&pool->members, (uint64_t)hold->thread << 32 | hold->name,
				 hold->time) &&
	       add_counting(&tally->names, place | hold->name, hold->time, &pool->names) &&
	       add_counting(&tally->processes, place | (uint32_t)thread->pid, hold->time,
			    &pool->processes);
}

static bool move_tally(struct tally *tally, const struct wkl_crowd_row *to)
{
	if (!list_differences(tally, tally->row, to))
		return false;
	tally->row = to;
	WKL_FOR_EACH (difference, &tally->differences) {
		wkl_holds_empty(&tally->holds);
		if (!wkl_find_holds(&tally->finder, &difference->stretch, 1, &tally->holds))
			return false;
		WKL_FOR_EACH (hold, &tally->holds.list) {
			hold->time *= difference->waiters;
			tally->unknown += hold->kind == WKL_HOLD_UNKNOWN ? hold->time : 0;
			if (hold->kind == WKL_HOLD_THREAD && !add_hold(tally, hold))
				return false;
		}
	}
	return true;
}

static struct wkl_party leading_party(const struct tally *tally)
{
	struct wkl_standing leader = wkl_standings_leader(&tally->pool_times);
	const struct pool *pool =
		&tally->pools.items[wkl_map_get(&tally->pool_places, leader.key) - 1];
	struct wkl_standing member = wkl_standings_leader(&pool->members);

	return (struct wkl_party){ .thread = member.key >> 32,
				   .name = member.key,
				   .threads = pool->members.count,
				   .names_differ = pool->names > 1,
				   .pids_differ = pool->processes > 1,
				   .has_side_threads = pool->of_side_threads,
				   .time = leader.time,
				   .total = tally->held,
				   .most = member.time };
}

/* That of the longest hold of the party's thread under its name. */
static int16_t priority_of(const struct tally *tally, const struct wkl_party *party)
{
	struct wkl_hold longest = { 0 };

	WKL_FOR_EACH (hold, &tally->holds_by_thread.items[party->thread].list)
		if (hold->name == party->name && hold->time >= longest.time)
			longest = *hold;
	return longest.priority;
}

static void answer(struct tally *tally, const struct stop *stop)
{
	struct wkl_crowd_row *row = stop->row;
	struct wkl_standing thread = wkl_standings_leader(&tally->threads),
			    cgroup = wkl_standings_leader(&tally->cgroups);
	double idle = stop->length - (double)(tally->held + tally->unknown);

	// Only the row's own waits tell what its idle time was.
	if (!thread.time || idle >= (double)thread.time || tally->unknown > tally->held)
		return;
	row->is_answered = true;
	row->longest = wkl_holds_longest(&tally->holds_by_thread.items[thread.key]);
	row->cpu.party = leading_party(tally);
	row->cpu.priority = priority_of(tally, &row->cpu.party);
	row->cpu.cgroup = cgroup.key;
	row->cpu.in_cgroup = cgroup.time;
}

static bool answer_run(struct tally *tally, size_t first, size_t end)
{
	for (size_t i = first; i < end && end - first >= MIN_RUN; i++) {
		if (!move_tally(tally, tally->stops.items[i].row))
			return false;
		answer(tally, &tally->stops.items[i]);
	}
	return true;
}

bool wkl_crowd_answer(struct wkl_crowd *crowd, struct wkl_waits *waits)
{
	WKL_AUTO_CLEAR(tally)
	struct tally tally = { .waits = waits, .finder = wkl_graph_holder_finder(waits->graph) };
	size_t first = 0;

	if (crowd->rows.count < WKL_MIN_CROWD)
		return true;
	if (!wkl_array_extend(&tally.holds_by_thread, waits->graph->thread_count) ||
	    !order_stops(&tally, crowd))
		return false;
	for (size_t i = 1; i < tally.stops.count; i++) {
		const struct stop *stop = &tally.stops.items[i];

		if (!list_differences(&tally, stop[-1].row, stop->row))
			return false;
		if (length_of_differences(&tally) * LENGTH_PER_DIFFERENCE <= stop->length)
			continue;
		if (!answer_run(&tally, first, i))
			return false;
		first = i;
	}
	return answer_run(&tally, first, tally.stops.count);
}

void wkl_crowd_clear(struct wkl_crowd *crowd)
{
	WKL_FOR_EACH (row, &crowd->rows)
		wkl_array_clear(&row->queueings);
	wkl_array_clear(&crowd->rows);
}
