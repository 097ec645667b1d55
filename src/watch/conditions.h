/**
 * @file
 * What `watch --until` waits for, and the long waits and spans that are held against it.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdint.h>

enum wkl_stall_kind {
	/** A wait for a CPU. */
	WKL_STALL_DELAY,
	/** An uninterruptible sleep. */
	WKL_STALL_BLOCKED,
	WKL_STALL_SPAN,
};

const char *wkl_stall_kind_name(enum wkl_stall_kind kind);

struct wkl_watch_condition {
	/** As it was written. */
	char *text;
	enum wkl_stall_kind kind;
	/** NULL unless it is about spans. */
	char *span;
	int64_t threshold;
};

/** All zeros has none. */
struct wkl_watch_conditions {
	WKL_ARRAY(struct wkl_watch_condition) list;
};

/** @p lines has one condition on each line, and may be NULL. */
struct wkl_error *wkl_watch_conditions_parse(struct wkl_watch_conditions *conditions,
					     const char *lines);
void wkl_watch_conditions_clear(struct wkl_watch_conditions *conditions);
/** The one with the lowest threshold for this kind and, for a span, this name. NULL if none. */
const struct wkl_watch_condition *
wkl_watch_condition_for(const struct wkl_watch_conditions *conditions, enum wkl_stall_kind kind,
			const char *span);

struct wkl_stall {
	enum wkl_stall_kind kind;
	/** NULL if none is about it. */
	const struct wkl_watch_condition *condition;
	/** If it is open, `end` is how far it is known to have lasted. */
	int64_t start, end;
	/** Of a delay: how long the watch itself, or its perf, held the CPU. */
	int64_t own_time;
	/** The tid is 0 for a span that has no thread. The CPU may be WKL_NO_ID. */
	int32_t tid, pid, cpu;
	char name[16];
	bool is_open, after_preemption;
	/**
	 * Its thread was woken just before it went to sleep, so it may be asleep or waiting for a
	 * CPU. It is of the kind that the sleep would be, or a delay if that would be none.
	 */
	bool is_ambiguous;
	/** It was found under way, so `start` is only when that was. */
	bool began_earlier;
	/** The user is interested in its thread. */
	bool is_selected;
};

struct wkl_stalls {
	WKL_ARRAY(struct wkl_stall) list;
};

static inline int64_t wkl_stall_length(const struct wkl_stall *stall)
{
	return stall->end - stall->start;
}

static inline bool wkl_stall_meets_condition(const struct wkl_stall *stall)
{
	return stall->condition &&
	       wkl_stall_length(stall) - stall->own_time > stall->condition->threshold;
}

static inline void wkl_stalls_clear(struct wkl_stalls *stalls)
{
	wkl_array_clear(&stalls->list);
}
