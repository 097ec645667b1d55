/**
 * @file
 * Where in its code a thread slept, and where its waker was, in words. A graph keeps addresses, and
 * they are named here, each once, so that a cached graph suits any symbols.
 */
#pragma once

#include "analysis/heuristics.h"
#include "graph/annotations.h"
#include "symbols/namer.h"

#include <pthread.h>

struct wkl_resolved_frame {
	/** A function, or an address if it has no name. */
	const struct wkl_text *name;
	bool in_kernel;
};

/** A NULL text is not known. */
struct wkl_resolved_stack {
	/** The system call, and the innermost function that is not the scheduler's own. */
	const struct wkl_text *call, *function;
	/** Both for people: "read (pipe_read)". */
	const struct wkl_text *words;
	/** Innermost first, from that function on. */
	const struct wkl_resolved_frame *frames;
	uint32_t depth;
	/** Tells it from the others. Which of two is less depends on the workers' luck. */
	uint32_t number;
	uint32_t stack;
	/** `function` is the kernel's. */
	bool in_kernel;
	/** As wkl_is_in_served_files() says of one of its frames. */
	bool in_served_files;
	/** Likewise wkl_collects_garbage(), of a frame that has been named. */
	bool collects_garbage;
	/** enum wkl_kernel_activity and wkl_call_kind. */
	uint8_t activity, call_kind;
	/** enum wkl_spin_kind, if it is a sample's. */
	uint8_t spin;
	/** In a kernel lock: the function that takes it. */
	const struct wkl_text *lock_taker;
};

/** Where nothing is known. */
extern const struct wkl_resolved_stack wkl_no_stack;

struct wkl_stack_resolver;

/** Borrows the graph, which must hold WKL_TIMELINES. It reads no file before it needs to. */
struct wkl_error *wkl_stack_resolver_new(struct wkl_graph *graph,
					 const struct wkl_symbol_options *options,
					 struct wkl_stack_resolver **resolver);
void wkl_stack_resolver_free(struct wkl_stack_resolver *resolver);
WKL_DEFINE_AUTO(wkl_stack_resolver)

/**
 * For a worker, with its twin of the graph. It answers wkl_resolve_stack(), wkl_stack_named_waits()
 * and wkl_resolve_stacks_before(); what it has not met yet, it asks of @p resolver under @p lock.
 */
struct wkl_stack_resolver *wkl_stack_resolver_twin(struct wkl_stack_resolver *resolver,
						   struct wkl_graph *graph, pthread_mutex_t *lock);

/** From now on stacks end with the kernel's frames, so that no program's symbols are read. */
void wkl_stack_resolver_skip_callers(struct wkl_stack_resolver *resolver);

/** Never NULL. Lack of memory sets the graph's `out_of_memory`, here and below. */
const struct wkl_resolved_stack *wkl_resolve_stack(struct wkl_stack_resolver *resolver,
						   struct wkl_stack_id stack_id);
/** The innermost function of the program's own, or NULL. This reads the program's symbols. */
const struct wkl_text *wkl_stack_own_function(struct wkl_stack_resolver *resolver,
					      const struct wkl_resolved_stack *resolved);
/** The same; but if the sample is in a library that has no name for it, that library's name. */
const struct wkl_text *wkl_sample_own_name(struct wkl_stack_resolver *resolver,
					   const struct wkl_resolved_stack *resolved);
/** Bits of enum wkl_named_wait, for that function and those within it. */
unsigned wkl_stack_named_waits(struct wkl_stack_resolver *resolver,
			       const struct wkl_resolved_stack *resolved);
/** "cache_lock": the variable at the one frame of @p stack, or NULL. */
const struct wkl_text *wkl_resolve_variable(struct wkl_stack_resolver *resolver, uint32_t stack);

/** Neither is NULL, and both last as long as the resolver. */
struct wkl_wait_stacks {
	const struct wkl_resolved_stack *waiter, *waker;
};

/**
 * Of the interval that wkl_graph_interval_before() gives for @p time, unless that is a run. A
 * woken thread has those of its sleep. Lack of memory sets the graph's `out_of_memory`.
 */
struct wkl_wait_stacks wkl_resolve_stacks_before(struct wkl_stack_resolver *resolver,
						 uint32_t thread, int64_t time);

/** Sentences on the frames so far that got no names. Ends with NULL. */
GStrv wkl_stack_resolver_notes(const struct wkl_stack_resolver *resolver);
