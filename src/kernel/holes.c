#include "kernel/holes.h"

/* The place of the first hole that ends after @p time. */
static size_t first_after(const struct wkl_hole_list *list, int64_t time)
{
	return time == INT64_MAX
		       ? list->holes.count
		       : wkl_count_before(list->holes.items, list->holes.count, end, time + 1);
}

static bool add_to_list(struct wkl_holes *holes, int cpu, struct wkl_hole hole)
{
	if (!wkl_array_extend(&holes->lists, cpu - WKL_ANY_CPU + 1))
		return false;

	struct wkl_hole_list *list = &holes->lists.items[cpu - WKL_ANY_CPU];
	size_t count = list->holes.count, first = first_after(list, hole.start), after = first;

	if (!wkl_array_reserve(&list->holes, count + 1))
		return false;

	struct wkl_hole *items = list->holes.items;

	for (; after < count && items[after].start <= hole.end; after++)
		hole = (struct wkl_hole){ .start = MIN(hole.start, items[after].start),
					  .end = MAX(hole.end, items[after].end) };
	memmove(items + first + 1, items + after, (count - after) * sizeof(hole));
	items[first] = hole;
	list->holes.count = first + 1 + count - after;
	return true;
}

bool wkl_holes_add(struct wkl_holes *holes, int cpu, struct wkl_hole hole)
{
	return add_to_list(holes, WKL_ANY_CPU, hole) && add_to_list(holes, cpu, hole);
}

bool wkl_holes_init(struct wkl_holes *holes, const struct wkl_source *source)
{
	WKL_FOR_EACH (loss, &source->losses)
		if (!loss->user_space &&
		    !wkl_holes_add(holes, loss->cpu,
				   (struct wkl_hole){ .start = loss->start, .end = loss->end }))
			return false;
	return true;
}

bool wkl_holes_copy(struct wkl_holes *to, const struct wkl_holes *from)
{
	bool copied = wkl_array_extend(&to->lists, from->lists.count);

	for (size_t i = 0; copied && i < from->lists.count; i++)
		copied = wkl_array_copy(&to->lists.items[i].holes, &from->lists.items[i].holes);
	return copied;
}

bool wkl_holes_agree(const struct wkl_holes *one, const struct wkl_holes *other)
{
	bool agree = one->lists.count == other->lists.count;

	for (size_t i = 0; agree && i < one->lists.count; i++) {
		const struct wkl_hole_list *list = &one->lists.items[i],
					   *twin = &other->lists.items[i];

		agree = list->holes.count == twin->holes.count &&
			(!list->holes.count ||
			 !memcmp(list->holes.items, twin->holes.items,
				 list->holes.count * sizeof(struct wkl_hole)));
	}
	return agree;
}

void wkl_holes_clear(struct wkl_holes *holes)
{
	WKL_FOR_EACH (list, &holes->lists)
		wkl_array_clear(&list->holes);
	wkl_array_clear(&holes->lists);
}

static int64_t first_in_list(const struct wkl_holes *holes, int cpu, int64_t from, int64_t to)
{
	if ((size_t)(cpu - WKL_ANY_CPU) >= holes->lists.count)
		return WKL_NEVER;

	const struct wkl_hole_list *list = &holes->lists.items[cpu - WKL_ANY_CPU];
	size_t count = list->holes.count;

	if (!count || list->holes.items[count - 1].end <= from)
		return WKL_NEVER;

	size_t low = first_after(list, from);

	if (list->holes.items[low].start >= to)
		return WKL_NEVER;
	return MAX(list->holes.items[low].start, from);
}

int64_t wkl_holes_first(const struct wkl_holes *holes, int cpu, int64_t from, int64_t to)
{
	if (cpu < 0)
		return first_in_list(holes, WKL_ANY_CPU, from, to);

	int64_t own = first_in_list(holes, cpu, from, to),
		unplaced = first_in_list(holes, WKL_NO_ID, from, to);

	return MIN(own, unplaced);
}
