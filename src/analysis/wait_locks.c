/* Finds locks: those that are handed over, those that are retried, and those inside requests. */

#include "analysis/wait_passes.h"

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

static void find_handlers(struct wkl_waits *waits, G_GNUC_UNUSED void *context, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (brings_request(waits, thread, wait)) {
			waits->threads.items[thread].takes_requests = true;
			return;
		}
	}
}

/* Whether a client of another process waited for the thread through most of this wait. */
static bool is_in_request(const struct wkl_waits *waits, uint32_t thread,
			  const struct wkl_wait *wait)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	const struct wkl_graph_thread *threads = waits->graph->threads;
	size_t first = wkl_replies_before(waits, thread, wait->end);

	for (size_t i = first; i < MIN(own->reply_count, first + WKL_LOOK_BACK); i++) {
		const struct wkl_wait *asking = wkl_wait_ended_by(waits, &own->replies[i]);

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
static void take_waits_in_requests(struct wkl_waits *waits, G_GNUC_UNUSED void *context,
				   uint32_t thread)
{
	if (!waits->threads.items[thread].takes_requests)
		return;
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
static void name_holders(struct wkl_waits *waits, G_GNUC_UNUSED void *context, uint32_t thread)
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
	wkl_find_handed_locks(waits);
	wkl_find_retried_locks(waits);
	wkl_for_threads_with(waits, WKL_HAS_INPUT, find_handlers, NULL);
	wkl_for_threads_with(waits, WKL_HAS_INPUT, take_waits_in_requests, NULL);
	wkl_for_threads_with(waits, WKL_HAS_TIMEOUTS, name_holders, NULL);
}
