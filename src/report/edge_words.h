/**
 * @file
 * Names the ends of edges and says what each edge means. Each text is made once.
 */
#pragma once

#include "analysis/edges.h"
#include "report/with_graph.h"

/** Set `run`, and zero the rest. */
struct wkl_named_edges {
	struct wkl_run *run;
	struct wkl_edges chosen;
	struct wkl_texts texts;
	WKL_ARRAY(struct wkl_object_words) objects[WKL_OBJECT_NAMED + 1];
	struct wkl_map labels;
	bool failed;
};

/** Starts afresh with the links of these layers, within the run's window and selection. */
struct wkl_error *wkl_named_edges_choose(struct wkl_named_edges *edges, struct wkl_graph *graph,
					 unsigned layers);
void wkl_named_edges_clear(struct wkl_named_edges *edges);

/* The texts last as long as the edges and the graph. If memory runs out, `failed` is set. */
struct wkl_object_words {
	/** For programs: "task:412". For people: "chain-A (412)". A thread's name, or NULL. */
	const struct wkl_text *id, *title, *comm;
};

const struct wkl_object_words *wkl_edges_name_slow(struct wkl_named_edges *edges, uint32_t object);

/** The result is valid until the next call. */
WKL_HOT const struct wkl_object_words *wkl_edges_name(struct wkl_named_edges *edges,
						      uint32_t object)
{
	const __auto_type known = &edges->objects[wkl_object_kind(object)];
	uint32_t number = wkl_object_number(object);

	return G_LIKELY(number < known->count && known->items[number].id)
		       ? &known->items[number]
		       : wkl_edges_name_slow(edges, object);
}

/** NULL if there is nothing to say. */
const struct wkl_text *wkl_edges_label(struct wkl_named_edges *edges, const struct wkl_link *edge,
				       bool for_people);
const struct wkl_text *wkl_edges_printf(struct wkl_named_edges *edges, const char *format, ...)
	G_GNUC_PRINTF(2, 3);
