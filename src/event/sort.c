#include "event/sort.h"

static size_t run_end(const struct wkl_event *events, size_t start, size_t count)
{
	size_t end = MIN(start + 1, count);

	while (end < count && events[end - 1].time <= events[end].time)
		end++;
	return end;
}

/* Merges neighbouring runs in pairs, and returns whether one run is left. */
static bool merge_pairs(const struct wkl_event *from, struct wkl_event *to, size_t count)
{
	size_t pairs = 0;

	for (size_t start = 0; start < count; pairs++) {
		size_t middle = run_end(from, start, count), end = run_end(from, middle, count);
		size_t left = start, right = middle;

		while (left < middle && right < end) {
			bool take_right = from[right].time < from[left].time;

			*to++ = from[take_right ? right : left];
			right += take_right;
			left += !take_right;
		}
		to = mempcpy(to, from + left, (middle - left) * sizeof(*to));
		to = mempcpy(to, from + right, (end - right) * sizeof(*to));
		start = end;
	}
	return pairs == 1;
}

bool wkl_sort_events(struct wkl_event_buffer *buffer)
{
	size_t count = buffer->events.count;

	if (run_end(buffer->events.items, 0, count) == count)
		return true;
	if (!wkl_array_reserve(&buffer->events, 2 * count))
		return false;

	struct wkl_event *from = buffer->events.items, *to = from + count;

	while (!merge_pairs(from, to, count)) {
		struct wkl_event *merged = to;

		to = from;
		from = merged;
	}
	if (to != buffer->events.items)
		memcpy(buffer->events.items, to, count * sizeof(*to));
	return true;
}
