/**
 * @file
 * The spans that conditions name, in one stretch after another. A stretch reaches back to the start
 * of any that is still open, so the ordinary matcher sees both ends.
 */
#pragma once

#include "rules/rules.h"
#include "watch/stretch.h"

/** Set the first two, and zero the rest. `rules` may be NULL. */
struct wkl_long_spans {
	const struct wkl_watch_conditions *conditions;
	const struct wkl_rules *rules;
	/** Those under way at the end of the last stretch. */
	struct wkl_stalls open;
	/** A span with the name of some condition has been seen. */
	bool has_seen_any;
};

/** Fails if the events of @p source could never give a span that a condition names. */
struct wkl_error *wkl_long_spans_check(const struct wkl_long_spans *spans,
				       struct wkl_source *source);
/** How much a stretch should hold before a span's start, for the span to be found. */
int64_t wkl_long_spans_lead(const struct wkl_long_spans *spans);
/** Adds to @p found the selected spans that are longer than their condition allows. */
struct wkl_error *wkl_long_spans_find(struct wkl_long_spans *spans,
				      struct wkl_feed_stretch *stretch, struct wkl_stalls *found);
