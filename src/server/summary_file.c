/*
 * A summary in the cache: its arrays as they lie in memory, each after its count, and a checksum.
 * Only the build that wrote a file reads it, so this is no format that needs to last.
 *
 * The file is mapped, so that only the parts in view need memory. Unlike an input, it cannot shrink
 * meanwhile: the cache replaces its files by renaming.
 */

#include "server/summary.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <xxhash.h>

#define WORD sizeof(uint64_t)
/* The checksum is the sum of those of pieces, so that they can be read side by side. */
#define PIECE_SIZE ((size_t)256 << 10)

/* One walk over the arrays measures, writes or reads them. */
struct transfer {
	uint64_t size;
	/** For reading. */
	uint8_t *at, *end;
	bool bad;
	/** For writing. */
	struct wkl_output *output;
	GByteArray *piece;
	uint64_t checksum;
	struct wkl_error *error;
};

static void flush(struct transfer *transfer)
{
	GByteArray *piece = transfer->piece;

	if (piece->len)
		transfer->checksum +=
			XXH3_64bits_withSeed(piece->data, piece->len, transfer->size - piece->len);
	if (!transfer->error)
		transfer->error = wkl_output_write(transfer->output, piece->data, piece->len);
	g_byte_array_set_size(piece, 0);
}

static void put(struct transfer *transfer, const void *bytes, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, PIECE_SIZE - transfer->size % PIECE_SIZE);
		transfer->size += part;
		if (!transfer->output)
			continue;
		g_byte_array_append(transfer->piece, (const uint8_t *)bytes + done, part);
		if (transfer->piece->len == PIECE_SIZE)
			flush(transfer);
	}
}

/* The next @p count items of what is read, or NULL. */
static void *take(struct transfer *transfer, size_t count, size_t item_size)
{
	uint8_t *start = transfer->at;

	if ((transfer->bad |= count > (size_t)(transfer->end - start) / item_size))
		return NULL;
	transfer->at += (count * item_size + WORD - 1) / WORD * WORD;
	return start;
}

static uint64_t move_number(struct transfer *transfer, uint64_t number)
{
	if (!transfer->at) {
		put(transfer, &number, WORD);
		return number;
	}

	const void *stored = take(transfer, 1, WORD);

	return stored ? *(const uint64_t *)stored : 0;
}

static void *move_items(struct transfer *transfer, void *items, size_t count, size_t item_size)
{
	if (transfer->at)
		return take(transfer, count, item_size);
	put(transfer, items, count * item_size);
	put(transfer, &(uint64_t){ 0 }, -(count * item_size) % WORD);
	return items;
}

/* Queries read a summary while it is written, so only reading may assign to it. */
#define UPDATE(transfer, member, value)         \
	({                                      \
		const __auto_type new_ = value; \
                                                \
		if ((transfer)->at)             \
			(member) = new_;        \
	})
#define MOVE_NUMBER(transfer, number) UPDATE(transfer, number, move_number(transfer, number))
#define MOVE(transfer, array)                  \
	(MOVE_NUMBER(transfer, (array).count), \
	 UPDATE(transfer, (array).items,       \
		move_items(transfer, (array).items, (array).count, sizeof(*(array).items))))

static void move_summary(struct transfer *transfer, struct wkl_summary *summary)
{
	uint64_t count = move_number(transfer, summary->series.count);

	if (transfer->at && (transfer->bad |= !wkl_array_extend(&summary->series, count)))
		return;
	WKL_FOR_EACH (series, &summary->series) {
		MOVE_NUMBER(transfer, series->kind);
		MOVE(transfer, series->nodes);
		MOVE(transfer, series->offsets);
		MOVE(transfer, series->bytes);
	}
	MOVE(transfer, summary->pairs);
	MOVE(transfer, summary->others);
	MOVE(transfer, summary->names);
	MOVE(transfer, summary->slices);
	MOVE(transfer, summary->lost);
	MOVE_NUMBER(transfer, summary->may_have_tracks);
}

static struct wkl_error *write_summary(void *summary, struct wkl_output *output)
{
	g_autoptr(GByteArray) piece = g_byte_array_new();
	struct transfer transfer = { .output = output, .piece = piece };

	move_summary(&transfer, summary);
	flush(&transfer);
	return transfer.error ?: wkl_output_write(output, &transfer.checksum, WORD);
}

struct wkl_error *wkl_summary_store(const struct wkl_cache *cache, const struct wkl_graph *graph,
				    struct wkl_summary *summary)
{
	struct transfer measure = { 0 };

	move_summary(&measure, summary);
	return wkl_cache_store_summary(cache, graph, measure.size, write_summary, summary);
}

struct checking {
	const struct wkl_file *file;
	uint64_t offset, size;
	atomic_uint_least64_t checksum;
	atomic_bool failed;
};

/* Reading, unlike the map, leaves nothing in memory, and gives an error where the disk does. */
static void check_piece(void *context, size_t index)
{
	struct checking *checking = context;
	size_t place = index * PIECE_SIZE, size = MIN(checking->size - place, PIECE_SIZE);
	g_autofree uint8_t *piece = NULL;
	struct wkl_error *error =
		wkl_file_load(checking->file, checking->offset + place, size, &piece);

	if (error)
		checking->failed = true;
	else
		checking->checksum += XXH3_64bits_withSeed(piece, size, place);
	wkl_error_free(error);
}

bool wkl_summary_load(const struct wkl_cache *cache, struct wkl_pool *pool,
		      struct wkl_summary *summary)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
	struct checking checking = { .file = &file };

	if (!wkl_cache_open_summary(cache, &file, &checking.offset) ||
	    file.size - checking.offset <= WORD || file.size % WORD)
		return false;
	checking.size = file.size - checking.offset - WORD;
	wkl_pool_for_each(pool, (checking.size + PIECE_SIZE - 1) / PIECE_SIZE, check_piece,
			  &checking);

	uint8_t *block = checking.failed
				 ? MAP_FAILED
				 : mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, file.fd, 0);

	if (block == MAP_FAILED)
		return false;
	*summary = (struct wkl_summary){ .block = block, .block_size = file.size };

	struct transfer transfer = { .at = block + checking.offset,
				     .end = block + file.size - WORD };

	if (!memcmp(transfer.end, &(uint64_t){ checking.checksum }, WORD)) {
		move_summary(&transfer, summary);
		if (!transfer.bad && transfer.at == transfer.end)
			return true;
	}
	wkl_summary_clear(summary);
	return false;
}
