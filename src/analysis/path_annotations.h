/**
 * @file
 * What stacks, system calls and counters add to a path: where each thread on it slept, where its
 * waker was, and how well it ran.
 */
#pragma once

#include "analysis/heaviest.h"
#include "analysis/path.h"
#include "analysis/stack_resolver.h"
#include "counts/work.h"

/** The part of one of the path's waits in which it and all above it had the same stacks. */
struct wkl_chain_link {
	uint32_t wait, parent;
	struct wkl_wait_stacks stacks;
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

/** Stacks that read the same count as one. False if memory ran out. */
static inline bool wkl_weigh_stack(struct wkl_heaviest *stacks, uint32_t row,
				   const struct wkl_resolved_stack *stack, int64_t time)
{
	return !stack->words || wkl_heaviest_add_in(stacks, row, stack->words->index, time, stack);
}

/** Never NULL. */
static inline const struct wkl_resolved_stack *wkl_heaviest_stack(const struct wkl_heaviest *stacks,
								  uint32_t row)
{
	return wkl_heaviest_in(stacks, row).example ?: &wkl_no_stack;
}

/** All zeros adds nothing. */
struct wkl_path_annotations {
	/** What the trace has. */
	bool has_locations, has_work;
	/** The arrays below are filled. */
	bool follows;
	struct wkl_stack_resolver *resolver;
	/** By segment. */
	WKL_ARRAY(struct wkl_segment_annotations) segments;
	/** Each after its parent. The first is the path's own thread. */
	WKL_ARRAY(struct wkl_chain_link) links;
	/** By wait. */
	struct wkl_heaviest waiters, wakers;
	/** By thread: its work on the path. Part of a run counts by its share of the time. */
	WKL_ARRAY(struct wkl_work) work;
	/** By host. */
	struct wkl_reference_rate rates[WKL_MAX_HOSTS];
};

/**
 * Starts afresh. With @p whole_stacks it names all frames, and follows the waits of any trace.
 * Unless @p base_hz is 0, it replaces the trace's reference rates.
 */
struct wkl_error *wkl_path_annotations_open(struct wkl_path_annotations *annotations,
					    struct wkl_graph *graph,
					    const struct wkl_symbol_options *symbols,
					    double base_hz, bool whole_stacks);
/** Replaces what it has of an earlier path, except that `work` adds up. */
struct wkl_error *wkl_path_annotations_follow(struct wkl_path_annotations *annotations,
					      struct wkl_graph *graph, const struct wkl_path *path);
void wkl_path_annotations_clear(struct wkl_path_annotations *annotations);
