/**
 * @file
 * What the files that answer queries share. Each wkl_answer_*() takes its parameters, checks them,
 * and writes its reply. Each wkl_write_*() is a reply that the self-contained page needs too.
 */
#pragma once

#include "analysis/path.h"
#include "analysis/stack_resolver.h"
#include "report/with_graph.h"
#include "server/json.h"
#include "server/query.h"
#include "server/summary.h"
#include "server/viewer.h"

#include <pthread.h>

#include <stdatomic.h>

#define WKL_KEPT_PATHS 4

enum wkl_presence {
	/** A thread that the trace only names. */
	WKL_ROW_ABSENT,
	/** The user's selection leaves it out, but a path or a CPU's bar may name it. */
	WKL_ROW_HIDDEN,
	WKL_ROW_SHOWN,
};

/** Queries of one kind take turns, and hold up no other kind. */
struct wkl_lane {
	pthread_mutex_t lock;
	/** The lane's own twin of the graph. */
	struct wkl_graph *graph;
};

enum wkl_lane_kind {
	WKL_LANE_MOMENTS,
	/** Naming a stack may read large files of symbols. */
	WKL_LANE_STACKS,
	WKL_LANE_PATHS,
	/** Reports on a part of the graph. */
	WKL_LANE_REPORTS,
	/** Passes over the trace, or over all waits. */
	WKL_LANE_PASSES,
	WKL_LANE_SCATTER,
	WKL_LANE_COUNT,
};

struct wkl_viewer {
	struct wkl_run *run;
	/** Only a lane reads intervals, slices or links. */
	struct wkl_graph *graph;
	struct wkl_lane lanes[WKL_LANE_COUNT];
	struct wkl_summary summary;
	/** What the cache lacks yet. */
	bool is_graph_new, is_summary_new;
	/** The cache's copy takes the summary's place once no query holds `summary_lock`. */
	struct wkl_summary *_Atomic stored_summary;
	pthread_rwlock_t summary_lock;
	/** By row: enum wkl_presence. */
	WKL_ARRAY(uint8_t) rows;
	/** That of --thread, or WKL_IDLE. */
	uint32_t thread;

	/** By input, what tells it from a later recording; NULL if it cannot be read again. */
	GPtrArray *stamps;
	/** Where the trace begins on standard input, if it is there. */
	off_t input_offset;

	/** The most recently used first. */
	struct wkl_kept_path *paths[WKL_KEPT_PATHS];
	pthread_mutex_t paths_lock;
	/** NULL until they are asked for; set in the passes' lane. */
	struct wkl_track_set *_Atomic tracks;
	struct wkl_queue_set *_Atomic queues;
	/** NULL until spans are asked for; it belongs to the scatter's lane. */
	struct wkl_scatter *scatter;
	/** NULL until they are asked for; they belong to the stacks' lane. */
	struct wkl_stack_resolver *resolver;
};

struct wkl_answer {
	struct wkl_viewer *viewer;
	/** NULL if nobody can give up on it. */
	const struct wkl_asker *asker;
	struct wkl_query query;
	struct wkl_json json;
	/** As in struct wkl_response, for one that is not JSON. */
	const char *type, *download;
	/** Of struct wkl_explained. If set, it gets the worst instances that the reply names. */
	GArray *instances;
};

/** A thread, and the limit of its path. */
struct wkl_explained {
	uint32_t thread;
	struct wkl_window window;
};

/* viewer.c */
void wkl_answer_clear(struct wkl_answer *answer);
/** Waits for the lane, and sets @p lane even on failure. It fails if the asker left meanwhile. */
struct wkl_error *wkl_lane_enter(const struct wkl_answer *answer, enum wkl_lane_kind kind,
				 struct wkl_lane **lane);

/** Leaves it. */
static inline void wkl_lane_free(struct wkl_lane *lane)
{
	pthread_mutex_unlock(&lane->lock);
}
WKL_DEFINE_AUTO(wkl_lane)

/** Call it after reading the lane's graph. It frees @p error if it has a better one. */
struct wkl_error *wkl_lane_check(const struct wkl_viewer *viewer, const struct wkl_lane *lane,
				 struct wkl_error *error);
/** On the trace's clock. An end that the query leaves out is that of the user's --time-limit. */
struct wkl_window wkl_take_window(struct wkl_answer *answer, const char *from, const char *to);
/** The user's --time-limit, or all of the trace; with no width. */
struct wkl_view wkl_viewer_first_view(const struct wkl_viewer *viewer);

/** The threads and the CPUs, which come first. */
static inline size_t wkl_rows_with_bars(const struct wkl_viewer *viewer)
{
	return viewer->graph->thread_count + viewer->graph->cpu_count;
}

/** On the trace's own clock, and no further outside the trace than its ends. */
static inline int64_t wkl_viewer_clock(const struct wkl_viewer *viewer, int64_t time)
{
	return viewer->graph->start + CLAMP(time, 0, wkl_graph_duration(viewer->graph));
}

/* page.c */
/** Refuses a page whose threads alone are too many, before their summary is made. */
struct wkl_error *wkl_check_page_rows(const struct wkl_viewer *viewer);

/* reread.c */
struct wkl_error *wkl_viewer_stamp_inputs(struct wkl_viewer *viewer);
/** Call it in the passes' lane, before opening the trace again. */
struct wkl_error *wkl_viewer_rewind(const struct wkl_viewer *viewer);
/** Rewinds, and gives @p use the trace, newly opened. */
struct wkl_error *
wkl_viewer_reopen(const struct wkl_viewer *viewer,
		  struct wkl_error *(*use)(void *context, struct wkl_trace *trace), void *context);

/* rows.c */
/** With @p shown_only it is for a page with no server. */
struct wkl_error *wkl_write_trace(struct wkl_json *json, const char *key,
				  const struct wkl_viewer *viewer, bool shown_only);
struct wkl_error *wkl_answer_trace(struct wkl_answer *answer);

/* overview.c */
void wkl_write_overview(struct wkl_json *json, const char *key, const struct wkl_viewer *viewer,
			int64_t width);
struct wkl_error *wkl_answer_overview(struct wkl_answer *answer);

/* bars.c */
/** Of a merged bar: rounded up to tens, so that alike neighbours join. */
static inline int64_t wkl_busy_percentage(double share)
{
	return (int64_t)(share * 10 + (1 - 1e-12)) * 10;
}

void wkl_write_row_bars(struct wkl_json *json, uint32_t row, const struct wkl_series *series,
			struct wkl_view view);
struct wkl_error *wkl_answer_bars(struct wkl_answer *answer);

/* groups.c */
struct wkl_error *wkl_answer_groups(struct wkl_answer *answer);

/* arrows.c */
struct wkl_layer_set {
	bool has[WKL_MAX_LAYERS];
};

/** Those that the graph holds, and that are worth a checkbox. */
struct wkl_layer_set wkl_viewer_layers(const struct wkl_viewer *viewer);
uint64_t wkl_count_arrows(const struct wkl_viewer *viewer, unsigned layer, struct wkl_view view);
void wkl_write_all_arrows(struct wkl_json *json, const char *key, const struct wkl_viewer *viewer,
			  struct wkl_view view);
struct wkl_error *wkl_write_linked(struct wkl_json *json, const char *key,
				   const struct wkl_viewer *viewer,
				   const struct wkl_layer_set *layers, struct wkl_view view,
				   bool ordered);
struct wkl_error *wkl_answer_arrows(struct wkl_answer *answer);
struct wkl_error *wkl_answer_linked(struct wkl_answer *answer);

/* moment.c */
struct wkl_error *wkl_answer_interval(struct wkl_answer *answer);
struct wkl_error *wkl_answer_stack(struct wkl_answer *answer);

/* paths.c */
/** All of one path. Its threads become shown rows. */
struct wkl_error *wkl_write_whole_path(struct wkl_answer *answer, const char *key,
				       struct wkl_explained explained);
struct wkl_error *wkl_answer_path(struct wkl_answer *answer);
void wkl_kept_path_release(struct wkl_kept_path *path);

/* tracks.c */
struct wkl_error *wkl_answer_tracks(struct wkl_answer *answer);
struct wkl_error *wkl_answer_track(struct wkl_answer *answer);
void wkl_track_set_free(struct wkl_track_set *tracks);

/* causes.c */
struct wkl_error *wkl_answer_causes(struct wkl_answer *answer);

/* queues.c */
struct wkl_error *wkl_answer_queues(struct wkl_answer *answer);
struct wkl_error *wkl_answer_queue(struct wkl_answer *answer);
/** Embedded.queues of protocol.ts: those with waiting in the view. */
struct wkl_error *wkl_write_all_queues(struct wkl_answer *answer, const char *key,
				       struct wkl_view view);
void wkl_queue_set_free(struct wkl_queue_set *set);

/* scatter.c */
struct wkl_error *wkl_answer_scatter(struct wkl_answer *answer);
void wkl_scatter_free(struct wkl_scatter *scatter);

/* reports.c */
void wkl_write_report_names(struct wkl_json *json, const struct wkl_viewer *viewer);
/** What `why` says of a thread; or, of WKL_IDLE, its findings. */
struct wkl_error *wkl_write_verdict(struct wkl_answer *answer, const char *key,
				    struct wkl_explained explained);
struct wkl_error *wkl_answer_report(struct wkl_answer *answer);

/* parts_sink.c */
/** A table holds only its first rows, so the page cannot sort a long one by itself. */
struct wkl_table_order {
	bool given, falling;
	/** Places among the reply's tables, and among that table's columns. */
	size_t table, column;
};

/** Adds prose and tables to an open list in the answer's JSON. */
struct wkl_sink *wkl_parts_sink_new(struct wkl_answer *answer, struct wkl_table_order order);
