/**
 * @file
 * What the parts of `wakeline tasks` share: tasks.c makes the rows, summary.c the summary,
 * look.c renames and colours threads, and work.c adds IPC and MHz.
 */
#pragma once

#include "base/durations.h"
#include "base/map.h"
#include "counts/work.h"
#include "report/report.h"

/** The times between a run and the same thread's run before it. */
enum wkl_gap {
	WKL_GAP_OUT_IN,
	WKL_GAP_OUT_OUT,
	WKL_GAP_IN_IN,
	WKL_GAP_IN_OUT,
	WKL_GAP_COUNT,
};

/** One thread's runs. All zeros is none. */
struct wkl_task {
	/** Its last whole run, if the next one is known to follow it. */
	bool has_previous, has_gaps;
	int64_t previous_in, previous_out;

	/** As of its last run. */
	const struct wkl_text *name;
	int32_t tid;
	int64_t total, min, max, max_at;
	struct wkl_durations runtimes;
	/** The seen length of its runs that the trace, a loss or the time limit cut. */
	int64_t partial;
	int64_t max_gaps[WKL_GAP_COUNT], max_gap_at;

	/** Set for the summary: the sum of the two middle runtimes. */
	int64_t twice_median;
};

struct wkl_tasks {
	/** By thread index. */
	WKL_ARRAY(struct wkl_task) list;
	/** Only if the trace counts work: the sums over whole runs, by thread; and each host's
	 * rate. */
	WKL_ARRAY(struct wkl_work) work;
	double reference_hz[WKL_MAX_HOSTS];
};

/** These follow the other columns if the trace counts work. */
#define WKL_WORK_COLUMNS 6
extern const struct wkl_column wkl_work_columns[WKL_WORK_COLUMNS];
void wkl_tasks_fill_work(union wkl_cell *cells, const struct wkl_work *work, double reference_hz);

/** Finds the work of the runs that a model emits. */
struct wkl_run_counter;

/** Sets the rates in @p tasks. */
struct wkl_error *wkl_run_counter_new(struct wkl_run *run, struct wkl_tasks *tasks,
				      struct wkl_run_counter **counter);
struct wkl_observer wkl_run_counter_subscribe(struct wkl_run_counter *counter);
void wkl_run_counter_free(struct wkl_run_counter *counter);
WKL_DEFINE_AUTO(wkl_run_counter)
/** For one of the batch's intervals; all zeros if it was not counted. */
const struct wkl_work *wkl_run_counter_work(const struct wkl_run_counter *counter, size_t interval);
/** Call it after each batch. */
void wkl_run_counter_forget(struct wkl_run_counter *counter);

struct wkl_summary_options {
	enum wkl_unit unit;
	bool extended;
	/** Exactly task-analyzer's rows and columns. */
	bool upstream_only;
	bool with_work;
};

struct wkl_error *wkl_tasks_write_summary(struct wkl_tasks *tasks, struct wkl_pool *pool,
					  const struct wkl_model *model,
					  struct wkl_summary_options options,
					  struct wkl_sink *sink);

static inline struct wkl_table wkl_tasks_table(const char *name, const struct wkl_column *columns,
					       size_t count, enum wkl_unit unit)
{
	return (struct wkl_table){ .name = name,
				   .columns = columns,
				   .column_count = count,
				   .like_task_analyzer = true,
				   .unit = unit,
				   .exact_times = unit == WKL_UNIT_NANOSECONDS };
}

struct wkl_highlight {
	const struct wkl_text *name;
	int32_t tid, pid;
	enum wkl_colour colour;
};

/** All zeros changes nothing. */
struct wkl_tasks_look {
	/** From a tid to 1 + the index of its new name. */
	struct wkl_map renamed;
	struct wkl_texts names;
	struct wkl_selectors highlighted;
	WKL_ARRAY(enum wkl_colour) colours;
	/** By thread index: the last answer, and what it was based on. */
	WKL_ARRAY(struct wkl_highlight) answers;
};

/** Takes the values of --rename-comms-by-tids and --highlight-tasks, which may be NULL. */
struct wkl_error *wkl_tasks_look_init(struct wkl_tasks_look *look, const struct wkl_run *run,
				      const char *renames, const char *highlights);
void wkl_tasks_look_clear(struct wkl_tasks_look *look);

WKL_HOT const struct wkl_text *wkl_tasks_look_name(const struct wkl_tasks_look *look,
						   const struct wkl_interval *run)
{
	uint32_t place = wkl_map_get(&look->renamed, (uint32_t)run->tid);

	return place ? look->names.all.items[place - 1] : run->name;
}

enum wkl_colour wkl_tasks_look_colour(struct wkl_tasks_look *look, const struct wkl_interval *run,
				      const struct wkl_text *name);
