/**
 * @file
 * Gives a pass's batches to its observers: at once or, if they all allow it and there are cores to
 * spare, on a worker while the model goes on.
 */
#pragma once

#include "base/pool.h"
#include "kernel/model.h"

struct wkl_handover {
	struct wkl_job job;
	struct wkl_pool *pool;
	const struct wkl_observer *observers;
	size_t count;
	bool is_beside;

	/* The worker's, while it runs. */
	struct wkl_batch_store store;
	size_t thread_count;
	struct wkl_error *error;
};

struct wkl_handover wkl_handover_to(const struct wkl_observer *observers, size_t count,
				    struct wkl_pool *pool);
/** Takes what has ended in the model. The error may be that of an earlier batch. */
struct wkl_error *wkl_handover_batch(struct wkl_handover *handover, struct wkl_model *model);
/** Only beside the model: takes all of @p store, and leaves it empty. */
struct wkl_error *wkl_handover_store(struct wkl_handover *handover, struct wkl_batch_store *store,
				     size_t thread_count);
/** Takes the last batch, which the observers have had when this returns. */
struct wkl_error *wkl_handover_finish(struct wkl_handover *handover, struct wkl_model *model);
void wkl_handover_clear(struct wkl_handover *handover);
