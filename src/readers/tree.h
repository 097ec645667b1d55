/**
 * @file
 * Files and folders by path, for the formats that span a folder. A tree holds what was unpacked
 * from an archive, under paths that begin with the archive's own and exist only in memory. NULL
 * stands for the file system.
 */
#pragma once

#include "base/file.h"

struct wkl_member {
	/** A part of one of the tree's two files, or closed if this is no file. */
	struct wkl_file file;
	/** If it is a folder, the names in it. */
	GPtrArray *names;
	/** If it is a link, the path that it leads to. */
	char *target;
	/** What is wrong with it, or with the archive that it stands for, as a clause. */
	char *damage;
};

struct wkl_tree {
	/** By path. */
	GHashTable *members;
	/** The archive, and the spool of whatever cannot be read from it in place. */
	struct wkl_file archive, spool;
};

/** Takes @p archive. */
struct wkl_tree *wkl_tree_new(struct wkl_file *archive);
/** Both pass over NULL. */
struct wkl_tree *wkl_tree_ref(struct wkl_tree *tree);
void wkl_tree_unref(struct wkl_tree *tree);

static inline struct wkl_member *wkl_tree_member(const struct wkl_tree *tree, const char *path)
{
	return g_hash_table_lookup(tree->members, path);
}

/** The size of a regular file, or -1 if @p path is none. */
int64_t wkl_tree_file_size(const struct wkl_tree *tree, const char *path);
/** A new string that is the same for all the paths of one folder, or NULL if @p path is none. */
char *wkl_tree_identify_folder(const struct wkl_tree *tree, const char *path);
/** As wkl_list_folder(), for all names. */
GPtrArray *wkl_tree_list(const struct wkl_tree *tree, const char *folder);
/** As wkl_file_open(). The file may outlive the tree. */
struct wkl_error *wkl_tree_open(const struct wkl_tree *tree, const char *path,
				struct wkl_file *file);
