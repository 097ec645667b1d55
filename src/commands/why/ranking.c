/* `wakeline why` without a thread: what holds the others up. */

#include "report/ranking.h"
#include "analysis/wait_for.h"
#include "base/map.h"
#include "commands/why/why.h"
#include "report/suggestion.h"

#define SCREENFUL 15

struct ranking {
	struct wkl_run *run;
	const struct wkl_why_options *options;
	struct wkl_waiters waiters;
	struct wkl_blockers blockers;
	struct wkl_arena texts;
};

static void ranking_clear(struct ranking *ranking)
{
	wkl_waiters_clear(&ranking->waiters);
	wkl_blockers_clear(&ranking->blockers);
	wkl_arena_clear(&ranking->texts);
}

/* Joins the blockers that share a row into the first of them. */
static struct wkl_error *group_blockers(struct wkl_blockers *blockers,
					const struct wkl_graph *graph, enum wkl_grouping by)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map places = { 0 };
	size_t kept = 0;

	WKL_FOR_EACH (blocker, &blockers->list) {
		uint64_t who = blocker->thread == WKL_IDLE
				       ? (uint64_t)blocker->host << 32 | blocker->detail
				       : wkl_graph_group_key(graph, by, blocker->thread);
		uint64_t key = who * WKL_PATH_STATE_COUNT + blocker->state;
		uint32_t place = wkl_map_get(&places, key);

		if (!place) {
			blockers->list.items[kept++] = *blocker;
			WKL_TRY_ALLOC(wkl_map_put(&places, key, kept));
			continue;
		}

		struct wkl_blocker *first = &blockers->list.items[place - 1];

		first->blocking += MIN(blocker->blocking, INT64_MAX - first->blocking);
		first->most_waiters = MAX(first->most_waiters, blocker->most_waiters);
	}
	blockers->list.count = kept;
	return NULL;
}

static struct wkl_error *find_blockers(void *context, struct wkl_graph *graph)
{
	struct ranking *ranking = context;
	struct wkl_run *run = ranking->run;
	int64_t from = MAX(run->window.from, graph->start), to = MIN(run->window.to, graph->end);
	g_autofree bool *chosen = NULL;
	bool any = false;

	WKL_TRY(wkl_why_check_grouping(run, graph));
	if (!(graph->kinds & WKL_WAKE_KINDS))
		return wkl_error_new("%s: it has no wakeup events, so it does not show who waits "
				     "for whom; record them with 'wakeline record' or 'perf record "
				     "-e sched:sched_switch,sched:sched_waking -a'",
				     run->request->path);
	if (run->selection.active) {
		WKL_TRY_ALLOC(chosen = g_try_new0(bool, graph->thread_count));
		for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
			any |= chosen[i] = wkl_is_selected(&run->selection, graph, i);
		if (!any)
			wkl_run_note_empty_selection(run);
	}
	WKL_TRY(wkl_waiters_find(graph, from, to, chosen, &ranking->waiters));
	WKL_TRY(wkl_blockers_find(graph, from, to, &ranking->waiters, &ranking->blockers));
	return group_blockers(&ranking->blockers, graph, ranking->options->by);
}

static struct wkl_who blocker_words(struct wkl_graph *graph, const struct wkl_blocker *blocker)
{
	const struct wkl_text *name = wkl_graph_text(graph, blocker->detail);
	const struct wkl_text *host = wkl_host_name(&graph->hosts, blocker->host);
	struct wkl_who who;

	if (blocker->thread != WKL_IDLE)
		return wkl_who(graph, blocker->thread);
	g_snprintf(who.text, sizeof(who.text), name && name->length ? "the %s (%.80s)" : "the %s",
		   wkl_path_state_name(blocker->state), name ? name->bytes : "");
	if (host) {
		g_strlcat(who.text, " on ", sizeof(who.text));
		g_strlcat(who.text, host->bytes, sizeof(who.text));
	}
	return who;
}

static void say_verdict(struct ranking *ranking, struct wkl_graph *graph,
			const struct wkl_blocker *worst, int64_t total)
{
	struct wkl_sink *sink = ranking->run->sink;
	bool is_thread = worst->thread != WKL_IDLE;
	g_autoptr(GString) who = g_string_new(blocker_words(graph, worst).text);

	if (is_thread && ranking->options->by != WKL_BY_THREAD)
		g_string_append(who, ranking->options->by == WKL_BY_PROCESS ? " and its process"
									    : " and its namesakes");
	wkl_sink_say(sink,
		     "Threads were held up for %s in all. The most, %s (%.0f%%), went to waiting "
		     "for %s%s%s.",
		     wkl_duration_words(total).text, wkl_duration_words(worst->blocking).text,
		     wkl_percent(worst->blocking, total), who->str,
		     is_thread ? " while it was " : "",
		     is_thread ? wkl_path_activity(worst->state) : "");
	wkl_sink_blank_line(sink);
}

static void say_next_steps(struct ranking *ranking, struct wkl_graph *graph,
			   const struct wkl_blocker *worst, int64_t total)
{
	struct wkl_sink *sink = ranking->run->sink;
	g_autofree char *command = wkl_suggest_command(ranking->run, "why", NULL);

	wkl_why_say_limits(ranking->run, graph, NULL);
	if (ranking->waiters.runnable > total)
		wkl_sink_say(sink,
			     "Threads also spent %s waiting for a CPU; 'wakeline latency' shows "
			     "who and behind whom.",
			     wkl_duration_words(ranking->waiters.runnable).text);
	if (worst)
		wkl_sink_say(sink, "To follow one that waited, %s: %s --thread %s",
			     wkl_who(graph, worst->a_waiter).text, command,
			     wkl_thread_selector_words(graph, worst->a_waiter).text);
	if (graph->workload_pid &&
	    (!worst || graph->threads[worst->a_waiter].tid != graph->workload_pid))
		wkl_sink_say(sink, "To follow the recorded command: %s --thread %d", command,
			     graph->workload_pid);
	else if (!worst)
		wkl_sink_say(sink, "To follow one thread: %s --thread NAME", command);
}

enum column {
	SHARE,
	HOST,
	PID,
	TID,
	COMM,
	STATE,
	BLOCKING,
	WAITERS,
	COLUMN_COUNT
};

static struct wkl_error *show_blockers(void *context, struct wkl_graph *graph)
{
	struct ranking *ranking = context;
	enum wkl_grouping by = ranking->options->by;
	const struct wkl_column columns[COLUMN_COUNT] = {
		{ "share_pct", "Share", WKL_COLUMN_PERCENT, 7 },
		WKL_HOST_COLUMN,
		{ "pid", by == WKL_BY_PROCESS ? "PID" : NULL, WKL_COLUMN_INTEGER },
		{ "tid", by == WKL_BY_THREAD ? "TID" : NULL, WKL_COLUMN_INTEGER },
		{ "comm", "Thread or device", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "state", "State", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "blocking_ns", "Held others for", WKL_COLUMN_DURATION },
		{ "most_waiters", "Most at once", WKL_COLUMN_INTEGER },
	};
	WKL_AUTO_CLEAR(wkl_ranking)
	struct wkl_ranking table = { { "blockers", columns, COLUMN_COUNT } };
	struct wkl_sink *sink = ranking->run->sink;
	const struct wkl_blocker *worst = NULL;
	int64_t total = 0;

	WKL_FOR_EACH (blocker, &ranking->blockers.list) {
		total += MIN(blocker->blocking, INT64_MAX - total);
		worst = !worst || blocker->blocking > worst->blocking ? blocker : worst;
	}
	WKL_FOR_EACH (blocker, &ranking->blockers.list) {
		union wkl_cell *row = wkl_ranking_add(&table);

		WKL_TRY_ALLOC(row && (row[STATE].text = wkl_text_new(
					      &ranking->texts, wkl_path_state_name(blocker->state),
					      SIZE_MAX)));
		row[HOST].text = wkl_host_name(&graph->hosts, blocker->host);
		if (blocker->thread == WKL_IDLE)
			row[COMM].text =
				blocker->detail ? wkl_graph_text(graph, blocker->detail) : NULL;
		else
			wkl_why_fill_identity(row + HOST, graph, by,
					      wkl_group_representative(graph, by, blocker->thread));
		row[SHARE].real = wkl_percent(blocker->blocking, total);
		row[BLOCKING].integer = blocker->blocking;
		row[WAITERS].integer = blocker->most_waiters;
	}
	if (worst)
		say_verdict(ranking, graph, worst, total);
	else
		wkl_sink_say(sink,
			     "No thread is seen to be held up by another thread or by a device.");
	if (worst || !sink->for_people)
		WKL_TRY(wkl_ranking_write(&table, BLOCKING, 0,
					  wkl_top_rows(ranking->options->top, SCREENFUL, sink),
					  sink));
	wkl_sink_blank_line(sink);
	say_next_steps(ranking, graph, worst, total);
	return NULL;
}

struct wkl_error *wkl_why_rank(struct wkl_run *run)
{
	WKL_AUTO_CLEAR(ranking) struct ranking ranking = { run, run->request->options };

	return wkl_run_with_graph(run, WKL_TIMELINES, find_blockers, show_blockers, &ranking);
}
