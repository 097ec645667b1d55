#include "analysis/finding_holds.h"

#include "analysis/heuristics.h"

#define MOMENTS 16384
#define THREAD_MOMENTS 64

struct queue_sampler {
	wkl_queueing_list *queueings;
	/** The time queued from one sample to the next, or 0 to take all; and how much is to go. */
	int64_t step, to_go;
};

static bool sample_queueing(struct queue_sampler *sampler, struct wkl_queueing queueing)
{
	int64_t length = queueing.end - queueing.start, first = queueing.start;

	if (length <= 0 || !sampler->step)
		return length <= 0 || wkl_array_append(sampler->queueings, queueing);
	for (; sampler->to_go < length; sampler->to_go += sampler->step) {
		queueing.start = first + sampler->to_go;
		queueing.end = queueing.start + 1;
		if (!wkl_array_append(sampler->queueings, queueing))
			return false;
	}
	sampler->to_go -= length;
	return true;
}

static bool sample_delay(struct queue_sampler *sampler, const struct wkl_waits *waits,
			 struct wkl_graph *graph, uint32_t thread,
			 const struct wkl_thread_interval *delay, struct wkl_window window)
{
	int64_t from = MAX(delay->start, window.from), time = MIN(delay->end, window.to);

	// Which queues it was in matters only if a sample falls into it.
	if (time - from <= sampler->to_go && !waits->threads.items[thread].is_throttled) {
		sampler->to_go -= MAX(time - from, 0);
		return true;
	}
	while (time > from) {
		struct wkl_queueing queueing =
			wkl_graph_queueing_before(graph, thread, delay, time);
		const struct wkl_wait *wait = wkl_throttling_in(waits, thread, delay, queueing.end);

		time = queueing.start;
		queueing.start = MAX(queueing.start, wait ? MAX(from, wait->queued_until) : from);
		if (!sample_queueing(sampler, queueing))
			return false;
	}
	return true;
}

static bool sample_thread(struct queue_sampler *sampler, const struct wkl_waits *waits,
			  struct wkl_graph *graph, uint32_t thread,
			  const struct wkl_finding_options *options)
{
	struct wkl_window window = { .from = options->from, .to = options->to };
	struct wkl_interval_range chunk;

	for (int64_t time = window.to;
	     time > window.from && (chunk = wkl_graph_intervals_before(graph, thread, time)).count;
	     time = chunk.items->start)
		for (size_t i = chunk.count; i--;)
			if (chunk.items[i].state == WKL_STATE_RUNNABLE &&
			    !sample_delay(sampler, waits, graph, thread, &chunk.items[i], window))
				return false;
	wkl_graph_release_intervals(graph, thread);
	return true;
}

/* Only the heaviest holders are wanted, and of very many waits, evenly spaced moments tell those.
 */
bool wkl_sample_finding_queueings(const struct wkl_waits *waits, struct wkl_graph *graph,
				  const struct wkl_finding_options *options,
				  const struct wkl_finding *finding, struct wkl_share_range shares,
				  wkl_queueing_list *queueings)
{
	struct queue_sampler sampler = { .queueings = queueings,
					 .step = finding->waits > MOMENTS
							 ? finding->blocking / MOMENTS
							 : 0 };

	WKL_FOR_EACH (share, &shares)
		if ((share == shares.items || share[-1].thread != share->thread) &&
		    !sample_thread(&sampler, waits, graph, share->thread, options))
			return false;
	return true;
}

/* Of the thread's host. */
static unsigned count_idle_cpus(struct wkl_graph *graph, uint32_t thread, int64_t time,
				unsigned enough)
{
	unsigned count = 0;

	for (int cpu = 0; cpu < (int)graph->cpu_count && count < enough; cpu++) {
		const struct wkl_cpu_slice *slice =
			wkl_host_of_cpu(&graph->hosts, cpu) == graph->threads[thread].host
				? wkl_graph_slice_before(graph, cpu, time)
				: NULL;

		count += slice && slice->end >= time && slice->thread == WKL_IDLE;
	}
	return count;
}

static unsigned count_cpus(const struct wkl_graph *graph, uint32_t thread)
{
	unsigned count = 0;

	for (int cpu = 0; cpu < (int)graph->cpu_count; cpu++)
		count += wkl_host_of_cpu(&graph->hosts, cpu) == graph->threads[thread].host;
	return count;
}

bool wkl_has_spare_cpu(struct wkl_graph *graph, uint32_t thread)
{
	int64_t step = (graph->end - graph->start) / (THREAD_MOMENTS + 1);
	unsigned cpus = count_cpus(graph, thread), idle = 0;

	for (int moment = 1; moment <= THREAD_MOMENTS; moment++)
		idle += count_idle_cpus(graph, thread, graph->start + step * moment, cpus);
	return idle >= (cpus > 1 ? THREAD_MOMENTS : THREAD_MOMENTS / 2);
}

struct moment {
	int64_t time;
	struct wkl_thread_interval interval;
};

/*
 * Those of evenly spread moments at which the thread is in @p state, since every interval against
 * every CPU would take long. Returns how many.
 */
static unsigned find_moments(struct wkl_graph *graph, uint32_t thread, struct wkl_window window,
			     enum wkl_state state, struct moment moments[THREAD_MOMENTS])
{
	const struct wkl_graph_thread *facts = &graph->threads[thread];
	int64_t from = MAX(window.from, facts->born), to = MIN(window.to, facts->died);
	unsigned count = 0;

	for (int moment = 1; moment <= THREAD_MOMENTS; moment++) {
		int64_t time = from + (to - from) / THREAD_MOMENTS * moment;
		const struct wkl_thread_interval *interval =
			wkl_graph_interval_before(graph, thread, time);

		if (interval && interval->end >= time && interval->state == state)
			moments[count++] = (struct moment){ .time = time, .interval = *interval };
	}
	return count;
}

static bool is_nearly_all(unsigned part, unsigned whole)
{
	return part >= WKL_MIN_REPEATS && whole - part <= whole / WKL_MAX_IMBALANCE;
}

bool wkl_waits_behind_its_own(const struct wkl_waits *waits, uint32_t thread,
			      struct wkl_window window)
{
	struct wkl_graph *graph = waits->graph;
	const struct wkl_graph_thread *facts = &graph->threads[thread];
	struct moment moments[THREAD_MOMENTS];
	unsigned count = find_moments(graph, thread, window, WKL_STATE_RUNNABLE, moments), own = 0;

	for (const struct moment *at = moments; at < moments + count; at++) {
		int cpu = wkl_graph_queueing_before(graph, thread, &at->interval, at->time).cpu;
		const struct wkl_cpu_slice *slice =
			cpu >= 0 ? wkl_graph_slice_before(graph, cpu, at->time) : NULL;

		own += slice && slice->end >= at->time && slice->thread != WKL_IDLE &&
		       (wkl_pool_of(waits, slice->thread) == wkl_pool_of(waits, thread) ||
			(facts->pid != WKL_NO_ID &&
			 graph->threads[slice->thread].pid == facts->pid));
	}
	return own >= WKL_MIN_REPEATS && own > count / 2;
}

bool wkl_runs_alone(struct wkl_graph *graph, uint32_t thread, struct wkl_window window)
{
	struct moment moments[THREAD_MOMENTS];
	unsigned count = find_moments(graph, thread, window, WKL_STATE_RUNNING, moments),
		 cpus = count_cpus(graph, thread), alone = 0;

	for (unsigned i = 0; i < count && cpus > 1; i++)
		alone += count_idle_cpus(graph, thread, moments[i].time, cpus) == cpus - 1;
	return is_nearly_all(alone, count);
}

bool wkl_waits_beside_idle_cpu(struct wkl_graph *graph, uint32_t thread,
			       const struct wkl_finding_options *options)
{
	struct wkl_window window = { .from = options->from, .to = options->to };
	struct moment moments[THREAD_MOMENTS];
	unsigned count = find_moments(graph, thread, window, WKL_STATE_RUNNABLE, moments),
		 beside = 0;

	for (const struct moment *at = moments; at < moments + count; at++)
		beside += at->interval.end - at->interval.start > WKL_MAX_BALANCING &&
			  count_idle_cpus(graph, thread, at->time, 1);
	return is_nearly_all(beside, count);
}
