/* The pass of `wakeline report`. Each distinct address is named once, after it. */

#include "commands/report/report.h"
#include "counts/deltas.h"
#include "report/choice.h"
#include "symbols/spaces.h"

/* Where an event type's counts go. */
struct membership {
	/** 0 if it is in no group that is shown. */
	uint16_t group, place;
};

/* The kernel takes as long to list its symbols as we take over a million samples, so a worker asks
 * for them during the pass, when nothing else uses the namer. */
struct head_start {
	struct wkl_job job;
	struct wkl_namer *namer;
	struct wkl_module module;
	struct wkl_place place;
	struct wkl_error *error;
};

#define MAX_WAITING 64

/* A sample whose counts are yet to be added. */
struct waiting {
	const struct wkl_event *event;
	uint64_t stack_id;
	bool is_shown;
};

struct tally {
	struct wkl_samples *samples;
	struct wkl_source *source;
	struct wkl_spaces *spaces;
	struct wkl_choices choices;
	struct wkl_deltas deltas;
	/** By event type. */
	WKL_ARRAY(struct membership) memberships;
	/*
	 * There are many addresses, and few keys that differ in more than an address's lower half.
	 * So a stack id, which is such a region's place and that half, is one word to look up.
	 */
	struct wkl_sample_rows regions;
	WKL_ARRAY(uint64_t) stack_ids;
	/** Those of each stack id in turn, and from a stack id to 1 + the place of its first. */
	WKL_ARRAY(double) sums;
	struct wkl_map by_stack_id;
	struct waiting waiting[MAX_WAITING];
	size_t waiting_count;
	struct head_start head_start;
	/** From a TID to 1 + the place of what stands for its name. */
	struct wkl_map stand_ins;
	bool saw_any, out_of_memory;
	/* Of the event at hand. */
	bool is_sample, has_subject;
	uint32_t subject;
};

void wkl_sample_rows_clear(struct wkl_sample_rows *rows)
{
	wkl_array_clear(&rows->list);
	wkl_map_clear(&rows->by_hash);
	wkl_arena_clear(&rows->arena);
}

static void tally_clear(struct tally *tally)
{
	g_clear_pointer(&tally->spaces, wkl_spaces_free);
	wkl_error_free(tally->head_start.error);
	wkl_choices_clear(&tally->choices);
	wkl_deltas_clear(&tally->deltas);
	wkl_array_clear(&tally->memberships);
	wkl_sample_rows_clear(&tally->regions);
	wkl_array_clear(&tally->stack_ids);
	wkl_array_clear(&tally->sums);
	wkl_map_clear(&tally->by_stack_id);
	wkl_map_clear(&tally->stand_ins);
}

static size_t sum_count(const struct wkl_samples *samples, const struct wkl_sample_key *key)
{
	return WKL_SUM_MEMBERS + samples->groups.items[key->group].members.count;
}

WKL_HOT uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0xff51afd7ed558ccd;
	return hash ^ hash >> 32;
}

/* These two go member by member: reading a key wider than it was just written stalls. */
WKL_HOT uint64_t hash_key(const struct wkl_sample_key *key)
{
	uint64_t place = mix(key->address, (uint64_t)key->module << 40 ^ (uintptr_t)key->symbol);
	uint64_t task = mix((uintptr_t)key->comm ^ (uint64_t)key->group << 48,
			    (uint64_t)key->tid << 32 ^ (uint64_t)key->cpu << 22 ^ key->pid);

	return mix(place + (uintptr_t)key->dso, task);
}

WKL_HOT bool are_equal(const struct wkl_sample_key *a, const struct wkl_sample_key *b)
{
	return !((a->address ^ b->address) | (a->module ^ b->module) | (uint32_t)(a->pid ^ b->pid) |
		 (uint32_t)(a->tid ^ b->tid) | (uint16_t)(a->cpu ^ b->cpu) | (a->group ^ b->group) |
		 (a->has_address ^ b->has_address) | (a->mode ^ b->mode)) &&
	       a->comm == b->comm && a->dso == b->dso && a->symbol == b->symbol;
}

/* The row with this key, which is added without sums if need be. NULL if memory ran out. */
WKL_HOT struct wkl_sample_row *find_row(struct wkl_sample_rows *rows,
					const struct wkl_sample_key *key)
{
	uint64_t hash = hash_key(key);

	for (uint32_t place; (place = wkl_map_get(&rows->by_hash, hash)); hash++)
		if (are_equal(&rows->list.items[place - 1].key, key))
			return &rows->list.items[place - 1];
	if (!wkl_array_append(&rows->list, (struct wkl_sample_row){ *key }) ||
	    !wkl_map_put(&rows->by_hash, hash, rows->list.count))
		return NULL;
	return &rows->list.items[rows->list.count - 1];
}

/* False if memory ran out. */
WKL_HOT bool find_stack_id(struct tally *tally, struct wkl_sample_key key, uint64_t *stack_id)
{
	uint32_t lower_half = (uint32_t)key.address;

	key.address -= lower_half;

	const struct wkl_sample_row *region = find_row(&tally->regions, &key);

	if (region)
		*stack_id = (uint64_t)(region - tally->regions.list.items) << 32 | lower_half;
	return region;
}

/* 1 + the place of the stack id's first sum, or 0 if memory ran out. */
WKL_HOT size_t find_sums(struct tally *tally, uint64_t stack_id)
{
	size_t place = wkl_map_get(&tally->by_stack_id, stack_id);

	if (G_LIKELY(place))
		return place;

	size_t count = sum_count(tally->samples, &tally->regions.list.items[stack_id >> 32].key);

	place = tally->sums.count + 1;
	if (place > UINT32_MAX || !wkl_array_append(&tally->stack_ids, stack_id) ||
	    !wkl_array_extend(&tally->sums, place - 1 + count) ||
	    !wkl_map_put(&tally->by_stack_id, stack_id, place))
		return 0;
	return place;
}

static bool join(struct tally *tally, uint16_t type, uint16_t leader)
{
	struct wkl_sample_group *group = &tally->samples->groups.items[leader];

	tally->memberships.items[type] = (struct membership){ leader, group->members.count };
	return wkl_array_append(&group->members, type);
}

/* Not every file describes its groups, but a sample shows whose counters it reads. */
static bool settle_group(struct tally *tally, uint16_t leader, const struct wkl_sample *sample)
{
	struct wkl_sample_group *groups = tally->samples->groups.items;

	groups[leader].has_samples = true;
	for (uint32_t i = 0; i < sample->reading_count; i++) {
		uint16_t type = sample->readings[i].type,
			 old = tally->memberships.items[type].group;

		if (groups[old].has_samples || groups[old].members.count > 1)
			continue;
		groups[old].members.count = 0;
		if (!join(tally, type, leader))
			return false;
	}
	return true;
}

static void load_kernel_symbols(struct wkl_job *job)
{
	struct head_start *start = (struct head_start *)job;

	start->error = wkl_namer_find(start->namer, &start->module, start->place,
				      &(struct wkl_symbol){ 0 });
}

static void give_head_start(struct tally *tally, struct wkl_place place)
{
	struct head_start *start = &tally->head_start;

	*start = (struct head_start){ .namer = tally->samples->namer,
				      .module = *wkl_spaces_module(tally->spaces, place.module),
				      .place = place };
	wkl_pool_submit(tally->samples->run->request->pool, &start->job, load_kernel_symbols);
}

/* As in perf, a thread with no name goes by `:TID`. */
static const struct wkl_text *stand_in_name(struct tally *tally, const struct wkl_event *event,
					    const struct wkl_thread *thread)
{
	struct wkl_texts *names = &tally->samples->stand_in_names;
	int32_t tid = thread ? thread->tid : event->tid;
	uint32_t known = wkl_map_get(&tally->stand_ins, (uint32_t)tid);

	if (known)
		return names->all.items[known - 1];

	g_autofree char *words = g_strdup_printf(":%d", tid);
	const struct wkl_text *name = wkl_texts_intern(names, words, strlen(words));

	tally->out_of_memory |=
		!name || !wkl_map_put(&tally->stand_ins, (uint32_t)tid, name->index + 1);
	return name;
}

WKL_HOT struct wkl_sample_key key_of(struct tally *tally, const struct wkl_event *event,
				     const struct wkl_thread *thread)
{
	const bool *sorts_by = tally->samples->sorts_by;
	struct wkl_sample_key key = { .group = tally->memberships.items[event->type].group };

	if (sorts_by[WKL_SORT_COMM])
		key.comm =
			thread && thread->name ? thread->name : stand_in_name(tally, event, thread);
	if (sorts_by[WKL_SORT_CPU])
		key.cpu = event->cpu;
	if (sorts_by[WKL_SORT_TID])
		key.tid = event->tid == WKL_NO_ID && thread ? thread->tid : event->tid;
	if (sorts_by[WKL_SORT_PID])
		key.pid = event->pid == WKL_NO_ID && thread ? thread->pid : event->pid;
	if (!tally->spaces || !tally->source->types.items[event->type]->counter.has_ip)
		return key;

	struct wkl_place place = wkl_spaces_locate_ip(tally->spaces, event);

	key.module = place.module;
	if (sorts_by[WKL_SORT_SYMBOL]) {
		key.address = place.offset;
		key.mode = place.in_kernel ? WKL_MODE_KERNEL : event->sample->mode;
		key.has_address = true;
		if (G_UNLIKELY(!tally->head_start.namer) && place.in_kernel && place.module)
			give_head_start(tally, place);
	}
	return key;
}

/* What was read at a sample is more exact than the period that it was meant to have. */
static void add_counts(const struct tally *tally, const struct wkl_event *event,
		       const uint64_t *counts, double *members)
{
	const struct wkl_sample *sample = event->sample;
	struct membership own = tally->memberships.items[event->type];
	bool read_itself = false;

	for (uint32_t i = 0; i < sample->reading_count; i++) {
		struct membership member = tally->memberships.items[sample->readings[i].type];

		if (member.group == own.group)
			members[member.place] += (double)counts[i];
		read_itself |= sample->readings[i].type == event->type;
	}
	if (!read_itself)
		members[own.place] += (double)MAX(sample->period, 1);
}

/* @p sums is NULL for a sample that is not shown, which still ends its counters' deltas. */
static bool add_sample(struct tally *tally, const struct wkl_event *event, double *sums)
{
	struct wkl_frequency_meter *meter = tally->samples->meter;
	const uint64_t *counts = wkl_deltas_take(&tally->deltas, event->sample);
	struct wkl_frequency frequency;

	if (!counts || (meter && !wkl_frequency_meter_take(meter, event, counts, &frequency)))
		return false;
	if (!sums)
		return true;
	sums[WKL_SUM_SAMPLES] += !tally->memberships.items[event->type].place;
	add_counts(tally, event, counts, sums + WKL_SUM_MEMBERS);
	for (int i = 0; meter && i < WKL_FREQUENCY_INPUTS; i++)
		sums[WKL_SUM_FREQUENCY + i] += frequency.counts[i];
	return true;
}

/* A look-up and an addition each miss the cache. Done many in a row, those misses overlap. */
static struct wkl_error *add_waiting(struct tally *tally)
{
	size_t places[MAX_WAITING], count = tally->waiting_count;

	tally->waiting_count = 0;
	for (size_t i = 0; i < count; i++) {
		places[i] = 0;
		if (!tally->waiting[i].is_shown)
			continue;
		WKL_TRY_ALLOC(places[i] = find_sums(tally, tally->waiting[i].stack_id));
		__builtin_prefetch(&tally->sums.items[places[i] - 1 + WKL_SUM_MEMBERS]);
	}
	for (size_t i = 0; i < count; i++)
		WKL_TRY_ALLOC(add_sample(tally, tally->waiting[i].event,
					 places[i] ? &tally->sums.items[places[i] - 1] : NULL));
	return NULL;
}

/* @p subject is the thread's index, or NULL. */
static struct wkl_error *take_sample(struct tally *tally, const struct wkl_event *event,
				     const uint32_t *subject)
{
	struct wkl_samples *samples = tally->samples;
	uint16_t group = tally->memberships.items[event->type].group;
	int64_t time = MAX(event->time, -WKL_MAX_TIME);

	if (tally->waiting_count == MAX_WAITING)
		WKL_TRY(add_waiting(tally));

	struct waiting *waiting = &tally->waiting[tally->waiting_count++];

	tally->saw_any = true;
	waiting->event = event;
	waiting->is_shown =
		wkl_window_holds(samples->run->window, time, time) &&
		(!samples->run->selection.active ||
		 (subject && wkl_choices_accept_thread(&tally->choices, samples->model, *subject)));
	if (!waiting->is_shown)
		return NULL;
	if (!samples->groups.items[group].has_samples)
		WKL_TRY_ALLOC(settle_group(tally, group, event->sample));

	const struct wkl_thread *thread = subject ? &samples->model->threads.items[*subject] : NULL;

	WKL_TRY_ALLOC(find_stack_id(tally, key_of(tally, event, thread), &waiting->stack_id));
	wkl_map_prefetch(&tally->by_stack_id, waiting->stack_id);
	return NULL;
}

static struct wkl_error *find_subject(void *context, const struct wkl_event *event)
{
	struct tally *tally = context;

	tally->is_sample = event->sample && tally->memberships.items[event->type].group;
	tally->has_subject = tally->is_sample &&
			     wkl_model_find_subject(tally->samples->model, event, &tally->subject);
	return NULL;
}

static struct wkl_error *take_event(void *context, G_GNUC_UNUSED struct wkl_model *model,
				    const struct wkl_observation *seen)
{
	struct tally *tally = context;

	if (tally->is_sample)
		return take_sample(tally, seen->event, tally->has_subject ? &tally->subject : NULL);
	return tally->spaces ? wkl_spaces_step(tally->spaces, seen->event) : NULL;
}

static struct wkl_error *end_batch(void *context, G_GNUC_UNUSED const struct wkl_model *model,
				   G_GNUC_UNUSED const struct wkl_batch *batch)
{
	struct tally *tally = context;

	WKL_TRY_ALLOC(!tally->choices.failed);
	return add_waiting(tally);
}

static struct wkl_error *no_samples(const struct tally *tally)
{
	const char *events = tally->samples->options->events;

	if (events)
		return wkl_error_new("%s: it has no samples of an event like '%s'; 'wakeline info "
				     "--events' lists the events",
				     tally->source->path, events);
	if (tally->source->damage)
		return wkl_error_new("%s: no samples can be read: %s", tally->source->path,
				     tally->source->damage);
	return wkl_error_new("%s: it has no samples, which 'report' needs; record them with 'perf "
			     "record -- COMMAND', and give the perf.data file",
			     tally->source->path);
}

/* `wakeline record` takes its tracepoints for other commands, and they would bury its samples. */
static bool is_beside_profile(const struct wkl_event_type *type)
{
	if (!type->source->snapshot || type->counter.type != PERF_TYPE_TRACEPOINT)
		return false;
	WKL_FOR_EACH (other, &type->source->types)
		if ((*other)->recorded && (*other)->counter.has_ip &&
		    (*other)->counter.type != PERF_TYPE_TRACEPOINT)
			return true;
	return false;
}

static struct wkl_error *form_groups(struct tally *tally)
{
	const struct wkl_samples_options *options = tally->samples->options;
	struct wkl_event_type **types = tally->source->types.items;
	size_t count = tally->source->types.count, first = 0;
	g_auto(GStrv) patterns = wkl_split_list(options->events);
	g_autofree bool *is_wanted = g_new0(bool, count);
	bool has_groups = false;

	WKL_TRY_ALLOC(wkl_array_extend(&tally->samples->groups, count) &&
		      wkl_array_extend(&tally->memberships, count));
	for (size_t i = 0; i < count; i++) {
		is_wanted[i - types[i]->counter.after_leader] |=
			types[i]->counter.is_known && types[i]->recorded &&
			(options->events ? wkl_event_type_is_among(types[i], patterns)
					 : !is_beside_profile(types[i]));
		has_groups |= types[i]->counter.after_leader;
	}
	for (size_t i = 0; i < count; i++) {
		size_t leader = i - types[i]->counter.after_leader;

		if (!is_wanted[leader])
			continue;
		if (!first || types[first]->input != types[i]->input)
			first = i;
		// As in perf, --group leaves recorded groups as they are.
		WKL_TRY_ALLOC(join(tally, i, options->one_group && !has_groups ? first : leader));
		wkl_event_type_subscribe(types[i], WKL_SUBSCRIBE_SAMPLES);
	}
	return first ? NULL : no_samples(tally);
}

static struct wkl_error *name_key(struct tally *tally, struct wkl_sample_key *key)
{
	struct wkl_samples *samples = tally->samples;
	const struct wkl_module *module = wkl_spaces_module(tally->spaces, key->module);
	struct wkl_place place = { key->address, key->module };
	struct wkl_symbol symbol = { 0 };

	if (key->has_address)
		WKL_TRY(wkl_namer_find(samples->namer, module, place, &symbol));
	if ((key->symbol = symbol.name))
		key->address = symbol.start;
	else if (key->has_address && module->kind == WKL_MODULE_KERNEL_MODULE)
		key->address -= module->start;
	key->module = 0;
	WKL_TRY_ALLOC(key->dso = wkl_texts_intern(&samples->dso_names, module->name, SIZE_MAX));
	return NULL;
}

static struct wkl_error *merge_by_symbol(struct tally *tally)
{
	struct wkl_samples *samples = tally->samples;
	const double *sums = tally->sums.items;

	WKL_FOR_EACH (stack_id, &tally->stack_ids) {
		struct wkl_sample_key key = tally->regions.list.items[*stack_id >> 32].key;
		size_t count = sum_count(samples, &key);

		key.address += (uint32_t)*stack_id;
		if (tally->spaces)
			WKL_TRY(name_key(tally, &key));

		struct wkl_sample_row *row = find_row(&samples->rows, &key);

		WKL_TRY_ALLOC(row);
		if (!row->sums) {
			WKL_TRY_ALLOC(row->sums = wkl_arena_alloc(&samples->rows.arena,
								  count * sizeof(*sums)));
			memset(row->sums, 0, count * sizeof(*sums));
		}
		for (size_t i = 0; i < count; i++)
			row->sums[i] += *sums++;
	}
	return NULL;
}

static int compare_texts(const struct wkl_text *a, const struct wkl_text *b)
{
	return a == b ? 0 : g_strcmp0(a ? a->bytes : NULL, b ? b->bytes : NULL);
}

static int compare_by(enum wkl_sort_key key, const struct wkl_sample_key *a,
		      const struct wkl_sample_key *b)
{
	switch (key) {
	case WKL_SORT_COMM:
		return compare_texts(a->comm, b->comm);
	case WKL_SORT_DSO:
		return compare_texts(a->dso, b->dso);
	case WKL_SORT_SYMBOL:
		return compare_texts(a->symbol, b->symbol) ?: WKL_COMPARE(a->address, b->address);
	case WKL_SORT_CPU:
		return WKL_COMPARE(a->cpu, b->cpu);
	case WKL_SORT_TID:
		return WKL_COMPARE(a->tid, b->tid);
	default:
		return WKL_COMPARE(a->pid, b->pid);
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct wkl_samples *samples = context;
	const struct wkl_sample_row *a = left, *b = right;
	int order = WKL_COMPARE(a->key.group, b->key.group);

	for (size_t i = WKL_SUM_MEMBERS; !order && i < sum_count(samples, &a->key); i++)
		order = WKL_COMPARE(b->sums[i], a->sums[i]);
	for (size_t i = 0; !order && i < samples->key_count; i++)
		order = compare_by(samples->keys[i], &a->key, &b->key);
	return order ?: compare_texts(a->key.dso, b->key.dso);
}

struct wkl_error *wkl_samples_tally(struct wkl_samples *samples)
{
	struct wkl_run *run = samples->run;
	WKL_AUTO_CLEAR(tally)
	struct tally tally = { samples, run->trace->source, .choices.selection = &run->selection };
	const struct wkl_model_options options = { .names_only = true,
						   .cgroups = run->selection.cgroups.list.count };
	const struct wkl_observer observer = {
		.context = &tally,
		.before = find_subject,
		.after = take_event,
		.ignores_thread = true,
		.take = end_batch,
	};
	struct wkl_sample_rows *rows = &samples->rows;

	WKL_TRY(wkl_trace_new_model(run->trace, &options, &samples->model));
	if (samples->sorts_by[WKL_SORT_DSO] || samples->sorts_by[WKL_SORT_SYMBOL])
		WKL_TRY(wkl_spaces_new(tally.source, &tally.spaces));
	WKL_TRY(form_groups(&tally));

	struct wkl_error *error = wkl_trace_run(run->trace, samples->model, &observer, 1);

	wkl_pool_wait(run->request->pool, &tally.head_start.job);
	WKL_TRY(error ?: g_steal_pointer(&tally.head_start.error));
	WKL_TRY_ALLOC(!tally.out_of_memory);
	if (!tally.saw_any)
		return no_samples(&tally);
	WKL_TRY(merge_by_symbol(&tally));
	if (rows->list.count)
		qsort_r(rows->list.items, rows->list.count, sizeof(*rows->list.items), compare_rows,
			samples);
	return NULL;
}
