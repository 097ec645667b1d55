/**
 * @file
 * The header of a perf.data file, as it is stored. A pipe's ends after `size`.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

#define WKL_PERF_FEATURE_COUNT 256

struct wkl_perf_section {
	uint64_t offset, size;
};

struct wkl_perf_file_header {
	uint64_t magic, size, attr_size;
	struct wkl_perf_section attrs, data, event_types;
	/** A bit for each section in the table that follows the data. The oldest files lack it. */
	unsigned long features[WKL_PERF_FEATURE_COUNT / (CHAR_BIT * sizeof(unsigned long))];
};
