/**
 * @file
 * All that panning and zooming read: a series for each row, and one for each pair of rows that a
 * layer joins. It is made from the graph in one pass and then needs the graph no more, so queries
 * of it never take turns. Times count from the start of the trace.
 *
 * Rows are numbered with the graph's threads first, then its CPUs, then the other ends of arrows.
 */
#pragma once

#include "analysis/series.h"
#include "base/pool.h"
#include "graph/cache.h"
#include "trace/trace.h"

#define WKL_OVERVIEW_SLICES 8192

struct wkl_slice {
	/** Summed over the threads. */
	double running, runnable;
	/** The longest wait for a CPU that began here. Its value is the thread. */
	struct wkl_item longest_delay;
};

struct wkl_row_pair {
	uint32_t from, to, layer;
	/** Its place among the series. */
	uint32_t series;
	/** The extent of its arrows. */
	int64_t start, end;
};

/** A row that is neither a thread nor one of the graph's CPUs. */
struct wkl_other_row {
	/** enum wkl_object_kind, and where its name begins among the names. */
	uint32_t kind, name;
};

/** All zeros is empty. */
struct wkl_summary {
	/** Those of the threads and CPUs, by row; then those of the pairs. */
	WKL_ARRAY(struct wkl_series) series;
	/** By layer, then by rows. */
	WKL_ARRAY(struct wkl_row_pair) pairs;
	WKL_ARRAY(struct wkl_other_row) others;
	WKL_ARRAY(char) names;
	/** Equal parts of the whole trace. */
	WKL_ARRAY(struct wkl_slice) slices;
	/** In order, and apart from each other. */
	WKL_ARRAY(struct wkl_item) lost;
	bool may_have_tracks;
	/** If it was built: these hold the series of the threads and CPUs. */
	WKL_ARRAY(struct wkl_slabs) slabs;
	/** If it came from the cache: the mapped file, with every array but that of the series. */
	uint8_t *block;
	size_t block_size;
};

/** Fills `lost`. False if memory ran out. */
bool wkl_summary_take_losses(struct wkl_summary *summary, const struct wkl_graph *graph,
			     const struct wkl_source *source);
/** Fills the other arrays. */
struct wkl_error *wkl_summary_build(struct wkl_graph *graph, struct wkl_pool *pool,
				    struct wkl_progress progress, struct wkl_summary *summary);
void wkl_summary_clear(struct wkl_summary *summary);

/** False, with the summary empty, unless the cache has a whole one for this trace. */
bool wkl_summary_load(const struct wkl_cache *cache, struct wkl_pool *pool,
		      struct wkl_summary *summary);
struct wkl_error *wkl_summary_store(const struct wkl_cache *cache, const struct wkl_graph *graph,
				    struct wkl_summary *summary);

/** At least 1. */
static inline int64_t wkl_graph_duration(const struct wkl_graph *graph)
{
	return graph->start == WKL_NO_TIME ? 1 : MAX(graph->end - graph->start, 1);
}
