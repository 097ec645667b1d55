/**
 * @file
 * The wait-for graph: which threads are held up, as opposed to waiting for work, and by what.
 */
#pragma once

#include "analysis/call_kinds.h"
#include "analysis/path.h"

/** Which threads' sleeps count as being held up. All zeros is empty. */
struct wkl_waiters {
	/** By thread: 1 + the number of its strongly connected component. */
	uint32_t *components;
	/** By thread, enum wkl_waiter_kind. */
	uint8_t *kinds;
	/** By thread: what its system calls say of how it waits for work. */
	uint8_t *habits;
	/** For wkl_interval_call_kind(). */
	struct wkl_map calls;
	/** Pairs that wait for each other, keyed by the server, then by the other. */
	struct wkl_map serves;
	/** The time that the threads which count spent runnable. */
	int64_t runnable;
};

enum wkl_waiter_kind {
	/** Its waits are of no interest. */
	WKL_WAITER_IGNORED,
	/** A kernel thread: it is held up only when it sleeps uninterruptibly. */
	WKL_WAITER_KERNEL,
	/** It is also held up by its children, and by threads that in turn wait for it. */
	WKL_WAITER_QUIET,
	/** It has enough work of its own that any thread or device holds it up. */
	WKL_WAITER_BUSY,
};

/** @p chosen says by thread whose waits are of interest, or is NULL for all. */
struct wkl_error *wkl_waiters_find(struct wkl_graph *graph, int64_t from, int64_t to,
				   const bool *chosen, struct wkl_waiters *waiters);

enum wkl_wait_weight {
	WKL_WAIT_FOR_WORK,
	/** It counts while its cause is busy, but not while that sleeps of its own accord. */
	WKL_WAIT_ON_WORK,
	/** The waiter needs an answer or a lock, so it counts whatever its cause does. */
	WKL_WAIT_HELD_UP,
};

enum wkl_wait_weight wkl_waiters_weigh(struct wkl_waiters *waiters, struct wkl_graph *graph,
				       uint32_t thread, const struct wkl_thread_interval *interval);
void wkl_waiters_clear(struct wkl_waiters *waiters);

/** A thread in one state, or a device, and how long it held others up, summed over them. */
struct wkl_blocker {
	/** WKL_IDLE for a disk or a network peer. */
	uint32_t thread, detail;
	enum wkl_path_state state;
	/** Where the thread is, or where the device is waited for: each host has its own 8:0. */
	uint8_t host;
	int64_t blocking;
	/** The most threads that waited for it at once, and one that did. */
	uint32_t most_waiters, a_waiter;
};

/** All zeros is empty. */
struct wkl_blockers {
	WKL_ARRAY(struct wkl_blocker) list;
};

/**
 * While a thread waits for one that is itself waiting, the time goes to whatever is at the end of
 * the chain. So each moment of each wait that counts is charged once.
 */
struct wkl_error *wkl_blockers_find(struct wkl_graph *graph, int64_t from, int64_t to,
				    struct wkl_waiters *waiters, struct wkl_blockers *blockers);
void wkl_blockers_clear(struct wkl_blockers *blockers);
