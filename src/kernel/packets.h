/**
 * @file
 * What tells a TCP packet from others on any host that sees it: its sequence number, its
 * acknowledgement and its flags. Addresses and ports may be translated on the way.
 */
#pragma once

#include "kernel/heuristics.h"

struct wkl_tcp_header {
	/** All are NULL if the type has no such header. */
	const struct wkl_field *sequence, *acknowledgement, *flags;
};

/** All zeros is a type that shows no TCP headers. */
struct wkl_packet_type {
	/** For IPv4 and IPv6; an event has at most one of them. */
	struct wkl_tcp_header headers[2];
	bool shows_headers, sends;
};

/** Describes @p type in @p packets, and subscribes to its headers. False if it shows none. */
bool wkl_packet_type_subscribe(struct wkl_packet_type *packets, struct wkl_event_type *type);
/** False if the event is not a TCP packet. */
bool wkl_packet_key(const struct wkl_packet_type *packets, const struct wkl_event *event,
		    uint64_t *key);
