/* Lists, for each thread, the waits that it ended. */

#include "analysis/wait_passes.h"
#include "base/runs.h"

struct wkl_tie *wkl_tie_to(struct wkl_waits *waits, uint32_t thread, uint32_t waker)
{
	struct wkl_thread_waits *own = &waits->threads.items[thread];
	uint32_t *place = &waits->hints[waker].tie;

	if (*place < own->ties.count && own->ties.items[*place].waker == waker)
		return &own->ties.items[*place];
	*place = own->ties.count;
	if (wkl_array_append(&own->ties, (struct wkl_tie){ .waker = waker }))
		return &own->ties.items[*place];
	waits->failed = true;
	return NULL;
}

/* Waking a kernel thread, such as the kworker of a terminal, is no reply to anyone. */
static bool is_replied_to(const struct wkl_waits *waits, uint32_t thread,
			  const struct wkl_wait *wait)
{
	return wait->waker != WKL_IDLE && !waits->threads.items[thread].in_kernel;
}

void wkl_count_replies(struct wkl_waits *waits, uint32_t thread)
{
	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		struct wkl_tie *tie = is_replied_to(waits, thread, wait)
					      ? wkl_tie_to(waits, thread, wait->waker)
					      : NULL;

		if (tie)
			tie->waits++;
	}
}

static void place_replies(struct wkl_waits *waits, G_GNUC_UNUSED void *context, uint32_t thread)
{
	struct wkl_thread_waits *own = &waits->threads.items[thread];

	for (uint32_t i = 0; i < own->ties.count; i++)
		waits->hints[own->ties.items[i].waker].tie = i;
	WKL_FOR_EACH_WAIT (wait, waits, thread)
		if (is_replied_to(waits, thread, wait))
			*own->ties.items[waits->hints[wait->waker].tie].next_reply++ =
				(struct wkl_reply){ .time = wait->end,
						    .waiter = thread,
						    .wait = wait - own->items };
	wkl_array_clear(&own->ties);
}

static bool is_earlier(const struct wkl_reply *a, const struct wkl_reply *b)
{
	return a->time < b->time;
}

WKL_DEFINE_RUN_SORT(sort_replies, struct wkl_reply, is_earlier)

static void order_replies(struct wkl_waits *waits, G_GNUC_UNUSED void *context, uint32_t thread)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];

	waits->failed |= !sort_replies(own->replies, own->reply_count);
}

void wkl_index_replies(struct wkl_waits *waits)
{
	struct wkl_thread_waits *threads = waits->threads.items;
	size_t total = 0;

	WKL_FOR_EACH (thread, &waits->threads) {
		WKL_FOR_EACH (tie, &thread->ties) {
			threads[tie->waker].reply_count += tie->waits;
			total += tie->waits;
		}
	}

	struct wkl_reply *room = wkl_slabs_take(&waits->slabs, (total + 1) * sizeof(*room));

	waits->failed |= !room;
	WKL_FOR_EACH (thread, &waits->threads) {
		thread->replies = room;
		thread->traits |= thread->reply_count ? WKL_HAS_REPLIES : 0;
		room += room ? thread->reply_count : 0;
		thread->reply_count = 0;
	}
	if (!room)
		return;
	WKL_FOR_EACH (thread, &waits->threads) {
		WKL_FOR_EACH (tie, &thread->ties) {
			struct wkl_thread_waits *waker = &threads[tie->waker];

			tie->next_reply = waker->replies + waker->reply_count;
			waker->reply_count += tie->waits;
		}
	}
	wkl_for_threads_with(waits, WKL_HAS_WAKERS, place_replies, NULL);
	wkl_for_threads_with(waits, WKL_HAS_REPLIES, order_replies, NULL);
}
