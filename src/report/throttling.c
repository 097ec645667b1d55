#include "report/throttling.h"

#include "analysis/path_waits.h"
#include "report/target_words.h"

static struct wkl_error *check(const struct wkl_waits *waits, struct wkl_throttling *throttling,
			       struct wkl_arena *arena)
{
	const struct wkl_wait *wait =
		wkl_wait_before(waits, throttling->thread, throttling->wait.to);

	if (!wait || wait->cause != WKL_CAUSE_QUOTA ||
	    wkl_window_overlap(throttling->wait, wait->start, wait->queued_until) <=
		    (throttling->wait.to - throttling->wait.from) / 2)
		return NULL;

	g_autofree char *name = wkl_target_name(waits, wait->target);
	g_autofree char *limit = wkl_target_words(waits, WKL_CAUSE_QUOTA, wait->target);
	g_autofree char *words =
		g_strconcat(wait->seen ? "" : "probably ", "throttled by ", limit, NULL);

	throttling->seen = wait->seen;
	WKL_TRY_ALLOC((throttling->words = wkl_text_new(arena, words, SIZE_MAX)) &&
		      (!name || (throttling->on = wkl_text_new(arena, name, SIZE_MAX))));
	return NULL;
}

struct wkl_error *wkl_check_for_throttling(struct wkl_graph *graph, struct wkl_throttling *checks,
					   size_t count, struct wkl_arena *arena)
{
	WKL_AUTO_CLEAR(wkl_waits) struct wkl_waits waits = { 0 };
	g_autofree bool *marked = wkl_try_new0(bool, graph->thread_count);
	struct wkl_window hull = { .from = INT64_MAX, .to = INT64_MIN };

	WKL_TRY_ALLOC(marked);
	for (size_t i = 0; i < count; i++) {
		if (checks[i].wait.to - checks[i].wait.from < WKL_MAX_IDLE_EXIT)
			continue;
		marked[checks[i].thread] = true;
		hull.from = MIN(hull.from, checks[i].wait.from);
		hull.to = MAX(hull.to, checks[i].wait.to);
	}
	if (hull.from > hull.to)
		return NULL;
	WKL_TRY(wkl_waits_find_around(graph, NULL, marked, hull, &waits));
	for (size_t i = 0; i < count; i++)
		WKL_TRY(check(&waits, &checks[i], arena));
	return NULL;
}
