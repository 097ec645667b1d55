/**
 * @file
 * What some traces add to a thread's intervals: the work that a run did, and where in their code a
 * sleeper and its waker were. They are kept with the timelines.
 */
#pragma once

#include "base/number.h"
#include "counts/work.h"
#include "graph/graph.h"
#include "symbols/module.h"

/** Where a thread is. Zero is "not known". */
struct wkl_stack_id {
	/** The index of the text that names its system call. */
	uint32_t call;
	uint32_t stack;
};

/** Of an interval that is a sleep, or follows a preemption. */
struct wkl_interval_stacks {
	int64_t start;
	struct wkl_stack_id own, waker;
};

/** What else a trace shows of a sleep. */
struct wkl_sleep_facts {
	int64_t start;
	/** The first arguments of its system call. */
	uint64_t arguments[WKL_CALL_ARGUMENTS];
	/** A stack of one frame, named for the variable that the first points into; or 0. */
	uint32_t variable;
	/** WKL_SLEEP_ flags. */
	uint32_t flags;
};

#define WKL_SLEEP_HAS_ARGUMENTS 1
/** The thread is known to be in no system call, so in a page fault. */
#define WKL_SLEEP_OUTSIDE_CALL 2
/** The kernel counts it as waiting for I/O. */
#define WKL_SLEEP_IN_IOWAIT 4
/** It has sent a packet since its last sleep. */
#define WKL_SLEEP_AFTER_SENDING 8

struct wkl_cpu_sample {
	int64_t time;
	uint32_t stack;
};

/** The end of a period of some cgroup's quota, or of the limit on real-time threads. */
struct wkl_period_end {
	int64_t time;
	uint8_t host;
	bool is_real_time;
};

enum wkl_cgroup_limit {
	WKL_LIMIT_CPU_MAX,
	WKL_LIMIT_MEMORY_HIGH,
	WKL_LIMIT_MEMORY_MAX,
	/* Those of io.max, in the order of wkl_io_limit_keys. */
	WKL_LIMIT_BYTES_READ,
	WKL_LIMIT_BYTES_WRITTEN,
	WKL_LIMIT_READS,
	WKL_LIMIT_WRITES,
	WKL_LIMIT_COUNT,
};

/** The kernel allows no longer period. */
#define WKL_MAX_QUOTA_PERIOD WKL_SECOND

/** A limit that a recording's snapshot shows a cgroup to have reached. */
struct wkl_limit_reached {
	const struct wkl_text *path;
	uint8_t host;
	enum wkl_cgroup_limit limit;
	/** Bytes; so many nanoseconds in each `period`; or for io.max, so much in a second. */
	int64_t amount, period;
	/** For how long it was throttled, summed over CPUs, in a little more than the trace. */
	int64_t throttled;
};

/** A real-time thread's policy, from the snapshot. */
struct wkl_thread_policy {
	uint32_t thread;
	bool is_round_robin;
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

/** What stack ids and work refer to. */
struct wkl_annotations {
	/** What the trace has. */
	bool has_stacks, has_calls, has_work, has_samples;
	/** Its threads have lines of sleep facts and samples, as from version 3 on. */
	bool has_evidence;
	/** Each host has a snapshot, so a limit that is not among `limits` was not reached. */
	bool has_snapshots;
	/** By host; none unless it reads reference counters. */
	WKL_ARRAY(struct wkl_reference_rate) rates;
	/** The first is of kind WKL_MODULE_UNKNOWN. */
	WKL_ARRAY(struct wkl_module) modules;
	WKL_ARRAY(struct wkl_stack_frame) frames;
	/** The frames of all stacks, innermost first; and where each ends. Stack 0 is empty. */
	WKL_ARRAY(uint32_t) stack_frames;
	WKL_ARRAY(uint32_t) stack_ends;
	/** In time order. */
	WKL_ARRAY(struct wkl_period_end) period_ends;
	WKL_ARRAY(struct wkl_limit_reached) limits;
	/** In the order of the threads. */
	WKL_ARRAY(struct wkl_thread_policy) policies;
	struct wkl_texts paths;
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

static inline bool wkl_graph_has_samples(const struct wkl_graph *graph)
{
	return wkl_graph_annotations(graph) && wkl_graph_annotations(graph)->has_samples;
}

/* Of the interval that starts at this time, or NULL. Valid as wkl_graph_interval_before(). */
const struct wkl_interval_stacks *wkl_graph_stacks(struct wkl_graph *graph, uint32_t thread,
						   int64_t start);
const struct wkl_interval_work *wkl_graph_work(struct wkl_graph *graph, uint32_t thread,
					       int64_t start);

const struct wkl_sleep_facts *wkl_graph_sleep_facts(struct wkl_graph *graph, uint32_t thread,
						    int64_t start);
/** The thread's last sample before @p time, or NULL. */
const struct wkl_cpu_sample *wkl_graph_sample_before(struct wkl_graph *graph, uint32_t thread,
						     int64_t time);

/** Of the nearest cgroup at or above @p path that reached it; NULL if none is known to have. */
const struct wkl_limit_reached *wkl_graph_limit_reached(const struct wkl_graph *graph,
							unsigned host, const struct wkl_text *path,
							enum wkl_cgroup_limit limit);
