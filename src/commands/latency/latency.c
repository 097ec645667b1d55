/* wakeline latency: each thread's time in each state, and its delays from runnable to running. */

#include "commands/latency/latency.h"

#include <inttypes.h>

static void clear_accounts(struct wkl_account *accounts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		wkl_durations_clear(&accounts[i].delays.all);
}

static void wkl_latency_clear(struct wkl_latency *latency)
{
	wkl_sink_abandon(latency->run->sink);
	clear_accounts(latency->threads.items, latency->threads.count);
	clear_accounts(latency->cpus.items, latency->cpus.count);
	wkl_array_clear(&latency->threads);
	wkl_array_clear(&latency->cpus);
	wkl_array_clear(&latency->chosen);
	wkl_worst_clear(&latency->worst);
	wkl_queue_log_clear(&latency->queues);
	wkl_cpu_history_clear(&latency->history);
	wkl_arena_clear(&latency->arena);
	g_clear_pointer(&latency->model, wkl_model_free);
}

WKL_HOT bool is_counted_delay(struct wkl_window window, const struct wkl_interval *interval)
{
	return wkl_interval_is_delay(interval) &&
	       wkl_window_holds(window, interval->start, interval->end);
}

/* False if memory ran out. */
WKL_HOT bool account_thread(struct wkl_account *account, struct wkl_window window,
			    const struct wkl_interval *interval)
{
	bool ends_inside = wkl_window_holds(window, interval->end, interval->end);

	account->times[interval->state] +=
		wkl_window_overlap(window, interval->start, interval->end);
	account->present |= interval->end >= window.from && interval->start <= window.to;
	if (interval->state == WKL_STATE_RUNNABLE) {
		account->runnable_while_idle += interval->idleness.any;
		return !is_counted_delay(window, interval) ||
		       wkl_delays_add(&account->delays, interval->start,
				      interval->end - interval->start);
	}
	if (interval->state == WKL_STATE_RUNNING) {
		account->migrations += account->last_cpu &&
				       account->last_cpu != interval->cpu + 1 &&
				       wkl_window_holds(window, interval->start, interval->start);
		account->last_cpu = interval->cpu + 1;
	}
	account->unwoken += ends_inside && interval->state >= WKL_STATE_SLEEPING &&
			    interval->finish == WKL_TRANSITION_SWITCH_IN;
	account->forced += ends_inside && interval->finish == WKL_TRANSITION_PREEMPTION;
	// A thread that vanishes unseen also ends in an exit, but on no CPU.
	account->voluntary +=
		ends_inside &&
		(interval->finish == WKL_TRANSITION_BLOCK ||
		 (interval->finish == WKL_TRANSITION_EXIT && interval->state == WKL_STATE_RUNNING));
	return true;
}

/* Its length is only a lower bound, so one below the mean says nothing. False if memory ran out. */
static bool add_cut_wait(struct wkl_delays *delays, struct wkl_window window,
			 const struct wkl_interval *interval)
{
	if (interval->state != WKL_STATE_RUNNABLE || interval->begin == WKL_TRANSITION_FORK ||
	    is_counted_delay(window, interval))
		return true;

	int64_t seen = wkl_window_overlap(window, interval->start, interval->end);

	return seen <= delays->total / (int64_t)MAX(wkl_durations_count(&delays->all), 1) ||
	       wkl_delays_add(delays, MAX(interval->start, window.from), seen);
}

static void add_slice(struct wkl_account *account, struct wkl_window window,
		      const struct wkl_interval *interval)
{
	int64_t length = wkl_window_overlap(window, interval->start, interval->end);

	if (length)
		wkl_spread_add(&account->slices[interval->state], (double)length);
}

static bool account_queues(struct wkl_latency *latency, const struct wkl_interval *wait)
{
	struct wkl_window window = latency->run->window;
	struct wkl_cpu_history *history = &latency->history;

	WKL_FOR_EACH (part, &latency->queues.parts) {
		int64_t overlap = wkl_window_overlap(window, part->start, part->end);
		int64_t since = MAX(part->start, window.from);
		bool counted = true;

		if (!overlap)
			continue;
		latency->cpus.items[part->cpu].times[WKL_STATE_RUNNABLE] += overlap;
		if (part->end < wait->end || part->cpu != wait->cpu)
			counted = wkl_cpu_history_count_former_waiter(history, part->cpu, since,
								      part->end);
		else if (wait->finish == WKL_TRANSITION_SWITCH_IN)
			wkl_cpu_history_count_waiter(history, part->cpu, since);
		else if (wait->finish == WKL_TRANSITION_TRACE)
			counted = wkl_cpu_history_count_last_waiter(history, part->cpu, since);
		if (!counted)
			return false;
	}
	return true;
}

static bool account_cpu(struct wkl_latency *latency, const struct wkl_interval *interval,
			bool chosen)
{
	struct wkl_window window = latency->run->window;
	struct wkl_account *cpu = &latency->cpus.items[interval->cpu];
	int64_t overlap = wkl_window_overlap(window, interval->start, interval->end);

	if (interval->state == WKL_STATE_RUNNING) {
		*(interval->thread == WKL_IDLE ? &cpu->idle : &cpu->times[WKL_STATE_RUNNING]) +=
			overlap;
		cpu->voluntary += interval->finish >= WKL_TRANSITION_PREEMPTION &&
				  wkl_window_holds(window, interval->end, interval->end);
	}
	if (interval->state != WKL_STATE_RUNNABLE || !chosen)
		return true;
	if (!account_queues(latency, interval))
		return false;
	return !is_counted_delay(window, interval) ||
	       wkl_delays_add(&cpu->delays, interval->start, interval->end - interval->start);
}

static const struct wkl_column interval_columns[] = {
	WKL_HOST_COLUMN,
	{ "start_ns", "Start", WKL_COLUMN_TIME, 17 },
	{ "end_ns", "End", WKL_COLUMN_TIME, 17 },
	{ "duration_ns", "Duration", WKL_COLUMN_DURATION, 9 },
	{ "pid", "PID", WKL_COLUMN_INTEGER, 7 },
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

/* For all but the table by thread. False if memory ran out. */
static bool take_details(struct wkl_latency *latency, const struct wkl_interval *interval)
{
	bool chosen = interval->thread != WKL_IDLE &&
		      (!latency->chosen.count || (interval->thread < latency->chosen.count &&
						  latency->chosen.items[interval->thread]));

	if (latency->options->intervals && chosen)
		write_interval(latency, interval);
	if (!latency->by_cpu && !latency->lists_worst)
		return true;
	if (interval->state == WKL_STATE_RUNNING && interval->start <= latency->run->window.to &&
	    !wkl_cpu_history_add(&latency->history, interval))
		return false;
	if (interval->state == WKL_STATE_RUNNABLE &&
	    !wkl_queue_log_split(&latency->queues, interval))
		return false;
	if (latency->by_cpu && interval->cpu >= 0 && !account_cpu(latency, interval, chosen))
		return false;
	if (!latency->lists_worst || !chosen || interval->state != WKL_STATE_RUNNABLE ||
	    interval->end - interval->start <= latency->options->over)
		return true;
	if (is_counted_delay(latency->run->window, interval))
		return wkl_worst_offer(&latency->worst, interval, &latency->queues);
	wkl_worst_offer_cut(&latency->worst, latency->run->window, interval);
	return true;
}

static struct wkl_error *prune_history(struct wkl_latency *latency, bool at_end)
{
	int64_t needed;

	WKL_TRY(wkl_worst_explain(latency, at_end, &needed));
	wkl_cpu_history_prune(&latency->history,
			      at_end ? INT64_MAX
				     : MIN(needed, wkl_model_earliest_wait(latency->model)));
	return NULL;
}

static struct wkl_error *take_intervals(void *context, const struct wkl_model *model,
					const struct wkl_batch *batch)
{
	struct wkl_latency *latency = context;
	const struct wkl_window window = latency->run->window;

	WKL_TRY_ALLOC(wkl_array_extend(&latency->threads, model->threads.count));
	if (latency->by_cpu || latency->lists_worst)
		WKL_TRY_ALLOC(wkl_queue_log_add(&latency->queues, model, batch));
	if (latency->by_cpu || latency->lists_worst || latency->options->intervals)
		WKL_FOR_EACH (interval, &batch->intervals)
			WKL_TRY_ALLOC(take_details(latency, interval));
	if (latency->options->histogram ||
	    (latency->options->by != WKL_NOT_GIVEN && !latency->by_cpu))
		WKL_FOR_EACH (interval, &batch->intervals)
			WKL_TRY_ALLOC(account_thread(&latency->threads.items[interval->thread],
						     window, interval));
	if (latency->run->request->counts_cut_waits)
		WKL_FOR_EACH (interval, &batch->intervals)
			WKL_TRY_ALLOC(add_cut_wait(&latency->threads.items[interval->thread].delays,
						   window, interval));
	if (latency->options->errors)
		WKL_FOR_EACH (interval, &batch->intervals)
			add_slice(&latency->threads.items[interval->thread], window, interval);
	WKL_FOR_EACH (link, &batch->links)
		if (!link->nested && link->cpu >= 0)
			latency->cpus.items[link->cpu].interrupts +=
				wkl_window_overlap(window, link->from_time, link->to_time);
	if (wkl_cpu_history_is_due(&latency->history, model))
		WKL_TRY(prune_history(latency, false));
	return wkl_sink_check(latency->run->sink);
}

/* Threads are selected by their last names, so that a thread's whole life is in or out. */
static struct wkl_error *choose_threads(struct wkl_latency *latency, const struct wkl_model *model)
{
	bool any = false;

	WKL_TRY_ALLOC(wkl_array_extend(&latency->chosen, model->threads.count));
	for (uint32_t i = WKL_IDLE + 1; i < model->threads.count; i++) {
		struct wkl_identity identity = wkl_model_identity(model, i);

		latency->chosen.items[i] =
			model->threads.items[i].born != WKL_NO_TIME &&
			wkl_selection_accepts(&latency->run->selection, &identity, i,
					      wkl_model_lineage(model));
		any |= latency->chosen.items[i];
	}
	if (!any)
		wkl_run_note_empty_selection(latency->run);
	return NULL;
}

static struct wkl_error *begin_intervals(struct wkl_latency *latency)
{
	for (size_t i = 0; i < WKL_STATE_COUNT; i++)
		WKL_TRY_ALLOC(latency->state_names[i] =
				      wkl_text_new(&latency->arena, wkl_state_name(i), SIZE_MAX));
	return wkl_sink_begin(latency->run->sink,
			      &(struct wkl_table){ "intervals", interval_columns,
						   G_N_ELEMENTS(interval_columns), .streamed = true,
						   .exact_times = true });
}

static struct wkl_error *gather(struct wkl_latency *latency)
{
	struct wkl_run *run = latency->run;
	const struct wkl_model_options wanted = {
		.states = WKL_ALL_STATES,
		.layers = latency->by_cpu ? 1U << WKL_LAYER_IRQ : 0,
		.idle_runs = latency->by_cpu || latency->lists_worst,
		.holders = latency->by_cpu || latency->lists_worst,
		.cgroups = true,
		.idleness = true,
		.idleness_from = run->window.from,
		.idleness_to = run->window.to,
	};
	const struct wkl_observer observer = { .context = latency, .take = take_intervals };

	if (run->selection.active && (wanted.idle_runs || latency->options->intervals)) {
		WKL_AUTO(wkl_model) struct wkl_model *first = NULL;

		WKL_TRY(wkl_trace_new_model(run->trace, &wanted, &first));
		WKL_TRY(wkl_trace_run(run->trace, first, NULL, 0));
		WKL_TRY(choose_threads(latency, first));
	}
	WKL_TRY_ALLOC(wkl_array_extend(&latency->cpus, run->trace->source->facts.cpu_count));
	if (latency->options->intervals)
		WKL_TRY(begin_intervals(latency));
	WKL_TRY(wkl_trace_new_model(run->trace, &wanted, &latency->model));
	WKL_TRY(wkl_trace_run(run->trace, latency->model, &observer, 1));
	if (latency->options->intervals)
		WKL_TRY(wkl_sink_end(run->sink));
	WKL_TRY(prune_history(latency, true));
	if (run->selection.active && !latency->chosen.count)
		WKL_TRY(choose_threads(latency, latency->model));
	for (size_t i = 0; i < latency->threads.count; i++)
		latency->threads.items[i].present &=
			i != WKL_IDLE && (!latency->chosen.count ||
					  (i < latency->chosen.count && latency->chosen.items[i]));

	const struct wkl_extent *extent = run->request->extent;

	return extent && extent->see_model ? extent->see_model(extent->context, run, latency->model)
					   : NULL;
}

static void note_limits(const struct wkl_run *run)
{
	uint64_t kinds = run->trace->survey.kinds;

	if (!(kinds & WKL_WAKE_KINDS))
		wkl_run_note(run, "the trace has no wakeup events, so only delays after preemption "
				  "are measured, and a wait after a wakeup counts as sleeping; "
				  "'wakeline record' records them");
	if (!(kinds & WKL_KIND(SWITCH)))
		wkl_run_note(run, "switch records do not tell uninterruptible from sleeping, so "
				  "both count as sleeping");
}

static void note_missing_wakeups(const struct wkl_latency *latency)
{
	int64_t unwoken = 0;

	WKL_FOR_EACH (account, &latency->threads)
		unwoken += account->present ? account->unwoken : 0;
	if (unwoken && latency->run->trace->survey.kinds & WKL_WAKE_KINDS)
		wkl_run_note(latency->run,
			     "the trace lacks the wakeups of %" PRId64
			     " sleep%s, so the wait for a CPU after those counts as sleeping",
			     unwoken, unwoken == 1 ? "" : "s");
}

static unsigned count_tables(const struct wkl_latency_options *options)
{
	return (options->by != WKL_NOT_GIVEN) + options->histogram + options->intervals +
	       (options->worst != WKL_NOT_GIVEN || options->over != WKL_NOT_GIVEN);
}

static struct wkl_error *run_latency(struct wkl_run *run)
{
	struct wkl_latency_options options =
		*(const struct wkl_latency_options *)run->request->options;
	WKL_AUTO_CLEAR(wkl_latency)
	struct wkl_latency latency = {
		run,
		&options,
		.by_cpu = options.by == WKL_BY_CPU,
		.lists_worst = options.worst != WKL_NOT_GIVEN || options.over != WKL_NOT_GIVEN,
	};
	unsigned tables = count_tables(&options);

	wkl_worst_init(&latency);
	if (!tables)
		options.by = WKL_BY_THREAD;
	WKL_TRY(wkl_run_open(run));
	if (options.by == WKL_BY_CGROUP)
		WKL_TRY(wkl_run_require_cgroups(run));
	if (latency.by_cpu && !run->trace->source->cpus.count)
		return wkl_error_new("%s: its events do not say on which CPU they happened; record "
				     "with 'perf record --sample-cpu'",
				     run->trace->source->path);
	note_limits(run);
	WKL_TRY(gather(&latency));
	note_missing_wakeups(&latency);
	if (options.histogram) {
		WKL_TRY(wkl_latency_write_histogram(&latency));
		if (tables > 1)
			wkl_sink_blank_line(run->sink);
	}
	if (options.by != WKL_NOT_GIVEN) {
		WKL_TRY(latency.by_cpu ? wkl_latency_write_cpus(&latency)
				       : wkl_latency_write_threads(&latency));
		if (latency.lists_worst)
			wkl_sink_blank_line(run->sink);
	}
	return latency.lists_worst ? wkl_latency_write_worst(&latency) : NULL;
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
	.options = latency_options,
	.defaults = &(const struct wkl_latency_options){ .by = WKL_NOT_GIVEN,
							 .top = WKL_NOT_GIVEN,
							 .worst = WKL_NOT_GIVEN,
							 .over = WKL_NOT_GIVEN },
	.options_size = sizeof(struct wkl_latency_options),
	.can_be_narrowed = true,
	.needs = WKL_SWITCH_KINDS,
	.check = check_latency,
	.run = run_latency,
};
