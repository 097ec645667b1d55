#include "kernel/holes.h"

static bool add_hole(struct wkl_holes *holes, int cpu, const struct wkl_loss *loss)
{
	if (!wkl_array_extend(&holes->lists, cpu - WKL_ANY_CPU + 1))
		return false;

	struct wkl_hole_list *list = &holes->lists.items[cpu - WKL_ANY_CPU];
	size_t count = list->holes.count;

	if (!count || loss->start > list->holes.items[count - 1].end)
		return wkl_array_append(&list->holes, (struct wkl_hole){ loss->start, loss->end });
	list->holes.items[count - 1].end = MAX(list->holes.items[count - 1].end, loss->end);
	return true;
}

bool wkl_holes_init(struct wkl_holes *holes, const struct wkl_source *source)
{
	WKL_FOR_EACH (loss, &source->losses)
		if (!loss->user_space &&
		    !(add_hole(holes, WKL_ANY_CPU, loss) && add_hole(holes, loss->cpu, loss)))
			return false;
	return true;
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
	size_t low = 0, high = list->holes.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (list->holes.items[middle].end <= from)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == list->holes.count || list->holes.items[low].start >= to)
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
