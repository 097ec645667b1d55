/**
 * @file
 * How a wait for a CPU is explained to people.
 */
#pragma once

#include "analysis/holder.h"

/** The likely reason why a thread waited for an idle CPU; NULL for the other kinds. */
const char *wkl_idle_hold_reason(enum wkl_hold_kind kind);
/** "CPU 0 was held by make (412)", as a new string. NULL if that is not known. */
char *wkl_hold_words(struct wkl_graph *graph, const struct wkl_hold *hold);
/**
 * "CPU 3 for 2.23 s and CPU 0 for 700 ms", as a new string. NULL if the holds are all on one CPU.
 */
char *wkl_queue_words(const struct wkl_holds *holds, const struct wkl_hosts *hosts);
