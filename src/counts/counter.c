#include "counts/counter.h"

#include <glib.h>
#include <string.h>

#define MODIFIERS "ukhIGHpPSDWebR"
#define LONGEST_EVENT 128
#define LOADS(cache) PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache
#define MISSES(cache) LOADS(cache) | PERF_COUNT_HW_CACHE_RESULT_MISS << 16

static const struct {
	enum wkl_counter_kind kind;
	uint32_t type;
	uint32_t config;
} generic_kinds[] = {
	{ WKL_COUNTER_CLOCK, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ WKL_COUNTER_CLOCK, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ WKL_COUNTER_CYCLES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ WKL_COUNTER_INSTRUCTIONS, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ WKL_COUNTER_CACHE_REFERENCES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ WKL_COUNTER_CACHE_MISSES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ WKL_COUNTER_BRANCHES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ WKL_COUNTER_BRANCH_MISSES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ WKL_COUNTER_FRONTEND_STALLS, PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ WKL_COUNTER_BACKEND_STALLS, PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ WKL_COUNTER_REF_CYCLES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ WKL_COUNTER_L1D_LOADS, LOADS(L1D) },
	{ WKL_COUNTER_L1D_MISSES, MISSES(L1D) },
	{ WKL_COUNTER_L1I_LOADS, LOADS(L1I) },
	{ WKL_COUNTER_L1I_MISSES, MISSES(L1I) },
	{ WKL_COUNTER_LLC_LOADS, LOADS(LL) },
	{ WKL_COUNTER_LLC_MISSES, MISSES(LL) },
	{ WKL_COUNTER_DTLB_LOADS, LOADS(DTLB) },
	{ WKL_COUNTER_DTLB_MISSES, MISSES(DTLB) },
	{ WKL_COUNTER_ITLB_LOADS, LOADS(ITLB) },
	{ WKL_COUNTER_ITLB_MISSES, MISSES(ITLB) },
};

/* The first three are in the order of the msr PMU's configs. */
static const struct {
	enum wkl_counter_kind kind;
	const char *name;
} named_kinds[] = {
	{ WKL_COUNTER_TSC, "tsc" },
	{ WKL_COUNTER_APERF, "aperf" },
	{ WKL_COUNTER_MPERF, "mperf" },
	{ WKL_COUNTER_TRANSACTION_CYCLES, "cycles-t" },
	{ WKL_COUNTER_COMMITTED_CYCLES, "cycles-ct" },
	{ WKL_COUNTER_TRANSACTIONS, "tx-start" },
	{ WKL_COUNTER_ELISIONS, "el-start" },
	{ WKL_COUNTER_DURATION, "duration_time" },
};

#define MSR_KINDS 3

struct name_parts {
	char pmu[sizeof(((struct wkl_counter *)0)->pmu)], event[LONGEST_EVENT], modifiers[16];
};

/* Moves the modifiers that end @p text, after @p mark, to @p parts. */
static void cut_modifiers(char *text, char mark, struct name_parts *parts)
{
	char *found = strrchr(text, mark);

	if (!found || found[1 + strspn(found + 1, MODIFIERS)])
		return;
	g_strlcat(parts->modifiers, found + 1, sizeof(parts->modifiers));
	*found = '\0';
}

static struct name_parts split_name(const char *name)
{
	struct name_parts parts = { 0 };
	char text[LONGEST_EVENT], *event = text;
	uint32_t type;
	uint64_t config;

	g_strlcpy(text, name, sizeof(text));

	char *bracket = strstr(text, " [");

	// With --no-merge the PMU follows the name.
	if (bracket && g_str_has_suffix(text, "]")) {
		*bracket = *strrchr(bracket + 1, ']') = '\0';
		g_strlcpy(parts.pmu, bracket + 2, sizeof(parts.pmu));
	}
	cut_modifiers(text, ':', &parts);
	cut_modifiers(text, '/', &parts);

	char *slash = strchr(text, '/');

	if (slash) {
		*slash = '\0';
		// Terms can follow a generic event as they follow a PMU: cycles/period=1000/.
		if (!wkl_generic_event_find(text, &type, &config)) {
			g_strlcpy(parts.pmu, text, sizeof(parts.pmu));
			event = slash + 1;
			cut_modifiers(event, ':', &parts);
		}
	}
	g_strlcpy(parts.event, event, sizeof(parts.event));
	if (!strcmp(parts.pmu, "cpu") || !strcmp(parts.pmu, "software"))
		parts.pmu[0] = '\0';
	return parts;
}

static unsigned excludes_of(const char *modifiers)
{
	unsigned excludes = strchr(modifiers, 'I') ? WKL_EXCLUDES_IDLE : 0;

	if (strpbrk(modifiers, "ukh"))
		excludes |= (strchr(modifiers, 'u') ? 0 : WKL_EXCLUDES_USER) |
			    (strchr(modifiers, 'k') ? 0 : WKL_EXCLUDES_KERNEL) |
			    (strchr(modifiers, 'h') ? 0 : WKL_EXCLUDES_HYPERVISOR);
	if (strchr(modifiers, 'G') && !strchr(modifiers, 'H'))
		excludes |= WKL_EXCLUDES_HOST;
	return excludes;
}

static enum wkl_counter_kind generic_kind(uint32_t type, uint32_t config)
{
	for (size_t i = 0; i < G_N_ELEMENTS(generic_kinds); i++)
		if (generic_kinds[i].type == type && generic_kinds[i].config == config)
			return generic_kinds[i].kind;
	return WKL_COUNTER_OTHER;
}

static enum wkl_counter_kind named_kind(const char *event)
{
	uint32_t type;
	uint64_t config;

	if (wkl_generic_event_find(event, &type, &config))
		return generic_kind(type, config);
	for (size_t i = 0; i < G_N_ELEMENTS(named_kinds); i++)
		if (!g_ascii_strcasecmp(named_kinds[i].name, event))
			return named_kinds[i].kind;
	return WKL_COUNTER_OTHER;
}

static void set_kind(struct wkl_counter *counter, enum wkl_counter_kind kind)
{
	counter->kind = kind;
	counter->unit = kind == WKL_COUNTER_CLOCK ? "msec" : "";
	counter->scale = kind == WKL_COUNTER_CLOCK ? 1e-6 : 1;
	if (kind == WKL_COUNTER_TSC || kind == WKL_COUNTER_APERF || kind == WKL_COUNTER_MPERF)
		g_strlcpy(counter->pmu, "msr", sizeof(counter->pmu));
}

struct wkl_counter wkl_counter_from_name(const char *name)
{
	struct name_parts parts = split_name(name);
	struct wkl_counter counter = { .name = name, .excludes = excludes_of(parts.modifiers) };

	memcpy(counter.pmu, parts.pmu, sizeof(counter.pmu));
	set_kind(&counter, named_kind(parts.event));
	return counter;
}

struct wkl_counter wkl_counter_from_config(const char *name, uint32_t type, uint64_t config,
					   unsigned excludes, const char *pmu)
{
	struct wkl_counter counter = wkl_counter_from_name(name);

	counter.excludes = excludes;
	if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE) {
		counter.pmu_type = config >> 32;
		set_kind(&counter, generic_kind(type, config));
	} else if (type == PERF_TYPE_SOFTWARE && counter.kind != WKL_COUNTER_DURATION) {
		set_kind(&counter, generic_kind(type, config));
	} else if (!g_strcmp0(pmu, "msr") && config < MSR_KINDS) {
		set_kind(&counter, named_kinds[config].kind);
	}
	return counter;
}

struct wkl_counter wkl_counter_from_attr(const char *name, const struct perf_event_attr *attr,
					 const char *pmu)
{
	unsigned excludes = attr->exclude_user * WKL_EXCLUDES_USER |
			    attr->exclude_kernel * WKL_EXCLUDES_KERNEL |
			    attr->exclude_hv * WKL_EXCLUDES_HYPERVISOR |
			    attr->exclude_host * WKL_EXCLUDES_HOST |
			    attr->exclude_idle * WKL_EXCLUDES_IDLE;

	return wkl_counter_from_config(name, attr->type, attr->config, excludes, pmu);
}

bool wkl_counter_is_called(const struct wkl_counter *counter, const char *name)
{
	if (!strcmp(counter->name, name))
		return true;

	struct name_parts parts = split_name(counter->name);
	uint32_t type, own_type;
	uint64_t config, own_config;

	if (!wkl_generic_event_find(name, &type, &config))
		return !g_ascii_strcasecmp(parts.event, name);
	if (wkl_generic_event_find(parts.event, &own_type, &own_config))
		return type == own_type && config == own_config;
	return counter->kind && counter->kind == generic_kind(type, config);
}

int wkl_counter_affinity(const struct wkl_counter *counter, const struct wkl_counter *other)
{
	bool same_excludes = counter->excludes == other->excludes;
	bool same_pmu =
		!strcmp(counter->pmu, other->pmu) &&
		(counter->pmu_type == other->pmu_type || !counter->pmu_type || !other->pmu_type);

	// A clock runs in every mode, whatever its modifiers say.
	if (g_strcmp0(counter->cgroup, other->cgroup) != 0 ||
	    (other->kind != WKL_COUNTER_CLOCK && !(same_excludes && same_pmu)))
		return 0;
	return 1 + same_excludes + 2 * (counter->group && counter->group == other->group);
}

/* How many counters like it, which go as well with @p partner, come before it. */
static size_t rank_among_twins(const struct wkl_counter *counters, size_t count,
			       const struct wkl_counter *counter, const struct wkl_counter *partner)
{
	int affinity = wkl_counter_affinity(counter, partner);
	size_t rank = 0;

	for (size_t i = 0; i < count && &counters[i] != counter; i++)
		rank += counters[i].kind == counter->kind &&
			wkl_counter_affinity(&counters[i], partner) == affinity;
	return rank;
}

int wkl_counter_partner(const struct wkl_counter *counters, size_t count,
			const struct wkl_counter *counter, enum wkl_counter_kind kind)
{
	size_t ties = 0, rank = 0;
	int best = -1, best_affinity = 0;

	for (size_t i = 0; i < count; i++) {
		int affinity =
			counters[i].kind == kind ? wkl_counter_affinity(counter, &counters[i]) : 0;

		if (affinity > best_affinity) {
			best = (int)i;
			best_affinity = affinity;
			ties = 0;
			// Where groups are not known, an event that comes twice is in two, in
			// order.
			if (kind != WKL_COUNTER_CLOCK)
				rank = rank_among_twins(counters, count, counter, &counters[i]);
		} else if (affinity && affinity == best_affinity && ++ties == rank) {
			best = (int)i;
		}
	}
	return best;
}
