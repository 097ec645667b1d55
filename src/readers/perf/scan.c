#include "readers/perf/scan.h"

#include "readers/perf/record.h"

/* Fits in a core's own cache, and holds any kernel record. */
#define WINDOW_SIZE ((size_t)256 * 1024)
#define MAX_KERNEL_RECORD ((size_t)UINT16_MAX)
/* A block ends where time steps back, unless that would make it too small to be worth a job. */
#define MIN_BLOCK_SIZE ((size_t)16 * 1024)
/* Each CPU has one open, and with many CPUs larger ones would not stay in the cache. */
#define MAX_BLOCK_SIZE ((size_t)64 * 1024)
#define RECORDS_TO_TRUST 8

struct walk {
	struct wkl_perf_scan *scan;
	/** The block being built; it has no events while `earliest` is INT64_MAX. */
	uint64_t block_start, min_block_size, max_block_size;
	int64_t earliest, previous;
	/** The earliest times in this pass over the ring buffers and in the one before. */
	int64_t round_start, last_round_start;
	bool out_of_memory;
};

static void end_block(struct walk *walk, uint64_t end, uint64_t next_start)
{
	struct wkl_perf_timed_block block = { { walk->block_start, end - walk->block_start },
					      walk->earliest };

	if (walk->earliest != INT64_MAX)
		walk->out_of_memory |= !wkl_array_append(&walk->scan->blocks, block);
	walk->block_start = next_start;
	walk->earliest = INT64_MAX;
}

/* Events of equal time stay in one block, where the decoder can order them. */
WKL_HOT void add_to_block(struct walk *walk, uint64_t offset, int64_t time)
{
	if (G_UNLIKELY(offset - walk->block_start >=
		       (time < walk->previous ? walk->min_block_size : walk->max_block_size)) &&
	    (time != walk->previous || offset - walk->block_start >= 2 * MAX_BLOCK_SIZE))
		end_block(walk, offset, offset);
	walk->earliest = MIN(walk->earliest, time);
	walk->previous = time;
}

static struct wkl_perf_lane *find_lane(struct walk *walk, int cpu)
{
	if (wkl_array_extend(&walk->scan->lanes, cpu + 2))
		return &walk->scan->lanes.items[cpu + 1];
	walk->out_of_memory = true;
	return NULL;
}

static void start_lane(struct walk *walk, struct wkl_perf_origin origin)
{
	struct wkl_perf_lane *lane = find_lane(walk, origin.cpu);
	bool swap = walk->scan->perf->swap;

	if (!lane || origin.time == WKL_NO_TIME)
		return;
	lane->extent = (struct wkl_cpu_extent){
		.has_events = true,
		.first = origin.time,
		.last = MAX(origin.time, lane->extent.last),
		.pid = wkl_perf_origin_pid(&origin, swap),
		.tid = wkl_perf_origin_tid(&origin, swap),
	};
}

WKL_HOT void extend_lane(struct walk *walk, const struct wkl_perf_origin *origin)
{
	struct wkl_perf_scan *scan = walk->scan;
	size_t index = origin->cpu + 1;

	if (G_UNLIKELY(!index) && origin->time != WKL_NO_TIME)
		walk->round_start = MIN(walk->round_start, origin->time);
	if (G_LIKELY(index < scan->lanes.count)) {
		struct wkl_cpu_extent *extent = &scan->lanes.items[index].extent;

		if (G_LIKELY(extent->has_events && origin->time >= extent->first)) {
			extent->last = MAX(extent->last, origin->time);
			return;
		}
	}
	start_lane(walk, *origin);
}

static void note_lost(struct walk *walk, struct wkl_cursor body, uint32_t count,
		      const struct wkl_perf_origin *origin)
{
	uint32_t id = wkl_map_get(&walk->scan->perf->ids, wkl_cursor_u64(&body));
	int cpu = origin->cpu == WKL_NO_ID && id ? wkl_perf_id_cpu(id) : origin->cpu;
	struct wkl_perf_lane *lane = find_lane(walk, cpu);

	if (!lane)
		return;

	struct wkl_loss loss = { .end = origin->time, .count = count, .cpu = cpu };

	// With no CPU field, all we know is that this buffer was emptied in the round before.
	if (origin->cpu == WKL_NO_ID)
		loss.start = walk->last_round_start;
	else
		loss.start = lane->extent.has_events ? lane->extent.last : WKL_NO_TIME;
	lane->drops_told += loss.count;
	walk->out_of_memory |= !wkl_array_append(&walk->scan->losses, loss);
}

static void note_lost_samples(struct walk *walk, uint32_t count,
			      const struct wkl_perf_origin *origin)
{
	struct wkl_perf_lane *lane = find_lane(walk, origin->cpu);

	// Those with no time are perf's closing count of the drops that LOST records tell of.
	if (origin->time != WKL_NO_TIME)
		walk->scan->dropped_samples += count;
	else if (lane)
		lane->drops_in_all += count;
}

static void note_kernel_record(struct walk *walk, const uint8_t *record, uint64_t offset)
{
	const struct wkl_perf *perf = walk->scan->perf;
	struct wkl_perf_header header = wkl_perf_header(record, perf->swap);
	struct wkl_cursor body = wkl_cursor_over(record + WKL_PERF_HEADER_SIZE,
						 header.size - WKL_PERF_HEADER_SIZE, perf->swap);
	struct wkl_perf_workload_clue clue;
	struct wkl_perf_origin origin;

	if (header.type >= WKL_PERF_KERNEL_TYPES ||
	    !wkl_perf_trailer_origin(perf, record, header.size, perf->swap, &origin))
		return;
	if (header.type == PERF_RECORD_LOST) {
		note_lost(walk, body, wkl_perf_lost_count(record, perf->swap), &origin);
		return;
	}
	if (header.type == PERF_RECORD_LOST_SAMPLES)
		note_lost_samples(walk, wkl_perf_lost_count(record, perf->swap), &origin);
	if (header.type == PERF_RECORD_COMM &&
	    wkl_perf_read_workload_clue(body, header.misc & PERF_RECORD_MISC_COMM_EXEC, origin.time,
					&clue))
		walk->out_of_memory |= !wkl_array_append(&walk->scan->workload_clues, clue);
	walk->scan->variant_seen[wkl_perf_variant(header)] = true;
	walk->scan->latest_other = MAX(walk->scan->latest_other, origin.time);
	add_to_block(walk, offset, origin.time);

	bool bounds_run =
		header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE ||
		header.type == PERF_RECORD_EXIT ||
		(header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC);

	// Names and maps can be tracked long before the events are enabled, so they prove nothing.
	if (origin.attr->context_switch && bounds_run)
		extend_lane(walk, &origin);
}

/* With any payload that its size leaves out. Reads WKL_PERF_PREFIX_SIZE bytes. */
static uint64_t record_length(const uint8_t *record, bool swap)
{
	struct wkl_perf_header header = wkl_perf_header(record, swap);
	const uint8_t *body = record + WKL_PERF_HEADER_SIZE;
	// Kept from overflowing in the sums below; no stream is that long.
	uint64_t payload = MIN(wkl_load_u64(body, swap), UINT64_MAX / 4);

	if (header.type >= WKL_SIMPLEPERF_FIRST && header.type <= WKL_SIMPLEPERF_LAST)
		return (uint64_t)header.misc << 16 | header.size;
	// Some versions of perf let this size wrap around.
	if (header.type == WKL_PERF_COMPRESSED2)
		return MAX(header.size, WKL_PERF_PREFIX_SIZE + payload);
	if (header.size < WKL_PERF_HEADER_SIZE)
		return 0;
	if (header.type == WKL_PERF_AUXTRACE)
		return header.size + payload;
	// simpleperf once wrote this type with the data inside.
	if (header.type == WKL_PERF_TRACING_DATA && header.size <= WKL_PERF_PREFIX_SIZE)
		return header.size + wkl_perf_tracing_data_size(record, swap);
	return header.size;
}

static bool is_metadata(uint32_t type)
{
	switch (type) {
	case WKL_PERF_ATTR:
	case WKL_PERF_EVENT_TYPE:
	case WKL_PERF_TRACING_DATA:
	case WKL_PERF_BUILD_ID:
	case WKL_PERF_TIME_CONV:
	case WKL_PERF_ID_INDEX:
	case WKL_PERF_THREAD_MAP:
	case WKL_PERF_STAT_CONFIG:
	case WKL_PERF_EVENT_UPDATE:
	case WKL_PERF_FEATURE:
	case WKL_PERF_SCHEDSTAT_CPU:
	case WKL_SIMPLEPERF_SPLIT:
	case WKL_SIMPLEPERF_SPLIT_END:
	case WKL_SIMPLEPERF_EVENT_ID:
	case WKL_SIMPLEPERF_TRACING_DATA:
		return true;
	default:
		return false;
	}
}

static void note_recorder_record(struct walk *walk, const uint8_t *record,
				 struct wkl_perf_span span)
{
	struct wkl_perf_scan *scan = walk->scan;
	struct wkl_perf_header header = wkl_perf_header(record, scan->perf->swap);
	struct wkl_perf_found_frame frame = { .record = span };

	if (header.type == WKL_PERF_FINISHED_ROUND && walk->round_start != INT64_MAX) {
		walk->last_round_start = walk->round_start;
		walk->round_start = INT64_MAX;
	}
	if (is_metadata(header.type))
		walk->out_of_memory |= !wkl_array_append(&scan->metadata, span);
	if (header.type == WKL_PERF_COMPRESSED)
		frame.content_size = wkl_perf_frame_content_size(record, header.size);
	if (header.type == WKL_PERF_COMPRESSED || header.type == WKL_PERF_COMPRESSED2)
		walk->out_of_memory |= !wkl_array_append(&scan->compressed, frame);
	// The decoder steps by header sizes, and should not have to read bulk that it has no use
	// for.
	if (span.size != header.size ||
	    span.offset + span.size - walk->block_start > walk->max_block_size)
		end_block(walk, span.offset, span.offset + span.size);
}

/* Any record but a whole sample. Returns its length, or 0 if the scan must end here. */
static uint64_t note_other(struct walk *walk, const uint8_t *record, uint64_t offset)
{
	struct wkl_perf_scan *scan = walk->scan;
	struct wkl_perf_header header = wkl_perf_header(record, scan->perf->swap);
	uint64_t left = scan->stream->end - offset,
		 length = record_length(record, scan->perf->swap);
	bool is_record = header.type && header.type <= UINT16_MAX && length >= WKL_PERF_HEADER_SIZE;

	if (left < WKL_PERF_HEADER_SIZE || (is_record && length > left))
		scan->ending = WKL_PERF_SCAN_CUT;
	else if (!is_record)
		scan->ending = WKL_PERF_SCAN_DAMAGED;
	if (scan->ending != WKL_PERF_SCAN_COMPLETE || header.type == PERF_RECORD_SAMPLE)
		return 0;
	if (header.type < WKL_PERF_ATTR)
		note_kernel_record(walk, record, offset);
	else
		note_recorder_record(walk, record, (struct wkl_perf_span){ offset, length });
	return length;
}

/*
 * Steps over the samples that merely continue the run of the one at @p origin: on its CPU, in
 * order, and starting before @p limit. That is nearly all of them, and this loop stores nothing.
 */
WKL_HOT size_t skim_run(const struct wkl_perf *perf, const uint8_t *window, size_t at, size_t limit,
			size_t size, bool swap, struct wkl_perf_origin *origin)
{
	const struct wkl_perf_id_table table = perf->id_table;
	int64_t time = origin->time;
	int32_t cpu = origin->cpu;

	while (at < limit) {
		const uint8_t *record = window + at;
		struct wkl_perf_header header = wkl_perf_header(record, swap);
		struct wkl_perf_origin next;

		wkl_prefetch_ahead(record);
		if (header.type != PERF_RECORD_SAMPLE || header.size > size - at)
			break;
		if (G_LIKELY(wkl_perf_id_table_find(&table, record, header.size, swap))) {
			next.time = (int64_t)wkl_load_u64(record + table.time_at, swap);
			next.cpu = (int32_t)wkl_load_u32(record + table.cpu_at, swap);
		} else {
			uint32_t id = wkl_perf_sample_id(perf, record, header.size, swap);

			if (!id ||
			    !wkl_perf_sample_origin(perf, id, record, header.size, swap, &next))
				break;
		}
		if (next.cpu != cpu || next.time < time || next.time >= WKL_MAX_TIME)
			break;
		time = next.time;
		at += header.size;
	}
	origin->time = time;
	return at;
}

/* Walks the records that start in the first @p starts of @p size bytes. False to end the scan. */
WKL_HOT bool walk_window(struct walk *walk, const uint8_t *window, size_t starts, size_t size,
			 bool swap)
{
	struct wkl_perf_scan *scan = walk->scan;
	const struct wkl_perf *perf = scan->perf;
	uint64_t base = scan->end, at = 0, length = 1;
	bool take_samples = !scan->stop_at_sample;

	while (at < starts) {
		const uint8_t *record = window + at;
		struct wkl_perf_header header = wkl_perf_header(record, swap);
		struct wkl_perf_origin origin;
		bool is_whole = header.size <= size - at;

		if (G_UNLIKELY(!is_whole) && base + size != scan->stream->end)
			break; // the next window will hold it
		if (G_UNLIKELY(header.type != PERF_RECORD_SAMPLE ||
			       header.size < WKL_PERF_HEADER_SIZE || !is_whole || !take_samples)) {
			if (!(length = note_other(walk, record, base + at)))
				break;
			at += length;
			continue;
		}

		uint32_t id = wkl_perf_sample_id(perf, record, header.size, swap);

		if (G_LIKELY(id && wkl_perf_sample_origin(perf, id, record, header.size, swap,
							  &origin))) {
			add_to_block(walk, base + at, origin.time);
			extend_lane(walk, &origin);
			at += header.size;
			if (origin.time == WKL_NO_TIME)
				continue;
			at = skim_run(perf, window, at,
				      MIN(starts, walk->block_start + walk->max_block_size - base),
				      size, swap, &origin);
			walk->previous = origin.time;
			extend_lane(walk, &origin);
			continue;
		}
		if (id && wkl_perf_is_total(perf, id, record, header.size)) {
			add_to_block(walk, base + at, WKL_MAX_TIME);
			at += header.size;
			continue;
		}
		scan->bad_sample_size = header.size;
		if (scan->stop_at_bad_sample) {
			scan->ending = WKL_PERF_SCAN_BAD_SAMPLE;
			length = 0;
			break;
		}
		at += header.size;
	}
	scan->end = base + at;
	return length;
}

/* Reads a window at @p offset, zero-padded so that any record's prefix can be read. */
static struct wkl_error *read_window(const struct wkl_perf_stream *stream, uint64_t offset,
				     uint8_t *window, size_t *size)
{
	*size = MIN(*size, stream->end - offset);
	memset(window + *size, 0, WKL_PERF_PREFIX_SIZE);
	return wkl_perf_stream_read(stream, offset, window, *size);
}

/* Unpacking part of a frame costs as much as all of it, so a window ends where a frame does. */
static size_t window_size(const struct wkl_perf_stream *stream, uint64_t offset)
{
	const size_t least = MAX_KERNEL_RECORD + WKL_PERF_PREFIX_SIZE;

	G_STATIC_ASSERT(MAX_KERNEL_RECORD + WKL_PERF_PREFIX_SIZE + WKL_PERF_MAX_FRAME_CONTENT <=
			WINDOW_SIZE);
	return stream->frames.count ? wkl_perf_stream_frame_end(stream, offset + least) - offset
				    : WINDOW_SIZE;
}

void wkl_perf_scan_run(struct wkl_perf_scan *scan)
{
	g_autofree uint8_t *window = g_malloc(WINDOW_SIZE + WKL_PERF_PREFIX_SIZE);
	// For the same reason, each window of frames is one block.
	bool has_frames = scan->stream->frames.count, more = true;
	struct walk walk = { .scan = scan,
			     .block_start = scan->start,
			     .min_block_size = has_frames ? WINDOW_SIZE : MIN_BLOCK_SIZE,
			     .max_block_size = has_frames ? WINDOW_SIZE : MAX_BLOCK_SIZE,
			     .earliest = INT64_MAX,
			     .previous = WKL_NO_TIME,
			     .round_start = INT64_MAX,
			     .last_round_start = WKL_NO_TIME };

	for (scan->end = scan->start; more && scan->end < scan->limit;) {
		size_t size = window_size(scan->stream, scan->end);

		if ((scan->error = read_window(scan->stream, scan->end, window, &size)))
			return;

		bool is_last = scan->end + size == scan->stream->end;
		size_t starts =
			MIN(size - (is_last ? 0 : WKL_PERF_PREFIX_SIZE), scan->limit - scan->end);

		more = scan->perf->swap ? walk_window(&walk, window, starts, size, true)
					: walk_window(&walk, window, starts, size, false);
		if (has_frames)
			end_block(&walk, scan->end, scan->end);
	}
	end_block(&walk, scan->end, scan->end);
	if (walk.out_of_memory)
		scan->error = wkl_error_no_memory();
}

void wkl_perf_scan_clear(struct wkl_perf_scan *scan)
{
	wkl_error_free(scan->error);
	wkl_array_clear(&scan->blocks);
	wkl_array_clear(&scan->metadata);
	wkl_array_clear(&scan->compressed);
	wkl_array_clear(&scan->losses);
	wkl_array_clear(&scan->lanes);
	wkl_array_clear(&scan->workload_clues);
	*scan = (struct wkl_perf_scan){ 0 };
}

static bool looks_like_record(const struct wkl_perf *perf, const uint8_t *record, size_t available)
{
	struct wkl_perf_header header = wkl_perf_header(record, perf->swap);
	struct wkl_perf_origin origin;

	if (header.type == PERF_RECORD_SAMPLE && header.size <= available) {
		uint32_t id = wkl_perf_sample_id(perf, record, header.size, perf->swap);

		return id && (wkl_perf_sample_origin(perf, id, record, header.size, perf->swap,
						     &origin) ||
			      wkl_perf_is_total(perf, id, record, header.size));
	}
	if (header.type < WKL_PERF_KERNEL_TYPES)
		return header.type && header.size % sizeof(uint64_t) == 0;
	return (header.type >= WKL_PERF_ATTR && header.type <= WKL_PERF_LAST_KNOWN &&
		!header.misc) ||
	       (header.type >= WKL_SIMPLEPERF_FIRST && header.type <= WKL_SIMPLEPERF_LAST &&
		perf->is_simpleperf);
}

/* Whether a chain of plausible records starts at @p at. Leaving the window ends the chain early. */
static bool starts_chain(const struct wkl_perf *perf, const uint8_t *window, size_t at, size_t size,
			 bool ends_stream)
{
	for (int count = 0; count < RECORDS_TO_TRUST; count++) {
		if (size - at < WKL_PERF_HEADER_SIZE)
			return count > ends_stream || (count && at == size);
		if (!looks_like_record(perf, window + at, size - at))
			return false;

		uint64_t length = record_length(window + at, perf->swap);

		if (length < WKL_PERF_HEADER_SIZE)
			return false;
		if (length > size - at)
			return count > 1;
		at += length;
	}
	return true;
}

struct wkl_error *wkl_perf_find_record(const struct wkl_perf *perf,
				       const struct wkl_perf_stream *stream, uint64_t offset,
				       uint64_t limit, uint64_t *found)
{
	g_autofree uint8_t *window = g_malloc(WINDOW_SIZE + WKL_PERF_PREFIX_SIZE);

	for (; offset < limit; offset += MAX_KERNEL_RECORD) {
		size_t size = WINDOW_SIZE;

		WKL_TRY(read_window(stream, offset, window, &size));
		for (size_t at = 0; at < MIN(MAX_KERNEL_RECORD, limit - offset); at++) {
			if (starts_chain(perf, window, at, size, offset + size == stream->end)) {
				*found = offset + at;
				return NULL;
			}
		}
	}
	*found = limit;
	return NULL;
}
