#include "reports/holder.h"

#include "base/number.h"

/* The deepest idle states take about this long to leave, and a quota throttles for longer. */
#define MAX_IDLE_EXIT WKL_MILLISECOND
#define HOLDS_BEFORE_MERGING 64

/** The start or the end of a queueing. */
struct wkl_queue_edge {
	int64_t time;
	const struct wkl_queueing *queueing;
	bool is_end;
};

/** Goes back in time along one CPU. */
struct sweep {
	struct wkl_holder_finder *finder;
	struct wkl_holds *holds;
	int16_t cpu;
	bool inferred;
	int64_t time, waiters;
	/** So far, while anybody waited. */
	int64_t idle;
};

static const struct wkl_stay *stay_in_graph(void *graph, int cpu, int64_t time)
{
	return wkl_graph_stay_before(graph, cpu, time);
}

static struct wkl_dated_name name_in_graph(void *graph, uint32_t thread, int64_t time)
{
	return wkl_graph_name_before(graph, thread, time);
}

struct wkl_holder_finder wkl_graph_holder_finder(struct wkl_graph *graph)
{
	return (struct wkl_holder_finder){ .stay_before = stay_in_graph,
					   .name_before = name_in_graph,
					   .context = graph };
}

void wkl_holder_finder_clear(struct wkl_holder_finder *finder)
{
	wkl_array_clear(&finder->edges);
	wkl_array_clear(&finder->idle);
	wkl_array_clear(&finder->places);
}

/* Many threads that wait for centuries, in a damaged trace, would overflow. */
static void add_time(int64_t *sum, int64_t time)
{
	if (__builtin_add_overflow(*sum, time, sum))
		*sum = INT64_MAX;
}

static int compare_holds(const void *left, const void *right)
{
	const struct wkl_hold *a = left, *b = right;
	int by_holder = WKL_COMPARE(a->kind, b->kind) ?: WKL_COMPARE(a->thread, b->thread);
	int by_guise = WKL_COMPARE(a->name, b->name) ?: WKL_COMPARE(a->cpu, b->cpu);
	int by_rest =
		WKL_COMPARE(a->priority, b->priority) ?: WKL_COMPARE(a->inferred, b->inferred);

	return by_holder ?: by_guise ?: by_rest;
}

void wkl_holds_merge(struct wkl_holds *holds)
{
	struct wkl_hold *list = holds->list.items;
	size_t kept = 0;

	if (holds->merged == holds->list.count)
		return;
	wkl_array_sort(&holds->list, compare_holds);
	for (size_t i = 0; i < holds->list.count; i++) {
		if (kept && !compare_holds(&list[kept - 1], &list[i]))
			add_time(&list[kept - 1].time, list[i].time);
		else
			list[kept++] = list[i];
	}
	holds->list.count = holds->merged = kept;
}

/* Adds to the hold at @p place if that is its like, which spares most of the merging. */
static bool add_at(struct wkl_holds *holds, size_t *place, struct wkl_hold hold)
{
	if (*place < holds->list.count && !compare_holds(&holds->list.items[*place], &hold)) {
		add_time(&holds->list.items[*place].time, hold.time);
		return true;
	}
	if (holds->list.count > 2 * holds->merged + HOLDS_BEFORE_MERGING)
		wkl_holds_merge(holds);
	*place = holds->list.count;
	return wkl_array_append(&holds->list, hold);
}

bool wkl_holds_add(struct wkl_holds *holds, struct wkl_hold hold)
{
	size_t last = holds->list.count - 1;

	return !hold.time || add_at(holds, &last, hold);
}

static struct wkl_hold nobodys_hold(const struct sweep *sweep, enum wkl_hold_kind kind)
{
	return (struct wkl_hold){ .thread = WKL_IDLE,
				  .name = WKL_NO_TEXT,
				  .priority = WKL_NO_PRIORITY,
				  .cpu = sweep->cpu,
				  .kind = kind,
				  .inferred = sweep->inferred };
}

/* Charges the time back to @p start. */
static bool charge(struct sweep *sweep, struct wkl_hold hold, int64_t start)
{
	struct wkl_holder_finder *finder = sweep->finder;

	if (__builtin_mul_overflow(sweep->time - start, sweep->waiters, &hold.time))
		hold.time = INT64_MAX;
	sweep->time = start;
	return wkl_array_extend(&finder->places, (size_t)hold.thread + 1) &&
	       add_at(sweep->holds, &finder->places.items[hold.thread], hold);
}

static bool sweep_back_to(struct sweep *sweep, int64_t start)
{
	struct wkl_holder_finder *finder = sweep->finder;

	while (sweep->waiters && sweep->time > start) {
		const struct wkl_stay *stay =
			finder->stay_before(finder->context, sweep->cpu, sweep->time);
		struct wkl_hold hold = nobodys_hold(sweep, WKL_HOLD_UNKNOWN);

		if (!stay || stay->end < sweep->time) {
			if (!charge(sweep, hold, stay ? MAX(stay->end, start) : start))
				return false;
			continue;
		}

		int64_t since = MAX(stay->start, start);

		if (stay->thread == WKL_IDLE) {
			sweep->idle += sweep->time - since;
			sweep->time = since;
			continue;
		}

		struct wkl_dated_name name =
			finder->name_before(finder->context, stay->thread, sweep->time);

		hold.kind = WKL_HOLD_THREAD;
		hold.thread = stay->thread;
		hold.name = name.text;
		hold.priority = stay->priority;
		if (!charge(sweep, hold, MAX(since, name.since)))
			return false;
	}
	sweep->time = start;
	return true;
}

static bool charge_idle(struct sweep *sweep, const struct wkl_queueing *queueing, int64_t idle)
{
	// Only throttling, or a forced move, takes a running thread off a CPU that then idles.
	bool throttled = queueing->after_preemption && !queueing->inferred;
	struct wkl_hold hold = nobodys_hold(sweep, idle < MAX_IDLE_EXIT ? WKL_HOLD_IDLE_WAKE_UP
						   : throttled		? WKL_HOLD_IDLE_QUOTA
									: WKL_HOLD_IDLE_EITHER);

	hold.time = idle;
	return wkl_holds_add(sweep->holds, hold);
}

/* By sweep, and in each the latest first. */
static int compare_edges(const void *left, const void *right)
{
	const struct wkl_queue_edge *a = left, *b = right;
	int by_sweep = WKL_COMPARE(a->queueing->cpu, b->queueing->cpu)
			       ?: WKL_COMPARE(a->queueing->inferred, b->queueing->inferred);

	return by_sweep ?: WKL_COMPARE(b->time, a->time);
}

static bool list_edges(struct wkl_holder_finder *finder, const struct wkl_queueing *queueings,
		       size_t count)
{
	struct wkl_queue_edge *edge;

	if (!wkl_array_reserve(&finder->edges, 2 * count))
		return false;
	finder->edges.count = 0;
	for (const struct wkl_queueing *each = queueings; count--; each++) {
		if (each->start >= each->end)
			continue;
		edge = &finder->edges.items[finder->edges.count];
		edge[0] = (struct wkl_queue_edge){ .time = each->end,
						   .queueing = each,
						   .is_end = true };
		edge[1] = (struct wkl_queue_edge){ .time = each->start, .queueing = each };
		finder->edges.count += 2;
	}
	// Those of one queueing are in order.
	if (finder->edges.count > 2)
		wkl_array_sort(&finder->edges, compare_edges);
	return true;
}

bool wkl_find_holds(struct wkl_holder_finder *finder, const struct wkl_queueing *queueings,
		    size_t count, struct wkl_holds *holds)
{
	struct sweep sweep = { 0 };

	if (!list_edges(finder, queueings, count) || !wkl_array_extend(&finder->idle, count))
		return false;
	WKL_FOR_EACH (edge, &finder->edges) {
		int64_t *idle_at_end = &finder->idle.items[edge->queueing - queueings];

		if (!sweep.waiters)
			sweep = (struct sweep){ .finder = finder,
						.holds = holds,
						.cpu = edge->queueing->cpu,
						.inferred = edge->queueing->inferred };
		if (!sweep_back_to(&sweep, edge->time))
			return false;
		sweep.waiters += edge->is_end ? 1 : -1;
		if (edge->is_end)
			*idle_at_end = sweep.idle;
		else if (!charge_idle(&sweep, edge->queueing, sweep.idle - *idle_at_end))
			return false;
	}
	return true;
}

/* The idle task is one holder, whatever the reason. */
static bool have_one_holder(const struct wkl_hold *a, const struct wkl_hold *b)
{
	return a->thread == b->thread &&
	       (a->kind == WKL_HOLD_UNKNOWN) == (b->kind == WKL_HOLD_UNKNOWN);
}

struct wkl_hold wkl_holds_longest(struct wkl_holds *holds)
{
	struct wkl_hold longest = { .kind = WKL_HOLD_UNKNOWN }, unknown = longest;
	int64_t known = 0;

	wkl_holds_merge(holds);
	for (size_t i = 0; i < holds->list.count;) {
		struct wkl_hold holder = holds->list.items[i];
		int64_t total = 0;

		for (; i < holds->list.count && have_one_holder(&holder, &holds->list.items[i]);
		     i++) {
			add_time(&total, holds->list.items[i].time);
			if (holds->list.items[i].time > holder.time)
				holder = holds->list.items[i];
		}
		holder.time = total;
		if (holder.kind == WKL_HOLD_UNKNOWN) {
			unknown = holder;
			continue;
		}
		add_time(&known, total);
		if (total > longest.time)
			longest = holder;
	}
	return unknown.time > known ? unknown : longest;
}

int64_t wkl_holds_idle_time(const struct wkl_holds *holds)
{
	int64_t idle = 0;

	WKL_FOR_EACH (hold, &holds->list)
		if (hold->kind >= WKL_HOLD_IDLE_WAKE_UP)
			add_time(&idle, hold->time);
	return idle;
}

void wkl_holds_clear(struct wkl_holds *holds)
{
	wkl_array_clear(&holds->list);
	holds->merged = 0;
}
