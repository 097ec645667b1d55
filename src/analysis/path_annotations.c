#include "analysis/path_annotations.h"

#include "graph/annotations.h"

#include <math.h>
#include <xxhash.h>

void wkl_path_annotations_clear(struct wkl_path_annotations *annotated)
{
	g_clear_pointer(&annotated->resolver, wkl_stack_resolver_free);
	wkl_array_clear(&annotated->segments);
	wkl_array_clear(&annotated->links);
	wkl_heaviest_clear(&annotated->waiters);
	wkl_heaviest_clear(&annotated->wakers);
	wkl_array_clear(&annotated->work);
}

struct wkl_error *wkl_path_annotations_open(struct wkl_path_annotations *annotated,
					    struct wkl_graph *graph,
					    const struct wkl_symbol_options *symbols,
					    double base_hz, bool whole_stacks)
{
	const struct wkl_annotations *annotations = wkl_graph_annotations(graph);
	struct wkl_reference_rate given = { .hz = base_hz, .origin = WKL_RATE_GIVEN };

	wkl_path_annotations_clear(annotated);
	if (annotations || whole_stacks)
		WKL_TRY(wkl_stack_resolver_new(graph, symbols, &annotated->resolver));
	if (!annotations)
		return NULL;
	if (!whole_stacks)
		wkl_stack_resolver_skip_callers(annotated->resolver);
	annotated->has_locations = annotations->has_stacks || annotations->has_calls;
	annotated->has_work = annotations->has_work;
	for (size_t host = 0; host < annotations->rates.count; host++)
		annotated->rates[host] = base_hz ? given : annotations->rates.items[host];
	return NULL;
}

struct follower {
	struct wkl_path_annotations *annotated;
	const struct wkl_path_wait *waits;
	/** From a hash of all that makes a link to 1 + its place. */
	struct wkl_map known;
	/** The waits to go down through, the last first. */
	WKL_ARRAY(uint32_t) descent;
	uint32_t link;
};

static void follower_clear(struct follower *follower)
{
	wkl_map_clear(&follower->known);
	wkl_array_clear(&follower->descent);
}

static bool descend(struct follower *follower, uint32_t wait, int64_t time)
{
	struct wkl_path_annotations *annotated = follower->annotated;
	struct wkl_chain_link link = { .wait = wait,
				       .parent = follower->link,
				       .stacks = wkl_resolve_stacks_before(
					       annotated->resolver,
					       follower->waits[follower->waits[wait].waiter].thread,
					       time) };
	const uint32_t identity[] = { wait, link.parent, link.stacks.waiter->number,
				      link.stacks.waker->number };
	uint64_t key = XXH3_64bits(identity, sizeof(identity));
	uint32_t place = wkl_map_get(&follower->known, key);

	if (!place && !(wkl_array_append(&annotated->links, link) &&
			wkl_map_put(&follower->known, key, place = annotated->links.count)))
		return false;
	follower->link = place - 1;
	return true;
}

/*
 * Goes from the link of the segment after this one to its own. The walk entered each new wait where
 * the segment ends, so that is when the waiter is asked where it is.
 */
static bool move_to(struct follower *follower, const struct wkl_segment *segment)
{
	const struct wkl_chain_link *links = follower->annotated->links.items;
	const struct wkl_path_wait *waits = follower->waits;

	for (uint32_t wait = segment->wait; links[follower->link].wait != wait;) {
		if (waits[links[follower->link].wait].depth >= waits[wait].depth) {
			follower->link = links[follower->link].parent;
			continue;
		}
		if (!wkl_array_append(&follower->descent, wait))
			return false;
		wait = waits[wait].waiter;
	}
	while (follower->descent.count)
		if (!descend(follower, follower->descent.items[--follower->descent.count],
			     segment->end))
			return false;
	return true;
}

static void weigh_run(struct wkl_path_annotations *annotated, struct wkl_graph *graph,
		      const struct wkl_segment *segment, struct wkl_segment_annotations *result)
{
	const struct wkl_thread_interval *run =
		wkl_graph_interval_before(graph, segment->thread, segment->end);
	const struct wkl_interval_work *done =
		run ? wkl_graph_work(graph, segment->thread, run->start) : NULL;

	if (!done || run->end == run->start)
		return;
	result->ipc = wkl_work_ipc(&done->work);
	result->mhz = wkl_work_mhz(&done->work,
				   annotated->rates[graph->threads[segment->thread].host].hz);
	wkl_work_add(&annotated->work.items[segment->thread], &done->work,
		     (double)(segment->end - segment->start) / (double)(run->end - run->start));
}

static bool sum_links(struct wkl_path_annotations *annotated)
{
	for (size_t i = annotated->links.count - 1; i > 0; i--) {
		const struct wkl_chain_link *link = &annotated->links.items[i];

		annotated->links.items[link->parent].total += link->total;
		if (!wkl_weigh_stack(&annotated->waiters, link->wait, link->stacks.waiter,
				     link->total) ||
		    !wkl_weigh_stack(&annotated->wakers, link->wait, link->stacks.waker,
				     link->total))
			return false;
	}
	return true;
}

struct wkl_error *wkl_path_annotations_follow(struct wkl_path_annotations *annotated,
					      struct wkl_graph *graph, const struct wkl_path *path)
{
	WKL_AUTO_CLEAR(follower)
	struct follower follower = { .annotated = annotated, .waits = path->waits.items };

	if (!annotated->resolver)
		return NULL;
	WKL_TRY_ALLOC(
		wkl_array_reserve(&annotated->segments, path->segments.count) &&
		wkl_array_extend(&annotated->links, 1) &&
		wkl_array_extend(&annotated->work, annotated->has_work ? graph->thread_count : 0));
	annotated->segments.count = path->segments.count;
	// Backwards, as the path was walked.
	for (size_t i = path->segments.count; i--;) {
		const struct wkl_segment *segment = &path->segments.items[i];
		struct wkl_segment_annotations *result = &annotated->segments.items[i];

		WKL_TRY_ALLOC(move_to(&follower, segment));
		*result = (struct wkl_segment_annotations){
			.resolved = &wkl_no_stack, .ipc = NAN, .mhz = NAN, .link = follower.link
		};
		annotated->links.items[follower.link].total += segment->end - segment->start;
		if (segment->state == WKL_PATH_RUNNING && annotated->has_work)
			weigh_run(annotated, graph, segment, result);
		else if (segment->state > WKL_PATH_RUNNING && segment->state < WKL_PATH_QUEUED)
			result->resolved = wkl_resolve_stacks_before(annotated->resolver,
								     segment->thread, segment->end)
						   .waiter;
	}
	WKL_TRY_ALLOC(sum_links(annotated));
	return NULL;
}
