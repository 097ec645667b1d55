#include "record/witness.h"

#include "base/number.h"
#include "counts/live/system.h"
#include "record/cgroups.h"

#include <time.h>

#define SHORTEST_PAUSE (250 * WKL_MILLISECOND)
/* After each kind of look, it rests for this many times the CPU time that the look took. */
#define REST_FACTOR 200

struct wkl_witness {
	struct wkl_cgroup_log *cgroups;
	struct wkl_processes *processes;
	int64_t start, next_search;
	unsigned timer;
};

static int64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * WKL_SECOND + time.tv_nsec;
}

static int64_t rest_since(int64_t cpu_time)
{
	return REST_FACTOR * (read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_time);
}

static gboolean look(void *data)
{
	struct wkl_witness *witness = data;
	int64_t now = read_clock(CLOCK_MONOTONIC), cpu_time = read_clock(CLOCK_THREAD_CPUTIME_ID);

	if (now >= witness->next_search) {
		wkl_cgroup_log_search(witness->cgroups, now);
		if (witness->processes)
			wkl_processes_look_at_new(witness->processes);
		witness->next_search = now + rest_since(cpu_time);
	}
	cpu_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
	wkl_cgroup_log_read(witness->cgroups, read_clock(CLOCK_MONOTONIC));

	int64_t rest = rest_since(cpu_time);

	witness->timer = g_timeout_add(MAX(rest, SHORTEST_PAUSE) / WKL_MILLISECOND, look, witness);
	return G_SOURCE_REMOVE;
}

struct wkl_witness *wkl_witness_new(void)
{
	struct wkl_witness *witness = g_new0(struct wkl_witness, 1);

	witness->start = read_clock(CLOCK_MONOTONIC);
	witness->cgroups = wkl_cgroup_log_new();
	witness->processes = wkl_pids_are_global() ? wkl_processes_new() : NULL;
	look(witness);
	return witness;
}

void wkl_witness_free(struct wkl_witness *witness)
{
	g_source_remove(witness->timer);
	wkl_cgroup_log_free(witness->cgroups);
	g_clear_pointer(&witness->processes, wkl_processes_free);
	g_free(witness);
}

static int64_t read_microseconds(const char *sysctl)
{
	g_autofree char *text = wkl_read_line("/proc/sys/kernel", sysctl);
	gint64 number;

	return text && g_ascii_string_to_signed(text, 10, 0, INT32_MAX, &number, NULL)
		       ? number * WKL_MICROSECOND
		       : WKL_SNAPSHOT_NONE;
}

/* Each entry is a link, named "MAJOR:MINOR", to the device's own folder. */
static bool add_disks(struct wkl_snapshot *snapshot)
{
	g_autofree char *folder = wkl_sysfs_path("dev/block");
	g_autoptr(GPtrArray) numbers = wkl_list_folder(folder, "[0-9]*:[0-9]*");

	for (unsigned i = 0; i < numbers->len; i++) {
		char *rest = numbers->pdata[i];
		g_autofree char *link = g_build_filename(folder, rest, NULL);
		g_autofree char *target = g_file_read_link(link, NULL);

		if (!target)
			continue;

		g_autofree char *name = g_path_get_basename(target);
		struct wkl_snapshot_disk disk = { .name = wkl_snapshot_keep(snapshot, name) };

		disk.major = g_ascii_strtoull(rest, &rest, 10);
		disk.minor = g_ascii_strtoull(rest + 1, NULL, 10);
		if (!wkl_array_append(&snapshot->disks, disk))
			return false;
	}
	return true;
}

struct wkl_error *wkl_witness_report_limits(const struct wkl_witness *witness, int64_t start,
					    int64_t end, struct wkl_snapshot **result)
{
	WKL_AUTO(wkl_snapshot) struct wkl_snapshot *snapshot = wkl_snapshot_new();

	snapshot->start = witness->start;
	snapshot->end = read_clock(CLOCK_MONOTONIC);
	snapshot->rt_runtime = read_microseconds("sched_rt_runtime_us");
	snapshot->rt_period = read_microseconds("sched_rt_period_us");
	WKL_TRY_ALLOC(wkl_cgroup_log_report(witness->cgroups, start, end, snapshot) &&
		      add_disks(snapshot));
	*result = g_steal_pointer(&snapshot);
	return NULL;
}

struct wkl_error *wkl_witness_report(struct wkl_witness *witness, int64_t start, int64_t end,
				     struct wkl_snapshot **result)
{
	WKL_AUTO(wkl_snapshot) struct wkl_snapshot *snapshot = NULL;
	int64_t now = read_clock(CLOCK_MONOTONIC);

	wkl_cgroup_log_search(witness->cgroups, now);
	wkl_cgroup_log_read(witness->cgroups, now);
	WKL_TRY(wkl_witness_report_limits(witness, start, end, &snapshot));
	WKL_TRY_ALLOC(!witness->processes || wkl_processes_report(witness->processes, snapshot));
	*result = g_steal_pointer(&snapshot);
	return NULL;
}

const struct wkl_processes *wkl_witness_processes(const struct wkl_witness *witness)
{
	return witness ? witness->processes : NULL;
}
