#include "analysis/finding_details.h"

#include "analysis/finding_holds.h"
#include "analysis/wait_passes.h"
#include "graph/annotations.h"

static void measure_samples(struct wkl_share_range shares, struct wkl_finding_details *details)
{
	double by_kind[WKL_SPIN_KIND_COUNT] = { 0 }, sampled = 0, collected = 0;

	WKL_FOR_EACH (share, &shares) {
		if (share->kind != WKL_SHARE_WAIT || !share->resolved->number)
			continue;
		by_kind[share->resolved->spin] += (double)share->time;
		sampled += (double)share->time;
		collected += share->resolved->collects_garbage ? (double)share->time : 0;
	}

	double spun = sampled - by_kind[WKL_SPIN_NONE];

	details->spinning = spun >= (double)WKL_MIN_SPINNING ? 100 * spun / sampled : 0;
	details->collecting = collected >= (double)WKL_MIN_SPINNING ? 100 * collected / sampled : 0;
	details->spin = WKL_SPIN_NAMED;
	for (enum wkl_spin_kind kind = WKL_SPIN_NAMED; kind < WKL_SPIN_KIND_COUNT; kind++)
		details->spin = by_kind[kind] > by_kind[details->spin] ? kind : details->spin;
}

static void measure_lock(struct wkl_share_range shares, struct wkl_finding_details *details)
{
	int64_t spun = 0, waited = 0;

	WKL_FOR_EACH (share, &shares) {
		if (share->kind != WKL_SHARE_WAIT)
			continue;
		wkl_add_time(&waited, share->time);
		wkl_add_time(&spun, share->state == WKL_PATH_RUNNING ? share->time : 0);
	}
	details->spinning = spun >= WKL_MIN_SPINNING ? 100.0 * (double)spun / (double)waited : 0;
}

double wkl_spinning_percent(const struct wkl_findings *findings, const struct wkl_finding *finding)
{
	struct wkl_finding_details details = { 0 };

	measure_samples(wkl_shares_of(findings, finding), &details);
	return details.spinning;
}

static double time_on_timers(const struct wkl_waits *waits, uint32_t thread,
			     bool only_in_sleep_calls)
{
	double time = 0;

	WKL_FOR_EACH_WAIT (wait, waits, thread)
		if (wait->cause == WKL_CAUSE_SLEEP &&
		    (!only_in_sleep_calls || wait->resolved->call_kind == WKL_CALL_SLEEP))
			time += (double)wkl_wait_length(wait);
	return time;
}

static double time_at(const struct wkl_waits *waits, uint32_t thread, enum wkl_wait_cause cause)
{
	return cause == WKL_CAUSE_WORK ? (double)waits->graph->threads[thread].running
				       : time_on_timers(waits, thread, false);
}

/* A path follows one thread at a time, so it may keep to one of several that are equally busy. */
static bool has_straggler(const struct wkl_waits *waits, const struct wkl_party *party,
			  enum wkl_wait_cause cause)
{
	if (party->threads < 2 || party->most <= party->total / 2)
		return false;

	double near_equal = WKL_NEAR_EQUAL * time_at(waits, party->thread, cause);

	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++)
		if (i != party->thread &&
		    wkl_pool_of(waits, i) == wkl_pool_of(waits, party->thread) &&
		    time_at(waits, i, cause) > near_equal)
			return false;
	return true;
}

static bool is_unawaited(struct wkl_share_range shares, const struct wkl_party *waiters)
{
	int64_t own = 0;

	WKL_FOR_EACH (share, &shares)
		wkl_add_time(&own, share->other == share->thread ? share->time : 0);
	return own > waiters->time / 2;
}

/* 0 unless all are busy. Any timeout but that of a sleep call may end a wait for work. */
static int64_t sum_busy_time(const struct wkl_waits *waits, struct wkl_share_range shares)
{
	double enough = WKL_SATURATED_SHARE * (double)(waits->graph->end - waits->graph->start);
	int64_t sum = 0;

	WKL_FOR_EACH (share, &shares) {
		if (share != shares.items && share[-1].thread == share->thread)
			continue;

		double busy = time_at(waits, share->thread, WKL_CAUSE_WORK) +
			      time_on_timers(waits, share->thread, true);

		if (busy < enough)
			return 0;
		wkl_add_time(&sum, (int64_t)MIN(busy, 0x1p62));
	}
	return sum;
}

/* A wait for work; or one for a lock, which more workers would only share. */
static bool is_rest(const struct wkl_wait *wait)
{
	if (wait->cause == WKL_CAUSE_SLEEP)
		return wait->resolved->call_kind == WKL_CALL_POLL;
	return wait->cause == WKL_CAUSE_LOCK ||
	       (!wait->holds_up && wait->state != WKL_PATH_RUNNABLE);
}

/* Whether the reply goes to a proxy, which then answers a client that was waiting. */
static bool is_passed_to_client(const struct wkl_waits *waits, const struct wkl_reply *reply)
{
	const struct wkl_thread_waits *proxy = &waits->threads.items[reply->waiter];
	uint32_t next = wkl_replies_before(waits, reply->waiter, reply->time);

	for (uint32_t i = next; i < MIN(proxy->reply_count, next + WKL_LOOK_THROUGH); i++) {
		const struct wkl_wait *ended = wkl_wait_ended_by(waits, &proxy->replies[i]);

		if (ended->side == WKL_SIDE_CLIENT && ended->start < reply->time)
			return true;
	}
	return false;
}

/*
 * Whether the thread answers clients, nearly always finds the next request there already, and is
 * not short of a CPU.
 */
static bool has_backlog(const struct wkl_waits *waits, uint32_t thread)
{
	const struct wkl_thread_waits *own = &waits->threads.items[thread];
	uint32_t answers = 0, rests = 0;

	for (uint32_t i = 0; i < own->reply_count; i++) {
		const struct wkl_wait *ended = wkl_wait_ended_by(waits, &own->replies[i]);

		answers += ended->resolved->call_kind != WKL_CALL_WRITE &&
			   (own->accepts || ended->side == WKL_SIDE_CLIENT ||
			    is_passed_to_client(waits, &own->replies[i]));
	}
	if (answers < WKL_MIN_REPEATS)
		return false;

	int64_t from = own->replies->time, to = own->replies[own->reply_count - 1].time,
		delayed = 0;

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		int64_t length = wkl_wait_overlap(wait, from, to);

		rests += is_rest(wait) && length;
		delayed += wait->state == WKL_PATH_RUNNABLE ? length : 0;
	}
	return rests <= answers / WKL_MAX_IMBALANCE && delayed < (to - from) / WKL_BRIEF_DIVISOR &&
	       to - from > (waits->graph->end - waits->graph->start) / 2;
}

static bool lacks_workers(const struct wkl_waits *waits, struct wkl_share_range shares,
			  const struct wkl_party *workers, enum wkl_wait_cause cause)
{
	// The pool may also have their master. One thread that computes is more plainly just slow.
	if (waits->pools.list.items[wkl_pool_of(waits, workers->thread)].size >
		    workers->threads + 1 ||
	    (workers->threads < 2 && cause == WKL_CAUSE_WORK))
		return false;
	WKL_FOR_EACH (share, &shares)
		if ((share == shares.items || share[-1].thread != share->thread) &&
		    !has_backlog(waits, share->thread))
			return false;
	return wkl_has_spare_cpu(waits->graph, workers->thread);
}

/* A thread spins for one that runs: of its process, or at a lock that its pool sleeps for. */
static bool has_cause_to_spin(const struct wkl_findings *findings, const struct wkl_waits *waits,
			      uint32_t thread)
{
	const struct wkl_graph_thread *threads = waits->graph->threads, *own = &threads[thread];
	double running = 0;
	int64_t from = own->born, to = own->died;

	WKL_FOR_EACH (finding, &findings->list) {
		const struct wkl_target *target = &waits->targets.items[finding->target];

		if (finding->is_notable && target->kind == WKL_TARGET_KERNEL_LOCK &&
		    target->pool == wkl_pool_of(waits, thread))
			return true;
	}
	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count && own->pid != WKL_NO_ID; i++) {
		if (threads[i].pid != own->pid || threads[i].host != own->host ||
		    !threads[i].running)
			continue;
		running += (double)threads[i].running;
		from = MIN(from, threads[i].born);
		to = MAX(to, threads[i].died);
	}
	return running > WKL_SIDE_BY_SIDE * ((double)to - (double)from);
}

/* Whether each thread, with no stack to go by, nearly always gets the lock from the same other. */
static bool keeps_order(const struct wkl_waits *waits, struct wkl_share_range shares, uint32_t lock)
{
	uint32_t thread = WKL_IDLE;
	double turns = 0, alike = 0;

	WKL_FOR_EACH (share, &shares) {
		if (share->kind != WKL_SHARE_WAIT || share->thread == thread)
			continue;
		if (share->resolved->number)
			return false;

		const struct wkl_wait *last = NULL;

		thread = share->thread;
		WKL_FOR_EACH_WAIT (wait, waits, thread) {
			if (wait->cause != WKL_CAUSE_LOCK || wait->target != lock)
				continue;
			turns += last != NULL;
			alike += last && !wait->retried && wait->waker == last->waker;
			last = wait;
		}
	}
	return turns > 0 && alike >= WKL_ALIKE_SHARE * turns;
}

static const char *find_awaited(struct wkl_share_range shares)
{
	const char *awaited = NULL;
	double total = 0, alike = 0;
	int64_t longest = 0;

	WKL_FOR_EACH (share, &shares) {
		total += (double)share->time;
		if (share->time > longest) {
			longest = share->time;
			awaited = wkl_awaited_in(share->resolved->function);
		}
	}
	WKL_FOR_EACH (share, &shares)
		if (wkl_awaited_in(share->resolved->function) == awaited)
			alike += (double)share->time;
	return alike >= WKL_ALIKE_SHARE * total ? awaited : NULL;
}

static uint32_t count_stuck_threads(const struct wkl_waits *waits, uint32_t victim)
{
	const struct wkl_graph_thread *threads = waits->graph->threads;
	const struct wkl_wait *hang = waits->threads.items[victim].killed_in;

	if (!hang)
		return 0;

	// The threads come to a halt, and are killed, one after another.
	int64_t margin = wkl_wait_length(hang) / WKL_BRIEF_DIVISOR, from = hang->start + margin,
		to = hang->end - margin;
	uint32_t count = 0;

	for (uint32_t i = WKL_IDLE + 1; i < waits->threads.count; i++) {
		if (threads[i].pid != threads[victim].pid ||
		    threads[i].host != threads[victim].host || threads[i].born > to ||
		    threads[i].died < from)
			continue;

		const struct wkl_wait *wait = wkl_wait_before(waits, i, from);

		if (!wait || wait->resolved->call_kind != WKL_CALL_FUTEX || wait->end < to)
			return 0;
		count++;
	}
	return count > 1 ? count : 0;
}

struct wkl_finding_details wkl_find_details(const struct wkl_findings *findings,
					    const struct wkl_waits *waits,
					    const struct wkl_finding *finding,
					    const struct wkl_explanation *explanation)
{
	struct wkl_share_range shares = wkl_shares_of(findings, finding);
	struct wkl_finding_details details = { 0 };

	if (finding->cause == WKL_CAUSE_WORK) {
		uint32_t worker = explanation->holders.thread;
		struct wkl_world_stops stops =
			wkl_find_world_stops(waits, worker, findings->window);

		measure_samples(shares, &details);
		if (stops.total > finding->elapsed / 2)
			details.stops = stops;
		details.is_serial = finding->is_commands_own && explanation->holders.threads == 1 &&
				    finding->on_path > findings->path_length / 2 &&
				    wkl_runs_alone(waits->graph, worker, findings->window);
	}
	if (finding->cause == WKL_CAUSE_WORK || finding->cause == WKL_CAUSE_SLEEP) {
		details.is_unawaited = is_unawaited(shares, &explanation->waiters);
		details.has_straggler = has_straggler(waits, &explanation->holders, finding->cause);
		if (!finding->is_commands_own && explanation->holders.threads > 1)
			details.saturated = sum_busy_time(waits, shares);
		details.lacks_workers =
			!finding->is_commands_own &&
			lacks_workers(waits, shares, &explanation->holders, finding->cause);
	}
	if (finding->cause == WKL_CAUSE_LOCK)
		measure_lock(shares, &details);
	if (finding->cause == WKL_CAUSE_WORK && finding->is_commands_own &&
	    !wkl_graph_has_samples(waits->graph))
		details.may_be_spinning =
			has_cause_to_spin(findings, waits, explanation->holders.thread);
	if (waits->targets.items[finding->target].kind == WKL_TARGET_POOL_LOCK)
		details.keeps_order = keeps_order(waits, shares, finding->target);
	if (finding->cause == WKL_CAUSE_UNKNOWN || finding->cause == WKL_CAUSE_INTERRUPT)
		details.awaited = find_awaited(shares);
	if (finding->is_hang)
		details.stuck_threads = count_stuck_threads(waits, explanation->waiters.thread);
	return details;
}
