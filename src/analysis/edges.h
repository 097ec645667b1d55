/**
 * @file
 * The edges of a graph that a window, a selection and a number of hops leave, and their bundles.
 */
#pragma once

#include "analysis/path.h"
#include "base/map.h"
#include "graph/rule_layers.h"
#include "trace/selection.h"

/**
 * An edge is a struct wkl_link. In this layer it is either a segment, from its start to its end, or
 * leads from one segment's thread to the next's. Its label is then the segment's place.
 */
#define WKL_LAYER_PATH WKL_LAYER_COUNT

/** All zeros is empty. */
struct wkl_edges {
	struct wkl_graph *graph;
	struct wkl_window window;
	const struct wkl_selection *selection;
	/** Bits of link layers. */
	unsigned layers;
	/** Bits, by place, of the rules whose links are left out. */
	uint64_t hidden_rules;
	struct wkl_path path;
	/** By thread; empty if no edge is left out for its threads. */
	WKL_ARRAY(uint8_t) marks;
	bool cut_to_hops;
};

void wkl_edges_clear(struct wkl_edges *edges);
/** Starts afresh with the links of these layers. */
struct wkl_error *wkl_edges_choose(struct wkl_edges *edges, struct wkl_graph *graph,
				   unsigned layers, struct wkl_window window,
				   const struct wkl_selection *selection);
/** Keeps the links that are among the first @p hops from @p thread, in either direction. */
struct wkl_error *wkl_edges_cut_to_hops(struct wkl_edges *edges, uint32_t thread, uint64_t hops);

/** Goes through the edges by from_time. */
struct wkl_edge_reader {
	const struct wkl_edges *edges;
	struct wkl_link_reader *links;
	/** The next link, which has yet to be given. */
	const struct wkl_link *link;
	/** Twice the next segment's place, plus one once the edge that leads to it is done. */
	size_t path_place;
	struct wkl_link current;
};

struct wkl_edge_reader wkl_edges_read(const struct wkl_edges *edges);
/** NULL at the end. The result is valid until the next call. */
const struct wkl_link *wkl_edge_reader_next(struct wkl_edge_reader *reader);
void wkl_edge_reader_clear(struct wkl_edge_reader *reader);

/** All edges of one layer from one object to another. */
struct wkl_bundle {
	uint32_t from, to;
	uint8_t layer;
	int64_t count, total;
};

struct wkl_bundles {
	/** The most numerous first. */
	WKL_ARRAY(struct wkl_bundle) list;
};

struct wkl_error *wkl_edges_bundle(const struct wkl_edges *edges, struct wkl_bundles *bundles);
