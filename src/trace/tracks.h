/**
 * @file
 * Values that change over time: counters that were read at switches or samples, the IPC and MHz
 * that follow from them, each CPU's set frequency, and programs' `C|pid|name|value` markers.
 */
#pragma once

#include "counts/frequency.h"
#include "trace/trace.h"

enum wkl_track_kind {
	/* These two are about the time from `start` to `time`. */
	/** What a counter counted. */
	WKL_TRACK_COUNT,
	/** "ipc" or "freq_mhz". */
	WKL_TRACK_METRIC,
	/* These two hold from `time` to the track's next point. */
	/** "cpu_frequency_mhz" */
	WKL_TRACK_FREQUENCY,
	WKL_TRACK_MARKER,
};

struct wkl_track {
	/** Tracks are numbered from 0, in the order of their first points. */
	uint32_t number;
	enum wkl_track_kind kind;
	const struct wkl_text *name;
	uint8_t host;
	/** Whose it is: one of these, with WKL_NO_ID in the others. CPUs count on across hosts. */
	int32_t cpu, tid, pid;
};

/** A value that cannot be known, as across a loss, has no point. */
struct wkl_track_point {
	/** It lasts until the pass ends. */
	const struct wkl_track *track;
	/** `start` is WKL_NO_TIME for a stream's first reading, and for a value that holds. */
	int64_t start, time;
	double value;
	/** Where it was read or set, and by whom: WKL_NO_ID or NULL if that is not known. */
	int32_t cpu, tid, pid;
	const struct wkl_text *comm;
	/** That thread's index in the pass's model, which is the same as in the trace's graph. */
	uint32_t thread;
	bool has_thread;
};

/** Whether a pass may yield any. It reads no events. */
bool wkl_trace_may_have_tracks(const struct wkl_trace *trace);

typedef struct wkl_error *wkl_track_taker(void *context, const struct wkl_model *model,
					  const struct wkl_track_point *point);

/**
 * One pass, which emits the points in time order. It needs no scheduler events. The rates of
 * @p frequency must be settled; it may be NULL.
 */
struct wkl_error *wkl_trace_read_metered_tracks(struct wkl_trace *trace,
						struct wkl_frequency_meter *frequency,
						wkl_track_taker *take, void *context);
