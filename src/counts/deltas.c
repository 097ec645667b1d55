#include "counts/deltas.h"

const uint64_t *wkl_deltas_take(struct wkl_deltas *deltas, const struct wkl_sample *sample)
{
	if (!wkl_array_reserve(&deltas->latest, (size_t)sample->reading_count + 1))
		return NULL;
	for (uint32_t i = 0; i < sample->reading_count; i++) {
		const struct wkl_reading *reading = &sample->readings[i];
		uint64_t *total = wkl_find_or_append(&deltas->totals, &deltas->streams,
						     wkl_reading_key(reading), 0);

		if (!total)
			return NULL;
		// A total that falls has started again, as when a new thread has an old one's tid.
		deltas->latest.items[i] = reading->value - (reading->value < *total ? 0 : *total);
		*total = reading->value;
	}
	return deltas->latest.items;
}

void wkl_deltas_clear(struct wkl_deltas *deltas)
{
	wkl_map_clear(&deltas->streams);
	wkl_array_clear(&deltas->totals);
	wkl_array_clear(&deltas->latest);
}

struct wkl_counter wkl_counter_of_type(const struct wkl_event_type *type)
{
	const struct wkl_counter_setup *setup = &type->counter;

	if (!setup->is_known)
		return (struct wkl_counter){ .name = type->name, .unit = "", .scale = 1 };
	return wkl_counter_from_config(type->name, setup->type, setup->config, setup->excludes,
				       setup->pmu);
}
