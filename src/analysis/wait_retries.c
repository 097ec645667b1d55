/*
 * Finds locks that are retried on a timer, where no futex shows them. No wakeup leads to the holder
 * of such a lock. What shows is that the threads of a pool are never all asleep, though by chance
 * they often would be; and that they wake each other, or mostly wake only to sleep again.
 */

#include "analysis/wait_passes.h"

struct retrier {
	uint32_t pool, thread;
	/** Its timeouts, those that only another followed, and the waits that its pool ended. */
	uint32_t timeouts, probes, hand_overs;
	/** The timeouts that it ended by waking one of its pool. */
	uint32_t releases;
	/** Of the moments measured. */
	uint32_t present, asleep;
	/** It parks as a runtime's idle threads do. */
	bool parks;
};

static bool is_timeout(const struct wkl_wait *wait)
{
	return wait->cause == WKL_CAUSE_SLEEP && !wait->presumed && !wait->target;
}

/* A thread that sleeps with a lock held excludes the others too, but wakes one as it ends. */
static bool ends_in_release(const struct wkl_waits *waits, uint32_t thread,
			    const struct wkl_wait *wait)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	uint32_t next = wkl_replies_before(waits, thread, wait->end);
	const struct wkl_reply *reply = own->replies + next;

	return next < own->reply_count &&
	       reply->time - wait->end < wkl_wait_length(wait) / WKL_BRIEF_DIVISOR &&
	       wkl_wait_ended_by(waits, reply)->start < wait->end &&
	       wkl_pool_of(waits, reply->waiter) == wkl_pool_of(waits, thread);
}

static struct retrier describe(const struct wkl_waits *waits, uint32_t thread)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	struct retrier retrier = { .pool = wkl_pool_of(waits, thread), .thread = thread };
	int64_t longest_stint = 0, awake_since = WKL_NO_TIME;

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (wait->uninterruptible || wait->state == WKL_PATH_RUNNABLE)
			continue;
		if (awake_since != WKL_NO_TIME)
			longest_stint = MAX(longest_stint, wait->start - awake_since);
		awake_since = wait->end;
	}
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		retrier.hand_overs += wait->waker != WKL_IDLE && wait->state == WKL_PATH_BLOCKED &&
				      wkl_pool_of(waits, wait->waker) == retrier.pool;
		retrier.parks |= wait->side == WKL_SIDE_SERVER &&
				 wait->resolved->call_kind == WKL_CALL_FUTEX;
		if (!is_timeout(wait))
			continue;
		retrier.timeouts++;
		retrier.releases += ends_in_release(waits, thread, wait);
		retrier.probes += wait + 1 < own->items + own->count && is_timeout(wait + 1) &&
				  wait[1].start - wait->end < longest_stint / WKL_MAX_IMBALANCE;
	}
	return retrier;
}

enum doing {
	ABSENT,
	AWAKE,
	TIMING_OUT,
	ASLEEP,
};

static enum doing doing_at(const struct wkl_waits *waits, uint32_t thread, int64_t time)
{
	const struct wkl_graph_thread *facts = &waits->graph->threads[thread];
	const struct wkl_wait *wait = wkl_wait_before(waits, thread, time);

	if (time < facts->born || time > facts->died)
		return ABSENT;
	if (!wait || wait->end < time || wait->uninterruptible || wait->state == WKL_PATH_RUNNABLE)
		return AWAKE;
	return is_timeout(wait) ? TIMING_OUT : ASLEEP;
}

static bool exclude_each_other(const struct wkl_waits *waits, struct retrier *members, size_t count)
{
	int64_t from = INT64_MAX, to = INT64_MIN;
	double timing_out = 0, all_asleep = 0, by_chance = 1, most_asleep = 0;

	for (size_t i = 0; i < count; i++) {
		from = MIN(from, waits->graph->threads[members[i].thread].born);
		to = MAX(to, waits->graph->threads[members[i].thread].died);
	}
	for (int moment = 0; moment < WKL_EXCLUSION_MOMENTS; moment++) {
		int64_t time = from + (int64_t)((double)(to - from) * (moment + 0.5) /
						WKL_EXCLUSION_MOMENTS);
		unsigned counts[ASLEEP + 1] = { 0 };

		for (size_t i = 0; i < count; i++) {
			enum doing doing = doing_at(waits, members[i].thread, time);

			counts[doing]++;
			members[i].present += doing != ABSENT;
			members[i].asleep += doing >= TIMING_OUT;
		}
		timing_out += counts[TIMING_OUT];
		all_asleep += counts[AWAKE] ? 0 : counts[TIMING_OUT];
	}
	// By chance, the others sleep as much during one's timeouts as at any time.
	for (size_t i = 0; i < count; i++) {
		double asleep = (double)members[i].asleep / MAX(members[i].present, 1);

		by_chance *= asleep;
		most_asleep = MAX(most_asleep, asleep);
	}
	by_chance = most_asleep ? by_chance / most_asleep : 0;
	return timing_out && by_chance >= WKL_MIN_CHANCE &&
	       all_asleep / timing_out * WKL_EXCLUSION_FACTOR <= by_chance;
}

static void judge_pool(struct wkl_waits *waits, struct retrier *members, size_t count)
{
	uint64_t timeouts = 0, probes = 0, hand_overs = 0, releases = 0;

	for (size_t i = 0; i < count; i++) {
		timeouts += members[i].timeouts;
		probes += members[i].probes;
		hand_overs += members[i].hand_overs;
		releases += members[i].releases;
	}
	if (count < 2 || count > WKL_MAX_RETRIERS || releases > hand_overs / 2 ||
	    (probes < timeouts / 2 && hand_overs < timeouts / WKL_MAX_IMBALANCE + 1) ||
	    !exclude_each_other(waits, members, count))
		return;
	for (size_t i = 0; i < count; i++) {
		WKL_FOR_EACH_WAIT (wait, waits, members[i].thread) {
			if (!is_timeout(wait))
				continue;
			wait->cause = WKL_CAUSE_LOCK;
			wait->target =
				wkl_pool_target(waits, WKL_TARGET_POOL_LOCK, members[i].thread);
			wait->retried = true;
			wait->seen = false;
		}
	}
}

WKL_DEFINE_ORDER(compare_retriers, struct retrier, WKL_RISING(pool) ?: WKL_RISING(thread))

struct retriers {
	struct retrier *items;
	size_t count, capacity;
};

static void find_retrier(struct wkl_waits *waits, void *context, uint32_t thread)
{
	if (waits->threads.items[thread].in_kernel ||
	    waits->pools.list.items[wkl_pool_of(waits, thread)].size < 2)
		return;

	struct retrier retrier = describe(waits, thread);
	struct retriers *retriers = context;

	if (retrier.timeouts < WKL_MIN_REPEATS || retrier.parks)
		return;
	pthread_mutex_lock(waits->lock);
	waits->failed |= !wkl_array_append(retriers, retrier);
	pthread_mutex_unlock(waits->lock);
}

void wkl_find_retried_locks(struct wkl_waits *waits)
{
	struct retriers retriers = { 0 };

	wkl_for_threads_with(waits, WKL_HAS_TIMEOUTS, find_retrier, &retriers);
	wkl_array_sort(&retriers, compare_retriers);
	for (size_t first = 0, end = 0; first < retriers.count; first = end) {
		while (end < retriers.count &&
		       retriers.items[end].pool == retriers.items[first].pool)
			end++;
		judge_pool(waits, retriers.items + first, end - first);
	}
	wkl_array_clear(&retriers);
}
