/* The shape of a path: the tree of who waited for whom, and where nothing ran beside it. */

#include "commands/why/why.h"
#include "report/ranking.h"

#define TREE_SCREENFUL 30
#define SERIAL_SCREENFUL 20
#define MAX_INDENT 16

struct branch {
	int64_t own[WKL_PATH_STATE_COUNT];
	/** Places among the waits, 0 for none. Siblings go by falling total. */
	uint32_t first_child, next_sibling;
};

/* The longest first; a waiter comes before those that it waited for even if they tie. */
static int compare_totals(const void *left, const void *right, void *context)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct wkl_path_wait *waits = context;

	return WKL_COMPARE(waits[b].total, waits[a].total) ?: WKL_COMPARE(a, b);
}

/* Links the @p top longest waits, which form a tree of their own. Returns how many are left out. */
static size_t link_branches(const struct wkl_why *why, uint32_t *order, size_t top,
			    struct branch *branches)
{
	const struct wkl_path *path = &why->path;
	size_t count = path->waits.count;

	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_totals, path->waits.items);
	while (count > 1 &&
	       (!path->waits.items[order[count - 1]].total ||
		wkl_is_negligible(wkl_why_share(why, path->waits.items[order[count - 1]].total),
				  path->waits.count, why->options->top, why->run->sink)))
		count--;
	for (size_t i = MIN(top, count) - 1; i > 0; i--) {
		struct branch *waiter = &branches[path->waits.items[order[i]].waiter];

		branches[order[i]].next_sibling = waiter->first_child;
		waiter->first_child = order[i];
	}
	return count - MIN(top, count);
}

enum {
	TREE_COLUMNS = 12,
	LOCATION_COLUMNS = 6
};

static void fill_location(union wkl_cell *cells, const struct wkl_heaviest *stacks, uint32_t wait)
{
	const struct wkl_resolved_stack *resolved = wkl_heaviest_stack(stacks, wait);

	cells[0].text = resolved->call;
	cells[1].text = resolved->function;
	cells[2].text = resolved->words;
}

static void write_branch(struct wkl_why *why, uint32_t place, const struct branch *branch)
{
	const struct wkl_path_wait *wait = &why->path.waits.items[place];
	const struct wkl_graph_thread *waiter =
		&why->graph->threads[why->path.waits.items[wait->waiter].thread];
	struct wkl_sink *sink = why->run->sink;
	union wkl_cell *row = wkl_sink_row(sink);
	enum wkl_path_state longest = WKL_PATH_UNKNOWN;
	int64_t own = 0;

	for (enum wkl_path_state state = 0; state < WKL_PATH_STATE_COUNT; state++) {
		own += branch->own[state];
		longest = branch->own[state] > branch->own[longest] ? state : longest;
	}
	row[0].real = wkl_why_share(why, wait->total);
	row[1].integer = wait->total;
	row[2].integer = own;
	row[3].text = own ? wkl_sink_text(sink, wkl_path_state_name(longest)) : NULL;
	row[4].integer = wait->depth;
	wkl_why_fill_identity(row + 5, why->graph, WKL_BY_THREAD, wait->thread);
	row[9].text = place ? waiter->host_name : NULL;
	row[10].integer = place ? waiter->tid : WKL_ABSENT;
	row[11].text = NULL;
	if (why->annotations.has_locations) {
		fill_location(row + TREE_COLUMNS, &why->annotations.waiters, place);
		fill_location(row + TREE_COLUMNS + LOCATION_COLUMNS / 2, &why->annotations.wakers,
			      place);
	}
	if (sink->for_people && wait->depth > MAX_INDENT)
		row[11].text = wkl_sink_printf(sink, "%*s[%u] %s", 2 * MAX_INDENT, "", wait->depth,
					       wkl_who(why->graph, wait->thread).text);
	else if (sink->for_people)
		row[11].text = wkl_sink_printf(sink, "%*s%s", 2 * (int)wait->depth, "",
					       wkl_who(why->graph, wait->thread).text);
}

struct wkl_error *wkl_why_write_tree(struct wkl_why *why)
{
	static const struct wkl_column columns[] = {
		{ "share_pct", "Share", WKL_COLUMN_PERCENT, 7 },
		{ "total_ns", "Total", WKL_COLUMN_DURATION },
		{ "own_ns", "Own", WKL_COLUMN_DURATION },
		{ "own_state", "Mostly", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "depth", NULL, WKL_COLUMN_INTEGER },
		WKL_UNTITLED_HOST_COLUMN("host"),
		{ "pid", NULL, WKL_COLUMN_INTEGER },
		{ "tid", NULL, WKL_COLUMN_INTEGER },
		{ "comm", NULL, WKL_COLUMN_TEXT },
		WKL_UNTITLED_HOST_COLUMN("waiter_host"),
		{ "waiter_tid", NULL, WKL_COLUMN_INTEGER },
		{ NULL, "Thread, under its waiter", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "waiter_syscall", NULL, WKL_COLUMN_TEXT },
		{ "waiter_function", NULL, WKL_COLUMN_TEXT },
		{ NULL, "Waiter slept in", WKL_COLUMN_TEXT, .left_aligned = true, .expendable = 1 },
		{ "waker_syscall", NULL, WKL_COLUMN_TEXT },
		{ "waker_function", NULL, WKL_COLUMN_TEXT },
		{ NULL, "Woken from", WKL_COLUMN_TEXT, .left_aligned = true, .expendable = 2 },
	};
	const struct wkl_path *path = &why->path;
	struct wkl_sink *sink = why->run->sink;
	g_autofree struct branch *branches = wkl_try_new0(struct branch, path->waits.count);
	g_autofree uint32_t *order = wkl_try_new(uint32_t, path->waits.count);

	WKL_TRY_ALLOC(branches && order);
	WKL_FOR_EACH (segment, &path->segments)
		branches[segment->wait].own[segment->state] += segment->end - segment->start;

	size_t hidden = link_branches(
		why, order, wkl_top_rows(why->options->top, TREE_SCREENFUL, sink), branches);
	uint32_t place = 0;

	WKL_TRY(wkl_sink_begin(
		sink,
		&(struct wkl_table){ .name = "tree",
				     .columns = columns,
				     .column_count = TREE_COLUMNS + (why->annotations.has_locations
									     ? LOCATION_COLUMNS
									     : 0) }));
	do {
		write_branch(why, place, &branches[place]);
		if (branches[place].first_child) {
			place = branches[place].first_child;
			continue;
		}
		while (place && !branches[place].next_sibling)
			place = path->waits.items[place].waiter;
		place = branches[place].next_sibling;
	} while (place);
	WKL_TRY(wkl_sink_end(sink));
	wkl_say_left_out(sink, hidden, "shorter wait");
	return NULL;
}

enum serial_column {
	START,
	END,
	DURATION,
	SHARE,
	HOST,
	PID,
	TID,
	COMM,
	STATE,
	SERIAL_COLUMNS
};

struct wkl_error *wkl_why_write_serial(struct wkl_why *why)
{
	static const struct wkl_column columns[SERIAL_COLUMNS] = {
		{ "start_ns", "Start", WKL_COLUMN_TIME },
		{ "end_ns", "End", WKL_COLUMN_TIME, .expendable = 1 },
		{ "duration_ns", "Time", WKL_COLUMN_DURATION },
		{ "share_pct", "Share", WKL_COLUMN_PERCENT },
		WKL_HOST_COLUMN,
		{ "pid", NULL, WKL_COLUMN_INTEGER },
		{ "tid", "TID", WKL_COLUMN_INTEGER, .heading = "The path is mostly in" },
		{ "comm", "Comm", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "state", "State", WKL_COLUMN_TEXT, .left_aligned = true },
	};
	WKL_AUTO_CLEAR(wkl_ranking)
	struct wkl_ranking ranking = {
		.table = { .name = "serial", .columns = columns, .column_count = SERIAL_COLUMNS }
	};
	struct wkl_sink *sink = why->run->sink;
	int64_t serial = 0;
	size_t telling = 0;

	if (why->graph->per_task)
		return wkl_error_new("%s: only some tasks were recorded, so it does not show what "
				     "ran beside them; record the whole system",
				     wkl_run_trace_name(why->run));
	WKL_FOR_EACH (stretch, &why->serial.stretches) {
		union wkl_cell *row = wkl_ranking_add(&ranking);

		WKL_TRY_ALLOC(row && (row[STATE].text = wkl_texts_intern(
					      &why->texts, wkl_path_state_name(stretch->state),
					      SIZE_MAX)));
		row[START].integer = stretch->window.from;
		row[END].integer = stretch->window.to;
		row[DURATION].integer = stretch->window.to - stretch->window.from;
		row[SHARE].real = wkl_why_share(why, row[DURATION].integer);
		wkl_why_fill_identity(row + HOST, why->graph, WKL_BY_THREAD, stretch->thread);
		serial += row[DURATION].integer;
		telling += !wkl_is_negligible(row[SHARE].real, why->serial.stretches.count,
					      why->options->top, sink);
	}
	if (!serial && sink->for_people) {
		wkl_sink_say(sink, "Other threads ran beside the path of %s throughout%s.",
			     wkl_who(why->graph, why->path.thread).text,
			     why->run->missing ? ", as far as the trace shows" : "");
		return NULL;
	}
	wkl_sink_say(sink, "Nothing ran beside the path of %s for %s (%.0f%%) of %s.",
		     wkl_who(why->graph, why->path.thread).text, wkl_duration_words(serial).text,
		     wkl_why_share(why, serial), wkl_duration_words(wkl_why_length(why)).text);
	if (!telling && sink->for_people)
		return NULL;
	wkl_sink_blank_line(sink);

	size_t shown = MIN(telling, wkl_top_rows(why->options->top, SERIAL_SCREENFUL, sink));

	WKL_TRY(wkl_ranking_write(&ranking, DURATION, 0, shown, sink));
	wkl_say_left_out(sink, ranking.count - shown, "shorter row");
	return NULL;
}
