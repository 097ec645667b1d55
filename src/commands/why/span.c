/* wakeline why --span: sets the paths of the slowest spans beside those of typical ones. */

#include "analysis/span_paths.h"
#include "commands/why/why.h"
#include "graph/rule_layers.h"
#include "report/ranking.h"

#define SCREENFUL 10
#define WHOLE (100 * WKL_MILLISECOND)

struct comparison {
	struct wkl_why *why;
	/** Those that are compared, and some others, of `span_count` in all. */
	struct wkl_spans spans;
	size_t span_count;
	struct wkl_span_comparison samples;
};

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

static struct wkl_error *compare(void *context, struct wkl_graph *graph)
{
	struct comparison *comparison = context;
	struct wkl_why *why = comparison->why;
	const struct wkl_why_options *options = why->options;
	struct wkl_span_choice choice = {
		.walk = options->walk == WKL_NOT_GIVEN ? WKL_WALK_WAIT : options->walk,
		.by = options->by,
	};

	WKL_TRY(wkl_why_begin(why, graph));
	WKL_TRY(wkl_run_find_spans(why->run, graph, options->span, &comparison->spans));
	if (!(comparison->span_count = comparison->spans.list.count))
		return wkl_error_new("%s: there is no '%s' span here to explain",
				     wkl_run_trace_name(why->run), options->span);
	WKL_TRY(wkl_why_count_slowest(options->slowest, comparison->span_count, &choice.slow));
	WKL_TRY(wkl_spans_compare(graph, why->annotations.resolver, &comparison->spans, &choice,
				  &why->causes, &why->summary, &comparison->samples));
	return wkl_path_causes_rank(&why->causes, &why->findings);
}

static int64_t mean(int64_t total, size_t count)
{
	return count ? llround((double)total / (double)count) : 0;
}

/* How much longer the slow spans take on average: in one row, or with NULL in all. */
static int64_t excess(const struct comparison *comparison, const struct wkl_path_row *row)
{
	struct wkl_span_sample slow = comparison->samples.slow,
			       typical = comparison->samples.typical;

	return mean(row ? row->time : slow.total, slow.count) -
	       mean(row ? row->baseline : typical.total, typical.count);
}

/* The finding with the most of the difference, and that part; NULL if none has any. */
static struct wkl_error *find_main_cause(const struct comparison *comparison,
					 const struct wkl_finding **finding, int64_t *most)
{
	const struct wkl_why *why = comparison->why;
	g_autofree int64_t *baselines = g_try_new0(int64_t, why->findings.list.count);

	WKL_TRY_ALLOC(baselines);
	WKL_FOR_EACH (reason, &why->causes.reasons)
		wkl_add_time(&baselines[reason->finding], reason->baseline);
	for (size_t i = 0; i < why->findings.list.count; i++) {
		int64_t extra =
			mean(why->findings.list.items[i].blocking, comparison->samples.slow.count) -
			mean(baselines[i], comparison->samples.typical.count);

		*finding = extra > *most ? &why->findings.list.items[i] : *finding;
		*most = MAX(*most, extra);
	}
	return NULL;
}

static void say_durations(const struct comparison *comparison)
{
	const struct wkl_why *why = comparison->why;
	struct wkl_span_sample slow = comparison->samples.slow,
			       typical = comparison->samples.typical;
	g_autoptr(GString) words = g_string_new("The ");

	if (slow.count > 1)
		g_string_append_printf(words, "%zu ", slow.count);
	g_string_append_printf(words, "slowest of %zu '%s' span%s took %s%s",
			       comparison->span_count, why->options->span,
			       comparison->span_count == 1 ? "" : "s",
			       wkl_duration_words(mean(slow.total, slow.count)).text,
			       slow.count > 1 ? " on average" : "");
	if (typical.count)
		g_string_append_printf(words, ", and a typical one %s",
				       wkl_duration_words(mean(typical.total, typical.count)).text);
	wkl_sink_say(why->run->sink, "%s.", words->str);
}

static struct wkl_error *say_largest_row(const struct comparison *comparison, const char *whole)
{
	struct wkl_why *why = comparison->why;
	struct wkl_path_row *largest = why->summary.rows.items;
	struct wkl_cause_account account;

	WKL_FOR_EACH (row, &why->summary.rows)
		if (excess(comparison, row) > excess(comparison, largest))
			largest = row;
	WKL_TRY(wkl_why_account_for_row(why, largest, &account));

	g_autofree char *detail = wkl_why_has_main_detail(largest)
					  ? wkl_why_describe_row(why, largest, &account)
					  : wkl_why_cause_words(why, &account);

	wkl_sink_say(
		why->run->sink, "The largest part of %s, %s (%.0f%%), is %s %s%s%s%s%s.", whole,
		wkl_duration_words(excess(comparison, largest)).text,
		wkl_percent(excess(comparison, largest), excess(comparison, NULL)),
		wkl_why_group_words(why->graph, why->options->by, largest->representative).text,
		wkl_path_activity(largest->state), detail ? ": " : "", detail ?: "",
		account.function ? ", most of all in " : "",
		account.function ? account.function->bytes : "");
	return NULL;
}

static struct wkl_error *say_verdict(const struct comparison *comparison)
{
	struct wkl_why *why = comparison->why;
	const char *whole = comparison->samples.typical.count ? "the difference" : "that";
	const struct wkl_finding *finding = NULL;
	int64_t extra = excess(comparison, NULL), part = 0;

	WKL_TRY(find_main_cause(comparison, &finding, &part));

	bool names_cause = extra > 0 && finding && wkl_why_needs_naming(why, finding);

	if (names_cause)
		WKL_TRY(wkl_why_say_finding(why, finding,
					    comparison->samples.slow.count > 1
						    ? "In the slowest spans together, "
						    : "In the slowest span, "));
	say_durations(comparison);
	if (names_cause)
		wkl_sink_say(why->run->sink, "That cause is the largest part of %s, %s (%.0f%%).",
			     whole, wkl_duration_words(part).text, wkl_percent(part, extra));
	else if (extra > 0)
		WKL_TRY(say_largest_row(comparison, whole));
	wkl_sink_blank_line(why->run->sink);
	return NULL;
}

static void say_next_steps(const struct comparison *comparison, size_t hidden_rows)
{
	const struct wkl_why *why = comparison->why;
	const struct wkl_span *slowest = comparison->spans.list.items;
	struct wkl_sink *sink = why->run->sink;
	uint32_t thread = wkl_span_thread(slowest);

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

static struct wkl_error *add_row(const struct comparison *comparison, struct wkl_path_row *share,
				 struct wkl_ranking *ranking)
{
	struct wkl_why *why = comparison->why;
	struct wkl_cause_account account;
	int64_t extra = excess(comparison, NULL);
	union wkl_cell *row = wkl_ranking_add(ranking);

	WKL_TRY_ALLOC(row);
	WKL_TRY(wkl_why_account_for_row(why, share, &account));
	WKL_TRY(wkl_why_fill_cause(why, row + COLUMN_COUNT, &account));

	g_autofree char *detail = wkl_why_describe_row(why, share, &account);

	row[EXTRA].integer = excess(comparison, share);
	row[SHARE].real = extra > 0 ? wkl_percent(row[EXTRA].integer, extra) : NAN;
	row[SLOW_TIME].integer = mean(share->time, comparison->samples.slow.count);
	if (comparison->samples.typical.count)
		row[TYPICAL_TIME].integer =
			mean(share->baseline, comparison->samples.typical.count);
	return wkl_why_fill_row(why, row + HOST, share->representative, share->state, detail);
}

static struct wkl_error *show(void *context, struct wkl_graph *graph)
{
	struct wkl_column columns[COLUMN_COUNT + WKL_CAUSE_COLUMNS] = {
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
	struct wkl_ranking ranking = {
		.table = { .name = "difference", .columns = columns, .column_count = COLUMN_COUNT }
	};
	size_t top = wkl_top_rows(comparison->why->options->top, SCREENFUL, run->sink);

	wkl_why_add_cause_columns(&ranking.table, columns);
	WKL_FOR_EACH (share, &comparison->why->summary.rows)
		WKL_TRY(add_row(comparison, share, &ranking));
	WKL_TRY(say_verdict(comparison));
	WKL_TRY(wkl_ranking_write(&ranking, EXTRA, 0, top, run->sink));
	wkl_sink_blank_line(run->sink);
	wkl_why_say_limits(run, graph, comparison->why->summary.all);
	wkl_why_note_annotations(comparison->why);
	say_next_steps(comparison, ranking.count - MIN(top, ranking.count));
	return NULL;
}

struct wkl_error *wkl_why_explain_span(struct wkl_why *why)
{
	struct comparison comparison = { .why = why };
	struct wkl_error *error = wkl_run_with_graph(why->run, WKL_TIMELINES | WKL_RULE_LAYERS,
						     compare, show, &comparison);

	wkl_spans_clear(&comparison.spans);
	return error;
}
