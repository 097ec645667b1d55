/* `wakeline why --waits`: every wait, with its cause, its object and its finding. */

#include "commands/why/findings.h"
#include "report/ranking.h"
#include "report/target_words.h"
#include "report/thread_ids.h"

#define SCREENFUL 20

enum column {
	THREAD_ID,
	HOST,
	TID,
	COMM,
	START,
	END,
	DURATION,
	STATE,
	CAUSE,
	ON,
	IN,
	WAKER_THREAD_ID,
	WAKER_TID,
	WAKER_COMM,
	SERVING,
	EVIDENCE,
	HOLDS_UP,
	OPEN,
	FINDING,
	COLUMN_COUNT
};

/** A wait, or the part of one that has one cause. */
struct stretch {
	struct wkl_activity activity;
	int64_t end;
};

struct object {
	const struct wkl_text *name;
	bool is_named;
};

struct listing {
	struct wkl_run *run;
	struct wkl_waits *waits;
	const struct wkl_finding_options *scope;
	/** From finding_key() to a finding's number. */
	struct wkl_map findings;
	/** Of one thread, the latest first. */
	WKL_ARRAY(struct stretch) stretches;
	/** By target. */
	WKL_ARRAY(struct object) objects;
	struct wkl_texts texts;
	const struct wkl_text *causes[WKL_CAUSE_COUNT], *states[WKL_PATH_STATE_COUNT], *seen,
		*inferred;
};

static void listing_clear(struct listing *listing)
{
	wkl_sink_abandon(listing->run->sink);
	wkl_map_clear(&listing->findings);
	wkl_array_clear(&listing->stretches);
	wkl_array_clear(&listing->objects);
	wkl_texts_clear(&listing->texts);
}

static uint64_t finding_key(enum wkl_wait_cause cause, uint32_t target)
{
	return (uint64_t)cause << 32 | target;
}

static bool intern(struct listing *listing, const char *words, const struct wkl_text **text)
{
	return !words || (*text = wkl_texts_intern(&listing->texts, words, SIZE_MAX));
}

static struct wkl_error *prepare(struct listing *listing, const struct wkl_explained_finding *rows,
				 size_t count)
{
	for (size_t i = 0; i < WKL_CAUSE_COUNT; i++)
		WKL_TRY_ALLOC(intern(listing, wkl_wait_cause_name(i), &listing->causes[i]));
	for (size_t i = 0; i < WKL_PATH_STATE_COUNT; i++)
		WKL_TRY_ALLOC(intern(listing, wkl_path_state_name(i), &listing->states[i]));
	WKL_TRY_ALLOC(intern(listing, "seen", &listing->seen) &&
		      intern(listing, "inferred", &listing->inferred));
	// A thread's work or sleep is a finding through those who wait for it, at any remove.
	for (size_t i = 0; i < count; i++)
		if (rows[i].finding->cause != WKL_CAUSE_WORK &&
		    rows[i].finding->cause != WKL_CAUSE_SLEEP)
			WKL_TRY_ALLOC(wkl_map_put(
				&listing->findings,
				finding_key(rows[i].finding->cause, rows[i].finding->target),
				i + 1));
	return NULL;
}

static bool leads_into(const struct wkl_activity *activity, int64_t end,
		       const struct wkl_activity *next)
{
	return end == next->start && !activity->ends_wait && activity->cause == next->cause &&
	       activity->target == next->target && activity->state == next->state &&
	       activity->waker == next->waker && activity->serving == next->serving &&
	       activity->holds_up == next->holds_up;
}

static struct wkl_error *read_thread(struct listing *listing, uint32_t thread)
{
	struct wkl_graph *graph = listing->waits->graph;
	int64_t from = listing->scope->from;
	struct stretch *later = NULL;

	listing->stretches.count = 0;
	for (int64_t time = listing->scope->to; time > from;) {
		struct stretch stretch = {
			.activity = wkl_activity_before(listing->waits, thread, time), .end = time
		};

		time = stretch.activity.start = MAX(stretch.activity.start, from);
		// A thread that reclaims memory runs, but not for its own work.
		if (!stretch.activity.whole && stretch.activity.cause != WKL_CAUSE_MEMORY)
			continue;
		if (later && leads_into(&stretch.activity, stretch.end, &later->activity)) {
			later->activity.start = time;
			continue;
		}
		WKL_TRY_ALLOC(later = wkl_array_push(&listing->stretches));
		*later = stretch;
	}
	wkl_graph_release_intervals(graph, thread);
	WKL_TRY_ALLOC(!listing->waits->failed &&
		      wkl_array_extend(&listing->objects, listing->waits->targets.count));
	return NULL;
}

/* The target of a delay or of a thread's own sleep is only that thread's pool. */
static struct wkl_error *name_object(struct listing *listing, const struct wkl_activity *activity,
				     const struct wkl_text **name)
{
	struct object *object = &listing->objects.items[activity->target];

	*name = NULL;
	if (activity->cause == WKL_CAUSE_CPU || activity->cause == WKL_CAUSE_SLEEP ||
	    activity->cause == WKL_CAUSE_UNKNOWN)
		return NULL;
	if (!object->is_named) {
		g_autofree char *words = wkl_target_name(listing->waits, activity->target);

		WKL_TRY_ALLOC(object->is_named = intern(listing, words, &object->name));
	}
	*name = object->name;
	return NULL;
}

static int64_t finding_of(const struct listing *listing, uint32_t thread,
			  const struct wkl_activity *activity)
{
	const struct wkl_thread_waits *own = &listing->waits->threads.items[thread];
	bool is_of_interest = listing->scope->chosen || !(own->in_kernel || own->records);
	uint32_t number =
		wkl_map_get(&listing->findings, finding_key(activity->cause, activity->target));

	return number && is_of_interest && (activity->holds_up || listing->scope->all) ? number
										       : WKL_ABSENT;
}

static const struct wkl_text *name_of(struct wkl_graph *graph, uint32_t thread)
{
	return thread == WKL_IDLE ? NULL : wkl_graph_text(graph, graph->threads[thread].name);
}

static struct wkl_error *fill_row(struct listing *listing, uint32_t thread,
				  const struct stretch *stretch)
{
	const struct wkl_activity *activity = &stretch->activity;
	const struct wkl_resolved_stack *resolved = activity->resolved;
	struct wkl_graph *graph = listing->waits->graph;
	const struct wkl_text *object;

	WKL_TRY(name_object(listing, activity, &object));

	union wkl_cell *cells = wkl_sink_row(listing->run->sink);

	cells[THREAD_ID].integer = wkl_exported_thread_id(listing->run, graph, thread);
	cells[HOST].text = graph->threads[thread].host_name;
	cells[TID].integer = graph->threads[thread].tid;
	cells[COMM].text = name_of(graph, thread);
	cells[START].integer = activity->start;
	cells[END].integer = stretch->end;
	cells[DURATION].integer = stretch->end - activity->start;
	cells[STATE].text = listing->states[activity->state];
	cells[CAUSE].text = listing->causes[activity->cause];
	cells[ON].text = object;
	cells[IN].text = wkl_stack_own_function(listing->waits->resolver, resolved)
				 ?: resolved->function ?: resolved->call;
	cells[WAKER_THREAD_ID].integer =
		wkl_exported_thread_id(listing->run, graph, activity->waker);
	cells[WAKER_TID].integer =
		activity->waker == WKL_IDLE ? WKL_ABSENT : graph->threads[activity->waker].tid;
	cells[WAKER_COMM].text = name_of(graph, activity->waker);
	cells[SERVING].text = name_of(graph, activity->serving);
	cells[EVIDENCE].text = activity->seen			      ? listing->seen
			       : activity->cause == WKL_CAUSE_UNKNOWN ? NULL
								      : listing->inferred;
	cells[HOLDS_UP].integer = activity->holds_up;
	cells[OPEN].integer = activity->open;
	cells[FINDING].integer = finding_of(listing, thread, activity);
	return wkl_sink_check(listing->run->sink);
}

/* People see only the first rows, so these should matter. */
enum turn {
	FIRST_FINDINGS_WAITER,
	PROGRAMS,
	THE_REST,
	TURN_COUNT
};

static enum turn turn_of(const struct listing *listing, uint32_t lead, uint32_t thread)
{
	const struct wkl_thread_waits *own = &listing->waits->threads.items[thread];

	if (!listing->run->sink->for_people || own->in_kernel || own->records)
		return THE_REST;
	return thread == lead ? FIRST_FINDINGS_WAITER : PROGRAMS;
}

struct wkl_error *wkl_why_write_waits(struct wkl_run *run, struct wkl_waits *waits,
				      const struct wkl_finding_options *scope,
				      const struct wkl_explained_finding *rows, size_t count)
{
	static const struct wkl_column columns[COLUMN_COUNT] = {
		WKL_THREAD_ID_COLUMN("thread_id"),
		WKL_HOST_COLUMN,
		{ "tid", "TID", WKL_COLUMN_INTEGER, 7 },
		{ "comm", "Thread", WKL_COLUMN_TEXT, 16, true },
		{ "start_ns", "Start", WKL_COLUMN_TIME, 17 },
		{ "end_ns", NULL, WKL_COLUMN_TIME },
		{ "duration_ns", "Waited", WKL_COLUMN_DURATION, 9 },
		{ "state", NULL, WKL_COLUMN_TEXT },
		{ "cause", "Cause", WKL_COLUMN_TEXT, 9, true },
		{ "on", "On", WKL_COLUMN_TEXT, 16, true },
		{ "in", NULL, WKL_COLUMN_TEXT },
		WKL_THREAD_ID_COLUMN("waker_thread_id"),
		{ "waker_tid", NULL, WKL_COLUMN_INTEGER },
		{ "waker_comm", NULL, WKL_COLUMN_TEXT },
		{ "serving", NULL, WKL_COLUMN_TEXT },
		{ "evidence", "Evidence", WKL_COLUMN_TEXT, 8, true },
		{ "holds_up", NULL, WKL_COLUMN_BOOLEAN },
		{ "open", NULL, WKL_COLUMN_BOOLEAN },
		{ "finding", NULL, WKL_COLUMN_INTEGER },
	};
	const struct wkl_why_options *options = run->request->options;
	WKL_AUTO_CLEAR(listing)
	struct listing listing = { .run = run, .waits = waits, .scope = scope };
	size_t top = wkl_top_rows(options->top, SCREENFUL, run->sink), found = 0;
	uint32_t lead = count ? rows->explanation.waiters.thread : WKL_IDLE;

	WKL_TRY(prepare(&listing, rows, count));
	WKL_TRY(WKL_SINK_BEGIN(run->sink, "waits", columns, .streamed = true, .exact_times = true));
	for (enum turn turn = 0; turn < TURN_COUNT; turn++) {
		for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count && found <= top; i++) {
			if ((scope->chosen && !scope->chosen[i]) ||
			    turn_of(&listing, lead, i) != turn)
				continue;
			WKL_TRY(read_thread(&listing, i));
			for (size_t left = listing.stretches.count; left-- && found++ < top;)
				WKL_TRY(fill_row(&listing, i, &listing.stretches.items[left]));
		}
	}
	WKL_TRY(wkl_sink_end(run->sink));
	if (found > top)
		wkl_sink_say(run->sink, "Not shown: the other waits (--top 0 shows all).");
	return NULL;
}
