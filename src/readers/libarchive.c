#include "readers/libarchive.h"

#include "readers/spool.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <locale.h>

#define PIECE_SIZE ((size_t)256 * 1024)
#define TAR_BLOCK_SIZE 512

/* Linked in, it would make every command load libxml2, ICU and libstdc++ as it starts. */
#define LIBRARY "libarchive.so.13"
#define FUNCTIONS(EACH)                 \
	EACH(entry_filetype)            \
	EACH(entry_hardlink)            \
	EACH(entry_is_encrypted)        \
	EACH(entry_pathname)            \
	EACH(entry_size)                \
	EACH(entry_sparse_count)        \
	EACH(entry_symlink)             \
	EACH(errno)                     \
	EACH(error_string)              \
	EACH(filter_bytes)              \
	EACH(format)                    \
	EACH(read_data_block)           \
	EACH(read_free)                 \
	EACH(read_header_position)      \
	EACH(read_new)                  \
	EACH(read_next_header)          \
	EACH(read_open2)                \
	EACH(read_set_seek_callback)    \
	EACH(read_support_filter_bzip2) \
	EACH(read_support_filter_lz4)   \
	EACH(read_support_filter_xz)    \
	EACH(read_support_format_empty) \
	EACH(read_support_format_raw)   \
	EACH(read_support_format_tar)   \
	EACH(read_support_format_zip)
#define DECLARE(name) __typeof__(archive_##name) *archive_##name;
#define FIND(name) found = found && (lib.archive_##name = dlsym(library, "archive_" #name));

static struct {
	FUNCTIONS(DECLARE)
	/** libarchive gives names in the thread's locale, and none that do not fit it. */
	locale_t utf8;
} lib;

/* Returns why it failed, or NULL. */
static void *load(G_GNUC_UNUSED void *nothing)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY);
	bool found = library;

	FUNCTIONS(FIND)
	if (!found)
		return g_strdup(dlerror());
	lib.utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	return NULL;
}

static la_ssize_t read_piece(G_GNUC_UNUSED struct archive *archive, void *context,
			     const void **bytes)
{
	struct wkl_unpacker *unpacker = context;
	size_t size = MIN(PIECE_SIZE, unpacker->file.size - unpacker->offset);

	wkl_error_keep_first(&unpacker->error, wkl_file_read(&unpacker->file, unpacker->offset,
							     unpacker->piece, size));
	unpacker->offset += size;
	*bytes = unpacker->piece;
	return unpacker->error ? ARCHIVE_FATAL : (la_ssize_t)size;
}

static la_int64_t skip(G_GNUC_UNUSED struct archive *archive, void *context, la_int64_t wanted)
{
	struct wkl_unpacker *unpacker = context;
	uint64_t size = MIN((uint64_t)wanted, unpacker->file.size - unpacker->offset);

	unpacker->offset += size;
	return (la_int64_t)size;
}

static la_int64_t seek(G_GNUC_UNUSED struct archive *archive, void *context, la_int64_t offset,
		       int whence)
{
	struct wkl_unpacker *unpacker = context;
	uint64_t from = whence == SEEK_END   ? unpacker->file.size
			: whence == SEEK_CUR ? unpacker->offset
					     : 0;

	if (from + offset > unpacker->file.size)
		return ARCHIVE_FATAL;
	unpacker->offset = from + offset;
	return (la_int64_t)unpacker->offset;
}

/* Takes note of a call that failed. Only a fault of the machine is an error. */
static struct wkl_error *take_failure(struct wkl_unpacker *unpacker, int status)
{
	const char *reason = lib.archive_error_string(unpacker->archive);
	// Each format has its own words for this, or none.
	bool is_cut = reason ? strcasestr(reason, "truncated") || strstr(reason, "No progress")
			     : unpacker->offset == unpacker->file.size;

	WKL_TRY(g_steal_pointer(&unpacker->error));
	WKL_TRY_ALLOC(lib.archive_errno(unpacker->archive) != ENOMEM);
	unpacker->has_ended |= status == ARCHIVE_FATAL;
	if (!unpacker->fault)
		unpacker->fault = g_strchomp(g_strdup(is_cut ? WKL_CUT_SHORT : reason ?: "it is damaged"));
	return NULL;
}

struct wkl_error *wkl_unpacker_open(struct wkl_unpacker *unpacker, const struct wkl_file *file,
				    bool is_wrapper)
{
	static GOnce loading = G_ONCE_INIT;
	const char *failure = g_once(&loading, load, NULL);

	if (failure)
		return wkl_error_new("%s; install libarchive, or unpack the file first", failure);

	struct archive *archive = lib.archive_read_new();

	WKL_TRY_ALLOC(archive);
	*unpacker = (struct wkl_unpacker){ .archive = archive,
					   .file = *file,
					   .piece = g_malloc(PIECE_SIZE) };
	if (is_wrapper) {
		lib.archive_read_support_filter_xz(archive);
		lib.archive_read_support_filter_bzip2(archive);
		lib.archive_read_support_filter_lz4(archive);
		lib.archive_read_support_format_raw(archive);
		lib.archive_read_support_format_empty(archive);
	} else {
		lib.archive_read_support_format_tar(archive);
		lib.archive_read_support_format_zip(archive);
	}
	lib.archive_read_set_seek_callback(archive, seek);
	if (lib.archive_read_open2(archive, unpacker, NULL, read_piece, skip, NULL) < ARCHIVE_WARN)
		return take_failure(unpacker, ARCHIVE_FATAL);
	return NULL;
}

static bool is_tar(const struct wkl_unpacker *unpacker)
{
	return (lib.archive_format(unpacker->archive) & ARCHIVE_FORMAT_BASE_MASK) ==
	       ARCHIVE_FORMAT_TAR;
}

static struct wkl_entry describe_entry(const struct wkl_unpacker *unpacker)
{
	struct archive_entry *entry = unpacker->entry;

	return (struct wkl_entry){
		.name = lib.archive_entry_pathname(entry) ?: "",
		.symbolic_link = lib.archive_entry_symlink(entry),
		.hard_link = lib.archive_entry_hardlink(entry),
		.is_file = lib.archive_entry_filetype(entry) == AE_IFREG,
		.is_encrypted = lib.archive_entry_is_encrypted(entry),
		.is_in_place = is_tar(unpacker) && !lib.archive_entry_sparse_count(entry),
		.offset = lib.archive_filter_bytes(unpacker->archive, 0),
		.size = lib.archive_entry_size(entry),
	};
}

static struct wkl_error *find_entry(struct wkl_unpacker *unpacker, struct wkl_entry *entry)
{
	while (!unpacker->has_ended) {
		int status = lib.archive_read_next_header(unpacker->archive, &unpacker->entry);

		if (status == ARCHIVE_OK || status == ARCHIVE_WARN) {
			*entry = describe_entry(unpacker);
			return NULL;
		}
		if (status != ARCHIVE_EOF) {
			WKL_TRY(take_failure(unpacker, status));
			continue;
		}
		unpacker->has_ended = true;
		// A whole tar file ends with zeros, whose absence libarchive forgives.
		if (is_tar(unpacker) && !unpacker->fault &&
		    !wkl_file_holds(&unpacker->file,
				    lib.archive_read_header_position(unpacker->archive),
				    TAR_BLOCK_SIZE))
			unpacker->fault = g_strdup(WKL_CUT_SHORT);
	}
	return NULL;
}

struct wkl_error *wkl_unpacker_next(struct wkl_unpacker *unpacker, struct wkl_entry *entry)
{
	*entry = (struct wkl_entry){ 0 };
	if (unpacker->has_ended)
		return NULL;
	g_clear_pointer(&unpacker->fault, g_free);

	locale_t before = uselocale(lib.utf8);
	struct wkl_error *error = find_entry(unpacker, entry);

	uselocale(before);
	return error;
}

struct wkl_error *wkl_unpacker_copy(struct wkl_unpacker *unpacker, struct wkl_file *spool,
				    uint64_t *allowance)
{
	uint64_t start = spool->size;
	int status = ARCHIVE_OK;

	g_clear_pointer(&unpacker->fault, g_free);
	while (status == ARCHIVE_OK) {
		uint64_t done = spool->size - start;
		const void *bytes = NULL;
		la_int64_t offset = 0;
		size_t size = 0;

		status = lib.archive_read_data_block(unpacker->archive, &bytes, &size, &offset);
		if (status == ARCHIVE_FATAL)
			break;

		// A sparse file leaves out its holes.
		uint64_t hole = offset > (la_int64_t)done ? offset - done : 0;

		// This stops a long run of zeros well before the allowance would.
		WKL_TRY(wkl_check_expansion(lib.archive_filter_bytes(unpacker->archive, -1), done));
		WKL_TRY(wkl_spend(allowance, hole) ?: wkl_file_append_zeros(spool, hole));
		// The last block comes with the verdict on the checksum.
		if (bytes)
			WKL_TRY(wkl_spend(allowance, size) ?: wkl_file_append(spool, bytes, size));
	}
	return status == ARCHIVE_EOF ? NULL : take_failure(unpacker, status);
}

void wkl_unpacker_clear(struct wkl_unpacker *unpacker)
{
	if (unpacker->archive)
		lib.archive_read_free(unpacker->archive);
	wkl_error_free(unpacker->error);
	g_free(unpacker->piece);
	g_free(unpacker->fault);
	*unpacker = (struct wkl_unpacker){ 0 };
}
