/**
 * @file
 * Opens a trace of any format.
 */
#pragma once

#include "base/pool.h"
#include "event/source.h"

/**
 * @p path is a file, a folder, or "-" for standard input. @p formats_from may be NULL, and is only
 * used during the call. Messages start with the path.
 */
struct wkl_error *wkl_source_open(const char *path, struct wkl_pool *pool,
				  const struct wkl_source *formats_from,
				  struct wkl_source **source);
