/**
 * @file
 * The user frames of `--call-graph fp,defer`. A sample taken in the kernel has only a cookie, and
 * the frames follow in a record of their own when the thread returns to user space. That may be
 * much later and on another CPU, so they are all collected before any sample is decoded.
 */
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/map.h"

struct wkl_perf;

struct wkl_perf_deferred {
	/** Each distinct chain once: its depth, then its frames in the file's byte order. */
	WKL_ARRAY(uint64_t) words;
	/** From a cookie to the place of its first frame. */
	struct wkl_map cookies;
	bool is_loaded;
};

/** Collects the chains, unless that is done or the file has none. */
struct wkl_error *wkl_perf_deferred_load(struct wkl_perf *perf);
/** Empty if the record was lost, or the thread never returned while it was recorded. */
struct wkl_cursor wkl_perf_deferred_frames(const struct wkl_perf *perf, uint64_t cookie);
void wkl_perf_deferred_clear(struct wkl_perf_deferred *deferred);
