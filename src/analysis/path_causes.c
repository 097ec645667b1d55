#include "analysis/path_causes.h"

// A path can have millions of segments, and a call for each hash would show.
#define XXH_INLINE_ALL
#include <xxhash.h>

struct wkl_known_activity {
	struct wkl_activity activity;
	/** It holds from its start up to this time; `activity.resolved` is NULL before it is set.
	 */
	int64_t until;
};

/** The later parts of the segments that were split, the latest first. */
struct offcuts {
	struct wkl_segment *items;
	size_t count, capacity;
};

/* Goes backwards along a path. */
struct tracer {
	struct wkl_path_causes *causes;
	struct wkl_path *path;
	bool is_baseline;
	/** All activities that were asked for hold from `since` to `time`. */
	int64_t since, time;
	/** The place of the leg that it is on, if the path has any. */
	size_t leg;
	struct offcuts offcuts;
};

static void tracer_clear(struct tracer *tracer)
{
	wkl_array_clear(&tracer->offcuts);
}

void wkl_path_causes_clear(struct wkl_path_causes *causes)
{
	WKL_FOR_EACH (reason, &causes->reasons) {
		wkl_holds_clear(&reason->holds);
		wkl_array_clear(&reason->put_off);
	}
	wkl_array_clear(&causes->reasons);
	wkl_map_clear(&causes->places);
	wkl_array_clear(&causes->known);
	causes->is_real_time = false;
}

static const struct wkl_activity *activity_of(void *context, uint32_t thread)
{
	struct tracer *tracer = context;
	struct wkl_known_activity *known = &tracer->causes->known.items[thread];

	if (!known->activity.resolved || tracer->time > known->until ||
	    tracer->time <= known->activity.start) {
		wkl_read_activity(tracer->causes->waits, thread, tracer->time, &known->activity);
		known->until = tracer->time;
	}
	tracer->since = MAX(tracer->since, known->activity.start);
	return &known->activity;
}

static struct wkl_actor actor_of(const struct wkl_activity *activity, uint32_t thread)
{
	return (struct wkl_actor){ .resolved = activity->resolved,
				   .thread = thread,
				   .target = activity->target,
				   .other = activity->follows ? activity->waker : activity->serving,
				   .cause = activity->cause,
				   .state = activity->state,
				   .seen = activity->seen,
				   .open = activity->open };
}

/* The walk knows of rules, of brief interrupts and of a kworker's disk, which activities do not. */
static void take_from_walk(struct wkl_waits *waits, const struct wkl_segment *segment,
			   struct wkl_actor *actor)
{
	static const uint8_t causes[WKL_PATH_STATE_COUNT] = {
		[WKL_PATH_DISK] = WKL_CAUSE_DISK,
		[WKL_PATH_QUEUED] = WKL_CAUSE_QUEUE,
		[WKL_PATH_INTERRUPTED] = WKL_CAUSE_INTERRUPT,
	};

	if (actor->state != segment->state && causes[segment->state])
		*actor = (struct wkl_actor){
			.resolved = &wkl_no_stack,
			.thread = segment->thread,
			.target = wkl_device_target(waits, segment->thread, segment->detail),
			.cause = causes[segment->state],
			.state = segment->state,
			.seen = segment->state != WKL_PATH_DISK,
		};
	// The walk did not go on to its waker.
	else if (actor->cause == WKL_CAUSE_WORK && actor->other != WKL_IDLE)
		*actor = (struct wkl_actor){ .resolved = actor->resolved,
					     .thread = segment->thread,
					     .state = actor->state };
}

/* Of several in the chain that wait for one lock, the outermost is the one that was asked about. */
static struct wkl_actor first_at_lock(struct tracer *tracer, uint32_t link, struct wkl_actor actor)
{
	const struct wkl_path_wait *links = tracer->path->waits.items;

	// The explainer is within WKL_LOOK_BACK links of the end.
	while (link && links[link].thread != actor.thread)
		link = links[link].waiter;
	for (unsigned depth = 0; link && depth < WKL_LOOK_BACK; depth++) {
		link = links[link].waiter;

		const struct wkl_activity *waiter = activity_of(tracer, links[link].thread);

		if (waiter->cause != WKL_CAUSE_LOCK || waiter->target != actor.target)
			break;
		actor = actor_of(waiter, links[link].thread);
	}
	return actor;
}

/* Leaves a lack of some resource its cause, unless it is another kind of client that is ahead. */
static void take_from_queue(struct tracer *tracer, const struct wkl_leg *leg,
			    struct wkl_reason *reason)
{
	struct wkl_waits *waits = tracer->causes->waits;
	enum wkl_wait_cause cause = reason->explainer.cause;
	bool is_other_kind = leg->serving != WKL_IDLE &&
			     wkl_pool_of(waits, leg->serving) != wkl_pool_of(waits, reason->owner);

	if (cause == WKL_CAUSE_QUOTA || cause == WKL_CAUSE_QUEUE ||
	    (!is_other_kind &&
	     (cause == WKL_CAUSE_LOCK || wkl_is_resource(waits, cause, reason->explainer.target))))
		return;
	reason->holder = actor_of(activity_of(tracer, leg->thread), leg->thread);
	reason->peer = leg->detail;
	reason->explainer = (struct wkl_actor){
		.resolved = &wkl_no_stack,
		.thread = reason->owner,
		.target = wkl_pool_target(waits, WKL_TARGET_POOL, leg->thread),
		.other = leg->serving,
		.cause = WKL_CAUSE_QUEUE,
		.state = WKL_PATH_QUEUED,
	};
}

static void take_from_route(struct tracer *tracer, struct wkl_reason *reason)
{
	const struct wkl_path *path = tracer->path;
	struct wkl_waits *waits = tracer->causes->waits;

	while (tracer->leg < path->legs.count &&
	       path->legs.items[tracer->leg].start >= tracer->time)
		tracer->leg++;
	if (tracer->leg == path->legs.count)
		return;

	const struct wkl_leg *leg = &path->legs.items[tracer->leg];
	static const uint8_t causes[WKL_PATH_STATE_COUNT] = {
		[WKL_PATH_TIMER] = WKL_CAUSE_SLEEP,
		[WKL_PATH_DISK] = WKL_CAUSE_DISK,
		[WKL_PATH_NETWORK] = WKL_CAUSE_NETWORK,
		[WKL_PATH_INTERRUPT] = WKL_CAUSE_INTERRUPT,
	};

	if (leg->kind == WKL_LEG_QUEUED)
		take_from_queue(tracer, leg, reason);
	if (leg->kind != WKL_LEG_AWAY)
		return;
	reason->resolved = &wkl_no_stack;
	reason->holder = (struct wkl_actor){ 0 };
	reason->explainer = (struct wkl_actor){
		.resolved = &wkl_no_stack,
		.thread = leg->thread,
		.target = causes[leg->state] > WKL_CAUSE_SLEEP
				  ? wkl_device_target(waits, leg->thread, leg->detail)
				  : wkl_pool_target(waits, WKL_TARGET_POOL, leg->thread),
		.cause = causes[leg->state],
		.state = leg->state,
		.seen = leg->state == WKL_PATH_NETWORK,
	};
}

static uint64_t kind_of(const struct wkl_actor *actor)
{
	return (uint64_t)actor->other << 32 | actor->cause << 16 | actor->state << 8 |
	       actor->seen << 1 | actor->open;
}

/* NULL if memory ran out. */
WKL_HOT struct wkl_reason *find_like(struct wkl_path_causes *causes, const struct wkl_reason *like)
{
	// In whole words, as the hash reads them: a load of several fresh stores stalls.
	const uint64_t identity[] = {
		(uintptr_t)like->explainer.resolved,
		(uint64_t)like->explainer.thread << 32 | like->explainer.target,
		kind_of(&like->explainer),
		(uintptr_t)like->holder.resolved,
		(uint64_t)like->holder.thread << 32 | like->holder.target,
		kind_of(&like->holder),
		(uint64_t)like->resolved->number << 32 | like->state,
		(uint64_t)like->thread << 32 | like->detail,
		(uint64_t)like->owner << 32 | like->peer,
	};

	return wkl_find_or_append(&causes->reasons, &causes->places,
				  XXH3_64bits(identity, sizeof(identity)),
				  (struct wkl_reason){ .explainer = like->explainer,
						       .holder = like->holder,
						       .resolved = like->resolved,
						       .thread = like->thread,
						       .detail = like->detail,
						       .state = like->state,
						       .owner = like->owner,
						       .peer = like->peer });
}

/* Of the stretch that ends at the tracer's time, whose start it sets. NULL if memory ran out. */
static struct wkl_reason *find_reason(struct tracer *tracer, const struct wkl_segment *segment)
{
	struct wkl_path_causes *causes = tracer->causes;

	tracer->since = segment->start;

	uint32_t thread = wkl_find_explainer(tracer->path, segment, activity_of, tracer);
	const struct wkl_activity *activity = &causes->known.items[thread].activity;
	struct wkl_reason reason = {
		.explainer = actor_of(activity, thread),
		.resolved = segment->state < WKL_PATH_QUEUED
				    ? causes->known.items[segment->thread].activity.resolved
				    : &wkl_no_stack,
		.thread = segment->thread,
		.detail = segment->detail,
		.state = segment->state,
		.owner = tracer->path->thread,
	};

	if (thread == segment->thread)
		take_from_walk(causes->waits, segment, &reason.explainer);
	else if (activity->cause == WKL_CAUSE_LOCK || activity->cause == WKL_CAUSE_QUEUE)
		reason.holder = actor_of(activity_of(tracer, activity->waker), activity->waker);
	if (activity->cause == WKL_CAUSE_LOCK)
		reason.explainer = first_at_lock(tracer, segment->wait, reason.explainer);
	take_from_route(tracer, &reason);
	return find_like(causes, &reason);
}

static bool are_one_cause(const struct wkl_actor *a, const struct wkl_actor *b)
{
	return a->cause == b->cause && a->other == b->other &&
	       (!wkl_cause_has_object(a->cause) || a->target == b->target);
}

/* Leaves the segment its earliest part. False if memory ran out. */
static bool explain_segment(struct tracer *tracer, struct wkl_segment *segment)
{
	struct wkl_path_causes *causes = tracer->causes;
	int64_t longest = 0;

	for (tracer->time = segment->end; tracer->time > segment->start;
	     tracer->time = tracer->since) {
		struct wkl_reason *reason = find_reason(tracer, segment);
		int64_t length = tracer->time - tracer->since;

		if (!reason)
			return false;
		wkl_add_time(tracer->is_baseline ? &reason->baseline : &reason->time, length);
		reason->longest = MAX(reason->longest, length);
		if (longest && !are_one_cause(&reason->explainer,
					      &causes->reasons.items[segment->reason].explainer)) {
			if (!wkl_array_append(&tracer->offcuts, *segment))
				return false;
			tracer->offcuts.items[tracer->offcuts.count - 1].start = tracer->time;
			segment->end = tracer->time;
			longest = 0;
		}
		if (length > longest) {
			longest = length;
			segment->reason = reason - causes->reasons.items;
		}
	}
	return true;
}

static bool trace(struct tracer *tracer, size_t first, size_t end)
{
	if (!wkl_array_extend(&tracer->causes->known, tracer->causes->waits->threads.count))
		return false;
	while (end-- > first)
		if (!explain_segment(tracer, &tracer->path->segments.items[end]))
			return false;
	return true;
}

uint32_t *wkl_path_causes_join(struct wkl_path_causes *causes, const struct wkl_path_causes *part)
{
	g_autofree uint32_t *places = wkl_try_new(uint32_t, part->reasons.count + 1);

	for (size_t i = 0; places && i < part->reasons.count; i++) {
		const struct wkl_reason *reason = &part->reasons.items[i];
		struct wkl_reason *sum = find_like(causes, reason);

		if (!sum)
			return NULL;
		wkl_add_time(&sum->time, reason->time);
		wkl_add_time(&sum->baseline, reason->baseline);
		sum->longest = MAX(sum->longest, reason->longest);
		places[i] = sum - causes->reasons.items;
	}
	causes->is_real_time |= part->is_real_time;
	return g_steal_pointer(&places);
}

struct piece {
	struct wkl_path_causes causes;
	struct offcuts offcuts;
};

struct pieces {
	/** Of the whole path. */
	struct tracer *tracer;
	WKL_ARRAY(struct piece) list;
};

static void pieces_clear(struct pieces *pieces)
{
	WKL_FOR_EACH (piece, &pieces->list) {
		wkl_path_causes_clear(&piece->causes);
		wkl_array_clear(&piece->offcuts);
	}
	wkl_array_clear(&pieces->list);
}

static void trace_piece(struct wkl_waits *waits, void *context, size_t index)
{
	struct pieces *pieces = context;
	struct wkl_path *path = pieces->tracer->path;
	struct wkl_path_causes causes = { .waits = waits };
	struct tracer tracer = { .causes = &causes,
				 .path = path,
				 .is_baseline = pieces->tracer->is_baseline };

	waits->failed |= !trace(&tracer, wkl_path_piece_end(path, index + 1),
				wkl_path_piece_end(path, index));
	wkl_array_clear(&causes.known);
	pieces->list.items[index] = (struct piece){ .causes = causes, .offcuts = tracer.offcuts };
}

static bool join_piece(struct tracer *tracer, const struct piece *piece, size_t index)
{
	struct wkl_path *path = tracer->path;
	g_autofree uint32_t *places = wkl_path_causes_join(tracer->causes, &piece->causes);

	if (!places)
		return false;
	for (size_t i = wkl_path_piece_end(path, index + 1), end = wkl_path_piece_end(path, index);
	     i < end; i++)
		path->segments.items[i].reason = places[path->segments.items[i].reason];
	WKL_FOR_EACH (offcut, &piece->offcuts) {
		offcut->reason = places[offcut->reason];
		if (!wkl_array_append(&tracer->offcuts, *offcut))
			return false;
	}
	return true;
}

static bool trace_in_pieces(struct tracer *tracer)
{
	WKL_AUTO_CLEAR(pieces) struct pieces pieces = { .tracer = tracer };
	struct wkl_waits *waits = tracer->causes->waits;
	size_t count = wkl_path_piece_count(tracer->path);

	if (!wkl_array_extend(&pieces.list, count))
		return false;
	wkl_waits_share(waits, count, tracer->path->segments.count, trace_piece, &pieces);
	for (size_t i = 0; i < count; i++)
		if (waits->failed || !join_piece(tracer, &pieces.list.items[i], i))
			return false;
	return true;
}

static bool insert_offcuts(const struct tracer *tracer, struct wkl_path *path)
{
	size_t left = path->segments.count, place = left + tracer->offcuts.count;

	if (!wkl_array_extend(&path->segments, place))
		return false;
	WKL_FOR_EACH (offcut, &tracer->offcuts) {
		while (path->segments.items[left - 1].start > offcut->start)
			path->segments.items[--place] = path->segments.items[--left];
		path->segments.items[--place] = *offcut;
	}
	return true;
}

struct wkl_error *wkl_path_causes_add(struct wkl_path_causes *causes, struct wkl_path *path,
				      bool is_baseline)
{
	WKL_AUTO_CLEAR(tracer)
	struct tracer tracer = { .causes = causes, .path = path, .is_baseline = is_baseline };
	size_t count = path->segments.count;

	// A twin begins with no chunk read, which would cost a short path more than its tracing.
	WKL_TRY_ALLOC(wkl_path_piece_count(path) > 1 ? trace_in_pieces(&tracer)
						     : trace(&tracer, 0, count));
	causes->is_real_time |=
		count && wkl_is_real_time(path->segments.items[count / 2].own_priority);
	WKL_TRY_ALLOC(insert_offcuts(&tracer, path) && !causes->waits->failed);
	return NULL;
}

static bool add_share(struct wkl_findings *findings, const struct wkl_reason *reason,
		      enum wkl_share_kind kind)
{
	const struct wkl_actor *actor =
		kind == WKL_SHARE_WAIT ? &reason->explainer : &reason->holder;

	return actor->thread == WKL_IDLE ||
	       wkl_array_append(
		       &findings->shares,
		       (struct wkl_share){
			       .finding = reason->finding,
			       .thread = actor->thread,
			       .other = kind == WKL_SHARE_WAIT ? reason->owner : actor->other,
			       .serving = reason->explainer.other,
			       .target = actor->target,
			       .resolved = actor->resolved,
			       .kind = kind,
			       .cause = actor->cause,
			       .state = actor->state,
			       .time = reason->time,
		       });
}

static bool charge(struct wkl_findings *findings, struct wkl_map *places, struct wkl_reason *reason,
		   bool is_real_time)
{
	const struct wkl_actor *actor = &reason->explainer;
	bool is_own = actor->thread == reason->owner &&
		      (actor->cause == WKL_CAUSE_WORK || actor->cause == WKL_CAUSE_SLEEP);
	struct wkl_finding *finding = wkl_find_or_append(
		&findings->list, places,
		(uint64_t)is_own << 40 | (uint64_t)actor->cause << 32 | actor->target,
		(struct wkl_finding){ .cause = actor->cause,
				      .target = actor->target,
				      .is_commands_own = is_own });

	if (!finding)
		return false;
	reason->finding = finding - findings->list.items;
	if (!reason->time)
		return true;
	wkl_add_time(&findings->path_length, reason->time);
	wkl_add_time(&finding->blocking, reason->time);
	wkl_add_time(&finding->seen, actor->seen ? reason->time : 0);
	wkl_add_time(&finding->open, actor->open ? reason->time : 0);
	finding->on_path = finding->held = finding->elapsed = finding->blocking;
	if (is_real_time && !is_own)
		finding->longest_real_time = MAX(finding->longest_real_time, reason->longest);
	return add_share(findings, reason, WKL_SHARE_WAIT) &&
	       add_share(findings, reason, WKL_SHARE_HOLD);
}

struct wkl_error *wkl_path_causes_rank(struct wkl_path_causes *causes,
				       struct wkl_findings *findings)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map places = { 0 };

	wkl_findings_clear(findings);
	findings->leads_in_real_time = causes->is_real_time;
	WKL_TRY_ALLOC(wkl_array_extend(&findings->list, 1) &&
		      wkl_array_extend(&findings->shares, 1));
	WKL_FOR_EACH (reason, &causes->reasons)
		WKL_TRY_ALLOC(charge(findings, &places, reason, causes->is_real_time));
	return wkl_findings_rank(findings, causes->waits,
				 &(struct wkl_finding_options){ .to = findings->path_length });
}
