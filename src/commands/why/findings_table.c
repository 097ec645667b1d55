/* The findings as a table. */

#include "commands/why/findings_report.h"
#include "commands/why/span.h"
#include "report/target_words.h"
#include "report/thread_ids.h"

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
static void fill_identity(const struct wkl_why_findings *report,
			  const struct wkl_explained_finding *row, union wkl_cell *cells)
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

char *wkl_why_object_name(const struct wkl_why_findings *report,
			  const struct wkl_explained_finding *row)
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

static void fill_keys(const struct wkl_why_findings *report, size_t number,
		      struct wkl_instance worst, union wkl_cell *cells)
{
	bool is_known = worst.thread != WKL_IDLE;

	cells[FINDING].integer = (int64_t)number;
	cells[WORST_THREAD_ID].integer =
		wkl_exported_thread_id(report->run, report->waits.graph, worst.thread);
	cells[WORST_START].integer = is_known ? worst.window.from : WKL_ABSENT;
	cells[WORST_END].integer = is_known ? worst.window.to : WKL_ABSENT;
}

static void fill_row(const struct wkl_why_findings *report, const struct wkl_explained_finding *row)
{
	const struct wkl_finding *finding = row->finding;
	const struct wkl_explanation *explanation = &row->explanation;
	struct wkl_sink *sink = report->run->sink;
	union wkl_cell *cells = wkl_sink_row(sink);
	g_autofree char *object = wkl_why_object_name(report, row);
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

static struct wkl_error *fill_tail(const struct wkl_why_findings *report, struct wkl_why_tail *tail,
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

struct wkl_error *wkl_why_write_findings(const struct wkl_why_findings *report)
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
