/**
 * @file
 * Events that wait for their match: a hash table with a queue for each key.
 */
#pragma once

#include "rules/matcher.h"

#define WKL_INLINE_VALUES 48

struct wkl_waiting {
	struct wkl_match_end end;
	uint32_t hash;
	/** The next in its queue; and for the first of a queue, its last and the bucket's next. */
	uint32_t next, last, next_queue;
	/** Of its packed values, which start with the key. */
	uint32_t key_size, size;
	bool matched;
	union {
		uint8_t bytes[WKL_INLINE_VALUES];
		uint8_t *long_bytes;
	};
};

/** Set `memory`, and zero the rest. Entries go by their place, and 0 is none. */
struct wkl_pending {
	/** Counts the bytes that the entries of this table and others take. */
	size_t *memory;
	WKL_ARRAY(struct wkl_waiting) entries;
	WKL_ARRAY(uint32_t) buckets;
	uint32_t first_free, count;
};

struct wkl_pending_key {
	const uint8_t *bytes;
	uint32_t size, hash;
};

WKL_HOT const uint8_t *wkl_waiting_values(const struct wkl_waiting *waiting)
{
	return waiting->size > WKL_INLINE_VALUES ? waiting->long_bytes : waiting->bytes;
}

/** Doubles the room, which is for as many entries as there are buckets. False if memory ran out. */
bool wkl_pending_grow(struct wkl_pending *pending);

/** Where the first of the key's queue is noted. The table must have been grown once. */
WKL_HOT uint32_t *wkl_pending_find(struct wkl_pending *pending, struct wkl_pending_key key)
{
	uint32_t *queue = &pending->buckets.items[key.hash & (pending->buckets.count - 1)];

	for (; *queue; queue = &pending->entries.items[*queue].next_queue) {
		const struct wkl_waiting *first = &pending->entries.items[*queue];

		if (first->hash == key.hash && first->key_size == key.size &&
		    wkl_packed_values_equal(wkl_waiting_values(first), key.bytes, key.size))
			break;
	}
	return queue;
}

/** Adds to the end of a queue; @p size covers the key and what follows it. There must be room. */
bool wkl_pending_push(struct wkl_pending *pending, uint32_t *queue, struct wkl_pending_key key,
		      uint32_t size, struct wkl_match_end end);
/** Removes the first of a queue. False if that was its last: @p queue is then another key's. */
bool wkl_pending_pop(struct wkl_pending *pending, uint32_t *queue);
/** Removes the entries from before @p time. */
void wkl_pending_expire(struct wkl_pending *pending, int64_t time);
void wkl_pending_clear(struct wkl_pending *pending);
