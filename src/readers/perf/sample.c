/* Every field that a sample can have, in the order in which the kernel writes them. */

#include "readers/perf/record.h"

#define WORD sizeof(uint64_t)
#define BRANCH_SIZE (3 * WORD)
/* Those of `wakeline record` and of `perf record -g`. */
#define USUAL_FIELDS                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |  \
	 PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | \
	 PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_CGROUP)
#define BRANCH_HAS_COUNTERS (1ULL << 19)
/* In a call chain, the next word is the cookie of a later record, which has the user frames. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

struct parser {
	const struct wkl_perf *perf;
	const struct wkl_perf_attr *attr;
	/** The attribute's `sample_type`. */
	uint64_t fields;
	struct wkl_cursor *cursor;
	/** NULL if the sample is only to be stepped over. */
	struct wkl_sample *sample;
	struct wkl_arena *arena;
	/** NULL unless the other fields are wanted. */
	struct wkl_values *others;
	bool out_of_memory;
};

static bool has(const struct parser *parser, uint64_t field)
{
	return parser->fields & field;
}

static uint64_t optional_word(struct parser *parser, uint64_t field)
{
	return has(parser, field) ? wkl_cursor_u64(parser->cursor) : 0;
}

static void add_other(struct parser *parser, const char *name, enum wkl_value_kind kind,
		      uint64_t value)
{
	if (parser->others)
		wkl_values_add(parser->others, name, kind, value);
}

static void read_other(struct parser *parser, uint64_t field, const char *name,
		       enum wkl_value_kind kind)
{
	if (has(parser, field))
		add_other(parser, name, kind, wkl_cursor_u64(parser->cursor));
}

static struct wkl_cursor split_array(struct wkl_cursor *cursor, uint64_t count, uint64_t size)
{
	return wkl_cursor_split(cursor, count > UINT32_MAX ? UINT64_MAX : count * size);
}

static void *allocate(struct parser *parser, size_t size)
{
	void *memory = parser->sample && !parser->cursor->overrun
			       ? wkl_arena_alloc(parser->arena, size)
			       : NULL;

	parser->out_of_memory |= parser->sample && !parser->cursor->overrun && !memory;
	return memory;
}

/* An inherited counter keeps its parent's id but has a total for each thread. */
static uint64_t stream_of(const struct parser *parser, uint64_t id, const struct wkl_event *event)
{
	bool per_thread = parser->attr->inherit || (!id && event->cpu == WKL_NO_ID);

	return (id ?: (uint16_t)event->cpu) ^ (per_thread ? (uint64_t)event->tid << 26 : 0);
}

static void read_counters(struct parser *parser, const struct wkl_event *event)
{
	uint64_t format = parser->attr->read_format;
	bool is_group = format & PERF_FORMAT_GROUP;
	size_t times = WORD * (!!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
			       !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t entry = WORD * (1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST));
	uint64_t count = is_group ? wkl_cursor_u64(parser->cursor) : 1;

	// A group has its times once, in front; a single counter has them after its value.
	struct wkl_cursor group_times = wkl_cursor_split(parser->cursor, is_group ? times : 0);
	struct wkl_cursor entries =
		split_array(parser->cursor, count, entry + (is_group ? 0 : times));
	struct wkl_reading *readings = allocate(parser, count * sizeof(*readings));

	if (!readings)
		return;
	for (uint64_t i = 0; i < count; i++) {
		struct wkl_cursor fields = wkl_cursor_split(&entries, entries.size / count);
		uint64_t value = wkl_cursor_u64(&fields);

		wkl_cursor_take(&fields, is_group ? 0 : times);

		uint64_t id = format & PERF_FORMAT_ID ? wkl_cursor_u64(&fields) : 0;
		// With no ids, the members are the attributes that follow their leader.
		size_t next = MIN(parser->attr - parser->perf->attrs.items + i,
				  parser->perf->attrs.count - 1);
		const struct wkl_perf_attr *member =
			wkl_perf_find_attr(parser->perf, id) ?: &parser->perf->attrs.items[next];

		readings[i] = (struct wkl_reading){ value, stream_of(parser, id, event),
						    member->event_type };
	}
	if (is_group && format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		parser->sample->time_running =
			wkl_load_u64(group_times.base + times - WORD, group_times.swap);
	parser->sample->readings = readings;
	parser->sample->reading_count = count;
}

/* Takes the marker and the cookie off the end of @p frames, and returns what they stand for. */
static struct wkl_cursor take_deferred(const struct parser *parser, struct wkl_cursor *frames)
{
	if (frames->size < 2 * WORD || wkl_load_u64(frames->base + frames->size - 2 * WORD,
						    frames->swap) != CONTEXT_USER_DEFERRED)
		return (struct wkl_cursor){ 0 };
	frames->size -= 2 * WORD;
	return wkl_perf_deferred_frames(
		parser->perf, wkl_load_u64(frames->base + frames->size + WORD, frames->swap));
}

static void add_frames(struct wkl_sample *sample, uint64_t *stack, struct wkl_cursor frames)
{
	uint32_t depth = sample->stack_depth, kernel_depth = sample->kernel_depth;
	bool in_kernel = false;

	for (size_t i = 0; i < frames.size / WORD; i++) {
		uint64_t address = wkl_load_u64(frames.base + i * WORD, frames.swap);

		// The highest values mark where kernel, user and guest frames begin.
		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			in_kernel = address == (uint64_t)PERF_CONTEXT_KERNEL;
			continue;
		}
		stack[depth++] = address;
		kernel_depth = in_kernel ? depth : kernel_depth;
	}
	sample->stack_depth = depth;
	sample->kernel_depth = kernel_depth;
}

static void read_stack(struct parser *parser, struct wkl_cursor *cursor)
{
	struct wkl_cursor frames = split_array(cursor, wkl_cursor_u64(cursor), WORD);

	if (!parser->sample || cursor->overrun)
		return;

	struct wkl_cursor deferred = take_deferred(parser, &frames);
	uint64_t *stack = allocate(parser, frames.size + deferred.size);

	if (!stack)
		return;
	parser->sample->stack = stack;
	parser->sample->stack_depth = parser->sample->kernel_depth = 0;
	add_frames(parser->sample, stack, frames);
	add_frames(parser->sample, stack, deferred);
}

/* The sample's own fields are those of the thread that gave up the CPU to this one. */
static void read_off_cpu(struct parser *parser, struct wkl_cursor raw, struct wkl_event *event)
{
	struct wkl_sample *sample = parser->sample;

	event->pid = (int32_t)wkl_cursor_u32(&raw);
	event->tid = (int32_t)wkl_cursor_u32(&raw);

	uint64_t period = wkl_cursor_u64(&raw);

	read_stack(parser, &raw);
	parser->cursor->overrun |= raw.overrun;
	if (!sample)
		return;
	sample->period = period;
	sample->cgroup = wkl_cursor_u64(&raw);
	sample->ip = sample->stack_depth ? sample->stack[0] : 0;
	sample->mode = WKL_MODE_USER;
}

static void read_branches(struct parser *parser)
{
	uint64_t count = wkl_cursor_u64(parser->cursor), kinds = parser->attr->branch_sample_type;

	wkl_cursor_take(parser->cursor, kinds & PERF_SAMPLE_BRANCH_HW_INDEX ? WORD : 0);

	struct wkl_cursor branches = split_array(parser->cursor, count, BRANCH_SIZE);

	split_array(parser->cursor, count, kinds & BRANCH_HAS_COUNTERS ? WORD : 0);
	add_other(parser, "branches", WKL_VALUE_OPEN_LIST, 0);
	while (wkl_cursor_left(&branches)) {
		add_other(parser, NULL, WKL_VALUE_OPEN_RECORD, 0);
		add_other(parser, "from", WKL_VALUE_HEX, wkl_cursor_u64(&branches));
		add_other(parser, "to", WKL_VALUE_HEX, wkl_cursor_u64(&branches));
		wkl_cursor_u64(&branches); // flags
		add_other(parser, NULL, WKL_VALUE_CLOSE, 0);
	}
	add_other(parser, NULL, WKL_VALUE_CLOSE, 0);
}

static void read_registers(struct parser *parser, uint64_t field, const char *name, unsigned count)
{
	// The ABI word is zero when the registers could not be had.
	if (!optional_word(parser, field))
		return;

	struct wkl_cursor values = split_array(parser->cursor, count, WORD);

	add_other(parser, name, WKL_VALUE_OPEN_LIST, 0);
	while (parser->others && wkl_cursor_left(&values))
		add_other(parser, NULL, WKL_VALUE_HEX, wkl_cursor_u64(&values));
	add_other(parser, NULL, WKL_VALUE_CLOSE, 0);
}

/* Reads the user's registers, which come next. A 32-bit process passes its arguments in others. */
static void read_arguments(struct parser *parser)
{
	const struct wkl_perf_attr *attr = parser->attr;
	struct wkl_cursor ahead = *parser->cursor;
	const uint8_t *words = wkl_cursor_take(&ahead, WORD * (1 + attr->user_register_count));

	if (!words || wkl_load_u64(words, ahead.swap) != PERF_SAMPLE_REGS_ABI_64)
		return;

	uint64_t *arguments = allocate(parser, WKL_CALL_ARGUMENTS * WORD);

	if (!arguments)
		return;
	parser->sample->arguments = arguments;
	add_other(parser, "arguments", WKL_VALUE_OPEN_LIST, 0);
	for (int i = 0; i < WKL_CALL_ARGUMENTS; i++) {
		arguments[i] = wkl_load_u64(words + WORD * attr->argument_places[i], ahead.swap);
		add_other(parser, NULL, WKL_VALUE_HEX, arguments[i]);
	}
	add_other(parser, NULL, WKL_VALUE_CLOSE, 0);
}

static void read_fields_after_payload(struct parser *parser)
{
	struct wkl_cursor *cursor = parser->cursor;

	if (has(parser, PERF_SAMPLE_BRANCH_STACK))
		read_branches(parser);
	if (parser->attr->argument_places[0])
		read_arguments(parser);
	read_registers(parser, PERF_SAMPLE_REGS_USER, "user_regs",
		       parser->attr->user_register_count);

	uint64_t stack_size = optional_word(parser, PERF_SAMPLE_STACK_USER);

	if (stack_size) {
		wkl_cursor_take(cursor, stack_size);
		add_other(parser, "user_stack_bytes", WKL_VALUE_UNSIGNED, wkl_cursor_u64(cursor));
	}
	if (has(parser, PERF_SAMPLE_WEIGHT_STRUCT)) {
		uint64_t weights = wkl_cursor_u64(cursor);

		add_other(parser, "weight", WKL_VALUE_UNSIGNED, (uint32_t)weights);
		add_other(parser, "weight2", WKL_VALUE_UNSIGNED, (uint16_t)(weights >> 32));
		add_other(parser, "weight3", WKL_VALUE_UNSIGNED, weights >> 48);
	} else {
		read_other(parser, PERF_SAMPLE_WEIGHT, "weight", WKL_VALUE_UNSIGNED);
	}
	read_other(parser, PERF_SAMPLE_DATA_SRC, "data_src", WKL_VALUE_HEX);
	read_other(parser, PERF_SAMPLE_TRANSACTION, "transaction", WKL_VALUE_HEX);
	read_registers(parser, PERF_SAMPLE_REGS_INTR, "intr_regs",
		       parser->attr->interrupt_register_count);
	read_other(parser, PERF_SAMPLE_PHYS_ADDR, "phys_addr", WKL_VALUE_HEX);
	parser->sample->cgroup = optional_word(parser, PERF_SAMPLE_CGROUP);
	read_other(parser, PERF_SAMPLE_DATA_PAGE_SIZE, "data_page_size", WKL_VALUE_UNSIGNED);
	read_other(parser, PERF_SAMPLE_CODE_PAGE_SIZE, "code_page_size", WKL_VALUE_UNSIGNED);
	if (has(parser, PERF_SAMPLE_AUX))
		add_other(parser, "aux_bytes", WKL_VALUE_UNSIGNED,
			  wkl_cursor_split(cursor, wkl_cursor_u64(cursor)).size);
}

static enum wkl_cpu_mode mode_of(uint16_t misc)
{
	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return WKL_MODE_UNKNOWN;
	case PERF_RECORD_MISC_KERNEL:
		return WKL_MODE_KERNEL;
	case PERF_RECORD_MISC_USER:
		return WKL_MODE_USER;
	default:
		return WKL_MODE_FOREIGN;
	}
}

static void read_fixed_fields(struct parser *parser)
{
	struct wkl_cursor *cursor = parser->cursor;

	parser->sample->mode = mode_of(wkl_perf_header(cursor->base, cursor->swap).misc);
	cursor->offset = WKL_PERF_HEADER_SIZE;
	optional_word(parser, PERF_SAMPLE_IDENTIFIER);
	parser->sample->ip = optional_word(parser, PERF_SAMPLE_IP);
	optional_word(parser, PERF_SAMPLE_TID);
	optional_word(parser, PERF_SAMPLE_TIME);
	read_other(parser, PERF_SAMPLE_ADDR, "addr", WKL_VALUE_HEX);
	parser->sample->period = parser->attr->period;
	if (has(parser, PERF_SAMPLE_PERIOD)) {
		cursor->offset = parser->attr->fixed_end - WORD;
		parser->sample->period = wkl_cursor_u64(cursor);
	}
}

static struct wkl_error *read_sample(struct parser parser, struct wkl_event *event)
{
	const struct wkl_perf_attr *attr = parser.attr;
	struct wkl_cursor *record = parser.cursor;

	if (attr->subscription & (WKL_SUBSCRIBE_SAMPLES | WKL_SUBSCRIBE_CGROUPS)) {
		WKL_TRY_ALLOC(event->sample = parser.sample =
				      wkl_arena_alloc(parser.arena, sizeof(*parser.sample)));
		for (size_t ahead = 0; ahead < WKL_USUAL_SAMPLE_BYTES; ahead += WKL_CACHE_LINE)
			WKL_PREPARE_TO_WRITE((char *)parser.sample + ahead);
		*parser.sample = (struct wkl_sample){ 0 };
		read_fixed_fields(&parser);
	}
	record->offset = attr->fixed_end;
	if (has(&parser, PERF_SAMPLE_READ))
		read_counters(&parser, event);
	if (has(&parser, PERF_SAMPLE_CALLCHAIN))
		read_stack(&parser, record);

	struct wkl_cursor raw = wkl_cursor_split(
		record, has(&parser, PERF_SAMPLE_RAW) ? wkl_cursor_u32(record) : 0);

	event->payload = raw.base;
	event->payload_size = raw.size;
	if (parser.others && raw.size && !attr->payload_size && !attr->is_off_cpu)
		wkl_values_add_bytes(parser.others, "raw", raw.base, raw.size);
	if (parser.sample && has(&parser, ~WKL_PERF_FIELDS_UP_TO_PAYLOAD))
		read_fields_after_payload(&parser);
	if (attr->is_off_cpu)
		read_off_cpu(&parser, raw, event);
	if (parser.sample && parser.others && (parser.others->list.count || parser.others->failed))
		WKL_TRY_ALLOC(parser.sample->others = wkl_values_finish(parser.others));
	return parser.out_of_memory ? wkl_error_no_memory() : NULL;
}

/* All is inlined, so that the first call keeps nothing that its constants rule out. */
__attribute__((flatten)) struct wkl_error *
wkl_perf_read_sample(const struct wkl_perf *perf, const struct wkl_perf_attr *attr,
		     struct wkl_cursor *record, struct wkl_values *scratch, struct wkl_event *event)
{
	bool wants_others = attr->subscription & WKL_SUBSCRIBE_EVERYTHING;

	if (!wants_others && !record->swap && !(attr->sample_type & ~(uint64_t)USUAL_FIELDS)) {
		struct wkl_cursor own = wkl_cursor_over(record->base, record->size, false);
		struct parser usual = { .perf = perf,
					.attr = attr,
					.fields = attr->sample_type & USUAL_FIELDS,
					.cursor = &own,
					.arena = scratch->arena };
		struct wkl_error *error = read_sample(usual, event);

		record->overrun = own.overrun;
		return error;
	}

	struct parser any = { .perf = perf,
			      .attr = attr,
			      .fields = attr->sample_type,
			      .cursor = record,
			      .arena = scratch->arena,
			      .others = wants_others ? scratch : NULL };

	return read_sample(any, event);
}
