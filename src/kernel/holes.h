/**
 * @file
 * When a trace's kernel events are missing, on each CPU and on any. All zeros is a trace with none.
 */
#pragma once

#include "event/source.h"

#define WKL_ANY_CPU (-2)
#define WKL_NEVER INT64_MAX

struct wkl_hole {
	int64_t start, end;
};

/** In order, and apart from each other. */
struct wkl_hole_list {
	WKL_ARRAY(struct wkl_hole) holes;
};

struct wkl_holes {
	/** By CPU + 2: those on any CPU, those on an unknown one, then each CPU's own. */
	WKL_ARRAY(struct wkl_hole_list) lists;
};

/* These return false if memory ran out. */
bool wkl_holes_init(struct wkl_holes *holes, const struct wkl_source *source);
bool wkl_holes_add(struct wkl_holes *holes, int cpu, struct wkl_hole hole);
/** Into an empty one. */
bool wkl_holes_copy(struct wkl_holes *to, const struct wkl_holes *from);

bool wkl_holes_agree(const struct wkl_holes *one, const struct wkl_holes *other);
void wkl_holes_clear(struct wkl_holes *holes);

/**
 * The first moment from @p from to before @p to when events of @p cpu may be missing, or WKL_NEVER.
 * For WKL_ANY_CPU or an unknown CPU, those of any CPU count.
 */
int64_t wkl_holes_first(const struct wkl_holes *holes, int cpu, int64_t from, int64_t to);
