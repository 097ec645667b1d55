/**
 * @file
 * Unpacks zip and tar archives into a tree. A member is named by a path that goes on through the
 * archive's own, as in traces.zip/run/perf.data.
 */
#pragma once

#include "readers/tree.h"

/** Whether a file that starts so is an archive. */
bool wkl_is_archive(const uint8_t *head, size_t size);

/** The length of the part of @p path that names a file, if the rest goes on through it; else 0. */
size_t wkl_archive_prefix(const char *path);

/** The path in a tree of @p name, below @p root, which it cannot leave. A new string. */
char *wkl_member_path(const char *root, const char *name);

/**
 * Fills @p tree with its archive's members, under @p root. Those that are compressed or archives
 * themselves are unpacked in turn, all out of @p allowance. Files outside the path @p wanted may be
 * left out, unless that does not exist.
 */
struct wkl_error *wkl_archive_unpack(struct wkl_tree *tree, const char *root, const char *wanted,
				     uint64_t allowance);

/** Whether @p path is @p folder or lies below it. */
static inline bool wkl_path_is_within(const char *path, const char *folder)
{
	return g_str_has_prefix(path, folder) && strchr("/", path[strlen(folder)]);
}
