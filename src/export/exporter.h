/**
 * @file
 * What `wakeline export` gives to each of its formats.
 */
#pragma once

#include "report/report.h"

struct wkl_export_options {
	/** The format's place, or WKL_NOT_GIVEN. */
	int to;
	char *layers, *what_if;
	const char *thread, *span;
	bool skip_findings;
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

/** A table, and the run of a report that fills it. */
struct wkl_filling {
	const char *table, *report;
	struct {
		const char *name, *value;
	} settings[2];
	/** The selection of tasks does not apply to it. */
	bool is_of_all_tasks;
};

/** Runs it with the sink, the trace and the common options of @p shared. */
struct wkl_error *wkl_export_fill(const struct wkl_request *shared,
				  const struct wkl_filling *filling);

/* The what-if comes first, since a mistake in its options shows only with the graph. */
enum wkl_answer {
	WKL_ANSWER_WHAT_IF,
	WKL_ANSWER_FINDINGS,
	WKL_ANSWER_WAITS,
	WKL_ANSWER_SPANS,
};

typedef struct wkl_error *wkl_answer_taker(void *context, enum wkl_answer answer,
					   const struct wkl_request *request,
					   const struct wkl_filling *filling);

/** Builds a graph, and offers @p take each answer that applies, with that graph in @p request. */
struct wkl_error *wkl_export_answers(const struct wkl_exporter *exporter,
				     const struct wkl_request *request, wkl_answer_taker *take,
				     void *context);

struct wkl_error *wkl_export_sqlite(struct wkl_exporter *exporter);
struct wkl_error *wkl_export_perfetto(struct wkl_exporter *exporter);
