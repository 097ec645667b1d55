/*
 * Tells which of the longest delays were throttling. That takes all of a cgroup's waits, and so a
 * second pass, which is made only if one of them could have been.
 */

#include "analysis/heuristics.h"
#include "commands/latency/latency.h"
#include "graph/annotations.h"
#include "graph/obtain.h"
#include "kernel/heuristics.h"

const struct wkl_snapshot *wkl_latency_snapshot(const struct wkl_latency *latency, uint32_t thread)
{
	const struct wkl_source *source = latency->run->trace->source;

	if (!wkl_hosts_are_several(&source->hosts) && source->snapshot)
		return source->snapshot;
	WKL_FOR_EACH (type, &source->types)
		if ((*type)->host == latency->model->threads.items[thread].host &&
		    (*type)->source->snapshot)
			return (*type)->source->snapshot;
	return NULL;
}

static bool shows_throttling(const struct wkl_snapshot *snapshot)
{
	WKL_FOR_EACH (cgroup, &snapshot->cgroups)
		if (cgroup->counters[WKL_CGROUP_THROTTLES])
			return true;
	return false;
}

static bool could_be_throttling(const struct wkl_latency *latency,
				const struct wkl_long_delay *delay)
{
	const struct wkl_text *cgroup = latency->model->threads.items[delay->wait.thread].cgroup;
	int64_t length = wkl_delay_length(delay);
	bool is_real_time = wkl_is_real_time(delay->priority);

	if (length < WKL_MAX_IDLE_EXIT ||
	    (delay->hold.kind == WKL_HOLD_THREAD && delay->hold.priority < delay->priority &&
	     delay->hold.time > length / 2))
		return false;
	if (is_real_time || !cgroup)
		return delay->hold.kind == WKL_HOLD_IDLE || length <= WKL_MAX_QUOTA_PERIOD;

	const struct wkl_snapshot *snapshot = wkl_latency_snapshot(latency, delay->wait.thread);

	return snapshot ? shows_throttling(snapshot) : strcmp(cgroup->bytes, "/") != 0;
}

static struct wkl_error *lend_trace(void *run, struct wkl_trace **trace)
{
	*trace = ((struct wkl_run *)run)->trace;
	return NULL;
}

struct wkl_error *wkl_latency_find_throttling(struct wkl_latency *latency,
					      struct wkl_throttling *checks)
{
	const struct wkl_worst *worst = &latency->accounts.worst;
	struct wkl_run *run = latency->run;
	bool is_possible = false;

	for (size_t i = 0; i < worst->delays.count; i++) {
		const struct wkl_queueing *wait = &worst->delays.items[i].wait;

		checks[i] =
			(struct wkl_throttling){ .thread = wait->thread,
						 .wait = { .from = wait->start, .to = wait->end } };
		is_possible = is_possible || could_be_throttling(latency, &worst->delays.items[i]);
	}
	if (!is_possible)
		return NULL;

	g_autoptr(GPtrArray) notes = g_ptr_array_new();
	WKL_AUTO_CLEAR(wkl_graph_order)
	struct wkl_graph_order order = { .layers = WKL_TIMELINES,
					 .pool = run->request->pool,
					 .open_trace = lend_trace,
					 .context = run,
					 .failed_allocations = wkl_failed_allocations(),
					 .rule_notes = notes };

	WKL_TRY(wkl_graph_rebuild(&order));
	WKL_TRY(wkl_check_for_throttling(order.graph, checks, worst->delays.count,
					 &latency->arena));
	WKL_TRY_ALLOC(!order.graph->out_of_memory);
	return NULL;
}
