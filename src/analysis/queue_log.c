#include "analysis/queue_log.h"

bool wkl_queue_log_add(struct wkl_queue_log *log, const struct wkl_model *model,
		       const struct wkl_batch *batch)
{
	if (!wkl_array_extend(&log->threads, model->threads.count))
		return false;
	WKL_FOR_EACH (queueing, &batch->queues_left) {
		struct wkl_queues_left *left = &log->threads.items[queueing->thread];

		if (left->taken) {
			left->list.count -= left->taken;
			memmove(left->list.items, left->list.items + left->taken,
				left->list.count * sizeof(*queueing));
			left->taken = 0;
		}
		if (!wkl_array_append(&left->list, *queueing))
			return false;
	}
	return true;
}

bool wkl_queue_log_split(struct wkl_queue_log *log, const struct wkl_interval *wait)
{
	struct wkl_queues_left *left = &log->threads.items[wait->thread];
	struct wkl_queueing rest = wkl_interval_queueing(wait);

	log->parts.count = 0;
	for (; left->taken < left->list.count && left->list.items[left->taken].start < wait->end;
	     left->taken++) {
		struct wkl_queueing part = left->list.items[left->taken];

		// Its wait turned out to be unknown.
		if (part.start < wait->start)
			continue;
		rest.start = part.end = MIN(part.end, wait->end);
		rest.after_preemption = false;
		if (!wkl_array_append(&log->parts, part))
			return false;
	}
	log->has_moved = log->parts.count;
	return rest.start == rest.end || wkl_array_append(&log->parts, rest);
}

void wkl_queue_log_clear(struct wkl_queue_log *log)
{
	WKL_FOR_EACH (left, &log->threads)
		wkl_array_clear(&left->list);
	wkl_array_clear(&log->threads);
	wkl_array_clear(&log->parts);
}
