/**
 * @file
 * The kernel model: one state machine that turns events into intervals of thread state, and into
 * links between threads, CPUs, interrupts and devices. Every analysis consumes these; none decodes
 * a scheduler event itself.
 *
 * A thread's intervals tile its life, and come in order. Intervals of different threads come as
 * they end. What the trace does not show is WKL_STATE_UNKNOWN. docs/model.md gives the rules.
 */
#pragma once

#include "base/text.h"
#include "kernel/names.h"
#include "kernel/survey.h"

/** The thread that stands for every CPU's idle task. As a waker or a parent it means none. */
#define WKL_IDLE 0
#define WKL_NO_PRIORITY INT16_MIN
#define WKL_MAX_REAL_TIME_PRIORITY 99
/** That of nice 0. */
#define WKL_DEFAULT_PRIORITY 120

static inline bool wkl_is_real_time(int priority)
{
	return priority != WKL_NO_PRIORITY && priority <= WKL_MAX_REAL_TIME_PRIORITY;
}

enum wkl_state {
	WKL_STATE_UNKNOWN,
	WKL_STATE_RUNNING,
	WKL_STATE_RUNNABLE,
	WKL_STATE_SLEEPING,
	WKL_STATE_UNINTERRUPTIBLE,
	WKL_STATE_COUNT,
	/* Of a thread, but never of an interval. */
	/** Only its name is known so far. */
	WKL_STATE_UNSEEN = WKL_STATE_COUNT,
	WKL_STATE_DEAD,
};

const char *wkl_state_name(enum wkl_state state);

/** What begins or ends an interval. */
enum wkl_transition {
	/** The start or the end of the trace. */
	WKL_TRANSITION_TRACE,
	/** Events are missing. */
	WKL_TRANSITION_LOSS,
	WKL_TRANSITION_FORK,
	WKL_TRANSITION_WAKEUP,
	WKL_TRANSITION_SWITCH_IN,
	/** It left the CPU still runnable. */
	WKL_TRANSITION_PREEMPTION,
	WKL_TRANSITION_BLOCK,
	WKL_TRANSITION_EXIT,
};

enum wkl_waker_kind {
	/** The trace does not show it. */
	WKL_WAKER_UNKNOWN,
	WKL_WAKER_THREAD,
	WKL_WAKER_TIMER,
	WKL_WAKER_DISK,
	WKL_WAKER_NETWORK,
	WKL_WAKER_INTERRUPT,
};

/** What ended a sleep. */
struct wkl_waker {
	/** When `thread` acted: the waking, or the sending of the packet. */
	int64_t time;
	/** The waker, or a packet's sender; otherwise WKL_IDLE. */
	uint32_t thread;
	/** The device, interrupt or peer, as an index into the model's texts; 0 for none. */
	uint32_t detail;
	/**
	 * The thread that ran the interrupt's handler, if it had to wait for a CPU; or WKL_IDLE.
	 * The work came to it no more than `relay_us` microseconds before the waking.
	 */
	uint32_t relay, relay_us;
	/** enum wkl_waker_kind */
	uint8_t kind;
	/** The packet follows one with data that the sleeper sent, so it may be an answer. */
	bool answers;
	/** Where the waking happened, and the CPU that it chose. A graph does not keep these. */
	int16_t cpu, target_cpu;
};

/** Idle time since the trace began. */
struct wkl_idleness {
	/** While at least one CPU was idle. */
	int64_t any;
	/** Summed over the CPUs; it may wrap around. */
	uint64_t sum;
};

struct wkl_interval {
	int64_t start, end;
	/** The thread's name and ids as the interval ends; NULL or WKL_NO_ID if not known. */
	const struct wkl_text *name;
	int32_t tid, pid;
	uint32_t thread;
	/** Where it ran, where it last waited to run, or where it last ran. */
	int16_t cpu;
	/** The kernel's own: 0 to 99 are real-time, 120 is nice 0, and lower wins. */
	int16_t priority;
	/** enum wkl_state, and two enum wkl_transition. */
	uint8_t state, begin, finish;
	/** For a run that a switch ends: the state in which the thread leaves. */
	uint8_t next_state;
	union {
		/** Unless it is running or runnable, with wkl_model_options.wakers. */
		struct wkl_waker waker;
		/** If it is runnable, with wkl_model_options.idleness: during this interval. */
		struct wkl_idleness idleness;
	};
};

/** A stay on a CPU whose start and end were both seen. */
static inline bool wkl_interval_is_whole_run(const struct wkl_interval *interval)
{
	return interval->state == WKL_STATE_RUNNING &&
	       interval->begin == WKL_TRANSITION_SWITCH_IN &&
	       interval->finish >= WKL_TRANSITION_PREEMPTION;
}

/** A wait for a CPU whose start and end were both seen. */
static inline bool wkl_interval_is_delay(const struct wkl_interval *interval)
{
	return interval->state == WKL_STATE_RUNNABLE &&
	       interval->finish == WKL_TRANSITION_SWITCH_IN &&
	       (interval->begin == WKL_TRANSITION_WAKEUP ||
		interval->begin == WKL_TRANSITION_PREEMPTION);
}

/** The part of a wait for a CPU that a thread spent in one run queue. */
struct wkl_queueing {
	int64_t start, end;
	uint32_t thread;
	int16_t cpu;
	/** It begins as the thread is taken off that CPU. */
	bool after_preemption;
	/** No event shows the queue, so `cpu` is only the likeliest. */
	bool inferred;
};

/** A runnable interval, as if it had left no queue. */
static inline struct wkl_queueing wkl_interval_queueing(const struct wkl_interval *wait)
{
	return (struct wkl_queueing){ .start = wait->start,
				      .end = wait->end,
				      .thread = wait->thread,
				      .cpu = wait->cpu,
				      .after_preemption =
					      wait->begin == WKL_TRANSITION_PREEMPTION };
}

enum wkl_layer {
	WKL_LAYER_SWITCH,
	WKL_LAYER_WAKEUP,
	WKL_LAYER_FORK,
	WKL_LAYER_MIGRATION,
	WKL_LAYER_IRQ,
	WKL_LAYER_BLOCK,
	WKL_LAYER_NET,
	WKL_LAYER_COUNT,
};

/**
 * Links that belong with the timelines: an interrupt that takes a CPU from a thread, or, with no
 * CPU and `to` as the host, a suspend. Those of one CPU or host do not overlap.
 */
#define WKL_PAUSE_LAYER WKL_LAYER_COUNT

enum wkl_object_kind {
	/** Numbered by thread index. */
	WKL_OBJECT_THREAD,
	WKL_OBJECT_CPU,
	/* Numbered by the index of their name among the texts. */
	WKL_OBJECT_INTERRUPT,
	WKL_OBJECT_DEVICE,
	/** Any other that a rule names. Its text has its kind too: "lock:0x40". */
	WKL_OBJECT_NAMED,
};

/** An object is a kind and a number in one word. A thread's is simply its index. */
#define WKL_OBJECT_BITS 28

static inline uint32_t wkl_object(enum wkl_object_kind kind, uint32_t number)
{
	return (uint32_t)kind << WKL_OBJECT_BITS | number;
}

static inline enum wkl_object_kind wkl_object_kind(uint32_t object)
{
	return object >> WKL_OBJECT_BITS;
}

static inline uint32_t wkl_object_number(uint32_t object)
{
	return object & ((1U << WKL_OBJECT_BITS) - 1);
}

/** From a cause to its effect. Links come as they end. */
struct wkl_link {
	int64_t from_time, to_time;
	uint32_t from, to;
	/** An index into the texts; in the migration layer, the thread that moved. */
	uint32_t label;
	int16_t cpu;
	/** enum wkl_layer */
	uint8_t layer;
	/** An interrupt inside another one; or a span of markers that may overlap others. */
	bool nested;
};

/** One life of a tid. */
struct wkl_thread {
	/** The latest; NULL if not known. */
	const struct wkl_text *name;
	int32_t tid, pid;

	/* The model's own. */
	int64_t since;
	/* Not in the intervals' order, or they would be read back wider than they were written. */
	int16_t cpu;
	uint8_t state, begin;
	int16_t priority;
	/** An event has shown which run queue it is in. */
	bool placed;
	bool woken_early, named_by_kernel, followed, exiting;
	/** The trace's filter on tasks leaves it out. */
	bool filtered_out;
	/** One of its events is missing; and one is a switch on a CPU that was recorded. */
	bool contradicted, ran_unseen;
	/** It has been seen to leave a CPU; and is known not to be pinned to one. */
	bool has_run, roams;
	int64_t moved_at;
	struct wkl_idleness idleness_at_start;
	struct wkl_waker early_waker;
	/** When a disk request that it issued last completed, or 0. */
	int64_t request_done;
	/** The disk that has a request of its own yet to complete when the trace ends, or 0. */
	uint32_t owed_by;
	/** It has sent data since a packet last woke it. */
	bool has_sent;
	/** Set if it has no events, and the snapshot shows it blocked throughout. */
	const struct wkl_stuck_thread *stuck;

	/** Its life, as far as the trace shows it. `born` is WKL_NO_TIME until it is seen. */
	int64_t born, died;
	uint32_t parent;
	/** How many threads had this tid before. */
	uint32_t incarnation;
	uint8_t host;
	/** Its process id inside its container, or WKL_NO_ID. */
	int32_t container_pid;
	/** Its cgroup's path, or NULL. */
	const struct wkl_text *cgroup;
	/** NULL unless there are several hosts. */
	const struct wkl_text *host_name;
};

struct wkl_model;

/** An event that the model has just taken. */
struct wkl_observation {
	const struct wkl_event *event;
	/** The thread that was on the CPU, by index and by its global tid; or WKL_NO_ID for both.
	 */
	int32_t thread, tid;
	/** The intervals that it ended begin here, among the model's. */
	size_t first_interval;
};

/** Adds to the model what it has no need to know itself, such as stacks and counters. */
struct wkl_watcher {
	/** Called once the model has subscribed, to subscribe to more. */
	struct wkl_error *(*start)(struct wkl_watcher *watcher, struct wkl_source *source);
	/** Gets every event. It may add to the model's texts. */
	struct wkl_error *(*see)(struct wkl_watcher *watcher, struct wkl_model *model,
				 const struct wkl_observation *seen);
};

struct wkl_model_options {
	/** Bits, by enum wkl_state, of the intervals to give. */
	unsigned states;
	/** Bits, by enum wkl_layer, of the links to give. */
	unsigned layers;
	/** Give the idle task's runs too. */
	bool idle_runs;
	bool wakers, cgroups;
	/** Keep what tells who held a CPU: the queues that threads leave, and their former names.
	 */
	bool holders;
	/** Follow interrupts, for wkl_model_is_interrupt(). `wakers` does so too. */
	bool interrupts;
	/** Measure idle time, between these two times only. */
	bool idleness;
	int64_t idleness_from, idleness_to;
	/** A replay hands each interval over as it ends, while the threads are as they were then.
	 */
	bool unbatched;
	/** Optional. */
	struct wkl_watcher *watcher;
};

#define WKL_ALL_STATES ((1U << WKL_STATE_COUNT) - 1)

/** The part of the model that consumers read. */
struct wkl_model {
	/** By dense index. The array moves as it grows. */
	WKL_ARRAY(struct wkl_thread) threads;
	/** Index 0 is the empty text. */
	struct wkl_texts texts;
	/** What has ended since the consumer last emptied these. */
	WKL_ARRAY(struct wkl_interval) intervals;
	WKL_ARRAY(struct wkl_link) links;
	/**
	 * With wkl_model_options.holders. These come no later than their runnable interval, whose
	 * rest is spent on its own `cpu`. Some are of a wait that then turns out to be unknown.
	 */
	WKL_ARRAY(struct wkl_queueing) queues_left;
	/** With wkl_model_options.holders. */
	struct wkl_name_history names;
	/** Runs whose start or end is missing, although the trace covers it. */
	uint64_t broken_runs;
	/** How often events prove that others are missing, where no loss was known. */
	uint64_t contradictions;
	/** For how long machines were suspended. */
	int64_t suspended;
};

/** Subscribes to what the options need, and to nothing else. Borrows the source. */
struct wkl_error *wkl_model_new(struct wkl_source *source, const struct wkl_survey *survey,
				const struct wkl_model_options *options, struct wkl_model **model);
void wkl_model_free(struct wkl_model *model);
WKL_DEFINE_AUTO(wkl_model)

/** Takes the next events in time order. Those that it did not subscribe to do no harm. */
struct wkl_error *wkl_model_step(struct wkl_model *model, const struct wkl_event *const *events,
				 size_t count);
/** Drops the intervals, links and queues that the consumer has taken. */
static inline void wkl_model_empty(struct wkl_model *model)
{
	model->intervals.count = model->links.count = model->queues_left.count = 0;
}

/** Ends every open interval at the end of the trace. */
struct wkl_error *wkl_model_finish(struct wkl_model *model);

/** No runnable interval that is yet to be given starts before this. It looks at every thread. */
int64_t wkl_model_earliest_wait(const struct wkl_model *model);

/** The thread that was on the CPU at an event which the model is about to take. False if unknown.
 */
bool wkl_model_find_subject(struct wkl_model *model, const struct wkl_event *event,
			    uint32_t *thread);
/** The latest thread with a tid that @p event mentions, which is new if there is none. */
uint32_t wkl_model_find_thread(struct wkl_model *model, const struct wkl_event *event, int32_t tid);
/** Whether an event, which the model is about to take, comes from an interrupt handler. */
bool wkl_model_is_interrupt(struct wkl_model *model, const struct wkl_event *event);
