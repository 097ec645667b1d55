/**
 * @file
 * The dependency graph of one trace: its threads, its layers of edges, and the timelines that path
 * walks follow. It reads the same whether it was just built, found in the cache or saved by a user.
 *
 * Stored parts are checked as they are first read. If one is damaged, `damaged` is set and the part
 * reads as empty, so a caller works its result out, checks once, and only then shows it.
 */
#pragma once

#include "kernel/model.h"
#include "rules/rules.h"
#include "trace/selection.h"

/** Bits by enum wkl_layer, and this one for the timelines of threads and CPUs. */
#define WKL_TIMELINES (1U << WKL_PAUSE_LAYER)
#define WKL_LINK_LAYERS (WKL_TIMELINES - 1)
/** One more bit stands for the layers of all rules, which are numbered from here. */
#define WKL_FIRST_RULE_LAYER (WKL_LAYER_COUNT + 1)
#define WKL_RULE_LAYERS (1U << WKL_FIRST_RULE_LAYER)
/** These follow the user's rules; the last two only if the trace shows TCP segments. */
#define WKL_MARKERS_LAYER "markers"
#define WKL_REQUESTS_LAYER "tcp:requests"
#define WKL_MESSAGES_LAYER "tcp:messages"
/** The last, if the trace has Binder's events. */
#define WKL_BINDER_LAYER "binder"
#define WKL_MAX_RULE_LAYERS (WKL_MAX_RULES + 4)
#define WKL_MAX_LAYERS (WKL_FIRST_RULE_LAYER + WKL_MAX_RULE_LAYERS)

/** Of a layer; for WKL_LAYER_COUNT, "path", which the timelines give; beyond that, "rules". */
const char *wkl_layer_name(unsigned layer);
/** The names of a set of layers, separated by commas. */
char *wkl_layer_list(unsigned layers);

struct wkl_graph_thread {
	/** Its life; WKL_NO_TIME if it was only mentioned. */
	int64_t born, died;
	/** Its time on a CPU, and how often it got one. */
	int64_t running;
	uint64_t runs;
	int32_t tid, pid, container_pid;
	/** Indexes of texts; WKL_NO_TEXT if not known. */
	uint32_t name, cgroup;
	uint32_t parent, incarnation;
	/** Its fork is in the trace, so before `born` its history is its parent's. */
	bool forked;
	/** Another thread of the trace has its tid, before or after it. */
	bool shares_tid;
	/** It is inferred that local packets wake it, so its bystanders read as their senders. */
	bool on_loopback;
	uint8_t host;
	/** NULL unless there are several hosts. */
	const struct wkl_text *host_name;
};

#define WKL_NO_TEXT UINT32_MAX

/** One of the model's intervals of a thread. */
struct wkl_thread_interval {
	int64_t start, end;
	/** What ended it, if it is neither running nor runnable and its finish is a wakeup. */
	struct wkl_waker waker;
	int16_t cpu, priority;
	/** For wkl_graph_queueing_before(): all that files before version 3 keep of a wait's
	 * queues. */
	int16_t former_cpu;
	/** enum wkl_state, and two enum wkl_transition. */
	uint8_t state, begin, finish;
};

/** One run on a CPU, the idle task's included. Between slices the CPU's thread is not known. */
struct wkl_cpu_slice {
	int64_t start, end;
	uint32_t thread;
	int16_t priority;
};

/** A stretch in which a thread could not go on: an interrupt on its CPU, or a suspend. */
struct wkl_pause {
	int64_t start, end;
	/** The index of the text that names the interrupt. */
	uint32_t name;
};

struct wkl_graph_rule {
	/** The index of a text. */
	uint32_t name;
	enum wkl_rule_kind kind;
};

struct wkl_graph {
	/** What it holds. */
	unsigned layers;
	bool damaged;
	/** A part read as empty because memory ran out. */
	bool out_of_memory;

	/* Of the trace. */
	const char *host;
	/** Empty unless there are several; `host` is then NULL. */
	struct wkl_hosts hosts;
	int64_t start, end;
	uint32_t cpu_count;
	int32_t workload_pid;
	/** As wkl_stated_length() gives it. The command line may hold secrets, so is not kept. */
	int64_t stated_length;
	/** As in struct wkl_survey. */
	uint64_t kinds;
	bool has_context_flags, per_task;
	/** Of struct wkl_diagnostic: what reading it found. */
	GArray *diagnostics;
	/** The trace's name and, in the cache, what told that trace from any other; or NULL. */
	char *origin, *stamp;

	/** By the model's dense index; the first is WKL_IDLE. */
	const struct wkl_graph_thread *threads;
	size_t thread_count;
	/** None without WKL_RULE_LAYERS. */
	struct wkl_graph_rule rules[WKL_MAX_RULE_LAYERS];
	size_t rule_count;
};

void wkl_graph_free(struct wkl_graph *graph);
WKL_DEFINE_AUTO(wkl_graph)
/** Another handle on the same parts, which another thread may read. Free it before the graph. */
struct wkl_graph *wkl_graph_twin(const struct wkl_graph *graph);

/** Also tells @p graph of the faults that the twin met. */
static inline void wkl_graph_free_twin(struct wkl_graph *graph, struct wkl_graph *twin)
{
	graph->damaged |= twin->damaged;
	graph->out_of_memory |= twin->out_of_memory;
	wkl_graph_free(twin);
}

/** NULL for WKL_NO_TEXT. It lives as long as the graph. */
const struct wkl_text *wkl_graph_text(struct wkl_graph *graph, uint32_t index);

/*
 * The last interval, slice or pause that starts before @p time, or NULL. The result is valid until
 * the next call for the same thread or CPU. Going backwards along one timeline takes constant time
 * a call.
 */
const struct wkl_thread_interval *wkl_graph_interval_before(struct wkl_graph *graph,
							    uint32_t thread, int64_t time);
const struct wkl_cpu_slice *wkl_graph_slice_before(struct wkl_graph *graph, int cpu, int64_t time);
const struct wkl_pause *wkl_graph_interruption_before(struct wkl_graph *graph, int cpu,
						      int64_t time);
const struct wkl_pause *wkl_graph_suspend_before(struct wkl_graph *graph, unsigned host,
						 int64_t time);

struct wkl_interval_range {
	const struct wkl_thread_interval *items;
	size_t count;
};

/** That last interval, after as many of those before it as were read with it. */
struct wkl_interval_range wkl_graph_intervals_before(struct wkl_graph *graph, uint32_t thread,
						     int64_t time);
/** The part of a runnable interval that ends at @p time, from when the thread joined that queue. */
struct wkl_queueing wkl_graph_queueing_before(struct wkl_graph *graph, uint32_t thread,
					      const struct wkl_thread_interval *wait, int64_t time);
/** The name that a thread had just before @p time. It may be WKL_NO_TEXT. */
struct wkl_dated_name wkl_graph_name_before(const struct wkl_graph *graph, uint32_t thread,
					    int64_t time);
/** Frees what reading the thread's intervals took, so that a pass over all stays small. */
void wkl_graph_release_intervals(struct wkl_graph *graph, uint32_t thread);
/** The same for all timelines. */
void wkl_graph_release_timelines(struct wkl_graph *graph);

/** Checks the stored links that start in a stretch of time, much faster than reading them. */
void wkl_graph_check_links(struct wkl_graph *graph, unsigned layers, int64_t from, int64_t to);

/** Reads the links of some layers by from_time; ties go by layer, then as the trace had them. */
struct wkl_link_reader;

/** For those whose from_time is @p from or later. The graph must hold the layers. */
struct wkl_link_reader *wkl_link_reader_new(struct wkl_graph *graph, unsigned layers, int64_t from);
/** NULL at the end. The result is valid until the next call. */
const struct wkl_link *wkl_link_reader_next(struct wkl_link_reader *reader);
void wkl_link_reader_free(struct wkl_link_reader *reader);
WKL_DEFINE_AUTO(wkl_link_reader)

/** Who the graph's thread was last. */
struct wkl_identity wkl_graph_identity(struct wkl_graph *graph, uint32_t thread);
struct wkl_lineage wkl_graph_lineage(struct wkl_graph *graph);
