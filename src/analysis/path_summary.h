/**
 * @file
 * A path, summed up by thread and state.
 */
#pragma once

#include "base/map.h"
#include "commands/why/why.h"

struct wkl_why_group {
	uint32_t representative;
	int64_t total, states[WKL_PATH_STATE_COUNT];
	/** For each state, 1 + the place of its longest cause. */
	uint32_t causes[WKL_PATH_STATE_COUNT];
	/** Of its runs on the path, or NAN. */
	double ipc, mhz;
};

/** One detail in one group's state. */
struct wkl_why_cause {
	struct wkl_detail detail;
	int64_t total;
};

/** A thread with a lower priority than the path's own is kept from running by a third. */
struct wkl_inversion {
	int64_t total, longest;
	size_t segment;
};

struct wkl_why_summary {
	struct wkl_why *why;
	WKL_ARRAY(struct wkl_why_group) groups;
	WKL_ARRAY(struct wkl_why_cause) causes;
	/** By thread, 1 + the place of its group. */
	uint32_t *group_of;
	struct wkl_map groups_by_key, causes_by_key;
	int64_t window, own[WKL_PATH_STATE_COUNT], all[WKL_PATH_STATE_COUNT];
	struct wkl_inversion inversion;
	/** By wkl_why_row_number(). */
	struct wkl_stack_tally resolver;
};

/** Set `why` and `window` first. The first group is that of the path's own thread. */
struct wkl_error *wkl_why_sum_up(struct wkl_why_summary *summary);
void wkl_why_summary_clear(struct wkl_why_summary *summary);

static inline uint32_t wkl_why_row_number(const struct wkl_why_summary *summary,
					  const struct wkl_why_group *group,
					  enum wkl_path_state state)
{
	return (group - summary->groups.items) * WKL_PATH_STATE_COUNT + state;
}
