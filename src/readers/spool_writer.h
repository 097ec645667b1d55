/**
 * @file
 * Appends to a spool on a worker, while the next piece is unpacked: the two take about as long.
 */
#pragma once

#include "base/file.h"
#include "base/pool.h"

struct wkl_spool_writer {
	struct wkl_job job;
	/* Set these, and zero the rest. Without a pool, the caller's thread writes. */
	struct wkl_file *spool;
	struct wkl_pool *pool;

	/** The caller fills `piece` from `used` on, and adds to that. */
	uint8_t *piece;
	size_t used;
	/* The job's. */
	uint8_t *written;
	size_t written_size;
	struct wkl_error *error;
};

/** Makes room for @p size bytes in the piece. The size must be the same each time. */
struct wkl_error *wkl_spool_writer_make_room(struct wkl_spool_writer *writer, size_t size);
/** Writes what is left. Until then, the spool must not be touched. */
struct wkl_error *wkl_spool_writer_finish(struct wkl_spool_writer *writer);
void wkl_spool_writer_clear(struct wkl_spool_writer *writer);
