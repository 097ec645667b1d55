/**
 * @file
 * Takes in perf's pipe format as it comes, keeps its latest records, and knows up to when it has
 * those of every CPU. Any window of them can be written as an ordinary perf.data: a clip.
 */
#pragma once

#include "base/pool.h"
#include "watch/heading.h"
#include "watch/ledger.h"
#include "watch/ring.h"

struct wkl_feed_loss {
	/** The times of the CPU's records before and after it. */
	int64_t start, end;
	int32_t cpu;
	uint64_t count;
	GBytes *record;
};

/** Set `pool` and `most_bytes`, and zero the rest. */
struct wkl_feed {
	struct wkl_pool *pool;
	/** That the description of the stream may take. */
	size_t most_bytes;

	/** What has come and is not yet taken; until the first event, that is everything. */
	WKL_ARRAY(uint8_t) input;
	/** How much of that is whole records, and where it lies in the stream. */
	size_t examined;
	uint64_t offset;
	struct wkl_heading heading;
	/** The reader's account of the heading, which has no events. NULL until they begin. */
	struct wkl_source *description;
	struct wkl_ring ring;
	struct wkl_ledger *ledger;
	WKL_ARRAY(struct wkl_feed_loss) losses;
	/** The times of the first and the latest event, and before which none is kept. */
	int64_t start, newest, tail;
	/** `newest` after perf's last two passes over its buffers, the later first; or 0. */
	int64_t rounds[2];
	/** The owner sets `awaited`; `late` counts the events that come although they are older. */
	int64_t awaited;
	uint64_t late;
	/** Drops that LOST records told of, and the total that perf read when it ended. */
	uint64_t drops_told, drops_in_all;
};

/** Room for @p size more bytes, or NULL if memory ran out. */
uint8_t *wkl_feed_room(struct wkl_feed *feed, size_t size);
/** Takes that many bytes of the room. After an error, it has all that came before the fault. */
struct wkl_error *wkl_feed_take(struct wkl_feed *feed, size_t size);
/** At the end of the stream: fails if that is inside a record, or before any event. */
struct wkl_error *wkl_feed_end(const struct wkl_feed *feed);
void wkl_feed_clear(struct wkl_feed *feed);

/** Every CPU's events have come up to this time. */
int64_t wkl_feed_delivered(const struct wkl_feed *feed);
/** perf has looked into each CPU's buffer since this time, if its marks can be believed. */
int64_t wkl_feed_polled(const struct wkl_feed *feed);
/** Before this time, some CPU may not have been recorded yet. */
int64_t wkl_feed_all_started(const struct wkl_feed *feed);
/** If the stream were to end now, every CPU would have been recorded up to this time. */
int64_t wkl_feed_before_stopping(const struct wkl_feed *feed);
/** The memory that the records take. */
size_t wkl_feed_size(const struct wkl_feed *feed);
/** No clip will begin before @p time. */
void wkl_feed_forget(struct wkl_feed *feed, int64_t time);

/** What to write of a feed. */
struct wkl_feed_cut {
	struct wkl_window window;
	enum wkl_ledger_detail detail;
	/** Optional. Its uninterruptible threads get a name, since they have no events. */
	struct wkl_snapshot *snapshot;
	/** Optional: records from before the window. */
	const GByteArray *earlier;
};

struct wkl_error *wkl_feed_write(const struct wkl_feed *feed, const struct wkl_feed_cut *cut,
				 struct wkl_file *file);

/** Makes an empty file in memory, unless @p file is open. */
struct wkl_error *wkl_memory_file_open(struct wkl_file *file);
/** A path by which @p file can be opened. A new string. */
char *wkl_memory_file_path(const struct wkl_file *file);
