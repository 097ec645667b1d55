/**
 * @file
 * A run of a report that is put together piece by piece: its traces, and its options by name.
 */
#pragma once

#include "report/report.h"

/** The lists of struct wkl_common_options that a report takes. Any may be empty. */
union wkl_option_lists {
	struct {
		const struct wkl_option *frequency, *symbols, *rules, *narrowing, *input;
	};
	const struct wkl_option *all[5];
};

union wkl_option_lists wkl_report_options(const struct wkl_report *report);
/** One of wkl_reports, or NULL. */
const struct wkl_report *wkl_report_named(const char *name);

struct wkl_call {
	const struct wkl_report *report;
	/** Set `pool` and `sink` before the run. Remarks are dropped unless `remark` is set. */
	struct wkl_request request;
	GPtrArray *paths, *texts;
	/** The interface's own options, if it has any, and the structure for their values. */
	const struct wkl_option *extra_options;
	void *extra_values;
};

struct wkl_call *wkl_call_new(const struct wkl_report *report);
void wkl_call_free(struct wkl_call *call);
WKL_DEFINE_AUTO(wkl_call)

/** These two copy their texts. */
void wkl_call_add_trace(struct wkl_call *call, const char *path);
/** NULL if there is none; `_` in @p name stands for `-`. Sets where its value belongs. */
const struct wkl_option *wkl_call_find_option(struct wkl_call *call, const char *name,
					      void **values);
/** As `--NAME=VALUE` does. A flag takes NULL, "true" or "false". */
struct wkl_error *wkl_call_set(struct wkl_call *call, const char *name, const char *value);

struct wkl_error *wkl_call_run(struct wkl_call *call);
