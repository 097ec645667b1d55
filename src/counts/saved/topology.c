/* Where a CPU is in its machine, from the features of a perf.data. */

#include "counts/saved/parts.h"

#define CACHE_SIZES 3

/* By CPU. */
typedef WKL_ARRAY(struct wkl_counter_place) machine;

static void skip_strings(struct wkl_cursor *cursor, uint32_t count)
{
	for (; count && !cursor->overrun; count--)
		wkl_cursor_take(cursor, wkl_cursor_u32(cursor));
}

static void read_cores(struct wkl_cursor topology, machine *cpus)
{
	skip_strings(&topology, wkl_cursor_u32(&topology)); // each socket's CPUs
	skip_strings(&topology, wkl_cursor_u32(&topology)); // each core's
	WKL_FOR_EACH (cpu, cpus) {
		int32_t core = (int32_t)wkl_cursor_u32(&topology);
		int32_t socket = (int32_t)wkl_cursor_u32(&topology);

		if (topology.overrun)
			return;
		cpu->core = core;
		cpu->socket = socket;
	}
	skip_strings(&topology, wkl_cursor_u32(&topology)); // each die's
	WKL_FOR_EACH (cpu, cpus)
		cpu->die = (int32_t)wkl_cursor_u32(&topology);
}

/* Reads a list such as "0-3,8", and marks its CPUs as in this node, or else in a cache. */
static void mark_cpus(struct wkl_cursor *cursor, machine *cpus, int32_t node, int32_t cache_level)
{
	struct wkl_cursor string = wkl_cursor_split(cursor, wkl_cursor_u32(cursor));
	g_autofree char *list =
		g_strndup(string.size ? (const char *)string.base : "", string.size);
	// A cache has no number in the file, so it goes by its first CPU.
	int32_t cache = (int32_t)g_ascii_strtoull(list, NULL, 10);
	uint64_t cpu = 0;

	for (char *next = list; g_ascii_isdigit(*next); next += *next == ',') {
		uint64_t first = g_ascii_strtoull(next, &next, 10);
		uint64_t last = *next == '-' ? g_ascii_strtoull(next + 1, &next, 10) : first;

		for (cpu = MAX(cpu, first); cpu <= last && cpu < cpus->count; cpu++) {
			struct wkl_counter_place *place = &cpus->items[cpu];

			if (node >= 0) {
				place->node = node;
			} else if (cache_level > place->cache_level) {
				place->cache_level = cache_level;
				place->cache = cache;
			}
		}
	}
}

static void read_nodes(struct wkl_cursor nodes, machine *cpus)
{
	for (uint32_t left = wkl_cursor_u32(&nodes); left && !nodes.overrun; left--) {
		int32_t node = (int32_t)wkl_cursor_u32(&nodes);

		wkl_cursor_take(&nodes, 2 * sizeof(uint64_t)); // its memory
		mark_cpus(&nodes, cpus, node, -1);
	}
}

static void read_caches(struct wkl_cursor caches, machine *cpus)
{
	wkl_cursor_u32(&caches); // version
	for (uint32_t left = wkl_cursor_u32(&caches); left && !caches.overrun; left--) {
		int32_t level = (int32_t)wkl_cursor_u32(&caches);

		wkl_cursor_take(&caches, CACHE_SIZES * sizeof(uint32_t));
		skip_strings(&caches, 2); // type and size
		mark_cpus(&caches, cpus, -1, level);
	}
}

struct wkl_error *wkl_stat_locate(const struct wkl_perf *perf, struct wkl_counter_place *places,
				  size_t count)
{
	const struct wkl_counter_place unknown = { -1, -1, NULL, -1, -1, -1, -1, -1, -1, -1 };
	machine cpus = { 0 };

	WKL_TRY_ALLOC(wkl_array_extend(&cpus, perf->cpus_possible));
	WKL_FOR_EACH (cpu, &cpus)
		*cpu = unknown;
	read_cores(wkl_perf_kept_feature(perf, WKL_PERF_KEPT_TOPOLOGY), &cpus);
	read_nodes(wkl_perf_kept_feature(perf, WKL_PERF_KEPT_NODES), &cpus);
	read_caches(wkl_perf_kept_feature(perf, WKL_PERF_KEPT_CACHES), &cpus);
	for (struct wkl_counter_place *place = places; place < places + count; place++) {
		struct wkl_counter_place found =
			(uint32_t)place->cpu < cpus.count ? cpus.items[place->cpu] : unknown;

		found.cpu = place->cpu;
		found.tid = place->tid;
		found.comm = place->comm;
		*place = found;
	}
	wkl_array_clear(&cpus);
	return NULL;
}
