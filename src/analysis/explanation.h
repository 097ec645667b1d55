/**
 * @file
 * Who and where a finding is about: the heaviest of its waiters, holders and places.
 */
#pragma once

#include "analysis/cpu_stalls.h"
#include "analysis/findings.h"
#include "analysis/holds.h"
#include "analysis/proxy_queue.h"

/** The threads of the one pool that has most of some time. */
struct wkl_party {
	/** The one with the most; WKL_IDLE if there is none. */
	uint32_t thread;
	/** The index of the name that it had then. */
	uint32_t name;
	uint32_t threads;
	bool names_differ, pids_differ;
	/** One of them is not known to be the main thread of its process. */
	bool has_side_threads;
	/** Theirs, and that of all pools. */
	int64_t time, total;
	/** That of `thread` alone. */
	int64_t most;
};

/** What is heaviest among the threads that held the CPUs. */
struct wkl_cpu_holders {
	struct wkl_party party;
	/** Of the longest hold of the party's thread. */
	int16_t priority;
	/** The index of a text, and its time. */
	uint32_t cgroup;
	int64_t in_cgroup;
};

/** The place in the code that has most of some time. Texts that are not known are NULL. */
struct wkl_code_place {
	/** The program's own function, or for a sample its library; the kernel's, and the system
	 * call. */
	const struct wkl_text *function, *kernel_function, *call;
	/** The call is one that any wait for a thread or a timer is in. */
	bool is_routine;
	int64_t time, total;
};

struct wkl_explanation {
	struct wkl_party waiters;
	/** Who is waited for: the worker, the holder, the server, or the one on the CPU. */
	struct wkl_party holders;
	/** The kernel thread through which they wait for a resource, if one has much of the time.
	 */
	struct wkl_party helpers;
	/** If the chief waiter mostly waits at a full pipe, the thread that reads it; or WKL_IDLE.
	 */
	uint32_t pipe_reader;
	/** Of work or sleep: the queue for its threads, if the caller has sought one. */
	struct wkl_proxy_queue proxy_queue;
	/** In a queue: whose work was ahead. */
	struct wkl_party served;
	/** Where the waiters wait; for work and sleep, where the thread that they wait for is. */
	struct wkl_code_place place;
	/** enum wkl_path_state of whoever is waited for. */
	uint8_t state;

	/* Of a lock or a queue: what its holder mostly did, where, and whom it waited for then. */
	uint8_t holder_cause;
	uint32_t holder_target;
	/** The time of that; all with a known holder; and for a lock, also that with none. */
	int64_t holder_time, held_time, contended_time;
	struct wkl_code_place holder_place;
	struct wkl_party awaited;

	/** Of a CPU: its holders' priority, and the cgroup that held it longest, or NULL. */
	int16_t priority;
	const struct wkl_text *cgroup;
	/** The chief waiter's waits were nearly all beside an idle CPU. */
	bool beside_idle_cpu;
	struct wkl_cpu_stalls stalls;
};

/** Such a CPU has no holder. */
static inline bool wkl_is_mostly_stalled(const struct wkl_explanation *explanation)
{
	return explanation->stalls.stalled > 50;
}

/** Threads with the same key make a party. One under an earlier name is in that name's pool. */
uint64_t wkl_pool_key(const struct wkl_waits *waits, uint32_t thread, uint32_t name);
/** As wkl_explain_holds(), for holders that are known. */
void wkl_explain_holders(struct wkl_graph *graph, const struct wkl_cpu_holders *holders,
			 struct wkl_explanation *explanation);

/** Sorts the findings' shares, as wkl_explain() needs them. */
void wkl_findings_sort_shares(struct wkl_findings *findings);
struct wkl_share_range wkl_shares_of(const struct wkl_findings *findings,
				     const struct wkl_finding *finding);
/** Leaves the holders of a CPU to wkl_explain_holds(). @p options may be NULL. */
struct wkl_error *wkl_explain(const struct wkl_findings *findings, struct wkl_waits *waits,
			      const struct wkl_finding_options *options,
			      const struct wkl_finding *finding,
			      struct wkl_explanation *explanation);
/** Adds up the holders of CPUs by pool and by cgroup. Sets `holders`, `state` and the last two. */
struct wkl_error *wkl_explain_holds(struct wkl_waits *waits, const struct wkl_holds *holds,
				    struct wkl_explanation *explanation);

/** The most telling of its three names, or NULL. */
static inline const struct wkl_text *wkl_code_place_name(const struct wkl_code_place *place)
{
	return place->function ?: place->kernel_function ?: place->call;
}

struct wkl_explained_finding {
	const struct wkl_finding *finding;
	struct wkl_explanation explanation;
};

/** Explains each row's finding, and finds who held the CPUs where it is a wait for those. */
struct wkl_error *wkl_explain_each(const struct wkl_findings *findings, struct wkl_waits *waits,
				   const struct wkl_finding_options *options,
				   struct wkl_explained_finding *rows, size_t count);
