/*
 * Finds the waits that a time limit cut short, as `timeout` does. Whoever kills a thread wakes it,
 * but is not what it was waiting for.
 */

#include "analysis/wait_passes.h"

static bool descends_from(const struct wkl_graph *graph, uint32_t thread, uint32_t other)
{
	const struct wkl_graph_thread *threads = graph->threads;
	int32_t pid = threads[other].pid;

	if (pid == WKL_NO_ID || threads[thread].pid == pid)
		return false;
	for (unsigned depth = 0; depth < WKL_LOOK_BACK && (thread = threads[thread].parent);
	     depth++)
		if (threads[thread].pid == pid)
			return true;
	return false;
}

/* Whether the waker slept through most of the wait, and was asked nothing. */
static bool was_standing_by(const struct wkl_waits *waits, uint32_t thread,
			    const struct wkl_wait *wait)
{
	const struct wkl_wait *rest = wkl_sleep_before(waits, wait->waker, wait->end);
	int64_t from = wait->start, slept = 0;

	for (unsigned looked = 1;
	     rest && rest->end > wait->start - wkl_wait_length(wait) / WKL_BRIEF_DIVISOR;
	     looked++) {
		if (rest->waker == thread && rest->resolved->call_kind != WKL_CALL_CHILD)
			return false;
		slept += rest->uninterruptible ? 0 : wkl_wait_overlap(rest, from, wait->end);
		if (looked == WKL_LOOK_BACK) {
			from = MAX(from, rest->start);
			break;
		}
		rest = wkl_sleep_before(waits, wait->waker, rest->start);
	}
	return wait->end - from - slept < (wait->end - from) / WKL_IDLE_DIVISOR;
}

/* The thread's last sleep, if an ancestor that stood by ended it, and the thread's life with it. */
static struct wkl_wait *find_killed_wait(const struct wkl_waits *waits, uint32_t thread)
{
	int64_t died = waits->graph->threads[thread].died;
	struct wkl_wait *wait =
		died < waits->graph->end ? wkl_sleep_before(waits, thread, INT64_MAX) : NULL;

	while (wait && wait->uninterruptible)
		wait = wkl_sleep_before(waits, thread, wait->start);
	if (!wait || wait->waker == WKL_IDLE || wait->state != WKL_PATH_BLOCKED ||
	    wkl_wait_length(wait) < WKL_NOTABLE_STALL ||
	    died - wait->end >= wkl_wait_length(wait) / WKL_BRIEF_DIVISOR ||
	    !descends_from(waits->graph, thread, wait->waker))
		return NULL;
	return was_standing_by(waits, thread, wait) ? wait : NULL;
}

void wkl_find_kills(struct wkl_waits *waits)
{
	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++) {
		struct wkl_wait *wait = find_killed_wait(waits, i);

		if (!wait)
			continue;
		wait->killed = waits->has_retries = true;
		waits->threads.items[i].killed_in = wait;
		wait->waker = WKL_IDLE;
		if (wait->cause == WKL_CAUSE_WORK)
			wait->cause = wait->resolved->call_kind == WKL_CALL_SLEEP
					      ? WKL_CAUSE_SLEEP
					      : WKL_CAUSE_UNKNOWN;
	}
}
