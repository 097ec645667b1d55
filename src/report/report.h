/**
 * @file
 * The report descriptor: a report states once its name, options and needs, and every interface
 * derives from that. A report reads a trace and fills tables; it never prints.
 */
#pragma once

#include "base/map.h"
#include "base/output.h"
#include "report/diagnostics.h"
#include "report/option.h"
#include "rules/rules.h"
#include "symbols/namer.h"
#include "table/table.h"
#include "trace/selection.h"
#include "trace/trace_set.h"
#include "trace/window.h"

/** The options that reports share. */
struct wkl_common_options {
	const char *formats_from;
	bool same_host;
	/** enum wkl_cache_use */
	int cache;
	const char *time_limit;
	char *rule_files, *rule_text;
	struct wkl_selection_options selection;
	struct wkl_symbol_options symbols;
	const char *base_frequency;
};

/** Options of struct wkl_common_options: for any report, and for those that can be narrowed. */
extern const struct wkl_option wkl_input_options[], wkl_narrowing_options[];
/** Those for a report that takes rules. */
extern const struct wkl_option wkl_rule_options[];
/** Those for one that `names_addresses`, and for one that `shows_frequency`. */
extern const struct wkl_option wkl_symbol_options[], wkl_frequency_options[];

enum wkl_remark {
	WKL_REMARK_NOTE,
	WKL_REMARK_WARNING,
};

struct wkl_run;

/** What a run found out about its trace, for a report that reads another. */
struct wkl_extent {
	bool is_known;
	/** Within the time limit. */
	int64_t length;
	bool reads_counters, has_wakeups;
	/** Optional. `latency` calls it once it has read the trace and chosen the threads. */
	struct wkl_error *(*see_model)(void *context, const struct wkl_run *run,
				       const struct wkl_model *model);
	void *context;
};

/** What one run of a report has worked out, for the next. All zeros is empty. */
struct wkl_kept_work {
	void *work;
	GDestroyNotify free;
};

static inline void wkl_kept_work_clear(struct wkl_kept_work *kept)
{
	if (kept->work)
		kept->free(g_steal_pointer(&kept->work));
}

/** What the caller provides for one run of a report. */
struct wkl_request {
	/** The first trace, and all of them, ending with NULL. */
	const char *path;
	const char *const *paths;
	/** If set, these traces are open already, and the run only borrows them. */
	struct wkl_trace *trace;
	/** For a sink that `joins_tables`: each thread's number, by wkl_thread_key(). */
	const struct wkl_map *thread_ids;
	struct wkl_common_options common;
	/** Optional: these traces' graph, open already, and the rules that it was built with. */
	struct wkl_graph *graph;
	const struct wkl_rules *rules;
	/** The report's own. */
	void *options;
	struct wkl_pool *pool;
	struct wkl_sink *sink;
	/** What the sink writes to, and its name if it is a file. */
	struct wkl_output *output;
	const char *output_path;
	/** If set, the result is a picture, which goes straight to the output. */
	const struct wkl_painter *painter;
	/** Optional. Gets sentences that may hold text from the trace. */
	void (*remark)(void *context, enum wkl_remark kind, const char *sentence);
	struct wkl_progress progress;
	/** `latency` takes a long wait with an end out of sight as a delay, by the part seen. */
	bool counts_cut_waits;
	/** `why --segments` leaves out who held the CPU, which is most of its work in a crowd. */
	bool omits_holders;
	/** Optional. Plain `why` leaves its work here, and `why --waits` on that graph uses it. */
	struct wkl_kept_work *kept;
	/** Plain `why` says its findings alone, and no command: the trace is in no file. */
	bool is_brief;
	/** Optional; set once the trace is open. */
	struct wkl_extent *extent;
};

struct wkl_report {
	const char *name;
	/** A line for the list of commands, and a paragraph for its own help. */
	const char *summary, *description;
	/** What help calls its inputs, if not [TRACE...]. */
	const char *operands;
	/** WKL_REPORT_OPTIONS() sets these three. `defaults` is the options' structure. */
	const struct wkl_option *options;
	const void *defaults;
	size_t options_size;
	bool can_be_narrowed, takes_no_trace, needs_several, takes_rules;
	bool names_addresses, shows_frequency;
	/** If it asks the selection about events, not about every thread: what it calls them. */
	const char *selects;
	/** Its input is one file of counts, which no rule applies to. */
	bool reads_counts;
	/** It can give a picture in place of a table. */
	bool draws;
	/** Its result is a file in a format of its own, and no table. */
	bool writes_file;
	/** It needs one of these kinds of event, if any are set. */
	uint64_t needs;
	/** Optional. Whether a trace has what `needs` cannot express. */
	bool (*suits)(const struct wkl_trace *trace);
	/** Optional. Refuses options that contradict each other, before anything is read. */
	struct wkl_error *(*check)(const struct wkl_request *request);
	struct wkl_error *(*run)(struct wkl_run *run);
};

/** @p list describes a `struct type`. The other arguments initialise it with the defaults. */
#define WKL_REPORT_OPTIONS(list, type, ...)                               \
	.options = list, .defaults = &(const struct type){ __VA_ARGS__ }, \
	.options_size = sizeof(struct type)

/** A run of a report, as the report sees it. */
struct wkl_run {
	const struct wkl_report *report;
	const struct wkl_request *request;
	struct wkl_sink *sink;
	struct wkl_selection selection;
	/** NULL if none were given. */
	const struct wkl_rules *rules;
	/** This run can do without the report's `needs`. */
	bool needs_nothing;
	/** These two are set by wkl_run_open(). */
	struct wkl_trace *trace;
	struct wkl_window window;
	/** If set, notes gather here and are not given. */
	GPtrArray *held_notes;
	/** What a graph or a file of counts lacks, in words; or NULL. The run frees it. */
	char *missing;
	/** What messages call several traces, or NULL. */
	char *names;
	/** Within wkl_run_with_graph(): the graph's place in the cache, or NULL. */
	const struct wkl_cache *cache;
	bool reads_saved_graph;
};

/** All reports, ending with NULL. */
extern const struct wkl_report *const wkl_reports[];
extern const struct wkl_report wkl_info_report, wkl_dump_report, wkl_tasks_report, wkl_cache_report,
	wkl_graph_report, wkl_latency_report, wkl_why_report, wkl_spans_report, wkl_sync_report,
	wkl_stat_report, wkl_counters_report;
extern const struct wkl_report wkl_samples_report, wkl_diff_report;

struct wkl_error *wkl_report_run(const struct wkl_report *report,
				 const struct wkl_request *request);

static inline bool wkl_request_has_several(const struct wkl_request *request)
{
	return request->paths && request->paths[1];
}

/** Names a thread across passes, whose dense indexes differ if only one of them has rules. */
static inline uint64_t wkl_thread_key(uint8_t host, int32_t tid, uint32_t incarnation)
{
	return (uint64_t)host << 56 | (uint64_t)incarnation << 32 | (uint32_t)tid;
}

/** What opens the run's traces. */
struct wkl_trace_set_options wkl_run_inputs(const struct wkl_run *run);
/** Opens the trace, and refuses it if it lacks what the report needs. */
struct wkl_error *wkl_run_open(struct wkl_run *run);
/** The same, but leaves the window alone. */
struct wkl_error *wkl_run_open_trace(struct wkl_run *run);
void wkl_run_close_trace(struct wkl_run *run);
/** What messages call the trace. */
const char *wkl_run_trace_name(const struct wkl_run *run);
/** The same without folders. A new string. */
char *wkl_run_base_names(const struct wkl_run *run);
struct wkl_error *wkl_run_require_cgroups(const struct wkl_run *run);
/** For grouping by process: fails if no thread has a PID, and notes if some have none. */
struct wkl_error *wkl_run_check_processes(struct wkl_run *run, size_t threads, size_t without_pid);
/** Sets the window for a trace of this extent, with a note if it holds none of the trace. */
struct wkl_error *wkl_run_set_window(struct wkl_run *run, const struct wkl_hosts *hosts,
				     int64_t start, int64_t end);
void wkl_run_note(const struct wkl_run *run, const char *format, ...) G_GNUC_PRINTF(2, 3);
/** Gives each of @p notes, which ends with NULL, and frees them. */
void wkl_run_give_notes(const struct wkl_run *run, GStrv notes);
/** Gives the notes among @p diagnostics. */
void wkl_run_note_diagnostics(const struct wkl_run *run, const GArray *diagnostics);
/** Takes back a note that is still among the `held_notes`. */
void wkl_run_withdraw_note(const struct wkl_run *run, const char *sentence);
/** @p missing is the clause on what the trace lacks, or NULL. A run gives its own as it ends. */
void wkl_run_warn_of_missing(const struct wkl_run *run, const char *missing);
/** For a result that is empty because of the selection. */
void wkl_run_note_empty_selection(const struct wkl_run *run);
