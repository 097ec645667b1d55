/**
 * @file
 * Finds a recording's traces and stream files, and reads the metadata.
 */
#pragma once

#include "readers/ctf/recording.h"

#define WKL_CTF_METADATA_NAME "metadata"

/** Whether there is a metadata file in @p folder or below it, or may be but for permissions. */
bool wkl_ctf_folder_has_trace(const char *folder);

/**
 * Fills in `traces`, `layouts`, `main` and the paths of `files`. A trace whose metadata cannot be
 * read is damage, unless it is the only one. Traces of several recordings are an error.
 */
struct wkl_error *wkl_ctf_find_traces(struct wkl_ctf_recording *recording, bool recursive);
