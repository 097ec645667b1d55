/**
 * @file
 * What a finding's threads show that would change how its first sentence is read.
 */
#pragma once

#include "analysis/explanation.h"
#include "analysis/world_stops.h"

struct wkl_finding_details {
	/** Of work or a lock: the percentage sampled in spinning, and most of that's kind. */
	double spinning;
	enum wkl_spin_kind spin;
	/** Of work: the percentage sampled in a garbage collector's own functions. */
	double collecting;
	/** Of work: the pauses that are most of it, or zeros. */
	struct wkl_world_stops stops;
	/** Of one thread's work for the command: all other CPUs idled meanwhile. */
	bool is_serial;
	/** Of work or sleep: one of several threads has most of it, and far more to do. */
	bool has_straggler;
	/** Likewise: it counts mostly as the threads' own idling, not for anybody behind them. */
	bool is_unawaited;
	/** Likewise: if each of several that are waited for hardly ever idles, their busy time. */
	int64_t saturated;
	/** Likewise: they are all of a server's workers, never lack a request, and leave CPUs idle.
	 */
	bool lacks_workers;
	/** Of the command's own work: no samples tell it from spinning, for which there was cause.
	 */
	bool may_be_spinning;
	/** Of a lock that only turns show: they come in one order, as when work is passed on. */
	bool keeps_order;
	/** Of an unknown wait or an interrupt: what its place in the kernel shows that it is for,
	 * or NULL. */
	const char *awaited;
	/** Of a hang: how many threads the process had, if several, and all slept on futexes. */
	uint32_t stuck_threads;
};

static inline bool wkl_is_spinning(const struct wkl_finding_details *details)
{
	return details->spinning >= WKL_NOTABLE_SPINNING;
}

/** Of work, as in the details. Here and below, the shares must be sorted, as for wkl_explain(). */
double wkl_spinning_percent(const struct wkl_findings *findings, const struct wkl_finding *finding);
struct wkl_finding_details wkl_find_details(const struct wkl_findings *findings,
					    const struct wkl_waits *waits,
					    const struct wkl_finding *finding,
					    const struct wkl_explanation *explanation);
