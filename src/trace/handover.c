#include "trace/handover.h"

/* A job must outlast the waking of a worker. */
#define INTERVALS_PER_JOB 4096

struct wkl_handover wkl_handover_to(const struct wkl_observer *observers, size_t count,
				    struct wkl_pool *pool)
{
	struct wkl_handover handover = { .pool = pool, .observers = observers, .count = count };

	handover.is_beside = wkl_pool_threads(pool) > 1;
	for (size_t i = 0; i < count; i++)
		handover.is_beside &=
			observers[i].runs_beside ||
			!(observers[i].before || observers[i].after || observers[i].take);
	return handover;
}

static struct wkl_error *give(const struct wkl_handover *handover, const struct wkl_model *model,
			      struct wkl_batch batch)
{
	for (size_t i = 0; i < handover->count; i++) {
		const struct wkl_observer *observer = &handover->observers[i];

		if (observer->take)
			WKL_TRY(observer->take(observer->context, model, &batch));
	}
	return NULL;
}

static void give_beside(struct wkl_job *job)
{
	struct wkl_handover *handover = (struct wkl_handover *)job;

	handover->error = give(handover, NULL,
			       wkl_batch_store_take(&handover->store, handover->thread_count));
}

static struct wkl_error *await_worker(struct wkl_handover *handover)
{
	wkl_pool_wait(handover->pool, &handover->job);
	return g_steal_pointer(&handover->error);
}

struct wkl_error *wkl_handover_store(struct wkl_handover *handover, struct wkl_batch_store *store,
				     size_t thread_count)
{
	const struct wkl_batch_store full = *store;

	WKL_TRY(await_worker(handover));
	*store = handover->store;
	handover->store = full;
	handover->thread_count = thread_count;
	wkl_pool_submit_beside(handover->pool, &handover->job, give_beside);
	return NULL;
}

struct wkl_error *wkl_handover_batch(struct wkl_handover *handover, struct wkl_model *model)
{
	if (!handover->is_beside)
		return give(handover, model, wkl_model_next_batch(model));
	if (model->ended.intervals.count + model->ended.links.count < INTERVALS_PER_JOB)
		return NULL;
	return wkl_handover_store(handover, &model->ended, model->threads.count);
}

struct wkl_error *wkl_handover_finish(struct wkl_handover *handover, struct wkl_model *model)
{
	return await_worker(handover) ?: give(handover, model, wkl_model_next_batch(model));
}

void wkl_handover_clear(struct wkl_handover *handover)
{
	wkl_error_free(await_worker(handover));
	wkl_batch_store_clear(&handover->store);
}
