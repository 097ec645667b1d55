/* Halves each pool's running and each cause's waits in turn, and slows those that gain nothing. */

#include "analysis/replay_heuristics.h"
#include "analysis/what_if.h"

/* All replays together take no more steps than this, unless there are only the fewest replays. */
#define MAX_STEPS 12000000
#define FEWEST_REPLAYS 6
#define SLACK_TRIES 4

struct trier {
	struct wkl_what_if *what_if;
	size_t replays_left;
};

void wkl_gains_clear(struct wkl_gains *gains)
{
	wkl_array_clear(&gains->list);
}

static void add_time(struct wkl_gain *gain, double time)
{
	gain->time = (int64_t)MIN((double)gain->time + time, (double)WKL_MAX_REPLAY_TIME);
	gain->longest = MAX(gain->longest, (int64_t)time);
}

static void add_thread(struct wkl_gains *gains, const struct wkl_plan *plan, uint32_t thread)
{
	const struct wkl_plan_thread *own = &plan->threads.items[thread];
	double causes[WKL_CAUSE_COUNT] = { 0 };

	for (uint32_t i = 0; i < own->count; i++) {
		const struct wkl_step *step = &plan->steps.items[own->first + i];

		if (step->kind == WKL_STEP_RUN)
			causes[WKL_CAUSE_CPU] +=
				MAX((double)wkl_step_length(step) - step->scalable, 0);
		else if (!step->scheduled && (!step->cut || thread == plan->options.thread))
			causes[step->cause] += step->scalable;
		// A packet's way from its sender.
		if ((step->kind == WKL_STEP_WAIT || step->kind == WKL_STEP_JOB) &&
		    !step->scheduled && step->needs[WKL_READING_STRICT] && wkl_step_length(step))
			causes[WKL_CAUSE_NETWORK] +=
				(double)(step->end -
					 plan->steps.items[step->needs[WKL_READING_STRICT]].end);
	}
	for (size_t i = 0; i < WKL_CAUSE_COUNT; i++)
		if (i != WKL_CAUSE_WORK && i != WKL_CAUSE_UNKNOWN)
			add_time(&gains->list.items[i], causes[i]);
	add_time(&gains->list.items[WKL_CAUSE_COUNT + wkl_pool_of(plan->waits, thread)],
		 (double)own->running);
}

WKL_DEFINE_ORDER(compare_gains, struct wkl_gain,
		 WKL_FALLING(gain.of[0]) ?: WKL_FALLING(gain.of[1]) ?: WKL_FALLING(on_path) ?:
		 WKL_FALLING(time) ?: WKL_RISING(part.cause) ?: WKL_RISING(part.pool))

static bool list_parts(struct wkl_gains *gains, const struct wkl_what_if *what_if)
{
	const struct wkl_plan *plan = &what_if->plan;
	size_t kept = 0;

	if (!wkl_array_extend(&gains->list, WKL_CAUSE_COUNT + plan->waits->pools.list.count))
		return false;
	for (uint32_t i = WKL_IDLE + 1; i < plan->threads.count; i++)
		if (plan->threads.items[i].matters)
			add_thread(gains, plan, i);
	for (uint32_t i = 0; i < gains->list.count; i++) {
		struct wkl_gain gain = gains->list.items[i];

		gain.part = wkl_time_part_number(i);
		gain.on_path = wkl_time_on_path(&what_if->unchanged_path, gain.part);
		if ((double)gain.time > WKL_NEGLIGIBLE_SHARE * (double)what_if->recorded.of[0])
			gains->list.items[kept++] = gain;
	}
	gains->list.count = kept;
	wkl_array_sort(&gains->list, compare_gains);
	return true;
}

static struct wkl_error *try(struct trier *trier, struct wkl_time_part part, double factor,
			     struct wkl_estimate *estimate)
{
	trier->replays_left--;
	wkl_what_if_reset(trier->what_if);
	wkl_what_if_scale(trier->what_if, part, factor);
	return wkl_what_if_estimate(trier->what_if, estimate);
}

/*
 * Slows the part until it is sure to be on the path. The path then tells how fast the length grows
 * with it, which leads back to where it began to.
 */
static struct wkl_error *find_slack(struct trier *trier, struct wkl_gain *gain)
{
	struct wkl_what_if *what_if = trier->what_if;
	double length = (double)what_if->recorded.of[0],
	       factor = 1 + 2 * length / (double)gain->longest;

	for (unsigned i = 0; i < SLACK_TRIES && trier->replays_left; i++) {
		struct wkl_estimate estimate;

		WKL_TRY(try(trier, gain->part, factor, &estimate));

		double cost = (double)estimate.likely.of[0] - length;

		// With no cost even at first, nothing waits for it.
		if (estimate.refusal || (!i && cost <= WKL_NEGLIGIBLE_SHARE * length))
			return NULL;
		if (cost > WKL_NEGLIGIBLE_SHARE * length) {
			double on_path = wkl_time_on_path(&what_if->path, gain->part);

			factor = cost < on_path ? MAX(factor * (1 - cost / on_path), 1) : 1;
		}
		if (factor == 1 || cost <= WKL_NEGLIGIBLE_SHARE * length) {
			gain->slack = (int64_t)MIN((factor - 1) * (double)gain->time,
						   (double)WKL_MAX_REPLAY_TIME);
			gain->has_slack = true;
			return NULL;
		}
	}
	return NULL;
}

struct wkl_error *wkl_gains_find(struct wkl_gains *gains, struct wkl_what_if *what_if,
				 bool tries_all)
{
	struct trier trier = {
		.what_if = what_if,
		.replays_left =
			tries_all ? SIZE_MAX
				  : MAX(MAX_STEPS / what_if->plan.steps.count, FEWEST_REPLAYS),
	};

	WKL_TRY_ALLOC(list_parts(gains, what_if));
	WKL_FOR_EACH (gain, &gains->list) {
		struct wkl_estimate estimate;

		gains->untried += !trier.replays_left;
		if (!trier.replays_left)
			continue;
		WKL_TRY(try(&trier, gain->part, 0.5, &estimate));
		if (estimate.refusal && !gains->refused.refusal)
			gains->refused = estimate;
		gain->has_gain = !estimate.refusal;
		for (size_t i = 0; gain->has_gain && i < what_if->figure_count; i++)
			gain->gain.of[i] = what_if->recorded.of[i] - estimate.likely.of[i];
		gain->has_slack = (double)gain->gain.of[0] >
				  WKL_NEGLIGIBLE_SHARE * (double)what_if->recorded.of[0];
	}
	WKL_FOR_EACH (gain, &gains->list)
		if (gain->has_gain && !gain->has_slack && !what_if->plan.options.spans)
			WKL_TRY(find_slack(&trier, gain));
	wkl_array_sort(&gains->list, compare_gains);
	return NULL;
}
