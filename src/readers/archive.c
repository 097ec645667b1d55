#include "readers/archive.h"

#include "base/cleanup.h"
#include "readers/libarchive.h"
#include "readers/spool.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#define MAX_MEMBERS 100000
/* GLib keeps the members. So many, with the longest paths, take a small part of its headroom. */
#define MEMBERS_IN_HEADROOM 32
#define MAX_NESTING 4
#define MAX_LINKS_IN_A_ROW 40
#define HEAD_SIZE 512
#define EMPTY_ZIP_SIZE 22
#define TAR_MAGIC_OFFSET 257

struct unpacking {
	struct wkl_tree *tree;
	const char *wanted;
	uint64_t allowance;
	/** Of all kinds, with the folders that only paths imply. */
	size_t members;
};

static bool has_at(const uint8_t *head, size_t size, size_t offset, const char *sign, size_t length)
{
	return size >= offset + length && !memcmp(head + offset, sign, length);
}

bool wkl_is_archive(const uint8_t *head, size_t size)
{
	// A zip file's first member, the end of an empty one, and one that was meant to be split.
	return has_at(head, size, 0, "PK\3\4", 4) || has_at(head, size, 0, "PK\5\6", 4) ||
	       has_at(head, size, 0, "PK\7\10PK", 6) ||
	       has_at(head, size, TAR_MAGIC_OFFSET,
		      "ustar\0"
		      "00",
		      8) ||
	       has_at(head, size, TAR_MAGIC_OFFSET, "ustar  \0", 8);
}

size_t wkl_archive_prefix(const char *path)
{
	g_autofree char *prefix = g_strdup(path);
	struct stat status;

	while (stat(prefix, &status)) {
		char *slash = strrchr(prefix, '/');

		if (errno != ENOTDIR || !slash)
			return 0;
		*slash = '\0';
	}
	return path[strlen(prefix)] ? strlen(prefix) : 0;
}

char *wkl_member_path(const char *root, const char *name)
{
	g_autofree char *inner = g_canonicalize_filename(name + strspn(name, "/"), "/");

	return g_strconcat(root, inner[1] ? inner : "", NULL);
}

/* macOS keeps each file's attributes in a file of their own. */
static bool is_litter(const char *inner_path)
{
	return strstr(inner_path, "/__MACOSX/") || strstr(inner_path, "/._");
}

static struct wkl_error *count_member(struct unpacking *unpacking)
{
	WKL_TRY_ALLOC(unpacking->members % MEMBERS_IN_HEADROOM || wkl_has_room(0));
	if (++unpacking->members <= MAX_MEMBERS)
		return NULL;
	return wkl_error_new(
		"it has more than %d members, the limit; unpack it, and give the trace "
		"inside",
		MAX_MEMBERS);
}

static struct wkl_member *insert(struct wkl_tree *tree, const char *path)
{
	struct wkl_member *member = g_new0(struct wkl_member, 1);

	g_hash_table_insert(tree->members, g_strdup(path), member);
	return member;
}

/* Makes the folders above it too. As in tar, a later member replaces an earlier of its name. */
static struct wkl_error *add_member(struct unpacking *unpacking, const char *path,
				    struct wkl_member **result)
{
	struct wkl_member *member = wkl_tree_member(unpacking->tree, path);
	g_autofree char *above = g_strdup(path);

	*result = member ?: insert(unpacking->tree, path);
	(*result)->file = (struct wkl_file){ 0 };
	g_clear_pointer(&(*result)->target, g_free);
	g_clear_pointer(&(*result)->damage, g_free);
	while (!member) {
		char *slash = strrchr(above, '/');

		*slash = '\0';
		member = wkl_tree_member(unpacking->tree, above);

		struct wkl_member *folder = member ?: insert(unpacking->tree, above);

		if (!folder->names)
			folder->names = g_ptr_array_new_with_free_func(g_free);
		g_ptr_array_add(folder->names, g_strdup(slash + 1));
		if (!member)
			WKL_TRY(count_member(unpacking));
	}
	return NULL;
}

static void note_damage(struct wkl_member *member, const char *what, const char *fault)
{
	if (fault && !member->damage)
		member->damage = g_strdup_printf("%s cannot be read whole (%s)", what, fault);
}

static struct wkl_error *open_spool(struct wkl_tree *tree)
{
	return tree->spool.open ? NULL : wkl_file_open_spool(&tree->spool);
}

static struct wkl_file spooled_since(const struct wkl_tree *tree, uint64_t start)
{
	return wkl_file_part(&tree->spool, start, tree->spool.size - start);
}

static struct wkl_error *take_content(struct unpacking *unpacking, struct wkl_unpacker *unpacker,
				      const struct wkl_entry *entry, struct wkl_member *member)
{
	uint64_t start = unpacking->tree->spool.size;

	if (entry->is_encrypted) {
		member->damage = g_strdup_printf("%s is encrypted, so unpack it with its password",
						 entry->name);
	} else if (entry->is_in_place) {
		// If it is cut short, the search for the next entry says so.
		member->file = wkl_file_part(&unpacker->file, entry->offset, entry->size);
	} else {
		WKL_TRY(open_spool(unpacking->tree));
		WKL_TRY(wkl_unpacker_copy(unpacker, &unpacking->tree->spool,
					  &unpacking->allowance));
		member->file = spooled_since(unpacking->tree, start);
		note_damage(member, entry->name, unpacker->fault);
	}
	return NULL;
}

static struct wkl_error *read_head(const struct wkl_file *file, uint8_t head[HEAD_SIZE],
				   size_t *size)
{
	*size = MIN(file->size, HEAD_SIZE);
	return wkl_file_read(file, 0, head, *size);
}

static struct wkl_error *add_archive(struct unpacking *unpacking, const char *root,
				     struct wkl_file file, unsigned depth);

// NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it.
static struct wkl_error *unwrap(struct unpacking *unpacking, const char *path,
				struct wkl_member *member, unsigned depth)
{
	uint8_t head[HEAD_SIZE];
	size_t size;

	WKL_TRY(read_head(&member->file, head, &size));
	if (wkl_is_compressed(head, size)) {
		uint64_t start = unpacking->tree->spool.size;
		g_autofree char *damage = NULL;

		WKL_TRY(open_spool(unpacking->tree));
		WKL_TRY(wkl_spool_content(&member->file, &unpacking->tree->spool, NULL,
					  &unpacking->allowance, &damage));
		member->file = spooled_since(unpacking->tree, start);
		member->damage = member->damage ?: g_steal_pointer(&damage);
		WKL_TRY(read_head(&member->file, head, &size));
	}
	if (!wkl_is_archive(head, size))
		return NULL;

	struct wkl_file archive = member->file;

	member->file = (struct wkl_file){ 0 };
	if (depth < MAX_NESTING)
		return add_archive(unpacking, path, archive, depth + 1);
	member->damage =
		member->damage
			?: g_strdup_printf("archives are nested more than %d deep, the limit",
					   MAX_NESTING);
	return NULL;
}

/* NULL if the link leaves the archive. */
static char *follow_link(const char *root, const char *inner_path, const char *link)
{
	// No member has a path this long, so it marks the top for as long as the link stays below.
	g_autofree char *top = g_strdup_printf("/%0*d", PATH_MAX, 0);
	g_autofree char *from = g_strconcat(top, inner_path, "/..", NULL);
	g_autofree char *target = g_canonicalize_filename(link, from);

	return wkl_path_is_within(target, top) ? g_strconcat(root, target + strlen(top), NULL)
					       : NULL;
}

static struct wkl_error *add_entry(struct unpacking *unpacking, struct wkl_unpacker *unpacker,
				   const struct wkl_entry *entry, const char *root, unsigned depth)
{
	g_autofree char *made_up =
		*entry->name ? NULL : g_strdup_printf("unnamed-%zu", unpacking->members);
	g_autofree char *path = wkl_member_path(root, made_up ?: entry->name);
	const char *inner_path = path + strlen(root);
	struct wkl_member *member;

	if (strlen(path) >= PATH_MAX)
		return wkl_error_new("with the archive's own, a member's path is longer than %d "
				     "bytes, the limit",
				     PATH_MAX - 1);
	if (!*inner_path || is_litter(inner_path) ||
	    !(entry->is_file || entry->symbolic_link || entry->hard_link) ||
	    !(wkl_path_is_within(path, unpacking->wanted) ||
	      wkl_path_is_within(unpacking->wanted, path)))
		return NULL;
	WKL_TRY(add_member(unpacking, path, &member));
	if (entry->hard_link || entry->symbolic_link) {
		member->target = entry->hard_link
					 ? wkl_member_path(root, entry->hard_link)
					 : follow_link(root, inner_path, entry->symbolic_link);
		return NULL;
	}
	WKL_TRY(take_content(unpacking, unpacker, entry, member));
	return unwrap(unpacking, path, member, depth);
}

static struct wkl_error *add_archive(struct unpacking *unpacking, const char *root,
				     struct wkl_file file, unsigned depth)
{
	WKL_AUTO_CLEAR(wkl_unpacker) struct wkl_unpacker unpacker = { 0 };
	struct wkl_member *folder = wkl_tree_member(unpacking->tree, root);
	size_t members_before = unpacking->members;
	struct wkl_entry entry;

	WKL_TRY(wkl_unpacker_open(&unpacker, &file, false));
	for (;;) {
		WKL_TRY(wkl_unpacker_next(&unpacker, &entry));
		note_damage(folder, "the archive", unpacker.fault);
		if (!entry.name)
			break;
		WKL_TRY(count_member(unpacking));
		WKL_TRY(add_entry(unpacking, &unpacker, &entry, root, depth));
	}
	// libarchive takes a zip file for empty if the pointer to its directory is wrong.
	if (unpacking->members == members_before && file.size > EMPTY_ZIP_SIZE)
		note_damage(folder, "the archive", "its list of members is damaged");
	return NULL;
}
// NOLINTEND(misc-no-recursion)

/* Gives each link to a file that file's content. Returns whether every link found its target. */
static bool resolve_links(struct wkl_tree *tree)
{
	struct wkl_member *link;
	GHashTableIter iterator;
	bool all_found = true;

	g_hash_table_iter_init(&iterator, tree->members);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&link)) {
		const struct wkl_member *end = link;

		for (int i = 0; end && end->target && i < MAX_LINKS_IN_A_ROW; i++)
			end = wkl_tree_member(tree, end->target);
		all_found &= !!end;
		if (!end || end == link || end->target)
			continue;
		link->file = end->file;
		link->damage = g_strdup(end->damage);
	}
	return all_found;
}

static struct wkl_error *fill(struct wkl_tree *tree, const char *root, const char *wanted,
			      uint64_t allowance, bool *all_found)
{
	struct unpacking unpacking = { .tree = tree, .wanted = wanted, .allowance = allowance };

	g_hash_table_remove_all(tree->members);
	wkl_file_clear(&tree->spool);
	insert(tree, root);
	WKL_TRY(add_archive(&unpacking, root, tree->archive, 1));
	*all_found = resolve_links(tree) && wkl_tree_member(tree, wanted);
	return NULL;
}

struct wkl_error *wkl_archive_unpack(struct wkl_tree *tree, const char *root, const char *wanted,
				     uint64_t allowance)
{
	bool all_found = false;

	WKL_TRY(fill(tree, root, wanted, allowance, &all_found));
	return all_found || g_str_equal(wanted, root)
		       ? NULL
		       : fill(tree, root, root, allowance, &all_found);
}
