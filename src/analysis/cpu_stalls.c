#include "analysis/cpu_stalls.h"

#include "analysis/heuristics.h"

#define MOMENTS 256
#define CHECKED_INTERRUPTS 256

/* Whether interrupts come again and again in one run, as ticks do if they are recorded. */
static bool shows_ticks(struct wkl_graph *graph, int cpu)
{
	int64_t later = INT64_MAX;
	unsigned repeats = 0;

	if (!(graph->kinds & (WKL_KIND(TIMER_ENTRY) | WKL_KIND(VECTOR_ENTRY))))
		return false;
	for (unsigned looked = 0; looked < CHECKED_INTERRUPTS && repeats < WKL_MIN_REPEATS;
	     looked++) {
		const struct wkl_pause *pause = wkl_graph_interruption_before(graph, cpu, later);

		if (!pause)
			break;
		repeats += later - pause->start <= WKL_MAX_TICK &&
			   later - pause->start >= WKL_MIN_TICK &&
			   wkl_is_housekeeping(wkl_graph_text(graph, pause->name), 0);
		later = pause->start;
	}
	return repeats >= WKL_MIN_REPEATS;
}

/* How long no interrupt began on the CPU around @p time, within @p span. */
static int64_t silence_around(struct wkl_graph *graph, int cpu, int64_t time,
			      struct wkl_window span)
{
	int64_t end = span.to - time > WKL_MIN_CPU_STALL ? time + WKL_MIN_CPU_STALL : span.to;
	const struct wkl_pause *pause;

	while ((pause = wkl_graph_interruption_before(graph, cpu, end)) && pause->start > time)
		end = pause->start;
	// A device's handler that keeps the ticks out is a cause of its own.
	if (pause && pause->end > time &&
	    !wkl_is_housekeeping(wkl_graph_text(graph, pause->name), 0))
		return 0;
	return end - MAX(span.from, pause ? pause->start : span.from);
}

static void add_moment(const struct wkl_waits *waits, struct wkl_graph *graph,
		       const struct wkl_queueing *queueing, int64_t time,
		       struct wkl_cpu_stalls *stalls)
{
	const struct wkl_cpu_slice *slice =
		queueing->cpu >= 0 ? wkl_graph_slice_before(graph, queueing->cpu, time + 1) : NULL;

	if (!slice || slice->end <= time || slice->end - slice->start < WKL_MIN_CPU_STALL)
		return;

	const struct wkl_cpu_slice run = *slice;
	const struct wkl_text *name = wkl_graph_text(graph, graph->threads[run.thread].name);
	// A lone thread may stop the tick and run on, so only the time with a waiter counts.
	const struct wkl_thread_interval *wait =
		wkl_graph_interval_before(graph, queueing->thread, time + 1);
	struct wkl_window span = { .from = MAX(run.start, wait ? wait->start : time),
				   .to = MIN(run.end, wait ? wait->end : time) };

	if (span.to - span.from < WKL_MIN_CPU_STALL)
		return;
	if (run.thread == WKL_IDLE) {
		stalls->idle += 100.0 / MOMENTS;
	} else if (shows_ticks(graph, queueing->cpu)) {
		if (wkl_is_real_time(run.priority) ||
		    silence_around(graph, queueing->cpu, time, span) < WKL_MIN_CPU_STALL)
			return;
		stalls->stalled += 100.0 / MOMENTS;
		stalls->by_ticks = true;
	} else if (waits->threads.items[run.thread].in_kernel && name &&
		   wkl_runs_briefly(name->bytes) && !wkl_is_real_time(run.priority)) {
		stalls->stalled += 100.0 / MOMENTS;
	} else if (run.priority >= WKL_DEFAULT_PRIORITY &&
		   run.end - run.start >= WKL_MIN_OVERLONG_RUN) {
		stalls->overlong += 100.0 / MOMENTS;
	}
}

struct wkl_cpu_stalls wkl_find_cpu_stalls(const struct wkl_waits *waits, struct wkl_graph *graph,
					  const struct wkl_queueing *queueings, size_t count)
{
	struct wkl_cpu_stalls stalls = { 0 };
	double total = 0, passed = 0;
	unsigned moment = 0;

	for (size_t i = 0; i < count; i++)
		total += (double)(queueings[i].end - queueings[i].start);
	for (const struct wkl_queueing *queueing = queueings; count--; queueing++) {
		double length = (double)(queueing->end - queueing->start);

		for (; moment < MOMENTS; moment++) {
			double offset = total * (moment + 0.5) / MOMENTS - passed;

			if (offset >= length)
				break;
			add_moment(waits, graph, queueing, queueing->start + (int64_t)offset,
				   &stalls);
		}
		passed += length;
	}
	// Once a CPU is known to stall, that is the likeliest reason for the doubtful waits too.
	stalls.stalled = stalls.stalled >= WKL_TELLING_STALLS
				 ? stalls.stalled + stalls.overlong + stalls.idle
				 : 0;
	return stalls;
}
