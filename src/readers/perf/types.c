/* Gives each attribute and each kind of bookkeeping record its event type. */

#include "readers/eventheader.h"
#include "readers/heuristics.h"
#include "readers/perf/record.h"

/* A payload is padded so that it ends on a word, after the struct's own padding. */
#define MAX_PAYLOAD_PADDING 16
#define FILE_IDENTITY_SIZE 24
#define BLOCKS_TO_CHECK 64

struct bookkeeping {
	uint32_t type, variant;
	const char *name;
	enum wkl_role role;
	/**
	 * Fields in order, as a kind and a name: `h` u16, `i` s32, `u` u64, `x` address, `s` text,
	 * `a` words, `b` a file's identity. A capital is one that events leave out.
	 */
	const char *layout;
};

#define ITEM(kind, name) #kind ":" #name " "

static const struct bookkeeping bookkeeping[] = {
	{ PERF_RECORD_MMAP, 0, "MMAP", WKL_ROLE_MAP,
	  WKL_PERF_MAP_FIELDS(ITEM) "x:pgoff s:filename" },
	{ PERF_RECORD_COMM, 0, "COMM", WKL_ROLE_NAME, WKL_PERF_COMM_FIELDS(ITEM) },
	{ PERF_RECORD_COMM, 1, "COMM exec", WKL_ROLE_EXEC_NAME, WKL_PERF_COMM_FIELDS(ITEM) },
	{ PERF_RECORD_EXIT, 0, "EXIT", WKL_ROLE_EXIT, WKL_PERF_FORK_FIELDS(ITEM) },
	{ PERF_RECORD_THROTTLE, 0, "THROTTLE", WKL_ROLE_OTHER, "u:time u:id u:stream_id" },
	{ PERF_RECORD_UNTHROTTLE, 0, "UNTHROTTLE", WKL_ROLE_OTHER, "u:time u:id u:stream_id" },
	{ PERF_RECORD_FORK, 0, "FORK", WKL_ROLE_FORK, WKL_PERF_FORK_FIELDS(ITEM) },
	{ PERF_RECORD_READ, 0, "READ", WKL_ROLE_OTHER, "i:pid i:tid a:values" },
	{ PERF_RECORD_MMAP2, 0, "MMAP2", WKL_ROLE_MAP,
	  WKL_PERF_MAP_FIELDS(ITEM) "x:pgoff b:identity i:prot i:flags s:filename" },
	{ PERF_RECORD_AUX, 0, "AUX", WKL_ROLE_OTHER, "x:aux_offset u:aux_size x:flags" },
	{ PERF_RECORD_ITRACE_START, 0, "ITRACE_START", WKL_ROLE_OTHER, "i:pid i:tid" },
	{ PERF_RECORD_LOST_SAMPLES, 0, "LOST_SAMPLES", WKL_ROLE_OTHER, "u:lost" },
	{ PERF_RECORD_SWITCH, 0, "SWITCH IN", WKL_ROLE_SWITCH_IN, "" },
	{ PERF_RECORD_SWITCH, 1, "SWITCH OUT", WKL_ROLE_SWITCH_OUT, "" },
	{ PERF_RECORD_SWITCH, 2, "SWITCH OUT preempt", WKL_ROLE_SWITCH_PREEMPT, "" },
	{ PERF_RECORD_SWITCH_CPU_WIDE, 0, "SWITCH_CPU_WIDE IN", WKL_ROLE_SWITCH_IN,
	  "i:prev_pid i:prev_tid" },
	{ PERF_RECORD_SWITCH_CPU_WIDE, 1, "SWITCH_CPU_WIDE OUT", WKL_ROLE_SWITCH_OUT,
	  "i:next_pid i:next_tid" },
	{ PERF_RECORD_SWITCH_CPU_WIDE, 2, "SWITCH_CPU_WIDE OUT preempt", WKL_ROLE_SWITCH_PREEMPT,
	  "i:next_pid i:next_tid" },
	{ PERF_RECORD_NAMESPACES, 0, "NAMESPACES", WKL_ROLE_OTHER,
	  "i:pid i:tid U:count a:dev_inode" },
	{ PERF_RECORD_KSYMBOL, 0, "KSYMBOL", WKL_ROLE_KERNEL_CODE, WKL_PERF_KSYMBOL_FIELDS(ITEM) },
	{ PERF_RECORD_BPF_EVENT, 0, "BPF_EVENT", WKL_ROLE_OTHER, "I:type_and_flags i:id" },
	{ PERF_RECORD_CGROUP, 0, "CGROUP", WKL_ROLE_CGROUP, WKL_PERF_CGROUP_FIELDS(ITEM) },
	{ PERF_RECORD_TEXT_POKE, 0, "TEXT_POKE", WKL_ROLE_OTHER, "x:addr" },
	{ PERF_RECORD_AUX_OUTPUT_HW_ID, 0, "AUX_OUTPUT_HW_ID", WKL_ROLE_OTHER, "x:hw_id" },
};

static struct wkl_field field_of_kind(char kind)
{
	if (kind == 's')
		return (struct wkl_field){ .kind = WKL_FIELD_TEXT, .place = WKL_PLACE_REST };
	if (kind == 'a')
		return (struct wkl_field){ .kind = WKL_FIELD_ARRAY,
					   .place = WKL_PLACE_REST,
					   .element_size = 8 };
	if (kind == 'b')
		return (struct wkl_field){ .kind = WKL_FIELD_ARRAY,
					   .size = FILE_IDENTITY_SIZE,
					   .element_size = 1,
					   .common = true };
	if (kind == 'h')
		return (struct wkl_field){ .size = 2 };
	return (struct wkl_field){ .size = kind == 'i' ? 4 : 8,
				   .is_signed = kind == 'i',
				   .hex = kind == 'x' };
}

static struct wkl_error *add_bookkeeping_type(struct wkl_perf *perf,
					      const struct bookkeeping *record)
{
	g_autofree char *name = g_strconcat("PERF_RECORD_", record->name, NULL);
	g_auto(GStrv) items = g_strsplit(record->layout, " ", 0);
	WKL_AUTO(wkl_event_type)
	struct wkl_event_type *type = wkl_event_type_new(name, record->role);
	const struct wkl_field misc = { .offset = offsetof(struct perf_event_header, misc),
					.size = sizeof(uint16_t),
					.swap = perf->swap,
					.common = true };
	uint32_t offset = WKL_PERF_HEADER_SIZE;

	if (record->role == WKL_ROLE_MAP || record->role == WKL_ROLE_FORK)
		WKL_TRY_ALLOC(wkl_event_type_add_field(type, "misc", misc));
	for (char **item = items; *item && **item; item++) {
		struct wkl_field field = field_of_kind(g_ascii_tolower(**item));

		field.offset = offset;
		field.swap = perf->swap;
		offset += field.size;
		if (g_ascii_islower(**item))
			WKL_TRY_ALLOC(wkl_event_type_add_field(type, *item + 2, field));
	}
	perf->variant_types[record->type * 3 + record->variant] = perf->source.types.count;
	return wkl_source_add_type(&perf->source, g_steal_pointer(&type));
}

static const struct wkl_event_type *find_lender(const struct wkl_source *formats_from, uint64_t id)
{
	if (formats_from)
		WKL_FOR_EACH (type, &formats_from->types)
			if ((*type)->tracepoint && (*type)->tracepoint_id == id)
				return *type;
	return NULL;
}

static struct wkl_error *borrow_format(struct wkl_event_type *type,
				       const struct wkl_event_type *lender)
{
	type->tracepoint = g_strdup(lender->tracepoint);
	type->tracepoint_id = lender->tracepoint_id;
	type->print_format = g_strdup(lender->print_format);
	WKL_FOR_EACH (field, &lender->fields)
		WKL_TRY_ALLOC(wkl_event_type_add_field(type, field->name, *field));
	wkl_eventheader_adopt(type);
	return NULL;
}

static void rename_type(struct wkl_event_type *type, char *name)
{
	g_free(type->name);
	type->name = name;
}

struct tracepoint_tally {
	unsigned borrowed, missing;
};

static struct wkl_error *add_format(struct wkl_perf *perf, const struct wkl_perf_attr *attr,
				    struct wkl_event_type *type,
				    const struct wkl_source *formats_from,
				    struct tracepoint_tally *tally)
{
	const struct wkl_tracepoint_format *format =
		wkl_tracing_data_find(&perf->tracing, attr->config);

	if (format) {
		struct wkl_error *error = wkl_tracing_data_parse(&perf->tracing, format, type);

		if (!error) {
			if (!attr->name)
				rename_type(type, g_strconcat(format->system, ":", type->tracepoint,
							      NULL));
			return NULL;
		}
		wkl_source_note_damage(&perf->source, "%s", error->message);
		wkl_error_free(error);
		wkl_event_type_clear_format(type);
	}

	WKL_AUTO(wkl_event_type) struct wkl_event_type *parsed = NULL;

	if (formats_from && formats_from->ops->parse_tracepoint)
		parsed = formats_from->ops->parse_tracepoint(formats_from, attr->config);

	const struct wkl_event_type *lender = parsed ?: find_lender(formats_from, attr->config);

	if (!lender) {
		tally->missing++;
		return NULL;
	}
	tally->borrowed++;
	if (!attr->name)
		rename_type(type, g_strdup(lender->name));
	return borrow_format(type, lender);
}

static struct wkl_error *add_attr_type(struct wkl_perf *perf, struct wkl_perf_attr *attr,
				       const struct wkl_source *formats_from,
				       struct tracepoint_tally *tally)
{
	g_autofree char *default_name = wkl_perf_attr_default_name(attr);
	WKL_AUTO(wkl_event_type)
	struct wkl_event_type *type =
		wkl_event_type_new(attr->name ?: default_name, WKL_ROLE_EVENT);

	if (attr->type == PERF_TYPE_TRACEPOINT)
		WKL_TRY(add_format(perf, attr, type, formats_from, tally));
	if (!(attr->sample_type & PERF_SAMPLE_RAW))
		wkl_event_type_clear_format(type);

	const struct wkl_field *flags = wkl_event_type_field(type, "common_flags");

	type->recorded = !wkl_perf_attr_is_tracking(attr);
	type->counter = (struct wkl_counter_setup){
		.is_known = true,
		.has_ip = attr->sample_type & PERF_SAMPLE_IP,
		.reads_counters = attr->sample_type & PERF_SAMPLE_READ,
		.excludes = attr->excludes,
		.after_leader = attr->after_leader,
		.type = attr->type,
		.config = attr->config,
		.pmu = wkl_perf_pmu_name(perf, attr->type),
	};
	attr->flags_at = flags && flags->size == 1 ? flags->offset + 1 : 0;
	attr->payload_size = type->fixed_size;
	if (!g_strcmp0(type->tracepoint, "sched_switch"))
		wkl_perf_attr_find_arguments(attr, perf->source.facts.architecture);
	attr->is_off_cpu = wkl_perf_attr_is_bpf_output(attr) &&
			   attr->sample_type & PERF_SAMPLE_RAW &&
			   g_str_has_prefix(type->name, "offcpu-time");
	attr->raw_follows &= !attr->is_off_cpu;
	attr->event_type = perf->source.types.count;
	return wkl_source_add_type(&perf->source, g_steal_pointer(&type));
}

static bool fits_format(const struct wkl_event_type *type, const struct wkl_event *event)
{
	WKL_FOR_EACH (field, &type->fields)
		if (field->place != WKL_PLACE_FIXED)
			return true;
	return !type->tracepoint || type->describe ||
	       event->payload_size < type->fixed_size + MAX_PAYLOAD_PADDING;
}

/* Another kernel may use the same ids for other tracepoints. The payloads' sizes give that away. */
static struct wkl_error *check_borrowed_formats(struct wkl_perf *perf,
						const struct wkl_source *formats_from)
{
	struct wkl_source *source = &perf->source;
	struct wkl_event_buffer buffer = { 0 };
	uint64_t fitting = 0, others = 0;

	WKL_FOR_EACH (type, &source->types)
		(*type)->subscription = (*type)->tracepoint ? WKL_SUBSCRIBE_EVENTS : 0;

	struct wkl_error *error = wkl_perf_prepare(source);

	for (size_t i = 0; !error && i < perf->blocks.count;
	     i += 1 + perf->blocks.count / BLOCKS_TO_CHECK) {
		buffer.events.count = 0;
		error = wkl_perf_decode(source, i, &buffer);
		WKL_FOR_EACH (event, &buffer.events)
			(*(fits_format(source->types.items[event->type], event) ? &fitting
										: &others))++;
	}
	others += buffer.skipped;
	wkl_event_buffer_clear(&buffer);
	wkl_source_unsubscribe_all(source);
	if (!error && wkl_guess_wrong_formats(fitting, others))
		return wkl_error_new("the tracepoint formats in %s do not fit its events; give "
				     "--formats-from a trace that was recorded on the same kernel",
				     formats_from->path);
	return error;
}

static bool leads_tracepoint_group(const struct wkl_perf *perf, size_t place)
{
	const struct wkl_perf_attr *attr = &perf->attrs.items[place];

	return attr->type == PERF_TYPE_TRACEPOINT && attr->sample_type & PERF_SAMPLE_READ &&
	       attr->read_format & PERF_FORMAT_GROUP && place + 1 < perf->attrs.count &&
	       attr[1].type != PERF_TYPE_TRACEPOINT && attr[1].sample_type & PERF_SAMPLE_READ;
}

/* Such groups come one after another, one for each kind of core. */
static void find_twin_groups(struct wkl_perf *perf)
{
	struct wkl_perf_attr *last = NULL;

	for (size_t i = 0; i < perf->attrs.count; i++) {
		struct wkl_perf_attr *attr = &perf->attrs.items[i];

		if (!leads_tracepoint_group(perf, i))
			continue;
		if (last && last->config == attr->config)
			last->leads_twin_group = attr->leads_twin_group = true;
		last = attr;
	}
}

struct wkl_error *wkl_perf_add_types(struct wkl_perf *perf, const struct wkl_source *formats_from)
{
	struct wkl_source *source = &perf->source;
	struct tracepoint_tally tally = { 0 };

	WKL_FOR_EACH (attr, &perf->attrs)
		WKL_TRY(add_attr_type(perf, attr, formats_from, &tally));
	find_twin_groups(perf);
	for (size_t i = 0; i < G_N_ELEMENTS(bookkeeping); i++)
		if (perf->variant_seen[bookkeeping[i].type * 3 + bookkeeping[i].variant])
			WKL_TRY(add_bookkeeping_type(perf, &bookkeeping[i]));

	source->missing_formats = tally.missing;
	if (formats_from)
		WKL_DIAGNOSE(source->diagnostics, FORMATS_NOT_LENT, tally.missing,
			     .subject = formats_from->path);
	else
		WKL_DIAGNOSE(source->diagnostics, FORMATS_MISSING, tally.missing);
	if (!tally.borrowed)
		return NULL;
	WKL_DIAGNOSE(source->diagnostics, FORMATS_BORROWED, tally.borrowed,
		     .subject = formats_from->path);
	if (!source->facts.kernel)
		source->facts.kernel = g_strdup(formats_from->facts.kernel);
	return check_borrowed_formats(perf, formats_from);
}

enum wkl_role wkl_perf_record_role(const char *name)
{
	if (!g_str_has_prefix(name, "PERF_RECORD_"))
		return WKL_ROLE_EVENT;
	// The text of a map or of kernel code lacks the fields that its role promises.
	for (size_t i = 0; i < G_N_ELEMENTS(bookkeeping); i++)
		if (!strcmp(name + strlen("PERF_RECORD_"), bookkeeping[i].name) &&
		    bookkeeping[i].role != WKL_ROLE_MAP &&
		    bookkeeping[i].role != WKL_ROLE_KERNEL_CODE)
			return bookkeeping[i].role;
	return WKL_ROLE_OTHER;
}
