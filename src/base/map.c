#include "base/map.h"

#include "base/headroom.h"

#include <stdlib.h>

#define FIRST_SIZE 256

static bool grow(struct wkl_map *map)
{
	size_t size = map->slots ? 2 * (map->mask + 1) : FIRST_SIZE;
	struct wkl_map grown = {
		.slots = wkl_try_calloc(size, sizeof(*grown.slots)),
		.mask = size - 1,
		.count = map->count,
		.shift = __builtin_clzll(size - 1),
	};

	if (!grown.slots)
		return false;
	for (size_t i = 0; map->slots && i <= map->mask; i++)
		if (map->slots[i].used)
			*wkl_map_slot(&grown, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = grown;
	return true;
}

bool wkl_map_put(struct wkl_map *map, uint64_t key, uint32_t value)
{
	if ((!map->slots || map->count > map->mask / 2) && !grow(map))
		return false;

	struct wkl_map_slot *slot = wkl_map_slot(map, key);

	map->count += !slot->used;
	*slot = (struct wkl_map_slot){ .key = key, .value = value, .used = true };
	return true;
}

bool wkl_map_copy(struct wkl_map *to, const struct wkl_map *from)
{
	size_t size = (from->mask + 1) * sizeof(*from->slots);
	struct wkl_map_slot *slots = from->slots ? wkl_try_malloc(size) : NULL;

	if (!slots)
		return !from->slots;
	*to = *from;
	to->slots = memcpy(slots, from->slots, size);
	return true;
}

void wkl_map_clear(struct wkl_map *map)
{
	free(map->slots);
	*map = (struct wkl_map){ 0 };
}
