/**
 * @file
 * How a graph holds its layers, for the files of this folder. docs/graph-format.md has the bytes.
 *
 * A part is one layer, or the timelines. It has lines: one for a layer of links, or one for each
 * thread and then each CPU, with pauses one more for each CPU and each host, and with annotations
 * four more for each thread. A line is a series of
 * chunks in time order, each of which decodes on its own. The bytes are in memory if the graph was
 * just built, and otherwise stay in its file.
 */
#pragma once

#include "base/file.h"
#include "graph/annotations.h"
#include "graph/varint.h"

#define WKL_TIMELINE_PART WKL_LAYER_COUNT
#define WKL_RULE_PART WKL_FIRST_RULE_LAYER
#define WKL_GRAPH_PART_COUNT (WKL_RULE_PART + 1)
/** No record is longer, with the bytes that its last number touches. */
#define WKL_RECORD_ROOM (1 + 11 * WKL_VARINT_ROOM)
#define WKL_CHECKSUM_SIZE 8
/** The size of a huge page. */
#define WKL_SLAB_SIZE ((size_t)2 << 20)

/* The first byte of an interval: its state, its finish and two flags. */
#define WKL_INTERVAL_FIELD_BITS 3
#define WKL_INTERVAL_FIELD_MASK 7
#define WKL_INTERVAL_MOVED 0x40
#define WKL_INTERVAL_DETACHED 0x80
/* A waker's first number: its kind, a flag, and its thread. */
#define WKL_WAKER_HAS_MORE 8
#define WKL_WAKER_THREAD_SHIFT 4
/* In place of a kind: the thread is the relay, and the waker itself follows. */
#define WKL_WAKER_RELAYED 7
/* In place of a kind: the network, after the sleeper has sent something. */
#define WKL_WAKER_ANSWER 6
/* A slice's first number: two flags, and its thread. */
#define WKL_SLICE_DETACHED 1
#define WKL_SLICE_NEW_PRIORITY 2
#define WKL_SLICE_THREAD_SHIFT 2
/* A larger count would not leave the record within WKL_RECORD_ROOM. */
#define WKL_MAX_WORK_COUNT 0x1p49
/* An object is stored with its kind in the low bits, which keeps it short. */
#define WKL_OBJECT_KIND_BITS (32 - WKL_OBJECT_BITS)

/* From version 3 on, an uninterruptible sleep that outlasts the trace has the disk that owes it. */
WKL_HOT bool wkl_interval_has_waker(unsigned state, unsigned finish, bool of_open_sleeps)
{
	if (G_UNLIKELY(finish == WKL_TRANSITION_TRACE))
		return of_open_sleeps && state == WKL_STATE_UNINTERRUPTIBLE;
	return finish == WKL_TRANSITION_WAKEUP && state != WKL_STATE_RUNNING &&
	       state != WKL_STATE_RUNNABLE;
}

struct wkl_chunk {
	/** When its first record starts. */
	int64_t time;
	uint64_t offset;
	uint32_t line;
	/** Of its records. */
	uint16_t size, count;
};

struct wkl_graph_part {
	/** By line, then time. */
	WKL_ARRAY(struct wkl_chunk) chunks;
	/** Each line's first chunk, and the number of chunks. */
	WKL_ARRAY(uint32_t) firsts;
	/** The bytes in memory, of which `used` are taken or skipped. No chunk spans two slabs. */
	WKL_ARRAY(uint8_t *) slabs;
	uint64_t used;
	/** Not open if the bytes are in memory. */
	struct wkl_file file;
	/** Ties the chunks' checksums to the file's index. */
	uint64_t seed;
	/** The graph's index for each text of the part's own file; empty if they are the same. */
	WKL_ARRAY(uint32_t) texts;
	/** Of the timelines, or NULL. */
	struct wkl_annotations *annotations;
	/** Timelines from files before version 3 have neither lines of queues nor names. */
	bool has_queues;
	struct wkl_name_history names;
	bool has_pauses;
	/** The Binder transactions that had to queue, as they were received. */
	WKL_ARRAY(struct wkl_cause) transactions;
};

/** The decoded chunk of one timeline, and the place in it of the last answer. */
struct wkl_timeline_cursor;

struct wkl_graph_store {
	struct wkl_graph graph;
	WKL_ARRAY(struct wkl_graph_thread) threads;
	struct wkl_texts texts;
	struct wkl_graph_part parts[WKL_GRAPH_PART_COUNT];
	/** By line; NULL until it is read. */
	WKL_ARRAY(struct wkl_timeline_cursor *) cursors;
	/** By receiver, then time; `has_causes` once a path has asked for them. */
	WKL_ARRAY(struct wkl_cause) causes;
	bool has_causes;
	/** Holds the chunk that was last read from a file. */
	uint8_t *buffer;
	/** It owns only its cursors, its causes and its buffer. */
	bool is_twin;
};

static inline struct wkl_graph_store *wkl_store_of(const struct wkl_graph *graph)
{
	return (struct wkl_graph_store *)graph;
}

static inline bool wkl_has_link_part(unsigned layers, unsigned part)
{
	return (layers & ~WKL_TIMELINES) >> part & 1;
}

struct wkl_graph_store *wkl_store_new(void);
void wkl_graph_part_clear(struct wkl_graph_part *part);

static inline uint8_t *wkl_slab_bytes(const struct wkl_graph_part *part, uint64_t offset)
{
	return part->slabs.items[offset / WKL_SLAB_SIZE] + offset % WKL_SLAB_SIZE;
}

enum wkl_annotation_line {
	WKL_STACKS_LINE,
	WKL_WORK_LINE,
	/* Only with evidence. */
	WKL_SLEEP_LINE,
	WKL_SAMPLE_LINE,
	WKL_ANNOTATION_LINES,
};

/** Where the pauses of a CPU lie among the timelines. Hosts are numbered on from the CPUs. */
static inline size_t wkl_pause_line(const struct wkl_graph_store *store, size_t place)
{
	return store->threads.count + store->graph.cpu_count + place;
}

static inline size_t wkl_pause_line_count(const struct wkl_graph_store *store)
{
	return store->parts[WKL_TIMELINE_PART].has_pauses
		       ? store->graph.cpu_count + MAX(store->graph.hosts.list.count, 1)
		       : 0;
}

static inline size_t wkl_annotation_line_count(const struct wkl_graph_store *store)
{
	const struct wkl_annotations *annotations = store->parts[WKL_TIMELINE_PART].annotations;

	return !annotations ? 0 : annotations->has_evidence ? WKL_ANNOTATION_LINES : WKL_SLEEP_LINE;
}

/** Where a thread's annotations lie among the timelines. */
static inline size_t wkl_annotation_line(const struct wkl_graph_store *store, size_t thread,
					 enum wkl_annotation_line kind)
{
	return wkl_pause_line(store, wkl_pause_line_count(store)) +
	       thread * wkl_annotation_line_count(store) + kind;
}

/** Where the queues that a thread left lie among the timelines. */
static inline size_t wkl_queue_line(const struct wkl_graph_store *store, size_t thread)
{
	return wkl_annotation_line(store, store->threads.count, 0) + thread;
}

static inline size_t wkl_store_line_count(const struct wkl_graph_store *store, unsigned part)
{
	if (part != WKL_TIMELINE_PART)
		return 1;
	return wkl_queue_line(store, store->parts[part].has_queues ? store->threads.count : 0);
}

uint64_t wkl_chunk_checksum(const uint8_t *bytes, size_t size, uint64_t seed, uint64_t offset);

/**
 * Reads and checks a chunk. WKL_RECORD_ROOM bytes can be read after it, and it lasts until the next
 * call. NULL, with the graph marked as damaged, if that fails.
 */
const uint8_t *wkl_store_fetch(struct wkl_graph_store *store, const struct wkl_graph_part *part,
			       const struct wkl_chunk *chunk);

/** How many of the line's chunks start before @p time. */
size_t wkl_chunks_before(const struct wkl_graph_part *part, size_t line, int64_t time);

/** Checks what is decoded from a chunk. A fault sticks, and its value reads as 0. */
struct wkl_decoder {
	const uint8_t *at, *end;
	/** How far the records have come, and the latest time that they may reach. */
	int64_t time, limit;
	bool bad;
};

struct wkl_decoder wkl_decoder_over(struct wkl_graph_store *store,
				    const struct wkl_graph_part *part,
				    const struct wkl_chunk *chunk);

WKL_HOT uint64_t wkl_decoder_check(struct wkl_decoder *decoder, uint64_t number, uint64_t bound)
{
	if (G_LIKELY(number < bound))
		return number;
	decoder->bad = true;
	return 0;
}

/** The next number, which must be less than @p bound. */
WKL_HOT uint64_t wkl_decoder_take(struct wkl_decoder *decoder, uint64_t bound)
{
	return wkl_decoder_check(decoder, wkl_take_varint(&decoder->at), bound);
}

/** Moves the time on by the next number, and returns it. */
WKL_HOT int64_t wkl_decoder_advance(struct wkl_decoder *decoder)
{
	return decoder->time +=
	       (int64_t)wkl_decoder_take(decoder, (uint64_t)(decoder->limit - decoder->time) + 1);
}

/** The graph's index for a text's number in a part. */
WKL_HOT uint32_t wkl_decoder_text(struct wkl_decoder *decoder, const struct wkl_graph_store *store,
				  const struct wkl_graph_part *part, uint64_t number)
{
	if (part->texts.count)
		return part->texts.items[wkl_decoder_check(decoder, number, part->texts.count)];
	return wkl_decoder_check(decoder, number, store->texts.all.count);
}

/** Whether another record may be read. */
WKL_HOT bool wkl_decoder_has_more(struct wkl_decoder *decoder)
{
	decoder->bad |= decoder->at >= decoder->end;
	return !decoder->bad;
}
