/**
 * @file
 * Memory for many small objects that die together. Objects never move. All zeros is an empty arena.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct wkl_arena {
	struct wkl_arena_chunk *first, *current;
	uint8_t *next;
	size_t left;
};

void *wkl_arena_alloc_slow(struct wkl_arena *arena, size_t size);

/** Returns @p size bytes aligned to 8, or NULL if memory ran out. */
static inline void *wkl_arena_alloc(struct wkl_arena *arena, size_t size)
{
	if (G_UNLIKELY(size >= arena->left))
		return wkl_arena_alloc_slow(arena, size);

	void *object = arena->next;

	size = (size + 7) & ~(size_t)7;
	arena->next += size;
	arena->left -= size;
	return object;
}

/** Forgets the objects and keeps the memory for the next ones. */
void wkl_arena_reset(struct wkl_arena *arena);
void wkl_arena_clear(struct wkl_arena *arena);
