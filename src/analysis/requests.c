/* Reads the requests from their links, and finds which were made on behalf of which. */

#include "analysis/requests.h"

#include "graph/rule_layers.h"

/* So many requests of a thread's that are under way are tried for one that it answers. */
#define MAX_CANDIDATES 256

void wkl_requests_clear(struct wkl_requests *requests)
{
	WKL_FOR_EACH (list, &requests->sendings)
		wkl_array_clear(list);
	wkl_array_clear(&requests->sendings);
	wkl_array_clear(&requests->list);
	wkl_array_clear(&requests->connections);
}

static bool add_sending(struct wkl_requests *requests, const struct wkl_link *message,
			uint32_t exchange, bool is_reply)
{
	return wkl_object_kind(message->from) != WKL_OBJECT_THREAD ||
	       wkl_array_append(&requests->sendings.items[message->from],
				(struct wkl_sending){ .time = message->from_time,
						      .exchange = exchange,
						      .is_reply = is_reply });
}

static bool take_request(struct wkl_requests *requests, struct wkl_client_connection *connection,
			 const struct wkl_link *message)
{
	const struct wkl_exchange exchange = {
		.start = message->from_time,
		.arrived = message->to_time,
		.replied = message->to_time,
		.received = message->to_time,
		.client = message->from,
		.server = message->to,
		.reader = message->from,
		.connection = connection - requests->connections.items,
		.follows_another = connection->count,
	};

	connection->open = requests->list.count + 1;
	return wkl_array_append(&requests->list, exchange) &&
	       add_sending(requests, message, connection->open - 1, false);
}

static bool take_reply(struct wkl_requests *requests, struct wkl_client_connection *connection,
		       const struct wkl_link *message)
{
	uint32_t place = connection->open - 1;
	struct wkl_exchange *exchange = &requests->list.items[place];

	exchange->replied = MAX(message->from_time, exchange->arrived);
	exchange->received = MAX(message->to_time, exchange->replied);
	exchange->reader = message->to;
	connection->open = 0;
	connection->count++;
	connection->stay += (double)(exchange->replied - exchange->arrived);
	return add_sending(requests, message, place, true);
}

static struct wkl_error *read_links(struct wkl_requests *requests)
{
	struct wkl_graph *graph = requests->graph;
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map places = { 0 };
	WKL_AUTO(wkl_link_reader)
	struct wkl_link_reader *reader = wkl_link_reader_new(graph, WKL_RULE_LAYERS, WKL_NO_TIME);
	uint32_t name = 0;

	for (const struct wkl_link *link; (link = wkl_link_reader_next(reader));) {
		enum wkl_rule_kind kind = graph->rules[link->layer - WKL_FIRST_RULE_LAYER].kind;

		if (kind != WKL_RULE_MESSAGES) {
			name = kind == WKL_RULE_REQUESTS ? link->label : 0;
			continue;
		}

		// Two hosts may have one address, such as the loopback's; their threads differ.
		uint32_t server = name ? link->to : link->from;
		uint64_t host = server < graph->thread_count ? graph->threads[server].host : 0;
		struct wkl_client_connection *connection = wkl_find_or_append(
			&requests->connections, &places, host << 32 | link->label,
			(struct wkl_client_connection){ .key = link->label });

		WKL_TRY_ALLOC(connection);
		connection->name = name ?: connection->name;
		WKL_TRY_ALLOC(name ? take_request(requests, connection, link)
				   : !connection->open || take_reply(requests, connection, link));
		name = 0;
	}
	return NULL;
}

/* The first place from @p place on that is not skipped, with the way there made shorter. */
static uint32_t skip(uint32_t *next, uint32_t place)
{
	while (next[place] != place)
		place = next[place] = next[next[place]];
	return place;
}

/*
 * A reply takes the earliest request that its thread made and had answered during its stay, and
 * then each that was made after the one before was answered. No request serves two replies.
 */
static struct wkl_error *find_children(struct wkl_requests *requests,
				       const struct wkl_sending *sendings, uint32_t count)
{
	size_t replies = 0;

	for (uint32_t i = 0; i < count; i++)
		replies += sendings[i].is_reply;
	if (!replies || replies == count)
		return NULL;

	g_autofree uint32_t *next = wkl_try_new(uint32_t, (size_t)count + 1);

	WKL_TRY_ALLOC(next);
	for (uint32_t i = 0; i <= count; i++)
		next[i] = i + (i < count && sendings[i].is_reply);
	for (uint32_t i = 0; i < count; i++) {
		struct wkl_exchange *parent = &requests->list.items[sendings[i].exchange];
		int64_t since = parent->arrived;
		uint32_t place =
			sendings[i].is_reply ? wkl_count_before(sendings, i, time, since) : i;

		for (unsigned tried = 0; tried < MAX_CANDIDATES && (place = skip(next, place)) < i;
		     place++) {
			struct wkl_exchange *child =
				&requests->list.items[sendings[place].exchange];

			if (child == parent || child->start < since ||
			    child->received > parent->replied) {
				tried++;
				continue;
			}
			child->sibling = parent->last_child;
			parent->last_child = sendings[place].exchange + 1;
			since = child->received;
			next[place] = place + 1;
		}
	}
	return NULL;
}

struct wkl_error *wkl_requests_find(struct wkl_requests *requests, struct wkl_graph *graph)
{
	wkl_requests_clear(requests);
	requests->graph = graph;
	WKL_TRY_ALLOC(wkl_array_extend(&requests->sendings, graph->thread_count));
	WKL_TRY(read_links(requests));
	WKL_FOR_EACH (list, &requests->sendings)
		WKL_TRY(find_children(requests, list->items, list->count));
	return NULL;
}

const struct wkl_exchange *wkl_exchange_of(const struct wkl_requests *requests,
					   const struct wkl_span *span)
{
	const struct wkl_exchange *list = requests->list.items;
	size_t count = requests->list.count;

	for (size_t i = wkl_count_before(list, count, start, span->start);
	     i < count && list[i].start == span->start; i++)
		if (requests->connections.items[list[i].connection].key == span->key)
			return &list[i];
	return NULL;
}

bool wkl_find_request_span(struct wkl_graph *graph, uint32_t thread, struct wkl_window window,
			   struct wkl_span *span)
{
	if (!wkl_graph_rules_of_kind(graph, WKL_RULE_REQUESTS))
		return false;

	WKL_AUTO(wkl_link_reader)
	struct wkl_link_reader *reader = wkl_link_reader_new(graph, WKL_RULE_LAYERS, window.from);
	const struct wkl_link *link;

	while ((link = wkl_link_reader_next(reader)) && link->from_time == window.from) {
		if (graph->rules[link->layer - WKL_FIRST_RULE_LAYER].kind != WKL_RULE_REQUESTS ||
		    link->to_time != window.to || link->to != thread ||
		    !(link = wkl_link_reader_next(reader)))
			continue;
		*span = (struct wkl_span){ .start = window.from, .key = link->label };
		return true;
	}
	return false;
}
