/* What a thread or a CPU did at one moment, and why. */

#include "analysis/holder.h"
#include "report/holder_words.h"
#include "report/throttling.h"
#include "server/answers.h"

/* How many intervals back the last sleep is looked for. */
#define MAX_LOOK_BACK 100000

struct moment {
	struct wkl_graph *graph;
	/** WKL_IDLE on an idle CPU. */
	uint32_t thread;
	bool known;
	struct wkl_thread_interval interval;
};

static bool is_asleep(const struct wkl_thread_interval *interval)
{
	return interval->state != WKL_STATE_RUNNING && interval->state != WKL_STATE_RUNNABLE;
}

static struct moment find_moment(struct wkl_graph *graph, uint32_t row, int64_t time)
{
	struct moment moment = { .graph = graph, .thread = row };

	if (row >= graph->thread_count) {
		int cpu = (int)MIN(row - graph->thread_count, graph->cpu_count);
		const struct wkl_cpu_slice *slice = wkl_graph_slice_before(graph, cpu, time + 1);

		if (!slice || slice->end <= time)
			return moment;
		if ((moment.thread = slice->thread) == WKL_IDLE) {
			moment.known = true;
			moment.interval =
				(struct wkl_thread_interval){ .start = slice->start,
							      .end = slice->end,
							      .cpu = (int16_t)cpu,
							      .priority = WKL_NO_PRIORITY,
							      .state = WKL_STATE_RUNNING };
			return moment;
		}
	}

	const struct wkl_thread_interval *interval =
		wkl_graph_interval_before(graph, moment.thread, time + 1);

	if ((moment.known = interval && time < interval->end))
		moment.interval = *interval;
	return moment;
}

/* The interval itself if it is a sleep, or else the last before it. */
static const struct wkl_thread_interval *find_sleep(const struct moment *moment)
{
	const struct wkl_thread_interval *interval = &moment->interval;

	for (int i = 0; i < MAX_LOOK_BACK && interval && moment->thread != WKL_IDLE; i++) {
		if (is_asleep(interval))
			return interval;
		interval =
			wkl_graph_interval_before(moment->graph, moment->thread, interval->start);
	}
	return NULL;
}

static void write_waker(struct wkl_json *json, const struct moment *moment)
{
	static const char *const kinds[] = {
		[WKL_WAKER_UNKNOWN] = "unknown", [WKL_WAKER_THREAD] = "thread",
		[WKL_WAKER_TIMER] = "timer",	 [WKL_WAKER_DISK] = "disk",
		[WKL_WAKER_NETWORK] = "network", [WKL_WAKER_INTERRUPT] = "interrupt",
	};
	const struct wkl_thread_interval *sleep = find_sleep(moment);

	if (!sleep || sleep->finish != WKL_TRANSITION_WAKEUP) {
		wkl_json_text(json, "waker", NULL);
		return;
	}

	const struct wkl_waker *waker = &sleep->waker;
	const struct wkl_text *detail = wkl_graph_text(moment->graph, waker->detail);

	wkl_json_open(json, "waker", '{');
	wkl_json_text(json, "kind", kinds[waker->kind]);
	wkl_json_optional(json, "thread", waker->thread != WKL_IDLE, waker->thread);
	wkl_json_integer(json, "time", waker->time - moment->graph->start);
	wkl_json_text(json, "detail", detail && detail->length ? detail->bytes : NULL);
	wkl_json_close(json, '}');
}

static char *describe_sleep(const struct moment *moment)
{
	const struct wkl_thread_interval *interval = &moment->interval;
	enum wkl_path_state state = wkl_interval_path_state(interval);
	const struct wkl_text *detail = wkl_graph_text(moment->graph, interval->waker.detail);
	bool has_detail = detail && detail->length;
	int64_t starved = interval->end - wkl_interval_starved_since(moment->graph, interval);

	if (starved)
		return g_strdup_printf("%s, and for the last %s for %s, which handled that late",
				       wkl_path_activity(state), wkl_duration_words(starved).text,
				       wkl_who(moment->graph, interval->waker.relay).text);
	if (wkl_interval_cause(interval) != WKL_IDLE)
		return g_strdup_printf("waiting for %s",
				       wkl_who(moment->graph, wkl_interval_cause(interval)).text);
	return g_strconcat(wkl_path_activity(state), has_detail ? ": " : NULL,
			   has_detail ? detail->bytes : NULL, NULL);
}

/* Sets @p words to a new string, and @p hold unless the thread was throttled. */
static struct wkl_error *describe_delay(const struct moment *moment, struct wkl_hold *hold,
					char **words)
{
	WKL_AUTO_CLEAR(wkl_arena) struct wkl_arena arena = { 0 };
	struct wkl_throttling throttling = {
		.thread = moment->thread,
		.wait = { .from = moment->interval.start, .to = moment->interval.end },
	};

	WKL_TRY(wkl_check_for_throttling(moment->graph, &throttling, 1, &arena));
	if (throttling.words) {
		*words = g_strdup(throttling.words->bytes);
		return NULL;
	}
	WKL_TRY(wkl_find_interval_holder(moment->graph, moment->thread, &moment->interval, hold));
	*words = wkl_hold_words(moment->graph, hold)
			 ?: g_strdup(wkl_path_activity(WKL_PATH_RUNNABLE));
	return NULL;
}

/* When the holder began its longest run on a CPU for which the thread then queued. */
static int64_t find_longest_hold(const struct moment *moment, uint32_t holder)
{
	const struct wkl_thread_interval *wait = &moment->interval;
	int64_t longest = 0, began = wait->start;

	for (int64_t time = wait->end; time > wait->start;) {
		struct wkl_queueing part =
			wkl_graph_queueing_before(moment->graph, moment->thread, wait, time);
		const struct wkl_cpu_slice *slice;

		while (time > part.start &&
		       (slice = wkl_graph_slice_before(moment->graph, part.cpu, time))) {
			int64_t start = MAX(slice->start, part.start);

			if (slice->thread == holder && MIN(slice->end, time) - start > longest) {
				longest = MIN(slice->end, time) - start;
				began = start;
			}
			time = start;
		}
		time = part.start;
	}
	return began;
}

static void write_holder(struct wkl_json *json, const struct moment *moment,
			 const struct wkl_hold *hold)
{
	if (hold->kind != WKL_HOLD_THREAD) {
		wkl_json_text(json, "holder", NULL);
		return;
	}
	wkl_json_open(json, "holder", '{');
	wkl_json_integer(json, "thread", hold->thread);
	wkl_json_text(json, "title", wkl_who_as(moment->graph, hold->thread, hold->name).text);
	wkl_json_integer(json, "held", hold->time);
	wkl_json_integer(json, "time",
			 find_longest_hold(moment, hold->thread) - moment->graph->start);
	wkl_json_close(json, '}');
}

static struct wkl_error *write_cause(struct wkl_json *json, const struct moment *moment)
{
	struct wkl_hold hold = { .kind = WKL_HOLD_UNKNOWN };
	g_autofree char *cause = is_asleep(&moment->interval) ? describe_sleep(moment) : NULL;

	if (moment->interval.state == WKL_STATE_RUNNABLE)
		WKL_TRY(describe_delay(moment, &hold, &cause));
	write_holder(json, moment, &hold);
	wkl_json_text(json, "cause", cause);
	return NULL;
}

static struct wkl_error *write_interval(struct wkl_answer *answer, const struct moment *moment)
{
	static const char *const transitions[] = {
		[WKL_TRANSITION_TRACE] = "the edge of the trace",
		[WKL_TRANSITION_LOSS] = "lost events",
		[WKL_TRANSITION_FORK] = "fork",
		[WKL_TRANSITION_WAKEUP] = "wakeup",
		[WKL_TRANSITION_SWITCH_IN] = "getting the CPU",
		[WKL_TRANSITION_PREEMPTION] = "preemption",
		[WKL_TRANSITION_BLOCK] = "blocking",
		[WKL_TRANSITION_EXIT] = "exit",
	};
	struct wkl_json *json = &answer->json;
	const struct wkl_graph *graph = moment->graph;
	const struct wkl_thread_interval *interval = &moment->interval;

	if (!moment->known) {
		wkl_json_text(json, "interval", NULL);
		return NULL;
	}
	wkl_json_open(json, "interval", '{');
	wkl_json_integer(json, "thread", moment->thread);
	wkl_json_integer(json, "start", interval->start - graph->start);
	wkl_json_integer(json, "end", interval->end - graph->start);
	wkl_json_text(json, "state", wkl_state_name(interval->state));
	// The graph does not keep what begins or ends a CPU's idle time.
	wkl_json_text(json, "beganWith",
		      moment->thread == WKL_IDLE ? "" : transitions[interval->begin]);
	wkl_json_text(json, "endedWith",
		      moment->thread == WKL_IDLE ? "" : transitions[interval->finish]);
	wkl_json_optional(json, "cpu", interval->cpu >= 0,
			  (int64_t)graph->thread_count + interval->cpu);
	wkl_json_text(json, "priority",
		      interval->priority == WKL_NO_PRIORITY
			      ? NULL
			      : wkl_priority_words(graph, moment->thread, interval->priority).text);
	write_waker(json, moment);
	wkl_json_boolean(json, "hasSlept", find_sleep(moment));
	WKL_TRY(write_cause(json, moment));
	wkl_json_close(json, '}');
	return NULL;
}

static void write_location(struct wkl_json *json, const struct wkl_resolved_stack *resolved)
{
	wkl_json_open(json, "frames", '[');
	for (uint32_t i = 0; i < resolved->depth; i++)
		wkl_json_text(json, NULL, resolved->frames[i].name->bytes);
	wkl_json_close(json, ']');
	wkl_json_text(json, "syscall", resolved->call ? resolved->call->bytes : NULL);
}

/* A run has the stack of the wait before it. The waker is the one that write_waker() gives. */
static struct wkl_wait_stacks find_stacks(struct wkl_stack_resolver *resolver,
					  const struct moment *moment)
{
	bool runs = moment->interval.state == WKL_STATE_RUNNING;
	struct wkl_wait_stacks found =
		wkl_resolve_stacks_before(resolver, moment->thread, moment->interval.start + !runs);
	const struct wkl_thread_interval *sleep = find_sleep(moment);

	if (sleep)
		found.waker = wkl_resolve_stacks_before(resolver, moment->thread, sleep->end).waker;
	return found;
}

static struct wkl_error *write_stack(struct wkl_answer *answer, const struct moment *moment)
{
	struct wkl_viewer *viewer = answer->viewer;
	struct wkl_json *json = &answer->json;
	struct wkl_wait_stacks found = { .waiter = &wkl_no_stack, .waker = &wkl_no_stack };

	if (moment->known && moment->thread != WKL_IDLE) {
		if (!viewer->resolver)
			WKL_TRY(wkl_stack_resolver_new(moment->graph,
						       &viewer->run->request->common.symbols,
						       &viewer->resolver));
		found = find_stacks(viewer->resolver, moment);
	}

	g_auto(GStrv) notes = viewer->resolver ? wkl_stack_resolver_notes(viewer->resolver) : NULL;

	write_location(json, found.waiter);
	wkl_json_open(json, "waker", '{');
	write_location(json, found.waker);
	wkl_json_close(json, '}');
	wkl_json_open(json, "notes", '[');
	for (char **note = notes; note && *note; note++)
		wkl_json_text(json, NULL, *note);
	wkl_json_close(json, ']');
	return NULL;
}

static struct wkl_error *answer_moment(struct wkl_answer *answer, enum wkl_lane_kind kind,
				       struct wkl_error *(*write)(struct wkl_answer *answer,
								  const struct moment *moment))
{
	struct wkl_viewer *viewer = answer->viewer;
	int64_t row = wkl_query_integer(&answer->query, "row", 0, (int64_t)viewer->rows.count - 1);
	int64_t time = wkl_query_time(&answer->query, "time");

	WKL_TRY(wkl_query_check(&answer->query));

	WKL_AUTO(wkl_lane) struct wkl_lane *lane = NULL;

	WKL_TRY(wkl_lane_enter(answer, kind, &lane));

	struct moment moment =
		find_moment(lane->graph, row, wkl_viewer_clock(viewer, time) - (time < 0));

	wkl_json_open(&answer->json, NULL, '{');

	struct wkl_error *error = write(answer, &moment);

	wkl_json_close(&answer->json, '}');
	return wkl_lane_check(viewer, lane, error);
}

struct wkl_error *wkl_answer_interval(struct wkl_answer *answer)
{
	return answer_moment(answer, WKL_LANE_MOMENTS, write_interval);
}

struct wkl_error *wkl_answer_stack(struct wkl_answer *answer)
{
	return answer_moment(answer, WKL_LANE_STACKS, write_stack);
}
