/**
 * @file
 * Which threads the user wants to see.
 *
 * A selector is a TID, a PID, a name or a glob, perhaps after `HOST/`. Matching looks at strings,
 * so consumers keep its result for each thread and ask again only when the thread's name or ids
 * change.
 */
#pragma once

#include "base/text.h"

enum wkl_selector_fate {
	WKL_SELECTOR_UNTRIED,
	WKL_SELECTOR_MISSED,
	WKL_SELECTOR_MATCHED,
};

struct wkl_selector {
	char *text;
	/** The text as an id, or -1. */
	int32_t id;
	/** enum wkl_selector_fate, over all that its selection was asked about. */
	_Atomic uint8_t fate;
};

struct wkl_selectors {
	WKL_ARRAY(struct wkl_selector) list;
};

/** Who a thread is at some moment. */
struct wkl_identity {
	/** NULL if not known. */
	const char *name;
	const char *cgroup;
	int32_t tid, pid, container_pid;
	/** NULL unless there are several. */
	const struct wkl_text *host;
};

/** Splits a comma list, in which `\,` is a comma inside a name. NULL gives an empty vector. */
GStrv wkl_split_list(const char *list);

void wkl_selectors_add(struct wkl_selectors *selectors, const char *text);
void wkl_selectors_clear(struct wkl_selectors *selectors);
/** What follows `HOST/` in @p text, or NULL if it does not begin so. @p host may be NULL. */
const char *wkl_skip_host(const char *text, const struct wkl_text *host);
bool wkl_selector_matches_name(const struct wkl_selector *selector, const char *name);

struct wkl_selection_options {
	char *limit_to_tasks, *filter_tasks, *cgroup, *container_pids;
	bool children;
};

static inline bool wkl_selection_is_given(const struct wkl_selection_options *options)
{
	return options->limit_to_tasks || options->filter_tasks || options->cgroup ||
	       options->container_pids;
}

/** All zeros selects every thread. */
struct wkl_selection {
	struct wkl_selectors wanted, unwanted, cgroups, container_pids;
	/** NULL unless those named include their descendants. */
	struct wkl_ancestry *ancestry;
	/** Some threads may not be selected. */
	bool active;
};

void wkl_selection_init(struct wkl_selection *selection,
			const struct wkl_selection_options *options);
void wkl_selection_clear(struct wkl_selection *selection);

/** How to climb from a thread to its parent, which is 0 for none, and learn who that is. */
struct wkl_lineage {
	uint32_t (*parent_of)(const void *threads, uint32_t thread, struct wkl_identity *parent);
	const void *threads;
};

bool wkl_selection_accepts(const struct wkl_selection *selection,
			   const struct wkl_identity *identity, uint32_t thread,
			   struct wkl_lineage lineage);

/** Adds to @p texts the selectors that were tried and never matched. They are borrowed. */
void wkl_selectors_list_missed(const struct wkl_selectors *selectors, GPtrArray *texts);
/** The same for all its lists, as a new array. */
GPtrArray *wkl_selection_missed(const struct wkl_selection *selection);
/** Only learns which selectors match, for a thread that may never be asked about. */
void wkl_selection_try(const struct wkl_selection *selection, struct wkl_identity identity);

/** So many ancestors are judged afresh at each call. Real trees of processes are less deep. */
#define WKL_NEAR_GENERATIONS 32

/** With `ancestry`: changes once a more distant ancestor has been asked about under a new name. */
uint32_t wkl_selection_epoch(const struct wkl_selection *selection);

struct wkl_model;

/** Who the model's thread is now. */
struct wkl_identity wkl_model_identity(const struct wkl_model *model, uint32_t thread);
struct wkl_lineage wkl_model_lineage(const struct wkl_model *model);
