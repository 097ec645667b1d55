#include "kernel/likeness.h"

#include "kernel/cluster.h"

static struct wkl_machine *machine_of(const struct wkl_model *model)
{
	return &((const struct wkl_cluster *)model)->members.items->machine;
}

struct wkl_model *wkl_model_new_like(const struct wkl_model *model)
{
	const struct wkl_cluster *from = (const struct wkl_cluster *)model;
	struct wkl_cluster *cluster = g_new0(struct wkl_cluster, 1);
	WKL_AUTO(wkl_model) struct wkl_model *like = &cluster->model;

	like->options = model->options;
	cluster->source = from->source;
	cluster->meanings =
		g_memdup2(from->meanings, from->source->types.count * sizeof(*from->meanings));
	return wkl_array_extend(&cluster->members, 1) ? g_steal_pointer(&like) : NULL;
}

/* How many texts from the first on are the same in both, if the first @p known are. */
static size_t count_same_texts(const struct wkl_texts *one, const struct wkl_texts *other,
			       size_t known)
{
	while (known < MIN(one->all.count, other->all.count) &&
	       g_str_equal(one->all.items[known]->bytes, other->all.items[known]->bytes))
		known++;
	return known;
}

static bool copy_texts(struct wkl_texts *to, const struct wkl_texts *from)
{
	wkl_texts_truncate(to, count_same_texts(to, from, 0));
	while (to->all.count < from->all.count)
		if (!wkl_texts_intern(to, from->all.items[to->all.count]->bytes, SIZE_MAX))
			return false;
	return true;
}

/* The model's own copy of another's text. */
static const struct wkl_text *own_text(const struct wkl_model *model, const struct wkl_text *text)
{
	return text ? model->texts.all.items[text->index] : NULL;
}

static bool copy_machine(struct wkl_cluster *cluster, const struct wkl_machine *from)
{
	struct wkl_machine *to = machine_of(&cluster->model);

	wkl_machine_clear(to);
	*to = *from;
	to->model = &cluster->model;
	to->shared = &cluster->shared;
	to->meanings = cluster->meanings;
	memset(&to->cpus, 0, sizeof(to->cpus));
	memset(&to->gaps, 0, sizeof(to->gaps));
	to->holes = (struct wkl_holes){ 0 };
	to->by_tid = to->labels = (struct wkl_map){ 0 };
	return wkl_cluster_note_threads(cluster) && wkl_array_copy(&to->cpus, &from->cpus) &&
	       wkl_holes_copy(&to->holes, &from->holes) &&
	       wkl_map_copy(&to->by_tid, &from->by_tid) && wkl_map_copy(&to->labels, &from->labels);
}

bool wkl_model_copy(struct wkl_model *to, const struct wkl_model *from)
{
	wkl_name_history_clear(&to->names);
	if (!copy_texts(&to->texts, &from->texts) ||
	    !wkl_array_copy(&to->threads, &from->threads) ||
	    !wkl_array_extend(&to->names.threads, from->names.threads.count))
		return false;
	for (size_t i = 0; i < from->names.threads.count; i++)
		if (!wkl_array_copy(&to->names.threads.items[i].names,
				    &from->names.threads.items[i].names))
			return false;
	WKL_FOR_EACH (thread, &to->threads) {
		thread->name = own_text(to, thread->name);
		thread->cgroup = own_text(to, thread->cgroup);
	}
	wkl_cluster_of(to)->agreed_texts = to->texts.all.count;
	return copy_machine(wkl_cluster_of(to), machine_of(from));
}

static bool wakers_agree(const struct wkl_waker *one, const struct wkl_waker *other)
{
	return !memcmp(one, other, offsetof(struct wkl_waker, target_cpu)) &&
	       one->target_cpu == other->target_cpu;
}

/* It names only the members that may differ, so that one which is added is compared too. */
static bool threads_agree(const struct wkl_model *model, const struct wkl_thread *one,
			  const struct wkl_thread *other)
{
	struct wkl_thread same;

	if (one->woken_early && !wakers_agree(&one->early_waker, &other->early_waker))
		return false;
	memcpy(&same, other, sizeof(same));
	memcpy(&same.early_waker, &one->early_waker, sizeof(same.early_waker));
	same.name = own_text(model, other->name);
	same.cgroup = own_text(model, other->cgroup);
	same.idleness_at_start = one->idleness_at_start;
	same.contradicted = one->contradicted;
	same.ran_unseen = one->ran_unseen;
	if (!machine_of(model)->lacks_cpus)
		same.roams = one->roams;
	// These are about the run queues of its open interval.
	if (MAX(one->moved_at, other->moved_at) <= one->since)
		same.moved_at = one->moved_at;
	if (one->state == WKL_STATE_RUNNING || one->state == WKL_STATE_UNKNOWN)
		same.placed = one->placed;
	// Padding that differs only costs time.
	// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
	return !memcmp(one, &same, sizeof(same));
}

/* Labels are left out: one is a short cut to a text, or a cgroup record's, which outlines keep. */
static bool machines_agree(const struct wkl_machine *one, const struct wkl_machine *other)
{
	for (size_t i = 0; i < one->cpus.count; i++)
		if (memcmp(&one->cpus.items[i], &other->cpus.items[i],
			   offsetof(struct wkl_cpu, depth)) != 0)
			return false;
	return one->now == other->now && one->losses_until == other->losses_until &&
	       one->met_migration == other->met_migration && one->has_gaps == other->has_gaps &&
	       one->idle_cpus == other->idle_cpus &&
	       one->suspending_since == other->suspending_since &&
	       one->tid_history == other->tid_history &&
	       (!one->has_gaps || wkl_holes_agree(&one->holes, &other->holes));
}

bool wkl_models_agree(struct wkl_model *one, const struct wkl_model *other, const uint32_t *threads,
		      size_t count)
{
	size_t *agreed = &wkl_cluster_of(one)->agreed_texts;

	*agreed = count_same_texts(&one->texts, &other->texts, *agreed);
	if (*agreed != MAX(one->texts.all.count, other->texts.all.count) ||
	    one->threads.count != other->threads.count ||
	    !machines_agree(machine_of(one), machine_of(other)))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!threads_agree(one, &one->threads.items[threads[i]],
				   &other->threads.items[threads[i]]) ||
		    !wkl_name_histories_agree(&one->names, &other->names, threads[i]))
			return false;
	return true;
}
