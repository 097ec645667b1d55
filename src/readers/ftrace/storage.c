/* Sections and streams, as they are stored: plain, or compressed in pieces that unpack alone. */
#include "readers/ftrace/dat.h"

#include <inttypes.h>
#include <zlib.h>

#define SECTION_HEADER_SIZE 16
#define SECTION_COMPRESSED 1
/* The packed size and the plain size. */
#define PIECE_HEADER_SIZE 8
#define BLOCK_SIZE (64 * 1024)
/* trace-cmd packs 10 pages into a chunk. Every tracepoint's format together makes 2 MB. */
#define MAX_PIECE_SIZE (64 << 20)

/* False if the file lacks those bytes. */
static bool peek(const struct wkl_dat *dat, uint64_t offset, uint8_t *bytes, size_t size)
{
	struct wkl_error *error = wkl_file_read(&dat->file, offset, bytes, size);

	wkl_error_free(error);
	return !error;
}

bool wkl_dat_find_section(const struct wkl_dat *dat, uint64_t offset,
			  struct wkl_dat_section *section)
{
	uint8_t header[SECTION_HEADER_SIZE];

	if (!offset || !peek(dat, offset, header, sizeof(header)))
		return false;

	struct wkl_cursor cursor = wkl_cursor_over(header, sizeof(header), dat->tracing.swap);

	section->offset = offset + sizeof(header);
	section->id = wkl_cursor_u16(&cursor);
	section->compressed = wkl_cursor_u16(&cursor) & SECTION_COMPRESSED;
	wkl_cursor_u32(&cursor); // its description
	section->size = wkl_cursor_u64(&cursor);
	return true;
}

/* Unpacks pieces until one is damaged or @p room bytes are full, and counts the bytes. */
static struct wkl_error *unpack_pieces(const struct wkl_dat *dat, struct wkl_cursor pieces,
				       uint8_t *plain, size_t room, size_t *done)
{
	for (*done = 0; *done < room;) {
		uint32_t packed_size = wkl_cursor_u32(&pieces), size = wkl_cursor_u32(&pieces);
		const uint8_t *packed = wkl_cursor_take(&pieces, packed_size);
		size_t unpacked;

		if (!packed || size > room - *done)
			break;
		if (dat->compression == WKL_DAT_ZLIB) {
			uLongf inflated = size;
			int status = uncompress(plain + *done, &inflated, packed, packed_size);

			WKL_TRY_ALLOC(status != Z_MEM_ERROR);
			unpacked = status == Z_OK ? inflated : SIZE_MAX;
		} else {
			WKL_TRY(wkl_zstd_unpack_frame(dat->zstd, packed, packed_size, plain + *done,
						      size, &unpacked));
		}
		if (unpacked != size)
			break;
		*done += size;
	}
	return NULL;
}

struct wkl_error *wkl_dat_load_section(const struct wkl_dat *dat, struct wkl_dat_section section,
				       uint8_t **bytes, struct wkl_cursor *content)
{
	g_autofree uint8_t *stored = NULL;

	WKL_TRY(wkl_file_load(&dat->file, section.offset, section.size, &stored));

	struct wkl_cursor piece = wkl_cursor_over(stored, section.size, dat->tracing.swap);

	if (!section.compressed) {
		*content = piece;
		*bytes = g_steal_pointer(&stored);
		return NULL;
	}

	uint32_t size = section.size < PIECE_HEADER_SIZE ? UINT32_MAX
							 : wkl_load_u32(stored + 4, piece.swap);

	if (size <= MAX_PIECE_SIZE) {
		size_t unpacked;

		WKL_TRY_ALLOC(*bytes = wkl_try_malloc(size + 1));
		WKL_TRY(unpack_pieces(dat, piece, *bytes, size, &unpacked));
		*content = wkl_cursor_over(*bytes, unpacked, piece.swap);
		if (unpacked == size)
			return NULL;
	}
	return wkl_error_new("the compressed section at offset %#" PRIx64 " is damaged",
			     section.offset - SECTION_HEADER_SIZE);
}

static struct wkl_error *cut_plain_blocks(struct wkl_dat *dat, uint32_t number, uint32_t page_size)
{
	struct wkl_dat_stream *stream = &dat->streams.items[number];
	uint64_t held = dat->file.size - MIN(stream->offset, dat->file.size);
	uint32_t step = MAX(BLOCK_SIZE / page_size, 1) * page_size;

	stream->cut |= stream->size > held;
	stream->size = MIN(stream->size, held);
	for (uint64_t done = 0; done < stream->size; done += step) {
		uint32_t size = MIN(step, stream->size - done);
		struct wkl_dat_block block = { stream->offset + done, size, size, number };

		WKL_TRY_ALLOC(wkl_array_append(&dat->blocks, block));
	}
	return NULL;
}

/* A count of chunks, then the chunks. Versions differ on whether the size includes the count. */
static struct wkl_error *cut_packed_blocks(struct wkl_dat *dat, uint32_t number)
{
	struct wkl_dat_stream *stream = &dat->streams.items[number];
	struct wkl_dat_block *block = NULL;
	uint8_t header[PIECE_HEADER_SIZE];
	uint64_t offset = stream->offset + 4;
	bool swap = dat->tracing.swap;

	if (!stream->size)
		return NULL;

	uint32_t left = peek(dat, stream->offset, header, 4) ? wkl_load_u32(header, swap) : 1;

	for (; left && peek(dat, offset, header, sizeof(header)); left--) {
		uint32_t packed = wkl_load_u32(header, swap), size = wkl_load_u32(header + 4, swap);

		if (!packed || packed > MAX_PIECE_SIZE || size > MAX_PIECE_SIZE ||
		    !wkl_file_holds(&dat->file, offset + sizeof(header), packed))
			break;
		if (!block || MAX(block->size, block->stored_size) >= BLOCK_SIZE) {
			WKL_TRY_ALLOC(block = wkl_array_push(&dat->blocks));
			*block = (struct wkl_dat_block){ .offset = offset, .stream = number };
		}
		block->stored_size += sizeof(header) + packed;
		block->size += size;
		offset += sizeof(header) + packed;
	}
	stream->cut |= left > 0;
	stream->size = block ? offset - stream->offset : 0;
	return NULL;
}

struct wkl_error *wkl_dat_cut_blocks(struct wkl_dat *dat, uint32_t stream)
{
	const struct wkl_dat_instance *instance =
		&dat->instances.items[dat->streams.items[stream].instance];

	return instance->compressed ? cut_packed_blocks(dat, stream)
				    : cut_plain_blocks(dat, stream, instance->page_size);
}

struct wkl_error *wkl_dat_load_block(const struct wkl_dat *dat, const struct wkl_dat_block *block,
				     struct wkl_event_buffer *buffer)
{
	bool compressed =
		dat->instances.items[dat->streams.items[block->stream].instance].compressed;
	size_t stored_at = compressed ? block->size : 0;

	WKL_TRY_ALLOC(wkl_array_reserve(&buffer->bytes, stored_at + block->stored_size));

	uint8_t *bytes = buffer->bytes.items;
	struct wkl_cursor pieces =
		wkl_cursor_over(bytes + stored_at, block->stored_size, dat->tracing.swap);

	WKL_TRY(wkl_file_read(&dat->file, block->offset, bytes + stored_at, block->stored_size));
	buffer->bytes.count = block->size;
	return compressed ? unpack_pieces(dat, pieces, bytes, block->size, &buffer->bytes.count)
			  : NULL;
}

char *wkl_dat_load_text(const struct wkl_dat *dat, struct wkl_dat_section section)
{
	g_autofree uint8_t *bytes = NULL;
	struct wkl_cursor content = { 0 };

	wkl_error_free(wkl_dat_load_section(dat, section, &bytes, &content));

	struct wkl_cursor text = wkl_cursor_split(&content, wkl_cursor_u32(&content));
	size_t size = wkl_cursor_left(&text);

	if (!size)
		return g_strdup("");
	// In place, since kallsyms has megabytes. Its length made room for the NUL.
	memmove(bytes, wkl_cursor_take(&text, size), size);
	bytes[size] = 0;
	return (char *)g_steal_pointer(&bytes);
}
