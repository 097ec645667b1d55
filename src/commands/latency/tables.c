#include "base/number.h"
#include "commands/latency/latency.h"
#include "report/ranking.h"

#define SCREENFUL 20

enum delay_column {
	DELAYS,
	MEAN,
	P50,
	P99,
	MAX_DELAY,
	MAX_AT,
	DELAY_COLUMNS
};

#define DELAY_COLUMN_LIST                                                        \
	{ "delays", "Count", WKL_COLUMN_INTEGER, .heading = "Scheduling delays", \
	  .expendable = 2 },                                                     \
		{ "mean_ns", "Mean", WKL_COLUMN_DURATION, .expendable = 8 },     \
		{ "p50_ns", "p50", WKL_COLUMN_DURATION, .expendable = 4 },       \
		{ "p99_ns", "p99", WKL_COLUMN_DURATION },                        \
		{ "max_ns", "Max", WKL_COLUMN_DURATION },                        \
	{                                                                        \
		"max_at_ns", "Max at", WKL_COLUMN_TIME, .expendable = 9          \
	}

enum thread_column {
	HOST,
	PID,
	TID,
	COMM,
	THREAD_ID_COLUMNS,
	THREADS = THREAD_ID_COLUMNS,
	RUNNING,
	RUNNABLE,
	SLEEPING,
	UNINTERRUPTIBLE,
	UNKNOWN,
	LIFE,
	THREAD_DELAYS,
	WHILE_IDLE = THREAD_DELAYS + DELAY_COLUMNS,
	VOLUNTARY,
	FORCED,
	MIGRATIONS,
	CONTAINER_PID,
	CGROUP,
	THREAD_ID,
	/** In the order of RUNNING to UNKNOWN. */
	STATE_ERRORS,
	MEAN_ERROR = STATE_ERRORS + WKL_STATE_COUNT,
	P50_ERROR,
	P99_ERROR,
	MAX_ERROR,
	THREAD_COLUMNS,
};

static const struct wkl_column thread_columns[THREAD_COLUMNS] = {
	WKL_HOST_COLUMN,
	{ "pid", "PID", WKL_COLUMN_INTEGER, .expendable = 10 },
	{ "tid", "TID", WKL_COLUMN_INTEGER },
	{ "comm", "Comm", WKL_COLUMN_TEXT, .left_aligned = true },
	{ "threads", "Threads", WKL_COLUMN_INTEGER },
	{ "running_ns", "Running", WKL_COLUMN_DURATION, .heading = "Time in each state" },
	{ "runnable_ns", "Runnable", WKL_COLUMN_DURATION },
	{ "sleeping_ns", "Sleeping", WKL_COLUMN_DURATION, .expendable = 3 },
	{ "uninterruptible_ns", "Unint.", WKL_COLUMN_DURATION, .expendable = 1 },
	{ "unknown_ns", "Unknown", WKL_COLUMN_DURATION },
	{ "life_ns", NULL, WKL_COLUMN_DURATION },
	DELAY_COLUMN_LIST,
	{ "runnable_while_idle_ns", "was idle", WKL_COLUMN_DURATION, .heading = "While a CPU",
	  .expendable = 5 },
	{ "voluntary_switches", "Vol.", WKL_COLUMN_INTEGER, .heading = "Switches",
	  .expendable = 11 },
	{ "forced_switches", "Forced", WKL_COLUMN_INTEGER, .expendable = 11 },
	{ "migrations", "Migr.", WKL_COLUMN_INTEGER, .expendable = 11 },
	{ "container_pid", "Container PID", WKL_COLUMN_INTEGER, .heading = "", .expendable = 7 },
	{ "cgroup", "Cgroup", WKL_COLUMN_TEXT, .left_aligned = true, .expendable = 6 },
	WKL_THREAD_ID_COLUMN("thread_id"),
	{ "running_error_ns", "Running", WKL_COLUMN_DURATION, .heading = "Standard errors" },
	{ "runnable_error_ns", "Runnable", WKL_COLUMN_DURATION },
	{ "sleeping_error_ns", "Sleeping", WKL_COLUMN_DURATION },
	{ "uninterruptible_error_ns", NULL, WKL_COLUMN_DURATION },
	{ "unknown_error_ns", NULL, WKL_COLUMN_DURATION },
	{ "mean_error_ns", "Mean", WKL_COLUMN_DURATION },
	{ "p50_error_ns", "p50", WKL_COLUMN_DURATION },
	{ "p99_error_ns", "p99", WKL_COLUMN_DURATION },
	{ "max_error_ns", "Max", WKL_COLUMN_DURATION },
};

enum cpu_column {
	CPU_HOST,
	CPU,
	BUSY,
	IDLE,
	CPU_UNKNOWN,
	INTERRUPTS,
	SWITCHES,
	QUEUE_MEAN,
	QUEUE_MAX,
	CPU_DELAYS,
	CPU_COLUMNS = CPU_DELAYS + DELAY_COLUMNS
};

static const struct wkl_column cpu_columns[CPU_COLUMNS] = {
	WKL_HOST_COLUMN,
	{ "cpu", "CPU", WKL_COLUMN_INTEGER },
	{ "busy_ns", "Busy", WKL_COLUMN_DURATION },
	{ "idle_ns", "Idle", WKL_COLUMN_DURATION, .expendable = 3 },
	{ "unknown_ns", "Unknown", WKL_COLUMN_DURATION },
	{ "interrupt_ns", "Interrupts", WKL_COLUMN_DURATION },
	{ "switches", "Switches", WKL_COLUMN_INTEGER, .expendable = 5 },
	{ "run_queue_mean", "Mean", WKL_COLUMN_RATIO, .heading = "Run queue", .expendable = 1 },
	{ "run_queue_max", "Max", WKL_COLUMN_INTEGER },
	DELAY_COLUMN_LIST,
};

static struct wkl_error *find_sort_column(const struct wkl_latency_options *options, size_t *column)
{
	bool by_cpu = options->by == WKL_BY_CPU;
	struct wkl_table table = { .name = NULL,
				   .columns = by_cpu ? cpu_columns : thread_columns,
				   .column_count = by_cpu	     ? CPU_COLUMNS
						   : options->errors ? THREAD_COLUMNS
								     : STATE_ERRORS };

	*column = by_cpu ? CPU_HOST : RUNNABLE;
	if (!options->sort)
		return NULL;
	return wkl_ranking_find_column(
		&table, strcmp(options->sort, "name") ? options->sort : "comm", column);
}

struct wkl_error *wkl_latency_check_sort(const struct wkl_latency_options *options)
{
	size_t column;

	return find_sort_column(options, &column);
}

static void fill_delays(union wkl_cell *cells, const struct wkl_delays *delays)
{
	size_t count = wkl_durations_count(&delays->all);

	cells[DELAYS].integer = (int64_t)count;
	if (!count)
		return;
	cells[MEAN].integer = wkl_divide_rounding(delays->total, count);
	cells[P50].integer = delays->p50;
	cells[P99].integer = delays->p99;
	cells[MAX_DELAY].integer = delays->max;
	cells[MAX_AT].integer = delays->max_at;
}

static const uint8_t state_columns[WKL_STATE_COUNT] = { UNKNOWN, RUNNING, RUNNABLE, SLEEPING,
							UNINTERRUPTIBLE };

static int64_t error_cell(double error)
{
	return error < (double)INT64_MAX ? llround(error) : WKL_ABSENT;
}

static void fill_errors(union wkl_cell *row, struct wkl_account *account)
{
	struct wkl_durations *delays = &account->delays.all;
	struct wkl_spread spread = wkl_durations_spread(delays);
	struct wkl_total life = { 0 }, totals[WKL_STATE_COUNT];

	for (size_t state = 0; state < WKL_STATE_COUNT; state++) {
		totals[state] =
			wkl_spread_total(&account->lengths[state],
					 state == WKL_STATE_RUNNING || state == WKL_STATE_SLEEPING);
		wkl_total_add(&life, totals[state]);
	}
	for (size_t state = 0; state < WKL_STATE_COUNT; state++)
		row[STATE_ERRORS + state_columns[state] - RUNNING].integer =
			error_cell(wkl_total_part_error(life, totals[state]));
	row[MEAN_ERROR].integer = error_cell(wkl_spread_mean_error(&spread));
	row[P50_ERROR].integer = error_cell(wkl_durations_percentile_error(delays, 50));
	row[P99_ERROR].integer = error_cell(wkl_durations_percentile_error(delays, 99));
	row[MAX_ERROR].integer = error_cell(wkl_durations_percentile_error(delays, 100));
}

static void fill_thread_row(union wkl_cell *row, const struct wkl_account *account,
			    const struct wkl_thread *representative, bool sees_idle)
{
	row[HOST].text = representative->host_name;
	row[PID].integer = wkl_id_cell(representative->pid);
	row[TID].integer = representative->tid;
	row[COMM].text = representative->name;
	row[THREADS].integer = account->threads;
	row[LIFE].integer = 0;
	for (size_t state = 0; state < WKL_STATE_COUNT; state++)
		row[LIFE].integer += row[state_columns[state]].integer = account->times[state];
	fill_delays(row + THREAD_DELAYS, &account->delays);
	row[WHILE_IDLE].integer = sees_idle ? account->runnable_while_idle : WKL_ABSENT;
	row[VOLUNTARY].integer = account->voluntary;
	row[FORCED].integer = account->forced;
	row[MIGRATIONS].integer = account->migrations;
	row[CONTAINER_PID].integer = wkl_id_cell(representative->container_pid);
	row[CGROUP].text = representative->cgroup;
}

static void drop_column(struct wkl_column *column)
{
	column->name = column->title = NULL;
}

static void choose_columns(struct wkl_column *columns, const struct wkl_ranking *ranking,
			   enum wkl_grouping by)
{
	static const uint8_t only_if_used[] = { PID,	    TID,	   UNINTERRUPTIBLE, UNKNOWN,
						WHILE_IDLE, CONTAINER_PID, CGROUP };

	for (size_t i = 0; i < G_N_ELEMENTS(only_if_used); i++) {
		bool used = false;

		for (size_t row = 0; row < ranking->count && !used; row++) {
			int64_t cell = ranking->cells.items[row * THREAD_COLUMNS + only_if_used[i]]
					       .integer;

			used = cell && cell != WKL_ABSENT;
		}
		if (!used)
			columns[only_if_used[i]].title = NULL;
	}
	// Programs get the same first columns for any grouping, with the cells that do not apply
	// absent.
	if (by == WKL_BY_THREAD)
		drop_column(&columns[THREADS]);
	if (by > WKL_BY_PROCESS)
		columns[PID].title = columns[CONTAINER_PID].title = NULL;
	if (by > WKL_BY_PROCESS)
		columns[by == WKL_BY_CGROUP ? COMM : CGROUP].title = NULL;
	// What names a row stays.
	if (by != WKL_BY_THREAD)
		columns[by == WKL_BY_CGROUP ? CGROUP : PID].expendable = 0;
}

static void blank_what_varies(union wkl_cell *row, enum wkl_grouping by)
{
	if (by > WKL_BY_PROCESS || (by == WKL_BY_PROCESS && row[PID].integer != WKL_ABSENT))
		row[TID].integer = WKL_ABSENT;
	if (by > WKL_BY_PROCESS) {
		row[PID].integer = row[CONTAINER_PID].integer = WKL_ABSENT;
		row[by == WKL_BY_CGROUP ? COMM : CGROUP].text = NULL;
	}
}

static struct wkl_error *check_processes(const struct wkl_latency *latency)
{
	size_t threads = 0, without_pid = 0;

	for (size_t i = 0; i < latency->accounts.threads.count; i++) {
		threads += latency->accounts.threads.items[i].present;
		without_pid += latency->accounts.threads.items[i].present &&
			       latency->threads[i].pid == WKL_NO_ID;
	}
	return wkl_run_check_processes(latency->run, threads, without_pid);
}

static void say_how_to_go_on(const struct wkl_latency *latency, size_t shown, size_t count)
{
	static const char *const plurals[] = { "threads", "processes", "names", "names",
					       "cgroups" };
	struct wkl_sink *sink = latency->run->sink;

	if (latency->graph || latency->accounts.lists_worst || !count)
		return;

	int32_t workload = latency->run->trace->source->facts.workload_pid;

	wkl_sink_blank_line(sink);
	if (shown < count)
		wkl_sink_say(sink, "Shown: %zu of %zu %s%s%s.", shown, count,
			     plurals[latency->options->by],
			     latency->options->sort ? "" : ", by their wait for a CPU",
			     wkl_advice(sink, " (--top 0 shows all)", ""));
	if (sink->omits_options)
		return;
	wkl_sink_say(sink,
		     "More: --worst 10 (the longest delays, and who held the CPU), --sort max.");
	if (workload && !latency->run->selection.active)
		wkl_sink_say(sink,
			     "--limit-to-tasks %d --children narrows this to the recorded command.",
			     workload);
}

static struct wkl_host_facts host_facts(const struct wkl_latency *latency, unsigned host)
{
	const struct wkl_graph *graph = latency->graph;

	return graph ? (struct wkl_host_facts){ .start = graph->start, .end = graph->end }
		     : wkl_trace_host_facts(latency->run->trace, host);
}

struct wkl_error *wkl_latency_write_threads(struct wkl_latency *latency)
{
	static const uint8_t with_errors[] = { SLEEPING, THREAD_DELAYS + MEAN,
					       THREAD_DELAYS + P50 };
	struct wkl_column columns[THREAD_COLUMNS];
	WKL_AUTO_CLEAR(wkl_ranking)
	struct wkl_ranking ranking = {
		.table = { .name = "threads", .columns = columns, .column_count = THREAD_COLUMNS }
	};
	size_t top = wkl_top_rows(latency->options->top, SCREENFUL, latency->run->sink), sort;

	memcpy(columns, thread_columns, sizeof(columns));
	if (latency->options->by == WKL_BY_PROCESS)
		WKL_TRY(check_processes(latency));
	WKL_TRY(wkl_accounts_group(&latency->accounts, latency->threads, latency->options->by));
	wkl_accounts_find_percentiles(&latency->accounts.threads, latency->run->request->pool);
	WKL_FOR_EACH (account, &latency->accounts.threads) {
		if (!account->present)
			continue;

		const struct wkl_thread *thread = &latency->threads[account->representative];
		union wkl_cell *row = wkl_ranking_add(&ranking);

		WKL_TRY_ALLOC(row);
		fill_thread_row(row, account, thread,
				!latency->graph && !host_facts(latency, thread->host).per_task);
		row[THREAD_ID].integer = account->representative;
		blank_what_varies(row, latency->options->by);
		if (latency->options->errors)
			fill_errors(row, account);
	}
	for (size_t i = STATE_ERRORS; i < THREAD_COLUMNS && !latency->options->errors; i++)
		drop_column(&columns[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(with_errors) && latency->options->errors; i++)
		columns[with_errors[i]].expendable = 0;
	choose_columns(columns, &ranking, latency->options->by);
	WKL_TRY(find_sort_column(latency->options, &sort));
	WKL_TRY(wkl_ranking_write(&ranking, sort, THREAD_ID_COLUMNS, top, latency->run->sink));
	say_how_to_go_on(latency, top, ranking.count);
	return NULL;
}

struct wkl_error *wkl_latency_write_cpus(struct wkl_latency *latency)
{
	const struct wkl_hosts *hosts =
		latency->graph ? &latency->graph->hosts : &latency->run->trace->source->hosts;
	WKL_AUTO_CLEAR(wkl_ranking)
	struct wkl_ranking ranking = {
		.table = { .name = "cpus", .columns = cpu_columns, .column_count = CPU_COLUMNS }
	};
	size_t sort;

	WKL_FOR_EACH (account, &latency->accounts.cpus)
		account->present = true;
	wkl_accounts_find_percentiles(&latency->accounts.cpus, latency->run->request->pool);
	for (size_t cpu = 0; cpu < latency->accounts.cpus.count; cpu++) {
		const struct wkl_account *account = &latency->accounts.cpus.items[cpu];
		unsigned host = wkl_host_of_cpu(hosts, (int)cpu);
		struct wkl_host_facts facts = host_facts(latency, host);
		int64_t span = wkl_window_overlap(latency->run->window, facts.start, facts.end);
		union wkl_cell *row = wkl_ranking_add(&ranking);

		WKL_TRY_ALLOC(row);
		row[CPU_HOST].text = wkl_host_name(hosts, host);
		row[CPU].integer = wkl_host_cpu(hosts, (int)cpu);
		row[BUSY].integer = account->times[WKL_STATE_RUNNING];
		row[IDLE].integer = account->idle;
		row[CPU_UNKNOWN].integer =
			MAX(span - account->idle - account->times[WKL_STATE_RUNNING], 0);
		fill_delays(row + CPU_DELAYS, &account->delays);
		if (latency->graph)
			continue;
		if (facts.kinds & WKL_INTERRUPT_KINDS)
			row[INTERRUPTS].integer = account->interrupts;
		row[SWITCHES].integer = account->voluntary;
		row[QUEUE_MEAN].real = (double)account->times[WKL_STATE_RUNNABLE] / (double)span;
		row[QUEUE_MAX].integer =
			cpu < latency->accounts.history.cpus.count
				? latency->accounts.history.cpus.items[cpu].longest_queue
				: 0;
	}
	WKL_TRY(find_sort_column(latency->options, &sort));
	return wkl_ranking_write(&ranking, sort, CPU + 1,
				 wkl_top_rows(latency->options->top, SIZE_MAX, latency->run->sink),
				 latency->run->sink);
}
