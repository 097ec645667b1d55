/**
 * @file
 * What the two readers of saved counts share.
 */
#pragma once

#include "base/file.h"
#include "counts/saved/stat.h"
#include "counts/tally.h"
#include "readers/perf/perf.h"

/** Pairing events takes time by the square of their number. */
#define WKL_STAT_MAX_COUNTERS 8192
#define WKL_STAT_SUPPORTED "give a file of 'perf stat record', or perf stat's text, CSV or JSON"

static inline struct wkl_error *wkl_stat_too_many_counters(void)
{
	return wkl_error_new("it has more than %d events, the limit", WKL_STAT_MAX_COUNTERS);
}

/* text.c */
struct wkl_error *wkl_stat_read_text(const struct wkl_file *file,
				     const struct wkl_stat_request *request, char **missing);

/* record.c */
struct wkl_error *wkl_stat_read_record(struct wkl_perf *perf,
				       const struct wkl_stat_request *request);

/* topology.c */
/** Fills in what the file tells of each place's CPU. */
struct wkl_error *wkl_stat_locate(const struct wkl_perf *perf, struct wkl_counter_place *places,
				  size_t count);
