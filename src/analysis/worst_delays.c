#include "analysis/worst_delays.h"

/* The longest first, and of equal ones the earliest. */
// clang-format off
WKL_DEFINE_ORDER(compare_delays, struct wkl_long_delay,
		 WKL_FALLING_BY(wkl_delay_length) ?: WKL_RISING(wait.start) ?:
		 WKL_RISING(wait.thread))
// clang-format on

static int compare_reversed(const void *left, const void *right)
{
	return compare_delays(right, left);
}

static bool ranks_lower(const struct wkl_long_delay *a, const struct wkl_long_delay *b)
{
	return compare_delays(a, b) > 0;
}

static const struct wkl_cpu_slice *slice_before(void *context, int cpu, int64_t time)
{
	const struct wkl_worst *worst = context;

	return wkl_cpu_history_slice_before(worst->history, cpu, time);
}

static struct wkl_dated_name name_before(void *context, uint32_t thread, int64_t time)
{
	const struct wkl_model *model = ((const struct wkl_worst *)context)->model;
	const struct wkl_text *latest = model->threads.items[thread].name;

	return wkl_name_before(&model->names, thread, time, latest ? latest->index : WKL_NO_TEXT);
}

void wkl_worst_clear(struct wkl_worst *worst)
{
	WKL_FOR_EACH (delay, &worst->delays)
		wkl_array_clear(&delay->parts);
	wkl_array_clear(&worst->delays);
	wkl_holder_finder_clear(&worst->finder);
	wkl_array_clear(&worst->waits);
	wkl_array_clear(&worst->places);
}

bool wkl_worst_offer(struct wkl_worst *worst, const struct wkl_interval *interval,
		     const struct wkl_queue_log *queues)
{
	worst->offered++;
	if (interval->end - interval->start < worst->threshold)
		return true;

	struct wkl_long_delay delay = {
		.wait = wkl_interval_queueing(interval),
		.tid = interval->tid,
		.priority = interval->priority,
		.idle_meanwhile = interval->idleness.sum,
	};

	for (size_t i = 0; queues->has_moved && i < queues->parts.count; i++) {
		if (!wkl_array_append(&delay.parts, queues->parts.items[i])) {
			wkl_array_clear(&delay.parts);
			return false;
		}
	}
	if (worst->delays.count == worst->limit) {
		wkl_array_clear(&worst->delays.items[0].parts);
		wkl_heap_replace_root(worst->delays.items, worst->limit, delay, ranks_lower);
	} else {
		if (!wkl_array_append(&worst->delays, delay)) {
			wkl_array_clear(&delay.parts);
			return false;
		}
		if (worst->delays.count < worst->limit)
			return true;
		// An array in this order is a heap.
		wkl_array_sort(&worst->delays, compare_reversed);
	}
	worst->settled = 0;
	worst->threshold = wkl_delay_length(&worst->delays.items[0]) + 1;
	return true;
}

void wkl_worst_offer_cut(struct wkl_worst *worst, struct wkl_window window,
			 const struct wkl_interval *wait)
{
	int64_t seen = wkl_window_overlap(window, wait->start, wait->end);

	// Until its first wakeup, a new thread is being set up and is in no queue.
	if (seen <= worst->cut.length || wait->begin == WKL_TRANSITION_FORK)
		return;
	worst->cut.start = MAX(wait->start, window.from);
	worst->cut.length = seen;
	worst->cut.thread = wait->thread;
}

/* A CPU that it was taken from may still be in the same run. */
static bool is_covered(const struct wkl_cpu_history *history, const struct wkl_long_delay *delay)
{
	WKL_FOR_EACH (part, &delay->parts)
		if (!wkl_cpu_history_reaches(history, part->cpu, part->end))
			return false;
	return true;
}

struct wkl_error *wkl_worst_explain(struct wkl_worst *worst, bool at_end, int64_t *earliest)
{
	worst->finder.slice_before = slice_before;
	worst->finder.name_before = name_before;
	worst->finder.context = worst;
	*earliest = INT64_MAX;
	worst->waits.count = worst->places.count = 0;
	for (size_t i = worst->settled; i < worst->delays.count; i++) {
		const struct wkl_long_delay *delay = &worst->delays.items[i];
		struct wkl_cpu_wait wait = { .parts = delay->parts.items ?: &delay->wait,
					     .part_count = MAX(delay->parts.count, 1) };

		if (!delay->explained && (at_end || is_covered(worst->history, delay)))
			WKL_TRY_ALLOC(wkl_array_append(&worst->waits, wait) &&
				      wkl_array_append(&worst->places, i));
		else if (!delay->explained)
			*earliest = MIN(*earliest, delay->wait.start);
		worst->settled += *earliest == INT64_MAX;
	}
	WKL_TRY_ALLOC(
		wkl_find_longest_holds(&worst->finder, worst->waits.items, worst->waits.count));
	for (size_t i = 0; i < worst->waits.count; i++) {
		struct wkl_long_delay *delay = &worst->delays.items[worst->places.items[i]];

		delay->explained = true;
		delay->hold = worst->waits.items[i].longest;
		delay->idle_meanwhile -=
			MIN(delay->idle_meanwhile, (uint64_t)worst->waits.items[i].idle);
	}
	if (at_end)
		wkl_array_sort(&worst->delays, compare_delays);
	return NULL;
}
