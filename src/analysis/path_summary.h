/**
 * @file
 * One path or many, summed up by group of threads, by state and by cause.
 */
#pragma once

#include "analysis/holder.h"
#include "analysis/path_annotations.h"
#include "analysis/path_causes.h"
#include "analysis/thread_groups.h"

/** What a segment or a row waited for, beyond its state. */
struct wkl_detail {
	/** The index of a text, unless it is runnable. */
	uint32_t text;
	struct wkl_hold hold;
};

/** One group in one state, for one cause. */
struct wkl_path_row {
	uint32_t representative, group;
	enum wkl_path_state state;
	/** As in struct wkl_reason; and how much of `time` has a cause that was seen. */
	int64_t time, baseline, seen;
	/** The detail with the most time, and that time; if runnable, once `holds` are complete. */
	struct wkl_detail detail;
	int64_t detail_time;
	struct wkl_holds holds;
	/** 1 + the place of its last reason; `next_reasons` leads to the others. */
	uint32_t last_reason;
};

struct wkl_path_group {
	uint32_t representative;
	int64_t total, states[WKL_PATH_STATE_COUNT];
	/** By state: 1 + the place of its longest row. */
	uint32_t rows[WKL_PATH_STATE_COUNT];
	/** Of its runs on the path, or NAN. */
	double ipc, mhz;
};

/** All zeros is empty. */
struct wkl_path_summary {
	const struct wkl_path_causes *causes;
	enum wkl_grouping by;
	WKL_ARRAY(struct wkl_path_group) groups;
	WKL_ARRAY(struct wkl_path_row) rows;
	/** By thread, and by key: 1 + the place of a group. */
	WKL_ARRAY(uint32_t) group_of;
	struct wkl_map groups_by_key, rows_by_key;
	/** By reason: the place of its row, and 1 + that of the row's reason before it. */
	WKL_ARRAY(uint32_t) row_of, next_reasons;
	/** By row. */
	struct wkl_heaviest details, stacks;
	/** Scratch space. */
	struct wkl_holder_finder finder;
	wkl_queueing_list put_off;
	/** The time in all; and in each state, of all threads and of each path's own. */
	int64_t total, all[WKL_PATH_STATE_COUNT], own[WKL_PATH_STATE_COUNT];
};

/** Starts afresh, and borrows @p causes. The first group is that of @p thread. */
struct wkl_error *wkl_path_summary_make(struct wkl_path_summary *summary,
					const struct wkl_path_causes *causes, enum wkl_grouping by,
					uint32_t thread);
/** Sets each group's IPC and MHz. */
struct wkl_error *wkl_path_summary_add_speeds(struct wkl_path_summary *summary,
					      const struct wkl_path_annotations *annotations);
/** Appends the row's waits whose holders were put off. False if memory ran out. */
bool wkl_path_row_put_off(const struct wkl_path_summary *summary, const struct wkl_path_row *row,
			  wkl_queueing_list *queueings);
/**
 * Adds the holds that were put off to @p holds, which are the row's or a copy, and gives a runnable
 * row the longest of them all as its detail.
 */
struct wkl_error *wkl_path_row_complete_holds(struct wkl_path_summary *summary,
					      struct wkl_path_row *row, struct wkl_holds *holds);
/** Adds up all holds of the rows that have a part in the finding at this place, or for 0 of all. */
struct wkl_error *wkl_path_summary_sum_holds(struct wkl_path_summary *summary, uint32_t finding,
					     struct wkl_holds *holds);
void wkl_path_summary_clear(struct wkl_path_summary *summary);

/** The row's first reason if @p reason is NULL, and else its next; NULL after the last. */
static inline const struct wkl_reason *wkl_row_reason(const struct wkl_path_summary *summary,
						      const struct wkl_path_row *row,
						      const struct wkl_reason *reason)
{
	const struct wkl_reason *reasons = summary->causes->reasons.items;
	uint32_t place = reason ? summary->next_reasons.items[reason - reasons] : row->last_reason;

	return place ? &reasons[place - 1] : NULL;
}
