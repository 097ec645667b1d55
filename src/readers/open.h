/**
 * @file
 * Opens a trace of any format.
 */
#pragma once

#include "base/pool.h"
#include "event/source.h"

/** Judges a file by its first bytes, which a NUL follows. */
typedef bool wkl_head_test(const uint8_t *head, size_t size);

/**
 * @p path is a file, a folder, or "-" for standard input. @p formats_from may be NULL, and is only
 * used during the call. Messages start with the path. @p holds_counts, if given, recognises
 * perf stat's text, for a better message than "not a trace".
 */
struct wkl_error *wkl_source_open(const char *path, struct wkl_pool *pool,
				  const struct wkl_source *formats_from,
				  wkl_head_test *holds_counts, struct wkl_source **source);
