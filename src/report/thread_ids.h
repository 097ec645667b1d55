/**
 * @file
 * The numbers by which the tables of an export refer to threads.
 */
#pragma once

#include "graph/graph.h"
#include "report/report.h"

/** The cell of a WKL_THREAD_ID_COLUMN, for any of the graph's objects. */
WKL_HOT int64_t wkl_exported_thread_id(const struct wkl_run *run, const struct wkl_graph *graph,
				       uint32_t object)
{
	const struct wkl_map *ids = run->request->thread_ids;

	if (!ids || wkl_object_kind(object) != WKL_OBJECT_THREAD || object == WKL_IDLE)
		return WKL_ABSENT;

	const struct wkl_graph_thread *thread = &graph->threads[object];

	return wkl_thread_id_cell(
		wkl_map_get(ids, wkl_thread_key(thread->host, thread->tid, thread->incarnation)));
}
