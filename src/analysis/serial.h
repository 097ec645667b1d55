/**
 * @file
 * The stretches of a path in which nothing ran beside it, to a thousandth of its length.
 */
#pragma once

#include "analysis/path.h"

struct wkl_serial_stretch {
	struct wkl_window window;
	/** Those with most of the path's time in it. */
	uint32_t thread;
	enum wkl_path_state state;
};

/** All zeros is empty. */
struct wkl_serial {
	WKL_ARRAY(struct wkl_serial_stretch) stretches;
};

/** Starts afresh. The path must not be empty. */
struct wkl_error *wkl_serial_find(struct wkl_serial *serial, struct wkl_graph *graph,
				  const struct wkl_path *path);
