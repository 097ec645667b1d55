/**
 * @file
 * Stop-the-world pauses: one thread makes the others of its process park, and releases them later.
 */
#pragma once

#include "analysis/waits.h"

/** Whether its waker broke in on the thread to make it wait. That is no request. */
bool wkl_is_parked(const struct wkl_waits *waits, uint32_t thread, const struct wkl_wait *wait);

/** Fills `stoppers`, from the waits of the threads that are marked `was_parked`. */
void wkl_list_stoppers(struct wkl_waits *waits);

/** A lock that is held across a pause is not why its waiters wait. They come to follow their
 * wakers. */
void wkl_join_locks_to_stops(struct wkl_waits *waits);

struct wkl_world_stops {
	uint32_t count;
	int64_t total, longest;
};

/** The pauses of @p worker's process in which its pool ran. */
struct wkl_world_stops wkl_find_world_stops(const struct wkl_waits *waits, uint32_t worker,
					    struct wkl_window window);
