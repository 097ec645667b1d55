#include "commands/why/path_annotations.h"

#include "graph/annotations.h"
#include "report/rates.h"

#include <xxhash.h>

bool wkl_poll_add(struct wkl_poll *poll, uint32_t thing, const struct wkl_site *site, int64_t time)
{
	if (!site->words)
		return true;

	uint64_t key = (uint64_t)thing << 32 | site->words->index;
	uint32_t place = wkl_map_get(&poll->places, key);

	if (!place && !(wkl_array_extend(&poll->leaders, (size_t)thing + 1) &&
			wkl_array_append(&poll->votes, (struct wkl_vote){ site }) &&
			wkl_map_put(&poll->places, key, place = poll->votes.count)))
		return false;

	uint32_t *leader = &poll->leaders.items[thing];

	poll->votes.items[place - 1].total += time;
	if (!*leader || poll->votes.items[place - 1].total > poll->votes.items[*leader - 1].total)
		*leader = place;
	return true;
}

struct wkl_vote wkl_poll_leader(const struct wkl_poll *poll, uint32_t thing)
{
	uint32_t place = thing < poll->leaders.count ? poll->leaders.items[thing] : 0;

	return place ? poll->votes.items[place - 1] : (struct wkl_vote){ &wkl_no_site };
}

void wkl_poll_clear(struct wkl_poll *poll)
{
	wkl_map_clear(&poll->places);
	wkl_array_clear(&poll->votes);
	wkl_array_clear(&poll->leaders);
}

void wkl_insight_clear(struct wkl_insight *insight)
{
	g_clear_pointer(&insight->sites, wkl_sites_free);
	wkl_array_clear(&insight->segments);
	wkl_array_clear(&insight->links);
	wkl_poll_clear(&insight->waiters);
	wkl_poll_clear(&insight->wakers);
	wkl_array_clear(&insight->work);
}

struct wkl_error *wkl_insight_open(struct wkl_insight *insight, const struct wkl_run *run,
				   struct wkl_graph *graph, bool whole_stacks)
{
	const struct wkl_annotations *annotations = wkl_graph_annotations(graph);
	const char *base = run->request->common.base_frequency;
	struct wkl_reference_rate given = { 0, WKL_RATE_GIVEN };

	wkl_insight_clear(insight);
	if (base)
		WKL_TRY(wkl_parse_base_frequency(base, &given.hz));
	if (annotations || whole_stacks)
		WKL_TRY(wkl_sites_new(graph, &run->request->common.symbols, &insight->sites));
	if (!annotations)
		return NULL;
	if (!whole_stacks)
		wkl_sites_skip_callers(insight->sites);
	insight->has_sites = annotations->has_stacks || annotations->has_calls;
	insight->has_work = annotations->has_work;
	for (size_t host = 0; host < annotations->rates.count; host++)
		insight->rates[host] = base ? given : annotations->rates.items[host];
	return NULL;
}

struct follower {
	struct wkl_insight *insight;
	const struct wkl_wait *waits;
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
	struct wkl_insight *insight = follower->insight;
	struct wkl_chain_link link = {
		wait, follower->link,
		wkl_sites_before(insight->sites,
				 follower->waits[follower->waits[wait].waiter].thread, time)
	};
	const uint32_t identity[] = { wait, link.parent, link.sites.waiter->number,
				      link.sites.waker->number };
	uint64_t key = XXH3_64bits(identity, sizeof(identity));
	uint32_t place = wkl_map_get(&follower->known, key);

	if (!place && !(wkl_array_append(&insight->links, link) &&
			wkl_map_put(&follower->known, key, place = insight->links.count)))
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
	const struct wkl_chain_link *links = follower->insight->links.items;
	const struct wkl_wait *waits = follower->waits;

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

static void weigh_run(struct wkl_insight *insight, struct wkl_graph *graph,
		      const struct wkl_segment *segment, struct wkl_segment_insight *result)
{
	const struct wkl_step *run = wkl_graph_step_before(graph, segment->thread, segment->end);
	const struct wkl_step_work *done =
		run ? wkl_graph_work(graph, segment->thread, run->start) : NULL;

	if (!done || run->end == run->start)
		return;
	result->ipc = wkl_work_ipc(&done->work);
	result->mhz =
		wkl_work_mhz(&done->work, insight->rates[graph->threads[segment->thread].host].hz);
	wkl_work_add(&insight->work.items[segment->thread], &done->work,
		     (double)(segment->end - segment->start) / (double)(run->end - run->start));
}

static bool sum_links(struct wkl_insight *insight)
{
	for (size_t i = insight->links.count - 1; i > 0; i--) {
		const struct wkl_chain_link *link = &insight->links.items[i];

		insight->links.items[link->parent].total += link->total;
		if (!wkl_poll_add(&insight->waiters, link->wait, link->sites.waiter, link->total) ||
		    !wkl_poll_add(&insight->wakers, link->wait, link->sites.waker, link->total))
			return false;
	}
	return true;
}

struct wkl_error *wkl_insight_follow(struct wkl_insight *insight, struct wkl_graph *graph,
				     const struct wkl_path *path)
{
	WKL_AUTO_CLEAR(follower) struct follower follower = { insight, path->waits.items };

	if (!insight->sites)
		return NULL;
	WKL_TRY_ALLOC(
		wkl_array_reserve(&insight->segments, path->segments.count) &&
		wkl_array_extend(&insight->links, 1) &&
		wkl_array_extend(&insight->work, insight->has_work ? graph->thread_count : 0));
	insight->segments.count = path->segments.count;
	// Backwards, as the path was walked.
	for (size_t i = path->segments.count; i--;) {
		const struct wkl_segment *segment = &path->segments.items[i];
		struct wkl_segment_insight *result = &insight->segments.items[i];

		WKL_TRY_ALLOC(move_to(&follower, segment));
		*result = (struct wkl_segment_insight){ &wkl_no_site, NAN, NAN, follower.link };
		insight->links.items[follower.link].total += segment->end - segment->start;
		if (segment->state == WKL_PATH_RUNNING && insight->has_work)
			weigh_run(insight, graph, segment, result);
		else if (segment->state > WKL_PATH_RUNNING && segment->state < WKL_PATH_QUEUED)
			result->site =
				wkl_sites_before(insight->sites, segment->thread, segment->end)
					.waiter;
	}
	WKL_TRY_ALLOC(sum_links(insight));
	return NULL;
}

void wkl_insight_tell(const struct wkl_insight *insight, struct wkl_run *run,
		      const struct wkl_graph *graph)
{
	const struct wkl_annotations *annotations = wkl_graph_annotations(graph);

	if (!annotations || !insight->sites)
		return;

	g_auto(GStrv) notes = wkl_sites_notes(insight->sites);

	for (char **note = notes; *note; note++)
		wkl_run_note(run, "%s", *note);
	for (size_t host = 0; host < annotations->rates.count && insight->work.count; host++) {
		const struct wkl_text *name = wkl_host_name(&graph->hosts, host);

		wkl_run_note_rate(run, name ? name->bytes : wkl_run_trace_name(run),
				  insight->rates[host], WKL_MHZ_BY_TIME);
	}
}

void wkl_insight_add_columns(const struct wkl_insight *insight, struct wkl_table *table,
			     struct wkl_column *columns)
{
	if (insight->has_sites) {
		columns[table->column_count++] =
			(struct wkl_column){ "syscall", NULL, WKL_COLUMN_TEXT };
		columns[table->column_count++] =
			(struct wkl_column){ "function", NULL, WKL_COLUMN_TEXT };
	}
	if (insight->has_work) {
		columns[table->column_count++] =
			(struct wkl_column){ "ipc", NULL, WKL_COLUMN_RATIO };
		columns[table->column_count++] =
			(struct wkl_column){ "freq_mhz", NULL, WKL_COLUMN_RATIO };
	}
}

void wkl_insight_fill(const struct wkl_insight *insight, union wkl_cell *cells,
		      const struct wkl_site *site, double ipc, double mhz)
{
	if (insight->has_sites) {
		(cells++)->text = site->call;
		(cells++)->text = site->function;
	}
	if (insight->has_work) {
		cells[0].real = ipc;
		cells[1].real = mhz;
	}
}

char *wkl_speed_words(double ipc, double mhz)
{
	if (isnan(mhz))
		return isnan(ipc) ? NULL : g_strdup_printf("%.2f IPC", ipc);
	return isnan(ipc) ? g_strdup_printf("%.0f MHz", mhz)
			  : g_strdup_printf("%.2f IPC and %.0f MHz", ipc, mhz);
}
