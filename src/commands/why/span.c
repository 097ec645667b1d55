/* wakeline why --span: sets the paths of the slowest spans beside those of typical ones. */

#include "commands/why/span.h"

#include "commands/why/findings.h"
#include "graph/rule_layers.h"
#include "report/ranking.h"
#include "report/target_words.h"

#define SCREENFUL 10
#define WHOLE (100 * WKL_MILLISECOND)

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

struct wkl_error *wkl_why_compare_spans(struct wkl_why_spans *comparison, struct wkl_graph *graph)
{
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

static struct wkl_error *compare(void *context, struct wkl_graph *graph)
{
	return wkl_why_compare_spans(context, graph);
}

static int64_t mean(int64_t total, size_t count)
{
	return count ? llround((double)total / (double)count) : 0;
}

int64_t wkl_why_excess(const struct wkl_why_spans *comparison, const struct wkl_path_row *row)
{
	struct wkl_span_sample slow = comparison->samples.slow,
			       typical = comparison->samples.typical;

	return mean(row ? row->time : slow.total, slow.count) -
	       mean(row ? row->baseline : typical.total, typical.count);
}

/* The finding with the most of the difference, and that part; NULL if none has any. */
static struct wkl_error *find_main_cause(const struct wkl_why_spans *comparison,
					 const struct wkl_finding **finding, int64_t *most)
{
	const struct wkl_why *why = comparison->why;
	g_autofree int64_t *baselines = wkl_try_new0(int64_t, why->findings.list.count);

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

static void say_durations(const struct wkl_why_spans *comparison)
{
	const struct wkl_why *why = comparison->why;
	struct wkl_span_sample slow = comparison->samples.slowest,
			       walked = comparison->samples.slow,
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
	if (walked.count < slow.count)
		wkl_why_tell(why->run,
			     "the slowest overlap so much that the comparison uses only %zu of "
			     "them, which "
			     "took %s on average",
			     walked.count,
			     wkl_duration_words(mean(walked.total, walked.count)).text);
}

struct wkl_path_row *wkl_why_largest_row(const struct wkl_why_spans *comparison)
{
	struct wkl_path_row *largest = comparison->why->summary.rows.items;

	WKL_FOR_EACH (row, &comparison->why->summary.rows)
		if (wkl_why_excess(comparison, row) > wkl_why_excess(comparison, largest))
			largest = row;
	return largest;
}

static const char *whole_words(const struct wkl_why_spans *comparison)
{
	return comparison->samples.typical.count ? "the extra time" : "that";
}

static struct wkl_error *word_largest_row(const struct wkl_why_spans *comparison, char **sentence)
{
	struct wkl_why *why = comparison->why;
	struct wkl_path_row *largest = wkl_why_largest_row(comparison);
	int64_t extra = wkl_why_excess(comparison, largest);
	struct wkl_cause_account account;

	WKL_TRY(wkl_why_account_for_row(why, largest, &account));

	g_autofree char *detail = wkl_why_has_main_detail(largest)
					  ? wkl_why_describe_row(why, largest, &account)
					  : wkl_why_cause_words(why, &account);

	*sentence = g_strdup_printf(
		"The largest part of %s, %s (%.0f%%), is %s %s%s%s%s%s.", whole_words(comparison),
		wkl_duration_words(extra).text,
		wkl_percent(extra, wkl_why_excess(comparison, NULL)),
		wkl_why_group_words(why->graph, why->options->by, largest->representative).text,
		wkl_path_activity(largest->state), detail ? ": " : "", detail ?: "",
		account.function ? ", most of all in " : "",
		account.function ? account.function->bytes : "");
	return NULL;
}

/* A request's client may not be in the trace, so these words name only whom it was behind. */
static struct wkl_error *word_queue(const struct wkl_why_spans *comparison,
				    const struct wkl_finding *finding, int64_t part,
				    char **sentence)
{
	struct wkl_why *why = comparison->why;
	struct wkl_explanation explanation;
	const struct wkl_party *served = &explanation.served;

	wkl_findings_sort_shares(&why->findings);
	WKL_TRY(wkl_explain(&why->findings, &why->waits, NULL, finding, &explanation));

	GString *words = g_string_new(NULL);

	g_string_printf(
		words, "For %s (%.0f%% of %s) the slowest probably queued while %s served %s%s.",
		wkl_duration_words(part).text, wkl_percent(part, wkl_why_excess(comparison, NULL)),
		whole_words(comparison), wkl_party_words(&why->waits, &explanation.holders).text,
		served->thread ? wkl_party_words(&why->waits, served).text : "other requests",
		served->thread && wkl_percent(served->time, served->total) < WKL_NEARLY_ALL
			? " and others"
			: "");
	wkl_word_holders_doing(&why->waits, &explanation, "The server", words);
	*sentence = g_string_free(words, FALSE);
	return NULL;
}

static bool is_queue_of_requests(const struct wkl_why_spans *comparison,
				 const struct wkl_finding *finding)
{
	return comparison->spans.has_requests && finding && finding->cause == WKL_CAUSE_QUEUE &&
	       wkl_why_needs_naming(comparison->why, finding);
}

struct wkl_error *wkl_why_word_difference(const struct wkl_why_spans *comparison, char **sentence)
{
	const struct wkl_finding *finding = NULL;
	int64_t part = 0;

	*sentence = NULL;
	if (wkl_why_excess(comparison, NULL) <= 0)
		return NULL;
	WKL_TRY(find_main_cause(comparison, &finding, &part));
	return is_queue_of_requests(comparison, finding)
		       ? word_queue(comparison, finding, part, sentence)
		       : word_largest_row(comparison, sentence);
}

static struct wkl_error *say_verdict(const struct wkl_why_spans *comparison)
{
	struct wkl_why *why = comparison->why;
	const struct wkl_finding *finding = NULL;
	int64_t extra = wkl_why_excess(comparison, NULL), part = 0;
	g_autofree char *sentence = NULL;

	WKL_TRY(find_main_cause(comparison, &finding, &part));
	if (extra > 0 && finding && wkl_why_needs_naming(why, finding) &&
	    !is_queue_of_requests(comparison, finding)) {
		WKL_TRY(wkl_why_say_finding(why, finding,
					    comparison->samples.slow.count > 1
						    ? "In the slowest spans together, "
						    : "In the slowest span, "));
		sentence =
			g_strdup_printf("The cause above is the largest part of %s, %s (%.0f%%).",
					whole_words(comparison), wkl_duration_words(part).text,
					wkl_percent(part, extra));
	} else {
		WKL_TRY(wkl_why_word_difference(comparison, &sentence));
	}
	say_durations(comparison);
	if (sentence)
		wkl_sink_say(why->run->sink, "%s", sentence);
	wkl_sink_blank_line(why->run->sink);
	return NULL;
}

static void say_next_steps(const struct wkl_why_spans *comparison, size_t hidden_rows)
{
	const struct wkl_why *why = comparison->why;
	const struct wkl_span *slowest = comparison->spans.list.items;
	struct wkl_sink *sink = why->run->sink;
	uint32_t thread = wkl_span_thread(slowest);

	if (thread != slowest->first && !slowest->is_request &&
	    !wkl_graph_rules_of_kind(why->graph, WKL_RULE_CAUSE))
		wkl_why_tell(why->run, "this span ends in another thread than it begins in; if the "
				       "work passes through a queue, a 'cause' rule lets the path "
				       "follow it");
	wkl_say_left_out(sink, hidden_rows, "more row");
	if (thread != WKL_IDLE && !sink->omits_options)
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

static struct wkl_error *add_row(const struct wkl_why_spans *comparison, struct wkl_path_row *share,
				 struct wkl_ranking *ranking)
{
	struct wkl_why *why = comparison->why;
	struct wkl_cause_account account;
	int64_t extra = wkl_why_excess(comparison, NULL);
	union wkl_cell *row = wkl_ranking_add(ranking);

	WKL_TRY_ALLOC(row);
	WKL_TRY(wkl_why_account_for_row(why, share, &account));
	WKL_TRY(wkl_why_fill_cause(why, row + COLUMN_COUNT, &account));

	g_autofree char *detail = wkl_why_describe_row(why, share, &account);

	row[EXTRA].integer = wkl_why_excess(comparison, share);
	row[SHARE].real = extra > 0 ? wkl_percent(row[EXTRA].integer, extra) : NAN;
	row[SLOW_TIME].integer = mean(share->time, comparison->samples.slow.count);
	if (comparison->samples.typical.count)
		row[TYPICAL_TIME].integer =
			mean(share->baseline, comparison->samples.typical.count);
	return wkl_why_fill_row(why, row + HOST, share->representative, share->state, detail);
}

static bool is_negligible(const struct wkl_why_spans *comparison, const struct wkl_path_row *row)
{
	const struct wkl_why *why = comparison->why;
	int64_t extra = wkl_why_excess(comparison, NULL);

	return extra > 0 &&
	       wkl_is_negligible(wkl_percent(wkl_why_excess(comparison, row), extra),
				 why->summary.rows.count, why->options->top, why->run->sink);
}

static struct wkl_error *show(void *context, struct wkl_graph *graph)
{
	struct wkl_column columns[COLUMN_COUNT + WKL_CAUSE_COLUMNS] = {
		{ "share_pct", "Share", WKL_COLUMN_PERCENT, 7 },
		{ "extra_ns", "Extra", WKL_COLUMN_DURATION },
		{ "slow_ns", "Slowest", WKL_COLUMN_DURATION, .expendable = 1 },
		{ "typical_ns", "Typical", WKL_COLUMN_DURATION, .expendable = 1 },
		WKL_UNTITLED_HOST_COLUMN("host"),
		{ "pid", NULL, WKL_COLUMN_INTEGER },
		{ "tid", NULL, WKL_COLUMN_INTEGER },
		{ "comm", NULL, WKL_COLUMN_TEXT },
		{ NULL, "Who", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "state", "State", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "detail", "Detail", WKL_COLUMN_TEXT, .left_aligned = true },
	};
	const struct wkl_why_spans *comparison = context;
	struct wkl_run *run = comparison->why->run;
	WKL_AUTO_CLEAR(wkl_ranking)
	struct wkl_ranking ranking = {
		.table = { .name = "difference", .columns = columns, .column_count = COLUMN_COUNT }
	};
	size_t top = wkl_top_rows(comparison->why->options->top, SCREENFUL, run->sink);

	wkl_why_add_cause_columns(&ranking.table, columns);
	WKL_FOR_EACH (share, &comparison->why->summary.rows)
		if (!is_negligible(comparison, share))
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
	struct wkl_why_spans comparison = { .why = why };
	struct wkl_error *error = wkl_run_with_graph(why->run, WKL_TIMELINES | WKL_RULE_LAYERS,
						     compare, show, &comparison);

	wkl_spans_clear(&comparison.spans);
	return error;
}
