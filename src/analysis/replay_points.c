/* Finds the moments at which threads deal with each other: wakings, forks, requests and locks. */

#include "analysis/replay_passes.h"
#include "analysis/requests.h"
#include "graph/rule_layers.h"

struct hand_over {
	/** The wait, with its timeouts. */
	int64_t start, end;
	uint32_t lock, waiter, holder;
	/** Locks are sorted as they are met, since the order of their places is luck. */
	uint32_t lock_rank;
};

struct finder {
	const struct wkl_plan *plan;
	struct wkl_waits *waits;
	struct wkl_points found;
	WKL_ARRAY(struct hand_over) hand_overs;
	bool failed;
};

static void finder_clear(struct finder *finder)
{
	wkl_array_clear(&finder->found);
	wkl_array_clear(&finder->hand_overs);
}

static void add(struct finder *finder, struct wkl_point point)
{
	point.order = finder->found.count;
	if (point.thread != WKL_IDLE &&
	    wkl_window_holds(finder->plan->options.window, point.time, point.time))
		finder->failed |= !wkl_array_append(&finder->found, point);
}

static void divide(struct finder *finder, uint32_t thread, int64_t time)
{
	add(finder, (struct wkl_point){ .time = time, .thread = thread, .kind = WKL_STEP_RUN });
}

/* The receiver cannot go on from @p received until the sender has come to @p sent. */
static void add_message(struct finder *finder, uint32_t sender, int64_t sent, uint32_t receiver,
			int64_t received)
{
	if (sender == WKL_IDLE || sender == receiver || received < sent)
		return;
	divide(finder, sender, sent);
	add(finder, (struct wkl_point){ .time = received,
					.other_time = sent,
					.thread = receiver,
					.other = sender,
					.kind = WKL_STEP_JOIN });
}

/* A request to a busy server wakes nobody, but the server cannot begin on it before it is made. */
static void add_request(struct finder *finder, uint32_t client, const struct wkl_wait *wait,
			int64_t asked, int64_t answered)
{
	const struct wkl_wait *idle = wkl_wait_before(finder->waits, wait->waker, asked + 1);
	int64_t begun = MAX(asked, wait->queued_until > wait->start ? wait->queued_until : asked);

	if (begun < answered && (begun > asked || !idle || idle->end < asked))
		add_message(finder, client, asked, wait->waker, begun);
}

static void add_waits(struct finder *finder, uint32_t thread)
{
	struct wkl_graph *graph = finder->waits->graph;
	struct wkl_window window = finder->plan->options.window;
	int64_t timeouts_since = INT64_MAX;

	WKL_FOR_EACH_WAIT (wait, finder->waits, thread) {
		int64_t start = MAX(MIN(wait->start, timeouts_since), window.from),
			acted = wait->end;

		if (wait->state == WKL_PATH_RUNNABLE)
			continue;
		timeouts_since = wkl_is_timeout(wait) ? start : INT64_MAX;
		if (!wkl_is_ended_by_thread(wait) || wait->end <= start || wait->end > window.to)
			continue;
		if (wait->state == WKL_PATH_NETWORK) {
			const struct wkl_thread_interval *sleep =
				wkl_graph_interval_before(graph, thread, wait->end);

			acted = sleep ? sleep->waker.time : acted;
		}
		divide(finder, wait->waker, acted);
		if (wait->cause == WKL_CAUSE_LOCK)
			finder->failed |= !wkl_array_append(
				&finder->hand_overs, (struct hand_over){ .start = start,
									 .end = wait->end,
									 .lock = wait->target,
									 .waiter = thread,
									 .holder = wait->waker });
		else if (wait->side == WKL_SIDE_CLIENT &&
			 wait->resolved->call_kind != WKL_CALL_WRITE)
			add_request(finder, thread, wait, start, acted);
	}
}

WKL_DEFINE_ORDER(compare_hand_overs, struct hand_over,
		 WKL_RISING(lock_rank) ?: WKL_RISING(end) ?: WKL_RISING(waiter))

static void add_lock_point(struct finder *finder, enum wkl_step_kind kind, uint32_t lock,
			   uint32_t thread, int64_t time)
{
	add(finder,
	    (struct wkl_point){ .time = time, .thread = thread, .other = lock, .kind = kind });
}

/* A lock is known to be held only while somebody waits for it. */
static void add_holds(struct finder *finder)
{
	struct hand_over *all = finder->hand_overs.items;
	size_t count = finder->hand_overs.count;
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map ranks = { 0 };

	for (size_t i = 0; i < count; i++) {
		all[i].lock_rank = wkl_map_get(&ranks, all[i].lock) ?: ranks.count + 1;
		finder->failed |= !wkl_map_put(&ranks, all[i].lock, all[i].lock_rank);
	}
	wkl_array_sort(&finder->hand_overs, compare_hand_overs);
	for (size_t i = count; i-- > 1;)
		if (all[i - 1].lock == all[i].lock)
			all[i - 1].start = MIN(all[i - 1].start, all[i].start);
	for (size_t i = 0; i < count; i++) {
		const struct hand_over *this = &all[i],
				       *last = i && all[i - 1].lock == this->lock ? this - 1 : NULL,
				       *next = i + 1 < count ? this + 1 : NULL;

		if (!last || last->waiter != this->holder || this->start > last->end)
			add_lock_point(finder, WKL_STEP_ACQUIRE, this->lock, this->holder,
				       MAX(this->start, last ? last->end : WKL_NO_TIME));
		add_lock_point(finder, WKL_STEP_RELEASE, this->lock, this->holder, this->end);
		if (!next || next->lock != this->lock || next->holder != this->waiter ||
		    next->start > this->end)
			add_lock_point(finder, WKL_STEP_RELEASE, this->lock, this->waiter,
				       this->end);
	}
}

static uint32_t thread_of(uint32_t object)
{
	return wkl_object_kind(object) == WKL_OBJECT_THREAD ? object : WKL_IDLE;
}

static void add_causes(struct finder *finder)
{
	struct wkl_graph *graph = finder->waits->graph;
	uint64_t rules = wkl_graph_rules_of_kind(graph, WKL_RULE_CAUSE);
	WKL_AUTO(wkl_link_reader)
	struct wkl_link_reader *reader =
		wkl_link_reader_new(graph, rules ? WKL_RULE_LAYERS : 0, WKL_NO_TIME);

	for (const struct wkl_link *link; (link = wkl_link_reader_next(reader));)
		if (rules >> (link->layer - WKL_FIRST_RULE_LAYER) & 1)
			add_message(finder, thread_of(link->from), link->from_time,
				    thread_of(link->to), link->to_time);
}

/* A span that ends in another thread is taken up there once that has ended the one before. */
static void add_spans(struct finder *finder, const struct wkl_spans *spans)
{
	g_autofree int64_t *busy_until = wkl_try_new0(int64_t, finder->waits->threads.count);

	if (!busy_until) {
		finder->failed = true;
		return;
	}
	WKL_FOR_EACH (span, &spans->list) {
		uint32_t thread = wkl_span_thread(span);

		divide(finder, wkl_span_opener(span), span->start);
		divide(finder, thread, span->end);
		add_message(finder, wkl_span_opener(span), span->start, thread,
			    busy_until[thread] < span->end ? MAX(span->start, busy_until[thread])
							   : span->start);
		busy_until[thread] = span->end;
	}
}

/* Event loops are often awake when a request or its reply comes, so no wakeup shows the order. */
static void add_exchanges(struct finder *finder, const struct wkl_spans *spans)
{
	WKL_AUTO_CLEAR(wkl_requests) struct wkl_requests requests = { 0 };
	struct wkl_error *error = wkl_requests_find(&requests, finder->waits->graph);

	if (error) {
		wkl_error_free(error);
		finder->failed = true;
		return;
	}
	WKL_FOR_EACH (exchange, &requests.list) {
		uint32_t server = thread_of(exchange->server);
		const __auto_type sent = &requests.sendings.items[server];
		size_t before = wkl_count_before(sent->items, sent->count, time, exchange->replied);
		int64_t begun =
			MAX(exchange->arrived, before ? sent->items[before - 1].time : WKL_NO_TIME);

		if (begun < exchange->replied)
			add_message(finder, thread_of(exchange->client), exchange->start, server,
				    begun);
	}
	WKL_FOR_EACH (span, &spans->list) {
		const struct wkl_exchange *exchange = wkl_exchange_of(&requests, span);

		if (exchange)
			add_message(finder, thread_of(exchange->server), exchange->replied,
				    wkl_span_thread(span), span->end - 1);
	}
}

WKL_DEFINE_ORDER(compare_points, struct wkl_point, WKL_RISING(time) ?: WKL_RISING(order))

/* By counting, since most threads' points are then in order already. */
static bool sort(const struct wkl_points *found, size_t threads, struct wkl_points *points)
{
	g_autofree size_t *ends = wkl_try_new0(size_t, threads + 1);

	if (!ends || !wkl_array_reserve(points, found->count + 1))
		return false;
	WKL_FOR_EACH (point, found)
		ends[point->thread + 1]++;
	for (size_t i = 1; i < threads; i++)
		ends[i] += ends[i - 1];
	WKL_FOR_EACH (point, found)
		points->items[ends[point->thread]++] = *point;
	for (size_t i = 0; i < threads; points->count = ends[i++]) {
		struct wkl_point *own = points->items + points->count;
		size_t count = ends[i] - points->count, ordered = 1;

		while (ordered < count && own[ordered - 1].time <= own[ordered].time)
			ordered++;
		if (ordered < count)
			qsort(own, count, sizeof(*own), compare_points);
	}
	return true;
}

bool wkl_find_points(const struct wkl_plan *plan, struct wkl_points *points)
{
	WKL_AUTO_CLEAR(finder) struct finder finder = { .plan = plan, .waits = plan->waits };
	const struct wkl_graph *graph = plan->waits->graph;

	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		const struct wkl_graph_thread *thread = &graph->threads[i];

		add_waits(&finder, i);
		if (!thread->forked || thread->born == WKL_NO_TIME)
			continue;
		// A fork may have to wait for other children, which wkl_link_children() decides.
		add(&finder, (struct wkl_point){ .time = thread->born - 1,
						 .thread = thread->parent,
						 .kind = WKL_STEP_JOIN });
		divide(&finder, thread->parent, thread->born);
	}
	add_holds(&finder);
	add_causes(&finder);
	if (plan->options.spans)
		add_spans(&finder, plan->options.spans);
	if (plan->options.spans && plan->options.spans->has_requests)
		add_exchanges(&finder, plan->options.spans);
	return !finder.failed && sort(&finder.found, graph->thread_count, points);
}
