/**
 * @file
 * Gets a graph: the saved one that the user named, the cached one, or a new one from the trace.
 */
#pragma once

#include "graph/cache.h"

/** Fill in the first part, and zero the rest. */
struct wkl_graph_order {
	/** A single path may be that of a saved graph. */
	struct wkl_trace_set_options inputs;
	unsigned layers;
	/** A saved graph need not hold `layers`. */
	bool any_layers_do;
	bool needs_cgroups;
	enum wkl_cache_use cache_use;
	/** A new graph is labelled for the cache, but not stored. */
	bool leaves_storing;
	struct wkl_pool *pool;
	/** Optional: a graph that is already open, which counts as saved and stays the caller's. */
	struct wkl_graph *given;
	/** Lends the trace to build from. It sets @p trace if that opens, even if unusable. */
	struct wkl_error *(*open_trace)(void *context, struct wkl_trace **trace);
	void *context;
	/** Gets new strings on how the rules fared. A graph has them among its diagnostics too. */
	GPtrArray *rule_notes;
	/** wkl_failed_allocations(), from before the trace was opened. */
	unsigned failed_allocations;

	struct wkl_graph *graph;
	/** It cannot be built again. */
	bool saved;
	/** NULL if the trace is not to be cached. A new graph is written while it is in use. */
	struct wkl_cache *cache;
	struct wkl_job storing;
	struct wkl_error *store_error;
};

struct wkl_error *wkl_graph_obtain(struct wkl_graph_order *order);
/** Replaces a cached graph that has turned out damaged. */
struct wkl_error *wkl_graph_rebuild(struct wkl_graph_order *order);
/** Waits until a new graph is in the cache. Returns why it is not, if so; the order owns that. */
const struct wkl_error *wkl_graph_await_cache(struct wkl_graph_order *order);
void wkl_graph_order_clear(struct wkl_graph_order *order);
