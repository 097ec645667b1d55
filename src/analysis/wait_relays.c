/*
 * An idle worker that gets work often wakes the next. Such a wait was not for a lock, since its
 * waker slept through most of it too, until someone else brought work.
 */

#include "analysis/wait_passes.h"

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
 * Whether the thread got its turn, answered an outsider, and then began this wait with the turn
 * still its own, as in an open transaction. An idle worker passes its turn on before it answers.
 */
static bool keeps_turn(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait)
{
	const struct wkl_reply *replies = waits->threads.items[thread].replies;
	const struct wkl_wait *turn = wait;
	bool has_answered = false;

	while ((turn = wkl_wait_beside(waits, thread, turn, -1)) && !turn->handed_over)
		if (wait - turn >= WKL_LOOK_BACK)
			return false;
	if (!turn)
		return false;

	uint32_t first = wkl_replies_before(waits, thread, turn->end),
		 end = wkl_replies_before(waits, thread, wait->start + 1);

	for (uint32_t i = first; i < MIN(end, first + WKL_LOOK_BACK); i++) {
		if (wkl_pool_of(waits, replies[i].waiter) == wkl_pool_of(waits, thread))
			return false;
		has_answered = true;
	}
	return has_answered;
}

bool wkl_is_relayed(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait)
{
	const struct wkl_graph_thread *threads = waits->graph->threads;
	const struct wkl_wait *link = wait;

	for (unsigned depth = 0; depth < WKL_LOOK_BACK; depth++) {
		uint32_t waker = link->waker;

		link = find_main_wait(waits, waker, wait, link->end);
		if (!link || link->cause == WKL_CAUSE_SLEEP || link->uninterruptible ||
		    link->state == WKL_PATH_RUNNABLE ||
		    wkl_wait_overlap(link, wait->start, wait->end) <= wkl_wait_length(wait) / 2)
			return false;
		if (link->waker != WKL_IDLE && link->handed_over)
			continue;
		// A runtime's threads are woken for a job, answer it, and then poll for the next.
		return link->cause != WKL_CAUSE_LOCK && link->side != WKL_SIDE_CLIENT &&
		       (threads[waker].pid == threads[thread].pid ||
			!keeps_turn(waits, waker, link));
	}
	return false;
}
