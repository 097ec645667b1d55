/* wakeline tasks: each run of each thread on a CPU, as perf's task-analyzer lists them. */

#include "commands/tasks/tasks.h"

#include "report/choice.h"
#include "report/outputs.h"
#include "table/writer.h"
#include "trace/work_meter.h"

struct tasks_options {
	bool ns, ms, extended_times, summary, summary_only, summary_extended;
	char *highlights, *renames;
	const char *csv, *csv_summary;
};

enum column {
	IN,
	OUT,
	HOST,
	CPU,
	PID,
	TID,
	COMM,
	RUNTIME,
	FIRST_GAP,
	STYLE = FIRST_GAP + WKL_GAP_COUNT,
	THREAD_ID,
	COLUMN_COUNT
};

static const struct wkl_column all_columns[COLUMN_COUNT] = {
	{ "in_ns", "Switched-In", WKL_COLUMN_TIME, 17 },
	{ "out_ns", "Switched-Out", WKL_COLUMN_TIME, 17 },
	WKL_HOST_COLUMN,
	{ "cpu", "CPU", WKL_COLUMN_INTEGER, 3 },
	{ "pid", "PID", WKL_COLUMN_INTEGER, 8 },
	{ "tid", "TID", WKL_COLUMN_INTEGER, 8 },
	{ "comm", "Comm", WKL_COLUMN_TEXT, 16 },
	{ "runtime_ns", "Runtime", WKL_COLUMN_DURATION, 10 },
	{ "out_in_ns", "Time Out-In", WKL_COLUMN_DURATION, 15 },
	{ "out_out_ns", "Time Out-Out", WKL_COLUMN_DURATION, 15 },
	{ "in_in_ns", "Time In-In", WKL_COLUMN_DURATION, 15 },
	{ "in_out_ns", "Time In-Out", WKL_COLUMN_DURATION, 15 },
	{ NULL, NULL, WKL_COLUMN_STYLE },
	WKL_THREAD_ID_COLUMN("thread_id"),
};

/** One of task-analyzer's two files. */
struct csv_file {
	struct wkl_output *output;
	struct wkl_sink *sink;
};

struct analysis {
	struct wkl_run *run;
	struct wkl_model *model;
	struct wkl_tasks tasks;
	struct wkl_tasks_look look;
	struct wkl_choices choices;
	/** NULL unless the trace counts work. */
	struct wkl_run_counter *counter;
	struct csv_file rows_file, summary_file;
	/** Where each table goes; NULL if it is not wanted. */
	struct wkl_sink *rows, *summary;
	bool extended_summary, chose_any;
};

static void csv_file_clear(struct csv_file *file)
{
	g_clear_pointer(&file->sink, wkl_sink_free);
	g_clear_pointer(&file->output, wkl_output_free);
}

static void analysis_clear(struct analysis *analysis)
{
	wkl_sink_abandon(analysis->run->sink);
	csv_file_clear(&analysis->rows_file);
	csv_file_clear(&analysis->summary_file);
	WKL_FOR_EACH (task, &analysis->tasks.list)
		wkl_durations_clear(&task->runtimes);
	wkl_array_clear(&analysis->tasks.list);
	wkl_array_clear(&analysis->tasks.work);
	g_clear_pointer(&analysis->counter, wkl_run_counter_free);
	wkl_tasks_look_clear(&analysis->look);
	wkl_choices_clear(&analysis->choices);
	g_clear_pointer(&analysis->model, wkl_model_free);
}

WKL_HOT void measure_gaps(const struct wkl_task *task, const struct wkl_interval *run,
			  int64_t *gaps)
{
	gaps[WKL_GAP_OUT_IN] = task->has_previous ? run->start - task->previous_out : WKL_ABSENT;
	gaps[WKL_GAP_OUT_OUT] = task->has_previous ? run->end - task->previous_out : WKL_ABSENT;
	gaps[WKL_GAP_IN_IN] = task->has_previous ? run->start - task->previous_in : WKL_ABSENT;
	gaps[WKL_GAP_IN_OUT] = task->has_previous ? run->end - task->previous_in : WKL_ABSENT;
}

WKL_HOT union wkl_cell *write_row(struct analysis *analysis, const struct wkl_task *task,
				  const struct wkl_interval *run, const struct wkl_text *name)
{
	enum wkl_colour colour = analysis->look.colours.count
					 ? wkl_tasks_look_colour(&analysis->look, run, name)
					 : WKL_COLOUR_NONE;
	union wkl_cell *row = wkl_sink_row(analysis->rows);
	int64_t gaps[WKL_GAP_COUNT];

	measure_gaps(task, run, gaps);
	row[IN].integer = run->start;
	row[OUT].integer = run->end;
	row[HOST].text = analysis->model->threads.items[run->thread].host_name;
	row[CPU].integer =
		wkl_id_cell(wkl_host_cpu(&analysis->run->trace->source->hosts, run->cpu));
	row[PID].integer = wkl_id_cell(run->pid);
	row[TID].integer = run->tid;
	row[THREAD_ID].integer = run->thread;
	row[COMM].text = name;
	row[RUNTIME].integer = run->end - run->start;
	for (size_t i = 0; i < WKL_GAP_COUNT; i++)
		row[FIRST_GAP + i].integer = gaps[i];
	row[STYLE].integer = wkl_style(
		colour, run->tid == run->pid ? WKL_COLOUR_GREY : WKL_COLOUR_NONE, 1U << TID);
	return row;
}

/* @p row may be NULL. */
static void add_work(struct analysis *analysis, const struct wkl_batch *batch,
		     const struct wkl_interval *run, union wkl_cell *row)
{
	const struct wkl_model *model = analysis->model;
	const struct wkl_work *work =
		wkl_run_counter_work(analysis->counter, run - batch->intervals.items);

	wkl_work_add(&analysis->tasks.work.items[run->thread], work, 1);
	if (row && analysis->rows->table.column_count > COLUMN_COUNT)
		wkl_tasks_fill_work(
			row + COLUMN_COUNT, work,
			analysis->tasks.reference_hz[model->threads.items[run->thread].host]);
}

static void sum_up_gaps(struct wkl_task *task, const struct wkl_interval *run)
{
	int64_t gaps[WKL_GAP_COUNT];

	measure_gaps(task, run, gaps);
	if (!task->has_gaps || gaps[WKL_GAP_OUT_IN] > task->max_gaps[WKL_GAP_OUT_IN])
		task->max_gap_at = run->start;
	for (size_t i = 0; i < WKL_GAP_COUNT; i++)
		task->max_gaps[i] = MAX(task->max_gaps[i], gaps[i]);
	task->has_gaps = true;
}

/* False if memory ran out. */
WKL_HOT bool sum_up(const struct analysis *analysis, struct wkl_task *task,
		    const struct wkl_interval *run, const struct wkl_text *name)
{
	int64_t runtime = run->end - run->start;
	bool first = !wkl_durations_count(&task->runtimes);

	task->name = name;
	task->tid = run->tid;
	task->total += runtime;
	task->min = first ? runtime : MIN(task->min, runtime);
	if (first || runtime > task->max) {
		task->max = runtime;
		task->max_at = run->start;
	}
	if (analysis->extended_summary && task->has_previous)
		sum_up_gaps(task, run);
	return wkl_durations_add(&task->runtimes, runtime);
}

WKL_HOT bool is_chosen(struct analysis *analysis, const struct wkl_interval *run,
		       const struct wkl_text *name)
{
	if (!analysis->run->selection.active)
		return true;

	bool chosen = wkl_choices_accept(&analysis->choices, analysis->model, run->thread, name,
					 run->tid, run->pid);

	analysis->chose_any |= chosen;
	return chosen;
}

/* For a run that is cut, or a time in which runs may be hidden. */
static void take_remnant(struct analysis *analysis, struct wkl_task *task,
			 const struct wkl_interval *interval, const struct wkl_text *name)
{
	task->has_previous = false;
	if (interval->state != WKL_STATE_RUNNING)
		return;

	int64_t seen = wkl_window_overlap(analysis->run->window, interval->start, interval->end);

	if (!seen || !is_chosen(analysis, interval, name))
		return;
	task->partial += seen;
	if (!wkl_durations_count(&task->runtimes)) {
		task->name = name;
		task->tid = interval->tid;
	}
}

WKL_HOT struct wkl_error *take_intervals(struct analysis *analysis, const struct wkl_batch *batch,
					 bool counts_work)
{
	const struct wkl_window window = analysis->run->window;

	WKL_TRY_ALLOC(wkl_array_extend(&analysis->tasks.list, batch->thread_count));
	WKL_FOR_EACH (run, &batch->intervals) {
		struct wkl_task *task = &analysis->tasks.list.items[run->thread];
		const struct wkl_text *name = wkl_tasks_look_name(&analysis->look, run);

		if (G_UNLIKELY(!wkl_interval_is_whole_run(run) ||
			       !wkl_window_holds(window, run->start, run->end))) {
			take_remnant(analysis, task, run, name);
			continue;
		}
		if (is_chosen(analysis, run, name)) {
			union wkl_cell *row =
				analysis->rows ? write_row(analysis, task, run, name) : NULL;

			if (counts_work)
				add_work(analysis, batch, run, row);
			if (analysis->summary)
				WKL_TRY_ALLOC(sum_up(analysis, task, run, name));
		}
		task->has_previous = true;
		task->previous_in = run->start;
		task->previous_out = run->end;
	}
	WKL_TRY_ALLOC(!analysis->choices.failed);
	return analysis->rows ? wkl_sink_check(analysis->rows) : NULL;
}

static struct wkl_error *take_runs(void *analysis, G_GNUC_UNUSED const struct wkl_model *model,
				   const struct wkl_batch *batch)
{
	return take_intervals(analysis, batch, false);
}

static struct wkl_error *take_counted_runs(void *context,
					   G_GNUC_UNUSED const struct wkl_model *model,
					   const struct wkl_batch *batch)
{
	struct analysis *analysis = context;

	WKL_TRY_ALLOC(wkl_array_extend(&analysis->tasks.work, batch->thread_count));
	WKL_TRY(take_intervals(analysis, batch, true));
	wkl_run_counter_forget(analysis->counter);
	return NULL;
}

static struct wkl_error *open_csv(struct wkl_run *run, const char *path, struct csv_file *file)
{
	if (!path)
		return NULL;
	WKL_TRY(wkl_request_open_output(run->request, path, &file->output));
	file->sink = wkl_writer_new(file->output, run->request->pool, WKL_FORMAT_SEMICOLONS, false);
	file->sink->shows_hosts = run->sink->shows_hosts;
	return NULL;
}

static struct wkl_error *choose_sinks(struct analysis *analysis,
				      const struct tasks_options *options)
{
	struct wkl_run *run = analysis->run;
	bool summary = options->summary || options->summary_only || options->summary_extended;
	// CSV and JSON hold one table, so asking for a summary picks it.
	bool rows = !options->summary_only && !options->csv_summary &&
		    (!summary || run->sink->for_people);

	WKL_TRY(open_csv(run, options->csv, &analysis->rows_file));
	WKL_TRY(open_csv(run, options->csv_summary, &analysis->summary_file));
	analysis->rows = analysis->rows_file.sink ?: rows ? run->sink : NULL;
	analysis->summary = analysis->summary_file.sink ?: summary ? run->sink : NULL;
	analysis->extended_summary = options->summary_extended;
	// These lines would spoil a CSV that goes to standard output.
	if (!g_strcmp0(options->csv, "-") || !g_strcmp0(options->csv_summary, "-"))
		return NULL;
	if (options->csv)
		wkl_sink_say(run->sink, "generating csv at %s", options->csv);
	if (options->csv_summary)
		wkl_sink_say(run->sink, "generating csv summary at %s", options->csv_summary);
	return NULL;
}

static struct wkl_error *begin_rows(struct wkl_sink *sink, enum wkl_unit unit, bool extended,
				    bool with_work)
{
	struct wkl_column columns[COLUMN_COUNT + WKL_WORK_COLUMNS];
	struct wkl_table table = wkl_tasks_table("runs", columns, COLUMN_COUNT, unit);

	memcpy(columns, all_columns, sizeof(all_columns));
	memcpy(columns + COLUMN_COUNT, wkl_work_columns, sizeof(wkl_work_columns));
	table.column_count += with_work ? WKL_WORK_COLUMNS : 0;
	for (size_t i = FIRST_GAP + WKL_GAP_OUT_OUT; i < STYLE && !extended; i++)
		columns[i].name = columns[i].title = NULL;
	table.streamed = true;
	return wkl_sink_begin(sink, &table);
}

static struct wkl_error *run_tasks(struct wkl_run *run)
{
	const struct tasks_options *options = run->request->options;
	enum wkl_unit unit = options->ns   ? WKL_UNIT_NANOSECONDS
			     : options->ms ? WKL_UNIT_MILLISECONDS
					   : WKL_UNIT_MICROSECONDS;
	WKL_AUTO_CLEAR(analysis)
	struct analysis analysis = { .run = run, .choices.selection = &run->selection };
	struct wkl_model_options runs = {
		.states = 1U << WKL_STATE_RUNNING | 1U << WKL_STATE_UNKNOWN,
		.cgroups = run->selection.cgroups.list.count,
		.unbatched = run->selection.cgroups.list.count || run->selection.ancestry,
	};

	WKL_TRY(wkl_tasks_look_init(&analysis.look, run, options->renames, options->highlights));
	WKL_TRY(wkl_run_open(run));
	if (wkl_trace_counts_work(run->trace))
		WKL_TRY(wkl_run_counter_new(run, &analysis.tasks, &analysis.counter));
	WKL_TRY(choose_sinks(&analysis, options));
	if (analysis.rows)
		WKL_TRY(begin_rows(analysis.rows, unit, options->extended_times,
				   analysis.counter && !options->csv));
	WKL_TRY(wkl_trace_new_model(run->trace, &runs, &analysis.model));

	struct wkl_observer observers[2] = {
		{ .context = &analysis,
		  .take = analysis.counter ? take_counted_runs : take_runs,
		  .runs_beside = !analysis.rows && !analysis.counter && !run->selection.active },
	};

	if (analysis.counter)
		observers[1] = wkl_run_counter_subscribe(analysis.counter);
	WKL_TRY(wkl_trace_run(run->trace, analysis.model, observers, G_N_ELEMENTS(observers)));
	if (analysis.rows)
		WKL_TRY(wkl_sink_end(analysis.rows));
	if (analysis.summary) {
		struct wkl_summary_options summary = { .unit = unit,
						       .extended = options->summary_extended,
						       .upstream_only = options->csv_summary,
						       .with_work = analysis.counter &&
								    !options->csv_summary };

		WKL_TRY(wkl_tasks_write_summary(&analysis.tasks, run->request->pool, analysis.model,
						summary, analysis.summary));
	}
	if (!analysis.chose_any)
		wkl_run_note_empty_selection(run);
	if (options->csv)
		WKL_TRY(wkl_output_commit(analysis.rows_file.output));
	return options->csv_summary ? wkl_output_commit(analysis.summary_file.output) : NULL;
}

static bool is_same_output(const char *path, const char *other)
{
	return path && other && wkl_output_would_replace(path, other);
}

static struct wkl_error *check_tasks(const struct wkl_request *request)
{
	const struct tasks_options *options = request->options;

	if (request->common.selection.limit_to_tasks && request->common.selection.filter_tasks)
		return wkl_error_usage("give --filter-tasks or --limit-to-tasks, not both");
	if (options->extended_times && options->summary_only)
		return wkl_error_usage("--extended-times widens the rows, which --summary-only "
				       "leaves out; --summary-extended widens the summary");
	if (options->csv && options->summary_only)
		return wkl_error_usage("--csv writes the rows, which --summary-only leaves out; "
				       "use --csv-summary");
	if (options->csv && (options->summary || options->summary_extended) &&
	    !options->csv_summary)
		return wkl_error_usage(
			"with --csv, a summary needs its own file: add --csv-summary FILE");
	if (is_same_output(options->csv, options->csv_summary) ||
	    is_same_output(options->csv, request->output_path) ||
	    is_same_output(options->csv_summary, request->output_path))
		return wkl_error_usage("two of -o, --csv and --csv-summary name the same file");
	return NULL;
}

#define OPTION(member) offsetof(struct tasks_options, member)

static const struct wkl_option tasks_options[] = {
	{ "summary", WKL_OPTION_FLAG, OPTION(summary), NULL,
	  "add a summary for each thread; in CSV and JSON, give it instead of the rows" },
	{ "summary-only", WKL_OPTION_FLAG, OPTION(summary_only), NULL, "only the summary" },
	{ "summary-extended", WKL_OPTION_FLAG, OPTION(summary_extended), NULL,
	  "a summary with the longest times between runs" },
	{ "extended-times", WKL_OPTION_FLAG, OPTION(extended_times), NULL,
	  "three more times between a run and the thread's run before it" },
	{ "ns", WKL_OPTION_FLAG, OPTION(ns), NULL,
	  "durations in nanoseconds (default: microseconds)" },
	{ "ms", WKL_OPTION_FLAG, OPTION(ms), NULL, "durations in milliseconds" },
	{ "highlight-tasks", WKL_OPTION_LIST, OPTION(highlights), "TASK[:COLOUR],...",
	  "colour these tasks' rows: red (default), grey, green, yellow, blue or violet" },
	{ "rename-comms-by-tids", WKL_OPTION_LIST, OPTION(renames), "TID:NAME,...",
	  "show and select these threads by other names" },
	{ "csv", WKL_OPTION_TEXT, OPTION(csv), "FILE",
	  "write the rows in task-analyzer's layout, separated by semicolons" },
	{ "csv-summary", WKL_OPTION_TEXT, OPTION(csv_summary), "FILE",
	  "write the summary likewise" },
	{ 0 },
};

const struct wkl_report wkl_tasks_report = {
	.name = "tasks",
	.summary = "each run of each thread on a CPU, and a summary per thread",
	.description = "Lists when each thread ran, on which CPU and for how long. It takes the "
		       "options of perf's task-analyzer.",
	WKL_REPORT_OPTIONS(tasks_options, tasks_options),
	.can_be_narrowed = true,
	.shows_frequency = true,
	.needs = WKL_SWITCH_KINDS,
	.check = check_tasks,
	.run = run_tasks,
};
