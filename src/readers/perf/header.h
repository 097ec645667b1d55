/**
 * @file
 * The header of a perf.data file, as it is stored. A pipe's ends after `size`.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** "PERFILE2", as a little-endian machine reads it. */
#define WKL_PERF_MAGIC UINT64_C(0x32454c4946524550)
#define WKL_PERF_PIPE_HEADER_SIZE offsetof(struct wkl_perf_file_header, attr_size)
#define WKL_PERF_FEATURE_COUNT 256

/** The sections that can follow the data, as far as they are used. */
enum wkl_perf_feature {
	WKL_PERF_FEATURE_TRACING_DATA = 1,
	WKL_PERF_FEATURE_BUILD_ID = 2,
	WKL_PERF_FEATURE_HOSTNAME = 3,
	WKL_PERF_FEATURE_KERNEL = 4,
	WKL_PERF_FEATURE_VERSION = 5,
	WKL_PERF_FEATURE_ARCHITECTURE = 6,
	WKL_PERF_FEATURE_CPU_COUNT = 7,
	WKL_PERF_FEATURE_CPU_MODEL = 8,
	WKL_PERF_FEATURE_COMMAND = 11,
	WKL_PERF_FEATURE_EVENT_NAMES = 12,
	WKL_PERF_FEATURE_TOPOLOGY = 13,
	WKL_PERF_FEATURE_NODES = 14,
	WKL_PERF_FEATURE_PMUS = 16,
	WKL_PERF_FEATURE_GROUPS = 17,
	WKL_PERF_FEATURE_STAT = 19,
	WKL_PERF_FEATURE_CACHES = 20,
	WKL_PERF_FEATURE_DIR_FORMAT = 24,
	WKL_PERF_FEATURE_COMPRESSED = 27,
	WKL_PERF_FEATURE_CLOCK = 29,
	WKL_PERF_FEATURE_SIMPLEPERF_META = 129,
};

struct wkl_perf_section {
	uint64_t offset, size;
};

struct wkl_perf_file_header {
	uint64_t magic, size, attr_size;
	struct wkl_perf_section attrs, data, event_types;
	/** A bit for each section in the table that follows the data. The oldest files lack it. */
	unsigned long features[WKL_PERF_FEATURE_COUNT / (CHAR_BIT * sizeof(unsigned long))];
};

/** It goes by the size, since the first version's magic is the same in both byte orders. */
static inline bool wkl_perf_is_swapped(const struct wkl_perf_file_header *header)
{
	return header->size > UINT32_MAX;
}
