/**
 * @file
 * What plain `why` has found, for the files that give it as a table and in words.
 */
#pragma once

#include "analysis/worst_instance.h"
#include "commands/why/findings.h"

struct wkl_why_findings {
	struct wkl_run *run;
	const struct wkl_why_options *options;
	struct wkl_finding_options scope;
	bool *chosen;
	struct wkl_stack_resolver *resolver;
	struct wkl_waits waits;
	struct wkl_findings findings;
	/** Those to show; or, of a healthy trace, the largest that is not worth showing. */
	WKL_ARRAY(struct wkl_explained_finding) rows;
	/** For a page or an export, the worst of each row. */
	WKL_ARRAY(struct wkl_instance) instances;
	bool is_healthy;
	/** Of struct wkl_why_tail. They follow the rows, or stand alone if those are healthy. */
	GPtrArray *tails;
	/** What halving the first would gain, or NULL. */
	char *gain;
	/** How many more are worth showing, and the waits of all that are. */
	size_t hidden;
	int64_t total;
};

/** What a row is on. A new string, or NULL. */
char *wkl_why_object_name(const struct wkl_why_findings *report,
			  const struct wkl_explained_finding *row);
struct wkl_error *wkl_why_write_findings(const struct wkl_why_findings *report);
struct wkl_error *wkl_why_say_findings(struct wkl_why_findings *report);
