/**
 * @file
 * A replay's plan: each thread's time as a row of steps, and what each step needs of other threads.
 *
 * A trace shows only the dependencies that made a thread wait, and only one of the orders in which
 * things can happen. So the plan holds three readings of it. docs/what-if.md gives the rules.
 */
#pragma once

#include "analysis/spans.h"
#include "analysis/waits.h"

enum wkl_plan_reading {
	/** All keeps its recorded order. Unchanged, this replays the recording exactly. */
	WKL_READING_STRICT,
	WKL_READING_LIKELY,
	/** Nothing is needed but what the trace shows to be. */
	WKL_READING_LOOSE,
	WKL_READING_COUNT,
};

enum wkl_step_kind {
	/** A thread's first step: it ends as long after its need as it did in the recording. */
	WKL_STEP_START,
	/** On a CPU or waiting for one. It does not end before its need. */
	WKL_STEP_RUN,
	/** It ends as long after its need as it did in the recording; with none, it lasts as long.
	 */
	WKL_STEP_WAIT,
	/** It ends as soon as its need has. */
	WKL_STEP_JOIN,
	/** A thread's last step, otherwise the same. */
	WKL_STEP_END,
	/* Unless the replay may reorder, these two are plain waits, and the next two are nothing.
	 */
	/** A wait for a lock. */
	WKL_STEP_LOCK,
	/** A worker's wait for the job that follows, which any worker of its crew can take. */
	WKL_STEP_JOB,
	/** It takes a lock that was free; it gives a lock up. */
	WKL_STEP_ACQUIRE,
	WKL_STEP_RELEASE,
	/** No thread's: the plan's start, or a moment in the exits of a thread's children. */
	WKL_STEP_MILESTONE,
};

/** Step 0 stands for none. This milestone is the plan's start. */
#define WKL_ORIGIN 1

struct wkl_step {
	/** In the recording. It began as the step before it ended. */
	int64_t end;
	/** Of a run: the share of the CPUs that it would have had if they were shared evenly. */
	int64_t share;
	/** What a change scales: a run's time on a CPU, or the part of a wait that has its cause.
	 */
	float scalable;
	/** Of a run: its wait for a CPU while there were enough. */
	float latency;
	union {
		/** Of a run: by how much its share exceeds those two. */
		float unused;
		/** A lock's target, or a crew. */
		uint32_t resource;
	};
	uint32_t thread;
	/** By enum wkl_plan_reading. */
	uint32_t needs[WKL_READING_COUNT];
	int16_t cpu;
	/** enum wkl_step_kind and wkl_wait_cause. */
	uint8_t kind : 4, cause : 4;
	/** Of a run: it wants one of the plan's CPUs. */
	bool competes : 1;
	/** Events are missing. */
	bool lost : 1;
	/** It may be a wait for some thread, though the trace does not show one. */
	bool doubtful : 1;
	/** Its need is a time that no change moves: a periodic tick, or an arrival from outside. */
	bool scheduled : 1;
	/** It waits for work, or could. */
	bool may_be_idle : 1;
	/** A kernel thread ended it. That has other things to do, so its own time says little. */
	bool by_kernel : 1;
	/** The plan ends first. */
	bool cut : 1;
	/** With it, the thread has exited as far as its parent is concerned. */
	bool exits : 1;
};

struct wkl_plan_thread {
	/** Its steps; none if it does not live in the window. */
	uint32_t first, count;
	/** Where the last search among them ended. */
	uint32_t hint;
	uint32_t crew;
	/** 1 + the pool at which it last queued, or 0. */
	uint32_t queues_at;
	/** Its children's exits, in their recorded order. */
	uint32_t first_exit, exit_count;
	/** What is measured can depend on it. */
	bool matters;
	/** It is the measured thread, of its process, or descends from it; or it has a measured
	 * span. */
	bool is_own;
	int64_t running;
};

/** The threads of one pool that a process started; or a server on its own. */
struct wkl_crew {
	uint32_t size;
	/** They are seen to take jobs from one source. */
	bool shares_work;
	/** It takes whatever comes first, so a request does not wait for its next timeout. */
	bool serves;
};

struct wkl_plan_options {
	struct wkl_window window;
	/** What is measured: these spans if there are any, else this thread's time in the window.
	 */
	const struct wkl_spans *spans;
	uint32_t thread;
};

/** All zeros is empty. */
struct wkl_plan {
	struct wkl_waits *waits;
	struct wkl_plan_options options;
	WKL_ARRAY(struct wkl_step) steps;
	WKL_ARRAY(struct wkl_plan_thread) threads;
	/** The first stands for none. */
	WKL_ARRAY(struct wkl_crew) crews;
	/** Steps. Each has two milestones, from `first_milestone` on. */
	WKL_ARRAY(uint32_t) exits;
	uint32_t first_milestone;
	/** The CPUs that runs compete for; and a share of one of them for a nanosecond. */
	uint32_t cpus;
	int64_t unit;
	/** Of the threads that matter: the part of their runs that was waiting for a CPU. */
	double crowding;
	/** They wait for locks. */
	bool has_locks;
};

/** Borrows the waits, which must be of all threads in the window, and the spans. */
struct wkl_error *wkl_plan_make(struct wkl_plan *plan, struct wkl_waits *waits,
				const struct wkl_plan_options *options);
void wkl_plan_clear(struct wkl_plan *plan);

/** Whether the trace shows the thread's end. */
bool wkl_has_exited(struct wkl_graph *graph, uint32_t thread);

/** The thread's first step that ends at @p time or later, else its last; 0 if it has none. */
uint32_t wkl_plan_step_at(const struct wkl_plan *plan, uint32_t thread, int64_t time);

static inline struct wkl_step *wkl_last_step(const struct wkl_plan *plan, uint32_t thread)
{
	const struct wkl_plan_thread *own = &plan->threads.items[thread];

	return &plan->steps.items[own->first + own->count - 1];
}

/** The thread in whose time a span's start lies. */
static inline uint32_t wkl_span_opener(const struct wkl_span *span)
{
	return wkl_object_kind(span->first) == WKL_OBJECT_THREAD && span->first != WKL_IDLE
		       ? span->first
		       : wkl_span_thread(span);
}

static inline int64_t wkl_step_length(const struct wkl_step *step)
{
	return step->end - step[-1].end;
}

/** As many of a parent's children have exited as had with this exit, whichever they are. */
static inline uint32_t wkl_any_exits(const struct wkl_plan *plan, uint32_t exit)
{
	return plan->first_milestone + 2 * exit;
}

/** This child has exited, and so have all that did before it. */
static inline uint32_t wkl_all_exits(const struct wkl_plan *plan, uint32_t exit)
{
	return wkl_any_exits(plan, exit) + 1;
}

/** Each of @p runs runs' share in a nanosecond, if @p cost of the waiting for a CPU remains. */
static inline int64_t wkl_even_share(const struct wkl_plan *plan, size_t runs, double cost)
{
	if (runs <= plan->cpus)
		return plan->unit;
	return MAX((int64_t)((double)plan->unit / (1 + cost * ((double)runs / plan->cpus - 1))), 1);
}

/** A step and when it is due, for a heap that has the earliest on top. */
struct wkl_due {
	int64_t time;
	uint32_t step;
};

/** Its room is reserved beforehand. */
struct wkl_agenda {
	struct wkl_due *items;
	size_t count, capacity;
};

static inline bool wkl_is_due_before(const struct wkl_due *a, const struct wkl_due *b)
{
	return a->time < b->time;
}

static inline void wkl_agenda_add(struct wkl_agenda *agenda, int64_t time, uint32_t step)
{
	size_t place = agenda->count++;

	for (; place && agenda->items[(place - 1) / 2].time > time; place = (place - 1) / 2)
		agenda->items[place] = agenda->items[(place - 1) / 2];
	agenda->items[place] = (struct wkl_due){ .time = time, .step = step };
}

static inline uint32_t wkl_agenda_take(struct wkl_agenda *agenda)
{
	uint32_t step = agenda->items->step;

	agenda->count--;
	wkl_heap_replace_root(agenda->items, agenda->count, agenda->items[agenda->count],
			      wkl_is_due_before);
	return step;
}
