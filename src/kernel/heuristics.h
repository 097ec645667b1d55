/**
 * @file
 * Guesses about interrupts and devices, where a trace states no fact: by names and by nearness in
 * time. heuristics.c gives the evidence for each.
 */
#pragma once

#include "base/number.h"
#include "event/snapshot.h"
#include "kernel/model.h"

/** Whether a thread of this name, which may be NULL, does the work of interrupts. */
bool wkl_serves_interrupts(const struct wkl_text *name);
/** Whether it is one of the kernel's by its name alone. */
bool wkl_is_kernel_name(const struct wkl_text *name);
bool wkl_is_kworker(const struct wkl_text *name);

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
	return asleep_since - issued < 100 * WKL_MILLISECOND;
}

/** Of threads asleep throughout, most wait for work. Not so one in the kernel's grip, or at a lock.
 */
bool wkl_is_blocked(const struct wkl_stuck_thread *stuck);
/**
 * A futex call that waits as locks do. glibc, musl and Rust keep 2 in a mutex that has waiters, and
 * glibc's read-write lock 2 or 3. Any counter passes through those too.
 */
bool wkl_is_lock_futex(uint32_t operation, uint32_t value);
