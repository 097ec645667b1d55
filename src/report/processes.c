#include "report/processes.h"

struct wkl_error *wkl_run_check_processes(struct wkl_run *run, size_t threads, size_t without_pid)
{
	if (threads && without_pid == threads)
		return wkl_error_new("%s: it does not show which process a thread belongs to; use "
				     "--by comm, or get PIDs with ftrace's option record-tgid or "
				     "'perf script -F +pid'",
				     wkl_run_trace_name(run));
	if (without_pid)
		wkl_run_note(run,
			     "the process of %zu of %zu threads is unknown, so each of those "
			     "has a row of its own, with its TID",
			     without_pid, threads);
	return NULL;
}
