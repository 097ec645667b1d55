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
};

struct wkl_interval_work {
	int64_t start;
	struct wkl_work work;
};

struct wkl_stack_frame {
	struct wkl_place place;
	/** The function, if the trace itself names it; otherwise NULL. */
	const char *name;
	/** The recorder read its module's symbols, and none holds it. */
	bool is_nameless;
};

/** What spots and work refer to. */
struct wkl_annotations {
	/** What the trace has. */
	bool has_stacks, has_calls, has_work;
	/** By host; none unless it reads reference counters. */
	WKL_ARRAY(struct wkl_reference_rate) rates;
	/** The first is of kind WKL_MODULE_UNKNOWN. */
	WKL_ARRAY(struct wkl_module) modules;
	WKL_ARRAY(struct wkl_stack_frame) frames;
	/** The frames of all stacks, innermost first; and where each ends. Stack 0 is empty. */
	WKL_ARRAY(uint32_t) stack_frames;
	WKL_ARRAY(uint32_t) stack_ends;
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
