/* What a thread itself waited for in a stretch of time, by cause and object. */

#include "analysis/activity.h"
#include "analysis/path_waits.h"
#include "report/target_words.h"
#include "server/answers.h"

struct cause {
	enum wkl_wait_cause cause;
	uint32_t target;
	bool seen;
	int64_t time;
};

struct tally {
	struct wkl_stack_resolver *resolver;
	struct wkl_waits waits;
	struct wkl_path path;
	struct wkl_map places;
	WKL_ARRAY(struct cause) causes;
};

static void tally_clear(struct tally *tally)
{
	wkl_array_clear(&tally->causes);
	wkl_map_clear(&tally->places);
	wkl_path_clear(&tally->path);
	wkl_waits_clear(&tally->waits);
	g_clear_pointer(&tally->resolver, wkl_stack_resolver_free);
}

WKL_DEFINE_ORDER(compare_causes, struct cause, WKL_FALLING(time) ?: WKL_RISING(cause))

/* The target of the others is only the waiter's own pool. */
static bool has_object(const struct wkl_activity *activity)
{
	return activity->cause != WKL_CAUSE_CPU && activity->cause > WKL_CAUSE_SLEEP;
}

/* The waits are found as `why --thread` finds them, so that both infer the same. */
static struct wkl_error *add_up(struct tally *tally, const struct wkl_viewer *viewer,
				struct wkl_graph *graph, struct wkl_path_request request)
{
	WKL_TRY(wkl_stack_resolver_new(graph, &viewer->run->request->common.symbols,
				       &tally->resolver));
	wkl_stack_resolver_skip_callers(tally->resolver);
	WKL_TRY(wkl_waits_find_for_paths(graph, tally->resolver, &request, 1, WKL_WALK_WAIT,
					 &tally->waits, &tally->path));
	for (int64_t time = request.window.to, start; time > request.window.from; time = start) {
		struct wkl_activity activity =
			wkl_activity_before(&tally->waits, request.thread, time);
		uint32_t target = has_object(&activity) ? activity.target : 0;
		struct cause *cause = wkl_find_or_append(
			&tally->causes, &tally->places,
			(uint64_t)activity.seen << 40 | (uint64_t)activity.cause << 32 | target,
			(struct cause){
				.cause = activity.cause, .target = target, .seen = activity.seen });

		WKL_TRY_ALLOC(cause && !tally->waits.failed);
		start = MAX(activity.start, request.window.from);
		cause->time += time - start;
	}
	wkl_array_sort(&tally->causes, compare_causes);
	return NULL;
}

struct wkl_error *wkl_answer_causes(struct wkl_answer *answer)
{
	const struct wkl_viewer *viewer = answer->viewer;
	struct wkl_json *json = &answer->json;
	struct wkl_view view = wkl_query_stretch(&answer->query);
	struct wkl_path_request request = {
		.thread = wkl_query_integer(&answer->query, "thread", WKL_IDLE + 1,
					    (int64_t)viewer->graph->thread_count - 1),
		.window = { .from = wkl_viewer_clock(viewer, view.from),
			    .to = wkl_viewer_clock(viewer, view.to) },
	};
	WKL_AUTO(wkl_lane) struct wkl_lane *lane = NULL;
	WKL_AUTO_CLEAR(tally) struct tally tally = { 0 };

	WKL_TRY(wkl_query_check(&answer->query));
	if (!(viewer->graph->layers & WKL_TIMELINES) || request.window.from >= request.window.to)
		return wkl_error_new("there are no waits here to explain");
	WKL_TRY(wkl_lane_enter(answer, WKL_LANE_REPORTS, &lane));
	WKL_TRY(wkl_lane_check(viewer, lane, add_up(&tally, viewer, lane->graph, request)));
	wkl_json_open(json, NULL, '{');
	wkl_json_open(json, "causes", '[');
	WKL_FOR_EACH (cause, &tally.causes) {
		g_autofree char *object = wkl_target_name(&tally.waits, cause->target);

		wkl_json_open(json, NULL, '{');
		wkl_json_text(json, "cause", wkl_wait_cause_name(cause->cause));
		wkl_json_text(json, "on", object);
		wkl_json_boolean(json, "isSeen", cause->seen);
		wkl_json_integer(json, "time", cause->time);
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
	return NULL;
}
