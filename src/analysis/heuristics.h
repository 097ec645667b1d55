/**
 * @file
 * Every guess that the analyses make, with its evidence. tests/unit/test_path.c and
 * tests/cli/analysis have a case for each where it must not fire.
 */
#pragma once

#include "base/number.h"
#include "base/text.h"

/* Paths. */

/**
 * A waker counts as exiting if it is gone this soon after the wakeup. A child wakes its parent as
 * its last act, in exit_notify(), but may be preempted before its last switch.
 */
#define WKL_MAX_EXIT_TIME (50 * WKL_MILLISECOND)
/** After a long wait, the exit may also take one part in so many of that wait. */
#define WKL_EXIT_FRACTION 20
/** A thread that polls for the order to stop is gone within so many periods of its last tick. */
#define WKL_MAX_LAST_TICKS 3

/** Linux starts kthreadd, the parent of all kernel threads, second. A container's 2 is another. */
#define WKL_KTHREADD_TID 2

/**
 * A shorter wait for an idle CPU is put down to its waking up. The deepest idle states take about
 * this long to leave, and a cgroup quota throttles for longer.
 */
#define WKL_MAX_IDLE_EXIT WKL_MILLISECOND

/**
 * A path is serial where all else uses less than this percentage of one CPU. Daemons and kernel
 * threads always use a little, and a second worker uses all of one.
 */
#define WKL_SERIAL_PERCENT 25

/* What names show. */

/** What the kernel's part of a stack shows a thread to be in. */
enum wkl_kernel_activity {
	WKL_IN_OTHER,
	WKL_IN_KERNEL_LOCK,
	WKL_IN_FILE_LOCK,
	WKL_IN_FULL_PIPE,
	WKL_IN_TCP_CONNECT,
	WKL_IN_FREEZER,
	WKL_IN_SIGNAL_STOP,
	WKL_IN_DEBUGGER_STOP,
	WKL_IN_DISK_IO,
	WKL_IN_PAGE_FAULT,
	WKL_IN_RECLAIM,
	WKL_IN_MEMORY_HIGH,
};

enum wkl_kernel_activity wkl_kernel_activity(const char *function);
/** A cgroup's freezer is mostly inlined in this, so a sleep in the function itself may be its. */
bool wkl_delivers_signals(const char *function);
/** The only lock that it takes itself is the one that fsfreeze holds. */
bool wkl_waits_for_thaw(const char *lock_taker);
/** It is of a file system that a daemon or another host serves, so its I/O is not a disk's. */
bool wkl_is_in_served_files(const char *function);
/** It takes any lock of its kind, so its caller tells which. */
bool wkl_is_locking_primitive(const char *function);

enum wkl_call_kind {
	WKL_CALL_UNKNOWN,
	WKL_CALL_OTHER,
	WKL_CALL_ACCEPT,
	/** It waits for any of several files, as an event loop does. */
	WKL_CALL_POLL,
	WKL_CALL_READ,
	WKL_CALL_WRITE,
	WKL_CALL_SYNC,
	WKL_CALL_FUTEX,
	WKL_CALL_SEMAPHORE,
	WKL_CALL_FILE_LOCK,
	WKL_CALL_CHILD,
	WKL_CALL_SLEEP,
	/** It waits for a signal. */
	WKL_CALL_SUSPEND,
};

enum wkl_call_kind wkl_call_kind(const char *call);

/** Every sleep or waking goes through some of these, so they say nothing of its reason. */
bool wkl_is_kernel_plumbing(const char *function);
/** Likewise in a program: the C library, a language's runtime, and mere wrappers of a wait. */
bool wkl_is_user_plumbing(const char *function, const char *module);
/** What a function's name says that it waits at; they are bits. */
enum wkl_named_wait {
	WKL_NAMES_LOCK = 1,
	WKL_NAMES_BARRIER = 2,
};

unsigned wkl_named_waits(const char *function);

enum wkl_spin_kind {
	WKL_SPIN_NONE,
	/** In a function that is named for it, or that yields the CPU. */
	WKL_SPIN_NAMED,
	/** In an OpenMP runtime, which spins at barriers and locks and has little else to do. */
	WKL_SPIN_OPENMP,
	/** For one of the kernel's spin locks, which an interrupt may hold as well as a thread. */
	WKL_SPIN_KERNEL,
	WKL_SPIN_KIND_COUNT,
};

/** Of a sample's frame. @p function may be NULL, and @p module is NULL for the kernel. */
enum wkl_spin_kind wkl_spin_kind(const char *function, const char *module);
/** It is part of the garbage collector of V8, Go, HotSpot, Python, Ruby or PHP, or of Boehm's. */
bool wkl_collects_garbage(const char *function);
/** In words, what a thread waits for that sleeps in this function of the kernel; or NULL. */
const char *wkl_awaited_in(const struct wkl_text *function);
/** The tick and what it starts: every running thread pays for these, in brief stretches. */
bool wkl_is_housekeeping(const struct wkl_text *interrupt, int64_t length);
/** Of a kernel thread: it offers its CPU to others every few milliseconds. */
bool wkl_runs_briefly(const char *name);
/** The name is that of a tracer, for a trace that does not say which thread recorded it. */
bool wkl_is_recorder_name(const char *name);
/** @p peer is "address:port". Linux gives clients the ports from 32768 up. */
bool wkl_is_server_port(const struct wkl_text *peer, bool *is_known);

/* Locks. */

/** Fewer hand-overs, timeouts or periods than this can be a coincidence. */
#define WKL_MIN_REPEATS 4
/** The scheduler moves a waiting thread to an idle CPU within a tick or so, if it may. */
#define WKL_MAX_BALANCING (4 * WKL_MILLISECOND)
/** A client gives a reply at least this long. An event loop's tick is mostly shorter. */
#define WKL_MIN_REPLY_TIMEOUT (500 * WKL_MILLISECOND)
/** Retries back off to this at least. Runtimes' idle monitors back off too, to about 10 ms. */
#define WKL_MIN_BACK_OFF (40 * WKL_MILLISECOND)
/**
 * A thread that shares a lock both waits for it and hands it on. A dispatcher only wakes, and a
 * worker only waits: for them, the two differ by more than this factor.
 */
#define WKL_MAX_IMBALANCE 8
/** A thread that is at one end of this many percent of a pool's hand-overs gives out work. */
#define WKL_DISPATCHER_PERCENT 90
/** One thread wakes all others at once for this many percent of a barrier's waits. */
#define WKL_BARRIER_PERCENT 80
/**
 * So does the holder of some locks, but all except one then lose the race, and wait again within
 * this part of their last wait. After a barrier, all have work to do.
 */
#define WKL_LOST_RACE_DIVISOR 16
/**
 * Of threads that retry a lock on a timer, one is always awake: the holder. They pass for such if
 * all sleep at once this many times less often than by chance, and chance would show.
 */
#define WKL_EXCLUSION_FACTOR 3
#define WKL_MIN_CHANCE 0.03
/** That is measured at so many moments, for no more than so many threads. */
#define WKL_EXCLUSION_MOMENTS 1000
#define WKL_MAX_RETRIERS 256

/* Requests. */

/** A thread that runs for less than this part of a wait before the next has only looked. */
#define WKL_BRIEF_DIVISOR 4
/** A wait is for work under way if its waker idles for less than this part of it. */
#define WKL_IDLE_DIVISOR 4
/** A waker's history is read back over no more than so many waits, and so many wakers deep. */
#define WKL_LOOK_BACK 32
#define WKL_LOOK_THROUGH 4
/** A batch of replies is searched this far each way. */
#define WKL_MAX_BATCH 256

/* Throttling. */

/** cpu.max's default period, which container runtimes keep. */
#define WKL_DEFAULT_QUOTA_PERIOD (100 * WKL_MILLISECOND)
/** Throttling ends with a period: its waits end within this part of one, and last as long. */
#define WKL_PHASE_DIVISOR 12
/** That holds for this part of their time; by chance it would for a tenth. */
#define WKL_MIN_AGREEMENT 0.7

/** memory.high makes a thread sleep for up to 2 s at a time; dirty pages, for at most 0.2 s. */
#define WKL_MAX_DIRTY_PAUSE (250 * WKL_MILLISECOND)

/* Details. */

/** A thread that does this part of what another does is about as busy. */
#define WKL_NEAR_EQUAL 0.67
/** A server that is busy for this part of the time has queues at any uneven load. */
#define WKL_SATURATED_SHARE 0.85
/** What holds for this part of a finding's time is said of all of it. */
#define WKL_ALIKE_SHARE 0.9
/** Runtimes spin a little before any sleep. From this percentage on, it changes the answer. */
#define WKL_NOTABLE_SPINNING 25
/** A garbage collector is worth naming from this percentage of the work on. */
#define WKL_NOTABLE_COLLECTING 25
/** A process that uses so many CPUs on average has threads that run side by side. */
#define WKL_SIDE_BY_SIDE 1.5
/** Less than this is too few samples to go by. */
#define WKL_MIN_SPINNING (100 * WKL_MILLISECOND)
/** Shorter pauses of a whole process cannot be told from threads that happen to wait together. */
#define WKL_MIN_WORLD_STOP WKL_MILLISECOND

/* Stalled CPUs. */

/** Linux ticks 100 to 1000 times a second; these leave room for a late one. */
#define WKL_MIN_TICK (WKL_MILLISECOND / 2)
#define WKL_MAX_TICK (12 * WKL_MILLISECOND)
/** A CPU for which threads wait has then missed five ticks or more. */
#define WKL_MIN_CPU_STALL (50 * WKL_MILLISECOND)
/** From this percentage of a finding's time on, they are no accident. */
#define WKL_TELLING_STALLS 10
/** Among equals, a time slice is at most 24 ms. */
#define WKL_MIN_OVERLONG_RUN (100 * WKL_MILLISECOND)

/* Ranking. */

/**
 * Being kept from work is a fault, while working is what threads are for. So against a wait for a
 * lock or a resource, waiting for another's work counts half, and the command's own work a fifth.
 */
#define WKL_OTHERS_WORK_WEIGHT 0.5
#define WKL_OWN_WORK_WEIGHT 0.2
/** Every program waits a little. Its waits get their full weight as they grow to this share. */
#define WKL_TELLING_SHARE 0.25
/**
 * A pool that waits for its own threads' CPUs loses nothing by it, and would seem to lose more the
 * more threads it had. Against other waits for a CPU, it counts as this part of one waiter.
 */
#define WKL_SELF_CROWDING_WEIGHT 0.25
/** Nobody keeps an idle CPU from a thread, so there is little to mend in its waking up. */
#define WKL_WAKE_UP_WEIGHT 0.1
/** Reclaim and faults also take CPU time, which without samples passes for the thread's work. */
#define WKL_UNSAMPLED_MEMORY_WEIGHT 2
/** A server counts for no more than so many times its share of the command's path. */
#define WKL_MAX_REACH 4
/** A paced client that waits for less of its life than this has a server with time to spare. */
#define WKL_EASY_SHARE 0.2
/** A finding matters from this weighted share of the time on, or if one wait is this long. */
#define WKL_NOTABLE_SHARE 0.05
#define WKL_NOTABLE_STALL (100 * WKL_MILLISECOND)
#define WKL_NOTABLE_REAL_TIME_STALL WKL_MILLISECOND
/** Waits in close succession stall as one long wait does. So much of their gaps is taken off. */
#define WKL_SPELL_GAP_DIVISOR 2
/** Waiting for another's work is common, so it takes this long to be a stall. */
#define WKL_NOTABLE_WORK_STALL (500 * WKL_MILLISECOND)
/** Of findings that matter only together, those below this part of their sum are left out. */
#define WKL_MAX_FAMILY 20

/** Whether a thread of this name, which may be NULL, is the program sleep. */
bool wkl_is_sleep_command(const struct wkl_text *name);
