#include "counts/live/system.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

/* Far above any kernel's number of CPUs, and small enough to hold as a list. */
#define RANGE_LIMIT 65535

char *wkl_sysfs_path(const char *format, ...)
{
	g_autofree char *rest = WKL_FORMAT_ARGUMENTS(format);

	return g_build_filename(g_getenv("SYSFS_PATH") ?: "/sys", rest, NULL);
}

char *wkl_read_line(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

static bool parse_bound(const char *text, guint64 *bound)
{
	return g_ascii_string_to_unsigned(text, 10, 0, RANGE_LIMIT, bound, NULL);
}

GArray *wkl_parse_ranges(const char *text)
{
	g_auto(GStrv) ranges = g_strsplit(text, ",", 0);
	g_autoptr(GByteArray) members = g_byte_array_new();

	for (char **range = ranges; *range; range++) {
		g_auto(GStrv) ends = g_strsplit(*range, "-", 2);
		guint64 first, last;

		if (!ends[0] || !parse_bound(ends[0], &first) ||
		    !parse_bound(ends[1] ?: ends[0], &last) || last < first)
			return NULL;
		while (members->len <= last)
			g_byte_array_append(members, (const guint8[]){ false }, 1);
		memset(members->data + first, true, last - first + 1);
	}

	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));

	for (int number = 0; number < (int)members->len; number++)
		if (members->data[number])
			g_array_append_val(numbers, number);
	return numbers;
}

static int compare_ints(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

bool wkl_ranges_hold(const GArray *ranges, int number)
{
	return ranges->len &&
	       bsearch(&number, ranges->data, ranges->len, sizeof(int), compare_ints);
}

bool wkl_parse_setting(const char *text, uint64_t *number)
{
	bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;

	return g_ascii_string_to_unsigned(is_hex ? text + 2 : text, is_hex ? 16 : 10, 0, UINT64_MAX,
					  (guint64 *)number, NULL);
}

static void free_pmu(void *data)
{
	struct wkl_pmu *pmu = data;

	g_free(pmu->name);
	g_free(pmu->folder);
	g_clear_pointer(&pmu->cpus, g_array_unref);
	g_free(pmu);
}

GPtrArray *wkl_pmus_load(void)
{
	GPtrArray *pmus = g_ptr_array_new_with_free_func(free_pmu);
	g_autofree char *devices = wkl_sysfs_path("bus/event_source/devices");
	g_autoptr(GPtrArray) names = wkl_list_folder(devices, "*");

	for (guint i = 0; i < names->len; i++) {
		g_autofree char *folder = g_build_filename(devices, names->pdata[i], NULL);
		g_autofree char *type_text = wkl_read_line(folder, "type");
		g_autofree char *cores = wkl_read_line(folder, "cpus");
		g_autofree char *mask = wkl_read_line(folder, "cpumask");
		uint64_t type;

		if (!type_text || !wkl_parse_setting(type_text, &type))
			continue;

		struct wkl_pmu pmu = { .name = g_strdup(names->pdata[i]),
				       .folder = g_steal_pointer(&folder),
				       .type = type,
				       .cpus = cores || mask ? wkl_parse_ranges(cores ?: mask)
							     : NULL,
				       .is_core = cores != NULL };

		g_ptr_array_add(pmus, g_memdup2(&pmu, sizeof(pmu)));
	}
	return pmus;
}

bool wkl_pmu_is_called(const struct wkl_pmu *pmu, const char *glob)
{
	static const char prefix[] = "uncore_";
	const char *name = pmu->name;
	g_autofree char *numbered = g_strconcat(glob, "?(_)+([0-9])", NULL);

	if (g_str_has_prefix(name, prefix) && !g_str_has_prefix(glob, prefix))
		name += strlen(prefix);
	return fnmatch(glob, name, 0) == 0 || fnmatch(numbered, name, FNM_EXTMATCH) == 0;
}

char *wkl_pmu_find_alias(const struct wkl_pmu *pmu, const char *name)
{
	g_autofree char *folder = g_build_filename(pmu->folder, "events", NULL);
	// A name with a dot is a property of an event, such as its scale.
	g_autoptr(GPtrArray) aliases = wkl_list_folder(folder, "*");

	for (guint i = 0; i < aliases->len && !strchr(name, '.'); i++)
		if (g_ascii_strcasecmp(aliases->pdata[i], name) == 0)
			return g_build_filename(folder, aliases->pdata[i], NULL);
	return NULL;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
	if (g_str_equal(name, "config"))
		return &attr->config;
	if (g_str_equal(name, "config1"))
		return &attr->config1;
	return g_str_equal(name, "config2") ? &attr->config2 : NULL;
}

/** As "config:0-7,32-35". @p pmu may be NULL, which has only the whole words. */
static char *read_format(const struct wkl_pmu *pmu, const char *term)
{
	g_autofree char *name = g_strconcat("format/", term, NULL);

	if (config_word(&(struct perf_event_attr){ 0 }, term))
		return g_strconcat(term, ":0-63", NULL);
	return pmu ? wkl_read_line(pmu->folder, name) : NULL;
}

bool wkl_pmu_has_term(const struct wkl_pmu *pmu, const char *term)
{
	g_autofree char *format = read_format(pmu, term);

	return format != NULL;
}

static struct wkl_error *refuse_term(const struct wkl_pmu *pmu, const char *term)
{
	if (!pmu)
		return wkl_error_usage("unknown term '%s'; this event takes only name=", term);

	g_autofree char *folder = g_build_filename(pmu->folder, "format", NULL);
	g_autoptr(GPtrArray) terms = wkl_list_folder(folder, "*");
	g_autofree char *known = g_strjoinv(", ", (char **)terms->pdata);

	return wkl_error_usage("%s has no term or event '%s'; its terms are %s%sconfig, config1, "
			       "config2 and name, and its events are in %s/events",
			       pmu->name, term, known, *known ? ", " : "", pmu->folder);
}

struct wkl_error *wkl_pmu_set_term(const struct wkl_pmu *pmu, const char *term, uint64_t value,
				   struct perf_event_attr *attr)
{
	g_autofree char *format = read_format(pmu, term);

	if (!format)
		return refuse_term(pmu, term);

	g_auto(GStrv) parts = g_strsplit(format, ":", 2);
	__u64 *word = parts[0] && parts[1] ? config_word(attr, parts[0]) : NULL;
	g_autoptr(GArray) bits = word ? wkl_parse_ranges(parts[1]) : NULL;

	if (!bits || !bits->len || g_array_index(bits, int, bits->len - 1) > 63)
		return wkl_error_new("the term '%s' has the format '%s', which wakeline cannot set",
				     term, format);
	if (bits->len < 64 && value >> bits->len)
		return wkl_error_usage("%s is at most %#" PRIx64, term,
				       (UINT64_C(1) << bits->len) - 1);
	for (guint i = 0; i < bits->len; i++) {
		int bit = g_array_index(bits, int, i);

		*word = (*word & ~(1ULL << bit)) | (value >> i & 1) << bit;
	}
	return NULL;
}
