#include "readers/reader.h"
#include "readers/ftrace/dat.h"
#include "readers/ftrace/page.h"

#include <inttypes.h>

WKL_HOT struct wkl_error *decode_page(const struct wkl_dat *dat,
				      const struct wkl_dat_stream *stream, struct wkl_dat_page page,
				      bool swap, struct wkl_event_buffer *buffer)
{
	const uint16_t *types = dat->instances.items[stream->instance].types;
	size_t most = (page.end - page.next) / WKL_DAT_COMMON_SIZE;
	struct wkl_bytes payload;
	int64_t time;

	if (!most)
		return NULL;
	WKL_TRY_ALLOC(wkl_array_reserve(&buffer->events, buffer->events.count + most));

	struct wkl_event *event = buffer->events.items + buffer->events.count;

	while (wkl_dat_page_next(&page, swap, &payload) &&
	       wkl_dat_clock_correct(&dat->clock, stream->cpu, page.time, &time)) {
		uint32_t id = wkl_load_u16(payload.start + WKL_DAT_TYPE_OFFSET, swap);
		uint16_t index = types[MIN(id, dat->id_limit)];
		const struct wkl_event_type *type = dat->source.types.items[index];

		if (G_UNLIKELY(!index)) {
			wkl_event_buffer_skip(buffer,
					      "an event has the id %" PRIu32
					      ", for which the file has no usable format",
					      id);
		} else if (!type->subscription) {
			continue;
		} else if (G_UNLIKELY(payload.size < type->fixed_size)) {
			wkl_event_buffer_skip(buffer, "a %s event is shorter than its format",
					      type->name);
		} else {
			WKL_PREPARE_TO_WRITE(event);
			*event++ = (struct wkl_event){
				.time = time,
				.payload = payload.start,
				.payload_size = payload.size,
				.pid = WKL_NO_ID,
				.tid = wkl_load_u32(payload.start + WKL_DAT_PID_OFFSET, swap),
				.cpu = stream->cpu,
				.type = index,
				.context =
					wkl_context_from_flags(payload.start[WKL_DAT_FLAGS_OFFSET]),
			};
		}
	}
	buffer->events.count = event - buffer->events.items;
	return NULL;
}

static struct wkl_error *decode(const struct wkl_source *source, size_t number,
				struct wkl_event_buffer *buffer)
{
	const struct wkl_dat *dat = (const struct wkl_dat *)source;

	if (!number)
		return wkl_thread_names_decode(&dat->names, source, buffer);

	const struct wkl_dat_block *block = &dat->blocks.items[number - 1];
	const struct wkl_dat_stream *stream = &dat->streams.items[block->stream];
	uint32_t page_size = dat->instances.items[stream->instance].page_size;

	WKL_TRY(wkl_dat_load_block(dat, block, buffer));
	for (size_t at = 0; at < buffer->bytes.count; at += page_size) {
		struct wkl_dat_page page =
			wkl_dat_page_open(buffer->bytes.items + at, buffer->bytes.count - at,
					  page_size, dat->long_size, dat->tracing.swap);

		WKL_TRY(dat->tracing.swap ? decode_page(dat, stream, page, true, buffer)
					  : decode_page(dat, stream, page, false, buffer));
	}
	return NULL;
}

/* A stack's format declares 8 callers, and its record holds as many as there were. */
static void free_stack_length(struct wkl_event_type *type)
{
	struct wkl_field *callers = wkl_event_type_field(type, "caller");

	if (!g_str_has_suffix(type->name, "_stack") || !callers ||
	    callers->kind != WKL_FIELD_ARRAY || callers->place != WKL_PLACE_FIXED)
		return;
	callers->place = WKL_PLACE_REST;
	callers->size = 0;
	type->fixed_size = 0;
	WKL_FOR_EACH (field, &type->fields)
		type->fixed_size = MAX(type->fixed_size, field->offset + field->size);
}

static struct wkl_event_type *parse_tracepoint(const struct wkl_source *source, uint64_t id)
{
	const struct wkl_dat *dat = (const struct wkl_dat *)source;
	const struct wkl_tracepoint_format *format = wkl_tracing_data_find(&dat->tracing, id);

	if (!format)
		return NULL;

	WKL_AUTO(wkl_event_type)
	struct wkl_event_type *type = wkl_event_type_new(NULL, WKL_ROLE_EVENT);
	struct wkl_error *error = wkl_tracing_data_parse(&dat->tracing, format, type);

	wkl_error_free(error);
	if (error || !type->tracepoint)
		return NULL;
	type->name = g_strconcat(format->system, ":", type->tracepoint, NULL);
	return g_steal_pointer(&type);
}

static char *copy_kallsyms(const struct wkl_source *source)
{
	const struct wkl_dat *dat = (const struct wkl_dat *)source;

	return wkl_dat_load_text(dat, dat->symbols_section);
}

/* Sets @p index to that of a new type, or to 0 if the format is missing or damaged. */
static struct wkl_error *add_type(struct wkl_dat *dat, uint32_t id, uint16_t *index)
{
	struct wkl_event_type *type = parse_tracepoint(&dat->source, id);

	*index = type ? dat->source.types.count : 0;
	if (!type)
		return NULL;
	g_free(type->name);
	type->name = g_strdup(type->tracepoint);
	free_stack_length(type);
	WKL_TRY(wkl_source_add_type(&dat->source, type));
	return wkl_dat_add_messages(dat, type);
}

static bool share_a_cpu(const struct wkl_dat *dat, uint32_t one, uint32_t other)
{
	bool used[WKL_MAX_CPUS] = { false };

	WKL_FOR_EACH (stream, &dat->streams)
		used[stream->cpu] |= stream->instance == one && stream->size;
	WKL_FOR_EACH (stream, &dat->streams)
		if (stream->instance == other && stream->size && used[stream->cpu])
			return true;
	return false;
}

/*
 * A tracepoint that is enabled in two instances is recorded twice. The instance with the most of
 * them keeps its name, and the others get one that no analysis knows.
 */
static struct wkl_error *add_copy_type(struct wkl_dat *dat, uint32_t id,
				       struct wkl_dat_instance *instance)
{
	WKL_TRY(add_type(dat, id, &instance->types[id]));

	struct wkl_event_type *type = dat->source.types.items[instance->types[id]];
	g_autofree char *name = g_steal_pointer(&type->name);

	type->name = g_strconcat(name, "@", *instance->name ? instance->name : "top", NULL);
	g_free(type->tracepoint);
	type->tracepoint = g_strdup(type->name);
	if (!dat->has_copies)
		WKL_DIAGNOSE(dat->source.diagnostics, INSTANCES_OVERLAP, 1, .subject = type->name);
	dat->has_copies = true;
	return NULL;
}

static struct wkl_error *add_types_of_id(struct wkl_dat *dat, uint32_t id)
{
	struct wkl_dat_instance *instances = dat->instances.items;
	uint32_t fullest = 0;
	uint16_t index;

	for (uint32_t i = 1; i < dat->instances.count; i++)
		if (instances[i].counts[id] > instances[fullest].counts[id])
			fullest = i;
	if (!instances[fullest].counts[id])
		return NULL;
	WKL_TRY(add_type(dat, id, &index));

	// Markers and the like are written to one instance.
	bool can_repeat =
		index && strcmp(wkl_tracing_data_find(&dat->tracing, id)->system, "ftrace") != 0;

	for (uint32_t i = 0; i < dat->instances.count; i++) {
		instances[i].types[id] = index;
		if (can_repeat && i != fullest && instances[i].counts[id] &&
		    share_a_cpu(dat, i, fullest))
			WKL_TRY(add_copy_type(dat, id, &instances[i]));
	}
	return NULL;
}

static struct wkl_error *allocate_id_tables(struct wkl_dat *dat)
{
	const struct wkl_map *ids = &dat->tracing.by_id;

	for (size_t i = 0; ids->slots && i <= ids->mask; i++)
		if (ids->slots[i].used && ids->slots[i].key <= UINT16_MAX)
			dat->id_limit = MAX(dat->id_limit, ids->slots[i].key + 1);
	WKL_FOR_EACH (instance, &dat->instances) {
		instance->counts = wkl_try_calloc(dat->id_limit + 1, sizeof(*instance->counts));
		instance->types = wkl_try_calloc(dat->id_limit + 1, sizeof(*instance->types));
		WKL_TRY_ALLOC(instance->counts && instance->types);
	}
	return NULL;
}

static void describe_clock(struct wkl_dat *dat)
{
	static const char *const tick_clocks[] = { "counter", "uptime", "x86-tsc", "ppc-tb", NULL };
	struct wkl_source *source = &dat->source;
	const char *clock = NULL, *other = NULL;

	WKL_FOR_EACH (stream, &dat->streams) {
		const char *own = dat->instances.items[stream->instance].clock;

		if (own && stream->size && clock && strcmp(own, clock) != 0)
			other = own;
		else if (own && stream->size)
			clock = own;
	}
	if (clock) {
		g_free(source->facts.clock);
		source->facts.clock = g_strdup(clock);
	}
	if (other)
		WKL_DIAGNOSE(source->diagnostics, INSTANCE_CLOCKS_DIFFER, 1, .subject = clock,
			     .details = { other });
	if (source->facts.clock && g_strv_contains(tick_clocks, source->facts.clock) &&
	    !dat->clock.tick_multiplier)
		WKL_DIAGNOSE(source->diagnostics, CLOCK_IN_TICKS, 1,
			     .subject = source->facts.clock);
}

static void clear(struct wkl_source *source)
{
	struct wkl_dat *dat = (struct wkl_dat *)source;

	WKL_FOR_EACH (instance, &dat->instances) {
		g_free(instance->name);
		g_free(instance->clock);
		free((void *)instance->counts);
		free(instance->types);
	}
	wkl_array_clear(&dat->instances);
	wkl_array_clear(&dat->streams);
	wkl_array_clear(&dat->blocks);
	wkl_array_clear(&dat->stats);
	g_free(dat->printk_formats);
	wkl_map_clear(&dat->printk_places);
	wkl_thread_names_clear(&dat->names);
	wkl_dat_clock_clear(&dat->clock);
	wkl_tracing_data_clear(&dat->tracing);
	wkl_zstd_contexts_free(dat->zstd);
	wkl_file_clear(&dat->file);
}

static struct wkl_error *read_layout(struct wkl_dat *dat)
{
	WKL_TRY(wkl_error_advise(wkl_dat_read_layout(dat), "record or copy it again"));
	if (dat->has_latency_text && !dat->streams.count)
		return wkl_error_new("it holds a latency tracer's text; save the output of "
				     "'trace-cmd report' and open that");
	return NULL;
}

static struct wkl_error *open_dat(struct wkl_reader_input *input, struct wkl_source **result)
{
	static const struct wkl_source_ops ops = { .decode = decode,
						   .parse_tracepoint = parse_tracepoint,
						   .copy_kallsyms = copy_kallsyms,
						   .clear = clear };
	static const char *const methods[] = {
		[WKL_DAT_PLAIN] = "", [WKL_DAT_ZSTD] = ", zstd", [WKL_DAT_ZLIB] = ", zlib"
	};
	WKL_AUTO(wkl_source)
	struct wkl_source *source = wkl_source_new(sizeof(struct wkl_dat), &ops, input->path);
	struct wkl_dat *dat = (struct wkl_dat *)source;

	dat->zstd = wkl_zstd_contexts_new();
	dat->file = input->file;
	input->file = (struct wkl_file){ 0 };
	WKL_TRY(read_layout(dat));
	WKL_TRY(allocate_id_tables(dat));
	WKL_TRY(wkl_thread_names_attach(&dat->names, source));
	WKL_TRY(wkl_dat_index(dat, input->pool));
	for (uint32_t id = 0; id < dat->id_limit; id++)
		WKL_TRY(add_types_of_id(dat, id));
	describe_clock(dat);
	source->facts.format = g_strdup_printf("trace.dat (version %s%s)", dat->tracing.version,
					       methods[dat->compression]);
	source->facts.recorder = source->facts.recorder ?: g_strdup("trace-cmd");
	*result = g_steal_pointer(&source);
	return NULL;
}

static bool recognises(const struct wkl_reader_input *input)
{
	return wkl_tracing_data_recognise(input->head, input->head_size);
}

const struct wkl_reader wkl_trace_dat_reader = { .what = "a trace.dat",
						 .recognises = recognises,
						 .open = open_dat };
