/**
 * @file
 * Address ranges that do not overlap. A new one cuts away whatever lay there, as mmap does.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct wkl_mapping {
	/** `last` belongs to it, so that it can reach the highest address. */
	uint64_t first, last;
	/** Added to an address, with wrap-around, it gives the offset in the module. */
	uint64_t to_offset;
	uint32_t module;
};

/** All zeros is empty. */
struct wkl_mappings {
	void *tree;
	/** The last that was found, or NULL. */
	const struct wkl_mapping *recent;
};

/* These return false if memory ran out. */
bool wkl_mappings_add(struct wkl_mappings *mappings, struct wkl_mapping mapping);
bool wkl_mappings_remove(struct wkl_mappings *mappings, uint64_t first, uint64_t last);
bool wkl_mappings_add_all(struct wkl_mappings *mappings, const struct wkl_mappings *others);

/** NULL if none holds it. The result lasts until the next change. */
const struct wkl_mapping *wkl_mappings_find(struct wkl_mappings *mappings, uint64_t address);
/** The last that starts at or below @p address, or NULL. */
const struct wkl_mapping *wkl_mappings_find_below(const struct wkl_mappings *mappings,
						  uint64_t address);
void wkl_mappings_clear(struct wkl_mappings *mappings);
