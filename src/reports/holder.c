#include "reports/holder.h"

#include "base/number.h"

/* The deepest idle states take about this long to leave, and a quota throttles for longer. */
#define MAX_IDLE_EXIT WKL_MILLISECOND

static struct wkl_hold tally_cpu(struct wkl_holder_finder *finder, int16_t cpu, int64_t start,
				 int64_t end)
{
	struct wkl_hold hold = { .cpu = cpu };
	const struct wkl_stay *stay;

	finder->round++;
	for (int64_t time = end;
	     cpu >= 0 && time > start && (stay = finder->stay_before(finder->context, cpu, time));
	     time = stay->start) {
		int64_t held = MIN(stay->end, time) - MAX(stay->start, start);

		if (held <= 0)
			break;
		if (stay->thread == WKL_IDLE) {
			hold.idle += held;
			continue;
		}
		if (!wkl_array_extend(&finder->tallies, (size_t)stay->thread + 1)) {
			finder->failed = true;
			break;
		}

		struct wkl_holder_tally *tally = &finder->tallies.items[stay->thread];

		*tally = (struct wkl_holder_tally){
			held + (tally->round == finder->round ? tally->held : 0), finder->round
		};
		if (tally->held >= hold.held) {
			hold.held = tally->held;
			hold.thread = stay->thread;
			hold.priority = stay->priority;
		}
	}
	hold.kind = hold.idle > hold.held ? WKL_HOLD_IDLE_EITHER
		    : hold.held		  ? WKL_HOLD_THREAD
					  : WKL_HOLD_UNKNOWN;
	return hold;
}

struct wkl_hold wkl_find_holder(struct wkl_holder_finder *finder, struct wkl_queueing wait)
{
	struct wkl_hold hold = tally_cpu(finder, wait.cpu, wait.start, wait.end);

	// The CPU that took it from another's queue is not where it waited.
	if (wait.former_cpu != WKL_NO_ID && wait.former_cpu != wait.cpu) {
		struct wkl_hold former = tally_cpu(finder, wait.former_cpu, wait.start, wait.end);

		former.idle = hold.idle;
		if (former.kind == WKL_HOLD_THREAD ||
		    (former.kind == WKL_HOLD_UNKNOWN && hold.kind == WKL_HOLD_IDLE_EITHER))
			return former;
	}
	if (hold.kind != WKL_HOLD_IDLE_EITHER)
		return hold;
	// Only throttling, or a forced move, takes a running thread off a CPU that then idles.
	if (hold.idle < MAX_IDLE_EXIT)
		hold.kind = WKL_HOLD_IDLE_WAKE_UP;
	else if (wait.after_preemption && wait.former_cpu == wait.cpu)
		hold.kind = WKL_HOLD_IDLE_QUOTA;
	hold.thread = WKL_IDLE;
	return hold;
}

void wkl_holder_finder_clear(struct wkl_holder_finder *finder)
{
	wkl_array_clear(&finder->tallies);
}

const char *wkl_idle_hold_reason(enum wkl_hold_kind kind)
{
	switch (kind) {
	case WKL_HOLD_IDLE_WAKE_UP:
		return "likely wake-up from idle";
	case WKL_HOLD_IDLE_QUOTA:
		return "likely a cgroup quota (cpu.max) or real-time throttling";
	case WKL_HOLD_IDLE_EITHER:
		return "likely a slow wake-up from idle, or a cgroup quota (cpu.max)";
	default:
		return NULL;
	}
}
