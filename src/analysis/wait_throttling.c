/*
 * Tells throttling from contention. The kernel shows a throttled thread as preempted and runnable,
 * so the signs are indirect: the CPU has room for it, or its waits end when a quota's period does.
 */

#include "analysis/wait_passes.h"
#include "graph/annotations.h"

struct delay {
	struct wkl_wait *wait;
	uint32_t thread;
	/** Its cgroup's quota, or the limit on real-time threads. */
	uint32_t target;
	bool after_preemption;
	/** The CPU that it queued on was mostly idle; or mostly held by a higher priority. */
	bool had_room, was_outranked;
};

bool wkl_may_have_quota(struct wkl_graph *graph, uint32_t thread)
{
	const struct wkl_annotations *annotations = wkl_graph_annotations(graph);
	const struct wkl_graph_thread *facts = &graph->threads[thread];
	const struct wkl_text *cgroup = wkl_graph_text(graph, facts->cgroup);

	if (cgroup && annotations && annotations->has_snapshots)
		return wkl_graph_limit_reached(graph, facts->host, cgroup, WKL_LIMIT_CPU_MAX);
	return !wkl_is_kernel_thread(graph, facts) && !(cgroup && !strcmp(cgroup->bytes, "/"));
}

const struct wkl_wait *wkl_throttling_in(const struct wkl_waits *waits, uint32_t thread,
					 const struct wkl_thread_interval *delay, int64_t time)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	size_t count = own->is_throttled && delay->end - delay->start >= WKL_MAX_IDLE_EXIT
			       ? wkl_count_before(own->items, own->count, start, time)
			       : 0;
	const struct wkl_wait *wait = count ? &own->items[count - 1] : NULL;

	return wait && wait->end >= time && wait->cause == WKL_CAUSE_QUOTA ? wait : NULL;
}

static void look_at_cpu(struct wkl_waits *waits, struct delay *delay)
{
	struct wkl_graph *graph = waits->graph;
	const struct wkl_wait *wait = delay->wait;
	int64_t time = wait->end, idle = 0, outranked = 0;
	const struct wkl_cpu_slice *slice;

	for (unsigned looked = 0; looked < WKL_LOOK_BACK && wait->cpu >= 0 && time > wait->start &&
				  (slice = wkl_graph_slice_before(graph, wait->cpu, time));
	     looked++) {
		int64_t held = wkl_wait_overlap(wait, slice->start, MIN(slice->end, time));

		idle += slice->thread == WKL_IDLE ? held : 0;
		outranked +=
			slice->thread != WKL_IDLE && slice->priority < wait->priority ? held : 0;
		time = MAX(slice->start, wait->start);
	}
	delay->had_room = idle >= WKL_MAX_IDLE_EXIT && idle > (wait->end - time) / 2;
	delay->was_outranked = outranked > (wait->end - time) / 2;
}

static void throttle(const struct delay *delay, int64_t until, bool seen)
{
	delay->wait->cause = WKL_CAUSE_QUOTA;
	delay->wait->target = delay->target;
	delay->wait->queued_until = until;
	delay->wait->seen = seen;
}

/* The last time within the wait that a quota's period ended, or WKL_NO_TIME. */
static int64_t period_end(struct wkl_waits *waits, const struct delay *delay)
{
	const struct wkl_annotations *annotations = wkl_graph_annotations(waits->graph);
	const struct wkl_period_end *ends = annotations ? annotations->period_ends.items : NULL;
	bool is_real_time = waits->targets.items[delay->target].kind != WKL_TARGET_CPU_MAX;
	size_t count = ends ? wkl_count_before(ends, annotations->period_ends.count, time,
					       delay->wait->end + 1)
			    : 0;

	for (size_t i = count;
	     i-- > count - MIN(count, WKL_LOOK_BACK) && ends[i].time > delay->wait->start;)
		if (ends[i].is_real_time == is_real_time &&
		    ends[i].host == waits->graph->threads[delay->thread].host)
			return ends[i].time;
	return WKL_NO_TIME;
}

static bool can_vote(const struct delay *delay, int64_t period)
{
	return delay->after_preemption && !delay->was_outranked &&
	       wkl_wait_length(delay->wait) >= period / WKL_PHASE_DIVISOR;
}

/* Where in the period most of the long waits end, or -1 if they do not agree. */
static int64_t find_phase(const struct delay *delays, size_t count, int64_t period)
{
	enum {
		BINS = 4 * WKL_PHASE_DIVISOR
	};
	double times[BINS] = { 0 }, total = 0, most = 0;
	int64_t last_ends[BINS] = { 0 };
	unsigned periods[BINS] = { 0 }, best = 0;

	for (const struct delay *delay = delays; delay < delays + count; delay++) {
		unsigned bin = (uint64_t)delay->wait->end % period * BINS / period;

		if (!can_vote(delay, period))
			continue;
		total += (double)wkl_wait_length(delay->wait);
		// A bin stands for the stretch that begins with it.
		for (unsigned i = 0; i <= BINS / WKL_PHASE_DIVISOR; i++) {
			unsigned stretch = (bin + BINS - i) % BINS;

			times[stretch] += (double)wkl_wait_length(delay->wait);
			periods[stretch] += ABS(delay->wait->end - last_ends[stretch]) > period / 2;
			last_ends[stretch] = delay->wait->end;
		}
	}
	for (unsigned bin = 0; bin < BINS; bin++) {
		best = times[bin] > most ? bin : best;
		most = times[best];
	}
	return periods[best] >= WKL_MIN_REPEATS && most > total * WKL_MIN_AGREEMENT
		       ? best * period / BINS
		       : -1;
}

/* All of one target, the latest first. */
static void judge(struct wkl_waits *waits, const struct delay *delays, size_t count)
{
	bool is_cgroup = waits->targets.items[delays->target].kind == WKL_TARGET_CPU_MAX;
	const struct wkl_limit_reached *cgroup = waits->targets.items[delays->target].limit;
	int64_t period = cgroup && cgroup->period ? cgroup->period : WKL_DEFAULT_QUOTA_PERIOD;
	int64_t phase = is_cgroup ? find_phase(delays, count, period) : -1;

	for (const struct delay *delay = delays; delay < delays + count; delay++) {
		int64_t end = delay->wait->end, length = wkl_wait_length(delay->wait);
		int64_t timer = period_end(waits, delay);
		int64_t lag = ((end - phase) % period + period) % period;
		bool stopped = delay->after_preemption && delay->had_room;
		// Anyone's period can end during a wait, but then the wait does not end with it.
		bool released = timer != WKL_NO_TIME && !delay->was_outranked &&
				(cgroup ? end - timer < length / 2
					: end - timer < length / WKL_MAX_IMBALANCE &&
						  (delay->had_room || can_vote(delay, period)));

		if (released)
			throttle(delay, stopped ? end : timer,
				 cgroup || delay->had_room || phase >= 0 ||
					 end - timer < WKL_MAX_IDLE_EXIT);
		else if (stopped || (phase >= 0 && lag <= 2 * period / WKL_PHASE_DIVISOR &&
				     length > lag && !delay->was_outranked &&
				     (delay->had_room || length >= period / WKL_PHASE_DIVISOR)))
			throttle(delay, end, cgroup);
	}
}

static int compare_lengths(const void *a, const void *b)
{
	const struct wkl_wait *first = ((const struct delay *)a)->wait,
			      *second = ((const struct delay *)b)->wait;

	return WKL_COMPARE(wkl_wait_length(second), wkl_wait_length(first))
		       ?: WKL_COMPARE(first, second);
}

/* What the kernel counted as throttling, and no wait has shown, is in the longest that are left. */
static void spend_throttled_time(struct delay *delays, size_t count,
				 const struct wkl_limit_reached *limit)
{
	int64_t left = limit->throttled;

	for (const struct delay *delay = delays; delay < delays + count; delay++)
		left -= MIN(delay->wait->queued_until - delay->wait->start, left);
	qsort(delays, count, sizeof(*delays), compare_lengths);
	for (const struct delay *delay = delays; delay < delays + count; delay++) {
		int64_t length = wkl_wait_length(delay->wait);

		if (delay->wait->cause == WKL_CAUSE_QUOTA || !can_vote(delay, limit->period) ||
		    length / 2 > left)
			continue;
		throttle(delay, delay->wait->end, true);
		left -= MIN(length, left);
	}
}

static uint32_t limit_of(struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait)
{
	if (wkl_is_real_time(wait->priority))
		return wkl_waits_target(
			waits, (struct wkl_target){ .kind = WKL_TARGET_REAL_TIME_LIMIT,
						    .host = waits->graph->threads[thread].host });
	return wkl_cgroup_target(waits, WKL_TARGET_CPU_MAX, thread);
}

WKL_DEFINE_ORDER(compare_ends, struct delay, WKL_FALLING(wait->end) ?: WKL_RISING(wait))

// clang-format off
WKL_DEFINE_ORDER(compare_targets, struct delay,
		 WKL_RISING(target) ?: WKL_FALLING(wait->end) ?: WKL_RISING(wait))
// clang-format on

void wkl_find_throttling(struct wkl_waits *waits)
{
	WKL_ARRAY(struct delay) delays = { 0 };

	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++)
		WKL_FOR_EACH_WAIT (wait, waits, i)
			waits->failed |=
				wait->state == WKL_PATH_RUNNABLE &&
				!wkl_array_append(
					&delays, (struct delay){ .wait = wait,
								 .thread = i,
								 .target = limit_of(waits, i, wait),
								 .after_preemption =
									 wait->after_preemption });
	// Backwards, which is the way that timelines read fastest.
	wkl_array_sort(&delays, compare_ends);
	WKL_FOR_EACH (delay, &delays)
		look_at_cpu(waits, delay);
	wkl_array_sort(&delays, compare_targets);
	for (size_t first = 0, end = 0; first < delays.count; first = end) {
		while (end < delays.count && delays.items[end].target == delays.items[first].target)
			end++;

		const struct wkl_limit_reached *limit =
			waits->targets.items[delays.items[first].target].limit;

		judge(waits, delays.items + first, end - first);
		if (limit)
			spend_throttled_time(delays.items + first, end - first, limit);
	}
	WKL_FOR_EACH (delay, &delays)
		waits->threads.items[delay->thread].is_throttled |=
			delay->wait->cause == WKL_CAUSE_QUOTA;
	wkl_array_clear(&delays);
}
