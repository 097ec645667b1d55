/**
 * @file
 * The names that threads had before their latest.
 */
#pragma once

#include "base/array.h"

#include <stdint.h>

struct wkl_former_name {
	/** The thread had it from the one before on, up to this time. */
	int64_t until;
	/** The index of a text. */
	uint32_t text;
};

struct wkl_thread_past {
	/** In time order. */
	WKL_ARRAY(struct wkl_former_name) names;
};

/** All zeros is empty. */
struct wkl_name_history {
	/** Up to the last one that was renamed. */
	WKL_ARRAY(struct wkl_thread_past) threads;
};

/** A thread's name, and since when it had it. */
struct wkl_dated_name {
	int64_t since;
	uint32_t text;
};

/** Does nothing if the thread's history reaches that far already. False if memory ran out. */
bool wkl_name_history_add(struct wkl_name_history *history, uint32_t thread,
			  struct wkl_former_name name);
/** The name that a thread had just before @p time. @p latest is the one that it has now. */
struct wkl_dated_name wkl_name_before(const struct wkl_name_history *history, uint32_t thread,
				      int64_t time, uint32_t latest);
bool wkl_name_histories_agree(const struct wkl_name_history *one,
			      const struct wkl_name_history *other, uint32_t thread);
void wkl_name_history_clear(struct wkl_name_history *history);
