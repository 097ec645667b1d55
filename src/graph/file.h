/**
 * @file
 * A graph as a file, for the cache and for `graph --save`. docs/graph-format.md has the bytes.
 */
#pragma once

#include "base/file.h"
#include "base/output.h"
#include "graph/graph.h"

/** The layers must all come from one build or one file. */
struct wkl_error *wkl_graph_write(struct wkl_graph *graph, unsigned layers,
				  struct wkl_output *output);
/** Of the layers' records alone, in bytes. */
uint64_t wkl_graph_stored_size(const struct wkl_graph *graph, unsigned layers);

bool wkl_graph_file_recognised(const struct wkl_file *file);
/** Reads the index, and keeps its own handle on the file for the rest. Errors do not name it. */
struct wkl_error *wkl_graph_read(const struct wkl_file *file, struct wkl_graph **graph);
struct wkl_error *wkl_graph_damage_error(void);

/** Moves the layers of @p other into @p graph. False if their threads differ, or memory ran out. */
bool wkl_graph_absorb(struct wkl_graph *graph, struct wkl_graph *other);
