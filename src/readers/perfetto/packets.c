/*
 * Walks the file's packets, and those inside compressed ones, in order. Whenever it has read a new
 * window, workers first survey the bundles in it and unpack its compressed packets. That work is
 * only ever a head start: the walk does whatever is left undone.
 */

#include "readers/perfetto/survey.h"
#include "readers/spool.h"
#include "readers/zstd_frames.h"

#include <inttypes.h>
#include <zlib.h>

#define PIECE_SIZE ((size_t)128 * 1024)
#define WINDOW_SIZE_PER_THREAD ((size_t)256 * 1024)
/* A smaller packet is not worth handing to a worker. */
#define MIN_PREPARED_SIZE 256
/* Bounds the memory that a window's unpacked content takes. */
#define MAX_PREPARED_EXPANSION 16
/* A packet's tag and length. */
#define MAX_HEADER_SIZE 11
/* The service ends a packet with these bytes every few seconds. */
#define SYNC_MARKER "\x82\x47\x7a\x76\xb2\x8d\x42\xba\x81\xdc\x33\x32\x6d\x57\xa0\x79"
#define SYNC_MARKER_SIZE (sizeof(SYNC_MARKER) - 1)

/* A packet, and what has been done for it in advance. */
struct prepared {
	struct wkl_cursor packet;
	struct wkl_pft_findings findings;
	/** NULL unless it is compressed, and sound. */
	uint8_t *content;
	size_t content_size;
};

static void prepared_clear(struct prepared *prepared)
{
	wkl_array_clear(&prepared->findings.lessons);
	g_clear_pointer(&prepared->content, g_free);
}

/* The part of a file that was read last. */
struct window {
	struct wkl_pft *pft;
	const struct wkl_file *file;
	struct wkl_pool *pool;
	struct wkl_zstd_contexts *zstd;
	WKL_ARRAY(uint8_t) bytes;
	uint64_t offset;
	/** For the spool: where the packet that is being read from it lies in the file. */
	uint64_t packed_at;
	bool is_prepared;
	/** In order. The walk has taken the first `taken`. */
	WKL_ARRAY(struct prepared) packets;
	size_t taken;
};

static void forget_packets(struct window *window)
{
	WKL_FOR_EACH (prepared, &window->packets)
		prepared_clear(prepared);
	window->packets.count = window->taken = 0;
	window->is_prepared = false;
}

static void window_clear(struct window *window)
{
	forget_packets(window);
	wkl_array_clear(&window->packets);
	wkl_array_clear(&window->bytes);
}

/* Gives @p size bytes, or as many as the file has. */
static struct wkl_error *look(struct window *window, uint64_t offset, uint64_t size,
			      struct wkl_cursor *view)
{
	uint64_t left = window->file->size - offset;

	size = MIN(size, left);
	if (offset < window->offset || offset + size > window->offset + window->bytes.count) {
		size_t usual = WINDOW_SIZE_PER_THREAD * wkl_pool_threads(window->pool);

		forget_packets(window);
		window->offset = offset;
		// A survey of types that are not yet known leaves most of the work to the walk.
		window->bytes.count = MIN(MAX(size, offset ? usual : PIECE_SIZE), left);
		WKL_TRY_ALLOC(wkl_array_reserve(&window->bytes, window->bytes.count));
		WKL_TRY(wkl_file_read(window->file, offset, window->bytes.items,
				      window->bytes.count));
	}
	*view = wkl_cursor_over(window->bytes.items + (offset - window->offset), size, false);
	return NULL;
}

void wkl_pft_note_fault(struct wkl_pft *pft, const char *what, uint64_t offset)
{
	pft->faults++;
	if (offset <= pft->file.size)
		wkl_source_note_damage(&pft->source, "%s at offset %#" PRIx64, what, offset);
	else
		wkl_source_note_damage(&pft->source, "%s inside a compressed packet", what);
}

/* The fields that say whose a packet is, and what came before it. */
struct envelope {
	int64_t time;
	uint32_t sequence, machine;
	bool after_drop, is_first, clears_state, has_config;
	struct wkl_wire_field bundle, compressed;
};

static bool read_envelope(struct wkl_cursor packet, struct envelope *envelope)
{
	*envelope = (struct envelope){ 0 };
	WKL_FOR_EACH_FIELD (field, packet) {
		if (field.number == WKL_PFT_PACKET_BUNDLE)
			envelope->bundle = field;
		else if (field.number == WKL_PFT_PACKET_TIME)
			envelope->time = (int64_t)MIN(field.value, WKL_MAX_TIME);
		else if (field.number == WKL_PFT_PACKET_SEQUENCE)
			envelope->sequence = field.value;
		else if (field.number == WKL_PFT_PACKET_MACHINE)
			envelope->machine = field.value;
		else if (field.number == WKL_PFT_PACKET_AFTER_DROP)
			envelope->after_drop = field.value;
		else if (field.number == WKL_PFT_PACKET_IS_FIRST)
			envelope->is_first = field.value;
		else if (field.number == WKL_PFT_PACKET_FLAGS ||
			 field.number == WKL_PFT_PACKET_STATE_CLEARED)
			envelope->clears_state |= field.value & WKL_PFT_FLAG_STATE_CLEARED;
		else if (field.number == WKL_PFT_PACKET_DEFLATED ||
			 field.number == WKL_PFT_PACKET_ZSTD)
			envelope->compressed = field;
		envelope->has_config |= field.number == WKL_PFT_PACKET_CONFIG;
	}
	return !packet.overrun;
}

static void unpack_in_memory(const struct window *window, const struct wkl_wire_field *compressed,
			     struct prepared *prepared)
{
	struct wkl_cursor packed = compressed->bytes;
	uLongf room = packed.size * MAX_PREPARED_EXPANSION;
	g_autofree uint8_t *content = wkl_try_malloc(room);
	size_t size = SIZE_MAX;

	if (!content)
		return;
	if (compressed->number == WKL_PFT_PACKET_ZSTD)
		wkl_error_free(wkl_zstd_unpack_frame(window->zstd, packed.base, packed.size,
						     content, room, &size));
	else if (uncompress(content, &room, packed.base, packed.size) == Z_OK)
		size = room;
	if (size != SIZE_MAX) {
		prepared->content = g_steal_pointer(&content);
		prepared->content_size = size;
	}
}

static void prepare_packet(void *context, size_t index)
{
	const struct window *window = context;
	struct prepared *prepared = &window->packets.items[index];
	struct envelope envelope;

	if (!read_envelope(prepared->packet, &envelope))
		return;
	if (envelope.compressed.number && window->file == &window->pft->file)
		unpack_in_memory(window, &envelope.compressed, prepared);
	else if (envelope.bundle.bytes.size && envelope.machine == window->pft->machine)
		wkl_pft_survey_bundle(window->pft, envelope.bundle.bytes, &prepared->findings);
}

/* Prepares @p packet, and the whole ones that follow it in the window. */
static struct wkl_error *prepare_from(struct window *window, struct wkl_cursor packet)
{
	struct wkl_cursor rest = wkl_cursor_over(window->bytes.items, window->bytes.count, false);

	rest.offset = packet.base + packet.size - rest.base;
	while (!packet.overrun) {
		if (packet.size >= MIN_PREPARED_SIZE)
			WKL_TRY_ALLOC(wkl_array_append(&window->packets,
						       (struct prepared){ .packet = packet }));
		rest.overrun |= wkl_cursor_u8(&rest) != WKL_WIRE_TAG(WKL_PFT_PACKET, BYTES);
		packet = wkl_cursor_split(&rest, wkl_wire_varint(&rest));
	}
	wkl_pool_for_each(window->pool, window->packets.count, prepare_packet, window);
	window->is_prepared = true;
	return NULL;
}

/* Moves into @p prepared whatever has been done for @p packet, which lies in the window. */
static struct wkl_error *take_prepared(struct window *window, struct wkl_cursor packet,
				       struct prepared *prepared)
{
	if (!window->is_prepared)
		WKL_TRY(prepare_from(window, packet));
	for (; window->taken < window->packets.count; window->taken++) {
		struct prepared *next = &window->packets.items[window->taken];

		if (next->packet.base > packet.base)
			break;
		if (next->packet.base == packet.base && next->packet.size == packet.size) {
			*prepared = *next;
			*next = (struct prepared){ 0 };
		}
	}
	return NULL;
}

static struct wkl_pft_writer *find_writer(struct wkl_pft *pft, const struct envelope *envelope)
{
	uint32_t recording = pft->recordings.count - 1;
	struct wkl_pft_writer *writer = wkl_find_or_append(
		&pft->writers, &pft->writer_places, wkl_pft_pair(recording, envelope->sequence),
		(struct wkl_pft_writer){ .recording = recording,
					 .shows_start = envelope->is_first,
					 .first = INT64_MAX,
					 .last = INT64_MIN });

	if (!writer)
		return NULL;
	// A writer's first packet is marked as after a drop too. One that was dropped may have
	// given the symbols' ids new meanings.
	writer->drops += envelope->after_drop && writer->has_packets;
	if (envelope->clears_state || envelope->after_drop || !writer->has_packets)
		writer->symbol_table = ++pft->symbol_tables;
	writer->has_packets = true;
	return writer;
}

static struct wkl_error *take_packet(struct wkl_pft *pft, struct wkl_cursor packet,
				     const struct envelope *envelope, uint64_t offset,
				     struct wkl_pft_findings *findings)
{
	if (envelope->has_config && wkl_pft_latest_recording(pft)->has_bundles)
		WKL_TRY_ALLOC(wkl_array_extend(&pft->recordings, pft->recordings.count + 1));
	if (envelope->machine != pft->machine) {
		if (envelope->bundle.number && !pft->other_bundles++)
			pft->other_machine = envelope->machine;
		return NULL;
	}

	struct wkl_pft_writer *writer = find_writer(pft, envelope);

	WKL_TRY_ALLOC(writer);
	WKL_FOR_EACH_FIELD (field, packet)
		if (field.type == WKL_WIRE_BYTES && field.number != WKL_PFT_PACKET_BUNDLE)
			WKL_TRY(wkl_pft_take_metadata(pft, writer, &field, envelope->time));
	if (!envelope->bundle.bytes.size)
		return NULL;
	return wkl_pft_index_bundle(pft, writer - pft->writers.items, envelope->bundle.bytes,
				    offset + (envelope->bundle.bytes.base - packet.base), findings);
}

/* Unpacks as much as it can to the end of the spool. */
static struct wkl_error *inflate_packets(struct wkl_pft *pft, struct wkl_cursor packed, bool *whole)
{
	g_autofree uint8_t *piece = g_malloc(PIECE_SIZE);
	z_stream stream = { .next_in = (uint8_t *)packed.base, .avail_in = packed.size };
	struct wkl_error *error = NULL;
	int status = inflateInit(&stream);

	while (status == Z_OK && !error) {
		stream.next_out = piece;
		stream.avail_out = PIECE_SIZE;
		status = inflate(&stream, Z_NO_FLUSH);
		error = wkl_file_append(&pft->spool, piece, PIECE_SIZE - stream.avail_out);
	}
	inflateEnd(&stream);
	*whole = status == Z_STREAM_END;
	return error ?: status == Z_MEM_ERROR ? wkl_error_no_memory() : NULL;
}

static struct wkl_error *unzstd_packets(struct wkl_pft *pft, struct wkl_cursor packed, bool *whole)
{
	g_autofree uint8_t *piece = g_malloc(PIECE_SIZE);
	ZSTD_inBuffer input = { .src = packed.base, .size = packed.size };
	ZSTD_DStream *stream = ZSTD_createDStream();
	struct wkl_error *error = NULL;
	size_t status = 1;

	WKL_TRY_ALLOC(stream);
	for (bool more = true; more && !error && !ZSTD_isError(status);) {
		ZSTD_outBuffer output = { .dst = piece, .size = PIECE_SIZE };

		status = ZSTD_decompressStream(stream, &output, &input);
		error = wkl_check_expansion(pft->file.size, pft->spool.size)
				?: wkl_file_append(&pft->spool, piece, output.pos);
		more = input.pos < input.size || (status && output.pos == output.size);
	}
	ZSTD_freeDStream(stream);
	*whole = !status;
	return error;
}

/* Unchecked bytes may be wrong anywhere, so nothing of a damaged packet is kept. */
static struct wkl_error *unpack(struct wkl_pft *pft, const struct wkl_wire_field *compressed,
				const struct prepared *prepared, uint64_t offset, uint64_t *unread)
{
	bool is_zstd = compressed->number == WKL_PFT_PACKET_ZSTD, whole = false;

	if (!pft->spool.open)
		WKL_TRY(wkl_file_open_spool(&pft->spool));
	*unread = pft->spool.size;
	pft->compression = is_zstd ? "zstd" : "deflate";
	if (prepared->content)
		return wkl_file_append(&pft->spool, prepared->content, prepared->content_size);
	WKL_TRY(is_zstd ? unzstd_packets(pft, compressed->bytes, &whole)
			: inflate_packets(pft, compressed->bytes, &whole));
	if (!whole) {
		wkl_pft_note_fault(pft, "a compressed packet is damaged", offset);
		*unread = pft->spool.size;
	}
	return NULL;
}

/* Moves @p offset to the packet after the next marker, or to the end. */
static struct wkl_error *resynchronise(struct window *window, uint64_t *offset)
{
	for (struct wkl_cursor view; *offset + SYNC_MARKER_SIZE < window->file->size;) {
		WKL_TRY(look(window, *offset, PIECE_SIZE / 8, &view));

		const uint8_t *marker = memmem(view.base, view.size, SYNC_MARKER, SYNC_MARKER_SIZE);

		if (marker) {
			*offset += marker - view.base + SYNC_MARKER_SIZE;
			return NULL;
		}
		*offset += view.size - SYNC_MARKER_SIZE;
	}
	*offset = window->file->size;
	return NULL;
}

/* Steps over a packet and takes it. A compressed one's content is then @p unread in the spool. */
static struct wkl_error *read_packet(struct window *window, uint64_t *offset, uint64_t *unread)
{
	WKL_AUTO_CLEAR(prepared) struct prepared prepared = { 0 };
	struct wkl_pft *pft = window->pft;
	uint64_t base = window->file == &pft->spool ? pft->file.size : 0, at = base + *offset;
	struct wkl_cursor header, packet = { 0 };
	struct envelope envelope;

	WKL_TRY(look(window, *offset, MAX_HEADER_SIZE, &header));

	bool has_tag = wkl_cursor_u8(&header) == WKL_WIRE_TAG(WKL_PFT_PACKET, BYTES);
	uint64_t size = wkl_wire_varint(&header), start = *offset + header.offset;
	bool fits =
		!header.overrun && size <= UINT32_MAX && wkl_file_holds(window->file, start, size);

	if (has_tag && fits)
		WKL_TRY(look(window, start, size, &packet));
	if (!has_tag || !fits || !read_envelope(packet, &envelope)) {
		WKL_TRY(resynchronise(window, offset));
		wkl_pft_note_fault(pft,
				   has_tag && !fits && *offset == window->file->size
					   ? "the file is cut short in the packet"
					   : "a packet is damaged",
				   at + !!base);
		return NULL;
	}
	*offset = start + size;
	WKL_TRY(take_prepared(window, packet, &prepared));
	if (!envelope.compressed.number)
		return take_packet(pft, packet, &envelope, base + start, &prepared.findings);
	if (!base)
		return unpack(pft, &envelope.compressed, &prepared, at, unread);
	wkl_pft_note_fault(pft, "packets are compressed twice", window->packed_at);
	return NULL;
}

struct wkl_error *wkl_pft_read_packets(struct wkl_pft *pft, struct wkl_pool *pool)
{
	WKL_AUTO(wkl_zstd_contexts) struct wkl_zstd_contexts *zstd = wkl_zstd_contexts_new();
	WKL_AUTO_CLEAR(window)
	struct window outer = { .pft = pft, .file = &pft->file, .pool = pool, .zstd = zstd };
	WKL_AUTO_CLEAR(window)
	struct window inner = { .pft = pft, .file = &pft->spool, .pool = pool };

	WKL_TRY_ALLOC(wkl_array_extend(&pft->recordings, 1));
	for (uint64_t offset = 0, unread = 0; offset < pft->file.size;) {
		inner.packed_at = offset;
		WKL_TRY(read_packet(&outer, &offset, &unread));
		while (unread < pft->spool.size)
			WKL_TRY(read_packet(&inner, &unread, NULL));
	}
	WKL_FOR_EACH (recording, &pft->recordings)
		if (wkl_pft_is_unfinished(recording))
			wkl_source_note_damage(
				&pft->source,
				"the file is cut short, before the packets that close a recording");
	return NULL;
}
