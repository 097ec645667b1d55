/**
 * @file
 * The few events of a stretch that decide in which state it leaves the model: each thread's first
 * and last, and all unusual ones. A model that skims them very likely ends as one that takes all.
 * It is only a forecast, which replica.h checks, so a fault here costs time and changes no result.
 */
#pragma once

#include "base/map.h"
#include "kernel/model.h"

/** All zeros is empty. It has copies of its events, and so outlives the stretch. */
struct wkl_outline {
	WKL_ARRAY(struct wkl_outlined_event) events;
	struct wkl_arena arena;

	/* Scratch space. */
	WKL_ARRAY(struct wkl_outline_step) steps;
	WKL_ARRAY(struct wkl_outline_thread) threads;
	WKL_ARRAY(struct wkl_outline_cpu) cpus;
	struct wkl_map by_tid;
};

/** Reads only what never changes in @p model, which has taken events. False if memory ran out. */
bool wkl_outline_draw(struct wkl_outline *outline, const struct wkl_model *model,
		      const struct wkl_event *const *events, size_t count);
/** Nothing ends in the model, and it counts nothing. False if memory ran out. */
bool wkl_outline_skim(const struct wkl_outline *outline, struct wkl_model *model);
void wkl_outline_clear(struct wkl_outline *outline);
