#include "sync/sync.h"

/** The messages between two hosts. */
struct link {
	size_t first, count;
};

struct network {
	const struct wkl_message *messages;
	struct wkl_host_clock *clocks;
	size_t host_count;
	/** By link_number(). */
	struct link *links;
	/** By host: the sum of the errors on its best route so far. */
	int64_t *costs;
	WKL_ARRAY(struct wkl_crossing) crossings;
};

static void network_clear(struct network *network)
{
	g_free(network->links);
	g_free(network->costs);
	wkl_array_clear(&network->crossings);
}

static size_t link_number(size_t a, size_t b)
{
	return MAX(a, b) * MAX(a, b) + MIN(a, b);
}

static int compare_messages(const void *left, const void *right)
{
	const struct wkl_message *a = left, *b = right;

	return WKL_COMPARE(link_number(a->sender, a->receiver),
			   link_number(b->sender, b->receiver));
}

static struct wkl_error *fit_link(struct network *network, struct link link, unsigned peer,
				  struct wkl_fit *fit)
{
	WKL_TRY_ALLOC(wkl_array_reserve(&network->crossings, link.count) &&
		      network->crossings.items);

	struct wkl_crossing *crossings = network->crossings.items;

	for (size_t i = 0; i < link.count; i++) {
		const struct wkl_message *message = &network->messages[link.first + i];

		crossings[i] =
			message->sender == peer
				? (struct wkl_crossing){ message->sent, message->received, true }
				: (struct wkl_crossing){ message->received, message->sent, false };
	}
	WKL_TRY_ALLOC(wkl_fit_hull(crossings, link.count, fit));
	if (fit->quality == WKL_QUALITY_ACCURATE && ABS(fit->line.drift) > WKL_MAX_LIKELY_DRIFT)
		wkl_fit_least_drift(crossings, link.count, fit);
	return NULL;
}

/* Gives @p host the route through @p peer, if that is better than the one it has. */
static struct wkl_error *offer_route(struct network *network, unsigned peer, unsigned host)
{
	struct link link = network->links[link_number(peer, host)];
	const struct wkl_host_clock *through = &network->clocks[peer];
	struct wkl_host_clock offer = { .peer = peer, .matches = link.count };
	struct wkl_host_clock *clock = &network->clocks[host];
	int64_t cost = WKL_MAX_TIME;

	if (!link.count)
		return NULL;
	WKL_TRY(fit_link(network, link, peer, &offer.fit));
	offer.quality = MIN(offer.fit.quality, through->quality);
	if (offer.quality >= WKL_QUALITY_APPROXIMATE)
		cost = wkl_clamp_time((__int128)network->costs[peer] +
				      wkl_fit_error(&offer.fit, offer.fit.first, offer.fit.last));
	// An approximate error rests on a guess at the drift, so it cannot be set against an
	// accurate one.
	if (offer.quality > clock->quality ||
	    (offer.quality == clock->quality && cost < network->costs[host])) {
		*clock = offer;
		network->costs[host] = cost;
	}
	return NULL;
}

/* The host with the best route that is not yet settled; 0 if there is none. */
static unsigned nearest_host(const struct network *network)
{
	const struct wkl_host_clock *clocks = network->clocks;
	unsigned best = 0;

	for (unsigned host = 1; host < network->host_count; host++)
		if (!clocks[host].fitted && clocks[host].quality >= WKL_QUALITY_APPROXIMATE &&
		    (!best ||
		     (WKL_COMPARE(clocks[best].quality, clocks[host].quality)
			      ?: WKL_COMPARE(network->costs[host], network->costs[best])) < 0))
			best = host;
	return best;
}

static void settle(struct wkl_host_clock *clock, const struct wkl_host_clock *peer)
{
	clock->fitted = true;
	clock->to_first =
		wkl_clock_map_chain(wkl_clock_map_invert(clock->fit.line), peer->to_first);
	clock->first_match = wkl_clock_map_time(&peer->to_first, clock->fit.first);
	clock->last_match = wkl_clock_map_time(&peer->to_first, clock->fit.last);
}

struct wkl_error *wkl_sync(struct wkl_messages *messages, struct wkl_host_clock *clocks,
			   size_t host_count)
{
	WKL_AUTO_CLEAR(network)
	struct network network = { messages->list.items, clocks, host_count,
				   g_new0(struct link, host_count * host_count),
				   g_new0(int64_t, host_count) };
	unsigned peer = 0;

	wkl_array_sort(&messages->list, compare_messages);
	WKL_FOR_EACH (message, &messages->list) {
		struct link *link = &network.links[link_number(message->sender, message->receiver)];

		if (!link->count++)
			link->first = message - messages->list.items;
	}
	memset(clocks, 0, host_count * sizeof(*clocks));
	clocks[0] = (struct wkl_host_clock){ WKL_QUALITY_ACCURATE, true };
	do {
		for (unsigned host = 1; host < host_count; host++)
			if (!clocks[host].fitted)
				WKL_TRY(offer_route(&network, peer, host));
		if ((peer = nearest_host(&network)))
			settle(&clocks[peer], &clocks[clocks[peer].peer]);
	} while (peer);
	// Only the links on a route are sure to be in order.
	WKL_FOR_EACH (message, &messages->list) {
		struct wkl_host_clock *from = &clocks[message->sender],
				      *to = &clocks[message->receiver];

		to->early += from->fitted && to->fitted &&
			     wkl_clock_map_time(&to->to_first, message->received) <
				     wkl_clock_map_time(&from->to_first, message->sent);
	}
	return NULL;
}

int64_t wkl_sync_error(const struct wkl_host_clock *clocks, unsigned host, int64_t from, int64_t to)
{
	__int128 error = 0;

	for (; host; host = clocks[host].peer) {
		const struct wkl_host_clock *clock = &clocks[host];
		struct wkl_clock_map to_peer = wkl_clock_map_invert(clocks[clock->peer].to_first);
		__int128 own = wkl_fit_error(&clock->fit, wkl_clock_map_time(&to_peer, from),
					     wkl_clock_map_time(&to_peer, to));

		// That is on its own clock, and the first one may run faster.
		error += own + (own * MAX(clock->to_first.drift, 0) >> WKL_DRIFT_BITS);
	}
	return wkl_clamp_time(error);
}
