/* A replay's critical path, and what on it rules an estimate out. */

#include "analysis/replay_passes.h"
#include "analysis/what_if.h"
#include "graph/annotations.h"

#define SAMPLED_SPANS 256
/* A path is searched for spinning at about so many moments. */
#define PROBES 200

struct walker {
	struct wkl_replay_path *path;
	const struct wkl_replay *replay;
	double between_probes, next_probe;
	int64_t longest_doubt;
	bool failed;
};

void wkl_replay_path_clear(struct wkl_replay_path *path)
{
	wkl_array_clear(&path->pools);
	wkl_array_clear(&path->long_runs);
}

/* Whether the thread's last sample in the run, before @p time, shows it spinning. */
static bool spins_at(struct wkl_waits *waits, const struct wkl_step *run, int64_t time)
{
	const struct wkl_cpu_sample *sample =
		wkl_graph_sample_before(waits->graph, run->thread, time);

	return sample && sample->time >= run[-1].end &&
	       wkl_resolve_stack(waits->resolver, (struct wkl_stack_id){ .stack = sample->stack })
		       ->spin;
}

static void take_run(struct walker *walker, const struct wkl_step *run, double time)
{
	struct wkl_replay_path *path = walker->path;
	const struct wkl_plan *plan = walker->replay->plan;
	double running = MIN(time,
			     run->scalable * walker->replay->factors->threads.items[run->thread]),
	       length = (double)wkl_step_length(run);

	path->pools.items[wkl_pool_of(plan->waits, run->thread)] += running;
	path->causes[WKL_CAUSE_CPU] += time - running;
	walker->next_probe = MAX(walker->next_probe, path->length - time);
	for (; walker->next_probe < path->length; walker->next_probe += walker->between_probes)
		if (spins_at(plan->waits, run,
			     run[-1].end + (int64_t)(length * (path->length - walker->next_probe) /
						     time))) {
			path->spinning += walker->between_probes;
			path->spinner = run->thread;
		}
	if (!plan->options.spans &&
	    length >= WKL_MAX_SPINNING_SHARE *
			      (double)(plan->options.window.to - plan->options.window.from))
		walker->failed |= !wkl_array_append(&path->long_runs, run - plan->steps.items);
}

static void take_wait(struct walker *walker, const struct wkl_step *wait, int64_t time,
		      bool follows)
{
	struct wkl_replay_path *path = walker->path;
	const struct wkl_plan *plan = walker->replay->plan;
	bool is_packet = follows && !wait->scheduled && wait->kind != WKL_STEP_START;

	if (follows && wait->scheduled)
		path->scheduled += (double)time;
	if (!is_packet && wait->cause == WKL_CAUSE_WORK)
		path->pools.items[wkl_pool_of(
			plan->waits, plan->steps.items[wait->needs[WKL_READING_STRICT]].thread
					     ?: wait->thread)] += (double)time;
	else
		path->causes[is_packet ? WKL_CAUSE_NETWORK : wait->cause] += (double)time;
	path->lost += wait->lost ? (double)time : 0;
	if (!wait->doubtful || walker->replay->factors->causes[wait->cause] != 1)
		return;
	path->doubtful += (double)time;
	if (time > walker->longest_doubt) {
		walker->longest_doubt = time;
		path->doubter = wait->thread;
	}
}

static void walk(struct walker *walker, uint32_t index, int64_t since)
{
	const struct wkl_played_step *played = walker->replay->steps.items;

	for (; index > WKL_ORIGIN && played[index].end > since; index = played[index].after) {
		const struct wkl_step *step = &walker->replay->plan->steps.items[index];
		int64_t time = played[index].end - MAX(played[played[index].after].end, since);

		walker->path->length += (double)time;
		if (time && step->kind == WKL_STEP_RUN)
			take_run(walker, step, (double)time);
		else if (time)
			take_wait(walker, step, time, played[index].after != index - 1);
	}
}

struct wkl_error *wkl_replay_path_find(struct wkl_replay_path *path,
				       const struct wkl_replay *replay)
{
	const struct wkl_plan *plan = replay->plan;
	const struct wkl_spans *spans = plan->options.spans;
	struct walker walker = { .path = path, .replay = replay };

	wkl_replay_path_clear(path);
	*path = (struct wkl_replay_path){ 0 };
	WKL_TRY_ALLOC(wkl_array_extend(&path->pools, plan->waits->pools.list.count));
	if (!spans) {
		const struct wkl_plan_thread *own = &plan->threads.items[plan->options.thread];
		uint32_t last = own->first + own->count - 1;

		walker.between_probes = (double)replay->steps.items[last].end / PROBES;
		walk(&walker, last, 1);
	}
	for (size_t i = 0; spans && i < spans->list.count;
	     i += spans->list.count / SAMPLED_SPANS + 1) {
		const struct wkl_span *span = &spans->list.items[i];
		uint32_t last = wkl_plan_step_at(plan, wkl_span_thread(span), span->end);
		int64_t start = wkl_replay_time(replay, wkl_span_opener(span), span->start);

		walker.between_probes =
			MAX((double)(replay->steps.items[last].end - start) *
				    (double)MIN(spans->list.count, SAMPLED_SPANS) / PROBES / 4,
			    1);
		walk(&walker, last, MAX(start, 1));
	}
	WKL_TRY_ALLOC(!walker.failed);
	return NULL;
}

static bool descends_from(const struct wkl_graph *graph, uint32_t thread, uint32_t ancestor)
{
	for (unsigned depth = 0; thread != WKL_IDLE && depth < WKL_LOOK_BACK; depth++) {
		if (graph->threads[thread].pid == graph->threads[ancestor].pid)
			return true;
		thread = graph->threads[thread].parent;
	}
	return false;
}

uint32_t wkl_find_command_thread(const struct wkl_graph *graph)
{
	for (uint32_t i = WKL_IDLE + 1; graph->workload_pid && i < graph->thread_count; i++)
		if (graph->threads[i].tid == graph->workload_pid && !graph->threads[i].host)
			return i;
	return WKL_IDLE;
}

/* Reading the clock leaves no event, so the command's arguments are all that shows a deadline. */
static bool lasts_as_stated(const struct wkl_plan *plan)
{
	const struct wkl_graph *graph = plan->waits->graph;
	struct wkl_window window = plan->options.window;
	uint32_t command = wkl_find_command_thread(graph);
	int64_t stated = graph->stated_length;

	if (!stated || command == WKL_IDLE || graph->threads[command].born == WKL_NO_TIME)
		return false;

	int64_t overrun = graph->threads[command].died - graph->threads[command].born - stated;

	return overrun >= 0 && overrun <= stated / WKL_OVERRUN_DIVISOR + WKL_START_UP_TIME &&
	       (double)(window.to - window.from) >= WKL_TIMEKEEPING_SHARE * (double)stated &&
	       descends_from(graph, plan->options.thread, command);
}

uint32_t wkl_find_timekeeper(const struct wkl_plan *plan)
{
	const struct wkl_graph *graph = plan->waits->graph;
	struct wkl_window window = plan->options.window;
	uint32_t measured = plan->options.thread;
	double least = WKL_TIMEKEEPING_SHARE * (double)(window.to - window.from);

	for (uint32_t i = WKL_IDLE + 1; i < plan->threads.count; i++) {
		const struct wkl_wait *sleep = wkl_wait_before(
			plan->waits, i, window.from + (window.to - window.from) / 2);

		// An alarm ends the sleep of a thread that waits for something else, such as
		// `timeout`.
		if (sleep && sleep->state == WKL_PATH_TIMER && sleep->end <= window.to &&
		    (double)wkl_wait_overlap(sleep, window.from, window.to) >= least &&
		    (descends_from(graph, i, measured) || descends_from(graph, measured, i)))
			return i;
	}
	return WKL_IDLE;
}

/* A long run that ends just after a changed thread of another kind exits, and with no wakeup. */
static const struct wkl_step *find_coincidence(const struct wkl_what_if *what_if,
					       const struct wkl_replay_path *path)
{
	const struct wkl_plan *plan = &what_if->plan;
	const struct wkl_graph *graph = plan->waits->graph;

	WKL_FOR_EACH (index, &path->long_runs) {
		const struct wkl_step *run = &plan->steps.items[*index];

		for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++) {
			const struct wkl_graph_thread *other = &graph->threads[i];

			if (what_if->factors.threads.items[i] != 1 &&
			    plan->threads.items[i].count &&
			    other->pid == graph->threads[run->thread].pid &&
			    wkl_pool_of(plan->waits, i) != wkl_pool_of(plan->waits, run->thread) &&
			    other->died < plan->options.window.to &&
			    ABS(run->end - other->died) <
				    wkl_step_length(run) / WKL_COINCIDENCE_DIVISOR)
				return run;
		}
	}
	return NULL;
}

/* An event loop's requests queue while it does other things, so there is no wait to scale. */
static bool may_hide_queue(const struct wkl_plan *plan)
{
	double overlap = 0, queued = 0;
	int64_t busy_until = plan->options.window.from;

	WKL_FOR_EACH (span, &plan->options.spans->list) {
		overlap += (double)MAX(MIN(busy_until, span->end) - span->start, 0);
		busy_until = MAX(busy_until, span->end);
	}
	WKL_FOR_EACH (step, &plan->steps)
		if (step->cause == WKL_CAUSE_QUEUE && plan->threads.items[step->thread].matters)
			queued += step->scalable;
	return overlap > WKL_HIDDEN_QUEUE_RATIO * queued;
}

static void refuse(struct wkl_estimate *estimate, enum wkl_refusal refusal, uint32_t culprit,
		   double share)
{
	estimate->refusal = refusal;
	estimate->culprit = culprit;
	estimate->culprit_share = share;
}

void wkl_what_if_check(struct wkl_what_if *what_if, const struct wkl_replay_path *path,
		       struct wkl_estimate *estimate)
{
	const struct wkl_factors *factors = &what_if->factors;
	bool changes_sleep = factors->causes[WKL_CAUSE_SLEEP] != 1, changes_tasks = false,
	     changes_waits = false;
	const struct wkl_step *spin;
	uint32_t timekeeper;

	WKL_FOR_EACH (factor, &factors->threads)
		changes_tasks |= *factor != 1;
	for (size_t i = 0; i < WKL_CAUSE_COUNT; i++)
		changes_waits |= factors->causes[i] != 1;
	if (!changes_tasks && !changes_waits)
		return;
	if (path->lost > WKL_MAX_LOST_SHARE * path->length)
		refuse(estimate, WKL_REFUSAL_LOSSES, WKL_IDLE, path->lost / path->length);
	else if (!changes_sleep && !what_if->plan.options.spans &&
		 (timekeeper = wkl_find_timekeeper(&what_if->plan)))
		refuse(estimate, WKL_REFUSAL_FIXED_LENGTH, timekeeper, 1);
	else if (!what_if->plan.options.spans && lasts_as_stated(&what_if->plan))
		refuse(estimate, WKL_REFUSAL_STATED_LENGTH, WKL_IDLE, 1);
	else if (what_if->plan.options.spans && factors->causes[WKL_CAUSE_QUEUE] != 1 &&
		 may_hide_queue(&what_if->plan))
		refuse(estimate, WKL_REFUSAL_HIDDEN_QUEUE, WKL_IDLE, 1);
	else if (path->spinning > WKL_MAX_SPINNING_SHARE * path->length)
		refuse(estimate, WKL_REFUSAL_SPINNING, path->spinner,
		       MIN(path->spinning / path->length, 1));
	else if ((spin = find_coincidence(what_if, path)))
		refuse(estimate, WKL_REFUSAL_SPINNING, spin->thread, 0);
	else if (path->doubtful > WKL_MAX_DOUBTFUL_SHARE * path->length && !changes_sleep &&
		 factors->causes[WKL_CAUSE_UNKNOWN] == 1 && factors->causes[WKL_CAUSE_LOCK] == 1)
		refuse(estimate, WKL_REFUSAL_UNEXPLAINED, path->doubter,
		       path->doubtful / path->length);
}
