/**
 * @file
 * Input files, read at offsets so that many threads can share one. Nothing is mapped: a file that
 * shrinks while it is read gives an error, not a signal.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

/** All zeros is a closed file. */
struct wkl_file {
	uint64_t size;
	int fd;
	bool open, watched;
	/** If watched: when it was last written, and a hash of a few parts. */
	int64_t modified;
	uint64_t fingerprint;
	/** Where it starts in the descriptor's file, if it is a part of that. */
	uint64_t base;
};

/** Opens a regular file. The message does not name it. */
struct wkl_error *wkl_file_open(struct wkl_file *file, const char *path);
/** Makes reads fail once the file is overwritten, since it is read twice. It may still grow. */
struct wkl_error *wkl_file_watch(struct wkl_file *file);
/** Creates an empty file with no name in the temporary folder. */
struct wkl_error *wkl_file_open_spool(struct wkl_file *file);
/** The same, but the caller unlinks @p path, and frees it even on failure. */
struct wkl_error *wkl_file_open_named_spool(struct wkl_file *file, char **path);
void wkl_file_clear(struct wkl_file *file);
/** As much of that range as @p file has. It borrows the descriptor, so it is never cleared. */
struct wkl_file wkl_file_part(const struct wkl_file *file, uint64_t offset, uint64_t size);
/** Opens the same bytes again, with a descriptor of their own and unwatched. */
struct wkl_error *wkl_file_duplicate(const struct wkl_file *file, struct wkl_file *copy);

/** Reads exactly @p size bytes. */
struct wkl_error *wkl_file_read(const struct wkl_file *file, uint64_t offset, void *bytes,
				size_t size);
/** Reads @p size bytes, and a NUL after them, into memory that the caller frees with g_free(). */
struct wkl_error *wkl_file_load(const struct wkl_file *file, uint64_t offset, uint64_t size,
				uint8_t **bytes);
/** Adds to the end of a spool. */
struct wkl_error *wkl_file_append(struct wkl_file *file, const void *bytes, size_t size);
struct wkl_error *wkl_file_append_zeros(struct wkl_file *file, uint64_t size);

static inline bool wkl_file_holds(const struct wkl_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset;
}

/** Writes everything. Returns 0 or an errno value. */
int wkl_write_all(int fd, const void *bytes, size_t size);
/** The names that match and are not hidden, in natural order. Sets errno, to 0 on success. */
GPtrArray *wkl_list_folder(const char *folder, const char *glob);
