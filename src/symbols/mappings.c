#include "symbols/mappings.h"

#include "base/headroom.h"

#include <search.h>
#include <stdlib.h>

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
	const struct wkl_mapping *a = left, *b = right;

	return a->last < b->first ? -1 : a->first > b->last;
}

static struct wkl_mapping *find_overlap(const struct wkl_mappings *mappings, uint64_t first,
					uint64_t last)
{
	struct wkl_mapping **node =
		tfind(&(struct wkl_mapping){ first, last }, &mappings->tree, compare);

	return node ? *node : NULL;
}

static bool insert(struct wkl_mappings *mappings, struct wkl_mapping mapping)
{
	struct wkl_mapping *copy = wkl_try_malloc(sizeof(*copy));

	if (!copy)
		return false;
	*copy = mapping;
	if (tsearch(copy, &mappings->tree, compare))
		return true; // NOLINT(clang-analyzer-unix.Malloc): the tree has it
	free(copy);
	return false;
}

bool wkl_mappings_remove(struct wkl_mappings *mappings, uint64_t first, uint64_t last)
{
	mappings->recent = NULL;
	for (struct wkl_mapping *old; (old = find_overlap(mappings, first, last));) {
		struct wkl_mapping before = *old, after = *old;

		tdelete(old, &mappings->tree, compare);
		free(old);
		before.last = first - 1;
		after.first = last + 1;
		if ((before.first < first && !insert(mappings, before)) ||
		    (after.last > last && !insert(mappings, after)))
			return false;
	}
	return true;
}

bool wkl_mappings_add(struct wkl_mappings *mappings, struct wkl_mapping mapping)
{
	return wkl_mappings_remove(mappings, mapping.first, mapping.last) &&
	       insert(mappings, mapping);
}

struct copying {
	struct wkl_mappings *target;
	bool failed;
};

static void copy_node(const void *node, VISIT visit, void *context)
{
	struct copying *copying = context;

	if (visit == postorder || visit == leaf)
		copying->failed |=
			!wkl_mappings_add(copying->target, **(struct wkl_mapping *const *)node);
}

bool wkl_mappings_add_all(struct wkl_mappings *mappings, const struct wkl_mappings *others)
{
	struct copying copying = { mappings };

	twalk_r(others->tree, copy_node, &copying);
	return !copying.failed;
}

const struct wkl_mapping *wkl_mappings_find(struct wkl_mappings *mappings, uint64_t address)
{
	const struct wkl_mapping *recent = mappings->recent;

	if (recent && address >= recent->first && address <= recent->last)
		return recent;
	return mappings->recent = find_overlap(mappings, address, address);
}

struct descent {
	uint64_t address;
	const struct wkl_mapping **below;
};

/* Never equal, so that the search passes the nearest on its way to a leaf. */
static int descend(const void *key, const void *node)
{
	const struct descent *descent = key;
	const struct wkl_mapping *mapping = node;

	if (descent->address < mapping->first)
		return -1;
	*descent->below = mapping;
	return 1;
}

const struct wkl_mapping *wkl_mappings_find_below(const struct wkl_mappings *mappings,
						  uint64_t address)
{
	const struct wkl_mapping *below = NULL;

	tfind(&(struct descent){ .address = address, .below = &below }, &mappings->tree, descend);
	return below;
}

void wkl_mappings_clear(struct wkl_mappings *mappings)
{
	tdestroy(mappings->tree, free);
	*mappings = (struct wkl_mappings){ 0 };
}
