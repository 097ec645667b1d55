/* The shape of a path: the tree of who waited for whom, and where nothing ran beside it. */

#include "commands/why/why.h"
#include "report/ranking.h"

#define TREE_SCREENFUL 30
#define SERIAL_SCREENFUL 20
#define MAX_INDENT 16
/* A slice is serial if all other threads together use less than this share of one CPU. */
#define SERIAL_PERCENT 25

int64_t *wkl_why_sum_waits(const struct wkl_path *path)
{
	int64_t *totals = g_try_new0(int64_t, path->waits.count);

	if (!totals)
		return NULL;
	WKL_FOR_EACH (segment, &path->segments)
		totals[segment->wait] += segment->end - segment->start;
	for (size_t i = path->waits.count - 1; i > 0; i--)
		totals[path->waits.items[i].waiter] += totals[i];
	return totals;
}

struct branch {
	int64_t own[WKL_PATH_STATE_COUNT];
	/** Places among the waits, 0 for none. Siblings go by falling total. */
	uint32_t first_child, next_sibling;
};

/* The longest first; a waiter comes before those that it waited for even if they tie. */
static int compare_totals(const void *left, const void *right, void *context)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const int64_t *totals = context;

	return WKL_COMPARE(totals[b], totals[a]) ?: WKL_COMPARE(a, b);
}

/* Links the @p top longest waits, which form a tree of their own. Returns how many are left out. */
static size_t link_branches(const struct wkl_path *path, int64_t *totals, uint32_t *order,
			    size_t top, struct branch *branches)
{
	size_t count = path->waits.count;

	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_totals, totals);
	while (count > 1 && !totals[order[count - 1]])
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

static void fill_location(union wkl_cell *cells, const struct wkl_stack_tally *poll, uint32_t wait)
{
	const struct wkl_resolved_stack *resolved = wkl_stack_tally_heaviest(poll, wait).resolved;

	cells[0].text = resolved->call;
	cells[1].text = resolved->function;
	cells[2].text = resolved->words;
}

static void write_branch(struct wkl_why *why, uint32_t place, int64_t total,
			 const struct branch *branch)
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
	row[0].real = wkl_percent(total, why->to - why->from);
	row[1].integer = total;
	row[2].integer = own;
	row[3].text = own ? wkl_sink_text(sink, wkl_path_state_name(longest)) : NULL;
	row[4].integer = wait->depth;
	wkl_why_fill_identity(row + 5, why->graph, WKL_WHY_BY_THREAD, wait->thread);
	row[9].text = place ? waiter->host_name : NULL;
	row[10].integer = place ? waiter->tid : WKL_ABSENT;
	row[11].text = NULL;
	if (why->annotated.has_locations) {
		fill_location(row + TREE_COLUMNS, &why->annotated.waiters, place);
		fill_location(row + TREE_COLUMNS + LOCATION_COLUMNS / 2, &why->annotated.wakers,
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
		{ NULL, "Thread, under the one that waited for it", WKL_COLUMN_TEXT,
		  .left_aligned = true },
		{ "waiter_syscall", NULL, WKL_COLUMN_TEXT },
		{ "waiter_function", NULL, WKL_COLUMN_TEXT },
		{ NULL, "That one slept in", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "waker_syscall", NULL, WKL_COLUMN_TEXT },
		{ "waker_function", NULL, WKL_COLUMN_TEXT },
		{ NULL, "Woken from", WKL_COLUMN_TEXT, .left_aligned = true },
	};
	const struct wkl_path *path = &why->path;
	struct wkl_sink *sink = why->run->sink;
	g_autofree int64_t *totals = wkl_why_sum_waits(path);
	g_autofree struct branch *branches = g_try_new0(struct branch, path->waits.count);
	g_autofree uint32_t *order = g_try_new(uint32_t, path->waits.count);

	WKL_TRY_ALLOC(totals && branches && order);
	WKL_FOR_EACH (segment, &path->segments)
		branches[segment->wait].own[segment->state] += segment->end - segment->start;

	size_t hidden =
		link_branches(path, totals, order,
			      wkl_top_rows(why->options->top, TREE_SCREENFUL, sink), branches);
	uint32_t place = 0;

	WKL_TRY(wkl_sink_begin(
		sink,
		&(struct wkl_table){
			"tree", columns,
			TREE_COLUMNS + (why->annotated.has_locations ? LOCATION_COLUMNS : 0) }));
	do {
		write_branch(why, place, totals[place], &branches[place]);
		if (branches[place].first_child) {
			place = branches[place].first_child;
			continue;
		}
		while (place && !branches[place].next_sibling)
			place = path->waits.items[place].waiter;
		place = branches[place].next_sibling;
	} while (place);
	WKL_TRY(wkl_sink_end(sink));
	if (hidden)
		wkl_sink_say(sink, "%zu shorter waits are left out; --top 0 shows them.", hidden);
	return NULL;
}

static int64_t slice_width(const struct wkl_why *why)
{
	return (why->to - why->from + WKL_WHY_SLICES - 1) / WKL_WHY_SLICES;
}

static int64_t slice_start(const struct wkl_why *why, size_t slice)
{
	int64_t start = why->from + (int64_t)slice * slice_width(why);

	return MIN(start, why->to);
}

/* Adds the time from @p start to @p end, times @p sign, to the slices that it lies in. */
static void add_to_slices(struct wkl_why *why, int64_t start, int64_t end, int sign)
{
	int64_t width = slice_width(why);

	start = MAX(start, why->from) - why->from;
	end = MIN(end, why->to) - why->from;
	for (int64_t slice = start / width; start < end; start = ++slice * width)
		why->busy[slice] += sign * (MIN(end, (slice + 1) * width) - start);
}

void wkl_why_measure_busy(struct wkl_why *why)
{
	const struct wkl_cpu_slice *slice;

	memset(why->busy, 0, sizeof(why->busy));
	for (int cpu = 0; cpu < (int)why->graph->cpu_count; cpu++) {
		// A CPU with no events at all was idle or offline.
		if (!wkl_graph_slice_before(why->graph, cpu, INT64_MAX))
			continue;
		// Any other is busy unless it is seen to be idle, which in a loss it is not.
		add_to_slices(why, why->from, why->to, 1);
		for (int64_t time = why->to;
		     time > why->from && (slice = wkl_graph_slice_before(why->graph, cpu, time));
		     time = slice->start)
			if (slice->thread == WKL_IDLE)
				add_to_slices(why, slice->start, slice->end, -1);
	}
	WKL_FOR_EACH (segment, &why->path.segments)
		if (segment->state != WKL_PATH_RUNNABLE && segment->cpu != WKL_NO_ID)
			add_to_slices(why, segment->start, segment->end, -1);
}

static bool is_serial(const struct wkl_why *why, size_t slice)
{
	int64_t length = slice_start(why, slice + 1) - slice_start(why, slice);

	return length && wkl_percent(why->busy[slice], length) < SERIAL_PERCENT;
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

struct tally {
	/** The stretch that `states` is about. */
	int64_t start;
	int64_t states[WKL_PATH_STATE_COUNT];
};

/* Names the thread and state with the most of the stretch. @p next is the first segment it can
 * reach. */
static struct wkl_error *fill_stretch(struct wkl_why *why, union wkl_cell *row,
				      struct wkl_window stretch, struct tally *tallies,
				      size_t *next)
{
	const struct wkl_segment *segments = why->path.segments.items, *best = &segments[*next];
	int64_t most = 0;

	while (segments[*next].end <= stretch.from)
		++*next;
	for (size_t i = *next; i < why->path.segments.count && segments[i].start < stretch.to;
	     i++) {
		struct tally *tally = &tallies[segments[i].thread];

		if (tally->start != stretch.from)
			*tally = (struct tally){ stretch.from };
		if ((tally->states[segments[i].state] +=
		     wkl_window_overlap(stretch, segments[i].start, segments[i].end)) > most) {
			most = tally->states[segments[i].state];
			best = &segments[i];
		}
	}
	row[START].integer = stretch.from;
	row[END].integer = stretch.to;
	row[DURATION].integer = stretch.to - stretch.from;
	row[SHARE].real = wkl_percent(stretch.to - stretch.from, why->to - why->from);
	wkl_why_fill_identity(row + HOST, why->graph, WKL_WHY_BY_THREAD, best->thread);
	WKL_TRY_ALLOC(row[STATE].text = wkl_texts_intern(
			      &why->texts, wkl_path_state_name(best->state), SIZE_MAX));
	return NULL;
}

struct wkl_error *wkl_why_write_serial(struct wkl_why *why)
{
	static const struct wkl_column columns[SERIAL_COLUMNS] = {
		{ "start_ns", "Start", WKL_COLUMN_TIME },
		{ "end_ns", "End", WKL_COLUMN_TIME },
		{ "duration_ns", "Time", WKL_COLUMN_DURATION },
		{ "share_pct", "Share", WKL_COLUMN_PERCENT },
		WKL_HOST_COLUMN,
		{ "pid", NULL, WKL_COLUMN_INTEGER },
		{ "tid", "TID", WKL_COLUMN_INTEGER, .heading = "The path is mostly in" },
		{ "comm", "Comm", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "state", "State", WKL_COLUMN_TEXT, .left_aligned = true },
	};
	WKL_AUTO_CLEAR(wkl_ranking)
	struct wkl_ranking ranking = { { "serial", columns, SERIAL_COLUMNS } };
	g_autofree struct tally *tallies = g_try_new0(struct tally, why->graph->thread_count);
	struct wkl_sink *sink = why->run->sink;
	int64_t serial = 0;
	size_t next = 0;

	WKL_TRY_ALLOC(tallies);
	if (why->graph->per_task)
		return wkl_error_new("%s: only some tasks were recorded, so it does not show what "
				     "ran beside them; record the whole system",
				     wkl_run_trace_name(why->run));
	for (size_t first = 0, end; first < WKL_WHY_SLICES; first = end + 1) {
		for (end = first; end < WKL_WHY_SLICES && is_serial(why, end);)
			end++;
		if (end == first)
			continue;

		union wkl_cell *row = wkl_ranking_add(&ranking);

		WKL_TRY_ALLOC(row);
		WKL_TRY(fill_stretch(
			why, row,
			(struct wkl_window){ slice_start(why, first), slice_start(why, end) },
			tallies, &next));
		serial += row[DURATION].integer;
	}
	if (!serial && sink->for_people) {
		wkl_sink_say(sink, "Other threads ran beside the path of %s throughout%s.",
			     wkl_who(why->graph, why->thread).text,
			     why->graph->missing ? ", as far as the trace shows" : "");
		return NULL;
	}
	wkl_sink_say(sink, "Nothing ran beside the path of %s for %s (%.0f%%) of %s.",
		     wkl_who(why->graph, why->thread).text, wkl_duration_words(serial).text,
		     wkl_percent(serial, why->to - why->from),
		     wkl_duration_words(why->to - why->from).text);
	wkl_sink_blank_line(sink);
	return wkl_ranking_write(&ranking, DURATION, 0,
				 wkl_top_rows(why->options->top, SERIAL_SCREENFUL, sink), sink);
}
