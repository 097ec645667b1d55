#include "kernel/cluster.h"
#include "kernel/timeline.h"

#define WAKER_LAYERS (1U << WKL_LAYER_WAKEUP | 1U << WKL_LAYER_BLOCK | 1U << WKL_LAYER_NET)

const char *wkl_state_name(enum wkl_state state)
{
	static const char *const names[WKL_STATE_COUNT] = { "unknown", "running", "runnable",
							    "sleeping", "uninterruptible" };

	return names[state];
}

static bool add_idle_thread(struct wkl_model *model)
{
	bool has_empty_text = wkl_texts_intern(&model->texts, "", 0);
	struct wkl_thread idle = {
		.name = wkl_texts_intern(&model->texts, "swapper", SIZE_MAX),
		.priority = WKL_NO_PRIORITY,
		.state = WKL_STATE_RUNNING,
		.named_by_kernel = true,
		.followed = true,
		.born = WKL_NO_TIME,
		.container_pid = WKL_NO_ID,
	};

	return has_empty_text && idle.name && wkl_array_append(&model->threads, idle);
}

struct wkl_error *wkl_model_new(struct wkl_source *source, const struct wkl_survey *survey,
				const struct wkl_model_options *options, struct wkl_model **result)
{
	struct wkl_cluster *cluster = g_new0(struct wkl_cluster, 1);
	WKL_AUTO(wkl_model) struct wkl_model *model = &cluster->model;

	model->options = *options;
	model->options.wakers |= options->layers & WAKER_LAYERS || survey->reads_alike;
	model->options.cgroups |= survey->reads_alike;
	WKL_TRY_ALLOC(add_idle_thread(model));
	wkl_source_unsubscribe_all(source);
	WKL_TRY(wkl_cluster_start(cluster, source, survey));
	*result = g_steal_pointer(&model);
	return NULL;
}

void wkl_model_free(struct wkl_model *model)
{
	struct wkl_cluster *cluster = wkl_cluster_of(model);

	WKL_FOR_EACH (member, &cluster->members)
		wkl_machine_clear(&member->machine);
	wkl_array_clear(&cluster->members);
	wkl_batch_store_clear(&model->ended);
	wkl_transits_clear(&cluster->transits);
	wkl_array_clear(&model->threads);
	wkl_name_history_clear(&model->names);
	wkl_texts_clear(&model->texts);
	wkl_array_clear(&cluster->shared.touched);
	g_free(cluster->shared.hooks);
	g_free(cluster->meanings);
	g_free(cluster->packets);
	g_free(cluster);
}

void wkl_model_observe(struct wkl_model *model, const struct wkl_observer *observers, size_t count)
{
	struct wkl_shared *shared = &wkl_cluster_of(model)->shared;
	size_t type_count = wkl_cluster_of(model)->source->types.count;

	g_assert(count <= WKL_MAX_OBSERVERS);
	shared->observers = observers;
	for (size_t i = 0; i < count; i++) {
		const struct wkl_observer *observer = &observers[i];

		if (!observer->before && !observer->after)
			continue;
		shared->hooks = shared->hooks ?: g_new0(struct wkl_hooks, type_count);
		for (size_t type = 0; type < type_count; type++) {
			if (observer->wants && !observer->wants(observer->context, type))
				continue;
			shared->hooks[type].before |= !!observer->before << i;
			shared->hooks[type].after |= !!observer->after << i;
			shared->hooks[type].needs_thread |=
				observer->after && !observer->ignores_thread;
		}
	}
}

struct wkl_error *wkl_model_step(struct wkl_model *model, const struct wkl_event *const *events,
				 size_t count)
{
	struct wkl_cluster *cluster = wkl_cluster_of(model);

	for (size_t i = 0; !cluster->knows_offsets && i < cluster->source->types.count; i++)
		wkl_meaning_note_offsets(&cluster->meanings[i]);
	cluster->knows_offsets = true;
	return cluster->parts ? wkl_cluster_step(cluster, events, count)
			      : wkl_machine_step(&cluster->members.items->machine, events, count);
}

struct wkl_batch wkl_batch_store_take(struct wkl_batch_store *store, size_t thread_count)
{
	struct wkl_batch batch = {
		.intervals = { .items = store->intervals.items, .count = store->intervals.count },
		.links = { .items = store->links.items, .count = store->links.count },
		.queues_left = { .items = store->queues_left.items,
				 .count = store->queues_left.count },
		.thread_count = thread_count,
	};

	store->intervals.count = store->links.count = store->queues_left.count = 0;
	return batch;
}

void wkl_batch_store_clear(struct wkl_batch_store *store)
{
	wkl_array_clear(&store->intervals);
	wkl_array_clear(&store->links);
	wkl_array_clear(&store->queues_left);
}

struct wkl_error *wkl_model_finish(struct wkl_model *model)
{
	WKL_FOR_EACH (member, &wkl_cluster_of(model)->members) {
		wkl_boundary_finish(&member->machine);
		WKL_TRY_ALLOC(!member->machine.failed);
	}
	return NULL;
}

int64_t wkl_model_earliest_wait(const struct wkl_model *model)
{
	int64_t earliest = WKL_NO_TIME;

	WKL_FOR_EACH (member, &((const struct wkl_cluster *)model)->members)
		earliest = MAX(earliest, member->machine.now);
	WKL_FOR_EACH (thread, &model->threads)
		if (thread->state == WKL_STATE_RUNNABLE ||
		    (thread->woken_early && thread->state < WKL_STATE_COUNT))
			earliest = MIN(earliest, thread->since);
	return earliest;
}

bool wkl_model_find_subject(struct wkl_model *model, const struct wkl_event *event,
			    uint32_t *thread)
{
	struct wkl_machine *machine = wkl_machine_for(model, event);

	*thread = wkl_thread_on_cpu(machine, wkl_cpu_of(machine, event),
				    &machine->meanings[event->type], event);
	// A program's trace may outlast its host's, whose last switches then say nothing.
	if (G_UNLIKELY(wkl_cluster_of(model)->parts) && event->time > machine->source->end &&
	    machine->source->types.items[event->type]->user_space)
		*thread = (uint32_t)WKL_NOBODY;
	return *thread != (uint32_t)WKL_NOBODY;
}

uint32_t wkl_model_find_thread(struct wkl_model *model, const struct wkl_event *event, int32_t tid)
{
	return wkl_thread_latest(wkl_machine_for(model, event), tid);
}

bool wkl_model_is_interrupt(struct wkl_model *model, const struct wkl_event *event)
{
	if (event->context != WKL_CONTEXT_UNKNOWN)
		return event->context != WKL_CONTEXT_THREAD;

	struct wkl_machine *machine = wkl_machine_for(model, event);

	return wkl_cpu_of(machine, event)->depth &&
	       !machine->source->types.items[event->type]->user_space;
}
