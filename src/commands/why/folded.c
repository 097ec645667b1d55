/* Folded stacks for flame graphs: of a path, or of all threads' own time. */

#include "commands/why/why.h"
#include "graph/annotations.h"
#include "report/ranking.h"

#include <inttypes.h>
#include <xxhash.h>

/* Of a longer chain of waits, only the first ones and the last thread are shown. */
#define MAX_WAITS 32

/** Time in one state with one stack, at the end of one chain. */
struct leaf {
	const struct wkl_resolved_stack *resolved;
	const char *state;
	uint32_t link, thread;
	int64_t total;
};

struct line {
	const struct wkl_text *stack;
	int64_t total;
};

struct folding {
	struct wkl_why *why;
	/** From a hash of all but its total to 1 + a leaf's place. */
	struct wkl_map places;
	WKL_ARRAY(struct leaf) leaves;
	/** By the index of the stack among `stacks`. */
	WKL_ARRAY(struct line) lines;
	struct wkl_texts stacks;
};

static void folding_clear(struct folding *folding)
{
	wkl_map_clear(&folding->places);
	wkl_array_clear(&folding->leaves);
	wkl_array_clear(&folding->lines);
	wkl_texts_clear(&folding->stacks);
}

static bool add_leaf(struct folding *folding, struct leaf leaf)
{
	uint64_t key = XXH3_64bits(&leaf, offsetof(struct leaf, total));
	uint32_t place = wkl_map_get(&folding->places, key);

	if (place)
		folding->leaves.items[place - 1].total += leaf.total;
	return place || wkl_find_or_append(&folding->leaves, &folding->places, key, leaf);
}

/* The format has no escapes: `;` ends a frame, a newline the stack, and a leading `#` hides it. */
static void add_frame(GString *stack, const char *name)
{
	if (stack->len)
		g_string_append_c(stack, ';');

	size_t start = stack->len;

	g_string_append(stack, *name ? name : "?");
	for (char *at = stack->str + start; *at; at++) {
		if (*at == ';')
			*at = ':';
		else if (g_ascii_iscntrl(*at) || (at == stack->str && strchr("# ", *at)))
			*at = '_';
	}
}

static void add_thread(const struct wkl_why *why, GString *stack, uint32_t thread,
		       const struct wkl_resolved_stack *resolved)
{
	add_frame(stack, wkl_why_group_words(
				 why->graph, why->options->by,
				 wkl_group_representative(why->graph, why->options->by, thread))
				 .text);
	for (uint32_t i = resolved->depth; i--;)
		add_frame(stack, resolved->frames[i].name->bytes);
	if (!resolved->depth && resolved->call)
		add_frame(stack, resolved->call->bytes);
}

/* Adds those who wait above a link, the path's own thread first. */
static void add_waiters(const struct wkl_why *why, GString *stack, uint32_t link)
{
	const struct wkl_chain_link *links = why->annotations.links.items;
	const struct wkl_path_wait *waits = why->path.waits.items;

	if (!link)
		return;
	add_waiters(why, stack, links[link].parent);
	add_thread(why, stack, waits[waits[links[link].wait].waiter].thread,
		   links[link].stacks.waiter);
}

WKL_DEFINE_ORDER(compare_lines, struct line, WKL_FALLING(total) ?: WKL_ALPHABETICAL(stack->bytes))

/* Leaves that read the same share a line. */
static struct wkl_error *make_lines(struct folding *folding)
{
	const struct wkl_why *why = folding->why;
	g_autoptr(GString) stack = g_string_new(NULL);

	WKL_FOR_EACH (leaf, &folding->leaves) {
		g_string_truncate(stack, 0);
		add_waiters(why, stack, leaf->link);
		if (leaf->link &&
		    why->path.waits.items[why->annotations.links.items[leaf->link].wait].thread !=
			    leaf->thread)
			add_frame(stack, "...");
		add_thread(why, stack, leaf->thread, leaf->resolved);
		g_string_append_printf(stack, ";[%s]", leaf->state);

		const struct wkl_text *text =
			wkl_texts_intern(&folding->stacks, stack->str, SIZE_MAX);

		WKL_TRY_ALLOC(text && wkl_array_extend(&folding->lines, text->index + 1));
		folding->lines.items[text->index].stack = text;
		folding->lines.items[text->index].total += leaf->total;
	}
	wkl_map_clear(&folding->places);
	folding->leaves.count = 0;
	return NULL;
}

static struct wkl_error *write_lines(struct folding *folding)
{
	static const struct wkl_column columns[] = {
		{ "stack", NULL, WKL_COLUMN_TEXT },
		{ "time_ns", NULL, WKL_COLUMN_DURATION },
	};
	struct wkl_sink *sink = folding->why->run->sink;

	wkl_array_sort(&folding->lines, compare_lines);

	const struct line *lines = folding->lines.items;
	size_t count =
		MIN(folding->lines.count, wkl_top_rows(folding->why->options->top, SIZE_MAX, sink));

	if (sink->for_people) {
		// A flame graph's tools read a stack from one line.
		sink->width = 0;
		for (size_t i = 0; i < count && !sink->error; i++)
			wkl_sink_say(sink, "%s %" PRId64, lines[i].stack->bytes, lines[i].total);
		return NULL;
	}
	WKL_TRY(WKL_SINK_BEGIN(sink, "folded", columns));
	for (size_t i = 0; i < count; i++) {
		union wkl_cell *row = wkl_sink_row(sink);

		row[0].text = lines[i].stack;
		row[1].integer = lines[i].total;
	}
	return wkl_sink_end(sink);
}

static void note_lack_of_stacks(const struct wkl_why *why)
{
	const struct wkl_annotations *annotations = wkl_graph_annotations(why->graph);

	if (!annotations || !annotations->has_stacks)
		wkl_run_note(
			why->run,
			"the trace has no call stacks, so these show no functions; record with "
			"'wakeline record'");
}

/* Each sample stands for its run up to the next one. */
static bool add_run(struct folding *folding, int64_t end, struct leaf leaf)
{
	for (int64_t start = end - leaf.total, time = end; time > start; time -= leaf.total) {
		struct wkl_activity activity =
			wkl_activity_before(&folding->why->waits, leaf.thread, time);

		leaf.resolved = activity.resolved;
		leaf.total = time - MAX(activity.start, start);
		if (!add_leaf(folding, leaf))
			return false;
	}
	return true;
}

static struct wkl_error *fold_path(void *context)
{
	struct folding *folding = context;
	struct wkl_why *why = folding->why;
	const struct wkl_chain_link *links = why->annotations.links.items;
	// For each link, the deepest above it that is shown.
	g_autofree uint32_t *shown = wkl_try_new(uint32_t, why->annotations.links.count);

	WKL_TRY_ALLOC(shown);
	for (uint32_t i = 0; i < why->annotations.links.count; i++)
		shown[i] = why->path.waits.items[links[i].wait].depth > MAX_WAITS
				   ? shown[links[i].parent]
				   : i;
	for (size_t i = 0; i < why->path.segments.count; i++) {
		const struct wkl_segment *segment = &why->path.segments.items[i];
		const struct wkl_segment_annotations *annotated =
			&why->annotations.segments.items[i];
		struct leaf leaf = { .resolved = annotated->resolved,
				     .state = wkl_path_state_name(segment->state),
				     .link = shown[annotated->link],
				     .thread = segment->thread,
				     .total = segment->end - segment->start };

		WKL_TRY_ALLOC(segment->state == WKL_PATH_RUNNING
				      ? add_run(folding, segment->end, leaf)
				      : add_leaf(folding, leaf));
	}
	return make_lines(folding);
}

static struct wkl_error *fold_paths(void *context, struct wkl_graph *graph)
{
	struct folding *folding = context;

	folding_clear(folding);
	return wkl_why_walk_paths(folding->why, graph, fold_path, folding);
}

static bool add_own_time(struct folding *folding, uint32_t thread)
{
	struct wkl_why *why = folding->why;
	struct wkl_window window = why->run->window;
	const struct wkl_thread_interval *interval;

	for (int64_t time = MIN(window.to, why->graph->end);
	     time > window.from &&
	     (interval = wkl_graph_interval_before(why->graph, thread, time));) {
		int64_t end = interval->end;
		struct leaf leaf = { .state = wkl_state_name(interval->state),
				     .thread = thread,
				     .total = wkl_window_overlap(window, interval->start, end) };

		time = interval->start;
		if (interval->state == WKL_STATE_RUNNING && why->options->all) {
			if (!add_run(folding, MIN(end, window.to), leaf))
				return false;
			continue;
		}
		if (interval->state < WKL_STATE_RUNNABLE || !leaf.total)
			continue;
		leaf.resolved =
			wkl_resolve_stacks_before(why->annotations.resolver, thread, end).waiter;
		if (!add_leaf(folding, leaf))
			return false;
	}
	wkl_graph_release_intervals(why->graph, thread);
	return true;
}

static struct wkl_error *fold_threads(void *context, struct wkl_graph *graph)
{
	struct folding *folding = context;
	struct wkl_why *why = folding->why;

	folding_clear(folding);
	WKL_TRY(wkl_why_begin(why, graph));
	if (why->options->all) {
		// Runs are read through the waits, but need none of them.
		g_autofree bool *none = wkl_try_new0(bool, graph->thread_count);

		WKL_TRY_ALLOC(none);
		WKL_TRY(wkl_waits_find(graph, why->annotations.resolver, none, &why->waits));
	}
	for (uint32_t thread = WKL_IDLE + 1; thread < graph->thread_count; thread++)
		if (wkl_is_selected(&why->run->selection, graph, thread))
			WKL_TRY_ALLOC(add_own_time(folding, thread));
	return make_lines(folding);
}

static struct wkl_error *show(void *context, G_GNUC_UNUSED struct wkl_graph *graph)
{
	struct folding *folding = context;
	struct wkl_why *why = folding->why;

	if (!folding->lines.count)
		wkl_run_note_empty_selection(why->run);
	note_lack_of_stacks(why);
	wkl_why_note_annotations(why);
	return write_lines(folding);
}

struct wkl_error *wkl_why_fold_paths(struct wkl_why *why)
{
	WKL_AUTO_CLEAR(folding) struct folding folding = { .why = why };

	return wkl_run_with_graph(why->run, WKL_TIMELINES | WKL_WITH_REQUESTS, fold_paths, show,
				  &folding);
}

struct wkl_error *wkl_why_fold_threads(struct wkl_why *why)
{
	WKL_AUTO_CLEAR(folding) struct folding folding = { .why = why };

	return wkl_run_with_graph(why->run, WKL_TIMELINES | WKL_WITH_REQUESTS, fold_threads, show,
				  &folding);
}
