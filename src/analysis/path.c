/*
 * The walk goes backwards in time along one thread. At a wait that another thread ended, it moves
 * to that thread: until the wait's start, or for good. The waits that it is inside of are a stack
 * of its own, since a chain can be as deep as the trace is long.
 */

#include "analysis/path.h"

#include "analysis/heuristics.h"
#include "base/map.h"
#include "graph/rule_layers.h"
#include "kernel/heuristics.h"

const char *wkl_path_state_name(enum wkl_path_state state)
{
	static const char *const names[WKL_PATH_STATE_COUNT] = {
		"unknown",   "running", "runnable", "timer",	   "disk",     "network",
		"interrupt", "blocked", "queued",   "interrupted", "suspended"
	};

	return names[state];
}

/* An unknown interval next to a loss may hide other sleeps, so its waker explains none of it. */
static bool is_woken_sleep(const struct wkl_thread_interval *interval)
{
	if (interval->state == WKL_STATE_UNKNOWN)
		return interval->begin == WKL_TRANSITION_TRACE &&
		       interval->finish == WKL_TRANSITION_WAKEUP &&
		       interval->waker.kind != WKL_WAKER_UNKNOWN;
	return interval->state >= WKL_STATE_SLEEPING && interval->finish == WKL_TRANSITION_WAKEUP;
}

enum wkl_path_state wkl_interval_path_state(const struct wkl_thread_interval *interval)
{
	static const uint8_t by_state[WKL_STATE_COUNT] = { WKL_PATH_UNKNOWN, WKL_PATH_RUNNING,
							   WKL_PATH_RUNNABLE, WKL_PATH_BLOCKED,
							   WKL_PATH_BLOCKED };
	static const uint8_t by_waker[] = {
		[WKL_WAKER_UNKNOWN] = WKL_PATH_BLOCKED, [WKL_WAKER_THREAD] = WKL_PATH_BLOCKED,
		[WKL_WAKER_TIMER] = WKL_PATH_TIMER,	[WKL_WAKER_DISK] = WKL_PATH_DISK,
		[WKL_WAKER_NETWORK] = WKL_PATH_NETWORK, [WKL_WAKER_INTERRUPT] = WKL_PATH_INTERRUPT,
	};

	return is_woken_sleep(interval) ? by_waker[interval->waker.kind]
					: by_state[interval->state];
}

uint32_t wkl_interval_cause(const struct wkl_thread_interval *interval)
{
	return is_woken_sleep(interval) ? interval->waker.thread : WKL_IDLE;
}

int64_t wkl_interval_starved_since(struct wkl_graph *graph,
				   const struct wkl_thread_interval *interval)
{
	if (interval->waker.relay == WKL_IDLE || !is_woken_sleep(interval))
		return interval->end;

	const struct wkl_thread_interval sleep = *interval;
	int64_t floor =
		sleep.end - MIN(sleep.waker.relay_us * WKL_MICROSECOND, sleep.end - sleep.start);
	int64_t since = sleep.end, held_off = 0;

	// The relay had the work from its own waking on, but no earlier than the interrupt.
	while (since > floor &&
	       (interval = wkl_graph_interval_before(graph, sleep.waker.relay, since)) &&
	       interval->end >= since && interval->state != WKL_STATE_SLEEPING &&
	       interval->state != WKL_STATE_UNKNOWN) {
		int64_t start = MAX(interval->start, floor);

		held_off += interval->state == WKL_STATE_RUNNING ? 0 : since - start;
		since = start;
	}
	return wkl_is_starved(held_off, sleep.end - sleep.start) ? since : sleep.end;
}

bool wkl_is_kernel_thread(struct wkl_graph *graph, const struct wkl_graph_thread *thread)
{
	const struct wkl_text *parent = wkl_graph_text(graph, graph->threads[thread->parent].name);

	return (graph->threads[thread->parent].tid == WKL_KTHREADD_TID &&
		(!parent || !strcmp(parent->bytes, "kthreadd"))) ||
	       wkl_is_kernel_name(wkl_graph_text(graph, thread->name));
}

struct frame {
	uint32_t thread;
	/** The walk leaves this frame when it gets back to this time. */
	int64_t bound;
	enum wkl_walk walk;
	/** A kworker that passed on a disk's completion in this frame, or WKL_IDLE; the disk. */
	uint32_t kworker, disk;
};

struct wkl_visit {
	/** 1 + the thread's wait, while it is on the chain from the path's own thread. */
	uint32_t wait;
	/** When the walk last left it for another thread; valid if `has_left`. */
	bool has_left;
	/** 1 + whether it is a kernel thread, once that has been asked. */
	uint8_t in_kernel;
	int64_t left_at;
};

struct walker {
	struct wkl_graph *graph;
	struct wkl_path *path;
	/** Everything from here on is explained. */
	int64_t time;
	WKL_ARRAY(struct frame) stack;
	/** By thread. */
	struct wkl_visit *visits;
	/** From a wait and the next thread to 1 + the wait that they lead to. */
	struct wkl_map next_waits;
	uint32_t wait;
	int16_t own_priority;
	bool has_causes;
};

static void walker_clear(struct walker *walker)
{
	wkl_array_clear(&walker->stack);
	wkl_map_clear(&walker->next_waits);
}

/* Makes @p thread the end of the chain of waits: by going back to it, or by adding it. */
static bool follow_chain_to(struct walker *walker, uint32_t thread)
{
	struct wkl_path *path = walker->path;

	if (walker->visits[thread].wait) {
		for (; path->waits.items[walker->wait].thread != thread;
		     walker->wait = path->waits.items[walker->wait].waiter)
			walker->visits[path->waits.items[walker->wait].thread].wait = 0;
		return true;
	}

	uint64_t key = (uint64_t)walker->wait << 32 | thread;
	uint32_t place = wkl_map_get(&walker->next_waits, key);

	if (!place) {
		struct wkl_path_wait wait = { .waiter = walker->wait,
					      .thread = thread,
					      .end = WKL_NO_TIME };

		wait.depth = path->waits.count ? path->waits.items[walker->wait].depth + 1 : 0;
		place = path->waits.count + 1;
		if (!wkl_array_append(&path->waits, wait) ||
		    !wkl_map_put(&walker->next_waits, key, place))
			return false;
	}
	walker->wait = place - 1;
	walker->visits[thread].wait = place;
	return true;
}

/* Explains the time back to @p start by @p thread's state. @p interval may be NULL. */
static bool charge(struct walker *walker, uint32_t thread, int64_t start, enum wkl_path_state state,
		   const struct wkl_thread_interval *interval)
{
	if (!follow_chain_to(walker, thread))
		return false;

	struct wkl_segment *segment = wkl_array_push(&walker->path->segments);

	if (!segment)
		return false;
	*segment = (struct wkl_segment){
		.start = start,
		.end = walker->time,
		.thread = thread,
		.wait = walker->wait,
		.cpu = WKL_NO_ID,
		.priority = WKL_NO_PRIORITY,
		.own_priority = walker->own_priority,
		.state = state,
	};
	if (state == WKL_PATH_RUNNING || state == WKL_PATH_RUNNABLE) {
		segment->cpu = interval->cpu;
		segment->priority = interval->priority;
	} else if (interval) {
		segment->detail = state == WKL_PATH_UNKNOWN ? 0 : interval->waker.detail;
		segment->cpu = (int16_t)(state == WKL_PATH_INTERRUPTED ? interval->cpu : WKL_NO_ID);
	}
	// Only as far back as it was in one queue.
	if (state == WKL_PATH_RUNNABLE) {
		struct wkl_queueing part =
			wkl_graph_queueing_before(walker->graph, thread, interval, walker->time);

		segment->start = MAX(start, part.start);
		segment->cpu = part.cpu;
		segment->after_preemption = part.after_preemption;
		segment->inferred = part.inferred;
	}
	walker->path->states[state] += segment->end - segment->start;
	walker->time = segment->start;
	return true;
}

/* Explains the last part of a run: an interrupt, or the thread's own work since one. */
static bool charge_run(struct walker *walker, uint32_t thread, int64_t start,
		       const struct wkl_thread_interval *run)
{
	const struct wkl_pause *pause =
		wkl_graph_interruption_before(walker->graph, run->cpu, walker->time);

	if (!pause || pause->end < walker->time)
		return charge(walker, thread, pause ? MAX(start, pause->end) : start,
			      WKL_PATH_RUNNING, run);
	return charge(
		walker, thread, MAX(start, pause->start), WKL_PATH_INTERRUPTED,
		&(struct wkl_thread_interval){ .waker.detail = pause->name, .cpu = run->cpu });
}

/*
 * A kworker serves everyone. If it passed on the completion that a wait was for, the timers of the
 * other jobs that it did meanwhile are not what the waiter was waiting for.
 */
static bool charge_interval(struct walker *walker, struct frame *frame, int64_t start,
			    const struct wkl_thread_interval *interval)
{
	enum wkl_path_state state = wkl_interval_path_state(interval);
	bool idles_in_a_wait = interval->state == WKL_STATE_SLEEPING &&
			       frame->walk == WKL_WALK_WAIT &&
			       frame->thread != walker->path->waits.items[0].thread;

	if (state == WKL_PATH_RUNNING)
		return charge_run(walker, frame->thread, start, interval);
	if (idles_in_a_wait && state == WKL_PATH_DISK) {
		const struct wkl_text *name =
			wkl_graph_text(walker->graph, walker->graph->threads[frame->thread].name);

		frame->kworker = wkl_is_kworker(name) ? frame->thread : WKL_IDLE;
		frame->disk = interval->waker.detail;
	}
	if (idles_in_a_wait && frame->kworker == frame->thread &&
	    (state == WKL_PATH_TIMER || state == WKL_PATH_INTERRUPT))
		return charge(walker, frame->thread, start, WKL_PATH_DISK,
			      &(struct wkl_thread_interval){ .waker.detail = frame->disk });
	return charge(walker, frame->thread, start, state, interval);
}

/* Times that were rounded, or wrong, can make threads wait for each other in a circle. */
static bool may_leave(struct walker *walker, uint32_t thread)
{
	struct wkl_visit *visit = &walker->visits[thread];
	bool circular = visit->has_left && visit->left_at == walker->time;

	visit->has_left = true;
	visit->left_at = walker->time;
	return !circular;
}

/* The path's own thread did not wait for a transaction that queued while it was busy. */
static const struct wkl_cause *cause_until(struct walker *walker, uint32_t thread, int64_t time)
{
	const struct wkl_cause *rule = wkl_graph_cause_until(walker->graph, thread, time, false);
	const struct wkl_cause *transaction =
		thread == walker->path->thread
			? NULL
			: wkl_graph_cause_until(walker->graph, thread, time, true);

	return transaction && (!rule || transaction->received > rule->received) ? transaction
										: rule;
}

/* The receiver needed the message to go on, so the walk continues in the sender. */
static bool follow_rule(struct walker *walker, struct frame *frame, const struct wkl_cause *cause)
{
	const struct wkl_thread_interval queueing = { .waker.detail = cause->name };

	if (cause->sent < walker->time &&
	    !charge(walker, frame->thread, MAX(cause->sent, frame->bound), WKL_PATH_QUEUED,
		    &queueing))
		return false;
	if (!follow_chain_to(walker, frame->thread))
		return false;
	frame->thread = cause->sender ?: frame->thread;
	return true;
}

static bool is_in_kernel(struct walker *walker, uint32_t thread)
{
	uint8_t *known = &walker->visits[thread].in_kernel;

	if (!*known)
		*known = 1 + wkl_is_kernel_thread(walker->graph, &walker->graph->threads[thread]);
	return *known - 1;
}

static bool reaps(const struct wkl_graph *graph, uint32_t thread,
		  const struct wkl_thread_interval *sleep)
{
	uint32_t cause = wkl_interval_cause(sleep);
	int64_t died = graph->threads[cause].died;

	return cause != WKL_IDLE && wkl_is_in_child_of(graph, cause, thread) && died < graph->end &&
	       died < sleep->end + MAX(WKL_MAX_EXIT_TIME,
				       (sleep->end - sleep->start) / WKL_EXIT_FRACTION);
}

/*
 * Whether a child that only ticks, as a monitor or a heartbeat does, ended within a tick or two of
 * its parent's starting to wait. It was then told to stop, and is last only because the rest was
 * done.
 */
static bool was_stopped(struct wkl_graph *graph, const struct wkl_thread_interval *reaping)
{
	const struct wkl_thread_interval *interval;
	int64_t time = reaping->end, last = WKL_NO_TIME, ran_between = 0, ran_after = 0;
	unsigned ticks = 0;

	for (unsigned looked = 0;
	     looked < WKL_LOOK_BACK &&
	     (interval = wkl_graph_interval_before(graph, reaping->waker.thread, time));
	     looked++, time = interval->start) {
		enum wkl_path_state state = wkl_interval_path_state(interval);

		if (state == WKL_PATH_RUNNING)
			*(ticks ? &ran_between : &ran_after) += interval->end - interval->start;
		if (interval->state < WKL_STATE_SLEEPING || interval->end > reaping->start)
			continue;
		// One that also waits for others, or for a disk, takes part in the work.
		if (interval->state != WKL_STATE_SLEEPING ||
		    (state != WKL_PATH_TIMER && state != WKL_PATH_INTERRUPT))
			return false;
		last = MAX(last, interval->end);
		if (++ticks < WKL_MIN_REPEATS)
			continue;

		int64_t period = (last - interval->end) / (ticks - 1);

		// So does one that polled for its turn, and then ran for longer than before.
		return (reaping->end - last) / WKL_MAX_LAST_TICKS <= period &&
		       ran_after - ran_between <= period / WKL_BRIEF_DIVISOR;
	}
	return false;
}

/*
 * A kernel thread serves everyone, and is mostly woken by interrupts. What it did before a program
 * waited for it decided nothing, and no wakeup would lead the walk back to that program.
 */
static enum wkl_walk walk_into(struct walker *walker, const struct frame *frame, uint32_t cause)
{
	if (frame->walk == WKL_WALK_EXITS && !is_in_kernel(walker, cause))
		return WKL_WALK_EXITS;
	return frame->walk == WKL_WALK_LAST &&
			       (!is_in_kernel(walker, cause) || is_in_kernel(walker, frame->thread))
		       ? WKL_WALK_LAST
		       : WKL_WALK_WAIT;
}

/* Moves the walk back by one interval, or over to another thread. False if memory ran out. */
static bool walk_back(struct walker *walker)
{
	struct frame *frame = &walker->stack.items[walker->stack.count - 1];
	uint32_t thread = frame->thread;
	const struct wkl_graph_thread *facts = &walker->graph->threads[thread];
	const struct wkl_thread_interval *interval =
		wkl_graph_interval_before(walker->graph, thread, walker->time);
	const struct wkl_pause *suspend =
		wkl_graph_suspend_before(walker->graph, facts->host, walker->time);
	int64_t floor = frame->bound;

	if (suspend && suspend->end >= walker->time && interval)
		return charge(walker, thread, MAX(suspend->start, floor), WKL_PATH_SUSPENDED, NULL);
	if (suspend && suspend->end < walker->time)
		floor = MAX(floor, suspend->end);
	if (G_UNLIKELY(walker->has_causes)) {
		const struct wkl_cause *rule = cause_until(walker, thread, walker->time);

		if (rule && rule->received == walker->time) {
			if (may_leave(walker, thread))
				return follow_rule(walker, frame, rule);
			rule = cause_until(walker, thread, walker->time - 1);
		}
		floor = rule ? MAX(floor, rule->received) : floor;
	}
	// The walk only goes back, so it is done with a thread that is not born yet.
	if (!interval)
		wkl_graph_release_intervals(walker->graph, thread);
	if (!interval && facts->forked && facts->parent != WKL_IDLE && may_leave(walker, thread)) {
		frame->thread = facts->parent;
		return follow_chain_to(walker, thread);
	}
	if (!interval || interval->end < walker->time)
		return charge(walker, thread, interval ? MAX(interval->end, floor) : floor,
			      WKL_PATH_UNKNOWN, NULL);
	if (thread == walker->path->waits.items[0].thread && interval->priority != WKL_NO_PRIORITY)
		walker->own_priority = interval->priority;

	int64_t start = MAX(interval->start, floor);
	uint32_t cause = wkl_interval_cause(interval);

	const struct wkl_retries *retries = &walker->path->retries;

	if (cause == WKL_IDLE && retries->waker &&
	    (interval->waker.kind == WKL_WAKER_TIMER ||
	     interval->waker.kind == WKL_WAKER_INTERRUPT))
		cause = retries->waker(retries->context, thread, interval->start);
	else if (cause != WKL_IDLE && interval->end - interval->start >= WKL_NOTABLE_STALL &&
		 retries->was_killed &&
		 retries->was_killed(retries->context, thread, interval->start))
		cause = WKL_IDLE;
	if (G_UNLIKELY(interval->waker.relay) && interval->waker.relay != thread) {
		int64_t since = MAX(wkl_interval_starved_since(walker->graph, interval), start);

		if (since < walker->time && may_leave(walker, thread)) {
			walker->path->starved += walker->time - since;
			return follow_chain_to(walker, thread) &&
			       wkl_array_append(&walker->stack,
						(struct frame){ .thread = interval->waker.relay,
								.bound = since,
								.walk = WKL_WALK_WAIT });
		}
	}
	if (cause == WKL_IDLE || !may_leave(walker, thread))
		return charge_interval(walker, frame, start, interval);

	enum wkl_walk walk = walk_into(walker, frame, cause);
	bool stays = walk != WKL_WALK_WAIT && reaps(walker->graph, thread, interval)
			     ? !was_stopped(walker->graph, interval)
			     : walk == WKL_WALK_LAST;
	int64_t bound = stays ? frame->bound : start;

	// A packet is under way from its sending on.
	if (interval->waker.time < walker->time &&
	    !charge(walker, thread, MAX(interval->waker.time, bound),
		    wkl_interval_path_state(interval), interval))
		return false;
	if (!follow_chain_to(walker, thread))
		return false;
	if (bound > frame->bound)
		return wkl_array_append(
			&walker->stack,
			(struct frame){ .thread = cause, .bound = bound, .walk = walk });
	frame->thread = cause;
	frame->walk = walk;
	return true;
}

static bool has_children(const struct wkl_graph *graph, uint32_t thread)
{
	for (size_t i = 0; i < graph->thread_count; i++)
		if (graph->threads[i].parent == thread)
			return true;
	return false;
}

bool wkl_is_in_child_of(const struct wkl_graph *graph, uint32_t thread, uint32_t parent)
{
	const struct wkl_graph_thread *facts = &graph->threads[thread],
				      *maker = &graph->threads[facts->parent];

	return facts->parent == parent ||
	       (maker->parent == parent && facts->pid != WKL_NO_ID && facts->pid == maker->pid &&
		facts->pid != graph->threads[parent].pid);
}

static enum wkl_walk default_walk(struct wkl_graph *graph, uint32_t thread, int64_t from,
				  int64_t to)
{
	int64_t reaping = 0, other_waits = 0;
	const struct wkl_thread_interval *interval;

	if (!has_children(graph, thread))
		return WKL_WALK_WAIT;
	for (int64_t time = to;
	     time > from && (interval = wkl_graph_interval_before(graph, thread, time));
	     time = interval->start) {
		uint32_t cause = wkl_interval_cause(interval);

		if (cause != WKL_IDLE)
			*(reaps(graph, thread, interval) ? &reaping : &other_waits) +=
				MIN(interval->end, time) - MAX(interval->start, from);
	}
	return reaping > other_waits ? WKL_WALK_LAST : WKL_WALK_WAIT;
}

static bool walk_thread(struct walker *walker, uint32_t thread, int64_t from)
{
	if (!wkl_array_append(
		    &walker->stack,
		    (struct frame){ .thread = thread, .bound = from, .walk = walker->path->walk }))
		return false;
	while (walker->stack.count) {
		if (walker->time <= walker->stack.items[walker->stack.count - 1].bound)
			walker->stack.count--;
		else if (!walk_back(walker))
			return false;
	}
	return true;
}

static bool walk_leg(struct walker *walker, const struct wkl_leg *leg)
{
	if (!follow_chain_to(walker, walker->path->thread) || !follow_chain_to(walker, leg->thread))
		return false;
	walker->path->waits.items[walker->wait].is_routed = true;
	return leg->kind == WKL_LEG_AWAY
		       ? charge(walker, leg->thread, leg->start, leg->state,
				&(struct wkl_thread_interval){ .waker.detail = leg->detail })
		       : walk_thread(walker, leg->thread, leg->start);
}

struct wkl_error *wkl_path_walk_legs(struct wkl_graph *graph, uint32_t thread,
				     struct wkl_window window, enum wkl_walk walk,
				     struct wkl_path *path)
{
	WKL_AUTO_CLEAR(walker)
	struct walker walker = { .graph = graph,
				 .path = path,
				 .time = window.to,
				 .own_priority = WKL_NO_PRIORITY,
				 .has_causes = wkl_graph_may_have_causes(graph) };

	// Each thread that the last walk visited is in one of its waits.
	WKL_FOR_EACH (wait, &path->waits)
		path->visits.items[wait->thread] = (struct wkl_visit){ 0 };
	path->segments.count = path->waits.count = 0;
	path->thread = thread;
	path->window = window;
	path->walk = walk == WKL_WALK_DEFAULT ? default_walk(graph, thread, window.from, window.to)
					      : walk;
	path->starved = 0;
	memset(path->states, 0, sizeof(path->states));
	WKL_TRY_ALLOC(wkl_array_extend(&path->visits, graph->thread_count));
	walker.visits = path->visits.items;
	WKL_TRY_ALLOC(follow_chain_to(&walker, thread));
	WKL_FOR_EACH (leg, &path->legs)
		WKL_TRY_ALLOC(walk_leg(&walker, leg));
	WKL_TRY_ALLOC(walk_thread(&walker, thread, window.from));
	wkl_reverse(path->segments.items, path->segments.count);
	return NULL;
}

struct wkl_error *wkl_path_walk(struct wkl_graph *graph, uint32_t thread, int64_t from, int64_t to,
				enum wkl_walk walk, struct wkl_path *path)
{
	path->legs.count = 0;
	return wkl_path_walk_legs(graph, thread, (struct wkl_window){ .from = from, .to = to },
				  walk, path);
}

struct wkl_window wkl_path_window(const struct wkl_graph *graph, uint32_t index,
				  struct wkl_window limit)
{
	const struct wkl_graph_thread *thread = &graph->threads[index];

	if (thread->born == WKL_NO_TIME)
		return (struct wkl_window){ 0 };
	return (struct wkl_window){
		.from = limit.from == -WKL_MAX_TIME ? thread->born : MAX(limit.from, graph->start),
		.to = limit.to == WKL_MAX_TIME ? thread->died : MIN(limit.to, graph->end),
	};
}

void wkl_path_sum_waits(struct wkl_path *path)
{
	struct wkl_path_wait *waits = path->waits.items;

	WKL_FOR_EACH (segment, &path->segments) {
		waits[segment->wait].total += segment->end - segment->start;
		waits[segment->wait].end = segment->end;
	}
	for (uint32_t i = path->waits.count - 1; i > 0; i--) {
		struct wkl_path_wait *waiter = &waits[waits[i].waiter];

		waiter->total += waits[i].total;
		waiter->end = MAX(waiter->end, waits[i].end);
		if (!waiter->longest || waits[i].total >= waits[waiter->longest].total)
			waiter->longest = i;
	}
}

void wkl_path_clear(struct wkl_path *path)
{
	wkl_array_clear(&path->legs);
	wkl_array_clear(&path->segments);
	wkl_array_clear(&path->waits);
	wkl_array_clear(&path->visits);
}
