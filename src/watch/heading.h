/**
 * @file
 * The records with which a stream describes itself, and the parts of a perf.data file that they
 * become: in a file they surround the events.
 */
#pragma once

#include "base/file.h"
#include "readers/perf/header.h"
#include "readers/perf/record.h"

/** All zeros is empty. */
struct wkl_heading {
	bool swap;
	/** Of GBytes: each attribute, followed by its ids. */
	GPtrArray *attrs;
	GBytes *features[WKL_PERF_FEATURE_COUNT];
	/** The others of perf's own records, which a file too has among its events. */
	GByteArray *records;
};

/** @p record is one of perf's own, with any payload that follows it. */
void wkl_heading_add(struct wkl_heading *heading, const uint8_t *record, size_t size);
void wkl_heading_clear(struct wkl_heading *heading);

/** Writes a file from its start: this first, then any records, then wkl_heading_end_file(). */
struct wkl_error *wkl_heading_begin_file(const struct wkl_heading *heading, struct wkl_file *file);
struct wkl_error *wkl_heading_end_file(const struct wkl_heading *heading, struct wkl_file *file);
/** As wkl_file_append(), for a file that is no temporary copy. */
struct wkl_error *wkl_heading_put(struct wkl_file *file, const void *bytes, size_t size);
