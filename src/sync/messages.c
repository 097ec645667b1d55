#include "sync/messages.h"

#include "event/merge.h"
#include "kernel/machine.h"
#include "kernel/packets.h"
#include "rules/matcher.h"
#include "sync/connections.h"

void wkl_messages_clear(struct wkl_messages *messages)
{
	wkl_array_clear(&messages->ends);
	wkl_array_clear(&messages->list);
}

struct type_view {
	struct wkl_packet_type packets;
	struct wkl_connection_type connections;
};

struct search {
	struct wkl_messages *messages;
	const struct wkl_rules *rules;
	uint8_t host;
	struct wkl_clock_map shift;
	struct type_view *types;
	struct wkl_matcher *matcher;
};

static void search_clear(struct search *search)
{
	g_free(search->types);
	g_clear_pointer(&search->matcher, wkl_matcher_free);
}

static bool add_end(struct search *search, uint64_t key, int64_t time, bool sends, bool queues)
{
	struct wkl_message_end end = { .key = key,
				       .time = wkl_clock_map_time(&search->shift, time),
				       .host = search->host,
				       .sends = sends,
				       .queues = queues };

	return time == WKL_NO_TIME || wkl_array_append(&search->messages->ends, end);
}

static struct wkl_error *search_batch(struct search *search, struct wkl_event_batch batch)
{
	for (size_t i = 0; i < batch.count; i++) {
		const struct wkl_event *event = batch.events[i];
		const struct type_view *type = &search->types[event->type];
		uint64_t key;

		if (wkl_packet_key(&type->packets, event, &key))
			WKL_TRY_ALLOC(
				add_end(search, key, event->time, type->packets.sends, false));
		for (int sends = 0; sends <= 1; sends++)
			if (wkl_connection_key(&type->connections, event, sends, &key))
				WKL_TRY_ALLOC(add_end(search, key, event->time, sends, false));
	}
	if (!search->matcher)
		return NULL;
	WKL_TRY(wkl_matcher_step(search->matcher, batch.events, batch.count));
	// The two ends of a span need not be cause and effect.
	WKL_FOR_EACH (seen, &search->matcher->sightings)
		if (search->rules->list.items[seen->rule].kind != WKL_RULE_SPAN)
			WKL_TRY_ALLOC(add_end(search, wkl_mix(seen->key, seen->rule), seen->time,
					      seen->side == WKL_FROM, true));
	search->matcher->sightings.count = 0;
	return NULL;
}

struct wkl_error *wkl_messages_find(struct wkl_messages *messages, struct wkl_source *source,
				    struct wkl_pool *pool, const struct wkl_rules *rules,
				    uint8_t host, struct wkl_clock_map shift)
{
	WKL_AUTO_CLEAR(search)
	struct search search = {
		.messages = messages, .rules = rules, .host = host, .shift = shift
	};
	WKL_AUTO(wkl_merge) struct wkl_merge *merge = NULL;
	struct wkl_event_batch batch;
	bool any = rules;

	WKL_TRY_ALLOC(search.types = wkl_try_new(struct type_view, source->types.count));
	wkl_source_unsubscribe_all(source);
	for (size_t i = 0; i < source->types.count; i++) {
		any |= wkl_packet_type_subscribe(&search.types[i].packets, source->types.items[i]);
		any |= wkl_connection_type_subscribe(&search.types[i].connections,
						     source->types.items[i]);
	}
	if (!any)
		return NULL;
	if (rules)
		WKL_TRY(wkl_matcher_new(rules, source, NULL, WKL_MATCH_KEYS_ONLY, &search.matcher));
	WKL_TRY(wkl_merge_new(source, pool, &merge));
	do {
		WKL_TRY(wkl_merge_next(merge, &batch));
		WKL_TRY(search_batch(&search, batch));
	} while (batch.count);
	return NULL;
}

WKL_DEFINE_ORDER(compare_ends, struct wkl_message_end,
		 WKL_RISING(key) ?: WKL_RISING(host) ?: WKL_RISING(time) ?: WKL_RISING(sends))

/** One host's sends and receives of one key, in time order. */
struct visit {
	const struct wkl_message_end *first, *end;
	size_t sends, receives;
};

static struct visit visit_from(const struct wkl_message_end *first,
			       const struct wkl_message_end *limit)
{
	struct visit visit = { .first = first, .end = first };

	for (; visit.end < limit && visit.end->key == first->key && visit.end->host == first->host;
	     visit.end++)
		++*(visit.end->sends ? &visit.sends : &visit.receives);
	return visit;
}

static bool add_message(struct wkl_messages *messages, const struct wkl_message_end *from,
			const struct wkl_message_end *to)
{
	return wkl_array_append(&messages->list, (struct wkl_message){ .sent = from->time,
								       .received = to->time,
								       .sender = from->host,
								       .receiver = to->host });
}

/* With unequal numbers a trace lacks some, and every later pair would be wrong. */
static bool pair_in_order(struct wkl_messages *messages, struct visit sender, struct visit receiver)
{
	const struct wkl_message_end *from = sender.first, *to = receiver.first;

	for (size_t i = 0; sender.sends == receiver.receives && i < sender.sends; i++) {
		while (!from->sends)
			from++;
		while (to->sends)
			to++;
		if (!add_message(messages, from++, to++))
			return false;
	}
	return true;
}

/*
 * A host sees a packet at each device on its way, so its first end tells whether it is the origin.
 * A packet's key that comes again later is a repetition, and either trace may lack some of those.
 */
static bool pair_key(struct wkl_messages *messages, const struct visit *visits, size_t count)
{
	const struct visit *origin = NULL, *end = visits + count;
	bool queues = visits->first->queues, fits = true;

	for (const struct visit *visit = visits; visit < end; visit++) {
		if ((origin && visit->first->sends) ||
		    (!queues && visit->end[-1].time - visit->first->time > WKL_MAX_HOP_TIME))
			return true;
		if (visit->first->sends)
			origin = visit;
	}
	for (const struct visit *visit = visits; origin && visit < end && fits; visit++) {
		if (visit == origin)
			continue;
		fits = queues ? pair_in_order(messages, *origin, *visit)
			      : add_message(messages, origin->first, visit->first);
		// A reply may carry its request's key.
		if (queues && count == 2)
			fits &= pair_in_order(messages, *visit, *origin);
	}
	return fits;
}

struct wkl_error *wkl_messages_pair(struct wkl_messages *messages)
{
	struct visit visits[WKL_MAX_HOSTS];
	size_t count = 0;

	if (!messages->ends.count)
		return NULL;
	wkl_array_sort(&messages->ends, compare_ends);
	for (const struct wkl_message_end *at = messages->ends.items,
					  *limit = at + messages->ends.count;
	     at < limit;) {
		visits[count] = visit_from(at, limit);
		at = visits[count++].end;
		if (at < limit && at->key == visits->first->key)
			continue;
		WKL_TRY_ALLOC(pair_key(messages, visits, count));
		count = 0;
	}
	wkl_array_clear(&messages->ends);
	return NULL;
}
