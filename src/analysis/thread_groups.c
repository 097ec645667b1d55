#include "analysis/thread_groups.h"

bool wkl_is_selected(const struct wkl_selection *selection, struct wkl_graph *graph,
		     uint32_t thread)
{
	struct wkl_identity identity = wkl_graph_identity(graph, thread);

	return wkl_selection_accepts(selection, &identity, thread, wkl_graph_lineage(graph));
}

/* A thread that the trace names early comes before its parent. The order also ends any cycle. */
static bool is_older(const struct wkl_graph_thread *threads, uint32_t a, uint32_t b)
{
	return (WKL_COMPARE(threads[a].born, threads[b].born) ?: WKL_COMPARE(a, b)) < 0;
}

uint32_t wkl_group_representative(const struct wkl_graph *graph, enum wkl_grouping by,
				  uint32_t thread)
{
	const struct wkl_graph_thread *threads = graph->threads;
	uint32_t representative = thread;

	if (by != WKL_BY_PROCESS || threads[thread].pid == WKL_NO_ID)
		return thread;
	// Each thread of a process descends from its leader.
	while (is_older(threads, threads[representative].parent, representative) &&
	       threads[threads[representative].parent].pid == threads[representative].pid &&
	       threads[representative].tid != threads[representative].pid)
		representative = threads[representative].parent;
	return representative;
}

/* Whether @p thread was forked as a process whose pid another one had before. */
static bool reuses_pid(const struct wkl_graph *graph, const struct wkl_graph_thread *thread)
{
	return thread->incarnation && thread->tid == thread->pid && thread->forked &&
	       graph->threads[thread->parent].pid != thread->pid;
}

uint64_t wkl_graph_group_key(const struct wkl_graph *graph, enum wkl_grouping by, uint32_t thread)
{
	const struct wkl_graph_thread *facts = &graph->threads[thread];

	if (by == WKL_BY_PROCESS) {
		uint32_t representative = wkl_group_representative(graph, by, thread);

		if (reuses_pid(graph, &graph->threads[representative]))
			return representative;
	}
	return wkl_group_key(by, thread, facts->host, facts->pid, facts->name);
}
