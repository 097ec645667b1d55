#include "analysis/finding_holds.h"

#include "analysis/heuristics.h"

#define MOMENTS 16384
#define IDLE_MOMENTS 64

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

static bool has_idle_cpu(struct wkl_graph *graph, unsigned host, int64_t time)
{
	for (int cpu = 0; cpu < (int)graph->cpu_count; cpu++) {
		const struct wkl_cpu_slice *slice =
			wkl_host_of_cpu(&graph->hosts, cpu) == host
				? wkl_graph_slice_before(graph, cpu, time)
				: NULL;

		if (slice && slice->end >= time && slice->thread == WKL_IDLE)
			return true;
	}
	return false;
}

/* Looks at evenly spread moments, since every wait against every CPU would take long. */
bool wkl_waits_beside_idle_cpu(struct wkl_graph *graph, uint32_t thread,
			       const struct wkl_finding_options *options)
{
	const struct wkl_graph_thread *facts = &graph->threads[thread];
	int64_t from = MAX(options->from, facts->born), to = MIN(options->to, facts->died);
	unsigned waiting = 0, beside = 0;

	for (int moment = 1; moment <= IDLE_MOMENTS; moment++) {
		int64_t time = from + (to - from) / IDLE_MOMENTS * moment;
		const struct wkl_thread_interval *interval =
			wkl_graph_interval_before(graph, thread, time);

		if (!interval || interval->end < time || interval->state != WKL_STATE_RUNNABLE)
			continue;
		waiting++;
		beside += interval->end - interval->start > WKL_MAX_BALANCING &&
			  has_idle_cpu(graph, facts->host, time);
	}
	return beside >= WKL_MIN_REPEATS && waiting - beside <= waiting / WKL_MAX_IMBALANCE;
}
