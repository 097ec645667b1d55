/**
 * @file
 * trace-cmd's trace.dat, as the parts of its reader share it.
 *
 * The file holds ring buffers ("instances"), each with a stream of kernel pages for each CPU. A
 * page decodes alone, so a block is any run of whole pages, or of compressed chunks of them.
 */
#pragma once

#include "base/file.h"
#include "base/pool.h"
#include "event/source.h"
#include "readers/ftrace/clock.h"
#include "readers/thread_names.h"
#include "readers/tracing_data.h"
#include "readers/zstd_frames.h"

enum wkl_dat_compression {
	WKL_DAT_PLAIN,
	WKL_DAT_ZSTD,
	WKL_DAT_ZLIB,
};

/** Ids of version 7's sections. An option of the same id points to each. */
enum wkl_dat_section_id {
	WKL_DAT_OPTIONS = 0,
	WKL_DAT_BUFFER = 3,
	WKL_DAT_HEADERS = 16,
	WKL_DAT_FTRACE_FORMATS,
	WKL_DAT_EVENT_FORMATS,
	WKL_DAT_SYMBOLS,
	WKL_DAT_PRINTK_FORMATS,
	WKL_DAT_THREAD_NAMES,
	WKL_DAT_SECTION_IDS,
};

struct wkl_dat_section {
	/** Of its content. */
	uint64_t offset, size;
	uint16_t id;
	bool compressed;
};

struct wkl_dat_instance {
	/** The top instance is named "". The clock may be NULL. */
	char *name, *clock;
	/** Version 6: where its table of CPUs lies. */
	uint64_t table_offset;
	uint32_t page_size;
	bool compressed;
	/** By a record's `common_type`, below `id_limit`: their count, and their type or 0. */
	_Atomic uint64_t *counts;
	uint16_t *types;
};

struct wkl_dat_stream {
	uint64_t offset, size;
	uint32_t instance, cpu;
	/** The file lacks its end. */
	bool cut;
};

struct wkl_dat_block {
	uint64_t offset;
	uint32_t stored_size, size;
	uint32_t stream;
};

/** What the kernel's `stats` file said of one CPU when recording stopped. */
struct wkl_dat_stats {
	/** Interned with g_intern_string(). */
	const char *instance;
	uint64_t events, overwritten, dropped;
	uint32_t cpu;
};

struct wkl_dat {
	struct wkl_source source;
	struct wkl_file file;
	struct wkl_tracing_data tracing;
	struct wkl_dat_clock clock;
	struct wkl_thread_names names;
	enum wkl_dat_compression compression;
	struct wkl_zstd_contexts *zstd;
	/** The size of the kernel's `long`, which a page's header has one of. */
	uint32_t long_size;
	/** Above every tracepoint's id. */
	uint32_t id_limit;
	WKL_ARRAY(struct wkl_dat_instance) instances;
	WKL_ARRAY(struct wkl_dat_stream) streams;
	/** By stream. Block n of the source is item n - 1, after the names. */
	WKL_ARRAY(struct wkl_dat_block) blocks;
	struct wkl_dat_section symbols_section;
	/** The formats of trace_printk(), loaded if used, and each one's place by address. */
	struct wkl_dat_section printk_section;
	char *printk_formats;
	struct wkl_map printk_places;

	/* What options leave for later steps of opening. */
	uint64_t section_offsets[WKL_DAT_SECTION_IDS];
	bool has_clock_option, has_latency_text, has_copies;
	const char *stats_instance;
	WKL_ARRAY(struct wkl_dat_stats) stats;
};

/** The caller frees it. */
static inline char *wkl_dat_copy_text(struct wkl_cursor text)
{
	return g_strndup(text.size ? (const char *)text.base : "", text.size);
}

/* layout.c */

/** Reads everything but the pages: formats, names, options, and where the streams lie. */
struct wkl_error *wkl_dat_read_layout(struct wkl_dat *dat);

/* options.c */

/** The file's options are `id`, size, data. Unknown ones are ignored. */
struct wkl_error *wkl_dat_read_option(struct wkl_dat *dat, uint16_t id, struct wkl_cursor option);
/** Takes the clock from the text of `trace_clock`, where it is in brackets. */
void wkl_dat_read_clock_name(struct wkl_dat *dat, struct wkl_cursor text);
/** Copies @p name and @p clock. */
struct wkl_error *wkl_dat_add_instance(struct wkl_dat *dat, const char *name, const char *clock,
				       struct wkl_dat_instance instance);
struct wkl_error *wkl_dat_add_stream(struct wkl_dat *dat, struct wkl_dat_stream stream);

/* storage.c */

/** False if the file has no section header at @p offset. */
bool wkl_dat_find_section(const struct wkl_dat *dat, uint64_t offset,
			  struct wkl_dat_section *section);
/** Loads a section's content, unpacked, into memory that the caller frees with g_free(). */
struct wkl_error *wkl_dat_load_section(const struct wkl_dat *dat, struct wkl_dat_section section,
				       uint8_t **bytes, struct wkl_cursor *content);
/** The text of a section that starts with its 32-bit size; empty if it is damaged. Free it. */
char *wkl_dat_load_text(const struct wkl_dat *dat, struct wkl_dat_section section);
/** Adds the blocks of a stream, and corrects its size and `cut` by what the file holds. */
struct wkl_error *wkl_dat_cut_blocks(struct wkl_dat *dat, uint32_t stream);
/** Loads the pages into `buffer->bytes`. Its count is short if a chunk could not be unpacked. */
struct wkl_error *wkl_dat_load_block(const struct wkl_dat *dat, const struct wkl_dat_block *block,
				     struct wkl_event_buffer *buffer);

/* salvage.c */

/** Finds the streams in a buffer's section without their table, which a cut file has lost. */
struct wkl_error *wkl_dat_salvage(struct wkl_dat *dat, struct wkl_dat_section buffer);

/* printk.c */

/** Makes the descriptions of @p type show trace_printk()'s message, and constant strings. */
struct wkl_error *wkl_dat_add_messages(struct wkl_dat *dat, struct wkl_event_type *type);

/* index.c */

/** Walks every page for the blocks' times, the CPUs' extents, the losses and `counts`. */
struct wkl_error *wkl_dat_index(struct wkl_dat *dat, struct wkl_pool *pool);
