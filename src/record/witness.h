/**
 * @file
 * Watches the machine before, during and after a recording, to make its snapshot.
 *
 * The looks in between find what comes and goes while perf runs, and let cgroups' counters leave
 * out the second or so that perf takes to start and to stop.
 */
#pragma once

#include "base/error.h"
#include "record/processes.h"

struct wkl_witness;

/** Takes the first look. Further ones are taken while the default main context runs. */
struct wkl_witness *wkl_witness_new(void);
void wkl_witness_free(struct wkl_witness *witness);
WKL_DEFINE_AUTO(wkl_witness)

/** Takes the last look. @p start and @p end are those of the trace. */
struct wkl_error *wkl_witness_report(struct wkl_witness *witness, int64_t start, int64_t end,
				     struct wkl_snapshot **snapshot);
/** A snapshot from the looks so far, with no threads. */
struct wkl_error *wkl_witness_report_limits(const struct wkl_witness *witness, int64_t start,
					    int64_t end, struct wkl_snapshot **snapshot);
/** NULL if /proc does not number them as the trace does, or @p witness is NULL. */
const struct wkl_processes *wkl_witness_processes(const struct wkl_witness *witness);
