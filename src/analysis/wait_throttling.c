/*
 * Tells throttling from contention. The kernel shows a throttled thread as preempted and runnable,
 * so the signs are indirect: the CPU has room for it, or its waits end when a quota's period does.
 */

#include "analysis/wait_passes.h"
#include "base/runs.h"
#include "graph/annotations.h"

struct delay {
	struct wkl_wait *wait;
	/** Copies, since the waits lie far apart. */
	int64_t start, end;
	uint32_t thread;
	/** Its cgroup's quota, or the limit on real-time threads. */
	uint32_t target;
	int16_t cpu, priority;
	bool after_preemption;
	/** The CPU that it queued on mostly had room for it; or was held by a higher priority. */
	bool had_room, was_outranked;
	bool is_throttled;
};

static int64_t length_of(const struct delay *delay)
{
	return delay->end - delay->start;
}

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
	size_t count = own->yields_in_reclaim || (own->is_throttled &&
						  delay->end - delay->start >= WKL_MAX_IDLE_EXIT)
			       ? wkl_count_before(own->items, own->count, start, time)
			       : 0;
	const struct wkl_wait *wait = count ? &own->items[count - 1] : NULL;

	return wait && wait->end >= time && wait->state == WKL_PATH_RUNNABLE &&
			       wait->cause != WKL_CAUSE_CPU
		       ? wait
		       : NULL;
}

/* Only the limit makes a real-time thread give way to an ordinary one. */
static bool leaves_room(const struct wkl_cpu_slice *slice, const struct delay *delay)
{
	return slice->thread == WKL_IDLE ||
	       (delay->after_preemption && wkl_is_real_time(delay->priority) &&
		slice->priority != WKL_NO_PRIORITY && !wkl_is_real_time(slice->priority));
}

static void look_at_cpu(struct wkl_waits *waits, struct delay *delay)
{
	struct wkl_graph *graph = waits->graph;
	int64_t time = delay->end, room = 0, outranked = 0;
	const struct wkl_cpu_slice *slice;

	for (unsigned looked = 0;
	     looked < WKL_LOOK_BACK && delay->cpu >= 0 && time > delay->start &&
	     (slice = wkl_graph_slice_before(graph, delay->cpu, time));
	     looked++) {
		int64_t held = MAX(MIN(slice->end, time) - MAX(slice->start, delay->start), 0);

		room += leaves_room(slice, delay) ? held : 0;
		outranked +=
			slice->thread != WKL_IDLE && slice->priority < delay->priority ? held : 0;
		time = MAX(slice->start, delay->start);
	}
	delay->had_room = room >= WKL_MAX_IDLE_EXIT && room > (delay->end - time) / 2;
	delay->was_outranked = outranked > (delay->end - time) / 2;
}

static void throttle(struct delay *delay, int64_t until, bool seen)
{
	wkl_wait_set_cause(delay->wait, WKL_CAUSE_QUOTA, delay->target, seen);
	delay->wait->queued_until = until;
	delay->is_throttled = true;
}

/* The last time within the wait that a quota's period ended, or WKL_NO_TIME. */
static int64_t period_end(struct wkl_waits *waits, const struct delay *delay)
{
	const struct wkl_annotations *annotations = wkl_graph_annotations(waits->graph);
	const struct wkl_period_end *ends = annotations ? annotations->period_ends.items : NULL;
	bool is_real_time = waits->targets.items[delay->target].kind != WKL_TARGET_CPU_MAX;
	size_t count =
		ends ? wkl_count_before(ends, annotations->period_ends.count, time, delay->end + 1)
		     : 0;

	for (size_t i = count;
	     i-- > count - MIN(count, WKL_LOOK_BACK) && ends[i].time > delay->start;)
		if (ends[i].is_real_time == is_real_time &&
		    ends[i].host == waits->graph->threads[delay->thread].host)
			return ends[i].time;
	return WKL_NO_TIME;
}

static bool can_vote(const struct delay *delay, int64_t period)
{
	return delay->after_preemption && !delay->was_outranked &&
	       length_of(delay) >= period / WKL_PHASE_DIVISOR;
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
		if (!can_vote(delay, period))
			continue;

		unsigned bin = (uint64_t)delay->end % period * BINS / period;

		total += (double)length_of(delay);
		// A bin stands for the stretch that begins with it.
		for (unsigned i = 0; i <= BINS / WKL_PHASE_DIVISOR; i++) {
			unsigned stretch = (bin + BINS - i) % BINS;

			times[stretch] += (double)length_of(delay);
			periods[stretch] += ABS(delay->end - last_ends[stretch]) > period / 2;
			last_ends[stretch] = delay->end;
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
static void judge(struct wkl_waits *waits, struct delay *delays, size_t count)
{
	bool is_cgroup = waits->targets.items[delays->target].kind == WKL_TARGET_CPU_MAX;
	const struct wkl_limit_reached *cgroup = waits->targets.items[delays->target].limit;
	int64_t period = cgroup && cgroup->period ? cgroup->period : WKL_DEFAULT_QUOTA_PERIOD;
	int64_t phase = is_cgroup ? find_phase(delays, count, period) : -1;

	for (struct delay *delay = delays; delay < delays + count; delay++) {
		int64_t end = delay->end, length = length_of(delay);
		int64_t timer = period_end(waits, delay);
		int64_t lag = phase < 0 ? 0 : ((end - phase) % period + period) % period;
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

// clang-format off
WKL_DEFINE_ORDER(compare_lengths, struct delay,
		 WKL_FALLING_BY(length_of) ?: WKL_RISING(thread) ?: WKL_RISING(end))
// clang-format on

/* What the kernel counted as throttling, and no wait has shown, is in the longest that are left. */
static void spend_throttled_time(struct delay *delays, size_t count,
				 const struct wkl_limit_reached *limit)
{
	int64_t left = limit->throttled;

	for (const struct delay *delay = delays; delay < delays + count; delay++)
		left -= MIN(delay->wait->queued_until - delay->start, left);
	qsort(delays, count, sizeof(*delays), compare_lengths);
	for (struct delay *delay = delays; delay < delays + count; delay++) {
		int64_t length = length_of(delay);

		if (delay->is_throttled || !can_vote(delay, limit->period) || length / 2 > left)
			continue;
		throttle(delay, delay->end, true);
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

/** The delays, in groups that workers take whole: by thread, then by CPU, then by target. */
struct groups {
	struct delay *delays;
	/** Where each begins, and how many delays there are. */
	WKL_ARRAY(size_t) firsts;
};

static void groups_clear(struct groups *groups)
{
	g_free(groups->delays);
	wkl_array_clear(&groups->firsts);
}

/* Turns each group's size, which is kept in the place after its own, into its start. */
static bool make_room(struct groups *groups)
{
	size_t *firsts = groups->firsts.items, count = groups->firsts.count;

	for (size_t i = 1; i < count; i++)
		firsts[i] += firsts[i - 1];
	return (groups->delays = wkl_try_new(struct delay, firsts[count - 1] + 1));
}

static void list_delays(struct wkl_waits *waits, void *context, uint32_t thread)
{
	const struct groups *groups = context;
	struct delay *delay = groups->delays + groups->firsts.items[thread + 1];
	uint32_t limits[2] = { 0 };

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		if (wait->cause != WKL_CAUSE_CPU)
			continue;

		uint32_t *limit = &limits[wkl_is_real_time(wait->priority)];

		*limit = *limit ?: limit_of(waits, thread, wait);
		*--delay = (struct delay){ .wait = wait,
					   .start = wait->start,
					   .end = wait->end,
					   .thread = thread,
					   .target = *limit,
					   .cpu = wait->cpu,
					   .priority = wait->priority,
					   .after_preemption = wait->after_preemption };
	}
}

static size_t group_of(const struct delay *delay, bool by_target)
{
	return by_target ? delay->target : (size_t)(delay->cpu + 1);
}

/* Keeps the order within each of @p count new groups. */
static bool regroup(struct groups *groups, size_t count, bool by_target)
{
	size_t total = groups->firsts.items[groups->firsts.count - 1];
	g_autofree struct delay *old = g_steal_pointer(&groups->delays);

	groups->firsts.count = 0;
	if (!wkl_array_extend(&groups->firsts, count + 1))
		return false;

	size_t *firsts = groups->firsts.items;

	for (size_t i = 0; i < total; i++)
		firsts[group_of(&old[i], by_target) + 1]++;
	if (!make_room(groups))
		return false;
	for (size_t i = 0; i < total; i++)
		groups->delays[firsts[group_of(&old[i], by_target)]++] = old[i];
	memmove(firsts + 1, firsts, count * sizeof(*firsts));
	firsts[0] = 0;
	return true;
}

static bool ends_later(const struct delay *a, const struct delay *b)
{
	return (a->end > b->end) | ((a->end == b->end) & (a->thread < b->thread));
}

WKL_DEFINE_RUN_SORT(sort_delays, struct delay, ends_later)

static void look_at_group(struct wkl_waits *waits, void *context, size_t group)
{
	const struct groups *groups = context;
	struct delay *delays = groups->delays + groups->firsts.items[group];
	size_t count = groups->firsts.items[group + 1] - groups->firsts.items[group];

	// Backwards, which is the way that timelines read fastest.
	waits->failed |= !sort_delays(delays, count);
	for (size_t i = 0; i < count; i++)
		look_at_cpu(waits, &delays[i]);
}

static void judge_group(struct wkl_waits *waits, void *context, size_t target)
{
	const struct groups *groups = context;
	struct delay *delays = groups->delays + groups->firsts.items[target];
	size_t count = groups->firsts.items[target + 1] - groups->firsts.items[target];
	const struct wkl_limit_reached *limit = waits->targets.items[target].limit;

	if (!count)
		return;
	waits->failed |= !sort_delays(delays, count);
	judge(waits, delays, count);
	if (limit)
		spend_throttled_time(delays, count, limit);
}

void wkl_find_throttling(struct wkl_waits *waits)
{
	WKL_AUTO_CLEAR(groups) struct groups groups = { 0 };
	size_t cpus = waits->graph->cpu_count + 1, total = 0;

	if (!wkl_array_extend(&groups.firsts, waits->threads.count + 1) || !groups.firsts.items) {
		waits->failed = true;
		return;
	}
	for (size_t i = 0; i < waits->threads.count; i++)
		total += groups.firsts.items[i + 1] = waits->threads.items[i].delay_count;
	if (!total)
		return;
	waits->failed |= !make_room(&groups);
	wkl_for_threads_with(waits, WKL_HAS_DELAYS, list_delays, &groups);
	waits->failed = waits->failed || !regroup(&groups, cpus, false);
	wkl_waits_share(waits, cpus, total, look_at_group, &groups);
	waits->failed = waits->failed || !regroup(&groups, waits->targets.count, true);
	wkl_waits_share(waits, waits->targets.count, total, judge_group, &groups);
	for (size_t i = 0; i < total && !waits->failed; i++)
		if (groups.delays[i].is_throttled)
			waits->threads.items[groups.delays[i].thread].is_throttled = true;
}
