/**
 * @file
 * Who held the CPUs for each of many rows, where thousands wait through nearly the same time.
 *
 * To read each row's waits through would take rows times holders. So the rows are put in an order
 * in which neighbours differ little, and one tally is moved from each to the next.
 */
#pragma once

#include "analysis/explanation.h"

/** With fewer rows, none is answered. */
#define WKL_MIN_CROWD 256

/** All zeros asks nothing. */
struct wkl_crowd_row {
	wkl_queueing_list queueings;
	/** A row that is like few others is cheaper to read through, and is left to the caller. */
	bool is_answered;
	/** As wkl_holds_longest() and wkl_explain_holds() would give them. */
	struct wkl_hold longest;
	struct wkl_cpu_holders cpu;
};

/** All zeros is empty. */
struct wkl_crowd {
	WKL_ARRAY(struct wkl_crowd_row) rows;
};

/** False if memory ran out. */
bool wkl_crowd_answer(struct wkl_crowd *crowd, struct wkl_waits *waits);
void wkl_crowd_clear(struct wkl_crowd *crowd);

/** NULL unless the crowd has a row at @p place, which is answered. */
static inline const struct wkl_crowd_row *wkl_crowd_answer_at(const struct wkl_crowd *crowd,
							      size_t place)
{
	return place < crowd->rows.count && crowd->rows.items[place].is_answered
		       ? &crowd->rows.items[place]
		       : NULL;
}
