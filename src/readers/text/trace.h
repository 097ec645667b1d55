/**
 * @file
 * A text trace, as the parts of its reader share it.
 *
 * The file is cut into blocks between events. Indexing reads each line's columns, and decoding
 * reads them again along with the payloads that are subscribed to.
 */
#pragma once

#include "base/pool.h"
#include "readers/text/scanner.h"
#include "readers/text/types.h"
#include "readers/thread_names.h"

struct wkl_text_block {
	uint64_t offset;
	/** Counted from 1. */
	uint64_t first_line;
	uint32_t size;
};

struct wkl_text_trace {
	struct wkl_source source;
	struct wkl_file file;
	enum wkl_dialect dialect;
	GHashTable *grammars;
	struct wkl_text_types types;
	struct wkl_thread_names names;
	/** Block n of the source is item n - 1, after the names. */
	WKL_ARRAY(struct wkl_text_block) blocks;
	/** How many events the header says were written and are not there. */
	uint64_t overwritten;
	/** Its flags column is filler, so dots there do not show a thread's own context. */
	bool has_mock_flags;
};

static inline struct wkl_error *wkl_text_scan(const struct wkl_text_trace *trace, uint64_t offset,
					      size_t size, struct wkl_event_buffer *buffer,
					      struct wkl_scanner *scanner)
{
	*scanner = (struct wkl_scanner){ .dialect = trace->dialect, .grammars = trace->grammars };
	return wkl_scanner_load(scanner, &trace->file, offset, size, buffer);
}

/** The start of a line, for a message. The caller frees it. */
static inline char *wkl_text_excerpt(const struct wkl_line *line)
{
	const char *start = MIN(line->start + strspn(line->start, " \t"), line->end);

	return g_strndup(start, MIN(line->end - start, 120));
}

/* index.c */

/** Finds the blocks, types, names, extents and losses. */
struct wkl_error *wkl_text_index(struct wkl_text_trace *trace, struct wkl_pool *pool);

/* decode.c */

struct wkl_error *wkl_text_decode(const struct wkl_source *source, size_t number,
				  struct wkl_event_buffer *buffer);

/* misprints.c */

/** Refuses text that was printed, or later changed, in a way that would give wrong results. */
struct wkl_error *wkl_text_check_printing(const struct wkl_text_trace *trace);
/** Once it is indexed, sets `missing_formats` if its switches have no fields. */
void wkl_text_check_switches(struct wkl_source *source);

/* scope.c */

/** Sets the facts on scope and losses for the text of `perf script`, once it is indexed. */
void wkl_text_judge_scope(struct wkl_source *source);

/* unwrap.c */

/** Whether a file that starts so may be text in another encoding, or inside another format. */
bool wkl_text_is_wrapped(const uint8_t *head, size_t size);
/** Replaces @p file with a spool of that text, and names the wrapping. */
struct wkl_error *wkl_text_unwrap(struct wkl_text_trace *trace, const uint8_t *head, size_t size,
				  const char **wrapping);
