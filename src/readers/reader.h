/**
 * @file
 * What a trace format implements. open.c holds the table of them.
 */
#pragma once

#include "base/file.h"
#include "base/pool.h"
#include "event/source.h"
#include "readers/open.h"
#include "readers/tree.h"

/* The files that stand for a whole folder. */
#define WKL_CTF_METADATA_NAME "metadata"
#define WKL_PERF_HEADER_NAME "data"

/** A file or a folder, about to be opened. */
struct wkl_reader_input {
	const char *path;
	bool is_folder;
	/** If the trace is in an archive: its members, and the string that `path` then is. */
	struct wkl_tree *tree;
	char *member_path;
	/** Optional. In an archive, the files that pass it are chosen before any trace. */
	wkl_head_test *prefers;
	/**
	 * Unless it is a folder: the file, already spooled if it was a stream or compressed as a
	 * whole. A reader that keeps it copies the structure and zeroes this one.
	 */
	struct wkl_file file;
	/** The file's first bytes: up to 64 KiB, and a NUL after them. */
	uint8_t *head;
	size_t head_size;
	struct wkl_pool *pool;
	/** A trace of the same kernel that lends its tracepoint formats, or NULL. */
	const struct wkl_source *formats_from;
};

/** Opens `path`. @p damage gets a new clause if a compressed file or an archive is damaged. */
struct wkl_error *wkl_reader_input_open(struct wkl_reader_input *input, char **damage);
struct wkl_error *wkl_reader_input_load_head(struct wkl_reader_input *input);
void wkl_reader_input_clear(struct wkl_reader_input *input);

struct wkl_reader {
	/** Such as "a trace.dat". */
	const char *what;
	/** Judges by content, never by name. */
	bool (*recognises)(const struct wkl_reader_input *input);
	/** Reads the metadata and builds the index. The caller puts the path before any message. */
	struct wkl_error *(*open)(struct wkl_reader_input *input, struct wkl_source **source);
};

/** NULL if none recognises it. */
const struct wkl_reader *wkl_reader_for(const struct wkl_reader_input *input);

extern const struct wkl_reader wkl_ctf_reader;
extern const struct wkl_reader wkl_perf_reader;
extern const struct wkl_reader wkl_trace_dat_reader;
extern const struct wkl_reader wkl_perfetto_reader;
extern const struct wkl_reader wkl_text_reader;
