/*
 * What a parent needs of its children. It is seen to wait only for those that end late, and one
 * that runs so many at a time takes whichever ends first.
 */

#include "analysis/replay_passes.h"

struct event {
	int64_t time;
	uint32_t parent;
	/** An exit's step, or 0 for a fork. */
	uint32_t step;
};

struct events {
	struct event *items;
	size_t count, capacity;
};

static void events_clear(struct events *events)
{
	wkl_array_clear(events);
}

WKL_DEFINE_ORDER(compare_events, struct event,
		 WKL_RISING(parent) ?: WKL_RISING(time) ?: WKL_RISING(step))

/* Whether a child ended the wait on its way out. */
static bool is_reaping(const struct wkl_plan *plan, const struct wkl_step *step)
{
	const struct wkl_step *source = &plan->steps.items[step->needs[WKL_READING_STRICT]];
	const struct wkl_graph_thread *child = &plan->waits->graph->threads[source->thread];

	if (step->kind != WKL_STEP_WAIT || !source->thread || child->parent != step->thread ||
	    source->end != step->end || wkl_last_step(plan, source->thread)->cut)
		return false;
	for (const struct wkl_step *later = source + 1; later->kind != WKL_STEP_END; later++)
		if (later - source > WKL_LOOK_BACK || later->may_be_idle)
			return false;
	return child->died - step->end <= WKL_MAX_EXIT_TIME;
}

/* Of several wakings by one child, such as that which ends a vfork, the last is its exit. */
static bool find_events(struct wkl_plan *plan, struct events *events)
{
	g_autofree uint32_t *reapings = wkl_try_new0(uint32_t, plan->threads.count);
	struct wkl_step *steps = plan->steps.items;

	if (!reapings)
		return false;
	WKL_FOR_EACH (step, &plan->steps)
		if (step->may_be_idle && is_reaping(plan, step))
			reapings[steps[step->needs[WKL_READING_STRICT]].thread] = step - steps;
	for (uint32_t i = WKL_IDLE + 1; i < plan->threads.count; i++) {
		uint32_t parent = plan->waits->graph->threads[i].parent;

		if (!plan->threads.items[i].count || !plan->threads.items[parent].count)
			continue;

		struct wkl_step *exit = wkl_last_step(plan, i);

		if (!wkl_array_append(
			    events, (struct event){ .time = steps[plan->threads.items[i].first].end,
						    .parent = parent }))
			return false;
		if (exit->cut)
			continue;
		if (reapings[i]) {
			steps[reapings[i]].kind = WKL_STEP_JOIN;
			exit = &steps[steps[reapings[i]].needs[WKL_READING_STRICT]];
		}
		exit->exits = true;
		if (!wkl_array_append(events, (struct event){ .time = exit->end,
							      .parent = parent,
							      .step = exit - steps }))
			return false;
	}
	wkl_array_sort(events, compare_events);
	return true;
}

/* One parent, as its steps and its children's events are gone through together. */
struct family {
	const struct event *next, *end;
	uint32_t first_exit, exits, alive, most_alive;
};

static void pass_events_before(struct family *family, int64_t time)
{
	for (; family->next < family->end && family->next->time < time; family->next++) {
		family->exits += family->next->step > 0;
		family->alive += family->next->step ? -1 : 1;
		family->most_alive = MAX(family->most_alive, family->alive);
	}
}

static void link_reaping(struct wkl_plan *plan, struct family *family, struct wkl_step *step)
{
	uint32_t child = step->needs[WKL_READING_STRICT];

	pass_events_before(family, step[-1].end + 1);

	bool was_full = family->alive == family->most_alive;

	pass_events_before(family, step->end + 1);

	uint32_t any = wkl_any_exits(plan, family->first_exit + family->exits - 1),
		 all = wkl_all_exits(plan, family->first_exit + family->exits - 1);
	bool forks_next = family->next < family->end && !family->next->step;

	if (!family->alive)
		wkl_step_needs(step, all, all, all);
	else if (!forks_next)
		wkl_step_needs(step, all, any, 0);
	else if (was_full)
		wkl_step_needs(step, all, any, any);
	else
		wkl_step_needs(step, all, all, child);
}

static void link_parent(struct wkl_plan *plan, const struct event *first, const struct event *end)
{
	struct family family = { .next = first, .end = end };
	bool reaps = false;

	pass_events_before(&family, INT64_MAX);
	family = (struct family){ .next = first,
				  .end = end,
				  .first_exit = plan->threads.items[first->parent].first_exit,
				  .most_alive = family.most_alive };
	WKL_FOR_EACH (step, WKL_STEPS_OF(plan, first->parent))
		reaps |= step->kind == WKL_STEP_JOIN && wkl_step_length(step);
	WKL_FOR_EACH (step, WKL_STEPS_OF(plan, first->parent)) {
		bool ends = step->kind == WKL_STEP_END && !step->cut;

		if (step->kind == WKL_STEP_JOIN && wkl_step_length(step)) {
			link_reaping(plan, &family, step);
			continue;
		}
		if (!ends && (step->kind != WKL_STEP_JOIN || step->needs[WKL_READING_STRICT]))
			continue;
		// A fork or an exit, before which it may have reaped some without a wait.
		pass_events_before(&family, step->end);
		if (!family.exits)
			continue;

		uint32_t last = family.first_exit + family.exits - 1,
			 all = wkl_all_exits(plan, last),
			 likely = ends || !family.alive ? all : wkl_any_exits(plan, last);

		wkl_step_needs(step, all, ends || reaps ? likely : 0, ends && reaps ? all : 0);
	}
}

bool wkl_link_children(struct wkl_plan *plan)
{
	WKL_AUTO_CLEAR(events) struct events events = { 0 };

	if (!find_events(plan, &events))
		return false;
	plan->first_milestone = plan->steps.count;
	WKL_FOR_EACH (event, &events) {
		struct wkl_plan_thread *parent = &plan->threads.items[event->parent];
		const struct wkl_step milestone = { .end = event->time,
						    .kind = WKL_STEP_MILESTONE };

		if (!event->step)
			continue;
		if (!parent->exit_count++)
			parent->first_exit = plan->exits.count;
		if (!wkl_array_append(&plan->exits, event->step) ||
		    !wkl_array_append(&plan->steps, milestone) ||
		    !wkl_array_append(&plan->steps, milestone))
			return false;
	}
	for (size_t first = 0, end = 0; first < events.count; first = end) {
		while (end < events.count && events.items[end].parent == events.items[first].parent)
			end++;
		link_parent(plan, &events.items[first], &events.items[end]);
	}
	return true;
}
