/**
 * @file
 * What the parts of `wakeline graph` share: the edges that the user's cuts leave (edges.c), and
 * their names and labels (edge_words.c).
 */
#pragma once

#include "analysis/path.h"
#include "base/map.h"
#include "graph/rule_layers.h"
#include "report/with_graph.h"

/**
 * An edge is a struct wkl_link. In this layer it is either a segment, from its start to its end, or
 * leads from one segment's thread to the next's. Its label is then the segment's place.
 */
#define WKL_LAYER_PATH WKL_LAYER_COUNT

/** Set `run`, and zero the rest. */
struct wkl_edges {
	struct wkl_run *run;
	struct wkl_graph *graph;
	/** Bits of link layers. */
	unsigned layers;
	/** Bits, by place, of the rules whose links are left out. */
	uint64_t hidden_rules;
	struct wkl_path path;
	/** By thread; empty if no edge is left out for its threads. */
	WKL_ARRAY(uint8_t) marks;
	bool cut_to_hops;

	/* The words so far. */
	struct wkl_texts texts;
	WKL_ARRAY(struct wkl_object_words) objects[WKL_OBJECT_NAMED + 1];
	struct wkl_map labels;
	bool failed;
};

void wkl_edges_clear(struct wkl_edges *edges);
/** Starts afresh with the links of these layers, within the run's window and selection. */
struct wkl_error *wkl_edges_choose(struct wkl_edges *edges, struct wkl_graph *graph,
				   unsigned layers);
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

/* The texts last as long as the edges and the graph. If memory runs out, `failed` is set. */
struct wkl_object_words {
	/** For programs: "task:412". For people: "chain-A (412)". A thread's name, or NULL. */
	const struct wkl_text *id, *title, *comm;
};

const struct wkl_object_words *wkl_edges_name_slow(struct wkl_edges *edges, uint32_t object);

/** The result is valid until the next call. */
WKL_HOT const struct wkl_object_words *wkl_edges_name(struct wkl_edges *edges, uint32_t object)
{
	const __auto_type known = &edges->objects[wkl_object_kind(object)];
	uint32_t number = wkl_object_number(object);

	return G_LIKELY(number < known->count && known->items[number].id)
		       ? &known->items[number]
		       : wkl_edges_name_slow(edges, object);
}

/** NULL if there is nothing to say. */
const struct wkl_text *wkl_edges_label(struct wkl_edges *edges, const struct wkl_link *edge,
				       bool for_people);
const struct wkl_text *wkl_edges_printf(struct wkl_edges *edges, const char *format, ...)
	G_GNUC_PRINTF(2, 3);
