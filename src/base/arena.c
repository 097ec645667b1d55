#include "base/arena.h"

#include "base/headroom.h"

#include <stdlib.h>

#define CHUNK_SIZE ((size_t)32 * 1024)

struct wkl_arena_chunk {
	struct wkl_arena_chunk *next;
	size_t size;
	uint8_t bytes[];
};

void *wkl_arena_alloc_slow(struct wkl_arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	size = (size + 7) & ~(size_t)7;

	struct wkl_arena_chunk **link = arena->current ? &arena->current->next : &arena->first;
	struct wkl_arena_chunk *chunk = *link;

	if (!chunk || chunk->size < size) {
		// Replacing a spare chunk that is too small keeps reuse from piling chunks up.
		struct wkl_arena_chunk *rest = chunk ? chunk->next : NULL;
		struct wkl_arena_chunk *larger =
			wkl_try_malloc(sizeof(*larger) + MAX(size, CHUNK_SIZE));

		if (!larger)
			return NULL;
		free(chunk);
		larger->size = MAX(size, CHUNK_SIZE);
		larger->next = rest;
		*link = chunk = larger;
	}
	arena->current = chunk;
	arena->next = chunk->bytes + size;
	arena->left = chunk->size - size;
	return chunk->bytes;
}

void wkl_arena_reset(struct wkl_arena *arena)
{
	*arena = (struct wkl_arena){ .first = arena->first };
}

void wkl_arena_clear(struct wkl_arena *arena)
{
	for (struct wkl_arena_chunk *chunk = arena->first, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
	*arena = (struct wkl_arena){ 0 };
}
