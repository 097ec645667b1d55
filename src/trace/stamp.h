/**
 * @file
 * Tells, without reading a trace, whether it and the program are still what they were.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/**
 * A digest of this build of the program and of the file, or of all the files in the folder. NULL if
 * there can be none, as for a pipe, or if the trace has fewer than @p least_size bytes. Any later
 * change to the trace changes it.
 */
char *wkl_stamp_take(const char *path, uint64_t least_size);
