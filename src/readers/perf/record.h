/**
 * @file
 * The parts of a record that both indexing and decoding read. These run for every record, so they
 * are inlined into loops that exist once for each byte order.
 */
#pragma once

#include "base/byte_order.h"
#include "readers/perf/perf.h"

#define WKL_PERF_HEADER_SIZE 8
/** Enough of any record to tell its length. */
#define WKL_PERF_PREFIX_SIZE 16
/** The kernel's record of the user frames that samples left out. */
#define WKL_PERF_CALLCHAIN_DEFERRED 22
/** In the `misc` of LOST_SAMPLES: it counts those that the user's BPF filter refused. */
#define WKL_PERF_DROPPED_BY_FILTER 0x8000
/** `perf record --off-cpu` ends with totals, whose times count up from this to sort last. */
#define WKL_PERF_TOTALS_TIME (~0ULL << 32)

/** Record types that the recorders define. */
enum {
	WKL_PERF_ATTR = 64,
	WKL_PERF_EVENT_TYPE = 65,
	WKL_PERF_TRACING_DATA = 66,
	WKL_PERF_BUILD_ID = 67,
	WKL_PERF_FINISHED_ROUND = 68,
	WKL_PERF_ID_INDEX = 69,
	WKL_PERF_AUXTRACE = 71,
	WKL_PERF_THREAD_MAP = 73,
	WKL_PERF_CPU_MAP = 74,
	WKL_PERF_STAT_CONFIG = 75,
	WKL_PERF_STAT = 76,
	WKL_PERF_STAT_ROUND = 77,
	WKL_PERF_EVENT_UPDATE = 78,
	WKL_PERF_TIME_CONV = 79,
	WKL_PERF_FEATURE = 80,
	WKL_PERF_COMPRESSED = 81,
	WKL_PERF_COMPRESSED2 = 83,
	WKL_PERF_SCHEDSTAT_CPU = 85,
	WKL_PERF_LAST_KNOWN = 86,
	WKL_SIMPLEPERF_FIRST = 32769,
	WKL_SIMPLEPERF_SPLIT = 32772,
	WKL_SIMPLEPERF_SPLIT_END = 32773,
	WKL_SIMPLEPERF_EVENT_ID = 32774,
	WKL_SIMPLEPERF_TRACING_DATA = 32777,
	WKL_SIMPLEPERF_LAST = 32800,
};

/*
 * How the records of names, forks, exits, maps, cgroups and symbols begin, as FIELD(kind, name).
 * Their event types are made from these lists, and so are the structures that give the places.
 */
#define WKL_PERF_COMM_FIELDS(FIELD) FIELD(i, pid) FIELD(i, tid) FIELD(s, comm)
#define WKL_PERF_FORK_FIELDS(FIELD) FIELD(i, pid) FIELD(i, ppid) FIELD(i, tid) FIELD(i, ptid)
#define WKL_PERF_MAP_FIELDS(FIELD) FIELD(i, pid) FIELD(i, tid) FIELD(x, addr) FIELD(x, len)
#define WKL_PERF_CGROUP_FIELDS(FIELD) FIELD(u, id) FIELD(s, path)
#define WKL_PERF_KSYMBOL_FIELDS(FIELD) \
	FIELD(x, addr) FIELD(i, len) FIELD(H, type) FIELD(h, flags) FIELD(s, name)

#define WKL_PERF_MEMBER(kind, name) WKL_PERF_KIND_##kind name;
#define WKL_PERF_KIND_h uint16_t
#define WKL_PERF_KIND_H uint16_t
#define WKL_PERF_KIND_i int32_t
#define WKL_PERF_KIND_u uint64_t
#define WKL_PERF_KIND_x uint64_t
#define WKL_PERF_KIND_s char
#define WKL_PERF_FIELDS_OF(record)                          \
	struct wkl_perf_##record##_fields {                 \
		WKL_PERF_##record##_FIELDS(WKL_PERF_MEMBER) \
	}

WKL_PERF_FIELDS_OF(COMM);
WKL_PERF_FIELDS_OF(FORK);
WKL_PERF_FIELDS_OF(MAP);
WKL_PERF_FIELDS_OF(CGROUP);
WKL_PERF_FIELDS_OF(KSYMBOL);

/** A field's place in its record, as in WKL_PERF_AT(FORK, ptid). */
#define WKL_PERF_AT(record, field) \
	(WKL_PERF_HEADER_SIZE + offsetof(struct wkl_perf_##record##_fields, field))
/** A time follows the fields. */
#define WKL_PERF_FORK_SIZE \
	(WKL_PERF_HEADER_SIZE + sizeof(struct wkl_perf_FORK_fields) + sizeof(uint64_t))

struct wkl_perf_header {
	uint32_t type;
	uint16_t misc, size;
};

WKL_HOT struct wkl_perf_header wkl_perf_header(const uint8_t *record, bool swap)
{
	return (struct wkl_perf_header){ wkl_load_u32(record, swap), wkl_load_u16(record + 4, swap),
					 wkl_load_u16(record + 6, swap) };
}

static inline void wkl_perf_store_header(uint8_t *record, struct wkl_perf_header header, bool swap)
{
	wkl_store_u32(record, header.type, swap);
	wkl_store_u16(record + 4, header.misc, swap);
	wkl_store_u16(record + 6, header.size, swap);
}

/** The size of what follows a TRACING_DATA record, which states it after its header. */
static inline uint64_t wkl_perf_tracing_data_size(const uint8_t *record, bool swap)
{
	return ((uint64_t)wkl_load_u32(record + WKL_PERF_HEADER_SIZE, swap) + 7) & ~7ULL;
}

/** How many events a LOST or LOST_SAMPLES record says were lost, capped so that sums are safe. */
static inline uint32_t wkl_perf_lost_count(const uint8_t *record, bool swap)
{
	struct wkl_perf_header header = wkl_perf_header(record, swap);
	struct wkl_cursor cursor = wkl_cursor_over(record, header.size, swap);
	size_t id_size = header.type == PERF_RECORD_LOST ? sizeof(uint64_t) : 0;

	if (header.type == PERF_RECORD_LOST_SAMPLES && header.misc & WKL_PERF_DROPPED_BY_FILTER)
		return 0;
	wkl_cursor_take(&cursor, WKL_PERF_HEADER_SIZE + id_size);

	uint64_t count = wkl_cursor_u64(&cursor);

	return MIN(count, UINT32_MAX);
}

/** Tells apart records of one kernel type that mean different things. */
WKL_HOT unsigned wkl_perf_variant(struct wkl_perf_header header)
{
	unsigned variant = header.type * 3;

	if (header.type == PERF_RECORD_COMM)
		return variant + !!(header.misc & PERF_RECORD_MISC_COMM_EXEC);
	if ((header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE) &&
	    (header.misc & PERF_RECORD_MISC_SWITCH_OUT))
		return variant + 1 + !!(header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	return variant;
}

/** Whose a kernel record is, and when and where it was written. */
struct wkl_perf_origin {
	const struct wkl_perf_attr *attr;
	int64_t time;
	int32_t cpu;
	/** The pid and the tid, or NULL. */
	const uint8_t *task;
};

WKL_HOT bool wkl_perf_finish_origin(struct wkl_perf_origin *origin, uint64_t time, uint32_t cpu)
{
	// The recorder gives these times to the records that it makes up.
	origin->time = time + 1 <= 1 ? WKL_NO_TIME : (int64_t)time;
	origin->cpu = (int32_t)cpu;
	return time + 1 <= WKL_MAX_TIME && cpu + 1 <= WKL_MAX_CPUS;
}

/** Finds a sample's attribute and what its id says. 0 if the file does not describe it. */
WKL_HOT uint32_t wkl_perf_sample_id(const struct wkl_perf *perf, const uint8_t *record, size_t size,
				    bool swap)
{
	uint32_t value = 0;

	if (perf->sample_id_at) {
		if (G_UNLIKELY(size < perf->sample_id_at + sizeof(uint64_t)))
			return 0;

		uint64_t id = wkl_load_u64(record + perf->sample_id_at, swap);

		value = wkl_map_get(&perf->ids, id);
		if (G_LIKELY(value) || (id && perf->attrs.count > 1))
			return value;
	}
	return perf->attrs.count ? wkl_perf_id_value(0, WKL_NO_ID) : 0;
}

/** False if the sample is too short, or its time or CPU is impossible. */
WKL_HOT bool wkl_perf_sample_origin(const struct wkl_perf *perf, uint32_t id, const uint8_t *record,
				    size_t size, bool swap, struct wkl_perf_origin *origin)
{
	const struct wkl_perf_attr *attr = wkl_perf_id_attr(perf, id);

	if (G_UNLIKELY(size < attr->fixed_end))
		return false;
	origin->attr = attr;
	origin->task = attr->tid_at ? record + attr->tid_at : NULL;
	return wkl_perf_finish_origin(
		origin, attr->time_at ? wkl_load_u64(record + attr->time_at, swap) : 0,
		attr->cpu_at ? wkl_load_u32(record + attr->cpu_at, swap)
			     : (uint32_t)wkl_perf_id_cpu(id));
}

/** Whether a sample whose time is impossible is one of those totals. */
static inline bool wkl_perf_is_total(const struct wkl_perf *perf, uint32_t id,
				     const uint8_t *record, size_t size)
{
	const struct wkl_perf_attr *attr = wkl_perf_id_attr(perf, id);

	return wkl_perf_attr_is_bpf_output(attr) && attr->time_at && size >= attr->fixed_end &&
	       wkl_load_u64(record + attr->time_at, perf->swap) >= WKL_PERF_TOTALS_TIME;
}

/** The id in the trailer of a kernel record that is no sample; the first attribute's if unknown. */
WKL_HOT uint32_t wkl_perf_trailer_id(const struct wkl_perf *perf, const uint8_t *record,
				     size_t size, bool swap)
{
	uint32_t value = 0;

	if (perf->trailer_id_at && size >= (size_t)WKL_PERF_HEADER_SIZE + perf->trailer_id_at)
		value = wkl_map_get(&perf->ids,
				    wkl_load_u64(record + size - perf->trailer_id_at, swap));
	return value ?: wkl_perf_id_value(0, WKL_NO_ID);
}

/** As wkl_perf_sample_origin(), for any other kernel record. */
WKL_HOT bool wkl_perf_trailer_origin(const struct wkl_perf *perf, const uint8_t *record,
				     size_t size, bool swap, struct wkl_perf_origin *origin)
{
	if (!perf->attrs.count)
		return false;

	uint32_t id = wkl_perf_trailer_id(perf, record, size, swap);
	const struct wkl_perf_attr *attr = wkl_perf_id_attr(perf, id);
	const uint8_t *end = record + size;

	if (size < (size_t)WKL_PERF_HEADER_SIZE + attr->trailer_size)
		return false;

	uint64_t time = attr->trailer_time_at ? wkl_load_u64(end - attr->trailer_time_at, swap) : 0;

	// The trailer of a made-up record is zeros, which do not mean CPU 0 or the idle task.
	origin->attr = attr;
	origin->task = time && attr->trailer_tid_at ? end - attr->trailer_tid_at : NULL;
	return wkl_perf_finish_origin(origin, time,
				      time && attr->trailer_cpu_at
					      ? wkl_load_u32(end - attr->trailer_cpu_at, swap)
					      : (uint32_t)wkl_perf_id_cpu(id));
}

/** False if the record does not fit the stream's description. It must be the kernel's. */
WKL_HOT bool wkl_perf_record_origin(const struct wkl_perf *perf, const uint8_t *record,
				    struct wkl_perf_header header, struct wkl_perf_origin *origin)
{
	if (G_UNLIKELY(header.type != PERF_RECORD_SAMPLE))
		return wkl_perf_trailer_origin(perf, record, header.size, perf->swap, origin);

	uint32_t id = wkl_perf_sample_id(perf, record, header.size, perf->swap);

	return id && wkl_perf_sample_origin(perf, id, record, header.size, perf->swap, origin);
}

WKL_HOT int32_t wkl_perf_origin_pid(const struct wkl_perf_origin *origin, bool swap)
{
	return origin->task ? (int32_t)wkl_load_u32(origin->task, swap) : WKL_NO_ID;
}

WKL_HOT int32_t wkl_perf_origin_tid(const struct wkl_perf_origin *origin, bool swap)
{
	return origin->task ? (int32_t)wkl_load_u32(origin->task + 4, swap) : WKL_NO_ID;
}
