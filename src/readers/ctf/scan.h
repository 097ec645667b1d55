/**
 * @file
 * Steps through every event once, to cut packets into blocks that fit in a cache, and to learn the
 * times, the CPUs and the damage before the first event is delivered.
 */
#pragma once

#include "base/pool.h"
#include "readers/ctf/recording.h"

/** Fills in the recording's blocks, the source's extents and the packets' times and faults. */
struct wkl_error *wkl_ctf_scan(struct wkl_ctf_recording *recording, struct wkl_pool *pool);
