#include "base/array.h"

#include "base/headroom.h"

/* What the smallest allocation holds anyway. There may be millions of arrays of one item. */
#define FEWEST_BYTES 24

void *wkl_array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t wanted = MAX(MAX(needed, *capacity * 2), FEWEST_BYTES / item_size);
	void *grown = wkl_try_realloc(items, wanted, item_size);

	if (grown)
		*capacity = wanted;
	return grown;
}
