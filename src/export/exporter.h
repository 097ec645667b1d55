/**
 * @file
 * What `wakeline export` gives to each of its formats.
 */
#pragma once

#include "report/report.h"

struct wkl_export_options {
	/** The format's place, or WKL_NOT_GIVEN. */
	int to;
	char *layers;
	const char *thread;
};

struct wkl_exporter {
	const struct wkl_export_options *options;
	/**
	 * Its trace is open, and its request lends that to further runs. A remark that several of
	 * them make is given once.
	 */
	struct wkl_run *run;
	struct wkl_output *output;
	/** A format sets how many steps it takes. A pass over the trace counts as one by itself. */
	unsigned steps;
};

/** Counts a step that is no pass over the trace. */
void wkl_exporter_step(struct wkl_exporter *exporter);
/** A pass for the threads alone. Every pass without rules numbers them alike. */
struct wkl_error *wkl_export_find_threads(struct wkl_trace *trace, struct wkl_model **model);

struct wkl_error *wkl_export_sqlite(struct wkl_exporter *exporter);
struct wkl_error *wkl_export_perfetto(struct wkl_exporter *exporter);
