/**
 * @file
 * For how long a recorded command's arguments seem to tell it to run.
 */
#pragma once

#include <stdint.h>

/**
 * The longest time up to @p most that the recorder's @p command_line gives its workload, as in
 * "pgbench -T 10", "wrk -d30s" or "fio --runtime=60"; or 0. The same letters also count threads, so
 * this means something only if the workload then took that long.
 */
int64_t wkl_stated_length(const char *command_line, int64_t most);
