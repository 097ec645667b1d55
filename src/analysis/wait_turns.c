/*
 * Finds the locks by which idle workers take turns at waiting for a job, as those of Python's
 * multiprocessing do at their pipe, and preforking servers at accept(). Whoever waits for such a
 * lock waits for work.
 */

#include "analysis/wait_passes.h"

/* The waits for one lock from one place in the code. */
struct gate {
	/** The time of those that were passed on by an idle peer, less that of the others. */
	double balance;
	int64_t longest_turn;
};

struct finder {
	WKL_ARRAY(struct gate) gates;
	struct wkl_map places;
	/** The set of pools in which a thread has the turn as the trace ends, each with the lock.
	 */
	struct wkl_map last_turns;
	atomic_bool has_turns;
};

static void finder_clear(struct finder *finder)
{
	wkl_array_clear(&finder->gates);
	wkl_map_clear(&finder->places);
	wkl_map_clear(&finder->last_turns);
}

static bool is_input_call(const struct wkl_wait *wait)
{
	enum wkl_call_kind call = wait->resolved->call_kind;

	return call == WKL_CALL_READ || call == WKL_CALL_POLL || call == WKL_CALL_ACCEPT;
}

static bool may_be_turn(const struct wkl_wait *wait)
{
	return !is_input_call(wait) && !wait->uninterruptible && wait->cause == WKL_CAUSE_LOCK;
}

/*
 * Whether the thread came to wait for input straight from its last sleep, asking nobody. A packet
 * may go on with a transaction that keeps the lock, so of the network only accept() counts.
 */
static bool awaits_job(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait)
{
	if (!is_input_call(wait) || wait->uninterruptible || wait->side == WKL_SIDE_CLIENT ||
	    wait->cause == WKL_CAUSE_LOCK ||
	    (wait->state != WKL_PATH_BLOCKED && wait->resolved->call_kind != WKL_CALL_ACCEPT))
		return false;

	const struct wkl_wait *before = wkl_sleep_before(waits, thread, wait->start);

	return before && wkl_replies_before(waits, thread, before->end) ==
				 wkl_replies_before(waits, thread, wait->start + 1);
}

/* Whether a peer ended the wait as soon as it had got a job. */
static bool is_passed_on(const struct wkl_waits *waits, uint32_t thread,
			 const struct wkl_wait *wait)
{
	if (wait->waker == WKL_IDLE ||
	    wkl_pool_of(waits, wait->waker) != wkl_pool_of(waits, thread))
		return false;

	const struct wkl_wait *idle = wkl_sleep_before(waits, wait->waker, wait->end);

	return idle &&
	       wait->end - idle->end <
		       wkl_wait_overlap(idle, wait->start, wait->end) / WKL_BRIEF_DIVISOR &&
	       (awaits_job(waits, wait->waker, idle) || (idle->presumed && wait->presumed));
}

static bool is_turn(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait)
{
	return may_be_turn(wait) && !wait->retried && is_passed_on(waits, thread, wait);
}

/* Most traces have none, and all workers can share in finding that out. */
static void look_for_turns(struct wkl_waits *waits, void *context, uint32_t thread)
{
	struct finder *finder = context;

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (finder->has_turns)
			return;
		if (is_turn(waits, thread, wait))
			finder->has_turns = true;
	}
}

static uint64_t gate_key(const struct wkl_wait *wait)
{
	return (uint64_t)wait->resolved->number << 32 | wait->target;
}

static bool weigh_gates(const struct wkl_waits *waits, struct finder *finder, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (!may_be_turn(wait) || wait->retried || wait->waker == WKL_IDLE)
			continue;

		struct gate *gate = wkl_find_or_append(&finder->gates, &finder->places,
						       gate_key(wait), (struct gate){ 0 });
		bool passed = is_passed_on(waits, thread, wait);

		if (!gate)
			return false;
		gate->balance += (passed ? 1 : -1) * (double)wkl_wait_length(wait);
		gate->longest_turn = MAX(gate->longest_turn, passed ? wkl_wait_length(wait) : 0);
	}
	return true;
}

/* @p lock is 0 for a turn that was awaited before the trace began, which may be any lock's. */
static uint64_t pool_key(const struct wkl_waits *waits, uint32_t thread, uint32_t lock)
{
	return (uint64_t)wkl_pool_of(waits, thread) << 32 | lock;
}

static bool note_last_turn(const struct wkl_waits *waits, struct finder *finder, uint32_t thread)
{
	const struct wkl_wait *idle = wkl_wait_before(waits, thread, INT64_MAX);

	if (!idle || !idle->open || !awaits_job(waits, thread, idle))
		return true;

	const struct wkl_wait *turn = wkl_sleep_before(waits, thread, idle->start);

	return !(turn->presumed || may_be_turn(turn)) || !is_passed_on(waits, thread, turn) ||
	       wkl_map_put(&finder->last_turns, pool_key(waits, thread, turn->target), true);
}

static bool is_idling(const struct wkl_waits *waits, const struct finder *finder, uint32_t thread,
		      const struct wkl_wait *wait)
{
	uint32_t place = wkl_map_get(&finder->places, gate_key(wait));
	const struct gate *gate = place ? &finder->gates.items[place - 1] : NULL;

	// An open wait that is far longer than any turn, while nobody has the turn, is a hang.
	if (gate && gate->balance > 0 &&
	    (!wait->open || wkl_wait_length(wait) / 2 <= gate->longest_turn))
		return true;
	return wait->open &&
	       (wkl_map_get(&finder->last_turns, pool_key(waits, thread, wait->target)) ||
		wkl_map_get(&finder->last_turns, pool_key(waits, thread, 0)));
}

static void take_turns(struct wkl_waits *waits, void *finder, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (!may_be_turn(wait) || !is_idling(waits, finder, thread, wait))
			continue;
		wkl_wait_set_cause(wait,
				   wait->waker == WKL_IDLE ? WKL_CAUSE_UNKNOWN : WKL_CAUSE_WORK, 0,
				   !wait->retried);
		wait->side = WKL_SIDE_SERVER;
	}
}

void wkl_find_turns(struct wkl_waits *waits)
{
	WKL_AUTO_CLEAR(finder) struct finder finder = { 0 };

	wkl_for_threads_with(waits, WKL_HAS_PEERS, look_for_turns, &finder);
	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count && !waits->failed; i++)
		waits->failed = (finder.has_turns && !weigh_gates(waits, &finder, i)) ||
				!note_last_turn(waits, &finder, i);
	if (finder.has_turns || finder.last_turns.count)
		wkl_for_threads_with(waits, WKL_HAS_WAITS, take_turns, &finder);
}
