#include "analysis/heaviest.h"

#include "analysis/holds.h"

struct wkl_weight *wkl_heaviest_add_in(struct wkl_heaviest *heaviest, uint32_t row, uint64_t key,
				       int64_t time, const void *example)
{
	struct wkl_weight *weight =
		wkl_find_or_append(&heaviest->weights, &heaviest->places, (uint64_t)row << 32 | key,
				   (struct wkl_weight){ .key = key, .example = example });

	if (!weight || !wkl_array_extend(&heaviest->leaders, (size_t)row + 1))
		return NULL;

	uint32_t *leader = &heaviest->leaders.items[row];

	wkl_add_time(&weight->total, time);
	if (!*leader || weight->total > heaviest->weights.items[*leader - 1].total)
		*leader = weight - heaviest->weights.items + 1;
	return weight;
}

void wkl_heaviest_add(struct wkl_heaviest *heaviest, uint64_t key, int64_t time,
		      const void *example)
{
	time = MIN(time, INT64_MAX - heaviest->total);
	heaviest->total += time;

	struct wkl_weight *weight = wkl_heaviest_add_in(heaviest, 0, key, time, example);

	heaviest->failed |= !weight;
	if (weight && time >= weight->longest) {
		weight->longest = time;
		weight->example = example;
	}
}

struct wkl_weight wkl_heaviest_in(const struct wkl_heaviest *heaviest, uint32_t row)
{
	uint32_t place = row < heaviest->leaders.count ? heaviest->leaders.items[row] : 0;

	return place ? heaviest->weights.items[place - 1] : (struct wkl_weight){ 0 };
}

void wkl_heaviest_clear(struct wkl_heaviest *heaviest)
{
	wkl_map_clear(&heaviest->places);
	wkl_array_clear(&heaviest->weights);
	wkl_array_clear(&heaviest->leaders);
	*heaviest = (struct wkl_heaviest){ 0 };
}
