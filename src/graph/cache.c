#include "graph/cache.h"

#include "base/number.h"
#include "graph/file.h"
#include "readers/archive.h"
#include "trace/stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Smaller traces are read in a few hundredths of a second, even if they are compressed. */
#define LARGE_TRACE ((uint64_t)8 << 20)
#define DEFAULT_LIMIT ((uint64_t)2 << 30)
#define LIMIT_VARIABLE "WAKELINE_CACHE_LIMIT"
#define KEY_LENGTH 16
/* A summary begins with its stamp and its origin, each ended by a NUL, within this many bytes. */
#define MAX_SUMMARY_LABEL ((uint64_t)64 << 10)

struct wkl_cache {
	/** As the user named them. */
	const char *const *paths, *formats_from;
	char *real_path, *stamp, *folder;
	uint64_t key, limit;
};

char *wkl_cache_folder(void)
{
	const char *base = g_get_user_cache_dir();

	// The XDG specification has a relative path ignored.
	return g_path_is_absolute(base)
		       ? g_build_filename(base, "wakeline", NULL)
		       : g_build_filename(g_get_home_dir(), ".cache", "wakeline", NULL);
}

struct wkl_error *wkl_cache_limit(uint64_t *limit)
{
	static const char units[] = "KMGT";
	const char *text = g_getenv(LIMIT_VARIABLE);

	*limit = DEFAULT_LIMIT;
	if (!text || !*text)
		return NULL;

	const char *unit = strchr(units, g_ascii_toupper(text[strlen(text) - 1]));
	g_autofree char *digits = g_strndup(text, strlen(text) - !!unit);
	int shift = unit ? 10 * (int)(unit - units + 1) : 0;
	guint64 number;

	if (!g_ascii_string_to_unsigned(digits, 10, 0, INT64_MAX >> shift, &number, NULL))
		return wkl_error_new(LIMIT_VARIABLE " is '%s'; give a size such as 500M or 4G",
				     text);
	*limit = number << shift;
	return NULL;
}

/* The first trace's stamp comes first, so that the listing can check it without the others. */
static char *stamp_all(const char *const *paths, const char *formats_from, uint64_t least_size)
{
	g_autoptr(GString) stamps = g_string_new(NULL);
	bool any_large = false;

	for (const char *const *path = paths; *path; path++) {
		g_autofree char *large = wkl_stamp_take(*path, least_size);
		g_autofree char *small = large || !paths[1] ? NULL : wkl_stamp_take(*path, 0);

		if (!large && !small)
			return NULL;
		any_large |= !!large;
		g_string_append(stamps, large ?: small);
	}

	g_autofree char *lender =
		any_large && formats_from ? wkl_stamp_take(formats_from, 0) : NULL;

	return any_large && (lender || !formats_from) ? g_strconcat(stamps->str, lender, NULL)
						      : NULL;
}

static uint64_t make_key(const char *real_path, const struct wkl_trace_set_options *inputs,
			 unsigned layers)
{
	// Several traces and a lender of formats go by the names that diagnostics repeat.
	g_autofree char *several =
		inputs->paths[1] ? g_strjoinv("\n", (char **)inputs->paths) : g_strdup("");
	g_autofree char *rules = inputs->rules ? wkl_rules_digest(inputs->rules) : g_strdup("");
	g_autofree char *key = g_strconcat(real_path, several, inputs->same_host ? "same host" : "",
					   rules, "\n", inputs->formats_from, NULL);

	// Rules and markers can show more threads, so such a graph shares no file with another.
	return XXH3_64bits_withSeed(key, strlen(key), layers & WKL_RULE_LAYERS ? layers : 0);
}

/* As realpath(), but it may go on into an archive. */
static char *resolve(const char *path)
{
	size_t length = wkl_archive_prefix(path) ?: strlen(path);
	g_autofree char *file = g_strndup(path, length), *real = realpath(file, NULL);

	return real ? wkl_member_path(real, path + length) : NULL;
}

struct wkl_error *wkl_cache_open(const struct wkl_trace_set_options *inputs, unsigned layers,
				 enum wkl_cache_use use, struct wkl_cache **result)
{
	const char *const *paths = inputs->paths, *formats_from = inputs->formats_from;
	WKL_AUTO(wkl_cache) struct wkl_cache *cache = g_new0(struct wkl_cache, 1);

	*result = NULL;
	if (use == WKL_CACHE_NEVER ||
	    !(cache->stamp =
		      stamp_all(paths, formats_from, use == WKL_CACHE_AUTO ? LARGE_TRACE : 0)) ||
	    !(cache->real_path = resolve(paths[0])))
		return NULL;
	WKL_TRY(wkl_cache_limit(&cache->limit));
	cache->paths = paths;
	cache->formats_from = formats_from;
	cache->folder = wkl_cache_folder();
	cache->key = make_key(cache->real_path, inputs, layers);
	*result = g_steal_pointer(&cache);
	return NULL;
}

void wkl_cache_free(struct wkl_cache *cache)
{
	g_free(cache->real_path);
	g_free(cache->stamp);
	g_free(cache->folder);
	g_free(cache);
}

const char *wkl_cache_entry_name(unsigned layer)
{
	return layer == WKL_SUMMARY_ENTRY ? "view" : wkl_layer_name(layer);
}

static char *file_name(uint64_t key, unsigned layer)
{
	return g_strdup_printf("%0*" PRIx64 "-%s.graph", KEY_LENGTH, key,
			       wkl_cache_entry_name(layer));
}

static char *layer_path(const struct wkl_cache *cache, unsigned layer)
{
	g_autofree char *name = file_name(cache->key, layer);

	return g_build_filename(cache->folder, name, NULL);
}

static struct wkl_graph *read_entry(const char *path, unsigned layer)
{
	WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
	WKL_AUTO(wkl_graph) struct wkl_graph *graph = NULL;

	wkl_error_free(wkl_file_open(&file, path) ?: wkl_graph_read(&file, &graph));
	return graph && graph->layers == 1U << layer && graph->origin && graph->stamp
		       ? g_steal_pointer(&graph)
		       : NULL;
}

static bool is_ours(const char *path)
{
	struct stat status;

	return !stat(path, &status) && status.st_uid == geteuid();
}

struct wkl_graph *wkl_cache_load(const struct wkl_cache *cache, unsigned layers)
{
	WKL_AUTO(wkl_graph) struct wkl_graph *graph = NULL;

	if (!is_ours(cache->folder))
		return NULL;
	for (unsigned layer = 0; layer <= WKL_FIRST_RULE_LAYER; layer++) {
		if (!(layers >> layer & 1))
			continue;

		g_autofree char *path = layer_path(cache, layer);
		WKL_AUTO(wkl_graph) struct wkl_graph *found = read_entry(path, layer);

		if (!found || strcmp(found->stamp, cache->stamp) != 0 ||
		    (graph && !wkl_graph_absorb(graph, found)))
			return NULL;
		graph = graph ?: g_steal_pointer(&found);
		utimensat(AT_FDCWD, path, NULL, 0);
	}
	return g_steal_pointer(&graph);
}

void wkl_cache_label(const struct wkl_cache *cache, struct wkl_graph *graph)
{
	graph->origin = g_strdup(cache->real_path);
	graph->stamp = g_strdup(cache->stamp);
}

/* Under sudo the home may be somebody else's, who could not remove what root left there. */
static struct wkl_error *prepare_folder(const char *folder)
{
	g_autofree char *nearest = g_strdup(folder);
	struct stat status;

	while (stat(nearest, &status)) {
		g_autofree char *inner = nearest;

		nearest = g_path_get_dirname(inner);
		if (!strcmp(nearest, inner))
			return wkl_error_errno(errno, "cannot reach %s", folder);
	}
	if (status.st_uid != geteuid() &&
	    !(status.st_mode & S_ISVTX && strcmp(nearest, folder) != 0))
		return wkl_error_new("%s belongs to another user", nearest);
	if (g_mkdir_with_parents(folder, S_IRWXU))
		return wkl_error_errno(errno, "cannot make %s", folder);
	return NULL;
}

static void trim(uint64_t limit)
{
	g_autoptr(GArray) entries = wkl_cache_list();
	uint64_t total = 0;

	for (guint i = 0; i < entries->len; i++) {
		const struct wkl_cache_entry *entry =
			&g_array_index(entries, struct wkl_cache_entry, i);

		if ((total += entry->size) > limit)
			wkl_error_free(wkl_cache_remove(entry));
	}
}

static struct wkl_error *create_entry(const struct wkl_cache *cache, unsigned layer,
				      struct wkl_output **output)
{
	g_autofree char *path = layer_path(cache, layer);

	// Nothing is then written through a link, and ext4 does not flush the file as it is
	// renamed.
	unlink(path);
	return wkl_output_open(path, WKL_ACCESS_PRIVATE, output);
}

static struct wkl_error *store_layer(const struct wkl_cache *cache, struct wkl_graph *graph,
				     unsigned layer)
{
	WKL_AUTO(wkl_output) struct wkl_output *output = NULL;

	WKL_TRY(create_entry(cache, layer, &output));
	WKL_TRY(wkl_graph_write(graph, 1U << layer, output));
	return wkl_output_commit(output);
}

static struct wkl_error *prepare_to_store(const struct wkl_cache *cache, uint64_t size)
{
	g_autofree char *stamp = stamp_all(cache->paths, cache->formats_from, 0);

	if (g_strcmp0(stamp, cache->stamp) != 0)
		return wkl_error_new("the trace changed while it was read");
	if (size > cache->limit)
		return wkl_error_new("it is larger than the cache's limit, which " LIMIT_VARIABLE
				     " sets");
	return prepare_folder(cache->folder);
}

struct wkl_error *wkl_cache_store(const struct wkl_cache *cache, struct wkl_graph *graph)
{
	struct wkl_error *error = NULL;

	WKL_TRY(prepare_to_store(cache, wkl_graph_stored_size(graph, graph->layers)));
	for (unsigned layer = 0; layer <= WKL_FIRST_RULE_LAYER && !error; layer++)
		if (graph->layers >> layer & 1)
			error = store_layer(cache, graph, layer);
	trim(cache->limit);
	return error;
}

/* The stamp, with the origin after its NUL; or NULL. */
static char *open_summary(const char *path, struct wkl_file *file)
{
	g_autofree uint8_t *label = NULL;
	struct wkl_error *error =
		wkl_file_open(file, path)
			?: wkl_file_load(file, 0, MIN(file->size, MAX_SUMMARY_LABEL), &label);
	bool readable = !error;

	wkl_error_free(error);
	return readable && strlen((char *)label) < MIN(file->size, MAX_SUMMARY_LABEL)
		       ? (char *)g_steal_pointer(&label)
		       : NULL;
}

/* The stamp and the path, with zeros up to a whole word. */
static GString *summary_head(const struct wkl_cache *cache)
{
	GString *head = g_string_new(cache->stamp);

	g_string_append(g_string_append_c(head, '\0'), cache->real_path);
	do
		g_string_append_c(head, '\0');
	while (head->len % sizeof(uint64_t));
	return head;
}

bool wkl_cache_open_summary(const struct wkl_cache *cache, struct wkl_file *file, uint64_t *offset)
{
	g_autofree char *path = layer_path(cache, WKL_SUMMARY_ENTRY);
	g_autofree char *stamp = is_ours(cache->folder) ? open_summary(path, file) : NULL;
	g_autoptr(GString) head = summary_head(cache);

	*offset = head->len;
	if (g_strcmp0(stamp, cache->stamp) != 0 || *offset > file->size)
		return false;
	utimensat(AT_FDCWD, path, NULL, 0);
	return true;
}

struct wkl_error *
wkl_cache_store_summary(const struct wkl_cache *cache, const struct wkl_graph *graph, uint64_t size,
			struct wkl_error *(*write)(void *context, struct wkl_output *output),
			void *context)
{
	WKL_AUTO(wkl_output) struct wkl_output *output = NULL;
	g_autoptr(GString) head = summary_head(cache);

	// It is of no use if it pushes its graph out.
	WKL_TRY(prepare_to_store(cache, size + wkl_graph_stored_size(graph, graph->layers)));
	WKL_TRY(create_entry(cache, WKL_SUMMARY_ENTRY, &output));
	WKL_TRY(wkl_output_write(output, head->str, head->len));
	WKL_TRY(write(context, output) ?: wkl_output_commit(output));
	trim(cache->limit);
	return NULL;
}

void wkl_cache_remove_summary(const struct wkl_cache *cache)
{
	g_autofree char *path = layer_path(cache, WKL_SUMMARY_ENTRY);

	unlink(path);
}

static bool find_layer(const char *name, unsigned *layer)
{
	uint64_t key = g_ascii_strtoull(name, NULL, 16);

	for (*layer = 0; *layer <= WKL_SUMMARY_ENTRY; ++*layer) {
		g_autofree char *expected = file_name(key, *layer);

		if (!strcmp(name, expected))
			return true;
	}
	return false;
}

static void clear_entry(void *entry)
{
	g_free(((struct wkl_cache_entry *)entry)->path);
}

WKL_DEFINE_ORDER(compare_entries, struct wkl_cache_entry,
		 WKL_FALLING(used) ?: WKL_ALPHABETICAL(path))

GArray *wkl_cache_list(void)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct wkl_cache_entry));
	g_autofree char *path = wkl_cache_folder();
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	g_array_set_clear_func(entries, clear_entry);
	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autofree char *file = g_build_filename(path, name, NULL);
		struct wkl_cache_entry entry;
		struct stat status;

		if (!find_layer(name, &entry.layer) || lstat(file, &status) ||
		    !S_ISREG(status.st_mode))
			continue;
		entry.path = g_steal_pointer(&file);
		entry.size = status.st_size;
		entry.used = CLAMP(status.st_mtim.tv_sec, 0, UINT32_MAX) * WKL_SECOND +
			     status.st_mtim.tv_nsec;
		g_array_append_val(entries, entry);
	}
	g_array_sort(entries, compare_entries);
	return entries;
}

static const char *judge(const char *origin, const char *stored_stamp, char **trace)
{
	g_autofree char *stamp = wkl_stamp_take(origin, 0);

	*trace = g_strdup(origin);
	return stamp && g_str_has_prefix(stored_stamp, stamp) ? "current" : "stale";
}

const char *wkl_cache_examine(const struct wkl_cache_entry *entry, char **trace)
{
	if (entry->layer == WKL_SUMMARY_ENTRY) {
		WKL_AUTO_CLEAR(wkl_file) struct wkl_file file = { 0 };
		g_autofree char *stamp = open_summary(entry->path, &file);

		return stamp ? judge(stamp + strlen(stamp) + 1, stamp, trace) : "damaged";
	}

	WKL_AUTO(wkl_graph) struct wkl_graph *graph = read_entry(entry->path, entry->layer);

	return graph ? judge(graph->origin, graph->stamp, trace) : "damaged";
}

struct wkl_error *wkl_cache_remove(const struct wkl_cache_entry *entry)
{
	if (unlink(entry->path) && errno != ENOENT)
		return wkl_error_errno(errno, "cannot remove %s", entry->path);
	return NULL;
}
