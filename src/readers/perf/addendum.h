/**
 * @file
 * The snapshot and the names that `wakeline record` puts after the last of perf's own sections.
 * docs/addendum-format.md describes the bytes.
 */
#pragma once

#include "base/file.h"
#include "event/source.h"

/** Either may be NULL. Free the result with g_string_free(). */
GString *wkl_addendum_format(const struct wkl_snapshot *snapshot,
			     const struct wkl_carried_names *names);

/**
 * Sets the source's `snapshot` and `names`, if @p file has an addendum at @p offset. One that
 * cannot be used is left out whole, with a note, since the events do not depend on it.
 */
void wkl_addendum_read(struct wkl_source *source, const struct wkl_file *file, uint64_t offset);
