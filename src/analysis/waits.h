/**
 * @file
 * Waits: what a thread that slept, or was kept off its CPU, waited for. A path says who woke whom;
 * a wait adds the cause, the object, the place in the code, and whether that was seen or inferred.
 *
 * waits.c takes what each sleep shows by itself. The passes in wait_passes.h then add what only
 * several waits together show. docs/findings.md gives the rules, and heuristics.h the guesses.
 */
#pragma once

#include "analysis/path.h"
#include "analysis/stack_resolver.h"
#include "analysis/thread_pools.h"
#include "base/map.h"
#include "base/pool.h"
#include "base/slabs.h"

enum wkl_wait_cause {
	WKL_CAUSE_UNKNOWN,
	/** A thread's work. Of a wait: whatever its waker was doing, which leads further. */
	WKL_CAUSE_WORK,
	/** A thread's own timer. */
	WKL_CAUSE_SLEEP,
	WKL_CAUSE_LOCK,
	WKL_CAUSE_QUEUE,
	WKL_CAUSE_CPU,
	WKL_CAUSE_QUOTA,
	/** By a signal, a debugger or the freezer. */
	WKL_CAUSE_STOPPED,
	WKL_CAUSE_MEMORY,
	WKL_CAUSE_DISK,
	WKL_CAUSE_NETWORK,
	WKL_CAUSE_INTERRUPT,
	/** Pauses between tries at something that the trace does not show. */
	WKL_CAUSE_RETRY,
	WKL_CAUSE_COUNT,
};

const char *wkl_wait_cause_name(enum wkl_wait_cause cause);

enum wkl_target_kind {
	WKL_TARGET_NONE,
	/** A pool of threads: those that work, that serve a queue, or that wait for a CPU. */
	WKL_TARGET_POOL,
	/** The same, while the CPU that they wait for is idle. */
	WKL_TARGET_IDLE_CPU,
	/** Whatever a pool's threads hand to each other. */
	WKL_TARGET_POOL_LOCK,
	WKL_TARGET_FUTEX,
	WKL_TARGET_FILE_LOCK,
	WKL_TARGET_SEMAPHORE,
	WKL_TARGET_KERNEL_LOCK,
	/** `name` is a disk, a peer or an interrupt. */
	WKL_TARGET_DEVICE,
	/* `name` is the cgroup, if it is known. */
	WKL_TARGET_CPU_MAX,
	WKL_TARGET_REAL_TIME_LIMIT,
	WKL_TARGET_IO_MAX,
	WKL_TARGET_MEMORY_HIGH,
	WKL_TARGET_RECLAIM,
	WKL_TARGET_MAJOR_FAULT,
	/* What stops the process `pid`. */
	WKL_TARGET_STOP_SIGNAL,
	WKL_TARGET_DEBUGGER,
	/** `name` is the cgroup, unless that is the root or unknown. */
	WKL_TARGET_FREEZER,
	/** A pool's uninterruptible sleeps, of which no more is known. */
	WKL_TARGET_UNINTERRUPTIBLE,
};

static inline bool wkl_is_throttling(enum wkl_wait_cause cause, enum wkl_target_kind kind)
{
	return cause == WKL_CAUSE_QUOTA || kind == WKL_TARGET_IO_MAX ||
	       kind == WKL_TARGET_MEMORY_HIGH;
}

/** What is waited on. Members that its kind lacks are zero. */
struct wkl_target {
	enum wkl_target_kind kind;
	uint8_t host;
	uint32_t pool;
	const struct wkl_text *name;
	/** Of a cgroup, if the snapshot shows that it reached this limit. */
	const struct wkl_limit_reached *limit;
	/** A futex's address, a semaphore set's id, or which limit of io.max it is. */
	uint64_t address;
	/** The process that a futex is private to. */
	int32_t pid;
	/** The stack of one frame that places a futex in its program's data. */
	uint32_t place;
	/** The first thread that waits on a futex, whose `address` and `place` these are. */
	uint32_t waiter;
};

/** A part in an exchange of requests and replies. */
enum wkl_side {
	WKL_SIDE_UNKNOWN,
	WKL_SIDE_CLIENT,
	WKL_SIDE_SERVER,
};

struct wkl_wait {
	int64_t start, end;
	/** Up to this time it was behind others at its waker, or throttled; else `start`. */
	int64_t queued_until;
	/** Never NULL. */
	const struct wkl_resolved_stack *resolved;
	/** The thread that ended it, or that ended the last of its retries; or WKL_IDLE. */
	uint32_t waker;
	union {
		/** The client whose one job it queued behind; WKL_IDLE for several or none. */
		uint32_t behind;
		/** Of a wait for a CPU: where it ended, and at what priority. */
		struct {
			int16_t cpu, priority;
		};
	};
	/** A place among the targets. */
	uint32_t target;

	/*
	 * The rest is four bytes. While a pass writes one of them, other workers may read the other
	 * three. GCC joins neighbouring tests of two into one wide load, which ThreadSanitizer
	 * reports.
	 */

	/** enum wkl_wait_cause */
	uint8_t cause : 4;
	/** Events show the cause; otherwise only their pattern suggests it. */
	bool seen : 1;
	/** A timeout ended it, and the thread went on waiting for the same thing. */
	bool retried : 1;
	/** The packet that ended it was under way for a good part of it. */
	bool was_in_transit : 1;
	uint8_t : 0;

	/** enum wkl_path_state */
	uint8_t state : 4;
	/** It outlasts the trace. */
	bool open : 1;
	/** It began before the trace, so not even that it was a sleep is seen. */
	bool presumed : 1;
	bool uninterruptible : 1, after_preemption : 1;
	uint8_t : 0;

	/** enum wkl_side */
	uint8_t side : 2;
	/** For the passes: its futex had a lock's value, or a mutex's. */
	bool lock_value : 1, mutex_value : 1;
	/** Likewise: both of its ends treat it as a lock's; its futex's, or else its pool's. */
	bool handed_over : 1, at_object : 1;
	/** Likewise: what its waker's waits settle at first sight, and whether they do. */
	bool waker_idled : 1, waker_is_known : 1;
	uint8_t : 0;

	/** The thread has something to get on with, as opposed to waiting for work. */
	bool holds_up : 1;
	/** It queued behind its own pool's jobs, at one thread that was running them. */
	bool at_busy_thread : 1;
	/** For the passes: `holds_up` is settled. */
	bool weighed : 1;
	/** Its thread was killed. Like one that is `open`, it never got what it was for. */
	bool killed : 1;
};

/** A server's wait for a request that no thread of the trace sends. */
static inline bool wkl_is_listening(const struct wkl_wait *wait)
{
	return wait && wait->side == WKL_SIDE_SERVER && wait->waker == WKL_IDLE &&
	       wait->resolved->call_kind != WKL_CALL_FUTEX && !wait->holds_up;
}

/** One thread's end of another's wait. */
struct wkl_reply {
	int64_t time;
	uint32_t waiter;
	/** A place among the waiter's waits. */
	uint32_t wait;
};

struct wkl_thread_waits {
	/** Its waits and its replies, each in time order. */
	struct wkl_wait *items;
	struct wkl_reply *replies;
	uint32_t count, reply_count;
	/** How many of its waits are of WKL_CAUSE_CPU when they are read. */
	uint32_t delay_count;
	/** For the passes: bits of enum wkl_wait_trait; and its waits summed by their waker. */
	unsigned traits;
	WKL_ARRAY(struct wkl_tie) ties;
	/** Its time on its own timers, but for an event loop's. */
	int64_t on_timers;
	/** Its wait that is `killed`, or NULL. */
	const struct wkl_wait *killed_in;
	/** Its pool, as a target. */
	uint32_t pool_target;
	bool in_kernel;
	/** One of its waits for a CPU is a limit's doing; and that limit is on memory. */
	bool is_throttled, yields_in_reclaim;
	/** It waits for clients to connect. */
	bool accepts;
	/** Other processes wake it from its reads or polls. */
	bool takes_requests;
	/** It is the tracer, which waits for the recorded command only because it started it. */
	bool records;
	/** For the passes: another thread parked it; and it is among the `stoppers`. */
	bool was_parked, is_stopper;
};

/** How long one thread or pool waited for another; and of that, right after waking it. */
struct wkl_pair {
	double waited, after_asking;
	uint32_t waits;
	/** When the first of them ended. */
	int64_t first_end;
	/** How many threads are at each end, and the last waiter that was counted. */
	uint32_t waiters, wakers, last_waiter;
};

/** Where the last searches of a thread's waits, of its replies and for a tie to it ended. */
struct wkl_wait_hints {
	uint32_t wait, reply, tie;
};

/** All zeros is empty. */
struct wkl_waits {
	/** Optional; set it first. Clearing keeps it. */
	struct wkl_pool *pool;
	struct wkl_graph *graph;
	struct wkl_stack_resolver *resolver;
	struct wkl_thread_pools pools;
	/** By thread. */
	WKL_ARRAY(struct wkl_thread_waits) threads;
	struct wkl_wait_hints *hints;
	/** Of all threads' waits, and the memory of those and of the replies. */
	size_t count;
	struct wkl_slabs slabs;
	/**
	 * The first is of kind WKL_TARGET_NONE. The order of the rest depends on the workers' luck,
	 * so no result may follow it.
	 */
	WKL_ARRAY(struct wkl_target) targets;
	/** From a hash of a target to its place. */
	struct wkl_map target_places;
	/** From a waiter and a waker to 1 + a place in `pairs`. */
	struct wkl_map pair_places;
	WKL_ARRAY(struct wkl_pair) pairs;
	/** The threads that park others. */
	WKL_ARRAY(uint32_t) stoppers;
	/** Set it afterwards to take queueing at one busy thread as waiting for that thread's work.
	 */
	bool joins_queue_to_work;
	/** Memory ran out. */
	bool failed;
	/** What the graph has, which saves asking it for each run. */
	bool has_interruptions, has_annotations;
	/** One of the waits is retried and has a waker, or is `killed`. */
	bool has_retries;
	/** Of a twin: whose it is, and the lock around that. */
	struct wkl_waits *origin;
	pthread_mutex_t *lock;
	/** Of a twin that reads a thread: its waits so far, the latest first. */
	WKL_ARRAY(struct wkl_wait) unkept;
};

/**
 * Finds the waits of the threads that @p wanted marks, or of all if it is NULL. What several
 * threads' waits show together is found only among those. It borrows the graph and the resolver.
 * Without a @p resolver it leaves out all sleeps, which is enough to find throttling.
 */
struct wkl_error *wkl_waits_find(struct wkl_graph *graph, struct wkl_stack_resolver *resolver,
				 const bool *wanted, struct wkl_waits *waits);
void wkl_waits_clear(struct wkl_waits *waits);

typedef void wkl_waits_task(struct wkl_waits *twin, void *context, size_t index);

/**
 * Calls @p task for each index below @p count, on as many workers as @p work_size, in waits or
 * segments, is worth. Each takes its indexes in rising order, and has a twin of the waits, with
 * its own graph and resolver, through which it may search, read timelines and add targets. What
 * fails in a twin fails in @p waits, after which no task is begun.
 */
void wkl_waits_share(struct wkl_waits *waits, size_t count, uint64_t work_size,
		     wkl_waits_task *task, void *context);

/** The target's place, which is new if there is none like it. */
uint32_t wkl_waits_target(struct wkl_waits *waits, struct wkl_target target);
/** The thread's last wait that starts before @p time, or NULL. */
struct wkl_wait *wkl_wait_before(const struct wkl_waits *waits, uint32_t thread, int64_t time);
/** The wait that @p delay is, if that began as throttling or is part of reclaim; or NULL. @p time
 * must be within it. */
const struct wkl_wait *wkl_throttling_in(const struct wkl_waits *waits, uint32_t thread,
					 const struct wkl_thread_interval *delay, int64_t time);
/** The thread's sleeps that another ended, and that did not hold it up. */
int64_t wkl_time_awaiting_work(const struct wkl_waits *waits, uint32_t thread,
			       struct wkl_window window);
/** How many of a thread's replies come before @p time. */
uint32_t wkl_replies_before(const struct wkl_waits *waits, uint32_t thread, int64_t time);

/** The last reply in [from, to) that @p wait had to wait behind, or NULL. */
const struct wkl_reply *wkl_reply_ahead(const struct wkl_waits *waits, uint32_t waiter,
					const struct wkl_wait *wait, int64_t from, int64_t to);

/** The first such reply from @p time on, or NULL. */
const struct wkl_reply *wkl_reply_after(const struct wkl_waits *waits, uint32_t waiter,
					const struct wkl_wait *wait, int64_t time);

/** False if the trace shows that no cpu.max throttled the thread. */
bool wkl_may_have_quota(struct wkl_graph *graph, uint32_t thread);

/** Lets a path follow a wait through its timeouts, and not to its killer. */
struct wkl_retries wkl_waits_retries(const struct wkl_waits *waits);

static inline const struct wkl_wait *wkl_wait_ended_by(const struct wkl_waits *waits,
						       const struct wkl_reply *reply)
{
	return &waits->threads.items[reply->waiter].items[reply->wait];
}

/** Whether a sleep of the thread in this state has a waker that is only a bystander. */
static inline bool wkl_has_inferred_sender(const struct wkl_waits *waits, uint32_t thread,
					   enum wkl_path_state state)
{
	return state == WKL_PATH_NETWORK && waits->graph->threads[thread].on_loopback;
}

static inline uint32_t wkl_pool_of(const struct wkl_waits *waits, uint32_t thread)
{
	return waits->pools.of.items[thread];
}

static inline uint32_t wkl_pool_target(struct wkl_waits *waits, enum wkl_target_kind kind,
				       uint32_t thread)
{
	return wkl_waits_target(
		waits, (struct wkl_target){ .kind = kind, .pool = wkl_pool_of(waits, thread) });
}

/** @p name is the index of a text, or 0. */
uint32_t wkl_device_target(struct wkl_waits *waits, uint32_t thread, uint32_t name);
/** The memory.max, or else the memory.high, that takes the thread's pages away; or NULL. */
const struct wkl_limit_reached *wkl_memory_limit_reached(struct wkl_graph *graph, uint32_t thread);
/** A target that belongs to the thread's cgroup, or else to its pool. */
uint32_t wkl_cgroup_target(struct wkl_waits *waits, enum wkl_target_kind kind, uint32_t thread);
/** The target that a stack shows to be the memory's; 0 if it shows none. */
uint32_t wkl_memory_target(struct wkl_waits *waits, const struct wkl_resolved_stack *resolved,
			   uint32_t thread);
/** Likewise, of a kernel lock. */
uint32_t wkl_kernel_lock_target(struct wkl_waits *waits, const struct wkl_resolved_stack *resolved,
				uint32_t thread);
