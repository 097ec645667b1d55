/**
 * @file
 * Decides which CPUs, tasks and times a trace covers, from what its events contradict.
 *
 * It runs the model over the trace's start as if the trace were whole. If a switch is missing
 * there, it goes on to the end, so that later passes know of each gap as it begins. Otherwise they
 * meet any gap themselves, as it ends (kernel/gaps.h).
 */
#pragma once

#include "kernel/survey.h"

/**
 * Adds to the source's losses and facts, and to the survey. Changes the source's subscriptions.
 * With @p to_the_end it reads all of a trace whose start is whole, unless that has been done.
 */
struct wkl_error *wkl_audit(struct wkl_source *source, struct wkl_pool *pool, bool to_the_end,
			    struct wkl_survey *survey);
