/**
 * @file
 * Rooted trees that change, over members numbered from 1, each with a weight. However deep a tree
 * is, each operation takes amortised logarithmic time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct wkl_forest {
	struct wkl_stop *stops;
};

/** Each member below @p count starts alone, with no weight. False if memory ran out. */
bool wkl_forest_init(struct wkl_forest *forest, size_t count);
void wkl_forest_clear(struct wkl_forest *forest);

/** @p root must be that of another tree than @p above's. */
void wkl_forest_hang(struct wkl_forest *forest, uint32_t root, uint32_t above);
/** Makes a member the root of those below it. */
void wkl_forest_cut(struct wkl_forest *forest, uint32_t member);
uint32_t wkl_forest_root(struct wkl_forest *forest, uint32_t member);

void wkl_forest_set_weight(struct wkl_forest *forest, uint32_t member, uint32_t weight);
/** Of the whole tree. */
uint32_t wkl_forest_weight(struct wkl_forest *forest, uint32_t member);
/** One of the tree that has weight and none below it. There must be one. */
uint32_t wkl_forest_outer_waiter(struct wkl_forest *forest, uint32_t member);
