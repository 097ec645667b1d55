#include "readers/tracing_data.h"

#include "base/number.h"
#include "readers/eventheader.h"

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

	cursor->overrun = !start || !wkl_tracing_data_recognise(start, MAGIC_SIZE);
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

struct wkl_error *wkl_tracing_data_read(struct wkl_tracing_data *data, struct wkl_cursor *cursor)
{
	wkl_tracing_data_read_preamble(data, cursor);
	wkl_tracing_data_read_headers(data, cursor);
	WKL_TRY(wkl_tracing_data_read_ftrace_formats(data, cursor));
	return wkl_tracing_data_read_event_formats(data, cursor);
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

/* By the words of a C type; 1 if none tells. */
static unsigned size_of_type(const char *type, unsigned long_size)
{
	static const struct {
		const char *ending;
		unsigned size;
	} types[] = { { "long long", 8 }, { "64", 8 },	 { "32", 4 }, { "16", 2 },
		      { "short", 2 },	  { "long", 0 }, { "*", 0 },  { "int", 4 } };
	g_autofree char *element = g_strchomp(g_strndup(type, strcspn(type, "[")));

	if (g_str_has_suffix(element, "_t"))
		element[strlen(element) - strlen("_t")] = '\0';
	for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
		if (g_str_has_suffix(element, types[i].ending))
			return types[i].size ?: long_size;
	return 1;
}

/* Completes @p field, given its type and the text in the brackets after its name, or NULL. */
static void classify(struct wkl_field *field, const char *type, const char *length,
		     unsigned long_size)
{
	bool is_relative = g_str_has_prefix(type, "__rel_loc");
	bool is_dynamic = is_relative || g_str_has_prefix(type, "__data_loc");

	field->hex = strchr(type, '*');
	if (!length && !is_dynamic && is_integer_size(field->size))
		return;

	// Old kernels declare trace_marker's text as a char of size 0.
	bool is_text = strstr(type, "char") && !strstr(type, "unsigned") && !field->hex;
	char *after_count = NULL;
	uint64_t count = length ? g_ascii_strtoull(length, &after_count, 0) : 0;
	unsigned size =
		count && *after_count == ']' ? field->size / count : size_of_type(type, long_size);

	field->kind = is_text ? WKL_FIELD_TEXT : WKL_FIELD_ARRAY;
	field->element_size = is_integer_size(size) ? size : 1;
	if (is_dynamic && field->size == sizeof(uint32_t))
		field->place = is_relative ? WKL_PLACE_REL_LOC : WKL_PLACE_DATA_LOC;
	else if (!field->size)
		field->place = WKL_PLACE_REST;
}

/* "char comm[16];  offset:8;  size:16;  signed:0;". Cuts the line up. */
static struct wkl_error *add_field(const struct wkl_tracing_data *data, char *line,
				   struct wkl_event_type *type)
{
	char *end = strchrnul(line, ';'), *length = NULL;
	uint64_t offset = wkl_number_after(end, "offset:", UINT64_MAX),
		 size = wkl_number_after(end, "size:", UINT64_MAX);
	struct wkl_field field = { .offset = offset,
				   .size = size,
				   .is_signed = wkl_number_after(end, "signed:", UINT64_MAX) == 1,
				   .swap = data->swap };

	*end = '\0';
	if (end > line && end[-1] == ']' && (length = strchr(line, '['))) {
		// In "char[] name[4]", the first brackets are the type's.
		if (g_str_has_prefix(length, "[] "))
			length = strchrnul(length + 1, '[');
		end = length;
		length += *length == '[';
	}
	while (end > line && end[-1] == ' ')
		end--;

	char *start = end;

	while (start > line && (g_ascii_isalnum(start[-1]) || start[-1] == '_'))
		start--;
	if (start == end || offset > MAX_FIELD_END || size > MAX_FIELD_END - offset)
		return wkl_error_new("the format of %s has an impossible field", type->tracepoint);

	g_autofree char *name = g_strndup(start, end - start);

	*start = '\0';
	field.common = g_str_has_prefix(name, "common_");
	classify(&field, g_strchug(line), length, data->long_size);
	WKL_TRY_ALLOC(wkl_event_type_add_field(type, name, field));
	return NULL;
}

/* libtraceevent could do this, but it crashes on some damaged layouts. */
struct wkl_error *wkl_tracing_data_parse(const struct wkl_tracing_data *data,
					 const struct wkl_tracepoint_format *format,
					 struct wkl_event_type *type)
{
	static const char name_label[] = "name: ", print_label[] = "\nprint fmt: ";
	const char *print = strstr(format->text, print_label);
	g_autofree char *layout = g_strndup(format->text, print ? (size_t)(print - format->text)
								: strlen(format->text));
	char *rest = strstr(layout, "\nformat:\n");

	if (!g_str_has_prefix(layout, name_label) || !rest)
		return wkl_error_new("the format text of a tracepoint in '%s' is damaged",
				     format->system);
	type->tracepoint =
		g_strndup(layout + strlen(name_label), strcspn(layout + strlen(name_label), "\n"));
	type->tracepoint_id = wkl_number_after(layout, "\nID: ", UINT64_MAX);
	rest += strlen("\nformat:\n");
	for (char *line; (line = strsep(&rest, "\n"));) {
		char *colon = strchrnul(g_strchug(line), ':');

		// Each of the others is "field:" or "field special:".
		if (*line)
			WKL_TRY(add_field(data, colon + (*colon == ':'), type));
	}
	if (print)
		type->print_format = g_strdup(print + strlen(print_label));
	wkl_eventheader_adopt(type);
	return NULL;
}
