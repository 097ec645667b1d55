#include "analysis/world_stops.h"

#include "analysis/holds.h"
#include "analysis/wait_passes.h"

static bool share_process(const struct wkl_waits *waits, uint32_t first, uint32_t second)
{
	const struct wkl_graph_thread *threads = waits->graph->threads;

	return threads[first].pid == threads[second].pid && threads[first].pid != WKL_NO_ID &&
	       threads[first].host == threads[second].host;
}

bool wkl_is_parked(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait)
{
	enum wkl_call_kind call = wait->resolved->call_kind;

	if ((call != WKL_CALL_SUSPEND && call != WKL_CALL_FUTEX) || wait->cause != WKL_CAUSE_WORK ||
	    wkl_wait_length(wait) < WKL_MIN_WORLD_STOP ||
	    !share_process(waits, thread, wait->waker))
		return false;
	if (call == WKL_CALL_SUSPEND)
		return true;

	// Only a signal lets another thread end a sleep call.
	const struct wkl_wait *broken = wkl_sleep_before(waits, thread, wait->start);

	return broken && broken->waker == wait->waker &&
	       broken->resolved->call_kind == WKL_CALL_SLEEP &&
	       wait->start - broken->end < wkl_wait_length(wait) / WKL_BRIEF_DIVISOR;
}

void wkl_list_stoppers(struct wkl_waits *waits)
{
	struct wkl_thread_waits *threads = waits->threads.items;

	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++) {
		if (!threads[i].was_parked)
			continue;
		WKL_FOR_EACH_WAIT (wait, waits, i) {
			if (threads[wait->waker].is_stopper || !wkl_is_parked(waits, i, wait))
				continue;
			threads[wait->waker].is_stopper = true;
			waits->failed |= !wkl_array_append(&waits->stoppers, wait->waker);
		}
	}
}

/* Takes the locks that @p holder had through the pause, and those that their waiters passed on. */
static void join_locks(struct wkl_waits *waits, uint32_t holder, const struct wkl_wait *pause)
{
	WKL_ARRAY(uint32_t) holders = { 0 };
	int64_t half = wkl_wait_length(pause) / 2;

	waits->failed |= !wkl_array_append(&holders, holder);
	while (holders.count) {
		uint32_t thread = holders.items[--holders.count];
		const struct wkl_thread_waits *own = &waits->threads.items[thread];

		for (uint32_t i = wkl_replies_before(waits, thread, pause->end - half);
		     i < own->reply_count && own->replies[i].time - pause->end < half; i++) {
			const struct wkl_reply *reply = &own->replies[i];
			struct wkl_wait *wait =
				&waits->threads.items[reply->waiter].items[reply->wait];

			if (wait->cause != WKL_CAUSE_LOCK || wait->uninterruptible ||
			    !share_process(waits, reply->waiter, holder) ||
			    wkl_wait_overlap(wait, pause->start, pause->end) <=
				    MAX(half, wkl_wait_length(wait) / 2))
				continue;
			wkl_wait_set_cause(wait, WKL_CAUSE_WORK, 0, true);
			waits->failed |= !wkl_array_append(&holders, reply->waiter);
		}
	}
	wkl_array_clear(&holders);
}

void wkl_join_locks_to_stops(struct wkl_waits *waits)
{
	WKL_FOR_EACH (stopper, &waits->stoppers) {
		const struct wkl_thread_waits *own = &waits->threads.items[*stopper];
		int64_t seen_until = INT64_MIN;

		for (uint32_t i = 0; i < own->reply_count; i++) {
			const struct wkl_reply *reply = &own->replies[i];
			const struct wkl_wait *pause = wkl_wait_ended_by(waits, reply);

			if (!wkl_is_parked(waits, reply->waiter, pause))
				continue;
			if (pause->start >= seen_until)
				join_locks(waits, *stopper, pause);
			seen_until = pause->end;
			join_locks(waits, reply->waiter, pause);
		}
	}
}

/* Whether the waits begin and end together. */
static bool coincide(const struct wkl_wait *first, const struct wkl_wait *second)
{
	int64_t slack = wkl_wait_length(first) / WKL_BRIEF_DIVISOR;

	return ABS(first->start - second->start) <= slack && ABS(first->end - second->end) <= slack;
}

/* Whether the worker's pool is at work, and nobody else in its process but the stopper. */
static bool works_alone(const struct wkl_waits *waits, uint32_t worker, uint32_t stopper,
			const struct wkl_wait *pause, uint32_t parked)
{
	int64_t time = pause->start + wkl_wait_length(pause) / 2;
	uint32_t pool = wkl_pool_of(waits, worker), stopped = 0;
	bool works = false;

	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++) {
		const struct wkl_graph_thread *facts = &waits->graph->threads[i];

		if (!share_process(waits, i, worker) || !facts->runs || facts->born > time ||
		    facts->died < time)
			continue;

		const struct wkl_wait *wait = wkl_sleep_before(waits, i, time);

		if (wait && wait->end >= time) {
			stopped += wait->waker == stopper && coincide(pause, wait);
			continue;
		}
		if (i != stopper &&
		    (wkl_pool_of(waits, i) != pool || pool == wkl_pool_of(waits, parked)))
			return false;
		works |= wkl_pool_of(waits, i) == pool;
	}
	return works && stopped > 1;
}

static void add_stops_by(const struct wkl_waits *waits, uint32_t worker, uint32_t stopper,
			 struct wkl_window window, struct wkl_world_stops *stops)
{
	const struct wkl_thread_waits *own = &waits->threads.items[stopper];
	int64_t seen_until = window.from;

	for (uint32_t i = wkl_replies_before(waits, stopper, window.from); i < own->reply_count;
	     i++) {
		const struct wkl_reply *reply = &own->replies[i];
		const struct wkl_wait *pause = wkl_wait_ended_by(waits, reply);
		int64_t length = wkl_wait_overlap(pause, seen_until, window.to);

		if (length <= wkl_wait_length(pause) / 2 ||
		    !wkl_is_parked(waits, reply->waiter, pause))
			continue;
		seen_until = pause->end;
		if (!works_alone(waits, worker, stopper, pause, reply->waiter))
			continue;
		stops->count++;
		wkl_add_time(&stops->total, length);
		stops->longest = MAX(stops->longest, length);
	}
}

struct wkl_world_stops wkl_find_world_stops(const struct wkl_waits *waits, uint32_t worker,
					    struct wkl_window window)
{
	struct wkl_world_stops stops = { 0 };

	WKL_FOR_EACH (stopper, &waits->stoppers)
		if (share_process(waits, *stopper, worker))
			add_stops_by(waits, worker, *stopper, window, &stops);
	return stops;
}
