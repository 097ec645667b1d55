#include "base/number.h"
#include "commands/tasks/tasks.h"

/* Threads to a job: most have few runs. */
#define TASKS_PER_JOB 8

enum column {
	HOST,
	PID,
	TID,
	COMM,
	RUNS,
	TOTAL,
	MEAN,
	MEDIAN,
	MIN_RUN,
	MAX_RUN,
	MAX_AT,
	MAX_OUT_IN,
	MAX_OUT_IN_AT,
	MAX_OUT_OUT,
	MAX_IN_IN,
	MAX_IN_OUT,
	PARTIAL,
	STYLE,
	COLUMN_COUNT,
};

static const struct wkl_column all_columns[COLUMN_COUNT] = {
	WKL_HOST_COLUMN,
	{ "pid", "PID", WKL_COLUMN_INTEGER, .heading = "Task Information" },
	{ "tid", "TID", WKL_COLUMN_INTEGER },
	{ "comm", "Comm", WKL_COLUMN_TEXT },
	{ "runs", "Runs", WKL_COLUMN_INTEGER, .heading = "Runtime Information" },
	{ "total_ns", "Accumulated", WKL_COLUMN_DURATION },
	{ "mean_ns", "Mean", WKL_COLUMN_DURATION },
	{ "median_ns", "Median", WKL_COLUMN_DURATION },
	{ "min_ns", "Min", WKL_COLUMN_DURATION },
	{ "max_ns", "Max", WKL_COLUMN_DURATION },
	{ "max_at_ns", "Max At", WKL_COLUMN_TIME },
	{ "max_out_in_ns", "Out-In", WKL_COLUMN_DURATION, .heading = "Max Inter Task Times" },
	{ "max_out_in_at_ns", "Max At", WKL_COLUMN_TIME },
	{ "max_out_out_ns", "Out-Out", WKL_COLUMN_DURATION },
	{ "max_in_in_ns", "In-In", WKL_COLUMN_DURATION },
	{ "max_in_out_ns", "In-Out", WKL_COLUMN_DURATION },
	{ "partial_ns", "Partial", WKL_COLUMN_DURATION, .heading = "" },
	{ NULL, NULL, WKL_COLUMN_STYLE },
};

static void find_medians(void *context, size_t job)
{
	struct wkl_tasks *tasks = context;

	for (size_t i = job * TASKS_PER_JOB; i < MIN((job + 1) * TASKS_PER_JOB, tasks->list.count);
	     i++) {
		struct wkl_task *task = &tasks->list.items[i];
		size_t runs = wkl_durations_count(&task->runtimes);

		if (!runs)
			continue;

		size_t ranks[] = { (runs - 1) / 2, runs / 2 };
		int64_t middles[G_N_ELEMENTS(ranks)];

		wkl_durations_select_each(&task->runtimes, ranks, middles, G_N_ELEMENTS(ranks));
		task->twice_median = middles[0] + middles[1];
	}
}

/* task-analyzer rounds an average to three decimals of the unit, and then again for display. */
static int64_t average(int64_t sum, uint64_t count, enum wkl_unit unit)
{
	if (unit == WKL_UNIT_MILLISECONDS)
		return wkl_divide_rounding(sum, count * WKL_MICROSECOND) * WKL_MICROSECOND;
	if (unit == WKL_UNIT_MICROSECONDS)
		return wkl_divide_rounding(sum, count);

	int64_t whole = sum / (int64_t)count,
		thousandths = wkl_divide_rounding(sum % (int64_t)count * 1000, count);

	return whole + (thousandths + (whole & 1) > 500);
}

static void fill_row(union wkl_cell *row, const struct wkl_task *task,
		     const struct wkl_thread *thread, enum wkl_unit unit)
{
	size_t runs = wkl_durations_count(&task->runtimes);
	uint64_t grey = 1U << MAX_AT | 1U << MAX_OUT_IN_AT;

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		row[i].integer = WKL_ABSENT;
	row[HOST].text = thread->host_name;
	row[PID].integer = wkl_id_cell(thread->pid);
	row[TID].integer = task->tid;
	row[COMM].text = task->name;
	row[RUNS].integer = (int64_t)runs;
	row[TOTAL].integer = task->total;
	row[PARTIAL].integer = task->partial;
	if (runs) {
		row[MEAN].integer = average(task->total, runs, unit);
		row[MEDIAN].integer = average(task->twice_median, 2, unit);
		row[MIN_RUN].integer = task->min;
		row[MAX_RUN].integer = task->max;
		row[MAX_AT].integer = task->max_at;
	}
	if (task->has_gaps) {
		row[MAX_OUT_IN].integer = task->max_gaps[WKL_GAP_OUT_IN];
		row[MAX_OUT_IN_AT].integer = task->max_gap_at;
		row[MAX_OUT_OUT].integer = task->max_gaps[WKL_GAP_OUT_OUT];
		row[MAX_IN_IN].integer = task->max_gaps[WKL_GAP_IN_IN];
		row[MAX_IN_OUT].integer = task->max_gaps[WKL_GAP_IN_OUT];
	}
	if (runs <= 1)
		grey |= 1U << MEAN | 1U << MEDIAN | 1U << MIN_RUN | 1U << MAX_RUN;
	row[STYLE].integer = wkl_style(WKL_COLOUR_NONE, WKL_COLOUR_GREY, grey);
}

struct listed {
	uint8_t host;
	int32_t tid;
	uint32_t incarnation, thread;
};

WKL_DEFINE_ORDER(compare_listed, struct listed,
		 WKL_RISING(host) ?: WKL_RISING(tid) ?: WKL_RISING(incarnation)
		 ?: WKL_RISING(thread))

struct wkl_error *wkl_tasks_write_summary(struct wkl_tasks *tasks, struct wkl_pool *pool,
					  const struct wkl_model *model,
					  struct wkl_summary_options options, struct wkl_sink *sink)
{
	g_autofree struct listed *order = wkl_try_new(struct listed, tasks->list.count + 1);
	struct wkl_column columns[COLUMN_COUNT + WKL_WORK_COLUMNS];
	struct wkl_table table = wkl_tasks_table("summary", columns, COLUMN_COUNT, options.unit);
	bool any_partial = false;
	size_t count = 0;

	WKL_TRY_ALLOC(order);
	wkl_pool_for_each(pool, (tasks->list.count + TASKS_PER_JOB - 1) / TASKS_PER_JOB,
			  find_medians, tasks);
	for (uint32_t i = 0; i < tasks->list.count; i++) {
		const struct wkl_task *task = &tasks->list.items[i];
		bool has_partial = task->partial && !options.upstream_only;

		any_partial |= has_partial;
		if (has_partial || wkl_durations_count(&task->runtimes))
			order[count++] =
				(struct listed){ .host = model->threads.items[i].host,
						 .tid = task->tid,
						 .incarnation = model->threads.items[i].incarnation,
						 .thread = i };
	}
	qsort(order, count, sizeof(*order), compare_listed);

	memcpy(columns, all_columns, sizeof(all_columns));
	memcpy(columns + COLUMN_COUNT, wkl_work_columns, sizeof(wkl_work_columns));
	columns[COLUMN_COUNT].heading = "Counters";
	table.column_count += options.with_work ? WKL_WORK_COLUMNS : 0;
	for (size_t i = MAX_OUT_IN; i <= MAX_IN_OUT && !options.extended; i++)
		columns[i].name = columns[i].title = NULL;
	if (!any_partial)
		columns[PARTIAL].title = NULL;
	// Programs get the nearest nanosecond, whatever the unit for people.
	if (!sink->for_people && !options.upstream_only)
		options.unit = WKL_UNIT_MICROSECONDS;

	wkl_sink_blank_line(sink);
	wkl_sink_say(sink, "Summary");
	WKL_TRY(wkl_sink_begin(sink, &table));
	for (size_t i = 0; i < count; i++) {
		union wkl_cell *row = wkl_sink_row(sink);
		uint32_t thread = order[i].thread;

		fill_row(row, &tasks->list.items[thread], &model->threads.items[thread],
			 options.unit);
		if (options.with_work)
			wkl_tasks_fill_work(row + COLUMN_COUNT, &tasks->work.items[thread],
					    tasks->reference_hz[order[i].host]);
	}
	return wkl_sink_end(sink);
}
