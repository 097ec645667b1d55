#include "record/compress.h"

#include "readers/perf/header.h"
#include "readers/perf/record.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

/* perf unpacks each compressed record into a buffer of the size that the file states. */
#define CHUNK_SIZE WKL_PERF_MAX_FRAME_CONTENT
#define LEVEL 1
#define COMPRESSION_ZSTD 1

struct compression_feature {
	uint32_t version, type, level, ratio, buffer_size;
};

struct writer {
	const struct wkl_file *input;
	int fd;
	uint64_t size;
	uint8_t *chunk;
	ZSTD_CCtx *zstd;
	bool has_samples;
};

static void writer_clear(struct writer *writer)
{
	ZSTD_freeCCtx(writer->zstd);
	g_free(writer->chunk);
}

static struct wkl_error *put(struct writer *writer, const void *bytes, size_t size)
{
	int code = wkl_write_all(writer->fd, bytes, size);

	writer->size += size;
	return code ? wkl_error_errno(code, "cannot write") : NULL;
}

static struct wkl_error *copy(struct writer *writer, uint64_t from, uint64_t to)
{
	for (size_t size; from < to; from += size) {
		size = MIN(to - from, CHUNK_SIZE);
		WKL_TRY(wkl_file_read(writer->input, from, writer->chunk, size));
		WKL_TRY(put(writer, writer->chunk, size));
	}
	return NULL;
}

/*
 * Writes a frame of its own, which the reader unpacks on any thread. It takes one record, unless it
 * hardly shrinks. perf reads on from frame to frame, provided that each ends with a record.
 */
static struct wkl_error *put_compressed(struct writer *writer, const void *bytes, size_t size)
{
	struct {
		struct perf_event_header header;
		uint8_t payload[UINT16_MAX - 2 * sizeof(struct perf_event_header) + 1];
	} record;
	ZSTD_inBuffer input = { .src = bytes, .size = size };

	for (size_t left = 1; left || input.pos < size;) {
		ZSTD_outBuffer output = { .dst = record.payload, .size = sizeof(record.payload) };

		left = ZSTD_compressStream2(writer->zstd, &output, &input, ZSTD_e_end);
		if (ZSTD_isError(left))
			return wkl_error_new("zstd: %s", ZSTD_getErrorName(left));
		record.header =
			(struct perf_event_header){ .type = WKL_PERF_COMPRESSED,
						    .size = sizeof(record.header) + output.pos };
		WKL_TRY(output.pos ? put(writer, &record, record.header.size) : NULL);
	}
	return NULL;
}

/* As in perf's own files, its own records stay plain, and so do those from before the start. */
static bool is_to_be_compressed(struct writer *writer, const struct perf_event_header *header)
{
	writer->has_samples |= header->type == PERF_RECORD_SAMPLE;
	return writer->has_samples && header->type < WKL_PERF_ATTR;
}

/* Writes the whole records among the first @p size bytes of the chunk, and counts their bytes. */
static struct wkl_error *put_records(struct writer *writer, size_t size, size_t *taken)
{
	size_t start = 0, end = 0;
	bool compresses = false;

	for (struct perf_event_header header = { 0 };; end += header.size) {
		if (size - end >= sizeof(header))
			memcpy(&header, writer->chunk + end, sizeof(header));

		bool is_whole = header.size >= sizeof(header) && header.size <= size - end;

		if (is_whole && is_to_be_compressed(writer, &header) == compresses)
			continue;
		WKL_TRY((compresses ? put_compressed : put)(writer, writer->chunk + start,
							    end - start));
		if (!is_whole)
			break;
		start = end;
		compresses = !compresses;
	}
	*taken = end;
	return end ? NULL : wkl_error_new("a record has an impossible size");
}

static struct wkl_error *put_data(struct writer *writer, struct wkl_perf_section data)
{
	for (size_t taken = 0; data.size; data.offset += taken, data.size -= taken) {
		size_t size = MIN(data.size, CHUNK_SIZE);

		WKL_TRY(wkl_file_read(writer->input, data.offset, writer->chunk, size));
		WKL_TRY(put_records(writer, size, &taken));
	}
	return NULL;
}

/* The table gains an entry, whose section comes first: an addendum must stay last. */
static struct wkl_error *put_features(struct writer *writer, struct wkl_perf_file_header *header)
{
	uint64_t table_at = header->data.offset + header->data.size;
	size_t count = 0, place = __builtin_popcountl(header->features[0] &
						      ((1UL << WKL_PERF_FEATURE_COMPRESSED) - 1));
	struct wkl_perf_section table[CHAR_BIT * sizeof(header->features)];
	const struct compression_feature feature = {
		.type = COMPRESSION_ZSTD,
		.level = LEVEL,
		.ratio = header->data.size / MAX(writer->size - header->data.offset, 1),
		.buffer_size = 2 * CHUNK_SIZE,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(header->features); i++)
		count += __builtin_popcountl(header->features[i]);
	WKL_TRY(wkl_file_read(writer->input, table_at, table, count * sizeof(*table)));

	uint64_t old_start = table_at + count * sizeof(*table),
		 new_start = writer->size + (count + 1) * sizeof(*table);

	for (size_t i = 0; i < count; i++)
		table[i].offset += new_start + sizeof(feature) - old_start;
	memmove(table + place + 1, table + place, (count - place) * sizeof(*table));
	table[place] = (struct wkl_perf_section){ .offset = new_start, .size = sizeof(feature) };
	header->features[0] |= 1UL << WKL_PERF_FEATURE_COMPRESSED;
	header->data.size = writer->size - header->data.offset;
	WKL_TRY(put(writer, table, (count + 1) * sizeof(*table)));
	WKL_TRY(put(writer, &feature, sizeof(feature)));
	return copy(writer, old_start, writer->input->size);
}

struct wkl_error *wkl_compress_recording(const struct wkl_file *input, int output)
{
	WKL_AUTO_CLEAR(writer)
	struct writer writer = { .input = input,
				 .fd = output,
				 .chunk = wkl_try_malloc(CHUNK_SIZE),
				 .zstd = ZSTD_createCCtx() };
	struct wkl_perf_file_header header;

	WKL_TRY_ALLOC(writer.chunk && writer.zstd);
	ZSTD_CCtx_setParameter(writer.zstd, ZSTD_c_compressionLevel, LEVEL);
	WKL_TRY(wkl_file_read(input, 0, &header, sizeof(header)));
	if (header.size != sizeof(header) || header.attrs.offset > header.data.offset ||
	    header.features[0] >> WKL_PERF_FEATURE_COMPRESSED & 1)
		return wkl_error_new("perf laid it out in an unknown way");
	WKL_TRY(copy(&writer, 0, header.data.offset));
	WKL_TRY(put_data(&writer, header.data));
	WKL_TRY(put_features(&writer, &header));
	// It is about to replace the only other copy.
	if (pwrite(output, &header, sizeof(header), 0) != sizeof(header) || fsync(output))
		return wkl_error_errno(errno, "cannot write");
	return NULL;
}
