/* Finds a recording's traces and stream files, and reads the metadata. */

#include "readers/ctf/clocks.h"
#include "readers/ctf/metadata_file.h"

#include <errno.h>

#define MAX_FOLDER_DEPTH 12

struct search {
	const struct wkl_tree *tree;
	/* Of the folders that have metadata. */
	GPtrArray *paths;
	size_t wanted;
	/* Links may lead to a folder twice, or in a circle. */
	GHashTable *visited;
	/* The first folder that could not be listed, and why. */
	char *unreadable;
	int code;
};

/* A layout, and the text that it was made from. */
struct known_text {
	char *text;
	struct wkl_ctf_layout *layout;
};

struct loader {
	struct wkl_ctf_recording *recording;
	WKL_ARRAY(struct known_text) known;
	size_t nodes_left;
};

static char *metadata_path(const char *folder)
{
	return g_build_filename(folder, WKL_CTF_METADATA_NAME, NULL);
}

static void search_folder(struct search *search, const char *path, unsigned levels)
{
	char *identity = wkl_tree_identify_folder(search->tree, path);

	if (!identity || !g_hash_table_add(search->visited, identity))
		return;

	g_autofree char *metadata = metadata_path(path);

	if (wkl_tree_file_size(search->tree, metadata) >= 0)
		g_ptr_array_add(search->paths, g_strdup(path));
	if (!levels || search->paths->len == search->wanted)
		return;

	g_autoptr(GPtrArray) names = wkl_tree_list(search->tree, path);

	if (errno && !search->unreadable) {
		search->code = errno;
		search->unreadable = g_strdup(path);
	}
	for (size_t i = 0; i < names->len && search->paths->len < search->wanted; i++) {
		g_autofree char *inner = g_build_filename(path, names->pdata[i], NULL);

		search_folder(search, inner, levels - 1);
	}
}

static void search_clear(struct search *search)
{
	g_ptr_array_unref(search->paths);
	g_hash_table_unref(search->visited);
	g_free(search->unreadable);
}

static struct search search_from(const struct wkl_tree *tree, const char *root, unsigned levels,
				 size_t wanted)
{
	struct search search = { .tree = tree,
				 .paths = g_ptr_array_new_with_free_func(g_free),
				 .wanted = wanted,
				 .visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								  NULL) };

	search_folder(&search, root, levels);
	return search;
}

bool wkl_ctf_folder_has_trace(const struct wkl_tree *tree, const char *folder)
{
	WKL_AUTO_CLEAR(search)
	struct search search = search_from(tree, folder, MAX_FOLDER_DEPTH, 1);

	return search.paths->len || search.code == EACCES;
}

static struct wkl_error *list_traces(struct wkl_ctf_recording *recording, bool recursive)
{
	WKL_AUTO_CLEAR(search)
	struct search search = search_from(recording->tree, recording->root,
					   recursive ? MAX_FOLDER_DEPTH : 0, SIZE_MAX);

	if (search.unreadable && !search.paths->len)
		return wkl_error_new("cannot open %s: %s; run as its owner, or have it made "
				     "readable (sudo chown -R \"$USER\" FOLDER)",
				     search.unreadable, g_strerror(search.code));
	if (search.unreadable)
		wkl_source_note_damage(&recording->source, "the folder %s cannot be read (%s)",
				       search.unreadable, g_strerror(search.code));
	if (!search.paths->len)
		return wkl_error_new("its metadata is not a regular file; name a trace's folder");
	WKL_TRY_ALLOC(wkl_array_extend(&recording->traces, search.paths->len));
	for (uint32_t i = 0; i < search.paths->len; i++) {
		g_autofree char *path = metadata_path(search.paths->pdata[i]);
		int64_t size = wkl_tree_file_size(recording->tree, path);

		recording->traces.items[i] = (struct wkl_ctf_trace){
			.tree = recording->tree,
			.folder = g_steal_pointer(&search.paths->pdata[i]),
			.identity = i,
			.metadata_size = MAX(size, 0),
		};
	}
	return NULL;
}

/* Finds a layout whose metadata starts with @p text: a later chunk only adds to the metadata. */
static struct wkl_ctf_layout *find_known(const struct loader *loader, const char *text)
{
	size_t length = strlen(text);
	// The UUID comes before the first stream. Any trace's text may start as a shorter one does.
	bool has_uuid = strstr(text, "stream");

	WKL_FOR_EACH (known, &loader->known)
		if (!strncmp(known->text, text, length) &&
		    (!known->text[length] || (has_uuid && known->layout->metadata->has_uuid)))
			return known->layout;
	return NULL;
}

static struct wkl_error *load_trace(struct loader *loader, struct wkl_ctf_trace *trace,
				    const char *path)
{
	struct wkl_ctf_recording *recording = loader->recording;
	struct wkl_ctf_metadata *metadata;
	g_autofree char *text = NULL;
	bool cut;

	WKL_TRY(wkl_ctf_load_metadata(trace->tree, path, &text, &cut));
	trace->layout = find_known(loader, text);
	if (trace->layout)
		return NULL;
	WKL_TRY_ALLOC(wkl_array_reserve(&recording->layouts, recording->layouts.count + 1) &&
		      wkl_array_reserve(&loader->known, loader->known.count + 1));
	WKL_TRY(wkl_ctf_parse_metadata(text, &metadata));
	WKL_TRY(wkl_ctf_layout_new(metadata, &loader->nodes_left, &trace->layout));
	recording->layouts.items[recording->layouts.count++] = trace->layout;
	loader->known.items[loader->known.count++] =
		(struct known_text){ g_steal_pointer(&text), trace->layout };
	if (cut || metadata->cut)
		wkl_source_note_damage(&recording->source, "%s is cut short",
				       wkl_ctf_short_path(recording, path));
	return NULL;
}

/* Later chunks first: their files may be padded to the same size and yet hold more. */
WKL_DEFINE_ORDER(compare_metadata_sizes, struct wkl_ctf_trace,
		 WKL_FALLING(metadata_size) ?: WKL_FALLING(identity))

WKL_DEFINE_ORDER(compare_identities, struct wkl_ctf_trace, WKL_RISING(identity))

static struct wkl_error *load_traces(struct wkl_ctf_recording *recording)
{
	struct loader loader = { .recording = recording, .nodes_left = WKL_CTF_MAX_NODES };
	struct wkl_error *first = NULL;

	wkl_array_sort(&recording->traces, compare_metadata_sizes);
	WKL_FOR_EACH (trace, &recording->traces) {
		g_autofree char *path = metadata_path(trace->folder);
		struct wkl_error *error = wkl_error_prefix(load_trace(&loader, trace, path), "%s",
							   wkl_ctf_short_path(recording, path));

		// A lack of memory is no reason to leave a trace out, so it takes the first place.
		if (error == wkl_error_no_memory())
			g_clear_pointer(&first, wkl_error_free);
		wkl_error_keep_first(&first, error);
	}
	wkl_array_sort(&recording->traces, compare_identities);
	WKL_FOR_EACH (known, &loader.known)
		g_free(known->text);
	wkl_array_clear(&loader.known);
	if (!first || first == wkl_error_no_memory() || !recording->layouts.count)
		return wkl_error_advise(first, "the events cannot be read without it, so copy the "
					       "trace again or record a new one");
	wkl_source_note_damage(&recording->source, "a trace is left out (%s)", first->message);
	wkl_error_free(first);
	return NULL;
}

/* Gives traces with one UUID one identity, and picks the main trace. */
static void identify_traces(struct wkl_ctf_recording *recording)
{
	g_autoptr(GHashTable) by_uuid = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
							      (GDestroyNotify)g_bytes_unref, NULL);

	WKL_FOR_EACH (trace, &recording->traces) {
		if (!trace->layout)
			continue;
		if (!recording->main ||
		    (recording->main->layout->user_space && !trace->layout->user_space))
			recording->main = trace;
		if (!trace->layout->metadata->has_uuid)
			continue;

		GBytes *uuid = g_bytes_new_static(trace->layout->metadata->uuid, 16);
		const struct wkl_ctf_trace *same = g_hash_table_lookup(by_uuid, uuid) ?: trace;

		trace->identity = same->identity;
		g_hash_table_insert(by_uuid, uuid, trace);
	}
}

static bool are_known_to_differ(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

/* Read as one, two recordings would mix their CPUs and threads. */
static bool is_of_another_recording(const struct wkl_ctf_trace *trace,
				    const struct wkl_ctf_trace *main)
{
	const struct wkl_ctf_layout *a = trace->layout, *b = main->layout;

	if (!g_strcmp0(wkl_ctf_metadata_value(a->metadata, "domain"), "kernel") &&
	    !g_strcmp0(wkl_ctf_metadata_value(b->metadata, "domain"), "kernel"))
		return trace->identity != main->identity;
	// A container has a hostname of its own, and a program may have a clock of its own.
	return are_known_to_differ(wkl_ctf_clock_uuid(a), wkl_ctf_clock_uuid(b)) &&
	       are_known_to_differ(wkl_ctf_metadata_value(a->metadata, "hostname"),
				   wkl_ctf_metadata_value(b->metadata, "hostname"));
}

static struct wkl_error *list_files(struct wkl_ctf_recording *recording,
				    const struct wkl_ctf_trace *trace)
{
	g_autoptr(GPtrArray) names = wkl_tree_list(trace->tree, trace->folder);

	if (errno)
		return wkl_error_errno(errno, "cannot list %s", trace->folder);
	for (size_t i = 0; i < names->len; i++) {
		g_autofree char *path = g_build_filename(trace->folder, names->pdata[i], NULL);

		if (wkl_tree_file_size(trace->tree, path) < 0 ||
		    g_str_has_suffix(path, "/" WKL_CTF_METADATA_NAME))
			continue;
		WKL_TRY_ALLOC(wkl_array_append(
			&recording->files, (struct wkl_ctf_file){ .trace = trace, .path = path }));
		path = NULL;
	}
	return NULL;
}

struct wkl_error *wkl_ctf_find_traces(struct wkl_ctf_recording *recording, bool recursive)
{
	WKL_TRY(list_traces(recording, recursive));
	WKL_TRY(load_traces(recording));
	identify_traces(recording);
	WKL_FOR_EACH (trace, &recording->traces) {
		if (!trace->layout)
			continue;
		if (is_of_another_recording(trace, recording->main))
			return wkl_error_new("it holds several recordings, such as %s and %s; name "
					     "the folder of one",
					     recording->main->folder, trace->folder);
		WKL_TRY(list_files(recording, trace));
	}
	if (!recording->files.count)
		return wkl_error_new("there are no stream files beside the CTF metadata; copy the "
				     "trace's whole folder");
	return NULL;
}
