/*
 * trace_printk() records the address of its format and its arguments in binary. The file lists the
 * formats, so a description can add the message. The list also has the constant strings that some
 * tracepoints record by address.
 */
#include "readers/ftrace/dat.h"

#include <inttypes.h>

#define MAX_WIDTH 256

struct conversion {
	int width, precision;
	uint32_t size;
	bool left, zeros, prefixed;
	char letter;
};

static bool is_pointer(const struct wkl_field *field)
{
	return field->hex && field->kind == WKL_FIELD_INTEGER;
}

/* A number is aligned to its size, but to at most 4. */
static int64_t take_number(struct wkl_cursor *arguments, uint32_t size, bool is_signed)
{
	wkl_cursor_take(arguments, -arguments->offset % MIN(size, 4));

	const uint8_t *bytes = wkl_cursor_take(arguments, size);

	return bytes ? wkl_load_integer(bytes, size, is_signed, arguments->swap) : 0;
}

static int read_width(const char **format, struct wkl_cursor *arguments)
{
	uint64_t width = 0;

	if (**format == '*') {
		++*format;
		width = ABS(take_number(arguments, 4, true));
	}
	for (; g_ascii_isdigit(**format); ++*format)
		width = MIN(width, MAX_WIDTH) * 10 + (**format - '0');
	return MIN(width, MAX_WIDTH);
}

/* Reads what follows a '%', and stops at its letter. */
static struct conversion read_conversion(const char **format, struct wkl_cursor *arguments,
					 uint32_t long_size)
{
	struct conversion conversion = { .precision = -1, .size = 4 };

	for (; **format && strchr("-+ #0", **format); ++*format) {
		conversion.left |= **format == '-';
		conversion.zeros |= **format == '0';
		conversion.prefixed |= **format == '#';
	}
	conversion.width = read_width(format, arguments);
	if (**format == '.') {
		++*format;
		conversion.precision = read_width(format, arguments);
	}
	for (; **format && strchr("hlLzZt", **format); ++*format) {
		if (**format == 'h')
			conversion.size = MAX(conversion.size / 2, 1);
		else
			conversion.size = **format == 'L' || (*format)[-1] == 'l' ? 8 : long_size;
	}
	conversion.letter = **format;
	return conversion;
}

static void append_number(GString *text, struct conversion conversion, int64_t number)
{
	int digits = conversion.precision;

	if (digits < 0 && conversion.zeros && !conversion.left)
		digits = conversion.width - (number < 0 && strchr("di", conversion.letter)) -
			 2 * conversion.prefixed;
	digits = MAX(digits, 1);
	if (conversion.letter == 'x' || conversion.letter == 'X')
		g_string_append_printf(text,
				       conversion.letter == 'x' ? "%s%.*" PRIx64 : "%s%.*" PRIX64,
				       conversion.prefixed ? "0x" : "", digits, number);
	else if (conversion.letter == 'o')
		g_string_append_printf(text, "%.*" PRIo64, digits, number);
	else
		g_string_append_printf(text, conversion.letter == 'u' ? "%.*" PRIu64 : "%.*" PRId64,
				       digits, number);
}

/* Leaves @p format at the last character of the conversion. */
static void append_conversion(GString *text, const char **format, struct wkl_cursor *arguments,
			      uint32_t long_size)
{
	struct conversion conversion = read_conversion(format, arguments, long_size);
	size_t start = text->len;

	if (conversion.letter == 'p') {
		// What needs the pointer's target (%pI4, %pM) is recorded as text.
		bool as_text = g_ascii_isalnum((*format)[1]) && !strchr("SsFfxKe", (*format)[1]);

		while (g_ascii_isalnum((*format)[1]))
			++*format;
		conversion = (struct conversion){ .precision = -1,
						  .size = long_size,
						  .prefixed = true,
						  .letter = as_text ? 's' : 'x' };
	}
	if (conversion.letter == 's')
		g_string_append_printf(text, "%.*s", conversion.precision,
				       wkl_cursor_string(arguments));
	else if (conversion.letter == 'c')
		g_string_append_c(text, wkl_cursor_u8(arguments));
	else if (conversion.letter && strchr("diuxXo", conversion.letter))
		append_number(
			text, conversion,
			take_number(arguments, conversion.size, strchr("di", conversion.letter)));
	else if (conversion.letter)
		g_string_append_c(text, conversion.letter);
	else
		--*format;
	while (text->len - start < (size_t)conversion.width)
		g_string_insert_c(text, conversion.left ? text->len : start, ' ');
}

static void describe_with_strings(const struct wkl_event_type *type, const struct wkl_event *event,
				  struct wkl_values *values)
{
	const struct wkl_dat *dat = type->reader_data;

	WKL_FOR_EACH (field, &type->fields) {
		uint32_t place = is_pointer(field) ? wkl_map_get(&dat->printk_places,
								 wkl_field_integer(field, event))
						   : 0;

		if (place)
			wkl_values_add_text(values, field->name, dat->printk_formats + place,
					    SIZE_MAX);
		else if (!field->common)
			wkl_field_describe(field, event, values);
	}
}

static void describe_printk(const struct wkl_event_type *type, const struct wkl_event *event,
			    struct wkl_values *values)
{
	const struct wkl_dat *dat = type->reader_data;
	const struct wkl_field *last = &type->fields.items[type->fields.count - 1];
	bool has_arguments = !strcmp(type->name, "bprint");
	uint32_t place =
		wkl_map_get(&dat->printk_places, wkl_field_integer(last - has_arguments, event));

	WKL_FOR_EACH (field, &type->fields)
		if (!field->common)
			wkl_field_describe(field, event, values);
	if (!place)
		return;

	struct wkl_bytes bytes = wkl_field_bytes(last, event);
	struct wkl_cursor arguments = wkl_cursor_over(bytes.start, bytes.size, last->swap);
	g_autoptr(GString) text = g_string_new(NULL);

	for (const char *format = dat->printk_formats + place; *format; format++) {
		if (*format == '%' && has_arguments) {
			format++;
			append_conversion(text, &format, &arguments, dat->long_size);
		} else {
			g_string_append_c(text, *format);
		}
	}
	if (!arguments.overrun)
		wkl_values_add_text(values, "message", text->str, text->len);
}

/* Lines of `0xADDRESS : "FORMAT"`. Each format is unescaped in place. */
static struct wkl_error *load_formats(struct wkl_dat *dat)
{
	dat->printk_formats = wkl_dat_load_text(dat, dat->printk_section);
	for (char *rest = dat->printk_formats, *line; (line = strsep(&rest, "\n"));) {
		char *start = strchr(line, '"'), *end = strrchr(line, '"');

		if (start == end)
			continue;

		char *to = ++start;

		for (const char *from = start; from < end; from++) {
			bool escaped = *from == '\\' && from + 1 < end && strchr("nt\"\\", from[1]);

			from += escaped;
			*to++ = escaped && *from == 'n'	  ? '\n'
				: escaped && *from == 't' ? '\t'
							  : *from;
		}
		*to = '\0';
		WKL_TRY_ALLOC(wkl_map_put(&dat->printk_places, g_ascii_strtoull(line, NULL, 16),
					  start - dat->printk_formats));
	}
	return NULL;
}

struct wkl_error *wkl_dat_add_messages(struct wkl_dat *dat, struct wkl_event_type *type)
{
	if (!type->fields.count)
		return NULL;

	const struct wkl_field *address = NULL, *end = type->fields.items + type->fields.count;

	if (!strcmp(type->name, "bputs") && (address = wkl_event_type_field(type, "str")))
		end -= 1;
	else if (!strcmp(type->name, "bprint") && (address = wkl_event_type_field(type, "fmt")))
		end -= 2;
	if (address && address == end && address->kind == WKL_FIELD_INTEGER)
		type->describe = describe_printk;
	else if (strstr(type->print_format ?: "", "%s"))
		WKL_FOR_EACH (field, &type->fields)
			if (is_pointer(field))
				type->describe = describe_with_strings;
	if (!type->describe)
		return NULL;
	type->reader_data = dat;
	return dat->printk_formats ? NULL : load_formats(dat);
}
