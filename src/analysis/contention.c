#include "analysis/contention.h"

#include "analysis/activity.h"
#include "analysis/holds.h"
#include "analysis/requests.h"
#include "analysis/wait_passes.h"

/* A route passes each message that its server sends meanwhile. So many take a few seconds. */
#define AFFORDABLE_MESSAGES 64000000

struct gatherer {
	struct wkl_contentions *found;
	int64_t origin;
	/** From a cause with its target, or from a port, to 1 + a place in the list. */
	struct wkl_map places;
	struct wkl_requests requests;
	struct wkl_path route;
	/** By thread: up to when its work as a server is among the holds. */
	WKL_ARRAY(int64_t) served_until;
};

static void gatherer_clear(struct gatherer *gatherer)
{
	wkl_map_clear(&gatherer->places);
	wkl_requests_clear(&gatherer->requests);
	wkl_path_clear(&gatherer->route);
	wkl_array_clear(&gatherer->served_until);
}

void wkl_contentions_clear(struct wkl_contentions *contentions)
{
	WKL_FOR_EACH (contention, &contentions->list) {
		wkl_array_clear(&contention->waits);
		wkl_array_clear(&contention->holds);
		wkl_array_clear(&contention->steps);
	}
	wkl_array_clear(&contentions->list);
}

/* With @p continues, the last wait grows instead if this one adjoins it. */
static bool add_wait(struct wkl_contention *contention, struct wkl_item wait, bool continues)
{
	struct wkl_item *last = continues && contention->waits.count
					? &contention->waits.items[contention->waits.count - 1]
					: NULL;

	wkl_add_time(&contention->blocking, wkl_item_length(&wait));
	if (!last || last->value != wait.value ||
	    (last->start != wait.end && last->end != wait.start))
		return wkl_array_append(&contention->waits, wait);
	last->start = MIN(last->start, wait.start);
	last->end = MAX(last->end, wait.end);
	return true;
}

static bool take_activity(struct gatherer *gatherer, uint32_t thread,
			  const struct wkl_activity *activity, struct wkl_item item, bool continues)
{
	struct wkl_contention *contention = wkl_find_or_append(
		&gatherer->found->list, &gatherer->places,
		(uint64_t)activity->cause << 32 | activity->target,
		(struct wkl_contention){ .cause = activity->cause, .target = activity->target });

	if (!contention)
		return false;
	wkl_add_time(&contention->seen, activity->seen ? wkl_item_length(&item) : 0);
	item.value = thread;
	if (!add_wait(contention, item, continues))
		return false;
	item.value = activity->cause == WKL_CAUSE_LOCK ? activity->waker : activity->serving;
	return activity->cause == WKL_CAUSE_QUOTA || wkl_array_append(&contention->holds, item);
}

static bool is_contended(enum wkl_wait_cause cause)
{
	return cause == WKL_CAUSE_LOCK || cause == WKL_CAUSE_QUEUE || cause == WKL_CAUSE_QUOTA;
}

static bool take_thread(struct gatherer *gatherer, struct wkl_waits *waits, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (!is_contended(wait->cause) && wait->queued_until <= wait->start)
			continue;
		for (int64_t time = wait->end; time > wait->start;) {
			struct wkl_activity activity = wkl_activity_before(waits, thread, time);
			int64_t start = MAX(activity.start, wait->start);
			struct wkl_item item = { .start = start - gatherer->origin,
						 .end = time - gatherer->origin };

			if (is_contended(activity.cause) && activity.holds_up &&
			    !take_activity(gatherer, thread, &activity, item, time < wait->end))
				return false;
			time = start;
		}
	}
	wkl_graph_release_intervals(waits->graph, thread);
	return true;
}

/* All who queue at one server are behind the same work, which is kept only once. */
static bool take_route(struct gatherer *gatherer, const struct wkl_exchange *exchange)
{
	uint32_t port = gatherer->requests.connections.items[exchange->connection].name;
	const struct wkl_leg *legs = gatherer->route.legs.items;
	bool continues = false;

	for (size_t i = gatherer->route.legs.count; i--;) {
		if (legs[i].kind != WKL_LEG_QUEUED || legs[i].thread != exchange->server)
			continue;

		int64_t *served_until = &gatherer->served_until.items[exchange->server];
		struct wkl_contention *contention = wkl_find_or_append(
			&gatherer->found->list, &gatherer->places, port,
			(struct wkl_contention){ .cause = WKL_CAUSE_QUEUE, .port = port });
		struct wkl_item item = {
			.start = legs[i].start - gatherer->origin,
			.end = (i ? legs[i - 1].start : exchange->received) - gatherer->origin,
			.value = wkl_object_kind(exchange->client) == WKL_OBJECT_THREAD
					 ? exchange->client
					 : WKL_IDLE,
		};

		if (!contention || !add_wait(contention, item, continues))
			return false;
		continues = true;
		item.value = legs[i].serving;
		if (item.end > *served_until && !wkl_array_append(&contention->holds, item))
			return false;
		*served_until = MAX(*served_until, item.end);
	}
	return true;
}

static bool are_affordable(const struct wkl_requests *requests)
{
	size_t passed = 0;

	WKL_FOR_EACH (exchange, &requests->list) {
		if (wkl_object_kind(exchange->server) != WKL_OBJECT_THREAD)
			continue;

		const __auto_type sent = &requests->sendings.items[exchange->server];

		passed += wkl_count_before(sent->items, sent->count, time, exchange->replied) -
			  wkl_count_before(sent->items, sent->count, time, exchange->arrived);
	}
	return passed <= AFFORDABLE_MESSAGES;
}

static struct wkl_error *take_requests(struct gatherer *gatherer, struct wkl_graph *graph)
{
	WKL_TRY(wkl_requests_find(&gatherer->requests, graph));
	if ((gatherer->found->lacks_ports = !are_affordable(&gatherer->requests)))
		return NULL;
	WKL_TRY_ALLOC(wkl_array_extend(&gatherer->served_until, graph->thread_count));
	WKL_FOR_EACH (exchange, &gatherer->requests.list) {
		WKL_TRY(wkl_requests_route(&gatherer->requests, exchange, exchange->received,
					   &gatherer->route));
		WKL_TRY_ALLOC(take_route(gatherer, exchange));
	}
	return NULL;
}

// clang-format off
WKL_DEFINE_ORDER(compare_ends, struct wkl_item,
		 WKL_RISING(end) ?: WKL_RISING(start) ?: WKL_RISING(value))
WKL_DEFINE_ORDER(compare_contentions, struct wkl_contention,
		 WKL_FALLING(blocking) ?: WKL_RISING(port) ?: WKL_RISING(target))
// clang-format on

struct items {
	struct wkl_item *items;
	size_t count, capacity;
};

static void items_clear(struct items *items)
{
	wkl_array_clear(items);
}

/* Each waiter names whom it was behind. Only the one that gets through next names the holder. */
static bool settle_holds(struct wkl_contention *contention)
{
	WKL_AUTO_CLEAR(items) struct items claims = { 0 };
	WKL_AUTO_CLEAR(items) struct items gaps = { 0 };
	int64_t reached = 0;

	wkl_array_sort(&contention->holds, compare_ends);
	claims = (struct items){ .items = g_steal_pointer(&contention->holds.items),
				 .count = contention->holds.count };
	contention->holds.count = contention->holds.capacity = 0;
	WKL_FOR_EACH (claim, &claims) {
		if (claim->end > reached &&
		    !wkl_array_append(&gaps,
				      (struct wkl_item){ .start = reached, .end = claim->end }))
			return false;
		reached = claim->end;
		while (gaps.count && gaps.items[gaps.count - 1].end > claim->start) {
			struct wkl_item *gap = &gaps.items[gaps.count - 1];
			struct wkl_item hold = { .start = MAX(gap->start, claim->start),
						 .end = gap->end,
						 .value = claim->value };

			if (!wkl_array_append(&contention->holds, hold))
				return false;
			gap->end = hold.start;
			gaps.count -= gap->end == gap->start;
		}
	}
	wkl_array_sort(&contention->holds, compare_ends);
	return true;
}

static bool add_step(struct wkl_contention *contention, int64_t time, int change)
{
	size_t count = contention->steps.count;
	struct wkl_queue_step step =
		count ? contention->steps.items[count - 1] : (struct wkl_queue_step){ 0 };

	step.waited += (uint64_t)(time - step.time) * step.waiters;
	step.time = time;
	step.waiters += change;
	contention->most_waiters = MAX(contention->most_waiters, step.waiters);
	return wkl_array_append(&contention->steps, step);
}

static bool count_waiters(struct wkl_contention *contention)
{
	size_t count = contention->waits.count;
	g_autofree int64_t *ends = wkl_try_new(int64_t, count);
	const struct wkl_item *waits = contention->waits.items;

	if (!ends)
		return false;
	wkl_array_sort(&contention->waits, compare_ends);
	for (size_t i = 0; i < count; i++)
		ends[i] = waits[i].end;
	wkl_array_sort(&contention->waits, wkl_compare_item_starts);
	for (size_t begun = 0, ended = 0; ended < count;) {
		bool begins = begun < count && waits[begun].start < ends[ended];

		if (!add_step(contention, begins ? waits[begun++].start : ends[ended++],
			      begins ? 1 : -1))
			return false;
	}
	return true;
}

struct wkl_error *wkl_contentions_find(struct wkl_waits *waits, struct wkl_contentions *found)
{
	WKL_AUTO_CLEAR(gatherer)
	struct gatherer gatherer = { .found = found, .origin = waits->graph->start };

	wkl_contentions_clear(found);
	// As findings count it.
	waits->joins_queue_to_work = true;
	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++)
		if (!waits->threads.items[i].in_kernel && !waits->threads.items[i].records)
			WKL_TRY_ALLOC(take_thread(&gatherer, waits, i) && !waits->failed);
	WKL_TRY(take_requests(&gatherer, waits->graph));
	WKL_FOR_EACH (contention, &found->list)
		WKL_TRY_ALLOC(settle_holds(contention) && count_waiters(contention));
	wkl_array_sort(&found->list, compare_contentions);
	return NULL;
}

uint64_t wkl_waited_before(const struct wkl_contention *contention, int64_t time)
{
	size_t before =
		wkl_count_before(contention->steps.items, contention->steps.count, time, time);
	const struct wkl_queue_step *step = before ? &contention->steps.items[before - 1] : NULL;

	return step ? step->waited + (uint64_t)(time - step->time) * step->waiters : 0;
}
