#include "readers/spool.h"

#include "base/cleanup.h"
#include "readers/libarchive.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd_errors.h>

#define PIECE_SIZE ((size_t)256 * 1024)
/* As `zstd --long=31` writes. */
#define MAX_WINDOW_LOG 31
/* Added to the size of zlib's window, it asks for gzip's header and checksum. */
#define GZIP_WRAPPER 16
#define GZIP_MAGIC "\x1f\x8b"
#define MAGIC_SIZE 10
/* Above the 1,032 that gzip, zip and zlib can reach. */
#define MAX_EXPANSION 4096
#define UNCHECKED_SIZE ((uint64_t)64 << 20)

uint64_t wkl_allowance_for(uint64_t packed_size)
{
	return UNCHECKED_SIZE + MIN(packed_size, INT64_MAX / 2 / MAX_EXPANSION) * MAX_EXPANSION;
}

struct wkl_error *wkl_spend(uint64_t *allowance, uint64_t size)
{
	if (size > *allowance)
		return wkl_error_new(
			"it decompresses to more than %d times its size, the limit; if it is "
			"a real trace, give it uncompressed",
			MAX_EXPANSION);
	*allowance -= size;
	return NULL;
}

struct wkl_error *wkl_check_expansion(uint64_t packed_size, uint64_t size)
{
	uint64_t allowance = wkl_allowance_for(packed_size);

	return wkl_spend(&allowance, size);
}

struct wkl_error *wkl_spool_stream(int fd, struct wkl_file *spool)
{
	g_autofree uint8_t *piece = g_malloc(PIECE_SIZE);
	struct stat status;
	bool is_device =
		!fstat(fd, &status) && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode));

	WKL_TRY(wkl_file_open_spool(spool));
	for (ssize_t count; (count = read(fd, piece, PIECE_SIZE));) {
		if (count < 0 && errno != EINTR)
			return wkl_error_errno(errno, "cannot read");
		// Copying one would fill the disk.
		if (is_device)
			return wkl_error_new("it is a device; give a file or a pipe");
		WKL_TRY(wkl_file_append(spool, piece, MAX(count, 0)));
	}
	return NULL;
}

struct wkl_error *wkl_zstd_unpacker_feed(struct wkl_zstd_unpacker *unpacker, const void *bytes,
					 size_t size)
{
	struct wkl_spool_writer *writer = unpacker->writer;
	ZSTD_inBuffer input = { bytes, size, 0 };

	if (!unpacker->stream) {
		WKL_TRY_ALLOC(unpacker->stream = ZSTD_createDStream());
		ZSTD_DCtx_setParameter(unpacker->stream, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	}
	for (bool more = size; more && !unpacker->fault;) {
		WKL_TRY(wkl_spool_writer_make_room(writer, PIECE_SIZE));

		ZSTD_outBuffer output = { .dst = writer->piece + writer->used, .size = PIECE_SIZE };
		size_t result = ZSTD_decompressStream(unpacker->stream, &output, &input);

		WKL_TRY_ALLOC(ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation);
		// A frame chooses the size of its window, which zstd has taken by now.
		WKL_TRY_ALLOC(unpacker->inside_frame || wkl_has_room(0));
		WKL_TRY(wkl_check_expansion(unpacker->packed_size + input.pos,
					    unpacker->content_size));
		if (unpacker->allowance)
			WKL_TRY(wkl_spend(unpacker->allowance, output.pos));
		unpacker->content_size += output.pos;
		writer->used += output.pos;
		if (ZSTD_isError(result))
			unpacker->fault = ZSTD_getErrorName(result);
		unpacker->inside_frame = result != 0;
		more = input.pos < input.size || (result && output.pos == output.size);
	}
	unpacker->packed_size += size;
	return NULL;
}

void wkl_zstd_unpacker_clear(struct wkl_zstd_unpacker *unpacker)
{
	g_clear_pointer(&unpacker->stream, ZSTD_freeDStream);
}

/** The unpacking of a file that is compressed as a whole. */
struct job {
	const struct wkl_file *file;
	struct wkl_spool_writer *writer;
	uint64_t *allowance;
	/** Why the rest cannot be read, or NULL. */
	char *fault;
};

/* libarchive refuses the window of `zstd --long=31`. */
static struct wkl_error *unpack_zstd(struct job *job)
{
	WKL_AUTO_CLEAR(wkl_zstd_unpacker)
	struct wkl_zstd_unpacker unpacker = { .writer = job->writer, .allowance = job->allowance };
	g_autofree uint8_t *piece = g_malloc(PIECE_SIZE);

	for (uint64_t at = 0; at < job->file->size && !unpacker.fault; at += PIECE_SIZE) {
		size_t size = MIN(PIECE_SIZE, job->file->size - at);

		WKL_TRY(wkl_file_read(job->file, at, piece, size));
		WKL_TRY(wkl_zstd_unpacker_feed(&unpacker, piece, size));
	}
	if (unpacker.fault || unpacker.inside_frame)
		job->fault = g_strdup(unpacker.fault ?: WKL_CUT_SHORT);
	return NULL;
}

/* Inflates the gzip member at @p offset, and moves that past it. */
static struct wkl_error *inflate_member(struct job *job, z_stream *stream, uint8_t *input,
					uint64_t *offset)
{
	int status = inflateReset(stream);

	while (status == Z_OK) {
		if (!stream->avail_in) {
			stream->next_in = input;
			stream->avail_in = MIN(PIECE_SIZE, job->file->size - *offset);
			WKL_TRY(wkl_file_read(job->file, *offset, input, stream->avail_in));
		}
		WKL_TRY(wkl_spool_writer_make_room(job->writer, PIECE_SIZE));
		stream->next_out = job->writer->piece + job->writer->used;
		stream->avail_out = PIECE_SIZE;
		*offset += stream->avail_in;
		status = inflate(stream, Z_NO_FLUSH);
		*offset -= stream->avail_in;
		WKL_TRY(wkl_spend(job->allowance, PIECE_SIZE - stream->avail_out));
		job->writer->used += PIECE_SIZE - stream->avail_out;
	}
	WKL_TRY_ALLOC(status != Z_MEM_ERROR);
	if (status != Z_STREAM_END)
		job->fault = g_strdup(status == Z_BUF_ERROR ? WKL_CUT_SHORT : zError(status));
	return NULL;
}

/* libarchive ignores gzip's checksum, so damaged content would pass for whole. */
static struct wkl_error *unpack_gzip(struct job *job)
{
	__attribute__((cleanup(inflateEnd))) z_stream stream = { 0 };
	g_autofree uint8_t *input = g_malloc(PIECE_SIZE);
	uint8_t next[sizeof(GZIP_MAGIC) - 1];

	WKL_TRY_ALLOC(inflateInit2(&stream, MAX_WBITS + GZIP_WRAPPER) == Z_OK);
	for (uint64_t offset = 0; !job->fault && wkl_file_holds(job->file, offset, sizeof(next));) {
		WKL_TRY(wkl_file_read(job->file, offset, next, sizeof(next)));
		// As gzip does, this ignores whatever else follows a member.
		if (memcmp(next, GZIP_MAGIC, sizeof(next)) != 0)
			break;
		WKL_TRY(inflate_member(job, &stream, input, &offset));
	}
	return NULL;
}

static struct wkl_error *unpack_other(struct job *job)
{
	WKL_AUTO_CLEAR(wkl_unpacker) struct wkl_unpacker unpacker = { 0 };
	struct wkl_entry entry;

	WKL_TRY(wkl_unpacker_open(&unpacker, job->file, true));
	WKL_TRY(wkl_unpacker_next(&unpacker, &entry));
	if (entry.name)
		WKL_TRY(wkl_unpacker_copy(&unpacker, job->writer->spool, job->allowance));
	job->fault = g_steal_pointer(&unpacker.fault);
	return NULL;
}

static const struct method {
	/** A ? stands for any byte. */
	const char *name, *magic;
	struct wkl_error *(*unpack)(struct job *job);
} methods[] = {
	{ .name = "zstd", .magic = "\x28\xb5\x2f\xfd", .unpack = unpack_zstd },
	// A frame to be skipped, as pzstd writes first.
	{ .name = "zstd", .magic = "?\x2a\x4d\x18", .unpack = unpack_zstd },
	{ .name = "gzip", .magic = GZIP_MAGIC, .unpack = unpack_gzip },
	{ .name = "xz", .magic = "\3757zXZ", .unpack = unpack_other },
	{ .name = "bzip2", .magic = "BZh?1AY&SY", .unpack = unpack_other },
	{ .name = "lz4", .magic = "\x04\x22\x4d\x18", .unpack = unpack_other },
	// As `lz4 -l` writes.
	{ .name = "lz4", .magic = "\x02\x21\x4c\x18", .unpack = unpack_other },
};

static const struct method *find_method(const uint8_t *head, size_t size)
{
	for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
		const uint8_t *magic = (const uint8_t *)methods[i].magic;
		size_t at = 0;

		while (at < size && magic[at] && (magic[at] == '?' || magic[at] == head[at]))
			at++;
		if (!magic[at])
			return &methods[i];
	}
	return NULL;
}

bool wkl_is_compressed(const uint8_t *head, size_t size)
{
	return find_method(head, size);
}

static struct wkl_error *method_of(const struct wkl_file *file, const struct method **method)
{
	uint8_t head[MAGIC_SIZE];
	size_t size = MIN(file->size, sizeof(head));

	WKL_TRY(wkl_file_read(file, 0, head, size));
	*method = find_method(head, size);
	return NULL;
}

struct wkl_error *wkl_spool_content(const struct wkl_file *file, struct wkl_file *spool,
				    struct wkl_pool *pool, uint64_t *allowance, char **damage)
{
	WKL_AUTO_CLEAR(wkl_spool_writer)
	struct wkl_spool_writer writer = { .spool = spool, .pool = pool };
	struct job job = { .file = file, .writer = &writer, .allowance = allowance };
	uint64_t start = spool->size;
	const struct method *method;

	WKL_TRY(method_of(file, &method));
	if (!method)
		return wkl_error_new("the file changed while it was read");

	struct wkl_error *error = method->unpack(&job) ?: wkl_spool_writer_finish(&writer);

	if (job.fault && !error)
		*damage = g_strdup_printf("its %s data cannot be read past %" PRIu64
					  " bytes of content (%s)",
					  method->name, spool->size - start, job.fault);
	g_free(job.fault);
	return error;
}

struct wkl_error *wkl_spool_decompress(struct wkl_file *file, struct wkl_pool *pool, char **damage)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file content = { 0 };
	uint64_t allowance = wkl_allowance_for(file->size);
	const struct method *method;

	WKL_TRY(method_of(file, &method));
	if (!method)
		return NULL;
	WKL_TRY(wkl_file_open_spool(&content));
	WKL_TRY(wkl_spool_content(file, &content, pool, &allowance, damage));
	wkl_file_clear(file);
	*file = content;
	content = (struct wkl_file){ 0 };
	return NULL;
}
