#include "record/io_limits.h"

#include "base/number.h"
#include "counts/live/system.h"

/* Throttling goes by slices, and readings fall anywhere in those. So this much of it is all. */
#define REACHED_SHARE 0.67

/* For each of wkl_io_limit_keys, what io.stat calls the amount that it limits. */
static const char *const counter_keys[WKL_IO_LIMIT_KINDS] = { "rbytes", "wbytes", "rios", "wios" };

/* Between two readings, it did what takes `needed` at a limit of `amount`. */
struct spell {
	int64_t from, to, amount, needed;
};

/* One of a cgroup's limits on one disk. */
struct meter {
	char *path;
	unsigned kind;
	/* Its last reading. */
	int64_t read_at, amount, count;
	GArray *spells;
};

struct wkl_io_log {
	char *root;
	/** The set of paths with a limit; and from "PATH DISK KEY" to a struct meter. */
	GHashTable *paths;
	GTree *meters;
	int64_t read_at;
};

static void meter_free(void *data)
{
	struct meter *meter = data;

	g_free(meter->path);
	g_array_unref(meter->spells);
	g_free(meter);
}

static int compare_names(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
	return strcmp(left, right);
}

struct wkl_io_log *wkl_io_log_new(const char *root)
{
	struct wkl_io_log *log = g_new(struct wkl_io_log, 1);

	*log = (struct wkl_io_log){
		.root = g_strdup(root),
		.paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.meters = g_tree_new_full(compare_names, NULL, g_free, meter_free),
	};
	return log;
}

void wkl_io_log_free(struct wkl_io_log *log)
{
	g_free(log->root);
	g_hash_table_unref(log->paths);
	g_tree_unref(log->meters);
	g_free(log);
}

/* Each is a disk's numbers, and then words such as "rbps=1000". */
static GStrv read_lines(const struct wkl_io_log *log, const char *path, const char *file)
{
	g_autofree char *folder = g_strconcat(log->root, path, NULL);
	g_autofree char *text = wkl_read_line(folder, file);

	return g_strsplit(text ?: "", "\n", 0);
}

void wkl_io_log_consider(struct wkl_io_log *log, const char *path)
{
	g_auto(GStrv) limits = read_lines(log, path, "io.max");

	if (*limits)
		g_hash_table_add(log->paths, g_strdup(path));
}

/* 0 for "max", or if there is none. */
static int64_t value_of(const char *line, const char *key)
{
	g_autofree char *word = g_strdup_printf(" %s=", key);
	const char *found = strstr(line, word);

	return found ? CLAMP(g_ascii_strtoll(found + strlen(word), NULL, 10), 0, WKL_MAX_TIME) : 0;
}

/* Only if the same limit held at the reading before, at @p last, did it bind what came since. */
static void take_reading(struct meter *meter, int64_t last, int64_t now, int64_t amount,
			 int64_t count)
{
	double needed = (double)(count - meter->count) * WKL_SECOND / (double)amount;

	if (meter->read_at == last && meter->amount == amount &&
	    needed >= REACHED_SHARE * (double)(now - last)) {
		struct spell spell = { .from = last,
				       .to = now,
				       .amount = amount,
				       .needed = (int64_t)MIN(needed, (double)WKL_MAX_TIME) };

		g_array_append_val(meter->spells, spell);
	}
	meter->read_at = now;
	meter->amount = amount;
	meter->count = count;
}

/* A disk has no counters before its first request, and some kernels then leave its line unended. */
static bool counts_for(const char *line, const char *disk, size_t length)
{
	const char *end = strstr(line, " rbytes="), *start = end;

	while (start && start > line && start[-1] != ' ')
		start--;
	return end && (size_t)(end - start) == length && !memcmp(start, disk, length);
}

static void read_disk(struct wkl_io_log *log, const char *path, const char *limits, GStrv stats,
		      int64_t now)
{
	size_t length = strcspn(limits, " ");

	while (*stats && !counts_for(*stats, limits, length))
		stats++;
	for (unsigned kind = 0; kind < WKL_IO_LIMIT_KINDS; kind++) {
		int64_t amount = value_of(limits, wkl_io_limit_keys[kind]);

		if (!amount)
			continue;

		g_autofree char *name =
			g_strdup_printf("%s %.*s %u", path, (int)length, limits, kind);
		struct meter *meter = g_tree_lookup(log->meters, name);

		if (!meter) {
			meter = g_new(struct meter, 1);
			*meter = (struct meter){ .path = g_strdup(path),
						 .kind = kind,
						 .spells = g_array_new(false, false,
								       sizeof(struct spell)) };
			g_tree_insert(log->meters, g_steal_pointer(&name), meter);
		}
		take_reading(meter, log->read_at, now, amount,
			     *stats ? value_of(*stats, counter_keys[kind]) : meter->count);
	}
}

void wkl_io_log_read(struct wkl_io_log *log, int64_t now)
{
	GHashTableIter paths;

	g_hash_table_iter_init(&paths, log->paths);
	for (void *path; g_hash_table_iter_next(&paths, &path, NULL);) {
		g_auto(GStrv) limits = read_lines(log, path, "io.max");
		g_auto(GStrv) stats = read_lines(log, path, "io.stat");

		for (char **line = limits; *line; line++)
			read_disk(log, path, *line, stats, now);
		if (!*limits)
			g_hash_table_iter_remove(&paths);
	}
	log->read_at = now;
}

bool wkl_io_log_report(const struct wkl_io_log *log, int64_t start, int64_t end,
		       struct wkl_snapshot *snapshot)
{
	for (GTreeNode *node = g_tree_node_first(log->meters); node;
	     node = g_tree_node_next(node)) {
		const struct meter *meter = g_tree_node_value(node);
		struct wkl_snapshot_io_limit limit = { .key = wkl_io_limit_keys[meter->kind] };

		for (unsigned i = 0; i < meter->spells->len; i++) {
			const struct spell *spell = &g_array_index(meter->spells, struct spell, i);

			if (spell->to < start || spell->from > end)
				continue;
			limit.amount = spell->amount;
			limit.time += MIN(spell->needed, WKL_MAX_TIME - limit.time);
		}
		if (!limit.time)
			continue;
		limit.path = wkl_snapshot_keep(snapshot, meter->path);
		if (!wkl_array_append(&snapshot->io_limits, limit))
			return false;
	}
	return true;
}
