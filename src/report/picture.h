/**
 * @file
 * The seam between `wakeline graph` and the languages that draw: rows, and arrows between them.
 * Texts come from the trace, and whoever draws them escapes them.
 */
#pragma once

#include "base/output.h"
#include "graph/graph.h"

struct wkl_picture_row {
	const struct wkl_text *id, *title;
	/** A thread, and not the idle task, a CPU, an interrupt or a device. */
	bool is_thread;
};

struct wkl_arrow {
	/** Places among the rows. */
	uint32_t from, to;
	/** 0 in a picture by thread. */
	int64_t time;
	/** In a picture by thread: of all the edges that it stands for. */
	int64_t duration, count;
	/** The whole caption. */
	const struct wkl_text *caption;
	/** enum wkl_layer, WKL_LAYER_COUNT for the path, or a rule's. */
	uint8_t layer;
	/** A segment of the path in which its thread does not run. */
	bool waits;
};

struct wkl_picture {
	const struct wkl_text *title;
	/** An arrow stands for all edges between two rows; otherwise for one, in time order. */
	bool by_thread;
	/** In the order that keeps the arrows short. */
	WKL_ARRAY(struct wkl_picture_row) rows;
	WKL_ARRAY(struct wkl_arrow) arrows;
};

/** A language for pictures. */
struct wkl_painter {
	const char *name;
	bool draws_by_thread;
	void (*paint)(const struct wkl_picture *picture, GString *out);
	/** What its usual viewer refuses, in bytes, and what to say then; or 0. */
	size_t viewer_limit;
	const char *beyond_limit;
};

struct wkl_named_edges;

/** Refuses a picture that is too large to read. Its texts belong to @p edges. */
struct wkl_error *wkl_picture_compose(struct wkl_picture *picture, struct wkl_named_edges *edges,
				      bool by_thread);
void wkl_picture_clear(struct wkl_picture *picture);
