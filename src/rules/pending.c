#include "rules/pending.h"

#define FIRST_SIZE 256

static size_t memory_of(const struct wkl_waiting *waiting)
{
	return sizeof(*waiting) + 2 * sizeof(uint32_t) +
	       (waiting->size > WKL_INLINE_VALUES ? waiting->size : 0);
}

/* Doubles the buckets, which sends each queue to its old place or to that plus the old size. */
static bool split_buckets(struct wkl_pending *pending)
{
	size_t old = pending->buckets.count;

	if (!wkl_array_extend(&pending->buckets, MAX(2 * old, FIRST_SIZE)))
		return false;
	for (size_t bucket = 0; bucket < old; bucket++) {
		uint32_t place = pending->buckets.items[bucket];

		pending->buckets.items[bucket] = 0;
		while (place) {
			struct wkl_waiting *first = &pending->entries.items[place];
			uint32_t *head = &pending->buckets.items[bucket + (first->hash & old)];
			uint32_t next = first->next_queue;

			first->next_queue = *head;
			*head = place;
			place = next;
		}
	}
	return true;
}

bool wkl_pending_grow(struct wkl_pending *pending)
{
	return wkl_array_extend(&pending->entries, 1) && split_buckets(pending) &&
	       wkl_array_reserve(&pending->entries, pending->buckets.count + 1);
}

bool wkl_pending_push(struct wkl_pending *pending, uint32_t *queue, struct wkl_pending_key key,
		      uint32_t size, struct wkl_match_end end)
{
	uint8_t *long_bytes = size > WKL_INLINE_VALUES ? wkl_try_malloc(size) : NULL;

	if (size > WKL_INLINE_VALUES && !long_bytes)
		return false;

	uint32_t place = pending->first_free ?: pending->entries.count++;
	struct wkl_waiting *entries = pending->entries.items, *added = &entries[place];

	if (pending->first_free)
		pending->first_free = added->next;
	*added = (struct wkl_waiting){ end, key.hash, 0,    place,
				       0,   key.size, size, .long_bytes = long_bytes };
	for (size_t at = 0; at < size; at += sizeof(uint64_t))
		memcpy((long_bytes ?: added->bytes) + at, key.bytes + at, sizeof(uint64_t));
	if (*queue) {
		entries[entries[*queue].last].next = place;
		entries[*queue].last = place;
	} else {
		*queue = place;
	}
	pending->count++;
	*pending->memory += memory_of(added);
	return true;
}

bool wkl_pending_pop(struct wkl_pending *pending, uint32_t *queue)
{
	uint32_t place = *queue;
	struct wkl_waiting *first = &pending->entries.items[place];
	uint32_t next = first->next;

	if (next) {
		pending->entries.items[next].last = first->last;
		pending->entries.items[next].next_queue = first->next_queue;
	}
	*queue = next ?: first->next_queue;
	*pending->memory -= memory_of(first);
	if (first->size > WKL_INLINE_VALUES)
		free(first->long_bytes);
	first->next = pending->first_free;
	pending->first_free = place;
	pending->count--;
	return next;
}

void wkl_pending_expire(struct wkl_pending *pending, int64_t time)
{
	WKL_FOR_EACH (bucket, &pending->buckets) {
		for (uint32_t *queue = bucket; *queue;) {
			if (pending->entries.items[*queue].end.time < time)
				wkl_pending_pop(pending, queue);
			else
				queue = &pending->entries.items[*queue].next_queue;
		}
	}
}

void wkl_pending_clear(struct wkl_pending *pending)
{
	wkl_pending_expire(pending, INT64_MAX);
	wkl_array_clear(&pending->entries);
	wkl_array_clear(&pending->buckets);
}
