/**
 * @file
 * The seam between trace formats and everything else.
 *
 * Opening a trace indexes it: the reader cuts it into blocks that decode independently and notes
 * the earliest time in each, the losses and each CPU's extent. The merge then has blocks decoded
 * on worker threads just before their time comes. So no reader queues or orders events, none
 * trusts a file's own order, and consumers learn of a loss as it begins.
 *
 * A source can be merged any number of times, with other subscriptions each time.
 */
#pragma once

#include "base/error.h"
#include "event/carried_names.h"
#include "event/diagnostic.h"
#include "event/event.h"
#include "event/hosts.h"
#include "event/snapshot.h"

#define WKL_UNKNOWN_COUNT (-1)

enum wkl_loss_kind {
	/** The tracer dropped events. */
	WKL_LOSS_DROPPED,
	/** A ring buffer overwrote them, so this CPU starts later than others. */
	WKL_LOSS_OVERWRITTEN,
	/** That part of the file is missing or damaged; wkl_source.damage says how. */
	WKL_LOSS_DAMAGED,
	/** The recorder was not asked to watch this CPU. */
	WKL_LOSS_NOT_RECORDED,
	/** The trace does not mark it, but other events prove that switches are missing. */
	WKL_LOSS_INFERRED,
};

const char *wkl_loss_kind_name(enum wkl_loss_kind kind);

/** Events are missing on a CPU (WKL_NO_ID: on any) after `start` and up to `end`. */
struct wkl_loss {
	int64_t start, end;
	int64_t count;
	int32_t cpu;
	enum wkl_loss_kind kind;
	/** Only events of user-space types are missing; the kernel's are whole. */
	bool user_space;
	uint8_t host;
	/** It lies between recordings that were joined, so no buffer was at fault. */
	bool is_seam;
};

/** One CPU's part of a trace. */
struct wkl_cpu_extent {
	bool has_events;
	/** Times of its first and last event; a tracer with packets may give their bounds. */
	int64_t first, last;
	/** The thread on the CPU at its first event, or WKL_NO_ID. */
	int32_t pid, tid;
};

/** What a trace says about itself. NULL or 0 is "not known". The source frees the strings. */
struct wkl_trace_facts {
	/** Such as "perf.data (pipe, zstd)". */
	char *format;
	char *recorder, *command;
	char *host, *boot_id, *kernel, *architecture, *cpu_model;
	char *clock;
	/** Wall-clock time less trace time, and whether event times already include it. */
	int64_t clock_offset;
	bool has_clock_offset, times_include_offset;
	uint32_t cpu_count;
	/** The process that the recorder started. */
	int32_t workload_pid;
	/** What to add to the trace's priorities to get the kernel's, where nice 0 is 120. */
	int priority_bias;
	/** Only some threads were followed, so other threads' events are absent by design. */
	bool per_task;
	/** `per_task` is the recorder's own word; and the format leaves out the marks of losses. */
	bool states_scope, hides_losses;
	/** It is a file of `perf stat record`. */
	bool holds_counts;
	/** The rate of an x86 CPU's time-stamp counter. */
	double tsc_hz;
	/** A wall-clock time, in nanoseconds, by which the recording was over. */
	int64_t recorded_by;
	/** Where perf's own part of a whole perf.data file ends. */
	uint64_t addendum_at;
	/** From a file's path to its build id in hexadecimal; to "" if it had several. */
	GHashTable *build_ids;
};

/** One block's events and the memory that they point to. The merge reuses it for later blocks. */
struct wkl_event_buffer {
	/** In file order; the merge sorts them if it must. */
	WKL_ARRAY(struct wkl_event) events;
	/** For the block's bytes. Not reset between blocks. */
	WKL_ARRAY(uint8_t) bytes;
	/** For flat records and samples. */
	struct wkl_arena arena;
	/** Records left out for making no sense, and why the first did; the merge frees it. */
	uint64_t skipped;
	char *first_skipped;
};

struct wkl_source;

struct wkl_source_ops {
	/** Optional. Called before each merge, once the subscriptions are set. */
	struct wkl_error *(*prepare)(struct wkl_source *source);
	/** Adds the block's subscribed events to @p buffer. Runs on several threads at once. */
	struct wkl_error *(*decode)(const struct wkl_source *source, size_t block,
				    struct wkl_event_buffer *buffer);
	/** Frees what the reader added to the structure, but not the structure. */
	void (*clear)(struct wkl_source *source);
	/**
	 * Optional, for a file that describes more tracepoints than it has types for. Returns a new
	 * type named "system:event" for the one with that `ID:`, or NULL.
	 */
	struct wkl_event_type *(*parse_tracepoint)(const struct wkl_source *source, uint64_t id);
	/** Optional. The copy of /proc/kallsyms that the trace holds, as a new string; or NULL. */
	char *(*copy_kallsyms)(const struct wkl_source *source);
};

/** A reader embeds this as the first member of its own structure. */
struct wkl_source {
	const struct wkl_source_ops *ops;
	/** As the user named it. */
	char *path;
	struct wkl_trace_facts facts;
	WKL_ARRAY(struct wkl_event_type *) types;
	/** No event of a block is earlier than its entry. Equal event times go by block number. */
	WKL_ARRAY(int64_t) block_times;
	/** By start, once indexed. The merge delivers them as events of type WKL_LOSS_TYPE. */
	WKL_ARRAY(struct wkl_loss) losses;
	/** By CPU number. */
	WKL_ARRAY(struct wkl_cpu_extent) cpus;
	/** Times of the first and the last event; WKL_NO_TIME if there is none. */
	int64_t start, end;
	/** Samples that hardware or a filter dropped, at no known time. */
	uint64_t dropped_samples;
	/** The reader's account of the first damage in the file, as in an error; or NULL. */
	char *damage;
	/** If it has no switches: what it holds, and how to get them from its recorder; or NULL. */
	char *switch_advice;
	/** Whatever else the reader found odd. */
	GArray *diagnostics;
	/** Tracepoints cannot be decoded; a diagnostic says why. */
	bool missing_formats;
	/** Empty unless it combines several traces. */
	struct wkl_hosts hosts;
	/** What `wakeline record` added, or NULL. Among several traces, go by a type's `source`. */
	struct wkl_snapshot *snapshot;
	struct wkl_carried_names *names;
};

#define WKL_LOSS_TYPE 0

WKL_HOT unsigned wkl_event_host(const struct wkl_source *source, const struct wkl_event *event)
{
	return event->type == WKL_LOSS_TYPE ? ((const struct wkl_loss *)event->payload)->host
					    : source->types.items[event->type]->host;
}

/** Allocates @p size zeroed bytes that start with a source. It has the type WKL_LOSS_TYPE. */
void *wkl_source_new(size_t size, const struct wkl_source_ops *ops, const char *path);
void wkl_source_free(struct wkl_source *source);
WKL_DEFINE_AUTO(wkl_source)

/** Takes @p type, even on failure. Its index is the number of types before the call. */
struct wkl_error *wkl_source_add_type(struct wkl_source *source, struct wkl_event_type *type);

/**
 * Widens the extent of the trace, and of @p cpu unless that is WKL_NO_ID. Fails past WKL_MAX_CPUS.
 */
struct wkl_error *wkl_source_cover(struct wkl_source *source, int64_t cpu,
				   struct wkl_cpu_extent extent);

/**
 * A loss may start or end at WKL_NO_TIME, which stands for that end of the trace. This settles
 * such times and sorts the losses. The table of readers calls it when a reader has indexed.
 */
void wkl_source_finish_index(struct wkl_source *source);

/** Sets `damage`, unless it is set: the first fault is the one to tell. */
void wkl_source_note_damage(struct wkl_source *source, const char *format, ...) G_GNUC_PRINTF(2, 3);

void wkl_source_unsubscribe_all(struct wkl_source *source);
/** Subscribes to @p type, and with WKL_SUBSCRIBE_EVERYTHING to all its fields. */
void wkl_event_type_subscribe(struct wkl_event_type *type, unsigned subscription);

void wkl_event_buffer_clear(struct wkl_event_buffer *buffer);
/** Counts a record that a decoder leaves out. */
void wkl_event_buffer_skip(struct wkl_event_buffer *buffer, const char *format, ...)
	G_GNUC_PRINTF(2, 3);
