/**
 * @file
 * Opens the files that a run writes. Every interface and report goes through here.
 */
#pragma once

#include "report/report.h"

/**
 * As wkl_output_open(), but refuses to replace an input or a recording, and makes the file no wider
 * open than the inputs.
 */
struct wkl_error *wkl_request_open_output(const struct wkl_request *request, const char *path,
					  struct wkl_output **output);
/**
 * Keeps the request's output if the run succeeded or only passed a threshold. Takes what the run
 * returned, and gives that or a failure to write.
 */
struct wkl_error *wkl_request_commit_output(const struct wkl_request *request,
					    struct wkl_error *outcome);
