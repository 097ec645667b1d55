/**
 * @file
 * The pass over a trace that builds its graph.
 */
#pragma once

#include "graph/graph.h"
#include "trace/trace.h"

/** @p rules may be NULL. Adds to @p notes how they fared. */
struct wkl_error *wkl_graph_build(struct wkl_trace *trace, unsigned layers,
				  const struct wkl_rules *rules, GPtrArray *notes,
				  struct wkl_graph **graph);
