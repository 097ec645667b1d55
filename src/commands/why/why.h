/**
 * @file
 * What the parts of `wakeline why` share. why.c finds the paths; each
 * other file says at its top what it adds.
 */
#pragma once

#include "analysis/crowd.h"
#include "analysis/path_holders.h"
#include "analysis/path_summary.h"
#include "analysis/serial.h"
#include "report/holder_words.h"
#include "report/with_graph.h"

/* A detail stands for its row without a share if it has this many percent of it. */
#define WKL_NEARLY_ALL 95

struct wkl_why_options {
	const char *thread, *span, *slowest;
	/** enum wkl_walk */
	int walk;
	/** enum wkl_grouping */
	int by;
	int64_t top;
	/** A line for each change. */
	char *what_if;
	bool segments, tree, serial, folded, all, gains, waits;
};

/** What --segments shows of one. */
struct wkl_listed_segment {
	struct wkl_segment segment;
	struct wkl_hold hold;
	double ipc, mhz;
};

struct wkl_why {
	struct wkl_run *run;
	const struct wkl_why_options *options;
	struct wkl_graph *graph;
	/** Those whose paths are explained. `path`, `holders` and `serial` are the first's. */
	struct wkl_thread_list threads;
	struct wkl_path path;
	/** For --segments: those of the other threads' paths. */
	WKL_ARRAY(struct wkl_listed_segment) other_segments;
	struct wkl_waits waits;
	struct wkl_path_causes causes;
	struct wkl_findings findings;
	struct wkl_path_summary summary;
	struct wkl_path_holders holders;
	/** By row of the summary; or empty. */
	struct wkl_crowd crowd;
	struct wkl_path_annotations annotations;
	struct wkl_serial serial;
	/** Texts that were made for the tables. */
	struct wkl_texts texts;
};

/** The heaviest of each thing that is said of a row's or a segment's cause. */
struct wkl_cause_account {
	const struct wkl_reason *reason;
	bool seen;
	/** Where the explaining thread is; and where a run is, for this percentage of it. Or NULL.
	 */
	const struct wkl_text *place, *function;
	double function_share;
	struct wkl_party served;
	/** The address of one that is not in the trace, or NULL. */
	const struct wkl_text *peer;
	/** As wkl_explain_holds() sets it. */
	struct wkl_explanation cpu;
};

void wkl_why_clear(struct wkl_why *why);
/** Starts afresh with a graph: opens the annotations, and empties the causes. */
struct wkl_error *wkl_why_begin(struct wkl_why *why, struct wkl_graph *graph);
/** Finds the path of each thread of --thread in turn, with its causes, and calls @p visit. */
struct wkl_error *wkl_why_walk_paths(struct wkl_why *why, struct wkl_graph *graph,
				     struct wkl_error *(*visit)(void *context), void *context);

struct wkl_cause_account wkl_why_account_for_reason(const struct wkl_why *why,
						    const struct wkl_reason *reason);
/** Makes it quicker to account for hundreds of rows. */
struct wkl_error *wkl_why_ask_crowd(struct wkl_why *why);
struct wkl_error *wkl_why_account_for_row(struct wkl_why *why, struct wkl_path_row *row,
					  struct wkl_cause_account *account);
#define WKL_CAUSE_COLUMNS 5
void wkl_why_add_cause_columns(struct wkl_table *table, struct wkl_column *columns);
struct wkl_error *wkl_why_fill_cause(struct wkl_why *why, union wkl_cell *cells,
				     const struct wkl_cause_account *account);
/** "holding the lock cache_lock", as a new string; NULL if the state says it all. */
char *wkl_why_cause_words(const struct wkl_why *why, const struct wkl_cause_account *account);
/** Whether threads and their states alone would hide this cause. */
bool wkl_why_needs_naming(const struct wkl_why *why, const struct wkl_finding *finding);
/** Says one of `findings` in the words of plain `why`. */
struct wkl_error *wkl_why_say_finding(struct wkl_why *why, const struct wkl_finding *finding,
				      const char *prefix);

/** A new string; NULL if there is nothing to say. */
char *wkl_why_describe(const struct wkl_why *why, enum wkl_path_state state,
		       const struct wkl_detail *detail);
/** The same for a row, with the share of it that the detail has, and with its cause. */
char *wkl_why_describe_row(const struct wkl_why *why, const struct wkl_path_row *row,
			   const struct wkl_cause_account *account);
/** Takes @p first and @p second, either of which may be NULL. */
char *wkl_join_words(char *first, const char *separator, char *second);
/** Fails if the trace cannot be grouped as --by asks. */
struct wkl_error *wkl_why_check_grouping(struct wkl_run *run, const struct wkl_graph *graph);
/** What people see of the row that @p thread represents. */
struct wkl_who wkl_why_group_words(struct wkl_graph *graph, enum wkl_grouping by, uint32_t thread);
/** Fills four cells: the host, pid, tid and comm, where a row's threads have them in common. */
void wkl_why_fill_identity(union wkl_cell *cells, struct wkl_graph *graph, enum wkl_grouping by,
			   uint32_t representative);
/** Fills those four and three more: the row's words for people, its state and its detail. */
struct wkl_error *wkl_why_fill_row(struct wkl_why *why, union wkl_cell *cells,
				   uint32_t representative, enum wkl_path_state state,
				   const char *detail);
/** A sentence that people read with the verdict. Programs get a table alone, and this as a note. */
void wkl_why_tell(struct wkl_run *run, const char *format, ...) G_GNUC_PRINTF(2, 3);
/** The interrupts that could pass for the threads that they interrupted, in words; or NULL. */
const char *wkl_why_hidden_interrupts(const struct wkl_graph *graph);
/** Says what the trace's events leave open. @p shares is the time in each state, or NULL. */
void wkl_why_say_limits(struct wkl_run *run, const struct wkl_graph *graph, const int64_t *shares);

/** Says which symbols were missing, and which reference rate was used. */
void wkl_why_note_annotations(const struct wkl_why *why);
#define WKL_ANNOTATION_COLUMNS 4
/** Appends to @p table the columns for programs that the trace can fill. */
void wkl_why_add_annotation_columns(const struct wkl_path_annotations *annotations,
				    struct wkl_table *table, struct wkl_column *columns);
/** Returns the cell after those. */
union wkl_cell *wkl_why_fill_annotations(const struct wkl_path_annotations *annotations,
					 union wkl_cell *cells,
					 const struct wkl_resolved_stack *resolved,
					 const struct wkl_cause_account *account, double ipc,
					 double mhz);
/** "0.25 IPC and 1000 MHz", as a new string; NULL if neither is known. */
char *wkl_speed_words(double ipc, double mhz);

struct wkl_error *wkl_why_write_verdict(struct wkl_why *why);

struct wkl_listed_segment wkl_why_list_segment(const struct wkl_why *why, size_t index);
struct wkl_error *wkl_why_write_segments(struct wkl_why *why);
struct wkl_error *wkl_why_write_tree(struct wkl_why *why);
struct wkl_error *wkl_why_write_serial(struct wkl_why *why);

struct wkl_error *wkl_why_fold_paths(struct wkl_why *why);
struct wkl_error *wkl_why_fold_threads(struct wkl_why *why);

struct wkl_error *wkl_why_report_findings(struct wkl_run *run);

/** How many of @p spans `--slowest` means; @p text may be NULL. */
struct wkl_error *wkl_why_count_slowest(const char *text, size_t spans, size_t *count);
struct wkl_error *wkl_why_explain_span(struct wkl_why *why);

static inline double wkl_percent(int64_t part, int64_t whole)
{
	return 100.0 * (double)part / (double)whole;
}

static inline int64_t wkl_why_length(const struct wkl_why *why)
{
	return why->threads.count > 1 ? why->summary.total
				      : why->path.window.to - why->path.window.from;
}

/** In percent of the path. */
static inline double wkl_why_share(const struct wkl_why *why, int64_t time)
{
	return wkl_percent(time, wkl_why_length(why));
}

static inline bool wkl_why_has_main_detail(const struct wkl_path_row *row)
{
	return row->detail_time >= row->time - row->detail_time;
}
