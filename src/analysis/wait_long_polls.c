/*
 * Tells long polls from requests. A server holds such a reply back until another client's request
 * brings something to say, as Redis does in BLPOP, so the waiter waits for work.
 */

#include "analysis/wait_passes.h"

/* The server's wait for the other client's request that set the reply off, or NULL. */
static const struct wkl_wait *find_trigger(const struct wkl_waits *waits, uint32_t thread,
					   const struct wkl_wait *wait)
{
	if (wait->side != WKL_SIDE_CLIENT)
		return NULL;
	if (wait->cause != WKL_CAUSE_WORK || wait->was_in_transit)
		return NULL;

	const struct wkl_wait *last = wkl_sleep_before(waits, wait->waker, wait->end);

	if (!last || last->side != WKL_SIDE_SERVER || last->waker == WKL_IDLE ||
	    last->waker == thread || last->state != WKL_PATH_NETWORK ||
	    wait->end - last->end > wkl_wait_length(wait) / WKL_BRIEF_DIVISOR)
		return NULL;

	const struct wkl_wait *other = last;
	int64_t idle = 0, from = wait->start;

	for (unsigned looked = 1; other && other->end > from; looked++) {
		idle += other->side == WKL_SIDE_SERVER ? wkl_wait_overlap(other, from, wait->end)
						       : 0;
		if (looked == WKL_LOOK_BACK)
			from = MAX(from, other->start);
		other = wkl_wait_beside(waits, wait->waker, other, -1);
	}
	return idle > (wait->end - from) / WKL_IDLE_DIVISOR ? last : NULL;
}

/* Whether the thread gave @p worker its job, by setting off the reply to that one's long poll. */
static bool has_given_job(const struct wkl_waits *waits, uint32_t thread,
			  const struct wkl_wait *wait, uint32_t worker)
{
	const struct wkl_wait *poll = wkl_wait_before(
		waits, worker, wait->start + wkl_wait_length(wait) / WKL_BRIEF_DIVISOR);

	for (unsigned looked = 0; poll && looked < WKL_LOOK_THROUGH; looked++) {
		if (poll->waker == wait->waker) {
			const struct wkl_wait *trigger = find_trigger(waits, worker, poll);

			return trigger && trigger->waker == thread;
		}
		poll = wkl_wait_beside(waits, worker, poll, -1);
	}
	return false;
}

bool wkl_is_long_poll(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait)
{
	const struct wkl_wait *trigger = find_trigger(waits, thread, wait);

	return trigger && !has_given_job(waits, thread, wait, trigger->waker);
}
