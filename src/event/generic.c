#include "event/generic.h"

#include <glib.h>
#include <linux/perf_event.h>
#include <string.h>

/* By config. Names are separated by `|`, and the first is the usual one. */
static const char *const hardware_names[] = {
	"cycles|cpu-cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches|branch-instructions",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend|idle-cycles-frontend",
	"stalled-cycles-backend|idle-cycles-backend",
	"ref-cycles",
	NULL,
};

static const char *const software_names[] = {
	"cpu-clock",
	"task-clock",
	"page-faults|faults",
	"context-switches|cs",
	"cpu-migrations|migrations",
	"minor-faults",
	"major-faults",
	"alignment-faults",
	"emulation-faults",
	"dummy",
	"bpf-output",
	"cgroup-switches",
	NULL,
};

static const char *const cache_names[] = {
	"L1-dcache|l1-d|l1d|L1-data",
	"L1-icache|l1-i|l1i|L1-instruction",
	"LLC|L2",
	"dTLB|d-tlb|Data-TLB",
	"iTLB|i-tlb|Instruction-TLB",
	"branch|bpu|btb|bpc",
	"node",
	NULL,
};

static const char *const operation_names[] = {
	"load|loads|read",
	"store|stores|write",
	"prefetch|prefetches|speculative-read|speculative-load",
	NULL,
};

static const char *const result_names[] = { "refs|Reference|ops|access", "misses|miss", NULL };

/* Finds the entry with a name that is all of @p text or, unless @p whole, its start up to a `-`. */
static int take_name(const char *const *table, const char **text, bool whole)
{
	for (int entry = 0; table[entry]; entry++) {
		for (const char *name = table[entry]; *name; name += *name == '|') {
			size_t length = strcspn(name, "|");

			if (!g_ascii_strncasecmp(name, *text, length) &&
			    (!(*text)[length] || (!whole && (*text)[length] == '-'))) {
				*text += length + !!(*text)[length];
				return entry;
			}
			name += length;
		}
	}
	return -1;
}

static bool find_cache_event(const char *name, uint64_t *config)
{
	int cache = take_name(cache_names, &name, false);

	if (cache < 0)
		return false;

	int operation = take_name(operation_names, &name, false);
	int result = take_name(result_names, &name, true);

	*config = cache | MAX(operation, 0) << 8 | MAX(result, 0) << 16;
	return !*name;
}

bool wkl_generic_event_find(const char *name, uint32_t *type, uint64_t *config)
{
	int hardware = take_name(hardware_names, &name, true);
	int software = hardware < 0 ? take_name(software_names, &name, true) : -1;

	if (hardware < 0 && software < 0) {
		*type = PERF_TYPE_HW_CACHE;
		return find_cache_event(name, config);
	}
	*type = hardware < 0 ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE;
	*config = MAX(hardware, software);
	return true;
}

static char *usual_name(const char *const *table, uint64_t entry)
{
	if (entry >= g_strv_length((char **)table))
		return NULL;
	return g_strndup(table[entry], strcspn(table[entry], "|"));
}

char *wkl_generic_event_name(uint32_t type, uint64_t config)
{
	if (type == PERF_TYPE_SOFTWARE)
		return usual_name(software_names, config);
	if (type == PERF_TYPE_HARDWARE)
		return usual_name(hardware_names, (uint32_t)config);

	uint8_t operation_number = config >> 8;
	uint16_t result = config >> 16;
	g_autofree char *cache = usual_name(cache_names, (uint8_t)config);
	g_autofree char *operation = usual_name(operation_names, operation_number);
	const char *plural = operation_number == PERF_COUNT_HW_CACHE_OP_PREFETCH ? "es" : "s";

	if (type != PERF_TYPE_HW_CACHE || !cache || !operation || result > 1)
		return NULL;
	return g_strconcat(cache, "-", operation, result ? "-misses" : plural, NULL);
}
