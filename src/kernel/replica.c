#include "kernel/replica.h"

#include "event/merge.h"
#include "kernel/cluster.h"
#include "kernel/likeness.h"

/*
 * A replica counts idle time from this mark in each stretch, and from zero for a wait that began
 * earlier. So a wait whose idle time has the mark is one to which the earlier part must be added.
 */
#define IDLENESS_MARK (INT64_C(1) << 62)

static struct wkl_machine *machine_of(struct wkl_model *model)
{
	return &wkl_cluster_of(model)->members.items->machine;
}

bool wkl_model_can_be_replicated(const struct wkl_model *model)
{
	const struct wkl_cluster *cluster = (const struct wkl_cluster *)model;
	const struct wkl_machine *machine = &cluster->members.items->machine;

	return !cluster->parts && !cluster->shared.hooks && !machine->foreign_ids &&
	       !machine->per_task &&
	       !(machine->kinds & (WKL_SWITCH_RECORDS | WKL_HANDLER_KINDS | WKL_DEVICE_KINDS));
}

/* Moves a reading of a replica's idle time to the original's scale. */
static struct wkl_idleness rebased(struct wkl_idleness reading, struct wkl_idleness base)
{
	return (struct wkl_idleness){ .any = reading.any - IDLENESS_MARK + base.any,
				      .sum = reading.sum + base.sum };
}

static void resume_idleness(struct wkl_machine *machine, struct wkl_idleness idleness)
{
	machine->idleness = idleness;
	machine->idleness_time =
		CLAMP(machine->now, machine->options.idleness_from, machine->options.idleness_to);
}

static void forget_touches(struct wkl_model *model)
{
	memset(machine_of(model)->touched, 0, model->threads.count * sizeof(bool));
}

static bool list_touched(struct wkl_replica *replica, struct wkl_model *model)
{
	const bool *touched = machine_of(model)->touched, *end = touched + model->threads.count;

	for (const bool *at = touched + 1; (at = memchr(at, true, end - at)); at++)
		if (!wkl_array_append(&replica->touched, at - touched))
			return false;
	return true;
}

bool wkl_original_begin(struct wkl_original *original)
{
	original->idleness = machine_of(original->model)->idleness;
	original->idleness_at_start.count = 0;
	WKL_FOR_EACH (thread, &original->model->threads)
		if (!wkl_array_append(&original->idleness_at_start, thread->idleness_at_start))
			return false;
	return true;
}

void wkl_original_end(struct wkl_original *original)
{
	resume_idleness(machine_of(original->model), original->idleness);
	// If memory ran out, it lacks the threads that its last stretch began.
	for (size_t i = 0;
	     i < MIN(original->idleness_at_start.count, original->model->threads.count); i++)
		original->model->threads.items[i].idleness_at_start =
			original->idleness_at_start.items[i];
}

void wkl_original_clear(struct wkl_original *original)
{
	wkl_array_clear(&original->idleness_at_start);
}

bool wkl_replica_restart(struct wkl_replica *replica, const struct wkl_original *original)
{
	if (!replica->model && !(replica->model = wkl_model_new_like(original->model)))
		return false;
	if (!wkl_model_copy(replica->model, original->model))
		return false;
	wkl_model_next_batch(replica->model);
	machine_of(replica->model)->idleness = (struct wkl_idleness){ 0 };
	WKL_FOR_EACH (thread, &replica->model->threads)
		thread->idleness_at_start = (struct wkl_idleness){ 0 };
	return true;
}

bool wkl_replica_prepare(struct wkl_replica *replica, const struct wkl_original *original)
{
	const struct wkl_texts *texts = &original->model->texts;

	while (replica->texts.count < texts->all.count)
		if (!wkl_array_append(&replica->texts, texts->all.items[replica->texts.count]))
			return false;
	return true;
}

WKL_HOT bool began_earlier(const struct wkl_interval *interval)
{
	return (interval->state == WKL_STATE_RUNNABLE) & (interval->idleness.any >= IDLENESS_MARK);
}

/* Observers tell names apart by their addresses, so they must get the original's. */
static bool finish_intervals(struct wkl_replica *replica, size_t first)
{
	struct wkl_batch_store *ended = &replica->model->ended;

	for (size_t place = first; place < ended->intervals.count; place++) {
		struct wkl_interval *interval = &ended->intervals.items[place];
		bool has_new_name = interval->name && interval->name->index >= replica->texts.count;

		if (G_LIKELY(interval->name && !has_new_name))
			interval->name = replica->texts.items[interval->name->index];
		if (G_UNLIKELY(has_new_name | began_earlier(interval)) &&
		    !wkl_array_append(&replica->unfinished, place))
			return false;
	}
	return true;
}

bool wkl_replica_take(struct wkl_replica *replica, const struct wkl_event *const *events,
		      size_t count)
{
	struct wkl_model *model = replica->model;
	struct wkl_machine *machine = machine_of(model);

	forget_touches(model);
	replica->unfinished.count = replica->touched.count = 0;
	model->broken_runs = model->contradictions = model->suspended = 0;
	resume_idleness(machine, (struct wkl_idleness){ .any = IDLENESS_MARK });
	// In batches, so that the intervals are finished while they are in the cache.
	for (size_t done = 0; done < count; done += WKL_BATCH_SIZE) {
		size_t first = model->ended.intervals.count;

		wkl_error_free(wkl_machine_step(machine, events + done,
						MIN(count - done, WKL_BATCH_SIZE)));
		if (machine->failed || !finish_intervals(replica, first))
			return false;
	}
	return list_touched(replica, model);
}

/* Takes over the idle time of the stretch, and leaves the replica's at zero for the next. */
static bool take_idleness(struct wkl_original *original, struct wkl_replica *replica)
{
	struct wkl_model *model = replica->model;
	const struct wkl_idleness base = original->idleness;

	if (!wkl_array_extend(&original->idleness_at_start, model->threads.count))
		return false;

	struct wkl_idleness *at_start = original->idleness_at_start.items;

	WKL_FOR_EACH (place, &replica->unfinished) {
		struct wkl_interval *wait = &model->ended.intervals.items[*place];

		if (began_earlier(wait))
			wait->idleness =
				rebased(wait->idleness,
					(struct wkl_idleness){
						.any = base.any - at_start[wait->thread].any,
						.sum = base.sum - at_start[wait->thread].sum });
	}
	WKL_FOR_EACH (index, &replica->touched) {
		struct wkl_idleness *reading = &model->threads.items[*index].idleness_at_start;

		if (reading->any >= IDLENESS_MARK)
			at_start[*index] = rebased(*reading, base);
		*reading = (struct wkl_idleness){ 0 };
	}
	original->idleness = rebased(machine_of(model)->idleness, base);
	machine_of(model)->idleness = (struct wkl_idleness){ 0 };
	return true;
}

bool wkl_original_accept(struct wkl_original *original, struct wkl_replica *replica,
			 const struct wkl_outline *outline, bool *was_foreseen)
{
	struct wkl_model *model = original->model, *truth = replica->model;

	forget_touches(model);
	if (!take_idleness(original, replica) || !wkl_outline_skim(outline, model))
		return false;
	WKL_FOR_EACH (index, &replica->touched)
		if (*index < model->threads.count)
			machine_of(model)->touched[*index] = false;
	if (!list_touched(replica, model))
		return false;
	*was_foreseen =
		wkl_models_agree(model, truth, replica->touched.items, replica->touched.count);
	if (!*was_foreseen && !wkl_model_copy(model, truth))
		return false;
	WKL_FOR_EACH (place, &replica->unfinished) {
		struct wkl_interval *interval = &truth->ended.intervals.items[*place];

		if (interval->name)
			interval->name = model->texts.all.items[interval->name->index];
	}
	model->broken_runs += truth->broken_runs;
	model->contradictions += truth->contradictions;
	model->suspended += truth->suspended;
	return true;
}

void wkl_replica_clear(struct wkl_replica *replica)
{
	g_clear_pointer(&replica->model, wkl_model_free);
	wkl_array_clear(&replica->texts);
	wkl_array_clear(&replica->unfinished);
	wkl_array_clear(&replica->touched);
}
