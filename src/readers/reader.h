/**
 * @file
 * What a trace format implements. open.c holds the table of them.
 */
#pragma once

#include "base/file.h"
#include "base/pool.h"
#include "event/source.h"

/** A file or a folder, about to be opened. */
struct wkl_reader_input {
	const char *path;
	bool is_folder;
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

/** Opens `path`. @p damage gets a new clause if a compressed file is cut short. */
struct wkl_error *wkl_reader_input_open(struct wkl_reader_input *input, char **damage);
void wkl_reader_input_clear(struct wkl_reader_input *input);

struct wkl_reader {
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
extern const struct wkl_reader wkl_text_reader;
