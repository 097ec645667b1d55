#include "readers/perf/record.h"
#include "readers/spool.h"

#include <inttypes.h>

/* The payload that fills a COMPRESSED2 record; one whose size wrapped has another header there. */
#define FULL_PAYLOAD (UINT16_MAX - WKL_PERF_PREFIX_SIZE)

size_t wkl_perf_frame_content_size(const uint8_t *record, size_t size)
{
	const uint8_t *frame = record + WKL_PERF_HEADER_SIZE;
	size_t frame_size = size - WKL_PERF_HEADER_SIZE;
	// The codes for an unknown size and for an error are huge.
	unsigned long long content = ZSTD_getFrameContentSize(frame, frame_size);

	return content <= WKL_PERF_MAX_FRAME_CONTENT &&
			       ZSTD_findFrameCompressedSize(frame, frame_size) == frame_size
		       ? content
		       : 0;
}

static size_t frames_ending_before(const struct wkl_perf_stream *stream, uint64_t offset)
{
	return wkl_count_before(stream->frames.items, stream->frames.count, content_end, offset);
}

uint64_t wkl_perf_stream_frame_end(const struct wkl_perf_stream *stream, uint64_t offset)
{
	size_t place = frames_ending_before(stream, offset);

	return place < stream->frames.count ? stream->frames.items[place].content_end : stream->end;
}

static struct wkl_error *unpack_frame(const struct wkl_perf_stream *stream,
				      struct wkl_perf_span record, uint8_t *content, size_t size)
{
	g_autofree uint8_t *frame = NULL;
	size_t frame_size = record.size - WKL_PERF_HEADER_SIZE;
	size_t unpacked;

	WKL_TRY(wkl_file_load(&stream->file, record.offset + WKL_PERF_HEADER_SIZE, frame_size,
			      &frame));
	WKL_TRY(wkl_zstd_unpack_frame(stream->zstd, frame, frame_size, content, size, &unpacked));
	// Opening gives up on frames if one is damaged, so later this means a change.
	return unpacked == size ? NULL : wkl_perf_changed_error();
}

static struct wkl_error *read_frames(const struct wkl_perf_stream *stream, uint64_t offset,
				     uint8_t *bytes, size_t size)
{
	for (size_t i = frames_ending_before(stream, offset + 1), done = 0; done < size; i++) {
		const struct wkl_perf_compressed *frame = &stream->frames.items[i];
		uint64_t start = i ? frame[-1].content_end : 0;
		size_t content_size = frame->content_end - start, skipped = offset + done - start;
		size_t wanted = MIN(size - done, content_size - skipped);
		g_autofree uint8_t *whole = NULL;

		if (wanted < content_size)
			WKL_TRY_ALLOC(whole = wkl_try_malloc(content_size));
		WKL_TRY(unpack_frame(stream, frame->record, whole ?: bytes + done, content_size));
		if (whole)
			memcpy(bytes + done, whole + skipped, wanted);
		done += wanted;
	}
	return NULL;
}

struct wkl_error *wkl_perf_stream_read(const struct wkl_perf_stream *stream, uint64_t offset,
				       uint8_t *bytes, size_t size)
{
	return stream->frames.count ? read_frames(stream, offset, bytes, size)
				    : wkl_file_read(&stream->file, offset, bytes, size);
}

struct wkl_error *wkl_perf_stream_load(const struct wkl_perf_stream *stream,
				       struct wkl_perf_span span, uint8_t **bytes)
{
	WKL_TRY_ALLOC(*bytes = wkl_try_malloc(span.size + 1));
	(*bytes)[span.size] = '\0';
	return wkl_perf_stream_read(stream, span.offset, *bytes, span.size);
}

static struct wkl_error *feed_record(const struct wkl_file *file, struct wkl_perf_span span,
				     bool swap, struct wkl_zstd_unpacker *unpacker)
{
	g_autofree uint8_t *bytes = NULL;

	WKL_TRY(wkl_file_load(file, span.offset, span.size, &bytes));

	struct wkl_cursor record = wkl_cursor_over(bytes, span.size, swap);
	struct wkl_perf_header header =
		wkl_perf_header(wkl_cursor_take(&record, WKL_PERF_HEADER_SIZE), swap);

	if (header.type == WKL_PERF_COMPRESSED)
		return wkl_zstd_unpacker_feed(unpacker, bytes + record.offset,
					      wkl_cursor_left(&record));

	struct wkl_cursor payload = wkl_cursor_split(&record, wkl_cursor_u64(&record));

	while (!payload.overrun && wkl_cursor_left(&payload)) {
		struct wkl_cursor piece =
			wkl_cursor_split(&payload, MIN(wkl_cursor_left(&payload), FULL_PAYLOAD));

		WKL_TRY(wkl_zstd_unpacker_feed(unpacker, piece.base, piece.size));
		wkl_cursor_take(&payload, WKL_PERF_PREFIX_SIZE);
	}
	return NULL;
}

struct wkl_error *wkl_perf_stream_spool(struct wkl_perf_stream *stream, struct wkl_perf *perf,
					struct wkl_pool *pool)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file spool = { 0 };
	WKL_AUTO_CLEAR(wkl_spool_writer)
	struct wkl_spool_writer writer = { .spool = &spool, .pool = pool };
	WKL_AUTO_CLEAR(wkl_zstd_unpacker) struct wkl_zstd_unpacker unpacker = { .writer = &writer };

	WKL_TRY(wkl_file_open_spool(&spool));
	WKL_FOR_EACH (frame, &stream->frames) {
		WKL_TRY(feed_record(&stream->file, frame->record, perf->swap, &unpacker));
		if (!unpacker.fault)
			continue;
		perf->lacks_end = true;
		wkl_source_note_damage(
			&perf->source,
			"%s is damaged at offset %#" PRIx64
			" (zstd: %s), and the compressed events from there on are missing",
			stream->file_label, frame->record.offset, unpacker.fault);
		break;
	}
	WKL_TRY(wkl_spool_writer_finish(&writer));
	wkl_array_clear(&stream->frames);
	stream->file = spool;
	stream->end = spool.size;
	spool = (struct wkl_file){ 0 };
	return NULL;
}

void wkl_perf_stream_clear(struct wkl_perf_stream *stream)
{
	wkl_file_clear(&stream->file);
	wkl_array_clear(&stream->frames);
	g_free(stream->label);
}
