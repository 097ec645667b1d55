/**
 * @file
 * Where in its code a thread slept, and where its waker was, in words. A graph keeps addresses, and
 * they are named here, each once, so that a cached graph suits any symbols.
 */
#pragma once

#include "graph/graph.h"
#include "symbols/namer.h"

struct wkl_site_frame {
	/** A function, or an address if it has no name. */
	const struct wkl_text *name;
	bool in_kernel;
};

/** A NULL text is not known. */
struct wkl_site {
	/** The system call, and the innermost function that is not the scheduler's own. */
	const struct wkl_text *call, *function;
	/** Both for people: "read (pipe_read)". */
	const struct wkl_text *words;
	/** Innermost first, from that function on. */
	const struct wkl_site_frame *frames;
	uint32_t depth;
	/** Tells it from the others. */
	uint32_t number;
};

/** Where nothing is known. */
extern const struct wkl_site wkl_no_site;

struct wkl_sites;

/** Borrows the graph, which must hold WKL_TIMELINES. It reads no file before it needs to. */
struct wkl_error *wkl_sites_new(struct wkl_graph *graph, const struct wkl_symbol_options *options,
				struct wkl_sites **sites);
void wkl_sites_free(struct wkl_sites *sites);
WKL_DEFINE_AUTO(wkl_sites)

/** From now on stacks end with the kernel's frames, so that no program's symbols are read. */
void wkl_sites_skip_callers(struct wkl_sites *sites);

/** Neither is NULL, and both last as long as the sites. */
struct wkl_wait_sites {
	const struct wkl_site *waiter, *waker;
};

/**
 * Of the step that wkl_graph_step_before() gives for @p time, unless that is a run. A
 * woken thread has those of its sleep. Lack of memory sets the graph's `out_of_memory`.
 */
struct wkl_wait_sites wkl_sites_before(struct wkl_sites *sites, uint32_t thread, int64_t time);

/** Sentences on the frames so far that got no names. Ends with NULL. */
GStrv wkl_sites_notes(const struct wkl_sites *sites);
