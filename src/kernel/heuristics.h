/**
 * @file
 * The kernel model's guesses, for where a trace states no fact: by names, by counts and by nearness
 * in time. The evidence is beside each threshold here, and beside each function in heuristics.c.
 */
#pragma once

#include "base/number.h"
#include "event/snapshot.h"
#include "kernel/model.h"

/** The name of a softirq that only an event's flags show. */
#define WKL_SOME_SOFTIRQ "softirq"

/** A migration this soon after a waking is the choice of a CPU, not a move between queues. */
#define WKL_MAX_PLACEMENT_TIME (100 * WKL_MICROSECOND)
/** Two buffers that record one event do so within this time. */
#define WKL_MAX_REPETITION_TIME (100 * WKL_MICROSECOND)
/** A packet passes all the devices of one host, such as a bridge and a card, within this time. */
#define WKL_MAX_HOP_TIME WKL_MILLISECOND
/** An older request or packet has timed out, or has left the machine. */
#define WKL_MAX_TRANSIT_TIME (60 * WKL_SECOND)
/** So many system calls without their exits were asked for by a wildcard, not one by one. */
#define WKL_WILDCARD_CALLS 16

/* Whether a softirq's bystander sent a local packet, which graph/loopback.c decides. */
/** Retransmissions and delayed acknowledgements come from timers, so some land anywhere. */
#define WKL_STRAY_WAKINGS_DIVISOR 10
/** That so many moments find a CPU idle, and as many others never do, is seldom chance. */
#define WKL_MIN_IDLE_CHANCES 8
/** A proxy is woken from both sides, so this part of its wakings is enough to prove it. */
#define WKL_REPLY_WAKINGS_DIVISOR 4
/** Of servers behind each other. */
#define WKL_MAX_TIERS 8

/* Signs of events that are missing with no mark, which gaps.c and audit.c look for. */
/** A shorter wait needs no explanation, even for an idle CPU. */
#define WKL_USUAL_WAIT WKL_MILLISECOND
/** Even a virtual CPU has left idle by then. */
#define WKL_LONGEST_IDLE_EXIT (20 * WKL_MILLISECOND)
/** A thread that was moved to an idle CPU runs by then, even on a virtual one or under a quota. */
#define WKL_LONGEST_MOVE (100 * WKL_MILLISECOND)
/** Recorders start and stop one CPU after another, so a trace's ends prove nothing of a CPU. */
#define WKL_START_MARGIN WKL_MILLISECOND
#define WKL_END_MARGIN (10 * WKL_MILLISECOND)
/** One gap can look like a filter on tasks, unless the trace is long and would have marked it. */
#define WKL_MIN_FILTER_SIGNS 3
/** A thread outside a filter seldom takes part in this many switches without a contradiction. */
#define WKL_SWITCHES_TO_TRUST 32
/** With fewer, it may be chance that one thread takes part in every event. */
#define WKL_MIN_LONE_SWITCHES 8

/** Whether the recorder was in a PID namespace, if so many switches disagree with it on a tid. */
bool wkl_ids_are_foreign(uint64_t disagreements, uint64_t switches);
/** For the state that some kernels give both to a preemption and to an idle kernel thread. */
enum wkl_departure wkl_guess_departure(const struct wkl_text *name);
/** Whether @p thread, whose process is not known, may have taken @p leader's tid in an exec. */
bool wkl_may_be_exec_takeover(const struct wkl_thread *leader, const struct wkl_thread *thread,
			      int64_t now);

/* Whether a packet that arrives is the one that was last sent from the same memory. */
bool wkl_sizes_match(uint32_t sent, uint32_t received);
bool wkl_is_handed_straight_on(const struct wkl_text *from_device, const struct wkl_text *to_device,
			       bool same_cpu, int64_t age);

/** Whether a thread of this name, which may be NULL, does the work of interrupts. */
bool wkl_serves_interrupts(const struct wkl_text *name);
/** Whether it is one of the kernel's by its name alone. */
bool wkl_is_kernel_name(const struct wkl_text *name);
bool wkl_is_kworker(const struct wkl_text *name);
bool wkl_is_migration_thread(const struct wkl_text *name);

/** A timer, a disk, or any other interrupt. */
enum wkl_waker_kind wkl_kind_of_handler(const char *name);

/** The name of the handler that alone wakes this thread, or NULL. */
const char *wkl_handler_that_must_wake(const struct wkl_thread *woken);
/** What must have woken a thread on its own CPU, whatever seems to; or WKL_WAKER_UNKNOWN. */
enum wkl_waker_kind wkl_kind_that_must_wake(const struct wkl_thread *woken);

/**
 * For a trace that does not show where an interrupt ends: whether a completion or a packet, @p age
 * ago, explains a waking at @p now. @p woken is NULL for another event, and @p issuer if unknown.
 */
bool wkl_delivery_explains(enum wkl_waker_kind kind, int64_t age, int64_t now,
			   const struct wkl_thread *woken, const struct wkl_thread *issuer);

/** Whether an interrupt's thread, kept off a CPU for @p held_off, is a cause of a @p wait. */
bool wkl_is_starved(int64_t held_off, int64_t wait);

/** Whether a stage of a suspend is the one in which the machine is off. @p action may be NULL. */
bool wkl_is_machine_off(const char *action, int64_t length);

/** TCP's headers alone, behind Ethernet's: over IPv4, with timestamps, and over IPv6 with them. */
static inline bool wkl_is_bare_ack(uint32_t size)
{
	return size == 54 || size == 66 || size == 86;
}

/** A thread that waits for its own disk request goes to sleep soon after it issues it. */
static inline bool wkl_awaits_request(int64_t issued, int64_t asleep_since)
{
	return asleep_since != WKL_NO_TIME && asleep_since - issued < 100 * WKL_MILLISECOND;
}

/** Of threads asleep throughout, most wait for work. Not one in the kernel's grip or at a lock. */
bool wkl_is_blocked(const struct wkl_stuck_thread *stuck);
/**
 * A futex call that waits as locks do. glibc, musl and Rust keep 2 in a mutex that has waiters, and
 * glibc's read-write lock 2 or 3. Any counter passes through those too.
 */
bool wkl_is_lock_futex(uint32_t operation, uint32_t value);
