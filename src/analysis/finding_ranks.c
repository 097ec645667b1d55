/* Puts findings in order, and tells those that matter from the noise of any running system. */

#include "analysis/finding_holds.h"
#include "analysis/findings.h"
#include "analysis/heuristics.h"
#include "analysis/wait_passes.h"
#include "graph/annotations.h"

static double weight_of(const struct wkl_finding *finding, const struct wkl_waits *waits)
{
	if (finding->is_commands_own)
		return WKL_OWN_WORK_WEIGHT;
	if (waits->targets.items[finding->target].kind == WKL_TARGET_IDLE_CPU)
		return WKL_WAKE_UP_WEIGHT;
	switch (finding->cause) {
	case WKL_CAUSE_WORK:
	case WKL_CAUSE_SLEEP:
	case WKL_CAUSE_QUEUE:
	case WKL_CAUSE_NETWORK:
		return WKL_OTHERS_WORK_WEIGHT;
	case WKL_CAUSE_INTERRUPT:
	case WKL_CAUSE_RETRY:
		return WKL_OWN_WORK_WEIGHT;
	case WKL_CAUSE_MEMORY:
		return wkl_graph_has_samples(waits->graph) ? 1 : WKL_UNSAMPLED_MEMORY_WEIGHT;
	case WKL_CAUSE_UNKNOWN:
		if (finding->is_hang)
			return WKL_OTHERS_WORK_WEIGHT;
		return waits->targets.items[finding->target].kind == WKL_TARGET_UNINTERRUPTIBLE
			       ? 1
			       : WKL_OWN_WORK_WEIGHT;
	default:
		return 1;
	}
}

/* Findings of one family are parts of one answer, so they stand or fall together. */
static uint64_t family_of(const struct wkl_finding *finding, const struct wkl_waits *waits)
{
	const struct wkl_target *target = &waits->targets.items[finding->target];
	uint64_t tier = (uint64_t)finding->holds_command << 48, cause = finding->cause;

	if (finding->is_commands_own)
		return tier | UINT64_C(1) << 40 | cause << 32;
	if (cause == WKL_CAUSE_CPU)
		return tier | cause << 32 | target->kind;
	// One limit shows as faults, reclaim and throttling.
	if (cause == WKL_CAUSE_MEMORY && target->limit)
		return tier | UINT64_C(1) << 41 |
		       (target->limit - wkl_graph_annotations(waits->graph)->limits.items);
	if (cause == WKL_CAUSE_SLEEP || cause == WKL_CAUSE_QUEUE)
		cause = WKL_CAUSE_WORK;
	return tier | cause << 32 | finding->target;
}

/* While a lock's holder lacks a resource, those that wait for the lock lack it too. */
static struct wkl_error *pass_blame_on(struct wkl_findings *findings, const struct wkl_waits *waits)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map places = { 0 };
	g_autofree double *holding = wkl_try_new0(double, findings->list.count);
	struct wkl_finding *list = findings->list.items;

	WKL_TRY_ALLOC(holding);
	for (uint32_t i = 1; i < findings->list.count; i++) {
		list[i].score = (double)list[i].held;
		WKL_TRY_ALLOC(
			!wkl_is_resource(waits, list[i].cause, list[i].target) ||
			wkl_map_put(&places, (uint64_t)list[i].cause << 32 | list[i].target, i));
	}
	WKL_FOR_EACH (share, &findings->shares)
		holding[share->finding] += share->kind == WKL_SHARE_HOLD ? (double)share->time : 0;
	WKL_FOR_EACH (share, &findings->shares) {
		uint32_t resource =
			share->kind == WKL_SHARE_HOLD
				? wkl_map_get(&places, (uint64_t)share->cause << 32 | share->target)
				: 0;
		struct wkl_finding *lock = &list[share->finding], *lack = &list[resource];

		if (!resource)
			continue;

		double part = (double)share->time / holding[share->finding];

		lack->score += part * (double)lock->held;
		lock->score -= part * (double)lock->held;
		if (lock->cause == WKL_CAUSE_LOCK && lock->blocking > list[lack->behind].blocking) {
			lack->behind = share->finding;
			lack->behind_time = 0;
		}
		if (lack->behind == share->finding)
			lack->behind_time += (int64_t)MIN(part * (double)lock->blocking, 0x1p62);
	}
	return NULL;
}

static bool is_others_doing(const struct wkl_finding *finding)
{
	return !finding->is_commands_own &&
	       (finding->cause == WKL_CAUSE_WORK || finding->cause == WKL_CAUSE_SLEEP);
}

/*
 * A path through event loops follows one request at a time, and misses that a server further down
 * is busy with the others. So a server on the path counts by all the time that it is waited for.
 */
static double reach_of(const struct wkl_finding *finding)
{
	if (!finding->holds_command || !is_others_doing(finding))
		return 1;
	return CLAMP((double)finding->elapsed / (double)finding->on_path, 1, WKL_MAX_REACH);
}

static struct wkl_error *sum_families(struct wkl_findings *findings, const struct wkl_waits *waits)
{
	WKL_AUTO_CLEAR(wkl_map) struct wkl_map heads = { 0 };
	struct wkl_finding *list = findings->list.items;

	for (uint32_t i = 1; i < findings->list.count; i++) {
		uint64_t family = family_of(&list[i], waits);
		uint32_t head = wkl_map_get(&heads, family) ?: i;

		WKL_TRY_ALLOC(wkl_map_put(&heads, family, head));
		list[i].family_score = 0;
		list[head].family_score += list[i].score * reach_of(&list[i]);
	}
	// Backwards, since a family's sum is kept in its first.
	for (uint32_t i = findings->list.count; --i;) {
		double sum = list[wkl_map_get(&heads, family_of(&list[i], waits))].family_score;

		list[i].family_score =
			weight_of(&list[i], waits) < 1
				? sum
				: sum * CLAMP(sum / WKL_TELLING_SHARE, WKL_OWN_WORK_WEIGHT, 1);
	}
	return NULL;
}

static bool has_stall(const struct wkl_finding *finding, const struct wkl_waits *waits)
{
	return (weight_of(finding, waits) >= 1 && finding->longest >= WKL_NOTABLE_STALL) ||
	       (finding->cause != WKL_CAUSE_SLEEP &&
		finding->longest_real_time >= WKL_NOTABLE_REAL_TIME_STALL);
}

/* However long the trace is around it. */
static bool has_spell(const struct wkl_finding *finding, const struct wkl_waits *waits)
{
	double weight = weight_of(finding, waits);

	return weight >= WKL_OTHERS_WORK_WEIGHT &&
	       finding->worst_spell >= (weight >= 1 ? WKL_NOTABLE_STALL : WKL_NOTABLE_WORK_STALL);
}

static bool is_notable(const struct wkl_finding *finding, const struct wkl_waits *waits)
{
	return has_stall(finding, waits) ||
	       (finding->family_score >= WKL_NOTABLE_SHARE &&
		finding->score * reach_of(finding) >= finding->family_score / WKL_MAX_FAMILY);
}

static int compare_findings(const void *a, const void *b, void *list)
{
	const struct wkl_finding *first = (struct wkl_finding *)list + *(const uint32_t *)a,
				 *second = (struct wkl_finding *)list + *(const uint32_t *)b;

	return WKL_COMPARE(second->is_notable, first->is_notable) ?:
		       WKL_COMPARE(second->holds_command, first->holds_command) ?:
		       WKL_COMPARE(second->family_score, first->family_score) ?:
		       WKL_COMPARE(second->standing, first->standing) ?: WKL_COMPARE(first, second);
}

/* Most waits of unknown cause are idleness. One that a time limit had to end was for something. */
static struct wkl_error *find_hangs(struct wkl_findings *findings, const struct wkl_waits *waits)
{
	g_autofree double *balance = wkl_try_new0(double, findings->list.count);

	WKL_TRY_ALLOC(balance);
	WKL_FOR_EACH (share, &findings->shares) {
		const struct wkl_wait *hang = waits->threads.items[share->thread].killed_in;
		bool is_hang = hang && hang->cause == WKL_CAUSE_UNKNOWN &&
			       share->cause == WKL_CAUSE_UNKNOWN && share->state == hang->state &&
			       share->resolved == hang->resolved;

		balance[share->finding] += (is_hang ? 1 : -1) * (double)share->time;
	}
	for (uint32_t i = 1; i < findings->list.count; i++)
		findings->list.items[i].is_hang =
			findings->list.items[i].cause == WKL_CAUSE_UNKNOWN && balance[i] > 0;
	return NULL;
}

/* One pool's work and sleep, for which a lock's holders wait as their parents. */
struct errand {
	double on_path, elapsed, under_lock;
	uint32_t lock;
};

/*
 * A path through a server follows whichever job ends next, which is the one that has the lock, and
 * so it meets few waits for that. The sweep gives the holder's own time to the lock; this gives it
 * that of the holder's children, as under flock(1). It takes only what must have been both on the
 * path and under the lock.
 */
static struct wkl_error *score_childrens_time(struct wkl_findings *findings,
					      const struct wkl_waits *waits)
{
	g_autofree struct errand *errands = wkl_try_new0(struct errand, waits->targets.count);
	struct wkl_finding *list = findings->list.items;

	WKL_TRY_ALLOC(errands);
	WKL_FOR_EACH (share, &findings->shares) {
		struct errand *errand = &errands[waits->threads.items[share->other].pool_target];

		if (share->kind != WKL_SHARE_HOLD || share->other == WKL_IDLE ||
		    share->resolved->call_kind != WKL_CALL_CHILD ||
		    list[share->finding].cause != WKL_CAUSE_LOCK)
			continue;
		if (list[share->finding].elapsed > list[errand->lock].elapsed)
			*errand = (struct errand){ .lock = share->finding };
		errand->under_lock += errand->lock == share->finding ? (double)share->time : 0;
	}
	WKL_FOR_EACH (finding, &findings->list) {
		errands[finding->target].on_path +=
			is_others_doing(finding) ? (double)finding->on_path : 0;
		errands[finding->target].elapsed +=
			is_others_doing(finding) ? (double)finding->elapsed : 0;
	}
	WKL_FOR_EACH (finding, &findings->list) {
		const struct errand *errand = &errands[finding->target];

		if (!errand->lock || !finding->on_path || !is_others_doing(finding))
			continue;

		double both = errand->on_path - errand->elapsed +
			      MIN(errand->under_lock, (double)list[errand->lock].elapsed),
		       part = CLAMP(both / errand->on_path, 0, 1);

		list[errand->lock].score +=
			part * (double)finding->on_path / (double)findings->path_length;
		finding->score *= 1 - part;
	}
	return NULL;
}

/* Scores the findings by the command's path, and keeps those scores where they matter. */
static struct wkl_error *score_by_path(struct wkl_findings *findings, const struct wkl_waits *waits)
{
	WKL_FOR_EACH (finding, &findings->list) {
		// A real-time thread's timer is its period, and its work is what it is there for.
		bool is_its_cycle = findings->leads_in_real_time && finding->is_commands_own;

		finding->score = is_its_cycle
					 ? 0
					 : weight_of(finding, waits) * (double)finding->on_path /
						   (double)findings->path_length;
	}
	WKL_TRY(score_childrens_time(findings, waits));
	WKL_FOR_EACH (finding, &findings->list)
		finding->holds_command = finding->score > 0;
	WKL_TRY(sum_families(findings, waits));
	WKL_FOR_EACH (finding, &findings->list) {
		finding->holds_command &= is_notable(finding, waits);
		finding->path_score = finding->score;
	}
	return NULL;
}

static bool may_crowd_itself(const struct wkl_finding *finding)
{
	return finding->cause == WKL_CAUSE_CPU && finding->is_notable && !finding->holds_command &&
	       finding->held && finding->score >= finding->family_score / WKL_MAX_FAMILY;
}

/* A pool that waits for its own threads' CPUs gives way to those that it starves. */
static struct wkl_error *discount_self_crowding(struct wkl_findings *findings,
						const struct wkl_waits *waits)
{
	// By finding, its largest share.
	g_autofree uint32_t *chief = wkl_try_new0(uint32_t, findings->list.count);
	const struct wkl_share *shares = findings->shares.items;

	WKL_TRY_ALLOC(chief);
	for (uint32_t i = 1; i < findings->shares.count; i++)
		if (shares[i].time > shares[chief[shares[i].finding]].time)
			chief[shares[i].finding] = i;
	for (uint32_t i = 1; i < findings->list.count; i++) {
		struct wkl_finding *finding = &findings->list.items[i];

		if (!may_crowd_itself(finding) || !chief[i] ||
		    !wkl_waits_behind_its_own(waits, shares[chief[i]].thread, findings->window))
			continue;

		double own = (double)finding->blocking -
			     WKL_SELF_CROWDING_WEIGHT * (double)finding->elapsed;

		finding->standing -= own / (double)(findings->window.to - findings->window.from);
	}
	return NULL;
}

/* Whether the thread mostly keeps its own pace, and never waits long for anything. */
static bool is_at_ease(const struct wkl_waits *waits, uint32_t thread, struct wkl_window window)
{
	const struct wkl_graph_thread *facts = &waits->graph->threads[thread];
	int64_t held_up = 0, on_timers = 0;

	WKL_FOR_EACH_WAIT (wait, waits, thread) {
		int64_t length = wkl_wait_overlap(wait, window.from, window.to);

		if (wait->holds_up && (wait->retried || length >= WKL_NOTABLE_STALL))
			return false;
		held_up += wait->holds_up ? length : 0;
		on_timers += wait->cause == WKL_CAUSE_SLEEP ? length : 0;
	}
	return (double)held_up < WKL_EASY_SHARE * (double)wkl_window_overlap(window, facts->born,
									     facts->died) &&
	       on_timers > held_up;
}

/* Every client waits for its server's work. That is no trouble while all have time to spare. */
static struct wkl_error *excuse_easy_waits(struct wkl_findings *findings,
					   const struct wkl_waits *waits)
{
	// By thread, 1 + whether it is at ease; by finding, the time of such waiters less the rest.
	g_autofree uint8_t *ease = wkl_try_new0(uint8_t, waits->threads.count);
	g_autofree double *balance = wkl_try_new0(double, findings->list.count);

	WKL_TRY_ALLOC(ease && balance);
	WKL_FOR_EACH (share, &findings->shares) {
		const struct wkl_finding *finding = &findings->list.items[share->finding];

		if (!finding->is_notable || !is_others_doing(finding) || finding->longest_real_time)
			continue;
		ease[share->other] =
			ease[share->other] ?: 1 + is_at_ease(waits, share->other, findings->window);
		balance[share->finding] +=
			(ease[share->other] - 1 ? 1 : -WKL_MAX_IMBALANCE) * (double)share->time;
	}
	for (uint32_t i = 1; i < findings->list.count; i++)
		findings->list.items[i].is_notable &= balance[i] <= 0;
	return NULL;
}

/* A script that only runs sleep(1) times the recording, if something else is in deep trouble. */
static void demote_timing_script(struct wkl_findings *findings, const struct wkl_waits *waits)
{
	struct wkl_graph *graph = waits->graph;
	struct wkl_finding *sleep = NULL;
	bool has_trouble = false;

	WKL_FOR_EACH (share, &findings->shares) {
		struct wkl_finding *finding = &findings->list.items[share->finding];

		if (finding->is_commands_own && finding->cause == WKL_CAUSE_SLEEP &&
		    share->time >
			    findings->path_length - findings->path_length / WKL_MAX_IMBALANCE &&
		    wkl_is_sleep_command(wkl_graph_text(graph, graph->threads[share->thread].name)))
			sleep = finding;
		has_trouble |= finding->is_notable && !finding->is_commands_own &&
			       finding->elapsed > findings->path_length / 2;
	}
	if (sleep && has_trouble) {
		sleep->holds_command = false;
		sleep->family_score = 0;
	}
}

struct wkl_error *wkl_findings_rank(struct wkl_findings *findings, const struct wkl_waits *waits,
				    const struct wkl_finding_options *options)
{
	findings->window = (struct wkl_window){ .from = options->from, .to = options->to };
	WKL_TRY(find_hangs(findings, waits));
	if (findings->path_length)
		WKL_TRY(score_by_path(findings, waits));
	WKL_TRY(pass_blame_on(findings, waits));
	WKL_FOR_EACH (finding, &findings->list)
		finding->score = finding->holds_command
					 ? finding->path_score
					 : finding->score * weight_of(finding, waits) /
						   (double)MAX(options->to - options->from, 1);
	WKL_TRY(sum_families(findings, waits));
	for (uint32_t i = 1; i < findings->list.count; i++) {
		struct wkl_finding *finding = &findings->list.items[i];

		finding->is_notable = options->by_thread || finding->holds_command ||
				      is_notable(finding, waits) || has_spell(finding, waits);
		finding->standing = finding->score;
		if (options->by_thread)
			finding->family_score = (double)finding->blocking;
		WKL_TRY_ALLOC(!finding->blocking || wkl_array_append(&findings->ranking, i));
	}
	if (!options->by_thread)
		WKL_TRY(discount_self_crowding(findings, waits));
	if (findings->lead)
		demote_timing_script(findings, waits);
	if (!findings->path_length && !options->by_thread && !options->chosen && !options->all)
		WKL_TRY(excuse_easy_waits(findings, waits));
	if (findings->ranking.count)
		qsort_r(findings->ranking.items, findings->ranking.count, sizeof(uint32_t),
			compare_findings, findings->list.items);
	return NULL;
}
