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
	struct wkl_wait_sites sites;
	/** With all below it. */
	int64_t total;
};

struct wkl_segment_insight {
	/** Where its thread is asleep or was preempted. Never NULL. */
	const struct wkl_site *site;
	/** Of the run that it is part of, or NAN. */
	double ipc, mhz;
	uint32_t link;
};

struct wkl_vote {
	const struct wkl_site *site;
	int64_t total;
};

/** Finds for each of some numbered things the site, by its words, that has most of its time. */
struct wkl_poll {
	struct wkl_map places;
	WKL_ARRAY(struct wkl_vote) votes;
	/** By thing: 1 + a place in `votes`. */
	WKL_ARRAY(uint32_t) leaders;
};

/** False if memory ran out. */
bool wkl_poll_add(struct wkl_poll *poll, uint32_t thing, const struct wkl_site *site, int64_t time);
/** Its site is never NULL, but has no words if no site of the thing had. */
struct wkl_vote wkl_poll_leader(const struct wkl_poll *poll, uint32_t thing);
void wkl_poll_clear(struct wkl_poll *poll);

/** All zeros adds nothing. */
struct wkl_insight {
	/** What the trace has. */
	bool has_sites, has_work;
	struct wkl_sites *sites;
	/** By segment. */
	WKL_ARRAY(struct wkl_segment_insight) segments;
	/** Each after its parent. The first is the path's own thread. */
	WKL_ARRAY(struct wkl_chain_link) links;
	/** By wait. */
	struct wkl_poll waiters, wakers;
	/** By thread: its work on the path. Part of a run counts by its share of the time. */
	WKL_ARRAY(struct wkl_work) work;
	/** By host. */
	struct wkl_reference_rate rates[WKL_MAX_HOSTS];
};

/** Starts afresh. With @p whole_stacks it names all frames, and follows the waits of any trace. */
struct wkl_error *wkl_insight_open(struct wkl_insight *insight, const struct wkl_run *run,
				   struct wkl_graph *graph, bool whole_stacks);
struct wkl_error *wkl_insight_follow(struct wkl_insight *insight, struct wkl_graph *graph,
				     const struct wkl_path *path);
void wkl_insight_clear(struct wkl_insight *insight);
/** Says which symbols were missing, and which reference rate was used. */
void wkl_insight_tell(const struct wkl_insight *insight, struct wkl_run *run,
		      const struct wkl_graph *graph);

#define WKL_INSIGHT_COLUMNS 4
/** Adds the columns for programs that the trace can fill to the end of @p table's. */
void wkl_insight_add_columns(const struct wkl_insight *insight, struct wkl_table *table,
			     struct wkl_column *columns);
/** Fills those. */
void wkl_insight_fill(const struct wkl_insight *insight, union wkl_cell *cells,
		      const struct wkl_site *site, double ipc, double mhz);
/** "0.25 IPC and 1000 MHz", as a new string; NULL if neither is known. */
char *wkl_speed_words(double ipc, double mhz);
