/**
 * @file
 * Tells recordings from other files, without opening them as traces.
 */
#pragma once

#include "base/error.h"

/** A usage error if writing @p path would replace a recording, or damage one that is a folder. */
struct wkl_error *wkl_check_not_recording(const char *path);
/** The folder of the recording that the input @p path stands for, or else a copy of @p path. */
char *wkl_recording_root(const char *path);
