/**
 * @file
 * A Perfetto trace, as the parts of its reader share it.
 *
 * The file is a row of packets, each from one writer. Kernel events lie in bundles, which hold a
 * stretch of one CPU's events; one writer's bundles for one CPU are a stream. A bundle is a block.
 * Its compact switches do not name the thread that leaves, so the index keeps who was on the CPU.
 */
#pragma once

#include "base/file.h"
#include "base/map.h"
#include "base/pool.h"
#include "base/text.h"
#include "event/source.h"
#include "readers/perfetto/bundle.h"

/** The thread on a CPU, as it was at `since`. */
struct wkl_pft_occupant {
	int64_t since;
	/** WKL_NO_ID if it is not known. */
	int32_t tid;
	int32_t priority;
	char comm[WKL_PFT_COMM_SIZE];
	bool has_comm;
};

#define WKL_PFT_OCCUPANT(time, thread) \
	((struct wkl_pft_occupant){ .since = (time), .tid = (thread), .priority = WKL_NO_PRIORITY })

struct wkl_pft_block {
	/** Beyond the file's size, it counts on in the spool. */
	uint64_t offset;
	int64_t first;
	uint32_t size, stream;
	/** Its writer's `symbol_table` at the time. */
	uint32_t symbol_table;
	struct wkl_pft_occupant occupant;
};

/** One sequence of packets, in one recording. */
struct wkl_pft_writer {
	uint32_t recording;
	/** Tells its interned symbols from other writers', and from those that it has given up. */
	uint32_t symbol_table;
	/** How often packets of its own went missing. */
	uint32_t drops;
	bool has_packets, shows_start;
	/** Times of its first and last event, if it has any. */
	int64_t first, last;
};

struct wkl_pft_stream {
	uint32_t writer;
	int32_t cpu;
	struct wkl_cpu_extent extent;
	struct wkl_pft_occupant occupant;
	/** The writer's `drops` and the trace's `faults`, as of its last bundle. */
	uint32_t drops, faults;
	/** Events are missing after its last ones, for this reason. */
	bool has_gap;
	enum wkl_loss_kind gap;
	/** Likewise before its first ones. */
	bool lacks_start;
	enum wkl_loss_kind start_gap;
	bool has_switches;
	/** Its bundles say when the one before them ended. */
	bool is_chained;
	/** From `repeats_from` to `repeats_until`, it repeats the types that this writer has. */
	uint32_t original;
	int64_t repeats_from, repeats_until;
};

/** Files can be joined end to end. Each part is a recording. */
struct wkl_pft_recording {
	/** The service's buffers wrapped around; or they filled up, and took no more. */
	bool wrapped, filled;
	bool has_bundles;
	/** The service marked its start; and, after some bundles, its end. */
	bool marks_start, marks_end;
	/** No statistics have come since its last bundle. */
	bool lacks_statistics;
};

/** The service marks the end of a recording that it streams, and puts statistics after others. */
static inline bool wkl_pft_is_unfinished(const struct wkl_pft_recording *recording)
{
	return recording->marks_start && !recording->marks_end && recording->lacks_statistics;
}

/** Of those with one time, the earlier kind comes first. */
enum wkl_pft_task_change {
	WKL_PFT_NEW_PROCESS,
	WKL_PFT_NEW_THREAD,
	/** By sched_process_fork, which the model reads for itself. */
	WKL_PFT_FORKED,
	WKL_PFT_RENAMED,
	/** `ptid` has taken its leader's `tid`. */
	WKL_PFT_TOOK_OVER,
	WKL_PFT_LISTED_PROCESS,
	WKL_PFT_LISTED_THREAD,
};

/** Something that is learnt of a thread. It is also the payload of the reader's own records. */
struct wkl_pft_task {
	int64_t time;
	int32_t tid, pid, ptid;
	int16_t cpu;
	/** enum wkl_pft_task_change */
	uint8_t change;
	bool has_comm;
	/** It is about the thread that had the tid when the trace began. */
	bool from_start;
	char comm[31];
};

/** The letters are those of catalog.c. */
enum wkl_pft_kind {
	WKL_PFT_UNUSED,
	WKL_PFT_SIGNED = 'i',
	WKL_PFT_UNSIGNED = 'u',
	WKL_PFT_HEX = 'x',
	/** Perfetto turns a device's number into the form that stat() gives. */
	WKL_PFT_DEVICE = 'd',
	WKL_PFT_TEXT = 's',
	/** A function: the id of its interned name, or its address. */
	WKL_PFT_SYMBOL = 'k',
};

struct wkl_pft_slot {
	char *name;
	enum wkl_pft_kind kind;
};

#define WKL_PFT_MAX_FIELDS 128
#define WKL_PFT_SLOT_SIZE 8

/** A tracepoint's payload has a value for each slot, then a guard for each, then the texts. */
struct wkl_pft_layout {
	/** By the field's number less one; for a generic event, in order. */
	WKL_ARRAY(struct wkl_pft_slot) slots;
	size_t symbol_count;
	/** Nothing describes its fields, so they are learnt from the events. */
	bool is_open;
	/** It has fields past WKL_PFT_MAX_FIELDS. */
	bool is_cut;
};

struct wkl_pft_skipped {
	uint32_t field;
	uint64_t count;
};

struct wkl_pft {
	struct wkl_source source;
	struct wkl_file file;
	/** The content of compressed packets. */
	struct wkl_file spool;
	/** Block n of the source is item n - `task_blocks`. */
	WKL_ARRAY(struct wkl_pft_block) blocks;
	size_t task_blocks;
	WKL_ARRAY(struct wkl_pft_recording) recordings;
	WKL_ARRAY(struct wkl_pft_writer) writers;
	WKL_ARRAY(struct wkl_pft_stream) streams;
	/** By time, once indexed. */
	WKL_ARRAY(struct wkl_pft_task) tasks;
	/** By type. */
	WKL_ARRAY(struct wkl_pft_layout) layouts;
	/** From an event's id, or the hash of a generic event's name, to its type. */
	struct wkl_map types_by_id, types_by_name;
	/** The pairs of a writer and a type that it has events of. */
	struct wkl_map written;
	/** From a table and an id to 1 + the index of a name. */
	struct wkl_map symbols;
	struct wkl_texts symbol_names;
	size_t longest_symbol;
	/** 0 where the trace has none. */
	uint16_t switch_type, waking_type, name_type, fork_type;
	bool is_export;

	/* What only opening needs. */
	struct wkl_map writer_places, stream_places, skipped_places;
	WKL_ARRAY(struct wkl_pft_skipped) skipped;
	uint32_t symbol_tables;
	/** How often the file was found damaged. */
	uint32_t faults;
	/** The machine that is read; the first other one that has bundles, and all their number. */
	uint32_t machine, other_machine;
	uint64_t other_bundles;
	uint64_t ftrace_clock;
	/** Boot time less ftrace's, as a bundle gives it; and the first snapshot's clocks. Or 0. */
	int64_t boot_offset, realtime, boottime, raw_time;
	const char *compression;
};

/** For a map: two numbers of 32 bits. */
static inline uint64_t wkl_pft_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static inline struct wkl_pft_recording *wkl_pft_latest_recording(const struct wkl_pft *pft)
{
	return &pft->recordings.items[pft->recordings.count - 1];
}

/** Adds the field for a member of a payload, which is a text if it has more than 64 bits. */
#define WKL_PFT_ADD_MEMBER(type, payload, member, its_guard)                           \
	wkl_event_type_add_field(                                                      \
		type, #member,                                                         \
		(struct wkl_field){ .offset = offsetof(struct payload, member),        \
				    .size = G_SIZEOF_MEMBER(struct payload, member),   \
				    .guard = (its_guard),                              \
				    .kind = G_SIZEOF_MEMBER(struct payload, member) <= \
							    sizeof(int64_t)            \
						    ? WKL_FIELD_INTEGER                \
						    : WKL_FIELD_TEXT,                  \
				    .is_signed = true })

/* packets.c */

/** Takes each packet in turn, to the metadata or to the index. */
struct wkl_error *wkl_pft_read_packets(struct wkl_pft *pft, struct wkl_pool *pool);
/** Notes damage that may have cost events of any CPU. */
void wkl_pft_note_fault(struct wkl_pft *pft, const char *what, uint64_t offset);

/* metadata.c */

/** Takes a field of a packet that is not a bundle. @p time is the packet's. */
struct wkl_error *wkl_pft_take_metadata(struct wkl_pft *pft, const struct wkl_pft_writer *writer,
					const struct wkl_wire_field *field, int64_t time);
/** Settles the clock, and the boot time less ftrace's. */
void wkl_pft_describe_clock(struct wkl_pft *pft);
/** Says what was skipped, and what to do if there are no switches. */
void wkl_pft_diagnose(struct wkl_pft *pft);

/* streams.c */

/** What a bundle shows of its stream. */
struct wkl_pft_survey {
	/** Times; `first` is above `last` if it has no events. */
	int64_t first, last, first_switch, previous_end, first_error;
	/** The thread on the CPU before its first switch, if an event shows it; after its last. */
	struct wkl_pft_occupant before, after;
	int32_t cpu;
	bool after_loss, is_chained, has_switches;
};

/** Adds a bundle to its stream, which gives @p block its `stream` and `occupant`. */
struct wkl_error *wkl_pft_extend_stream(struct wkl_pft *pft, uint32_t writer,
					const struct wkl_pft_survey *survey,
					struct wkl_pft_block *block);
/** Adds the losses before, between and after each CPU's streams, and finds those that repeat. */
struct wkl_error *wkl_pft_join_streams(struct wkl_pft *pft);

/* catalog.c */

/** The name of a tracepoint that Perfetto's schema has, and its fields after a space; or NULL. */
char *wkl_pft_look_up(uint32_t id);

/* types.c */

/** Finds the type of an event, or adds it, and learns what it can of its fields. */
struct wkl_error *wkl_pft_learn_type(struct wkl_pft *pft, uint32_t recording,
				     const struct wkl_pft_event *event, uint16_t *type);
/** The event's type, or 0 unless wkl_pft_learn_type() would learn nothing from it. */
uint16_t wkl_pft_settled_type(const struct wkl_pft *pft, uint32_t recording,
			      const struct wkl_pft_event *event);
struct wkl_error *wkl_pft_take_descriptor(struct wkl_pft *pft, uint32_t recording,
					  struct wkl_cursor descriptor);
/** Gives the types their fields. */
struct wkl_error *wkl_pft_finish_types(struct wkl_pft *pft);
/** 0 if indexing did not meet it. */
uint16_t wkl_pft_type_of(const struct wkl_pft *pft, uint32_t recording,
			 const struct wkl_pft_event *event);
/** Fills in the payload, for any type but switches and wakings. False if memory ran out. */
bool wkl_pft_make_payload(const struct wkl_pft *pft, const struct wkl_pft_block *block,
			  const struct wkl_pft_event *plain, struct wkl_arena *arena,
			  struct wkl_event *event);
void wkl_pft_clear_layouts(struct wkl_pft *pft);

/* tasks.c */

/** Whether it may make or rename a thread, or change its tid. */
static inline bool wkl_pft_is_task_event(const struct wkl_pft_event *event)
{
	return event->id >= WKL_PFT_EVENT_NEW_TASK && event->id <= WKL_PFT_EVENT_FORK;
}

struct wkl_error *wkl_pft_take_task_event(struct wkl_pft *pft, int cpu,
					  const struct wkl_pft_event *event);
struct wkl_error *wkl_pft_take_process_tree(struct wkl_pft *pft, struct wkl_cursor tree,
					    int64_t time);
/** Sorts `tasks`, and makes the source's first blocks of them. */
struct wkl_error *wkl_pft_finish_tasks(struct wkl_pft *pft);
struct wkl_error *wkl_pft_decode_tasks(const struct wkl_pft *pft, size_t block,
				       struct wkl_event_buffer *buffer);

/* exported.c */

/** Adds the fields that an export's sched_waking has beyond the kernel's. */
bool wkl_pft_add_cause_fields(struct wkl_event_type *type);
/** For the events in @p buffer, which were decoded from @p bundle. */
struct wkl_error *wkl_pft_restore_exported(const struct wkl_pft *pft, struct wkl_cursor bundle,
					   struct wkl_event_buffer *buffer);

/* decode.c */

struct wkl_error *wkl_pft_decode_bundle(const struct wkl_pft *pft,
					const struct wkl_pft_block *block,
					struct wkl_event_buffer *buffer);
