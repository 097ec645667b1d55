/*
 * Which end of a connection is the server, and whether its turns are requests and replies. No event
 * shows the data, so only sizes, order and wakings can tell. docs/requests.md lists the signs.
 */

#include "rules/connections.h"

#define FIRST_EPHEMERAL_PORT 32768
/* With fewer exchanges, a handshake such as TLS's could account for any share. */
#define FEW 8
/* A sign counts if it is in one exchange of so many. */
#define RARE 20
#define IRREGULAR 5
/* A header and a body are two writes; more are likelier to be several messages. */
#define MANY_WRITES 3
/* A reply of so many small writes over so long a time is a stream. */
#define STREAM_WRITES 16
#define STREAM_TIME (100 * WKL_MILLISECOND)
/* TLS's closing alert, HTTP/2's GOAWAY and a database's word that it hangs up are no larger. */
#define MAX_FAREWELL 256

struct judge {
	struct wkl_connections *all;
	/** From an endpoint to how many connections it has, and to whether it accepted one. */
	struct wkl_map uses, accepts;
	/** From a connection and a size to whether one write of that size was a whole request. */
	struct wkl_map whole_sizes;
	/** From a thread to how many replies it sent. */
	struct wkl_map served;
	/** From a client's name and a port to its turns that can be paired, and that cannot. */
	struct wkl_map turns[2];
	bool failed;
};

/** Of the requests, or the replies, of one connection. */
struct tally {
	uint32_t count;
	/** The least size, how many turns are larger, and the sizes' greatest common divisor. */
	uint32_t smallest, larger, divisor;
	uint32_t split, changes, last_writes;
};

static void judge_clear(struct judge *judge)
{
	wkl_map_clear(&judge->uses);
	wkl_map_clear(&judge->accepts);
	wkl_map_clear(&judge->whole_sizes);
	wkl_map_clear(&judge->served);
	wkl_map_clear(&judge->turns[0]);
	wkl_map_clear(&judge->turns[1]);
}

static void add(struct judge *judge, struct wkl_map *map, uint64_t key, uint32_t more)
{
	judge->failed |= !wkl_map_put(map, key, wkl_map_get(map, key) + more);
}

static uint8_t find_server(const struct judge *judge, const struct wkl_connection_end ends[2])
{
	uint64_t first = wkl_endpoint_hash(&ends[0].endpoint),
		 second = wkl_endpoint_hash(&ends[1].endpoint);

	return (WKL_COMPARE(ends[1].accepted || ends[0].connected,
			    ends[0].accepted || ends[1].connected)
			?: WKL_COMPARE(wkl_map_get(&judge->accepts, second),
				       wkl_map_get(&judge->accepts, first))
			?: WKL_COMPARE(ends[1].endpoint.port < FIRST_EPHEMERAL_PORT,
				       ends[0].endpoint.port < FIRST_EPHEMERAL_PORT)
			?: WKL_COMPARE(wkl_map_get(&judge->uses, second),
				       wkl_map_get(&judge->uses, first))
			?: WKL_COMPARE(ends[0].endpoint.port, ends[1].endpoint.port)) > 0;
}

static void find_servers(struct judge *judge)
{
	WKL_FOR_EACH (connection, &judge->all->list) {
		for (size_t i = 0; i < 2; i++) {
			uint64_t key = wkl_endpoint_hash(&connection->ends[i].endpoint);

			if (connection->ends[i].accepted || connection->ends[!i].connected)
				add(judge, &judge->accepts, key, 1);
			else if (!connection->ends[i].connected && !connection->ends[!i].accepted)
				add(judge, &judge->uses, key, 1);
		}
	}
	WKL_FOR_EACH (connection, &judge->all->list)
		connection->server = find_server(judge, connection->ends);
	WKL_FOR_EACH (turn, &judge->all->turns)
		if (turn->sender && turn->from == judge->all->list.items[turn->connection].server)
			add(judge, &judge->served, turn->sender, 1);
}

/* Whether the last part of a reply only says that the server closes an idle connection. */
static bool is_farewell(const struct wkl_connection *connection, const struct wkl_turn *part,
			uint32_t requests)
{
	const struct wkl_connection_end *server = &connection->ends[connection->server],
					*client = &connection->ends[!connection->server];
	// A server that answers one request on each connection also closes it after a late body.
	bool is_kept_alive = requests > 1 || !(server->accepted || client->connected);

	return part->closes && !part->next && part->bytes <= MAX_FAREWELL && is_kept_alive;
}

static void join(struct wkl_turn *turn, const struct wkl_turn *part)
{
	const struct wkl_turn head = *turn;

	*turn = *part;
	turn->start = head.start;
	turn->first_size = head.first_size;
	turn->sender = part->sender ?: head.sender;
	turn->receiver = part->receiver ?: head.receiver;
	turn->bytes += head.bytes;
	turn->writes = MIN(head.writes + part->writes, UINT16_MAX);
	turn->incomplete |= head.incomplete;
	turn->shared |= head.shared;
}

/*
 * Joins the parts of turns. What a client sent before a pause needed no reply, as when it closes a
 * statement, so the request starts after it. Returns whether one end keeps sending unasked.
 */
static bool join_parts(struct wkl_connections *all, struct wkl_connection *connection)
{
	uint32_t requests = 0;
	bool streams = false;

	WKL_FOR_EACH_TURN (turn, all, connection) {
		bool is_reply = turn->from == connection->server;
		unsigned pauses = 0;

		requests += !is_reply;
		for (struct wkl_turn *part;
		     (part = wkl_turn_at(all, turn->next)) && part->from == turn->from;) {
			if (is_reply && is_farewell(connection, part, requests)) {
				turn->next = 0;
				break;
			}
			join(turn, part);
			turn->start = is_reply ? turn->start : part->start;
			part->next = 0;
			pauses++;
		}
		streams |= pauses > 1 && (is_reply || !turn->next);
		connection->last_turn = turn - all->turns.items;
	}
	return streams;
}

static uint32_t common_divisor(uint32_t a, uint32_t b)
{
	while (b) {
		uint32_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static void count_turn(struct tally *tally, const struct wkl_turn *turn)
{
	tally->changes += tally->count && turn->writes != tally->last_writes;
	tally->last_writes = turn->writes;
	tally->split += turn->writes > 1;
	if (!tally->count || turn->bytes < tally->smallest) {
		tally->smallest = turn->bytes;
		tally->larger = tally->count;
	}
	tally->larger += turn->bytes > tally->smallest;
	tally->divisor = common_divisor(turn->bytes, tally->divisor);
	tally->count++;
}

/* A write that is a whole request elsewhere is followed by more, before any reply. */
static bool runs_ahead(struct judge *judge, const struct wkl_connection *connection,
		       uint32_t requests)
{
	uint64_t base = (uint64_t)(connection - judge->all->list.items) << 32;
	uint32_t found = 0;

	WKL_FOR_EACH_TURN (turn, judge->all, connection)
		if (turn->from != connection->server && turn->writes == 1 && turn->next)
			add(judge, &judge->whole_sizes, base | turn->bytes, 1);
	WKL_FOR_EACH_TURN (turn, judge->all, connection) {
		if (turn->from == connection->server || turn->writes == 1 ||
		    !wkl_map_get(&judge->whole_sizes, base | turn->first_size))
			continue;
		if (turn->writes >= MANY_WRITES && turn->bytes == turn->writes * turn->first_size)
			return true;
		found++;
	}
	return found > 1 && found > requests / RARE;
}

static bool comes_in_multiples(const struct tally *tally)
{
	return tally->count >= FEW && tally->larger > tally->count / RARE &&
	       tally->divisor == tally->smallest;
}

/* The turn alone is several messages, where all the others are one. */
static bool is_only_batch(const struct wkl_turn *turn, const struct tally *tally)
{
	return turn && tally->count >= FEW &&
	       ((turn->writes >= MANY_WRITES && tally->split == 1) ||
		(turn->bytes > tally->smallest && tally->larger == 1 &&
		 tally->divisor == tally->smallest));
}

static bool is_irregular(const struct tally *tally)
{
	return tally->count >= FEW && tally->changes > tally->count / IRREGULAR;
}

static enum wkl_protocol judge_connection(struct judge *judge,
					  const struct wkl_connection *connection)
{
	struct tally tallies[2] = { 0 };
	const struct tally *requests = &tallies[!connection->server],
			   *replies = &tallies[connection->server];
	const struct wkl_turn *first_request = NULL, *last_reply = NULL;
	uint32_t shared = 0, unawaited = 0, batches = 0;

	WKL_FOR_EACH_TURN (turn, judge->all, connection) {
		const struct wkl_turn *next = wkl_turn_at(judge->all, turn->next);
		bool is_reply = turn->from == connection->server;

		if (turn->writes >= STREAM_WRITES && turn->sent - turn->start >= STREAM_TIME &&
		    (is_reply || !next))
			return WKL_STREAMS;
		if (turn->incomplete)
			continue;
		count_turn(&tallies[turn->from], turn);
		if (is_reply) {
			last_reply = turn;
			continue;
		}
		first_request = first_request ?: turn;
		shared += turn->shared;
		unawaited += turn->unawaited;
		batches += next && turn->writes >= MANY_WRITES && turn->writes == next->writes;
	}

	uint32_t count = requests->count;
	uint32_t served = wkl_map_get(&judge->served, connection->ends[connection->server].sender);
	// A thread with hardly any other client has no reason not to be waiting for this one.
	bool has_own_thread = served && served <= replies->count + replies->count / RARE;
	// A window that stays full shows only as it fills or drains, and its server never waits.
	bool has_window =
		(is_only_batch(first_request, requests) || is_only_batch(last_reply, replies)) &&
		(unawaited > count / 2 || !connection->ends[connection->server].is_here);
	bool pipelines = has_window ||
			 (connection->crossings > 2 && connection->crossings > count / RARE) ||
			 (shared > 1 && shared > count / RARE) || batches > count / 2 ||
			 (has_own_thread && count >= FEW && unawaited > count / 2) ||
			 (comes_in_multiples(requests) && comes_in_multiples(replies)) ||
			 (is_irregular(requests) && is_irregular(replies)) ||
			 (requests->split && runs_ahead(judge, connection, count));

	return pipelines ? WKL_PIPELINES : WKL_TAKES_TURNS;
}

static uint64_t client_key(const struct wkl_connection *connection, const struct wkl_model *model)
{
	uint32_t thread = connection->ends[!connection->server].sender;
	const struct wkl_text *name = thread ? model->threads.items[thread].name : NULL;
	struct wkl_endpoint client = connection->ends[!connection->server].endpoint;

	client.port = connection->ends[connection->server].endpoint.port;
	return wkl_endpoint_hash(&client) + ((uint64_t)connection->listener << 32) +
	       (name ? name->index : 0);
}

bool wkl_connections_judge(struct wkl_connections *all, const struct wkl_model *model)
{
	WKL_AUTO_CLEAR(judge) struct judge judge = { .all = all };

	find_servers(&judge);
	WKL_FOR_EACH (connection, &all->list) {
		connection->protocol = connection->pauses && join_parts(all, connection)
					       ? WKL_STREAMS
					       : judge_connection(&judge, connection);
		add(&judge, &judge.turns[connection->protocol == WKL_PIPELINES],
		    client_key(connection, model), connection->turn_count);
	}
	// A client that mostly pipelines is taken to do so where the signs are missing, too.
	WKL_FOR_EACH (connection, &all->list) {
		uint64_t key = client_key(connection, model);

		if (connection->first_turn &&
		    wkl_map_get(&judge.turns[true], key) > wkl_map_get(&judge.turns[false], key))
			connection->protocol = WKL_PIPELINES;
	}
	return !judge.failed;
}
