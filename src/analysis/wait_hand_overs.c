/*
 * Finds locks that are handed over. A mutex shows in its futex's value. Any other lock shows only
 * in how it is used: the threads that wait for it are also the ones that end those waits, each in
 * its turn. That is asked of each *suspect*: a futex or semaphore on which several threads wait, or
 * else a pool.
 */

#include "analysis/wait_passes.h"
#include "analysis/world_stops.h"

/* By target. */
struct suspect {
	/** One thread that waits on it. */
	_Atomic uint32_t a_waiter;
	atomic_bool is_shared, has_other_values;
	/** Its waits that a thread ended, as far as it matters how many there are. */
	_Atomic uint32_t woken;
	/** The threads that wait on it. */
	uint32_t members;
	/** Waits that one member ended for another; and those in which it woke all others. */
	_Atomic uint32_t hand_overs, broadcasts;
	/** Two of one pool wait on it; and the hand-overs in a pool, or in a lock's function. */
	bool has_peers;
	_Atomic uint32_t among_peers;
	/** The waits of all its dealings, and the most that one thread was at either end of. */
	uint32_t dealt, most_dealt;
	/** The threads that deal much with only one other, which has more partners. */
	uint32_t ends;
	/** The time of those waits, and of the ones that pass for a lock's. */
	double dealt_time, handed_time;
	/** A function in which it is waited for is named for a lock. */
	bool is_named;
};

/* One thread's waits on one suspect that one waker ended. */
struct deal {
	uint32_t suspect, waker, waits;
	/** As in struct dealings and struct suspect. */
	bool has_places, is_named;
	const struct wkl_resolved_stack *place;
	int64_t waited;
};

/* The time of one thread's waits on one suspect that pass for a lock's. */
struct taking {
	uint32_t suspect;
	int64_t time;
};

struct dealer {
	WKL_ARRAY(struct deal) deals;
	WKL_ARRAY(struct taking) takings;
	/** The time in which it could have held a lock: all but its waits for other threads. */
	int64_t active;
	/** Its pool as a suspect. */
	uint32_t pool;
};

/* One thread's dealings with one suspect. */
struct dealings {
	uint32_t suspect;
	uint32_t waits, wakes;
	int64_t waited, waited_for;
	int64_t active;
	/** The last thread at the other end, and whether there were others. */
	uint32_t partner;
	bool has_partners;
	/** Likewise, where it waits. */
	const struct wkl_resolved_stack *place;
	bool has_places;
};

struct finder {
	WKL_ARRAY(struct suspect) suspects;
	struct wkl_map places;
	WKL_ARRAY(struct dealings) dealings;
	/** By thread. */
	WKL_ARRAY(struct dealer) dealers;
	/** The set of suspects, each with a pool of which one waits on it. */
	struct wkl_map waiting_pools;
};

static void finder_clear(struct finder *finder)
{
	wkl_array_clear(&finder->suspects);
	wkl_map_clear(&finder->places);
	wkl_array_clear(&finder->dealings);
	WKL_FOR_EACH (dealer, &finder->dealers) {
		wkl_array_clear(&dealer->deals);
		wkl_array_clear(&dealer->takings);
	}
	wkl_array_clear(&finder->dealers);
	wkl_map_clear(&finder->waiting_pools);
}

/* Reading first spares the workers a fight over the line. */
static void raise_flag(atomic_bool *flag, bool condition)
{
	if (condition && !*flag)
		*flag = true;
}

static void survey_objects(struct wkl_waits *waits, void *context, uint32_t thread)
{
	struct finder *finder = context;

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (!wkl_wait_has_object(wait))
			continue;

		struct suspect *object = &finder->suspects.items[wait->target];
		uint32_t other = object->a_waiter;

		if (other || !atomic_compare_exchange_strong(&object->a_waiter, &other, thread))
			raise_flag(&object->is_shared, other != thread);
		if (wait->waker != WKL_IDLE && object->woken < WKL_MIN_REPEATS)
			object->woken++;
		raise_flag(&object->has_other_values, !wait->lock_value);
	}
}

/* A condition variable's counter passes through a mutex's value too, but does not stay there. */
static void take_mutexes(struct wkl_waits *waits, const struct finder *finder, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		const struct suspect *object = &finder->suspects.items[wait->target];

		if (!wkl_wait_has_object(wait) || object->has_other_values ||
		    wkl_wait_names(waits, wait, WKL_NAMES_BARRIER) ||
		    (object->woken < WKL_MIN_REPEATS &&
		     !(wait->mutex_value && wait->state != WKL_PATH_TIMER) &&
		     !wkl_wait_names(waits, wait, WKL_NAMES_LOCK)))
			continue;
		wait->retried = wait->cause == WKL_CAUSE_SLEEP;
		wait->cause = WKL_CAUSE_LOCK;
		wait->seen = true;
	}
}

/* The suspect that this wait may be for, or 0. */
static uint32_t suspect_of(const struct wkl_waits *waits, const struct finder *finder,
			   uint32_t thread, const struct wkl_wait *wait)
{
	enum wkl_call_kind call = wait->resolved->call_kind;

	if (wait->cause > WKL_CAUSE_SLEEP || wait->uninterruptible || wait->presumed || wait->side)
		return 0;
	// Threads that take turns at collecting garbage take turns at parking each other.
	if (call == WKL_CALL_SUSPEND || wkl_is_parked(waits, thread, wait))
		return 0;
	if (wkl_wait_has_object(wait) && finder->suspects.items[wait->target].is_shared)
		return wkl_wait_names(waits, wait, WKL_NAMES_BARRIER) ? 0 : wait->target;
	if (wait->waker == WKL_IDLE || wait->state != WKL_PATH_BLOCKED ||
	    waits->threads.items[thread].in_kernel ||
	    wkl_pool_of(waits, thread) != wkl_pool_of(waits, wait->waker) ||
	    call == WKL_CALL_READ || call == WKL_CALL_CHILD ||
	    waits->graph->threads[wait->waker].died < wait->end + wkl_wait_length(wait))
		return 0;
	// Processes may poll for a lock, as PostgreSQL's do. Threads have futexes for that, and end
	// each other's polls to pass jobs between their event loops.
	if (call == WKL_CALL_POLL &&
	    waits->graph->threads[thread].pid == waits->graph->threads[wait->waker].pid &&
	    !wkl_wait_names(waits, wait, WKL_NAMES_LOCK))
		return 0;
	return finder->dealers.items[thread].pool;
}

static uint64_t key_of(uint32_t suspect, uint32_t thread)
{
	return (uint64_t)suspect << 32 | thread;
}

static void list_deals(struct wkl_waits *waits, void *context, uint32_t thread)
{
	struct finder *finder = context;
	struct dealer *dealer = &finder->dealers.items[thread];
	const struct wkl_graph_thread *facts = &waits->graph->threads[thread];
	int64_t active = facts->born == WKL_NO_TIME ? 0 : facts->died - facts->born;
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map places = { 0 };

	if (waits->threads.items[thread].traits & WKL_HAS_OBJECTS)
		take_mutexes(waits, finder, thread);
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		uint32_t suspect = wait->waker ? suspect_of(waits, finder, thread, wait) : 0;

		if (wait->presumed || (wait->state == WKL_PATH_BLOCKED && !wait->uninterruptible &&
				       wait->resolved->call_kind != WKL_CALL_READ))
			active -= wkl_wait_length(wait);
		if (!suspect)
			continue;

		struct deal *deal = wkl_find_or_append(
			&dealer->deals, &places, key_of(suspect, wait->waker),
			(struct deal){ .suspect = suspect, .waker = wait->waker });

		if (!deal) {
			waits->failed = true;
			return;
		}
		if (deal->place != wait->resolved) {
			deal->has_places |= deal->place != NULL;
			deal->is_named |= wkl_wait_names(waits, wait, WKL_NAMES_LOCK);
			deal->place = wait->resolved;
		}
		deal->waits++;
		deal->waited += wkl_wait_length(wait);
	}
	dealer->active = active;
}

/* All zeros if there are none. */
static const struct dealings *dealings_of(const struct finder *finder, uint32_t suspect,
					  uint32_t thread)
{
	return &finder->dealings
			.items[(wkl_map_get(&finder->places, key_of(suspect, thread)) ?: 1) - 1];
}

/* Valid until the next call. NULL if memory ran out. */
static struct dealings *open_dealings(struct finder *finder, uint32_t suspect, uint32_t thread)
{
	return wkl_find_or_append(&finder->dealings, &finder->places, key_of(suspect, thread),
				  (struct dealings){ .suspect = suspect });
}

static void meet(struct dealings *dealings, uint32_t partner)
{
	dealings->has_partners |= dealings->partner && dealings->partner != partner;
	dealings->partner = partner;
}

static bool note_waiter(struct finder *finder, uint32_t suspect, uint32_t pool)
{
	finder->suspects.items[suspect].has_peers |=
		wkl_map_get(&finder->waiting_pools, key_of(suspect, pool));
	return wkl_map_put(&finder->waiting_pools, key_of(suspect, pool), true);
}

static bool add_deal(const struct wkl_waits *waits, struct finder *finder, uint32_t thread,
		     const struct deal *deal)
{
	struct dealings *dealings = open_dealings(finder, deal->suspect, thread);

	if (!dealings ||
	    (!dealings->waits && !note_waiter(finder, deal->suspect, wkl_pool_of(waits, thread))))
		return false;
	meet(dealings, deal->waker);
	dealings->has_places |=
		deal->has_places || (dealings->place && dealings->place != deal->place);
	dealings->place = deal->place;
	finder->suspects.items[deal->suspect].is_named |= deal->is_named;
	dealings->active = finder->dealers.items[thread].active;
	dealings->waits += deal->waits;
	dealings->waited += deal->waited;
	if (!(dealings = open_dealings(finder, deal->suspect, deal->waker)))
		return false;
	meet(dealings, thread);
	dealings->wakes += deal->waits;
	dealings->waited_for += MIN(deal->waited, INT64_MAX - dealings->waited_for);
	return true;
}

static bool sum_deals(const struct wkl_waits *waits, struct finder *finder)
{
	for (uint32_t i = 0; i < finder->dealers.count; i++)
		WKL_FOR_EACH (deal, &finder->dealers.items[i].deals)
			if (!add_deal(waits, finder, i, deal))
				return false;
	WKL_FOR_EACH (dealings, &finder->dealings) {
		struct suspect *suspect = &finder->suspects.items[dealings->suspect];

		suspect->members += dealings->waits > 0;
		suspect->dealt += dealings->waits;
		suspect->dealt_time += (double)dealings->waited;
		suspect->most_dealt = MAX(suspect->most_dealt, dealings->waits + dealings->wakes);
	}
	WKL_FOR_EACH (dealings, &finder->dealings) {
		struct suspect *suspect = &finder->suspects.items[dealings->suspect];

		suspect->ends +=
			!dealings->has_partners &&
			dealings->waits + dealings->wakes >
				suspect->most_dealt / WKL_MAX_IMBALANCE &&
			dealings_of(finder, dealings->suspect, dealings->partner)->has_partners;
	}
	return true;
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
static bool is_vague(const struct wkl_waits *waits, const struct finder *finder, uint32_t suspect)
{
	return waits->targets.items[suspect].kind == WKL_TARGET_POOL_LOCK &&
	       !finder->suspects.items[suspect].is_named;
}

/*
 * A dispatcher that waits for its namesakes' results deals with each, and they only with it. The
 * stages of a pipeline deal with their neighbours, so it has two ends.
 */
static bool passes_work_on(const struct wkl_waits *waits, const struct finder *finder,
			   uint32_t place)
{
	const struct suspect *suspect = &finder->suspects.items[place];

	return suspect->members > 2 && is_vague(waits, finder, place) &&
	       (suspect->ends == 2 ||
		100.0 * suspect->most_dealt >= (double)suspect->dealt * WKL_DISPATCHER_PERCENT);
}

/* Whether both ends of a wait use the suspect as a lock. @p other is its waker, or WKL_IDLE. */
static bool is_hand_over(const struct wkl_waits *waits, const struct finder *finder,
			 uint32_t suspect, uint32_t thread, uint32_t other)
{
	const struct wkl_graph_thread *threads = waits->graph->threads;
	const struct dealings *waiter = dealings_of(finder, suspect, thread);

	if (passes_work_on(waits, finder, suspect) || !hands_on(finder, waiter))
		return false;
	if (other == WKL_IDLE)
		return true;

	const struct dealings *waker = dealings_of(finder, suspect, other);
	// Two that wake only each other are at the ends of a pipe, unless they are a whole pool.
	bool is_couple = !waiter->has_partners && !waker->has_partners &&
			 (finder->suspects.items[suspect].members > 2 ||
			  threads[thread].pid != threads[other].pid);
	// One waits for a job, and the other for its result.
	bool has_roles = is_vague(waits, finder, suspect) && !waiter->has_places &&
			 !waker->has_places && waiter->place != waker->place;

	return takes_its_turn(waker) && !is_couple && !has_roles;
}

static bool may_have_hand_overs(const struct wkl_waits *waits, const struct finder *finder,
				uint32_t thread)
{
	WKL_FOR_EACH (deal, &finder->dealers.items[thread].deals)
		if (is_hand_over(waits, finder, deal->suspect, thread, deal->waker))
			return true;
	// A wait on one of these that times out is in no deal.
	return waits->threads.items[thread].traits & WKL_HAS_OBJECTS;
}

static void mark_hand_overs(struct wkl_waits *waits, void *context, uint32_t thread)
{
	const struct finder *finder = context;
	uint64_t last = 0;
	bool verdict = false;

	if (!may_have_hand_overs(waits, finder, thread))
		return;
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		uint32_t suspect = suspect_of(waits, finder, thread, wait);

		if (!suspect)
			continue;
		if (last != key_of(suspect, wait->waker))
			verdict = is_hand_over(waits, finder, suspect, thread, wait->waker);
		last = key_of(suspect, wait->waker);
		wait->handed_over = verdict;
		wait->at_object = suspect == wait->target;
	}
	waits->threads.items[thread].traits |= WKL_HAS_HAND_OVERS;
}

/* The suspect, if the wait was handed over; otherwise 0. */
static uint32_t handed_over(const struct finder *finder, uint32_t thread,
			    const struct wkl_wait *wait)
{
	if (!wait->handed_over)
		return 0;
	return wait->at_object ? wait->target : finder->dealers.items[thread].pool;
}

/* What one waker has to add to one suspect. */
struct tally {
	uint32_t suspect;
	uint32_t hand_overs, among_peers, broadcasts;
};

static void add_tally(struct finder *finder, const struct tally *tally)
{
	struct suspect *suspect = &finder->suspects.items[tally->suspect];

	if (!tally->hand_overs)
		return;
	suspect->hand_overs += tally->hand_overs;
	suspect->among_peers += tally->among_peers;
	suspect->broadcasts += tally->broadcasts;
}

/*
 * Whether one thread ended both waits at once. A slow broadcast is one too: a lock's holder wakes
 * a second waiter only after the first has lost the race for it, and gone back to sleep.
 */
static bool is_in_burst(const struct wkl_waits *waits, const struct wkl_reply *opening,
			const struct wkl_wait *wait)
{
	const struct wkl_wait *first = wkl_wait_ended_by(waits, opening);

	if (wait->start >= first->end)
		return false;
	if (wait->end - first->end <= wkl_wait_length(wait) / WKL_BRIEF_DIVISOR)
		return true;
	if (!wait->at_object || wait->target != first->target)
		return false;

	const struct wkl_wait *next = first;

	while ((next = wkl_wait_beside(waits, opening->waiter, next, 1)) && next->start < wait->end)
		if (next->target == first->target || next - first >= WKL_LOOK_THROUGH)
			return false;
	return true;
}

static bool has_lost_race(const struct wkl_waits *waits, uint32_t thread,
			  const struct wkl_wait *wait)
{
	const struct wkl_wait *next = wkl_sleep_before(
		waits, thread, wait->end + wkl_wait_length(wait) / WKL_LOST_RACE_DIVISOR);

	return next && next != wait && next->handed_over && next->target == wait->target;
}

/* Whether no more than one of those that a burst woke got any further. */
static bool is_herd(const struct wkl_waits *waits, const struct wkl_reply *first,
		    const struct wkl_reply *last)
{
	unsigned winners = 0;

	for (const struct wkl_reply *reply = first; reply <= last && winners < 2; reply++) {
		const struct wkl_wait *wait = wkl_wait_ended_by(waits, reply);

		winners += wait->handed_over && !has_lost_race(waits, reply->waiter, wait);
	}
	return winners < 2;
}

/* Goes through the waits that one thread ended, in bursts. */
static void count_hand_overs(struct wkl_waits *waits, void *context, uint32_t waker)
{
	struct finder *finder = context;
	const struct wkl_thread_waits *own = &waits->threads.items[waker];
	const struct wkl_reply *first = NULL;
	struct tally tally = { 0 };
	uint32_t burst = 0;

	for (const struct wkl_reply *reply = own->replies; reply < own->replies + own->reply_count;
	     reply++) {
		const struct wkl_wait *wait = wkl_wait_ended_by(waits, reply);
		uint32_t place = waits->threads.items[reply->waiter].traits & WKL_HAS_HAND_OVERS
					 ? handed_over(finder, reply->waiter, wait)
					 : 0;

		if (!place)
			continue;
		if (place != tally.suspect) {
			add_tally(finder, &tally);
			tally = (struct tally){ .suspect = place };
		}
		if (!first || !is_in_burst(waits, first, wait)) {
			first = reply;
			burst = 0;
		}
		tally.hand_overs++;
		tally.among_peers +=
			wkl_pool_of(waits, reply->waiter) == wkl_pool_of(waits, waker) ||
			wkl_wait_names(waits, wait, WKL_NAMES_LOCK);
		if (++burst > 1 && burst + 1 == finder->suspects.items[place].members &&
		    !is_herd(waits, first, reply))
			tally.broadcasts += burst;
	}
	add_tally(finder, &tally);
}

/* Peers that only ever get it from others are clients, on one condition variable with a server. */
static bool is_lock(const struct suspect *suspect)
{
	return suspect->hand_overs >= WKL_MIN_REPEATS &&
	       (!suspect->has_peers ||
		suspect->among_peers * WKL_MAX_IMBALANCE >= suspect->hand_overs) &&
	       100.0 * suspect->broadcasts / suspect->hand_overs < WKL_BARRIER_PERCENT;
}

static void take_hand_overs(struct wkl_waits *waits, void *context, uint32_t thread)
{
	struct finder *finder = context;
	struct dealer *dealer = &finder->dealers.items[thread];
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map places = { 0 };

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		uint32_t suspect = handed_over(finder, thread, wait);

		if (!suspect || !is_lock(&finder->suspects.items[suspect]) ||
		    (wait->waker != WKL_IDLE && wkl_is_relayed(waits, thread, wait) &&
		     !wkl_wait_names(waits, wait, WKL_NAMES_LOCK)))
			continue;
		// Marked apart from `cause`, so that the order of the threads changes nothing.
		wait->weighed = true;

		struct taking *taking = wkl_find_or_append(&dealer->takings, &places, suspect,
							   (struct taking){ .suspect = suspect });

		waits->failed |= !taking;
		if (taking && wait->waker != WKL_IDLE)
			taking->time += wkl_wait_length(wait);
	}
}

static void settle_hand_overs(struct wkl_waits *waits, void *context, uint32_t thread)
{
	const struct finder *finder = context;

	if (!finder->dealers.items[thread].takings.count)
		return;
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (!wait->weighed)
			continue;

		uint32_t place = handed_over(finder, thread, wait);
		const struct suspect *suspect = &finder->suspects.items[place];

		wait->weighed = false;
		// An object that is mostly waited on for work is a queue, whoever passes it on.
		if (wait->at_object &&
		    suspect->handed_time * WKL_IDLE_DIVISOR < suspect->dealt_time)
			continue;
		wait->retried = wait->cause == WKL_CAUSE_SLEEP;
		wkl_wait_set_cause(wait, WKL_CAUSE_LOCK, place, false);
	}
}

static bool has_locks(const struct finder *finder)
{
	WKL_FOR_EACH (suspect, &finder->suspects)
		if (is_lock(suspect))
			return true;
	return false;
}

static bool finder_init(struct finder *finder, struct wkl_waits *waits)
{
	if (!wkl_array_extend(&finder->dealers, waits->threads.count))
		return false;
	for (uint32_t i = 0; i < waits->threads.count; i++)
		if (waits->threads.items[i].traits & WKL_HAS_PEERS)
			finder->dealers.items[i].pool =
				wkl_pool_target(waits, WKL_TARGET_POOL_LOCK, i);
	return wkl_array_extend(&finder->suspects, waits->targets.count) &&
	       wkl_array_extend(&finder->dealings, 1);
}

void wkl_find_handed_locks(struct wkl_waits *waits)
{
	WKL_AUTO_CLEAR(finder) struct finder finder = { 0 };

	waits->failed |= !finder_init(&finder, waits);
	wkl_for_threads_with(waits, WKL_HAS_OBJECTS, survey_objects, &finder);
	wkl_for_threads_with(waits, WKL_HAS_OBJECTS | WKL_HAS_PEERS, list_deals, &finder);
	waits->failed = waits->failed || !sum_deals(waits, &finder);
	if (finder.dealings.count <= 1)
		return;
	wkl_for_threads_with(waits, WKL_HAS_OBJECTS | WKL_HAS_PEERS, mark_hand_overs, &finder);
	wkl_for_threads_with(waits, WKL_HAS_REPLIES, count_hand_overs, &finder);
	if (!has_locks(&finder))
		return;
	wkl_for_threads_with(waits, WKL_HAS_HAND_OVERS, take_hand_overs, &finder);
	WKL_FOR_EACH (dealer, &finder.dealers)
		WKL_FOR_EACH (taking, &dealer->takings)
			finder.suspects.items[taking->suspect].handed_time += (double)taking->time;
	wkl_for_threads_with(waits, WKL_HAS_HAND_OVERS, settle_hand_overs, &finder);
}
