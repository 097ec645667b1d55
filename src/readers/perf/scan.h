/**
 * @file
 * Walks the records of one stretch of a stream and notes what the index needs. Stretches are
 * scanned side by side, so a scan changes nothing but its own structure.
 */
#pragma once

#include "readers/perf/perf.h"

struct wkl_perf_found_frame {
	struct wkl_perf_span record;
	/** As wkl_perf_frame_content_size() gives it. */
	size_t content_size;
};

struct wkl_perf_timed_block {
	struct wkl_perf_span span;
	int64_t time;
};

/** What a stretch holds of one CPU. */
struct wkl_perf_lane {
	struct wkl_cpu_extent extent;
	/** Drops that LOST records told of, and the total that perf read when it ended. */
	uint64_t drops_told, drops_in_all;
};

enum wkl_perf_scan_end {
	/** At the first record that starts at or after the limit. */
	WKL_PERF_SCAN_COMPLETE,
	/** At a record that runs past the end of the stream. */
	WKL_PERF_SCAN_CUT,
	/** At bytes that are no record. */
	WKL_PERF_SCAN_DAMAGED,
	/** At a sample whose id, time or CPU is impossible, if `stop_at_bad_sample`. */
	WKL_PERF_SCAN_BAD_SAMPLE,
};

struct wkl_perf_scan {
	/* Set these, and zero the rest. */
	const struct wkl_perf *perf;
	const struct wkl_perf_stream *stream;
	uint64_t start, limit;
	bool stop_at_sample, stop_at_bad_sample;

	struct wkl_error *error;
	uint64_t end;
	enum wkl_perf_scan_end ending;
	/** The size of the last bad sample, or 0. */
	uint16_t bad_sample_size;
	WKL_ARRAY(struct wkl_perf_timed_block) blocks;
	WKL_ARRAY(struct wkl_perf_span) metadata;
	WKL_ARRAY(struct wkl_perf_found_frame) compressed;
	/** One that starts at WKL_NO_TIME follows the CPU's last event in an earlier stretch. */
	WKL_ARRAY(struct wkl_loss) losses;
	/** By CPU + 1: the first is for events with no CPU. */
	WKL_ARRAY(struct wkl_perf_lane) lanes;
	WKL_ARRAY(struct wkl_perf_workload_clue) workload_clues;
	uint64_t dropped_samples;
	/** The latest time of a record that is no sample, or 0. */
	int64_t latest_other;
	bool variant_seen[WKL_PERF_VARIANTS];
};

void wkl_perf_scan_run(struct wkl_perf_scan *scan);
void wkl_perf_scan_clear(struct wkl_perf_scan *scan);

/**
 * Guesses where the first record at or after @p offset starts, and before @p limit. If there is
 * none, @p found is @p limit.
 */
struct wkl_error *wkl_perf_find_record(const struct wkl_perf *perf,
				       const struct wkl_perf_stream *stream, uint64_t offset,
				       uint64_t limit, uint64_t *found);
