/**
 * @file
 * The history of each lock, pool, quota and port: who queued there, and who had it meanwhile. A
 * trace shows a holder only while somebody waits.
 */
#pragma once

#include "analysis/series.h"
#include "analysis/waits.h"

/** From its time until the next step's, so many wait. */
struct wkl_queue_step {
	int64_t time;
	/** The waiters' time before this step, summed. It may wrap around. */
	uint64_t waited;
	uint32_t waiters;
};

/** An item's value is a thread; WKL_IDLE if the trace does not show which. */
struct wkl_contention {
	/** enum wkl_wait_cause. A port's is WKL_CAUSE_QUEUE. */
	uint8_t cause;
	/** A place among the waits' targets; or 0, and the index of the text that names a port. */
	uint32_t target, port;
	/** Summed over the waiters; and of that, what was seen. */
	int64_t blocking, seen;
	uint32_t most_waiters;
	/** Each by start. A hold is of a lock's holder, or of the client whose work is ahead. */
	WKL_ARRAY(struct wkl_item) waits, holds;
	WKL_ARRAY(struct wkl_queue_step) steps;
};

/** All zeros is empty. */
struct wkl_contentions {
	/** By falling `blocking`. */
	WKL_ARRAY(struct wkl_contention) list;
	/** Requests overlap so much that finding who was ahead of each would take too long. */
	bool lacks_ports;
};

/** The waits must be of all threads. Times count from the start of the trace. */
struct wkl_error *wkl_contentions_find(struct wkl_waits *waits, struct wkl_contentions *found);
void wkl_contentions_clear(struct wkl_contentions *contentions);

/** The waiters' time before @p time, summed. Only differences of it are sure not to wrap. */
uint64_t wkl_waited_before(const struct wkl_contention *contention, int64_t time);
