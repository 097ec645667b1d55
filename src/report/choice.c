#include "report/choice.h"

struct wkl_error *wkl_run_choose_threads(const struct wkl_run *run, const struct wkl_model *model,
					 bool living_only, struct wkl_chosen *chosen)
{
	bool any = false;

	WKL_TRY_ALLOC(wkl_array_extend(&chosen->threads, model->threads.count));
	for (uint32_t i = WKL_IDLE + 1; i < model->threads.count; i++) {
		struct wkl_identity identity = wkl_model_identity(model, i);

		if (!living_only || model->threads.items[i].born != WKL_NO_TIME)
			any |= chosen->threads.items[i] = wkl_selection_accepts(
				&run->selection, &identity, i, wkl_model_lineage(model));
	}
	if (!any)
		wkl_run_note_empty_selection(run);
	return NULL;
}

/* Changes when an ancestor's name does. */
static uint32_t sum_up_ancestors(const struct wkl_selection *selection,
				 const struct wkl_model *model, uint32_t index)
{
	const struct wkl_thread *threads = model->threads.items;
	uint32_t sum = wkl_selection_epoch(selection);

	for (int generation = 0;
	     generation < WKL_NEAR_GENERATIONS && (index = threads[index].parent); generation++)
		sum = sum * 65599 + (threads[index].name ? threads[index].name->index : 0);
	return sum;
}

bool wkl_choices_accept(struct wkl_choices *choices, const struct wkl_model *model, uint32_t index,
			const struct wkl_text *name, int32_t tid, int32_t pid)
{
	const struct wkl_thread *thread = &model->threads.items[index];

	if (!wkl_array_extend(&choices->threads, model->threads.count)) {
		choices->failed = true;
		return false;
	}

	struct wkl_choice *choice = &choices->threads.items[index];
	uint32_t ancestors = choices->selection->ancestry
				     ? sum_up_ancestors(choices->selection, model, index)
				     : 0;

	if (choice->name == name && choice->ancestors == ancestors &&
	    choice->cgroup == thread->cgroup && choice->tid == tid && choice->pid == pid &&
	    choice->container_pid == thread->container_pid)
		return choice->accepted;

	struct wkl_identity identity = wkl_model_identity(model, index);

	identity.name = name ? name->bytes : NULL;
	identity.tid = tid;
	identity.pid = pid;
	*choice = (struct wkl_choice){
		.name = name,
		.cgroup = thread->cgroup,
		.tid = tid,
		.pid = pid,
		.container_pid = thread->container_pid,
		.ancestors = ancestors,
		.accepted = wkl_selection_accepts(choices->selection, &identity, index,
						  wkl_model_lineage(model)),
	};
	return choice->accepted;
}

bool wkl_choices_accept_thread(struct wkl_choices *choices, const struct wkl_model *model,
			       uint32_t index)
{
	const struct wkl_thread *thread = &model->threads.items[index];

	return wkl_choices_accept(choices, model, index, thread->name, thread->tid, thread->pid);
}

void wkl_choices_clear(struct wkl_choices *choices)
{
	wkl_array_clear(&choices->threads);
}
