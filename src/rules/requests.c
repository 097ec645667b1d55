/* Makes matches of the connections' turns: for each request its span, and its two messages. */

#include "rules/engine.h"

/* So many turns are made into matches at a time. */
#define BATCH 2048
#define MAX_PORTS_NOTED 8

static uint32_t scratch_text(struct wkl_engine *engine, const GString *text)
{
	return wkl_engine_text(engine, text->str, text->len);
}

static void name_connections(struct wkl_engine *engine)
{
	g_autoptr(GString) text = g_string_new(NULL);

	WKL_FOR_EACH (connection, &engine->connections.list) {
		const struct wkl_text *server =
			engine->model->threads.items[connection->listener].name;

		if (!connection->first_turn)
			continue;
		if (connection->is_unix) {
			g_string_printf(text, "unix:%s",
					connection->listener && server ? server->bytes : "unknown");
			connection->name = scratch_text(engine, text);
			g_string_printf(text, "%d/fd/%d", connection->process,
					connection->descriptor);
			connection->key = scratch_text(engine, text);
			continue;
		}
		g_string_printf(text, "tcp:%u",
				(unsigned)connection->ends[connection->server].endpoint.port);
		connection->name = scratch_text(engine, text);
		wkl_endpoint_append(g_string_truncate(text, 0),
				    &connection->ends[!connection->server].endpoint);
		connection->key = scratch_text(engine, text);
	}
}

static struct wkl_turn *request_from(const struct wkl_connections *all,
				     const struct wkl_connection *connection, uint32_t place)
{
	struct wkl_turn *turn = wkl_turn_at(all, place);

	return turn && turn->from == connection->server ? wkl_turn_at(all, turn->next) : turn;
}

/*
 * Gives the client's turns what the server's host saw of them. The clocks agree only to about a
 * one-way delay, so an exchange at the server belongs to the one at the client that has its middle.
 */
static void join_views(struct wkl_connections *all, struct wkl_connection *at_client,
		       const struct wkl_connection *at_server)
{
	struct wkl_turn *asked = request_from(all, at_client, at_client->first_turn);
	const struct wkl_turn *heard = request_from(all, at_server, at_server->first_turn);

	while (asked && heard && asked->next && heard->next) {
		struct wkl_turn *reply = wkl_turn_at(all, asked->next);
		const struct wkl_turn *answer = wkl_turn_at(all, heard->next);
		int64_t middle = heard->arrived + (answer->sent - heard->arrived) / 2;

		if (middle > reply->arrived) {
			asked = request_from(all, at_client, asked->next);
			continue;
		}
		if (middle >= asked->start && heard->bytes == asked->bytes && !heard->incomplete &&
		    !answer->incomplete) {
			asked->arrived = CLAMP(heard->arrived, asked->start, reply->arrived);
			reply->sent = CLAMP(answer->sent, asked->arrived, reply->arrived);
			reply->sender = answer->sender;
		}
		heard = request_from(all, at_server, heard->next);
	}
}

static uint64_t endpoints_key(const struct wkl_connection *connection)
{
	return wkl_endpoint_hash(&connection->ends[0].endpoint) +
	       wkl_endpoint_hash(&connection->ends[1].endpoint);
}

static bool is_only_here(const struct wkl_connection *connection, bool server)
{
	const struct wkl_connection_end *end = &connection->ends[connection->server ^ !server];

	return connection->first_turn && end->is_here &&
	       !connection->ends[connection->server ^ server].is_here &&
	       !wkl_endpoint_is_loopback(&end->endpoint);
}

static bool is_fitted(const struct wkl_engine *engine, const struct wkl_connection *connection)
{
	return !engine->source->hosts.list.items[connection->host].unfitted;
}

/* Endpoints that are used again pair in order. */
static void join_hosts(struct wkl_engine *engine)
{
	struct wkl_connections *all = &engine->connections;
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map first = { 0 };
	g_autofree uint32_t *later = wkl_try_new0(uint32_t, all->list.count);

	wkl_engine_check(engine, later);
	for (size_t i = all->list.count; later && --i;) {
		uint64_t key = endpoints_key(&all->list.items[i]);

		if (!is_only_here(&all->list.items[i], false))
			continue;
		later[i] = wkl_map_get(&first, key);
		wkl_engine_check(engine, wkl_map_put(&first, key, i));
	}
	WKL_FOR_EACH (at_server, &all->list) {
		uint64_t key = endpoints_key(at_server);
		uint32_t place = is_only_here(at_server, true) ? wkl_map_get(&first, key) : 0;
		struct wkl_connection *at_client = &all->list.items[place];

		if (!place)
			continue;
		wkl_engine_check(engine, wkl_map_put(&first, key, later[place]));
		at_server->is_copy = true;
		at_client->protocol = at_client->protocol ?: at_server->protocol;
		if (is_fitted(engine, at_client) && is_fitted(engine, at_server))
			join_views(all, at_client, at_server);
	}
}

/* Behind an address translation, the two ends on one host look like two connections. */
static void drop_translated(struct wkl_connections *all)
{
	WKL_FOR_EACH (connection, &all->list) {
		const struct wkl_turn *request =
			request_from(all, connection, connection->first_turn);

		if (!request || !is_only_here(connection, false))
			continue;
		// Its reply came from a thread of this host, whose socket shows the same request.
		connection->is_copy |= request->next && wkl_turn_at(all, request->next)->sender;
	}
}

static void settle(struct wkl_engine *engine)
{
	struct wkl_connections *all = &engine->connections;

	if (all->next_turn)
		return;
	all->next_turn = 1;
	wkl_engine_check(engine, wkl_connections_judge(all, engine->model));
	name_connections(engine);
	drop_translated(all);
	if (wkl_hosts_are_several(&engine->source->hosts))
		join_hosts(engine);
}

static void add(struct wkl_engine *engine, enum wkl_built_in_rule rule, uint32_t label,
		struct wkl_match_end from, struct wkl_match_end to)
{
	from.cpu = to.cpu = WKL_NO_ID;
	wkl_engine_check(engine,
			 wkl_array_append(&engine->matcher.matches,
					  (struct wkl_match){ .from = from,
							      .to = to,
							      .label = label,
							      .rule = engine->rule_count + rule,
							      .asynchronous = true }));
}

static struct wkl_match_end end_at(int64_t time, uint32_t object)
{
	return (struct wkl_match_end){ .time = time, .object = object };
}

static void add_request(struct wkl_engine *engine, const struct wkl_connection *connection,
			const struct wkl_turn *request, const struct wkl_turn *reply)
{
	bool has_client = request->sender || connection->ends[!connection->server].is_here;
	uint32_t client = request->sender
				  ?: reply->receiver ?: wkl_object(WKL_OBJECT_NAMED, connection->key);
	uint32_t server = reply->sender
				  ?: request->receiver
				  ?: wkl_object(WKL_OBJECT_NAMED, connection->name);
	uint32_t reader = reply->receiver ?: client;
	int64_t arrived = MIN(request->arrived, reply->sent);

	add(engine, WKL_BUILT_IN_REQUESTS, connection->name,
	    end_at(request->start, has_client ? client : server),
	    end_at(reply->taken, has_client ? reader : server));
	add(engine, WKL_BUILT_IN_MESSAGES, connection->key, end_at(request->start, client),
	    end_at(arrived, server));
	add(engine, WKL_BUILT_IN_MESSAGES, connection->key, end_at(reply->sent, server),
	    end_at(reply->arrived, reader));
}

/* NULL unless the turn is a request that is to have a span. */
static const struct wkl_connection *asks_on(const struct wkl_connections *all,
					    const struct wkl_turn *turn)
{
	const struct wkl_connection *connection = &all->list.items[turn->connection];

	return turn->from != connection->server && connection->protocol == WKL_TAKES_TURNS &&
			       !connection->is_copy
		       ? connection
		       : NULL;
}

struct wkl_error *wkl_matcher_next_requests(struct wkl_matcher *matcher, bool *more)
{
	struct wkl_engine *engine = (struct wkl_engine *)matcher;
	struct wkl_connections *all = &engine->connections;

	if (!(*more = all->turns.count > MAX(all->next_turn, 1)))
		return NULL;
	settle(engine);
	for (size_t end = MIN(all->turns.count, (size_t)all->next_turn + BATCH);
	     all->next_turn < end; all->next_turn++) {
		const struct wkl_turn *request = &all->turns.items[all->next_turn];
		const struct wkl_turn *reply = wkl_turn_at(all, request->next);
		const struct wkl_connection *connection = asks_on(all, request);

		if (!connection || !reply || reply->abandoned)
			continue;
		if (request->incomplete || reply->incomplete)
			all->incomplete++;
		else
			add_request(engine, connection, request, reply);
	}
	return g_steal_pointer(&engine->error);
}

void wkl_requests_end(struct wkl_engine *engine, int64_t end)
{
	struct wkl_connections *all = &engine->connections;

	WKL_FOR_EACH (connection, &all->list) {
		const struct wkl_turn *last = wkl_turn_at(all, connection->last_turn);

		if (last && asks_on(all, last) && !last->incomplete &&
		    !connection->ends[0].closed && !connection->ends[1].closed &&
		    connection->active_at > engine->hosts[connection->host].lost_until[0])
			add(engine, WKL_BUILT_IN_REQUESTS, connection->name,
			    end_at(last->start, last->sender), end_at(end, last->sender));
	}
}

struct port {
	uint32_t name, connections[WKL_PROTOCOL_COUNT];
};

struct ports {
	WKL_ARRAY(struct port) list;
	struct wkl_map places;
};

static void ports_clear(struct ports *ports)
{
	wkl_array_clear(&ports->list);
	wkl_map_clear(&ports->places);
}

static char *explain_port(const struct wkl_engine *engine, const struct port *port)
{
	const uint32_t *counts = port->connections;
	uint32_t unpaired = counts[WKL_PIPELINES] + counts[WKL_STREAMS];
	uint32_t total = unpaired + counts[WKL_TAKES_TURNS];

	return g_strdup_printf(
		"%s: on %u of its %u connection%s, requests cannot be paired with replies and have "
		"no spans: the protocol seems to %s",
		engine->model->texts.all.items[port->name]->bytes, unpaired, total,
		total == 1 ? "" : "s",
		!counts[WKL_STREAMS]	 ? "pipeline or multiplex them"
		: !counts[WKL_PIPELINES] ? "stream"
					 : "pipeline, multiplex or stream");
}

struct wkl_error *wkl_requests_explain(const struct wkl_engine *engine, GPtrArray *notes)
{
	WKL_AUTO_CLEAR(ports) struct ports ports = { 0 };
	size_t noted = 0;

	WKL_FOR_EACH (connection, &engine->connections.list) {
		if (!connection->name || connection->is_copy)
			continue;

		struct port *port = wkl_find_or_append(&ports.list, &ports.places, connection->name,
						       (struct port){ .name = connection->name });

		WKL_TRY_ALLOC(port);
		port->connections[connection->protocol]++;
	}
	WKL_FOR_EACH (port, &ports.list)
		if ((port->connections[WKL_PIPELINES] || port->connections[WKL_STREAMS]) &&
		    noted++ < MAX_PORTS_NOTED)
			g_ptr_array_add(notes, explain_port(engine, port));
	if (noted > MAX_PORTS_NOTED)
		g_ptr_array_add(
			notes,
			g_strdup_printf("some requests cannot be paired at %zu more server%s",
					noted - MAX_PORTS_NOTED,
					wkl_plural(noted - MAX_PORTS_NOTED)));
	if (engine->connections.incomplete)
		g_ptr_array_add(
			notes, g_strdup_printf("%" PRIu64 " of the requests on connections %s "
					       "left out, since the trace lacks some packets",
					       engine->connections.incomplete,
					       engine->connections.incomplete == 1 ? "is" : "are"));
	return NULL;
}
