/**
 * @file
 * A hash table from 64-bit numbers to 32-bit numbers, cheap enough for per-event look-ups. Zero is
 * the value of every key that was never put. All zeros is an empty map.
 */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct wkl_map_slot {
	uint64_t key;
	uint32_t value;
	bool used;
};

struct wkl_map {
	struct wkl_map_slot *slots;
	size_t mask, count;
	unsigned shift;
};

static inline size_t wkl_map_home(const struct wkl_map *map, uint64_t key)
{
	// The product's top bits spread consecutive keys, such as ids, with hardly a collision.
	return (key * 0x9e3779b97f4a7c15) >> map->shift;
}

/** Starts to fetch what a look-up of @p key will read. */
static inline void wkl_map_prefetch(const struct wkl_map *map, uint64_t key)
{
	if (map->slots)
		__builtin_prefetch(&map->slots[wkl_map_home(map, key) & map->mask]);
}

static inline struct wkl_map_slot *wkl_map_slot(const struct wkl_map *map, uint64_t key)
{
	for (size_t index = wkl_map_home(map, key);; index++) {
		struct wkl_map_slot *slot = &map->slots[index & map->mask];

		if (__builtin_expect(slot->key == key, 1) || !slot->used)
			return slot;
	}
}

static inline uint32_t wkl_map_get(const struct wkl_map *map, uint64_t key)
{
	return map->slots ? wkl_map_slot(map, key)->value : 0;
}

/** False if memory ran out. */
bool wkl_map_put(struct wkl_map *map, uint64_t key, uint32_t value);
/** Into an empty one. False if memory ran out. */
bool wkl_map_copy(struct wkl_map *to, const struct wkl_map *from);
void wkl_map_clear(struct wkl_map *map);

/**
 * Returns the item of @p array that has @p key. For a new key it first appends the last argument,
 * which is evaluated only then. @p places maps each key to its item's index plus one. NULL if
 * memory ran out.
 */
#define wkl_find_or_append(array, places, key, ...)                                \
	({                                                                         \
		uint64_t key_ = (key);                                             \
		uint32_t known_ = wkl_map_get(places, key_);                       \
                                                                                   \
		if (G_UNLIKELY(!known_) && wkl_array_append(array, __VA_ARGS__) && \
		    wkl_map_put(places, key_, (array)->count))                     \
			known_ = (array)->count;                                   \
		known_ ? &(array)->items[known_ - 1] : NULL;                       \
	})
