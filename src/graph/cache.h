/**
 * @file
 * Graphs kept in the user's cache folder, a file for each layer of each trace.
 *
 * A file's name comes from the trace's path, so a new recording replaces the old one's layers. The
 * stamp inside says whether it still fits. Files appear whole, by renaming, and readers keep theirs
 * open, so commands need no locks. Whatever goes wrong here, the graph can still be built.
 */
#pragma once

#include "base/file.h"
#include "base/output.h"
#include "graph/graph.h"
#include "trace/trace_set.h"

enum wkl_cache_use {
	WKL_CACHE_AUTO,
	WKL_CACHE_ALWAYS,
	WKL_CACHE_NEVER,
};

/** One trace's place in the cache. */
struct wkl_cache;

/** Sets @p cache to NULL if these traces are not to be cached. */
struct wkl_error *wkl_cache_open(const struct wkl_trace_set_options *inputs, unsigned layers,
				 enum wkl_cache_use use, struct wkl_cache **cache);
void wkl_cache_free(struct wkl_cache *cache);
WKL_DEFINE_AUTO(wkl_cache)

/** NULL unless all the layers are there and fit the trace. */
struct wkl_graph *wkl_cache_load(const struct wkl_cache *cache, unsigned layers);
/** Gives a graph that was built since the cache was opened its origin and stamp. */
void wkl_cache_label(const struct wkl_cache *cache, struct wkl_graph *graph);
/** Keeps a labelled graph's layers. It only reads the graph, so others may do that meanwhile. */
struct wkl_error *wkl_cache_store(const struct wkl_cache *cache, struct wkl_graph *graph);

/* Beside the layers lies the viewer's summary of them, whose bytes are its own affair. */
#define WKL_SUMMARY_ENTRY (WKL_FIRST_RULE_LAYER + 1)

/** False unless there is one that fits the trace. It takes the file from @p offset on. */
bool wkl_cache_open_summary(const struct wkl_cache *cache, struct wkl_file *file, uint64_t *offset);
struct wkl_error *
wkl_cache_store_summary(const struct wkl_cache *cache, const struct wkl_graph *graph, uint64_t size,
			struct wkl_error *(*write)(void *context, struct wkl_output *output),
			void *context);
void wkl_cache_remove_summary(const struct wkl_cache *cache);

/** Of a layer, or of WKL_SUMMARY_ENTRY. */
const char *wkl_cache_entry_name(unsigned layer);

struct wkl_cache_entry {
	char *path;
	unsigned layer;
	uint64_t size;
	/** When it was last used, in nanoseconds since 1970. */
	int64_t used;
};

char *wkl_cache_folder(void);
/** The most bytes that the cache may hold. */
struct wkl_error *wkl_cache_limit(uint64_t *limit);
/** The cache's own files, as struct wkl_cache_entry, the most recently used first. */
GArray *wkl_cache_list(void);
/** "current", "stale" or "damaged". @p trace is set if the entry names its trace. */
const char *wkl_cache_examine(const struct wkl_cache_entry *entry, char **trace);
struct wkl_error *wkl_cache_remove(const struct wkl_cache_entry *entry);
