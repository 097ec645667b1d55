/**
 * @file
 * Runs a plan. perf writes to a draft beside the named file, and the draft takes that name only
 * when the caller has found it sound. So a failure never costs an earlier recording.
 */
#pragma once

#include "base/file.h"
#include "base/pool.h"
#include "event/source.h"
#include "record/plan.h"
#include "record/witness.h"

/** Start with `path` and `replace` set and the rest zero. */
struct wkl_recording {
	const char *path;
	bool replace;
	char *draft;
	/** The draft, whatever its name comes to be. */
	struct wkl_file file;
	/** NULL unless the whole system is recorded. */
	struct wkl_witness *witness;
	/** perf's, as waitpid() gives it. perf ends as its workload did, unless it fails itself. */
	int wait_status;
	/** SIGINT or SIGTERM ended it. */
	bool stopped;
};

/** Fails unless `path` is free, or is a file that may be replaced. */
struct wkl_error *wkl_recording_check_path(const struct wkl_recording *recording);

/** Opens `file`, as an empty draft. */
struct wkl_error *wkl_recording_create_draft(struct wkl_recording *recording);

/** Waits for perf, and meanwhile passes SIGINT and SIGTERM on to it. */
struct wkl_error *wkl_recording_run(struct wkl_recording *recording,
				    const struct wkl_record_plan *plan);

/** Gives the draft its name. If that fails the draft stays, and the message says where. */
struct wkl_error *wkl_recording_keep(struct wkl_recording *recording);

/**
 * Adds the snapshot and the names to the file that @p source has open. If that fails, the file
 * stays as perf wrote it.
 */
struct wkl_error *wkl_recording_add_addendum(struct wkl_recording *recording,
					     const struct wkl_record_plan *plan,
					     struct wkl_source *source);

/** The same with a snapshot that the caller has taken. It and @p processes may be NULL. */
struct wkl_error *wkl_recording_add_snapshot(struct wkl_recording *recording,
					     struct wkl_source *source, struct wkl_pool *pool,
					     struct wkl_snapshot *snapshot,
					     const struct wkl_processes *processes,
					     bool with_names);

/** Replaces the file that was kept by a compressed one. If that fails, the file stays. */
struct wkl_error *wkl_recording_compress(struct wkl_recording *recording);

/** Removes a draft that was not kept. */
void wkl_recording_clear(struct wkl_recording *recording);
