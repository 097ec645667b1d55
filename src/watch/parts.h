/**
 * @file
 * What the parts of a watch share: watch.c takes the steps, interval.c shows them, and retention.c
 * bounds the memory.
 */
#pragma once

#include "base/number.h"
#include "watch/watch.h"

/** A step sees this much of the one before, as a waking may come before its thread sleeps. */
#define WKL_WATCH_OVERLAP (10 * WKL_MILLISECOND)
/** The memory is weighed whenever this fraction of it has come in. */
#define WKL_WATCH_WEIGHING_FRACTION 16

/** What a saved clip has on each side of a stall. */
static inline int64_t wkl_watch_moment(const struct wkl_watch *watch)
{
	return MIN(watch->options->last / 4, 500 * WKL_MILLISECOND);
}

/* interval.c */
/** Gives @p wait its place among the interval's longest, if it earns one. */
void wkl_watch_rank(struct wkl_watch_interval *interval, const struct wkl_stall *wait);
/** The last has its findings whatever they cost, since no events wait to be read. */
void wkl_watch_end_interval(struct wkl_watch *watch, bool is_last);

/* retention.c */
/** The first start, from @p from on, among the stalls that are caught or may be; or INT64_MAX. */
int64_t wkl_watch_first_start(const struct wkl_watch *watch, int64_t from, bool of_spans_only);
/** NULL if none holds @p time. */
struct wkl_excerpt *wkl_watch_excerpt_with(struct wkl_watch *watch, int64_t time);
struct wkl_error *wkl_watch_forget(struct wkl_watch *watch);
