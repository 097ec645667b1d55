/**
 * @file
 * One path or many, summed up by group of threads and by state.
 */
#pragma once

#include "analysis/holds.h"
#include "analysis/path_annotations.h"
#include "analysis/thread_groups.h"

/** What a segment or a row waited for, beyond its state. */
struct wkl_detail {
	/** The index of a text, unless it is runnable. */
	uint32_t text;
	struct wkl_hold hold;
};

/** One group in one state. */
struct wkl_path_row {
	uint32_t representative;
	enum wkl_path_state state;
	int64_t time;
	/** Its time in the paths that were only added for comparison. */
	int64_t baseline;
	/** The detail with the most time, and that time. If it is runnable, see path_holders.h. */
	struct wkl_detail detail;
	int64_t detail_time;
	struct wkl_holds holds;
};

struct wkl_path_group {
	uint32_t representative;
	int64_t total, states[WKL_PATH_STATE_COUNT];
	/** By state: 1 + the place of its row. */
	uint32_t rows[WKL_PATH_STATE_COUNT];
	/** Of its runs on the path, or NAN. */
	double ipc, mhz;
};

struct wkl_path_summary {
	const struct wkl_graph *graph;
	enum wkl_grouping by;
	/** Both in the order in which they were met. */
	WKL_ARRAY(struct wkl_path_group) groups;
	WKL_ARRAY(struct wkl_path_row) rows;
	/** By thread, and by key: 1 + the place of a group. */
	WKL_ARRAY(uint32_t) group_of;
	struct wkl_map groups_by_key;
	/** By row. */
	struct wkl_heaviest details, stacks;
	/** The time in each state: of all threads, and of each path's own. */
	int64_t all[WKL_PATH_STATE_COUNT], own[WKL_PATH_STATE_COUNT];
};

/** Starts afresh; @p summary may be all zeros. */
struct wkl_error *wkl_path_summary_open(struct wkl_path_summary *summary,
					const struct wkl_graph *graph, enum wkl_grouping by);
void wkl_path_summary_clear(struct wkl_path_summary *summary);

/** The first group is that of the first path's own thread. */
struct wkl_error *wkl_path_summary_add(struct wkl_path_summary *summary,
				       const struct wkl_path *path);
struct wkl_error *wkl_path_summary_add_baseline(struct wkl_path_summary *summary,
						const struct wkl_path *path);
/** For a summary of @p path alone: sets `stacks`, and each group's IPC and MHz. */
struct wkl_error *wkl_path_summary_annotate(struct wkl_path_summary *summary,
					    const struct wkl_path *path,
					    const struct wkl_path_annotations *annotations);

/** The place of the row of a segment that has been added. */
static inline uint32_t wkl_path_summary_place(const struct wkl_path_summary *summary,
					      const struct wkl_segment *segment)
{
	uint32_t group = summary->group_of.items[segment->thread] - 1;

	return summary->groups.items[group].rows[segment->state] - 1;
}
