/**
 * @file
 * What events say of TCP sockets, and of the packets, wakings and system calls around them.
 *
 * tcp_probe fires as an established socket starts on a segment that it has received, so the
 * socket's sequence numbers are those from before that segment. No event ties a packet that is sent
 * to its socket.
 */
#pragma once

#include "kernel/model.h"
#include "kernel/vocabulary.h"

enum wkl_socket_event {
	WKL_SOCKET_UNRELATED,
	WKL_SOCKET_SEGMENT,
	WKL_SOCKET_STATE,
	WKL_SOCKET_PACKET_SENT,
	WKL_SOCKET_PACKET_RECEIVED,
	WKL_SOCKET_WAKING,
	WKL_SOCKET_SWITCH,
	WKL_SOCKET_SOFTIRQ_EXIT,
	WKL_SOCKET_CALL,
	WKL_SOCKET_RETURN,
};

enum wkl_socket_call {
	WKL_SOCKET_OTHER_CALL,
	WKL_SOCKET_OPEN,
	WKL_SOCKET_CONNECT,
	WKL_SOCKET_READ,
	WKL_SOCKET_WRITE,
	WKL_SOCKET_CLOSE,
};

/** The numbers of those calls lie below this. */
#define WKL_SOCKET_CALL_NUMBERS 384

struct wkl_socket_type {
	enum wkl_socket_event kind;
	/** Of packets, wakings and switches. */
	struct wkl_meaning meaning;
	/** The socket's own, then its peer's. */
	const struct wkl_field *addresses[2], *ports[2];
	const struct wkl_field *size, *next_sequence, *unacknowledged;
	/** The last two may be NULL. */
	const struct wkl_field *old_state, *new_state, *protocol, *socket;
	/** A call's first argument, or its result. */
	const struct wkl_field *value;
	/** A call's number, or NULL; by that, its enum wkl_socket_call on the trace's machine. */
	const struct wkl_field *number;
	uint8_t calls[WKL_SOCKET_CALL_NUMBERS];
};

struct wkl_endpoint {
	/** IPv4 addresses are mapped, as a socket of either family may be at each end. */
	uint8_t address[16];
	uint64_t port;
};

/** Whether it recorded tcp_probe, in a form that gives the size of a segment's data. */
bool wkl_source_shows_segments(const struct wkl_source *source);
/** @p kinds are those that the type's own trace recorded. It subscribes unless it is unrelated. */
struct wkl_socket_type wkl_socket_type_subscribe(struct wkl_event_type *type, uint64_t kinds);

/** The socket's own and its peer's. False if the event is damaged, or of another protocol. */
bool wkl_socket_endpoints(const struct wkl_socket_type *type, const struct wkl_event *event,
			  struct wkl_endpoint endpoints[2]);
enum wkl_socket_call wkl_socket_call_kind(const struct wkl_socket_type *type,
					  const struct wkl_event *event);
int64_t wkl_socket_call_value(const struct wkl_socket_type *type, const struct wkl_event *event);
/** The thread that a waking wakes or a switch lets run; WKL_IDLE if new to the model. */
uint32_t wkl_socket_event_thread(struct wkl_model *model, const struct wkl_socket_type *type,
				 const struct wkl_event *event);

bool wkl_endpoint_is_ipv4(const struct wkl_endpoint *endpoint);
bool wkl_endpoint_is_loopback(const struct wkl_endpoint *endpoint);
/** As "10.0.0.1:80" or "[::1]:80". */
void wkl_endpoint_append(GString *text, const struct wkl_endpoint *endpoint);
