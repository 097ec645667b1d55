#include "analysis/worst_instance.h"

#include "analysis/wait_passes.h"

/* So many of a thread's longest waits are walked, to see whom each was for. */
#define WALKED_WAITS 256

static struct wkl_window cut(struct wkl_window limit, int64_t start, int64_t end)
{
	return (struct wkl_window){ .from = MAX(start, limit.from), .to = MIN(end, limit.to) };
}

static int64_t length_of(struct wkl_window window)
{
	return window.to - window.from;
}

static struct wkl_window life_of(const struct wkl_graph *graph, uint32_t thread,
				 struct wkl_window limit)
{
	return cut(limit, graph->threads[thread].born, graph->threads[thread].died);
}

/* One that counts by itself, which @p counts says of @p worst, goes before any that does not. */
static void find_longest_activity(struct wkl_waits *waits, const struct wkl_finding *finding,
				  uint32_t thread, struct wkl_window limit,
				  struct wkl_instance *worst, bool *counts)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	const struct wkl_thread_interval *interval;

	for (int64_t time = limit.to; time > limit.from && (interval = wkl_graph_interval_before(
								    waits->graph, thread, time));) {
		const struct wkl_wait *wait = wkl_wait_before(waits, thread, interval->start);

		if (*counts && time - interval->start <= length_of(worst->window) &&
		    !(wait && wait->retried)) {
			time = interval->start;
			continue;
		}

		struct wkl_activity activity = wkl_activity_before(waits, thread, time);
		struct wkl_window window = cut(limit, activity.began, time);
		bool holds_up = activity.holds_up && !own->in_kernel && !own->records;

		if (!activity.follows && activity.cause == finding->cause &&
		    activity.target == finding->target &&
		    (WKL_COMPARE(holds_up, *counts)
			     ?: WKL_COMPARE(length_of(window), length_of(worst->window))) > 0) {
			*worst = (struct wkl_instance){ .thread = thread, .window = window };
			*counts = holds_up;
		}
		time = activity.start;
	}
	wkl_graph_release_intervals(waits->graph, thread);
}

/* The longest first; the rest of @p longest stays empty. */
static void find_longest_waits(const struct wkl_waits *waits, uint32_t thread,
			       struct wkl_window limit, struct wkl_window *longest)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		struct wkl_window window = cut(limit, wait->start, wait->end);
		size_t place = WALKED_WAITS - 1;

		if (!wait->holds_up || wait->waker == WKL_IDLE ||
		    length_of(window) <= length_of(longest[place]))
			continue;
		for (; place && length_of(longest[place - 1]) < length_of(window); place--)
			longest[place] = longest[place - 1];
		longest[place] = window;
	}
}

static bool shows_cause(const struct wkl_segment *segment, enum wkl_wait_cause cause)
{
	if (cause == WKL_CAUSE_SLEEP)
		return segment->state == WKL_PATH_TIMER || segment->state == WKL_PATH_INTERRUPT;
	return cause != WKL_CAUSE_WORK || segment->state == WKL_PATH_RUNNING;
}

/** A stretch of a path, and by how much a finding's time there exceeds all other. */
struct lead {
	struct wkl_window window;
	int64_t time;
};

/* The whole of @p wait if the finding has most of it, and else the part where it leads by most. */
static struct lead find_lead(const struct wkl_waits *waits, const struct wkl_path *path,
			     struct wkl_window wait, uint32_t awaited, enum wkl_wait_cause cause)
{
	struct lead best = { 0 }, current = { 0 };
	int64_t whole = 0;

	WKL_FOR_EACH (segment, &path->segments) {
		bool is_of_finding =
			wkl_pool_of(waits, segment->thread) == wkl_pool_of(waits, awaited) &&
			shows_cause(segment, cause);
		int64_t change = (is_of_finding ? 1 : -1) * (segment->end - segment->start);

		if (current.time <= 0)
			current = (struct lead){ .window.from = segment->start };
		current.window.to = segment->end;
		current.time += change;
		whole += change;
		if (current.time > best.time)
			best = current;
	}
	if (whole > 0)
		best.window = wait;
	return best;
}

/* The chief waiter's wait in which time in the pool of @p awaited leads by most. */
static struct wkl_error *find_costliest_wait(struct wkl_waits *waits,
					     const struct wkl_explained_finding *row,
					     uint32_t awaited, struct wkl_window limit,
					     struct wkl_instance *worst)
{
	WKL_AUTO_CLEAR(wkl_path) struct wkl_path path = { .retries = wkl_waits_retries(waits) };
	struct wkl_window longest[WALKED_WAITS] = { 0 };
	uint32_t waiter = row->explanation.waiters.thread;
	int64_t most = 0;

	find_longest_waits(waits, waiter, limit, longest);
	for (size_t i = 0; i < WALKED_WAITS && length_of(longest[i]) > most; i++) {
		WKL_TRY(wkl_path_walk(waits->graph, waiter, longest[i].from, longest[i].to,
				      WKL_WALK_DEFAULT, &path));

		struct lead lead =
			find_lead(waits, &path, longest[i], awaited, row->finding->cause);

		if (lead.time > most)
			*worst = (struct wkl_instance){ .thread = waiter, .window = lead.window };
		most = MAX(most, lead.time);
	}
	return NULL;
}

struct wkl_error *wkl_find_worst_instance(const struct wkl_findings *findings,
					  struct wkl_waits *waits, struct wkl_window limit,
					  const struct wkl_explained_finding *row,
					  struct wkl_instance *instance)
{
	const struct wkl_finding *finding = row->finding;
	const struct wkl_explanation *explanation = &row->explanation;
	bool is_own_doing = finding->cause == WKL_CAUSE_WORK || finding->cause == WKL_CAUSE_SLEEP;
	uint32_t awaited = is_own_doing ? explanation->holders.thread : explanation->helpers.thread;
	uint32_t waiter = explanation->waiters.thread, last = WKL_IDLE;
	bool counts = false;

	*instance = (struct wkl_instance){ 0 };
	if (awaited == WKL_IDLE) {
		struct wkl_share_range shares = wkl_shares_of(findings, finding);

		WKL_FOR_EACH (share, &shares)
			if (share->kind == WKL_SHARE_WAIT && share->thread != last)
				find_longest_activity(waits, finding, last = share->thread, limit,
						      instance, &counts);
	} else if (!finding->is_commands_own) {
		WKL_TRY(find_costliest_wait(waits, row, awaited, limit, instance));
	}
	instance->focus = instance->window;
	if (instance->thread != WKL_IDLE || waiter == WKL_IDLE ||
	    length_of(life_of(waits->graph, waiter, limit)) <= 0)
		return NULL;
	// No one wait stands for it, so the waiter's whole path does.
	instance->thread = waiter;
	instance->window = life_of(waits->graph, waiter, limit);
	instance->focus = life_of(waits->graph, awaited ?: waiter, instance->window);
	if (length_of(instance->focus) <= 0)
		instance->focus = instance->window;
	return NULL;
}
