/**
 * @file
 * Findings: all waits with one cause and one target, taken together and ranked.
 *
 * A thread that waits for another's work is charged to whatever is at the end of that chain, so
 * each moment of each wait counts once. If a command was recorded, its critical path decides the
 * order.
 */
#pragma once

#include "analysis/activity.h"
#include "analysis/thread_groups.h"
#include "base/pool.h"

struct wkl_finding {
	/** enum wkl_wait_cause */
	uint8_t cause;
	uint32_t target;
	/** With `by_thread`: the thread at the end of the chain, and its enum wkl_path_state. */
	uint32_t thread;
	uint8_t state;

	/** Summed over the waiters; of that, what was seen; and while there was any waiter. */
	int64_t blocking, seen, elapsed;
	/** `blocking`, and the waits of all who were behind those waiters. */
	int64_t held;
	/** How much of the command's critical path it accounts for. */
	int64_t on_path;
	/** The longest single wait, and the longest of a real-time thread. */
	int64_t longest, longest_real_time;
	/** The waits that count by themselves, and their time. */
	uint64_t waits;
	int64_t counted;
	uint32_t most_waiters;
	/** The most waiting in any stretch of time, less a part of the gaps in that stretch. */
	int64_t worst_spell;
	/** How long the longest wait that outlasts the trace has lasted, or 0. */
	int64_t open;
	/** It is the recorded command's own work or sleep. */
	bool is_commands_own;

	/** Of a resource: the lock or queue whose holder lacked it, and what that cost its waiters.
	 */
	uint32_t behind;
	int64_t behind_time;

	/* What it is ranked by. */
	double score, family_score, path_score;
	/** Among its family. */
	double standing;
	bool holds_command, is_notable;
	/** Its cause is unknown, and it is mostly of waits in which the threads were killed. */
	bool is_hang;

	/* The sweep's own: what tells it from others, how many wait, and since when that many. */
	uint64_t key;
	uint32_t waiters;
	int64_t since, spell;
	/** What its stretch would add to a long spell that came before: so far, and at most. */
	int64_t net_spell, most_net_spell;
};

enum wkl_share_kind {
	/** `thread` waits, or is waited for by `other`; `serving` is whose work is ahead of it. */
	WKL_SHARE_WAIT,
	/** `thread` has the lock, or serves the queue; `cause` and `target` are its own. */
	WKL_SHARE_HOLD,
};

/** The part of a finding that is alike in all these. */
struct wkl_share {
	uint32_t finding;
	uint32_t thread, other, serving, target;
	const struct wkl_resolved_stack *resolved;
	/** enum wkl_share_kind, wkl_wait_cause and wkl_path_state. */
	uint8_t kind, cause, state;
	int64_t time;
};

/** One finding's shares, in the order of their threads. */
struct wkl_share_range {
	const struct wkl_share *items;
	size_t count;
};

/** Some wait of any busy system is under way as its trace ends. This one has been for long. */
static inline bool wkl_finding_is_open(const struct wkl_finding *finding)
{
	return finding->open && finding->open >= MIN(finding->elapsed / 2, WKL_SECOND);
}

/** `waits` and `longest` leave out waits that count only for those behind them, so may mislead. */
static inline bool wkl_finding_has_longest(const struct wkl_finding *finding)
{
	return finding->longest && finding->counted >= finding->blocking / 2 &&
	       finding->counted / finding->longest <=
		       (int64_t)finding->waits + finding->most_waiters;
}

struct wkl_finding_options {
	struct wkl_pool *pool;
	int64_t from, to;
	/** By thread, whose waits are of interest; NULL for all but the kernel's and the tracer's.
	 */
	const bool *chosen;
	/** Waiting for work counts too. */
	bool all;
	/** Follow every wait to the end of its chain, and give each thread and state a finding. */
	bool by_thread;
	/** With `by_thread`: which threads share a finding. */
	enum wkl_grouping by;
};

/** All zeros is empty. */
struct wkl_findings {
	WKL_ARRAY(struct wkl_finding) list;
	/** Places in `list`, the first in rank first. */
	WKL_ARRAY(uint32_t) ranking;
	WKL_ARRAY(struct wkl_share) shares;
	/** What they were ranked over. */
	struct wkl_window window;
	/** The sleep of chosen threads that was waiting for work, and their time that is unknown.
	 */
	int64_t left_out, unknown;
	/** The thread whose path stands for the command, or WKL_IDLE; and that path's length. */
	uint32_t lead;
	int64_t path_length;
	bool leads_in_real_time;
};

struct wkl_error *wkl_findings_find(struct wkl_waits *waits,
				    const struct wkl_finding_options *options,
				    struct wkl_findings *findings);
void wkl_findings_clear(struct wkl_findings *findings);

/** Sets `ranking`, and what each finding is ranked by. */
struct wkl_error *wkl_findings_rank(struct wkl_findings *findings, const struct wkl_waits *waits,
				    const struct wkl_finding_options *options);
