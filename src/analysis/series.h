/**
 * @file
 * Stretches of time in the order of their starts, with summaries at every resolution: a row's bars,
 * or the arrows between two rows.
 *
 * A leaf sums up at most a fixed number of items, and each higher node a fixed number of nodes. A
 * walk opens only the nodes that are wider than its grain, and each level has at most one of those
 * for each grain of the view. So its cost follows the pixels, however the items cluster.
 *
 * A finished series never changes, and any number of threads may walk it.
 */
#pragma once

#include "base/slabs.h"
#include "graph/graph.h"

#define WKL_LEAF_ITEMS 64

/** What an item's value is, and which items a node keeps the longest of. */
enum wkl_series_kind {
	/** An enum wkl_state. The longest wait for a CPU. */
	WKL_SERIES_THREAD,
	/** The thread on the CPU plus one, or 0 if that is not known. The longest run. */
	WKL_SERIES_CPU,
	/** Anything. Every item counts as running, and they may overlap. */
	WKL_SERIES_PLAIN,
};

struct wkl_item {
	int64_t start, end;
	uint32_t value;
};

/** What some items amount to. */
struct wkl_digest {
	/** The first start and the latest end. */
	int64_t start, end;
	/** Never cut. It ends before it starts if there is none. */
	struct wkl_item longest;
	/** By enum wkl_state; an idle CPU sleeps. Sums of overlapping items may wrap around. */
	uint64_t time[WKL_STATE_COUNT];
	uint64_t count;
};

#define WKL_EMPTY_DIGEST      \
	((struct wkl_digest){ \
		.start = INT64_MAX, .end = INT64_MIN, .longest = { .start = 0, .end = -1 } })

/** Set `kind`, and zero the rest. */
struct wkl_series {
	enum wkl_series_kind kind;
	/** The leaves, then each higher level; the last is the root. */
	WKL_ARRAY(struct wkl_digest) nodes;
	/** Where each leaf's items begin among the bytes. */
	WKL_ARRAY(uint64_t) offsets;
	WKL_ARRAY(uint8_t) bytes;
	int64_t last_end;
};

/* These give false if memory ran out. */
bool wkl_series_add(struct wkl_series *series, struct wkl_item item);
/** In place of wkl_series_add(), and faster: 1 to WKL_LEAF_ITEMS items. */
bool wkl_series_add_leaf(struct wkl_series *series, const struct wkl_item *items, size_t count);
bool wkl_series_finish(struct wkl_series *series);
/** Empties a finished series, which keeps its memory. @p to lies in the slabs: never clear it. */
bool wkl_series_move(struct wkl_series *from, struct wkl_slabs *slabs, struct wkl_series *to);

/** For leaves that were added from the last to the first. */
void wkl_series_reverse_leaves(struct wkl_series *series);
void wkl_series_clear(struct wkl_series *series);

struct wkl_series_walk {
	/** It meets the items that touch this time, ends included. */
	int64_t from, to;
	/** A node that lies within that time and is no wider than this stands for its items. */
	int64_t grain;
	void (*take_items)(struct wkl_series_walk *walk, const struct wkl_item *items,
			   size_t count);
	void (*take_digest)(struct wkl_series_walk *walk, const struct wkl_digest *digest);
};

/** In the order of the starts. Embed the walk in the caller's own structure. */
void wkl_series_walk(const struct wkl_series *series, struct wkl_series_walk *walk);
/** Exact. Items of a thread or a CPU are cut to the time, and are then no delays. */
struct wkl_digest wkl_series_sum(const struct wkl_series *series, int64_t from, int64_t to);

static inline struct wkl_digest wkl_series_whole(const struct wkl_series *series)
{
	return series->nodes.count ? series->nodes.items[series->nodes.count - 1]
				   : WKL_EMPTY_DIGEST;
}

int wkl_compare_item_starts(const void *a, const void *b);
/** For items in the order of their starts, which it keeps. Returns how many are left. */
size_t wkl_keep_longest(struct wkl_item *items, size_t count, size_t most);

WKL_HOT int64_t wkl_item_length(const struct wkl_item *item)
{
	return item->end - item->start;
}

/* Ties go by a hash, or the arrows that stand for bundles would all crowd at their left edges. */
WKL_HOT void wkl_digest_compete(struct wkl_digest *digest, const struct wkl_item *item)
{
	const uint64_t scatter = 0x9e3779b97f4a7c15;
	int64_t lead = wkl_item_length(item) - wkl_item_length(&digest->longest);

	if (lead > 0 || (!lead && item->start * scatter > digest->longest.start * scatter))
		digest->longest = *item;
}

WKL_HOT enum wkl_state wkl_item_state(enum wkl_series_kind kind, const struct wkl_item *item)
{
	if (kind == WKL_SERIES_THREAD)
		return item->value;
	if (kind == WKL_SERIES_PLAIN || item->value > WKL_IDLE + 1)
		return WKL_STATE_RUNNING;
	return item->value ? WKL_STATE_SLEEPING : WKL_STATE_UNKNOWN;
}

WKL_HOT void wkl_digest_add(struct wkl_digest *digest, enum wkl_series_kind kind,
			    const struct wkl_item *item)
{
	enum wkl_state state = wkl_item_state(kind, item);

	digest->start = MIN(digest->start, item->start);
	digest->end = MAX(digest->end, item->end);
	digest->time[state] += wkl_item_length(item);
	digest->count++;
	if (state == (kind == WKL_SERIES_THREAD ? WKL_STATE_RUNNABLE : WKL_STATE_RUNNING))
		wkl_digest_compete(digest, item);
}

WKL_HOT void wkl_digest_merge(struct wkl_digest *digest, const struct wkl_digest *other)
{
	digest->start = MIN(digest->start, other->start);
	digest->end = MAX(digest->end, other->end);
	for (size_t i = 0; i < WKL_STATE_COUNT; i++)
		digest->time[i] += other->time[i];
	digest->count += other->count;
	wkl_digest_compete(digest, &other->longest);
}
