/* Cuts a request's time into legs, backwards: whose thread had it, or whom it was behind. */

#include "analysis/heuristics.h"
#include "analysis/requests.h"

/* Services are not stacked deeper than this. */
#define MAX_TIERS 16

struct router {
	const struct wkl_requests *requests;
	struct wkl_graph *graph;
	struct wkl_path *path;
	/** Everything from here on has a leg. */
	int64_t time;
	bool failed;
};

static bool is_thread(uint32_t object)
{
	return wkl_object_kind(object) == WKL_OBJECT_THREAD && object != WKL_IDLE;
}

static bool are_alike(const struct wkl_leg *a, const struct wkl_leg *b)
{
	return a->kind == b->kind && a->thread == b->thread && a->serving == b->serving &&
	       a->state == b->state && a->detail == b->detail;
}

static void add_leg(struct router *router, struct wkl_leg leg)
{
	struct wkl_path *path = router->path;
	size_t count = path->legs.count;

	if (leg.start >= router->time)
		return;
	router->time = leg.start;
	g_assert(path->legs.items || !count);
	if (count && are_alike(&path->legs.items[count - 1], &leg))
		path->legs.items[count - 1].start = leg.start;
	else
		router->failed |= !wkl_array_append(&path->legs, leg);
}

static void walk(struct router *router, uint32_t thread, int64_t start)
{
	add_leg(router, (struct wkl_leg){ .start = start, .thread = thread, .kind = WKL_LEG_OWN });
}

static const struct wkl_client_connection *connection_of(const struct router *router,
							 const struct wkl_exchange *exchange)
{
	return &router->requests->connections.items[exchange->connection];
}

static void queue(struct router *router, uint32_t server, int64_t start,
		  const struct wkl_exchange *ahead)
{
	bool is_traced = ahead && is_thread(ahead->client);

	add_leg(router,
		(struct wkl_leg){ .start = start,
				  .thread = server,
				  .serving = is_traced ? ahead->client : WKL_IDLE,
				  .detail = ahead && !is_traced ? connection_of(router, ahead)->key
								: 0,
				  .kind = WKL_LEG_QUEUED });
}

static double mean_stay(const struct router *router, const struct wkl_exchange *exchange)
{
	const struct wkl_client_connection *connection = connection_of(router, exchange);

	return connection->stay / MAX(connection->count, 1);
}

/*
 * Whose work a thread did from @p start up to one of its sendings: that of the reply which it sent
 * then, or next. But an event loop sends a batch of replies in any order, so the time goes to one
 * that waited all along and whose connection's requests always take far longer.
 */
static const struct wkl_exchange *find_owner(const struct router *router,
					     const struct wkl_sending *sending,
					     const struct wkl_sending *end, int64_t start)
{
	const struct wkl_exchange *list = router->requests->list.items, *owner = NULL;
	int64_t slack = (sending->time - start) / WKL_MAX_IMBALANCE;

	end = sending + MIN(end - sending, WKL_LOOK_BACK);
	for (const struct wkl_sending *next = sending; next < end; next++) {
		const struct wkl_exchange *other = &list[next->exchange];

		if (owner && next->time - sending->time > slack)
			break;
		if (next->is_reply &&
		    (!owner ||
		     (other->arrived - start <= slack &&
		      mean_stay(router, other) > WKL_MAX_IMBALANCE * mean_stay(router, owner))))
			owner = other;
	}
	return owner;
}

static bool is_sleep(const struct wkl_thread_interval *interval)
{
	return interval->state == WKL_STATE_SLEEPING;
}

/* A sleep that began before a request came, and that a timer ended, was not for that request. */
static void leave_earlier_sleep(struct router *router, const struct wkl_exchange *exchange,
				const struct wkl_exchange *previous)
{
	const struct wkl_thread_interval *interval =
		wkl_graph_interval_before(router->graph, exchange->server, exchange->arrived + 1);

	if (!interval || !is_sleep(interval) || interval->waker.kind != WKL_WAKER_TIMER ||
	    interval->end <= exchange->arrived || !previous)
		return;
	walk(router, exchange->server, interval->end);
	queue(router, exchange->server, exchange->arrived, previous);
}

/* The server's time back to @p from, in which it made no request for this one. */
static void share_server(struct router *router, const struct wkl_exchange *exchange, int64_t from)
{
	const __auto_type own = &router->requests->sendings.items[exchange->server];
	const struct wkl_sending *first = own->items, *end = first + own->count;
	const struct wkl_sending *closing =
		first + wkl_count_before(first, own->count, time, router->time);

	for (bool is_last = true; router->time > from; closing--, is_last = false) {
		const struct wkl_sending *before = closing > first ? closing - 1 : NULL;
		int64_t start = before ? MAX(before->time, from) : from;
		const struct wkl_exchange *owner =
			closing == end || (is_last && !closing->is_reply)
				? exchange
				: find_owner(router, closing, end, start);

		if (owner && owner->arrived >= router->time)
			owner = exchange;
		if (owner == exchange && is_last && start == exchange->arrived)
			leave_earlier_sleep(
				router, exchange,
				before && before->is_reply
					? &router->requests->list.items[before->exchange]
					: NULL);
		if (owner == exchange)
			walk(router, exchange->server, start);
		else
			queue(router, exchange->server, start, owner);
	}
}

/* Whether the sleep was for the reply to the thread's own last request. */
static bool awaits_reply(const struct router *router, uint32_t thread,
			 const struct wkl_thread_interval *sleep)
{
	const __auto_type own = &router->requests->sendings.items[thread];
	size_t before = wkl_count_before(own->items, own->count, time, sleep->end);
	const struct wkl_sending *last = before ? &own->items[before - 1] : NULL;

	return last && !last->is_reply &&
	       router->requests->list.items[last->exchange].received >= sleep->end;
}

/*
 * An event loop that knows of a request, and yet idles until other clients wake it, has put that
 * request aside: for a worker, a timer, or something unseen. What ended its last sleep tells which.
 */
static void follow_aside(struct router *router, const struct wkl_exchange *exchange, int64_t from)
{
	struct wkl_thread_interval last = { .end = WKL_NO_TIME };
	const struct wkl_thread_interval *interval;
	bool idles = false, knows = exchange->follows_another || from > exchange->arrived;
	int64_t since = from;

	for (int64_t time = router->time;
	     (interval = wkl_graph_interval_before(router->graph, exchange->server, time)) &&
	     interval->end >= from;
	     time = interval->start) {
		knows |= is_sleep(interval) && interval->end == from;
		if (!is_sleep(interval) || interval->start < from || interval->end > router->time)
			continue;
		last = last.end == WKL_NO_TIME ? *interval : last;
		since = interval->start;
		idles |= interval->waker.kind == WKL_WAKER_NETWORK && interval->end < last.end &&
			 !awaits_reply(router, exchange->server, interval);
	}
	if (!idles || !knows)
		return;

	// Before a request of its own, a wait for the network is for that connection to open.
	bool is_seen = last.waker.kind != WKL_WAKER_NETWORK || router->time < exchange->replied;

	share_server(router, exchange, last.end);
	if (last.waker.kind == WKL_WAKER_THREAD) {
		walk(router, last.waker.thread, since);
	} else {
		add_leg(router, (struct wkl_leg){ .start = since,
						  .thread = exchange->server,
						  .detail = is_seen ? last.waker.detail : 0,
						  .kind = WKL_LEG_AWAY,
						  .state = is_seen ? wkl_interval_path_state(&last)
								   : WKL_PATH_BLOCKED });
	}
}

static void cross_network(struct router *router, const struct wkl_exchange *exchange, int64_t start)
{
	add_leg(router, (struct wkl_leg){ .start = start,
					  .thread = is_thread(exchange->reader)	  ? exchange->reader
						    : is_thread(exchange->server) ? exchange->server
										  : WKL_IDLE,
					  .detail = connection_of(router, exchange)->name,
					  .kind = WKL_LEG_AWAY,
					  .state = WKL_PATH_NETWORK });
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_TIERS. */
static void route(struct router *router, const struct wkl_exchange *exchange, unsigned tier)
{
	const struct wkl_graph_thread *threads = router->graph->threads;
	uint32_t place = tier < MAX_TIERS ? exchange->last_child : 0;

	if (!is_thread(exchange->server)) {
		cross_network(router, exchange, exchange->start);
		return;
	}
	cross_network(router, exchange, exchange->replied);
	for (bool more = true; more;) {
		const struct wkl_exchange *child =
			place ? &router->requests->list.items[place - 1] : NULL;
		int64_t from = child ? child->received : exchange->arrived;

		follow_aside(router, exchange, from);
		share_server(router, exchange, from);
		if ((more = child)) {
			route(router, child, tier + 1);
			place = child->sibling;
		}
	}
	if (is_thread(exchange->client) &&
	    threads[exchange->client].host == threads[exchange->server].host)
		walk(router, exchange->client, exchange->start);
	else
		cross_network(router, exchange, exchange->start);
}

struct wkl_error *wkl_requests_route(const struct wkl_requests *requests,
				     const struct wkl_exchange *exchange, int64_t end,
				     struct wkl_path *path)
{
	struct router router = {
		.requests = requests, .graph = requests->graph, .path = path, .time = end
	};

	path->legs.count = 0;
	if (is_thread(exchange->reader))
		walk(&router, exchange->reader, exchange->received);
	route(&router, exchange, 0);
	WKL_TRY_ALLOC(!router.failed);
	return NULL;
}
