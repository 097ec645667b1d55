/**
 * @file
 * Puts the events of one stretch of time in order. Stretches are independent, so workers order
 * several at once, at a cost that does not depend on the number of CPUs.
 */
#pragma once

#include "event/event.h"

/** Where a block enters the order: at its earliest time, after the blocks of a lower number. */
struct wkl_entry {
	int64_t time;
	uint64_t block;
};

/** The events of a block, by time. Those before its entry are late, and count as coming then. */
struct wkl_sorted_block {
	struct wkl_entry entry;
	const struct wkl_event *events;
	size_t count;
};

typedef WKL_ARRAY(const struct wkl_event *) wkl_event_list;

/** So many more events can be read after a stretch's last, if only to fetch them. */
#define WKL_EVENTS_AHEAD 24

/** The event at @p place in a stretch. Fetches later ones from the core that decoded them. */
WKL_HOT const struct wkl_event *wkl_fetch_event(const struct wkl_event *const *place)
{
	const struct wkl_event *sooner = place[WKL_EVENTS_AHEAD / 2];

	__builtin_prefetch(place[WKL_EVENTS_AHEAD]);
	__builtin_prefetch(&place[WKL_EVENTS_AHEAD]->context);
	__builtin_prefetch(sooner->payload);
	__builtin_prefetch((const void *)((uintptr_t)sooner->payload + sooner->payload_size - 1));
	return *place;
}

/** For one who reads stacks too. */
WKL_HOT void wkl_fetch_sample(const struct wkl_event *const *place)
{
	const char *sample = (const char *)place[WKL_EVENTS_AHEAD / 2]->sample;

	for (size_t ahead = 0; sample && ahead < WKL_USUAL_SAMPLE_BYTES; ahead += WKL_CACHE_LINE)
		__builtin_prefetch(sample + ahead);
}

struct wkl_stretch {
	/** It is from one block's entry up to another's. */
	struct wkl_entry from, to;
	/** Those that may have events in it, in any order. */
	WKL_ARRAY(struct wkl_sorted_block) blocks;

	/** By time, then by block. */
	wkl_event_list events;
	/** The times in `events` do not always rise. */
	bool has_late_events;

	/* Scratch space. */
	wkl_event_list gathered;
	WKL_ARRAY(int64_t) times;
	WKL_ARRAY(uint64_t) keys;
};

/** Whether all the block's events come before @p entry. */
bool wkl_block_ends_before(const struct wkl_sorted_block *block, struct wkl_entry entry);
/** Fills `events`. False if memory ran out. */
bool wkl_stretch_order(struct wkl_stretch *stretch);
void wkl_stretch_clear(struct wkl_stretch *stretch);
