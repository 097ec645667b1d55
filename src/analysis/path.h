/**
 * @file
 * The critical path of a thread: each of its waits replaced, recursively, by what caused it.
 */
#pragma once

#include "graph/graph.h"
#include "trace/window.h"

enum wkl_path_state {
	WKL_PATH_UNKNOWN,
	WKL_PATH_RUNNING,
	WKL_PATH_RUNNABLE,
	WKL_PATH_TIMER,
	WKL_PATH_DISK,
	WKL_PATH_NETWORK,
	WKL_PATH_INTERRUPT,
	/** Asleep, and the waker is not in the trace. */
	WKL_PATH_BLOCKED,
	/** Between the two events of a cause rule. */
	WKL_PATH_QUEUED,
	/** On a CPU that is handling an interrupt. */
	WKL_PATH_INTERRUPTED,
	/** The whole machine is. */
	WKL_PATH_SUSPENDED,
	WKL_PATH_STATE_COUNT,
};

const char *wkl_path_state_name(enum wkl_path_state state);

/** What an interval amounts to if it is not followed into another thread. */
enum wkl_path_state wkl_interval_path_state(const struct wkl_thread_interval *interval);
/** The thread whose work ended the interval, or WKL_IDLE if there is none. */
uint32_t wkl_interval_cause(const struct wkl_thread_interval *interval);
/**
 * Since when a sleep went on only because `waker.relay`, the thread that ran the interrupt's
 * handler, was starved; otherwise the sleep's end. It reads that thread's intervals.
 */
int64_t wkl_interval_starved_since(struct wkl_graph *graph,
				   const struct wkl_thread_interval *interval);

/** In the order of the choices of `--walk`, after one for none. */
enum wkl_walk {
	/** WKL_WALK_LAST if the thread mostly waits for its children to exit, else WKL_WALK_WAIT.
	 */
	WKL_WALK_DEFAULT = -1,
	/** Explains each wait by what its waker did meanwhile. */
	WKL_WALK_WAIT,
	/** Follows the last waker back past the start of the wait, unless it is the kernel's. */
	WKL_WALK_LAST,
	/** As WKL_WALK_LAST at a wait that a child's exit ends, and as WKL_WALK_WAIT at any other.
	 */
	WKL_WALK_EXITS,
};

struct wkl_segment {
	int64_t start, end;
	/** The thread that the time is charged to. */
	uint32_t thread;
	/** The index of the text that names the device, interrupt, peer or rule; 0 for none. */
	uint32_t detail;
	/** Its place among the path's waits: who was waiting for this. */
	uint32_t wait;
	/** Set by wkl_path_causes_add(). */
	uint32_t reason;
	/** As in struct wkl_interval. A wait that moved has a segment for each CPU. */
	int16_t cpu, priority;
	/** That of the path's own thread meanwhile. */
	int16_t own_priority;
	/** enum wkl_path_state */
	uint8_t state;
	/** For a runnable one, as in struct wkl_queueing. */
	bool after_preemption : 1, inferred : 1;
};

static inline struct wkl_queueing wkl_segment_queueing(const struct wkl_segment *segment)
{
	return (struct wkl_queueing){ .start = segment->start,
				      .end = segment->end,
				      .thread = segment->thread,
				      .cpu = segment->cpu,
				      .after_preemption = segment->after_preemption,
				      .inferred = segment->inferred };
}

/** A chain of waits from the path's own thread, which is the first and its own `waiter`. */
struct wkl_path_wait {
	uint32_t waiter, thread;
	uint32_t depth;
	/** A request's route led to the thread, so its waiter's own waits say nothing of it. */
	bool is_routed;
	/* Set by wkl_path_sum_waits(). The place of the longest wait right below it, or 0. */
	uint32_t longest;
	/** Its time with all the waits below it, and when the last of that ends. */
	int64_t total, end;
};

/** What the wakeup of a sleep does not tell, when a time limit ends it. */
struct wkl_retries {
	/** If its own timer did: whom the thread went on waiting for, or WKL_IDLE. */
	uint32_t (*waker)(const void *context, uint32_t thread, int64_t start);
	/** If another thread did: whether that killed it, and so is not whom it waited for. */
	bool (*was_killed)(const void *context, uint32_t thread, int64_t start);
	const void *context;
};

enum wkl_leg_kind {
	/** The thread, and whatever it waits for, is at work on the request. */
	WKL_LEG_OWN,
	/** It is at work on another. */
	WKL_LEG_QUEUED,
	/** The request is in `state`, whatever the thread does. */
	WKL_LEG_AWAY,
};

/** A stretch of a request's route. It ends where the next in time starts. */
struct wkl_leg {
	int64_t start;
	uint32_t thread;
	/** In a queue, the client that is ahead; WKL_IDLE if that is not in the trace. */
	uint32_t serving;
	/** The index of a text: that client's address, or the detail of `state`; 0 for none. */
	uint32_t detail;
	/** enum wkl_leg_kind and wkl_path_state. */
	uint8_t kind, state;
};

/** All zeros is empty. */
struct wkl_path {
	uint32_t thread;
	struct wkl_window window;
	/** Never WKL_WALK_DEFAULT. */
	enum wkl_walk walk;
	/** Optional; set it before a walk. */
	struct wkl_retries retries;
	/** Of a request, the latest first; otherwise there are none. */
	WKL_ARRAY(struct wkl_leg) legs;
	/** In time order. They tile the window: no gap, no overlap. */
	WKL_ARRAY(struct wkl_segment) segments;
	/** Its time in each state. */
	int64_t states[WKL_PATH_STATE_COUNT];
	/** How much of it follows starved threads of interrupts. */
	int64_t starved;
	/** Each after its waiter. */
	WKL_ARRAY(struct wkl_path_wait) waits;
	/** By thread. Kept between walks, so that a short one costs nothing for each thread. */
	WKL_ARRAY(struct wkl_visit) visits;
};

bool wkl_is_kernel_thread(struct wkl_graph *graph, const struct wkl_graph_thread *thread);
/** Whether @p parent made the thread, or made the leader of another process that did. */
bool wkl_is_in_child_of(const struct wkl_graph *graph, uint32_t thread, uint32_t parent);

/** The graph must hold WKL_TIMELINES. */
struct wkl_error *wkl_path_walk(struct wkl_graph *graph, uint32_t thread, int64_t from, int64_t to,
				enum wkl_walk walk, struct wkl_path *path);
/** The same along the path's `legs`, and then along the thread. */
struct wkl_error *wkl_path_walk_legs(struct wkl_graph *graph, uint32_t thread,
				     struct wkl_window window, enum wkl_walk walk,
				     struct wkl_path *path);
/**
 * The time that a thread's path covers. An open end of @p limit is that of the thread's life; a
 * given one may lie outside its life, but not outside the trace. It may be empty.
 */
struct wkl_window wkl_path_window(const struct wkl_graph *graph, uint32_t thread,
				  struct wkl_window limit);
/** Call it at most once after a walk. */
void wkl_path_sum_waits(struct wkl_path *path);
void wkl_path_clear(struct wkl_path *path);
