/**
 * @file
 * Reads a file's entries through libarchive, which is loaded on first use.
 */
#pragma once

#include "base/file.h"

/** All zeros is a closed one. It must not move once it is open. */
struct wkl_unpacker {
	struct archive *archive;
	struct archive_entry *entry;
	struct wkl_file file;
	uint64_t offset;
	uint8_t *piece;
	/** Why `file` could not be read. */
	struct wkl_error *error;
	/** Nothing more can be read. */
	bool has_ended;
	/** Why the last call could not read all that it should have, or NULL. */
	char *fault;
};

struct wkl_entry {
	/** NULL after the last entry. The texts last until the next. */
	const char *name;
	/** From the entry's folder, and from the archive's top; or NULL. */
	const char *symbolic_link, *hard_link;
	bool is_file, is_encrypted;
	/** The content is this part of the archive, which may be cut short of it. */
	bool is_in_place;
	uint64_t offset, size;
};

/**
 * Opens a zip or tar archive or, if @p is_wrapper, the one entry of an xz, bzip2 or lz4 file.
 * @p file must stay open. The caller clears @p unpacker even on failure.
 */
struct wkl_error *wkl_unpacker_open(struct wkl_unpacker *unpacker, const struct wkl_file *file,
				    bool is_wrapper);
/** Passes over entries whose headers are damaged. */
struct wkl_error *wkl_unpacker_next(struct wkl_unpacker *unpacker, struct wkl_entry *entry);
/** Appends the entry's content to @p spool, as far as it can be read, out of @p allowance. */
struct wkl_error *wkl_unpacker_copy(struct wkl_unpacker *unpacker, struct wkl_file *spool,
				    uint64_t *allowance);
void wkl_unpacker_clear(struct wkl_unpacker *unpacker);
