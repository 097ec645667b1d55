/* Records among the events that describe the recording. In pipe mode they replace the header. */

#include "readers/perf/record.h"

#define EVENT_UPDATE_NAME 2

static struct wkl_error *read_attr(struct wkl_perf *perf, struct wkl_cursor body)
{
	struct wkl_cursor peek = body;

	wkl_cursor_u32(&peek); // type

	struct wkl_cursor attr =
		wkl_cursor_split(&body, wkl_cursor_u32(&peek) ?: PERF_ATTR_SIZE_VER0);

	if (attr.overrun)
		return wkl_error_new(
			"an event's description is longer than its record; record it again");
	return wkl_perf_add_attr(perf, attr, body);
}

static struct wkl_error *read_id_index(struct wkl_perf *perf, struct wkl_cursor body)
{
	for (uint64_t left = wkl_cursor_u64(&body); left; left--) {
		uint64_t id = wkl_cursor_u64(&body), ring = wkl_cursor_u64(&body);
		uint64_t cpu = wkl_cursor_u64(&body);
		int32_t tid = (int32_t)wkl_cursor_u64(&body);
		const struct wkl_perf_attr *attr = wkl_perf_find_attr(perf, id);

		if (body.overrun)
			break;
		if (!attr)
			continue;
		if (!wkl_perf_attr_is_tracking(attr) && tid != WKL_NO_ID)
			perf->source.facts.per_task = true;
		if (cpu >= WKL_MAX_CPUS)
			continue;
		if (ring < WKL_MAX_CPUS)
			perf->ring_count = MAX(perf->ring_count, ring + 1);
		WKL_TRY_ALLOC(wkl_map_put(&perf->ids, id,
					  wkl_perf_id_value(attr - perf->attrs.items, (int)cpu)));
		if (attr->type == PERF_TYPE_TRACEPOINT || attr->context_switch) {
			WKL_TRY_ALLOC(wkl_array_extend(&perf->watched_cpus, cpu + 1));
			perf->watched_cpus.items[cpu] = true;
		}
	}
	perf->layout_version++;
	return NULL;
}

static void read_thread_map(struct wkl_perf *perf, struct wkl_cursor body)
{
	if (wkl_cursor_u64(&body) && (int32_t)wkl_cursor_u64(&body) > 0)
		perf->source.facts.per_task = true;
}

static void read_event_update(struct wkl_perf *perf, struct wkl_cursor body)
{
	uint64_t kind = wkl_cursor_u64(&body);
	struct wkl_perf_attr *attr = wkl_perf_find_attr(perf, wkl_cursor_u64(&body));
	const char *name = wkl_cursor_string(&body);

	if (kind == EVENT_UPDATE_NAME && attr && *name) {
		g_free(attr->name);
		attr->name = g_strdup(name);
	}
}

/* The kernel's nanoseconds are (ticks * multiplier) >> shift. */
static void read_time_conversion(struct wkl_perf *perf, struct wkl_cursor body)
{
	uint64_t shift = wkl_cursor_u64(&body), multiplier = wkl_cursor_u64(&body);

	if (multiplier && shift < 64)
		perf->clock_source_hz = 1e9 * (double)(UINT64_C(1) << shift) / (double)multiplier;
}

static struct wkl_error *read_simpleperf_ids(struct wkl_perf *perf, struct wkl_cursor body)
{
	for (uint64_t left = wkl_cursor_u64(&body); left && !body.overrun; left--) {
		uint64_t attr = wkl_cursor_u64(&body), id = wkl_cursor_u64(&body);

		if (!body.overrun && attr < perf->attrs.count)
			WKL_TRY_ALLOC(
				wkl_map_put(&perf->ids, id, wkl_perf_id_value(attr, WKL_NO_ID)));
	}
	perf->layout_version++;
	return NULL;
}

static struct wkl_error *read_tracing_data(struct wkl_perf *perf, struct wkl_cursor body)
{
	wkl_cursor_u32(&body); // its size
	// Newer versions of perf pad the record that precedes the data.
	if (!body.overrun &&
	    !wkl_tracing_data_recognise(body.base + body.offset, wkl_cursor_left(&body)))
		wkl_cursor_u32(&body);
	return wkl_perf_read_tracing_data(perf, wkl_cursor_split(&body, wkl_cursor_left(&body)));
}

static struct wkl_error *add_split_piece(struct wkl_perf *perf, struct wkl_cursor body)
{
	size_t held = perf->split_record.count;

	WKL_TRY_ALLOC(wkl_array_extend(&perf->split_record, held + body.size));
	if (body.size)
		memcpy(perf->split_record.items + held, body.base, body.size);
	return NULL;
}

/* Of the records that simpleperf splits, only the tracing data matters here. */
static struct wkl_error *end_split_record(struct wkl_perf *perf)
{
	struct wkl_cursor record =
		wkl_cursor_over(perf->split_record.items, perf->split_record.count, perf->swap);
	uint32_t type = wkl_cursor_u32(&record);

	wkl_cursor_u32(&record);
	perf->split_record.count = 0;
	if (type != WKL_SIMPLEPERF_TRACING_DATA && type != WKL_PERF_TRACING_DATA)
		return NULL;
	return read_tracing_data(perf, record);
}

struct wkl_error *wkl_perf_read_metadata(struct wkl_perf *perf, const uint8_t *record, size_t size)
{
	struct wkl_cursor body = wkl_cursor_over(record + WKL_PERF_HEADER_SIZE,
						 size - WKL_PERF_HEADER_SIZE, perf->swap);

	switch (wkl_perf_header(record, perf->swap).type) {
	case WKL_PERF_ATTR:
		// `perf stat record` repeats in the data what the header has said.
		return perf->is_pipe ? read_attr(perf, body) : NULL;
	case WKL_PERF_EVENT_TYPE:
		wkl_perf_read_event_type(perf, body);
		return NULL;
	case WKL_PERF_TRACING_DATA:
	case WKL_SIMPLEPERF_TRACING_DATA:
		return read_tracing_data(perf, body);
	case WKL_PERF_BUILD_ID:
		wkl_perf_read_build_ids(perf, wkl_cursor_over(record, size, perf->swap));
		return NULL;
	case WKL_PERF_TIME_CONV:
		read_time_conversion(perf, body);
		return NULL;
	case WKL_PERF_ID_INDEX:
		return read_id_index(perf, body);
	case WKL_PERF_THREAD_MAP:
		read_thread_map(perf, body);
		return NULL;
	case WKL_PERF_STAT_CONFIG:
		perf->is_stat = true;
		return NULL;
	case WKL_PERF_EVENT_UPDATE:
		read_event_update(perf, body);
		return NULL;
	case WKL_PERF_FEATURE: {
		uint64_t feature = wkl_cursor_u64(&body);

		return wkl_perf_read_feature(perf, feature,
					     wkl_cursor_split(&body, wkl_cursor_left(&body)));
	}
	case WKL_PERF_SCHEDSTAT_CPU:
		return perf->attrs.count ? NULL
					 : wkl_error_new("it holds the counts of 'perf sched stats "
							 "record', and no events; "
							 "read it with 'perf sched stats report', "
							 "or make a trace with 'wakeline record'");
	case WKL_SIMPLEPERF_SPLIT:
		return add_split_piece(perf, body);
	case WKL_SIMPLEPERF_SPLIT_END:
		return end_split_record(perf);
	case WKL_SIMPLEPERF_EVENT_ID:
		return read_simpleperf_ids(perf, body);
	default:
		return NULL;
	}
}
