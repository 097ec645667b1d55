/**
 * @file
 * A run of a report that is put together by name, for callers that have no command line.
 */
#pragma once

#include "report/report.h"

/** The lists of options that a report takes: its own, then those of struct wkl_common_options. */
struct wkl_option_lists {
	/** None is NULL, but a list may be empty. */
	const struct wkl_option *own;
	union {
		struct {
			const struct wkl_option *frequency, *symbols, *rules, *narrowing, *input;
		};
		const struct wkl_option *common[5];
	};
};

struct wkl_option_lists wkl_report_options(const struct wkl_report *report);
/** One of wkl_reports, or NULL. */
const struct wkl_report *wkl_report_named(const char *name);

struct wkl_call {
	const struct wkl_report *report;
	/** Set `pool` and `sink` before the run. Remarks are dropped unless `remark` is set. */
	struct wkl_request request;
	GPtrArray *paths, *texts;
};

struct wkl_call *wkl_call_new(const struct wkl_report *report);
void wkl_call_free(struct wkl_call *call);
WKL_DEFINE_AUTO(wkl_call)

/** These two copy their texts. */
void wkl_call_add_trace(struct wkl_call *call, const char *path);
/** As `--NAME=VALUE` does; `_` in @p name stands for `-`. A flag takes NULL, "true" or "false". */
struct wkl_error *wkl_call_set(struct wkl_call *call, const char *name, const char *value);

struct wkl_error *wkl_call_run(struct wkl_call *call);
