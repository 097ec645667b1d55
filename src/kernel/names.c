#include "kernel/names.h"

#include <string.h>

bool wkl_name_history_add(struct wkl_name_history *history, uint32_t thread,
			  struct wkl_former_name name)
{
	if (!wkl_array_extend(&history->threads, (size_t)thread + 1))
		return false;

	struct wkl_thread_past *past = &history->threads.items[thread];

	return (past->names.count &&
		past->names.items[past->names.count - 1].until >= name.until) ||
	       wkl_array_append(&past->names, name);
}

struct wkl_dated_name wkl_name_before(const struct wkl_name_history *history, uint32_t thread,
				      int64_t time, uint32_t latest)
{
	if (thread >= history->threads.count)
		return (struct wkl_dated_name){ .since = INT64_MIN, .text = latest };

	const struct wkl_former_name *names = history->threads.items[thread].names.items;
	size_t count = history->threads.items[thread].names.count, low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (names[middle].until < time)
			low = middle + 1;
		else
			high = middle;
	}
	return (struct wkl_dated_name){ .since = low ? names[low - 1].until : INT64_MIN,
					.text = low < count ? names[low].text : latest };
}

void wkl_name_history_clear(struct wkl_name_history *history)
{
	WKL_FOR_EACH (past, &history->threads)
		wkl_array_clear(&past->names);
	wkl_array_clear(&history->threads);
}
