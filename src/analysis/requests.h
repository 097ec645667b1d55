/**
 * @file
 * A graph's requests on TCP connections, and the route that each took: to its server, behind
 * others there, on to the servers that this one asked, and back. docs/requests.md has the rules.
 */
#pragma once

#include "analysis/path.h"
#include "analysis/spans.h"
#include "base/map.h"

struct wkl_exchange {
	/** The request is sent and has arrived; the reply is sent and has arrived. */
	int64_t start, arrived, replied, received;
	/** Objects, as in struct wkl_link. */
	uint32_t client, server, reader;
	/** A place among the connections. */
	uint32_t connection;
	/** 1 + the places of the last request made for it, and of the one before it for its own. */
	uint32_t last_child, sibling;
	/** Its connection was in use before. */
	bool follows_another;
};

/** A thread sends a request or a reply. */
struct wkl_sending {
	int64_t time;
	uint32_t exchange;
	bool is_reply;
};

/** All zeros is empty. */
struct wkl_requests {
	struct wkl_graph *graph;
	/** By start. */
	WKL_ARRAY(struct wkl_exchange) list;
	WKL_ARRAY(struct wkl_client_connection) connections;
	/** By thread, each in time order. */
	WKL_ARRAY(WKL_ARRAY(struct wkl_sending)) sendings;
};

struct wkl_client_connection {
	/** The indexes of the texts that name the client's address, and the port's spans. */
	uint32_t key, name;
	/** 1 + the place of the exchange that awaits its reply. */
	uint32_t open;
	/** Its requests, and the time that they spent at the server. */
	uint32_t count;
	double stay;
};

/** Starts afresh. It borrows the graph. */
struct wkl_error *wkl_requests_find(struct wkl_requests *requests, struct wkl_graph *graph);
void wkl_requests_clear(struct wkl_requests *requests);

/** Whether a request's span has just this window, and ends in @p thread. Sets its start and key. */
bool wkl_find_request_span(struct wkl_graph *graph, uint32_t thread, struct wkl_window window,
			   struct wkl_span *span);
/** NULL if the span is none of them. */
const struct wkl_exchange *wkl_exchange_of(const struct wkl_requests *requests,
					   const struct wkl_span *span);
/** Sets the `legs` of @p path, back from @p end, when the client took the reply. */
struct wkl_error *wkl_requests_route(const struct wkl_requests *requests,
				     const struct wkl_exchange *exchange, int64_t end,
				     struct wkl_path *path);
