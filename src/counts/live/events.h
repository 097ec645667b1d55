/**
 * @file
 * From an event list, as `perf stat -e` takes it, to what perf_event_open takes.
 *
 * One name can stand for several counters: a glob of tracepoints, a hardware event on each kind of
 * core of a hybrid machine, or an event of each unit of an uncore PMU.
 */
#pragma once

#include "counts/live/system.h"

/** An event that the program measures itself. */
enum wkl_tool_event {
	WKL_TOOL_NONE,
	WKL_TOOL_DURATION,
	WKL_TOOL_USER_TIME,
	WKL_TOOL_SYSTEM_TIME,
};

struct wkl_live_event {
	/** As results show it. */
	char *name;
	struct perf_event_attr attr;
	/** NULL unless the event is tied to one. */
	const struct wkl_pmu *pmu;
	/** That PMU is one of several kinds of core. */
	bool hybrid;
	/** A count times `scale` is in `unit`, which may be NULL. */
	double scale;
	char *unit;
	enum wkl_tool_event tool;
	/** It is in the group of the event before it. */
	bool follows;
	/** If its group cannot be opened, the members are counted one by one. */
	bool weak;
	/** It is added to the earlier event of this name, as another unit of the same PMU. */
	bool merges;
	/** The kernel gives a level, not a running total. */
	bool snapshot;
	/** It is left out of the results where the machine lacks it. */
	bool optional;
	/** Its name was given by name=, and takes no modifiers. */
	bool renamed;
};

/** All zeros is an empty list. */
struct wkl_live_events {
	/** Of struct wkl_live_event. */
	GArray *list;
	/** Read when first needed. */
	GPtrArray *pmus;
};

struct wkl_error *wkl_live_events_parse(struct wkl_live_events *events, const char *text);
/** Adds perf's default events, with @p clock, if the list is empty; and those of each `-d`. */
struct wkl_error *wkl_live_events_add_defaults(struct wkl_live_events *events, const char *clock,
					       int detail);
void wkl_live_events_clear(struct wkl_live_events *events);

static inline struct wkl_live_event *wkl_live_event_at(const struct wkl_live_events *events,
						       size_t place)
{
	return &g_array_index(events->list, struct wkl_live_event, place);
}

/** Applies letters such as "uk" to the attributes and the name. */
void wkl_live_event_modify(struct wkl_live_event *event, const char *modifiers);

/* names.c: each fills in the event's attributes, if the name is of its kind. */
bool wkl_live_builtin_name(const char *name, struct wkl_live_event *event);
/** @p found is false if libpfm4 does not know the name, or is not installed. */
struct wkl_error *wkl_live_pfm_name(const char *name, struct wkl_live_event *event, bool *found);
