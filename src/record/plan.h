/**
 * @file
 * Works out the `perf record` command for a request.
 *
 * What can be recorded depends on the kernel, the version of perf, and the privileges of both the
 * user and the perf binary. So perf is asked: it lists the tracepoints, and each other option is
 * tried on a recording of `true`.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "record/presets.h"

#include <stdbool.h>
#include <stdint.h>

struct wkl_record_request {
	enum wkl_preset preset;
	bool stacks, syscalls;
	/** Add whichever of cycles, ref-cycles, tsc, aperf and mperf the machine has. */
	bool frequency;
	/** Follow the workload alone, as an unprivileged user must. */
	bool command_only;
	/** It is for `watch`, which has no use for less than the whole system. */
	bool watches;
	/** Open no event, and so try nothing: go by what tracefs and sysfs list. */
	bool dry_run;
	/** Each CPU's buffer as perf takes it, such as "64M"; NULL goes by the machine's size. */
	const char *buffer;
	/** With neither a duration nor a workload, the recording runs until a signal. */
	int64_t duration_ns;
	char *const *workload;
};

struct wkl_record_plan {
	/** perf's options, but for the output file. */
	GPtrArray *options;
	/** What perf runs; empty for nothing. */
	GPtrArray *workload;
	/** What the recording will lack, as sentences. */
	GPtrArray *notes;
	bool system_wide;
	/** It takes stacks or samples, whose addresses need names. */
	bool has_addresses;
	/** The file is to be compressed afterwards. */
	bool compresses;
	/** Fails if perf would not record all that the options ask for. */
	struct wkl_error *(*try_options)(const GPtrArray *options);
	/** The event whose samples read the frequency events, or NULL. */
	const char *frequency_leader;
};

struct wkl_error *wkl_record_plan_new(const struct wkl_record_request *request,
				      struct wkl_record_plan **plan);
void wkl_record_plan_free(struct wkl_record_plan *plan);
WKL_DEFINE_AUTO(wkl_record_plan)

/** The whole command, from "perf" on. Free it with g_strfreev(). */
char **wkl_record_plan_command(const struct wkl_record_plan *plan, const char *output);

/** One line that a shell splits into @p words again. Free it with g_free(). */
char *wkl_shell_join(char *const *words);
