#include "readers/perf/workload.h"

#include "event/event.h"
#include "readers/heuristics.h"

#define COMM_SIZE 16

bool wkl_perf_read_workload_clue(struct wkl_cursor body, bool is_exec, int64_t time,
				 struct wkl_perf_workload_clue *clue)
{
	int32_t pid = (int32_t)wkl_cursor_u32(&body);
	char comm[COMM_SIZE + 1] = "";

	wkl_cursor_u32(&body);
	if (body.overrun || pid <= 0 || is_exec == (time == WKL_NO_TIME))
		return false;
	memcpy(comm, body.base + body.offset, MIN(wkl_cursor_left(&body), COMM_SIZE));
	*clue = (struct wkl_perf_workload_clue){ time, pid, g_str_equal(comm, "sleep") };
	return is_exec || wkl_guess_perf_child(comm);
}

bool wkl_perf_workload_add(struct wkl_perf_workload *workload, struct wkl_perf_workload_clue clue)
{
	if (clue.time == WKL_NO_TIME)
		return wkl_map_put(&workload->perf_pids, clue.pid, true);
	if (wkl_map_get(&workload->perf_pids, clue.pid) &&
	    (!workload->exec.pid || clue.time < workload->exec.time))
		workload->exec = clue;
	return true;
}

int32_t wkl_perf_workload_pid(const struct wkl_perf_workload *workload, bool per_task)
{
	return wkl_guess_workload_is_timer(workload->exec.is_sleep, per_task) ? 0
									      : workload->exec.pid;
}
