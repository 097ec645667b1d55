/* The options of a trace.dat, which hold its facts, time corrections and tables of streams. */
#include "base/number.h"
#include "readers/ftrace/dat.h"

#include <inttypes.h>

#define MIN_PAGE_SIZE 256
#define MAX_PAGE_SIZE (16 << 20)
#define MAX_INSTANCES 256
#define MAX_STREAMS 65536

enum option {
	OPTION_DATE = 1,
	OPTION_CPU_STATS = 2,
	OPTION_CLOCK = 4,
	OPTION_UNAME = 5,
	OPTION_OFFSET = 7,
	OPTION_CPU_COUNT = 8,
	OPTION_VERSION = 9,
	OPTION_TIME_SHIFT = 12,
	OPTION_TICKS = 14,
	OPTION_TEXT_BUFFER = 22,
};

struct wkl_error *wkl_dat_add_instance(struct wkl_dat *dat, const char *name, const char *clock,
				       struct wkl_dat_instance instance)
{
	if (instance.page_size < MIN_PAGE_SIZE || instance.page_size > MAX_PAGE_SIZE)
		return wkl_error_new("it gives an impossible page size, %" PRIu32,
				     instance.page_size);
	if (dat->instances.count == MAX_INSTANCES)
		return wkl_error_new("it has more than %d instances, the limit", MAX_INSTANCES);
	WKL_TRY_ALLOC(wkl_array_reserve(&dat->instances, dat->instances.count + 1));
	instance.name = g_strdup(name);
	instance.clock = g_strdup(clock);
	dat->instances.items[dat->instances.count++] = instance;
	return NULL;
}

struct wkl_error *wkl_dat_add_stream(struct wkl_dat *dat, struct wkl_dat_stream stream)
{
	if (stream.cpu >= WKL_MAX_CPUS)
		return wkl_error_new("it names CPU %" PRIu32 ", and the limit is %d CPUs",
				     stream.cpu, WKL_MAX_CPUS);
	if (dat->streams.count == MAX_STREAMS)
		return wkl_error_new("it has more than %d per-CPU buffers, the limit", MAX_STREAMS);
	WKL_TRY_ALLOC(wkl_array_append(&dat->streams, stream));
	return NULL;
}

static struct wkl_error *read_buffer(struct wkl_dat *dat, struct wkl_cursor *option)
{
	uint64_t offset = wkl_cursor_u64(option);
	const char *name = wkl_cursor_string(option);
	struct wkl_dat_instance instance = { .page_size = dat->tracing.page_size };
	struct wkl_dat_section section = { .compressed = dat->compression != WKL_DAT_PLAIN };

	if (dat->tracing.version[0] == '6') {
		instance.table_offset = offset;
		return wkl_dat_add_instance(dat, name, NULL, instance);
	}

	const char *clock = wkl_cursor_string(option);

	wkl_dat_find_section(dat, offset, &section);
	instance.compressed = section.compressed;
	instance.page_size = wkl_cursor_u32(option);
	WKL_TRY(wkl_dat_add_instance(dat, name, *clock ? clock : NULL, instance));
	for (uint32_t left = wkl_cursor_u32(option); left && !option->overrun; left--) {
		struct wkl_dat_stream stream = { .instance = dat->instances.count - 1 };

		stream.cpu = wkl_cursor_u32(option);
		stream.offset = wkl_cursor_u64(option);
		stream.size = wkl_cursor_u64(option);
		WKL_TRY(wkl_dat_add_stream(dat, stream));
	}
	return NULL;
}

void wkl_dat_read_clock_name(struct wkl_dat *dat, struct wkl_cursor text)
{
	g_autofree char *choices = wkl_dat_copy_text(text);
	const char *open = strchr(choices, '[');

	if (open && !dat->source.facts.clock)
		dat->source.facts.clock = g_strndup(open + 1, strcspn(open + 1, "]"));
}

/* Each CPU has an option; one that says "Buffer: NAME" starts those of another instance. */
static struct wkl_error *read_stats(struct wkl_dat *dat, char *text)
{
	static const char buffer_label[] = "Buffer: ";

	g_strstrip(text);
	if (g_str_has_prefix(text, buffer_label))
		dat->stats_instance = g_intern_string(text + strlen(buffer_label));
	if (!g_str_has_prefix(text, "CPU: "))
		return NULL;

	struct wkl_dat_stats stats = {
		.instance = dat->stats_instance ?: "",
		.cpu = wkl_number_after(text, "CPU: ", 0),
		.events = wkl_number_after(text, "\nentries: ", 0) +
			  wkl_number_after(text, "\nread events: ", 0),
		.overwritten = wkl_number_after(text, "\noverrun: ", 0),
		.dropped = wkl_number_after(text, "\ndropped events: ", 0),
	};

	WKL_TRY_ALLOC(stats.cpu >= WKL_MAX_CPUS || wkl_array_append(&dat->stats, stats));
	return NULL;
}

/* "Linux HOST RELEASE MACHINE" */
static void read_uname(struct wkl_trace_facts *facts, const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", 4);

	if (g_strv_length(words) < 4 || facts->host)
		return;
	facts->host = g_strdup(words[1]);
	facts->kernel = g_strdup(words[2]);
	facts->architecture = g_strdup(g_strchomp(words[3]));
}

static struct wkl_error *read_textual_option(struct wkl_dat *dat, uint16_t id, char *text)
{
	struct wkl_trace_facts *facts = &dat->source.facts;

	switch (id) {
	case OPTION_DATE:
		facts->clock_offset = g_ascii_strtoull(text, NULL, 0) * 1000;
		facts->has_clock_offset = facts->times_include_offset = true;
		dat->clock.offset += facts->clock_offset;
		return NULL;
	case OPTION_OFFSET:
		dat->clock.offset += g_ascii_strtoull(text, NULL, 0);
		return NULL;
	case OPTION_CPU_STATS:
		return read_stats(dat, text);
	case OPTION_UNAME:
		read_uname(facts, text);
		return NULL;
	case OPTION_VERSION:
		g_free(facts->recorder);
		facts->recorder =
			g_strdup_printf("trace-cmd %.*s", (int)strcspn(text, " \n"), text);
		return NULL;
	default:
		return NULL;
	}
}

struct wkl_error *wkl_dat_read_option(struct wkl_dat *dat, uint16_t id, struct wkl_cursor option)
{
	g_autofree char *text = NULL;

	switch (id) {
	case WKL_DAT_BUFFER:
		WKL_TRY(read_buffer(dat, &option));
		break;
	case OPTION_CLOCK:
		dat->has_clock_option = true;
		wkl_dat_read_clock_name(dat, option);
		break;
	case OPTION_CPU_COUNT:
		// A fork of trace-cmd keeps text under this id.
		if (option.size == sizeof(uint32_t)) {
			uint32_t count = wkl_cursor_u32(&option);

			dat->source.facts.cpu_count = count <= WKL_MAX_CPUS ? count : 0;
		}
		break;
	case OPTION_TIME_SHIFT:
		WKL_TRY(wkl_dat_clock_read_shifts(&dat->clock, &option));
		break;
	case OPTION_TICKS:
		dat->clock.tick_multiplier = wkl_cursor_u32(&option);
		dat->clock.tick_shift = wkl_cursor_u32(&option);
		break;
	case OPTION_TEXT_BUFFER:
		dat->has_latency_text = true;
		break;
	case WKL_DAT_HEADERS ... WKL_DAT_THREAD_NAMES:
		dat->section_offsets[id] = wkl_cursor_u64(&option);
		break;
	default:
		text = wkl_dat_copy_text(option);
		return read_textual_option(dat, id, text);
	}
	return option.overrun ? wkl_error_new("its option %u is damaged", id) : NULL;
}
