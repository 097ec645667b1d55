/**
 * @file
 * Names the addresses in a fresh recording, while the files that it ran are still at hand.
 */
#pragma once

#include "base/pool.h"
#include "event/source.h"
#include "record/processes.h"

/** Also names the places of the stuck threads of @p snapshot. It and @p processes may be NULL. */
struct wkl_error *wkl_name_addresses(struct wkl_source *source, struct wkl_pool *pool,
				     const struct wkl_processes *processes,
				     struct wkl_snapshot *snapshot,
				     struct wkl_carried_names **names);
