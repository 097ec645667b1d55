/**
 * @file
 * The messages that opening and closing a TCP connection implies. The kernel's own tracepoints show
 * no packet headers, but a socket's change of state causes one at its peer.
 */
#pragma once

#include "event/event.h"

/** All zeros is a type that shows no such changes. */
struct wkl_connection_type {
	const struct wkl_field *old_state, *new_state, *protocol;
	/** The socket's own, and its peer's. */
	const struct wkl_field *ports[2], *addresses[2];
};

/** Describes @p type in @p connections, and subscribes to it. False if it is of no use. */
bool wkl_connection_type_subscribe(struct wkl_connection_type *connections,
				   struct wkl_event_type *type);
/** The key of the message that the event sends, or else receives. False if there is none. */
bool wkl_connection_key(const struct wkl_connection_type *connections,
			const struct wkl_event *event, bool sends, uint64_t *key);
