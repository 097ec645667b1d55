#include "analysis/cpu_history.h"

#define SLICES_BEFORE_PRUNING 8192

bool wkl_cpu_history_add(struct wkl_cpu_history *history, const struct wkl_interval *run)
{
	if (run->cpu < 0)
		return true;
	if (!wkl_array_extend(&history->cpus, run->cpu + 1))
		return false;

	struct wkl_cpu_slices *cpu = &history->cpus.items[run->cpu];
	struct wkl_counted_slice counted = { .slice = { .start = run->start,
							.end = run->end,
							.thread = run->thread,
							.priority = run->priority },
					     .queue_change = cpu->next_change };

	cpu->next_change = 0;
	history->slices++;
	return wkl_array_append(&cpu->slices, counted);
}

static struct wkl_cpu_slices *slices_of(const struct wkl_cpu_history *history, int cpu)
{
	return cpu >= 0 && (size_t)cpu < history->cpus.count ? &history->cpus.items[cpu] : NULL;
}

/* How many slices start before @p time. It gallops back from @p near, since most waits are short.
 */
static size_t count_before(const struct wkl_cpu_slices *cpu, int64_t time, size_t near)
{
	const struct wkl_counted_slice *slices = cpu->slices.items;
	size_t high = near < cpu->slices.count && slices[near].slice.start >= time
			      ? near
			      : cpu->slices.count,
	       low = high;

	for (size_t step = 1; low && slices[low - 1].slice.start >= time; step *= 2) {
		high = low - 1;
		low -= MIN(step, low);
	}
	return low < high ? low + wkl_count_before(slices + low, high - low, slice.start, time)
			  : low;
}

/* Changes the queue from the slice at @p since on, which may be the one that is yet to come. */
static void change_queue(struct wkl_cpu_slices *cpu, int64_t since, int change)
{
	size_t first = count_before(cpu, since, SIZE_MAX);

	first -= first && cpu->slices.items[first - 1].slice.end > since;
	*(first < cpu->slices.count ? &cpu->slices.items[first].queue_change : &cpu->next_change) +=
		change;
}

void wkl_cpu_history_count_waiter(struct wkl_cpu_history *history, int number, int64_t since)
{
	struct wkl_cpu_slices *cpu = slices_of(history, number);

	if (!cpu)
		return;
	change_queue(cpu, since, 1);
	cpu->next_change--;
}

bool wkl_cpu_history_count_last_waiter(struct wkl_cpu_history *history, int number, int64_t since)
{
	if (!wkl_array_extend(&history->cpus, number + 1))
		return false;
	change_queue(&history->cpus.items[number], since, 1);
	return true;
}

bool wkl_cpu_history_count_former_waiter(struct wkl_cpu_history *history, int number, int64_t since,
					 int64_t until)
{
	if (!wkl_cpu_history_count_last_waiter(history, number, since))
		return false;

	struct wkl_cpu_slices *cpu = &history->cpus.items[number];

	change_queue(cpu, until, -1);
	// Queues are measured where slices end, and it may have come and gone within one.
	cpu->longest_queue = MAX(cpu->longest_queue, 1);
	return true;
}

const struct wkl_cpu_slice *wkl_cpu_history_slice_before(struct wkl_cpu_history *history,
							 int number, int64_t time)
{
	struct wkl_cpu_slices *cpu = slices_of(history, number);
	size_t count = cpu ? count_before(cpu, time, cpu->hint) : 0;

	if (!count)
		return NULL;
	cpu->hint = count - 1;
	return &cpu->slices.items[count - 1].slice;
}

bool wkl_cpu_history_reaches(const struct wkl_cpu_history *history, int number, int64_t time)
{
	const struct wkl_cpu_slices *cpu = slices_of(history, number);

	return number < 0 || (cpu && cpu->slices.count &&
			      cpu->slices.items[cpu->slices.count - 1].slice.end >= time);
}

bool wkl_cpu_history_is_due(const struct wkl_cpu_history *history, const struct wkl_model *model)
{
	return history->slices >
	       2 * history->slices_kept + model->threads.count + SLICES_BEFORE_PRUNING;
}

void wkl_cpu_history_prune(struct wkl_cpu_history *history, int64_t time)
{
	WKL_FOR_EACH (cpu, &history->cpus) {
		struct wkl_counted_slice *slices = cpu->slices.items;
		size_t dropped = 0;

		for (; dropped < cpu->slices.count && slices[dropped].slice.end <= time;
		     dropped++) {
			cpu->queue += slices[dropped].queue_change;
			cpu->longest_queue = MAX(cpu->longest_queue, cpu->queue);
		}
		cpu->slices.count -= dropped;
		history->slices -= dropped;
		if (dropped)
			memmove(slices, slices + dropped, cpu->slices.count * sizeof(*slices));
	}
	history->slices_kept = history->slices;
}

void wkl_cpu_history_clear(struct wkl_cpu_history *history)
{
	WKL_FOR_EACH (cpu, &history->cpus)
		wkl_array_clear(&cpu->slices);
	wkl_array_clear(&history->cpus);
}
