/**
 * @file
 * What /proc says of the machine's threads: how they are scheduled, which of them sleep throughout,
 * and where their processes' files are. It reads no command line, environment or memory.
 */
#pragma once

#include "event/snapshot.h"

struct wkl_processes;

/** Takes the first look at every thread. */
struct wkl_processes *wkl_processes_new(void);
void wkl_processes_free(struct wkl_processes *processes);

/** Looks at the processes that have started lately, which may be gone at the end. */
void wkl_processes_look_at_new(struct wkl_processes *processes);
/** Takes the last look, and adds the threads and the stuck ones. False if memory ran out. */
bool wkl_processes_report(struct wkl_processes *processes, struct wkl_snapshot *snapshot);

/** Adds the threads that are uninterruptible now, also as stuck ones. False if memory ran out. */
bool wkl_list_blocked_threads(struct wkl_snapshot *snapshot);
/** Sets its system call and kernel stack to what they are now, if it is still uninterruptible. */
void wkl_describe_blocked_thread(struct wkl_snapshot *snapshot, struct wkl_stuck_thread *stuck);

/** The number of root folders, other than ours, that processes have been seen to have. */
unsigned wkl_processes_root_count(const struct wkl_processes *processes);
/** An O_PATH descriptor of what @p path is under such a root, or -1. No link leads out of it. */
int wkl_processes_open_in_root(const struct wkl_processes *processes, unsigned root,
			       const char *path);
/** The same for the JIT map file of a process that has such a root. */
int wkl_processes_open_jit_map(const struct wkl_processes *processes, int32_t pid);

/** In a container, /proc and perf number threads otherwise than tracepoints do. */
bool wkl_pids_are_global(void);

/** What follows @p key in the first line of @p text that starts with it, or NULL. */
const char *wkl_text_after_key(const char *text, const char *key);
