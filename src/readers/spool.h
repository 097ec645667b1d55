/**
 * @file
 * Turns streams and compressed data into unnamed temporary files, so that readers can read
 * anything at offsets, from several threads and more than once.
 */
#pragma once

#include "readers/spool_writer.h"

#include <zstd.h>

/** The reason in a clause on damage, if the data ends too soon. */
#define WKL_CUT_SHORT "it is cut short"

/** Refuses @p size bytes of content from @p packed_size bytes, if no real trace packs that well. */
struct wkl_error *wkl_check_expansion(uint64_t packed_size, uint64_t size);
/** How much content may come of @p packed_size bytes, through any number of wrappers. */
uint64_t wkl_allowance_for(uint64_t packed_size);
/** Takes @p size bytes from such an allowance, or refuses them. */
struct wkl_error *wkl_spend(uint64_t *allowance, uint64_t size);

/** Copies @p fd, to its end, into a new spool. The caller clears @p spool even on failure. */
struct wkl_error *wkl_spool_stream(int fd, struct wkl_file *spool);

/** Whether a file that starts so is compressed as a whole: with zstd, gzip, xz, bzip2 or lz4. */
bool wkl_is_compressed(const uint8_t *head, size_t size);
/**
 * Appends the content of such a file to @p spool, out of @p allowance. If it is cut short or
 * damaged, that is what came before, and @p damage says so. @p pool may be NULL.
 */
struct wkl_error *wkl_spool_content(const struct wkl_file *file, struct wkl_file *spool,
				    struct wkl_pool *pool, uint64_t *allowance, char **damage);
/** If @p file is such a file, replaces it with a spool of its content. */
struct wkl_error *wkl_spool_decompress(struct wkl_file *file, struct wkl_pool *pool, char **damage);

/** A zstd stream that is decompressed into a spool piece by piece. Set `writer`; zero the rest. */
struct wkl_zstd_unpacker {
	struct wkl_spool_writer *writer;
	ZSTD_DStream *stream;
	uint64_t packed_size, content_size;
	/** Optional. The content comes out of it. */
	uint64_t *allowance;
	bool inside_frame;
	/** zstd's reason for giving up, or NULL. Later pieces are then ignored. */
	const char *fault;
};

struct wkl_error *wkl_zstd_unpacker_feed(struct wkl_zstd_unpacker *unpacker, const void *bytes,
					 size_t size);
void wkl_zstd_unpacker_clear(struct wkl_zstd_unpacker *unpacker);
