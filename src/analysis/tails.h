/**
 * @file
 * The ports whose slowest requests take far longer than their typical ones.
 */
#pragma once

#include "analysis/spans.h"

struct wkl_tail {
	/** The index of the text that names its spans. */
	uint32_t name;
	/** `high` is p99, or p99.9 if the tail is too rare for p99 to show it. */
	int64_t median, high, longest;
	bool is_rare;
};

/** All zeros is empty. */
struct wkl_tails {
	/** The highest first. */
	WKL_ARRAY(struct wkl_tail) list;
};

struct wkl_error *wkl_tails_find(struct wkl_tails *tails, const struct wkl_spans *spans);
void wkl_tails_clear(struct wkl_tails *tails);
