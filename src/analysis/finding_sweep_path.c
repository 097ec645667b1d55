/* Charges the recorded command's critical path to findings, as the sweep goes back along it. */

#include "analysis/finding_sweep_state.h"
#include "analysis/path_causes.h"

static const struct wkl_activity *watch(void *context, uint32_t thread)
{
	struct sweep *sweep = context;

	if (!sweep->nodes[thread].is_watched)
		sweep->watched[sweep->watched_count++] = thread;
	sweep->nodes[thread].is_watched = true;
	return &sweep->nodes[thread].activity;
}

static void charge_explainer(struct sweep *sweep, int64_t length)
{
	uint32_t thread = sweep->explainer;
	struct node *node = &sweep->nodes[thread];
	struct wkl_finding *finding = &sweep->findings->list.items[node->holds];

	sweep->findings->path_length += length;
	// A command that serves is not held up while nobody asks.
	if (is_asleep(&node->activity) && node->activity.listens)
		return;
	// A path goes through a lock's holder, who is the one thread that does not wait for it.
	if (!node->contenders || finding->cause != WKL_CAUSE_LOCK ||
	    wkl_lacks_resource(&node->activity)) {
		finding = finding_of(sweep, thread);
		if (!node->blocked) {
			wkl_sweep_charge(sweep, thread, length, 1, sweep->command->lead);
			finding->elapsed += finding->waiters ? 0 : length;
			finding->most_waiters = MAX(finding->most_waiters, 1);
			finding->open =
				MAX(finding->open, node->activity.open ? node->activity.whole : 0);
		}
	}
	finding->on_path += length;
}

void wkl_sweep_charge_path(struct sweep *sweep)
{
	if (sweep->explainer && sweep->path_time > sweep->time)
		charge_explainer(sweep, sweep->path_time - sweep->time);
	while (sweep->watched_count)
		sweep->nodes[sweep->watched[--sweep->watched_count]].is_watched = false;
	sweep->explainer = WKL_IDLE;
	sweep->path_due = INT64_MAX;
}

void wkl_sweep_follow_path(struct sweep *sweep, int64_t time)
{
	const struct wkl_path *path = &sweep->command->path;

	for (; sweep->segments_left; sweep->segments_left--) {
		const struct wkl_segment *segment = &path->segments.items[sweep->segments_left - 1];

		if (segment->end <= time) {
			sweep->path_due = segment->end;
			return;
		}
		if (!sweep->explainer && !sweep->nodes[segment->thread].records &&
		    segment->start < sweep->time) {
			sweep->path_time = MIN(segment->end, sweep->time);
			sweep->explainer = wkl_find_explainer(path, segment, watch, sweep);
		}
		sweep->path_due = segment->start;
		if (segment->start <= time)
			return;
		sweep->time = segment->start;
		wkl_sweep_charge_path(sweep);
	}
	sweep->path_due = INT64_MIN;
}
