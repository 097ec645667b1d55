#include "analysis/tally.h"

void wkl_tally_add(struct wkl_tally *tally, uint64_t key, int64_t time, const void *example)
{
	uint32_t place = wkl_map_get(&tally->places, key);

	if (!place && !(wkl_array_append(&tally->rows, (struct wkl_tally_row){ .key = key }) &&
			wkl_map_put(&tally->places, key, place = tally->rows.count))) {
		tally->failed = true;
		return;
	}

	struct wkl_tally_row *row = &tally->rows.items[place - 1];

	time = MIN(time, INT64_MAX - tally->total);
	row->time += time;
	tally->total += time;
	if (time >= row->longest) {
		row->longest = time;
		row->example = example;
	}
	if (row->time > tally->rows.items[tally->leader].time)
		tally->leader = place - 1;
}

void wkl_tally_clear(struct wkl_tally *tally)
{
	wkl_map_clear(&tally->places);
	wkl_array_clear(&tally->rows);
	*tally = (struct wkl_tally){ 0 };
}
