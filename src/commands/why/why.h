/**
 * @file
 * What the parts of `wakeline why` share. why.c finds the path and lists its segments; each
 * other why_ file says at its top what it adds.
 */
#pragma once

#include "analysis/holder.h"
#include "analysis/path.h"
#include "analysis/path_annotations.h"
#include "base/map.h"
#include "report/with_graph.h"

enum wkl_why_by {
	WKL_WHY_BY_THREAD,
	WKL_WHY_BY_PROCESS,
	WKL_WHY_BY_COMM,
	WKL_WHY_BY_NAME
};

struct wkl_why_options {
	const char *thread, *span, *slowest;
	/** enum wkl_walk, or WKL_NOT_GIVEN */
	int walk;
	/** enum wkl_why_by */
	int by;
	int64_t top;
	bool segments, tree, serial, folded;
};

/** What a segment's detail says, besides its state. */
struct wkl_detail {
	/** The index of a text, unless it is runnable. */
	uint32_t text;
	struct wkl_hold hold;
};

struct wkl_why_holders {
	/** By segment. */
	WKL_ARRAY(struct wkl_hold) longest;
	WKL_ARRAY(struct wkl_holds) rows;
	/** From a wkl_why_group_key() to 1 + a place in `rows`. */
	struct wkl_map rows_by_key;
	/** In those waits of the path's own thread that moved between CPUs. */
	struct wkl_holds moved;
};

/** A thread that sleeps on a timer while one of its peers works, and works while none does. */
struct wkl_turns {
	/** WKL_IDLE if there is none. */
	uint32_t thread;
	size_t sleeps;
	/** In percent, how often each of the two holds. */
	double with_one, alone;
};

#define WKL_WHY_SLICES 1000

struct wkl_why {
	struct wkl_run *run;
	const struct wkl_why_options *options;
	struct wkl_graph *graph;
	uint32_t thread;
	int64_t from, to;
	enum wkl_walk walk;
	struct wkl_path path;
	struct wkl_why_holders holders;
	struct wkl_path_annotations annotated;
	struct wkl_turns turns;
	/** For --serial: the CPU time beside the path, or not known, in each slice of the window.
	 */
	int64_t busy[WKL_WHY_SLICES];
	/** Texts that were made for the tables. */
	struct wkl_texts texts;
};

/** A new string; NULL if there is nothing to say. */
char *wkl_why_describe(const struct wkl_why *why, enum wkl_path_state state,
		       const struct wkl_detail *detail);
/** What a thread in @p state is doing: "running", "waiting for a disk". */
const char *wkl_why_activity(enum wkl_path_state state);
/** Fails if the trace cannot be grouped as --by asks. */
struct wkl_error *wkl_why_check_grouping(struct wkl_run *run, const struct wkl_graph *graph);
/** Threads with equal keys share a row. Those of two hosts never do. */
uint64_t wkl_why_group_key(const struct wkl_graph *graph, enum wkl_why_by by, uint32_t thread);
/** The thread whose name stands for the row that @p thread is in. */
uint32_t wkl_why_group_representative(const struct wkl_graph *graph, enum wkl_why_by by,
				      uint32_t thread);
/** What people see of the row that @p thread is the face of. */
struct wkl_who wkl_why_group_words(const struct wkl_why *why, uint32_t thread);
/** Fills four cells: the host, pid, tid and comm, where a row's threads have them in common. */
void wkl_why_fill_identity(union wkl_cell *cells, struct wkl_graph *graph, enum wkl_why_by by,
			   uint32_t representative);
/** Fills those four and three more: the row's words for people, its state and its detail. */
struct wkl_error *wkl_why_fill_row(struct wkl_why *why, union wkl_cell *cells,
				   uint32_t representative, enum wkl_path_state state,
				   const char *detail);
/** A sentence that people read with the verdict. Programs get a table alone, and this as a note. */
void wkl_why_tell(struct wkl_run *run, const char *format, ...) G_GNUC_PRINTF(2, 3);
/** The interrupts that could pass for the threads that they interrupted, in words; or NULL. */
const char *wkl_why_hidden_interrupts(const struct wkl_graph *graph);
/** Says what the trace's events leave open. @p shares is the time in each state, or NULL. */
void wkl_why_say_limits(struct wkl_run *run, const struct wkl_graph *graph, const int64_t *shares);

/** Sets `holders` for the path. */
struct wkl_error *wkl_why_find_holders(struct wkl_why *why);
/** The longest holder in all the waits of the row that @p thread is in. */
struct wkl_hold wkl_why_row_holder(struct wkl_why *why, uint32_t thread);
void wkl_why_say_moves(struct wkl_why *why);
void wkl_why_holders_clear(struct wkl_why_holders *holders);

struct wkl_error *wkl_why_write_verdict(struct wkl_why *why);

/** Sets `turns` for the path. */
struct wkl_error *wkl_why_find_turns(struct wkl_why *why);
void wkl_why_say_turns(const struct wkl_why *why);

/** The time in each of the path's waits, with those below it. The caller frees it. NULL: no memory.
 */
int64_t *wkl_why_sum_waits(const struct wkl_path *path);
struct wkl_error *wkl_why_write_tree(struct wkl_why *why);
void wkl_why_measure_busy(struct wkl_why *why);
struct wkl_error *wkl_why_write_serial(struct wkl_why *why);

struct wkl_error *wkl_why_write_folded(struct wkl_why *why);
struct wkl_error *wkl_why_fold_time_off_cpu(struct wkl_why *why);

struct wkl_error *wkl_why_rank(struct wkl_run *run);

/** How many of @p spans `--slowest` means; @p text may be NULL. */
struct wkl_error *wkl_why_count_slowest(const char *text, size_t spans, size_t *count);
struct wkl_error *wkl_why_explain_span(struct wkl_why *why);

static inline double wkl_percent(int64_t part, int64_t whole)
{
	return 100.0 * (double)part / (double)whole;
}
