/**
 * @file
 * Who besides its owner may use a file, so that a result is no wider open than what it came from.
 */
#pragma once

#include <sys/stat.h>

struct wkl_access {
	/** What the members of `group`, and all other users, may do. */
	mode_t members, others;
	gid_t group;
};

#define WKL_ACCESS_OPEN ((struct wkl_access){ .members = S_IRWXO, .others = S_IRWXO })
#define WKL_ACCESS_PRIVATE ((struct wkl_access){ 0 })

/** Leaves what is also allowed by @p path: a file, a folder and all in it, or "-". */
void wkl_access_narrow(struct wkl_access *access, const char *path);
/** The widest mode for a file of that group. */
mode_t wkl_access_mode(struct wkl_access access, gid_t group);
/** Takes from the mode of the open file what @p access does not allow. 0 or an errno value. */
int wkl_access_apply(struct wkl_access access, int fd);
