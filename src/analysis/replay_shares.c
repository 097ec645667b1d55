/* Goes through the recording, and finds what share of the CPUs each run would have had in it. */

#include "analysis/replay_passes.h"

static void wkl_agenda_clear(struct wkl_agenda *agenda)
{
	wkl_array_clear(agenda);
}

/* Clocks that count from the plan's start: one run's shares, and the time with CPUs for all. */
struct clocks {
	int64_t shares, uncrowded;
};

static void settle(const struct wkl_plan *plan, struct wkl_step *run, struct clocks passed)
{
	int64_t running = run->share, latency = MAX(passed.uncrowded - running, 0);

	run->share = passed.shares;
	run->scalable = (float)running;
	run->latency = (float)latency;
	run->unused = (float)(passed.shares - (running + latency) * plan->unit) / (float)plan->unit;
}

/* The next step that competes, from @p step on, or NULL. Settles the runs on the way. */
static struct wkl_step *find_competitor(const struct wkl_plan *plan, struct wkl_step *step)
{
	for (; step->kind != WKL_STEP_END && !step->competes; step++)
		if (step->kind == WKL_STEP_RUN)
			settle(plan, step,
			       (struct clocks){ .shares = wkl_step_length(step) * plan->unit,
						.uncrowded = wkl_step_length(step) });
	return step->competes ? step : NULL;
}

struct runner {
	struct clocks since;
	bool is_running;
};

bool wkl_share_cpus(struct wkl_plan *plan)
{
	WKL_AUTO_CLEAR(wkl_agenda) struct wkl_agenda agenda = { 0 };
	g_autofree struct runner *runners = wkl_try_new0(struct runner, plan->threads.count);
	struct wkl_step *steps = plan->steps.items, *run;
	struct clocks clocks = { 0 };
	int64_t now = plan->options.window.from;
	size_t runs = 0;

	if (!runners || !wkl_array_reserve(&agenda, plan->threads.count))
		return false;
	WKL_FOR_EACH (thread, &plan->threads)
		if (thread->count && (run = find_competitor(plan, &steps[thread->first])))
			wkl_agenda_add(&agenda, run[-1].end, run - steps);
	while (agenda.count) {
		int64_t passed = agenda.items->time - now;

		now += passed;
		clocks.shares += passed * wkl_even_share(plan, runs, 1);
		clocks.uncrowded += runs <= plan->cpus ? passed : 0;
		run = &steps[agenda.items->step];

		struct runner *runner = &runners[run->thread];

		if (runner->is_running) {
			settle(plan, run,
			       (struct clocks){ .shares = clocks.shares - runner->since.shares,
						.uncrowded = clocks.uncrowded -
							     runner->since.uncrowded });
			run = find_competitor(plan, run + 1);
			runs--;
		}
		*runner =
			(struct runner){ .since = clocks, .is_running = run && run[-1].end == now };
		runs += runner->is_running;
		if (!run) {
			wkl_agenda_take(&agenda);
			continue;
		}

		struct wkl_due due = { .time = runner->is_running ? run->end : run[-1].end,
				       .step = run - steps };

		wkl_heap_replace_root(agenda.items, agenda.count, due, wkl_is_due_before);
	}
	return true;
}
