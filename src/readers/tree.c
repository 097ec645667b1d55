#include "readers/tree.h"

#include <errno.h>
#include <sys/stat.h>

static void free_member(void *pointer)
{
	struct wkl_member *member = pointer;

	g_clear_pointer(&member->names, g_ptr_array_unref);
	g_free(member->target);
	g_free(member->damage);
	g_free(member);
}

struct wkl_tree *wkl_tree_new(struct wkl_file *archive)
{
	struct wkl_tree *tree = g_rc_box_new0(struct wkl_tree);

	tree->members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_member);
	tree->archive = *archive;
	*archive = (struct wkl_file){ 0 };
	return tree;
}

struct wkl_tree *wkl_tree_ref(struct wkl_tree *tree)
{
	return tree ? g_rc_box_acquire(tree) : NULL;
}

static void clear_tree(void *pointer)
{
	struct wkl_tree *tree = pointer;

	g_hash_table_unref(tree->members);
	wkl_file_clear(&tree->archive);
	wkl_file_clear(&tree->spool);
}

void wkl_tree_unref(struct wkl_tree *tree)
{
	if (tree)
		g_rc_box_release_full(tree, clear_tree);
}

int64_t wkl_tree_file_size(const struct wkl_tree *tree, const char *path)
{
	struct stat status;

	if (!tree)
		return !stat(path, &status) && S_ISREG(status.st_mode) ? status.st_size : -1;

	const struct wkl_member *member = wkl_tree_member(tree, path);

	return member && member->file.open ? (int64_t)member->file.size : -1;
}

char *wkl_tree_identify_folder(const struct wkl_tree *tree, const char *path)
{
	struct stat status;

	if (tree) {
		const struct wkl_member *member = wkl_tree_member(tree, path);

		return member && member->names ? g_strdup(path) : NULL;
	}
	if (stat(path, &status) || !S_ISDIR(status.st_mode))
		return NULL;
	return g_strdup_printf("%jx %jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *wkl_tree_list(const struct wkl_tree *tree, const char *folder)
{
	if (!tree)
		return wkl_list_folder(folder, "*");

	const struct wkl_member *member = wkl_tree_member(tree, folder);
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; member && member->names && i < member->names->len; i++) {
		const char *name = member->names->pdata[i];

		if (*name != '.')
			g_ptr_array_add(names, g_strdup(name));
	}
	g_ptr_array_sort(names, compare_names);
	errno = 0;
	return names;
}

struct wkl_error *wkl_tree_open(const struct wkl_tree *tree, const char *path,
				struct wkl_file *file)
{
	if (!tree)
		return wkl_file_open(file, path);
	if (wkl_tree_file_size(tree, path) < 0)
		return wkl_error_errno(ENOENT, "cannot open");
	return wkl_file_duplicate(&wkl_tree_member(tree, path)->file, file);
}
