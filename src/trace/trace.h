/**
 * @file
 * An open trace, and passes over it: of its events, or of what the kernel model makes of them.
 * It keeps count of what each pass found missing, for the one warning at the end.
 */
#pragma once

#include "event/merge.h"
#include "kernel/model.h"

/** Called now and then with a share from 0 to 1, and with 1 as each pass ends. */
struct wkl_progress {
	void (*report)(void *context, double share);
	void *context;
	/** Optional. Once another thread sets it, a pass fails. */
	const atomic_bool *cancelled;
};

static inline void wkl_progress_report(const struct wkl_progress *progress, double share)
{
	if (progress->report)
		progress->report(progress->context, share);
}

struct wkl_trace {
	struct wkl_source *source;
	struct wkl_survey survey;
	struct wkl_pool *pool;
	struct wkl_progress progress;
	/* The most that any pass found. */
	struct wkl_merge_tally tally;
	uint64_t broken_runs, contradictions;
	int64_t suspended;
	/** NULL unless it combines several traces. */
	struct wkl_trace_set *set;
};

/** @p formats_from is the path of a trace that lends its tracepoint formats, or NULL. */
struct wkl_error *wkl_trace_open(const char *path, const char *formats_from, struct wkl_pool *pool,
				 struct wkl_trace **trace);
void wkl_trace_free(struct wkl_trace *trace);
WKL_DEFINE_AUTO(wkl_trace)

/** What the traces of one host cover and show. */
struct wkl_host_facts {
	int64_t start, end;
	/** As in struct wkl_survey. */
	uint64_t kinds;
	bool per_task;
};

struct wkl_host_facts wkl_trace_host_facts(const struct wkl_trace *trace, unsigned host);

/** Hands the subscribed events to @p take, a batch at a time. */
struct wkl_error *wkl_trace_read(struct wkl_trace *trace,
				 struct wkl_error *(*take)(void *context,
							   struct wkl_event_batch batch),
				 void *context);

/** Keeps count of what a merge of the trace found missing, and frees it. */
void wkl_trace_end_merge(struct wkl_trace *trace, struct wkl_merge *merge);

/** A model for one pass. Observers subscribe to their own events after this. */
struct wkl_error *wkl_trace_new_model(struct wkl_trace *trace,
				      const struct wkl_model_options *options,
				      struct wkl_model **model);
/** Runs a new model over the trace, and calls the observers in their order. */
struct wkl_error *wkl_trace_run(struct wkl_trace *trace, struct wkl_model *model,
				const struct wkl_observer *observers, size_t count);
