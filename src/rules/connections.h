/**
 * @file
 * Requests on connections, which need no rule. connections.c follows each TCP connection's turns,
 * and socket_calls.c those of Unix sockets. turn_taking.c judges whether they are requests and
 * replies, and requests.c makes matches of them. That waits for the end of the trace, since a
 * connection may show only late that it pipelines. docs/requests.md has the method.
 */
#pragma once

#include "base/map.h"
#include "base/number.h"
#include "kernel/sockets.h"
#include "rules/matcher.h"
#include "rules/sent_packets.h"

/**
 * All that one end sends before the other does. A long pause cuts it in parts, until
 * wkl_connections_judge() joins them. Turns go by their place, and 0 is none.
 */
struct wkl_turn {
	/** When its first and last data were sent, the last arrived, and the receiver had it. */
	int64_t start, sent, arrived, taken;
	/** WKL_IDLE where the trace does not show one. */
	uint32_t sender, receiver;
	uint32_t connection, next;
	/** The next turn that waits for the same thread to run. */
	uint32_t next_waiting;
	uint32_t bytes, unread;
	/** How many writes it took, as far as small segments show; and the first one's size. */
	uint16_t writes, first_size;
	/** The end that sent it. */
	uint8_t from;
	/** Its last segment was too small to have been cut from a larger write. */
	bool ends_write : 1;
	/** Events of it were lost, or its packets were not found. */
	bool incomplete : 1;
	/** Several threads sent it. */
	bool shared : 1;
	/** It woke nobody, while the other end's thread was running or asleep. */
	bool unawaited : 1;
	/** It waits for its receiver to run; a system call is seen to read it. */
	bool waits : 1, read : 1;
	/** Its receiver had exited. */
	bool abandoned : 1;
	/** Its sender closed the connection right after it. */
	bool closes : 1;
};

struct wkl_connection_end {
	struct wkl_endpoint endpoint;
	/** Of the last segment that it received, or of its opening. */
	int64_t heard_at;
	uint32_t next_sequence;
	/** The thread that last sent on it; and the one that its last data woke. */
	uint32_t sender, woken;
	/** Its socket is on this host; has had a segment; and the last had data. */
	bool is_here, has_heard, heard_data;
	bool connected, accepted, closed;
};

enum wkl_protocol {
	WKL_TAKES_TURNS,
	WKL_PIPELINES,
	WKL_STREAMS,
	WKL_PROTOCOL_COUNT,
};

/** As one host sees it. Connections go by their place, and 0 is none. */
struct wkl_connection {
	struct wkl_connection_end ends[2];
	/** When it last carried data; and when it was asked for, if that had to be repeated. */
	int64_t active_at, delayed_since;
	uint32_t first_turn, last_turn, turn_count;
	/** How often an end sent data before it had all of the other's. */
	uint32_t crossings;
	/** One of its turns is in parts. */
	bool pauses;
	uint8_t host, header;
	/* Of a Unix socket, which has no endpoints: its client's, and a thread of its server's. */
	bool is_unix;
	int32_t process, descriptor;
	uint32_t listener;
	/* Set at the end of the trace. */
	uint8_t server;
	enum wkl_protocol protocol;
	/** Indexes of texts: "tcp:PORT", and the client's address. */
	uint32_t name, key;
	/** The client's host has this one's requests. */
	bool is_copy;
};

struct wkl_socket_cpu {
	/** Of the packet in hand; the address is 0 unless this host sent it. */
	uint64_t address;
	uint32_t size;
	/** How many have come since the last segment or softirq. */
	uint32_t received;
	/** The turn that its data belongs to, until that has woken a thread. */
	uint32_t turn;
	uint8_t context;
};

struct wkl_socket_thread {
	int64_t woken_at;
	/** 1 + the first argument of the system call that it is in, if that can be a descriptor. */
	int32_t call;
	/** That call's enum wkl_socket_call, its start, and the thread that it woke. */
	uint8_t kind;
	int64_t entered;
	uint32_t has_woken;
	/** The thread whose write last woke this one, or WKL_IDLE if something else did. */
	uint32_t writer;
	uint32_t first_waiting;
};

struct wkl_connections {
	/** By event type; empty if the trace shows no segments. */
	WKL_ARRAY(struct wkl_socket_type) types;
	WKL_ARRAY(struct wkl_connection) list;
	WKL_ARRAY(struct wkl_turn) turns;
	/** From a hash of a host and two endpoints to their latest connection. */
	struct wkl_map by_endpoints;
	/** From a process and a descriptor to twice a connection, plus its end. */
	struct wkl_map by_descriptor;
	/** From a socket to 1 + the milliseconds of the trace at which it began to connect. */
	struct wkl_map connecting;
	struct wkl_sent_packets packets[WKL_MAX_HOSTS];
	/** By CPU + 1, and by thread. */
	WKL_ARRAY(struct wkl_socket_cpu) cpus;
	WKL_ARRAY(struct wkl_socket_thread) threads;
	/** The trace has ended, and the turns before this one have been made into matches. */
	uint32_t next_turn;
	uint64_t incomplete;
	bool has_calls;
};

/** Some of a turn's data. */
struct wkl_piece {
	int64_t sent;
	uint32_t bytes, sender;
	/** The socket's, in the sender's process; or -1. */
	int32_t descriptor;
};

struct wkl_engine;

/* connections.c */
/** Adds to the source's subscriptions, if it shows segments. False if memory ran out. */
bool wkl_connections_bind(struct wkl_engine *engine, struct wkl_source *source);
/** Takes the engine's event, before the model does. */
void wkl_connections_take_event(struct wkl_engine *engine);
void wkl_connections_clear(struct wkl_connections *connections);
uint64_t wkl_endpoint_hash(const struct wkl_endpoint *endpoint);
int64_t wkl_engine_now(const struct wkl_engine *engine);
/** The thread whose own doing the event is, or WKL_IDLE. */
uint32_t wkl_acting_thread(struct wkl_engine *engine);
/** It is valid until the next call. */
struct wkl_socket_thread *wkl_socket_thread(struct wkl_engine *engine, uint32_t thread);
/** Returns the piece's turn, or NULL if memory ran out. */
struct wkl_turn *wkl_connection_add(struct wkl_engine *engine, struct wkl_connection *connection,
				    uint8_t from, struct wkl_piece piece);

/* socket_calls.c */
uint64_t wkl_descriptor_key(const struct wkl_engine *engine, uint32_t index, int32_t descriptor);
void wkl_socket_calls_enter(struct wkl_engine *engine, const struct wkl_socket_type *type);
void wkl_socket_calls_leave(struct wkl_engine *engine, const struct wkl_socket_type *type);
void wkl_socket_calls_take_waking(struct wkl_engine *engine, uint32_t woken);

/* turn_taking.c */
/** Sets each connection's `server` and `protocol`, and joins turns. False if memory ran out. */
bool wkl_connections_judge(struct wkl_connections *connections, const struct wkl_model *model);

/* requests.c */
/** Adds new strings to @p notes, on what could not be paired. */
struct wkl_error *wkl_requests_explain(const struct wkl_engine *engine, GPtrArray *notes);
/** Adds the spans of the requests that have no reply yet, as if they ended at @p end. */
void wkl_requests_end(struct wkl_engine *engine, int64_t end);

static inline struct wkl_turn *wkl_turn_at(const struct wkl_connections *connections,
					   uint32_t place)
{
	if (!place)
		return NULL;
	g_assert(connections->turns.items);
	return &connections->turns.items[place];
}

#define WKL_FOR_EACH_TURN(turn, connections, connection)                                       \
	for (struct wkl_turn *turn = wkl_turn_at(connections, (connection)->first_turn); turn; \
	     turn = wkl_turn_at(connections, turn->next))
