#include "analysis/path_summary.h"

#include <math.h>

void wkl_path_summary_clear(struct wkl_path_summary *summary)
{
	WKL_FOR_EACH (row, &summary->rows)
		wkl_holds_clear(&row->holds);
	wkl_array_clear(&summary->groups);
	wkl_array_clear(&summary->rows);
	wkl_array_clear(&summary->group_of);
	wkl_map_clear(&summary->groups_by_key);
	wkl_heaviest_clear(&summary->details);
	wkl_heaviest_clear(&summary->stacks);
}

struct wkl_error *wkl_path_summary_open(struct wkl_path_summary *summary,
					const struct wkl_graph *graph, enum wkl_grouping by)
{
	wkl_path_summary_clear(summary);
	*summary = (struct wkl_path_summary){ .graph = graph, .by = by };
	WKL_TRY_ALLOC(wkl_array_extend(&summary->group_of, graph->thread_count));
	return NULL;
}

static bool find_group(struct wkl_path_summary *summary, uint32_t thread)
{
	const struct wkl_path_group *group = wkl_find_or_append(
		&summary->groups, &summary->groups_by_key,
		wkl_graph_group_key(summary->graph, summary->by, thread),
		(struct wkl_path_group){ .representative = wkl_group_representative(
						 summary->graph, summary->by, thread),
					 .ipc = NAN,
					 .mhz = NAN });

	if (group)
		summary->group_of.items[thread] = group - summary->groups.items + 1;
	return group;
}

/* The segment's group, with a row for its state. NULL if memory ran out. */
WKL_HOT struct wkl_path_group *make_row(struct wkl_path_summary *summary,
					const struct wkl_segment *segment)
{
	const uint32_t *place = &summary->group_of.items[segment->thread];

	if (!*place && !find_group(summary, segment->thread))
		return NULL;

	struct wkl_path_group *group = &summary->groups.items[*place - 1];

	if (G_LIKELY(group->rows[segment->state]))
		return group;

	struct wkl_path_row row = {
		.representative =
			wkl_group_representative(summary->graph, summary->by, segment->thread),
		.state = segment->state,
	};

	group->rows[segment->state] = summary->rows.count + 1;
	return wkl_array_append(&summary->rows, row) ? group : NULL;
}

struct wkl_error *wkl_path_summary_add(struct wkl_path_summary *summary,
				       const struct wkl_path *path)
{
	WKL_TRY_ALLOC(find_group(summary, path->thread));
	for (size_t state = 0; state < WKL_PATH_STATE_COUNT; state++)
		wkl_add_time(&summary->all[state], path->states[state]);
	WKL_FOR_EACH (segment, &path->segments) {
		struct wkl_path_group *group = make_row(summary, segment);
		int64_t length = segment->end - segment->start;

		WKL_TRY_ALLOC(group);

		uint32_t place = group->rows[segment->state] - 1;
		struct wkl_path_row *row = &summary->rows.items[place];

		wkl_add_time(&row->time, length);
		wkl_add_time(&group->total, length);
		group->states[segment->state] = row->time;
		if (segment->thread == path->thread)
			wkl_add_time(&summary->own[segment->state], length);
		if (segment->state == WKL_PATH_RUNNING || segment->state == WKL_PATH_RUNNABLE)
			continue;
		WKL_TRY_ALLOC(
			wkl_heaviest_add(&summary->details, place, segment->detail, NULL, length));

		struct wkl_weight heaviest = wkl_heaviest_in(&summary->details, place);

		row->detail.text = heaviest.key;
		row->detail_time = heaviest.total;
	}
	return NULL;
}

struct wkl_error *wkl_path_summary_add_baseline(struct wkl_path_summary *summary,
						const struct wkl_path *path)
{
	WKL_FOR_EACH (segment, &path->segments) {
		WKL_TRY_ALLOC(make_row(summary, segment));
		wkl_add_time(
			&summary->rows.items[wkl_path_summary_place(summary, segment)].baseline,
			segment->end - segment->start);
	}
	return NULL;
}

struct wkl_error *wkl_path_summary_annotate(struct wkl_path_summary *summary,
					    const struct wkl_path *path,
					    const struct wkl_path_annotations *annotations)
{
	for (size_t i = 0; annotations->has_locations && i < path->segments.count; i++) {
		const struct wkl_segment *segment = &path->segments.items[i];

		if (segment->state != WKL_PATH_RUNNABLE)
			WKL_TRY_ALLOC(wkl_weigh_stack(&summary->stacks,
						      wkl_path_summary_place(summary, segment),
						      annotations->segments.items[i].resolved,
						      segment->end - segment->start));
	}
	if (!annotations->has_work)
		return NULL;

	g_autofree struct wkl_work *sums = g_try_new0(struct wkl_work, summary->groups.count);

	WKL_TRY_ALLOC(sums);
	for (size_t thread = 0; thread < annotations->work.count; thread++)
		if (summary->group_of.items[thread])
			wkl_work_add(&sums[summary->group_of.items[thread] - 1],
				     &annotations->work.items[thread], 1);
	for (size_t i = 0; i < summary->groups.count; i++) {
		struct wkl_path_group *group = &summary->groups.items[i];
		unsigned host = summary->graph->threads[group->representative].host;

		group->ipc = wkl_work_ipc(&sums[i]);
		group->mhz = wkl_work_mhz(&sums[i], annotations->rates[host].hz);
	}
	return NULL;
}
