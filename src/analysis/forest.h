/**
 * @file
 * Rooted trees that change, over members numbered from 1, some of which count. However deep a tree
 * is, each operation takes amortised logarithmic time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct wkl_member {
	/** Whom it hangs under, or 0 if it is a root; and how many hang under it. */
	uint32_t above, children;

	/* The forest's own: the queue of its loose leaves, and its place in such a queue. */
	uint32_t first_leaf, last_leaf, earlier, later;
	bool counts, is_loose;
};

struct wkl_forest {
	struct wkl_member *members;
	struct wkl_stop *stops;
};

/** Each member below @p count starts alone. False if memory ran out. */
bool wkl_forest_init(struct wkl_forest *forest, size_t count);
void wkl_forest_clear(struct wkl_forest *forest);

/** @p root must be that of another tree than @p above's. It @p counts for as long as it hangs. */
void wkl_forest_hang(struct wkl_forest *forest, uint32_t root, uint32_t above, bool counts);
/** Makes a member that hangs the root of those below it. */
void wkl_forest_cut(struct wkl_forest *forest, uint32_t member);
uint32_t wkl_forest_root(struct wkl_forest *forest, uint32_t member);

/** How many count below a root. */
uint32_t wkl_forest_weight(struct wkl_forest *forest, uint32_t root);
/** One of those that has none of them below it. There must be one. */
uint32_t wkl_forest_outer_waiter(struct wkl_forest *forest, uint32_t root);
