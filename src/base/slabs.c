#include "base/slabs.h"

#include "base/headroom.h"

#include <sys/mman.h>

#define HUGE_PAGE_SIZE ((size_t)2 << 20)

void wkl_use_huge_pages(void *bytes, size_t size)
{
	size_t skipped = -(uintptr_t)bytes % HUGE_PAGE_SIZE;

	if (size > skipped + HUGE_PAGE_SIZE)
		madvise((uint8_t *)bytes + skipped, (size - skipped) & -HUGE_PAGE_SIZE,
			MADV_HUGEPAGE);
}

void *wkl_slabs_take(struct wkl_slabs *slabs, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	if (size > slabs->left) {
		// They grow, since each leaves part of its last page unused.
		size_t room = (MAX(size, slabs->total) / HUGE_PAGE_SIZE + 1) * HUGE_PAGE_SIZE;
		uint8_t *slab = wkl_array_reserve(&slabs->list, slabs->list.count + 1) &&
						wkl_has_room(room + HUGE_PAGE_SIZE)
					? aligned_alloc(HUGE_PAGE_SIZE, room)
					: NULL;

		if (!slab)
			return NULL;
		wkl_use_huge_pages(slab, room);
		slabs->list.items[slabs->list.count++] = slabs->next = slab;
		slabs->left = room;
		slabs->total += room;
	}
	slabs->next += size;
	slabs->left -= size;
	return slabs->next - size;
}

void wkl_slabs_clear(struct wkl_slabs *slabs)
{
	WKL_FOR_EACH (slab, &slabs->list)
		free(*slab);
	wkl_array_clear(&slabs->list);
	*slabs = (struct wkl_slabs){ 0 };
}
