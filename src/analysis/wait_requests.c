/* Tells threads that are held up from those that wait for work, and queueing from service. */

#include "analysis/wait_passes.h"
#include "analysis/world_stops.h"

#include <math.h>

#define AT_FIRST_SIGHT (-1)
#define WITHIN_POOL (UINT64_C(1) << 63)

/* Pools deal with each other as wholes; within one, threads do. */
static uint64_t pair_key(const struct wkl_waits *waits, uint32_t waiter, uint32_t waker)
{
	uint32_t first = wkl_pool_of(waits, waiter), second = wkl_pool_of(waits, waker);

	return first != second ? (uint64_t)first << 32 | second
			       : WITHIN_POOL | (uint64_t)waiter << 32 | waker;
}

WKL_HOT const struct wkl_pair *pair_of(const struct wkl_waits *waits, uint32_t waiter,
				       uint32_t waker)
{
	static const struct wkl_pair none;
	uint32_t place = wkl_map_get(&waits->pair_places, pair_key(waits, waiter, waker));

	return place ? &waits->pairs.items[place - 1] : &none;
}

/* Whether the thread woke one of its waker's pool as it went to sleep. */
static bool has_asked(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	const struct wkl_wait *before = wait;
	size_t end = wkl_replies_before(waits, thread, wait->start + 1);

	while ((before = wkl_wait_beside(waits, thread, before, -1)) &&
	       before->state == WKL_PATH_RUNNABLE && wait - before < WKL_LOOK_THROUGH)
		;
	for (size_t i = end; i-- > end - MIN(end, WKL_LOOK_THROUGH);)
		if ((!before || own->replies[i].time >= before->end) &&
		    wkl_pool_of(waits, own->replies[i].waiter) == wkl_pool_of(waits, wait->waker))
			return true;
	return false;
}

static void list_ties(struct wkl_waits *waits, uint32_t thread)
{
	int64_t on_timers = 0;

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (wait->cause == WKL_CAUSE_SLEEP && wait->resolved->call_kind != WKL_CALL_POLL)
			on_timers += wkl_wait_length(wait);

		struct wkl_tie *tie = wait->cause == WKL_CAUSE_WORK
					      ? wkl_tie_to(waits, thread, wait->waker)
					      : NULL;

		if (!tie)
			continue;
		tie->first_end = tie->first_end ?: wait->end;
		tie->waits += !wait->retried;
		tie->waited += wkl_wait_length(wait);
		tie->after_asking += has_asked(waits, thread, wait) ? wkl_wait_length(wait) : 0;
	}
	waits->threads.items[thread].on_timers = on_timers;
}

static bool add_to_pairs(struct wkl_waits *waits, uint32_t thread)
{
	WKL_FOR_EACH (tie, &waits->threads.items[thread].ties) {
		uint64_t key = pair_key(waits, thread, tie->waker);
		struct wkl_pair *pair = wkl_find_or_append(&waits->pairs, &waits->pair_places, key,
							   (struct wkl_pair){ 0 });

		if (!pair)
			return false;

		uint32_t place = pair - waits->pairs.items + 1;
		uint64_t waker_key = UINT64_C(1) << 62 | (uint64_t)place << 32 | tie->waker;

		// A pair of threads has one waker.
		if (key & WITHIN_POOL) {
			pair->wakers = 1;
		} else if (!wkl_map_get(&waits->pair_places, waker_key)) {
			if (!wkl_map_put(&waits->pair_places, waker_key, place))
				return false;
			pair->wakers++;
		}
		pair->waiters += pair->last_waiter != thread;
		pair->first_end =
			pair->last_waiter ? MIN(pair->first_end, tie->first_end) : tie->first_end;
		pair->last_waiter = thread;
		pair->waits += tie->waits;
		pair->waited += (double)tie->waited;
		pair->after_asking += (double)tie->after_asking;
	}
	wkl_array_clear(&waits->threads.items[thread].ties);
	return true;
}

/* In a trace without network events. A timeout that was joined to such a wait is like it. */
static bool may_be_for_packet(const struct wkl_waits *waits, uint32_t thread,
			      const struct wkl_wait *wait)
{
	enum wkl_path_state state = wait->retried ? WKL_PATH_NETWORK : wait->state;

	return wait->cause == WKL_CAUSE_INTERRUPT ||
	       (wait->cause == WKL_CAUSE_WORK && wkl_has_inferred_sender(waits, thread, state));
}

/* Whether the thread only looked around between a timeout and its next wait. */
static bool resumes(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *timeout,
		    const struct wkl_wait *next)
{
	enum wkl_call_kind call = timeout->resolved->call_kind;
	bool at_lock = next->cause == WKL_CAUSE_LOCK && call == WKL_CALL_FUTEX;

	if (next->uninterruptible || call != next->resolved->call_kind ||
	    next->start - timeout->end > wkl_wait_length(timeout) / WKL_BRIEF_DIVISOR ||
	    wkl_replies_before(waits, thread, timeout->end) !=
		    wkl_replies_before(waits, thread, next->start + 1))
		return false;
	// Where no interrupt is named, a client that ticks until a packet comes looks like this.
	if (timeout->state == WKL_PATH_INTERRUPT && may_be_for_packet(waits, thread, next))
		return call == WKL_CALL_UNKNOWN || call == WKL_CALL_POLL;
	if ((next->cause != WKL_CAUSE_WORK && !at_lock) ||
	    (at_lock ? timeout->resolved != next->resolved : timeout->target != next->target))
		return false;
	if (call != WKL_CALL_UNKNOWN)
		return call == WKL_CALL_POLL || call == WKL_CALL_FUTEX || call == WKL_CALL_READ;

	// With no call to go by: a client whose server has been at work all along.
	const struct wkl_wait *rest = wkl_wait_before(waits, next->waker, next->end);

	return next->side == WKL_SIDE_CLIENT && rest && rest->end <= timeout->end &&
	       wkl_wait_overlap(rest, timeout->start, timeout->end) <
		       wkl_wait_length(timeout) / WKL_IDLE_DIVISOR;
}

static void join_timeouts(struct wkl_waits *waits, uint32_t thread)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	const struct wkl_wait *next = NULL;

	for (size_t i = own->count; i--;) {
		struct wkl_wait *wait = &own->items[i];

		if (wait->state == WKL_PATH_RUNNABLE)
			continue;
		if (next && wait->cause == WKL_CAUSE_SLEEP && !wait->presumed &&
		    resumes(waits, thread, wait, next)) {
			wait->cause = next->cause;
			wait->target = next->target;
			wait->waker = next->waker;
			wait->side = next->side;
			wait->retried = true;
			wait->seen = false;
		}
		next = wait;
	}
}

/* Several interchangeable threads with more clients than they are: their sleeps are part of a job.
 */
static bool serves_as_pool(const struct wkl_waits *waits, uint32_t server, uint32_t client)
{
	if (wkl_pool_of(waits, client) == wkl_pool_of(waits, server))
		return false;

	const struct wkl_pair *pair = pair_of(waits, client, server);

	return pair->wakers > 1 && pair->waiters > pair->wakers;
}

static bool holds_up(struct wkl_waits *waits, uint32_t thread, struct wkl_wait *wait, int depth);

/* For how much of the wait its waker did not exist. A parent's wait is for its children's too. */
static int64_t time_unborn(const struct wkl_waits *waits, uint32_t thread,
			   const struct wkl_wait *wait)
{
	int64_t born = waits->graph->threads[wait->waker].born;

	return born <= wait->start || wkl_is_in_child_of(waits->graph, wait->waker, thread)
		       ? 0
		       : born - wait->start;
}

/** How long a waker had nothing to do during a wait, and how long would be a good part of that. */
struct idling {
	int64_t time, limit;
	/** How much more it may be, in waits that are not weighed yet. */
	int64_t doubt;
};

/* From a @p depth of 0 on, it weighs the waker's waits as it needs them. */
static struct idling measure_idling(struct wkl_waits *waits, uint32_t thread,
				    const struct wkl_wait *wait, int depth)
{
	bool sleeps_on_the_job = serves_as_pool(waits, wait->waker, thread);
	struct wkl_wait *other = wkl_wait_before(waits, wait->waker, wait->end);
	struct idling idling = { .time = time_unborn(waits, thread, wait) };
	int64_t from = wait->start;

	for (unsigned looked = 1; other && other->end > from; looked++) {
		if (!(sleeps_on_the_job && other->cause == WKL_CAUSE_SLEEP &&
		      other->resolved->call_kind != WKL_CALL_POLL) &&
		    other->state != WKL_PATH_RUNNABLE && !other->uninterruptible &&
		    !(depth == AT_FIRST_SIGHT ? other->holds_up
					      : holds_up(waits, wait->waker, other, depth + 1)))
			*(depth == AT_FIRST_SIGHT && !other->weighed ? &idling.doubt
								     : &idling.time) +=
				wkl_wait_overlap(other, from, wait->end);
		if (looked == WKL_LOOK_BACK)
			from = MAX(from, other->start);
		other = wkl_wait_beside(waits, wait->waker, other, -1);
	}
	idling.limit = (wait->end - from) / WKL_IDLE_DIVISOR;
	return idling;
}

/* Whether the waker had nothing to do for a good part of the wait, so that its work came later. */
static bool waker_idled(struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait,
			int depth)
{
	struct idling idling = measure_idling(waits, thread, wait, depth);

	return idling.time > idling.limit;
}

/*
 * Of two that wake each other, the server is woken first; a trace most likely begins while it
 * idles. If they wait about as long for each other, neither serves.
 */
static bool awaits_reply(const struct wkl_waits *waits, uint32_t thread,
			 const struct wkl_wait *wait)
{
	bool accepts = waits->threads.items[thread].accepts;

	if (wait->side == WKL_SIDE_CLIENT)
		return true;
	// Who starts late in the wait is a new client, and was asked nothing.
	if (time_unborn(waits, thread, wait) > wkl_wait_length(wait) / WKL_IDLE_DIVISOR)
		return false;
	if (accepts != waits->threads.items[wait->waker].accepts)
		return !accepts && wait->resolved->call_kind == WKL_CALL_READ;

	uint32_t pool = wkl_pool_of(waits, thread);

	// A pool's idle threads wake each other to pass work on.
	if (wait->resolved->call_kind == WKL_CALL_POLL ||
	    (pool == wkl_pool_of(waits, wait->waker) && waits->pools.list.items[pool].size > 2))
		return false;

	const struct wkl_pair *pair = pair_of(waits, thread, wait->waker),
			      *back = pair_of(waits, wait->waker, thread);

	if (!back->waits || pair->after_asking <= pair->waited / 2)
		return false;
	// A service under load is recorded from any moment on, so its client must be seen to start.
	if (wkl_has_inferred_sender(waits, thread, wait->state) &&
	    !waits->graph->threads[thread].forked)
		return false;
	// Without sched_waking, the first to be woken may have seemed to be woken by an interrupt.
	return (back->first_end < pair->first_end && waits->graph->kinds & WKL_KIND(WAKING)) ||
	       fabs(pair->waited - back->waited) < pair->waited / WKL_MAX_IMBALANCE;
}

static bool holds_up_by_itself(const struct wkl_waits *waits, uint32_t thread,
			       const struct wkl_wait *wait)
{
	if (wait->presumed || (wait->uninterruptible && wait->cause != WKL_CAUSE_STOPPED))
		return !wait->presumed;
	switch (wait->cause) {
	case WKL_CAUSE_WORK:
		return !waits->threads.items[thread].in_kernel && wait->side != WKL_SIDE_SERVER &&
		       awaits_reply(waits, thread, wait) && !wkl_is_long_poll(waits, thread, wait);
	case WKL_CAUSE_STOPPED:
		// Idle threads are stopped too, so one stands for the process.
		return wait->resolved->activity == WKL_IN_DEBUGGER_STOP ||
		       waits->graph->threads[thread].tid == waits->graph->threads[thread].pid;
	case WKL_CAUSE_NETWORK:
		return wait->side == WKL_SIDE_CLIENT;
	case WKL_CAUSE_UNKNOWN:
		return (wait->open || wait->killed) && wait->side == WKL_SIDE_CLIENT;
	default:
		return wait->cause != WKL_CAUSE_SLEEP && wait->cause != WKL_CAUSE_INTERRUPT;
	}
}

/* Any other wait for work holds the thread up unless its waker idled. */
static void weigh_by_themselves(struct wkl_waits *waits, G_GNUC_UNUSED void *context,
				uint32_t thread)
{
	struct wkl_thread_waits *own = &waits->threads.items[thread];
	bool has_doubts = false;

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		bool holds = holds_up_by_itself(waits, thread, wait);
		bool is_settled = holds || wait->cause != WKL_CAUSE_WORK || wait->presumed ||
				  own->in_kernel || wait->side == WKL_SIDE_SERVER;

		wait->holds_up = holds;
		wait->weighed = is_settled;
		has_doubts |= !is_settled;
	}
	own->traits |= has_doubts ? WKL_HAS_DOUBTS : 0;
}

/* Settles the waits that come out the same whichever way their wakers' open ones do. */
static void weigh_at_first_sight(struct wkl_waits *waits, G_GNUC_UNUSED void *context,
				 uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (wait->weighed)
			continue;

		struct idling idling = measure_idling(waits, thread, wait, AT_FIRST_SIGHT);

		wait->waker_idled = idling.time > idling.limit;
		wait->waker_is_known =
			wait->waker_idled || idling.time + idling.doubt <= idling.limit;
	}
}

static void take_first_sight(struct wkl_waits *waits, G_GNUC_UNUSED void *context, uint32_t thread)
{
	bool has_doubts = false;

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (wait->weighed)
			continue;
		wait->holds_up = wait->waker_is_known && !wait->waker_idled;
		wait->weighed = wait->waker_is_known;
		has_doubts |= !wait->weighed;
	}
	if (!has_doubts)
		waits->threads.items[thread].traits &= ~WKL_HAS_DOUBTS;
}

static bool holds_up(struct wkl_waits *waits, uint32_t thread, struct wkl_wait *wait, int depth)
{
	if (wait->weighed || depth > WKL_LOOK_THROUGH)
		return wait->holds_up;
	wait->weighed = true;
	return wait->holds_up = !waker_idled(waits, thread, wait, depth);
}

/* What is left hangs on chains of waits, so the order counts, and one worker takes it all. */
static void weigh_chains(struct wkl_waits *waits)
{
	for (uint32_t i = 0; i < waits->threads.count; i++)
		if (waits->threads.items[i].traits & WKL_HAS_DOUBTS)
			WKL_FOR_EACH_WAIT (wait, waits, i)
				holds_up(waits, i, wait, 0);
}

static bool has_heavier_jobs(const struct wkl_waits *waits, uint32_t client, uint32_t other,
			     uint32_t server)
{
	const struct wkl_pair *own = pair_of(waits, client, server),
			      *others = pair_of(waits, other, server);

	return own->waited * others->waits > WKL_MAX_IMBALANCE * others->waited * own->waits;
}

/* Whether the waker woke another thread with a reply, as opposed to a job or a request of its own.
 */
WKL_HOT bool is_reply_to_client(const struct wkl_waits *waits, uint32_t waiter,
				const struct wkl_wait *wait, const struct wkl_reply *reply)
{
	uint32_t server = wait->waker;
	const struct wkl_wait *ended = wkl_wait_ended_by(waits, reply);

	if (reply->waiter == waiter || ended->cause != WKL_CAUSE_WORK ||
	    ended->side == WKL_SIDE_SERVER || ended->presumed ||
	    ended->resolved->call_kind == WKL_CALL_WRITE)
		return false;
	// Clients of one server reach it in one way.
	if (ended->state != wait->state && !ended->retried && !wait->retried)
		return false;
	if (ended->side == WKL_SIDE_CLIENT)
		return true;
	// One thread that wakes a pool's threads in turn may as well be giving them work.
	if (wkl_pool_of(waits, reply->waiter) == wkl_pool_of(waits, waiter))
		return serves_as_pool(waits, server, waiter) || awaits_reply(waits, waiter, wait);

	// Any other must have asked just before; a helper only answers, and is waited for next.
	const struct wkl_wait *asked = wkl_wait_before(waits, server, reply->time), *next = asked;

	if (!asked || asked->waker != reply->waiter ||
	    asked->end < ended->start - wkl_wait_length(ended) / WKL_BRIEF_DIVISOR)
		return false;
	while ((next = wkl_wait_beside(waits, server, next, 1)) && next->end < wait->end &&
	       next - asked <= WKL_LOOK_THROUGH)
		if (next->waker &&
		    wkl_pool_of(waits, next->waker) == wkl_pool_of(waits, reply->waiter))
			return false;
	return true;
}

const struct wkl_reply *wkl_reply_ahead(const struct wkl_waits *waits, uint32_t waiter,
					const struct wkl_wait *wait, int64_t from, int64_t to)
{
	const struct wkl_thread_waits *server = &waits->threads.items[wait->waker];
	size_t end = wkl_replies_before(waits, wait->waker, to);

	for (size_t i = end;
	     i-- > end - MIN(end, WKL_LOOK_BACK) && server->replies[i].time >= from;)
		if (is_reply_to_client(waits, waiter, wait, &server->replies[i]))
			return &server->replies[i];
	return NULL;
}

const struct wkl_reply *wkl_reply_after(const struct wkl_waits *waits, uint32_t waiter,
					const struct wkl_wait *wait, int64_t time)
{
	const struct wkl_thread_waits *server = &waits->threads.items[wait->waker];
	size_t first = wkl_replies_before(waits, wait->waker, time);

	for (size_t i = first; i < MIN(server->reply_count, first + WKL_LOOK_BACK); i++)
		if (is_reply_to_client(waits, waiter, wait, &server->replies[i]))
			return &server->replies[i];
	return NULL;
}

/*
 * An event loop sends its replies in a batch, in any order. If a wait is unusually long, the job
 * that took the time is that of a client in its batch who waited all along, and usually does.
 */
static const struct wkl_reply *find_heavy_in_batch(const struct wkl_waits *waits, uint32_t thread,
						   const struct wkl_wait *wait, int64_t start)
{
	const struct wkl_thread_waits *server = &waits->threads.items[wait->waker];
	const struct wkl_pair *own = pair_of(waits, thread, wait->waker);
	int64_t length = wait->end - start, slack = length / WKL_BRIEF_DIVISOR;

	if ((double)length * own->waits < WKL_BRIEF_DIVISOR * own->waited)
		return NULL;

	size_t middle = wkl_replies_before(waits, wait->waker, wait->end);

	for (size_t i = middle - MIN(middle, WKL_MAX_BATCH);
	     i < MIN(middle + WKL_MAX_BATCH, server->reply_count); i++) {
		const struct wkl_reply *reply = &server->replies[i];

		if (ABS(reply->time - wait->end) <= slack &&
		    wkl_wait_ended_by(waits, reply)->start - start <= slack &&
		    is_reply_to_client(waits, thread, wait, reply) &&
		    has_heavier_jobs(waits, reply->waiter, thread, wait->waker))
			return reply;
	}
	return NULL;
}

/* The waker's last reply to another client within the wait, if it was on that job until then. */
static const struct wkl_reply *find_last_ahead(const struct wkl_waits *waits, uint32_t thread,
					       const struct wkl_wait *wait, int64_t start)
{
	const struct wkl_reply *ahead = wkl_reply_ahead(waits, thread, wait, start, wait->end);

	if (!ahead)
		return NULL;
	// A light job that is answered just before a heavy one was not what took the time.
	if (wkl_pool_of(waits, ahead->waiter) != wkl_pool_of(waits, thread))
		return has_heavier_jobs(waits, thread, ahead->waiter, wait->waker) ? NULL : ahead;

	int64_t jobs = ahead - waits->threads.items[wait->waker].replies + 1 -
		       wkl_replies_before(waits, wait->waker, start);

	// A pool's threads that are woken in one burst all waited for the same job.
	return wait->end - ahead->time >= (ahead->time - start) / jobs / WKL_MAX_IMBALANCE ? ahead
											   : NULL;
}

static bool is_lone_and_busy(const struct wkl_waits *waits, uint32_t server, uint32_t client)
{
	const struct wkl_graph_thread *facts = &waits->graph->threads[server];

	return pair_of(waits, client, server)->wakers == 1 &&
	       facts->running > waits->threads.items[server].on_timers;
}

/* A wait and its retries, from `first` to `last`, queue as one. */
static void find_queueing(struct wkl_waits *waits, G_GNUC_UNUSED void *context, uint32_t thread)
{
	struct wkl_thread_waits *own = &waits->threads.items[thread];

	for (size_t first = 0, last = 0; first < own->count; first = ++last) {
		while (last + 1 < own->count && own->items[last].retried &&
		       own->items[last].cause == WKL_CAUSE_WORK)
			last++;

		const struct wkl_wait *wait = &own->items[last];
		int64_t start = own->items[first].start;

		if (wkl_is_parked(waits, thread, wait)) {
			own->was_parked = true;
			continue;
		}
		if (wait->cause != WKL_CAUSE_WORK || wait->side == WKL_SIDE_SERVER ||
		    wait->presumed || wait->uninterruptible || own->in_kernel ||
		    wait->resolved->call_kind == WKL_CALL_CHILD)
			continue;

		const struct wkl_reply *heavy = find_heavy_in_batch(waits, thread, wait, start),
				       *ahead =
					       heavy ?: find_last_ahead(waits, thread, wait, start);

		bool at_busy_thread =
			ahead && wkl_pool_of(waits, ahead->waiter) == wkl_pool_of(waits, thread) &&
			is_lone_and_busy(waits, wait->waker, thread);

		for (struct wkl_wait *part = &own->items[first]; ahead && part <= wait; part++) {
			if (part->cause != WKL_CAUSE_WORK)
				continue;
			part->queued_until = CLAMP(ahead->time, part->start, part->end);
			part->at_busy_thread = at_busy_thread;
			part->behind = heavy ? heavy->waiter : WKL_IDLE;
		}
	}
}

/*
 * No wakeup shows whom a wait that outlasts the trace is for. If the thread waits as it did for its
 * last reply, and whoever sent that has been busy all along, it is for the same again.
 */
static void follow_open_wait(struct wkl_waits *waits, uint32_t thread)
{
	struct wkl_wait *open = wkl_wait_before(waits, thread, INT64_MAX);
	const struct wkl_wait *last = open;

	if (!open || !open->open || open->cause != WKL_CAUSE_UNKNOWN || open->uninterruptible ||
	    open->presumed || open->side == WKL_SIDE_SERVER ||
	    wkl_wait_length(open) < WKL_NOTABLE_STALL)
		return;
	while ((last = wkl_wait_beside(waits, thread, last, -1)) && last->cause != WKL_CAUSE_WORK &&
	       open - last < WKL_LOOK_THROUGH)
		;
	if (!last || last->cause != WKL_CAUSE_WORK || !last->holds_up || last->uninterruptible ||
	    last->resolved != open->resolved || !awaits_reply(waits, thread, last) ||
	    waits->graph->threads[last->waker].died < open->end)
		return;

	struct wkl_wait guess = *open;

	guess.waker = last->waker;
	if ((open->resolved->call_kind == WKL_CALL_UNKNOWN && !has_asked(waits, thread, &guess)) ||
	    waker_idled(waits, thread, &guess, 0))
		return;
	open->cause = WKL_CAUSE_WORK;
	open->waker = last->waker;
	open->holds_up = open->retried = true;
	open->seen = false;
	waits->has_retries = true;
}

static void find_ties(struct wkl_waits *waits, void *has_retries, uint32_t thread)
{
	if (waits->threads.items[thread].traits & WKL_HAS_TIMEOUTS) {
		join_timeouts(waits, thread);
		WKL_FOR_EACH_WAIT (wait, waits, thread)
			if (wait->retried && wait->waker != WKL_IDLE &&
			    !*(atomic_bool *)has_retries)
				*(atomic_bool *)has_retries = true;
	}
	list_ties(waits, thread);
}

void wkl_find_requests(struct wkl_waits *waits)
{
	atomic_bool has_retries = false;

	wkl_for_threads_with(waits, WKL_HAS_WAKERS | WKL_HAS_TIMEOUTS, find_ties, &has_retries);
	waits->has_retries |= has_retries;
	for (uint32_t i = 0; i < waits->threads.count; i++)
		waits->failed |= !add_to_pairs(waits, i);
	wkl_for_threads_with(waits, WKL_HAS_WAITS, weigh_by_themselves, NULL);
	wkl_for_threads_with(waits, WKL_HAS_DOUBTS, weigh_at_first_sight, NULL);
	wkl_for_threads_with(waits, WKL_HAS_DOUBTS, take_first_sight, NULL);
	weigh_chains(waits);
	wkl_for_threads_with(waits, WKL_HAS_WAKERS, find_queueing, NULL);
	for (uint32_t i = 0; i < waits->threads.count; i++)
		follow_open_wait(waits, i);
	wkl_list_stoppers(waits);
	wkl_join_locks_to_stops(waits);
}
