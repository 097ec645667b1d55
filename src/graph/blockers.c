/*
 * Sweeps all threads' timelines together, backwards in time. At each moment the waits form a
 * forest: a thread hangs under the one that will wake it. Each root is charged for the waiters
 * below it.
 */

#include "base/map.h"
#include "graph/wait_for.h"

/* Each change walks up to its root, so a longer chain is cut, and charged as blocked there. */
#define MAX_CHAIN 256

/** Waiters that count, and those among them that count even while the root is at rest. */
struct weight {
	int32_t all, held_up;
};

struct node {
	/** The thread that it waits for, or WKL_IDLE if it is a root. */
	uint32_t above;
	/** The waiters that count, at and below it; and one of them. */
	struct weight weight;
	uint32_t a_waiter, children, height;
	/** What its own wait adds. */
	struct weight own;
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
	const struct wkl_waiters *waiters;
	struct wkl_blockers *blockers;
	/** From what a blocker is to 1 + its place. */
	struct wkl_map places;
	struct node *nodes;
	/** Each thread's next change, the latest first. */
	struct change *heap;
	size_t heap_size;
	int64_t time;
	bool failed;
};

static void sweep_clear(struct sweep *sweep)
{
	wkl_map_clear(&sweep->places);
	g_free(sweep->nodes);
	g_free(sweep->heap);
}

static void add_weight(struct weight *to, struct weight weight, int sign)
{
	to->all += sign * weight.all;
	to->held_up += sign * weight.held_up;
}

static void charge(struct sweep *sweep, uint32_t thread)
{
	struct node *root = &sweep->nodes[thread];
	int64_t length = root->charged_to - sweep->time;
	bool at_work = root->state == WKL_PATH_RUNNING || root->state == WKL_PATH_RUNNABLE ||
		       root->state == WKL_PATH_DISK;
	uint32_t waiters = at_work ? root->weight.all : root->weight.held_up;

	root->charged_to = sweep->time;
	if (root->above != WKL_IDLE || !waiters || !length)
		return;

	bool is_device = root->state == WKL_PATH_DISK || root->state == WKL_PATH_NETWORK;
	struct wkl_blocker fresh = { is_device ? WKL_IDLE : thread, is_device ? root->detail : 0,
				     root->state };
	uint64_t key = (uint64_t)root->state << 32 | fresh.thread | fresh.detail;
	uint32_t place = wkl_map_get(&sweep->places, key);

	if (!place) {
		place = sweep->blockers->list.count + 1;
		if (!wkl_array_append(&sweep->blockers->list, fresh) ||
		    !wkl_map_put(&sweep->places, key, place)) {
			sweep->failed = true;
			return;
		}
	}

	struct wkl_blocker *blocker = &sweep->blockers->list.items[place - 1];
	int64_t added;

	if (__builtin_mul_overflow(length, waiters, &added) ||
	    __builtin_add_overflow(blocker->blocking, added, &blocker->blocking))
		blocker->blocking = INT64_MAX;
	if (waiters > blocker->most_waiters) {
		blocker->most_waiters = waiters;
		blocker->a_waiter = root->a_waiter;
	}
}

/* Adds to the weight of a thread and of all above it. */
static void spread(struct sweep *sweep, uint32_t thread, struct weight weight, int sign,
		   uint32_t a_waiter, uint32_t height)
{
	for (; thread != WKL_IDLE; thread = sweep->nodes[thread].above) {
		struct node *node = &sweep->nodes[thread];

		charge(sweep, thread);
		add_weight(&node->weight, weight, sign);
		node->height = MAX(node->height, height);
		height++;
		if (sign > 0 && (weight.held_up || (weight.all && !node->weight.held_up)))
			node->a_waiter = a_waiter;
	}
}

static bool can_hang(const struct sweep *sweep, uint32_t thread, uint32_t above)
{
	for (uint32_t length = sweep->nodes[thread].height; above != WKL_IDLE;
	     above = sweep->nodes[above].above)
		if (above == thread || ++length > MAX_CHAIN)
			return false;
	return true;
}

static void leave_step(struct sweep *sweep, uint32_t thread)
{
	struct node *node = &sweep->nodes[thread];

	charge(sweep, thread);
	if (node->above != WKL_IDLE) {
		struct node *above = &sweep->nodes[node->above];

		spread(sweep, node->above, node->weight, -1, WKL_IDLE, 0);
		if (!--above->children)
			above->height = 0;
	}
	add_weight(&node->weight, node->own, -1);
	node->above = WKL_IDLE;
	node->own = (struct weight){ 0 };
	node->state = WKL_PATH_UNKNOWN;
}

/* Puts the thread in the state that it had just before now, and returns when that began. */
static int64_t enter_step(struct sweep *sweep, uint32_t thread)
{
	const struct wkl_step *step = wkl_graph_step_before(sweep->graph, thread, sweep->time);
	const struct wkl_graph_thread *facts = &sweep->graph->threads[thread];
	struct node *node = &sweep->nodes[thread];
	uint32_t above = facts->forked && node->children ? facts->parent : WKL_IDLE;
	int64_t began = WKL_NO_TIME;

	if (step && step->end < sweep->time)
		return step->end;
	if (step) {
		enum wkl_wait_weight weight =
			wkl_waiters_weigh(sweep->waiters, sweep->graph, thread, step);
		bool under_way = wkl_step_cause(step) != WKL_IDLE && step->waker.time < sweep->time;

		above = under_way ? WKL_IDLE : wkl_step_cause(step);
		began = under_way ? MAX(step->waker.time, step->start) : step->start;
		node->state = wkl_step_path_state(step);
		node->detail = step->waker.detail;
		node->own =
			(struct weight){ weight != WKL_WAIT_FOR_WORK, weight == WKL_WAIT_HELD_UP };
		add_weight(&node->weight, node->own, 1);
		if (node->own.held_up || (node->own.all && !node->weight.held_up))
			node->a_waiter = thread;
	}
	if (above != WKL_IDLE && can_hang(sweep, thread, above)) {
		node->above = above;
		sweep->nodes[above].children++;
		spread(sweep, above, node->weight, 1, node->a_waiter, node->height + 1);
	}
	return began;
}

static bool comes_first(struct change a, struct change b)
{
	return a.time > b.time || (a.time == b.time && a.thread < b.thread);
}

static void sift_down(struct sweep *sweep, size_t place, struct change change)
{
	struct change *heap = sweep->heap;

	for (size_t child; (child = 2 * place + 1) < sweep->heap_size; place = child) {
		child += child + 1 < sweep->heap_size && comes_first(heap[child + 1], heap[child]);
		if (!comes_first(heap[child], change))
			break;
		heap[place] = heap[child];
	}
	heap[place] = change;
}

struct wkl_error *wkl_blockers_find(struct wkl_graph *graph, int64_t from, int64_t to,
				    const struct wkl_waiters *waiters,
				    struct wkl_blockers *blockers)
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
	WKL_TRY_ALLOC(sweep.nodes && sweep.heap);
	// Equal times in the order of the threads are a heap already.
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
		sweep.nodes[i].charged_to = to;
		sweep.heap[sweep.heap_size++] = (struct change){ to, i };
	}
	while (sweep.heap_size && sweep.heap[0].time > from) {
		struct change change = sweep.heap[0];

		sweep.time = change.time;
		leave_step(&sweep, change.thread);
		change.time = enter_step(&sweep, change.thread);
		if (change.time <= from)
			wkl_graph_release_steps(graph, change.thread);
		sift_down(&sweep, 0, change.time > from ? change : sweep.heap[--sweep.heap_size]);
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
