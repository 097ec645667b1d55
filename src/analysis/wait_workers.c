/* Shares work on the waits among the pool's threads, each of which has a twin of them. */

#include "analysis/wait_passes.h"

/* Less work than this takes no longer than starting a worker. */
#define WORK_PER_WORKER 8192
/* Enough to even the load out, and few enough that taking one costs nothing. */
#define BATCHES_PER_WORKER 128

struct loop {
	wkl_waits_task *task;
	void *context;
	size_t count, batch;
	atomic_size_t next;
	/** Each is written by one worker. */
	struct wkl_waits **twins;
};

static struct wkl_waits *make_twin(struct wkl_waits *waits, pthread_mutex_t *lock)
{
	struct wkl_waits *twin = g_memdup2(waits, sizeof(*waits));

	twin->origin = waits;
	twin->lock = lock;
	twin->pool = NULL;
	twin->graph = wkl_graph_twin(waits->graph);
	twin->resolver = waits->resolver
				 ? wkl_stack_resolver_twin(waits->resolver, twin->graph, lock)
				 : NULL;
	twin->target_places = (struct wkl_map){ 0 };
	twin->hints = wkl_try_new0(struct wkl_wait_hints, waits->threads.count);
	twin->failed = !twin->hints;
	return twin;
}

static void retire_twin(struct wkl_waits *twin)
{
	struct wkl_waits *waits = twin->origin;

	waits->failed |= twin->failed;
	waits->graph->damaged |= twin->graph->damaged;
	waits->graph->out_of_memory |= twin->graph->out_of_memory;
	g_clear_pointer(&twin->resolver, wkl_stack_resolver_free);
	wkl_graph_free(twin->graph);
	wkl_map_clear(&twin->target_places);
	wkl_array_clear(&twin->unkept);
	g_free(twin->hints);
	g_free(twin);
}

static void work(void *context, size_t worker)
{
	struct loop *loop = context;
	struct wkl_waits *twin = loop->twins[worker];

	for (size_t first;
	     !twin->failed && (first = atomic_fetch_add(&loop->next, loop->batch)) < loop->count;)
		for (size_t i = first; i < MIN(first + loop->batch, loop->count); i++)
			loop->task(twin, loop->context, i);
}

void wkl_waits_share(struct wkl_waits *waits, size_t count, uint64_t work_size,
		     wkl_waits_task *task, void *context)
{
	if (!count || waits->failed)
		return;

	size_t workers = MIN(waits->pool ? wkl_pool_threads(waits->pool) : 1,
			     MIN(count, 1 + work_size / WORK_PER_WORKER));
	g_autofree struct wkl_waits **twins = g_new(struct wkl_waits *, workers);
	struct loop loop = { .task = task,
			     .context = context,
			     .count = count,
			     .batch = 1 + count / workers / BATCHES_PER_WORKER,
			     .twins = twins };
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	for (size_t i = 0; i < workers; i++)
		twins[i] = make_twin(waits, &lock);
	if (waits->pool)
		wkl_pool_for_each(waits->pool, workers, work, &loop);
	else
		work(&loop, 0);
	for (size_t i = 0; i < workers; i++)
		retire_twin(twins[i]);
}

struct pass {
	unsigned traits;
	wkl_thread_pass *visit;
	void *context;
};

static void visit_thread(struct wkl_waits *waits, void *context, size_t thread)
{
	const struct pass *pass = context;

	if (waits->threads.items[thread].traits & pass->traits && !waits->failed)
		pass->visit(waits, pass->context, thread);
}

void wkl_for_threads_with(struct wkl_waits *waits, unsigned traits, wkl_thread_pass *visit,
			  void *context)
{
	struct pass pass = { .traits = traits, .visit = visit, .context = context };
	uint64_t work_size = 0;

	WKL_FOR_EACH (thread, &waits->threads)
		work_size += thread->traits & traits ? thread->count + thread->reply_count : 0;
	if (work_size)
		wkl_waits_share(waits, waits->threads.count, work_size, visit_thread, &pass);
}
