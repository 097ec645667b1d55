/**
 * @file
 * Sorts one block's events by time, keeping the order of equal times. A block is usually one sorted
 * run, or a few, so this merges the runs that it finds.
 */
#pragma once

#include "event/source.h"

/** Uses the room after the events as scratch. False if memory ran out. */
bool wkl_sort_events(struct wkl_event_buffer *buffer);
