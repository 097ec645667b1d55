/**
 * @file
 * What `wakeline record` read from /proc and /sys around a recording, which no event shows.
 *
 * Strings are never NULL, may be empty, and last as long as the snapshot. Times and lengths of time
 * are in nanoseconds, on the trace's own clock.
 */
#pragma once

#include "event/event.h"

/** A limit that is not set, or a number that could not be read. */
#define WKL_SNAPSHOT_NONE (-1)

enum wkl_cgroup_counter {
	WKL_CGROUP_CPU_TIME,
	/** Periods in which it ran, those in which it used up its quota, and the time held back. */
	WKL_CGROUP_PERIODS,
	WKL_CGROUP_THROTTLES,
	/** Summed over CPUs, so it can exceed the time that passed. */
	WKL_CGROUP_THROTTLED_TIME,
	/** How often its memory reached each limit. */
	WKL_CGROUP_MEMORY_HIGH_EVENTS,
	WKL_CGROUP_MEMORY_MAX_EVENTS,
	WKL_CGROUP_OOM_KILLS,
	WKL_CGROUP_COUNTERS,
};

/** A cgroup that has a limit. It also binds those whose paths lie below its own. */
struct wkl_snapshot_cgroup {
	const char *path;
	/** It may use `quota` of CPU time in each `period`. */
	int64_t quota, period;
	/** In bytes. */
	int64_t memory_high, memory_max;
	/** How much each counter grew between two readings, the nearest around the trace. */
	int64_t from, to;
	int64_t counters[WKL_CGROUP_COUNTERS];
};

#define WKL_IO_LIMIT_KINDS 4
/** As in io.max: bytes read and written, and reads and writes, in a second. */
extern const char *const wkl_io_limit_keys[WKL_IO_LIMIT_KINDS];

/** A limit in a cgroup's io.max, of which it used about all for some time. */
struct wkl_snapshot_io_limit {
	const char *path, *key;
	int64_t amount, time;
};

/** A thread as it was last seen. */
struct wkl_snapshot_thread {
	int32_t tid, pid;
	const char *name;
	/** SCHED_FIFO and the like; its real-time priority, or 0; its nice value. */
	int32_t policy, priority, nice;
	/** The paths that its CPU time and its memory count against; they differ only in v1. */
	const char *cgroup, *memory_cgroup;
};

/** A thread that slept from before the recording until after it. Most only wait for work. */
struct wkl_stuck_thread {
	int32_t tid, pid;
	const char *name;
	/** The letter in /proc, such as 'S' or 'D'. */
	char state;
	/** The system call's number, or WKL_SNAPSHOT_NONE. */
	int64_t call;
	uint64_t arguments[WKL_CALL_ARGUMENTS];
	/** The variable that the first argument points into, and how far. */
	const char *variable;
	uint64_t variable_offset;
	/** Where it left its own code: the address, its function, and that function's file. */
	uint64_t pc;
	const char *function, *module;
	/** The kernel's functions, innermost first, with a space between them. */
	const char *kernel_stack;
};

struct wkl_snapshot_disk {
	uint32_t major, minor;
	const char *name;
};

struct wkl_snapshot {
	/** When the first and the last look were taken. */
	int64_t start, end;
	/** Real-time threads may use `rt_runtime` of each CPU in each `rt_period`. */
	int64_t rt_runtime, rt_period;
	WKL_ARRAY(struct wkl_snapshot_cgroup) cgroups;
	WKL_ARRAY(struct wkl_snapshot_io_limit) io_limits;
	/** Both by tid. */
	WKL_ARRAY(struct wkl_snapshot_thread) threads;
	WKL_ARRAY(struct wkl_stuck_thread) stuck;
	WKL_ARRAY(struct wkl_snapshot_disk) disks;
	GStringChunk *strings;
};

struct wkl_snapshot *wkl_snapshot_new(void);
void wkl_snapshot_free(struct wkl_snapshot *snapshot);
WKL_DEFINE_AUTO(wkl_snapshot)

/** A copy that lasts as long as the snapshot. NULL becomes "". */
const char *wkl_snapshot_keep(struct wkl_snapshot *snapshot, const char *text);
/** One of which only that is known. The caller adds it. */
struct wkl_stuck_thread wkl_snapshot_new_stuck(struct wkl_snapshot *snapshot,
					       const struct wkl_snapshot_thread *thread,
					       char state);
/** Puts the threads in order, once all are added. */
void wkl_snapshot_sort(struct wkl_snapshot *snapshot);

/* These take a NULL snapshot, and give NULL for what it does not have. */
const struct wkl_snapshot_thread *wkl_snapshot_thread(const struct wkl_snapshot *snapshot,
						      int32_t tid);
const char *wkl_snapshot_disk_name(const struct wkl_snapshot *snapshot, uint32_t major,
				   uint32_t minor);
