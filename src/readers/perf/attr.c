#include "readers/perf/attr.h"

#include "event/generic.h"

#include <glib.h>
#include <inttypes.h>

#define WORD 8

enum flag {
	FLAG_INHERIT = 1,
	FLAG_EXCLUDE_USER = 4,
	FLAG_EXCLUDE_KERNEL = 5,
	FLAG_EXCLUDE_HYPERVISOR = 6,
	FLAG_EXCLUDE_IDLE = 7,
	FLAG_FREQUENCY = 10,
	FLAG_ENABLE_ON_EXEC = 12,
	FLAG_SAMPLE_ID_ALL = 18,
	FLAG_EXCLUDE_HOST = 19,
	FLAG_USE_CLOCKID = 25,
	FLAG_CONTEXT_SWITCH = 26,
	FLAG_WRITE_BACKWARD = 27,
};

/* The fields of fixed size, in the order in which the kernel writes them. */
static const uint64_t sample_order[] = {
	PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,
	PERF_SAMPLE_TID,	PERF_SAMPLE_TIME,
	PERF_SAMPLE_ADDR,	PERF_SAMPLE_ID,
	PERF_SAMPLE_STREAM_ID,	PERF_SAMPLE_CPU,
	PERF_SAMPLE_PERIOD,	0,
};
/* The same for the trailer, from its end. */
static const uint64_t trailer_order[] = {
	PERF_SAMPLE_IDENTIFIER,
	PERF_SAMPLE_CPU,
	PERF_SAMPLE_STREAM_ID,
	PERF_SAMPLE_ID,
	PERF_SAMPLE_TIME,
	PERF_SAMPLE_TID,
	0,
};

/*
 * One word, and one more for each present field before @p field; with @p field 0, for all of them.
 * In a sample the first word is the header. In a trailer it is the field itself.
 */
static uint8_t place(const uint64_t *order, uint64_t present, uint64_t field)
{
	uint8_t offset = WORD;

	if (field && !(present & field))
		return 0;
	for (; *order != field; order++)
		offset += present & *order ? WORD : 0;
	return offset;
}

/* The flags are C bit-fields, which a big-endian compiler fills from the top of each byte. */
static bool has_flag(const uint8_t *flags, bool big_endian, enum flag flag)
{
	return flags[flag / 8] & (big_endian ? 0x80 >> flag % 8 : 1 << flag % 8);
}

static uint8_t read_excludes(const uint8_t *flags, bool big_endian)
{
	static const enum flag order[] = { FLAG_EXCLUDE_USER, FLAG_EXCLUDE_KERNEL,
					   FLAG_EXCLUDE_HYPERVISOR, FLAG_EXCLUDE_HOST,
					   FLAG_EXCLUDE_IDLE };
	uint8_t excludes = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		excludes |= has_flag(flags, big_endian, order[i]) << i;
	return excludes;
}

static void lay_out(struct wkl_perf_attr *attr, bool has_trailer)
{
	uint64_t present = attr->sample_type;

	attr->tid_at = place(sample_order, present, PERF_SAMPLE_TID);
	attr->time_at = place(sample_order, present, PERF_SAMPLE_TIME);
	attr->cpu_at = place(sample_order, present, PERF_SAMPLE_CPU);
	attr->fixed_end = place(sample_order, present, 0);
	attr->raw_follows =
		(present & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW)) ==
		PERF_SAMPLE_RAW;
	if (!has_trailer)
		return;
	attr->trailer_tid_at = place(trailer_order, present, PERF_SAMPLE_TID);
	attr->trailer_time_at = place(trailer_order, present, PERF_SAMPLE_TIME);
	attr->trailer_cpu_at = place(trailer_order, present, PERF_SAMPLE_CPU);
	attr->trailer_size = place(trailer_order, present, 0) - WORD;
}

struct wkl_perf_attr wkl_perf_attr_read(struct wkl_cursor bytes)
{
	uint8_t known[PERF_ATTR_SIZE_VER4] = { 0 };
	struct wkl_cursor cursor = wkl_cursor_over(known, sizeof(known), bytes.swap);
	bool big_endian = bytes.swap != WKL_HOST_IS_BIG_ENDIAN;
	struct wkl_perf_attr attr = { 0 };

	if (bytes.size)
		memcpy(known, bytes.base, MIN(bytes.size, sizeof(known)));
	attr.type = wkl_cursor_u32(&cursor);
	wkl_cursor_u32(&cursor); // size
	attr.config = wkl_cursor_u64(&cursor);
	attr.period = wkl_cursor_u64(&cursor);
	attr.sample_type = wkl_cursor_u64(&cursor);
	attr.read_format = wkl_cursor_u64(&cursor);

	const uint8_t *flags = known + cursor.offset;

	cursor.offset = offsetof(struct perf_event_attr, branch_sample_type);
	attr.branch_sample_type = wkl_cursor_u64(&cursor);
	attr.regs_user = wkl_cursor_u64(&cursor);
	wkl_cursor_u32(&cursor); // sample_stack_user
	attr.clockid = (int32_t)wkl_cursor_u32(&cursor);
	attr.user_register_count = __builtin_popcountll(attr.regs_user);
	attr.interrupt_register_count = __builtin_popcountll(wkl_cursor_u64(&cursor));

	if (has_flag(flags, big_endian, FLAG_FREQUENCY))
		attr.period = 0;
	attr.excludes = read_excludes(flags, big_endian);
	attr.inherit = has_flag(flags, big_endian, FLAG_INHERIT);
	attr.enable_on_exec = has_flag(flags, big_endian, FLAG_ENABLE_ON_EXEC);
	attr.use_clockid = has_flag(flags, big_endian, FLAG_USE_CLOCKID);
	attr.context_switch = has_flag(flags, big_endian, FLAG_CONTEXT_SWITCH);
	attr.write_backward = has_flag(flags, big_endian, FLAG_WRITE_BACKWARD);
	lay_out(&attr, has_flag(flags, big_endian, FLAG_SAMPLE_ID_ALL));
	return attr;
}

static uint8_t id_place(const uint64_t *order, uint64_t present)
{
	return place(order, present, PERF_SAMPLE_IDENTIFIER)
		       ?: place(order, present, PERF_SAMPLE_ID);
}

uint8_t wkl_perf_attr_sample_id_at(const struct wkl_perf_attr *attr)
{
	return id_place(sample_order, attr->sample_type);
}

uint8_t wkl_perf_attr_trailer_id_at(const struct wkl_perf_attr *attr)
{
	return attr->trailer_size ? id_place(trailer_order, attr->sample_type) : 0;
}

const struct wkl_argument_registers *wkl_argument_registers(const char *architecture)
{
	// arm64 overwrites x0 with the result, but only once the call is over.
	static const struct wkl_argument_registers known[] = {
		{ .architecture = "x86_64", .names = "di,si,dx", .numbers = { 5, 4, 3 } },
		{ .architecture = "aarch64", .names = "x0,x1,x2", .numbers = { 0, 1, 2 } },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		if (!g_strcmp0(architecture, known[i].architecture))
			return &known[i];
	return NULL;
}

void wkl_perf_attr_find_arguments(struct wkl_perf_attr *attr, const char *architecture)
{
	const struct wkl_argument_registers *registers = wkl_argument_registers(architecture);
	uint8_t places[WKL_CALL_ARGUMENTS];

	if (!registers || !(attr->sample_type & PERF_SAMPLE_REGS_USER))
		return;
	for (int i = 0; i < WKL_CALL_ARGUMENTS; i++) {
		uint64_t bit = UINT64_C(1) << registers->numbers[i];

		if (!(attr->regs_user & bit))
			return;
		places[i] = 1 + __builtin_popcountll(attr->regs_user & (bit - 1));
	}
	memcpy(attr->argument_places, places, sizeof(places));
}

char *wkl_perf_attr_default_name(const struct wkl_perf_attr *attr)
{
	char *generic = wkl_generic_event_name(attr->type, attr->config);

	if (generic)
		return generic;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return g_strdup_printf("tracepoint-%" PRIu64, attr->config);
	if (attr->type == PERF_TYPE_RAW)
		return g_strdup_printf("r%" PRIx64, attr->config);
	return g_strdup_printf("pmu-%" PRIu32 "/config=%#" PRIx64 "/", attr->type, attr->config);
}
