/**
 * @file
 * The parts of `export --to perfetto`: perfetto_sched.c writes what ran and who woke whom as kernel
 * events, perfetto_flows.c writes the graph's edges and the path, perfetto_answers.c the findings
 * and spans, perfetto.c adds losses and counters, and perfetto_packets.c encodes for all of them.
 */
#pragma once

#include "analysis/thread_groups.h"
#include "export/exporter.h"
#include "src/export/perfetto.pb-c.h"

/** Set `run` and `output`, and zero the rest. */
struct wkl_perfetto {
	struct wkl_run *run;
	struct wkl_output *output;
	/** The first failure sticks here, so that adding a packet needs no check. */
	struct wkl_error *error;
	/** As the pass for the scheduling left it. */
	struct wkl_model *model;
	struct wkl_chosen chosen;

	WKL_ARRAY(uint8_t) bytes;
	struct wkl_texts repaired;
	uint32_t track_count;
	/** By track: no event on it may be earlier. */
	WKL_ARRAY(int64_t) track_starts;
	/** By wkl_thread_key(), of a tid and of a pid. */
	struct wkl_map thread_tracks, process_tracks;
};

void wkl_perfetto_clear(struct wkl_perfetto *perfetto);

/** Adds a packet of the kernel on @p host. */
void wkl_perfetto_put(struct wkl_perfetto *perfetto, unsigned host, Wkl__Pb__Packet *packet);
/** Writes out what is held, and hands over any failure so far. */
struct wkl_error *wkl_perfetto_flush(struct wkl_perfetto *perfetto);
/** As valid UTF-8, which lasts as long as @p text does. NULL gives "". */
char *wkl_perfetto_string(struct wkl_perfetto *perfetto, const struct wkl_text *text);

/** Starts a track, and returns its number. @p parent is another's, or 0. */
uint32_t wkl_perfetto_track(struct wkl_perfetto *perfetto, uint32_t parent, bool is_counter,
			    const char *format, ...) G_GNUC_PRINTF(4, 5);

struct wkl_perfetto_thread {
	/** 0 if it was there before the trace. */
	int64_t forked_at;
	int32_t tid, pid;
	uint32_t incarnation;
	uint8_t host;
	const struct wkl_text *name;
};

/** The track of a thread, which starts if there is none yet. */
uint32_t wkl_perfetto_thread_track(struct wkl_perfetto *perfetto,
				   struct wkl_perfetto_thread thread);
/** The same for one of `model`. */
uint32_t wkl_perfetto_model_track(struct wkl_perfetto *perfetto, uint32_t thread);
/** The track of a process, which starts if there is none yet. */
/** The process exists at @p time. */
uint32_t wkl_perfetto_process_track(struct wkl_perfetto *perfetto, unsigned host, int32_t pid,
				    int64_t time);

/** An event of a type on a track, with nothing else set. */
Wkl__Pb__TrackEvent wkl_perfetto_event(Wkl__Pb__TrackEvent__Type type, uint32_t track);
void wkl_perfetto_put_event(struct wkl_perfetto *perfetto, int64_t time,
			    Wkl__Pb__TrackEvent *event);
/** Cuts it to the run's window. */
void wkl_perfetto_put_slice(struct wkl_perfetto *perfetto, uint32_t track, int64_t start,
			    int64_t end, const char *name);

/** Sets `model`. */
struct wkl_error *wkl_perfetto_write_scheduling(struct wkl_perfetto *perfetto);
struct wkl_error *wkl_perfetto_write_graph(struct wkl_perfetto *perfetto,
					   const struct wkl_export_options *options);
struct wkl_error *wkl_perfetto_write_answers(struct wkl_perfetto *perfetto,
					     const struct wkl_exporter *exporter);
