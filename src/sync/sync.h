/**
 * @file
 * Puts every host on the first one's clock, along the route whose errors add up to the least.
 */
#pragma once

#include "sync/hull.h"
#include "sync/messages.h"

/** A host's clock against the first host's. */
struct wkl_host_clock {
	/** The worst on its route; with no route, the best of its links. */
	enum wkl_quality quality;
	/** It has a route, or is the first. Otherwise its times stay as they are. */
	bool fitted;
	struct wkl_clock_map to_first;
	/** The next host on its route, or the other end of its best link. */
	uint8_t peer;
	/** The messages between the two, and the fit from the peer's clock to its own. */
	uint64_t matches;
	struct wkl_fit fit;
	/** The first and the last of them, on the first host's clock. */
	int64_t first_match, last_match;
	/** Messages from any fitted host that it still receives before they were sent. */
	uint64_t early;
};

/** Fills one of @p clocks for each host. Sorts the messages. */
struct wkl_error *wkl_sync(struct wkl_messages *messages, struct wkl_host_clock *clocks,
			   size_t host_count);

/** How wrong a fitted host's times can be, anywhere between two times of the first host. */
int64_t wkl_sync_error(const struct wkl_host_clock *clocks, unsigned host, int64_t from,
		       int64_t to);
