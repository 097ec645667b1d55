/*
 * What system calls add to connections. On TCP they show when a reply is read. A Unix socket has no
 * events of its own, so its client's calls are all that shows its turns.
 */

#include "rules/engine.h"

#include <sys/socket.h>

#define MAX_DESCRIPTOR (1 << 24)
/* In `by_descriptor`: a Unix socket that has yet to connect. No connection has place 0. */
#define UNCONNECTED 1
enum {
	CLIENT,
	SERVER
};

uint64_t wkl_descriptor_key(const struct wkl_engine *engine, uint32_t index, int32_t descriptor)
{
	const struct wkl_thread *thread = &engine->model->threads.items[index];
	uint32_t process = thread->pid == WKL_NO_ID ? thread->tid : thread->pid;

	return ((uint64_t)thread->host << 32 | process) * MAX_DESCRIPTOR + descriptor;
}

static void set_descriptor(struct wkl_engine *engine, uint32_t thread, int32_t descriptor,
			   uint32_t value)
{
	struct wkl_map *map = &engine->connections.by_descriptor;
	uint64_t key = wkl_descriptor_key(engine, thread, descriptor);

	if (value || wkl_map_get(map, key))
		wkl_engine_check(engine, wkl_map_put(map, key, value));
}

void wkl_socket_calls_enter(struct wkl_engine *engine, const struct wkl_socket_type *type)
{
	uint32_t thread = wkl_acting_thread(engine);
	int64_t argument = wkl_socket_call_value(type, engine->event);
	struct wkl_socket_thread *state = wkl_socket_thread(engine, thread);

	if (!thread)
		return;
	state->call = argument >= 0 && argument < MAX_DESCRIPTOR ? (int32_t)argument + 1 : 0;
	state->kind = wkl_socket_call_kind(type, engine->event);
	state->entered = wkl_engine_now(engine);
	state->has_woken = WKL_IDLE;
}

void wkl_socket_calls_take_waking(struct wkl_engine *engine, uint32_t woken)
{
	uint32_t thread = wkl_acting_thread(engine);
	struct wkl_socket_thread *waker = wkl_socket_thread(engine, thread);
	bool writes = waker->kind == WKL_SOCKET_WRITE;

	if (writes || waker->kind == WKL_SOCKET_CONNECT)
		waker->has_woken = woken;
	wkl_socket_thread(engine, woken)->writer = writes ? thread : WKL_IDLE;
}

static void connect_unix(struct wkl_engine *engine, uint32_t thread, struct wkl_socket_thread call)
{
	struct wkl_connections *all = &engine->connections;
	const struct wkl_thread *client = &engine->model->threads.items[thread];
	struct wkl_connection new = {
		.ends = { [CLIENT] = { .is_here = true, .connected = true },
			  [SERVER] = { .is_here = true, .accepted = true } },
		.active_at = wkl_engine_now(engine),
		.delayed_since = WKL_NO_TIME,
		.host = client->host,
		.process = client->pid == WKL_NO_ID ? client->tid : client->pid,
		.descriptor = call.call - 1,
		.is_unix = true,
		.listener = call.has_woken,
	};

	set_descriptor(engine, thread, new.descriptor, 2 * all->list.count + CLIENT);
	wkl_engine_check(engine, wkl_array_append(&all->list, new));
}

static bool are_one_process(const struct wkl_engine *engine, uint32_t a, uint32_t b)
{
	return engine->model->threads.items[a].pid == engine->model->threads.items[b].pid;
}

/* The reply was sent as its writer woke the client. If that did not sleep, only the read shows. */
static void read_unix(struct wkl_engine *engine, struct wkl_connection *connection, uint32_t thread,
		      struct wkl_socket_thread call, uint32_t bytes)
{
	const struct wkl_turn *last = wkl_turn_at(&engine->connections, connection->last_turn);
	uint32_t server = connection->ends[SERVER].woken ?: connection->ends[SERVER].sender;
	bool was_woken = last && call.writer && call.woken_at >= last->start &&
			 (!server || are_one_process(engine, server, call.writer));
	struct wkl_turn *turn = wkl_connection_add(
		engine, connection, SERVER,
		(struct wkl_piece){ .sent = was_woken ? call.woken_at : call.entered,
				    .bytes = bytes,
				    .sender = was_woken ? call.writer : server,
				    .descriptor = -1 });

	if (!turn)
		return;
	turn->taken = MAX(wkl_engine_now(engine), turn->arrived);
	turn->receiver = thread;
	connection->listener = connection->listener ?: turn->sender;
}

static void write_unix(struct wkl_engine *engine, struct wkl_connection *connection,
		       uint32_t thread, struct wkl_socket_thread call, uint32_t bytes)
{
	connection->ends[SERVER].woken = call.has_woken ?: connection->ends[SERVER].woken;
	connection->listener = connection->listener ?: call.has_woken;
	wkl_connection_add(
		engine, connection, CLIENT,
		(struct wkl_piece){
			.sent = call.entered, .bytes = bytes, .sender = thread, .descriptor = -1 });
}

/* Any call on the socket that returns a count, while data is unread, is taken for a read. */
static void read_tcp(struct wkl_engine *engine, const struct wkl_connection *connection,
		     unsigned end, uint32_t thread, int64_t bytes)
{
	struct wkl_turn *turn = wkl_turn_at(&engine->connections, connection->last_turn);

	if (!turn || turn->from == end || bytes > turn->unread || connection->ends[end].closed)
		return;
	turn->unread -= bytes;
	turn->taken = wkl_engine_now(engine);
	turn->receiver = thread;
	turn->read = true;
	turn->abandoned = false;
}

void wkl_socket_calls_leave(struct wkl_engine *engine, const struct wkl_socket_type *type)
{
	struct wkl_connections *all = &engine->connections;
	uint32_t thread = wkl_acting_thread(engine);
	struct wkl_socket_thread *state = wkl_socket_thread(engine, thread);
	const struct wkl_socket_thread call = *state;
	int64_t result = wkl_socket_call_value(type, engine->event);

	state->call = 0;
	state->kind = WKL_SOCKET_OTHER_CALL;
	if (!call.call || result < 0 || result > INT32_MAX)
		return;
	if (call.kind == WKL_SOCKET_OPEN) {
		if (result < MAX_DESCRIPTOR)
			set_descriptor(engine, thread, (int32_t)result,
				       call.call - 1 == AF_UNIX ? UNCONNECTED : 0);
		return;
	}

	uint32_t found =
		wkl_map_get(&all->by_descriptor, wkl_descriptor_key(engine, thread, call.call - 1));
	struct wkl_connection *connection = &all->list.items[found / 2];

	if (call.kind == WKL_SOCKET_CLOSE) {
		connection->ends[CLIENT].closed |= connection->is_unix;
		set_descriptor(engine, thread, call.call - 1, 0);
	} else if (call.kind == WKL_SOCKET_CONNECT && found == UNCONNECTED) {
		connect_unix(engine, thread, call);
	} else if (result && !connection->is_unix) {
		read_tcp(engine, connection, found % 2, thread, result);
	} else if (result && call.kind == WKL_SOCKET_READ) {
		read_unix(engine, connection, thread, call, result);
	} else if (result && call.kind == WKL_SOCKET_WRITE) {
		write_unix(engine, connection, thread, call, result);
	}
}
