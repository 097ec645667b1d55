#include "readers/tracing_data.h"

#include <event-parse.h>
#include <pthread.h>

static const char magic[] = "\x17\x08\x44tracing";
#define MAGIC_SIZE (sizeof(magic) - 1)
/* A record's size is 16 bits in perf.data; a ring-buffer page is not much larger. */
#define MAX_FIELD_END (1 << 20)

bool wkl_tracing_data_recognise(const uint8_t *bytes, size_t size)
{
	return size >= MAGIC_SIZE && !memcmp(bytes, magic, MAGIC_SIZE);
}

void wkl_tracing_data_read_preamble(struct wkl_tracing_data *data, struct wkl_cursor *cursor)
{
	const uint8_t *start = wkl_cursor_take(cursor, MAGIC_SIZE);

	cursor->overrun |= start && !wkl_tracing_data_recognise(start, MAGIC_SIZE);
	g_free(data->version);
	data->version = g_strdup(wkl_cursor_string(cursor));
	cursor->swap = data->swap = !!wkl_cursor_u8(cursor) != WKL_HOST_IS_BIG_ENDIAN;
	data->long_size = wkl_cursor_u8(cursor);
	data->page_size = wkl_cursor_u32(cursor);
}

/* Reads a 64-bit size and that much text. NULL after an overrun. */
static char *read_text(struct wkl_cursor *cursor)
{
	uint64_t size = wkl_cursor_u64(cursor);
	const uint8_t *text = wkl_cursor_take(cursor, size);

	return text ? g_strndup((const char *)text, size) : NULL;
}

void wkl_tracing_data_read_headers(struct wkl_tracing_data *data, struct wkl_cursor *cursor)
{
	wkl_cursor_string(cursor);
	g_free(data->header_page);
	data->header_page = read_text(cursor);
	// The record header's description has never changed.
	wkl_cursor_string(cursor);
	wkl_cursor_take(cursor, wkl_cursor_u64(cursor));
}

static struct wkl_error *read_system(struct wkl_tracing_data *data, struct wkl_cursor *cursor,
				     const char *system)
{
	for (uint32_t left = wkl_cursor_u32(cursor); left && !cursor->overrun; left--) {
		g_autofree char *text = read_text(cursor);
		const char *id = text ? strstr(text, "\nID: ") : NULL;

		if (!id)
			continue;

		struct wkl_tracepoint_format *format = wkl_array_push(&data->formats);

		WKL_TRY_ALLOC(format);
		*format =
			(struct wkl_tracepoint_format){ g_strdup(system), g_steal_pointer(&text) };
		WKL_TRY_ALLOC(wkl_map_put(&data->by_id,
					  g_ascii_strtoull(id + strlen("\nID: "), NULL, 10),
					  data->formats.count));
	}
	return NULL;
}

struct wkl_error *wkl_tracing_data_read_ftrace_formats(struct wkl_tracing_data *data,
						       struct wkl_cursor *cursor)
{
	return read_system(data, cursor, "ftrace");
}

struct wkl_error *wkl_tracing_data_read_event_formats(struct wkl_tracing_data *data,
						      struct wkl_cursor *cursor)
{
	for (uint32_t left = wkl_cursor_u32(cursor); left && !cursor->overrun; left--)
		WKL_TRY(read_system(data, cursor, wkl_cursor_string(cursor)));
	return NULL;
}

void wkl_tracing_data_clear(struct wkl_tracing_data *data)
{
	WKL_FOR_EACH (format, &data->formats) {
		g_free(format->system);
		g_free(format->text);
	}
	wkl_array_clear(&data->formats);
	wkl_map_clear(&data->by_id);
	g_free(data->version);
	g_free(data->header_page);
	*data = (struct wkl_tracing_data){ 0 };
}

const struct wkl_tracepoint_format *wkl_tracing_data_find(const struct wkl_tracing_data *data,
							  uint64_t id)
{
	uint32_t place = wkl_map_get(&data->by_id, id);

	return place ? &data->formats.items[place - 1] : NULL;
}

static bool is_integer_size(unsigned size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static struct wkl_field convert_field(const struct tep_format_field *from, bool swap)
{
	struct wkl_field field = {
		.offset = from->offset,
		.size = from->size,
		.is_signed = from->flags & TEP_FIELD_IS_SIGNED,
		.hex = from->flags & TEP_FIELD_IS_POINTER,
		.common = g_str_has_prefix(from->name, "common_"),
		.swap = swap,
	};

	if (!(from->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) &&
	    is_integer_size(field.size))
		return field;

	// Old kernels declare trace_marker's text as a char of size 0. The library takes u8 for
	// text too.
	bool is_text = strstr(from->type, "char") && !strstr(from->type, "unsigned") && !field.hex;

	field.kind = is_text ? WKL_FIELD_TEXT : WKL_FIELD_ARRAY;
	field.element_size = is_integer_size(from->elementsize) ? from->elementsize : 1;
	if ((from->flags & TEP_FIELD_IS_DYNAMIC) && field.size == sizeof(uint32_t))
		field.place = from->flags & TEP_FIELD_IS_RELATIVE ? WKL_PLACE_REL_LOC
								  : WKL_PLACE_DATA_LOC;
	else if (!field.size)
		field.place = WKL_PLACE_REST;
	return field;
}

static struct wkl_error *add_fields(struct wkl_event_type *type,
				    const struct tep_format_field *field, bool swap)
{
	for (; field; field = field->next) {
		if (!field->name || !field->type || field->offset < 0 || field->size < 0 ||
		    (int64_t)field->offset + field->size > MAX_FIELD_END)
			return wkl_error_new("the format of %s has an impossible field",
					     type->tracepoint);
		WKL_TRY_ALLOC(
			wkl_event_type_add_field(type, field->name, convert_field(field, swap)));
	}
	return NULL;
}

static struct wkl_error *take_event(const struct tep_event *event, bool swap,
				    struct wkl_event_type *type)
{
	type->tracepoint = g_strdup(event->name);
	type->tracepoint_id = event->id;
	WKL_TRY(add_fields(type, event->format.common_fields, swap));
	return add_fields(type, event->format.fields, swap);
}

struct wkl_error *wkl_tracing_data_parse(const struct wkl_tracing_data *data,
					 const struct wkl_tracepoint_format *format,
					 struct wkl_event_type *type)
{
	// libtraceevent's parser keeps its state in globals.
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static const char print_label[] = "\nprint fmt: ";
	// The print format is a C expression, which we do not need it to understand.
	const char *print = strstr(format->text, print_label);
	int length = print ? (int)(print - format->text) : (int)strlen(format->text);
	g_autofree char *layout =
		g_strdup_printf("%.*s%s\"\"\n", length, format->text, print_label);
	struct tep_event *event = NULL;
	struct tep_handle *handle = tep_alloc();
	struct wkl_error *error;

	WKL_TRY_ALLOC(handle);
	pthread_mutex_lock(&lock);
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(handle, data->long_size);
	if (tep_parse_format(handle, &event, layout, strlen(layout), format->system) || !event)
		error = wkl_error_new("the format text of a tracepoint in '%s' is damaged",
				      format->system);
	else
		error = take_event(event, data->swap, type);
	tep_free(handle);
	pthread_mutex_unlock(&lock);
	if (print)
		type->print_format = g_strdup(print + strlen(print_label));
	return error;
}
