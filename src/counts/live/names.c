/* The names of events that need no look into sysfs: the kernel's generic ones, and libpfm4's. */

#include "counts/counter.h"
#include "counts/live/events.h"

#include <dlfcn.h>
#include <linux/hw_breakpoint.h>
#include <perfmon/pfmlib.h>

static bool set_event(struct wkl_live_event *event, uint32_t type, uint64_t config)
{
	event->attr.type = type;
	event->attr.config = config;
	return true;
}

static bool is_raw_name(const char *name, struct wkl_live_event *event)
{
	guint64 code;

	return *name == 'r' &&
	       g_ascii_string_to_unsigned(name + (g_str_has_prefix(name, "r0x") ? 3 : 1), 16, 0,
					  UINT64_MAX, &code, NULL) &&
	       set_event(event, PERF_TYPE_RAW, code);
}

/* mem:ADDRESS[/LENGTH][:ACCESS] */
static bool is_breakpoint_name(const char *name, struct wkl_live_event *event)
{
	if (!g_str_has_prefix(name, "mem:"))
		return false;

	g_auto(GStrv) parts =
		g_regex_split_simple("^mem:(\\w+)(?:/([1248]))?(?::([rw]+|x))?$()", name, 0, 0);
	uint64_t address;

	if (g_strv_length(parts) < 4 || !wkl_parse_setting(parts[1], &address))
		return false;

	const char *access = *parts[3] ? parts[3] : "rw";

	event->attr.bp_addr = address;
	event->attr.bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
			      (strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
			      (strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
	event->attr.bp_len = *access == 'x' ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	if (*parts[2])
		event->attr.bp_len = g_ascii_digit_value(*parts[2]);
	return set_event(event, PERF_TYPE_BREAKPOINT, 0);
}

bool wkl_live_builtin_name(const char *name, struct wkl_live_event *event)
{
	static const char *const tools[] = { "duration_time", "user_time", "system_time" };
	uint32_t type;
	uint64_t config;

	for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
		if (g_str_equal(name, tools[i])) {
			event->tool = WKL_TOOL_DURATION + i;
			event->unit = g_strdup("ns");
			return set_event(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
		}
	}
	if (wkl_generic_event_find(name, &type, &config))
		return set_event(event, type, config);
	return is_raw_name(name, event) || is_breakpoint_name(name, event);
}

/* libpfm4's pfm_perf_encode_arg_t, whose header cannot be included beside the kernel's. */
struct pfm_encoding {
	struct perf_event_attr *attr;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

struct pfm {
	__typeof__(pfm_get_os_event_encoding) *encode;
	__typeof__(pfm_strerror) *describe;
};

/* Loaded on demand: its 40,000 relocations would slow the start of every command. */
static void *load_pfm(void *data)
{
	struct pfm *pfm = data;
	void *library = dlopen("libpfm.so.4", RTLD_LAZY);
	__typeof__(pfm_initialize) *initialize = library ? dlsym(library, "pfm_initialize") : NULL;

	if (!initialize || initialize() != PFM_SUCCESS)
		return NULL;
	pfm->encode = dlsym(library, "pfm_get_os_event_encoding");
	pfm->describe = dlsym(library, "pfm_strerror");
	return pfm;
}

struct wkl_error *wkl_live_pfm_name(const char *name, struct wkl_live_event *event, bool *found)
{
	static GOnce once = G_ONCE_INIT;
	static struct pfm functions;
	const struct pfm *pfm = g_once(&once, load_pfm, &functions);
	struct pfm_encoding encoding = { .attr = &event->attr, .size = sizeof(encoding) };
	int result = pfm ? pfm->encode(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT,
				       &encoding)
			 : PFM_ERR_NOTFOUND;

	*found = result == PFM_SUCCESS;
	if (*found || result == PFM_ERR_NOTFOUND)
		return NULL;
	return wkl_error_usage("libpfm4 says: %s", pfm->describe(result));
}
