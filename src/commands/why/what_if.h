/**
 * @file
 * `wakeline why --what-if` and `--gains`, and the gain that goes with the first finding.
 */
#pragma once

#include "analysis/what_if.h"
#include "commands/why/why.h"

/** One --what-if. */
struct wkl_scaling {
	/** Selectors; or NULL, and a cause. */
	char *tasks;
	enum wkl_wait_cause cause;
	double factor;
};

/** An array of struct wkl_scaling, from a line for each. @p lines may be NULL. */
struct wkl_error *wkl_parse_changes(const char *lines, GArray **changes);
/** Sets the factors. Fails if a selector matches no thread. */
struct wkl_error *wkl_apply_changes(const struct wkl_run *run, const GArray *changes,
				    struct wkl_what_if *what_if);

struct wkl_error *wkl_why_check_what_if(const struct wkl_request *request);
struct wkl_error *wkl_why_report_what_if(struct wkl_run *run);

/**
 * A new sentence on what halving a finding would gain the recorded command. It stays NULL if that
 * did not run to its end, or no estimate tells whether there is a gain.
 */
struct wkl_error *wkl_why_word_gain(const struct wkl_run *run, struct wkl_waits *waits,
				    const struct wkl_finding *finding, char **sentence);

/* In what_if_words.c. Strings are new. */
/** "worker-*"; NULL for a cause. */
const struct wkl_text *wkl_time_part_name(const struct wkl_waits *waits, struct wkl_time_part part);
/** "worker-*'s running", "waiting for a disk". */
char *wkl_time_part_words(const struct wkl_waits *waits, struct wkl_time_part part);
/** "burn's running took 50% as long, and ..." */
char *wkl_supposition_words(const GArray *changes);
/** "2.90 s in place of 4.16 s, a gain of 1.26 s (30%)" */
char *wkl_outcome_words(int64_t recorded, int64_t likely);
/** "3.94 s to 4.15 s", and if so, that there may be no gain. */
char *wkl_range_words(const struct wkl_what_if *what_if, const struct wkl_estimate *estimate,
		      size_t figure);
void wkl_say_refusal(struct wkl_run *run, struct wkl_graph *graph,
		     const struct wkl_estimate *estimate);
/** @p estimate may be NULL. */
void wkl_say_assumptions(struct wkl_sink *sink, const struct wkl_what_if *what_if,
			 const struct wkl_estimate *estimate);
