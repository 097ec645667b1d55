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
	size_t count = history->threads.items[thread].names.count;
	size_t earlier = wkl_count_before(names, count, until, time);

	return (struct wkl_dated_name){ .since = earlier ? names[earlier - 1].until : INT64_MIN,
					.text = earlier < count ? names[earlier].text : latest };
}

static struct wkl_thread_past past_of(const struct wkl_name_history *history, uint32_t thread)
{
	return thread < history->threads.count ? history->threads.items[thread]
					       : (struct wkl_thread_past){ 0 };
}

bool wkl_name_histories_agree(const struct wkl_name_history *one,
			      const struct wkl_name_history *other, uint32_t thread)
{
	const struct wkl_thread_past past = past_of(one, thread), twin = past_of(other, thread);
	bool agree = past.names.count == twin.names.count;

	for (size_t i = 0; agree && i < past.names.count && twin.names.items; i++)
		agree = past.names.items[i].until == twin.names.items[i].until &&
			past.names.items[i].text == twin.names.items[i].text;
	return agree;
}

void wkl_name_history_clear(struct wkl_name_history *history)
{
	WKL_FOR_EACH (past, &history->threads)
		wkl_array_clear(&past->names);
	wkl_array_clear(&history->threads);
}
