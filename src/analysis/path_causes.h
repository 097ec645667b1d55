/**
 * @file
 * The causes of the time on one path or many. A segment says who is at the end of a chain of
 * waits; its cause is that of the innermost thread in the chain that does not just wait for work
 * to be done.
 */
#pragma once

#include "analysis/findings.h"
#include "analysis/holds.h"

/** What a thread is doing at the moment in question. */
typedef const struct wkl_activity *wkl_activity_getter(void *context, uint32_t thread);

/** The thread in the segment's chain whose own activity explains it. */
static inline uint32_t wkl_find_explainer(const struct wkl_path *path,
					  const struct wkl_segment *segment,
					  wkl_activity_getter *activity_of, void *context)
{
	const struct wkl_path_wait *links = path->waits.items;
	const struct wkl_activity *last = activity_of(context, segment->thread);

	if (wkl_lacks_resource(last) && !last->in_kernel)
		return segment->thread;
	for (uint32_t link = segment->wait, depth = 0;
	     link && !links[link].is_routed && depth < WKL_LOOK_BACK; depth++) {
		const struct wkl_activity *waiter =
			activity_of(context, links[links[link].waiter].thread);

		// The path goes on from a thread that is yet to be born to its
		// parent.
		bool is_unborn = waiter->start == WKL_NO_TIME;

		if (waiter->waker != links[link].thread && !is_unborn)
			break;
		link = links[link].waiter;
		if (!waiter->follows && !is_unborn)
			return links[link].thread;
	}
	return segment->thread;
}

/** One thread's part in a reason. */
struct wkl_actor {
	/** Never NULL. */
	const struct wkl_resolved_stack *resolved;
	uint32_t thread, target;
	/** In a queue, whose work is ahead; for a holder, whom it waits for. Else WKL_IDLE. */
	uint32_t other;
	/** enum wkl_wait_cause and wkl_path_state. */
	uint8_t cause, state;
	bool seen, open;
};

/** All time on the paths that is alike in the members before `time`. */
struct wkl_reason {
	struct wkl_actor explainer;
	/** Who has the lock or serves the queue; otherwise all zeros. */
	struct wkl_actor holder;
	/** The segment's own, and where its thread is. */
	const struct wkl_resolved_stack *resolved;
	uint32_t thread, detail, state;
	/** The thread whose path it is. */
	uint32_t owner;
	/** In a queue, the index of the text that names the client ahead, if it is no thread. */
	uint32_t peer;

	int64_t time, longest;
	/** Its time on the paths that were only added for comparison. */
	int64_t baseline;
	/** If it is runnable, see path_holders.h. */
	struct wkl_holds holds;
	/** Its waits whose holds have been put off, and are not among those. */
	WKL_ARRAY(struct wkl_queueing) put_off;
	/** Set by wkl_path_causes_rank(): a place among the findings. */
	uint32_t finding;
};

/** Set `waits`, and zero the rest. */
struct wkl_path_causes {
	struct wkl_waits *waits;
	WKL_ARRAY(struct wkl_reason) reasons;
	struct wkl_map places;
	/** By thread: the activity that was last asked for. */
	WKL_ARRAY(struct wkl_known_activity) known;
	/** Some path's own thread has a real-time priority. */
	bool is_real_time;
};

#define WKL_PIECE_SEGMENTS 4096
#define WKL_MAX_PIECES 64

/** Workers take a long path in pieces, whose number depends on the path alone. */
static inline size_t wkl_path_piece_count(const struct wkl_path *path)
{
	return CLAMP(path->segments.count / MAX(WKL_PIECE_SEGMENTS, path->visits.count), 1,
		     WKL_MAX_PIECES);
}

/** The segment after a piece's last. They are numbered from the latest, as they are read. */
static inline size_t wkl_path_piece_end(const struct wkl_path *path, size_t piece)
{
	return path->segments.count - path->segments.count * piece / wkl_path_piece_count(path);
}

/** Whether another target makes it another cause, and not just another detail. */
static inline bool wkl_cause_has_object(enum wkl_wait_cause cause)
{
	return cause == WKL_CAUSE_LOCK || cause == WKL_CAUSE_QUEUE || cause == WKL_CAUSE_QUOTA ||
	       cause == WKL_CAUSE_STOPPED || cause == WKL_CAUSE_MEMORY || cause == WKL_CAUSE_RETRY;
}

/** Splits the path's segments where their cause changes, and gives each its longest `reason`. */
struct wkl_error *wkl_path_causes_add(struct wkl_path_causes *causes, struct wkl_path *path,
				      bool is_baseline);
/** Adds the reasons of @p part. Returns, by reason, its new place; NULL if memory ran out. */
uint32_t *wkl_path_causes_join(struct wkl_path_causes *causes, const struct wkl_path_causes *part);
/** Ranks the causes as plain `why` ranks those on a command's path. It starts afresh. */
struct wkl_error *wkl_path_causes_rank(struct wkl_path_causes *causes,
				       struct wkl_findings *findings);
void wkl_path_causes_clear(struct wkl_path_causes *causes);
