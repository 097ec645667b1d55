/* Follows the turns of each TCP connection: who sent each, when it arrived, and who took it. */

#include "rules/engine.h"

#include <netinet/tcp.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A segment of less than the smallest usual MSS is the end of a write. */
#define FULL_SEGMENT 1200
/* The headers of IP and TCP, and TCP's usual option. */
#define IPV4_HEADERS 40
#define IPV6_HEADERS 60
#define TIMESTAMPS 12
/* An acknowledgement is delayed by at most 500 ms; the rest is for the round trip. */
#define MAX_ACKNOWLEDGEMENT_TIME WKL_SECOND
/* A handshake takes this long only if it was repeated, as when the accept queue is full. */
#define REPEATED_HANDSHAKE (900 * WKL_MILLISECOND)
/* No delayed acknowledgement holds a write back for so long, so the sender itself paused. */
#define LONG_PAUSE (500 * WKL_MILLISECOND)

/** One end of a connection, at the event in hand. */
struct socket {
	struct wkl_connection *connection;
	struct wkl_connection_end *own, *peer;
	uint8_t end;
};

bool wkl_connections_bind(struct wkl_engine *engine, struct wkl_source *source)
{
	struct wkl_connections *all = &engine->connections;
	uint64_t kinds[WKL_MAX_HOSTS] = { 0 };

	if (!wkl_source_shows_segments(source))
		return true;
	if (!wkl_array_extend(&all->types, source->types.count) ||
	    !wkl_array_extend(&all->list, 1) || !wkl_array_extend(&all->turns, 1) ||
	    !wkl_array_extend(&all->cpus, source->facts.cpu_count + 1))
		return false;
	WKL_FOR_EACH (type, &source->types)
		kinds[(*type)->host] |= (uint64_t)(*type)->recorded << wkl_meaning_of(*type).kind;
	for (size_t i = 0; i < source->types.count; i++)
		all->types.items[i] = wkl_socket_type_subscribe(
			source->types.items[i], kinds[source->types.items[i]->host]);
	return true;
}

void wkl_connections_clear(struct wkl_connections *all)
{
	wkl_array_clear(&all->types);
	wkl_array_clear(&all->list);
	wkl_array_clear(&all->turns);
	wkl_array_clear(&all->cpus);
	wkl_array_clear(&all->threads);
	wkl_map_clear(&all->by_endpoints);
	wkl_map_clear(&all->by_descriptor);
	wkl_map_clear(&all->connecting);
	for (size_t host = 0; host < WKL_MAX_HOSTS; host++)
		wkl_array_clear(&all->packets[host].list);
}

uint64_t wkl_endpoint_hash(const struct wkl_endpoint *endpoint)
{
	return XXH3_64bits(endpoint, sizeof(*endpoint));
}

int64_t wkl_engine_now(const struct wkl_engine *engine)
{
	return CLAMP(engine->event->time, engine->source->start, engine->source->end);
}

static uint8_t host_of(const struct wkl_engine *engine)
{
	return engine->types.items[engine->event->type].host;
}

uint32_t wkl_acting_thread(struct wkl_engine *engine)
{
	return wkl_engine_has_thread(engine) && !engine->in_interrupt ? engine->thread : WKL_IDLE;
}

/* A spare stands in if memory ran out. */
struct wkl_socket_thread *wkl_socket_thread(struct wkl_engine *engine, uint32_t thread)
{
	static _Thread_local struct wkl_socket_thread spare;
	bool fits = wkl_array_extend(&engine->connections.threads, (size_t)thread + 1);

	wkl_engine_check(engine, fits);
	return fits ? &engine->connections.threads.items[thread] : &spare;
}

/* Whether the thread sleeps, and nothing has woken it. The model may not follow wakings. */
static bool is_asleep(struct wkl_engine *engine, uint32_t thread)
{
	struct wkl_interval open = wkl_model_open_interval(engine->model, thread);

	return (open.state == WKL_STATE_SLEEPING || open.state == WKL_STATE_UNINTERRUPTIBLE) &&
	       wkl_socket_thread(engine, thread)->woken_at < open.start;
}

static bool is_local(const struct wkl_connection *connection)
{
	const struct wkl_connection_end *ends = connection->ends;

	return (ends[0].is_here && ends[1].is_here) ||
	       wkl_endpoint_is_loopback(&ends[0].endpoint) ||
	       !memcmp(ends[0].endpoint.address, ends[1].endpoint.address,
		       sizeof(ends->endpoint.address));
}

static uint8_t bare_headers(const struct wkl_endpoint *endpoint)
{
	return wkl_endpoint_is_ipv4(endpoint) ? IPV4_HEADERS : IPV6_HEADERS;
}

/* With @p opens, endpoints that were used before start a new connection. */
static bool find_socket(struct wkl_engine *engine, const struct wkl_endpoint endpoints[2],
			bool opens, struct socket *socket)
{
	struct wkl_connections *all = &engine->connections;
	uint64_t own = wkl_endpoint_hash(&endpoints[0]), peer = wkl_endpoint_hash(&endpoints[1]);
	uint64_t key = own + peer + host_of(engine);
	uint32_t place = wkl_map_get(&all->by_endpoints, key);
	uint8_t end = own > peer;

	if (!place || (opens && all->list.items[place].ends[end].is_here)) {
		struct wkl_connection new = { .active_at = wkl_engine_now(engine),
					      .delayed_since = WKL_NO_TIME,
					      .host = host_of(engine),
					      .header = bare_headers(endpoints) + TIMESTAMPS };

		new.ends[end].endpoint = endpoints[0];
		new.ends[!end].endpoint = endpoints[1];
		new.ends[0].heard_at = new.ends[1].heard_at = engine->source->start;
		place = all->list.count;
		if (!wkl_array_append(&all->list, new) ||
		    !wkl_map_put(&all->by_endpoints, key, place)) {
			wkl_engine_check(engine, false);
			return false;
		}
	}

	struct wkl_connection *connection = &all->list.items[place];

	*socket = (struct socket){ .connection = connection,
				   .own = &connection->ends[end],
				   .peer = &connection->ends[!end],
				   .end = end };
	socket->own->is_here = true;
	return true;
}

static struct wkl_turn *begin_turn(struct wkl_engine *engine, struct wkl_connection *connection,
				   uint8_t from, struct wkl_piece piece)
{
	struct wkl_connections *all = &engine->connections;
	const struct wkl_turn *last = wkl_turn_at(all, connection->last_turn);
	struct wkl_turn turn = { .start = piece.sent,
				 .sender = piece.sender,
				 .connection = connection - all->list.items,
				 .first_size = MIN(piece.bytes, UINT16_MAX),
				 .from = from,
				 .ends_write = true };

	if (!last && connection->ends[from].connected && connection->delayed_since != WKL_NO_TIME)
		turn.start = MIN(turn.start, connection->delayed_since);
	if (last && last->from == from)
		turn.unread = last->unread;
	if (all->turns.count == UINT32_MAX || !wkl_array_append(&all->turns, turn)) {
		wkl_engine_check(engine, false);
		return NULL;
	}

	struct wkl_turn *before = wkl_turn_at(all, connection->last_turn);

	connection->last_turn = all->turns.count - 1;
	connection->turn_count++;
	*(before ? &before->next : &connection->first_turn) = connection->last_turn;
	return wkl_turn_at(all, connection->last_turn);
}

struct wkl_turn *wkl_connection_add(struct wkl_engine *engine, struct wkl_connection *connection,
				    uint8_t from, struct wkl_piece piece)
{
	struct wkl_connections *all = &engine->connections;
	struct wkl_turn *turn = wkl_turn_at(all, connection->last_turn);
	bool after_loss = connection->active_at <= engine->hosts[connection->host].lost_until[0];

	if (turn) {
		turn->incomplete |= after_loss;
		piece.sent = MAX(piece.sent, turn->sent);
	}

	bool goes_on = turn && turn->from == from;
	bool resumes = goes_on && turn->ends_write && piece.sent - turn->sent >= LONG_PAUSE;

	connection->pauses |= resumes;
	if ((!goes_on || resumes) && !(turn = begin_turn(engine, connection, from, piece)))
		return NULL;
	turn->incomplete |= after_loss;
	turn->shared |= piece.sender && turn->sender && piece.sender != turn->sender;
	turn->sender = piece.sender ?: turn->sender;
	turn->sent = turn->arrived = turn->taken = piece.sent;
	turn->bytes += piece.bytes;
	turn->unread += piece.bytes;
	turn->read = false;
	turn->writes += turn->ends_write && turn->writes < UINT16_MAX;
	turn->ends_write = piece.bytes < FULL_SEGMENT;
	connection->active_at = wkl_engine_now(engine);
	connection->ends[from].sender = turn->sender;
	if (piece.sender && piece.descriptor >= 0)
		wkl_engine_check(engine, wkl_map_put(&all->by_descriptor,
						     wkl_descriptor_key(engine, piece.sender,
									piece.descriptor),
						     2 * turn->connection + from));
	return turn;
}

static struct wkl_piece claim_packet(struct wkl_sent_packet *packet, uint32_t bytes)
{
	packet->claimed = true;
	return (struct wkl_piece){ .sent = packet->time,
				   .bytes = bytes,
				   .sender = packet->thread,
				   .descriptor = packet->descriptor };
}

static struct wkl_claim claim_of(const struct wkl_engine *engine, struct socket socket)
{
	return (struct wkl_claim){
		.since = MAX(socket.own->heard_at,
			     wkl_engine_now(engine) - MAX_ACKNOWLEDGEMENT_TIME),
		.header = socket.connection->header,
		.thread = socket.own->woken ?: socket.own->sender,
	};
}

/* The socket has sent so many bytes since its last segment, and no socket here has shown them. */
static void add_sent(struct wkl_engine *engine, struct socket socket, uint32_t bytes)
{
	struct wkl_sent_packets *packets = &engine->connections.packets[socket.connection->host];
	struct wkl_claim claim = claim_of(engine, socket);

	claim.bytes = bytes;

	struct wkl_sent_packet *packet = wkl_sent_packets_find(packets, &claim);

	if (!packet) {
		struct wkl_turn *turn = wkl_connection_add(engine, socket.connection, socket.end,
							   (struct wkl_piece){ .sent = claim.since,
									       .bytes = bytes,
									       .descriptor = -1 });

		// The rest of a long turn goes out as acknowledgements come in.
		if (turn)
			turn->incomplete |= turn->bytes == bytes;
		return;
	}
	for (uint32_t sender = packet->thread; packet && bytes;) {
		uint32_t data = MIN(wkl_packet_data(packet, claim.header), bytes);

		wkl_connection_add(engine, socket.connection, socket.end,
				   claim_packet(packet, data));
		if ((bytes -= data))
			packet = wkl_sent_packets_next(packets, packet, sender, claim.header);
	}
}

/* The turn is taken when @p thread next runs. */
static void await_run(struct wkl_engine *engine, struct wkl_turn *turn, uint32_t thread)
{
	struct wkl_socket_thread *state = wkl_socket_thread(engine, thread);

	turn->receiver = thread;
	turn->abandoned = false;
	if (turn->waits ||
	    wkl_model_open_interval(engine->model, thread).state == WKL_STATE_RUNNING)
		return;
	turn->waits = true;
	turn->next_waiting = state->first_waiting;
	state->first_waiting = turn - engine->connections.turns.items;
}

static void take_switch(struct wkl_engine *engine, const struct wkl_socket_type *type)
{
	struct wkl_connections *all = &engine->connections;
	uint32_t thread = wkl_socket_event_thread(engine->model, type, engine->event);
	struct wkl_socket_thread *state = wkl_socket_thread(engine, thread);

	for (struct wkl_turn *turn; (turn = wkl_turn_at(all, state->first_waiting));) {
		state->first_waiting = turn->next_waiting;
		turn->waits = false;
		// An earlier switch to the thread may be among the lost events.
		turn->incomplete |= turn->arrived <= engine->hosts[host_of(engine)].lost_until[0];
		if (!turn->read)
			turn->taken = MAX(wkl_engine_now(engine), turn->arrived);
	}
}

/* Unless the data wakes a thread, the one that last sent on the socket is taken to read it. */
static void settle_receiver(struct wkl_engine *engine, struct wkl_socket_cpu *cpu)
{
	struct wkl_turn *turn = wkl_turn_at(&engine->connections, cpu->turn);

	cpu->turn = 0;
	if (!turn)
		return;

	const struct wkl_connection *connection = &engine->connections.list.items[turn->connection];
	uint32_t thread = turn->receiver ?: connection->ends[!turn->from].sender;

	if (!thread)
		return;

	enum wkl_state state = wkl_model_open_interval(engine->model, thread).state;
	bool asleep = is_asleep(engine, thread);

	turn->unawaited = !turn->receiver && (asleep || state == WKL_STATE_RUNNING);
	if (state == WKL_STATE_DEAD)
		turn->abandoned = true;
	else if (!asleep)
		await_run(engine, turn, thread);
}

static void add_received(struct wkl_engine *engine, struct socket socket,
			 struct wkl_socket_cpu *cpu, uint32_t bytes)
{
	struct wkl_connection *connection = socket.connection;
	struct wkl_piece piece = { .sent = wkl_engine_now(engine),
				   .bytes = bytes,
				   .descriptor = -1 };
	struct wkl_sent_packet *packet =
		cpu->address || is_local(connection)
			? wkl_sent_packets_deliver(&engine->connections.packets[connection->host],
						   cpu->address, bytes, connection->header)
			: NULL;

	if (packet) {
		bool claimed = packet->claimed;

		piece = claim_packet(packet, bytes);
		// Behind an address translation, the sender's socket is of another connection.
		packet->claimed = claimed || is_local(connection);
	} else if (is_local(connection)) {
		piece.sender = socket.peer->sender;
	}

	struct wkl_turn *turn = wkl_connection_add(engine, connection, !socket.end, piece);

	if (!turn)
		return;
	turn->arrived = turn->taken = MAX(wkl_engine_now(engine), turn->sent);
	socket.own->woken = turn->bytes == bytes ? WKL_IDLE : socket.own->woken;
	cpu->turn = connection->last_turn;
	cpu->context = engine->event->context;
	if (cpu->context == WKL_CONTEXT_THREAD)
		settle_receiver(engine, cpu);
}

static void take_segment(struct wkl_engine *engine, const struct wkl_socket_type *type,
			 struct wkl_socket_cpu *cpu)
{
	const struct wkl_event *event = engine->event;
	struct wkl_endpoint endpoints[2];
	struct socket socket;

	settle_receiver(engine, cpu);
	if (!wkl_socket_endpoints(type, event, endpoints) ||
	    !find_socket(engine, endpoints, false, &socket))
		return;

	struct wkl_connection *connection = socket.connection;
	struct wkl_connection_end *own = socket.own;
	uint32_t bytes = wkl_field_integer(type->size, event);
	uint32_t next = wkl_field_integer(type->next_sequence, event);
	uint32_t acknowledged = wkl_field_integer(type->unacknowledged, event);
	uint32_t sent = next - (own->has_heard ? own->next_sequence : acknowledged);
	uint32_t options = cpu->size - bytes - bare_headers(endpoints);

	// The last packet may be another: a socket can be locked, and a device passes on batches.
	if (event->context == WKL_CONTEXT_THREAD || (options != 0 && options != TIMESTAMPS))
		cpu->address = 0;
	else if (cpu->address || cpu->received == 1)
		connection->header = cpu->size - bytes;
	connection->crossings += own->heard_data && acknowledged != own->next_sequence;
	// Data that comes with the end of a handshake has no event at its receiver.
	if (sent && sent <= INT32_MAX && (!is_local(connection) || !connection->last_turn) &&
	    (own->has_heard || !socket.peer->has_heard || !connection->last_turn))
		add_sent(engine, socket, sent);
	if (bytes)
		add_received(engine, socket, cpu, bytes);
	own->heard_at = wkl_engine_now(engine);
	own->next_sequence = next;
	own->has_heard = true;
	own->heard_data = bytes;
	cpu->address = cpu->size = cpu->received = 0;
}

/* A socket that has begun to close shows no more segments, so its last data has no other sign. */
static void close_socket(struct wkl_engine *engine, struct socket socket)
{
	struct wkl_claim claim = claim_of(engine, socket);
	const struct wkl_turn *last =
		wkl_turn_at(&engine->connections, socket.connection->last_turn);
	struct wkl_sent_packet *packet;

	socket.own->closed = true;
	if (!last || (last->from != socket.end && socket.own->connected) ||
	    (is_local(socket.connection) && !socket.peer->closed) ||
	    !(claim.thread = wkl_acting_thread(engine)))
		return;
	// It may be another connection's, unless the socket is closed right after it.
	claim.since = MAX(claim.since, wkl_socket_thread(engine, claim.thread)->woken_at);
	packet = wkl_sent_packets_last(&engine->connections.packets[socket.connection->host],
				       &claim);
	if (packet)
		wkl_connection_add(engine, socket.connection, socket.end,
				   claim_packet(packet, wkl_packet_data(packet, claim.header)));
}

/* @p end is the first to close. */
static void mark_closing(struct wkl_engine *engine, const struct wkl_connection *connection,
			 uint8_t end)
{
	struct wkl_turn *last = wkl_turn_at(&engine->connections, connection->last_turn);

	if (last && last->from == end && wkl_engine_now(engine) - last->sent < LONG_PAUSE)
		last->closes = true;
}

static void take_state(struct wkl_engine *engine, const struct wkl_socket_type *type)
{
	const struct wkl_event *event = engine->event;
	struct wkl_map *connecting = &engine->connections.connecting;
	struct wkl_endpoint endpoints[2];
	struct socket socket;

	if (!wkl_socket_endpoints(type, event, endpoints))
		return;

	int64_t from = wkl_field_integer(type->old_state, event);
	int64_t to = wkl_field_integer(type->new_state, event);
	uint64_t address = type->socket ? wkl_field_integer(type->socket, event) : 0;
	int64_t start = engine->source->start;
	bool opens = to == TCP_ESTABLISHED;

	// Until it is established, a socket's events may lack a port.
	if (to == TCP_SYN_SENT && address)
		wkl_engine_check(
			engine,
			wkl_map_put(connecting, address,
				    (wkl_engine_now(engine) - start) / WKL_MILLISECOND + 1));
	if ((!opens && to != TCP_FIN_WAIT1 && to != TCP_CLOSE_WAIT && to != TCP_LAST_ACK &&
	     !(to == TCP_CLOSE && (from == TCP_ESTABLISHED || from == TCP_CLOSE_WAIT))) ||
	    !find_socket(engine, endpoints, opens, &socket))
		return;
	if (to == TCP_CLOSE_WAIT) {
		mark_closing(engine, socket.connection, !socket.end);
		return;
	}
	if (!opens) {
		close_socket(engine, socket);
		if (to == TCP_FIN_WAIT1)
			mark_closing(engine, socket.connection, socket.end);
		return;
	}

	uint32_t asked = from == TCP_SYN_SENT && address ? wkl_map_get(connecting, address) : 0;

	socket.own->connected = from == TCP_SYN_SENT;
	socket.own->accepted = from == TCP_SYN_RECV;
	socket.own->heard_at = socket.connection->first_turn || socket.own->connected
				       ? wkl_engine_now(engine)
				       : MIN(wkl_engine_now(engine), socket.connection->active_at);
	if (asked &&
	    wkl_engine_now(engine) - (start + asked * WKL_MILLISECOND) >= REPEATED_HANDSHAKE)
		socket.connection->delayed_since = start + asked * WKL_MILLISECOND;
}

static struct wkl_sent_packet read_packet(const struct wkl_engine *engine,
					  const struct wkl_meaning *meaning)
{
	struct wkl_bytes device = wkl_part_bytes(meaning, WKL_PART_NAME, engine->event);
	struct wkl_sent_packet packet = {
		.time = wkl_engine_now(engine),
		.address = wkl_part(meaning, WKL_PART_NUMBER, engine->event),
		.size = wkl_part_or(meaning, WKL_PART_SIZE, engine->event, 0),
	};

	for (size_t i = 0; i < MIN(device.size, sizeof(packet.device)) && device.start[i]; i++)
		packet.device[i] = (char)device.start[i];
	return packet;
}

static void send_packet(struct wkl_engine *engine, const struct wkl_meaning *meaning)
{
	struct wkl_sent_packet packet = read_packet(engine, meaning);

	packet.thread = wkl_acting_thread(engine);
	packet.descriptor = wkl_socket_thread(engine, packet.thread)->call - 1;
	wkl_engine_check(engine, wkl_sent_packets_add(&engine->connections.packets[host_of(engine)],
						      packet));
}

static void receive_packet(struct wkl_engine *engine, const struct wkl_meaning *meaning,
			   struct wkl_socket_cpu *cpu)
{
	struct wkl_sent_packet packet = read_packet(engine, meaning);
	bool is_own = wkl_sent_packets_loop(&engine->connections.packets[host_of(engine)], &packet);

	settle_receiver(engine, cpu);
	cpu->size = packet.size;
	cpu->address = is_own ? packet.address : 0;
	cpu->received++;
}

static void take_waking(struct wkl_engine *engine, const struct wkl_socket_type *type,
			struct wkl_socket_cpu *cpu)
{
	const struct wkl_event *event = engine->event;
	int64_t tid = wkl_part(&type->meaning, WKL_PART_TID, event);
	uint32_t thread = wkl_socket_event_thread(engine->model, type, event);
	struct wkl_turn *turn = wkl_turn_at(&engine->connections, cpu->turn);

	if (!thread && tid > 0)
		thread = wkl_model_find_thread(engine->model, event, (int32_t)tid);
	if (turn && cpu->context == event->context && thread) {
		cpu->turn = 0;
		turn->arrived = turn->taken = MAX(wkl_engine_now(engine), turn->arrived);
		turn->unawaited = false;
		engine->connections.list.items[turn->connection].ends[!turn->from].woken = thread;
		await_run(engine, turn, thread);
	}
	wkl_socket_thread(engine, thread)->woken_at = wkl_engine_now(engine);
	if (engine->connections.has_calls)
		wkl_socket_calls_take_waking(engine, thread);
}

void wkl_connections_take_event(struct wkl_engine *engine)
{
	struct wkl_connections *all = &engine->connections;
	const struct wkl_event *event = engine->event;
	const struct wkl_socket_type *type = &all->types.items[event->type];
	size_t place = event->cpu + 1;
	struct wkl_socket_cpu *cpu = &all->cpus.items[place < all->cpus.count ? place : 0];

	if (all->list.count == 1 && !all->has_calls && type->kind >= WKL_SOCKET_WAKING &&
	    type->kind <= WKL_SOCKET_SOFTIRQ_EXIT)
		return;
	switch (type->kind) {
	case WKL_SOCKET_SEGMENT:
		take_segment(engine, type, cpu);
		break;
	case WKL_SOCKET_STATE:
		take_state(engine, type);
		break;
	case WKL_SOCKET_PACKET_SENT:
		send_packet(engine, &type->meaning);
		break;
	case WKL_SOCKET_PACKET_RECEIVED:
		receive_packet(engine, &type->meaning, cpu);
		break;
	case WKL_SOCKET_WAKING:
		take_waking(engine, type, cpu);
		break;
	case WKL_SOCKET_SWITCH:
		settle_receiver(engine, cpu);
		take_switch(engine, type);
		break;
	case WKL_SOCKET_SOFTIRQ_EXIT:
		cpu->received = 0;
		settle_receiver(engine, cpu);
		break;
	case WKL_SOCKET_CALL:
		all->has_calls = true;
		wkl_socket_calls_enter(engine, type);
		break;
	default:
		wkl_socket_calls_leave(engine, type);
		break;
	}
}
