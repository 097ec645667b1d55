/**
 * @file
 * What a bundle shows. Surveying changes nothing in the trace, so bundles are surveyed side by
 * side; what the trace must learn from each is kept for index.c, which takes them in order.
 */
#pragma once

#include "readers/perfetto/trace.h"

/** A field of the bundle. For a compact one, an event of each of its types stands in. */
struct wkl_pft_lesson {
	uint32_t number;
	union {
		struct wkl_pft_event event;
		struct wkl_wire_field field;
	};
};

/** All zeros is no survey. */
struct wkl_pft_findings {
	struct wkl_pft_survey survey;
	WKL_ARRAY(struct wkl_pft_lesson) lessons;
	/** What the survey assumed. It stands if they still hold. */
	size_t recording_count;
	bool is_export;
	bool damaged, out_of_memory;
};

void wkl_pft_survey_bundle(const struct wkl_pft *pft, struct wkl_cursor bundle,
			   struct wkl_pft_findings *findings);

/** Adds the block of a bundle that lies at @p offset. It surveys it, unless @p findings stand. */
struct wkl_error *wkl_pft_index_bundle(struct wkl_pft *pft, uint32_t writer,
				       struct wkl_cursor bundle, uint64_t offset,
				       struct wkl_pft_findings *findings);
