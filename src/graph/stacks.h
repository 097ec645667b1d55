/**
 * @file
 * Reads the call stacks of a trace, however its tracer gives them, and keeps each distinct one
 * once.
 */
#pragma once

#include "graph/annotations.h"
#include "symbols/spaces.h"
#include "trace/trace.h"

struct wkl_stacks;

/** Whether its switches or wakings have stacks. */
bool wkl_trace_has_stacks(const struct wkl_trace *trace);

/** Whether the type samples where a CPU is, at a rate of time or of cycles. */
bool wkl_is_cpu_sample(const struct wkl_event_type *type);

/** Adds its subscriptions to the source's. Borrows all three. */
struct wkl_error *wkl_stacks_new(const struct wkl_trace *trace, struct wkl_annotations *annotations,
				 struct wkl_spaces *spaces, struct wkl_stacks **stacks);
void wkl_stacks_free(struct wkl_stacks *stacks);
WKL_DEFINE_AUTO(wkl_stacks)

/** Takes every event in time order, as the spaces do. */
void wkl_stacks_step(struct wkl_stacks *stacks, const struct wkl_event *event);
/** Whether it only gives the stack of the event before it on its CPU, as ftrace's do. */
bool wkl_stacks_is_follower(const struct wkl_stacks *stacks, const struct wkl_event *event);
/** The number of the event's stack among the annotations; 0 if it has none. */
struct wkl_error *wkl_stacks_take(struct wkl_stacks *stacks, const struct wkl_event *event,
				  uint32_t *stack);
/** A stack of one frame: the kernel's function that @p field has, by its name or an address. */
struct wkl_error *wkl_stacks_take_caller(struct wkl_stacks *stacks, const struct wkl_event *event,
					 const struct wkl_field *field, uint32_t *stack);
/** A stack of frames that have only names: the kernel's, between spaces, then one more. */
struct wkl_error *wkl_stacks_take_names(struct wkl_stacks *stacks, const char *in_kernel,
					const char *in_program, uint32_t *stack);
/** Completes the annotations' modules, and names frames by the symbols that a trace holds. */
struct wkl_error *wkl_stacks_finish(struct wkl_stacks *stacks);
