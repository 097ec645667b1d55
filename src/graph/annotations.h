/**
 * @file
 * What some traces add to a thread's steps: the work that a run did, and where in their code a
 * sleeper and its waker were. They are kept with the timelines.
 */
#pragma once

#include "counts/work.h"
#include "graph/graph.h"
#include "symbols/module.h"

/** Where a thread is. Zero is "not known". */
struct wkl_stack_id {
	/** The index of the text that names its system call. */
	uint32_t call;
	uint32_t stack;
};

/** Of a step that is a sleep, or follows a preemption. */
struct wkl_interval_stacks {
	int64_t start;
	struct wkl_stack_id own, waker;
	/** The first arguments of the sleep's system call. */
	uint64_t arguments[3];
	/** A stack of one frame, named for the variable that the first points into; or 0. */
	uint32_t object;
	bool has_arguments;
	/** The thread is known to be in no system call, so in a page fault. */
	bool outside_call;
	/** The kernel counts it as waiting for I/O. */
	bool in_iowait;
};

struct wkl_cpu_sample {
	int64_t time;
	uint32_t stack;
};

/** Of a timer that may end a quota's period. `stack` has one frame: the timer's function. */
struct wkl_timer_expiry {
	int64_t time;
	uint32_t stack;
	uint8_t host;
};

/** From a recording's snapshot. Limits are 0 where there is none; counts are over the trace. */
struct wkl_cgroup_facts {
	const struct wkl_text *path;
	const struct wkl_cgroup_facts *parent;
	uint8_t host;
	int64_t quota, period, throttled, throttles;
	int64_t memory_high, memory_max, high_events, max_events;
};

struct wkl_interval_work {
	int64_t start;
	struct wkl_work work;
};

struct wkl_stack_frame {
	struct wkl_place place;
	/** The function, if the trace itself names it; otherwise NULL. */
	const char *name;
};

/** What spots and work refer to. */
struct wkl_annotations {
	/** What the trace has. */
	bool has_stacks, has_calls, has_work, has_samples;
	/** By host; none unless it reads reference counters. */
	WKL_ARRAY(struct wkl_reference_rate) rates;
	/** The first is of kind WKL_MODULE_UNKNOWN. */
	WKL_ARRAY(struct wkl_module) modules;
	WKL_ARRAY(struct wkl_stack_frame) frames;
	/** The frames of all stacks, innermost first; and where each ends. Stack 0 is empty. */
	WKL_ARRAY(uint32_t) stack_frames;
	WKL_ARRAY(uint32_t) stack_ends;
	/** In time order. */
	WKL_ARRAY(struct wkl_timer_expiry) timers;
	/** Holds all strings. */
	GStringChunk *strings;
};

/** With module 0 and stack 0. NULL if memory ran out. */
struct wkl_annotations *wkl_annotations_new(void);
void wkl_annotations_free(struct wkl_annotations *annotations);
WKL_DEFINE_AUTO(wkl_annotations)

/** Copies its strings, of which NULL becomes empty. False if memory ran out. */
bool wkl_annotations_add_module(struct wkl_annotations *annotations, struct wkl_module module);
/** Ends a stack with the `stack_frames` that were added since the last. */
bool wkl_annotations_end_stack(struct wkl_annotations *annotations);

#define WKL_MODULE_STRINGS(module)                                                                 \
	{                                                                                          \
		&(module)->path, &(module)->name, &(module)->build_id, &(module)->kernel_build_id, \
			&(module)->host, &(module)->architecture, &(module)->anchor                \
	}
#define WKL_MODULE_NUMBERS(module)                                                              \
	{                                                                                       \
		&(module)->anchor_address, &(module)->start, &(module)->size, &(module)->inode, \
			(uint64_t *)&(module)->recorded_by                                      \
	}

/** NULL if the graph has none. */
const struct wkl_annotations *wkl_graph_annotations(const struct wkl_graph *graph);

/* Of the thread's step that starts at this time, or NULL. Valid as wkl_graph_interval_before(). */
const struct wkl_interval_stacks *wkl_graph_stacks(struct wkl_graph *graph, uint32_t thread,
						   int64_t start);
const struct wkl_interval_work *wkl_graph_work(struct wkl_graph *graph, uint32_t thread,
					       int64_t start);

/**
 * The sample that stands for the moment before @p time in a run: the run's last before it, or else
 * its first. NULL if the run has none. Valid as wkl_graph_interval_before().
 */
static inline const struct wkl_cpu_sample *
wkl_graph_sample_in(struct wkl_graph *graph G_GNUC_UNUSED, uint32_t thread G_GNUC_UNUSED,
		    const struct wkl_thread_interval *run G_GNUC_UNUSED, int64_t time G_GNUC_UNUSED)
{
	return NULL;
}
/** NULL if @p path is, or if the trace has no snapshot of that cgroup. */
static inline const struct wkl_cgroup_facts *
wkl_graph_cgroup(struct wkl_graph *graph G_GNUC_UNUSED, unsigned host G_GNUC_UNUSED,
		 const struct wkl_text *path G_GNUC_UNUSED)
{
	return NULL;
}
