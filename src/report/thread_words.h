/**
 * @file
 * How a graph's threads and CPUs are named, for people and for `--thread`.
 */
#pragma once

#include "graph/graph.h"

struct wkl_thread_id {
	char text[112];
};

/** The tid as `--thread` takes it: after "HOST/" if there are several, and with "#1", "#2" and so
 * on if several threads had it. */
struct wkl_thread_id wkl_thread_id_words(const struct wkl_graph_thread *thread);

/** Big enough for a name, which is cut if it is longer than any real one, and an id. */
struct wkl_who {
	char text[208];
};

/** "chain-A (412)" */
struct wkl_who wkl_who(struct wkl_graph *graph, uint32_t thread);
/** The same under a name that it once had, which is the index of a text. */
struct wkl_who wkl_who_as(struct wkl_graph *graph, uint32_t thread, uint32_t name_index);

/** "CPU 2", or "CPU 2 of HOST" if there are several. */
struct wkl_who wkl_cpu_words(const struct wkl_graph *graph, int cpu);
/** "FIFO 80", "RR or FIFO 80" where @p policy is neither SCHED_FIFO nor SCHED_RR, or "nice 19". */
struct wkl_who wkl_policy_words(int policy, int priority);
/** The same, with the policy that the graph has for the thread. */
struct wkl_who wkl_priority_words(const struct wkl_graph *graph, uint32_t thread, int priority);
