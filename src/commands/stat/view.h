/**
 * @file
 * What the layouts of `stat` are given: each count of a frame, with the values of its metrics.
 */
#pragma once

#include "commands/stat/options.h"
#include "counts/metric.h"
#include "table/escape.h"

struct wkl_stat_line {
	const struct wkl_count *count;
	const struct wkl_counter *counter;
	/** At least one of each. */
	const struct wkl_bound_metric *metrics;
	const double *values;
	size_t metric_count;
};

struct wkl_stat_widths {
	int scope, unit, event, cgroup;
};

struct wkl_stat_view {
	const struct wkl_run *run;
	const struct wkl_stat_options *options;
	const struct wkl_count_series *series;
	/** The first series is 1. */
	int64_t series_number;
	struct wkl_metrics metrics;
	/** For --metric-only: a heading for each of the metrics, no two alike. */
	GPtrArray *headings;
	bool has_cgroups;
	const struct wkl_count_frame *frame;
	/** Frames of this series before this one. */
	size_t frames_before;
	WKL_ARRAY(struct wkl_stat_line) lines;
	/** Bytes for the output, from a layout that is no table. */
	GString *page;
	/** These two are the text layout's own. */
	struct wkl_stat_widths widths;
	bool groups_digits;
};

/** It writes `frame`. With --metric-only, `metric_row` takes the place of `line`, if it is set. */
struct wkl_stat_layout {
	void (*start)(struct wkl_stat_view *view);
	void (*line)(struct wkl_stat_view *view, const struct wkl_stat_line *line);
	/** @p values has one for each of `metrics`; @p count is any count of the scope. */
	void (*metric_row)(struct wkl_stat_view *view, const struct wkl_count *count,
			   const double *values);
	void (*finish)(struct wkl_stat_view *view);
};

extern const struct wkl_stat_layout wkl_stat_table, wkl_stat_text, wkl_stat_separated,
	wkl_stat_json;

/* table.c */
struct wkl_error *wkl_stat_begin_table(const struct wkl_stat_view *view);

/* words.c: what the layouts in perf's manner share. */

/** A metric as people see it: a rate takes the prefix that suits it. */
struct wkl_shown_metric {
	double value;
	const char *label;
};

struct wkl_shown_metric wkl_stat_show_metric(const struct wkl_metric *metric, double value);

/** Room for any double with a few decimals. */
struct wkl_stat_number {
	char text[336];
};

/** Empty for NAN. */
struct wkl_stat_number wkl_stat_number(double value, int decimals);
/** The count in its unit, or perf's marker. With @p decimals of -1, two if it has a scale. */
struct wkl_stat_number wkl_stat_count_words(const struct wkl_stat_line *line, int decimals);
/** Whether a scope is several CPUs, whose number is then shown. */
bool wkl_stat_shows_cpus(const struct wkl_stat_view *view);
void wkl_stat_append(struct wkl_stat_view *view, const char *text, enum wkl_escape language);
/** Sets `headings`. */
void wkl_stat_name_columns(struct wkl_stat_view *view);
