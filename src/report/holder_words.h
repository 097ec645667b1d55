/**
 * @file
 * How waits, and those for a CPU above all, are explained to people.
 */
#pragma once

#include "analysis/holds.h"
#include "analysis/path.h"

/** What a thread in @p state is doing: "running", "waiting for a disk". */
const char *wkl_path_activity(enum wkl_path_state state);
/** "idle", with the likely reason if there is one; NULL for the other kinds. */
const char *wkl_idle_hold_words(enum wkl_hold_kind kind);
/** "CPU 0 was held by make (412)", as a new string. NULL if that is not known. */
char *wkl_hold_words(struct wkl_graph *graph, const struct wkl_hold *hold);
/**
 * "CPU 3 for 2.23 s and CPU 0 for 700 ms", as a new string. NULL if the holds are all on one CPU.
 */
char *wkl_queue_words(const struct wkl_holds *holds, const struct wkl_hosts *hosts);
