/**
 * @file
 * What the readers guess where a trace does not say, and on what evidence.
 * tests/unit/test_heuristics.c has, for each guess, a case where it must not fire.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/**
 * Whether a process may be the child that perf holds back to become the workload. Older versions
 * do not rename it, and Debian once installed perf as perf_VERSION.
 */
static inline bool wkl_guess_perf_child(const char *comm)
{
	return g_str_equal(comm, "perf-exec") || g_str_equal(comm, "perf") ||
	       g_str_has_prefix(comm, "perf_");
}

/** `perf record -a -- sleep 10` is the usual way to record everything, with no workload. */
static inline bool wkl_guess_workload_is_timer(bool is_sleep, bool per_task)
{
	return is_sleep && !per_task;
}

/**
 * Whether borrowed formats are another kernel's, by how many payloads have the size that they
 * give. A damaged file may have the odd bad record whatever the formats.
 */
static inline bool wkl_guess_wrong_formats(uint64_t fitting, uint64_t others)
{
	return others > fitting / 100;
}

/**
 * An event more than this many milliseconds outside its LTTng packet's times is damaged. Before
 * 2.11, LTTng let sound events stray much further.
 */
static inline unsigned wkl_guess_packet_slack_ms(bool is_old_lttng)
{
	return is_old_lttng ? 10000 : 10;
}

/** Tracers number their stream files, so an unnumbered one that is no stream is not damage. */
static inline bool wkl_guess_stray_file(const char *path, bool starts_with_packet)
{
	return !starts_with_packet && !g_ascii_isdigit(path[strlen(path) - 1]);
}

/**
 * Whether the columns before a sched_switch show flags that are filler. The kernel switches with
 * interrupts off, so it never prints four dots there. Perfetto always does.
 */
static inline bool wkl_guess_filler_flags(const char *columns, size_t size)
{
	return memmem(columns, size, "] .... ", strlen("] .... "));
}

/** What some stretches of a text trace show of how it was printed. */
struct wkl_printing {
	uint64_t events;
	/** Lines that are no events: since the first event, if there is one. */
	uint64_t strange;
	/** Events that are earlier than the one before; and the first, least and greatest time. */
	uint64_t steps_back;
	int64_t first, least, most;
	/** A wrapped switch lacks fields, and a line that is no event follows it. */
	uint64_t switches, switches_without_cpu, wrapped_switches;
	/** Switches by whether the line's only id is that of the thread which leaves the CPU. */
	uint64_t own_ids, other_ids;
	/** How often another thread left under the same id than the time before. */
	uint64_t leaver_changes;
};

/** A newline in a thread's name breaks a few switches; a mail program breaks most. */
static inline bool wkl_guess_wrapped_lines(const struct wkl_printing *seen)
{
	return seen->wrapped_switches > seen->switches / 4 + 1 ||
	       (seen->switches && seen->wrapped_switches == seen->switches);
}

/** In another tool's output, a thread's name can make a few lines pass for events. */
static inline bool wkl_guess_other_tool(const struct wkl_printing *seen)
{
	return seen->strange > seen->events / 8;
}

/** perf prints in time order, so times that keep falling, and by much, are differences. */
static inline bool wkl_guess_delta_times(const struct wkl_printing *seen)
{
	return seen->steps_back > seen->events / 8 + (seen->first ? 1 : 0) &&
	       seen->least < seen->most / 2;
}

/** perf records every tracepoint with its CPU, so the column was left out in printing. */
static inline bool wkl_guess_no_cpu_column(const struct wkl_printing *seen)
{
	return seen->switches_without_cpu > seen->switches / 2;
}

/**
 * Whether the only id column is the pid, under which several threads leave a CPU. In a PID
 * namespace no id is the payload's either, but each still stands for one thread.
 */
static inline bool wkl_guess_no_tid_column(const struct wkl_printing *seen)
{
	return (seen->own_ids && seen->other_ids > 1) ||
	       seen->leaver_changes > MAX(seen->other_ids / 4, 1);
}
