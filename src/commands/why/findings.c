/* `wakeline why` without a thread: a few findings in words, or all of them as a table. */

#include "commands/why/findings.h"

#include "analysis/finding_details.h"
#include "analysis/heuristics.h"
#include "analysis/wait_passes.h"
#include "analysis/worst_instance.h"
#include "commands/why/span.h"
#include "commands/why/what_if.h"
#include "graph/annotations.h"
#include "report/ranking.h"
#include "report/suggestion.h"
#include "report/target_words.h"
#include "report/thread_ids.h"

#define FINDINGS_IN_WORDS 5
#define MOST_TAILS 5
#define SCREENFUL 15

struct report {
	struct wkl_run *run;
	const struct wkl_why_options *options;
	struct wkl_finding_options scope;
	bool *chosen;
	struct wkl_stack_resolver *resolver;
	struct wkl_waits waits;
	struct wkl_findings findings;
	/** Those to show; or, of a healthy trace, the largest that is not worth showing. */
	WKL_ARRAY(struct wkl_explained_finding) rows;
	/** For a page or an export, the worst of each row. */
	WKL_ARRAY(struct wkl_instance) instances;
	bool is_healthy;
	/** Of struct wkl_why_tail. They follow the rows, or stand alone if those are healthy. */
	GPtrArray *tails;
	/** What halving the first would gain, or NULL. */
	char *gain;
	/** How many more are worth showing, and the waits of all that are. */
	size_t hidden;
	int64_t total;
};

static void report_clear(struct report *report)
{
	g_clear_pointer(&report->chosen, g_free);
	g_clear_pointer(&report->tails, g_ptr_array_unref);
	g_clear_pointer(&report->gain, g_free);
	wkl_array_clear(&report->rows);
	wkl_array_clear(&report->instances);
	wkl_findings_clear(&report->findings);
	wkl_waits_clear(&report->waits);
	g_clear_pointer(&report->resolver, wkl_stack_resolver_free);
}

static struct wkl_error *choose_threads(struct report *report, struct wkl_graph *graph)
{
	bool any = false;

	if (!report->run->selection.active)
		return NULL;
	WKL_TRY_ALLOC(report->chosen = wkl_try_new0(bool, graph->thread_count));
	for (uint32_t i = WKL_IDLE + 1; i < graph->thread_count; i++)
		any |= report->chosen[i] = wkl_is_selected(&report->run->selection, graph, i);
	if (!any)
		wkl_run_note_empty_selection(report->run);
	return NULL;
}

static bool ends_with_negligible_row(const struct report *report)
{
	const struct wkl_finding *last = report->rows.items[report->rows.count - 1].finding;

	return wkl_is_negligible(wkl_percent(last->blocking, report->total),
				 report->findings.ranking.count, report->options->top,
				 report->run->sink);
}

static struct wkl_error *choose_rows(struct report *report)
{
	struct wkl_findings *findings = &report->findings;
	bool shows_all = report->scope.all || report->scope.by_thread;
	size_t top = wkl_top_rows(report->options->waits ? 0 : report->options->top,
				  report->scope.by_thread ? SCREENFUL : FINDINGS_IN_WORDS,
				  report->run->sink);

	// Tails take at most half of the places.
	WKL_TRY(wkl_why_find_tails(
		report->run, report->waits.graph,
		report->scope.by_thread || report->options->waits ? 0 : MIN(top / 2, MOST_TAILS),
		&report->tails));
	top -= report->tails->len;
	report->total = 0;
	for (guint i = 0; i < report->tails->len; i++)
		wkl_add_time(&report->total, wkl_why_tail_time(report->tails->pdata[i]));
	report->hidden = 0;
	wkl_findings_sort_shares(findings);
	WKL_FOR_EACH (place, &findings->ranking) {
		const struct wkl_finding *finding = &findings->list.items[*place];

		if (!shows_all && !finding->is_notable)
			break;
		report->total += MIN(finding->blocking, INT64_MAX - report->total);
		report->hidden += report->rows.count == top;
		WKL_TRY_ALLOC(report->rows.count == top ||
			      wkl_array_append(&report->rows, (struct wkl_explained_finding){
								      .finding = finding }));
	}
	while (report->scope.by_thread && report->rows.count > 1 &&
	       ends_with_negligible_row(report)) {
		report->rows.count--;
		report->hidden++;
	}
	report->is_healthy = !report->rows.count;
	if (report->is_healthy && findings->ranking.count)
		WKL_TRY_ALLOC(wkl_array_append(
			&report->rows,
			(struct wkl_explained_finding){
				.finding = &findings->list.items[*findings->ranking.items] }));
	if (report->options->waits)
		return report->rows.count && report->run->sink->for_people
			       ? wkl_explain(findings, &report->waits, &report->scope,
					     report->rows.items->finding,
					     &report->rows.items->explanation)
			       : NULL;
	return wkl_explain_each(findings, &report->waits, &report->scope, report->rows.items,
				report->rows.count);
}

static void find_instance(struct wkl_waits *twin, void *context, size_t row)
{
	struct report *report = context;
	struct wkl_window limit = { .from = report->scope.from, .to = report->scope.to };
	struct wkl_error *lack_of_memory =
		wkl_find_worst_instance(&report->findings, twin, limit, &report->rows.items[row],
					&report->instances.items[row]);

	twin->failed |= !!lack_of_memory;
	wkl_error_free(lack_of_memory);
}

static struct wkl_error *find_instances(struct report *report)
{
	WKL_TRY_ALLOC(wkl_array_extend(&report->instances, report->rows.count));
	if (report->run->sink->is_interactive || report->run->sink->joins_tables)
		wkl_waits_share(&report->waits, report->rows.count, report->waits.count,
				find_instance, report);
	WKL_TRY_ALLOC(!report->waits.failed);
	return NULL;
}

static struct wkl_error *find(void *context, struct wkl_graph *graph)
{
	struct report *report = context;
	struct wkl_run *run = report->run;

	if (report->options->waits && run->request->kept && report->waits.graph == graph)
		return NULL;
	report_clear(report);
	if (!(graph->kinds & WKL_WAKE_KINDS))
		return wkl_error_new("%s: it has no wakeup events, so it does not show who waits "
				     "for whom; record them with 'wakeline record' or 'perf record "
				     "-e sched:sched_switch,sched:sched_waking -a'",
				     run->request->path);
	WKL_TRY(wkl_why_check_grouping(run, graph));
	WKL_TRY(choose_threads(report, graph));
	report->scope = (struct wkl_finding_options){
		.pool = run->request->pool,
		.from = MAX(run->window.from, graph->start),
		.to = MIN(run->window.to, graph->end),
		.chosen = report->chosen,
		.all = report->options->all,
		.by_thread = report->options->by != WKL_NOT_GIVEN,
		.by = report->options->by,
	};
	WKL_TRY(wkl_stack_resolver_new(graph, &run->request->common.symbols, &report->resolver));
	wkl_stack_resolver_skip_callers(report->resolver);
	report->waits.pool = run->request->pool;
	WKL_TRY(wkl_waits_find(graph, report->resolver, NULL, &report->waits));
	WKL_TRY(wkl_findings_find(&report->waits, &report->scope, &report->findings));
	WKL_TRY(choose_rows(report));
	if (report->options->waits)
		return NULL;
	WKL_TRY(find_instances(report));
	if (!run->sink->for_people || report->is_healthy || report->scope.by_thread ||
	    report->findings.leads_in_real_time)
		return NULL;
	return wkl_why_word_gain(run, &report->waits, report->rows.items->finding, &report->gain);
}

enum column {
	SHARE,
	HOST,
	PID,
	TID,
	COMM,
	STATE,
	BLOCKING,
	MOST_WAITERS,
	CAUSE,
	ON,
	IN,
	WAITERS,
	SERVING,
	EVIDENCE,
	OPEN,
	ELAPSED,
	LONGEST,
	HOLDER_IN,
	ON_PATH,
	ON_KIND,
	PROGRAM,
	FINDING,
	WORST_THREAD_ID,
	WORST_START,
	WORST_END,
	COLUMN_COUNT
};

/* Where no other thread is waited for, the waiters are themselves the end of the chain. */
static void fill_identity(const struct report *report, const struct wkl_explained_finding *row,
			  union wkl_cell *cells)
{
	struct wkl_graph *graph = report->waits.graph;
	const struct wkl_target *target = &report->waits.targets.items[row->finding->target];
	const struct wkl_party *party = row->explanation.holders.thread != WKL_IDLE
						? &row->explanation.holders
						: &row->explanation.waiters;
	const struct wkl_graph_thread *thread = &graph->threads[party->thread];

	cells[HOST].text = thread->host_name;
	cells[PID].integer = party->pids_differ ? WKL_ABSENT : wkl_id_cell(thread->pid);
	cells[TID].integer = party->threads > 1 ? WKL_ABSENT : thread->tid;
	cells[COMM].text = wkl_party_name(&report->waits, party);
	if (row->finding->thread != WKL_IDLE) {
		wkl_why_fill_identity(
			cells + HOST, graph, report->options->by,
			wkl_group_representative(graph, report->options->by, row->finding->thread));
	} else if (target->kind == WKL_TARGET_DEVICE) {
		cells[PID].integer = cells[TID].integer = WKL_ABSENT;
		cells[COMM].text = target->name;
	}
}

/* A new string, or NULL. */
static char *object_name(const struct report *report, const struct wkl_explained_finding *row)
{
	const struct wkl_text *cgroup = row->explanation.cgroup;

	if (row->finding->cause == WKL_CAUSE_CPU)
		return cgroup ? g_strdup(cgroup->bytes) : NULL;
	return wkl_target_name(&report->waits, row->finding->target);
}

/* The name of the process that first waited on a futex, whose variable that is; or NULL. */
static const struct wkl_text *program_of(struct wkl_graph *graph, const struct wkl_target *target)
{
	const struct wkl_graph_thread *waiter = &graph->threads[target->waiter];
	size_t count = target->kind == WKL_TARGET_FUTEX ? graph->thread_count : 0;

	// A leader that the trace saw born comes shortly before its threads.
	for (size_t i = 0; i < count; i++) {
		const struct wkl_graph_thread *thread =
			&graph->threads[(target->waiter + count - i) % count];

		if (thread->tid == waiter->pid && thread->host == waiter->host)
			return wkl_graph_text(graph, thread->name);
	}
	return NULL;
}

static void fill_keys(const struct report *report, size_t number, struct wkl_instance worst,
		      union wkl_cell *cells)
{
	bool is_known = worst.thread != WKL_IDLE;

	cells[FINDING].integer = (int64_t)number;
	cells[WORST_THREAD_ID].integer =
		wkl_exported_thread_id(report->run, report->waits.graph, worst.thread);
	cells[WORST_START].integer = is_known ? worst.window.from : WKL_ABSENT;
	cells[WORST_END].integer = is_known ? worst.window.to : WKL_ABSENT;
}

static void fill_row(const struct report *report, const struct wkl_explained_finding *row)
{
	const struct wkl_finding *finding = row->finding;
	const struct wkl_explanation *explanation = &row->explanation;
	struct wkl_sink *sink = report->run->sink;
	union wkl_cell *cells = wkl_sink_row(sink);
	g_autofree char *object = object_name(report, row);
	const struct wkl_target *target = &report->waits.targets.items[finding->target];
	size_t place = row - report->rows.items;

	fill_identity(report, row, cells);
	cells[SHARE].real = wkl_percent(finding->blocking, report->total);
	cells[STATE].text = wkl_sink_text(
		sink,
		wkl_path_state_name(report->scope.by_thread ? finding->state : explanation->state));
	cells[BLOCKING].integer = finding->blocking;
	cells[MOST_WAITERS].integer = finding->most_waiters;
	cells[CAUSE].text = wkl_sink_text(sink, wkl_wait_cause_name(finding->cause));
	cells[ON].text = wkl_sink_text(sink, object);
	cells[IN].text = wkl_code_place_name(&explanation->place);
	cells[WAITERS].text = wkl_party_name(&report->waits, &explanation->waiters);
	cells[SERVING].text = wkl_party_name(&report->waits, &explanation->served);
	cells[EVIDENCE].text =
		wkl_sink_text(sink, wkl_finding_is_seen(finding) ? "seen" : "inferred");
	cells[OPEN].integer = wkl_finding_is_open(finding);
	cells[ELAPSED].integer = finding->elapsed;
	cells[LONGEST].integer =
		finding->cause > WKL_CAUSE_SLEEP && wkl_finding_has_longest(finding)
			? finding->longest
			: WKL_ABSENT;
	cells[HOLDER_IN].text = wkl_code_place_name(&explanation->holder_place);
	cells[ON_PATH].integer = report->findings.lead ? finding->on_path : WKL_ABSENT;
	cells[ON_KIND].text = wkl_sink_text(sink, wkl_target_kind_name(target->kind));
	cells[PROGRAM].text = program_of(report->waits.graph, target);
	fill_keys(report, place + 1, report->instances.items[place], cells);
}

static struct wkl_error *fill_tail(const struct report *report, struct wkl_why_tail *tail,
				   size_t number)
{
	struct wkl_graph *graph = report->waits.graph;
	struct wkl_sink *sink = report->run->sink;
	struct wkl_path_row *largest = wkl_why_largest_row(&tail->comparison);
	const struct wkl_span *slowest = tail->comparison.spans.list.items;
	uint32_t client = wkl_span_thread(slowest);
	union wkl_cell *cells = wkl_sink_row(sink), cause[WKL_CAUSE_COLUMNS];
	struct wkl_cause_account account;

	WKL_TRY(wkl_why_account_for_row(&tail->why, largest, &account));
	WKL_TRY(wkl_why_fill_cause(&tail->why, cause, &account));
	wkl_why_fill_identity(cells + HOST, graph, WKL_BY_THREAD, largest->representative);
	cells[STATE].text = wkl_sink_text(sink, wkl_path_state_name(largest->state));
	cells[BLOCKING].integer = wkl_why_tail_time(tail);
	cells[SHARE].real = wkl_percent(cells[BLOCKING].integer, report->total);
	cells[CAUSE] = cause[0];
	cells[ON].text = wkl_graph_text(graph, tail->tail.name);
	cells[IN] = cause[2];
	// The span of a client that is not in the trace has its server's thread.
	cells[WAITERS].text =
		graph->threads[client].pid != graph->threads[largest->representative].pid
			? wkl_graph_text(graph, graph->threads[client].name)
			: NULL;
	cells[SERVING] = cause[3];
	cells[EVIDENCE] = cause[4];
	cells[OPEN].integer = false;
	cells[LONGEST].integer = tail->tail.longest;
	cells[HOLDER_IN].text = account.function;
	cells[MOST_WAITERS].integer = cells[ELAPSED].integer = cells[ON_PATH].integer = WKL_ABSENT;
	cells[ON_KIND].text = wkl_sink_text(sink, "span");
	cells[PROGRAM].text = NULL;
	fill_keys(report, number,
		  (struct wkl_instance){ .thread = client,
					 .window = { .from = slowest->start, .to = slowest->end } },
		  cells);
	return NULL;
}

static struct wkl_error *write_table(const struct report *report)
{
	int by = report->options->by;
	const struct wkl_column columns[COLUMN_COUNT] = {
		{ "share_pct", "Share", WKL_COLUMN_PERCENT, 7 },
		WKL_HOST_COLUMN,
		{ "pid", by == WKL_BY_PROCESS ? "PID" : NULL, WKL_COLUMN_INTEGER },
		{ "tid", by == WKL_BY_THREAD ? "TID" : NULL, WKL_COLUMN_INTEGER },
		{ "comm", "Thread or device", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "state", "State", WKL_COLUMN_TEXT, .left_aligned = true },
		{ "blocking_ns", "Held others for", WKL_COLUMN_DURATION },
		{ "most_waiters", "Most at once", WKL_COLUMN_INTEGER },
		{ "cause", NULL, WKL_COLUMN_TEXT },
		{ "on", NULL, WKL_COLUMN_TEXT },
		{ "in", NULL, WKL_COLUMN_TEXT },
		{ "waiters", NULL, WKL_COLUMN_TEXT },
		{ "serving", NULL, WKL_COLUMN_TEXT },
		{ "evidence", NULL, WKL_COLUMN_TEXT },
		{ "open", NULL, WKL_COLUMN_BOOLEAN },
		{ "elapsed_ns", NULL, WKL_COLUMN_DURATION },
		{ "longest_ns", NULL, WKL_COLUMN_DURATION },
		{ "holder_in", NULL, WKL_COLUMN_TEXT },
		{ "on_path_ns", NULL, WKL_COLUMN_DURATION },
		{ "on_kind", NULL, WKL_COLUMN_TEXT },
		{ "program", NULL, WKL_COLUMN_TEXT },
		{ "finding", NULL, WKL_COLUMN_INTEGER, .is_key = true },
		WKL_THREAD_ID_COLUMN("worst_thread_id"),
		{ "worst_start_ns", NULL, WKL_COLUMN_TIME, .is_key = true },
		{ "worst_end_ns", NULL, WKL_COLUMN_TIME, .is_key = true },
	};
	struct wkl_sink *sink = report->run->sink;
	size_t count = report->is_healthy ? 0 : report->rows.count;

	WKL_TRY(wkl_sink_begin(sink, &(struct wkl_table){ "blockers", columns, COLUMN_COUNT }));
	for (size_t i = 0; i < count; i++)
		fill_row(report, &report->rows.items[i]);
	for (guint i = 0; i < report->tails->len; i++)
		WKL_TRY(fill_tail(report, report->tails->pdata[i], count + i + 1));
	return wkl_sink_end(sink);
}

/* A new string. */
static char *next_command(const struct report *report, const struct wkl_explained_finding *row)
{
	return wkl_suggest_command(
		report->run, "why",
		wkl_thread_id_words(&report->waits.graph->threads[row->explanation.waiters.thread])
			.text);
}

static void say_finding(struct report *report, const struct wkl_explained_finding *row,
			const char *prefix)
{
	struct wkl_sink *sink = report->run->sink;
	g_autoptr(GString) first = g_string_new(prefix), rest = g_string_new(NULL);
	g_autofree char *command = next_command(report, row), *object = object_name(report, row);
	const struct wkl_instance *worst = &report->instances.items[row - report->rows.items];
	const struct wkl_subject subject = { .cause = wkl_wait_cause_name(row->finding->cause),
					     .on = object,
					     .is_seen = wkl_finding_is_seen(row->finding),
					     .thread = worst->thread,
					     .start = worst->window.from,
					     .end = worst->window.to,
					     .focus_start = worst->focus.from,
					     .focus_end = worst->focus.to };

	wkl_word_finding(&report->waits, &report->findings, row->finding, &row->explanation, first,
			 rest);
	wkl_sink_say_of(sink, &subject, first->str);
	if (report->is_healthy)
		return;
	if (rest->len)
		wkl_sink_say(sink, "  %s", rest->str);
	if (report->gain && row == report->rows.items)
		wkl_sink_say(sink, "   %s", report->gain);
	if (!report->run->request->is_brief)
		wkl_sink_say(sink, "   Next: %s", command);
}

/* How long threads slept in the window until what may be a reply, and did not count. */
static int64_t time_awaiting_packets(const struct report *report)
{
	const struct wkl_waits *waits = &report->waits;
	int64_t time = 0;

	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++) {
		const struct wkl_thread_waits *own = &waits->threads.items[i];
		bool on_loopback = waits->graph->threads[i].on_loopback;

		if (report->chosen ? !report->chosen[i] : own->in_kernel || own->records)
			continue;
		WKL_FOR_EACH_WAIT (wait, waits, i) {
			bool is_unnamed = wait->cause == WKL_CAUSE_INTERRUPT &&
					  !waits->targets.items[wait->target].name;

			if (!wait->presumed && !wait->holds_up &&
			    (is_unnamed || (on_loopback && wait->state == WKL_PATH_NETWORK)))
				wkl_add_time(&time, wkl_wait_overlap(wait, report->scope.from,
								     report->scope.to));
		}
	}
	return time;
}

/* Says so, and returns true, if such waits are far longer than @p found. */
static bool say_blind_spot(const struct report *report, const char *opening, int64_t found)
{
	int64_t time = time_awaiting_packets(report);

	if (time <= (report->scope.to - report->scope.from) / 2 ||
	    time / WKL_BRIEF_DIVISOR <= found)
		return false;
	wkl_sink_say(
		report->run->sink,
		"%s, but they waited %s for what may be packets. Without network events, a slow "
		"server's clients look like idle servers.",
		opening, wkl_duration_words(time).text);
	return true;
}

/* Any busy system has some. */
static bool is_mild_contention(const struct report *report, const struct wkl_finding *finding)
{
	return finding->cause == WKL_CAUSE_CPU && !finding->holds_command &&
	       !finding->longest_real_time && finding->longest < WKL_NOTABLE_STALL &&
	       finding->elapsed < (report->scope.to - report->scope.from) / WKL_IDLE_DIVISOR;
}

static void say_health(struct report *report)
{
	const struct wkl_findings *findings = &report->findings;

	// Much that is unknown could hide anything.
	if (findings->unknown > findings->left_out &&
	    findings->unknown > report->scope.to - report->scope.from)
		wkl_sink_say(report->run->sink,
			     "Nothing is seen to hold threads up, but %s of their time is unknown.",
			     wkl_duration_words(findings->unknown).text);
	else if (!say_blind_spot(report, "Nothing is seen to hold threads up", 0))
		wkl_sink_say(report->run->sink,
			     "The system looks healthy: nothing holds threads up for long.");
	if (report->rows.count)
		say_finding(report, report->rows.items, "The largest finding: ");
	if (findings->left_out && !report->run->request->is_brief)
		wkl_sink_say(
			report->run->sink,
			"A thread that sleeps on its own timeouts counts as "
			"waiting for work; if one is slow, %s.",
			wkl_advice(report->run->sink, "give --thread NAME", "follow its path"));
}

/* Whether nearly all of the path is the command's own work, or with @p or_sleep its own timers. */
static bool is_mostly_own(const struct wkl_findings *findings, bool or_sleep)
{
	double held = 0;

	WKL_FOR_EACH (finding, &findings->list) {
		if (finding->is_commands_own && finding->cause == WKL_CAUSE_WORK)
			held += (double)finding->on_path * wkl_spinning_percent(findings, finding) /
				100;
		else if (!finding->is_commands_own || !or_sleep)
			held += (double)finding->on_path;
	}
	return held < WKL_TELLING_SHARE * (double)findings->path_length;
}

/* What to make of a first finding that is the command's own doing; or NULL. */
static const char *closing_verdict(const struct report *report)
{
	const struct wkl_finding *first = report->rows.items->finding;
	bool sleeps = first->cause == WKL_CAUSE_SLEEP;

	if (!first->is_commands_own || !is_mostly_own(&report->findings, sleeps))
		return NULL;
	// A timer that is only inferred may be a retry's, or that of a wait for anything.
	if (sleeps && !wkl_finding_is_seen(first))
		return NULL;
	if (sleeps)
		return "Little else holds the command up: if it is meant to sleep so, as to keep a "
		       "pace, it looks healthy.";
	return wkl_graph_has_samples(report->waits.graph)
		       ? "Little else holds the command up: to gain time, shorten its own work or "
			 "spread it over more CPUs."
		       : "Little else holds the command up, as far as the trace shows: without CPU "
			 "samples, spinning and memory reclaim pass for work.";
}

static struct wkl_error *say_findings(struct report *report)
{
	struct wkl_sink *sink = report->run->sink;
	size_t count = report->is_healthy ? 0 : report->rows.count;

	if (count && !report->run->request->is_brief &&
	    is_mild_contention(report, report->rows.items->finding))
		say_blind_spot(report, "Little is seen to hold threads up",
			       report->rows.items->finding->blocking);
	for (size_t i = 0; i < count; i++) {
		g_autofree char *number = g_strdup_printf("%zu. ", i + 1);

		say_finding(report, &report->rows.items[i], number);
	}
	for (guint i = 0; i < report->tails->len; i++)
		WKL_TRY(wkl_why_say_tail(report->tails->pdata[i], count + i + 1));

	const char *verdict = report->run->request->is_brief || report->tails->len
				      ? NULL
				      : closing_verdict(report);

	if (verdict) {
		wkl_sink_blank_line(sink);
		wkl_sink_say(sink, "%s", verdict);
	}
	return NULL;
}

static struct wkl_error *write_by_thread(struct report *report)
{
	const struct wkl_explained_finding *worst = report->rows.items;
	struct wkl_sink *sink = report->run->sink;
	uint32_t thread = worst->finding->thread;
	g_autofree char *device = wkl_target_words(&report->waits, worst->finding->cause,
						   worst->finding->target),
			*command = next_command(report, worst);

	wkl_sink_say(
		sink,
		"Threads were held up for %s in all. The largest part, %s (%.0f%%), went to "
		"waiting "
		"for %s%s%s.",
		wkl_duration_words(report->total).text,
		wkl_duration_words(worst->finding->blocking).text,
		wkl_percent(worst->finding->blocking, report->total),
		thread ? wkl_why_group_words(report->waits.graph, report->options->by, thread).text
		       : device,
		thread ? " while it was " : "",
		thread ? wkl_path_activity(worst->finding->state) : "");
	wkl_sink_blank_line(sink);
	WKL_TRY(write_table(report));
	wkl_sink_blank_line(sink);
	wkl_sink_say(sink, "Next: %s", command);
	return NULL;
}

static struct wkl_error *show(void *context, struct wkl_graph *graph)
{
	struct report *report = context;
	struct wkl_sink *sink = report->run->sink;
	g_auto(GStrv) notes = wkl_stack_resolver_notes(report->resolver);

	for (char **note = notes; *note; note++)
		wkl_run_note(report->run, "%s", *note);
	if (report->options->waits)
		return wkl_why_write_waits(report->run, &report->waits, &report->scope,
					   report->rows.items,
					   report->is_healthy ? 0 : report->rows.count);
	if (!sink->for_people)
		WKL_TRY(write_table(report));
	else if (report->is_healthy && !report->tails->len)
		say_health(report);
	else if (report->scope.by_thread)
		WKL_TRY(write_by_thread(report));
	else
		WKL_TRY(say_findings(report));
	if (report->run->request->is_brief)
		return NULL;
	wkl_sink_blank_line(sink);
	wkl_say_left_out(sink, report->hidden,
			 report->scope.by_thread ? "smaller row" : "smaller finding");
	if (report->findings.left_out)
		wkl_sink_say(sink, "Left out: %s that threads spent waiting for work%s.",
			     wkl_duration_words(report->findings.left_out).text,
			     wkl_advice(sink, " (--all counts it)", ""));
	wkl_why_say_limits(report->run, graph, NULL);
	return NULL;
}

static void report_free(void *report)
{
	report_clear(report);
	g_free(report);
}

struct wkl_error *wkl_why_report_findings(struct wkl_run *run)
{
	WKL_AUTO_CLEAR(wkl_kept_work) struct wkl_kept_work own = { 0 };
	struct wkl_kept_work *kept = run->request->kept ?: &own;

	if (!kept->work)
		*kept = (struct wkl_kept_work){ .work = g_new0(struct report, 1),
						.free = report_free };

	struct report *report = kept->work;

	report->run = run;
	report->options = run->request->options;
	return wkl_run_with_graph(run, WKL_TIMELINES | WKL_WITH_REQUESTS, find, show, report);
}
