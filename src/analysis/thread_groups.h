/**
 * @file
 * Which threads are selected, and which share a row under `--by`. Those of two hosts never do.
 */
#pragma once

#include "graph/graph.h"
#include "trace/selection.h"

/** By the thread's last name, so that its whole life is in or out. */
bool wkl_is_selected(const struct wkl_selection *selection, struct wkl_graph *graph,
		     uint32_t thread);

/** The same for a model's threads, settled once. All zeros chooses all. */
struct wkl_chosen {
	WKL_ARRAY(bool) threads;
};

static inline bool wkl_is_chosen(const struct wkl_chosen *chosen, uint32_t thread)
{
	return !chosen->threads.count ||
	       (thread < chosen->threads.count && chosen->threads.items[thread]);
}

/** In the order of the choices of `--by`. A name and a comm are the same. */
enum wkl_grouping {
	WKL_BY_THREAD,
	WKL_BY_PROCESS,
	WKL_BY_NAME,
	WKL_BY_COMM,
	WKL_BY_CGROUP,
	WKL_BY_CPU,
};

/**
 * Threads with equal keys share a row. @p text is the index of the thread's name, or of its cgroup
 * for WKL_BY_CGROUP. A thread whose process is not known stands alone.
 */
static inline uint64_t wkl_group_key(enum wkl_grouping by, uint32_t thread, uint8_t host,
				     int32_t pid, uint32_t text)
{
	if (by > WKL_BY_PROCESS)
		return (uint64_t)host << 33 | text;
	if (by == WKL_BY_THREAD || pid == WKL_NO_ID)
		return thread;
	return (uint64_t)host << 33 | UINT64_C(1) << 32 | (uint32_t)pid;
}

/** The same for a graph's thread. Processes that had one pid in turn get different keys. */
uint64_t wkl_graph_group_key(const struct wkl_graph *graph, enum wkl_grouping by, uint32_t thread);
/** The thread whose name stands for the row that @p thread is in. */
uint32_t wkl_group_representative(const struct wkl_graph *graph, enum wkl_grouping by,
				  uint32_t thread);
