/**
 * @file
 * Sorts one block's events by time, keeping the order of equal times. A block is usually one sorted
 * run, or a few, so this merges the runs that it finds.
 */
#pragma once

#include "event/source.h"

/** Scratch memory, kept between sorts. All zeros is empty. */
struct wkl_sort_space {
	WKL_ARRAY(struct wkl_event) events;
};

/** False if memory ran out. */
bool wkl_sort_events(struct wkl_event_buffer *buffer, struct wkl_sort_space *space);
void wkl_sort_space_clear(struct wkl_sort_space *space);
