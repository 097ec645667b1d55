/**
 * @file
 * For reports that read the graph and not the events.
 */
#pragma once

#include "analysis/spans.h"
#include "analysis/thread_groups.h"
#include "base/number.h"
#include "graph/graph.h"
#include "report/report.h"
#include "report/thread_words.h"

struct wkl_thread_list {
	uint32_t *items;
	size_t count, capacity;
};

/** With the layers: any that a saved graph holds will do. */
#define WKL_ANY_SAVED_LAYERS (WKL_RULE_LAYERS << 1)
/** With the layers: they will be written to one file, so they cannot come from the cache's. */
#define WKL_FOR_SAVING (WKL_RULE_LAYERS << 2)
/** With the layers: the caller puts a new graph in the run's `cache`, when it has time. */
#define WKL_CACHED_BY_CALLER (WKL_RULE_LAYERS << 3)
/** With the layers: if the graph is new, `compute` gets the run's `trace` open, to use or close. */
#define WKL_KEEP_TRACE (WKL_RULE_LAYERS << 4)
/** With the layers: WKL_RULE_LAYERS too, if the trace can show requests on TCP connections. */
#define WKL_WITH_REQUESTS (WKL_RULE_LAYERS << 5)

/**
 * Gets a graph with @p layers: the request's own, the saved one that the user named, the cached one
 * or a new one.
 * The run's rules add WKL_RULE_LAYERS to those.
 * Sets the run's window, and calls @p compute and then @p show. The run has no `trace`.
 *
 * If a cached graph turns out damaged, it is built again and @p compute is called a second time. So
 * that must start afresh and leave the sink alone; its notes are held back until it is done.
 * @p show should read no intervals, slices or links but those that @p compute read.
 */
struct wkl_error *
wkl_run_with_graph(struct wkl_run *run, unsigned layers,
		   struct wkl_error *(*compute)(void *context, struct wkl_graph *graph),
		   struct wkl_error *(*show)(void *context, struct wkl_graph *graph),
		   void *context);
/** Replaces @p error if a part of the graph read as empty, which may have caused it. */
struct wkl_error *wkl_run_check_graph(const struct wkl_run *run, const struct wkl_graph *graph,
				      struct wkl_error *error);
/**
 * The one thread that `--thread` means: a TID, TID#N, a PID, a name or a glob, perhaps after
 * `HOST/`. Where several match and none stands out in the run's window, the error lists them.
 */
struct wkl_error *wkl_run_find_thread(const struct wkl_run *run, struct wkl_graph *graph,
				      const char *text, uint32_t *thread);
/**
 * The same, but where a name or a PID has no thread that stands out, it appends all that live in
 * the window, those that ran longest first.
 */
struct wkl_error *wkl_run_find_threads(const struct wkl_run *run, struct wkl_graph *graph,
				       const char *text, struct wkl_thread_list *threads);

/** Those in the run's window and selection. Fails if nothing could have a span of this name. */
struct wkl_error *wkl_run_find_spans(const struct wkl_run *run, struct wkl_graph *graph,
				     const char *name, struct wkl_spans *spans);
