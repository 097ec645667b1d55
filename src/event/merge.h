/**
 * @file
 * Delivers a source's subscribed events in time order.
 *
 * Blocks are decoded on the pool in the order of their earliest times. Every few blocks end a
 * stretch of time, whose events are then all at hand, and a worker puts those in order. Memory
 * follows the number of blocks that overlap in time, about one per CPU. Ties keep file order, so
 * the order is the same for any number of threads. An event earlier than its block claimed is
 * delivered late and counted, never dropped.
 */
#pragma once

#include "base/pool.h"
#include "event/source.h"

#define WKL_BATCH_SIZE 256

/** Valid, with the payloads, until the next call of wkl_merge_next(). */
struct wkl_event_batch {
	const struct wkl_event *const *events;
	size_t count;
};

/** Oddities met so far. */
struct wkl_merge_tally {
	uint64_t late, skipped;
	/** Why the first record was skipped. */
	char *first_skipped;
	/** The share of the blocks that has been reached, from 0 to 1. */
	double progress;
};

struct wkl_merge;

/** Borrows the source and the pool. The subscriptions must not change until it is freed. */
struct wkl_error *wkl_merge_new(struct wkl_source *source, struct wkl_pool *pool,
				struct wkl_merge **merge);
void wkl_merge_free(struct wkl_merge *merge);
WKL_DEFINE_AUTO(wkl_merge)

/** An empty batch is the end. */
struct wkl_error *wkl_merge_next(struct wkl_merge *merge, struct wkl_event_batch *batch);

/* In place of wkl_merge_next(), for a consumer that works on several stretches at once. */
#define WKL_MAX_HELD_STRETCHES 12
/** Before the first: each is to have so many new blocks, and up to @p held are held at a time. */
void wkl_merge_plan_stretches(struct wkl_merge *merge, size_t blocks, size_t held);
/** The next, which may be empty and is valid until it is released. At the end, `events` is NULL. */
struct wkl_error *wkl_merge_hold_stretch(struct wkl_merge *merge, struct wkl_event_batch *stretch);
/** The earliest that is held. */
void wkl_merge_release_stretch(struct wkl_merge *merge);

const struct wkl_merge_tally *wkl_merge_tally(const struct wkl_merge *merge);
