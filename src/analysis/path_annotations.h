/**
 * @file
 * What stacks, system calls and counters add to a path: where each thread on it slept, where its
 * waker was, and how well it ran.
 */
#pragma once

#include "analysis/path.h"
#include "analysis/stack_resolver.h"
#include "base/map.h"
#include "counts/work.h"
#include "report/report.h"

/** One of the path's waits, as far as it and all above it were at the same sites. */
struct wkl_chain_link {
	uint32_t wait, parent;
	struct wkl_wait_stacks resolver;
	/** With all below it. */
	int64_t total;
};

struct wkl_segment_annotations {
	/** Where its thread is asleep or was preempted. Never NULL. */
	const struct wkl_resolved_stack *resolved;
	/** Of the run that it is part of, or NAN. */
	double ipc, mhz;
	uint32_t link;
};

struct wkl_stack_weight {
	const struct wkl_resolved_stack *resolved;
	int64_t total;
};

/** Finds for each of some numbered things the site, by its words, that has most of its time. */
struct wkl_stack_tally {
	struct wkl_map places;
	WKL_ARRAY(struct wkl_stack_weight) weights;
	/** By thing: 1 + a place in `weights`. */
	WKL_ARRAY(uint32_t) leaders;
};

/** False if memory ran out. */
bool wkl_stack_tally_add(struct wkl_stack_tally *poll, uint32_t thing,
			 const struct wkl_resolved_stack *resolved, int64_t time);
/** Its site is never NULL, but has no words if no site of the thing had. */
struct wkl_stack_weight wkl_stack_tally_heaviest(const struct wkl_stack_tally *poll,
						 uint32_t thing);
void wkl_stack_tally_clear(struct wkl_stack_tally *poll);

/** All zeros adds nothing. */
struct wkl_path_annotations {
	/** What the trace has. */
	bool has_locations, has_work;
	struct wkl_stack_resolver *resolver;
	/** By segment. */
	WKL_ARRAY(struct wkl_segment_annotations) segments;
	/** Each after its parent. The first is the path's own thread. */
	WKL_ARRAY(struct wkl_chain_link) links;
	/** By wait. */
	struct wkl_stack_tally waiters, wakers;
	/** By thread: its work on the path. Part of a run counts by its share of the time. */
	WKL_ARRAY(struct wkl_work) work;
	/** By host. */
	struct wkl_reference_rate rates[WKL_MAX_HOSTS];
};

/** Starts afresh. With @p whole_stacks it names all frames, and follows the waits of any trace. */
struct wkl_error *wkl_path_annotations_open(struct wkl_path_annotations *annotated,
					    const struct wkl_run *run, struct wkl_graph *graph,
					    bool whole_stacks);
struct wkl_error *wkl_path_annotations_follow(struct wkl_path_annotations *annotated,
					      struct wkl_graph *graph, const struct wkl_path *path);
void wkl_path_annotations_clear(struct wkl_path_annotations *annotated);
/** Says which symbols were missing, and which reference rate was used. */
void wkl_path_annotations_tell(const struct wkl_path_annotations *annotated, struct wkl_run *run,
			       const struct wkl_graph *graph);

#define WKL_ANNOTATION_COLUMNS 4
/** Adds the columns for programs that the trace can fill to the end of @p table's. */
void wkl_path_annotations_add_columns(const struct wkl_path_annotations *annotated,
				      struct wkl_table *table, struct wkl_column *columns);
/** Fills those. */
void wkl_path_annotations_fill(const struct wkl_path_annotations *annotated, union wkl_cell *cells,
			       const struct wkl_resolved_stack *resolved, double ipc, double mhz);
/** "0.25 IPC and 1000 MHz", as a new string; NULL if neither is known. */
char *wkl_speed_words(double ipc, double mhz);
