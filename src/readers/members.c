#include "readers/members.h"

#include "readers/archive.h"

#define MAX_LISTED 20

/** Paths, in natural order. The tree owns those of `preferred` and `files`. */
struct finds {
	GPtrArray *traces, *preferred, *files;
	/** The folders among `traces`. */
	GHashTable *sessions;
};

static void finds_clear(struct finds *finds)
{
	g_ptr_array_unref(finds->traces);
	g_ptr_array_unref(finds->preferred);
	g_ptr_array_unref(finds->files);
	g_hash_table_unref(finds->sessions);
}

static bool has_name(const char *path, const char *name)
{
	return g_str_equal(strrchr(path, '/') + 1, name);
}

/* LTTng puts the traces of one session in folders of these names. A new string. */
static char *session_of(const char *metadata, const char *scope)
{
	g_autoptr(GMatchInfo) match = NULL;
	g_autoptr(GRegex) part = g_regex_new("/(kernel|ust|archives|[^/]*-\\d{8}-\\d{6}-\\d+)/",
					     G_REGEX_RAW, 0, NULL);
	int start;

	if (!g_regex_match(part, metadata + strlen(scope), 0, &match))
		return g_path_get_dirname(metadata);
	g_match_info_fetch_pos(match, 0, &start, NULL);
	return g_strndup(metadata, strlen(scope) + start);
}

static struct wkl_error *examine(const struct wkl_reader_input *archive, const char *path,
				 const char *scope, struct finds *finds)
{
	WKL_AUTO_CLEAR(wkl_reader_input) struct wkl_reader_input input = { .path = path };
	bool is_metadata = has_name(path, WKL_CTF_METADATA_NAME);

	// What it leads to is found under its own name.
	if (wkl_tree_member(archive->tree, path)->target && !is_metadata &&
	    wkl_path_is_within(wkl_tree_member(archive->tree, path)->target, scope))
		return NULL;
	WKL_TRY(wkl_tree_open(archive->tree, path, &input.file));
	WKL_TRY(wkl_reader_input_load_head(&input));
	g_ptr_array_add(finds->files, (char *)path);
	if (archive->prefers && archive->prefers(input.head, input.head_size))
		g_ptr_array_add(finds->preferred, (char *)path);

	const struct wkl_reader *reader = input.head_size ? wkl_reader_for(&input) : NULL;

	if (reader && reader != &wkl_ctf_reader) {
		g_ptr_array_add(finds->traces, g_strdup(path));
	} else if (reader && is_metadata) {
		g_autofree char *session = session_of(path, scope);

		// With the slash, even the archive's top can be told from the archive.
		if (g_hash_table_add(finds->sessions, g_strdup(session)))
			g_ptr_array_add(finds->traces, g_strconcat(session, "/", NULL));
	}
	return NULL;
}

static GList *sorted_paths(const struct wkl_tree *tree)
{
	return g_list_sort(g_hash_table_get_keys(tree->members), (GCompareFunc)strverscmp);
}

/* That of the first member that holds @p scope or lies in it. */
static const char *find_damage(const struct wkl_tree *tree, const GList *paths, const char *scope)
{
	for (; paths; paths = paths->next) {
		const char *damage = wkl_tree_member(tree, paths->data)->damage;

		if (damage && (wkl_path_is_within(paths->data, scope) ||
			       wkl_path_is_within(scope, paths->data)))
			return damage;
	}
	return NULL;
}

static char *list_paths(const GPtrArray *paths)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < MIN(paths->len, MAX_LISTED); i++) {
		const char *path = paths->pdata[i];
		g_autofree char *quoted = g_regex_match_simple("^[\\w./+-]+$", path, G_REGEX_RAW, 0)
						  ? NULL
						  : g_shell_quote(path);

		g_string_append_printf(text, "%s%s", i ? ", " : "", quoted ?: path);
	}
	if (paths->len > MAX_LISTED)
		g_string_append_printf(text, " and %u more", paths->len - MAX_LISTED);
	return g_string_free(text, false);
}

static struct wkl_error *refuse(const struct finds *finds, const GPtrArray *choices, bool is_absent,
				const char *damage)
{
	g_autofree char *list = list_paths(choices->len ? choices : finds->files);

	if (is_absent)
		return wkl_error_new("the archive has no such member; %s%sit holds %s",
				     damage ?: "", damage ? "; " : "", *list ? list : "no files");
	if (choices->len)
		return wkl_error_new("it holds %u traces; name one: %s", choices->len, list);
	if (damage)
		return wkl_error_new("no trace can be read from it: %s", damage);
	return wkl_error_new("it holds no trace%s%s", *list ? ", only " : "", list);
}

/* Gives a new string. A lone file is taken whatever it is, since its reader has the best words. */
static struct wkl_error *choose(const struct wkl_reader_input *input, const GList *paths,
				const char *root, const char *name, const char *damage,
				char **chosen)
{
	WKL_AUTO_CLEAR(finds)
	struct finds finds = { .traces = g_ptr_array_new_with_free_func(g_free),
			       .preferred = g_ptr_array_new(),
			       .files = g_ptr_array_new(),
			       .sessions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								 NULL) };
	g_autofree char *named = wkl_member_path(root, name);
	bool is_absent = !wkl_tree_member(input->tree, named);
	const char *scope = is_absent ? root : named;

	if (wkl_tree_file_size(input->tree, named) >= 0) {
		*chosen = g_strdup(named);
		return NULL;
	}
	for (const GList *path = paths; path; path = path->next)
		if (wkl_path_is_within(path->data, scope) &&
		    wkl_tree_file_size(input->tree, path->data) >= 0)
			WKL_TRY(examine(input, path->data, scope, &finds));

	guint sessions = g_hash_table_size(finds.sessions);

	// A folder of CTF traces that is named is read as it would be on disk.
	if (*name && !is_absent &&
	    (g_hash_table_contains(finds.sessions, named) ||
	     (sessions > 1 && sessions == finds.traces->len))) {
		*chosen = g_strdup(named);
		return NULL;
	}

	const GPtrArray *choices = finds.preferred->len ? finds.preferred : finds.traces;

	damage = damage ?: find_damage(input->tree, paths, scope);
	if (!choices->len && finds.files->len == 1 && !damage)
		choices = finds.files;
	if (is_absent || choices->len != 1)
		return refuse(&finds, choices, is_absent, damage);
	*chosen = wkl_member_path(root, (char *)choices->pdata[0] + strlen(root));
	return NULL;
}

/* The files that stand for a whole folder need the rest of it. A new string. */
static char *extent_of(const char *path, const char *root)
{
	bool needs_folder = !g_str_equal(path, root) && (has_name(path, WKL_CTF_METADATA_NAME) ||
							 has_name(path, WKL_PERF_HEADER_NAME));

	return needs_folder ? g_path_get_dirname(path) : g_strdup(path);
}

struct wkl_error *wkl_enter_archive(struct wkl_reader_input *input, const char *root,
				    const char *name, uint64_t allowance, char **damage)
{
	g_autofree char *named = wkl_member_path(root, name), *wanted = extent_of(named, root);

	input->tree = wkl_tree_new(&input->file);
	g_clear_pointer(&input->head, g_free);
	input->head_size = 0;
	WKL_TRY(wkl_archive_unpack(input->tree, root, wanted, allowance));

	g_autoptr(GList) paths = sorted_paths(input->tree);

	WKL_TRY(choose(input, paths, root, name, *damage, &input->member_path));
	input->path = input->member_path;
	input->is_folder = wkl_tree_file_size(input->tree, input->path) < 0;

	g_autofree char *extent = extent_of(input->path, root);

	*damage = *damage ?: g_strdup(find_damage(input->tree, paths, extent));
	if (input->is_folder)
		return NULL;
	WKL_TRY(wkl_tree_open(input->tree, input->path, &input->file));
	WKL_TRY(wkl_file_watch(&input->file));
	return wkl_reader_input_load_head(input);
}
