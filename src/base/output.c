#include "base/output.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct wkl_output {
	int fd;
	/** For messages. */
	char *name;
	/** What to replace on commit; NULL if written to directly. */
	char *target;
	/** The name that the file has until then, if any. */
	char *temporary;
	/** The names of the files that go with the one replaced, or NULL. */
	GPtrArray *displaced;
	/** If it is set, there is no file. */
	struct wkl_error *(*take)(void *context, const void *bytes, size_t size);
	void *context;
	/** The temporary name is among the drafts. */
	bool is_listed;
};

/*
 * The temporary names in use, for a signal handler to unlink. Whoever swaps a name out of here owns
 * its memory. The program writes only a few files at once.
 */
static char *_Atomic drafts[8];

static bool replace_draft(char *former, char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(drafts); i++)
		if (atomic_compare_exchange_strong(&drafts[i], &(char *){ former }, name))
			return true;
	return false;
}

void wkl_output_remove_drafts(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(drafts); i++) {
		const char *name = atomic_exchange(&drafts[i], NULL);

		if (name)
			unlink(name);
	}
}

static struct wkl_error *write_error(const struct wkl_output *output, int code)
{
	return wkl_error_errno(code, "cannot write %s", output->name);
}

char *wkl_output_resolve(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path), *base = g_path_get_basename(path);
	g_autofree char *real_folder = realpath(folder, NULL);

	return realpath(path, NULL) ?: g_build_filename(real_folder ?: folder, base, NULL);
}

static void choose_temporary(struct wkl_output *output)
{
	g_autofree char *folder = g_path_get_dirname(output->target);

	output->temporary =
		g_strdup_printf("%s/.wakeline-%08x%08x", folder, g_random_int(), g_random_int());
	output->is_listed = replace_draft(NULL, output->temporary);
}

static void forget_temporary(struct wkl_output *output)
{
	char *name = g_steal_pointer(&output->temporary);

	if (name && (!output->is_listed || replace_draft(name, NULL)))
		g_free(name);
}

static int open_replacement(struct wkl_output *output, const char *path, mode_t mode)
{
	output->target = wkl_output_resolve(path);

	g_autofree char *folder = g_path_get_dirname(output->target);
	// A file with no name leaves nothing behind if we are killed. It gets one through /proc.
	int fd = access("/proc/self/fd", X_OK) ? -1
					       : open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);

	if (fd >= 0)
		return fd;
	choose_temporary(output);
	return open(output->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Copies the old file's mode. If its group cannot be kept, the new one gets no more than others. */
static void keep_mode(int fd, const struct stat *old, struct wkl_access allowed)
{
	mode_t mode = old->st_mode & wkl_access_mode(allowed, old->st_gid);

	if (fchown(fd, (uid_t)-1, old->st_gid))
		mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
	fchmod(fd, mode);
}

struct wkl_error *wkl_output_open(const char *path, struct wkl_access allowed,
				  struct wkl_output **result)
{
	WKL_AUTO(wkl_output) struct wkl_output *output = g_new0(struct wkl_output, 1);
	struct stat old, standard;
	bool exists = path && !stat(path, &old);

	output->fd = -1;
	output->name = g_strdup(path ?: "standard output");
	if (!path || !strcmp(path, "-") ||
	    (exists && !fstat(STDOUT_FILENO, &standard) && is_same_file(&old, &standard)))
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else if (exists && !S_ISREG(old.st_mode))
		output->fd = open(path, O_WRONLY | O_CLOEXEC);
	else if (!*path || g_str_has_suffix(path, "/"))
		errno = *path ? EISDIR : ENOENT;
	else if (!exists || !access(path, W_OK))
		output->fd = open_replacement(
			output, path, DEFFILEMODE & wkl_access_mode(allowed, allowed.group));
	if (output->fd < 0)
		return write_error(output, errno);
	if (exists && output->target)
		keep_mode(output->fd, &old, allowed);

	int code = output->target ? wkl_access_apply(allowed, output->fd) : 0;

	// A file system with no modes, such as FAT, has nothing to narrow.
	if (code && code != EPERM && code != EOPNOTSUPP && code != ENOSYS)
		return write_error(output, code);
	*result = g_steal_pointer(&output);
	return NULL;
}

struct wkl_error *wkl_output_open_descriptor(int fd, const char *name, struct wkl_output **result)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return wkl_error_errno(errno, "cannot write %s", name);
	*result = g_new0(struct wkl_output, 1);
	**result = (struct wkl_output){ .fd = copy, .name = g_strdup(name) };
	return NULL;
}

struct wkl_output *wkl_output_to(struct wkl_error *(*take)(void *context, const void *bytes,
							   size_t size),
				 void *context)
{
	return g_memdup2(&(struct wkl_output){ .fd = -1, .take = take, .context = context },
			 sizeof(struct wkl_output));
}

void wkl_output_free(struct wkl_output *output)
{
	if (output->fd >= 0)
		close(output->fd);
	if (output->temporary)
		unlink(output->temporary);
	forget_temporary(output);
	g_clear_pointer(&output->displaced, g_ptr_array_unref);
	g_free(output->target);
	g_free(output->name);
	g_free(output);
}

struct wkl_error *wkl_output_write(struct wkl_output *output, const void *bytes, size_t size)
{
	if (output->take)
		return output->take(output->context, bytes, size);

	int code = wkl_write_all(output->fd, bytes, size);

	return code ? write_error(output, code) : NULL;
}

struct wkl_error *wkl_output_name_draft(struct wkl_output *output, const char **path)
{
	if (output->target && !output->temporary) {
		g_autofree char *unnamed = g_strdup_printf("/proc/self/fd/%d", output->fd);

		choose_temporary(output);
		if (linkat(AT_FDCWD, unnamed, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW))
			return write_error(output, errno);
	}
	*path = output->temporary;
	return NULL;
}

const char *wkl_output_name(const struct wkl_output *output)
{
	return output->name;
}

const char *wkl_output_target(const struct wkl_output *output)
{
	return output->target;
}

void wkl_output_displace(struct wkl_output *output, const char *path)
{
	output->displaced = output->displaced ?: g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(output->displaced, g_strdup(path));
}

struct wkl_error *wkl_output_commit(struct wkl_output *output)
{
	const char *draft = NULL;

	WKL_TRY(wkl_output_name_draft(output, &draft));
	if (!draft)
		return NULL;
	// A network file system may report a full disk only now.
	if (close(g_steal_fd(&output->fd)))
		return write_error(output, errno);
	for (guint i = 0; output->displaced && i < output->displaced->len; i++) {
		const char *path = output->displaced->pdata[i];

		if (unlink(path) && errno != ENOENT)
			return wkl_error_errno(errno, "cannot write %s: cannot remove %s",
					       output->name, path);
	}
	if (rename(draft, output->target))
		return write_error(output, errno);
	forget_temporary(output);
	return NULL;
}

bool wkl_output_is_terminal(const struct wkl_output *output)
{
	return isatty(output->fd);
}

int wkl_terminal_width(int fd)
{
	struct winsize size;

	return ioctl(fd, TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

int wkl_output_width(const struct wkl_output *output)
{
	return wkl_terminal_width(output->fd);
}

bool wkl_output_would_replace(const char *path, const char *other)
{
	g_autofree char *target = wkl_output_resolve(path), *real_other = wkl_output_resolve(other);
	struct stat old, other_status;

	if (stat(path, &old))
		return !strcmp(target, real_other);
	if (!S_ISREG(old.st_mode) ||
	    (strcmp(other, "-") ? stat(other, &other_status) : fstat(STDIN_FILENO, &other_status)))
		return false;
	return is_same_file(&old, &other_status);
}
