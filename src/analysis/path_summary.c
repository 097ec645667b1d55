#include "analysis/path_summary.h"

#include <math.h>
#include <xxhash.h>

void wkl_path_summary_clear(struct wkl_path_summary *summary)
{
	WKL_FOR_EACH (row, &summary->rows)
		wkl_holds_clear(&row->holds);
	wkl_array_clear(&summary->groups);
	wkl_array_clear(&summary->rows);
	wkl_array_clear(&summary->group_of);
	wkl_map_clear(&summary->groups_by_key);
	wkl_map_clear(&summary->rows_by_key);
	wkl_array_clear(&summary->row_of);
	wkl_array_clear(&summary->next_reasons);
	wkl_heaviest_clear(&summary->details);
	wkl_heaviest_clear(&summary->stacks);
	wkl_holder_finder_clear(&summary->finder);
	wkl_array_clear(&summary->put_off);
}

/* NULL if memory ran out, here and in the next. */
static struct wkl_path_group *find_group(struct wkl_path_summary *summary, uint32_t thread)
{
	const struct wkl_graph *graph = summary->causes->waits->graph;
	struct wkl_path_group *group = wkl_find_or_append(
		&summary->groups, &summary->groups_by_key,
		wkl_graph_group_key(graph, summary->by, thread),
		(struct wkl_path_group){
			.representative = wkl_group_representative(graph, summary->by, thread),
			.ipc = NAN,
			.mhz = NAN });

	if (group)
		summary->group_of.items[thread] = group - summary->groups.items + 1;
	return group;
}

static struct wkl_path_row *find_row(struct wkl_path_summary *summary,
				     const struct wkl_path_group *group,
				     const struct wkl_reason *reason)
{
	const struct wkl_actor *actor = &reason->explainer;
	const uint32_t identity[] = { group - summary->groups.items, reason->state, actor->cause,
				      wkl_cause_has_object(actor->cause) ? actor->target : 0,
				      wkl_pool_of(summary->causes->waits, actor->other) };

	return wkl_find_or_append(&summary->rows, &summary->rows_by_key,
				  XXH3_64bits(identity, sizeof(identity)),
				  (struct wkl_path_row){ .representative = group->representative,
							 .group = identity[0],
							 .state = reason->state });
}

static bool add_details(struct wkl_path_summary *summary, struct wkl_path_row *row,
			const struct wkl_reason *reason)
{
	uint32_t place = row - summary->rows.items;

	WKL_FOR_EACH (hold, &reason->holds.list)
		if (!wkl_holds_add(&row->holds, *hold))
			return false;
	if (!reason->time || row->state == WKL_PATH_RUNNING || row->state == WKL_PATH_RUNNABLE)
		return true;
	if (!wkl_heaviest_add_in(&summary->details, place, reason->detail, reason->time, NULL))
		return false;

	struct wkl_weight heaviest = wkl_heaviest_in(&summary->details, place);

	row->detail.text = heaviest.key;
	row->detail_time = heaviest.total;
	return wkl_weigh_stack(&summary->stacks, place, reason->resolved, reason->time);
}

static bool add_reason(struct wkl_path_summary *summary, uint32_t place)
{
	const struct wkl_reason *reason = &summary->causes->reasons.items[place];
	struct wkl_path_group *group = find_group(summary, reason->thread);
	struct wkl_path_row *row = group ? find_row(summary, group, reason) : NULL;

	if (!row)
		return false;

	uint32_t *longest = &group->rows[row->state];

	summary->row_of.items[place] = row - summary->rows.items;
	summary->next_reasons.items[place] = row->last_reason;
	row->last_reason = place + 1;
	wkl_add_time(&row->time, reason->time);
	wkl_add_time(&row->baseline, reason->baseline);
	wkl_add_time(&row->seen, reason->explainer.seen ? reason->time : 0);
	wkl_add_time(&group->total, reason->time);
	wkl_add_time(&group->states[row->state], reason->time);
	wkl_add_time(&summary->total, reason->time);
	wkl_add_time(&summary->all[row->state], reason->time);
	wkl_add_time(&summary->own[row->state], reason->thread == reason->owner ? reason->time : 0);
	if (!*longest || row->time > summary->rows.items[*longest - 1].time)
		*longest = row - summary->rows.items + 1;
	return add_details(summary, row, reason);
}

struct wkl_error *wkl_path_summary_make(struct wkl_path_summary *summary,
					const struct wkl_path_causes *causes, enum wkl_grouping by,
					uint32_t thread)
{
	wkl_path_summary_clear(summary);
	*summary = (struct wkl_path_summary){
		.causes = causes, .by = by, .finder = wkl_graph_holder_finder(causes->waits->graph)
	};
	WKL_TRY_ALLOC(wkl_array_extend(&summary->group_of, causes->waits->threads.count) &&
		      wkl_array_extend(&summary->row_of, causes->reasons.count) &&
		      wkl_array_extend(&summary->next_reasons, causes->reasons.count) &&
		      find_group(summary, thread));
	// Reasons were met backwards, and of equal rows the earlier is to come first.
	for (size_t i = causes->reasons.count; i--;)
		WKL_TRY_ALLOC(add_reason(summary, i));
	WKL_FOR_EACH (row, &summary->rows)
		wkl_holds_merge(&row->holds);
	return NULL;
}

bool wkl_path_row_put_off(const struct wkl_path_summary *summary, const struct wkl_path_row *row,
			  wkl_queueing_list *queueings)
{
	for (const struct wkl_reason *reason = NULL;
	     (reason = wkl_row_reason(summary, row, reason));)
		WKL_FOR_EACH (queueing, &reason->put_off)
			if (!wkl_array_append(queueings, *queueing))
				return false;
	return true;
}

static bool sweep_gathered(struct wkl_path_summary *summary, struct wkl_holds *holds)
{
	size_t count = summary->put_off.count;

	summary->put_off.count = 0;
	return !count || wkl_find_holds(&summary->finder, summary->put_off.items, count, holds);
}

struct wkl_error *wkl_path_row_complete_holds(struct wkl_path_summary *summary,
					      struct wkl_path_row *row, struct wkl_holds *holds)
{
	if (row->state != WKL_PATH_RUNNABLE)
		return NULL;
	WKL_TRY_ALLOC(wkl_path_row_put_off(summary, row, &summary->put_off) &&
		      sweep_gathered(summary, holds));
	row->detail.hold = wkl_holds_longest(holds);
	row->detail_time = row->detail.hold.time;
	return NULL;
}

struct wkl_error *wkl_path_summary_sum_holds(struct wkl_path_summary *summary, uint32_t finding,
					     struct wkl_holds *holds)
{
	WKL_FOR_EACH (row, &summary->rows) {
		const struct wkl_reason *reason = NULL;

		while ((reason = wkl_row_reason(summary, row, reason)) && finding &&
		       reason->finding != finding)
			;
		if (!reason)
			continue;
		WKL_FOR_EACH (hold, &row->holds.list)
			WKL_TRY_ALLOC(wkl_holds_add(holds, *hold));
		WKL_TRY_ALLOC(wkl_path_row_put_off(summary, row, &summary->put_off));
	}
	WKL_TRY_ALLOC(sweep_gathered(summary, holds));
	return NULL;
}

struct wkl_error *wkl_path_summary_add_speeds(struct wkl_path_summary *summary,
					      const struct wkl_path_annotations *annotations)
{
	const struct wkl_graph *graph = summary->causes->waits->graph;

	if (!annotations->has_work)
		return NULL;

	g_autofree struct wkl_work *sums = wkl_try_new0(struct wkl_work, summary->groups.count);

	WKL_TRY_ALLOC(sums);
	for (size_t thread = 0; thread < annotations->work.count; thread++)
		if (summary->group_of.items[thread])
			wkl_work_add(&sums[summary->group_of.items[thread] - 1],
				     &annotations->work.items[thread], 1);
	for (size_t i = 0; i < summary->groups.count; i++) {
		struct wkl_path_group *group = &summary->groups.items[i];
		unsigned host = graph->threads[group->representative].host;

		group->ipc = wkl_work_ipc(&sums[i]);
		group->mhz = wkl_work_mhz(&sums[i], annotations->rates[host].hz);
	}
	return NULL;
}
