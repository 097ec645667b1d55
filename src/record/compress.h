/**
 * @file
 * Compresses a finished perf.data into the form that `perf record -z` writes. perf itself is not
 * asked to: when the last of its buffers does not fit into a whole number of records, it exits
 * without writing the rest.
 */
#pragma once

#include "base/file.h"

/** @p input was written on this machine, and is whole. Whatever follows its features is kept. */
struct wkl_error *wkl_compress_recording(const struct wkl_file *input, int output);
