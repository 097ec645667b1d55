/* Tells threads that are held up from those that merely wait for work. */

#include "analysis/wait_for.h"

/* An edge is kept if it takes a hundredth of the waiter's time; a tenth running makes it busy. */
#define EDGE_SHARE 100
#define BUSY_SHARE 10

/* What system calls show of a thread: it waits for clients; it mostly sleeps in an event loop. */
enum habit {
	ACCEPTS = 1,
	LOOPS = 2
};

/* A window may hold nothing but a stall, so what a thread is like is also judged by its life. */
enum scope {
	LIFE,
	WINDOW,
	SCOPE_COUNT
};

struct edge {
	uint32_t to;
	int64_t weights[SCOPE_COUNT];
	/** When the first of these waits ended. */
	int64_t first_woken;
};

struct vertex {
	/** Its edges end here, and begin where those of the vertex before it end. */
	size_t edges_end;
	/* Tarjan's algorithm. */
	size_t next_edge;
	uint32_t order, lowest;
};

struct wait_graph {
	struct vertex *vertices;
	WKL_ARRAY(struct edge) edges;
	/** By thread: 1 + the place of the edge to it from the thread being read. */
	size_t *edge_places;
	WKL_ARRAY(uint32_t) calls, open;
};

static void wait_graph_clear(struct wait_graph *waits)
{
	g_free(waits->vertices);
	g_free(waits->edge_places);
	wkl_array_clear(&waits->edges);
	wkl_array_clear(&waits->calls);
	wkl_array_clear(&waits->open);
}

static bool add_weight(struct wait_graph *waits, size_t first_edge, uint32_t to,
		       const int64_t *weights, int64_t woken)
{
	size_t *place = &waits->edge_places[to];

	if (*place <= first_edge || *place > waits->edges.count ||
	    waits->edges.items[*place - 1].to != to) {
		if (!wkl_array_append(&waits->edges, (struct edge){ to }))
			return false;
		*place = waits->edges.count;
	}
	for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
		waits->edges.items[*place - 1].weights[scope] += weights[scope];
	waits->edges.items[*place - 1].first_woken = woken;
	return true;
}

static bool exceeds_share(const int64_t *parts, const int64_t *wholes, int share)
{
	return parts[LIFE] > wholes[LIFE] / share || parts[WINDOW] > wholes[WINDOW] / share;
}

static bool read_thread(struct wkl_graph *graph, uint32_t thread, int64_t from, int64_t to,
			struct wait_graph *waits, struct wkl_waiters *waiters)
{
	int64_t times[WKL_STATE_COUNT][SCOPE_COUNT] = { 0 }, totals[SCOPE_COUNT] = { 0 };
	size_t first_edge = waits->edges.count, kept = first_edge;
	bool in_kernel = wkl_is_kernel_thread(graph, &graph->threads[thread]);
	const struct wkl_thread_interval *interval;
	int64_t polling = 0;

	for (int64_t time = graph->end; (interval = wkl_graph_interval_before(graph, thread, time));
	     time = interval->start) {
		int64_t lengths[SCOPE_COUNT] = {
			interval->end - interval->start,
			MAX(MIN(interval->end, to) - MAX(interval->start, from), 0)
		};
		uint32_t cause = wkl_interval_cause(interval);
		enum wkl_call_kind call =
			wkl_interval_call_kind(graph, &waiters->calls, thread, interval);

		polling += call == WKL_CALL_POLL ? lengths[LIFE] : 0;
		waiters->habits[thread] |= call == WKL_CALL_ACCEPT ? ACCEPTS : 0;
		for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
			times[interval->state][scope] += lengths[scope];
			totals[scope] += lengths[scope];
		}
		if (cause != WKL_IDLE &&
		    (!in_kernel || interval->state == WKL_STATE_UNINTERRUPTIBLE) &&
		    !add_weight(waits, first_edge, cause, lengths, interval->end))
			return false;
	}
	for (size_t i = first_edge; i < waits->edges.count; i++)
		if (exceeds_share(waits->edges.items[i].weights, totals, EDGE_SHARE))
			waits->edges.items[kept++] = waits->edges.items[i];
	waits->vertices[thread].next_edge = first_edge;
	waits->vertices[thread].edges_end = waits->edges.count = kept;
	waiters->habits[thread] |= polling > times[WKL_STATE_SLEEPING][LIFE] / 2 ? LOOPS : 0;
	waiters->runnable += times[WKL_STATE_RUNNABLE][WINDOW];
	if (in_kernel)
		waiters->kinds[thread] = WKL_WAITER_KERNEL;
	else
		waiters->kinds[thread] = exceeds_share(times[WKL_STATE_RUNNING], totals, BUSY_SHARE)
						 ? WKL_WAITER_BUSY
						 : WKL_WAITER_QUIET;
	return true;
}

static bool open_vertex(struct wait_graph *waits, uint32_t thread, uint32_t *visited)
{
	waits->vertices[thread].order = waits->vertices[thread].lowest = ++*visited;
	return wkl_array_append(&waits->calls, thread) && wkl_array_append(&waits->open, thread);
}

/* Tarjan's algorithm from one root, with a stack of its own. */
static bool find_components(struct wait_graph *waits, uint32_t root, uint32_t *visited,
			    uint32_t *components)
{
	if (!open_vertex(waits, root, visited))
		return false;
	while (waits->calls.count) {
		uint32_t thread = waits->calls.items[waits->calls.count - 1];
		struct vertex *vertex = &waits->vertices[thread];

		if (vertex->next_edge < vertex->edges_end) {
			uint32_t next = waits->edges.items[vertex->next_edge].to;

			if (!waits->vertices[next].order) {
				if (!open_vertex(waits, next, visited))
					return false;
				continue;
			}
			if (!components[next])
				vertex->lowest = MIN(vertex->lowest, waits->vertices[next].lowest);
			vertex->next_edge++;
			continue;
		}
		waits->calls.count--;
		while (vertex->lowest == vertex->order && !components[thread])
			components[waits->open.items[--waits->open.count]] = vertex->order;
	}
	return true;
}

/* Of two threads that wait for each other, the server accepts, or else was woken first. */
static bool is_server(const struct wkl_waiters *waiters, const struct edge *edge,
		      const struct edge *back)
{
	bool accepts = waiters->habits[back->to] & ACCEPTS,
	     other_accepts = waiters->habits[edge->to] & ACCEPTS;

	return accepts == other_accepts ? edge->first_woken < back->first_woken : accepts;
}

static bool find_servants(const struct wait_graph *waits, size_t thread_count,
			  struct wkl_waiters *waiters)
{
	for (uint32_t thread = WKL_IDLE + 1; thread < thread_count; thread++) {
		for (size_t i = waits->vertices[thread - 1].edges_end;
		     i < waits->vertices[thread].edges_end; i++) {
			const struct edge *edge = &waits->edges.items[i];

			// A thread has at most EDGE_SHARE edges for each scope.
			for (size_t back = waits->vertices[edge->to - 1].edges_end;
			     back < waits->vertices[edge->to].edges_end; back++)
				if (waits->edges.items[back].to == thread &&
				    is_server(waiters, edge, &waits->edges.items[back]) &&
				    !wkl_map_put(&waiters->serves,
						 (uint64_t)thread << 32 | edge->to, 1))
					return false;
		}
	}
	return true;
}

/* The recorder waits for the workload only because it started it. */
static void ignore_recorder(struct wkl_graph *graph, struct wkl_waiters *waiters)
{
	static const char *const recorders[] = {
		"perf",	 "simpleperf",	   "trace-cmd",	      "atrace",
		"lttng", "lttng-sessiond", "lttng-consumerd", NULL
	};

	for (size_t i = 0; i < graph->thread_count; i++) {
		const struct wkl_graph_thread *thread = &graph->threads[i];
		const struct wkl_text *name = wkl_graph_text(graph, thread->name);

		if (graph->workload_pid && thread->tid == graph->workload_pid &&
		    !thread->incarnation)
			waiters->kinds[thread->parent] = WKL_WAITER_IGNORED;
		if (!graph->workload_pid && name && g_strv_contains(recorders, name->bytes))
			waiters->kinds[i] = WKL_WAITER_IGNORED;
	}
}

struct wkl_error *wkl_waiters_find(struct wkl_graph *graph, int64_t from, int64_t to,
				   const bool *chosen, struct wkl_waiters *waiters)
{
	WKL_AUTO_CLEAR(wait_graph)
	struct wait_graph waits = {
		.vertices = g_try_new0(struct vertex, graph->thread_count),
		.edge_places = g_try_new0(size_t, graph->thread_count),
	};
	uint32_t visited = 0;

	wkl_waiters_clear(waiters);
	waiters->components = g_try_new0(uint32_t, graph->thread_count);
	waiters->kinds = g_try_new0(uint8_t, graph->thread_count);
	waiters->habits = g_try_new0(uint8_t, graph->thread_count);
	WKL_TRY_ALLOC(waits.vertices && waits.edge_places && waiters->components &&
		      waiters->kinds && waiters->habits);
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		int64_t runnable = waiters->runnable;

		WKL_TRY_ALLOC(read_thread(graph, i, from, to, &waits, waiters));
		wkl_graph_release_intervals(graph, i);
		if (chosen && !chosen[i]) {
			waiters->kinds[i] = WKL_WAITER_IGNORED;
			waiters->runnable = runnable;
		}
	}
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		if (!waits.vertices[i].order)
			WKL_TRY_ALLOC(find_components(&waits, i, &visited, waiters->components));
	WKL_TRY_ALLOC(find_servants(&waits, graph->thread_count, waiters));
	if (!chosen)
		ignore_recorder(graph, waiters);
	return NULL;
}

enum wkl_wait_weight wkl_waiters_weigh(struct wkl_waiters *waiters, struct wkl_graph *graph,
				       uint32_t thread, const struct wkl_thread_interval *interval)
{
	enum wkl_waiter_kind kind = waiters->kinds[thread];
	enum wkl_path_state state = wkl_interval_path_state(interval);
	uint32_t cause = wkl_interval_cause(interval);

	// A thread's own timer is its own choice, and what it did before it was first seen is a
	// guess.
	if (kind == WKL_WAITER_IGNORED || interval->state == WKL_STATE_UNKNOWN ||
	    (cause == WKL_IDLE && state != WKL_PATH_DISK && state != WKL_PATH_NETWORK))
		return WKL_WAIT_FOR_WORK;
	if (interval->state == WKL_STATE_UNINTERRUPTIBLE)
		return WKL_WAIT_HELD_UP;

	enum wkl_call_kind call = wkl_interval_call_kind(graph, &waiters->calls, thread, interval);

	if (kind == WKL_WAITER_KERNEL || call == WKL_CALL_ACCEPT)
		return WKL_WAIT_FOR_WORK;
	if (cause == WKL_IDLE)
		return state == WKL_PATH_DISK || kind == WKL_WAITER_BUSY ? WKL_WAIT_HELD_UP
									 : WKL_WAIT_FOR_WORK;
	// Two idle event loops wake each other now and then, and neither is held up meanwhile.
	if (waiters->components[cause] == waiters->components[thread])
		return (call == WKL_CALL_POLL && waiters->habits[cause] & LOOPS) ||
				       wkl_map_get(&waiters->serves, (uint64_t)thread << 32 | cause)
			       ? WKL_WAIT_ON_WORK
			       : WKL_WAIT_HELD_UP;
	return kind == WKL_WAITER_BUSY || wkl_is_in_child_of(graph, cause, thread)
		       ? WKL_WAIT_ON_WORK
		       : WKL_WAIT_FOR_WORK;
}

void wkl_waiters_clear(struct wkl_waiters *waiters)
{
	g_free(waiters->components);
	g_free(waiters->kinds);
	g_free(waiters->habits);
	wkl_map_clear(&waiters->calls);
	wkl_map_clear(&waiters->serves);
	*waiters = (struct wkl_waiters){ 0 };
}
