/* wakeline why --what-if and --gains. */

#include "commands/why/what_if.h"

#include "analysis/replay_heuristics.h"
#include "report/ranking.h"

#define SCREENFUL 10
/* A finding gives only the range if that is wider than this part of the length. */
#define VAGUE_DIVISOR 4
/* A gain of this part of the length is hardly any. */
#define LITTLE_DIVISOR 50
/* A part with less of the path, with the change and without, is not listed. */
#define LEAST_PERCENT 3
/* With more waits, a replay would make the findings much slower. */
#define MAX_WAITS_UNASKED 250000
/* A deadline that is kept by reading the clock can never be ruled out. */
#define SAME_WORK "A run of fixed length would not end sooner, but get more done."

struct report {
	struct wkl_run *run;
	const struct wkl_why_options *options;
	GArray *changes;
	struct wkl_stack_resolver *resolver;
	struct wkl_waits waits;
	struct wkl_spans spans;
	struct wkl_what_if what_if;
	struct wkl_estimate estimate;
	struct wkl_gains gains;
};

static void report_clear(struct report *report)
{
	wkl_gains_clear(&report->gains);
	wkl_what_if_clear(&report->what_if);
	wkl_spans_clear(&report->spans);
	wkl_waits_clear(&report->waits);
	g_clear_pointer(&report->resolver, wkl_stack_resolver_free);
	g_clear_pointer(&report->changes, g_array_unref);
}

/* Unlike a path, a replay has nothing to say of the time outside the thread's life. */
static struct wkl_plan_options plan_for(const struct wkl_graph *graph, uint32_t thread,
					struct wkl_window limit)
{
	const struct wkl_graph_thread *facts = &graph->threads[thread];

	return (struct wkl_plan_options){ .thread = thread,
					  .window = { .from = MAX(facts->born, limit.from),
						      .to = MIN(facts->died, limit.to) } };
}

static struct wkl_error *choose_thread(struct report *report, struct wkl_graph *graph,
				       struct wkl_plan_options *options)
{
	struct wkl_run *run = report->run;
	uint32_t thread = wkl_find_command_thread(graph);

	if (report->options->thread)
		WKL_TRY(wkl_run_find_thread(run, graph, report->options->thread, &thread));
	if (thread == WKL_IDLE)
		return wkl_error_new(
			"%s: it records no command, so say what to time%s", wkl_run_trace_name(run),
			wkl_advice(run->sink, " with --thread or --span", ": a path, or spans"));
	*options = plan_for(graph, thread, run->window);
	if (graph->threads[thread].born == WKL_NO_TIME ||
	    options->window.from >= options->window.to)
		return wkl_error_new("%s: %s has no time here to replay", wkl_run_trace_name(run),
				     wkl_who(graph, thread).text);
	return NULL;
}

static struct wkl_error *choose_spans(struct report *report, struct wkl_graph *graph,
				      struct wkl_plan_options *options)
{
	struct wkl_spans *spans = &report->spans;
	size_t kept = 0;

	WKL_TRY(wkl_run_find_spans(report->run, graph, report->options->span, spans));
	*options = (struct wkl_plan_options){
		.spans = spans,
		.window = { .from = MAX(graph->start, report->run->window.from),
			    .to = MIN(graph->end, report->run->window.to) }
	};
	WKL_FOR_EACH (span, &spans->list)
		if (wkl_span_thread(span) != WKL_IDLE)
			spans->list.items[kept++] = *span;
	if (!(spans->list.count = kept) || options->window.from >= options->window.to)
		return wkl_error_new("%s: there is no '%s' span of a thread here to replay",
				     wkl_run_trace_name(report->run), report->options->span);
	return NULL;
}

static struct wkl_error *find_waits(struct report *report, struct wkl_graph *graph,
				    struct wkl_window window)
{
	g_autofree bool *lives = wkl_try_new0(bool, graph->thread_count);

	WKL_TRY_ALLOC(lives);
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		lives[i] =
			graph->threads[i].born < window.to && graph->threads[i].died > window.from;
	WKL_TRY(wkl_stack_resolver_new(graph, &report->run->request->common.symbols,
				       &report->resolver));
	report->waits.pool = report->run->request->pool;
	return wkl_waits_find(graph, report->resolver, lives, &report->waits);
}

static struct wkl_error *compute(void *context, struct wkl_graph *graph)
{
	struct report *report = context;
	struct wkl_run *run = report->run;
	struct wkl_plan_options options;

	report_clear(report);
	*report = (struct report){ .run = run, .options = run->request->options };
	if (!(graph->kinds & WKL_WAKE_KINDS))
		return wkl_error_new("%s: it has no wakeup events, so there are no dependencies to "
				     "replay; record them with 'wakeline record'",
				     wkl_run_trace_name(run));
	WKL_TRY(wkl_parse_changes(report->options->what_if, &report->changes));
	WKL_TRY(report->options->span ? choose_spans(report, graph, &options)
				      : choose_thread(report, graph, &options));
	WKL_TRY(find_waits(report, graph, options.window));
	WKL_TRY(wkl_what_if_open(&report->what_if, &report->waits, &options));
	if (report->options->gains)
		return wkl_gains_find(&report->gains, &report->what_if, report->options->all);
	WKL_TRY(wkl_apply_changes(run, report->changes, &report->what_if));
	WKL_TRY(wkl_what_if_estimate(&report->what_if, &report->estimate));
	return wkl_what_if_bound(&report->what_if, &report->estimate);
}

static const unsigned percentiles[] = WKL_FIGURE_PERCENTILES;

/* "make (412)", or what it did in a part of its life. A new string. */
static char *subject_words(const struct wkl_plan *plan)
{
	struct wkl_graph *graph = plan->waits->graph;
	const struct wkl_graph_thread *thread = &graph->threads[plan->options.thread];
	bool is_whole = !wkl_last_step(plan, plan->options.thread)->cut &&
			thread->born == plan->options.window.from;

	return g_strdup_printf(is_whole ? "%s" : "what %s did here",
			       wkl_who(graph, plan->options.thread).text);
}

struct path_part {
	uint32_t number;
	/** In percent of the path, without the change and with it. */
	double before, after;
};

// clang-format off
WKL_DEFINE_ORDER(compare_parts, struct path_part,
		 WKL_FALLING(after) ?: WKL_FALLING(before) ?: WKL_RISING(number))
// clang-format on

static double share_of(const struct wkl_replay_path *path, struct wkl_time_part part)
{
	return path->length > 0 ? 100 * wkl_time_on_path(path, part) / path->length : 0;
}

static struct wkl_error *write_path(const struct report *report)
{
	static const struct wkl_column columns[] = {
		{ "comm", "Name", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "cause", "Cause", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "old_pct", "Of the path", WKL_COLUMN_PERCENT },
		{ "new_pct", "Would be", WKL_COLUMN_PERCENT },
	};
	const struct wkl_what_if *what_if = &report->what_if;
	struct wkl_sink *sink = report->run->sink;
	size_t all = WKL_CAUSE_COUNT + what_if->path.pools.count, count = 0;
	g_autofree struct path_part *parts = wkl_try_new(struct path_part, all);

	WKL_TRY_ALLOC(parts);
	for (uint32_t i = 0; i < all; i++) {
		parts[count] = (struct path_part){
			.number = i,
			.before = share_of(&what_if->unchanged_path, wkl_time_part_number(i)),
			.after = share_of(&what_if->path, wkl_time_part_number(i)),
		};
		count += MAX(parts[count].before, parts[count].after) >= LEAST_PERCENT;
	}
	qsort(parts, count, sizeof(*parts), compare_parts);
	WKL_TRY(WKL_SINK_BEGIN(sink, "new_path", columns));
	for (size_t i = 0; i < count; i++) {
		struct wkl_time_part part = wkl_time_part_number(parts[i].number);
		union wkl_cell *row = wkl_sink_row(sink);

		row[0].text = wkl_time_part_name(&report->waits, part);
		row[1].text = wkl_sink_text(sink, wkl_wait_cause_name(part.cause));
		row[2].real = parts[i].before;
		row[3].real = parts[i].after;
	}
	return wkl_sink_end(sink);
}

static struct wkl_error *say_estimate(const struct report *report)
{
	const struct wkl_what_if *what_if = &report->what_if;
	const struct wkl_estimate *estimate = &report->estimate;
	struct wkl_sink *sink = report->run->sink;
	g_autofree char *change = wkl_supposition_words(report->changes),
			*next = wkl_time_part_words(&report->waits, estimate->next);

	if (report->options->span)
		wkl_sink_say(sink, "If %s, then of %zu '%s' span%s:", change,
			     report->spans.list.count, report->options->span,
			     wkl_plural(report->spans.list.count));
	for (size_t i = 0; i < MIN(what_if->figure_count, WKL_MAX_FIGURES); i++) {
		g_autofree char *outcome = wkl_outcome_words(what_if->recorded.of[i],
							     estimate->likely.of[i]),
				*range = wkl_range_words(what_if, estimate, i),
				*subject = report->options->span ? NULL
								 : subject_words(&what_if->plan);

		if (subject)
			wkl_sink_say(sink, "If %s, %s would take %s.", change, subject, outcome);
		else
			wkl_sink_say(sink, "p%u would be %s.", percentiles[i], outcome);
		wkl_sink_say(sink, "%sThe trace allows anything from %s.", subject ? "" : "    ",
			     range);
	}
	if (!report->options->span)
		wkl_sink_say(sink, SAME_WORK);
	if (estimate->next_share > 0)
		wkl_sink_say(sink, "The bottleneck would then be %s, with %.0f%% of the path%s.",
			     next, 100 * estimate->next_share, report->options->span ? "s" : "");
	wkl_sink_blank_line(sink);
	WKL_TRY(write_path(report));
	wkl_sink_blank_line(sink);
	wkl_say_assumptions(sink, what_if, estimate);
	return NULL;
}

static struct wkl_error *write_estimate(const struct report *report)
{
	enum {
		OLD,
		NEW,
		GAIN,
		LOW,
		HIGH,
		NEXT_COMM,
		NEXT_CAUSE,
		REFUSAL,
		PERCENTILE,
		COUNT
	};
	static const struct wkl_column columns[COUNT] = {
		{ "old_ns", NULL, WKL_COLUMN_DURATION },    { "new_ns", NULL, WKL_COLUMN_DURATION },
		{ "gain_ns", NULL, WKL_COLUMN_DURATION },   { "low_ns", NULL, WKL_COLUMN_DURATION },
		{ "high_ns", NULL, WKL_COLUMN_DURATION },   { "next_comm", NULL, WKL_COLUMN_TEXT },
		{ "next_cause", NULL, WKL_COLUMN_TEXT },    { "refusal", NULL, WKL_COLUMN_TEXT },
		{ "percentile", NULL, WKL_COLUMN_INTEGER },
	};
	static const char *const refusals[] = {
		[WKL_REFUSAL_LOSSES] = "losses",
		[WKL_REFUSAL_UNEXPLAINED] = "unexplained",
		[WKL_REFUSAL_HIDDEN_QUEUE] = "unexplained",
		[WKL_REFUSAL_FIXED_LENGTH] = "fixed-length",
		[WKL_REFUSAL_STATED_LENGTH] = "fixed-length",
		[WKL_REFUSAL_SPINNING] = "spinning",
		[WKL_REFUSAL_TOO_LONG] = "too-long",
	};
	const struct wkl_estimate *estimate = &report->estimate;
	struct wkl_sink *sink = report->run->sink;
	bool has_next = !estimate->refusal && estimate->next_share > 0;

	WKL_TRY(wkl_sink_begin(
		sink,
		&(struct wkl_table){ .name = "what_if",
				     .columns = columns,
				     .column_count = report->options->span ? COUNT : PERCENTILE }));
	for (size_t i = 0; i < report->what_if.figure_count; i++) {
		union wkl_cell *row = wkl_sink_row(sink);

		row[OLD].integer = report->what_if.recorded.of[i];
		row[NEW].integer = estimate->likely.of[i];
		row[GAIN].integer = row[OLD].integer - row[NEW].integer;
		row[LOW].integer = estimate->low.of[i];
		row[HIGH].integer = estimate->high.of[i];
		for (size_t column = NEW; estimate->refusal && column <= HIGH; column++)
			row[column].integer = WKL_ABSENT;
		row[NEXT_COMM].text =
			has_next ? wkl_time_part_name(&report->waits, estimate->next) : NULL;
		row[NEXT_CAUSE].text = wkl_sink_text(
			sink, has_next ? wkl_wait_cause_name(estimate->next.cause) : NULL);
		row[REFUSAL].text = wkl_sink_text(sink, refusals[estimate->refusal]);
		if (report->options->span)
			row[PERCENTILE].integer = percentiles[i];
	}
	return wkl_sink_end(sink);
}

static struct wkl_error *write_gains(const struct report *report, size_t count)
{
	enum {
		COMM,
		CAUSE,
		TIME,
		GAIN,
		SLACK,
		TAIL_GAIN,
		COUNT
	};
	bool of_spans = report->options->span;
	const struct wkl_column columns[COUNT] = {
		{ "comm", "Name", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "cause", "Cause", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "time_ns", "Time", WKL_COLUMN_DURATION },
		{ "gain_ns", of_spans ? "p50 gains" : "Halving gains", WKL_COLUMN_DURATION },
		{ "slack_ns", of_spans ? NULL : "Slack", WKL_COLUMN_DURATION },
		{ "p99_gain_ns", "p99 gains", WKL_COLUMN_DURATION },
	};
	struct wkl_sink *sink = report->run->sink;

	WKL_TRY(wkl_sink_begin(
		sink, &(struct wkl_table){ .name = "gains",
					   .columns = columns,
					   .column_count = of_spans ? COUNT : TAIL_GAIN }));
	for (size_t i = 0; i < count; i++) {
		const struct wkl_gain *gain = &report->gains.list.items[i];
		union wkl_cell *row = wkl_sink_row(sink);

		row[COMM].text = wkl_time_part_name(&report->waits, gain->part);
		row[CAUSE].text = wkl_sink_text(sink, wkl_wait_cause_name(gain->part.cause));
		row[TIME].integer = gain->time;
		row[GAIN].integer = gain->has_gain ? gain->gain.of[0] : WKL_ABSENT;
		row[SLACK].integer = gain->has_slack ? gain->slack : WKL_ABSENT;
		if (of_spans)
			row[TAIL_GAIN].integer = gain->has_gain ? gain->gain.of[1] : WKL_ABSENT;
	}
	return wkl_sink_end(sink);
}

static void say_best(const struct report *report)
{
	const struct wkl_gain *best = report->gains.list.items;
	int64_t recorded = report->what_if.recorded.of[0];
	g_autofree char *subject =
		report->options->span ? g_strdup("p50") : subject_words(&report->what_if.plan);

	if (!best || !((double)best->gain.of[0] > WKL_NEGLIGIBLE_SHARE * (double)recorded)) {
		if (!report->gains.refused.refusal)
			wkl_sink_say(report->run->sink,
				     "No single thing, if halved, would shorten %s, which took %s.",
				     subject, wkl_duration_words(recorded).text);
		return;
	}

	g_autofree char *part = wkl_time_part_words(&report->waits, best->part),
			*outcome = wkl_outcome_words(recorded, recorded - best->gain.of[0]);

	wkl_sink_say(
		report->run->sink, "%s largest gain: if %s took half as long, %s would take %s.",
		report->gains.refused.refusal ? "Some parts have no estimate. Of the others, the"
					      : "The",
		part, subject, outcome);
	if (!report->options->span)
		wkl_sink_say(report->run->sink, SAME_WORK);
}

static struct wkl_error *show_gains(const struct report *report)
{
	const struct wkl_gains *gains = &report->gains;
	struct wkl_sink *sink = report->run->sink;
	size_t count = MIN(gains->list.count, wkl_top_rows(report->options->top, SCREENFUL, sink));
	bool has_gain = false;

	WKL_FOR_EACH (gain, &gains->list)
		has_gain |= gain->has_gain;
	say_best(report);
	wkl_say_refusal(report->run, report->waits.graph, &gains->refused);
	wkl_sink_blank_line(sink);
	WKL_TRY(write_gains(report, count));
	wkl_sink_blank_line(sink);
	wkl_say_left_out(sink, gains->list.count - count, "more row");
	if (gains->untried)
		wkl_why_tell(report->run,
			     "each figure takes a replay, so there is none for the %zu row%s with "
			     "the least of the path%s",
			     gains->untried, wkl_plural(gains->untried),
			     wkl_advice(sink, " (--all tries all)", ""));

	g_autofree char *hints = wkl_join_words(
		g_strdup(report->options->span
				 ? NULL
				 : "Slack is how much longer that part could take at no cost."),
		" ",
		g_strdup(wkl_advice(sink,
				    "--what-if NAME=50% gives a gain's range, and what it assumes.",
				    NULL)));

	if (has_gain && hints)
		wkl_sink_say(sink, "%s", hints);
	return NULL;
}

static struct wkl_error *show(void *context, struct wkl_graph *graph)
{
	const struct report *report = context;
	const struct wkl_sink *sink = report->run->sink;

	if (report->options->gains)
		return show_gains(report);
	wkl_say_refusal(report->run, graph, &report->estimate);
	if (sink->for_people && !report->estimate.refusal)
		WKL_TRY(say_estimate(report));
	return !sink->for_people || sink->is_interactive ? write_estimate(report) : NULL;
}

struct wkl_error *wkl_why_report_what_if(struct wkl_run *run)
{
	const struct wkl_why_options *options = run->request->options;
	WKL_AUTO_CLEAR(report) struct report report = { .run = run };

	return wkl_run_with_graph(
		run, WKL_TIMELINES | (options->span ? WKL_RULE_LAYERS : WKL_WITH_REQUESTS), compute,
		show, &report);
}

struct wkl_error *wkl_why_check_what_if(const struct wkl_request *request)
{
	const struct wkl_why_options *options = request->options;
	const struct wkl_selection_options *selection = &request->common.selection;
	g_autoptr(GArray) changes = NULL;

	if (options->what_if && (options->gains || options->all))
		return wkl_error_usage("--what-if tries one change; leave out --gains and --all");
	if (options->thread && options->span)
		return wkl_error_usage("a replay times either --thread or --span");
	if (options->segments || options->tree || options->serial || options->folded ||
	    options->slowest || options->walk != WKL_NOT_GIVEN || options->by != WKL_NOT_GIVEN)
		return wkl_error_usage("--what-if and --gains show no path; leave out --segments, "
				       "--tree, --serial, --folded, --slowest, --walk and --by");
	if (!options->span && (selection->limit_to_tasks || selection->filter_tasks ||
			       selection->cgroup || selection->container_pids))
		return wkl_error_usage(
			"a replay takes in all tasks; select tasks only to choose among spans");
	return wkl_parse_changes(options->what_if, &changes);
}

/* Without timers' events, a sleep on one is only a guess. */
static bool is_known(const struct wkl_graph *graph, enum wkl_wait_cause cause)
{
	return cause != WKL_CAUSE_UNKNOWN && cause != WKL_CAUSE_INTERRUPT &&
	       (cause != WKL_CAUSE_SLEEP || graph->kinds & WKL_KIND(TIMER_ENTRY));
}

/* Whether the range shows that there is a gain, or that there is hardly any. */
static bool is_telling(int64_t recorded, const struct wkl_estimate *estimate)
{
	int64_t little = recorded / LITTLE_DIVISOR;

	return estimate->high.of[0] < recorded - little ||
	       (estimate->low.of[0] >= recorded - 2 * little && estimate->likely.of[0] <= recorded);
}

struct wkl_error *wkl_why_word_gain(const struct wkl_run *run, struct wkl_waits *waits,
				    const struct wkl_finding *finding, char **sentence)
{
	struct wkl_graph *graph = waits->graph;
	uint32_t command = wkl_find_command_thread(graph);
	const struct wkl_graph_thread *facts = &graph->threads[command];
	struct wkl_time_part part = { .cause = finding->cause,
				      .pool = waits->targets.items[finding->target].pool };
	struct wkl_plan_options options = plan_for(graph, command, run->window);
	WKL_AUTO_CLEAR(wkl_what_if) struct wkl_what_if what_if = { 0 };
	struct wkl_estimate estimate;

	if (command == WKL_IDLE || facts->born == WKL_NO_TIME || facts->born >= facts->died ||
	    !wkl_has_exited(graph, command) ||
	    !wkl_window_holds(run->window, facts->born, facts->died) ||
	    !is_known(graph, part.cause) || !finding->on_path)
		return NULL;
	if (waits->count > MAX_WAITS_UNASKED) {
		*sentence = g_strdup(
			wkl_advice(run->sink, "--gains tells what halving that would gain.", NULL));
		return NULL;
	}
	WKL_TRY(wkl_what_if_open(&what_if, waits, &options));
	// Halving all sleeps would halve that one too, which mends nothing.
	if (wkl_find_timekeeper(&what_if.plan))
		return NULL;
	wkl_what_if_scale(&what_if, part, 0.5);
	WKL_TRY(wkl_what_if_estimate(&what_if, &estimate));
	WKL_TRY(wkl_what_if_bound(&what_if, &estimate));
	if (estimate.refusal || !is_telling(what_if.recorded.of[0], &estimate))
		return NULL;

	g_autofree char *words = wkl_time_part_words(waits, part),
			*range = wkl_range_words(&what_if, &estimate, 0),
			*outcome = wkl_outcome_words(what_if.recorded.of[0], estimate.likely.of[0]);

	if (estimate.high.of[0] - estimate.low.of[0] > what_if.recorded.of[0] / VAGUE_DIVISOR)
		*sentence = g_strdup_printf("If %s took half as long, the same work, which "
					    "took %s, could take anything from %s.",
					    words, wkl_duration_words(what_if.recorded.of[0]).text,
					    range);
	else
		*sentence = g_strdup_printf("If %s took half as long, the same work would "
					    "take %s; the trace allows anything from %s.",
					    words, outcome, range);
	return NULL;
}
