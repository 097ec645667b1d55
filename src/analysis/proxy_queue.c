#include "analysis/proxy_queue.h"

#include "analysis/heuristics.h"

/* For each connection. In fewer turns, all may be busy by chance. */
#define FEWEST_TURNS 8

struct port {
	uint32_t name;
	/** A thread at each end, or WKL_IDLE. */
	uint32_t client, server;
	size_t count;
	double total;
	struct wkl_window window;
};

struct edge {
	int64_t time;
	int change;
};

struct finder {
	WKL_ARRAY(struct port) ports;
	struct wkl_map places;
	WKL_ARRAY(struct edge) edges;
};

static void finder_clear(struct finder *finder)
{
	wkl_array_clear(&finder->ports);
	wkl_map_clear(&finder->places);
	wkl_array_clear(&finder->edges);
}

static bool sum_ports(struct finder *finder, const struct wkl_spans *spans)
{
	WKL_FOR_EACH (span, &spans->list) {
		if (!span->is_request)
			continue;

		struct port *port = wkl_find_or_append(
			&finder->ports, &finder->places, span->name,
			(struct port){ .name = span->name,
				       .window = { .from = span->start, .to = span->end } });

		if (!port)
			return false;
		port->server = port->server ?: wkl_map_get(&spans->servers, span->name);
		port->client = wkl_span_thread(span) ?: port->client;
		port->count++;
		port->total += (double)wkl_span_duration(span);
		port->window.from = MIN(port->window.from, span->start);
		port->window.to = MAX(port->window.to, span->end);
	}
	return true;
}

static double in_flight(const struct port *port)
{
	return port->total / MAX((double)port->window.to - (double)port->window.from, 1);
}

static bool are_one_program(const struct wkl_waits *waits, uint32_t first, uint32_t second)
{
	const struct wkl_graph_thread *threads = waits->graph->threads;

	return first != WKL_IDLE && second != WKL_IDLE &&
	       threads[first].host == threads[second].host &&
	       (wkl_pool_of(waits, first) == wkl_pool_of(waits, second) ||
		(threads[first].pid == threads[second].pid && threads[first].pid != WKL_NO_ID));
}

/* Whether a proxy sends about one request on for each that it takes, and has far more of those. */
static bool backs_up(const struct wkl_waits *waits, const struct port *front,
		     const struct port *back)
{
	return are_one_program(waits, front->server, back->client) &&
	       MAX(front->count, back->count) - MIN(front->count, back->count) <=
		       back->count / WKL_BRIEF_DIVISOR &&
	       front->total >= 2 * back->total;
}

WKL_DEFINE_ORDER(compare_edges, struct edge, WKL_RISING(time) ?: WKL_RISING(change))

static bool find_most_at_once(struct finder *finder, const struct wkl_spans *spans, uint32_t name,
			      uint32_t *most)
{
	uint32_t open = 0;

	finder->edges.count = *most = 0;
	WKL_FOR_EACH (span, &spans->list)
		if (span->name == name && span->end > span->start &&
		    !(wkl_array_append(&finder->edges, ((struct edge){ span->start, 1 })) &&
		      wkl_array_append(&finder->edges, ((struct edge){ span->end, -1 }))))
			return false;
	wkl_array_sort(&finder->edges, compare_edges);
	WKL_FOR_EACH (edge, &finder->edges) {
		open += edge->change;
		*most = MAX(*most, open);
	}
	return true;
}

static const struct port *find_front(const struct wkl_waits *waits, const struct finder *finder,
				     const struct port *back)
{
	WKL_FOR_EACH (front, &finder->ports)
		if (backs_up(waits, front, back))
			return front;
	return NULL;
}

struct wkl_error *wkl_find_proxy_queue(const struct wkl_waits *waits, const struct wkl_spans *spans,
				       uint32_t server, struct wkl_proxy_queue *queue)
{
	WKL_AUTO_CLEAR(finder) struct finder finder = { 0 };
	const struct port *back = NULL;
	uint32_t limit;

	*queue = (struct wkl_proxy_queue){ 0 };
	if (spans->servers.count < 2)
		return NULL;
	WKL_TRY_ALLOC(sum_ports(&finder, spans));
	WKL_FOR_EACH (port, &finder.ports)
		if (are_one_program(waits, port->server, server) &&
		    (!back || port->total > back->total))
			back = port;

	const struct port *front = back ? find_front(waits, &finder, back) : NULL;

	if (!front)
		return NULL;
	WKL_TRY_ALLOC(find_most_at_once(&finder, spans, back->name, &limit));
	if (limit && back->count / limit >= FEWEST_TURNS &&
	    in_flight(back) >= WKL_SATURATED_SHARE * limit)
		*queue = (struct wkl_proxy_queue){ .proxy = front->server,
						   .front = wkl_graph_text(waits->graph,
									   front->name),
						   .back = wkl_graph_text(waits->graph, back->name),
						   .in_front = in_flight(front),
						   .behind = in_flight(back),
						   .limit = limit };
	return NULL;
}
