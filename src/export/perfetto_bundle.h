/**
 * @file
 * Gathers one CPU's switches and wakings, and writes them in the columns that Perfetto's own
 * recorder uses, which take a quarter of the room of single events.
 */
#pragma once

#include "export/perfetto.h"

struct wkl_switch {
	int64_t time;
	/** Of the thread that comes in. */
	const struct wkl_text *name;
	int32_t tid;
	int16_t priority;
	/** The kernel's bits for the thread that leaves. */
	uint16_t state;
};

struct wkl_waking {
	int64_t time;
	/** Of the thread that is woken. */
	const struct wkl_text *name;
	int32_t tid;
	/** 0 if it is no thread, or not known. Then `cause` says more. */
	int32_t waker;
	struct wkl_waker cause;
	/** The tids of the cause's `thread` and `relay`, or 0. */
	int32_t sender, relay;
	int16_t priority, target_cpu;
	/** It may be earlier than the waking before it. */
	bool late;
};

#define WKL_BUNDLE_EVENTS 2048

/** Set `cpu`, which counts on across hosts, and zero the rest. */
struct wkl_bundle_queue {
	int cpu;
	bool started;
	/** In time order. Neither may grow beyond WKL_BUNDLE_EVENTS. */
	WKL_ARRAY(struct wkl_switch) switches;
	WKL_ARRAY(struct wkl_waking) wakings;
};

/** Room to encode one bundle in. */
struct wkl_bundle_room;

struct wkl_bundle_room *wkl_bundle_room_new(void);
void wkl_bundle_room_free(struct wkl_bundle_room *room);

/** Empties the queue. */
struct wkl_error *wkl_bundle_write(struct wkl_perfetto *perfetto, struct wkl_bundle_room *room,
				   struct wkl_bundle_queue *queue);
/** A bundle of one event, whose own message the caller has set. */
void wkl_bundle_put_event(struct wkl_perfetto *perfetto, int cpu, Wkl__Pb__KernelEvent *event);
/** A bundle that tells our own reader of a loss. */
void wkl_bundle_put_loss(struct wkl_perfetto *perfetto, const struct wkl_loss *loss);
