/* Which of a graph's threads the user means. */

#include "report/with_graph.h"

#include <inttypes.h>

/* A candidate stands out if it ran this many times as long as all the others together. */
#define CLEAR_LEAD 20
#define MAX_LISTED 12

struct candidate {
	uint32_t thread;
	/** It lived during the window, and ran for this long in it. */
	bool present;
	int64_t running;
};

struct search {
	struct wkl_graph *graph;
	struct wkl_selectors selectors;
	/** The N of TID#N, or 0. */
	guint64 life;
	/** The HOST of HOST/TID, or NULL. */
	const struct wkl_text *host;
	WKL_ARRAY(struct candidate) candidates;
};

static void search_clear(struct search *search)
{
	wkl_selectors_clear(&search->selectors);
	wkl_array_clear(&search->candidates);
}

enum match {
	BY_TID,
	BY_PID,
	BY_NAME,
	MATCH_COUNT,
};

static bool matches(const struct search *search, enum match match, uint32_t index)
{
	const struct wkl_graph_thread *thread = &search->graph->threads[index];
	const struct wkl_selector *whole = &search->selectors.list.items[0];
	const struct wkl_selector *tid = &search->selectors.list.items[1];

	if (search->host && search->host != thread->host_name)
		return false;
	if (match == BY_TID && search->life)
		return tid->id == thread->tid && search->life - 1 == thread->incarnation;
	if (match == BY_NAME)
		return wkl_selector_matches_name(whole,
						 wkl_graph_identity(search->graph, index).name);
	return whole->id >= 0 && whole->id == (match == BY_TID ? thread->tid : thread->pid);
}

static int64_t running_in(struct wkl_graph *graph, uint32_t index, struct wkl_window window)
{
	const struct wkl_graph_thread *thread = &graph->threads[index];
	int64_t running = 0;

	if (!(graph->layers & WKL_TIMELINES) ||
	    wkl_window_holds(window, thread->born, thread->died))
		return thread->running;
	for (const struct wkl_thread_interval *interval =
		     wkl_graph_interval_before(graph, index, window.to);
	     interval && interval->end > window.from;
	     interval = wkl_graph_interval_before(graph, index, interval->start))
		if (interval->state == WKL_STATE_RUNNING)
			running += wkl_window_overlap(window, interval->start, interval->end);
	wkl_graph_release_intervals(graph, index);
	return running;
}

WKL_DEFINE_ORDER(compare_candidates, struct candidate,
		 WKL_FALLING(present) ?: WKL_FALLING(running) ?: WKL_RISING(thread))

/* Sorts the likeliest first, and tells whether that one stands out. */
static bool rank(struct search *search, struct wkl_window window)
{
	const struct candidate *best = search->candidates.items;
	double others = 0;

	WKL_FOR_EACH (candidate, &search->candidates) {
		const struct wkl_graph_thread *thread = &search->graph->threads[candidate->thread];

		candidate->present = thread->born != WKL_NO_TIME && thread->born <= window.to &&
				     thread->died >= window.from;
		if (candidate->present)
			candidate->running = running_in(search->graph, candidate->thread, window);
	}
	wkl_array_sort(&search->candidates, compare_candidates);
	for (size_t i = 1; i < search->candidates.count; i++)
		others += (double)best[i].running;
	return best->present && (!best[1].present || (double)best->running > others * CLEAR_LEAD);
}

/* A recursive make, or a pool, has many threads of the name that the user typed to start it. */
static uint32_t find_command(const struct search *search)
{
	WKL_FOR_EACH (candidate, &search->candidates) {
		const struct wkl_graph_thread *thread = &search->graph->threads[candidate->thread];

		if (candidate->present && !thread->host_name && !thread->shares_tid &&
		    thread->tid == search->graph->workload_pid)
			return candidate->thread;
	}
	return WKL_IDLE;
}

static struct wkl_error *list_candidates(const struct search *search, const char *text)
{
	g_autoptr(GString) list = g_string_new(NULL);
	size_t count = search->candidates.count;

	for (size_t i = 0; i < MIN(count, MAX_LISTED); i++) {
		const struct candidate *candidate = &search->candidates.items[i];
		const struct wkl_graph_thread *thread = &search->graph->threads[candidate->thread];

		g_string_append_printf(
			list, "%s%s (%s, ", i ? "; " : "",
			wkl_thread_id_words(&search->graph->threads[candidate->thread]).text,
			wkl_graph_identity(search->graph, candidate->thread).name ?: "no name");
		if (thread->pid != WKL_NO_ID)
			g_string_append_printf(list, "pid %" PRId32 ", ", thread->pid);
		g_string_append_printf(list, "ran %s)",
				       wkl_duration_words(candidate->running).text);
	}
	if (count > MAX_LISTED)
		g_string_append_printf(list, "; and %zu more", count - MAX_LISTED);
	return wkl_error_new("--thread '%s' matches %zu threads; give one of these TIDs: %s", text,
			     count, list->str);
}

/* If there are @p namesakes to fill, it leaves @p thread WKL_IDLE where it would list them. */
static struct wkl_error *find(const struct wkl_run *run, struct wkl_graph *graph, const char *text,
			      uint32_t *thread, struct wkl_thread_list *namesakes)
{
	WKL_AUTO_CLEAR(search) struct search search = { .graph = graph };
	const char *own = text;

	WKL_FOR_EACH (host, &graph->hosts.list)
		if (wkl_skip_host(text, host->name))
			own = wkl_skip_host(text, search.host = host->name);

	g_auto(GStrv) halves = g_strsplit(own, "#", 2);

	wkl_selectors_add(&search.selectors, own);
	wkl_selectors_add(&search.selectors, halves[0] ?: "");
	if (halves[0] && halves[1])
		g_ascii_string_to_unsigned(halves[1], 10, 1, UINT32_MAX, &search.life, NULL);
	if (!search.selectors.list.items[0].id)
		return wkl_error_usage("--thread 0 is the idle task; name a thread that does work");
	for (enum match match = 0; match < MATCH_COUNT && !search.candidates.count; match++)
		for (uint32_t index = WKL_IDLE + 1; index < graph->thread_count; index++)
			if (matches(&search, match, index))
				WKL_TRY_ALLOC(wkl_array_append(
					&search.candidates, (struct candidate){ .thread = index }));
	if (!search.candidates.count)
		return wkl_error_new("%s: no thread matches '%s'; 'wakeline tasks --summary-only' "
				     "lists the threads",
				     wkl_run_trace_name(run), text);

	bool stands_out = search.candidates.count == 1 || rank(&search, run->window);

	*thread = stands_out ? search.candidates.items[0].thread : find_command(&search);
	if (*thread == WKL_IDLE && namesakes &&
	    !matches(&search, BY_TID, search.candidates.items->thread))
		WKL_FOR_EACH (candidate, &search.candidates)
			WKL_TRY_ALLOC(!candidate->present ||
				      wkl_array_append(namesakes, candidate->thread));
	if (*thread == WKL_IDLE)
		return namesakes && namesakes->count ? NULL : list_candidates(&search, text);
	if (search.candidates.count > 1 && (!stands_out || search.candidates.items[1].running))
		wkl_run_note(run, "'%s' matches %zu threads; this is %s, %s", text,
			     search.candidates.count,
			     wkl_thread_id_words(&graph->threads[*thread]).text,
			     stands_out ? "which ran by far the longest" : "the recorded command");
	return NULL;
}

struct wkl_error *wkl_run_find_thread(const struct wkl_run *run, struct wkl_graph *graph,
				      const char *text, uint32_t *thread)
{
	return find(run, graph, text, thread, NULL);
}

struct wkl_error *wkl_run_find_threads(const struct wkl_run *run, struct wkl_graph *graph,
				       const char *text, struct wkl_thread_list *threads)
{
	uint32_t thread = WKL_IDLE;

	WKL_TRY(find(run, graph, text, &thread, threads));
	WKL_TRY_ALLOC(thread == WKL_IDLE || wkl_array_append(threads, thread));
	return NULL;
}
