#include "record/cgroups.h"

#include "base/number.h"
#include "counts/live/system.h"
#include "record/io_limits.h"
#include "record/processes.h"

#include <dirent.h>

/* Folders under /sys/fs/cgroup. */
#define V2 ""
#define V1_CPU "/cpu"
#define V1_MEMORY "/memory"

struct setting {
	const char *hierarchy, *file;
	/** What comes before the number at the start of a line; " " for the line's second word. */
	const char *key;
	int64_t unit;
	size_t offset;
};

// clang-format off
#define SETTING(folder, name, before, scale, member) \
	{ .hierarchy = (folder), .file = (name), .key = (before), .unit = (scale), \
	  .offset = offsetof(struct wkl_snapshot_cgroup, member) }
// clang-format on
#define COUNTER(folder, name, before, scale, counter) \
	SETTING(folder, name, before, scale, counters[WKL_CGROUP_##counter])

static const struct setting limits[] = {
	SETTING(V2, "cpu.max", "", WKL_MICROSECOND, quota),
	SETTING(V2, "cpu.max", " ", WKL_MICROSECOND, period),
	SETTING(V2, "memory.high", "", 1, memory_high),
	SETTING(V2, "memory.max", "", 1, memory_max),
	SETTING(V1_CPU, "cpu.cfs_quota_us", "", WKL_MICROSECOND, quota),
	SETTING(V1_CPU, "cpu.cfs_period_us", "", WKL_MICROSECOND, period),
	SETTING(V1_MEMORY, "memory.limit_in_bytes", "", 1, memory_max),
	{ 0 },
};

static const struct setting counters[] = {
	COUNTER(V2, "cpu.stat", "usage_usec ", WKL_MICROSECOND, CPU_TIME),
	COUNTER(V2, "cpu.stat", "nr_periods ", 1, PERIODS),
	COUNTER(V2, "cpu.stat", "nr_throttled ", 1, THROTTLES),
	COUNTER(V2, "cpu.stat", "throttled_usec ", WKL_MICROSECOND, THROTTLED_TIME),
	COUNTER(V2, "memory.events", "high ", 1, MEMORY_HIGH_EVENTS),
	COUNTER(V2, "memory.events", "max ", 1, MEMORY_MAX_EVENTS),
	COUNTER(V2, "memory.events", "oom_kill ", 1, OOM_KILLS),
	COUNTER(V1_CPU, "cpuacct.usage", "", 1, CPU_TIME),
	COUNTER(V1_CPU, "cpu.stat", "nr_periods ", 1, PERIODS),
	COUNTER(V1_CPU, "cpu.stat", "nr_throttled ", 1, THROTTLES),
	COUNTER(V1_CPU, "cpu.stat", "throttled_time ", 1, THROTTLED_TIME),
	COUNTER(V1_MEMORY, "memory.failcnt", "", 1, MEMORY_MAX_EVENTS),
	COUNTER(V1_MEMORY, "memory.oom_control", "oom_kill ", 1, OOM_KILLS),
	{ 0 },
};

struct wkl_cgroup_log {
	char *root;
	bool is_v2;
	/** When the last search began, or 0; and the paths that it met. */
	int64_t searched;
	GHashTable *known;
	/**
	 * From a path to a GArray of struct wkl_snapshot_cgroup: running totals, each of which held
	 * from its `from` to its `to`.
	 */
	GTree *readings;
	struct wkl_io_log *io;
};

static GHashTable *new_paths(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static int compare_paths(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
	return strcmp(left, right);
}

struct wkl_cgroup_log *wkl_cgroup_log_new(void)
{
	struct wkl_cgroup_log *log = g_new0(struct wkl_cgroup_log, 1);
	g_autofree char *mark = wkl_sysfs_path("fs/cgroup/cgroup.controllers");

	log->root = wkl_sysfs_path("fs/cgroup");
	log->is_v2 = g_file_test(mark, G_FILE_TEST_EXISTS);
	log->known = new_paths();
	log->readings = g_tree_new_full(compare_paths, NULL, g_free, (GDestroyNotify)g_array_unref);
	log->io = wkl_io_log_new(log->root);
	return log;
}

void wkl_cgroup_log_free(struct wkl_cgroup_log *log)
{
	g_free(log->root);
	g_hash_table_unref(log->known);
	g_tree_unref(log->readings);
	wkl_io_log_free(log->io);
	g_free(log);
}

/* Version 2 says "max" for no limit; version 1 says -1, or nearly the highest number. */
static int64_t parse_setting(const char *text, const struct setting *setting)
{
	const char *digits = !text		    ? NULL
			     : *setting->key == ' ' ? strchr(text, ' ')
						    : wkl_text_after_key(text, setting->key);
	char *end = NULL;
	int64_t number = digits ? g_ascii_strtoll(digits, &end, 10) : 0;

	return end == digits || number < 0 || number > WKL_MAX_TIME / setting->unit
		       ? WKL_SNAPSHOT_NONE
		       : number * setting->unit;
}

static void read_settings(const struct wkl_cgroup_log *log, const struct setting *settings,
			  struct wkl_snapshot_cgroup *cgroup)
{
	g_autofree char *text = NULL;

	for (const struct setting *setting = settings; setting->file; setting++) {
		if (log->is_v2 != !*setting->hierarchy)
			continue;
		if (!text || !g_str_equal(setting->file, setting[-1].file)) {
			g_autofree char *folder =
				g_strconcat(log->root, setting->hierarchy, cgroup->path, NULL);

			g_free(text);
			text = wkl_read_line(folder, setting->file);
		}
		*(int64_t *)((char *)cgroup + setting->offset) = parse_setting(text, setting);
	}
}

/* Whether it has one. */
static bool read_limits(const struct wkl_cgroup_log *log, struct wkl_snapshot_cgroup *cgroup)
{
	cgroup->memory_high = WKL_SNAPSHOT_NONE;
	read_settings(log, limits, cgroup);
	return cgroup->quota != WKL_SNAPSHOT_NONE || cgroup->memory_high != WKL_SNAPSHOT_NONE ||
	       cgroup->memory_max != WKL_SNAPSHOT_NONE;
}

static void list_cgroups(const char *hierarchy, const char *path, GHashTable *paths)
{
	g_autofree char *folder = g_strconcat(hierarchy, path, NULL);
	DIR *listing = opendir(folder);

	if (!listing)
		return;
	g_hash_table_add(paths, g_strdup(*path ? path : "/"));
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (entry->d_type != DT_DIR || g_str_equal(entry->d_name, ".") ||
		    g_str_equal(entry->d_name, ".."))
			continue;

		g_autofree char *child = g_strconcat(path, "/", entry->d_name, NULL);

		list_cgroups(hierarchy, child, paths);
	}
	closedir(listing);
}

static void consider(void *path, G_GNUC_UNUSED void *unused, void *data)
{
	struct wkl_cgroup_log *log = data;
	struct wkl_snapshot_cgroup cgroup = { .path = path };

	if (log->is_v2)
		wkl_io_log_consider(log->io, path);
	if (g_tree_lookup(log->readings, path) || !read_limits(log, &cgroup))
		return;

	GArray *readings = g_array_new(false, false, sizeof(cgroup));

	// One that was made since the last search has counted from zero.
	if (log->searched && !g_hash_table_contains(log->known, path)) {
		cgroup.from = cgroup.to = log->searched;
		cgroup.path = NULL;
		g_array_append_val(readings, cgroup);
	}
	g_tree_insert(log->readings, g_strdup(path), readings);
}

void wkl_cgroup_log_search(struct wkl_cgroup_log *log, int64_t now)
{
	GHashTable *paths = new_paths();
	g_autofree char *cpu = g_strconcat(log->root, log->is_v2 ? V2 : V1_CPU, NULL);
	g_autofree char *memory = g_strconcat(log->root, V1_MEMORY, NULL);

	list_cgroups(cpu, "", paths);
	if (!log->is_v2)
		list_cgroups(memory, "", paths);
	g_hash_table_foreach(paths, consider, log);
	g_hash_table_unref(log->known);
	log->known = paths;
	log->searched = now;
}

static struct wkl_snapshot_cgroup *reading_at(const GArray *readings, unsigned place)
{
	return &g_array_index(readings, struct wkl_snapshot_cgroup, place);
}

void wkl_cgroup_log_read(struct wkl_cgroup_log *log, int64_t now)
{
	for (GTreeNode *node = g_tree_node_first(log->readings); node;
	     node = g_tree_node_next(node)) {
		GArray *readings = g_tree_node_value(node);
		struct wkl_snapshot_cgroup cgroup = {
			.path = g_tree_node_key(node),
			.from = now,
			.to = now,
			.counters[WKL_CGROUP_MEMORY_HIGH_EVENTS] = WKL_SNAPSHOT_NONE,
		};
		struct wkl_snapshot_cgroup *last =
			readings->len ? reading_at(readings, readings->len - 1) : NULL;

		read_settings(log, counters, &cgroup);
		// Last, so that one which was removed meanwhile keeps its earlier counters.
		if (!read_limits(log, &cgroup))
			continue;
		if (last && !memcmp(last, &cgroup, offsetof(struct wkl_snapshot_cgroup, from)) &&
		    !memcmp(last->counters, cgroup.counters, sizeof(cgroup.counters)))
			last->to = now;
		else
			g_array_append_val(readings, cgroup);
	}
	wkl_io_log_read(log->io, now);
}

static struct wkl_snapshot_cgroup difference(const GArray *readings, int64_t start, int64_t end)
{
	unsigned first = 0, last;

	while (first + 1 < readings->len && reading_at(readings, first + 1)->from <= start)
		first++;
	for (last = first; last + 1 < readings->len && reading_at(readings, last)->to < end;)
		last++;

	const struct wkl_snapshot_cgroup *before = reading_at(readings, first);
	struct wkl_snapshot_cgroup cgroup = *reading_at(readings, last);

	cgroup.to = CLAMP(end, cgroup.from, cgroup.to);
	cgroup.from = CLAMP(start, before->from, before->to);
	for (int i = 0; i < WKL_CGROUP_COUNTERS; i++) {
		// A counter falls if its cgroup is removed and made again.
		if (before->counters[i] < 0 || cgroup.counters[i] < before->counters[i])
			cgroup.counters[i] = WKL_SNAPSHOT_NONE;
		else
			cgroup.counters[i] -= before->counters[i];
	}
	return cgroup;
}

bool wkl_cgroup_log_report(const struct wkl_cgroup_log *log, int64_t start, int64_t end,
			   struct wkl_snapshot *snapshot)
{
	for (GTreeNode *node = g_tree_node_first(log->readings); node;
	     node = g_tree_node_next(node)) {
		const GArray *readings = g_tree_node_value(node);

		if (!readings->len)
			continue;

		struct wkl_snapshot_cgroup cgroup = difference(readings, start, end);

		cgroup.path = wkl_snapshot_keep(snapshot, g_tree_node_key(node));
		if (!wkl_array_append(&snapshot->cgroups, cgroup))
			return false;
	}
	return wkl_io_log_report(log->io, start, end, snapshot);
}
