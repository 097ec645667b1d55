/**
 * @file
 * The latest of perf's raw records, in a queue of blocks for each CPU.
 */
#pragma once

#include "readers/perf/record.h"
#include "trace/window.h"

/** It holds any record. */
#define WKL_RING_BLOCK_SIZE ((size_t)64 * 1024)

struct wkl_ring_block {
	struct wkl_ring_block *next;
	/** The earliest and the latest time in it. */
	int64_t first, last;
	uint32_t size, count;
	uint8_t bytes[WKL_RING_BLOCK_SIZE];
};

struct wkl_ring_lane {
	struct wkl_ring_block *oldest, *newest;
	/** Of its first record and its latest, or 0. */
	int64_t earliest, latest;
	/** The stream says that it records this CPU. */
	bool is_recorded;
};

/** Set `perf`, and zero the rest. */
struct wkl_ring {
	const struct wkl_perf *perf;
	/** By CPU + 1: the first is for records with no CPU. */
	WKL_ARRAY(struct wkl_ring_lane) lanes;
	/** The bytes of all blocks. */
	size_t size;
};

/** Starts a block in that lane. False if memory ran out. */
bool wkl_ring_grow(struct wkl_ring *ring, size_t lane);

/** False if memory ran out. */
WKL_HOT bool wkl_ring_add(struct wkl_ring *ring, const uint8_t *record, size_t size,
			  const struct wkl_perf_origin *origin)
{
	size_t place = origin->cpu + 1;

	if (G_UNLIKELY(place >= ring->lanes.count || !ring->lanes.items[place].newest ||
		       ring->lanes.items[place].newest->size + size > WKL_RING_BLOCK_SIZE) &&
	    !wkl_ring_grow(ring, place))
		return false;

	struct wkl_ring_lane *lane = &ring->lanes.items[place];
	struct wkl_ring_block *block = lane->newest;

	memcpy(block->bytes + block->size, record, size);
	block->size += size;
	block->count++;
	block->first = MIN(block->first, origin->time);
	block->last = MAX(block->last, origin->time);
	lane->earliest = lane->earliest ?: origin->time;
	lane->latest = MAX(lane->latest, origin->time);
	return true;
}

/** Gets whole records that lie side by side. */
typedef struct wkl_error *wkl_ring_visitor(void *context, const uint8_t *records, size_t size,
					   size_t count);

/** Visits the lane's records in @p window, in the order in which they came. */
struct wkl_error *wkl_ring_visit(const struct wkl_ring *ring, const struct wkl_ring_lane *lane,
				 struct wkl_window window, wkl_ring_visitor *visit, void *context);

struct wkl_ring_measure {
	uint64_t size, count;
};

struct wkl_ring_measure wkl_ring_measure(const struct wkl_ring *ring, struct wkl_window window);
/** The time of the first record after @p time, or INT64_MAX. */
int64_t wkl_ring_next(const struct wkl_ring *ring, int64_t time);
/** The memory of the blocks that end in @p window. */
uint64_t wkl_ring_size_of(const struct wkl_ring *ring, struct wkl_window window);
/** How far back from its end @p window can reach, and hold about @p size bytes at most. */
int64_t wkl_ring_reach(const struct wkl_ring *ring, struct wkl_window window, uint64_t size);
/** Frees the blocks that end before @p time. */
void wkl_ring_forget(struct wkl_ring *ring, int64_t time);
void wkl_ring_clear(struct wkl_ring *ring);
