/* Locks, pools, quotas and ports as rows. They are found once, and then read with no lock. */

#include "analysis/contention.h"
#include "report/target_words.h"
#include "server/answers.h"

#define MAX_QUEUES 1000

struct queue {
	/** As the column `on` has it; and for people. */
	char *name, *words;
	struct wkl_series waits, holds;
};

struct wkl_queue_set {
	/** Their waits and holds have moved to the queues, which are in the same order. */
	struct wkl_contentions contentions;
	WKL_ARRAY(struct queue) queues;
};

void wkl_queue_set_free(struct wkl_queue_set *set)
{
	WKL_FOR_EACH (queue, &set->queues) {
		g_free(queue->name);
		g_free(queue->words);
		wkl_series_clear(&queue->waits);
		wkl_series_clear(&queue->holds);
	}
	wkl_array_clear(&set->queues);
	wkl_contentions_clear(&set->contentions);
	g_free(set);
}
WKL_DEFINE_AUTO(wkl_queue_set)

static void name_queue(const struct wkl_waits *waits, const struct wkl_contention *contention,
		       struct queue *queue)
{
	queue->name = contention->port
			      ? g_strdup(wkl_graph_text(waits->graph, contention->port)->bytes)
			      : wkl_target_name(waits, contention->target);
	if (contention->cause == WKL_CAUSE_QUEUE)
		queue->words = g_strconcat("the queue at ", queue->name ?: "a thread", NULL);
	else if (waits->targets.items[contention->target].kind == WKL_TARGET_POOL_LOCK &&
		 queue->name)
		queue->words = g_strconcat("a lock among ", queue->name, NULL);
	else
		queue->words = wkl_target_words(waits, contention->cause, contention->target);
}

static bool move_items(struct wkl_contention *contention, struct queue *queue)
{
	queue->waits.kind = WKL_SERIES_PLAIN;
	queue->holds.kind = WKL_SERIES_CPU;
	WKL_FOR_EACH (wait, &contention->waits)
		if (!wkl_series_add(&queue->waits, *wait))
			return false;
	WKL_FOR_EACH (hold, &contention->holds) {
		struct wkl_item run = { .start = hold->start,
					.end = hold->end,
					.value = hold->value == WKL_IDLE ? 0 : hold->value + 1 };

		if (!wkl_series_add(&queue->holds, run))
			return false;
	}
	wkl_array_clear(&contention->waits);
	wkl_array_clear(&contention->holds);
	return wkl_series_finish(&queue->waits) && wkl_series_finish(&queue->holds);
}

static struct wkl_error *fill_set(const struct wkl_viewer *viewer, struct wkl_graph *graph,
				  struct wkl_queue_set *set)
{
	WKL_AUTO(wkl_stack_resolver) struct wkl_stack_resolver *resolver = NULL;
	WKL_AUTO_CLEAR(wkl_waits) struct wkl_waits waits = { 0 };

	if (!(graph->layers & WKL_TIMELINES))
		return NULL;
	WKL_TRY(wkl_stack_resolver_new(graph, &viewer->run->request->common.symbols, &resolver));
	wkl_stack_resolver_skip_callers(resolver);
	WKL_TRY(wkl_waits_find(graph, resolver, NULL, &waits));
	WKL_TRY(wkl_contentions_find(&waits, &set->contentions));
	WKL_TRY_ALLOC(wkl_array_extend(&set->queues, MIN(set->contentions.list.count, MAX_QUEUES)));
	for (size_t i = 0; i < set->queues.count; i++) {
		name_queue(&waits, &set->contentions.list.items[i], &set->queues.items[i]);
		WKL_TRY_ALLOC(move_items(&set->contentions.list.items[i], &set->queues.items[i]));
	}
	return NULL;
}

static struct wkl_error *obtain_set(const struct wkl_answer *answer)
{
	struct wkl_viewer *viewer = answer->viewer;
	WKL_AUTO(wkl_lane) struct wkl_lane *lane = NULL;

	if (viewer->queues)
		return NULL;
	WKL_TRY(wkl_lane_enter(answer, WKL_LANE_PASSES, &lane));
	// Another query may have found them meanwhile.
	if (viewer->queues)
		return NULL;

	WKL_AUTO(wkl_queue_set) struct wkl_queue_set *set = g_new0(struct wkl_queue_set, 1);

	WKL_TRY(wkl_lane_check(viewer, lane, fill_set(viewer, lane->graph, set)));
	viewer->queues = g_steal_pointer(&set);
	return NULL;
}

static void describe_queue(struct wkl_json *json, const struct wkl_queue_set *set, size_t place,
			   size_t id)
{
	const struct wkl_contention *contention = &set->contentions.list.items[place];

	wkl_json_integer(json, "id", (int64_t)id);
	wkl_json_text(json, "cause", wkl_wait_cause_name(contention->cause));
	wkl_json_text(json, "on", set->queues.items[place].name);
	wkl_json_text(json, "words", set->queues.items[place].words);
	wkl_json_boolean(json, "isSeen", contention->seen > contention->blocking / 2);
	wkl_json_integer(json, "blocking", contention->blocking);
	wkl_json_integer(json, "mostWaiters", contention->most_waiters);
}

struct wkl_error *wkl_answer_queues(struct wkl_answer *answer)
{
	struct wkl_json *json = &answer->json;

	WKL_TRY(wkl_query_check(&answer->query) ?: obtain_set(answer));

	const struct wkl_queue_set *set = answer->viewer->queues;

	wkl_json_open(json, NULL, '{');
	wkl_json_boolean(json, "lacksPorts", set->contentions.lacks_ports);
	wkl_json_open(json, "queues", '[');
	for (size_t i = 0; i < set->queues.count; i++) {
		wkl_json_open(json, NULL, '{');
		describe_queue(json, set, i, i);
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
	return NULL;
}

static int64_t waited_between(const struct wkl_contention *contention, int64_t from, int64_t to)
{
	return (int64_t)(wkl_waited_before(contention, to) - wkl_waited_before(contention, from));
}

struct wkl_error *wkl_write_all_queues(struct wkl_answer *answer, const char *key,
				       struct wkl_view view)
{
	struct wkl_json *json = &answer->json;

	WKL_TRY(obtain_set(answer));

	const struct wkl_queue_set *set = answer->viewer->queues;

	wkl_json_open(json, key, '{');
	wkl_json_boolean(json, "lacksPorts", set->contentions.lacks_ports);
	wkl_json_open(json, "queues", '[');
	for (size_t i = 0, id = 0; i < set->queues.count; i++) {
		if (!waited_between(&set->contentions.list.items[i], view.from, view.to))
			continue;
		wkl_json_open(json, NULL, '{');
		describe_queue(json, set, i, id);
		wkl_json_open(json, "rows", '[');
		wkl_write_row_bars(json, id, &set->queues.items[i].holds, view);
		wkl_write_row_bars(json, id++, &set->queues.items[i].waits, view);
		wkl_json_close(json, ']');
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
	return NULL;
}

static void write_depths(struct wkl_json *json, const struct wkl_contention *contention,
			 struct wkl_view view)
{
	int64_t pixel = wkl_view_pixel(view);

	for (int64_t time = view.from, end; time < view.to; time = end) {
		end = MIN(wkl_cell_end(time, pixel), view.to);

		int64_t waited = waited_between(contention, time, end);

		if (waited)
			WKL_JSON_INTEGERS(json, time, end, waited, 0);
	}
}

struct wkl_error *wkl_answer_queue(struct wkl_answer *answer)
{
	struct wkl_json *json = &answer->json;
	struct wkl_view view = wkl_query_view(&answer->query);
	size_t id = wkl_query_integer(&answer->query, "id", 0, MAX_QUEUES - 1);

	WKL_TRY(wkl_query_check(&answer->query) ?: obtain_set(answer));

	const struct wkl_queue_set *set = answer->viewer->queues;

	if (id >= set->queues.count)
		return wkl_error_usage("there is no queue %zu", id);

	const struct wkl_contention *contention = &set->contentions.list.items[id];
	const struct queue *queue = &set->queues.items[id];
	uint64_t count = wkl_series_sum(&queue->waits, view.from, view.to).count;
	bool is_exact = count <= (uint64_t)view.width;

	wkl_json_open(json, NULL, '{');
	wkl_json_integer(json, "waited", waited_between(contention, view.from, view.to));
	wkl_json_open(json, "rows", '[');
	wkl_write_row_bars(json, id, &queue->holds, view);
	if (is_exact)
		wkl_write_row_bars(json, id, &queue->waits,
				   (struct wkl_view){ .from = view.from, .to = view.to });
	wkl_json_close(json, ']');
	wkl_json_open(json, "depths", '[');
	write_depths(json, contention, view);
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
	return NULL;
}
