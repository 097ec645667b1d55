#include "analysis/standings.h"

static struct wkl_standing *in_heap(const struct wkl_standings *standings, size_t place)
{
	return &standings->list.items[standings->heap.items[place]];
}

static bool leads(const struct wkl_standing *a, const struct wkl_standing *b)
{
	return a->time > b->time || (a->time == b->time && a->key < b->key);
}

static void trade_places(struct wkl_standings *standings, struct wkl_standing *a,
			 struct wkl_standing *b)
{
	uint32_t place = a->place_in_heap;

	a->place_in_heap = b->place_in_heap;
	b->place_in_heap = place;
	standings->heap.items[a->place_in_heap] = a - standings->list.items;
	standings->heap.items[b->place_in_heap] = b - standings->list.items;
}

static void move_to_its_place(struct wkl_standings *standings, struct wkl_standing *moved)
{
	while (moved->place_in_heap) {
		struct wkl_standing *above = in_heap(standings, (moved->place_in_heap - 1) / 2);

		if (!leads(moved, above))
			break;
		trade_places(standings, moved, above);
	}
	for (size_t left; (left = 2 * (size_t)moved->place_in_heap + 1) < standings->heap.count;) {
		struct wkl_standing *below = in_heap(standings, left);

		if (left + 1 < standings->heap.count && leads(in_heap(standings, left + 1), below))
			below = in_heap(standings, left + 1);
		if (!leads(below, moved))
			break;
		trade_places(standings, moved, below);
	}
}

bool wkl_standings_add(struct wkl_standings *standings, uint64_t key, int64_t time)
{
	size_t known = standings->heap.count;
	struct wkl_standing *standing =
		wkl_find_or_append(&standings->list, &standings->places, key,
				   (struct wkl_standing){ .key = key, .place_in_heap = known });

	if (!standing ||
	    (standings->list.count > known && !wkl_array_append(&standings->heap, known)))
		return false;
	standings->count -= standing->time > 0;
	standing->time += time;
	standings->count += standing->time > 0;
	move_to_its_place(standings, standing);
	return true;
}

void wkl_standings_clear(struct wkl_standings *standings)
{
	wkl_array_clear(&standings->list);
	wkl_map_clear(&standings->places);
	wkl_array_clear(&standings->heap);
	standings->count = 0;
}
