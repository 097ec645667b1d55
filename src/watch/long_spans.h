/**
 * @file
 * The spans that conditions name, in one clip after another. A clip reaches back to the start
 * of any that is still open, so the ordinary matcher sees both ends. If the feed has had to
 * forget that start, the few records that began the span stand in for it.
 */
#pragma once

#include "rules/rules.h"
#include "watch/clip.h"

struct wkl_span_beginning {
	int64_t start, end;
	GByteArray *records;
};

/** Set the first two, and zero the rest. `rules` may be NULL. */
struct wkl_long_spans {
	const struct wkl_watch_conditions *conditions;
	const struct wkl_rules *rules;
	/** Those under way at the end of the last clip. */
	struct wkl_stalls open;
	WKL_ARRAY(struct wkl_span_beginning) beginnings;
	/** A span with the name of some condition has been seen. */
	bool has_seen_any;
};

/** Fails if the events of @p source could never give a span that a condition names. */
struct wkl_error *wkl_long_spans_check(const struct wkl_long_spans *spans,
				       struct wkl_source *source);
/** How much a clip should hold before a span's start, for the span to be found. */
int64_t wkl_long_spans_lead(const struct wkl_long_spans *spans);
/** Before the feed forgets all up to @p tail: keeps what began the open spans of that @p start. */
struct wkl_error *wkl_long_spans_keep_beginning(struct wkl_long_spans *spans,
						const struct wkl_feed *feed, int64_t start,
						int64_t tail);
/** The records so kept, which the next clip must have. A new array. */
GByteArray *wkl_long_spans_beginnings(const struct wkl_long_spans *spans);
void wkl_long_spans_clear(struct wkl_long_spans *spans);
/** Adds to @p found the selected spans that are longer than their condition allows. */
struct wkl_error *wkl_long_spans_find(struct wkl_long_spans *spans, struct wkl_feed_clip *clip,
				      struct wkl_stalls *found);
