#include "event/stretch.h"

/* A key is the leading bits of an event's time in the stretch, and then its place. */
#define DIGIT_BITS 11
#define DIGIT_VALUES (1U << DIGIT_BITS)
#define KEY_BITS (2 * DIGIT_BITS)
#define PLACE_BITS 32
#define INSERT_BELOW 32

static bool comes_before(const struct wkl_sorted_block *block, size_t place, struct wkl_entry entry)
{
	int64_t time = MAX(block->events[place].time, block->entry.time);

	return time < entry.time || (time == entry.time && block->entry.block < entry.block);
}

bool wkl_block_ends_before(const struct wkl_sorted_block *block, struct wkl_entry entry)
{
	return !block->count || comes_before(block, block->count - 1, entry);
}

static size_t count_before(const struct wkl_sorted_block *block, struct wkl_entry entry)
{
	size_t low = 0;

	if (wkl_block_ends_before(block, entry))
		return block->count;
	if (!comes_before(block, 0, entry))
		return 0;
	for (size_t high = block->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (comes_before(block, middle, entry))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void insert_each(uint64_t *keys, size_t count, const int64_t *times)
{
	for (size_t i = 1; i < count; i++) {
		uint64_t key = keys[i];
		size_t place = i;

		for (; place && times[(uint32_t)keys[place - 1]] > times[(uint32_t)key]; place--)
			keys[place] = keys[place - 1];
		keys[place] = key;
	}
}

static uint32_t digit_of(uint64_t key, unsigned digit)
{
	return key >> (PLACE_BITS + digit * DIGIT_BITS) & (DIGIT_VALUES - 1);
}

/* A stable radix sort on the leading bits of the times, less the earliest. */
static void sort_roughly(uint64_t *keys, uint64_t *spare, size_t count, const int64_t *times,
			 int64_t earliest, unsigned shift)
{
	uint32_t lows[DIGIT_VALUES] = { 0 }, highs[DIGIT_VALUES] = { 0 };

	for (size_t i = 0; i < count; i++) {
		uint32_t place = keys[i];
		uint64_t key = ((uint64_t)times[place] - earliest) >> shift << PLACE_BITS | place;

		keys[i] = key;
		lows[digit_of(key, 0)]++;
		highs[digit_of(key, 1)]++;
	}
	for (uint32_t value = 0, low = 0, high = 0; value < DIGIT_VALUES; value++) {
		low += lows[value];
		lows[value] = low - lows[value];
		high += highs[value];
		highs[value] = high - highs[value];
	}
	for (size_t i = 0; i < count; i++)
		spare[lows[digit_of(keys[i], 0)]++] = keys[i];
	for (size_t i = 0; i < count; i++)
		keys[highs[digit_of(spare[i], 1)]++] = spare[i];
}

/* Each level of recursion tells two more digits of the times apart, so there are at most three. */
// NOLINTNEXTLINE(misc-no-recursion)
static void sort_by_time(uint64_t *keys, uint64_t *spare, size_t count, const int64_t *times)
{
	int64_t earliest = INT64_MAX, latest = INT64_MIN;
	bool rising = true;

	if (count < INSERT_BELOW) {
		insert_each(keys, count, times);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		int64_t time = times[(uint32_t)keys[i]];

		rising &= time >= latest;
		earliest = MIN(earliest, time);
		latest = MAX(latest, time);
	}
	if (rising)
		return;

	unsigned bits = g_bit_storage((uint64_t)latest - earliest);

	sort_roughly(keys, spare, count, times, earliest, MAX(bits, KEY_BITS) - KEY_BITS);
	for (size_t end = 1; end < count; end++) {
		size_t first = end - 1;

		while (G_UNLIKELY(keys[end] >> PLACE_BITS == keys[first] >> PLACE_BITS) &&
		       ++end < count)
			continue;
		if (G_UNLIKELY(end - first > 1))
			sort_by_time(keys + first, spare, end - first, times);
	}
}

WKL_DEFINE_ORDER(compare_blocks, struct wkl_sorted_block, WKL_RISING(entry.block))

/* Narrows each block to its part in the stretch, and returns the number of their events. */
static size_t trim_blocks(struct wkl_stretch *stretch)
{
	size_t count = 0;

	stretch->has_late_events = false;
	WKL_FOR_EACH (block, &stretch->blocks) {
		size_t first = count_before(block, stretch->from);

		block->count = count_before(block, stretch->to) - first;
		block->events += first;
		count += block->count;
		stretch->has_late_events |= block->count && block->events->time < block->entry.time;
	}
	return count;
}

bool wkl_stretch_order(struct wkl_stretch *stretch)
{
	static const struct wkl_event nothing;
	size_t count = trim_blocks(stretch), place = 0;

	if (count > UINT32_MAX || !wkl_array_reserve(&stretch->events, count + WKL_EVENTS_AHEAD) ||
	    !wkl_array_reserve(&stretch->gathered, count) ||
	    !wkl_array_reserve(&stretch->times, count) ||
	    !wkl_array_reserve(&stretch->keys, 2 * count))
		return false;

	const struct wkl_event **gathered = stretch->gathered.items,
			       **events = stretch->events.items;
	int64_t *times = stretch->times.items;
	uint64_t *keys = stretch->keys.items;

	wkl_array_sort(&stretch->blocks, compare_blocks);
	WKL_FOR_EACH (each, &stretch->blocks) {
		const struct wkl_sorted_block block = *each;

		for (size_t i = 0; i < block.count; i++, place++) {
			WKL_PREPARE_TO_READ(&block.events[i]);
			gathered[place] = &block.events[i];
			times[place] = MAX(block.events[i].time, block.entry.time);
			keys[place] = place;
		}
	}
	if (count)
		sort_by_time(keys, keys + count, count, times);
	for (size_t i = 0; i < count; i++) {
		WKL_PREPARE_TO_WRITE(&events[i]);
		events[i] = gathered[(uint32_t)keys[i]];
	}
	for (size_t i = 0; i < WKL_EVENTS_AHEAD; i++)
		events[count + i] = &nothing;
	stretch->events.count = count;
	return true;
}

void wkl_stretch_clear(struct wkl_stretch *stretch)
{
	wkl_array_clear(&stretch->blocks);
	wkl_array_clear(&stretch->events);
	wkl_array_clear(&stretch->gathered);
	wkl_array_clear(&stretch->times);
	wkl_array_clear(&stretch->keys);
}
