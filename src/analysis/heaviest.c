#include "analysis/heaviest.h"

#include "analysis/holds.h"

bool wkl_heaviest_add(struct wkl_heaviest *heaviest, uint32_t row, uint32_t key,
		      const void *example, int64_t time)
{
	uint64_t both = (uint64_t)row << 32 | key;
	uint32_t place = wkl_map_get(&heaviest->places, both);

	if (!place && !(wkl_array_extend(&heaviest->leaders, (size_t)row + 1) &&
			wkl_array_append(&heaviest->weights,
					 (struct wkl_weight){ .key = key, .example = example }) &&
			wkl_map_put(&heaviest->places, both, place = heaviest->weights.count)))
		return false;

	struct wkl_weight *weights = heaviest->weights.items;
	uint32_t *leader = &heaviest->leaders.items[row];

	wkl_add_time(&weights[place - 1].total, time);
	if (!*leader || weights[place - 1].total > weights[*leader - 1].total)
		*leader = place;
	return true;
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
}
