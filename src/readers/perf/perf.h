/**
 * @file
 * The perf.data reader's state, shared by its parts.
 *
 * Records lie in streams: the file's data section, each file of a `--threads` folder, and the
 * decompressed form of any of those. Opening reads the header (header.c), indexes each stream
 * (index.c) and derives the event types (types.c). decode.c then serves the merge.
 */
#pragma once

#include "readers/perf/attr.h"
#include "readers/perf/deferred.h"
#include "readers/perf/id_table.h"
#include "readers/perf/stream.h"
#include "readers/perf/workload.h"
#include "readers/reader.h"
#include "readers/tracing_data.h"

/** Record types below this are the kernel's; each may have up to three variants by `misc`. */
#define WKL_PERF_KERNEL_TYPES 23
#define WKL_PERF_VARIANTS (WKL_PERF_KERNEL_TYPES * 3)
#define WKL_PERF_MAX_ATTRS 32767

struct wkl_perf_block {
	uint64_t offset;
	uint32_t size, stream;
};

/** Features that only the reader of counts looks into. */
enum wkl_perf_kept {
	WKL_PERF_KEPT_TOPOLOGY,
	WKL_PERF_KEPT_NODES,
	WKL_PERF_KEPT_CACHES,
	WKL_PERF_KEPT_FEATURES
};

struct wkl_perf {
	struct wkl_source source;
	bool swap, is_pipe, is_folder, is_compressed, is_simpleperf, is_stat;
	/** The recorder did not finish or the end is cut off, so any CPU may lack its end. */
	bool lacks_end;
	/** Some buffers were written backwards, so the file has their newest event first. */
	bool overwrites;
	uint32_t cpus_possible, cpus_online;
	GBytes *kept_features[WKL_PERF_KEPT_FEATURES];
	/** The number of ring buffers, if known. A folder has a file for each: this many without a
	 * gap. */
	uint32_t ring_count, ring_files;

	WKL_ARRAY(struct wkl_perf_attr) attrs;
	/** From an event id to its wkl_perf_id_value(). */
	struct wkl_map ids;
	/** Where the id is: from a sample's start, and back from other records' ends; or 0. */
	uint8_t sample_id_at, trailer_id_at;
	/** Grows with each change to the above, which outdates any index made before. */
	unsigned layout_version;
	struct wkl_perf_id_table id_table;
	/** The CPUs that have an event which shows scheduling, if the file tells. */
	WKL_ARRAY(bool) watched_cpus;
	struct wkl_tracing_data tracing;
	/** From a PMU's type to its name, or NULL. */
	GHashTable *pmus;
	/** The rate of the hardware counter behind the trace's clock, or 0. */
	double clock_source_hz;
	/** The pieces so far of a record that simpleperf split. */
	WKL_ARRAY(uint8_t) split_record;

	WKL_ARRAY(struct wkl_perf_stream) streams;
	struct wkl_zstd_contexts *zstd;
	WKL_ARRAY(struct wkl_perf_block) blocks;
	struct wkl_perf_workload workload;
	struct wkl_perf_deferred deferred;
	/** The time that the totals of `--off-cpu` are given. */
	int64_t totals_time;
	bool variant_seen[WKL_PERF_VARIANTS];
	/** 0 for a variant that is no event. */
	uint16_t variant_types[WKL_PERF_VARIANTS];
};

/** What an event id stands for: an attribute and, if known, a CPU. Never zero. */
static inline uint32_t wkl_perf_id_value(size_t attr, int cpu)
{
	return (uint32_t)(cpu + 1) << 16 | (attr + 1);
}

WKL_HOT struct wkl_perf_attr *wkl_perf_id_attr(const struct wkl_perf *perf, uint32_t value)
{
	return &perf->attrs.items[(value & 0xffff) - 1];
}

WKL_HOT int wkl_perf_id_cpu(uint32_t value)
{
	return (int)(value >> 16) - 1;
}

/** The attribute of an event id, or NULL. */
static inline struct wkl_perf_attr *wkl_perf_find_attr(const struct wkl_perf *perf, uint64_t id)
{
	uint32_t value = wkl_map_get(&perf->ids, id);

	return value ? wkl_perf_id_attr(perf, value) : NULL;
}

/* header.c */
bool wkl_perf_has_magic(const uint8_t *bytes, size_t size);
/** Reads all that precedes and follows the records of the first stream, and sets its bounds. */
struct wkl_error *wkl_perf_read_header(struct wkl_perf *perf);
/** Adds the attribute that fills @p attr, with the 64-bit ids that fill @p ids. */
struct wkl_error *wkl_perf_add_attr(struct wkl_perf *perf, struct wkl_cursor attr,
				    struct wkl_cursor ids);

/* features.c */
/** Empty if the file lacks it. */
struct wkl_cursor wkl_perf_kept_feature(const struct wkl_perf *perf, enum wkl_perf_kept which);
struct wkl_error *wkl_perf_read_feature(struct wkl_perf *perf, uint64_t feature,
					struct wkl_cursor content);
struct wkl_error *wkl_perf_read_tracing_data(struct wkl_perf *perf, struct wkl_cursor content);
/** Reads one or more build-id records, each with its header. */
void wkl_perf_read_build_ids(struct wkl_perf *perf, struct wkl_cursor records);
/** NULL if the file does not name the PMU of this type. */
const char *wkl_perf_pmu_name(const struct wkl_perf *perf, uint32_t type);
/** Reads one entry of the table in which perf named events before 3.4 or so. */
void wkl_perf_read_event_type(struct wkl_perf *perf, struct wkl_cursor entry);

/* metadata.c */
/** Takes in a record, with any payload that follows it, that describes the recording. */
struct wkl_error *wkl_perf_read_metadata(struct wkl_perf *perf, const uint8_t *record, size_t size);

/* index.c */
struct wkl_error *wkl_perf_index(struct wkl_perf *perf, struct wkl_pool *pool);

/* types.c */
struct wkl_error *wkl_perf_add_types(struct wkl_perf *perf, const struct wkl_source *formats_from);
/** The role of the events that `perf script` prints under this name. */
enum wkl_role wkl_perf_record_role(const char *name);

/* decode.c */
/** For a block that no longer holds the records that were indexed. */
struct wkl_error *wkl_perf_changed_error(void);
struct wkl_error *wkl_perf_prepare(struct wkl_source *source);
struct wkl_error *wkl_perf_decode(const struct wkl_source *source, size_t block,
				  struct wkl_event_buffer *buffer);

/* sample.c */
/**
 * Walks all of a sample's fields. Sets the event's payload and, as far as the attribute is
 * subscribed to, its sample. The fields overran the record if @p record says so afterwards.
 */
struct wkl_error *wkl_perf_read_sample(const struct wkl_perf *perf,
				       const struct wkl_perf_attr *attr, struct wkl_cursor *record,
				       struct wkl_values *scratch, struct wkl_event *event);
