/*
 * Sweeps all threads' timelines together, backwards in time. At each moment the waits form a
 * forest: a thread hangs under the one that will wake it. Each root is charged for the waiters
 * below it.
 */

#include "analysis/forest.h"
#include "analysis/wait_for.h"
#include "base/map.h"

struct node {
	/** The thread that it waits for, or WKL_IDLE if it is a root. */
	uint32_t above;
	uint32_t children;
	/** Its own wait has weight. */
	bool counts;
	/* As a root: what it is doing, and down to when that has been charged. */
	enum wkl_path_state state;
	uint32_t detail;
	int64_t charged_to;
};

struct change {
	int64_t time;
	uint32_t thread;
};

struct sweep {
	struct wkl_graph *graph;
	struct wkl_waiters *waiters;
	struct wkl_blockers *blockers;
	/** From what a blocker is to 1 + its place. */
	struct wkl_map places;
	struct node *nodes;
	struct wkl_forest forest;
	/** Each thread's next change, the latest first. */
	struct change *heap;
	size_t heap_size;
	int64_t time;
	bool failed;
};

static void sweep_clear(struct sweep *sweep)
{
	wkl_map_clear(&sweep->places);
	wkl_forest_clear(&sweep->forest);
	g_free(sweep->nodes);
	g_free(sweep->heap);
}

static void charge(struct sweep *sweep, uint32_t thread)
{
	struct node *root = &sweep->nodes[thread];
	int64_t length = root->charged_to - sweep->time;

	root->charged_to = sweep->time;
	if (root->above != WKL_IDLE || !length || !(root->children || root->counts))
		return;

	bool at_work = root->state == WKL_PATH_RUNNING || root->state == WKL_PATH_RUNNABLE ||
		       root->state == WKL_PATH_DISK;
	struct wkl_weight weight = wkl_forest_weight(&sweep->forest, thread);
	uint32_t waiters = at_work ? weight.all : weight.held_up;

	if (!waiters)
		return;

	bool is_device = root->state == WKL_PATH_DISK || root->state == WKL_PATH_NETWORK;
	struct wkl_blocker fresh = { is_device ? WKL_IDLE : thread, is_device ? root->detail : 0,
				     root->state, sweep->graph->threads[thread].host };
	uint64_t key = (uint64_t)fresh.host << 40 | (uint64_t)root->state << 32 | fresh.thread |
		       fresh.detail;
	struct wkl_blocker *blocker =
		wkl_find_or_append(&sweep->blockers->list, &sweep->places, key, fresh);

	if (!blocker) {
		sweep->failed = true;
		return;
	}
	int64_t added;

	if (__builtin_mul_overflow(length, waiters, &added) ||
	    __builtin_add_overflow(blocker->blocking, added, &blocker->blocking))
		blocker->blocking = INT64_MAX;
	if (waiters > blocker->most_waiters) {
		blocker->most_waiters = waiters;
		blocker->a_waiter = wkl_forest_outer_waiter(&sweep->forest, thread);
	}
}

/* Charges the root of a tree that is about to change, and returns it. */
static uint32_t charge_root(struct sweep *sweep, uint32_t thread)
{
	uint32_t root = sweep->nodes[thread].above == WKL_IDLE
				? thread
				: wkl_forest_root(&sweep->forest, thread);

	charge(sweep, root);
	return root;
}

static void leave_interval(struct sweep *sweep, uint32_t thread)
{
	struct node *node = &sweep->nodes[thread];

	charge_root(sweep, thread);
	if (node->above != WKL_IDLE) {
		wkl_forest_cut(&sweep->forest, thread);
		sweep->nodes[node->above].children--;
	}
	if (node->counts)
		wkl_forest_set_weight(&sweep->forest, thread, (struct wkl_weight){ 0 });
	*node = (struct node){ .children = node->children, .charged_to = sweep->time };
}

/* Puts the thread in the state that it had just before now, and returns when that began. */
static int64_t enter_interval(struct sweep *sweep, uint32_t thread)
{
	const struct wkl_thread_interval *interval =
		wkl_graph_interval_before(sweep->graph, thread, sweep->time);
	const struct wkl_graph_thread *facts = &sweep->graph->threads[thread];
	struct node *node = &sweep->nodes[thread];
	uint32_t above = facts->forked && node->children ? facts->parent : WKL_IDLE;
	int64_t began = WKL_NO_TIME;

	if (interval && interval->end < sweep->time)
		return interval->end;
	if (interval) {
		enum wkl_wait_weight weight =
			wkl_waiters_weigh(sweep->waiters, sweep->graph, thread, interval);
		bool under_way = wkl_interval_cause(interval) != WKL_IDLE &&
				 interval->waker.time < sweep->time;

		above = under_way ? WKL_IDLE : wkl_interval_cause(interval);
		began = under_way ? MAX(interval->waker.time, interval->start) : interval->start;
		node->state = wkl_interval_path_state(interval);
		node->detail = interval->waker.detail;
		node->counts = weight != WKL_WAIT_FOR_WORK;
		if (node->counts)
			wkl_forest_set_weight(&sweep->forest, thread,
					      (struct wkl_weight){ 1, weight == WKL_WAIT_HELD_UP });
	}
	// Times that were rounded, or wrong, can make threads wait for each other in a circle.
	if (above != WKL_IDLE && charge_root(sweep, above) != thread) {
		node->above = above;
		sweep->nodes[above].children++;
		wkl_forest_hang(&sweep->forest, thread, above);
	}
	return began;
}

static bool comes_first(const struct change *a, const struct change *b)
{
	return a->time > b->time || (a->time == b->time && a->thread < b->thread);
}

struct wkl_error *wkl_blockers_find(struct wkl_graph *graph, int64_t from, int64_t to,
				    struct wkl_waiters *waiters, struct wkl_blockers *blockers)
{
	WKL_AUTO_CLEAR(sweep)
	struct sweep sweep = {
		graph,
		waiters,
		blockers,
		.nodes = g_try_new0(struct node, graph->thread_count),
		.heap = g_try_new(struct change, graph->thread_count),
	};

	wkl_blockers_clear(blockers);
	WKL_TRY_ALLOC(sweep.nodes && sweep.heap &&
		      wkl_forest_init(&sweep.forest, graph->thread_count));
	// Equal times in the order of the threads are a heap already.
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		sweep.nodes[i].charged_to = to;
		sweep.heap[sweep.heap_size++] = (struct change){ to, i };
	}
	while (sweep.heap_size && sweep.heap[0].time > from) {
		struct change change = sweep.heap[0];

		sweep.time = change.time;
		leave_interval(&sweep, change.thread);
		change.time = enter_interval(&sweep, change.thread);
		if (change.time <= from)
			wkl_graph_release_intervals(graph, change.thread);
		if (change.time <= from)
			change = sweep.heap[--sweep.heap_size];
		wkl_heap_replace_root(sweep.heap, sweep.heap_size, change, comes_first);
	}
	sweep.time = MIN(from, to);
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		charge(&sweep, i);
	WKL_TRY_ALLOC(!sweep.failed);
	return NULL;
}

void wkl_blockers_clear(struct wkl_blockers *blockers)
{
	wkl_array_clear(&blockers->list);
}
