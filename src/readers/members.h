/**
 * @file
 * Finds the traces among an archive's members, and chooses the one to read.
 */
#pragma once

#include "readers/reader.h"

/**
 * Turns @p input, whose file is the archive @p root, into the one trace at or below @p name in it.
 * The error for several lists them. Unless @p damage has a clause, it gets any on that trace.
 */
struct wkl_error *wkl_enter_archive(struct wkl_reader_input *input, const char *root,
				    const char *name, uint64_t allowance, char **damage);
