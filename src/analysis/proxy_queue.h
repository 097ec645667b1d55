/**
 * @file
 * Requests that queue inside a proxy, because it passes only so many on at a time. No thread waits
 * in that queue, so only the spans on both sides of it show it.
 */
#pragma once

#include "analysis/spans.h"
#include "analysis/waits.h"

struct wkl_proxy_queue {
	/** One of its threads; WKL_IDLE if there is no such queue. */
	uint32_t proxy;
	/** The names of the spans that it serves, and of those that it sends. */
	const struct wkl_text *front, *back;
	/** How many of each are in flight on average, and the most that it ever sends at once. */
	double in_front, behind;
	uint32_t limit;
};

/** Finds the queue for the pool of the thread @p server. */
struct wkl_error *wkl_find_proxy_queue(const struct wkl_waits *waits, const struct wkl_spans *spans,
				       uint32_t server, struct wkl_proxy_queue *queue);
