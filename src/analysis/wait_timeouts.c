/*
 * Finds the sleeps on a thread's own timer that are not its pace: pauses that grow between retries,
 * as at a busy database, and requests that time out, as to a name server that is down.
 */

#include "analysis/wait_passes.h"
#include "graph/annotations.h"

static bool is_pause(const struct wkl_wait *wait)
{
	return wait->cause == WKL_CAUSE_SLEEP && !wait->presumed &&
	       wait->resolved->call_kind == WKL_CALL_SLEEP;
}

/* Whether the thread only made one more try in between, and then paused no less. */
static bool follows_on(const struct wkl_wait *pause, const struct wkl_wait *next)
{
	int64_t length = wkl_wait_length(pause);

	return is_pause(next) && next->resolved == pause->resolved &&
	       next->start - pause->end < length / WKL_BRIEF_DIVISOR &&
	       wkl_wait_length(next) > length - length / WKL_BRIEF_DIVISOR;
}

struct series {
	/** Places among the thread's waits. */
	size_t first, last;
	/** Its pauses, and those that were clearly longer than all before. */
	unsigned pauses, steps;
	int64_t reached;
};

static struct series series_from(const struct wkl_thread_waits *own, size_t first)
{
	struct series series = { .first = first,
				 .last = first,
				 .pauses = 1,
				 .reached = wkl_wait_length(&own->items[first]) };

	for (size_t i = first + 1; i < own->count; i++) {
		int64_t length = wkl_wait_length(&own->items[i]);

		if (own->items[i].state == WKL_PATH_RUNNABLE)
			continue;
		if (!follows_on(&own->items[series.last], &own->items[i]))
			break;
		series.last = i;
		series.pauses++;
		if (length - series.reached > series.reached / WKL_BRIEF_DIVISOR) {
			series.reached = length;
			series.steps++;
		}
	}
	return series;
}

static void mark(const struct wkl_thread_waits *own, struct series series)
{
	for (struct wkl_wait *wait = own->items + series.first; wait <= own->items + series.last;
	     wait++) {
		if (!is_pause(wait))
			continue;
		wait->cause = WKL_CAUSE_RETRY;
		wait->target = own->pool_target;
		wait->retried = true;
		wait->seen = false;
	}
}

static void find_back_offs(const struct wkl_thread_waits *own)
{
	struct series opening = { 0 };
	bool is_first = true;

	for (size_t i = 0; i < own->count; i++) {
		if (!is_pause(&own->items[i]))
			continue;

		struct series series = series_from(own, i);

		opening = is_first ? series : opening;
		is_first = false;
		i = series.last;
		if (series.steps < WKL_MIN_REPEATS || series.reached < WKL_MIN_BACK_OFF)
			continue;
		mark(own, series);
		// The trace may have begun when the pauses had grown already.
		if (opening.pauses >= WKL_MIN_REPEATS &&
		    ABS(opening.reached - series.reached) < series.reached / WKL_BRIEF_DIVISOR) {
			mark(own, opening);
			opening.pauses = 0;
		}
	}
}

static bool times_out_after_sending(struct wkl_waits *waits, uint32_t thread,
				    const struct wkl_wait *wait)
{
	enum wkl_call_kind call = wait->resolved->call_kind;

	if (wait->cause != WKL_CAUSE_SLEEP || wkl_wait_length(wait) < WKL_MIN_REPLY_TIMEOUT)
		return false;

	const struct wkl_sleep_facts *sleep =
		wkl_graph_sleep_facts(waits->graph, thread, wait->start);

	// The second argument of poll() counts its descriptors; that of the others is a pointer.
	return sleep && sleep->flags & WKL_SLEEP_AFTER_SENDING &&
	       (call == WKL_CALL_READ || call == WKL_CALL_WRITE ||
		(call == WKL_CALL_POLL && sleep->arguments[1] == 1));
}

/* A thread that another, or a packet, has just woken may have sent a reply and be idle. */
static void find_unanswered(struct wkl_waits *waits, uint32_t thread)
{
	bool sends_unasked = false;

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (sends_unasked && times_out_after_sending(waits, thread, wait)) {
			wait->cause = WKL_CAUSE_NETWORK;
			wait->target = wkl_device_target(waits, thread, 0);
			wait->side = WKL_SIDE_CLIENT;
			wait->seen = false;
		}
		if (wait->state != WKL_PATH_RUNNABLE && !wait->uninterruptible)
			sends_unasked = wait->state == WKL_PATH_TIMER;
	}
}

static void find_in_thread(struct wkl_waits *waits, void *has_child, uint32_t thread)
{
	if (!((const bool *)has_child)[thread])
		find_back_offs(&waits->threads.items[thread]);
	find_unanswered(waits, thread);
	wkl_graph_release_intervals(waits->graph, thread);
}

void wkl_find_timeouts(struct wkl_waits *waits)
{
	if (!wkl_graph_annotations(waits->graph))
		return;

	const struct wkl_graph_thread *threads = waits->graph->threads;
	g_autofree bool *has_child = wkl_try_new0(bool, waits->threads.count);

	waits->failed |= !has_child;
	// Libraries wait for a child in the same way, when they are given a time limit.
	for (uint32_t i = WKL_IDLE + 1; has_child && i < waits->threads.count; i++)
		has_child[threads[i].parent] |= threads[i].pid != threads[threads[i].parent].pid;
	wkl_for_threads_with(waits, WKL_HAS_TIMEOUTS, find_in_thread, has_child);
}
