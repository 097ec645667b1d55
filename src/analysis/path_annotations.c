#include "analysis/path_annotations.h"

#include "graph/annotations.h"

#include <math.h>
#include <xxhash.h>

void wkl_path_annotations_clear(struct wkl_path_annotations *annotations)
{
	g_clear_pointer(&annotations->resolver, wkl_stack_resolver_free);
	wkl_array_clear(&annotations->segments);
	wkl_array_clear(&annotations->links);
	wkl_heaviest_clear(&annotations->waiters);
	wkl_heaviest_clear(&annotations->wakers);
	wkl_array_clear(&annotations->work);
}

struct wkl_error *wkl_path_annotations_open(struct wkl_path_annotations *annotations,
					    struct wkl_graph *graph,
					    const struct wkl_symbol_options *symbols,
					    double base_hz, bool whole_stacks)
{
	const struct wkl_annotations *stored = wkl_graph_annotations(graph);
	struct wkl_reference_rate given = { .hz = base_hz, .origin = WKL_RATE_GIVEN };

	wkl_path_annotations_clear(annotations);
	WKL_TRY(wkl_stack_resolver_new(graph, symbols, &annotations->resolver));
	annotations->follows = stored || whole_stacks;
	if (!stored)
		return NULL;
	if (!whole_stacks)
		wkl_stack_resolver_skip_callers(annotations->resolver);
	annotations->has_locations = stored->has_stacks || stored->has_calls;
	annotations->has_work = stored->has_work;
	for (size_t host = 0; host < stored->rates.count; host++)
		annotations->rates[host] = base_hz ? given : stored->rates.items[host];
	return NULL;
}

struct follower {
	struct wkl_path_annotations *annotations;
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
	struct wkl_path_annotations *annotations = follower->annotations;
	struct wkl_chain_link link = { .wait = wait,
				       .parent = follower->link,
				       .stacks = wkl_resolve_stacks_before(
					       annotations->resolver,
					       follower->waits[follower->waits[wait].waiter].thread,
					       time) };
	const uint32_t identity[] = { wait, link.parent, link.stacks.waiter->number,
				      link.stacks.waker->number };
	const struct wkl_chain_link *found =
		wkl_find_or_append(&annotations->links, &follower->known,
				   XXH3_64bits(identity, sizeof(identity)), link);

	if (found)
		follower->link = found - annotations->links.items;
	return found;
}

/*
 * Goes from the link of the segment after this one to its own. The walk entered each new wait where
 * the segment ends, so that is when the waiter is asked where it is.
 */
static bool move_to(struct follower *follower, const struct wkl_segment *segment)
{
	const struct wkl_chain_link *links = follower->annotations->links.items;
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

static void weigh_run(struct wkl_path_annotations *annotations, struct wkl_graph *graph,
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
				   annotations->rates[graph->threads[segment->thread].host].hz);
	wkl_work_add(&annotations->work.items[segment->thread], &done->work,
		     (double)(segment->end - segment->start) / (double)(run->end - run->start));
}

static bool sum_links(struct wkl_path_annotations *annotations)
{
	for (size_t i = annotations->links.count - 1; i > 0; i--) {
		const struct wkl_chain_link *link = &annotations->links.items[i];

		annotations->links.items[link->parent].total += link->total;
		if (!wkl_weigh_stack(&annotations->waiters, link->wait, link->stacks.waiter,
				     link->total) ||
		    !wkl_weigh_stack(&annotations->wakers, link->wait, link->stacks.waker,
				     link->total))
			return false;
	}
	return true;
}

struct wkl_error *wkl_path_annotations_follow(struct wkl_path_annotations *annotations,
					      struct wkl_graph *graph, const struct wkl_path *path)
{
	WKL_AUTO_CLEAR(follower)
	struct follower follower = { .annotations = annotations, .waits = path->waits.items };

	if (!annotations->follows)
		return NULL;
	annotations->links.count = 0;
	wkl_heaviest_clear(&annotations->waiters);
	wkl_heaviest_clear(&annotations->wakers);
	WKL_TRY_ALLOC(wkl_array_reserve(&annotations->segments, path->segments.count) &&
		      wkl_array_extend(&annotations->links, 1) &&
		      wkl_array_extend(&annotations->work,
				       annotations->has_work ? graph->thread_count : 0));
	annotations->segments.count = path->segments.count;
	// Backwards, as the path was walked.
	for (size_t i = path->segments.count; i--;) {
		const struct wkl_segment *segment = &path->segments.items[i];
		struct wkl_segment_annotations *result = &annotations->segments.items[i];

		WKL_TRY_ALLOC(move_to(&follower, segment));
		*result = (struct wkl_segment_annotations){
			.resolved = &wkl_no_stack, .ipc = NAN, .mhz = NAN, .link = follower.link
		};
		annotations->links.items[follower.link].total += segment->end - segment->start;
		if (segment->state == WKL_PATH_RUNNING && annotations->has_work)
			weigh_run(annotations, graph, segment, result);
		else if (segment->state > WKL_PATH_RUNNING && segment->state < WKL_PATH_QUEUED)
			result->resolved = wkl_resolve_stacks_before(annotations->resolver,
								     segment->thread, segment->end)
						   .waiter;
	}
	WKL_TRY_ALLOC(sum_links(annotations));
	return NULL;
}
