/**
 * @file
 * The model of several traces: a machine for each host, and the packets between them.
 *
 * The hosts share one set of threads, texts and results. It belongs to a front, which consumers
 * see, and is lent to a host's machine for as long as that has events to take. So the code for one
 * host, and its speed, are the same with or without others.
 */
#pragma once

#include "kernel/machine.h"

/** Makes @p front, which has its source, options and meanings, the model of the survey's parts. */
struct wkl_error *wkl_cluster_start(struct wkl_machine *front, const struct wkl_survey *survey);
void wkl_cluster_free(struct wkl_cluster *cluster);
struct wkl_error *wkl_cluster_step(struct wkl_machine *front, const struct wkl_event *const *events,
				   size_t count);
struct wkl_error *wkl_cluster_finish(struct wkl_machine *front);

/** The machine that takes @p event. Give it to wkl_machine_return() before the model is used. */
struct wkl_machine *wkl_machine_for(struct wkl_model *model, const struct wkl_event *event);
void wkl_machine_return(struct wkl_model *model, struct wkl_machine *machine);
