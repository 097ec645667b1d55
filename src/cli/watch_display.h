/**
 * @file
 * Shows what a watch finds: in place on a terminal, as lines, or as lines of JSON.
 */
#pragma once

#include "watch/options.h"

/** Set all but `rows`. */
struct wkl_watch_display {
	struct wkl_output *output;
	bool as_json, is_terminal, redraws;
	/** The rows that the last interval took, which the next one replaces. */
	unsigned rows;
};

struct wkl_watch_observer wkl_watch_display_observer(struct wkl_watch_display *display);
