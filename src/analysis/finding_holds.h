/**
 * @file
 * When a finding's threads waited for which CPUs, and whether another CPU was free.
 */
#pragma once

#include "analysis/findings.h"
#include "analysis/holds.h"

/**
 * It reads timelines through @p graph alone, so calls with different twins can run at once. False
 * if memory ran out.
 */
bool wkl_sample_finding_queueings(const struct wkl_waits *waits, struct wkl_graph *graph,
				  const struct wkl_finding_options *options,
				  const struct wkl_finding *finding, struct wkl_share_range shares,
				  wkl_queueing_list *queueings);

/** Whether its own pool or process mostly held the CPUs that the thread waited for. */
bool wkl_waits_behind_its_own(const struct wkl_waits *waits, uint32_t thread,
			      struct wkl_window window);

/** Whether the host has other CPUs, and they were all idle for nearly all that the thread ran. */
bool wkl_runs_alone(struct wkl_graph *graph, uint32_t thread, struct wkl_window window);

/** Whether the thread's host is seen to have an idle CPU on average, or half of its only one. */
bool wkl_has_spare_cpu(struct wkl_graph *graph, uint32_t thread);

/** Whether another CPU was idle during nearly all of the thread's waits for one. */
bool wkl_waits_beside_idle_cpu(struct wkl_graph *graph, uint32_t thread,
			       const struct wkl_finding_options *options);
