#include "trace/shared_pass.h"

#include "kernel/replica.h"

/* The model is about a quarter of a pass, and the other threads decode. */
#define THREADS_PER_REPLICA 4
#define MAX_REPLICAS 8
/* Each replica has all threads. With more than these, memory matters more than time. */
#define MAX_REPLICATED_THREADS 131072
/* An outline has a few events for each thread that is active, however long the stretch is. */
#define BLOCKS_PER_STRETCH 16
#define MIN_STRETCHES 16
#define OUTLINES_AHEAD 1
#define MAX_PAUSE 1024

struct stretch {
	struct wkl_job job;
	const struct wkl_model *model;
	struct wkl_event_batch events;
	struct wkl_outline outline;
	bool failed;
};

struct lane {
	struct wkl_job job;
	const struct shared_pass *pass;
	struct wkl_replica replica;
	/* The replica is at the start of stretch `reached`, and is to take stretch `own`. */
	size_t reached, own;
	bool failed;
};

struct shared_pass {
	struct wkl_trace *trace;
	struct wkl_handover *handover;
	struct wkl_merge *merge;
	struct wkl_original original;
	struct lane lanes[MAX_REPLICAS];
	size_t lane_count;
	/* A ring. An outline is needed until each lane has passed it. */
	struct stretch stretches[2 * MAX_REPLICAS + OUTLINES_AHEAD];
	/* How many stretches the model has passed, lanes were given, and the merge has yielded. */
	size_t done, dealt, fetched;
	bool has_fetched_all, is_shared;
	/* The merge's, which is due once the stretches before it are done. */
	struct wkl_error *error;
	/* After wrong forecasts, the model takes `pause` stretches itself, up to this one. */
	size_t alone_until, pause;
};

static size_t count_lanes(const struct wkl_pool *pool)
{
	return MIN((wkl_pool_threads(pool) + 1) / THREADS_PER_REPLICA, MAX_REPLICAS);
}

bool wkl_pass_can_be_shared(const struct wkl_trace *trace, const struct wkl_model *model,
			    const struct wkl_handover *handover)
{
	return count_lanes(trace->pool) > 1 && handover->is_beside &&
	       trace->source->block_times.count >= MIN_STRETCHES &&
	       wkl_model_can_be_replicated(model);
}

static size_t place_of(const struct shared_pass *pass, size_t number)
{
	return number % (2 * pass->lane_count + OUTLINES_AHEAD);
}

static void draw_outline(struct wkl_job *job)
{
	struct stretch *stretch = (struct stretch *)job;

	stretch->failed = !wkl_outline_draw(&stretch->outline, stretch->model,
					    stretch->events.events, stretch->events.count);
}

static void run_lane(struct wkl_job *job)
{
	struct lane *lane = (struct lane *)job;
	const struct stretch *stretches = lane->pass->stretches;
	struct wkl_event_batch events = stretches[place_of(lane->pass, lane->own)].events;

	for (; lane->reached < lane->own; lane->reached++)
		lane->failed |=
			!wkl_outline_skim(&stretches[place_of(lane->pass, lane->reached)].outline,
					  lane->replica.model);
	lane->failed =
		lane->failed || !wkl_replica_take(&lane->replica, events.events, events.count);
	lane->reached++;
}

static void restart_lane(void *context, size_t index)
{
	struct shared_pass *pass = context;
	struct lane *lane = &pass->lanes[index];

	lane->pass = pass;
	lane->reached = pass->done;
	lane->failed = !wkl_replica_restart(&lane->replica, &pass->original);
}

static void await_lanes(struct shared_pass *pass)
{
	for (size_t i = 0; i < pass->lane_count; i++)
		wkl_pool_wait(pass->trace->pool, &pass->lanes[i].job);
}

static struct wkl_error *begin_sharing(struct shared_pass *pass)
{
	struct wkl_model *model = pass->original.model;

	WKL_TRY(wkl_handover_store(pass->handover, &model->ended, model->threads.count));
	WKL_TRY_ALLOC(wkl_original_begin(&pass->original));
	wkl_pool_for_each(pass->trace->pool, pass->lane_count, restart_lane, pass);
	for (size_t i = 0; i < pass->lane_count; i++)
		WKL_TRY_ALLOC(!pass->lanes[i].failed);
	pass->dealt = pass->done;
	pass->is_shared = true;
	return NULL;
}

static void end_sharing(struct shared_pass *pass)
{
	await_lanes(pass);
	if (pass->is_shared)
		wkl_original_end(&pass->original);
	pass->is_shared = false;
}

static void fetch_ahead(struct shared_pass *pass)
{
	size_t ahead = pass->is_shared ? pass->lane_count + OUTLINES_AHEAD : 1;

	while (!pass->has_fetched_all && pass->fetched < pass->done + ahead) {
		struct stretch *stretch = &pass->stretches[place_of(pass, pass->fetched)];

		pass->error = wkl_merge_hold_stretch(pass->merge, &stretch->events);
		pass->has_fetched_all = !stretch->events.events;
		pass->fetched += !pass->has_fetched_all;
		stretch->model = pass->original.model;
		if (pass->is_shared && !pass->has_fetched_all)
			wkl_pool_submit_beside(pass->trace->pool, &stretch->job, draw_outline);
	}
}

static struct wkl_error *await_outline(struct shared_pass *pass, size_t number)
{
	struct stretch *stretch = &pass->stretches[place_of(pass, number)];

	wkl_pool_wait(pass->trace->pool, &stretch->job);
	WKL_TRY_ALLOC(!stretch->failed);
	return NULL;
}

static struct wkl_error *deal_stretches(struct shared_pass *pass)
{
	for (; pass->dealt < MIN(pass->done + pass->lane_count, pass->fetched); pass->dealt++) {
		struct lane *lane = &pass->lanes[pass->dealt % pass->lane_count];

		if (pass->dealt > pass->done)
			WKL_TRY(await_outline(pass, pass->dealt - 1));
		WKL_TRY_ALLOC(wkl_replica_prepare(&lane->replica, &pass->original));
		lane->own = pass->dealt;
		wkl_pool_submit_beside(pass->trace->pool, &lane->job, run_lane);
	}
	return NULL;
}

static struct wkl_error *accept_stretch(struct shared_pass *pass, const struct stretch *stretch)
{
	struct lane *lane = &pass->lanes[pass->done % pass->lane_count];
	struct wkl_model *model = pass->original.model;
	bool was_foreseen;

	WKL_TRY(deal_stretches(pass) ?: await_outline(pass, pass->done));
	wkl_pool_wait(pass->trace->pool, &lane->job);
	WKL_TRY_ALLOC(!lane->failed && wkl_original_accept(&pass->original, &lane->replica,
							   &stretch->outline, &was_foreseen));
	if (!was_foreseen || model->threads.count > MAX_REPLICATED_THREADS) {
		end_sharing(pass);
		pass->alone_until = MAX(pass->done + 1 + pass->pause, pass->fetched);
		pass->pause = MIN(2 * pass->pause + 1, MAX_PAUSE);
	} else {
		pass->pause = pass->pause * 7 / 8;
	}
	return wkl_handover_store(pass->handover, &lane->replica.model->ended,
				  model->threads.count);
}

static struct wkl_error *take_alone(struct shared_pass *pass, struct stretch *stretch)
{
	struct wkl_model *model = pass->original.model;

	return wkl_model_step(model, stretch->events.events, stretch->events.count)
		       ?: wkl_handover_batch(pass->handover, model) ?: await_outline(pass, pass->done);
}

static struct wkl_error *take_stretches(struct shared_pass *pass)
{
	for (;; pass->done++) {
		if (!pass->is_shared && pass->done >= pass->alone_until &&
		    pass->original.model->threads.count <= MAX_REPLICATED_THREADS)
			WKL_TRY(begin_sharing(pass));
		fetch_ahead(pass);
		if (pass->done == pass->fetched)
			return g_steal_pointer(&pass->error);

		struct stretch *stretch = &pass->stretches[place_of(pass, pass->done)];

		WKL_TRY(wkl_error_if_cancelled(pass->trace->progress.cancelled));
		WKL_TRY(pass->is_shared ? accept_stretch(pass, stretch)
					: take_alone(pass, stretch));
		wkl_merge_release_stretch(pass->merge);
		wkl_progress_report(&pass->trace->progress, wkl_merge_tally(pass->merge)->progress);
	}
}

struct wkl_error *wkl_pass_share(struct wkl_trace *trace, struct wkl_model *model,
				 struct wkl_handover *handover)
{
	// The model learns the layout of events as it takes the first stretch.
	struct shared_pass pass = { .trace = trace,
				    .handover = handover,
				    .original.model = model,
				    .lane_count = count_lanes(trace->pool),
				    .alone_until = 1 };

	WKL_TRY(wkl_merge_new(trace->source, trace->pool, &pass.merge));
	wkl_merge_plan_stretches(
		pass.merge,
		CLAMP(trace->source->block_times.count / MIN_STRETCHES / pass.lane_count, 1,
		      BLOCKS_PER_STRETCH),
		pass.lane_count + OUTLINES_AHEAD);

	struct wkl_error *error = take_stretches(&pass);

	end_sharing(&pass);
	for (size_t i = 0; i < G_N_ELEMENTS(pass.stretches); i++) {
		wkl_pool_wait(trace->pool, &pass.stretches[i].job);
		wkl_outline_clear(&pass.stretches[i].outline);
	}
	for (size_t i = 0; i < pass.lane_count; i++)
		wkl_replica_clear(&pass.lanes[i].replica);
	wkl_original_clear(&pass.original);
	wkl_error_free(pass.error);
	wkl_trace_end_merge(trace, pass.merge);
	return error;
}
