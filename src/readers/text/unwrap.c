/* Android's tools wrap the kernel's text, and a Windows shell saves it as UTF-16. */
#include "readers/text/trace.h"

#include <json.h>
#include <zlib.h>

/* A wrapped trace is unwrapped in memory. */
#define MAX_WRAPPED_MIB 1024
#define PIECE_SIZE ((size_t)256 * 1024)

struct wrapping {
	const char *name;
	bool (*recognises)(const char *head, size_t size);
	/* The bytes end with a NUL. */
	struct wkl_error *(*unwrap)(char *bytes, size_t size, struct wkl_file *text,
				    struct wkl_source *source);
};

static const char *find(const char *text, const char *end, const char *word)
{
	return memmem(text, end - text, word, strlen(word));
}

static bool is_utf16(const char *head, size_t size)
{
	return size >= 2 && (!memcmp(head, "\xff\xfe", 2) || !memcmp(head, "\xfe\xff", 2));
}

static struct wkl_error *unwrap_utf16(char *bytes, size_t size, struct wkl_file *text,
				      struct wkl_source *source G_GNUC_UNUSED)
{
	gsize used, length;
	g_autofree char *converted =
		g_convert(bytes, size, "UTF-8", "UTF-16", &used, &length, NULL);

	return converted ? wkl_file_append(text, converted, length)
			 : wkl_error_new("its UTF-16 is damaged; save it again as UTF-8");
}

static bool has_only_returns(const char *head, size_t size)
{
	return memchr(head, '\r', size) && !memchr(head, '\n', size) && strlen(head) == size;
}

static struct wkl_error *unwrap_returns(char *bytes, size_t size, struct wkl_file *text,
					struct wkl_source *source G_GNUC_UNUSED)
{
	return wkl_file_append(text, g_strdelimit(bytes, "\r", '\n'), size);
}

/* `atrace -z` writes "TRACE:" on a line, then a zlib stream. */
static const char *find_zlib_stream(const char *head, size_t size)
{
	const char *end = head + MIN(size, 1024), *label = find(head, end, "TRACE:");
	const char *start = label ? label + strlen("TRACE:") : end;

	start += strspn(start, "\r\n");
	return end - start >= 2 && *start == 0x78 && (0x7800 | (uint8_t)start[1]) % 31 == 0 &&
			       start[1] != ' '
		       ? start
		       : NULL;
}

static bool is_packed_atrace(const char *head, size_t size)
{
	return find_zlib_stream(head, size);
}

static struct wkl_error *unwrap_atrace(char *bytes, size_t size, struct wkl_file *text,
				       struct wkl_source *source)
{
	const char *start = find_zlib_stream(bytes, size) ?: bytes;
	z_stream stream = { .next_in = (Bytef *)start, .avail_in = bytes + size - start };
	g_autofree uint8_t *piece = g_malloc(PIECE_SIZE);
	struct wkl_error *error = NULL;
	int status = inflateInit(&stream);

	while (status == Z_OK && !error) {
		stream.next_out = piece;
		stream.avail_out = PIECE_SIZE;
		status = inflate(&stream, Z_NO_FLUSH);
		error = wkl_file_append(text, piece, PIECE_SIZE - stream.avail_out);
	}
	inflateEnd(&stream);
	if (status == Z_MEM_ERROR)
		return error ?: wkl_error_no_memory();
	if (status != Z_STREAM_END)
		wkl_source_note_damage(source, "its compressed text is cut short or damaged");
	return error;
}

static const char *skip_blanks(const char *head)
{
	head += g_str_has_prefix(head, "\xef\xbb\xbf") ? 3 : 0;
	return head + strspn(head, " \t\r\n");
}

/* Older pages hold the text in a JavaScript string. Returns its start or NULL. */
static const char *find_string_literal(const char *text, const char *end)
{
	static const char opening[] = "var linuxPerfData = \"\\";
	const char *found = find(text, end, opening);

	return found ? found + strlen(opening) : NULL;
}

static bool is_systrace_page(const char *head, size_t size)
{
	return (!g_ascii_strncasecmp(skip_blanks(head), "<!DOCTYPE html", 14) ||
		!g_ascii_strncasecmp(skip_blanks(head), "<html", 5)) &&
	       (find(head, head + size, "Android System Trace") ||
		find(head, head + size, "trace-data") || find_string_literal(head, head + size));
}

/* Nothing in it is escaped but the ends of lines, which are `\n\`; the last is `\n";` or `";`. */
static struct wkl_error *unwrap_string_literal(char *start, const char *end, struct wkl_file *text,
					       struct wkl_source *source)
{
	char *kept = start;
	bool is_closed = false;

	for (const char *line = start, *next; line < end && !is_closed; line = next + 1) {
		const char *stop = next = memchr(line, '\n', end - line) ?: end;

		while (stop > line && g_ascii_isspace(stop[-1]))
			stop--;
		is_closed = stop - line >= 2 && !memcmp(stop - 2, "\";", 2);
		stop -= is_closed ? 2 : stop > line && stop[-1] == '\\';
		stop -= stop - line >= 2 && !memcmp(stop - 2, "\\n", 2) ? 2 : 0;
		memmove(kept, line, stop - line);
		kept += stop - line;
		if (next < end)
			*kept++ = '\n';
	}
	if (!is_closed)
		wkl_source_note_damage(source, "the page is cut short");
	return wkl_file_append(text, start, kept - start);
}

/* The page has a script element for each source of data; ftrace's starts with its header. */
static struct wkl_error *unwrap_page(char *bytes, size_t size, struct wkl_file *text,
				     struct wkl_source *source)
{
	const char *end = bytes + size;

	for (const char *at = bytes; (at = find(at, end, "<script class=\"trace-data\""));) {
		const char *start = find(at, end, ">") ?: end - 1;
		const char *stop = find(++start, end, "</script>");

		at = stop ?: end;
		if (!find(start, MIN(at, start + 1024), "# tracer:"))
			continue;
		if (!stop)
			wkl_source_note_damage(source, "the page is cut short");
		WKL_TRY(wkl_file_append(text, start, at - start));
	}

	const char *literal = text->size ? NULL : find_string_literal(bytes, end);

	return literal ? unwrap_string_literal(bytes + (literal - bytes), end, text, source) : NULL;
}

#define JSON_KEY "\"systemTraceEvents\""

static bool is_chrome_json(const char *head, size_t size)
{
	return *skip_blanks(head) == '{' &&
	       (find(head, head + size, JSON_KEY) || find(head, head + size, "\"traceEvents\""));
}

/* Only that key's string is parsed: the rest may be millions of Chrome's own events. */
static struct wkl_error *unwrap_json(char *bytes, size_t size, struct wkl_file *text,
				     struct wkl_source *source G_GNUC_UNUSED)
{
	const char *key = find(bytes, bytes + size, JSON_KEY);

	if (!key)
		return NULL;
	key += strlen(JSON_KEY);
	key += strspn(key, ": \t\r\n");

	json_object *value = *key == '"' ? json_tokener_parse(key) : NULL;
	struct wkl_error *error =
		value ? wkl_file_append(text, json_object_get_string(value),
					json_object_get_string_len(value))
		      : wkl_error_new("its " JSON_KEY " is not a whole string; export it again");

	json_object_put(value);
	return error;
}

static const struct wrapping *find_wrapping(const uint8_t *head, size_t size)
{
	static const struct wrapping wrappings[] = {
		{ "UTF-16", is_utf16, unwrap_utf16 },
		{ "atrace, zlib", is_packed_atrace, unwrap_atrace },
		{ "systrace HTML", is_systrace_page, unwrap_page },
		{ "Chrome JSON", is_chrome_json, unwrap_json },
		{ "CR line ends", has_only_returns, unwrap_returns },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(wrappings); i++)
		if (wrappings[i].recognises((const char *)head, size))
			return &wrappings[i];
	return NULL;
}

bool wkl_text_is_wrapped(const uint8_t *head, size_t size)
{
	return find_wrapping(head, size);
}

struct wkl_error *wkl_text_unwrap(struct wkl_text_trace *trace, const uint8_t *head, size_t size,
				  const char **name)
{
	const struct wrapping *wrapping = find_wrapping(head, size);
	g_autofree uint8_t *bytes = NULL;

	if (!wrapping)
		return NULL;
	size = trace->file.size;
	if (trace->file.size > (uint64_t)MAX_WRAPPED_MIB << 20)
		return wkl_error_new(
			"it is %s of more than %d MiB, the limit; save it as plain text",
			wrapping->name, MAX_WRAPPED_MIB);
	WKL_TRY(wkl_file_load(&trace->file, 0, size, &bytes));
	wkl_file_clear(&trace->file);
	WKL_TRY(wkl_file_open_spool(&trace->file));
	WKL_TRY(wrapping->unwrap((char *)bytes, size, &trace->file, &trace->source));
	if (!trace->file.size)
		return wkl_error_new("it is %s with no kernel trace in it; record again with the "
				     "category 'sched'",
				     wrapping->name);
	*name = wrapping->name;
	return NULL;
}
