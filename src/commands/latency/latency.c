/* wakeline latency: each thread's time in each state, and its delays from runnable to running. */

#include "commands/latency/latency.h"

#include "report/choice.h"

#include <inttypes.h>

static void wkl_latency_clear(struct wkl_latency *latency)
{
	wkl_sink_abandon(latency->run->sink);
	wkl_accounts_clear(&latency->accounts);
	wkl_arena_clear(&latency->arena);
	g_free(latency->graph_threads);
	g_clear_pointer(&latency->model, wkl_model_free);
}

static const struct wkl_column interval_columns[] = {
	WKL_HOST_COLUMN,
	{ "start_ns", "Start", WKL_COLUMN_TIME, 17 },
	{ "end_ns", "End", WKL_COLUMN_TIME, 17, .expendable = 1 },
	{ "duration_ns", "Duration", WKL_COLUMN_DURATION, 9 },
	{ "pid", "PID", WKL_COLUMN_INTEGER, 7, .expendable = 2 },
	{ "tid", "TID", WKL_COLUMN_INTEGER, 7 },
	{ "comm", "Comm", WKL_COLUMN_TEXT, 16, true },
	{ "state", "State", WKL_COLUMN_TEXT, 15, true },
	{ "cpu", "CPU", WKL_COLUMN_INTEGER, 3 },
	WKL_THREAD_ID_COLUMN("thread_id"),
};

static void write_interval(struct wkl_latency *latency, const struct wkl_interval *interval)
{
	struct wkl_window window = latency->run->window;
	int64_t duration = wkl_window_overlap(window, interval->start, interval->end);

	if (!duration)
		return;

	union wkl_cell *row = wkl_sink_row(latency->run->sink);
	bool on_cpu = interval->state == WKL_STATE_RUNNING || interval->state == WKL_STATE_RUNNABLE;

	(row++)->text = latency->model->threads.items[interval->thread].host_name;
	row[0].integer = MAX(interval->start, window.from);
	row[1].integer = MIN(interval->end, window.to);
	row[2].integer = duration;
	row[3].integer = wkl_id_cell(interval->pid);
	row[4].integer = interval->tid;
	row[5].text = interval->name;
	row[6].text = latency->state_names[interval->state];
	row[7].integer = on_cpu ? wkl_id_cell(wkl_host_cpu(&latency->run->trace->source->hosts,
							   interval->cpu))
				: WKL_ABSENT;
	row[8].integer = interval->thread;
}

static struct wkl_error *write_intervals(void *context, G_GNUC_UNUSED const struct wkl_model *model,
					 const struct wkl_batch *batch)
{
	struct wkl_latency *latency = context;

	WKL_FOR_EACH (interval, &batch->intervals)
		if (interval->thread != WKL_IDLE &&
		    wkl_is_chosen(&latency->accounts.chosen, interval->thread))
			write_interval(latency, interval);
	return wkl_sink_check(latency->run->sink);
}

static struct wkl_error *begin_intervals(struct wkl_latency *latency)
{
	for (size_t i = 0; i < WKL_STATE_COUNT; i++)
		WKL_TRY_ALLOC(latency->state_names[i] =
				      wkl_text_new(&latency->arena, wkl_state_name(i), SIZE_MAX));
	return WKL_SINK_BEGIN(latency->run->sink, "intervals", interval_columns, .streamed = true,
			      .exact_times = true);
}

static struct wkl_error *gather(struct wkl_latency *latency)
{
	struct wkl_run *run = latency->run;
	const struct wkl_model_options wanted = {
		.states = WKL_ALL_STATES,
		.layers = latency->accounts.by_cpu ? 1U << WKL_LAYER_IRQ : 0,
		.idle_runs = latency->accounts.by_cpu || latency->accounts.lists_worst,
		.holders = latency->accounts.by_cpu || latency->accounts.lists_worst,
		.cgroups = true,
		.idleness = true,
		.idleness_from = run->window.from,
		.idleness_to = run->window.to,
	};
	const struct wkl_observer observer =
		latency->options->intervals
			? (struct wkl_observer){ .context = latency, .take = write_intervals }
			: wkl_accounts_observer(&latency->accounts);

	if (run->selection.active && (wanted.idle_runs || latency->options->intervals)) {
		WKL_AUTO(wkl_model) struct wkl_model *first = NULL;

		WKL_TRY(wkl_trace_new_model(run->trace, &wanted, &first));
		WKL_TRY(wkl_trace_run(run->trace, first, NULL, 0));
		WKL_TRY(wkl_run_choose_threads(run, first, true, &latency->accounts.chosen));
	}
	WKL_TRY_ALLOC(
		wkl_array_extend(&latency->accounts.cpus, run->trace->source->facts.cpu_count));
	if (latency->options->intervals)
		WKL_TRY(begin_intervals(latency));
	WKL_TRY(wkl_trace_new_model(run->trace, &wanted, &latency->model));
	WKL_TRY(wkl_trace_run(run->trace, latency->model, &observer, 1));
	if (latency->options->intervals)
		WKL_TRY(wkl_sink_end(run->sink));
	if (run->selection.active && !latency->accounts.chosen.threads.count)
		WKL_TRY(wkl_run_choose_threads(run, latency->model, true,
					       &latency->accounts.chosen));
	WKL_TRY(wkl_accounts_finish(&latency->accounts, latency->model));
	latency->threads = latency->model->threads.items;

	const struct wkl_extent *extent = run->request->extent;

	return extent && extent->see_model ? extent->see_model(extent->context, run, latency->model)
					   : NULL;
}

void wkl_latency_note_limits(const struct wkl_run *run, uint64_t kinds)
{
	if (!(kinds & WKL_WAKE_KINDS))
		wkl_run_note(run, "the trace has no wakeup events, so only delays after preemption "
				  "are measured, and a wait after a wakeup counts as sleeping; "
				  "'wakeline record' records them");
	if (!(kinds & WKL_KIND(SWITCH)))
		wkl_run_note(run, "switch records do not tell uninterruptible from sleeping, so "
				  "both count as sleeping");
}

void wkl_latency_note_missing_wakeups(const struct wkl_latency *latency, uint64_t kinds)
{
	int64_t unwoken = 0;

	WKL_FOR_EACH (account, &latency->accounts.threads)
		unwoken += account->present ? account->unwoken : 0;
	if (unwoken && kinds & WKL_WAKE_KINDS)
		wkl_run_note(latency->run,
			     "the trace has no wakeup for %" PRId64
			     " sleep%s, so the wait for a CPU after %s counts as sleeping",
			     unwoken, unwoken == 1 ? "" : "s", unwoken == 1 ? "it" : "each");
}

static bool lists_worst(const struct wkl_latency_options *options)
{
	return options->worst != WKL_NOT_GIVEN || options->over != WKL_NOT_GIVEN;
}

static unsigned count_tables(const struct wkl_latency_options *options)
{
	return (options->by != WKL_NOT_GIVEN) + options->histogram + options->intervals +
	       lists_worst(options);
}

static struct wkl_error *run_latency(struct wkl_run *run)
{
	struct wkl_latency_options options =
		*(const struct wkl_latency_options *)run->request->options;
	WKL_AUTO_CLEAR(wkl_latency)
	struct wkl_latency latency = { .run = run, .options = &options };
	unsigned tables = count_tables(&options);

	if (!tables)
		options.by = WKL_BY_THREAD;
	if (run->request->graph)
		return wkl_latency_run_on_graph(&latency);
	WKL_TRY(wkl_run_open(run));
	if (options.by == WKL_BY_CGROUP)
		WKL_TRY(wkl_run_require_cgroups(run));
	if (options.by == WKL_BY_CPU && !run->trace->source->cpus.count)
		return wkl_error_new("%s: its events do not say on which CPU they happened; record "
				     "with 'perf record --sample-cpu'",
				     run->trace->source->path);
	wkl_latency_note_limits(run, run->trace->survey.kinds);
	latency.accounts = (struct wkl_accounts){
		.window = run->window,
		.by_thread = options.histogram ||
			     (options.by != WKL_NOT_GIVEN && options.by != WKL_BY_CPU),
		.by_cpu = options.by == WKL_BY_CPU,
		.lists_worst = lists_worst(&options),
		.counts_cut_waits = run->request->counts_cut_waits,
		.spreads = options.errors,
		.over = options.over,
		.worst.limit = wkl_latency_worst_limit(&latency),
	};
	WKL_TRY(gather(&latency));
	wkl_latency_note_missing_wakeups(&latency, run->trace->survey.kinds);
	if (options.histogram) {
		WKL_TRY(wkl_latency_write_histogram(&latency));
		if (tables > 1)
			wkl_sink_blank_line(run->sink);
	}
	if (options.by != WKL_NOT_GIVEN) {
		WKL_TRY(options.by == WKL_BY_CPU ? wkl_latency_write_cpus(&latency)
						 : wkl_latency_write_threads(&latency));
		if (lists_worst(&options))
			wkl_sink_blank_line(run->sink);
	}
	return lists_worst(&options) ? wkl_latency_write_worst(&latency) : NULL;
}

static struct wkl_error *check_latency(const struct wkl_request *request)
{
	const struct wkl_latency_options *options = request->options;

	if (count_tables(options) > 1 && (options->intervals || !request->sink->for_people))
		return wkl_error_usage("%s one table: give only one of --by, --histogram, "
				       "--intervals and --worst or --over",
				       options->intervals ? "--intervals is" : "CSV and JSON hold");
	if (options->errors &&
	    (options->by == WKL_BY_CPU || (count_tables(options) && options->by == WKL_NOT_GIVEN)))
		return wkl_error_usage(
			"--errors is for the table by thread, process, name or cgroup");
	if (!options->worst)
		return wkl_error_usage("--worst 0: give the number of delays to list");
	if (options->sort && count_tables(options) && options->by == WKL_NOT_GIVEN)
		return wkl_error_usage(
			"--sort orders the table of --by; the other tables have their own order");
	if (options->top > 0 && count_tables(options) == 1 &&
	    (options->histogram || options->intervals))
		return wkl_error_usage("--top cuts the tables of --by, --worst and --over");
	return wkl_latency_check_sort(options);
}

#define OPTION(member) offsetof(struct wkl_latency_options, member)

static const struct wkl_option latency_options[] = {
	{ "by", WKL_OPTION_CHOICE, OPTION(by), "thread|process|name|comm|cgroup|cpu",
	  "a row for each of these (default: thread; comm is the same as name)" },
	{ "sort", WKL_OPTION_TEXT, OPTION(sort), "COLUMN",
	  "order the rows by a column, such as max, p99, running or tid (default: runnable)" },
	{ "top", WKL_OPTION_COUNT, OPTION(top), "N",
	  "only the first N rows; 0 for all (default: a screenful in text)" },
	{ "worst", WKL_OPTION_COUNT, OPTION(worst), "N",
	  "list the N longest delays, and who held the CPU meanwhile" },
	{ "over", WKL_OPTION_DURATION, OPTION(over), "DURATION",
	  "list the delays longer than this, such as 1ms" },
	{ "histogram", WKL_OPTION_FLAG, OPTION(histogram), NULL,
	  "draw the distribution of the delays" },
	{ "intervals", WKL_OPTION_FLAG, OPTION(intervals), NULL,
	  "list every interval of each thread's state, as they end" },
	{ "errors", WKL_OPTION_FLAG, OPTION(errors), NULL,
	  "add the standard error of each thread's state times and delays" },
	{ 0 },
};

const struct wkl_report wkl_latency_report = {
	.name = "latency",
	.summary = "each thread's time in each state, and its waits for a CPU",
	.description =
		"Splits each thread's life into running, runnable, sleeping, uninterruptible and "
		"unknown, and measures each delay from runnable to running.",
	WKL_REPORT_OPTIONS(latency_options, wkl_latency_options, .by = WKL_NOT_GIVEN,
			   .top = WKL_NOT_GIVEN, .worst = WKL_NOT_GIVEN, .over = WKL_NOT_GIVEN),
	.can_be_narrowed = true,
	.needs = WKL_SWITCH_KINDS,
	.check = check_latency,
	.run = run_latency,
};
