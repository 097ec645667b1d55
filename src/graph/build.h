/**
 * @file
 * Makes a graph from what the kernel model emits, encoding it as it comes.
 */
#pragma once

#include "graph/annotations.h"

struct wkl_graph_builder;

struct wkl_graph_builder *wkl_graph_builder_new(const struct wkl_source *source,
						const struct wkl_survey *survey, unsigned layers);
void wkl_graph_builder_free(struct wkl_graph_builder *builder);
WKL_DEFINE_AUTO(wkl_graph_builder)

/** An observer's `take`. @p builder is a struct wkl_graph_builder. */
struct wkl_error *wkl_graph_builder_take(void *builder, const struct wkl_model *model,
					 const struct wkl_batch *batch);
/** For links that do not come from the model. False if memory ran out. */
bool wkl_graph_builder_add_links(struct wkl_graph_builder *builder, const struct wkl_link *links,
				 size_t count);
/** Gives the timelines annotations, for the caller to fill. NULL if memory ran out. */
struct wkl_annotations *wkl_graph_builder_annotate(struct wkl_graph_builder *builder);
/* Each thread's come in time order, also beside `take`. A failure shows at the end. */
void wkl_graph_builder_add_stacks(struct wkl_graph_builder *builder, uint32_t thread,
				  const struct wkl_interval_stacks *stack_ids);
void wkl_graph_builder_add_sleep_facts(struct wkl_graph_builder *builder, uint32_t thread,
				       const struct wkl_sleep_facts *facts);
void wkl_graph_builder_add_sample(struct wkl_graph_builder *builder, uint32_t thread,
				  struct wkl_cpu_sample sample);
void wkl_graph_builder_add_work(struct wkl_graph_builder *builder, uint32_t thread,
				const struct wkl_interval_work *work);
/** Gives back the memory of a thread that has exited. */
void wkl_graph_builder_end_annotations(struct wkl_graph_builder *builder, uint32_t thread);
/** The graph so far, of which only the facts can be used. */
struct wkl_graph *wkl_graph_builder_graph(struct wkl_graph_builder *builder);
/** Takes the texts from @p model, which can then only be freed. */
struct wkl_error *wkl_graph_builder_finish(struct wkl_graph_builder *builder,
					   struct wkl_model *model, struct wkl_graph **graph);
