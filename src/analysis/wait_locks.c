/*
 * Finds locks. A mutex shows in its futex's value. Any other lock shows only in how it is used:
 * the threads that wait for it are also the ones that end those waits, each in its turn. That is
 * asked of each *suspect*: a futex or semaphore on which several threads wait, or else a pool.
 */

#include "analysis/wait_passes.h"

/* By target. */
struct suspect {
	uint32_t first_waiter;
	bool is_shared, has_other_values;
	/** Its waits, those of them that a thread ended, and the threads that deal with it. */
	uint32_t waits, woken, members;
	/** Waits that one member ended for another; and those in which it woke all others. */
	uint32_t hand_overs, broadcasts;
	/** Two of one pool wait on it; and the hand-overs in a pool, or in a lock's function. */
	bool has_peers;
	uint32_t among_peers;
	/** The waits of all its dealings, and the most that one thread was at either end of. */
	uint32_t dealt, most_dealt;
	/** The time of those waits, and of the ones that pass for a lock's. */
	double dealt_time, handed_time;
	/** A function in which it is waited for is named for a lock. */
	bool is_named;
};

/* One thread's dealings with one suspect. */
struct dealings {
	uint32_t suspect;
	uint32_t waits, wakes;
	int64_t waited, waited_for;
	/** The time in which it could have held a lock: all but its waits for other threads. */
	int64_t active;
	/** The last thread at the other end, and whether there were others. */
	uint32_t partner;
	bool has_partners;
	/** Likewise, where it waits. */
	const struct wkl_resolved_stack *place;
	bool has_places;
};

struct finder {
	struct wkl_waits *waits;
	WKL_ARRAY(struct suspect) suspects;
	struct wkl_map places;
	WKL_ARRAY(struct dealings) dealings;
	/** By thread: its pool as a suspect, once that has been asked for. */
	WKL_ARRAY(uint32_t) pools;
	/** From a suspect and a pool to one of that pool that waits on it. */
	struct wkl_map waiting_pools;
};

static void finder_clear(struct finder *finder)
{
	wkl_array_clear(&finder->suspects);
	wkl_map_clear(&finder->places);
	wkl_array_clear(&finder->dealings);
	wkl_array_clear(&finder->pools);
	wkl_map_clear(&finder->waiting_pools);
}

static bool has_object(const struct wkl_wait *wait)
{
	return wait->target && wait->cause <= WKL_CAUSE_SLEEP && !wait->uninterruptible;
}

static void survey_objects(struct finder *finder, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, finder->waits, thread) {
		struct suspect *object = &finder->suspects.items[wait->target];

		if (!has_object(wait))
			continue;
		object->is_shared |= object->waits++ && object->first_waiter != thread;
		object->first_waiter = thread;
		object->woken += wait->waker != WKL_IDLE;
		object->has_other_values |= !wait->lock_value;
	}
}

/* A condition variable's counter passes through a mutex's value too, but does not stay there. */
static void take_mutexes(struct finder *finder, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, finder->waits, thread) {
		const struct suspect *object = &finder->suspects.items[wait->target];

		if (!has_object(wait) || object->has_other_values ||
		    wkl_wait_names(finder->waits, wait, WKL_NAMES_BARRIER) ||
		    (object->woken < WKL_MIN_REPEATS &&
		     !(wait->mutex_value && wait->state != WKL_PATH_TIMER) &&
		     !wkl_wait_names(finder->waits, wait, WKL_NAMES_LOCK)))
			continue;
		wait->retried = wait->cause == WKL_CAUSE_SLEEP;
		wait->cause = WKL_CAUSE_LOCK;
		wait->seen = true;
	}
}

/* The suspect that this wait may be for, or 0. */
static uint32_t suspect_of(struct finder *finder, uint32_t thread, const struct wkl_wait *wait)
{
	struct wkl_waits *waits = finder->waits;
	enum wkl_call_kind call = wait->resolved->call_kind;

	if (wait->cause > WKL_CAUSE_SLEEP || wait->uninterruptible || wait->presumed || wait->side)
		return 0;
	if (has_object(wait) && finder->suspects.items[wait->target].is_shared)
		return wkl_wait_names(waits, wait, WKL_NAMES_BARRIER) ? 0 : wait->target;
	if (wait->waker == WKL_IDLE || wait->state != WKL_PATH_BLOCKED ||
	    waits->threads.items[thread].in_kernel ||
	    wkl_pool_of(waits, thread) != wkl_pool_of(waits, wait->waker) ||
	    call == WKL_CALL_READ || call == WKL_CALL_CHILD ||
	    waits->graph->threads[wait->waker].died - wait->end < wkl_wait_length(wait))
		return 0;

	uint32_t *pool = &finder->pools.items[thread];

	return *pool = *pool ?: wkl_pool_target(waits, WKL_TARGET_POOL_LOCK, thread);
}

/* Valid until the next call. */
static struct dealings *dealings_of(struct finder *finder, uint32_t suspect, uint32_t thread)
{
	uint64_t key = (uint64_t)suspect << 32 | thread;
	struct dealings *found = wkl_find_or_append(&finder->dealings, &finder->places, key,
						    (struct dealings){ .suspect = suspect });

	finder->waits->failed |= !found;
	return found ?: finder->dealings.items;
}

static void meet(struct dealings *dealings, uint32_t partner)
{
	dealings->has_partners |= dealings->partner && dealings->partner != partner;
	dealings->partner = partner;
}

static void note_waiter(struct finder *finder, uint32_t suspect, uint32_t thread)
{
	uint64_t key = (uint64_t)suspect << 32 | wkl_pool_of(finder->waits, thread);

	finder->suspects.items[suspect].has_peers |= wkl_map_get(&finder->waiting_pools, key) != 0;
	finder->waits->failed |= !wkl_map_put(&finder->waiting_pools, key, thread);
}

static void count_dealings(struct finder *finder, uint32_t thread)
{
	const struct wkl_graph_thread *facts = &finder->waits->graph->threads[thread];
	int64_t active = facts->born == WKL_NO_TIME ? 0 : facts->died - facts->born;

	WKL_FOR_EACH_WAIT (wait, finder->waits, thread)
		active -= wait->presumed || (wait->state == WKL_PATH_BLOCKED &&
					     !wait->uninterruptible &&
					     wait->resolved->call_kind != WKL_CALL_READ)
				  ? wkl_wait_length(wait)
				  : 0;
	WKL_FOR_EACH_WAIT (wait, finder->waits, thread) {
		uint32_t suspect = wait->waker ? suspect_of(finder, thread, wait) : 0;

		if (!suspect)
			continue;

		struct dealings *dealings = dealings_of(finder, suspect, thread);

		meet(dealings, wait->waker);
		dealings->has_places |= dealings->place && dealings->place != wait->resolved;
		dealings->place = wait->resolved;
		finder->suspects.items[suspect].is_named |=
			wkl_wait_names(finder->waits, wait, WKL_NAMES_LOCK);
		dealings->active = active;
		if (!dealings->waits++)
			note_waiter(finder, suspect, thread);
		dealings->waited += wkl_wait_length(wait);
		dealings = dealings_of(finder, suspect, wait->waker);
		meet(dealings, thread);
		dealings->wakes++;
		dealings->waited_for +=
			MIN(wkl_wait_length(wait), INT64_MAX - dealings->waited_for);
	}
}

static bool hands_on(const struct finder *finder, const struct dealings *dealings)
{
	uint32_t members = MAX(finder->suspects.items[dealings->suspect].members, 1);

	return dealings->wakes && dealings->wakes >= dealings->waits / WKL_MAX_IMBALANCE &&
	       dealings->waited_for >= dealings->waited / WKL_MAX_IMBALANCE &&
	       dealings->active >= dealings->waited / members / WKL_MAX_IMBALANCE;
}

static bool takes_its_turn(const struct dealings *dealings)
{
	return dealings->waits && dealings->waited >= dealings->waited_for / WKL_MAX_IMBALANCE;
}

/* Nothing but their names ties its waits together. */
static bool is_vague(const struct finder *finder, uint32_t suspect)
{
	return finder->waits->targets.items[suspect].kind == WKL_TARGET_POOL_LOCK &&
	       !finder->suspects.items[suspect].is_named;
}

/* A dispatcher that waits for its namesakes' results deals with each, and they only with it. */
static bool has_dispatcher(const struct finder *finder, uint32_t place)
{
	const struct suspect *suspect = &finder->suspects.items[place];

	return suspect->members > 2 && is_vague(finder, place) &&
	       100.0 * suspect->most_dealt >= (double)suspect->dealt * WKL_DISPATCHER_PERCENT;
}

/* The suspect, if both ends of this wait use it as a lock; otherwise 0. */
static uint32_t handed_over(struct finder *finder, uint32_t thread, const struct wkl_wait *wait)
{
	uint32_t suspect = suspect_of(finder, thread, wait);

	if (!suspect || has_dispatcher(finder, suspect))
		return 0;

	const struct wkl_graph_thread *threads = finder->waits->graph->threads;
	const struct dealings waiter = *dealings_of(finder, suspect, thread);

	if (!hands_on(finder, &waiter) || wait->waker == WKL_IDLE)
		return hands_on(finder, &waiter) ? suspect : 0;

	const struct dealings *waker = dealings_of(finder, suspect, wait->waker);
	// Two that wake only each other are at the ends of a pipe, unless they are a whole pool.
	bool is_couple = !waiter.has_partners && !waker->has_partners &&
			 (finder->suspects.items[suspect].members > 2 ||
			  threads[thread].pid != threads[wait->waker].pid);
	// One waits for a job, and the other for its result.
	bool has_roles = is_vague(finder, suspect) && !waiter.has_places && !waker->has_places &&
			 waiter.place != waker->place;

	return takes_its_turn(waker) && !is_couple && !has_roles ? suspect : 0;
}

/* Goes through the waits that one thread ended, in bursts that are short beside those waits. */
static void count_hand_overs(struct finder *finder, uint32_t waker)
{
	const struct wkl_waits *waits = finder->waits;
	const struct wkl_thread_waits *own = &waits->threads.items[waker];
	const struct wkl_wait *first = NULL;
	uint32_t burst = 0;

	for (const struct wkl_reply *reply = own->replies; reply < own->replies + own->reply_count;
	     reply++) {
		const struct wkl_wait *wait = &waits->list.items[reply->wait];
		uint32_t place = handed_over(finder, reply->waiter, wait);
		struct suspect *suspect = &finder->suspects.items[place];

		if (!place)
			continue;
		if (!first || wait->start >= first->end ||
		    wait->end - first->end > wkl_wait_length(wait) / WKL_BRIEF_DIVISOR) {
			first = wait;
			burst = 0;
		}
		suspect->hand_overs++;
		suspect->among_peers +=
			wkl_pool_of(waits, reply->waiter) == wkl_pool_of(waits, waker) ||
			wkl_wait_names(waits, wait, WKL_NAMES_LOCK);
		if (++burst > 1 && burst + 1 == suspect->members)
			suspect->broadcasts += burst;
	}
}

/* Peers that only ever get it from others are clients, on one condition variable with a server. */
static bool is_lock(const struct suspect *suspect)
{
	return suspect->hand_overs >= WKL_MIN_REPEATS &&
	       (!suspect->has_peers ||
		suspect->among_peers * WKL_MAX_IMBALANCE >= suspect->hand_overs) &&
	       100.0 * suspect->broadcasts / suspect->hand_overs < WKL_BARRIER_PERCENT;
}

/* Of the waker's last waits, the one with most of this wait's time. NULL if it has none. */
static const struct wkl_wait *find_main_wait(const struct wkl_waits *waits, uint32_t waker,
					     const struct wkl_wait *wait, int64_t before)
{
	const struct wkl_wait *best = wkl_wait_before(waits, waker, before), *other = best;

	for (unsigned looked = 1; other && other->start > wait->start && looked < WKL_LOOK_BACK &&
				  (other = wkl_wait_beside(waits, waker, other, -1));
	     looked++)
		if (wkl_wait_overlap(other, wait->start, wait->end) >
		    wkl_wait_overlap(best, wait->start, wait->end))
			best = other;
	return best;
}

/*
 * An idle worker that gets work often wakes the next. Such a wait was not for a lock, since its
 * waker slept through most of it too, until someone else brought work.
 */
static bool is_relayed(struct finder *finder, const struct wkl_wait *wait)
{
	const struct wkl_wait *link = wait;

	for (unsigned depth = 0; depth < WKL_LOOK_BACK; depth++) {
		uint32_t waker = link->waker;

		link = find_main_wait(finder->waits, waker, wait, link->end);
		if (!link || link->cause == WKL_CAUSE_SLEEP || link->holds_up ||
		    link->uninterruptible || link->state == WKL_PATH_RUNNABLE ||
		    wkl_wait_overlap(link, wait->start, wait->end) <= wkl_wait_length(wait) / 2)
			return false;
		if (link->waker == WKL_IDLE || !handed_over(finder, waker, link))
			return link->cause != WKL_CAUSE_LOCK && link->side != WKL_SIDE_CLIENT;
	}
	return false;
}

static void take_hand_overs(struct finder *finder, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, finder->waits, thread) {
		uint32_t suspect = handed_over(finder, thread, wait);

		if (!suspect || !is_lock(&finder->suspects.items[suspect]) ||
		    (wait->waker != WKL_IDLE && is_relayed(finder, wait) &&
		     !wkl_wait_names(finder->waits, wait, WKL_NAMES_LOCK)))
			continue;
		// Marked apart from `cause`, so that the order of the threads changes nothing.
		wait->weighed = true;
		finder->suspects.items[suspect].handed_time +=
			wait->waker == WKL_IDLE ? 0 : (double)wkl_wait_length(wait);
	}
}

static void settle_hand_overs(struct finder *finder, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, finder->waits, thread) {
		if (!wait->weighed)
			continue;

		uint32_t place = suspect_of(finder, thread, wait);
		const struct suspect *suspect = &finder->suspects.items[place];

		wait->weighed = false;
		// An object that is mostly waited on for work is a queue, whoever passes it on.
		if (place == wait->target &&
		    suspect->handed_time * WKL_IDLE_DIVISOR < suspect->dealt_time)
			continue;
		wait->target = place;
		wait->retried = wait->cause == WKL_CAUSE_SLEEP;
		wait->cause = WKL_CAUSE_LOCK;
		wait->seen = false;
	}
}

static bool has_locks(const struct finder *finder)
{
	WKL_FOR_EACH (suspect, &finder->suspects)
		if (is_lock(suspect))
			return true;
	return false;
}

static bool find_hand_overs(struct finder *finder)
{
	struct wkl_waits *waits = finder->waits;
	size_t threads = waits->threads.count;

	// Each pool may add a suspect.
	if (!wkl_array_extend(&finder->suspects, waits->targets.count + waits->pools.list.count) ||
	    !wkl_array_extend(&finder->dealings, 1) || !wkl_array_extend(&finder->pools, threads))
		return false;
	for (uint32_t i = 0; i < threads; i++)
		survey_objects(finder, i);
	for (uint32_t i = 0; i < threads; i++) {
		take_mutexes(finder, i);
		count_dealings(finder, i);
	}
	WKL_FOR_EACH (dealings, &finder->dealings) {
		struct suspect *suspect = &finder->suspects.items[dealings->suspect];

		suspect->members += dealings->waits > 0;
		suspect->dealt += dealings->waits;
		suspect->dealt_time += (double)dealings->waited;
		suspect->most_dealt = MAX(suspect->most_dealt, dealings->waits + dealings->wakes);
	}
	for (uint32_t i = 0; i < threads; i++)
		count_hand_overs(finder, i);
	if (!has_locks(finder))
		return true;
	for (uint32_t i = 0; i < threads; i++)
		take_hand_overs(finder, i);
	for (uint32_t i = 0; i < threads; i++)
		settle_hand_overs(finder, i);
	return true;
}

/* A request from another process, which the thread takes in the way that servers do. */
static bool brings_request(const struct wkl_waits *waits, uint32_t thread,
			   const struct wkl_wait *wait)
{
	enum wkl_call_kind call = wait->resolved->call_kind;

	return wait->cause == WKL_CAUSE_WORK && wait->side != WKL_SIDE_CLIENT &&
	       wkl_pool_of(waits, wait->waker) != wkl_pool_of(waits, thread) &&
	       waits->graph->threads[wait->waker].pid != waits->graph->threads[thread].pid &&
	       (call == WKL_CALL_READ || call == WKL_CALL_POLL ||
		(wait->state == WKL_PATH_NETWORK && wait->side == WKL_SIDE_SERVER));
}

static void find_handlers(struct wkl_waits *waits, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread)
		waits->threads.items[thread].takes_requests |= brings_request(waits, thread, wait);
}

/* Whether a client of another process waited for the thread through most of this wait. */
static bool is_in_request(const struct wkl_waits *waits, uint32_t thread,
			  const struct wkl_wait *wait)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	const struct wkl_graph_thread *threads = waits->graph->threads;
	size_t first = wkl_replies_before(waits, thread, wait->end);

	for (size_t i = first; i < MIN(own->reply_count, first + WKL_LOOK_BACK); i++) {
		const struct wkl_wait *asking = &waits->list.items[own->replies[i].wait];

		if (threads[own->replies[i].waiter].pid != threads[thread].pid &&
		    asking->side != WKL_SIDE_SERVER)
			return asking->start - wait->start <
			       wkl_wait_length(wait) / WKL_BRIEF_DIVISOR;
	}
	return false;
}

/*
 * A thread that has a request to answer does not wait for work. If it then waits for another that
 * takes requests, the two want the same thing, however seldom they change places.
 */
static void take_waits_in_requests(struct wkl_waits *waits, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (wait->cause != WKL_CAUSE_WORK || wait->side ||
		    wait->resolved->call_kind != WKL_CALL_FUTEX ||
		    wkl_pool_of(waits, wait->waker) != wkl_pool_of(waits, thread) ||
		    !waits->threads.items[wait->waker].takes_requests ||
		    !is_in_request(waits, thread, wait))
			continue;
		wait->cause = WKL_CAUSE_LOCK;
		wait->target = wkl_pool_target(waits, WKL_TARGET_POOL_LOCK, thread);
		wait->seen = false;
	}
}

/* The last of a lock's retries tells who had it. */
static void name_holders(struct wkl_waits *waits, uint32_t thread)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];

	for (size_t i = own->count; i-- > 1;) {
		struct wkl_wait *wait = &own->items[i - 1];

		if (wait->retried && wait[1].cause == WKL_CAUSE_LOCK &&
		    wait[1].target == wait->target)
			wait->waker = wait[1].waker;
	}
}

void wkl_find_locks(struct wkl_waits *waits)
{
	WKL_AUTO_CLEAR(finder) struct finder finder = { .waits = waits };

	waits->failed |= !find_hand_overs(&finder);
	wkl_find_retried_locks(waits);
	for (uint32_t i = 0; i < waits->threads.count; i++)
		find_handlers(waits, i);
	for (uint32_t i = 0; i < waits->threads.count; i++)
		if (waits->threads.items[i].takes_requests)
			take_waits_in_requests(waits, i);
	for (uint32_t i = 0; i < waits->threads.count; i++)
		name_holders(waits, i);
}
