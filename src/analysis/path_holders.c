/* Who held the CPUs that a path queued for: by segment, by row, and in waits that moved. */

#include "commands/why/why.h"
#include "report/holder_words.h"

/* In percent of the window: what is worth a sentence. */
#define NOTABLE 10

void wkl_why_holders_clear(struct wkl_why_holders *holders)
{
	wkl_array_clear(&holders->longest);
	WKL_FOR_EACH (row, &holders->rows)
		wkl_holds_clear(row);
	wkl_array_clear(&holders->rows);
	wkl_map_clear(&holders->rows_by_key);
	wkl_holds_clear(&holders->moved);
}

static struct wkl_holds *find_row(struct wkl_why *why, uint32_t thread)
{
	struct wkl_why_holders *holders = &why->holders;
	uint64_t key = wkl_why_group_key(why->graph, why->options->by, thread);
	uint32_t place = wkl_map_get(&holders->rows_by_key, key);

	if (!place && !(wkl_array_append(&holders->rows, (struct wkl_holds){ 0 }) &&
			wkl_map_put(&holders->rows_by_key, key, place = holders->rows.count)))
		return NULL;
	return &holders->rows.items[place - 1];
}

struct wkl_hold wkl_why_row_holder(struct wkl_why *why, uint32_t thread)
{
	uint32_t place = wkl_map_get(&why->holders.rows_by_key,
				     wkl_why_group_key(why->graph, why->options->by, thread));

	return place ? wkl_holds_longest(&why->holders.rows.items[place - 1])
		     : (struct wkl_hold){ .kind = WKL_HOLD_UNKNOWN };
}

static bool is_move(const struct wkl_segment *from, const struct wkl_segment *to)
{
	return from->state == WKL_PATH_RUNNABLE && to->state == WKL_PATH_RUNNABLE &&
	       from->thread == to->thread && from->cpu != to->cpu;
}

static bool is_in_own_moved_wait(const struct wkl_why *why, size_t index)
{
	const struct wkl_segment *segment = &why->path.segments.items[index];

	return segment->thread == why->thread &&
	       ((index && is_move(segment - 1, segment)) ||
		(index + 1 < why->path.segments.count && is_move(segment, segment + 1)));
}

struct wkl_error *wkl_why_find_holders(struct wkl_why *why)
{
	WKL_AUTO_CLEAR(wkl_holder_finder)
	struct wkl_holder_finder finder = wkl_graph_holder_finder(why->graph);
	WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds holds = { 0 };
	struct wkl_why_holders *holders = &why->holders;

	wkl_why_holders_clear(holders);
	WKL_TRY_ALLOC(wkl_array_extend(&holders->longest, why->path.segments.count));
	// Backwards, which is the way that timelines read fastest.
	for (size_t i = why->path.segments.count; i--;) {
		const struct wkl_segment *segment = &why->path.segments.items[i];

		if (segment->state != WKL_PATH_RUNNABLE)
			continue;

		struct wkl_queueing queueing = wkl_segment_queueing(segment);
		struct wkl_holds *row = find_row(why, segment->thread);
		bool moved = is_in_own_moved_wait(why, i);

		wkl_holds_empty(&holds);
		WKL_TRY_ALLOC(row && wkl_find_holds(&finder, &queueing, 1, &holds));
		holders->longest.items[i] = wkl_holds_longest(&holds);
		WKL_FOR_EACH (hold, &holds.list)
			WKL_TRY_ALLOC(wkl_holds_add(row, *hold) &&
				      (!moved || wkl_holds_add(&holders->moved, *hold)));
	}
	return NULL;
}

/* A new string. */
static char *holder_words(const struct wkl_why *why, struct wkl_hold longest)
{
	g_autoptr(GString) words = g_string_new(NULL);
	int64_t there = 0;

	WKL_FOR_EACH (hold, &why->holders.moved.list)
		there +=
			hold->thread == longest.thread && hold->cpu == longest.cpu ? hold->time : 0;
	g_string_printf(words, "; %s held them longest, for %s",
			wkl_who_as(why->graph, longest.thread, longest.name).text,
			wkl_duration_words(longest.time).text);
	if (there < longest.time)
		g_string_append_printf(words, " (%s of it on CPU %d)",
				       wkl_duration_words(there).text,
				       wkl_host_cpu(&why->graph->hosts, longest.cpu));
	return g_strdup(words->str);
}

void wkl_why_say_moves(struct wkl_why *why)
{
	struct wkl_holds *moved = &why->holders.moved;
	struct wkl_hold longest = wkl_holds_longest(moved);
	int64_t queued = 0;

	WKL_FOR_EACH (hold, &moved->list)
		queued += hold->time;
	if (wkl_percent(queued, why->to - why->from) < NOTABLE)
		return;

	g_autofree char *queues = wkl_queue_words(moved, &why->graph->hosts);
	g_autofree char *holder =
		longest.kind == WKL_HOLD_THREAD ? holder_words(why, longest) : NULL;

	if (queues)
		wkl_sink_say(why->run->sink, "In waits that moved between CPUs, it queued on %s%s.",
			     queues, holder ?: "");
}
