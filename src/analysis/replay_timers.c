/* Tells a thread's sleeps apart: those of a set length, those until a periodic tick, and polling.
 */

#include "analysis/replay_passes.h"

#include <math.h>

/* A thread's timers are judged by no more than so many. */
#define MAX_JUDGED 256

struct series {
	int64_t values[MAX_JUDGED];
	size_t count;
};

static int compare_values(const void *a, const void *b)
{
	return WKL_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t median(struct series *series)
{
	qsort(series->values, series->count, sizeof(*series->values), compare_values);
	return series->values[series->count / 2];
}

/* The median distance from the median. It uses the series up. */
static int64_t spread(struct series *series, int64_t middle)
{
	for (size_t i = 0; i < series->count; i++)
		series->values[i] = ABS(series->values[i] - middle);
	return median(series);
}

/* How far it is from a number with two digits and then zeros, such as a programmer picks. */
static double oddness(double duration)
{
	double unit = pow(10, floor(log10(MAX(duration, 1))) - 1);

	return fabs(remainder(duration, unit)) / unit;
}

static bool is_timer(const struct wkl_step *step)
{
	return step->kind == WKL_STEP_WAIT && step->cause == WKL_CAUSE_SLEEP && !step->cut;
}

/* In how many readings, from the strict one on, the thread's timer is periodic. */
static unsigned judge(const struct wkl_plan *plan, uint32_t thread)
{
	struct series lengths, periods;
	const struct wkl_step *last = NULL;
	double slept = 0, paced = 0, elapsed = 0, waited = 0, at_locks = 0;
	size_t timers = 0, wakings = 0;

	lengths.count = periods.count = 0;
	WKL_FOR_EACH (step, WKL_STEPS_OF(plan, thread)) {
		if (step->kind != WKL_STEP_RUN && step->needs[WKL_READING_STRICT]) {
			waited += (double)wkl_step_length(step);
			wakings += step->kind == WKL_STEP_WAIT && step->may_be_idle &&
				   !step->by_kernel;
		}
		timers += is_timer(step);
		if (step->kind == WKL_STEP_LOCK && periods.count < MAX_JUDGED)
			at_locks += (double)wkl_step_length(step);
		if (!is_timer(step) || periods.count == MAX_JUDGED)
			continue;
		if (last) {
			slept += (double)wkl_step_length(step);
			elapsed += (double)(step->end - last->end);
			paced += waited;
			lengths.values[lengths.count++] = wkl_step_length(step);
			periods.values[periods.count++] = step->end - last->end;
		}
		last = step;
		waited = 0;
	}
	if (periods.count + 1 < WKL_MIN_REPEATS)
		return 0;

	int64_t length = median(&lengths), period = median(&periods),
		length_spread = spread(&lengths, length), period_spread = spread(&periods, period);

	if (period_spread > period / WKL_MAX_IMBALANCE ||
	    period_spread > WKL_STEADIER * length_spread)
		return 0;
	// Threads that sleep with a lock held come round in turn, whatever each sleep's length.
	if (at_locks > slept)
		return 0;
	// An event loop that is mostly woken by others only happens to be asleep at its ticks.
	if (timers < wakings / WKL_MAX_IMBALANCE)
		return 1;
	if (length_spread > WKL_STEADIER * period_spread)
		return WKL_READING_COUNT;
	// Other threads can keep it in step too.
	if (paced > slept / WKL_IDLE_DIVISOR)
		return 0;
	return 1 + (oddness(elapsed / (double)periods.count) <
		    MIN(oddness((double)length), WKL_MAX_ODDNESS));
}

/* Between two sleeps it only looked, and woke nobody. */
static bool polls(const struct wkl_step *step)
{
	return step[-1].kind == WKL_STEP_RUN && is_timer(step - 2) &&
	       step[-1].share < wkl_step_length(step) / WKL_GLANCE_DIVISOR;
}

void wkl_link_timers(struct wkl_plan *plan)
{
	for (uint32_t i = WKL_IDLE + 1; i < plan->threads.count; i++) {
		unsigned periodic = judge(plan, i);
		uint32_t first = 0;

		WKL_FOR_EACH (step, WKL_STEPS_OF(plan, i)) {
			if (!is_timer(step))
				continue;
			for (unsigned reading = 0; reading < periodic; reading++)
				step->needs[reading] = first;
			step->scheduled = first && periodic;
			step->doubtful = periodic <= WKL_READING_LIKELY && polls(step);
			first = first ?: step - plan->steps.items;
		}
	}
}
