#include "readers/spool_writer.h"

#include <fcntl.h>

/* Smaller writes cost more for each byte, and are not worth a job. */
#define FULL_PIECE ((size_t)512 * 1024)

static void write_piece(struct wkl_job *job)
{
	struct wkl_spool_writer *writer = (struct wkl_spool_writer *)job;
	struct wkl_file *spool = writer->spool;

	// ext4 then need not reserve each block, which is a third of a write. If this fails and it
	// matters, so will the write.
	if (writer->written_size >= FULL_PIECE)
		fallocate(spool->fd, FALLOC_FL_KEEP_SIZE, (off_t)spool->size,
			  (off_t)writer->written_size);
	writer->error = wkl_file_append(spool, writer->written, writer->written_size);
}

static struct wkl_error *await_write(struct wkl_spool_writer *writer)
{
	if (writer->pool)
		wkl_pool_wait(writer->pool, &writer->job);
	return g_steal_pointer(&writer->error);
}

static struct wkl_error *start_write(struct wkl_spool_writer *writer)
{
	uint8_t *spare = writer->written;

	WKL_TRY(await_write(writer));
	writer->written = writer->piece;
	writer->written_size = writer->used;
	writer->piece = spare;
	writer->used = 0;
	if (writer->pool && writer->written_size >= FULL_PIECE)
		wkl_pool_submit_beside(writer->pool, &writer->job, write_piece);
	else
		write_piece(&writer->job);
	return NULL;
}

struct wkl_error *wkl_spool_writer_make_room(struct wkl_spool_writer *writer, size_t size)
{
	if (writer->used >= FULL_PIECE)
		WKL_TRY(start_write(writer));
	if (!writer->piece)
		WKL_TRY_ALLOC(writer->piece = wkl_try_malloc(FULL_PIECE + size));
	return NULL;
}

struct wkl_error *wkl_spool_writer_finish(struct wkl_spool_writer *writer)
{
	return start_write(writer) ?: await_write(writer);
}

void wkl_spool_writer_clear(struct wkl_spool_writer *writer)
{
	wkl_error_free(await_write(writer));
	g_clear_pointer(&writer->piece, g_free);
	g_clear_pointer(&writer->written, g_free);
}
