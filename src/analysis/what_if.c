#include "analysis/what_if.h"

#include "analysis/replay_heuristics.h"

#include <math.h>

void wkl_what_if_clear(struct wkl_what_if *what_if)
{
	wkl_plan_clear(&what_if->plan);
	wkl_replay_path_clear(&what_if->unchanged_path);
	wkl_replay_path_clear(&what_if->path);
	wkl_array_clear(&what_if->factors.threads);
	wkl_array_clear(&what_if->played_factors.threads);
	wkl_replay_clear(&what_if->replay);
	wkl_durations_clear(&what_if->durations);
}

void wkl_what_if_reset(struct wkl_what_if *what_if)
{
	WKL_FOR_EACH (factor, &what_if->factors.threads)
		*factor = 1;
	for (size_t i = 0; i < WKL_CAUSE_COUNT; i++)
		what_if->factors.causes[i] = 1;
}

void wkl_what_if_scale(struct wkl_what_if *what_if, struct wkl_time_part part, double factor)
{
	if (part.cause != WKL_CAUSE_WORK) {
		what_if->factors.causes[part.cause] *= factor;
		return;
	}
	for (uint32_t i = WKL_IDLE + 1; i < what_if->factors.threads.count; i++)
		if (wkl_pool_of(what_if->plan.waits, i) == part.pool)
			what_if->factors.threads.items[i] *= factor;
}

/* Of @p replay, or of the recording for NULL. A figure is negative if the replay never got there.
 */
static struct wkl_error *measure(struct wkl_what_if *what_if, const struct wkl_replay *replay,
				 struct wkl_figures *figures)
{
	static const unsigned percentiles[] = WKL_FIGURE_PERCENTILES;
	const struct wkl_plan_options *options = &what_if->plan.options;

	*figures = (struct wkl_figures){ .of = { -1, -1 } };
	if (!options->spans) {
		const struct wkl_plan_thread *own = &what_if->plan.threads.items[options->thread];

		figures->of[0] = replay ? replay->steps.items[own->first + own->count - 1].end - 1
					: options->window.to - options->window.from;
		return NULL;
	}
	what_if->durations.small.count = what_if->durations.large.count = 0;
	WKL_FOR_EACH (span, &options->spans->list) {
		int64_t start = replay ? wkl_replay_time(replay, wkl_span_opener(span), span->start)
				       : 1,
			end = replay ? wkl_replay_time(replay, wkl_span_thread(span), span->end)
				     : 1 + wkl_span_duration(span);

		if (!start || !end)
			return NULL;
		WKL_TRY_ALLOC(wkl_durations_add(&what_if->durations, MAX(end - start, 0)));
	}
	for (size_t i = 0; i < WKL_MAX_FIGURES; i++)
		figures->of[i] = wkl_durations_percentile(&what_if->durations, percentiles[i]);
	return NULL;
}

struct crew_speed {
	double running, work_done, first_factor;
	bool is_uneven;
};

/* Workers that take the next job when they are free all finish together, at their mean speed. */
static struct wkl_error *even_out(struct wkl_what_if *what_if, bool every_crew, bool *any)
{
	const struct wkl_plan *plan = &what_if->plan;
	double *factors = what_if->played_factors.threads.items;
	g_autofree struct crew_speed *speeds = wkl_try_new0(struct crew_speed, plan->crews.count);

	WKL_TRY_ALLOC(speeds);
	for (size_t i = 0; i < plan->threads.count; i++) {
		const struct wkl_plan_thread *thread = &plan->threads.items[i];
		struct crew_speed *speed = &speeds[thread->crew];

		if (!thread->running)
			continue;
		speed->is_uneven |= speed->running > 0 && factors[i] != speed->first_factor;
		speed->first_factor = factors[i];
		speed->running += (double)thread->running;
		speed->work_done +=
			factors[i] > 0 ? (double)thread->running / factors[i] : INFINITY;
	}
	for (size_t i = 0; i < plan->threads.count; i++) {
		uint32_t crew = plan->threads.items[i].crew;

		if (crew && speeds[crew].is_uneven &&
		    (every_crew || plan->crews.items[crew].shares_work)) {
			factors[i] = speeds[crew].running / speeds[crew].work_done;
			*any = true;
		}
	}
	return NULL;
}

static struct wkl_error *play(struct wkl_what_if *what_if, enum wkl_plan_reading reading,
			      struct wkl_figures *figures, bool *evens_out)
{
	const struct wkl_factors *wanted = &what_if->factors;
	struct wkl_factors *factors = &what_if->played_factors;
	struct wkl_replay *replay = &what_if->replay;

	memcpy(factors->causes, wanted->causes, sizeof(factors->causes));
	factors->doubtful = 1;
	for (size_t i = 0; i < wanted->threads.count; i++) {
		double factor = factors->threads.items[i] = wanted->threads.items[i];

		if (reading == WKL_READING_LOOSE && ABS(factor - 1) > ABS(factors->doubtful - 1))
			factors->doubtful = factor;
	}
	// A lock that is retried on a timer may be no more than a sleep.
	if (reading == WKL_READING_LOOSE && factors->doubtful == 1)
		factors->doubtful = factors->causes[WKL_CAUSE_SLEEP];
	factors->outsiders = factors->doubtful;
	for (size_t i = 0; reading == WKL_READING_LOOSE && i < WKL_CAUSE_COUNT; i++)
		if (ABS(factors->causes[i] - 1) > ABS(factors->outsiders - 1))
			factors->outsiders = factors->causes[i];
	if (reading != WKL_READING_STRICT)
		WKL_TRY(even_out(what_if, reading == WKL_READING_LOOSE, evens_out));
	replay->reading = reading;
	replay->reorders = what_if->reorders && reading != WKL_READING_STRICT;
	WKL_TRY(wkl_replay_run(replay));
	WKL_TRY(measure(what_if, replay, figures));
	if (figures->of[0] >= 0 || !replay->reorders)
		return NULL;
	// The new order has come to a deadlock, which the recorded one cannot.
	replay->reorders = false;
	WKL_TRY(wkl_replay_run(replay));
	return measure(what_if, replay, figures);
}

static double misfit(const struct wkl_what_if *what_if, size_t figure)
{
	return fabs((double)(what_if->unchanged.of[figure] - what_if->recorded.of[figure])) /
	       (double)MAX(what_if->recorded.of[figure], 1);
}

struct wkl_error *wkl_what_if_open(struct wkl_what_if *what_if, struct wkl_waits *waits,
				   const struct wkl_plan_options *options)
{
	bool evens_out;

	WKL_TRY(wkl_plan_make(&what_if->plan, waits, options));
	WKL_TRY_ALLOC(wkl_array_extend(&what_if->factors.threads, waits->threads.count) &&
		      wkl_array_extend(&what_if->played_factors.threads, waits->threads.count));
	what_if->figure_count = options->spans ? WKL_MAX_FIGURES : 1;
	what_if->replay.plan = &what_if->plan;
	what_if->replay.factors = &what_if->played_factors;
	what_if->reorders = false;
	WKL_FOR_EACH (step, &what_if->plan.steps)
		if ((what_if->reorders = step->kind == WKL_STEP_LOCK || step->kind == WKL_STEP_JOB))
			break;
	wkl_what_if_reset(what_if);
	WKL_TRY(measure(what_if, NULL, &what_if->recorded));
	WKL_TRY(play(what_if, WKL_READING_LIKELY, &what_if->unchanged, &evens_out));
	what_if->reorders = what_if->replay.reorders;
	if (what_if->reorders && misfit(what_if, 0) > WKL_MAX_MISFIT) {
		what_if->reorders = false;
		WKL_TRY(play(what_if, WKL_READING_LIKELY, &what_if->unchanged, &evens_out));
	}
	return wkl_replay_path_find(&what_if->unchanged_path, &what_if->replay);
}

/* A replay that reorders or shares CPUs afresh is a little off, with the change as without it. */
static int64_t calibrated(const struct wkl_what_if *what_if, size_t figure, int64_t played)
{
	int64_t recorded = what_if->recorded.of[figure], unchanged = what_if->unchanged.of[figure];

	// Without reordering, the miss is all in waits for a CPU, and so shrinks with them.
	if (!what_if->reorders && what_if->factors.causes[WKL_CAUSE_CPU] < 1)
		recorded = unchanged + (int64_t)((double)(recorded - unchanged) *
						 what_if->factors.causes[WKL_CAUSE_CPU]);
	if (played == unchanged || unchanged == recorded || !unchanged)
		return played + (recorded - unchanged);
	return (int64_t)MIN((double)played * (double)recorded / (double)unchanged,
			    (double)WKL_MAX_REPLAY_TIME);
}

static void find_next(const struct wkl_replay_path *path, struct wkl_estimate *estimate)
{
	double most = 0;

	for (uint32_t i = 0; i < WKL_CAUSE_COUNT + path->pools.count; i++) {
		struct wkl_time_part part = wkl_time_part_number(i);

		if (i != WKL_CAUSE_WORK && wkl_time_on_path(path, part) > most) {
			most = wkl_time_on_path(path, part);
			estimate->next = part;
			estimate->next_share = most / path->length;
		}
	}
}

struct wkl_error *wkl_what_if_estimate(struct wkl_what_if *what_if, struct wkl_estimate *estimate)
{
	struct wkl_figures played;

	*estimate = (struct wkl_estimate){ 0 };
	wkl_what_if_check(what_if, &what_if->unchanged_path, estimate);
	if (estimate->refusal)
		return NULL;
	WKL_TRY(play(what_if, WKL_READING_LIKELY, &played, &estimate->evens_out));
	if (played.of[0] < 0 || what_if->unchanged.of[0] < 0) {
		estimate->refusal = WKL_REFUSAL_TOO_LONG;
		return NULL;
	}
	for (size_t i = 0; i < what_if->figure_count; i++)
		estimate->likely.of[i] = calibrated(what_if, i, played.of[i]);
	estimate->low = estimate->high = estimate->likely;
	WKL_TRY(wkl_replay_path_find(&what_if->path, &what_if->replay));
	find_next(&what_if->path, estimate);
	return NULL;
}

/* The part of the recording's length that is changed, were it all on the path; at most all. */
static double changed_share(const struct wkl_what_if *what_if)
{
	const struct wkl_plan *plan = &what_if->plan;
	const struct wkl_factors *factors = &what_if->factors;
	double time = 0;

	WKL_FOR_EACH (step, &plan->steps) {
		if (step->kind == WKL_STEP_RUN)
			time += ABS(factors->threads.items[step->thread] - 1) * step->scalable +
				ABS(factors->causes[WKL_CAUSE_CPU] - 1) *
					((double)wkl_step_length(step) - step->scalable);
		else if (plan->threads.items[step->thread].matters)
			time += (ABS(factors->causes[step->cause] - 1) +
				 (step->doubtful ? ABS(factors->causes[WKL_CAUSE_SLEEP] - 1) : 0)) *
				step->scalable;
	}
	return MIN(time / (double)(plan->options.window.to - plan->options.window.from), 1);
}

/* Whether any is above 1, or with a @p sign of -1 below it. */
static bool has_factor_beyond(const struct wkl_factors *factors, int sign)
{
	bool found = false;

	WKL_FOR_EACH (factor, &factors->threads)
		found |= WKL_COMPARE(*factor, 1) == sign;
	for (size_t i = 0; i < WKL_CAUSE_COUNT; i++)
		found |= WKL_COMPARE(factors->causes[i], 1) == sign;
	return found;
}

struct wkl_error *wkl_what_if_bound(struct wkl_what_if *what_if, struct wkl_estimate *estimate)
{
	struct wkl_figures strict = { 0 }, loose = { 0 };
	double changed = changed_share(what_if);
	bool evens_out, slows = has_factor_beyond(&what_if->factors, 1),
			hastens = has_factor_beyond(&what_if->factors, -1);

	if (estimate->refusal)
		return NULL;
	WKL_TRY(play(what_if, WKL_READING_STRICT, &strict, &evens_out));
	if (changed > 0)
		WKL_TRY(play(what_if, WKL_READING_LOOSE, &loose, &evens_out));
	if (strict.of[0] < 0 || (changed > 0 && loose.of[0] < 0)) {
		estimate->refusal = WKL_REFUSAL_TOO_LONG;
		return NULL;
	}
	for (size_t i = 0; i < what_if->figure_count; i++) {
		int64_t likely = estimate->likely.of[i],
			other = changed > 0 ? calibrated(what_if, i, loose.of[i]) : likely;
		double part =
			WKL_MARGIN + WKL_CROWDED_MARGIN * what_if->plan.crowding +
			misfit(what_if, i) +
			(estimate->evens_out || what_if->plan.has_locks ? WKL_REORDERING_MARGIN
									: 0);
		// Even a small change can tip the order of much else.
		int64_t margin = (int64_t)(MIN(part, 1) * sqrt(changed) * (double)likely);

		int64_t low = MIN(MIN(strict.of[i], other), likely),
			high = MAX(MAX(strict.of[i], other), likely);

		// A change that works the wrong way round does so by an accident of order.
		if (!slows && changed > 0)
			low = MIN(low, what_if->recorded.of[i]);
		if (!hastens && changed > 0)
			high = MAX(high, what_if->recorded.of[i]);
		estimate->low.of[i] = MAX(low - margin, 0);
		estimate->high.of[i] = high + margin;
	}
	return NULL;
}
