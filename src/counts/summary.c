#include "counts/summary.h"

#include <math.h>

int wkl_count_compare(const void *a, const void *b)
{
	const struct wkl_count *left = a, *right = b;

	return WKL_COMPARE(left->scope, right->scope) ?: WKL_COMPARE(left->counter, right->counter);
}

double wkl_count_enabled_ns(const struct wkl_count *count)
{
	return count->running_percent > 0 ? count->running_ns * 100 / count->running_percent : NAN;
}

static struct wkl_error *add_count(struct wkl_interval_sum *summary, const struct wkl_count *count)
{
	uint64_t key = (uint64_t)count->scope << 32 | count->counter;
	struct wkl_count *sum = wkl_find_or_append(&summary->counts, &summary->places, key,
						   (struct wkl_count){ 0 });

	WKL_TRY_ALLOC(sum && wkl_array_extend(&summary->enabled_ns, summary->counts.count));

	double *enabled = &summary->enabled_ns.items[sum - summary->counts.items];

	*enabled += count->state == WKL_COUNT_COUNTED ? wkl_count_enabled_ns(count) : 0;
	if (sum->state != WKL_COUNT_COUNTED) {
		*sum = *count;
	} else if (count->state == WKL_COUNT_COUNTED) {
		sum->value += count->value;
		sum->running_ns += count->running_ns;
		if (sum->running_percent != count->running_percent)
			sum->running_percent = 100 * sum->running_ns / *enabled;
	}
	return NULL;
}

struct wkl_error *wkl_interval_sum_add(struct wkl_interval_sum *summary,
				       const struct wkl_count_frame *frame)
{
	if (frame->times.elapsed == WKL_UNTIMED || summary->elapsed == WKL_UNTIMED ||
	    __builtin_add_overflow(summary->elapsed, frame->times.elapsed, &summary->elapsed))
		summary->elapsed = WKL_UNTIMED;
	for (size_t i = 0; i < frame->count; i++) {
		struct wkl_count count = frame->counts[i];

		// What a file states of each interval does not add up.
		count.stated.count = 0;
		count.stated_cpus = 0;
		if (count.state != WKL_COUNT_METRICS_ONLY)
			WKL_TRY(add_count(summary, &count));
	}
	return NULL;
}

struct wkl_count_frame wkl_interval_sum_finish(struct wkl_interval_sum *summary)
{
	wkl_array_sort(&summary->counts, wkl_count_compare);
	return (struct wkl_count_frame){ .time = WKL_UNTIMED,
					 .times = { summary->elapsed, WKL_UNTIMED, WKL_UNTIMED },
					 .elapsed_variance = NAN,
					 .counts = summary->counts.items,
					 .count = summary->counts.count };
}

void wkl_interval_sum_clear(struct wkl_interval_sum *summary)
{
	wkl_array_clear(&summary->counts);
	wkl_array_clear(&summary->enabled_ns);
	wkl_map_clear(&summary->places);
	summary->elapsed = 0;
}
