#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define SAMPLE_SIZE 4096
#define SMALL_READ 512

struct wkl_error *wkl_file_open(struct wkl_file *file, const char *path)
{
	// O_NONBLOCK, so that a named pipe is refused instead of waited for.
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;

	if (fd < 0)
		return wkl_error_errno(errno, "cannot open");
	if (fstat(fd, &status) || !S_ISREG(status.st_mode)) {
		close(fd);
		return wkl_error_new("not a regular file");
	}
	*file = (struct wkl_file){ .size = status.st_size, .fd = fd, .open = true };
	return NULL;
}

static struct wkl_error *spool_error(int code)
{
	return wkl_error_errno(code,
			       "cannot write a temporary copy in %s (TMPDIR names another folder)",
			       g_get_tmp_dir());
}

struct wkl_error *wkl_file_open_named_spool(struct wkl_file *file, char **path)
{
	*path = g_build_filename(g_get_tmp_dir(), "wakeline-XXXXXX", NULL);

	int fd = g_mkstemp_full(*path, O_RDWR | O_CLOEXEC, 0600);

	*file = (struct wkl_file){ .fd = fd, .open = fd >= 0 };
	return file->open ? NULL : spool_error(errno);
}

struct wkl_error *wkl_file_open_spool(struct wkl_file *file)
{
	g_autofree char *path = NULL;

	WKL_TRY(wkl_file_open_named_spool(file, &path));
	unlink(path);
	return NULL;
}

void wkl_file_clear(struct wkl_file *file)
{
	if (file->open)
		close(file->fd);
	*file = (struct wkl_file){ 0 };
}

struct wkl_file wkl_file_part(const struct wkl_file *file, uint64_t offset, uint64_t size)
{
	offset = MIN(offset, file->size);
	return (struct wkl_file){ .size = MIN(size, file->size - offset),
				  .fd = file->fd,
				  .open = true,
				  .base = file->base + offset };
}

struct wkl_error *wkl_file_duplicate(const struct wkl_file *file, struct wkl_file *copy)
{
	int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return wkl_error_errno(errno, "cannot open");
	*copy = wkl_file_part(file, 0, file->size);
	copy->fd = fd;
	return NULL;
}

static struct wkl_error *past_end_error(uint64_t offset, uint64_t size)
{
	return wkl_error_new("the file is cut short: it lacks the %" PRIu64
			     " bytes at offset %#" PRIx64,
			     size, offset);
}

static struct wkl_error *changed_error(const char *how)
{
	return wkl_error_new("the file %s while it was read; try again once nothing writes to it",
			     how);
}

static struct wkl_error *read_all(const struct wkl_file *file, uint64_t offset, void *bytes,
				  size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = pread(file->fd, (char *)bytes + done, size - done,
				      (off_t)(file->base + offset + done));

		if (count == 0)
			return changed_error("shrank");
		if (count < 0 && errno != EINTR)
			return wkl_error_errno(errno, "cannot read at offset %#" PRIx64,
					       offset + done);
		done += MAX(count, 0);
	}
	return NULL;
}

static int64_t modification_time(const struct wkl_file *file)
{
	struct stat status;

	if (fstat(file->fd, &status))
		return 0;
	return (int64_t)((uint64_t)status.st_mtim.tv_sec << 30 | status.st_mtim.tv_nsec);
}

/* Of its start, its middle and its end. */
static struct wkl_error *take_fingerprint(const struct wkl_file *file, uint64_t *hash)
{
	uint8_t sample[SAMPLE_SIZE];
	size_t size = MIN(file->size, sizeof(sample));

	*hash = 0;
	for (int half = 0; half <= 2; half++) {
		WKL_TRY(read_all(file, (file->size - size) * half / 2, sample, size));
		*hash = XXH3_64bits_withSeed(sample, size, *hash);
	}
	return NULL;
}

struct wkl_error *wkl_file_watch(struct wkl_file *file)
{
	file->watched = true;
	file->modified = modification_time(file);
	return take_fingerprint(file, &file->fingerprint);
}

struct wkl_error *wkl_file_read(const struct wkl_file *file, uint64_t offset, void *bytes,
				size_t size)
{
	uint64_t fingerprint;

	if (!wkl_file_holds(file, offset, size))
		return past_end_error(offset, size);
	WKL_TRY(read_all(file, offset, bytes, size));
	// The small reads are of headers. A read of events follows them.
	if (!file->watched || size < SMALL_READ || modification_time(file) == file->modified)
		return NULL;
	WKL_TRY(take_fingerprint(file, &fingerprint));
	return fingerprint == file->fingerprint ? NULL : changed_error("changed");
}

struct wkl_error *wkl_file_load(const struct wkl_file *file, uint64_t offset, uint64_t size,
				uint8_t **bytes)
{
	if (!wkl_file_holds(file, offset, size))
		return past_end_error(offset, size);

	g_autofree uint8_t *loaded = wkl_try_malloc(size + 1);

	WKL_TRY_ALLOC(loaded);
	WKL_TRY(wkl_file_read(file, offset, loaded, size));
	loaded[size] = '\0';
	*bytes = g_steal_pointer(&loaded);
	return NULL;
}

int wkl_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)bytes + done, size - done);

		if (count < 0 && errno != EINTR)
			return errno;
		done += MAX(count, 0);
	}
	return 0;
}

struct wkl_error *wkl_file_append(struct wkl_file *file, const void *bytes, size_t size)
{
	int code = wkl_write_all(file->fd, bytes, size);

	if (code)
		return spool_error(code);
	file->size += size;
	return NULL;
}

struct wkl_error *wkl_file_append_zeros(struct wkl_file *file, uint64_t size)
{
	if (size &&
	    (ftruncate(file->fd, (off_t)(file->size + size)) || lseek(file->fd, 0, SEEK_END) < 0))
		return spool_error(errno);
	file->size += size;
	return NULL;
}

GPtrArray *wkl_list_folder(const char *folder, const char *glob)
{
	GPtrArray *names = g_ptr_array_new_null_terminated(8, g_free, true);
	g_autofree struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, versionsort), code = count < 0 ? errno : 0;

	for (int i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.' && !fnmatch(glob, entries[i]->d_name, 0))
			g_ptr_array_add(names, g_strdup(entries[i]->d_name));
		free(entries[i]);
	}
	errno = code;
	return names;
}
