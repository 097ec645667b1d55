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
	 * The work came to it no more than `relay_us` microseconds before the waking. If that is
	 * 0, `relay` is only a bystander: what may be a packet was delivered on its time.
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
	/** That switch's state was not plain R. In a preemption it is then R+: in the kernel. */
	bool has_state_bits;
	union {
		/** Unless it is running or runnable, with wkl_model_options.wakers. */
		struct wkl_waker waker;
		/** If it is runnable, with wkl_model_options.idleness: during this interval. */
		struct wkl_idleness idleness;
	};
};

/** A run on a CPU whose start and end were both seen. */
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

	/* The state machine's own, down to `has_sent`. Nothing outside kernel/ reads them. */
	int64_t since;
	/*
	 * Ordered unlike struct wkl_interval on purpose. The compiler would copy them with one wide
	 * load, which stalls, as it cannot be forwarded from the narrow stores just before it.
	 */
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

/** A read-only run of items, for WKL_FOR_EACH. */
#define WKL_VIEW(type)             \
	struct {                   \
		const type *items; \
		size_t count;      \
	}

/** What has ended since the batch before. It is valid until the model takes more events. */
struct wkl_batch {
	WKL_VIEW(struct wkl_interval) intervals;
	WKL_VIEW(struct wkl_link) links;
	/**
	 * With wkl_model_options.holders. These come no later than their runnable interval, whose
	 * rest is spent on its own `cpu`. Some are of a wait that then turns out to be unknown.
	 */
	WKL_VIEW(struct wkl_queueing) queues_left;
	/** No thread in it has this index or a higher one. */
	size_t thread_count;
};

/** The memory of a batch. All zeros is empty. */
struct wkl_batch_store {
	WKL_ARRAY(struct wkl_interval) intervals;
	WKL_ARRAY(struct wkl_link) links;
	WKL_ARRAY(struct wkl_queueing) queues_left;
};

void wkl_batch_store_clear(struct wkl_batch_store *store);
/** Empties the store, whose memory the result borrows. */
struct wkl_batch wkl_batch_store_take(struct wkl_batch_store *store, size_t thread_count);

static inline bool wkl_thread_exits(const struct wkl_thread *thread)
{
	return thread->exiting || thread->state == WKL_STATE_DEAD;
}

/** An event that the model has just taken. */
struct wkl_observation {
	const struct wkl_event *event;
	/** The thread that was on the CPU, by index and by global tid; or WKL_NO_ID for both. */
	int32_t thread, tid;
	/** The intervals that the event ended. They come in the next batch too. */
	WKL_VIEW(struct wkl_interval) ended;
};

struct wkl_model;

/** One consumer of a pass. Each function is optional. */
struct wkl_observer {
	void *context;
	/** Whether `before` and `after` get the events of a type. By default they get all. */
	bool (*wants)(const void *context, size_t type);
	/** The model is about to take the event, so it can still tell whose the event is. */
	struct wkl_error *(*before)(void *context, const struct wkl_event *event);
	/** It may add to the model's texts. */
	struct wkl_error *(*after)(void *context, struct wkl_model *model,
				   const struct wkl_observation *seen);
	/** `after` has no use for the observation's `thread` and `tid`, which take a look-up. */
	bool ignores_thread;
	/** Follows each batch of events, while these are still valid, and the end of the trace. */
	struct wkl_error *(*take)(void *context, const struct wkl_model *model,
				  const struct wkl_batch *batch);
	/**
	 * Its `take` needs only the batch, and its other functions need no `take`. If all observers
	 * say so, each `take` may get no model, and run beside it.
	 */
	bool runs_beside;
};

#define WKL_MAX_OBSERVERS 8

struct wkl_model_options {
	/** Bits, by enum wkl_state, of the intervals to emit. */
	unsigned states;
	/** Bits, by enum wkl_layer, of the links to emit. */
	unsigned layers;
	/** Emit the idle task's runs too. */
	bool idle_runs;
	bool wakers, cgroups;
	/** Keep what tells who held a CPU: the queues that threads leave, and former names. */
	bool holders;
	/** Follow interrupts, for wkl_model_is_interrupt(). `wakers` does so too. */
	bool interrupts;
	/** Measure idle time, between these two times only. */
	bool idleness;
	int64_t idleness_from, idleness_to;
	/** Hand each interval over as it ends, while the threads are as they were then. */
	bool unbatched;
	/** Only who each event belongs to matters: no durations, and no note of missing runs. */
	bool names_only;
	/** Until a CPU shows a switch out of idle, it may hide them: for a short stretch. */
	bool doubts_idle;
};

#define WKL_ALL_STATES ((1U << WKL_STATE_COUNT) - 1)

/** The register that all hosts share. Their state machines are private. */
struct wkl_model {
	struct wkl_model_options options;
	/** By dense index. The array moves as it grows. */
	WKL_ARRAY(struct wkl_thread) threads;
	/** Index 0 is the empty text. */
	struct wkl_texts texts;
	/** With wkl_model_options.holders. */
	struct wkl_name_history names;
	/** Runs whose start or end is missing, although the trace covers it. */
	uint64_t broken_runs;
	/** How often events prove that others are missing, where no loss was known. */
	uint64_t contradictions;
	/** For how long machines were suspended. */
	int64_t suspended;
	/** What has ended since the last batch. */
	struct wkl_batch_store ended;
};

/**
 * Subscribes to what the options need, and to nothing else, so observers subscribe afterwards.
 * Borrows the source. wkl_trace_run() is what drives a model.
 */
struct wkl_error *wkl_model_new(struct wkl_source *source, const struct wkl_survey *survey,
				const struct wkl_model_options *options, struct wkl_model **model);
void wkl_model_free(struct wkl_model *model);
WKL_DEFINE_AUTO(wkl_model)

/** Has `before` and `after` of these observers called. Borrows them. */
void wkl_model_observe(struct wkl_model *model, const struct wkl_observer *observers, size_t count);
/** Takes the next events of a merge. Those that it did not subscribe to do no harm. */
struct wkl_error *wkl_model_step(struct wkl_model *model, const struct wkl_event *const *events,
				 size_t count);

static inline struct wkl_batch wkl_model_next_batch(struct wkl_model *model)
{
	return wkl_batch_store_take(&model->ended, model->threads.count);
}

/** Ends every open interval at the end of the trace. */
struct wkl_error *wkl_model_finish(struct wkl_model *model);

/** A thread's unfinished interval, of which only `start`, `state` and `begin` are known. */
static inline struct wkl_interval wkl_model_open_interval(const struct wkl_model *model,
							  uint32_t index)
{
	const struct wkl_thread *thread = &model->threads.items[index];

	return (struct wkl_interval){ .start = thread->since,
				      .state = thread->state,
				      .begin = thread->begin };
}

/** No runnable interval of a later batch starts before this. It looks at every thread. */
int64_t wkl_model_earliest_wait(const struct wkl_model *model);

/** The thread on the CPU at an event which the model is about to take. False if unknown. */
bool wkl_model_find_subject(struct wkl_model *model, const struct wkl_event *event,
			    uint32_t *thread);
/** The latest thread with a tid that @p event mentions, which is new if there is none. */
uint32_t wkl_model_find_thread(struct wkl_model *model, const struct wkl_event *event, int32_t tid);
/** Whether an event, which the model is about to take, comes from an interrupt handler. */
bool wkl_model_is_interrupt(struct wkl_model *model, const struct wkl_event *event);
