/**
 * @file
 * Finds the messages that went from one host to another, while the clocks still disagree. So the
 * two ends of a message are paired by its key alone, never by their order in time.
 */
#pragma once

#include "base/pool.h"
#include "event/source.h"
#include "rules/rules.h"
#include "sync/clock.h"

struct wkl_message_end {
	uint64_t key;
	/** On its host's clock. */
	int64_t time;
	uint8_t host;
	bool sends;
	/** It comes from a rule, whose equal keys pair first in, first out. */
	bool queues;
};

struct wkl_message {
	int64_t sent, received;
	uint8_t sender, receiver;
};

struct wkl_messages {
	WKL_ARRAY(struct wkl_message_end) ends;
	WKL_ARRAY(struct wkl_message) list;
};

void wkl_messages_clear(struct wkl_messages *messages);

/**
 * Adds the ends in a source: TCP packets, connections' changes of state, and the events of
 * @p rules, which may be NULL. @p shift takes its times to its host's. Changes the subscriptions.
 */
struct wkl_error *wkl_messages_find(struct wkl_messages *messages, struct wkl_source *source,
				    struct wkl_pool *pool, const struct wkl_rules *rules,
				    uint8_t host, struct wkl_clock_map shift);

/** Turns the ends into messages, leaving out those whose other end is in doubt. */
struct wkl_error *wkl_messages_pair(struct wkl_messages *messages);
