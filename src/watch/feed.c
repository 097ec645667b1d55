#include "watch/feed.h"

#include "base/number.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

/* perf stops recording one CPU after another, within about this time. */
#define STOPPING_TIME (250 * WKL_MILLISECOND)
/* It starts them likewise. A CPU whose first event comes later than this has been quiet. */
#define STARTING_TIME (2 * WKL_SECOND)
#define HOW_TO_FEED "pipe 'perf record -o -' into it"

struct wkl_error *wkl_memory_file_open(struct wkl_file *file)
{
	if (file->open)
		return NULL;
	file->fd = memfd_create("wakeline", MFD_CLOEXEC);
	file->open = file->fd >= 0;
	return file->open ? NULL : wkl_error_errno(errno, "cannot make a file in memory");
}

char *wkl_memory_file_path(const struct wkl_file *file)
{
	return g_strdup_printf("/proc/self/fd/%d", file->fd);
}

uint8_t *wkl_feed_room(struct wkl_feed *feed, size_t size)
{
	return wkl_array_reserve(&feed->input, feed->input.count + size)
		       ? feed->input.items + feed->input.count
		       : NULL;
}

static struct wkl_error *damage_error(const struct wkl_feed *feed)
{
	return wkl_error_new("the stream is damaged at offset %#" PRIx64,
			     feed->offset + feed->examined);
}

static struct wkl_error *read_magic(struct wkl_feed *feed)
{
	struct wkl_perf_file_header header = { 0 };

	if (!wkl_perf_has_magic(feed->input.items, feed->input.count))
		return wkl_error_new("it is not in perf's pipe format; " HOW_TO_FEED);
	memcpy(&header, feed->input.items, WKL_PERF_PIPE_HEADER_SIZE);
	feed->heading.swap = wkl_perf_is_swapped(&header);
	if (wkl_load_u64(&header.size, feed->heading.swap) != WKL_PERF_PIPE_HEADER_SIZE)
		return wkl_error_new("it is a perf.data file, whose description comes after its "
				     "events; give that to 'wakeline why', or " HOW_TO_FEED);
	feed->examined = WKL_PERF_PIPE_HEADER_SIZE;
	return NULL;
}

/* Sets the length of the next record, with any payload; to 0 if it has not all come. */
static struct wkl_error *measure(const struct wkl_feed *feed, size_t *length)
{
	const uint8_t *record = feed->input.items + feed->examined;
	size_t left = feed->input.count - feed->examined;

	*length = 0;
	if (left < WKL_PERF_HEADER_SIZE)
		return NULL;

	struct wkl_perf_header header = wkl_perf_header(record, feed->heading.swap);
	uint64_t whole = header.size;

	if (header.size < WKL_PERF_HEADER_SIZE || !header.type || header.type > UINT8_MAX)
		return damage_error(feed);
	if (header.type == WKL_PERF_COMPRESSED || header.type == WKL_PERF_COMPRESSED2)
		return wkl_error_new("the stream is compressed, which holds its latest events "
				     "back; leave out perf's -z");
	if (header.type == WKL_PERF_AUXTRACE)
		return wkl_error_new("the stream has a hardware trace, which cannot be cut into "
				     "stretches; leave that event out");
	if (header.type == WKL_PERF_TRACING_DATA && header.size <= left) {
		if (header.size < WKL_PERF_HEADER_SIZE + sizeof(uint32_t))
			return damage_error(feed);
		whole += wkl_perf_tracing_data_size(record, feed->heading.swap);
	}
	if (whole > feed->most_bytes)
		return damage_error(feed);
	*length = whole <= left ? whole : 0;
	return NULL;
}

static struct wkl_error *take_loss(struct wkl_feed *feed, const uint8_t *record,
				   struct wkl_perf_header header,
				   const struct wkl_perf_origin *origin)
{
	WKL_TRY_ALLOC(wkl_array_extend(&feed->ring.lanes, origin->cpu + 2) &&
		      wkl_array_reserve(&feed->losses, feed->losses.count + 1));

	struct wkl_feed_loss loss = {
		// With no CPU, the record before it may be of another buffer.
		.start = origin->cpu == WKL_NO_ID ? feed->rounds[1]
						  : feed->ring.lanes.items[origin->cpu + 1].latest,
		.end = origin->time,
		.cpu = origin->cpu,
		.count = wkl_perf_lost_count(record, feed->heading.swap),
		.record = g_bytes_new(record, header.size),
	};

	feed->losses.items[feed->losses.count++] = loss;
	feed->drops_told += loss.count;
	return NULL;
}

WKL_HOT struct wkl_error *take_event(struct wkl_feed *feed, const uint8_t *record, size_t size,
				     const struct wkl_perf_origin *origin)
{
	if (G_UNLIKELY(origin->time < feed->start))
		feed->start = origin->time;
	feed->newest = MAX(feed->newest, origin->time);
	feed->late += origin->time < feed->awaited;
	WKL_TRY_ALLOC(wkl_ring_add(&feed->ring, record, size, origin));
	return NULL;
}

static bool is_event(uint32_t type)
{
	return type == PERF_RECORD_SAMPLE || type == PERF_RECORD_LOST ||
	       type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE ||
	       type == WKL_PERF_CALLCHAIN_DEFERRED;
}

static struct wkl_error *take_record(struct wkl_feed *feed, const uint8_t *record)
{
	struct wkl_perf_header header = wkl_perf_header(record, feed->heading.swap);
	struct wkl_perf_origin origin;

	if (header.type == WKL_PERF_FINISHED_ROUND) {
		feed->rounds[1] = feed->rounds[0] ?: 1;
		feed->rounds[0] = feed->newest ?: 1;
	}
	if (header.type >= WKL_PERF_KERNEL_TYPES)
		return NULL;
	if (!wkl_perf_record_origin(feed->ring.perf, record, header, &origin))
		return is_event(header.type) ? damage_error(feed) : NULL;
	if (wkl_ledger_takes(header.type))
		WKL_TRY_ALLOC(wkl_ledger_add(feed->ledger, record, &origin));
	if (header.type == PERF_RECORD_LOST_SAMPLES && origin.time == WKL_NO_TIME)
		feed->drops_in_all += wkl_perf_lost_count(record, feed->heading.swap);
	if (!is_event(header.type))
		return NULL;
	if (origin.time == WKL_NO_TIME)
		return wkl_error_new("its events have no times; add -T to perf's options");
	if (header.type == PERF_RECORD_LOST)
		WKL_TRY(take_loss(feed, record, header, &origin));
	return take_event(feed, record, header.size, &origin);
}

/* Nearly all records are whole samples. This stops at the first that is not. */
static struct wkl_error *take_samples(struct wkl_feed *feed)
{
	const struct wkl_perf *perf = feed->ring.perf;
	const uint8_t *record = feed->input.items + feed->examined,
		      *end = feed->input.items + feed->input.count;

	while (end - record >= WKL_PERF_HEADER_SIZE) {
		struct wkl_perf_header header = wkl_perf_header(record, perf->swap);
		struct wkl_perf_origin origin;

		if (header.type != PERF_RECORD_SAMPLE || header.size > end - record ||
		    header.size < WKL_PERF_HEADER_SIZE ||
		    !wkl_perf_record_origin(perf, record, header, &origin) ||
		    origin.time == WKL_NO_TIME)
			break;
		WKL_TRY(take_event(feed, record, header.size, &origin));
		record += header.size;
	}
	feed->examined = record - feed->input.items;
	return NULL;
}

/* Has the reader make sense of all that precedes the first event. */
static struct wkl_error *describe(struct wkl_feed *feed)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
	WKL_AUTO(wkl_source) struct wkl_source *source = NULL;

	if (!feed->heading.attrs || !feed->heading.attrs->len)
		return wkl_error_new("its events come before any description; give it the stream "
				     "from its start");
	WKL_TRY(wkl_memory_file_open(&file));
	WKL_TRY(wkl_heading_put(&file, feed->input.items, feed->examined));

	struct wkl_reader_input input = { .path = "", .file = file, .pool = feed->pool };

	file.open = false;

	struct wkl_error *error = wkl_perf_reader.open(&input, &source);
	const struct wkl_perf *perf = (const struct wkl_perf *)source;

	wkl_reader_input_clear(&input);
	WKL_TRY(error);
	if (source->damage)
		return wkl_error_new("%s", source->damage);
	if (perf->overwrites)
		return wkl_error_new(
			"perf writes nothing until it ends; leave out its --overwrite");

	size_t cpus = perf->watched_cpus.count ?: perf->cpus_online;

	WKL_TRY_ALLOC(wkl_array_extend(&feed->ring.lanes, cpus + 1));
	for (size_t cpu = 0; cpu < cpus; cpu++)
		feed->ring.lanes.items[cpu + 1].is_recorded =
			!perf->watched_cpus.count || perf->watched_cpus.items[cpu];
	feed->ring.perf = perf;
	feed->ledger = wkl_ledger_new(perf);
	feed->description = g_steal_pointer(&source);
	feed->start = INT64_MAX;
	// The names and maps among it can be read only now.
	feed->examined = WKL_PERF_PIPE_HEADER_SIZE;
	return NULL;
}

static struct wkl_error *read_heading(struct wkl_feed *feed)
{
	for (size_t length;; feed->examined += length) {
		WKL_TRY(measure(feed, &length));
		if (!length)
			break;

		const uint8_t *record = feed->input.items + feed->examined;
		uint32_t type = wkl_load_u32(record, feed->heading.swap);

		if (is_event(type))
			return describe(feed);
		if (type >= WKL_PERF_ATTR)
			wkl_heading_add(&feed->heading, record, length);
	}
	if (feed->input.count > feed->most_bytes)
		return wkl_error_new("it has no event in all that --memory can hold");
	return NULL;
}

struct wkl_error *wkl_feed_take(struct wkl_feed *feed, size_t size)
{
	feed->input.count += size;
	if (!feed->description) {
		if (feed->input.count < WKL_PERF_PIPE_HEADER_SIZE)
			return NULL;
		WKL_TRY((feed->examined ? NULL : read_magic(feed)) ?: read_heading(feed));
		if (!feed->description)
			return NULL;
	}
	for (size_t length;; feed->examined += length) {
		WKL_TRY(take_samples(feed) ?: measure(feed, &length));
		if (!length)
			break;
		WKL_TRY(take_record(feed, feed->input.items + feed->examined));
	}
	feed->input.count -= feed->examined;
	memmove(feed->input.items, feed->input.items + feed->examined, feed->input.count);
	feed->offset += feed->examined;
	feed->examined = 0;
	return NULL;
}

struct wkl_error *wkl_feed_end(const struct wkl_feed *feed)
{
	if (!feed->newest)
		return wkl_error_new("%s; " HOW_TO_FEED, feed->input.count || feed->offset
								 ? "it ends before its first event"
								 : "it is empty");
	if (feed->input.count)
		return wkl_error_new(
			"the stream is cut short inside the record at offset %#" PRIx64,
			feed->offset);
	return NULL;
}

void wkl_feed_clear(struct wkl_feed *feed)
{
	WKL_FOR_EACH (loss, &feed->losses)
		g_bytes_unref(loss->record);
	wkl_array_clear(&feed->losses);
	wkl_array_clear(&feed->input);
	wkl_ring_clear(&feed->ring);
	wkl_heading_clear(&feed->heading);
	g_clear_pointer(&feed->ledger, wkl_ledger_free);
	g_clear_pointer(&feed->description, wkl_source_free);
}

int64_t wkl_feed_delivered(const struct wkl_feed *feed)
{
	int64_t time = feed->newest;

	// Records with no CPU come from several buffers, in no order.
	if (feed->ring.lanes.items[0].latest)
		return 0;
	WKL_FOR_EACH (lane, &feed->ring.lanes)
		if (lane->is_recorded || lane->latest)
			time = MIN(time, lane->latest);
	return time;
}

int64_t wkl_feed_polled(const struct wkl_feed *feed)
{
	return feed->rounds[1];
}

int64_t wkl_feed_all_started(const struct wkl_feed *feed)
{
	int64_t time = feed->start;

	WKL_FOR_EACH (lane, &feed->ring.lanes)
		time = MAX(time, lane->earliest);
	return feed->start + MIN(time - feed->start, STARTING_TIME);
}

int64_t wkl_feed_before_stopping(const struct wkl_feed *feed)
{
	return feed->newest - STOPPING_TIME;
}

size_t wkl_feed_size(const struct wkl_feed *feed)
{
	return feed->ring.size + wkl_ledger_size(feed->ledger);
}

void wkl_feed_forget(struct wkl_feed *feed, int64_t time)
{
	size_t left = 0;

	feed->tail = MAX(feed->tail, time);
	wkl_ring_forget(&feed->ring, feed->tail);
	wkl_ledger_settle(feed->ledger, feed->tail);
	WKL_FOR_EACH (loss, &feed->losses) {
		if (loss->end < feed->tail)
			g_bytes_unref(loss->record);
		else
			feed->losses.items[left++] = *loss;
	}
	feed->losses.count = left;
}

static struct wkl_error *put_records(void *file, const uint8_t *records, size_t size,
				     G_GNUC_UNUSED size_t count)
{
	return wkl_heading_put(file, records, size);
}

/* Its record comes as it ends, which is after the clip does. */
static void add_unfinished_loss(const struct wkl_feed *feed, const struct wkl_feed_loss *loss,
				int64_t end, GByteArray *records)
{
	size_t size;
	const uint8_t *record = g_bytes_get_data(loss->record, &size);
	const struct wkl_perf *perf = feed->ring.perf;
	const struct wkl_perf_attr *attr =
		wkl_perf_id_attr(perf, wkl_perf_trailer_id(perf, record, size, perf->swap));

	g_byte_array_append(records, record, size);
	wkl_store_u64(records->data + records->len - attr->trailer_time_at, end, perf->swap);
}

struct wkl_error *wkl_feed_write(const struct wkl_feed *feed, const struct wkl_feed_cut *cut,
				 struct wkl_file *file)
{
	const struct wkl_window window = cut->window;
	g_autoptr(GByteArray) records = g_byte_array_new();
	uint8_t round[WKL_PERF_HEADER_SIZE];

	wkl_ledger_write(feed->ledger, window.from, window.to, cut->detail, records);
	if (cut->earlier)
		g_byte_array_append(records, cut->earlier->data, cut->earlier->len);
	if (cut->snapshot)
		WKL_FOR_EACH (stuck, &cut->snapshot->stuck)
			if (stuck->state == 'D')
				wkl_ledger_write_name(feed->ledger, stuck->pid, stuck->tid,
						      stuck->name, records);
	WKL_TRY(wkl_heading_begin_file(&feed->heading, file));
	WKL_TRY(wkl_heading_put(file, records->data, records->len));
	WKL_FOR_EACH (lane, &feed->ring.lanes)
		WKL_TRY(wkl_ring_visit(&feed->ring, lane, window, put_records, file));
	g_byte_array_set_size(records, 0);
	WKL_FOR_EACH (loss, &feed->losses)
		if (loss->start < window.to && loss->end > window.to)
			add_unfinished_loss(feed, loss, window.to, records);
	// It is all one pass over the buffers, which perf sorts as a whole.
	wkl_perf_store_header(
		round,
		(struct wkl_perf_header){ .type = WKL_PERF_FINISHED_ROUND, .size = sizeof(round) },
		feed->heading.swap);
	g_byte_array_append(records, round, sizeof(round));
	WKL_TRY(wkl_heading_put(file, records->data, records->len));
	return wkl_heading_end_file(&feed->heading, file);
}
