#include "analysis/path_waits.h"

#include "analysis/waits.h"

/* The waits between this many runs are found in a few hundredths of a second. */
#define AFFORDABLE_RUNS 200000
/* A pool whose other threads have no more than this is always looked at. */
#define AFFORDABLE_POOL_RUNS (AFFORDABLE_RUNS / 10)

static bool is_small(const struct wkl_graph *graph)
{
	uint64_t runs = 0;

	for (size_t i = WKL_IDLE + 1; i < graph->thread_count && runs <= AFFORDABLE_RUNS; i++)
		runs += graph->threads[i].runs;
	return runs <= AFFORDABLE_RUNS;
}

struct kindred_pool {
	bool has_marked;
	/** One of those has timeouts, which may be retries at a lock, or its process is unknown. */
	bool is_needed;
	uint64_t other_runs;
};

/* What the marked threads have in common with others that can change what their waits mean. */
struct kin {
	struct wkl_thread_pools pools;
	/** By thread. */
	WKL_ARRAY(bool) wakers;
	WKL_ARRAY(struct kindred_pool) by_pool;
	/** Sets. */
	struct wkl_map processes, cgroups;
};

static void kin_clear(struct kin *kin)
{
	wkl_thread_pools_clear(&kin->pools);
	wkl_array_clear(&kin->wakers);
	wkl_array_clear(&kin->by_pool);
	wkl_map_clear(&kin->processes);
	wkl_map_clear(&kin->cgroups);
}

static uint64_t on_host(const struct wkl_graph_thread *thread, uint32_t id)
{
	return (uint64_t)thread->host << 32 | id;
}

static bool add_kin(struct kin *kin, struct wkl_graph *graph, uint32_t thread,
		    struct wkl_window window)
{
	const struct wkl_graph_thread *facts = &graph->threads[thread];
	const struct wkl_thread_interval *interval;
	struct kindred_pool *pool = &kin->by_pool.items[kin->pools.of.items[thread]];
	size_t timeouts = 0;

	for (int64_t time = window.to;
	     time > window.from && (interval = wkl_graph_interval_before(graph, thread, time));
	     time = interval->start) {
		kin->wakers.items[interval->waker.thread] = true;
		timeouts += interval->waker.kind == WKL_WAKER_TIMER;
	}
	wkl_graph_release_intervals(graph, thread);
	pool->has_marked = true;
	pool->is_needed |= timeouts >= WKL_MIN_REPEATS || facts->pid == WKL_NO_ID;
	return (facts->pid == WKL_NO_ID ||
		wkl_map_put(&kin->processes, on_host(facts, facts->pid), true)) &&
	       (facts->cgroup == WKL_NO_TEXT || !wkl_may_have_quota(graph, thread) ||
		wkl_map_put(&kin->cgroups, on_host(facts, facts->cgroup), true));
}

static bool is_kin(const struct kin *kin, const struct wkl_graph *graph, uint32_t thread)
{
	const struct wkl_graph_thread *facts = &graph->threads[thread];
	const struct kindred_pool *pool = &kin->by_pool.items[kin->pools.of.items[thread]];

	return kin->wakers.items[thread] || pool->is_needed ||
	       (pool->has_marked && pool->other_runs <= AFFORDABLE_POOL_RUNS) ||
	       wkl_map_get(&kin->processes, on_host(facts, facts->pid)) ||
	       wkl_map_get(&kin->cgroups, on_host(facts, facts->cgroup));
}

static bool lives_in(const struct wkl_graph_thread *thread, struct wkl_window window)
{
	return thread->born <= window.to && thread->died >= window.from;
}

/* A lock's other users, and a server's other clients, are among those that wake its threads. */
struct wkl_error *wkl_waits_find_around(struct wkl_graph *graph,
					struct wkl_stack_resolver *resolver, bool *marked,
					struct wkl_window window, struct wkl_waits *waits)
{
	WKL_AUTO_CLEAR(kin) struct kin kin = { 0 };

	if (is_small(graph))
		return wkl_waits_find(graph, resolver, NULL, waits);
	WKL_TRY(wkl_thread_pools_find(graph, &kin.pools));
	WKL_TRY_ALLOC(wkl_array_extend(&kin.wakers, graph->thread_count) &&
		      wkl_array_extend(&kin.by_pool, kin.pools.list.count));
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		if (marked[i])
			WKL_TRY_ALLOC(add_kin(&kin, graph, i, window));
		else if (lives_in(&graph->threads[i], window))
			kin.by_pool.items[kin.pools.of.items[i]].other_runs +=
				graph->threads[i].runs;
	}
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		marked[i] |= lives_in(&graph->threads[i], window) && is_kin(&kin, graph, i);
	return wkl_waits_find(graph, resolver, marked, waits);
}

struct wkl_path_request wkl_span_path_request(const struct wkl_span *span,
					      const struct wkl_requests *routes)
{
	return (struct wkl_path_request){ .thread = wkl_span_thread(span),
					  .window = { .from = span->start, .to = span->end },
					  .routes = routes,
					  .exchange = wkl_exchange_of(routes, span) };
}

struct wkl_error *wkl_path_follow(struct wkl_graph *graph, const struct wkl_path_request *request,
				  enum wkl_walk walk, struct wkl_path *path)
{
	WKL_AUTO_CLEAR(wkl_requests) struct wkl_requests own = { 0 };
	const struct wkl_exchange *exchange = request->exchange;
	struct wkl_span span;

	if (!request->routes &&
	    wkl_find_request_span(graph, request->thread, request->window, &span)) {
		WKL_TRY(wkl_requests_find(&own, graph));
		exchange = wkl_exchange_of(&own, &span);
	}
	path->legs.count = 0;
	if (exchange)
		WKL_TRY(wkl_requests_route(request->routes ?: &own, exchange, request->window.to,
					   path));
	return wkl_path_walk_legs(graph, request->thread, request->window, walk, path);
}

void wkl_path_release_threads(struct wkl_graph *graph, const struct wkl_path *path)
{
	WKL_FOR_EACH (link, &path->waits)
		wkl_graph_release_intervals(graph, link->thread);
}

struct wkl_error *wkl_waits_find_for_paths(struct wkl_graph *graph,
					   struct wkl_stack_resolver *resolver,
					   const struct wkl_path_request *requests, size_t count,
					   enum wkl_walk walk, struct wkl_waits *waits,
					   struct wkl_path *path)
{
	g_autofree bool *marked = wkl_try_new0(bool, graph->thread_count);
	struct wkl_window hull = requests->window;
	bool scouts = !is_small(graph);

	WKL_TRY_ALLOC(marked);
	path->retries = (struct wkl_retries){ 0 };
	for (size_t i = count; scouts && i--;) {
		struct wkl_window window = requests[i].window;

		WKL_TRY(wkl_path_follow(graph, &requests[i], walk, path));
		WKL_FOR_EACH (link, &path->waits)
			marked[link->thread] = true;
		wkl_path_release_threads(graph, path);
		hull.from = MIN(hull.from, window.from);
		hull.to = MAX(hull.to, window.to);
	}
	WKL_TRY(wkl_waits_find_around(graph, resolver, marked, hull, waits));
	path->retries = wkl_waits_retries(waits);
	if (scouts && !waits->has_retries)
		return NULL;
	return wkl_path_follow(graph, requests, walk, path);
}

struct wkl_error *wkl_path_find(struct wkl_graph *graph, const struct wkl_symbol_options *symbols,
				uint32_t thread, struct wkl_window limit, enum wkl_walk walk,
				struct wkl_path *path)
{
	const struct wkl_path_request request = { .thread = thread,
						  .window = wkl_path_window(graph, thread, limit) };
	WKL_AUTO(wkl_stack_resolver) struct wkl_stack_resolver *resolver = NULL;
	WKL_AUTO_CLEAR(wkl_waits) struct wkl_waits waits = { 0 };

	WKL_TRY(wkl_stack_resolver_new(graph, symbols, &resolver));
	wkl_stack_resolver_skip_callers(resolver);

	struct wkl_error *error =
		wkl_waits_find_for_paths(graph, resolver, &request, 1, walk, &waits, path);

	path->retries = (struct wkl_retries){ 0 };
	return error;
}
