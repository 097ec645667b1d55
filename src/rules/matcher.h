/**
 * @file
 * Applies rules to a trace: events in, matches out. It observes the kernel model, since
 * only the model knows whose event each one is.
 */
#pragma once

#include "kernel/model.h"
#include "rules/rules.h"

/** The most memory that the events which wait for their match may take, over all rules. */
#define WKL_PENDING_LIMIT ((size_t)256 << 20)

/** These follow the user's rules, in this order. */
enum wkl_built_in_rule {
	WKL_BUILT_IN_MARKERS,
	WKL_BUILT_IN_REQUESTS,
	WKL_BUILT_IN_MESSAGES,
	WKL_BUILT_IN_COUNT,
};

struct wkl_match_end {
	int64_t time;
	/** As in struct wkl_link: the event's thread, unless the rule names another object. */
	uint32_t object;
	/** The event's type and CPU. */
	uint16_t type;
	int16_t cpu;
};

struct wkl_match {
	struct wkl_match_end from, to;
	/** An index into the model's texts; 0 for none. */
	uint32_t label;
	/** The rule's place; or the number of rules plus an enum wkl_built_in_rule. */
	uint16_t rule;
	/** It need not nest, as a span of B| and E| markers does. */
	bool asynchronous;
};

/** An event that suits one side of a two-event rule which may cross hosts. */
struct wkl_sighting {
	int64_t time;
	/** A hash of the captures that the two sides share. */
	uint64_t key;
	uint32_t rule;
	uint16_t type;
	/** WKL_FROM or WKL_TO */
	uint8_t side;
};

enum wkl_match_flags {
	/** For clocks that disagree: pair nothing, and give sightings. It needs no model. */
	WKL_MATCH_KEYS_ONLY = 1,
	/** Also give the spans of markers and of requests. */
	WKL_MATCH_BUILT_IN = 2,
};

struct wkl_matcher {
	/** Those since the consumer last emptied this, in the order of their later events. */
	WKL_ARRAY(struct wkl_match) matches;
	WKL_ARRAY(struct wkl_sighting) sightings;
};

/** Adds to the source's subscriptions, so make the model first. Borrows all three; @p rules may be
 * NULL. */
struct wkl_error *wkl_matcher_new(const struct wkl_rules *rules, struct wkl_source *source,
				  struct wkl_model *model, unsigned flags,
				  struct wkl_matcher **matcher);
void wkl_matcher_free(struct wkl_matcher *matcher);
WKL_DEFINE_AUTO(wkl_matcher)

/** Put it before the observer that takes the matches. */
struct wkl_observer wkl_matcher_observer(struct wkl_matcher *matcher);
/** With WKL_MATCH_KEYS_ONLY, where there is no model to observe. */
struct wkl_error *wkl_matcher_step(struct wkl_matcher *matcher,
				   const struct wkl_event *const *events, size_t count);

/**
 * After the last event, and before the two below: adds some of the requests on TCP connections to
 * the matches, roughly by their start. Call it until @p more is false.
 */
struct wkl_error *wkl_matcher_next_requests(struct wkl_matcher *matcher, bool *more);
/**
 * Adds new strings to @p notes: what stayed unmatched, and why a rule matched nothing. Fails for a
 * mistake that only the whole trace could show, such as a marker's misspelt name.
 */
struct wkl_error *wkl_matcher_finish(struct wkl_matcher *matcher, GPtrArray *notes);
/** After the last event: adds the open spans to the matches, as if they ended at @p end. */
struct wkl_error *wkl_matcher_end_spans(struct wkl_matcher *matcher, int64_t end);
