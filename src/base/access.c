#include "base/access.h"

#include <errno.h>
#include <fts.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"
#define GROUP_SHIFT 3

/* For a file of another group: allows everyone only what both members and others may do. */
static struct wkl_access for_anyone(struct wkl_access access)
{
	mode_t both = access.members & access.others;

	return (struct wkl_access){ .members = both, .others = both };
}

static void narrow_to(struct wkl_access *access, const struct stat *status, bool has_acl)
{
	struct wkl_access own = { .members = status->st_mode >> GROUP_SHIFT & S_IRWXO,
				  .others = status->st_mode & S_IRWXO,
				  .group = status->st_gid };

	if (S_ISDIR(status->st_mode)) {
		own.members = own.members & S_IXOTH ? S_IRWXO : 0;
		own.others = own.others & S_IXOTH ? S_IRWXO : 0;
	}
	// An access control list can shut out anyone, whatever the mode says.
	if (has_acl)
		own = WKL_ACCESS_PRIVATE;
	if (access->members == access->others) {
		access->group = own.group;
	} else if (own.members != own.others && own.group != access->group) {
		own = for_anyone(own);
		*access = for_anyone(*access);
	}
	access->members &= own.members;
	access->others &= own.others;
}

void wkl_access_narrow(struct wkl_access *access, const char *path)
{
	g_autofree char *root = g_strdup(g_str_equal(path, "-") ? "/dev/stdin" : path);
	FTS *walk = fts_open((char *[]){ root, NULL }, FTS_LOGICAL | FTS_NOCHDIR, NULL);

	if (!walk) {
		*access = WKL_ACCESS_PRIVATE;
		return;
	}
	for (FTSENT *entry; (entry = fts_read(walk));) {
		// fts_close() leaks unless something was read.
		if (!access->members && !access->others)
			break;
		if (entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
			*access = WKL_ACCESS_PRIVATE;
		// No reader looks at hidden files.
		else if (entry->fts_level && entry->fts_name[0] == '.')
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info != FTS_DP)
			narrow_to(access, entry->fts_statp,
				  getxattr(entry->fts_path, ACL_ATTRIBUTE, NULL, 0) > 0);
	}
	fts_close(walk);
}

mode_t wkl_access_mode(struct wkl_access access, gid_t group)
{
	if (group != access.group)
		access = for_anyone(access);
	return S_IRWXU | access.members << GROUP_SHIFT | access.others;
}

int wkl_access_apply(struct wkl_access access, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return errno;
	// With a list from its folder, the group's bits are the limit for anyone on that list.
	if (fgetxattr(fd, ACL_ATTRIBUTE, NULL, 0) > 0)
		access = for_anyone(access);

	mode_t excess = status.st_mode & ACCESSPERMS & ~wkl_access_mode(access, status.st_gid);

	return excess && fchmod(fd, status.st_mode & ACCESSPERMS & ~excess) ? errno : 0;
}
