/**
 * @file
 * Reads the counts that perf stat saved: a file of `perf stat record`, or its text, CSV or JSON.
 */
#pragma once

#include "base/pool.h"
#include "counts/counts.h"

struct wkl_stat_request {
	const char *path;
	struct wkl_pool *pool;
	/** WKL_AGGREGATE_ALL keeps that of the file. */
	enum wkl_aggregation aggregation;
	bool unscaled;
	struct wkl_count_consumer *consumer;
};

/** Whether these first bytes of a file, which a NUL follows, are text, CSV or JSON of perf stat. */
bool wkl_stat_is_text(const uint8_t *head, size_t size);
/** Whether the file is one of saved counts, even if they cannot be read. */
bool wkl_stat_is_file(const char *path, struct wkl_pool *pool);
/** Messages start with the path. @p missing gets a new clause on what the file lacks, if any. */
struct wkl_error *wkl_stat_read(const struct wkl_stat_request *request, char **missing);
