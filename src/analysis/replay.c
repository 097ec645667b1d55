#include "analysis/replay.h"

#include <math.h>

/* A lock, or a crew's workers. */
struct resource {
	/** The steps that wait for it, the oldest first. */
	uint32_t first, last;
	/** How many are free; for a lock, one less, so that all start at 0. */
	int32_t spare;
};

struct progress {
	/** How many of a thread's children have exited: any, and all in their recorded order. */
	uint32_t any, all;
};

struct player {
	const struct wkl_plan *plan;
	const struct wkl_factors *factors;
	const struct wkl_step *steps;
	struct wkl_played_step *played;
	enum wkl_plan_reading reading;
	bool reorders, reorders_locks;
	/** The time, and the shares that a run would have had by now. */
	int64_t now, shares;
	/** By time; and the runs that compete, by shares. */
	struct wkl_agenda timers, runs;
	/** Steps that have ended, and whose consequences are still to come. */
	WKL_ARRAY(uint32_t) ended;
	WKL_ARRAY(struct resource) locks, crews;
	WKL_ARRAY(struct progress) families;
	bool failed;
};

static void player_clear(struct player *player)
{
	wkl_array_clear(&player->timers);
	wkl_array_clear(&player->runs);
	wkl_array_clear(&player->ended);
	wkl_array_clear(&player->locks);
	wkl_array_clear(&player->crews);
	wkl_array_clear(&player->families);
}

void wkl_replay_clear(struct wkl_replay *replay)
{
	wkl_array_clear(&replay->steps);
}

/* Exact where there is nothing to add. */
static inline int64_t plus(int64_t whole, double more)
{
	if (more == 0)
		return whole;
	return (int64_t)CLAMP((double)whole + more, 0, (double)WKL_MAX_REPLAY_TIME);
}

static inline void end_step(struct player *player, uint32_t step)
{
	player->played[step].end = player->now;
	player->failed |= !wkl_array_append(&player->ended, step);
}

static inline void set_timer(struct player *player, uint32_t step, int64_t time)
{
	if (wkl_array_reserve(&player->timers, player->timers.count + 1))
		wkl_agenda_add(&player->timers, time, step);
	else
		player->failed = true;
}

/* It may be by chance that the measured threads met an outsider just after its timer or arrival. */
static inline bool is_unpaced(const struct player *player, const struct wkl_step *step)
{
	return player->reading == WKL_READING_LOOSE &&
	       (step->scheduled || step->cause == WKL_CAUSE_SLEEP) &&
	       player->factors->outsiders != 1 &&
	       player->plan->threads.items[step->thread].matters &&
	       !player->plan->threads.items[step->thread].is_own;
}

/* Where a wait's cause is scaled, it just lasts so long, whoever ended it. */
static inline bool is_scaled(const struct wkl_factors *factors, const struct wkl_step *step)
{
	return step->cause != WKL_CAUSE_WORK && step->kind != WKL_STEP_JOIN && step->scalable > 0 &&
	       !step->scheduled && factors->causes[step->cause] != 1;
}

/* Whether the step no longer needs another. A client that queues less would else queue anew. */
static inline bool is_released(const struct wkl_plan *plan, const struct wkl_factors *factors,
			       const struct wkl_step *step, uint32_t need)
{
	if (is_scaled(factors, step))
		return true;
	return factors->causes[WKL_CAUSE_QUEUE] != 1 && step->kind != WKL_STEP_START &&
	       plan->steps.items[need].thread &&
	       plan->threads.items[step->thread].queues_at ==
		       1 + wkl_pool_of(plan->waits, plan->steps.items[need].thread);
}

static inline uint32_t need_of(const struct player *player, const struct wkl_step *step)
{
	uint32_t need = step->needs[player->reading];

	if (is_released(player->plan, player->factors, step, need) ||
	    (is_unpaced(player, step) && step->kind != WKL_STEP_JOB) ||
	    (step->by_kernel && player->factors->threads.items[player->steps[need].thread] == 1))
		return 0;
	return need;
}

static inline bool is_shared_job(const struct player *player, const struct wkl_step *step)
{
	return step->kind == WKL_STEP_JOB && player->reorders &&
	       (step->cut || need_of(player, step));
}

static void acquire(struct player *player, struct resource *resource, uint32_t step, int32_t least)
{
	if (resource->spare > least) {
		resource->spare--;
		end_step(player, step);
		return;
	}
	player->played[step].next_waiter = 0;
	*(resource->first ? &player->played[resource->last].next_waiter : &resource->first) = step;
	resource->last = step;
}

static void release(struct player *player, struct resource *resource, uint32_t after)
{
	uint32_t step = resource->first;

	if (!step) {
		resource->spare++;
		return;
	}
	resource->first = player->played[step].next_waiter;
	player->played[step].after = after;
	end_step(player, step);
}

/* How long after its need a step ends. Between threads, that is a packet's way. */
static inline int64_t lag_of(const struct player *player, const struct wkl_step *step,
			     uint32_t need)
{
	int64_t lag = step->end - player->steps[need].end;

	if (step->kind == WKL_STEP_RUN || step->kind == WKL_STEP_JOIN ||
	    step->kind == WKL_STEP_END || (step->kind == WKL_STEP_JOB && !wkl_step_length(step)))
		return 0;
	if (is_unpaced(player, step))
		return plus(lag, (double)lag * (player->factors->outsiders - 1));
	if (step->kind == WKL_STEP_START || step->scheduled)
		return lag;
	return plus(lag, (double)lag * (player->factors->causes[WKL_CAUSE_NETWORK] - 1));
}

/* Ends a step that has taken its own time, as soon as its need allows. */
static inline void complete(struct player *player, uint32_t index)
{
	const struct wkl_step *step = &player->steps[index];
	struct wkl_played_step *played = &player->played[index];
	uint32_t need = need_of(player, step);
	struct wkl_played_step *needed = &player->played[need];

	if (need && !needed->end) {
		played->after = need;
		played->next_waiter = needed->first_waiter;
		needed->first_waiter = index;
		return;
	}

	int64_t due = need ? needed->end + lag_of(player, step, need) : 0;

	if (due > player->now) {
		played->after = need;
		set_timer(player, index, due);
	} else if (is_shared_job(player, step) && player->factors->causes[WKL_CAUSE_QUEUE] == 1) {
		// Were queueing scaled, the clients' waits would hold all that is left of it.
		acquire(player, &player->crews.items[step->resource], index, 0);
	} else {
		end_step(player, index);
	}
}

static inline void last_for(struct player *player, uint32_t step, int64_t time)
{
	if (time)
		set_timer(player, step, player->now + time);
	else
		complete(player, step);
}

static inline void begin_run(struct player *player, uint32_t index)
{
	const struct wkl_step *run = &player->steps[index];
	double own = player->factors->threads.items[run->thread],
	       cpu = player->factors->causes[WKL_CAUSE_CPU],
	       latency = player->reading == WKL_READING_LOOSE ? own * cpu : cpu,
	       // Only the strict reading keeps the luck that a run had with the scheduler.
		unused = player->reading == WKL_READING_STRICT ? own * cpu : 0,
	       more = (own - 1) * run->scalable + (latency - 1) * run->latency +
		      (unused - 1) * run->unused;

	if (!run->competes) {
		last_for(player, index, plus(wkl_step_length(run), more));
	} else if (wkl_array_reserve(&player->runs, player->runs.count + 1)) {
		wkl_agenda_add(&player->runs,
			       player->shares + plus(run->share, more * (double)player->plan->unit),
			       index);
	} else {
		player->failed = true;
	}
}

static inline void begin_wait(struct player *player, uint32_t index)
{
	const struct wkl_step *step = &player->steps[index];
	const struct wkl_factors *factors = player->factors;

	if (need_of(player, step)) {
		complete(player, index);
		return;
	}

	double factor = step->cause == WKL_CAUSE_WORK ? 1 : factors->causes[step->cause];

	// A quota is used up by running.
	if (step->cause == WKL_CAUSE_QUOTA)
		factor *= factors->threads.items[step->thread];
	if (is_unpaced(player, step))
		factor = factors->outsiders;
	else if (step->doubtful && player->plan->threads.items[step->thread].matters)
		factor = factor == 1 ? factors->doubtful : factor;
	last_for(player, index, plus(wkl_step_length(step), (factor - 1) * step->scalable));
}

/* A thread has come to this step. */
static inline void begin(struct player *player, uint32_t index)
{
	const struct wkl_step *step = &player->steps[index];

	// The thread comes to its next steps only after hundreds of others have had their turn.
	__builtin_prefetch(step + 2);
	__builtin_prefetch(&player->played[index + 2]);
	if (is_shared_job(player, step)) {
		release(player, &player->crews.items[step->resource], index - 1);
		return;
	}
	player->played[index].after = index - 1;
	if (step->kind == WKL_STEP_RUN) {
		begin_run(player, index);
	} else if (player->reorders_locks &&
		   (step->kind == WKL_STEP_LOCK || step->kind == WKL_STEP_ACQUIRE)) {
		acquire(player, &player->locks.items[step->resource], index, -1);
	} else if (step->kind == WKL_STEP_WAIT || step->kind == WKL_STEP_LOCK ||
		   step->kind == WKL_STEP_JOB) {
		begin_wait(player, index);
	} else {
		uint32_t crew = player->plan->threads.items[step->thread].crew;

		if (step->kind == WKL_STEP_END && player->reorders &&
		    player->plan->crews.items[crew].serves)
			release(player, &player->crews.items[crew], index - 1);
		if (player->reorders_locks && step->kind == WKL_STEP_RELEASE)
			release(player, &player->locks.items[step->resource], index - 1);
		complete(player, index);
	}
}

static void reach(struct player *player, uint32_t milestone, uint32_t after)
{
	player->played[milestone].after = after;
	end_step(player, milestone);
}

static void count_exit(struct player *player, uint32_t step)
{
	const struct wkl_plan *plan = player->plan;
	uint32_t parent = plan->waits->graph->threads[player->steps[step].thread].parent;
	const struct wkl_plan_thread *family = &plan->threads.items[parent];
	struct progress *progress = &player->families.items[parent];

	reach(player, wkl_any_exits(plan, family->first_exit + progress->any++), step);
	while (progress->all < family->exit_count &&
	       player->played[plan->exits.items[family->first_exit + progress->all]].end)
		reach(player, wkl_all_exits(plan, family->first_exit + progress->all++), step);
}

static inline void draw_consequences(struct player *player)
{
	while (player->ended.count) {
		uint32_t index = player->ended.items[--player->ended.count];
		const struct wkl_step *step = &player->steps[index];

		for (uint32_t waiter = player->played[index].first_waiter, next; waiter;
		     waiter = next) {
			next = player->played[waiter].next_waiter;
			complete(player, waiter);
		}
		if (step->exits)
			count_exit(player, index);
		if (step->kind != WKL_STEP_END && step->kind != WKL_STEP_MILESTONE)
			begin(player, index + 1);
	}
}

static void play(struct player *player)
{
	double cost = player->factors->causes[WKL_CAUSE_CPU];

	for (draw_consequences(player); player->timers.count || player->runs.count;
	     draw_consequences(player)) {
		int64_t rate = wkl_even_share(player->plan, player->runs.count, cost),
			to_timer = player->timers.count ? player->timers.items->time - player->now
							: INT64_MAX,
			to_run = player->runs.count
					 ? (MAX(player->runs.items->time - player->shares, 0) +
					    rate - 1) /
						   rate
					 : INT64_MAX,
			passed = MIN(to_timer, to_run);

		player->now += passed;
		player->shares = player->runs.count ? player->shares + passed * rate : 0;
		if (player->now > WKL_MAX_REPLAY_TIME || player->shares > WKL_MAX_REPLAY_TIME)
			return;
		complete(player,
			 wkl_agenda_take(to_timer < to_run ? &player->timers : &player->runs));
	}
}

struct wkl_error *wkl_replay_run(struct wkl_replay *replay)
{
	const struct wkl_plan *plan = replay->plan;

	replay->steps.count = 0;
	WKL_TRY_ALLOC(wkl_array_reserve(&replay->steps, plan->steps.count));
	wkl_use_huge_pages(replay->steps.items, plan->steps.count * sizeof(*replay->steps.items));
	WKL_TRY_ALLOC(wkl_array_extend(&replay->steps, plan->steps.count));

	WKL_AUTO_CLEAR(player)
	struct player player = {
		.plan = plan,
		.factors = replay->factors,
		.steps = plan->steps.items,
		.played = replay->steps.items,
		.reading = replay->reading,
		.reorders = replay->reorders,
		.reorders_locks = replay->reorders && replay->factors->causes[WKL_CAUSE_LOCK] == 1,
		.now = 1,
	};

	WKL_TRY_ALLOC(wkl_array_extend(&player.locks, plan->waits->targets.count) &&
		      wkl_array_extend(&player.crews, plan->crews.count) &&
		      wkl_array_extend(&player.families, plan->threads.count));
	WKL_FOR_EACH (thread, &plan->threads) {
		if (!thread->count)
			continue;
		player.played[thread->first].after = WKL_ORIGIN;
		complete(&player, thread->first);
		// A job is on offer whether or not its recorded worker is free.
		for (uint32_t i = 0; thread->crew && i < thread->count; i++)
			if (is_shared_job(&player, &player.steps[thread->first + i]) &&
			    !player.steps[thread->first + i].cut)
				complete(&player, thread->first + i);
	}
	end_step(&player, WKL_ORIGIN);
	play(&player);
	WKL_TRY_ALLOC(!player.failed);
	return NULL;
}

int64_t wkl_replay_time(const struct wkl_replay *replay, uint32_t thread, int64_t time)
{
	const struct wkl_step *steps = replay->plan->steps.items;
	const struct wkl_played_step *played = replay->steps.items;
	uint32_t index = wkl_plan_step_at(replay->plan, thread, time);
	const struct wkl_step *step = &steps[index];
	uint32_t need = step->needs[replay->reading];

	if (!index || (step->kind == WKL_STEP_START && time < step->end))
		return 1 + time - replay->plan->options.window.from;
	// A request comes when it is sent, however late its thread takes it.
	if ((step->kind == WKL_STEP_WAIT || step->kind == WKL_STEP_JOB) && need &&
	    !is_released(replay->plan, replay->factors, step, need) && time >= steps[need].end &&
	    played[need].end)
		return played[need].end + time - steps[need].end;
	if (!played[index].end || time >= step->end)
		return played[index].end ? played[index].end + time - step->end : 0;
	if (!played[index - 1].end)
		return 0;
	// What is scaled comes first in a wait, and what ended it last.
	if (is_scaled(replay->factors, step) && (double)(time - step[-1].end) >= step->scalable)
		return MAX(played[index].end + time - step->end, played[index - 1].end);
	return MIN(played[index - 1].end + time - step[-1].end, played[index].end);
}
