/**
 * @file
 * A look at the start of a trace, to settle what its metadata leaves open before the model runs.
 */
#pragma once

#include "base/map.h"
#include "base/pool.h"
#include "kernel/task_state.h"
#include "kernel/vocabulary.h"

/** One of several traces that are read as one. */
struct wkl_survey_part {
	const struct wkl_survey *survey;
	/** Its own source; and the combined one, cut down to its host's extents and losses. */
	const struct wkl_source *source, *host_view;
	uint8_t host;
	/** It shows its host's scheduler, or no trace does and it is the host's first. */
	bool leads;
	bool on_first_clock;
};

struct wkl_survey {
	/** The kinds of event to rely on: where two tell the same, only the better one. */
	uint64_t kinds;
	struct wkl_state_code states;
	/** The recorder was in a PID namespace: its own ids differ from the tracepoints'. */
	bool foreign_ids;
	/** Events say whether an interrupt was being handled. */
	bool has_context_flags;
	/** Switches come with counters' readings; switches or wakings come with call chains. */
	bool has_readings, has_stacks;
	/** Wakings are not only described, but there. */
	bool has_wakings;
	/* From wkl_audit(). */
	bool all_audited;
	/** A filter kept the switches and wakings of the threads in `followed`, a set of tids. */
	bool filtered;
	struct wkl_map followed;
	/** Set for several passes: each then takes all events and finds the same threads. */
	bool reads_alike;
	/** Of several traces, by wkl_event_type.input. The rest is then what any of them has. */
	const struct wkl_survey_part *parts;
	size_t part_count;
};

/** Changes the source's subscriptions. */
struct wkl_error *wkl_survey_take(struct wkl_source *source, struct wkl_pool *pool,
				  struct wkl_survey *survey);
void wkl_survey_clear(struct wkl_survey *survey);

#define WKL_SWITCH_RECORDS \
	(WKL_KIND(SWITCH_IN_RECORD) | WKL_KIND(SWITCH_OUT_RECORD) | WKL_KIND(PREEMPT_RECORD))
#define WKL_SWITCH_KINDS (WKL_KIND(SWITCH) | WKL_SWITCH_RECORDS)
#define WKL_WAKE_KINDS (WKL_KIND(WAKING) | WKL_KIND(WAKEUP))
#define WKL_INTERRUPT_KINDS                                                      \
	(WKL_KIND(IRQ_ENTRY) | WKL_KIND(SOFTIRQ_ENTRY) | WKL_KIND(TIMER_ENTRY) | \
	 WKL_KIND(VECTOR_ENTRY))

/** An entry that no exit follows would claim all that comes after it, so it is of no use. */
static inline uint64_t wkl_without_lone_entries(uint64_t kinds)
{
	return kinds & ~(WKL_INTERRUPT_KINDS & ~(kinds >> 1));
}
