/* wakeline why --span: sets the paths of the slowest spans beside those of typical ones. */

#include "analysis/spans.h"
#include "base/map.h"
#include "commands/why/why.h"
#include "graph/rule_layers.h"
#include "report/ranking.h"

#define SCREENFUL 10
/* More typical spans than this would hardly move their mean. */
#define MAX_TYPICAL 1000
#define WHOLE (100 * WKL_MILLISECOND)

enum group {
	SLOW,
	TYPICAL
};

/** One thread, or those that share its row, in one state. */
struct share {
	uint32_t representative;
	enum wkl_path_state state;
	/** By group, over all its spans. */
	double totals[2];
	/** The detail that has the most time in the slow spans, and that time. */
	struct wkl_detail detail;
	double detail_total;
	/** If it is runnable: those of the slow spans. */
	WKL_ARRAY(struct wkl_queueing) queueings;
};

struct comparison {
	struct wkl_why *why;
	/** Those that are compared, and some others, of `span_count` in all. */
	struct wkl_spans spans;
	size_t span_count;
	WKL_ARRAY(struct share) shares;
	WKL_ARRAY(double) detail_totals;
	/** To 1 + a place in those two. */
	struct wkl_map share_places, detail_places;
	/* By group. */
	size_t counts[2];
	double totals[2];
	/** Of the slow spans; only whether a state has any time is used. */
	int64_t states[WKL_PATH_STATE_COUNT];
};

static void comparison_clear(struct comparison *comparison)
{
	wkl_spans_clear(&comparison->spans);
	WKL_FOR_EACH (share, &comparison->shares)
		wkl_array_clear(&share->queueings);
	wkl_array_clear(&comparison->shares);
	wkl_array_clear(&comparison->detail_totals);
	wkl_map_clear(&comparison->share_places);
	wkl_map_clear(&comparison->detail_places);
	*comparison = (struct comparison){ comparison->why };
}

struct wkl_error *wkl_why_count_slowest(const char *text, size_t spans, size_t *count)
{
	const char *rest = text = text ?: "1%";
	int64_t share;
	guint64 number;

	if (g_ascii_string_to_unsigned(text, 10, 1, SIZE_MAX, &number, NULL)) {
		*count = MIN(number, spans);
		return NULL;
	}
	if (!wkl_parse_decimal(&rest, WHOLE / 100, &share) || strcmp(rest, "%") != 0 || !share ||
	    share > WHOLE)
		return wkl_error_usage("--slowest '%s': give a number of spans, such as 10, or a "
				       "share of them, such as 1%%",
				       text);
	*count = (spans * share + WHOLE - 1) / WHOLE;
	return NULL;
}

static bool add_detail(struct comparison *comparison, uint32_t share_place, uint32_t text,
		       double length)
{
	struct share *share = &comparison->shares.items[share_place - 1];
	uint64_t key = (uint64_t)share_place << 32 | text;
	uint32_t place = wkl_map_get(&comparison->detail_places, key);

	if (!place && !(wkl_array_append(&comparison->detail_totals, 0) &&
			wkl_map_put(&comparison->detail_places, key,
				    place = comparison->detail_totals.count)))
		return false;
	if ((comparison->detail_totals.items[place - 1] += length) > share->detail_total) {
		share->detail_total = comparison->detail_totals.items[place - 1];
		share->detail.text = text;
	}
	return true;
}

static bool add_segment(struct comparison *comparison, enum group group, size_t index)
{
	const struct wkl_why *why = comparison->why;
	const struct wkl_segment *segment = &why->path.segments.items[index];
	enum wkl_why_by by = why->options->by;
	uint64_t key = wkl_why_group_key(why->graph, by, segment->thread) * WKL_PATH_STATE_COUNT +
		       segment->state;
	uint32_t place = wkl_map_get(&comparison->share_places, key);
	double length = (double)(segment->end - segment->start);

	if (!place &&
	    !(wkl_array_append(
		      &comparison->shares,
		      (struct share){ wkl_why_group_representative(why->graph, by, segment->thread),
				      segment->state }) &&
	      wkl_map_put(&comparison->share_places, key, place = comparison->shares.count)))
		return false;
	comparison->shares.items[place - 1].totals[group] += length;
	if (group == TYPICAL)
		return true;
	comparison->states[segment->state] = 1;
	if (segment->state == WKL_PATH_RUNNABLE)
		return wkl_array_append(&comparison->shares.items[place - 1].queueings,
					wkl_segment_queueing(segment));
	return add_detail(comparison, place, segment->detail, length);
}

static struct wkl_error *find_holders(struct comparison *comparison)
{
	WKL_AUTO_CLEAR(wkl_holder_finder)
	struct wkl_holder_finder finder = wkl_graph_holder_finder(comparison->why->graph);
	WKL_AUTO_CLEAR(wkl_holds) struct wkl_holds holds = { 0 };

	WKL_FOR_EACH (share, &comparison->shares) {
		if (!share->queueings.count)
			continue;
		wkl_holds_empty(&holds);
		WKL_TRY_ALLOC(wkl_find_holds(&finder, share->queueings.items,
					     share->queueings.count, &holds));
		share->detail.hold = wkl_holds_longest(&holds);
		share->detail_total = (double)share->detail.hold.time;
	}
	return NULL;
}

/* A span's path goes back from where it ended; if that is no thread, from where it began. */
static uint32_t thread_of(const struct wkl_span *span)
{
	if (wkl_object_kind(span->last) == WKL_OBJECT_THREAD && span->last != WKL_IDLE)
		return span->last;
	return wkl_object_kind(span->first) == WKL_OBJECT_THREAD ? span->first : WKL_IDLE;
}

static struct wkl_error *add_span(struct comparison *comparison, enum group group,
				  const struct wkl_span *span)
{
	struct wkl_why *why = comparison->why;

	comparison->counts[group]++;
	comparison->totals[group] += (double)wkl_span_duration(span);
	WKL_TRY(wkl_path_walk(why->graph, thread_of(span), span->start, span->end, why->walk,
			      &why->path));
	for (size_t i = 0; i < why->path.segments.count; i++)
		WKL_TRY_ALLOC(add_segment(comparison, group, i));
	return NULL;
}

/* The typical spans are the middle half, by duration, of those that are not among the slowest. */
static struct wkl_error *compare(void *context, struct wkl_graph *graph)
{
	struct comparison *comparison = context;
	struct wkl_why *why = comparison->why;
	const struct wkl_why_options *options = why->options;
	size_t slow = 0;

	comparison_clear(comparison);
	why->graph = graph;
	WKL_TRY(wkl_why_check_grouping(why->run, graph));
	why->walk = options->walk == WKL_NOT_GIVEN ? WKL_WALK_WAIT : (enum wkl_walk)options->walk;
	WKL_TRY(wkl_spans_find(&comparison->spans, why->run, graph, options->span));

	size_t count = comparison->span_count = comparison->spans.list.count;

	if (!count)
		return wkl_error_new("%s: there is no '%s' span here to explain",
				     wkl_run_trace_name(why->run), options->span);
	WKL_TRY(wkl_why_count_slowest(options->slowest, count, &slow));

	size_t quarter = (count - slow) / 4, middle = count - slow - 2 * quarter,
	       taken = MIN(middle, MAX_TYPICAL);
	g_autofree size_t *ranks = g_try_new(size_t, slow + taken);

	WKL_TRY_ALLOC(ranks);
	for (size_t i = 0; i < slow; i++)
		ranks[i] = i;
	for (size_t i = 0; i < taken; i++)
		ranks[slow + i] = slow + quarter + (2 * i + 1) * middle / (2 * taken);
	WKL_TRY(wkl_spans_keep_ranks(&comparison->spans, ranks, slow + taken));
	for (size_t i = 0; i < slow + taken; i++)
		WKL_TRY(add_span(comparison, i < slow ? SLOW : TYPICAL,
				 &comparison->spans.list.items[ranks[i]]));
	return find_holders(comparison);
}

static int64_t mean(const struct comparison *comparison, const double *totals, enum group group)
{
	return comparison->counts[group]
		       ? llround(totals[group] / (double)comparison->counts[group])
		       : 0;
}

static int64_t excess(const struct comparison *comparison, const double *totals)
{
	return mean(comparison, totals, SLOW) - mean(comparison, totals, TYPICAL);
}

/* A new string, or NULL. */
static char *describe(const struct comparison *comparison, const struct share *share)
{
	if (!share->totals[SLOW])
		return NULL;

	g_autofree char *words = wkl_why_describe(comparison->why, share->state, &share->detail);
	double percent = 100 * share->detail_total / share->totals[SLOW];

	if (!words || percent >= 95)
		return g_steal_pointer(&words);
	return g_strdup_printf("%s (%.0f%% of this)", words, percent);
}

static void say_verdict(const struct comparison *comparison)
{
	const struct wkl_why *why = comparison->why;
	const struct share *largest = NULL;
	int64_t extra = excess(comparison, comparison->totals);
	g_autoptr(GString) words = g_string_new("The ");

	if (comparison->counts[SLOW] > 1)
		g_string_append_printf(words, "%zu ", comparison->counts[SLOW]);
	g_string_append_printf(words, "slowest of %zu '%s' span%s took %s%s",
			       comparison->span_count, why->options->span,
			       comparison->span_count == 1 ? "" : "s",
			       wkl_duration_words(mean(comparison, comparison->totals, SLOW)).text,
			       comparison->counts[SLOW] > 1 ? " on average" : "");
	if (comparison->counts[TYPICAL])
		g_string_append_printf(
			words, ", and a typical one %s",
			wkl_duration_words(mean(comparison, comparison->totals, TYPICAL)).text);
	wkl_sink_say(why->run->sink, "%s.", words->str);
	WKL_FOR_EACH (share, &comparison->shares)
		if (!largest ||
		    excess(comparison, share->totals) > excess(comparison, largest->totals))
			largest = share;
	if (largest && extra > 0) {
		g_autofree char *detail = largest->detail_total * 2 >= largest->totals[SLOW]
						  ? describe(comparison, largest)
						  : NULL;

		wkl_sink_say(why->run->sink, "The largest part of %s, %s (%.0f%%), is %s %s%s%s.",
			     comparison->counts[TYPICAL] ? "the difference" : "that",
			     wkl_duration_words(excess(comparison, largest->totals)).text,
			     wkl_percent(excess(comparison, largest->totals), extra),
			     wkl_why_group_words(why, largest->representative).text,
			     wkl_why_activity(largest->state), detail ? ": " : "", detail ?: "");
	}
	wkl_sink_blank_line(why->run->sink);
}

static void say_next_steps(const struct comparison *comparison, size_t hidden_rows)
{
	const struct wkl_why *why = comparison->why;
	const struct wkl_span *slowest = comparison->spans.list.items;
	struct wkl_sink *sink = why->run->sink;
	uint32_t thread = thread_of(slowest);

	if (thread != slowest->first && !wkl_graph_rules_of_kind(why->graph, WKL_RULE_CAUSE))
		wkl_why_tell(why->run, "this span ends in another thread than it begins in; if the "
				       "work passes through a queue, a 'cause' rule lets the path "
				       "follow it");
	if (hidden_rows)
		wkl_sink_say(sink, "%zu more rows are left out: --top 0 shows them.", hidden_rows);
	if (thread != WKL_IDLE)
		wkl_sink_say(sink,
			     "For the slowest alone, put --thread %s --time-limit %s:%s in "
			     "place of --span.",
			     wkl_thread_id_words(&why->graph->threads[thread]).text,
			     wkl_time_words(slowest->start).text,
			     wkl_time_words(slowest->end).text);
}

enum column {
	SHARE,
	EXTRA,
	SLOW_TIME,
	TYPICAL_TIME,
	HOST,
	PID,
	TID,
	COMM,
	WHO,
	STATE,
	DETAIL,
	COLUMN_COUNT
};

static struct wkl_error *add_row(const struct comparison *comparison, const struct share *share,
				 struct wkl_ranking *ranking)
{
	struct wkl_why *why = comparison->why;
	g_autofree char *detail = describe(comparison, share);
	int64_t extra = excess(comparison, comparison->totals);
	union wkl_cell *row = wkl_ranking_add(ranking);

	WKL_TRY_ALLOC(row);
	row[EXTRA].integer = excess(comparison, share->totals);
	row[SHARE].real = extra > 0 ? wkl_percent(row[EXTRA].integer, extra) : NAN;
	row[SLOW_TIME].integer = mean(comparison, share->totals, SLOW);
	if (comparison->counts[TYPICAL])
		row[TYPICAL_TIME].integer = mean(comparison, share->totals, TYPICAL);
	return wkl_why_fill_row(why, row + HOST, share->representative, share->state, detail);
}

static struct wkl_error *show(void *context, struct wkl_graph *graph)
{
	static const struct wkl_column columns[COLUMN_COUNT] = {
		{ "share_pct", "Share", WKL_COLUMN_PERCENT, 7 },
		{ "extra_ns", "Extra", WKL_COLUMN_DURATION },
		{ "slow_ns", "Slowest", WKL_COLUMN_DURATION },
		{ "typical_ns", "Typical", WKL_COLUMN_DURATION },
		WKL_UNTITLED_HOST_COLUMN("host"),
		{ "pid", NULL, WKL_COLUMN_INTEGER },
		{ "tid", NULL, WKL_COLUMN_INTEGER },
		{ "comm", NULL, WKL_COLUMN_TEXT },
		{ NULL, "Who", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "state", "State", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "detail", "Detail", WKL_COLUMN_TEXT, .left_aligned = true },
	};
	const struct comparison *comparison = context;
	struct wkl_run *run = comparison->why->run;
	WKL_AUTO_CLEAR(wkl_ranking)
	struct wkl_ranking ranking = { { "difference", columns, COLUMN_COUNT } };
	size_t top = wkl_top_rows(comparison->why->options->top, SCREENFUL, run->sink);

	WKL_FOR_EACH (share, &comparison->shares)
		WKL_TRY(add_row(comparison, share, &ranking));
	say_verdict(comparison);
	WKL_TRY(wkl_ranking_write(&ranking, EXTRA, 0, top, run->sink));
	wkl_sink_blank_line(run->sink);
	wkl_why_say_limits(run, graph, comparison->states);
	say_next_steps(comparison, ranking.count - MIN(top, ranking.count));
	return NULL;
}

struct wkl_error *wkl_why_explain_span(struct wkl_why *why)
{
	WKL_AUTO_CLEAR(comparison) struct comparison comparison = { why };

	return wkl_run_with_graph(why->run, WKL_TIMELINES | WKL_RULE_LAYERS, compare, show,
				  &comparison);
}
