/**
 * @file
 * Gives a graph its annotations, in the pass that builds it.
 */
#pragma once

#include "graph/build.h"
#include "trace/trace.h"

struct wkl_annotator;

/** Subscribes, so make the model first. Sets nothing if the trace has nothing to add. */
struct wkl_error *wkl_annotator_new(const struct wkl_trace *trace,
				    struct wkl_graph_builder *builder,
				    struct wkl_observer *observer,
				    struct wkl_annotator **annotator);
void wkl_annotator_free(struct wkl_annotator *annotator);
WKL_DEFINE_AUTO(wkl_annotator)

/** After the pass, and before the builder finishes. */
struct wkl_error *wkl_annotator_finish(struct wkl_annotator *annotator,
				       const struct wkl_model *model);
