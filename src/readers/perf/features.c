#include "base/build_id.h"
#include "readers/perf/header.h"
#include "readers/perf/record.h"

/* Without this bit of `misc`, a shorter id is padded with zeros. */
#define BUILD_ID_HAS_SIZE 0x8000

/* NULL if it is empty or overruns. */
static char *read_string(struct wkl_cursor *cursor)
{
	struct wkl_cursor string = wkl_cursor_split(cursor, wkl_cursor_u32(cursor));

	return string.size && *string.base ? g_strndup((const char *)string.base, string.size)
					   : NULL;
}

static void replace(char **fact, char *text)
{
	if (!text)
		return;
	g_free(*fact);
	*fact = text;
}

static char *read_command(struct wkl_cursor *cursor)
{
	GString *command = g_string_new(NULL);

	for (uint32_t left = wkl_cursor_u32(cursor); left && !cursor->overrun; left--) {
		g_autofree char *word = read_string(cursor);

		g_string_append_printf(command, "%s%s", command->len ? " " : "", word ?: "''");
	}
	return g_string_free(command, cursor->overrun);
}

static void read_event_names(struct wkl_perf *perf, struct wkl_cursor *cursor)
{
	uint32_t count = wkl_cursor_u32(cursor), attr_size = wkl_cursor_u32(cursor);

	for (uint32_t i = 0; i < count && !cursor->overrun; i++) {
		wkl_cursor_take(cursor, attr_size);

		uint64_t id_count = wkl_cursor_u32(cursor);
		g_autofree char *name = read_string(cursor);
		struct wkl_cursor ids = wkl_cursor_split(cursor, id_count * sizeof(uint64_t));
		struct wkl_perf_attr *attr =
			count == perf->attrs.count ? &perf->attrs.items[i]
						   : wkl_perf_find_attr(perf, wkl_cursor_u64(&ids));

		if (attr)
			replace(&attr->name, g_steal_pointer(&name));
	}
}

/* Names the first event of that kind that has no name yet. */
static void name_by_config(struct wkl_perf *perf, uint32_t type, uint64_t config, const char *name)
{
	WKL_FOR_EACH (attr, &perf->attrs) {
		if (!attr->name && attr->type == type && attr->config == config && *name) {
			attr->name = g_strdup(name);
			return;
		}
	}
}

void wkl_perf_read_event_type(struct wkl_perf *perf, struct wkl_cursor entry)
{
	uint64_t config = wkl_cursor_u64(&entry);

	name_by_config(perf, PERF_TYPE_TRACEPOINT, config, wkl_cursor_string(&entry));
}

/* Lines of "name,type,config". */
static void read_simpleperf_names(struct wkl_perf *perf, const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", WKL_PERF_MAX_ATTRS);

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) parts = g_strsplit(*line, ",", 3);

		if (g_strv_length(parts) == 3)
			name_by_config(perf, g_ascii_strtoull(parts[1], NULL, 10),
				       g_ascii_strtoull(parts[2], NULL, 10), parts[0]);
	}
}

static void read_simpleperf_meta(struct wkl_perf *perf, struct wkl_cursor *cursor)
{
	struct wkl_trace_facts *facts = &perf->source.facts;

	perf->is_simpleperf = true;
	while (wkl_cursor_left(cursor) && !cursor->overrun) {
		const char *key = wkl_cursor_string(cursor), *value = wkl_cursor_string(cursor);

		if (!strcmp(key, "event_type_info"))
			read_simpleperf_names(perf, value);
		else if (!strcmp(key, "system_wide_collection"))
			facts->per_task = !strcmp(value, "false");
		else if (!strcmp(key, "simpleperf_version"))
			replace(&facts->recorder, g_strconcat("simpleperf ", value, NULL));
	}
}

static void add_build_id(struct wkl_trace_facts *facts, const char *path, const char *id)
{
	if (!facts->build_ids)
		facts->build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	const char *known = g_hash_table_lookup(facts->build_ids, path);

	// Containers may each have their own file at one path.
	g_hash_table_insert(facts->build_ids, g_strdup(path),
			    g_strdup(known && strcmp(known, id) != 0 ? "" : id));
}

void wkl_perf_read_build_ids(struct wkl_perf *perf, struct wkl_cursor records)
{
	for (const uint8_t *start; (start = wkl_cursor_take(&records, WKL_PERF_HEADER_SIZE));) {
		struct wkl_perf_header header = wkl_perf_header(start, perf->swap);
		struct wkl_cursor body =
			wkl_cursor_split(&records, (uint64_t)header.size - WKL_PERF_HEADER_SIZE);
		unsigned mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;

		wkl_cursor_u32(&body); // the machine

		const uint8_t *id = wkl_cursor_take(&body, WKL_MAX_BUILD_ID + sizeof(uint32_t));
		const char *path = wkl_cursor_string(&body);

		if (body.overrun || mode > PERF_RECORD_MISC_USER)
			continue;

		size_t size =
			header.misc & BUILD_ID_HAS_SIZE ? id[WKL_MAX_BUILD_ID] : WKL_MAX_BUILD_ID;
		// Having found the kernel's image, perf gives that path in place of the map's name.
		bool is_image =
			mode == PERF_RECORD_MISC_KERNEL && *path == '/' && !strstr(path, ".ko");

		add_build_id(&perf->source.facts, is_image ? WKL_KERNEL_NAME : path,
			     wkl_build_id_of(id, size).hex);
	}
}

static void read_pmus(struct wkl_perf *perf, struct wkl_cursor *cursor)
{
	if (!perf->pmus)
		perf->pmus = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (uint32_t left = wkl_cursor_u32(cursor); left && !cursor->overrun; left--) {
		uint32_t type = wkl_cursor_u32(cursor);

		g_hash_table_insert(perf->pmus, GUINT_TO_POINTER(type), read_string(cursor));
	}
}

static void read_groups(struct wkl_perf *perf, struct wkl_cursor *cursor)
{
	size_t next = 0;

	for (uint32_t left = wkl_cursor_u32(cursor); left; left--) {
		g_free(read_string(cursor));

		uint64_t leader = wkl_cursor_u32(cursor), members = wkl_cursor_u32(cursor);

		if (cursor->overrun || leader < next || leader + members > perf->attrs.count)
			return;
		for (next = leader; next < leader + members; next++)
			perf->attrs.items[next].after_leader = next - leader;
	}
}

const char *wkl_perf_pmu_name(const struct wkl_perf *perf, uint32_t type)
{
	return perf->pmus ? g_hash_table_lookup(perf->pmus, GUINT_TO_POINTER(type)) : NULL;
}

static void read_clock(struct wkl_trace_facts *facts, struct wkl_cursor *cursor)
{
	wkl_cursor_take(cursor, 2 * sizeof(uint32_t)); // version and clock id

	uint64_t wall = wkl_cursor_u64(cursor), trace = wkl_cursor_u64(cursor);

	facts->has_clock_offset = !cursor->overrun && wall < WKL_MAX_TIME && trace < WKL_MAX_TIME;
	facts->clock_offset = facts->has_clock_offset ? (int64_t)(wall - trace) : 0;
}

struct wkl_error *wkl_perf_read_tracing_data(struct wkl_perf *perf, struct wkl_cursor content)
{
	WKL_TRY(wkl_tracing_data_read(&perf->tracing, &content));
	if (content.overrun)
		wkl_source_note_damage(&perf->source,
				       "its tracepoint formats are damaged, %zu bytes into them",
				       content.offset);
	return NULL;
}

static void read_version(struct wkl_trace_facts *facts, struct wkl_cursor *cursor)
{
	g_autofree char *version = read_string(cursor);

	if (version)
		replace(&facts->recorder, g_strconcat("perf ", version, NULL));
}

static struct wkl_error *keep_feature(struct wkl_perf *perf, enum wkl_perf_kept which,
				      struct wkl_cursor content)
{
	if (!content.size || perf->kept_features[which])
		return NULL;

	void *copy = wkl_try_malloc(content.size);

	WKL_TRY_ALLOC(copy);
	perf->kept_features[which] =
		g_bytes_new_take(memcpy(copy, content.base, content.size), content.size);
	return NULL;
}

struct wkl_cursor wkl_perf_kept_feature(const struct wkl_perf *perf, enum wkl_perf_kept which)
{
	gsize size = 0;
	const void *bytes = perf->kept_features[which]
				    ? g_bytes_get_data(perf->kept_features[which], &size)
				    : "";

	return wkl_cursor_over(bytes, size, perf->swap);
}

struct wkl_error *wkl_perf_read_feature(struct wkl_perf *perf, uint64_t feature,
					struct wkl_cursor content)
{
	struct wkl_trace_facts *facts = &perf->source.facts;

	switch (feature) {
	case WKL_PERF_FEATURE_TRACING_DATA:
		return wkl_perf_read_tracing_data(perf, content);
	case WKL_PERF_FEATURE_BUILD_ID:
		wkl_perf_read_build_ids(perf, content);
		break;
	case WKL_PERF_FEATURE_GROUPS:
		read_groups(perf, &content);
		break;
	case WKL_PERF_FEATURE_PMUS:
		read_pmus(perf, &content);
		break;
	case WKL_PERF_FEATURE_HOSTNAME:
		replace(&facts->host, read_string(&content));
		break;
	case WKL_PERF_FEATURE_KERNEL:
		replace(&facts->kernel, read_string(&content));
		break;
	case WKL_PERF_FEATURE_VERSION:
		read_version(facts, &content);
		break;
	case WKL_PERF_FEATURE_ARCHITECTURE:
		replace(&facts->architecture, read_string(&content));
		break;
	case WKL_PERF_FEATURE_CPU_MODEL:
		replace(&facts->cpu_model, read_string(&content));
		break;
	case WKL_PERF_FEATURE_CPU_COUNT:
		perf->cpus_possible = wkl_cursor_u32(&content);
		perf->cpus_possible = MIN(perf->cpus_possible, WKL_MAX_CPUS);
		perf->cpus_online = wkl_cursor_u32(&content);
		facts->cpu_count = perf->cpus_online = MIN(perf->cpus_online, WKL_MAX_CPUS);
		break;
	case WKL_PERF_FEATURE_COMMAND:
		replace(&facts->command, read_command(&content));
		break;
	case WKL_PERF_FEATURE_EVENT_NAMES:
		read_event_names(perf, &content);
		break;
	case WKL_PERF_FEATURE_TOPOLOGY:
		return keep_feature(perf, WKL_PERF_KEPT_TOPOLOGY, content);
	case WKL_PERF_FEATURE_NODES:
		return keep_feature(perf, WKL_PERF_KEPT_NODES, content);
	case WKL_PERF_FEATURE_CACHES:
		return keep_feature(perf, WKL_PERF_KEPT_CACHES, content);
	case WKL_PERF_FEATURE_STAT:
		perf->is_stat = true;
		break;
	case WKL_PERF_FEATURE_CLOCK:
		read_clock(facts, &content);
		break;
	case WKL_PERF_FEATURE_SIMPLEPERF_META:
		read_simpleperf_meta(perf, &content);
		break;
	default:
		break;
	}
	return NULL;
}
