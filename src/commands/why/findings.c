/* `wakeline why` without a thread: finds the findings, and chooses those to show. */

#include "analysis/holds.h"
#include "commands/why/findings_report.h"
#include "commands/why/span.h"
#include "commands/why/what_if.h"
#include "graph/rule_layers.h"
#include "report/ranking.h"

#define FINDINGS_IN_WORDS 5
#define MOST_TAILS 5
#define SCREENFUL 15

static void report_clear(struct wkl_why_findings *report)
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

static struct wkl_error *choose_threads(struct wkl_why_findings *report, struct wkl_graph *graph)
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

static bool ends_with_negligible_row(const struct wkl_why_findings *report)
{
	const struct wkl_finding *last = report->rows.items[report->rows.count - 1].finding;

	return wkl_is_negligible(wkl_percent(last->blocking, report->total),
				 report->findings.ranking.count, report->options->top,
				 report->run->sink);
}

static struct wkl_error *choose_rows(struct wkl_why_findings *report, const struct wkl_spans *spans)
{
	WKL_AUTO_CLEAR(wkl_tails) struct wkl_tails tails = { 0 };
	struct wkl_findings *findings = &report->findings;
	bool shows_all = report->scope.all || report->scope.by_thread;
	size_t top = wkl_top_rows(report->options->waits ? 0 : report->options->top,
				  report->scope.by_thread ? SCREENFUL : FINDINGS_IN_WORDS,
				  report->run->sink);

	WKL_TRY(wkl_tails_find(&tails, spans));
	// Tails take at most half of the places.
	WKL_TRY(wkl_why_find_tails(
		report->run, report->waits.graph, &tails,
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

static struct wkl_error *find_rows(struct wkl_why_findings *report, struct wkl_graph *graph)
{
	WKL_AUTO_CLEAR(wkl_spans) struct wkl_spans spans = { 0 };
	const struct wkl_run *run = report->run;

	if (wkl_graph_rules_of_kind(graph, WKL_RULE_REQUESTS))
		WKL_TRY(wkl_spans_find(&spans, graph, NULL, run->window, &run->selection));
	WKL_TRY(choose_rows(report, &spans));

	struct wkl_explained_finding *first = report->rows.items;

	if (!report->rows.count ||
	    (first->finding->cause != WKL_CAUSE_WORK && first->finding->cause != WKL_CAUSE_SLEEP))
		return NULL;
	return wkl_find_proxy_queue(&report->waits, &spans, first->explanation.holders.thread,
				    &first->explanation.proxy_queue);
}

static void find_instance(struct wkl_waits *twin, void *context, size_t row)
{
	struct wkl_why_findings *report = context;
	struct wkl_window limit = { .from = report->scope.from, .to = report->scope.to };
	struct wkl_error *lack_of_memory =
		wkl_find_worst_instance(&report->findings, twin, limit, &report->rows.items[row],
					&report->instances.items[row]);

	twin->failed |= !!lack_of_memory;
	wkl_error_free(lack_of_memory);
}

static struct wkl_error *find_instances(struct wkl_why_findings *report)
{
	WKL_TRY_ALLOC(wkl_array_extend(&report->instances, report->rows.count));
	if (report->run->sink->is_interactive || report->run->sink->joins_tables)
		wkl_waits_share(&report->waits, report->rows.count, report->waits.count,
				find_instance, report);
	WKL_TRY_ALLOC(!report->waits.failed);
	return NULL;
}

/* A note on one port starts with its name; any other may bear on every port. */
static bool bears_on_tails(const char *note, const GPtrArray *tails)
{
	for (guint i = 0; i < tails->len; i++) {
		const struct wkl_why_tail *tail = tails->pdata[i];
		g_autofree char *port = g_strconcat(tail->options.span, ": ", NULL);

		if (!g_str_has_prefix(note, "tcp:") || g_str_has_prefix(note, port))
			return true;
	}
	return false;
}

/* Unless the user gave rules, spans were only sought for their tails. */
static void withdraw_notes_on_spans(const struct wkl_why_findings *report,
				    const GArray *diagnostics)
{
	for (guint i = 0; i < diagnostics->len && !report->run->rules; i++) {
		const struct wkl_diagnostic *diagnostic = wkl_diagnostic_at(diagnostics, i);

		if (diagnostic->code == WKL_DIAGNOSTIC_RULE_OUTCOME &&
		    !bears_on_tails(diagnostic->details[0], report->tails))
			wkl_run_withdraw_note(report->run, diagnostic->details[0]);
	}
}

static struct wkl_error *find(void *context, struct wkl_graph *graph)
{
	struct wkl_why_findings *report = context;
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
	WKL_TRY(find_rows(report, graph));
	withdraw_notes_on_spans(report, graph->diagnostics);
	if (report->options->waits)
		return NULL;
	WKL_TRY(find_instances(report));
	if (!run->sink->for_people || report->is_healthy || report->scope.by_thread ||
	    report->findings.leads_in_real_time)
		return NULL;
	return wkl_why_word_gain(run, &report->waits, report->rows.items->finding, &report->gain);
}

static struct wkl_error *show(void *context, struct wkl_graph *graph)
{
	struct wkl_why_findings *report = context;
	struct wkl_sink *sink = report->run->sink;
	g_auto(GStrv) notes = wkl_stack_resolver_notes(report->resolver);

	for (char **note = notes; *note; note++)
		wkl_run_note(report->run, "%s", *note);
	if (report->options->waits)
		return wkl_why_write_waits(report->run, &report->waits, &report->scope,
					   report->rows.items,
					   report->is_healthy ? 0 : report->rows.count);
	WKL_TRY(sink->for_people ? wkl_why_say_findings(report) : wkl_why_write_findings(report));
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
		*kept = (struct wkl_kept_work){ .work = g_new0(struct wkl_why_findings, 1),
						.free = report_free };

	struct wkl_why_findings *report = kept->work;

	report->run = run;
	report->options = run->request->options;
	return wkl_run_with_graph(run, WKL_TIMELINES | WKL_WITH_REQUESTS, find, show, report);
}
