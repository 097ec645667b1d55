#include "analysis/path_holders.h"

void wkl_path_holders_clear(struct wkl_path_holders *holders)
{
	wkl_array_clear(&holders->longest);
	wkl_holds_clear(&holders->moved);
	*holders = (struct wkl_path_holders){ .by_segment = holders->by_segment };
}

static bool is_move(const struct wkl_segment *from, const struct wkl_segment *to)
{
	return from->state == WKL_PATH_RUNNABLE && to->state == WKL_PATH_RUNNABLE &&
	       from->thread == to->thread && from->cpu != to->cpu;
}

static bool is_in_own_moved_wait(const struct wkl_path *path, size_t index)
{
	const struct wkl_segment *segment = &path->segments.items[index];

	return segment->thread == path->thread &&
	       ((index && is_move(segment - 1, segment)) ||
		(index + 1 < path->segments.count && is_move(segment, segment + 1)));
}

static void check_inversion(struct wkl_path_holders *holders, const struct wkl_path *path,
			    size_t index, const struct wkl_hold *hold)
{
	const struct wkl_segment *segment = &path->segments.items[index];
	int64_t length = segment->end - segment->start;

	if (segment->own_priority >= segment->priority || segment->own_priority >= hold->priority ||
	    segment->own_priority == WKL_NO_PRIORITY || hold->kind != WKL_HOLD_THREAD ||
	    segment->thread == path->thread || hold->thread == path->thread)
		return;
	holders->inversion.total += length;
	if (length >= holders->inversion.longest) {
		holders->inversion.longest = length;
		holders->inversion.longest_segment = index;
		holders->inversion.hold = *hold;
	}
}

struct wkl_error *wkl_path_holders_find(struct wkl_path_holders *holders,
					struct wkl_path_causes *causes, const struct wkl_path *path)
{
	WKL_AUTO_CLEAR(wkl_holder_finder)
	struct wkl_holder_finder finder = wkl_graph_holder_finder(causes->waits->graph);
	WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds holds = { 0 };

	wkl_path_holders_clear(holders);
	WKL_TRY_ALLOC(wkl_array_extend(&holders->longest,
				       holders->by_segment ? path->segments.count : 0));
	// Backwards, which is the way that timelines read fastest.
	for (size_t i = path->segments.count; i--;) {
		const struct wkl_segment *segment = &path->segments.items[i];

		if (!wkl_segment_has_holders(causes, segment))
			continue;

		struct wkl_queueing queueing = wkl_segment_queueing(segment);
		struct wkl_reason *reason = &causes->reasons.items[segment->reason];
		bool moved = is_in_own_moved_wait(path, i);

		wkl_holds_empty(&holds);
		WKL_TRY_ALLOC(wkl_find_holds(&finder, &queueing, 1, &holds));

		struct wkl_hold longest = wkl_holds_longest(&holds);

		if (holders->by_segment)
			holders->longest.items[i] = longest;
		check_inversion(holders, path, i, &longest);
		WKL_FOR_EACH (hold, &holds.list)
			WKL_TRY_ALLOC(wkl_holds_add(&reason->holds, *hold) &&
				      (!moved || wkl_holds_add(&holders->moved, *hold)));
	}
	return NULL;
}
