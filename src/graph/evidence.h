/**
 * @file
 * Gathers the annotations that tell what threads wait for: the arguments and reasons of sleeps, CPU
 * samples, the ends of quotas' periods, and what a recording's snapshot adds.
 */
#pragma once

#include "graph/build.h"
#include "graph/stacks.h"

struct wkl_evidence;

/** Whether the source has any but what comes with stacks and system calls. */
bool wkl_source_has_evidence(const struct wkl_source *source);

/** Adds its subscriptions to the source's. Borrows all five. */
struct wkl_error *wkl_evidence_new(struct wkl_source *source, struct wkl_graph_builder *builder,
				   struct wkl_spaces *spaces, struct wkl_stacks *stacks,
				   struct wkl_annotations *annotations,
				   struct wkl_evidence **evidence);
void wkl_evidence_free(struct wkl_evidence *evidence);
WKL_DEFINE_AUTO(wkl_evidence)

/** Takes a switch that put @p thread to sleep at @p start. @p arguments may be NULL. */
struct wkl_error *wkl_evidence_take_sleep(struct wkl_evidence *evidence,
					  const struct wkl_event *event, uint32_t thread,
					  int64_t start, const uint64_t *arguments,
					  bool outside_call);
/**
 * Takes every event. If it gives the function of a thread's sleep, that thread and a stack are set;
 * the sleep is its last, or its next if it is running.
 */
struct wkl_error *wkl_evidence_see(struct wkl_evidence *evidence, struct wkl_model *model,
				   const struct wkl_observation *seen, uint32_t *sleeper,
				   uint32_t *stack);
struct wkl_error *wkl_evidence_finish(struct wkl_evidence *evidence, const struct wkl_model *model);
