/**
 * @file
 * The recorded command: its threads, and the critical path that stands for its progress.
 */
#pragma once

#include "analysis/waits.h"

/** All zeros is none. */
struct wkl_command {
	/** By thread: it is the command, or descends from it. Empty if none was recorded. */
	WKL_ARRAY(bool) has;
	/** Whose path it is, or WKL_IDLE if the command does not live in the window. */
	uint32_t lead;
	bool is_real_time;
	struct wkl_path path;
};

struct wkl_error *wkl_command_find(struct wkl_waits *waits, int64_t from, int64_t to,
				   struct wkl_command *command);
void wkl_command_clear(struct wkl_command *command);
