/* Paths, their summaries and their holders, on graphs that are made of a few intervals. */

#include "analysis/path_holders.h"
#include "analysis/path_summary.h"
#include "analysis/serial.h"
#include "base/number.h"
#include "graph/build.h"
#include "unit.h"

#define MS WKL_MILLISECOND
#define END 1000

/* Each one's tid is its number, so SECOND has that of kthreadd. */
enum thread {
	MAIN = WKL_IDLE + 1,
	SECOND,
	THIRD,
	THREAD_COUNT
};

/** Times are in milliseconds. Each thread's, and each CPU's, come in order. */
struct scene {
	struct wkl_interval intervals[16];
	size_t count;
	/** By thread; a name may be NULL, and a death 0 for none. */
	const char *names[THREAD_COUNT];
	uint32_t parents[THREAD_COUNT];
	int64_t deaths[THREAD_COUNT];
	int16_t nice[THREAD_COUNT];
};

static struct wkl_interval *add(struct scene *scene, uint32_t thread, enum wkl_state state,
				int64_t start, int64_t end)
{
	struct wkl_interval *interval = &scene->intervals[scene->count++];

	*interval = (struct wkl_interval){ .start = start * MS,
					   .end = end * MS,
					   .thread = thread,
					   .priority = (int16_t)(120 + scene->nice[thread]),
					   .state = state };
	return interval;
}

static void runs(struct scene *scene, uint32_t thread, int64_t start, int64_t end, int16_t cpu)
{
	add(scene, thread, WKL_STATE_RUNNING, start, end)->cpu = cpu;
}

/* For CPU 0. */
static void queues(struct scene *scene, uint32_t thread, int64_t start, int64_t end,
		   enum wkl_transition begin)
{
	add(scene, thread, WKL_STATE_RUNNABLE, start, end)->begin = begin;
}

/* A timer wakes it if @p waker is WKL_IDLE. */
static void sleeps(struct scene *scene, uint32_t thread, int64_t start, int64_t end, uint32_t waker)
{
	struct wkl_interval *sleep = add(scene, thread, WKL_STATE_SLEEPING, start, end);

	sleep->finish = WKL_TRANSITION_WAKEUP;
	sleep->waker = (struct wkl_waker){ .time = end * MS,
					   .thread = waker,
					   .kind = waker ? WKL_WAKER_THREAD : WKL_WAKER_TIMER };
}

static struct wkl_graph *graph_of(const struct scene *scene)
{
	struct wkl_source source = { .end = END * MS, .facts.cpu_count = 2 };
	struct wkl_batch batch = { .intervals = { .items = scene->intervals,
						  .count = scene->count },
				   .thread_count = THREAD_COUNT };
	WKL_AUTO(wkl_graph_builder)
	struct wkl_graph_builder *builder =
		wkl_graph_builder_new(&source, &(struct wkl_survey){ 0 }, WKL_TIMELINES);
	struct wkl_model model = { 0 };
	struct wkl_graph *graph = NULL;

	assert_non_null(wkl_texts_intern(&model.texts, "", SIZE_MAX));
	for (int32_t i = 0; i < THREAD_COUNT; i++) {
		struct wkl_thread thread = {
			.name = wkl_texts_intern(&model.texts, scene->names[i] ?: "app", SIZE_MAX),
			.tid = i,
			.pid = i,
			.parent = scene->parents[i],
			.died = (scene->deaths[i] ?: END) * MS,
		};

		assert_true(wkl_array_append(&model.threads, thread));
	}
	assert_null(wkl_graph_builder_take(builder, &model, &batch));
	assert_null(wkl_graph_builder_finish(builder, &model, &graph));
	return graph;
}

/** All that is worked out for MAIN. */
struct result {
	struct wkl_graph *graph;
	struct wkl_stack_resolver *resolver;
	struct wkl_waits waits;
	struct wkl_path path;
	struct wkl_path_causes causes;
	struct wkl_path_summary summary;
	struct wkl_path_holders holders;
	struct wkl_serial serial;
};

static void result_clear(struct result *result)
{
	wkl_array_clear(&result->serial.stretches);
	wkl_path_holders_clear(&result->holders);
	wkl_path_summary_clear(&result->summary);
	wkl_path_causes_clear(&result->causes);
	wkl_path_clear(&result->path);
	wkl_waits_clear(&result->waits);
	wkl_stack_resolver_free(result->resolver);
	wkl_graph_free(result->graph);
}

static void analyse(struct result *result, const struct scene *scene, enum wkl_walk walk,
		    enum wkl_grouping by)
{
	static const struct wkl_symbol_options symbols;
	struct wkl_graph *graph = result->graph = graph_of(scene);
	int64_t reached = 0;

	assert_null(wkl_stack_resolver_new(graph, &symbols, &result->resolver));
	assert_null(wkl_waits_find(graph, result->resolver, NULL, &result->waits));
	result->causes.waits = &result->waits;
	assert_null(wkl_path_walk(graph, MAIN, 0, END * MS, walk, &result->path));
	assert_null(wkl_path_causes_add(&result->causes, &result->path, false));
	WKL_FOR_EACH (segment, &result->path.segments) {
		assert_int_equal(segment->start, reached);
		reached = segment->end;
	}
	assert_int_equal(reached, END * MS);
	wkl_path_sum_waits(&result->path);
	assert_null(wkl_path_holders_find(&result->holders, &result->causes, &result->path));
	assert_null(wkl_path_summary_make(&result->summary, &result->causes, by, MAIN));
	WKL_FOR_EACH (row, &result->summary.rows)
		assert_null(wkl_path_row_complete_holds(&result->summary, row, &row->holds));
	assert_null(wkl_serial_find(&result->serial, graph, &result->path));
}

#define ANALYSE(...)                                         \
	WKL_AUTO_CLEAR(result) struct result result = { 0 }; \
	analyse(&result, __VA_ARGS__)

static const struct wkl_path_row *row_of(const struct result *result, uint32_t thread,
					 enum wkl_path_state state)
{
	static const struct wkl_path_row none;

	WKL_FOR_EACH (row, &result->summary.rows)
		if (row->representative == thread && row->state == state)
			return row;
	return &none;
}

/* MAIN waits from 100 to 700 for SECOND, which waits until 300 for THIRD. */
static struct scene chain(void)
{
	struct scene scene = { 0 };

	runs(&scene, MAIN, 0, 100, 0);
	sleeps(&scene, MAIN, 100, 700, SECOND);
	sleeps(&scene, THIRD, 0, 50, WKL_IDLE);
	runs(&scene, THIRD, 50, 300, 1);
	sleeps(&scene, SECOND, 0, 300, THIRD);
	runs(&scene, SECOND, 300, 700, 1);
	runs(&scene, MAIN, 700, END, 0);
	return scene;
}

TEST(a_wait_is_explained_by_what_its_wakers_did_meanwhile)
{
	const struct scene scene = chain();
	ANALYSE(&scene, WKL_WALK_DEFAULT, WKL_BY_THREAD);
	const struct wkl_path_wait *waits = result.path.waits.items;

	assert_int_equal(row_of(&result, MAIN, WKL_PATH_RUNNING)->time, 400 * MS);
	assert_int_equal(row_of(&result, SECOND, WKL_PATH_RUNNING)->time, 400 * MS);
	assert_int_equal(row_of(&result, THIRD, WKL_PATH_RUNNING)->time, 200 * MS);
	assert_int_equal(waits[waits[0].longest].thread, SECOND);
	assert_int_equal(waits[waits[0].longest].total, 600 * MS);
}

TEST(the_last_waker_is_followed_past_the_start_of_the_wait)
{
	const struct scene scene = chain();
	ANALYSE(&scene, WKL_WALK_LAST, WKL_BY_THREAD);

	assert_int_equal(row_of(&result, MAIN, WKL_PATH_RUNNING)->time, 300 * MS);
	assert_int_equal(row_of(&result, THIRD, WKL_PATH_RUNNING)->time, 250 * MS);
	assert_int_equal(row_of(&result, THIRD, WKL_PATH_TIMER)->time, 50 * MS);
}

TEST(threads_of_one_name_share_a_row)
{
	struct scene scene = chain();

	scene.names[SECOND] = scene.names[THIRD] = "worker";
	ANALYSE(&scene, WKL_WALK_WAIT, WKL_BY_NAME);
	assert_int_equal(result.summary.rows.count, 2);
	assert_int_equal(row_of(&result, THIRD, WKL_PATH_RUNNING)->time, 600 * MS);
}

TEST(threads_that_wait_for_each_other_end_the_walk)
{
	struct scene scene = { 0 };

	sleeps(&scene, MAIN, 0, END, SECOND);
	sleeps(&scene, SECOND, 0, END, MAIN);
	ANALYSE(&scene, WKL_WALK_WAIT, WKL_BY_THREAD);
	assert_int_equal(result.path.states[WKL_PATH_BLOCKED], END * MS);
}

static enum wkl_walk walk_for_child_that_dies_at(int64_t death)
{
	struct scene scene = chain();

	scene.parents[SECOND] = MAIN;
	scene.deaths[SECOND] = death;
	ANALYSE(&scene, WKL_WALK_DEFAULT, WKL_BY_THREAD);
	return result.path.walk;
}

TEST(a_child_that_lives_on_after_the_wakeup_is_not_being_reaped)
{
	assert_int_equal(walk_for_child_that_dies_at(701), WKL_WALK_LAST);
	assert_int_equal(walk_for_child_that_dies_at(800), WKL_WALK_WAIT);
}

static bool is_kernel_child_of(const char *parent)
{
	const struct scene scene = { .names[SECOND] = parent, .parents[THIRD] = SECOND };
	WKL_AUTO(wkl_graph) struct wkl_graph *graph = graph_of(&scene);

	return wkl_is_kernel_thread(graph, &graph->threads[THIRD]);
}

TEST(the_second_thread_of_a_container_is_not_kthreadd)
{
	assert_true(is_kernel_child_of("kthreadd"));
	assert_false(is_kernel_child_of("sh"));
}

static enum wkl_hold_kind reason_for_idling(int64_t microseconds, enum wkl_transition begin)
{
	struct scene scene = { 0 };

	runs(&scene, WKL_IDLE, 0, END, 0);
	queues(&scene, MAIN, 0, END, begin);
	scene.intervals[1].start = END * MS - microseconds * WKL_MICROSECOND;
	ANALYSE(&scene, WKL_WALK_WAIT, WKL_BY_THREAD);
	return row_of(&result, MAIN, WKL_PATH_RUNNABLE)->detail.hold.kind;
}

TEST(a_long_wait_beside_an_idle_cpu_is_no_wake_up_from_idle)
{
	assert_int_equal(reason_for_idling(200, WKL_TRANSITION_WAKEUP), WKL_HOLD_IDLE_WAKE_UP);
	assert_int_equal(reason_for_idling(50000, WKL_TRANSITION_WAKEUP), WKL_HOLD_IDLE);
}

/* MAIN waits for SECOND, which THIRD keeps off the CPU until 600. */
static int64_t inversion_behind(int16_t nice)
{
	struct scene scene = { .nice[SECOND] = 10, .nice[THIRD] = nice };

	sleeps(&scene, MAIN, 0, 900, SECOND);
	runs(&scene, THIRD, 0, 600, 0);
	queues(&scene, SECOND, 0, 600, WKL_TRANSITION_PREEMPTION);
	runs(&scene, SECOND, 600, 900, 0);
	runs(&scene, MAIN, 900, END, 0);
	ANALYSE(&scene, WKL_WALK_WAIT, WKL_BY_THREAD);
	assert_int_equal(row_of(&result, SECOND, WKL_PATH_RUNNABLE)->detail.hold.thread, THIRD);
	assert_int_equal(row_of(&result, SECOND, WKL_PATH_RUNNABLE)->detail_time, 600 * MS);
	return result.holders.inversion.total;
}

TEST(a_holder_that_outranks_the_waiter_is_no_inversion)
{
	assert_int_equal(inversion_behind(5), 600 * MS);
	assert_int_equal(inversion_behind(-5), 0);
}

TEST(a_path_is_not_serial_beside_a_thread_that_runs_or_may_run)
{
	struct scene scene = { 0 };

	runs(&scene, MAIN, 0, END, 0);
	runs(&scene, SECOND, 0, 400, 1);
	runs(&scene, WKL_IDLE, 400, 900, 1);
	ANALYSE(&scene, WKL_WALK_WAIT, WKL_BY_THREAD);
	assert_int_equal(result.serial.stretches.count, 1);
	assert_int_equal(result.serial.stretches.items->window.from, 400 * MS);
	assert_int_equal(result.serial.stretches.items->window.to, 900 * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_is_explained_by_what_its_wakers_did_meanwhile),
		cmocka_unit_test(the_last_waker_is_followed_past_the_start_of_the_wait),
		cmocka_unit_test(threads_of_one_name_share_a_row),
		cmocka_unit_test(threads_that_wait_for_each_other_end_the_walk),
		cmocka_unit_test(a_child_that_lives_on_after_the_wakeup_is_not_being_reaped),
		cmocka_unit_test(the_second_thread_of_a_container_is_not_kthreadd),
		cmocka_unit_test(a_long_wait_beside_an_idle_cpu_is_no_wake_up_from_idle),
		cmocka_unit_test(a_holder_that_outranks_the_waiter_is_no_inversion),
		cmocka_unit_test(a_path_is_not_serial_beside_a_thread_that_runs_or_may_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
