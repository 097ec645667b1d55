#include "base/array.h"

void *wkl_array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t wanted = MAX(MAX(needed, *capacity * 2), 4);
	void *grown = reallocarray(items, wanted, item_size);

	if (grown)
		*capacity = wanted;
	return grown;
}
