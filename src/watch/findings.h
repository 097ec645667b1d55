/**
 * @file
 * Asks `why` about a clip, and gives back what it writes.
 */
#pragma once

#include "table/writer.h"
#include "watch/options.h"

struct wkl_question {
	const char *path;
	/** Optional: that trace, open already. */
	struct wkl_trace *trace;
	struct wkl_pool *pool;
	/** The selection applies to findings, and the rules to a thread's path. */
	const struct wkl_common_options *common;
	/** Optional. */
	const struct wkl_window *window;
	/** 0 asks for the findings. */
	int32_t tid;
	/** The first few findings, without advice on what to run next, since there is no file. */
	bool is_brief;
	/** Optional; it gets notes and warnings. */
	const struct wkl_watch_observer *observer;
};

/** @p answer is a new string. */
struct wkl_error *wkl_question_ask(const struct wkl_question *question, enum wkl_format format,
				   char **answer);
/** The command that shows the same in the viewer. A new string. */
char *wkl_question_view_command(const struct wkl_question *question);
