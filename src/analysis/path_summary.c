#include "analysis/path_summary.h"

void wkl_why_summary_clear(struct wkl_why_summary *summary)
{
	wkl_array_clear(&summary->groups);
	wkl_array_clear(&summary->causes);
	wkl_map_clear(&summary->groups_by_key);
	wkl_map_clear(&summary->causes_by_key);
	wkl_stack_tally_clear(&summary->resolver);
	g_free(summary->group_of);
}

static bool find_group(struct wkl_why_summary *summary, uint32_t thread)
{
	const struct wkl_why *why = summary->why;
	uint64_t key = wkl_why_group_key(why->graph, why->options->by, thread);
	uint32_t place = wkl_map_get(&summary->groups_by_key, key);

	summary->group_of[thread] = place ?: summary->groups.count + 1;
	return place ||
	       (wkl_array_append(
			&summary->groups,
			(struct wkl_why_group){
				wkl_why_group_representative(why->graph, why->options->by, thread),
				.ipc = NAN, .mhz = NAN }) &&
		wkl_map_put(&summary->groups_by_key, key, summary->groups.count));
}

static bool add_cause(struct wkl_why_summary *summary, const struct wkl_segment *segment)
{
	uint32_t group_place = summary->group_of[segment->thread];
	uint64_t key = (uint64_t)group_place << 35 | (uint64_t)segment->state << WKL_OBJECT_BITS |
		       segment->detail;
	uint32_t place = wkl_map_get(&summary->causes_by_key, key),
		 *best = &summary->groups.items[group_place - 1].causes[segment->state];

	if (!place) {
		place = summary->causes.count + 1;
		if (!wkl_array_append(&summary->causes,
				      (struct wkl_why_cause){ .detail.text = segment->detail }) ||
		    !wkl_map_put(&summary->causes_by_key, key, place))
			return false;
	}

	struct wkl_why_cause *cause = &summary->causes.items[place - 1];

	cause->total += segment->end - segment->start;
	if (!*best || cause->total > summary->causes.items[*best - 1].total)
		*best = place;
	return true;
}

static bool add_holders(struct wkl_why_summary *summary)
{
	WKL_FOR_EACH (group, &summary->groups) {
		if (!group->states[WKL_PATH_RUNNABLE])
			continue;

		struct wkl_hold hold = wkl_why_row_holder(summary->why, group->representative);

		if (!wkl_array_append(
			    &summary->causes,
			    (struct wkl_why_cause){ .detail.hold = hold, .total = hold.time }))
			return false;
		group->causes[WKL_PATH_RUNNABLE] = summary->causes.count;
	}
	return true;
}

static bool is_inverted(const struct wkl_why *why, const struct wkl_segment *segment,
			const struct wkl_hold *hold)
{
	return hold->kind == WKL_HOLD_THREAD && segment->thread != why->thread &&
	       hold->thread != why->thread && segment->own_priority != WKL_NO_PRIORITY &&
	       segment->own_priority < segment->priority && segment->own_priority < hold->priority;
}

static struct wkl_error *sum_up_work(struct wkl_why_summary *summary)
{
	const struct wkl_why *why = summary->why;
	g_autofree struct wkl_work *sums = g_try_new0(struct wkl_work, summary->groups.count);

	WKL_TRY_ALLOC(sums);
	for (size_t thread = 0; thread < why->annotated.work.count; thread++)
		if (summary->group_of[thread])
			wkl_work_add(&sums[summary->group_of[thread] - 1],
				     &why->annotated.work.items[thread], 1);
	for (size_t i = 0; i < summary->groups.count; i++) {
		struct wkl_why_group *group = &summary->groups.items[i];

		group->ipc = wkl_work_ipc(&sums[i]);
		group->mhz = wkl_work_mhz(
			&sums[i],
			why->annotated.rates[why->graph->threads[group->representative].host].hz);
	}
	return NULL;
}

struct wkl_error *wkl_why_sum_up(struct wkl_why_summary *summary)
{
	const struct wkl_why *why = summary->why;

	WKL_TRY_ALLOC(summary->group_of = g_try_new0(uint32_t, why->graph->thread_count));
	WKL_TRY_ALLOC(find_group(summary, why->thread) && summary->groups.items);
	for (size_t i = 0; i < why->path.segments.count; i++) {
		const struct wkl_segment *segment = &why->path.segments.items[i];
		int64_t length = segment->end - segment->start;

		WKL_TRY_ALLOC(summary->group_of[segment->thread] ||
			      find_group(summary, segment->thread));

		struct wkl_why_group *group =
			&summary->groups.items[summary->group_of[segment->thread] - 1];

		group->total += length;
		group->states[segment->state] += length;
		summary->all[segment->state] += length;
		summary->own[segment->state] += segment->thread == why->thread ? length : 0;
		WKL_TRY_ALLOC(segment->state == WKL_PATH_RUNNING ||
			      segment->state == WKL_PATH_RUNNABLE || add_cause(summary, segment));
		if (why->annotated.has_locations && segment->state != WKL_PATH_RUNNABLE)
			WKL_TRY_ALLOC(wkl_stack_tally_add(
				&summary->resolver,
				wkl_why_row_number(summary, group, segment->state),
				why->annotated.segments.items[i].resolved, length));
		if (!is_inverted(why, segment, &why->holders.longest.items[i]))
			continue;
		summary->inversion.total += length;
		if (length > summary->inversion.longest)
			summary->inversion =
				(struct wkl_inversion){ summary->inversion.total, length, i };
	}
	WKL_TRY_ALLOC(add_holders(summary));
	return why->annotated.has_work ? sum_up_work(summary) : NULL;
}
