/**
 * @file
 * The pass over a trace that gives a graph the layers of the user's rules.
 */
#pragma once

#include "graph/build.h"
#include "rules/rules.h"
#include "trace/trace.h"

/**
 * As wkl_trace_replay() into @p builder, with the matches of @p rules, which may be NULL, and the
 * spans of markers. Adds to @p notes how the rules fared.
 */
struct wkl_error *wkl_trace_replay_rules(struct wkl_trace *trace,
					 const struct wkl_model_options *options,
					 const struct wkl_rules *rules,
					 struct wkl_graph_builder *builder, GPtrArray *notes,
					 struct wkl_model **model);
