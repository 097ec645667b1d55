/**
 * @file
 * The waits that some paths need. Of a large trace, finding all would take far longer than a walk.
 */
#pragma once

#include "analysis/requests.h"
#include "analysis/stack_resolver.h"

struct wkl_waits;

struct wkl_path_request {
	uint32_t thread;
	struct wkl_window window;
	/** For the path of a request on a TCP connection; otherwise NULL. */
	const struct wkl_requests *routes;
	const struct wkl_exchange *exchange;
};

/** @p routes may be empty. */
struct wkl_path_request wkl_span_path_request(const struct wkl_span *span,
					      const struct wkl_requests *routes);
/** A thread's path over exactly the time of one of its requests is that request's, too. */
struct wkl_error *wkl_path_follow(struct wkl_graph *graph, const struct wkl_path_request *request,
				  enum wkl_walk walk, struct wkl_path *path);
/** Frees what reading the path's threads took. The next of many paths is mostly elsewhere. */
void wkl_path_release_threads(struct wkl_graph *graph, const struct wkl_path *path);

/**
 * Finds the waits that bear on one or more paths, and walks the first into @p path. That then
 * follows waits through their timeouts, also in later walks, for as long as @p waits lasts.
 */
struct wkl_error *wkl_waits_find_for_paths(struct wkl_graph *graph,
					   struct wkl_stack_resolver *resolver,
					   const struct wkl_path_request *requests, size_t count,
					   enum wkl_walk walk, struct wkl_waits *waits,
					   struct wkl_path *path);

/** Finds the waits that bear on those of some threads; it adds to @p marked, which is by thread. */
struct wkl_error *wkl_waits_find_around(struct wkl_graph *graph,
					struct wkl_stack_resolver *resolver, bool *marked,
					struct wkl_window window, struct wkl_waits *waits);

/** The path that `why` explains, over wkl_path_window(), for those who need no causes. */
struct wkl_error *wkl_path_find(struct wkl_graph *graph, const struct wkl_symbol_options *symbols,
				uint32_t thread, struct wkl_window limit, enum wkl_walk walk,
				struct wkl_path *path);
