/**
 * @file
 * A row of records: a file's, or the content of the compressed records among those.
 *
 * perf compresses a file as one zstd frame, which can only be read from its start, so that content
 * goes to a spool. If each compressed record is a small frame of its own, as `wakeline record`
 * writes them, each read unpacks what it needs instead. That is quicker, and any thread can do it.
 */
#pragma once

#include "base/array.h"
#include "base/file.h"
#include "base/pool.h"
#include "readers/zstd_frames.h"

#define WKL_PERF_MAX_FRAME_CONTENT ((size_t)128 * 1024)

struct wkl_perf_span {
	uint64_t offset, size;
};

struct wkl_perf_compressed {
	struct wkl_perf_span record;
	/** Where its content ends in the stream, if it is a frame of its own. */
	uint64_t content_end;
};

struct wkl_perf_stream {
	/** While there are `frames`, it borrows the descriptor of the file that has them. */
	struct wkl_file file;
	WKL_ARRAY(struct wkl_perf_compressed) frames;
	/** For the frames; borrowed. */
	struct wkl_zstd_contexts *zstd;
	uint64_t start, end;
	/** Its name in messages, and for decompressed content that of its file, borrowed. */
	char *label;
	const char *file_label;
};

struct wkl_perf;

struct wkl_error *wkl_perf_stream_read(const struct wkl_perf_stream *stream, uint64_t offset,
				       uint8_t *bytes, size_t size);
/** The same, into memory that the caller frees with g_free(), even on failure. */
struct wkl_error *wkl_perf_stream_load(const struct wkl_perf_stream *stream,
				       struct wkl_perf_span span, uint8_t **bytes);
/** The first place from @p offset on at which a frame ends; or the end of the stream. */
uint64_t wkl_perf_stream_frame_end(const struct wkl_perf_stream *stream, uint64_t offset);
/** Replaces `frames`, which may be any compressed records, with a spool of their content. */
struct wkl_error *wkl_perf_stream_spool(struct wkl_perf_stream *stream, struct wkl_perf *perf,
					struct wkl_pool *pool);
void wkl_perf_stream_clear(struct wkl_perf_stream *stream);

/** The size of a compressed record's content, if it is a small frame of its own; otherwise 0. */
size_t wkl_perf_frame_content_size(const uint8_t *record, size_t size);
