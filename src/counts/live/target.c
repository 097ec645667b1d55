#include "counts/live/target.h"

#include "counts/live/system.h"

#include <stdlib.h>

static const struct wkl_counter_place nowhere = { -1, -1, NULL, -1, -1, -1, -1, -1, -1, -1 };

static void clear_place(void *data)
{
	g_free((char *)((struct wkl_counter_place *)data)->comm);
}

static void start_target(struct wkl_target *target, char *title)
{
	target->places = g_array_new(FALSE, FALSE, sizeof(struct wkl_counter_place));
	g_array_set_clear_func(target->places, clear_place);
	target->title = title;
}

void wkl_target_clear(struct wkl_target *target)
{
	g_clear_pointer(&target->places, g_array_unref);
	g_clear_pointer(&target->watched, g_array_unref);
	g_clear_pointer(&target->title, g_free);
}

static int leading_number(const char *text)
{
	return (int)strtol(text, NULL, 10);
}

static int read_number(const char *folder, const char *name)
{
	g_autofree char *text = wkl_read_line(folder, name);

	return text ? leading_number(text) : -1;
}

/** The last level. As in perf, a cache goes by the first of the CPUs that share it. */
static void find_cache(const char *cpu_folder, struct wkl_counter_place *place)
{
	g_autofree char *caches = g_build_filename(cpu_folder, "cache", NULL);
	g_autoptr(GPtrArray) names = wkl_list_folder(caches, "index*");

	for (guint i = 0; i < names->len; i++) {
		g_autofree char *folder = g_build_filename(caches, names->pdata[i], NULL);
		int level = read_number(folder, "level");

		if (level > place->cache_level) {
			place->cache_level = level;
			place->cache = read_number(folder, "shared_cpu_list");
		}
	}
}

static void find_topology(struct wkl_counter_place *place)
{
	g_autofree char *folder = wkl_sysfs_path("devices/system/cpu/cpu%d", place->cpu);
	g_autoptr(GPtrArray) nodes = wkl_list_folder(folder, "node[0-9]*");
	int socket = read_number(folder, "topology/physical_package_id");
	int die = read_number(folder, "topology/die_id");

	// A kernel that does not tell of sockets, dies or nodes has one of each.
	place->socket = MAX(socket, 0);
	place->die = MAX(die, 0);
	place->node = nodes->len ? leading_number((char *)nodes->pdata[0] + strlen("node")) : 0;
	place->cluster = read_number(folder, "topology/cluster_id");
	place->core = read_number(folder, "topology/core_id");
	find_cache(folder, place);
}

struct wkl_error *wkl_target_cpus(struct wkl_target *target, const char *list, bool with_topology)
{
	g_autofree char *folder = wkl_sysfs_path("devices/system/cpu");
	g_autofree char *online_list = wkl_read_line(folder, "online");
	g_autoptr(GArray) online = online_list ? wkl_parse_ranges(online_list) : NULL;

	if (!online || !online->len)
		return wkl_error_new("cannot read %s/online; is sysfs mounted?", folder);

	g_autoptr(GArray) cpus = wkl_parse_ranges(list ?: online_list);

	if (!cpus || !cpus->len)
		return wkl_error_usage("--cpu takes a list such as 0,2-3, not '%s'", list);
	start_target(target,
		     list ? g_strdup_printf("'CPU(s) %s'", list) : g_strdup("'system wide'"));
	for (guint i = 0; i < cpus->len; i++) {
		struct wkl_counter_place place = nowhere;

		place.cpu = g_array_index(cpus, int, i);
		if (!wkl_ranges_hold(online, place.cpu))
			return wkl_error_new("CPU %d is not online; these are: %s", place.cpu,
					     online_list);
		if (with_topology)
			find_topology(&place);
		g_array_append_val(target->places, place);
	}
	return NULL;
}

/** False if there is no such thread. */
static bool add_thread(struct wkl_target *target, int tid, GHashTable *seen)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d", tid);
	g_autofree char *comm = wkl_read_line(folder, "comm");
	struct wkl_counter_place place = nowhere;

	if (!comm)
		return false;
	if (g_hash_table_add(seen, GINT_TO_POINTER(tid))) {
		place.tid = tid;
		place.comm = g_steal_pointer(&comm);
		g_array_append_val(target->places, place);
	}
	return true;
}

static bool add_process(struct wkl_target *target, int pid, GHashTable *seen)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GPtrArray) tids = wkl_list_folder(folder, "*");

	for (guint i = 0; i < tids->len; i++)
		add_thread(target, leading_number(tids->pdata[i]), seen);
	return tids->len > 0;
}

struct wkl_error *wkl_target_tasks(struct wkl_target *target, const char *ids, bool whole_processes)
{
	g_auto(GStrv) words = g_strsplit(*ids ? ids : ",", ",", 0);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	const char *kind = whole_processes ? "process" : "thread";

	start_target(target, g_strdup_printf("%s id '%s'", kind, ids));
	target->watched = g_array_new(FALSE, FALSE, sizeof(int));
	target->whole_processes = whole_processes;
	for (char **word = words; *word; word++) {
		guint64 number;

		if (!g_ascii_string_to_unsigned(*word, 10, 1, INT32_MAX, &number, NULL))
			return wkl_error_usage("'%s' is not a %s id; give numbers, separated by "
					       "commas",
					       *word, kind);

		int id = (int)number;

		if (!(whole_processes ? add_process : add_thread)(target, id, seen))
			return wkl_error_new("there is no %s %d", kind, id);
		g_array_append_val(target->watched, id);
	}
	return NULL;
}

void wkl_target_all_threads(struct wkl_target *target)
{
	g_autoptr(GPtrArray) pids = wkl_list_folder("/proc", "[0-9]*");
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	start_target(target, g_strdup("'system wide'"));
	for (guint i = 0; i < pids->len; i++)
		add_process(target, leading_number(pids->pdata[i]), seen);
}

void wkl_target_command(struct wkl_target *target, char *const *command)
{
	g_autofree char *line = g_strjoinv(" ", (char **)command);
	struct wkl_counter_place place = nowhere;

	start_target(target, g_strdup_printf("'%s'", line));
	place.comm = g_path_get_basename(command[0]);
	g_array_append_val(target->places, place);
}

/* A process whose first thread has exited shows as a zombie while the others run. */
static bool is_alive(int id, bool whole_process)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d", id);
	g_autofree char *status = wkl_read_line(folder, "status");

	return status && (!strstr(status, "\nState:\tZ") ||
			  (whole_process && !strstr(status, "\nThreads:\t1\n")));
}

bool wkl_target_has_ended(struct wkl_target *target)
{
	GArray *watched = target->watched;

	while (watched && watched->len &&
	       !is_alive(g_array_index(watched, int, 0), target->whole_processes))
		g_array_remove_index_fast(watched, 0);
	return watched && !watched->len;
}
