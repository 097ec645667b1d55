#include "readers/eventheader.h"

#include <arpa/inet.h>
#include <math.h>
#include <time.h>

#define HEADER_SIZE 8
#define HEADER_FIELDS 6
#define UUID_SIZE 16
#define MAX_DEPTH 16
/* Each element of an array walks its definition again, which a small event could make endless. */
#define MAX_DEFINITION_BYTES ((size_t)4 << 20)
#define BYTE_ORDER_MARK 0xfeff
#define REPLACEMENT 0xfffd

enum {
	FLAG_LITTLE_ENDIAN = 0x02,
	FLAG_HAS_EXTENSION = 0x04,
	EXTENSION_DEFINITION = 1,
	EXTENSION_ACTIVITY = 2,
	EXTENSION_HAS_NEXT = 0x8000,
	/* The high bits of a field's encoding byte; the last is also in its format byte. */
	FIXED_ARRAY = 0x20,
	COUNTED_ARRAY = 0x40,
	HAS_MORE = 0x80,
};

/* How long a field is. Each range's unit starts at one byte and doubles. */
enum encoding {
	ENCODING_STRUCT = 1,
	ENCODING_VALUE,
	ENCODING_TERMINATED = 7,
	ENCODING_COUNTED = 10,
	ENCODING_BINARY = 13,
};

/* What its bytes mean. */
enum format {
	FORMAT_UNSIGNED = 1,
	FORMAT_SIGNED,
	FORMAT_HEX,
	FORMAT_ERRNO,
	FORMAT_PID,
	FORMAT_TIME,
	FORMAT_BOOLEAN,
	FORMAT_FLOAT,
	FORMAT_BYTES,
	FORMAT_LATIN1,
	FORMAT_UTF,
	FORMAT_UTF_WITH_MARK,
	FORMAT_XML,
	FORMAT_JSON,
	FORMAT_UUID,
	FORMAT_PORT,
	FORMAT_IPV4,
	FORMAT_IPV6,
};

struct decoder {
	struct wkl_cursor definitions, data;
	struct wkl_values *values;
	size_t definition_bytes;
};

static void add_string(struct wkl_values *values, const char *name, const char *text)
{
	wkl_values_add_text(values, name, text, SIZE_MAX);
}

static void add_uuid(struct wkl_values *values, const char *name, const uint8_t *bytes)
{
	char text[40], *out = text;

	for (int i = 0; i < UUID_SIZE; i++) {
		if (i >= 4 && i <= 10 && i % 2 == 0)
			*out++ = '-';
		*out++ = "0123456789abcdef"[bytes[i] >> 4];
		*out++ = "0123456789abcdef"[bytes[i] & 15];
	}
	wkl_values_add_text(values, name, text, out - text);
}

static gunichar take_unit(struct wkl_cursor *text, unsigned unit)
{
	const uint8_t *bytes = wkl_cursor_take(text, unit);

	return bytes ? (gunichar)wkl_load_integer(bytes, unit, false, text->swap) : 0;
}

static gunichar take_character(struct wkl_cursor *text, unsigned unit)
{
	gunichar first = take_unit(text, unit);
	struct wkl_cursor after = *text;

	if (unit == 2 && first >> 10 == 0xd800 >> 10) {
		gunichar second = take_unit(&after, unit);

		if (second >> 10 == 0xdc00 >> 10) {
			*text = after;
			return 0x10000 + ((first & 0x3ff) << 10 | (second & 0x3ff));
		}
	}
	return g_unichar_validate(first) ? first : REPLACEMENT;
}

/* The mark is in the text's own byte order, which may not be the event's. */
static void take_byte_order_mark(struct wkl_cursor *text, unsigned unit)
{
	struct wkl_cursor same = *text, swapped = *text;

	swapped.swap = !text->swap;
	if (unit == 1 && text->size >= 3 && !memcmp(text->base, "\xef\xbb\xbf", 3))
		wkl_cursor_take(text, 3);
	else if (take_unit(&same, unit) == BYTE_ORDER_MARK)
		*text = same;
	else if (take_unit(&swapped, unit) == BYTE_ORDER_MARK)
		*text = swapped;
}

/* Unlike wkl_values_add_text(), keeps NULs: a counted text may hold them. */
static void add_text(struct wkl_values *values, const char *name, struct wkl_cursor text,
		     unsigned unit, enum format format)
{
	char *start = wkl_arena_alloc(values->arena, 2 * text.size), *out = start;

	if (!start) {
		values->failed = true;
		return;
	}
	if (format >= FORMAT_UTF_WITH_MARK && format <= FORMAT_JSON)
		take_byte_order_mark(&text, unit);
	while (wkl_cursor_left(&text)) {
		if (unit == 1 && format != FORMAT_LATIN1)
			*out++ = (char)wkl_cursor_u8(&text);
		else
			out += g_unichar_to_utf8(take_character(&text, unit), out);
	}

	struct wkl_value value = { name, WKL_VALUE_TEXT, out - start, .bytes = start };

	values->failed |= !wkl_array_append(&values->list, value);
}

static void add_float(struct wkl_values *values, const char *name, uint64_t bits, size_t size)
{
	union {
		uint32_t bits;
		float real;
	} narrow = { (uint32_t)bits };
	union {
		uint64_t bits;
		double real;
	} wide = { bits };
	double real = size == sizeof(float) ? narrow.real : wide.real;

	// JSON has no number for these.
	if (isnan(real))
		add_string(values, name, "nan");
	else if (isinf(real))
		add_string(values, name, real < 0 ? "-inf" : "inf");
	else
		wkl_values_add_real(values, name, real);
}

/* The name of an error or a date, or NULL if the number has none. */
static const char *spell(int64_t number, enum format format, char *text, size_t size)
{
	time_t seconds = (time_t)number;
	struct tm date;

	if (format == FORMAT_ERRNO && number > 0 && number <= INT_MAX)
		return strerrorname_np((int)number);
	if (format == FORMAT_TIME && gmtime_r(&seconds, &date) &&
	    strftime(text, size, "%Y-%m-%dT%H:%M:%S", &date))
		return text;
	return NULL;
}

static void add_number(struct wkl_values *values, const char *name, struct wkl_cursor value,
		       enum format format)
{
	bool is_signed = format == FORMAT_SIGNED ||
			 (format >= FORMAT_ERRNO && format <= FORMAT_TIME) ||
			 (format == FORMAT_BOOLEAN && value.size == sizeof(int32_t));
	int64_t number =
		wkl_load_integer(value.base, value.size, is_signed,
				 format == FORMAT_PORT ? !WKL_HOST_IS_BIG_ENDIAN : value.swap);
	char text[32];
	const char *spelling = spell(number, format, text, sizeof(text));

	if (spelling)
		add_string(values, name, spelling);
	else if (format == FORMAT_FLOAT && value.size >= sizeof(float))
		add_float(values, name, number, value.size);
	else if (format == FORMAT_BOOLEAN && (uint64_t)number <= 1)
		wkl_values_add(values, name, WKL_VALUE_BOOLEAN, number);
	else if (format == FORMAT_HEX)
		wkl_values_add(values, name, WKL_VALUE_HEX, number);
	else
		wkl_values_add(values, name, is_signed ? WKL_VALUE_SIGNED : WKL_VALUE_UNSIGNED,
			       number);
}

/* A format that does not suit the size gives way to a plain number or to bytes. */
static void add_value(struct wkl_values *values, const char *name, struct wkl_cursor value,
		      enum format format)
{
	bool is_number = value.size <= sizeof(uint64_t) && __builtin_popcountl(value.size) == 1;
	bool is_address = format == FORMAT_IPV4 || format == FORMAT_IPV6;
	char address[INET6_ADDRSTRLEN];

	if (format == FORMAT_UUID && value.size == UUID_SIZE)
		add_uuid(values, name, value.base);
	else if (is_address &&
		 (value.size == sizeof(struct in_addr) || value.size == sizeof(struct in6_addr)))
		add_string(values, name,
			   inet_ntop(is_number ? AF_INET : AF_INET6, value.base, address,
				     sizeof(address)));
	else if (!is_number || format == FORMAT_BYTES)
		wkl_values_add_bytes(values, name, value.base, value.size);
	else if ((format == FORMAT_LATIN1 || format == FORMAT_UTF) &&
		 value.size <= sizeof(gunichar))
		add_text(values, name, value, value.size, format);
	else
		add_number(values, name, value, format);
}

static struct wkl_cursor take_terminated(struct wkl_cursor *data, unsigned unit)
{
	struct wkl_cursor end = *data;

	while (take_unit(&end, unit))
		;

	struct wkl_cursor text =
		wkl_cursor_split(data, end.overrun ? UINT64_MAX : end.offset - data->offset - unit);

	*data = end;
	return text;
}

static bool read_scalar(struct decoder *decoder, const char *name, enum encoding encoding,
			enum format format)
{
	struct wkl_cursor *data = &decoder->data, bytes;
	bool is_text = format ? format >= FORMAT_LATIN1 && format <= FORMAT_JSON
			      : encoding != ENCODING_BINARY;
	unsigned unit = 1;

	if (encoding < ENCODING_VALUE || encoding > ENCODING_BINARY)
		return false;
	if (encoding < ENCODING_TERMINATED) {
		is_text = false;
		bytes = wkl_cursor_split(data, 1U << (encoding - ENCODING_VALUE));
	} else if (encoding < ENCODING_COUNTED) {
		unit <<= encoding - ENCODING_TERMINATED;
		bytes = take_terminated(data, unit);
	} else if (encoding < ENCODING_BINARY) {
		unit <<= encoding - ENCODING_COUNTED;
		bytes = wkl_cursor_split(data, (uint64_t)wkl_cursor_u16(data) * unit);
	} else {
		format = format ?: FORMAT_BYTES;
		bytes = wkl_cursor_split(data, wkl_cursor_u16(data));
	}
	if (data->overrun)
		return false;
	if (is_text)
		add_text(decoder->values, name, bytes, unit, format);
	else
		add_value(decoder->values, name, bytes, format);
	return true;
}

/* Takes a name and leaves out the attributes that may follow it. NULL if memory ran out. */
static const char *take_name(struct decoder *decoder)
{
	const char *name = wkl_cursor_string(&decoder->definitions);
	size_t length = strcspn(name, ";");
	char *copy = wkl_arena_alloc(decoder->values->arena, length + 1);

	decoder->values->failed |= !copy;
	if (copy)
		*(char *)mempcpy(copy, name, length) = 0;
	return copy;
}

static bool read_field(struct decoder *decoder, unsigned depth, bool has_data);

/* A struct's format is the number of its members, whose definitions follow its own. */
static bool read_element(struct decoder *decoder, const char *name, enum encoding encoding,
			 unsigned format, unsigned depth, bool has_data)
{
	if (encoding != ENCODING_STRUCT)
		return !has_data || read_scalar(decoder, name, encoding, format);
	if (!format || depth == MAX_DEPTH)
		return false;
	if (has_data)
		wkl_values_add(decoder->values, name, WKL_VALUE_OPEN_RECORD, 0);
	// A writer may promise more members than it defines.
	for (unsigned member = 0;
	     member < format && (!member || wkl_cursor_left(&decoder->definitions)); member++)
		if (!read_field(decoder, depth + 1, has_data))
			return false;
	if (has_data)
		wkl_values_close(decoder->values);
	return true;
}

/* Without @p has_data, only steps over the definition: it belongs to an empty array. */
static bool read_field(struct decoder *decoder, unsigned depth, bool has_data)
{
	struct wkl_cursor *definitions = &decoder->definitions;
	size_t start = definitions->offset;
	const char *name = take_name(decoder);
	unsigned encoding = wkl_cursor_u8(definitions);
	unsigned format = encoding & HAS_MORE ? wkl_cursor_u8(definitions) : 0;
	unsigned array = encoding & (FIXED_ARRAY | COUNTED_ARRAY);

	wkl_cursor_take(definitions, format & HAS_MORE ? sizeof(uint16_t) : 0); // a tag

	unsigned count = array & FIXED_ARRAY ? wkl_cursor_u16(definitions) : 0;

	decoder->definition_bytes += definitions->offset - start;
	if (!name || definitions->overrun || decoder->definition_bytes > MAX_DEFINITION_BYTES ||
	    array == (FIXED_ARRAY | COUNTED_ARRAY))
		return false;
	encoding &= FIXED_ARRAY - 1;
	format &= HAS_MORE - 1;
	if (!array || !has_data)
		return read_element(decoder, name, encoding, format, depth, has_data);
	if (array == COUNTED_ARRAY)
		count = wkl_cursor_u16(&decoder->data);

	struct wkl_cursor members = *definitions;

	wkl_values_add(decoder->values, name, WKL_VALUE_OPEN_LIST, 0);
	for (unsigned i = 0; i < MAX(count, 1); i++) {
		*definitions = members;
		if (!read_element(decoder, NULL, encoding, format, depth, count))
			return false;
	}
	wkl_values_close(decoder->values);
	return !decoder->data.overrun;
}

/* Adds nothing unless the whole event decodes. */
static bool read_fields(struct decoder *decoder)
{
	size_t before = decoder->values->list.count;

	wkl_values_add(decoder->values, "data", WKL_VALUE_OPEN_RECORD, 0);
	while (wkl_cursor_left(&decoder->definitions)) {
		if (!read_field(decoder, 0, true)) {
			decoder->values->list.count = before;
			return false;
		}
	}
	wkl_values_close(decoder->values);
	return true;
}

static void add_unless_zero(struct wkl_values *values, const char *name, enum wkl_value_kind kind,
			    uint64_t number)
{
	if (number)
		wkl_values_add(values, name, kind, number);
}

/* The tracepoint is named PROVIDER_L<level>K<keyword><options>; only options have capitals. */
static void add_provider(struct wkl_values *values, const char *tracepoint)
{
	const char *level = g_strrstr(tracepoint, "_L"),
		   *keyword = level ? strchr(level, 'K') : NULL;
	uint64_t bits = 0;

	if (!keyword)
		return;
	wkl_values_add_text(values, "provider", tracepoint, level - tracepoint);
	while (g_ascii_isxdigit(*++keyword) && !g_ascii_isupper(*keyword))
		bits = bits << 4 | g_ascii_xdigit_value(*keyword);
	add_unless_zero(values, "keyword", WKL_VALUE_HEX, bits);
}

static void describe(const struct wkl_event_type *type, const struct wkl_event *event,
		     struct wkl_values *values)
{
	struct decoder decoder = { .data = wkl_cursor_over(event->payload, event->payload_size,
							   false),
				   .values = values };
	struct wkl_cursor *data = &decoder.data, activity = { 0 };

	data->offset = type->fixed_size - HEADER_SIZE;

	unsigned flags = wkl_cursor_u8(data);

	data->swap = !(flags & FLAG_LITTLE_ENDIAN) != WKL_HOST_IS_BIG_ENDIAN;

	struct wkl_cursor header = wkl_cursor_split(data, HEADER_SIZE - 1), rest = *data;

	for (bool more = flags & FLAG_HAS_EXTENSION; more;) {
		unsigned size = wkl_cursor_u16(data), kind = wkl_cursor_u16(data);
		struct wkl_cursor content = wkl_cursor_split(data, size);

		more = kind & EXTENSION_HAS_NEXT;
		if ((kind & ~EXTENSION_HAS_NEXT) == EXTENSION_DEFINITION)
			decoder.definitions = content;
		else if ((kind & ~EXTENSION_HAS_NEXT) == EXTENSION_ACTIVITY)
			activity = content;
	}
	if (decoder.definitions.size)
		add_string(values, "name", take_name(&decoder) ?: "");
	add_provider(values, type->tracepoint);
	add_unless_zero(values, "version", WKL_VALUE_UNSIGNED, wkl_cursor_u8(&header));
	add_unless_zero(values, "id", WKL_VALUE_UNSIGNED, wkl_cursor_u16(&header));
	add_unless_zero(values, "tag", WKL_VALUE_HEX, wkl_cursor_u16(&header));
	add_unless_zero(values, "opcode", WKL_VALUE_UNSIGNED, wkl_cursor_u8(&header));
	wkl_values_add(values, "level", WKL_VALUE_UNSIGNED, wkl_cursor_u8(&header));
	if (activity.size >= UUID_SIZE)
		add_uuid(values, "activity", wkl_cursor_take(&activity, UUID_SIZE));
	if (wkl_cursor_left(&activity) >= UUID_SIZE)
		add_uuid(values, "related_activity", wkl_cursor_take(&activity, UUID_SIZE));
	if (!decoder.definitions.size || data->overrun || !read_fields(&decoder))
		wkl_values_add_bytes(values, "undecoded", rest.base + rest.offset,
				     wkl_cursor_left(&rest));
}

void wkl_eventheader_adopt(struct wkl_event_type *type)
{
	const struct wkl_field *flags = wkl_event_type_field(type, "eventheader_flags");

	if (flags && flags + HEADER_FIELDS == type->fields.items + type->fields.count &&
	    flags->offset + HEADER_SIZE == type->fixed_size)
		type->describe = describe;
}
