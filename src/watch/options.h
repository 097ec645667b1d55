/**
 * @file
 * What the user asks of a watch, and what it gives back.
 */
#pragma once

#include "report/report.h"
#include "watch/conditions.h"

struct wkl_watch_options {
	/** A condition on each line, or NULL. */
	char *until;
	int64_t interval, last;
	/** How often a condition may be met; 0 is no limit, and WKL_NOT_GIVEN once. */
	int64_t repeat;
	/** What the kept records may take, in bytes. */
	size_t memory;
	/** NULL chooses a name. */
	const char *output;
	bool replace;
	/** Findings and explanations come as lines of JSON too. */
	bool for_programs;
	/** The selection and the rules. */
	struct wkl_common_options common;
};

#define WKL_WORST_SHOWN 3

struct wkl_watch_interval {
	struct wkl_window window;
	uint64_t events, lost;
	/** The longest delays and uninterruptible sleeps, by kind; one for a thread at most. */
	struct {
		struct wkl_stall items[WKL_WORST_SHOWN];
		size_t count;
	} worst[2];
	/** Lines of words or of JSON; NULL if they were left out to save time. */
	const char *findings;
	/** They cover the interval from here on. */
	int64_t findings_from;
};

/** A clip that has been saved. */
struct wkl_watch_catch {
	/** NULL if no condition was met. */
	const struct wkl_stall *stall;
	/** When it began, by the wall clock and as ISO 8601; NULL if the stream does not tell. */
	const char *began;
	const char *path;
	/** NULL, or the file with the stall's start, which the other could not hold. */
	const char *start_path;
	struct wkl_window window;
	/** What `why` says, and its table as lines of JSON. Either may be NULL. */
	const char *explanation, *table;
	const char *view_command;
};

struct wkl_watch_observer {
	void *context;
	struct wkl_error *(*show_interval)(void *context,
					   const struct wkl_watch_interval *interval);
	struct wkl_error *(*show_catch)(void *context, const struct wkl_watch_catch *caught);
	void (*remark)(void *context, enum wkl_remark kind, const char *sentence);
};

G_GNUC_PRINTF(3, 4)
static inline void wkl_watch_remark(const struct wkl_watch_observer *observer, enum wkl_remark kind,
				    const char *format, ...)
{
	g_autofree char *sentence = WKL_FORMAT_ARGUMENTS(format);

	observer->remark(observer->context, kind, sentence);
}
