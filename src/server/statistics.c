/* The exact time that threads and CPUs spent in each state. */

#include "server/answers.h"

#define MAX_LISTED_THREADS 200

struct row_sum {
	uint32_t row;
	struct wkl_digest digest;
};

struct statistics {
	WKL_ARRAY(struct row_sum) threads, cpus;
	double total[WKL_STATE_COUNT];
};

static void statistics_clear(struct statistics *statistics)
{
	wkl_array_clear(&statistics->threads);
	wkl_array_clear(&statistics->cpus);
}

WKL_DEFINE_ORDER(compare_running, struct row_sum,
		 WKL_FALLING(digest.time[WKL_STATE_RUNNING]) ?: WKL_RISING(row))

static bool add_row_sum(struct statistics *statistics, const struct wkl_viewer *viewer,
			uint32_t row, struct wkl_view view)
{
	if (row >= wkl_rows_with_bars(viewer) || viewer->rows.items[row] != WKL_ROW_SHOWN)
		return true;

	struct row_sum sum = { .row = row,
			       .digest = wkl_series_sum(&viewer->summary.series.items[row],
							view.from, view.to) };

	if (row >= viewer->graph->thread_count)
		return wkl_array_append(&statistics->cpus, sum);
	for (size_t i = 0; i < WKL_STATE_COUNT; i++)
		statistics->total[i] += (double)sum.digest.time[i];
	return !(sum.digest.time[WKL_STATE_RUNNING] || sum.digest.time[WKL_STATE_RUNNABLE]) ||
	       wkl_array_append(&statistics->threads, sum);
}

static void write_statistics(struct wkl_json *json, const struct statistics *statistics)
{
	wkl_json_open(json, NULL, '{');
	wkl_json_open(json, "total", '[');
	for (size_t i = 0; i < WKL_STATE_COUNT; i++)
		wkl_json_integer(json, NULL, (int64_t)MIN(statistics->total[i], 0x1p62));
	wkl_json_close(json, ']');
	wkl_json_open(json, "threads", '[');
	for (size_t i = 0; i < MIN(statistics->threads.count, MAX_LISTED_THREADS); i++) {
		const struct row_sum *sum = &statistics->threads.items[i];

		wkl_json_open(json, NULL, '{');
		wkl_json_integer(json, "id", sum->row);
		wkl_json_open(json, "states", '[');
		wkl_json_integers(json, (const int64_t *)sum->digest.time, WKL_STATE_COUNT);
		wkl_json_close(json, ']');
		wkl_json_integer(json, "intervals", (int64_t)sum->digest.count);
		wkl_json_integer(json, "longestDelay", sum->digest.longest_delay);
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	wkl_json_integer(json, "threadCount", (int64_t)statistics->threads.count);
	wkl_json_open(json, "cpus", '[');
	WKL_FOR_EACH (sum, &statistics->cpus) {
		wkl_json_open(json, NULL, '{');
		wkl_json_integer(json, "id", sum->row);
		wkl_json_integer(json, "busy", (int64_t)sum->digest.time[WKL_STATE_RUNNING]);
		wkl_json_integer(json, "idle", (int64_t)sum->digest.time[WKL_STATE_SLEEPING]);
		wkl_json_integer(json, "unknown", (int64_t)sum->digest.time[WKL_STATE_UNKNOWN]);
		wkl_json_close(json, '}');
	}
	wkl_json_close(json, ']');
	wkl_json_close(json, '}');
}

struct wkl_error *wkl_answer_statistics(struct wkl_answer *answer)
{
	const struct wkl_viewer *viewer = answer->viewer;
	struct wkl_view view = wkl_query_stretch(&answer->query);
	WKL_AUTO_CLEAR(statistics) struct statistics statistics = { 0 };
	struct wkl_ids rows;

	wkl_query_ids(&answer->query, "rows", viewer->rows.count, &rows);
	WKL_TRY(wkl_query_check(&answer->query));
	for (size_t i = 0; i < (rows.count ?: wkl_rows_with_bars(viewer)); i++)
		WKL_TRY_ALLOC(
			add_row_sum(&statistics, viewer, rows.count ? rows.items[i] : i, view));
	wkl_array_sort(&statistics.threads, compare_running);
	write_statistics(&answer->json, &statistics);
	return NULL;
}
